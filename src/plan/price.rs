//! The memory and read cost of keys that are expected rather than built.

use super::read_cost::ReadCost;
use super::result::LargestKey;
use super::trial::Trial;
use crate::data::shape::{Shape, Strings};
use crate::forecast::{Compact, Mix, Servers};
use crate::layout::Layout;
use crate::model::{Census, Cohort};
use crate::shard::follows_key;
use crate::target::{Limits, Target};
use std::collections::BTreeMap;

/// The records that show how long a layout's keys and entries are.
pub const FEW_RECORDS: usize = 256;

/// What a layout's keys and entries look like.
#[derive(Clone, Copy, Debug)]
pub struct Lengths {
    key: usize,
    /// The outliers have something too long for a compact encoding. A few records say little about them.
    entries: Mix,
    /// The share of its fields that a record writes. The others are optional, and empty.
    written: f64,
    /// The bytes that each id adds to a string, if the layout appends its entries.
    appended: Option<f64>,
}

impl Lengths {
    /// Tries the layout on `records` of the sample. `None` if it takes none of them, or if
    /// `--shard-by` would not follow its key.
    pub fn of(layout: &Layout, trial: &Trial<'_>, records: usize, limits: &Limits) -> Option<Self> {
        if trial.shard_by.as_ref().is_some_and(|(by, shards)| !follows_key(by, *shards as usize, layout)) {
            return None;
        }
        let longest =
            Compact::of(layout.value_type(), false).map_or(u64::MAX, |compact| compact.threshold(limits).value);
        let (mut shapes, mut key_bytes) = ([Shape::new(layout.value_type()); 2], 0);
        let (mut writers, mut last) = (0, None);
        trial.run(layout, records, |record, _, key, entry| {
            writers += usize::from(last.replace(record) != Some(record));
            let is_long = entry.field.len().max(entry.value.len()) as u64 > longest;
            shapes[usize::from(is_long)].add(entry);
            key_bytes += key.len() as u64;
        });
        let [usual, outliers] = shapes;
        let all = usual.entries + outliers.entries;
        let key = (key_bytes + all / 2).checked_div(all)? as usize;
        let entries = Mix { usual, outliers, outlier_share: outliers.entries as f64 / all as f64 };
        let appended = layout.packed_entries().map(|entries| entries.width as f64 * trial.repeats);
        Some(Self { key, entries, written: all as f64 / (writers * layout.items.len()) as f64, appended })
    }

    pub fn appended_per_id(&self) -> Option<f64> {
        self.appended
    }

    /// What keys with this many entries look like, each shape with its share of them.
    fn shapes(&self, entries: u64) -> Vec<(Shape, f64)> {
        let Some(bytes) = self.appended else {
            return self.entries.shapes((entries as f64 * self.written).round() as u64, 1.0).collect();
        };
        let (mut shape, len) = (self.entries.usual.resized(1), (entries as f64 * bytes).round() as u64);
        shape.values = Strings { bytes: len, shortest: len as u32, longest: len as u32, ..Strings::NONE };
        vec![(shape, 1.0)]
    }

    /// Takes the long entries from a closer look at a layout like this one.
    pub fn with_outliers_of(self, closer: &Self) -> Self {
        let usual = self.entries.usual;
        let has_both_sorts = usual.entries > 0 && closer.entries.outliers.entries > 0;
        if has_both_sorts { Self { entries: Mix { usual, ..closer.entries }, ..self } } else { self }
    }

    /// The longest field or value.
    pub fn longest(&self) -> u64 {
        let longest = |shape: Shape| shape.fields.longest.max(shape.values.longest);
        longest(self.entries.usual).max(longest(self.entries.outliers)).into()
    }

    /// The compact encoding that a small key like this has, if any.
    pub fn compact(&self) -> Option<Compact> {
        let Mix { usual, outliers, .. } = self.entries;
        Compact::of(usual.value_type, usual.fields.integers == usual.entries + outliers.entries)
    }

    /// The most entries that it keeps in that encoding.
    pub fn limit(&self, limits: &Limits) -> Option<u64> {
        self.compact().map(|compact| compact.threshold(limits).entries)
    }
}

/// One layout's expected keys, priced.
#[derive(Clone, Debug)]
pub struct Price {
    /// All copies of them.
    census: Census,
    pub keys: f64,
    pub used_bytes: BTreeMap<Target, u64>,
    /// These two are for the target that needs the most.
    pub read_cost: ReadCost,
    pub largest_key: LargestKey,
}

impl Price {
    /// `keys` says how many keys hold each number of ids, and each id has `per_id` entries.
    pub fn of(servers: &Servers<'_>, lengths: &Lengths, keys: &BTreeMap<u64, f64>, per_id: u64) -> Self {
        let (limits, ttl_share) = (&servers.config.limits, servers.setup.expiry.lifetime.is_some().into());
        let of_size = |(&ids, &keys): (&u64, &f64)| {
            let shapes = lengths.shapes(ids * per_id).into_iter();
            shapes.map(move |(shape, share)| Cohort::new(lengths.key, shape, keys * share, ttl_share))
        };
        let cohorts: Vec<Cohort> = keys.iter().flat_map(of_size).collect();
        let mut census = Census::new(limits);
        cohorts.iter().for_each(|cohort| census.add(cohort));
        let census = census.scaled(servers.copies.into());
        let used_bytes = spread_over(&census, servers, servers.shards());
        let (target, _) = heaviest(&used_bytes);

        let all: f64 = cohorts.iter().map(|cohort| cohort.shape.entries as f64 * cohort.keys).sum();
        let mut read_cost = ReadCost::default();
        for Cohort { shape, keys, .. } in &cohorts {
            let cost = match lengths.appended {
                Some(_) => ReadCost::of_appended(target, shape.values.bytes),
                None => ReadCost::of(target, shape.value_type, limits.encoding(target, shape), shape.entries),
            };
            read_cost.hit += cost.hit * shape.entries as f64 * keys / all;
            read_cost.miss += cost.miss * shape.entries as f64 * keys / all;
        }
        let mut larger = 0.0;
        let largest = cohorts.iter().rev().find(|cohort| {
            larger += cohort.keys;
            larger >= 0.5
        });
        let largest = largest.unwrap_or(&cohorts[0]);
        let largest_key =
            LargestKey { entries: largest.shape.entries, bytes: servers.standalone(target).price_key(largest) };
        Self { census, keys: keys.values().sum(), used_bytes, read_cost, largest_key }
    }

    /// The memory on the target that needs the most.
    pub fn bytes(&self) -> u64 {
        heaviest(&self.used_bytes).1
    }

    /// The same if there were this many shards.
    pub fn bytes_in(&self, servers: &Servers<'_>, shards: usize) -> u64 {
        heaviest(&spread_over(&self.census, servers, shards)).1
    }
}

/// What `shards` equal servers need together, on each target.
fn spread_over(census: &Census, servers: &Servers<'_>, shards: usize) -> BTreeMap<Target, u64> {
    let one = census.scaled(1.0 / shards as f64);
    let price = |&target: &Target| (target, one.price(&servers.one_of(target, shards)).used_bytes * shards as u64);
    servers.targets.iter().map(price).collect()
}

pub fn heaviest(used_bytes: &BTreeMap<Target, u64>) -> (Target, u64) {
    used_bytes.iter().map(|(target, bytes)| (*target, *bytes)).max_by_key(|(_, bytes)| *bytes).expect("a target")
}
