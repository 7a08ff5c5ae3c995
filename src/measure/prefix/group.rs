//! What is kept of the keys of one pattern, and their share of a server.

use crate::data::key::Key;
use crate::data::value::ValueType;
use crate::model::{Cohort, Price};
use crate::report::{Prefix, Report, Share};
use crate::target::Target;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Pairs of counts are of all keys, and of those with a TTL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Group {
    priced: [f64; 2],
    unpriced: [u64; 2],
    /// Of all the priced keys, and of the largest.
    entries: [f64; 2],
    /// A bit for each [`ValueType`].
    types: u8,
    price: Price,
}

impl Group {
    /// For the only pattern of a job. It gets all of the memory, and so needs no price.
    pub fn of_all(report: &Report, types: u8) -> Self {
        let largest = report.largest_keys.iter().map(|key| key.entries).max().unwrap_or(0);
        let entries = [report.entries as f64, largest as f64];
        Self { priced: [report.keys as f64, report.keys_with_ttl as f64], entries, types, ..Self::default() }
    }

    /// `price` is that of all the cohort's keys.
    #[inline(always)]
    pub fn add(&mut self, cohort: &Cohort, price: &Price) {
        self.priced = [self.priced[0] + cohort.keys, self.priced[1] + cohort.expiring];
        // A projection also has sizes that it expects no whole key to reach.
        let each = cohort.shape.entries as f64;
        self.add_entries([each * cohort.keys, if cohort.keys < 1.0 { 0.0 } else { each }]);
        self.types |= 1 << cohort.shape.value_type as u8;
        self.price.add(price, 1.0);
    }

    #[inline(always)]
    fn add_entries(&mut self, [all, largest]: [f64; 2]) {
        self.entries = [self.entries[0] + all, self.entries[1].max(largest)];
    }

    pub fn add_unpriced(&mut self, key: &Key<'_>) {
        self.unpriced = [self.unpriced[0] + 1, self.unpriced[1] + u64::from(key.expiry.is_some())];
    }

    pub fn merge(&mut self, other: &Self) {
        self.priced = [0, 1].map(|side| self.priced[side] + other.priced[side]);
        self.unpriced = [0, 1].map(|side| self.unpriced[side] + other.unpriced[side]);
        self.add_entries(other.entries);
        self.types |= other.types;
        self.price.add(&other.price, 1.0);
    }

    pub fn keys(&self) -> u64 {
        self.priced[0] as u64 + self.unpriced[0]
    }

    /// Enough to tell a large group from a small one.
    pub(super) fn weight(&self) -> f64 {
        self.price.most_bytes() + self.unpriced[0] as f64
    }
}

/// What all the keys of a job need on one target.
#[derive(Clone, Copy, Default)]
pub struct Shared {
    pub used_bytes: u64,
    /// Before any correction: what keys need by themselves, the tables of all keys, and those of keys with a TTL.
    pub parts: [f64; 3],
}

/// One prefix for each pattern. Each comes with the keys that it counts, and with one copy of those that its memory is for.
/// `memory` is in the order of their prices.
pub fn prefixes(groups: &[(String, Group, Group)], copies: u32, memory: &BTreeMap<Target, Shared>) -> Vec<Prefix> {
    let prefix = |(pattern, group, priced): &(String, Group, Group)| Prefix {
        prefix: pattern.clone(),
        keys: group.keys(),
        keys_without_ttl: group.keys() - group.priced[1] as u64 - group.unpriced[1],
        unpriced_keys: group.unpriced[0],
        types: ValueType::ALL.into_iter().filter(|&it| group.types >> it as u8 & 1 == 1).map(ValueType::name).collect(),
        memory: BTreeMap::new(),
        fill: [priced.priced[0], priced.entries[0], priced.entries[1]],
    };
    let mut prefixes: Vec<_> = groups.iter().map(prefix).collect();
    let [keys, expiring] =
        [0, 1].map(|side| groups.iter().map(|(.., group)| group.priced[side]).sum::<f64>().max(f64::MIN_POSITIVE));
    for (index, (&target, shared)) in memory.iter().enumerate() {
        let [own, tables, expiry] = shared.parts;
        // A projection's figure is corrected by what the method misses on the input.
        let correction = shared.used_bytes as f64 / (own + tables + expiry).max(1.0);
        let claim = |(.., group): &(String, Group, Group)| {
            let of_keyspace = tables * (group.priced[0] / keys) + expiry * (group.priced[1] / expiring);
            (group.price.bytes(index) * f64::from(copies) + of_keyspace) * correction
        };
        let shares = apportion(shared.used_bytes, &Vec::from_iter(groups.iter().map(claim)));
        prefixes.iter_mut().zip(shares).for_each(|(prefix, share)| prefix.memory.extend([(target, share)]));
    }
    prefixes
}

/// Rounds `claims` so that they add up to `bytes` exactly. The largest makes up the difference, so that the others do
/// not change from one report to the next unless their keys do.
pub fn apportion(bytes: u64, claims: &[f64]) -> Vec<Share> {
    let mut shares = vec![Share { used_bytes: 0 }; claims.len()];
    let (mut smallest_first, mut left) = (Vec::from_iter(0..claims.len()), bytes);
    smallest_first.sort_by(|&a, &b| claims[a].total_cmp(&claims[b]));
    for (rank, &place) in smallest_first.iter().enumerate() {
        shares[place].used_bytes = if rank + 1 == claims.len() { left } else { left.min(claims[place].round() as u64) };
        left -= shares[place].used_bytes;
    }
    shares
}
