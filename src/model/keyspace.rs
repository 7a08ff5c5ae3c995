//! The tables that hold a server's keys and their TTLs, and what a cluster node adds to them.

use super::Load;
use super::cost::{Bill, Cost};
use super::facts::SlotIndex;
use super::price::Pricer;
use super::radix::KeySample;
use super::table::{ENTRY, Table};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The two pointers that chain a key to the others of its slot.
const SLOT_LINKS: u64 = 16;

const ROUGH_RADIX: &str = "a Redis 6.2 cluster node indexes its keys in a tree whose size depends on their \
    bytes, and too few of them were seen to price it closely";

/// How the keys that were seen fall into slots.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Slots {
    keys: BTreeMap<u16, u64>,
    sample: KeySample,
}

impl Slots {
    #[inline]
    pub fn add(&mut self, slot: u16, key: &[u8]) {
        match self.keys.last_entry() {
            Some(mut last) if *last.key() == slot => *last.get_mut() += 1,
            _ => *self.keys.entry(slot).or_default() += 1,
        }
        self.sample.add(slot, key);
    }

    pub fn merge(&mut self, other: &Self) {
        other.keys.iter().for_each(|(slot, keys)| *self.keys.entry(*slot).or_default() += keys);
        self.sample.merge(&other.sample);
    }
}

impl Pricer<'_> {
    pub fn add_keyspace(&self, bill: &mut Bill, slots: Option<&Slots>) {
        let keys = bill.keys.round() as u64;
        if keys == 0 {
            return;
        }
        let (allocator, expires) = (self.conditions.allocator, f64::from(self.conditions.expires));
        let index = self.conditions.cluster.map(|owned| (self.facts.slots, owned.max(1) as u64));
        if let Some((SlotIndex::Tables(headers), owned)) = index {
            for (held, count) in occupancy(slots, bill.keys, owned) {
                let (table, previous) = self.keyspace_table(held, keys / owned);
                let (ttls, _) = if self.conditions.expires { (table, 0.0) } else { self.keyspace_table(0, 0) };
                let [tables, ttls] = [(table, headers[0]), (ttls, headers[1])].map(|(table, header)| {
                    let bytes = table.bytes(allocator);
                    if bytes > 0.0 { bytes + self.grant(header) } else { 0.0 }
                });
                let cost = Cost { expiry: ttls * expires, ..Cost::tables(tables + ttls * (1.0 - expires)) };
                bill.keyspace = bill.keyspace + cost * count;
                bill.loading_extra += previous * (1.0 + expires) * count;
            }
            return;
        }
        let (table, previous) = self.keyspace_table(keys, keys);
        let index = match index {
            Some((SlotIndex::Linked, _)) => bill.keys * (self.grant(ENTRY + SLOT_LINKS) - self.grant(ENTRY)),
            Some((_, owned)) => self.radix_tree(bill, slots, owned),
            None => 0.0,
        };
        let bytes = table.bytes(allocator);
        bill.keyspace = Cost { expiry: bytes * expires, ..Cost::tables(bytes + index) };
        bill.loading_extra += previous * (1.0 + expires);
    }

    /// A settled table of `keys` for which an RDB announces `announced`, and the array that it outgrew.
    fn keyspace_table(&self, keys: u64, announced: u64) -> (Table, f64) {
        let mut table = Table::new(self.facts.keyspace);
        if self.conditions.load == Load::Rdb && self.facts.presizes_keyspace {
            table.reserve(announced);
        }
        table.fill(keys, 1);
        let previous = table.previous_array();
        table.settle(self.facts.doubles_when_full);
        (table, previous)
    }

    fn radix_tree(&self, bill: &mut Bill, slots: Option<&Slots>, owned: u64) -> f64 {
        let occupied =
            occupancy(slots, bill.keys, owned).iter().filter(|(held, _)| **held > 0).map(|(_, count)| count).sum();
        let none = KeySample::default();
        let sample = slots.map_or(&none, |slots| &slots.sample);
        let (bytes, is_close) = sample.tree_bytes(bill.keys, bill.key_bytes, occupied, self.conditions.allocator);
        if !is_close {
            bill.caveats.push(ROUGH_RADIX);
        }
        bytes
    }
}

/// For each number of keys, how many of the `owned` slots hold that many. Keys that were not seen
/// fall into slots at random.
fn occupancy(slots: Option<&Slots>, keys: f64, owned: u64) -> BTreeMap<u64, f64> {
    let counts = || slots.into_iter().flat_map(|slots| slots.keys.values().copied());
    let seen = Some(counts().sum::<u64>() as f64).filter(|&seen| seen <= keys).unwrap_or(0.0);
    let mut known = BTreeMap::new();
    counts().filter(|_| seen > 0.0).for_each(|held| *known.entry(held).or_insert(0.0) += 1.0);
    known.insert(0, (owned as f64 - known.values().sum::<f64>()).max(0.0));

    let mut all = BTreeMap::new();
    for (more, chance) in poisson((keys - seen) / owned as f64) {
        known.iter().for_each(|(held, count)| *all.entry(held + more).or_insert(0.0) += count * chance);
    }
    all
}

/// The likely values of a Poisson variable, or at most about 200 evenly spaced ones, with their chances.
fn poisson(mean: f64) -> Vec<(u64, f64)> {
    if mean <= 0.0 {
        return vec![(0, 1.0)];
    }
    let reach = 5.0 * mean.sqrt() + 5.0;
    let (least, stride) = ((mean - reach).max(0.0) as u64, (reach / 100.0).ceil() as u64);
    // Each chance follows from the one before. Only their ratios matter until the end.
    let mut chance = 1.0;
    let mut values = Vec::new();
    for value in (least..=(mean + reach) as u64).step_by(stride as usize) {
        values.push((value, chance));
        chance *= (mean / (value as f64 + (stride + 1) as f64 / 2.0)).powf(stride as f64);
    }
    let total: f64 = values.iter().map(|(_, chance)| chance).sum();
    values.into_iter().map(|(value, chance)| (value, chance / total)).collect()
}
