//! Bytes by purpose, while they are still fractions.

use super::collisions::Collisions;
use super::memory::{EncodingReport, Memory};
use crate::data::value::ValueType;
use std::collections::BTreeMap;
use std::ops::{Add, Mul};

#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    /// Keys, fields and values as they are stored: an integer may take less than its digits.
    pub payload: f64,
    /// Objects, string headers, and the framing of packed entries.
    pub overhead: f64,
    /// Hash tables, skip lists and list nodes, of the keyspace and within keys.
    pub tables: f64,
    /// What the same keys would save without a TTL.
    pub expiry: f64,
    /// What the allocator grants beyond what is asked for.
    pub rounding: f64,
}

impl Cost {
    pub fn tables(tables: f64) -> Self {
        Self { tables, ..Self::default() }
    }

    pub fn total(self) -> f64 {
        self.parts().iter().sum()
    }

    /// For a string that was priced at its bin's length, and is really `by` bytes shorter.
    pub fn shortened(self, by: f64) -> Self {
        Self { payload: self.payload - by, rounding: self.rounding + by, ..self }
    }

    fn parts(self) -> [f64; 5] {
        [self.payload, self.overhead, self.tables, self.expiry, self.rounding]
    }

    fn from_parts([payload, overhead, tables, expiry, rounding]: [f64; 5]) -> Self {
        Self { payload, overhead, tables, expiry, rounding }
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::from_parts(std::array::from_fn(|index| self.parts()[index] + other.parts()[index]))
    }
}

impl Mul<f64> for Cost {
    type Output = Self;

    fn mul(self, times: f64) -> Self {
        Self::from_parts(self.parts().map(|part| part * times))
    }
}

/// The keys of one kind and encoding.
#[derive(Clone, Copy, Default)]
pub struct Line {
    pub keys: f64,
    pub entries: f64,
    pub cost: Cost,
}

/// A [`Memory`] in the making.
#[derive(Default)]
pub struct Bill {
    pub lines: BTreeMap<(ValueType, &'static str), Line>,
    pub keys: f64,
    /// How many of them have a TTL.
    pub expiring: f64,
    pub key_bytes: f64,
    /// How many are hashes in which fields have a TTL.
    pub with_field_ttls: f64,
    /// Shared among all keys.
    pub keyspace: Cost,
    pub loading_extra: f64,
    /// How far the memory may lie below and above the mean, for reasons other than `collisions`.
    pub variation: [f64; 2],
    pub collisions: BTreeMap<ValueType, Collisions>,
    pub caveats: Vec<&'static str>,
}

impl From<Bill> for Memory {
    fn from(bill: Bill) -> Self {
        let whole = |number: f64| number.round() as u64;
        let cost = bill.lines.values().fold(bill.keyspace, |sum, line| sum + line.cost);
        let parts = cost.parts().map(whole);
        let encodings = bill.lines.iter().map(|(&(kind, encoding), line)| EncodingReport {
            kind: kind.name(),
            encoding,
            keys: whole(line.keys),
            entries: whole(line.entries),
            bytes: whole(line.cost.total() + bill.keyspace.total() * line.keys / bill.keys),
        });
        Self {
            used_bytes: parts.into_iter().fold(0, u64::saturating_add),
            parts,
            keyspace: [bill.keyspace.tables, bill.keyspace.expiry].map(whole),
            variation: [0, 1].map(|side| {
                whole(bill.collisions.values().fold(bill.variation[side], |sum, all| sum + all.variation()[side]))
            }),
            loading_extra: whole(bill.loading_extra),
            encodings: encodings.collect(),
            caveats: bill.caveats,
        }
    }
}
