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
    /// A bit for each [`ValueType`].
    types: u8,
    price: Price,
}

impl Group {
    /// For the only pattern of a job. It gets all of the memory, and so needs no price.
    pub fn of_all(report: &Report, types: u8) -> Self {
        Self { priced: [report.keys as f64, report.keys_with_ttl as f64], types, ..Self::default() }
    }

    /// `price` is that of all the cohort's keys.
    #[inline(always)]
    pub fn add(&mut self, cohort: &Cohort, price: &Price) {
        self.priced = [self.priced[0] + cohort.keys, self.priced[1] + cohort.expiring];
        self.types |= 1 << cohort.shape.value_type as u8;
        self.price.add(price, 1.0);
    }

    pub fn add_unpriced(&mut self, key: &Key<'_>) {
        self.unpriced = [self.unpriced[0] + 1, self.unpriced[1] + u64::from(key.expiry.is_some())];
    }

    pub fn merge(&mut self, other: &Self) {
        self.priced = [0, 1].map(|side| self.priced[side] + other.priced[side]);
        self.unpriced = [0, 1].map(|side| self.unpriced[side] + other.unpriced[side]);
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
    /// In proportion: what keys need by themselves, the tables of all keys, and those of keys with a TTL.
    pub parts: [f64; 3],
}

/// One prefix for each pattern. Each comes with the keys that it counts, and with those that its memory is for.
/// `memory` is in the order of their prices.
pub fn prefixes(groups: &[(String, Group, Group)], memory: &BTreeMap<Target, Shared>) -> Vec<Prefix> {
    let prefix = |(pattern, group, _): &(String, Group, Group)| Prefix {
        prefix: pattern.clone(),
        keys: group.keys(),
        keys_without_ttl: group.keys() - group.priced[1] as u64 - group.unpriced[1],
        unpriced_keys: group.unpriced[0],
        types: ValueType::ALL.into_iter().filter(|&it| group.types >> it as u8 & 1 == 1).map(ValueType::name).collect(),
        memory: BTreeMap::new(),
    };
    let mut prefixes: Vec<_> = groups.iter().map(prefix).collect();
    for (index, (&target, shared)) in memory.iter().enumerate() {
        let claims = || groups.iter().map(|(.., group)| [group.price.bytes(index), group.priced[0], group.priced[1]]);
        let totals = [0, 1, 2].map(|part| claims().map(|claim| claim[part]).sum::<f64>().max(f64::MIN_POSITIVE));
        let weight = |claim: [f64; 3]| (0..3).map(|part| claim[part] / totals[part] * shared.parts[part]).sum();
        let shares = apportion(shared.used_bytes, &Vec::from_iter(claims().map(weight)));
        prefixes.iter_mut().zip(shares).for_each(|(prefix, share)| prefix.memory.extend([(target, share)]));
    }
    prefixes
}

/// Shares in proportion to `weights` that add up to `bytes` exactly.
pub fn apportion(bytes: u64, weights: &[f64]) -> Vec<Share> {
    let (total, mut so_far, mut given) = (weights.iter().sum::<f64>(), 0.0, 0);
    let share = |weight: &f64| {
        so_far += weight;
        let reached = if so_far >= total { bytes } else { (so_far / total * bytes as f64).round() as u64 };
        Share { used_bytes: reached - std::mem::replace(&mut given, reached) }
    };
    weights.iter().map(share).collect()
}
