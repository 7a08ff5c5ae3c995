//! Gathering a report from the keys of a job.

use super::gate::Gate;
use super::memory::{MemoryReport, Servers};
use super::tally::{Shard, Tally};
use super::{Report, ShardReport, VERSION};
use crate::batch::Source;
use crate::error::{Error, Result};
use crate::group::{Consumer, Group, Totals};
use crate::job::OutputFormat;
use crate::model::{Census, Memory};
use crate::pipeline::{Dataset, Intake, Setup};
use crate::shard::Sharding;
use crate::target::Target;
use crate::workers::Turn;
use std::collections::BTreeMap;
use std::sync::Mutex;

/// More copies than any schedule of loads keeps alive; it also keeps every sum within 64 bits.
const MAX_COPIES: u32 = 10_000;

/// The consumer that gathers a report.
pub(crate) struct Reporter<'a> {
    servers: Servers<'a>,
    gate: Gate,
    /// Takes each thread's shard when it moves on, so that memory does not grow with threads times shards.
    done: Mutex<Tally>,
}

/// What one thread has gathered and not yet handed over.
pub(crate) struct Gathered {
    index: usize,
    shard: Shard,
    tally: Tally,
}

impl<'a> Reporter<'a> {
    /// `format` is how the data will reach the server. Checks the report's options before any work.
    pub fn new(setup: &'a Setup, format: OutputFormat) -> Result<Self> {
        if let Some(copies) = setup.job.copies.filter(|copies| !(1..=MAX_COPIES).contains(copies)) {
            return Err(Error::job(format!("--copies {copies} is not between 1 and {MAX_COPIES}"))
                .with_hint("give the number of loads that are alive at once"));
        }
        Ok(Self {
            servers: Servers::new(setup, format),
            gate: Gate::new(&setup.job, &setup.server)?,
            done: Mutex::new(Tally::new(&setup.server.config.limits)),
        })
    }

    /// As [`Setup::ingest`], and also notes how keys fill, which `--project` and `--html` need.
    pub fn ingest(&self, source: &mut dyn Source) -> Result<Dataset<'a>> {
        self.servers.setup.ingest(source)
    }

    pub fn finish(&self, intake: &Intake, totals: Totals, states: Vec<Gathered>) -> Result<Report> {
        self.report(intake, totals, &self.tally(states))
    }

    /// Everything that this reporter has been given. Tallies from several processes can be merged.
    pub fn tally(&self, states: Vec<Gathered>) -> Tally {
        let empty = Tally::new(&self.servers.setup.server.config.limits);
        let mut tally = std::mem::replace(&mut *self.done.lock().unwrap(), empty);
        for state in states {
            tally.add_shard(state.index, state.shard);
            tally.merge(state.tally);
        }
        tally
    }

    /// The report for all of a job's keys.
    pub fn report(&self, intake: &Intake, totals: Totals, tally: &Tally) -> Result<Report> {
        let (servers, setup) = (&self.servers, self.servers.setup);
        let shard = |(index, slots): (usize, &Vec<_>)| ShardReport {
            file: None,
            slots: slots.clone(),
            keys: tally.shards.get(&index).map_or(0, |shard| shard.keys),
            memory: BTreeMap::new(),
        };
        let mut report = Report {
            version: VERSION,
            layouts: setup.layouts.iter().map(ToString::to_string).collect(),
            records: intake.records,
            rejected: intake.rejected,
            duplicates: intake.writes - totals.entries,
            keys: totals.keys,
            input_notes: intake.notes.clone(),
            allocator: setup.server.allocator,
            copies: setup.job.copies.unwrap_or(1),
            memory: BTreeMap::new(),
            input_memory: BTreeMap::new(),
            assumptions: servers.assumptions(),
            entries_per_key: tally.profile.spreads(&setup.server.config.limits),
            largest_keys: tally.largest.priced(servers),
            advice: Vec::new(),
            shards: servers
                .slots
                .iter()
                .enumerate()
                .filter(|_| setup.sharding != Sharding::Single)
                .map(shard)
                .collect(),
            skew: None,
            budget_bytes: setup.job.budget.map(|budget| budget.0),
            passed_checks: Vec::new(),
            failed_checks: Vec::new(),
            output: None,
        };
        let empty = self.new_shard().census;
        let census = |index| tally.shards.get(&index).map_or(&empty, |shard| &shard.census);
        self.price(&mut report, intake.records, |index, target| census(index).price(&servers.shard(target, index)))?;
        if report.copies > 1 {
            let copies = f64::from(report.copies);
            report.input_memory = report.memory.iter().map(|(target, memory)| (*target, memory.usage)).collect();
            self.price(&mut report, intake.records, |index, target| {
                census(index).scaled(copies).price(&servers.shard(target, index))
            })?;
        }
        report.advice = tally.profile.findings.advice(servers, &report);
        self.gate.judge(&mut report);
        Ok(report)
    }

    /// Fills in the memory of every shard on every target, for `records` in each copy.
    fn price(&self, report: &mut Report, records: u64, mut price: impl FnMut(usize, Target) -> Memory) -> Result<()> {
        for &target in &self.servers.targets {
            let mut total = MemoryReport::default();
            for index in 0..self.servers.slots.len() {
                self.servers.setup.control().check()?;
                let memory = price(index, target);
                let usage = total.add_server(&memory, 1.0, None);
                if let Some(shard) = report.shards.get_mut(index) {
                    shard.memory.insert(target, usage);
                }
                for caveat in memory.caveats {
                    if !report.assumptions.iter().any(|known| known == caveat) {
                        report.assumptions.push(caveat.into());
                    }
                }
            }
            if records > 0 {
                total.bytes_per_record = total.usage.used_bytes as f64 / records as f64 / f64::from(report.copies);
            }
            report.memory.insert(target, total);
        }
        report.skew = report.heaviest().filter(|_| !report.shards.is_empty()).map(|(target, total)| {
            let even = total.usage.used_bytes as f64 / report.shards.len() as f64;
            if even > 0.0 { report.fullest(target).1.used_bytes as f64 / even } else { 1.0 }
        });
        Ok(())
    }

    fn new_shard(&self) -> Shard {
        Shard { keys: 0, census: Census::new(&self.servers.setup.server.config.limits, self.servers.is_cluster()) }
    }

    #[cold]
    fn move_on(&self, state: &mut Gathered, index: usize) {
        let shard = std::mem::replace(&mut state.shard, self.new_shard());
        self.done.lock().unwrap().add_shard(std::mem::replace(&mut state.index, index), shard);
    }
}

impl Consumer for Reporter<'_> {
    type State = Gathered;

    const ORDERED: bool = false;

    fn state(&self) -> Gathered {
        Gathered { index: 0, shard: self.new_shard(), tally: Tally::new(&self.servers.setup.server.config.limits) }
    }

    #[inline(always)]
    fn group(&self, state: &mut Gathered, group: &Group<'_>, _: &Turn<'_>) -> Result<()> {
        if group.shard != state.index {
            self.move_on(state, group.shard);
        }
        state.shard.keys += 1;
        state.tally.profile.add(&self.servers, group.key.len(), group.shape, 1.0);
        state.tally.largest.add(group);
        state.shard.census.add(group)
    }
}
