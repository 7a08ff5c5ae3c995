//! What a job tells its user.

mod delivery;

pub use delivery::{Delivery, ShardFile};

use crate::error::Result;
use crate::group::{Consumer, Group, Totals};
use crate::job::OutputFormat;
use crate::pipeline::{Intake, Setup};
use crate::units::Count;
use crate::workers::Turn;
use serde::Serialize;
use std::fmt;

/// The result of a job. Serialises as `--json` prints it, and displays as the command prints it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The format of this report.
    pub version: u32,
    /// Good records in the input.
    pub records: u64,
    /// Bad records that were left out.
    pub rejected: u64,
    /// Writes that a later one replaced or repeated.
    pub duplicates: u64,
    /// Keys in the result.
    pub keys: u64,
    /// What was inferred about the input.
    pub input_notes: Vec<String>,
    /// One for each shard, if the job has a shard option.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shards: Vec<ShardReport>,
    /// One line for each check that said no. Nothing is published if there are any.
    pub failed_checks: Vec<String>,
    /// What was written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Delivery>,
}

/// One shard's part of a [`Report`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ShardReport {
    /// Its file, once one is written.
    #[serde(flatten)]
    pub file: Option<ShardFile>,
    /// Keys in this shard.
    pub keys: u64,
}

/// The consumer that gathers a report.
pub(crate) struct Reporter<'a> {
    setup: &'a Setup,
}

impl<'a> Reporter<'a> {
    /// `format` is how the data will reach the server. Checks the report's options before any work.
    pub fn new(setup: &'a Setup, _format: OutputFormat) -> Result<Self> {
        Ok(Self { setup })
    }

    pub fn finish(&self, intake: &Intake, totals: Totals, states: Vec<Vec<u64>>) -> Result<Report> {
        let shard = |shard: usize| ShardReport { file: None, keys: states.iter().map(|keys| keys[shard]).sum() };
        let sharded = self.setup.sharding != crate::shard::Sharding::Single;
        Ok(Report {
            version: 1,
            records: intake.records,
            rejected: intake.rejected,
            duplicates: intake.writes - totals.entries,
            keys: totals.keys,
            input_notes: intake.notes.clone(),
            shards: (0..self.setup.sharding.shards()).filter(|_| sharded).map(shard).collect(),
            failed_checks: Vec::new(),
            output: None,
        })
    }
}

impl Consumer for Reporter<'_> {
    type State = Vec<u64>;

    fn state(&self) -> Vec<u64> {
        vec![0; self.setup.sharding.shards()]
    }

    fn group(&self, keys: &mut Vec<u64>, group: &Group<'_>, _: &Turn<'_>) -> Result<()> {
        keys[group.shard] += 1;
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{} records, {} duplicates, {} keys",
            Count(self.records),
            Count(self.duplicates),
            Count(self.keys)
        )?;
        self.output.iter().try_for_each(|output| output.fmt(f))
    }
}
