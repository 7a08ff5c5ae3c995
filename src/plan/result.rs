//! What `plan` tells its user.

use super::read_cost::ReadCost;
use crate::job::Job;
use crate::target::Target;
use serde::Serialize;
use std::collections::BTreeMap;

/// Layouts for the same data, ranked. Serialises as `--json` prints it, and displays as the command
/// prints it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// Good records in the input that meet the job's conditions.
    pub records: u64,
    /// Bad records that were left out.
    pub rejected: u64,
    /// Records that `--where` left out.
    pub filtered: u64,
    /// Cells that were not written: empty ones that are optional, and nulls in `{*}`.
    pub cells_left_out: u64,
    /// Keys that were left out because their time had passed.
    pub expired: u64,
    /// Writes of the given layouts that a later one replaced or repeated.
    pub duplicates: u64,
    /// Keys that the given layouts make of the input.
    pub keys: u64,
    /// What was inferred about the input.
    pub input_notes: Vec<String>,
    /// The records that the figures are for: those of the input, or `--project`. Filtered ones count.
    pub planned_records: u64,
    /// How many loads of that size the figures count.
    pub copies: u32,
    /// What the given layouts need.
    pub memory: BTreeMap<Target, Footprint>,
    /// The recommendation, then the others from the smallest up. One of them is the job as given.
    pub candidates: Vec<Candidate>,
    /// Smaller layouts that need other settings, newer servers, or an application that searches their buckets.
    pub conditional: Vec<Candidate>,
    /// The row that the command, the job and the checks are for. Rows count from 1 through the candidates, and
    /// on through the conditional ones.
    pub picked: usize,
    /// One for each of the job's layouts that `plan` wrote.
    pub deployed: Vec<DeployedLayout>,
    /// What `--false-positives` would save, if the job does not give it.
    pub withheld: Vec<Withheld>,
    /// With `--budget`, the servers that the picked row needs, if any number will do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard_count: Option<usize>,
    /// Why something was not tried, or an option not carried over, one sentence each.
    pub notes: Vec<String>,
    /// The `build` command for the picked row, for a POSIX shell.
    pub command: String,
    /// The same as a job.
    #[serde(skip)]
    pub job: Job,
    /// One line for each check of the picked row that said yes.
    pub passed_checks: Vec<String>,
    /// One line for each that said no.
    pub failed_checks: Vec<String>,
}

/// One way to store the job's data.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Candidate {
    /// One for each layout of the job.
    pub layout: Vec<String>,
    /// What it is, in a few words.
    pub idea: String,
    /// Whether this is the job as given.
    pub given: bool,
    /// Whether the estimator went through every record with this layout, rather than a sample.
    pub exact: bool,
    /// What it needs on each target.
    pub memory: BTreeMap<Target, Footprint>,
    /// The share of the given layouts' memory that it saves, each on the target that needs the most.
    pub saving: f64,
    /// Its largest key, on that target.
    pub largest_key: LargestKey,
    /// The cost of its dearest read; `None` if no layout of the job reads by id.
    pub read_cost: Option<ReadCost>,
    /// The records at which 1% of the fullest buckets leave their compact encoding, or pass 12 KiB if they are
    /// appended to, or at which the rate of false positives ends or ids pass the largest; `None` if none of that can happen.
    pub overflow_records: Option<u64>,
    /// The largest number that its packed ids can hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub largest_id: Option<u64>,
    /// At most the probability that an absent id is found, up to that many records; 0 for an exact layout.
    pub false_positive_rate: f64,
    /// Whether a read returns a whole bucket, for the application to search.
    pub searched_by_client: bool,
    /// What the given layouts allow and this one does not.
    pub gives_up: Vec<String>,
    /// Lines that redis.conf needs for it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub config_lines: Vec<String>,
    /// The oldest server that it suits, if that is newer than some of the job's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oldest_target: Option<Target>,
}

/// What to do with a layout that `plan` wrote earlier.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DeployedLayout {
    /// As the job has it.
    pub layout: String,
    /// Whether the recommendation keeps it. Any other layout changes every key.
    pub keep: bool,
    /// The records at which its buckets overflow; `None` if they never do.
    pub overflow_records: Option<u64>,
    /// The largest number that its packed ids can hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub largest_id: Option<u64>,
    /// Whether the planned records are more than that.
    pub outgrown: bool,
}

/// What the recommendation would need if false positives were allowed.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Withheld {
    /// The rate to allow.
    pub false_positives: f64,
    /// On the target that needs the most, from a sample.
    pub memory: Footprint,
}

/// The memory of a [`Candidate`] on one target, over all shards.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Footprint {
    /// The rise in `used_memory`.
    pub used_bytes: u64,
    /// The least and the most that it may turn out to be, where the estimator gives a range, as with `--project`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range_bytes: Option<[u64; 2]>,
    /// The rise for each record that the figures count.
    pub bytes_per_record: f64,
}

/// The size of a [`Candidate`]'s largest key.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct LargestKey {
    /// Its fields, members or bits; 1 for a string.
    pub entries: u64,
    /// Its memory.
    pub bytes: u64,
}

impl Candidate {
    /// The target that needs the most, and what it needs.
    pub(super) fn heaviest(&self) -> (Target, Footprint) {
        let most = self.memory.iter().max_by_key(|(_, footprint)| footprint.used_bytes);
        most.map(|(target, footprint)| (*target, *footprint)).expect("a target")
    }
}

impl Plan {
    /// Those of the [`input_notes`](Self::input_notes) that point to a likely mistake, such as a misspelt field.
    pub fn input_warnings(&self) -> impl Iterator<Item = &str> {
        crate::data::batch::warnings(&self.input_notes)
    }
}
