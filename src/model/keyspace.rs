//! The tables that hold a server's keys and their TTLs, and what a cluster node adds to them.

use super::conditions::Load;
use super::cost::Bill;
use super::facts::{FieldTtls, SlotIndex};
use super::fill;
use super::price::Pricer;
use super::radix::KeySample;
use super::table::{ENTRY, HashTable};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The two pointers that chain a key to the others of its slot.
const SLOT_LINKS: u64 = 16;

/// Numbers of keys that fewer slots than this share hold are left out.
const NEGLIGIBLE: f64 = 1e-9;

const ROUGH_RADIX: &str = "a Redis 6.2 cluster node indexes its keys in a tree whose size depends on their \
    bytes, and too few of them were seen to price it closely";

/// How the keys that were seen fall into slots.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slots {
    /// For each slot, its keys and how many of them have a TTL.
    keys: FxHashMap<u16, [u64; 2]>,
    sample: KeySample,
}

impl Slots {
    pub fn new(nodes: usize) -> Self {
        Self { keys: FxHashMap::default(), sample: KeySample::new(nodes) }
    }

    #[inline]
    pub fn add(&mut self, slot: u16, key: &[u8], expires: bool) {
        self.count(slot, [1, expires.into()]);
        self.sample.add(slot, key);
    }

    pub fn merge(&mut self, other: &Self) {
        other.keys.iter().for_each(|(slot, counts)| self.count(*slot, *counts));
        self.sample.merge(&other.sample);
    }

    #[inline]
    fn count(&mut self, slot: u16, [keys, expiring]: [u64; 2]) {
        let counts = self.keys.entry(slot).or_default();
        *counts = [counts[0] + keys, counts[1] + expiring];
    }
}

/// A keyspace has a table of keys and one of TTLs. Pairs of figures are in this order.
const KEYS: usize = 0;
const TTLS: usize = 1;

impl Pricer<'_> {
    pub fn add_keyspace(&self, bill: &mut Bill, slots: Option<&Slots>) {
        if bill.keys < 0.5 {
            return;
        }
        let owned = self.conditions.cluster.map(|owned| owned.max(1) as u64);
        let by_slot = match (owned, self.facts.slots) {
            (Some(owned), SlotIndex::Tables(headers)) => Some((owned, headers.map(|size| self.grant(size)))),
            _ => None,
        };
        let index = match (owned, self.facts.slots) {
            (Some(owned), SlotIndex::Radix) => self.radix_tree(bill, slots, owned),
            (Some(_), SlotIndex::Linked) => bill.keys * (self.grant(ENTRY + SLOT_LINKS) - self.grant(ENTRY)),
            _ => 0.0,
        };
        let mut bytes = [index, 0.0];
        for (side, total) in [(KEYS, bill.keys), (TTLS, bill.expiring)] {
            let whole = total.round() as u64;
            let (sizes, announced, header) = match by_slot {
                Some((owned, headers)) => (occupancy(slots, side, total, owned), whole / owned, headers[side]),
                // An empty server has the header already.
                None => (BTreeMap::from([(whole, 1.0)]), whole, 0.0),
            };
            // What is there even for a table without entries is no cost of expiry.
            let idle = if self.presizes_keyspace() && self.facts.creates_empty_tables { header } else { 0.0 };
            for (entries, count) in sizes {
                let (settled, while_loading) = self.keyspace_table(entries, announced);
                bytes[KEYS] += count * idle;
                bytes[side] += if settled > 0.0 { count * (header - idle + settled) } else { 0.0 };
                bill.loading_extra += count * while_loading;
            }
        }
        if self.facts.field_ttls == FieldTtls::Vectors && bill.with_field_ttls >= 0.5 {
            bytes[KEYS] += self.tables_of_due_hashes(bill.with_field_ttls, by_slot);
        }
        [bill.keyspace.tables, bill.keyspace.expiry] = bytes;
    }

    /// Valkey has a third table, of the hashes in which fields have a TTL. Nothing sizes it in advance.
    fn tables_of_due_hashes(&self, hashes: f64, by_slot: Option<(u64, [f64; 2])>) -> f64 {
        let (sizes, header) = match by_slot {
            Some((owned, headers)) => (occupancy(None, TTLS, hashes, owned), headers[TTLS]),
            None => (BTreeMap::from([(hashes.round() as u64, 1.0)]), 0.0),
        };
        sizes.range(1..).map(|(&entries, count)| count * (header + self.keyspace_table(entries, 0).0)).sum()
    }

    fn presizes_keyspace(&self) -> bool {
        self.conditions.load == Load::Rdb && self.facts.presizes_keyspace
    }

    /// The bytes of a settled table of `entries`, for which an RDB announces `announced`, and those of
    /// the array that its last growth replaced.
    fn keyspace_table(&self, entries: u64, announced: u64) -> (f64, f64) {
        let mut table = HashTable::new(self.facts.keyspace);
        if self.presizes_keyspace() && announced > 0 {
            table.reserve(announced);
        }
        table.fill(entries, 1);
        let previous = table.previous_array();
        table.settle(self.facts.resizes_when_idle);
        (table.bytes(self.conditions.allocator, self.facts.moves_bucket_on_visit), previous)
    }

    fn radix_tree(&self, bill: &mut Bill, slots: Option<&Slots>, owned: u64) -> f64 {
        let occupied = occupancy(slots, KEYS, bill.keys, owned).range(1..).map(|(_, count)| count).sum();
        let none = KeySample::new(1);
        let sample = slots.map_or(&none, |slots| &slots.sample);
        let (bytes, is_close) = sample.tree_bytes(bill.keys, bill.key_bytes, occupied, self.conditions.allocator);
        if !is_close {
            bill.caveats.push(ROUGH_RADIX);
        }
        bytes
    }
}

/// For each number of entries, how many of the `owned` slots have that many in their table on `side`,
/// of which there are `total` in all. Those that were not seen fall into slots at random.
fn occupancy(slots: Option<&Slots>, side: usize, total: f64, owned: u64) -> BTreeMap<u64, f64> {
    let counts = || slots.into_iter().flat_map(|slots| slots.keys.values()).map(|counts| counts[side]);
    let seen = Some(counts().sum::<u64>() as f64).filter(|&seen| seen <= total).unwrap_or(0.0);
    let mut known = BTreeMap::new();
    counts().filter(|&held| held > 0 && seen > 0.0).for_each(|held| *known.entry(held).or_insert(0.0) += 1.0);
    known.insert(0, (owned as f64 - known.values().sum::<f64>()).max(0.0));

    let mut all = BTreeMap::new();
    for (more, chance) in
        fill::poisson((total - seen) / owned as f64).into_iter().filter(|(_, chance)| *chance > NEGLIGIBLE)
    {
        known.iter().for_each(|(held, count)| *all.entry(held + more).or_insert(0.0) += count * chance);
    }
    all
}
