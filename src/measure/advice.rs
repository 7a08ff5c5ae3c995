//! What could be better about a job, said only where it applies.

use super::thresholds::LongValues;
use crate::base::units::{Count, Size};
use crate::data::value::ValueType;
use crate::forecast::{Compact, Servers};
use crate::format::slot::SLOTS;
use crate::model::{Census, Cohort};
use crate::report::{Advice, Report, Topic, counted, percent};
use crate::target::{Encoding, Limits, Target, Threshold};
use serde::{Deserialize, Serialize};

/// A key with more bytes or entries than these stalls a server that deletes, expires or moves it.
const LARGE_BYTES: u64 = 1_000_000;
const LARGE_ENTRIES: u64 = 30_000;
/// More than an entry costs beyond its bytes in any encoding.
const MOST_PER_ENTRY: u64 = 200;
/// A key is just past a threshold if it fits this many times the threshold.
const JUST_PAST: u64 = 2;
/// A saving below this share of the memory is not worth a change.
const WORTHWHILE: f64 = 0.005;
/// Shards are uneven if the largest is this many times the average, and [`LARGE_BYTES`] above it.
const UNEVEN: f64 = 1.25;

/// The keys that draw advice.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Findings {
    large_keys: f64,
    /// Those of them that hold a few large values, which no layout can spread.
    large_values: f64,
    /// Those of them whose many entries could go into buckets.
    large_unordered: f64,
    /// The thresholds that a key which is just past them would fit.
    raised: Limits,
    /// In the order of [`Compact::ALL`].
    past: [Past; Compact::ALL.len()],
}

/// The keys that are just past the thresholds of one encoding.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Past {
    keys: f64,
    most_entries: u64,
    longest: u64,
    as_they_are: Census,
    if_raised: Census,
}

impl Findings {
    pub fn new(limits: &Limits) -> Self {
        let mut raised = *limits;
        let compact = [&mut raised.hash, &mut raised.set, &mut raised.zset];
        let thresholds = compact.into_iter().flat_map(|limit| [&mut limit.entries, &mut limit.value]);
        thresholds.chain([&mut raised.intset_entries]).for_each(|limit| *limit = limit.saturating_mul(JUST_PAST));
        let past = Compact::ALL.map(|_| Past {
            keys: 0.0,
            most_entries: 0,
            longest: 0,
            as_they_are: Census::new(limits),
            if_raised: Census::new(&raised),
        });
        Self { large_keys: 0.0, large_values: 0.0, large_unordered: 0.0, raised, past }
    }

    #[inline(always)]
    pub fn add_size(&mut self, servers: &Servers<'_>, cohort: &Cohort) {
        let shape = &cohort.shape;
        if shape.fields.bytes + shape.values.bytes + MOST_PER_ENTRY * shape.entries > LARGE_BYTES / 2 {
            self.add_if_large(servers, cohort);
        }
    }

    #[cold]
    fn add_if_large(&mut self, servers: &Servers<'_>, cohort @ Cohort { shape, .. }: &Cohort) {
        let is_heavy = |&target: &Target| servers.standalone(target).price_key(cohort) > LARGE_BYTES;
        if (shape.entries > LARGE_ENTRIES && shape.value_type != ValueType::Bitmap)
            || servers.targets.iter().any(is_heavy)
        {
            self.large_keys += cohort.keys;
            match shape.value_type {
                ValueType::Bitmap => self.large_unordered += cohort.keys,
                _ if u64::from(shape.fields.longest.max(shape.values.longest)) > LARGE_BYTES / 2 => {
                    self.large_values += cohort.keys;
                }
                ValueType::Hash | ValueType::Set => self.large_unordered += cohort.keys,
                _ => {}
            }
        }
    }

    /// For keys that are tables.
    #[cold]
    pub fn add_if_just_past(&mut self, cohort @ Cohort { shape, .. }: &Cohort) {
        let raised = self.raised.encoding(Target::FIRST_WITH_COMPACT_SETS, shape);
        let compact = Compact::of(shape.value_type, raised == Encoding::Intset).filter(|_| raised != Encoding::Table);
        let Some(past) = compact.map(|compact| &mut self.past[compact as usize]) else { return };
        past.keys += cohort.keys;
        past.most_entries = past.most_entries.max(shape.entries);
        past.longest = past.longest.max(shape.fields.longest.max(shape.values.longest).into());
        past.as_they_are.add(cohort);
        past.if_raised.add(cohort);
    }

    pub fn merge(&mut self, other: &Self) {
        self.large_keys += other.large_keys;
        self.large_values += other.large_values;
        self.large_unordered += other.large_unordered;
        for (ours, theirs) in self.past.iter_mut().zip(&other.past) {
            ours.keys += theirs.keys;
            ours.most_entries = ours.most_entries.max(theirs.most_entries);
            ours.longest = ours.longest.max(theirs.longest);
            ours.as_they_are.merge(&theirs.as_they_are);
            ours.if_raised.merge(&theirs.if_raised);
        }
    }

    /// The advice for a report whose memory is filled in.
    pub fn advice(&self, servers: &Servers<'_>, long: &LongValues, report: &Report) -> Vec<Advice> {
        let Some((target, _)) = report.heaviest() else { return Vec::new() };
        let mut thresholds = Compact::ALL.map(|compact| self.past_threshold(compact, servers, long, report)).to_vec();
        if let Some(advice) = long_values(servers, long, report) {
            // It covers the hashes whose values are only just too long.
            if self.past[Compact::Hash as usize].most_entries <= servers.config.limits.hash.entries {
                thresholds[Compact::Hash as usize] = None;
            }
            thresholds.push(Some(advice));
        }
        let others = [uneven_shards(servers, report, target), over_maxmemory(servers, report, target)];
        [self.large_keys(report)].into_iter().chain(thresholds).chain(others).flatten().collect()
    }

    fn large_keys(&self, report: &Report) -> Option<Advice> {
        let remedy = if self.large_unordered > 0.0 && report.context.can_be_planned {
            "Spread the entries over more keys; `rdbforge plan` finds such a layout"
        } else if self.large_values < self.large_keys {
            "Spread the entries over more keys, such as one for each day or region"
        } else {
            "Compress the large values, or store them in parts"
        };
        let keys = self.large_keys.round() as u64;
        let message = format!(
            "Large keys: {} over 1 MB or {} entries. Such a key stalls the server when it is deleted, expires or \
             moves to another node. {remedy}.",
            counted(keys, "key"),
            Count(LARGE_ENTRIES),
        );
        (keys > 0).then_some(Advice { topic: Topic::LargeKeys, message, saving_bytes: None })
    }

    fn past_threshold(
        &self,
        compact: Compact,
        servers: &Servers<'_>,
        long: &LongValues,
        report: &Report,
    ) -> Option<Advice> {
        let past = &self.past[compact as usize];
        let saving = |&target: &Target| {
            let price = |census: &Census| census.price(&servers.standalone(target)).used_bytes;
            (price(&past.as_they_are).saturating_sub(price(&past.if_raised)) * u64::from(report.copies), target)
        };
        let (saving, target) =
            servers.targets.iter().filter(|target| report.context.judges(**target)).map(saving).max()?;
        let used = report.memory[&target].usage.used_bytes;
        if past.keys < 0.5 || (saving as f64) < WORTHWHILE * used as f64 {
            return None;
        }

        let (limits, needed) = (&servers.config.limits, Threshold { entries: past.most_entries, value: past.longest });
        let newest = report.context.target.unwrap_or(servers.targets[servers.targets.len() - 1]);
        let too_low = compact.too_low(limits, needed, newest).into_iter();
        let (passed, raised): (Vec<_>, Vec<_>) = too_low
            .map(|(name, limit, _)| (format!("{name} {limit}"), format!("`{name} {}`", limit * JUST_PAST)))
            .unzip();
        let plural = ["hashes", "sets", "sorted sets", "sets of integers"][compact as usize];
        let value = compact.threshold(limits).value;
        let fewer = if past.longest > value { "" } else { "Spread the entries over more keys, or " };
        let culprits = long.culprits().filter(|_| compact == Compact::Hash && past.longest > value);
        let message = format!(
            "Just past a threshold: {} of the {plural} exceed {}{} and lose the compact encoding, which costs {} on \
             {target}, {} of the total. {fewer}{} {} on the server, at the price of slower reads.",
            Count(past.keys.round() as u64),
            passed.join(" or "),
            culprits.map_or(String::new(), |culprits| format!(" in {culprits}")),
            Size(saving),
            percent(saving, used),
            if fewer.is_empty() { "Set" } else { "set" },
            raised.join(" and "),
        );
        Some(Advice { topic: Topic::PastThreshold, message, saving_bytes: Some(saving) })
    }
}

/// For values that are too long to be just past the threshold.
fn long_values(servers: &Servers<'_>, long: &LongValues, report: &Report) -> Option<Advice> {
    let targets = servers.targets.iter().enumerate().filter(|(_, target)| report.context.judges(**target));
    let (saving, target) = targets.map(|(index, target)| (long.saving(index) as u64, *target)).max()?;
    let (limits, used) = (&servers.config.limits, report.memory[&target].usage.used_bytes);
    let share = saving as f64 / report.input_memory.get(&target).map_or(used, |input| input.used_bytes).max(1) as f64;
    (long.longest() > limits.hash.value.saturating_mul(JUST_PAST) && share >= WORTHWHILE)
        .then(|| long.advice(limits, target, (share * used as f64).round() as u64, used))
}

fn uneven_shards(servers: &Servers<'_>, report: &Report, target: Target) -> Option<Advice> {
    let (skew, (shard, fullest)) = (report.skew?, report.fullest(target));
    let owned = servers.shard(target, shard?).cluster.filter(|_| servers.are_sharded_by_slot()).unwrap_or(0);
    let remedy = if (owned * servers.shards()) as f64 > UNEVEN * SLOTS as f64 {
        "It owns more than its share of the slots, so move some to other nodes"
    } else if servers.are_sharded_by_slot() {
        "More and smaller keys spread better; a hash tag puts all of its keys on one shard"
    } else {
        "Give --shard-by a number that is spread evenly, such as a column with the filter crc32"
    };
    let message = format!("Uneven shards: shard {} needs {skew:.2} times the average. {remedy}.", shard?);
    let is_uneven = skew > UNEVEN && fullest.used_bytes as f64 * (1.0 - 1.0 / skew) > LARGE_BYTES as f64;
    is_uneven.then_some(Advice { topic: Topic::UnevenShards, message, saving_bytes: None })
}

fn over_maxmemory(servers: &Servers<'_>, report: &Report, target: Target) -> Option<Advice> {
    let (limit, needed) = (servers.config.maxmemory, report.fullest(target).1.at_most());
    // A key lives on one shard, however many there are.
    let fits = report.largest_keys.iter().all(|key| key.bytes[&target] <= limit);
    let remedy = if fits { "Raise maxmemory or add shards" } else { "Raise maxmemory, which one key alone exceeds" };
    let message = format!(
        "Over maxmemory: one {target} server needs {}, and its configuration allows {}, so it would evict keys or \
         refuse writes. {remedy}.",
        Size(needed),
        Size(limit)
    );
    (limit > 0 && needed > limit).then_some(Advice { topic: Topic::Maxmemory, message, saving_bytes: None })
}
