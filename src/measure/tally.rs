//! What a report keeps of the keys that pass. Every part merges in any order to the same result.

use super::advice::Findings;
use super::prefix::{Group, Tree};
use super::thresholds::{LongValues, PackedBeyond};
use crate::base::error::excerpt;
use crate::data::key::Key;
use crate::data::value::ValueType;
use crate::forecast::{Compact, Histogram, Servers, Spread};
use crate::model::{Census, Cohort, Price};
use crate::report::LargeKey;
use crate::target::{Encoding, Limits, Target};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// How many of the largest keys a report lists.
const LARGEST: usize = 5;
/// More of a key's name than a report shows.
const NAME_BYTES: usize = 128;
/// Ranks keys before they are priced: roughly what an entry costs beyond its bytes.
const ENTRY_WEIGHT: u64 = 16;

/// What a node of a [`Tree`] takes, roughly.
const NODE_BYTES: usize = 250;

/// Any part of a job's keys.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tally {
    /// Only the shards that have keys, and the databases in which they have them.
    pub(super) shards: BTreeMap<usize, BTreeMap<u32, Box<Keyspace>>>,
    /// About the memory of the censuses that were merged in.
    pub(super) census_bytes: usize,
    pub(super) profile: Profile,
    pub(super) largest: Largest,
    /// The keys of a job whose layouts have several templates, in the order of those.
    pub(super) by_template: Vec<Group>,
    /// The keys of a job with dumps.
    pub(super) found: Tree,
    /// The keys and saved bytes of each type that has no price.
    pub(super) unpriced: BTreeMap<String, [u64; 2]>,
    pub(super) long_values: LongValues,
    pub(super) packed_beyond: PackedBeyond,
    /// Keys that are in no shard because their time had passed.
    pub(super) expired: u64,
    pub(super) replaced: u64,
    pub(super) duplicates: u64,
}

/// The keys of one database on one shard.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Keyspace {
    pub keys: u64,
    pub entries: u64,
    /// Of the keys that have a price.
    pub census: Census,
    unpriced_with_ttl: u64,
}

impl Keyspace {
    pub fn new(census: Census) -> Self {
        Self { keys: 0, entries: 0, census, unpriced_with_ttl: 0 }
    }

    /// All but what the key holds, which goes to the census by itself or in a cohort.
    #[inline(always)]
    pub fn count(&mut self, key: &Key<'_>) {
        self.keys += 1;
        self.entries += key.shape.entries;
        self.census.add_slot(key);
    }

    pub fn count_unpriced(&mut self, key: &Key<'_>) {
        self.keys += 1;
        self.unpriced_with_ttl += u64::from(key.expiry.is_some());
    }

    pub fn keys_with_ttl(&self) -> u64 {
        self.census.keys_with_ttl().round() as u64 + self.unpriced_with_ttl
    }
}

impl Tally {
    pub fn new(limits: &Limits) -> Self {
        Self {
            shards: BTreeMap::new(),
            census_bytes: 0,
            profile: Profile::new(limits),
            largest: Largest::default(),
            by_template: Vec::new(),
            found: Tree::default(),
            unpriced: BTreeMap::new(),
            long_values: LongValues::default(),
            packed_beyond: PackedBeyond::default(),
            expired: 0,
            replaced: 0,
            duplicates: 0,
        }
    }

    /// Adds the keys of `other`, none of which is in this one.
    pub fn merge(&mut self, other: Self) {
        for (shard, databases) in other.shards {
            databases.into_iter().for_each(|(db, keyspace)| self.add_keyspace(shard, db, *keyspace));
        }
        self.profile.merge(&other.profile);
        self.expired += other.expired;
        self.replaced += other.replaced;
        self.duplicates += other.duplicates;
        other.largest.keys.into_iter().for_each(|key| self.largest.insert(key));
        self.by_template.resize(self.by_template.len().max(other.by_template.len()), Group::default());
        self.by_template.iter_mut().zip(&other.by_template).for_each(|(ours, theirs)| ours.merge(theirs));
        self.found.merge(other.found);
        other.unpriced.iter().for_each(|(kind, counts)| self.add_unpriced(kind, *counts));
        self.long_values.merge(&other.long_values);
        self.packed_beyond.merge(&other.packed_beyond);
    }

    pub(super) fn add_keyspace(&mut self, shard: usize, db: u32, keyspace: Keyspace) {
        if keyspace.keys == 0 {
            return;
        }
        let databases = self.shards.entry(shard).or_default();
        if let Some(known) = databases.get_mut(&db) {
            known.keys += keyspace.keys;
            known.entries += keyspace.entries;
            known.unpriced_with_ttl += keyspace.unpriced_with_ttl;
            self.census_bytes -= known.census.size();
            known.census.merge(&keyspace.census);
            self.census_bytes += known.census.size();
        } else {
            self.census_bytes += keyspace.census.size();
            // Boxed, since a map makes room for eleven at once, and most shards have one.
            databases.insert(db, Box::new(keyspace));
        }
    }

    pub(super) fn add_unpriced(&mut self, kind: &str, [keys, saved_bytes]: [u64; 2]) {
        let counts = self.unpriced.entry(kind.into()).or_default();
        *counts = [counts[0] + keys, counts[1] + saved_bytes];
    }

    /// Each with its database.
    pub(super) fn keyspaces(&self) -> impl Iterator<Item = (u32, &Keyspace)> {
        self.shards.values().flatten().map(|(db, keyspace)| (*db, &**keyspace))
    }

    pub(super) fn keyspaces_of(&self, shard: usize) -> impl Iterator<Item = (u32, &Keyspace)> {
        self.shards.get(&shard).into_iter().flatten().map(|(db, keyspace)| (*db, &**keyspace))
    }

    /// About the memory of the parts that grow.
    pub(super) fn size(&self) -> usize {
        self.keyspaces().map(|(_, keyspace)| keyspace.census.size()).sum::<usize>() + self.found.nodes() * NODE_BYTES
    }
}

/// The sizes of keys, seen or expected.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Profile {
    /// In the order of [`ValueType::ALL`].
    entries: [Histogram; ValueType::ALL.len()],
    /// Sets of integers, which have a threshold of their own, less the other sets.
    intset_lead: f64,
    /// A bit for each [`ValueType`] among them.
    pub types: u8,
    pub findings: Findings,
}

impl Profile {
    pub fn new(limits: &Limits) -> Self {
        Self { entries: Default::default(), intset_lead: 0.0, types: 0, findings: Findings::new(limits) }
    }

    #[inline(always)]
    pub fn add(&mut self, servers: &Servers<'_>, cohort: &Cohort) {
        self.add_size(servers, cohort);
        if servers.config.limits.encoding(Target::FIRST_WITH_COMPACT_SETS, &cohort.shape) == Encoding::Table {
            self.findings.add_if_just_past(cohort);
        }
    }

    /// Without regard to thresholds.
    #[inline(always)]
    pub fn add_size(&mut self, servers: &Servers<'_>, cohort: &Cohort) {
        let (shape, keys) = (&cohort.shape, cohort.keys);
        self.types |= 1 << shape.value_type as u8;
        if !matches!(shape.value_type, ValueType::String | ValueType::Bitmap | ValueType::HyperLogLog) {
            self.entries[shape.value_type as usize].add(shape.entries, keys);
        }
        if shape.value_type == ValueType::Set {
            self.intset_lead += if shape.fields.integers == shape.entries { keys } else { -keys };
        }
        self.findings.add_size(servers, cohort);
    }

    fn merge(&mut self, other: &Self) {
        self.entries.iter_mut().zip(&other.entries).for_each(|(ours, theirs)| ours.merge(theirs));
        self.intset_lead += other.intset_lead;
        self.types |= other.types;
        self.findings.merge(&other.findings);
    }

    pub fn spreads(&self, limits: &Limits) -> Vec<Spread> {
        let spread = |value_type: ValueType| {
            let threshold =
                Compact::of(value_type, self.intset_lead > 0.0).map(|compact| compact.threshold(limits).entries);
            self.entries[value_type as usize].spread(value_type.name(), threshold)
        };
        ValueType::ALL.into_iter().filter_map(spread).collect()
    }
}

/// The few largest keys, largest first. Among equals, the lowest slot and then the lowest name win.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Largest {
    keys: Vec<Ranked>,
    /// The rank of the last, once the list is full.
    floor: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Ranked {
    rank: u64,
    name: Vec<u8>,
    cohort: Cohort,
    /// If it is known from more than the shape.
    price: Option<Price>,
}

impl Largest {
    #[inline(always)]
    pub fn add(&mut self, key: &Key<'_>) {
        let shape = key.shape;
        let entries = if shape.value_type == ValueType::Bitmap { 1 } else { shape.entries };
        let weight = key.name.len() as u64 + shape.fields.bytes + shape.values.bytes + ENTRY_WEIGHT * entries;
        self.offer(key, weight, None);
    }

    #[inline(always)]
    pub fn add_priced(&mut self, key: &Key<'_>, price: &Price) {
        self.offer(key, price.most_bytes() as u64, Some(price));
    }

    #[inline(always)]
    fn offer(&mut self, key: &Key<'_>, weight: u64, price: Option<&Price>) {
        let (name, rank) = (key.name, weight << 16 | u64::from(!key.slot));
        if rank >= self.floor {
            let name = &name[..name.len().min(NAME_BYTES)];
            if rank > self.floor || self.keys.last().is_none_or(|last| name <= &last.name[..]) {
                self.insert(Ranked { rank, name: name.to_vec(), cohort: Cohort::of(key), price: price.copied() });
            }
        }
    }

    #[cold]
    fn insert(&mut self, key: Ranked) {
        fn order(Ranked { rank, name, cohort: Cohort { key_len, shape, .. }, .. }: &Ranked) -> impl Ord {
            (Reverse(rank), name, key_len, shape.value_type, shape.entries, shape.fields.bytes)
        }
        let at = self.keys.partition_point(|known| order(known) < order(&key));
        self.keys.insert(at, key);
        self.keys.truncate(LARGEST);
        self.floor = self.keys.get(LARGEST - 1).map_or(0, |last| last.rank);
    }

    pub fn priced(&self, servers: &Servers<'_>) -> Vec<LargeKey> {
        let mut prices = servers.price_list();
        let price = |key: &Ranked| {
            let price = key.price.unwrap_or_else(|| prices.of(&key.cohort));
            let bytes = |(index, &target)| (target, price.bytes(index).round() as u64);
            LargeKey {
                key: excerpt(&key.name),
                kind: key.cohort.shape.value_type.name(),
                entries: key.cohort.shape.entries,
                bytes: servers.targets.iter().enumerate().map(bytes).collect(),
            }
        };
        let mut keys: Vec<_> = self.keys.iter().map(price).collect();
        keys.sort_by_key(|key| Reverse(key.bytes.values().max().copied()));
        keys
    }
}
