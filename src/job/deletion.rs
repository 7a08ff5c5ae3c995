//! How much a refresh may delete. An export that was cut off looks just like data that has shrunk.

use crate::base::error::{Error, Result, excerpt};
use crate::base::units::{Count, Percent, deserialize_as_flag};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::{fmt, str::FromStr};

/// The most keys, and the most entries, that a refresh may delete. Reads `500`, `2M` and `5%`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MaxDelete {
    /// So many.
    Count(Count),
    /// This share of those that were there.
    Percent(Percent),
}

impl Default for MaxDelete {
    fn default() -> Self {
        Self::Percent(Percent(20.0))
    }
}

/// A number of keys or entries that would go, out of those that there are.
#[derive(Clone, Copy)]
pub struct Loss {
    pub removed: u64,
    pub before: u64,
}

impl MaxDelete {
    /// Fails if either loss is over the limit. Entries count too, since buckets empty long before they vanish.
    pub(crate) fn check(self, keys: Loss, entries: Loss) -> Result<()> {
        let allows = |Loss { removed, before }| match self {
            Self::Count(most) => removed <= most.0,
            Self::Percent(most) => removed as f64 * 100.0 <= most.0 * before as f64,
        };
        if allows(keys) && allows(entries) {
            return Ok(());
        }
        let share = |loss: Loss| (loss.removed * 100).div_ceil(loss.before.max(1));
        let enough = match self {
            Self::Count(_) => keys.removed.max(entries.removed).to_string(),
            Self::Percent(_) => format!("{}%", share(keys).max(share(entries))),
        };
        let [keys, entries] = [keys, entries].map(|loss| format!("{} of {}", Count(loss.removed), Count(loss.before)));
        Err(Error::data(format!(
            "this would delete {keys} keys and {entries} entries, more than --max-delete {self} allows; nothing was written"
        ))
        .with_hint(format!("check that the input is complete; if it is, add --max-delete {enough}")))
    }
}

impl FromStr for MaxDelete {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.parse().map(Self::Percent).or_else(|_| text.parse().map(Self::Count)).map_err(|_| {
            Error::job(format!("{} is not a number or a percentage; write it like 500 or 5%", excerpt(text.as_bytes())))
        })
    }
}

impl fmt::Display for MaxDelete {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => count.0.fmt(f),
            Self::Percent(percent) => percent.fmt(f),
        }
    }
}

impl Serialize for MaxDelete {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for MaxDelete {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        deserialize_as_flag(from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_and_entries_are_each_held_to_the_limit() {
        let allows = |limit: &str, keys, entries| {
            let (keys, entries) = (Loss { removed: keys, before: 10 }, Loss { removed: entries, before: 1000 });
            limit.parse::<MaxDelete>().unwrap().check(keys, entries).is_ok()
        };
        assert!(allows("20%", 2, 200) && !allows("20%", 3, 0) && !allows("20%", 0, 201));
        assert!(allows("5", 5, 5) && !allows("5", 6, 0) && !allows("5", 0, 6));
        assert!(allows("0", 0, 0) && allows("100%", 10, 1000) && "a few".parse::<MaxDelete>().is_err());
    }
}
