//! The report as data.

use super::context::Context;
use crate::compare::Changes;
use crate::forecast::{MemoryReport, Spread, Usage};
use crate::output::{Delivery, ShardFile, Summary};
use crate::pipeline::DumpReport;
use crate::target::{Allocator, Target};
use serde::Serialize;
use std::collections::BTreeMap;

/// The format of the reports that this release writes. Later releases read it as a baseline.
pub const VERSION: u32 = 1;

/// The result of a job. Serialises as `--json` prints it, and displays as the command prints it:
/// `{}` is the summary, and `{:#}` the whole text of `--verbose`.
///
/// The counts of records and keys are those of the input. Memory and what explains it are for what
/// was asked: with `--project` and `--copies`, that many records and copies.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The format of this report.
    pub version: u32,
    /// The job's layouts.
    pub layouts: Vec<String>,
    /// Good records in the input that meet the job's conditions.
    pub records: u64,
    /// Bad records that were left out.
    pub rejected: u64,
    /// Records that `--where` left out, or keys of a dump that `--match`, `--exclude` and `--from-db` did.
    pub filtered: u64,
    /// Cells that were not written: empty ones that are optional, and nulls in `{*}`.
    pub cells_left_out: u64,
    /// Writes that another replaced or repeated. Increments, `APPEND` and `PFADD` are never among them.
    pub duplicates: u64,
    /// Keys that were left out because their time had passed.
    pub expired: u64,
    /// Keys of `--base` that the job replaced, and keys that `--on-conflict` passed over.
    pub replaced: u64,
    /// Keys in the result.
    pub keys: u64,
    /// How many of them will expire.
    pub keys_with_ttl: u64,
    /// How many never will.
    pub keys_without_ttl: u64,
    /// Distinct fields, members, elements, messages and bits in the keys; a string or HyperLogLog counts as one.
    pub entries: u64,
    /// How the keys differ from those of the dump of `--since`, or from those that a refresh or dry run found on the servers.
    #[serde(flatten)]
    pub changes: Option<Changes>,
    /// The dumps that were read. A key of a dump counts as one record.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dumps: Vec<DumpReport>,
    /// What was inferred about the input.
    pub input_notes: Vec<String>,
    /// The allocator that the figures are for.
    pub allocator: Allocator,
    /// How many loads of this size the figures count.
    pub copies: u32,
    /// The sum over all shards, for each target. Empty if the sample cannot support `--project`.
    pub memory: BTreeMap<Target, MemoryReport>,
    /// With `--project` or `--copies`, what one copy of the input itself needs.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub input_memory: BTreeMap<Target, Usage>,
    /// The keys by the pattern of their names, largest first. On each target they add up to `memory`.
    pub prefixes: Vec<Prefix>,
    /// The databases that have keys, in order. Empty if database 0 has them all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub databases: Vec<Database>,
    /// The keys of a dump whose memory cannot be known, by type. They count as keys, and in no figure for memory.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unpriced: Vec<Unpriced>,
    /// What `--project` found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub projection: Option<Projection>,
    /// What the figures rest on, one sentence each.
    pub assumptions: Vec<String>,
    /// For each type of collection, how many entries its keys have.
    pub entries_per_key: Vec<Spread>,
    /// The largest keys of the input, largest first.
    pub largest_keys: Vec<LargeKey>,
    /// What could be better.
    pub advice: Vec<Advice>,
    /// One for each shard, if the job has a shard option.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shards: Vec<ShardReport>,
    /// The memory of the largest shard over that of the average one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skew: Option<f64>,
    /// The job's `--budget`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget_bytes: Option<u64>,
    /// With `--baseline`, what has changed since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Change>,
    /// One line for each check that said yes.
    pub passed_checks: Vec<String>,
    /// One line for each check that said no. Nothing is published if there are any.
    pub failed_checks: Vec<String>,
    /// What was written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Delivery>,
    /// For the page: the fullest server on the leading target, at several numbers of records.
    #[serde(skip)]
    pub(crate) growth: Vec<(u64, Usage)>,
    #[serde(skip)]
    pub(crate) context: Context,
}

/// One shard's part of a [`Report`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ShardReport {
    /// Its file, once one is written.
    #[serde(flatten)]
    pub file: Option<ShardFile>,
    /// The first and last slot of each range that it owns; none for a standalone server.
    pub slots: Vec<[u16; 2]>,
    /// Keys in this shard.
    pub keys: u64,
    /// Distinct entries in them.
    pub entries: u64,
    /// What it needs on each target.
    pub memory: BTreeMap<Target, Usage>,
}

/// The keys whose names follow one pattern.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Prefix {
    /// A pattern as `--match` takes it, such as `user:*`. A key counts under the closest pattern alone.
    pub prefix: String,
    /// How many keys of the input there are.
    pub keys: u64,
    /// How many of them never expire.
    pub keys_without_ttl: u64,
    /// How many of them are [`Unpriced`].
    pub unpriced_keys: u64,
    /// Their types, as in [`LargeKey`].
    pub types: Vec<&'static str>,
    /// What they need on each target, with their share of the keyspace's tables.
    pub memory: BTreeMap<Target, Share>,
    /// Of the keys that the memory is for: how many there are, their entries, and those of the largest.
    #[serde(skip)]
    pub(crate) fill: [f64; 3],
}

/// The keys of one database.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Database {
    /// Its number.
    pub db: u32,
    /// How many keys of the input it has.
    pub keys: u64,
    /// How many of them never expire.
    pub keys_without_ttl: u64,
    /// What it needs on each target.
    pub memory: BTreeMap<Target, Share>,
}

/// A part of what a job needs on one target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Share {
    /// Its part of the rise in `used_memory`.
    pub used_bytes: u64,
}

/// The keys of a module's type, or arrays.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Unpriced {
    /// The name of the type, such as `ReJSON-RL` or `array`. `module data` is what modules saved outside any key.
    #[serde(rename = "type")]
    pub kind: String,
    /// How many there are.
    pub keys: u64,
    /// What their values take in the dump, which may be far from what they take in memory.
    pub saved_bytes: u64,
}

/// A job beside its `--baseline`, on the target that has grown the most.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// That target.
    pub target: Target,
    /// What the baseline needed.
    pub baseline_bytes: u64,
    /// What the job needs.
    pub used_bytes: u64,
    /// The prefixes of either, the greatest growth first. Empty if the baseline has none.
    pub prefixes: Vec<PrefixChange>,
}

/// One prefix in a job and in its baseline. Where one of them lacks it, its figures are zero.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PrefixChange {
    /// As in [`Prefix`].
    pub prefix: String,
    /// Its keys in the baseline.
    pub baseline_keys: u64,
    /// Its keys in the job.
    pub keys: u64,
    /// What it needed in the baseline.
    pub baseline_bytes: u64,
    /// What it needs in the job.
    pub used_bytes: u64,
}

/// One of the largest keys.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LargeKey {
    /// Its name in quotes, with escapes for what is not readable text, cut after 80 bytes.
    pub key: String,
    /// `string`, `hash`, `set`, `zset`, `list`, `bitmap`, `hyperloglog` or `stream`.
    #[serde(rename = "type")]
    pub kind: &'static str,
    /// Fields, members, elements or messages; 1 for a string or HyperLogLog.
    pub entries: u64,
    /// Its memory on each target, without its share of the keyspace's tables.
    pub bytes: BTreeMap<Target, u64>,
}

/// What `--project` found. If it is supported, the report's memory is for this many records.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Projection {
    /// The records asked for, before `--where` leaves any out.
    pub records: u64,
    /// Whether the sample says enough about them.
    pub supported: bool,
    /// If it does not, why, and what to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The keys that one copy of them makes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keys: Option<u64>,
    /// With `--budget`, the fewest shards that keep within it; absent if no number does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shards_needed: Option<u64>,
}

/// One thing that could be better.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Advice {
    /// What it is about.
    pub topic: Topic,
    /// What is the matter and what to do.
    pub message: String,
    /// What following it saves, where that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saving_bytes: Option<u64>,
}

/// The subjects of [`Advice`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Topic {
    /// Keys over 1 MB or 30,000 entries.
    LargeKeys,
    /// Keys that just miss a compact encoding.
    PastThreshold,
    /// Hashes that a field's long values keep out of the compact encoding.
    LongValues,
    /// A dump has packed keys that the thresholds in use would not allow.
    ServerConfig,
    /// One shard holds much more than its share.
    UnevenShards,
    /// The data does not fit the `maxmemory` of `--server-config`.
    Maxmemory,
}

impl Report {
    /// How many of so many input `records` are expected to meet the job's conditions.
    pub(crate) fn used_of(&self, records: u64) -> f64 {
        records as f64 * (self.records as f64 / (self.records + self.filtered).max(1) as f64)
    }

    /// The input records behind one copy of what the memory is for, filtered ones included.
    pub(crate) fn priced_records(&self) -> u64 {
        self.projection.as_ref().map_or(self.records + self.filtered, |projection| projection.records)
    }

    /// The targets that checks and advice are about.
    pub(crate) fn judged(&self) -> impl Iterator<Item = (Target, &MemoryReport)> {
        let all = self.memory.iter().map(|(target, memory)| (*target, memory));
        all.filter(|(target, _)| self.context.judges(*target))
    }

    /// Of those, the one that needs the most memory.
    pub(crate) fn heaviest(&self) -> Option<(Target, &MemoryReport)> {
        self.judged().max_by_key(|(_, memory)| memory.usage.used_bytes)
    }

    /// Each target's memory, first those that the output loads on.
    pub(crate) fn targets(&self) -> impl Iterator<Item = (Target, &MemoryReport)> {
        let with = move |loads| self.memory.iter().filter(move |(target, _)| self.context.loads_on(**target) == loads);
        with(true).chain(with(false)).map(|(target, memory)| (*target, memory))
    }

    /// The target that details are shown for: the job's own, or else the heaviest that the output loads on.
    pub(crate) fn leading(&self) -> Option<(Target, &MemoryReport)> {
        self.judged().max_by_key(|&(target, memory)| (self.context.loads_on(target), memory.usage.used_bytes))
    }

    /// The memory of the fullest shard over that of the average one.
    pub(crate) fn skew_on(&self, target: Target) -> f64 {
        let even = self.memory[&target].usage.used_bytes as f64 / self.shards.len().max(1) as f64;
        if even > 0.0 { self.fullest(target).1.used_bytes as f64 / even } else { 1.0 }
    }

    /// What the fullest server needs on `target`, and its number if the job has shards.
    pub(crate) fn fullest(&self, target: Target) -> (Option<usize>, &Usage) {
        let shards = self.shards.iter().enumerate().map(|(index, shard)| (Some(index), &shard.memory[&target]));
        shards.rev().max_by_key(|(_, usage)| usage.used_bytes).unwrap_or((None, &self.memory[&target].usage))
    }

    /// The target and server that a budget judges: of the fullest, the one whose range ends highest.
    pub(crate) fn neediest(&self) -> Option<(Target, Option<usize>, &Usage)> {
        let fullest = self.judged().map(|(target, _)| (target, self.fullest(target)));
        fullest.map(|(target, (shard, usage))| (target, shard, usage)).max_by_key(|(_, _, usage)| usage.at_most())
    }
}

impl Summary for Report {
    fn most_used_bytes(&self) -> u64 {
        self.memory.keys().map(|&target| self.fullest(target).1.used_bytes).max().unwrap_or(0)
    }

    fn set_output(&mut self, delivery: Delivery, files: Vec<ShardFile>) {
        self.shards.iter_mut().zip(files).for_each(|(shard, file)| shard.file = Some(file));
        self.output = Some(delivery);
    }
}
