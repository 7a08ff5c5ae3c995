//! Putting the best-ranked layouts through the estimator, and sizing a cluster for them.

use super::choices::{Conditional, is_worth};
use super::handover::leave_out_changed;
use super::price::heaviest;
use super::ranking::{Ranking, Row, Selection, used_bytes};
use super::spool::Spool;
use super::survey::SAMPLE_BYTES;
use crate::base::control::Control;
use crate::base::error::Result;
use crate::forecast::{Granularity, Servers};
use crate::job::resources::Resources;
use crate::job::{Checks, Deployment, Job, Output};
use crate::measure::measure;
use crate::pipeline::Setup;
use crate::report::Report;
use std::sync::Arc;

/// The most layouts, and the most shard counts, that go through the estimator. One of each is the
/// rule; more are needed only where the sample misled.
const MAX_TRIES: usize = 3;
/// Room for another number of shards to come out a little less even.
const MARGIN: f64 = 1.01;

/// `config_lines` are added to the job's redis.conf.
pub fn with_room_for_samples(job: &Job, output: Output, config_lines: &[String], control: &Control) -> Result<Setup> {
    let checks = Checks::of(job)?;
    let resources = Resources::of(job, &output, &checks, control)?.less(SAMPLE_BYTES as u64);
    let mut deployment = Deployment::of(job)?;
    for (name, value) in config_lines.iter().filter_map(|line| line.split_once(' ')) {
        deployment.server.config.set(name, value).expect("a threshold and a number");
    }
    Setup::within(resources, job, deployment, output, checks)
}

/// Puts selections through the estimator.
pub struct Judge<'a> {
    pub ranking: &'a Ranking<'a>,
    pub spool: Option<Arc<Spool>>,
}

pub struct Judged<'a> {
    pub selection: Selection<'a>,
    pub job: Job,
    pub report: Report,
    /// Why options of the given job are not in `job`.
    pub notes: Vec<String>,
    bytes: u64,
}

impl<'a> Judge<'a> {
    /// Also adds every selection to `rows`, with the best figures that there are for it.
    pub fn winner(&self, rows: &mut Vec<Row<'a>>) -> Result<Judged<'a>> {
        let ranking = self.ranking;
        let (mut best, mut to_beat) = (None, heaviest(&used_bytes(ranking.given)).1);
        if !ranking.may_recommend(&ranking.as_given()) {
            to_beat = u64::MAX;
        }
        for (rank, selection) in ranking.selections().into_iter().enumerate() {
            // Another run must promise more than the sample's own error.
            let promise = ranking.bytes(&selection) + if best.is_some() { to_beat / 10 } else { 0 };
            if rank >= MAX_TRIES || promise >= to_beat || !ranking.may_recommend(&selection) {
                rows.push(ranking.row(selection, None, None));
                continue;
            }
            let judged = self.judge(selection, None)?;
            rows.push(ranking.row(judged.selection.clone(), None, Some(&judged.report)));
            if is_worth(judged.bytes, to_beat) {
                (to_beat, best) = (judged.bytes, Some(judged));
            }
        }
        best.map_or_else(|| self.judge(ranking.as_given(), None), Ok)
    }

    /// On servers that meet the `condition`. With a budget and no shard option, also finds the number of shards.
    pub fn judge(&self, selection: Selection<'a>, condition: Option<&Conditional>) -> Result<Judged<'a>> {
        let Ranking { job: stated, servers, given, .. } = *self.ranking;
        let mut job = Job { layouts: self.ranking.layouts(&selection), ..stated.clone() };
        job.target = job.target.or(condition.and_then(|condition| condition.oldest_target));
        let config_lines = condition.map_or(&[][..], |condition| &condition.config_lines);
        let notes = leave_out_changed(&mut job, stated, selection.iter().all(|draft| draft.keeps_keys));
        job.shards = self.ranking.shards_for(&selection).or(job.shards);
        let mut report = if job == *stated { given.clone() } else { self.estimate(&job, config_lines)? };
        for _ in 1..MAX_TRIES {
            let needed = self.ranking.open_budget().and_then(|budget| shards_needed(servers, &report, budget));
            let Some(needed) = needed.filter(|&needed| needed > job.shards.unwrap_or(1)) else { break };
            job.shards = Some(needed);
            report = self.estimate(&job, config_lines)?;
        }
        let bytes = used_bytes(&report).into_values().max().unwrap_or_else(|| self.ranking.bytes(&selection));
        Ok(Judged { selection, job, report, notes, bytes })
    }

    fn estimate(&self, job: &Job, config_lines: &[String]) -> Result<Report> {
        // The first pass has listed the bad records.
        let output = Output { rejects: None, ..Output::of(job)? };
        let setup = with_room_for_samples(job, output, config_lines, self.ranking.servers.setup.control())?;
        let mut source = match &self.spool {
            Some(spool) => spool.replay(setup.source().program.wanted(), &self.ranking.given.input_notes),
            None => setup.open()?,
        };
        Ok(measure(&setup, &mut *source)?.1)
    }
}

/// The report's shards if they fit `budget`, or else as many more as the fullest one is over it. `None`
/// if no number will do, since a key is over the budget or all keys share a shard.
pub fn shards_needed(servers: &Servers<'_>, report: &Report, budget: u64) -> Option<usize> {
    let (shards, (_, _, fullest)) = (report.shards.len().max(1), report.neediest()?);
    if fullest.at_most() <= budget {
        return Some(shards);
    }
    let is_indivisible = report.largest_keys.iter().flat_map(|key| key.bytes.values()).any(|&bytes| bytes > budget)
        || (shards > 1 && report.shards.iter().any(|shard| shard.keys == report.keys));
    // The fullest shard shows what chance does, so it stands for them all.
    let total = shards as f64 * fullest.at_most() as f64 * MARGIN;
    Granularity::FINE.shards_needed(servers, budget, |_, share| share * total).filter(|_| !is_indivisible)
}
