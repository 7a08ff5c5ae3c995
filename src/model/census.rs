//! A tally of one server's keys that can be priced for any target.

use super::bin::Bin;
use super::{Conditions, Memory, price};
use crate::error::Result;
use crate::format::intset;
use crate::group::Group;
use crate::record::Kind;
use crate::shape::Shape;
use crate::target::{Encoding, Limits, Target};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The keys of one server, by shape.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Census {
    limits: Limits,
    by_slot: bool,
    pub(super) bins: BTreeMap<Bin, f64>,
}

impl Census {
    /// An empty tally for a server with these thresholds. `by_slot` is for cluster nodes; without it,
    /// a cluster is priced as if the keys fell into slots at random.
    pub fn new(limits: &Limits, by_slot: bool) -> Self {
        Self { limits: *limits, by_slot, bins: BTreeMap::new() }
    }

    /// Counts one key. Fails only if a spilled key cannot be read back.
    pub fn add(&mut self, group: &Group<'_>) -> Result<()> {
        self.add_expected(group.key.len(), group.shape, 1.0);
        Ok(())
    }

    /// Counts `weight` keys that need not exist, in random slots. [`Shape::resized`] makes their
    /// shape from that of a sample, or of one entry.
    pub fn add_expected(&mut self, key_len: usize, shape: &Shape, weight: f64) {
        let entries = shape.entries.max(1);
        let (compact, size) = match self.limits.encoding(Target::Redis72, shape) {
            Encoding::Intset => (1, intset::size(entries, shape.fields.integer_width)),
            Encoding::Listpack | Encoding::List => (2, shape.listpack_size()),
            _ => (0, 0),
        };
        let value = if shape.kind == Kind::Bitmap { shape.values.bytes } else { shape.values.bytes / entries };
        let bin = Bin {
            kind: shape.kind as u8,
            compact,
            key: key_len as u32,
            entries,
            field: (shape.fields.bytes / entries) as u32,
            value: value as u32,
            size,
            integer: shape.values.integers > 0,
        };
        *self.bins.entry(bin).or_default() += weight;
    }

    /// Adds the keys of `other`, which has the same thresholds.
    pub fn merge(&mut self, other: &Self) {
        for (bin, count) in &other.bins {
            *self.bins.entry(*bin).or_default() += count;
        }
    }

    /// `times` as many keys in one keyspace, under other names. May be a fraction.
    pub fn scaled(&self, times: f64) -> Self {
        Self { bins: self.bins.iter().map(|(bin, count)| (*bin, count * times)).collect(), ..*self }
    }

    /// What the keys add to an empty server.
    pub fn price(&self, conditions: &Conditions<'_>) -> Memory {
        price::census(self, conditions, true)
    }
}

impl Conditions<'_> {
    /// The bytes of one key with its value, under the thresholds of `self.config`, without its share
    /// of the keyspace's tables; and its encoding, as `OBJECT ENCODING` names it.
    pub fn price_key(&self, key_len: usize, shape: &Shape) -> (u64, &'static str) {
        let mut census = Census::new(&self.config.limits, false);
        census.add_expected(key_len, shape, 1.0);
        let memory = price::census(&census, self, false);
        (memory.used_bytes, memory.encodings[0].encoding)
    }
}
