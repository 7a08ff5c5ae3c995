//! Counting the keys that a message is about, and naming a few.

use crate::base::error::excerpt;
use crate::base::units::Count;
use std::collections::BTreeSet;

/// The names that a message lists.
const EXAMPLES: usize = 3;

/// How many names there were, and the first few in byte order.
#[derive(Clone, Debug, Default)]
pub struct Names {
    count: u64,
    first: BTreeSet<Vec<u8>>,
}

impl Names {
    pub fn add(&mut self, name: &[u8]) {
        self.merge(Self { count: 1, first: [name.to_vec()].into() });
    }

    pub fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.first.extend(other.first);
        while self.first.len() > EXAMPLES {
            self.first.pop_last();
        }
    }

    /// As in `2 keys ("a", "b")`.
    pub fn counted(&self, one: &str, many: &str) -> String {
        let listed: Vec<_> = self.first.iter().map(|name| excerpt(name)).collect();
        let listed = listed.join(", ") + if self.count > EXAMPLES as u64 { ", ..." } else { "" };
        format!("{} {} ({listed})", Count(self.count), if self.count == 1 { one } else { many })
    }
}
