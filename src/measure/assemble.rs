//! Putting a report together from the tally of a job's keys.

use super::tally::{Profile, Tally};
use crate::base::error::{Error, Result};
use crate::forecast::{Fit, Forecast, Forecaster, MemoryReport, Servers, Survey, Usage};
use crate::model::{Census, Memory};
use crate::pipeline::Intake;
use crate::report::{Context, Projection, Report, ShardReport, VERSION};
use crate::shard::Sharding;
use crate::target::Target;
use std::collections::{BTreeMap, HashMap};

/// The page's curve has this many points, and reaches this many times the input if nothing is projected.
const CURVE_POINTS: u64 = 16;
const CURVE_REACH: u64 = 5;
/// Shards whose shares of a projection are within one part in this many are priced once.
const SHARE_STEPS: f64 = 1000.0;
const VARIES: &str = "The server's own memory differs from one load to the next, mostly as hash tables with \
    the same fields all collide alike, by a seed that it draws at each start. Checks take the top of the range.";
const SOME_STAY: &str = " Its keys without a TTL stay until you delete them, or copies pile up; --ttl gives them one.";

/// Everything but the checks.
pub(super) fn assemble(
    servers: &Servers<'_>,
    intake: &Intake,
    tally: &Tally,
    survey: Option<&Survey>,
) -> Result<Report> {
    let (project, limits) = (servers.setup.checks.project, &servers.config.limits);
    let mut assembly = Assembly { servers, tally, report: blank(servers, intake, tally), shares: Vec::new() };
    assembly.price_input(1.0)?;
    if assembly.report.copies > 1 || project.is_some() {
        assembly.report.input_memory =
            assembly.report.memory.iter().map(|(target, memory)| (*target, memory.usage)).collect();
    }

    let forecaster = survey.map(|survey| {
        let mut input = Census::new(limits);
        tally.shards.values().for_each(|shard| input.merge(&shard.census));
        Forecaster::new(servers, survey, &input, intake.records + intake.filtered)
    });
    match (project, &forecaster) {
        (Some(records), Some(forecaster)) => assembly.project(forecaster, records.0)?,
        (Some(_), None) => return Err(Error::job("this command cannot project").with_hint("use estimate --project")),
        (None, _) => {
            if assembly.report.copies > 1 {
                assembly.price_input(assembly.report.copies.into())?;
            }
            assembly.describe(&tally.profile);
            let has_range = assembly.report.memory.values().any(|memory| memory.usage.range_bytes.is_some());
            assembly.report.assumptions.extend(has_range.then(|| VARIES.into()));
        }
    }
    let Report { copies, keys, keys_with_ttl, .. } = assembly.report;
    if copies > 1 && servers.setup.layouts().any(|layout| layout.expiry.is_some()) {
        let note = if keys_with_ttl < keys { SOME_STAY } else { "" };
        assembly.report.assumptions.push(format!("Each copy counts whole, as when it is loaded.{note}"));
    }
    if let (Some(_), Some(Ok(forecaster))) = (&servers.setup.output.html, &forecaster) {
        assembly.trace_growth(forecaster)?;
    }
    Ok(assembly.report)
}

fn blank(servers: &Servers<'_>, intake: &Intake, tally: &Tally) -> Report {
    let (setup, shards) = (servers.setup, || tally.shards.values());
    let entries = shards().map(|shard| shard.entries).sum();
    let keys = shards().map(|shard| shard.keys).sum();
    let keys_with_ttl = shards().map(|shard| shard.census.keys_with_ttl().round() as u64).sum();
    let shard = |(index, slots): (usize, &Vec<_>)| ShardReport {
        file: None,
        slots: slots.clone(),
        keys: tally.shards.get(&index).map_or(0, |shard| shard.keys),
        entries: tally.shards.get(&index).map_or(0, |shard| shard.entries),
        memory: BTreeMap::new(),
    };
    Report {
        version: VERSION,
        layouts: setup.layouts().map(ToString::to_string).collect(),
        records: intake.records,
        rejected: intake.rejected,
        filtered: intake.filtered,
        cells_left_out: intake.cells_left_out,
        duplicates: tally.duplicates,
        expired: tally.expired,
        keys,
        keys_with_ttl,
        keys_without_ttl: keys - keys_with_ttl,
        entries,
        dumps: setup.inventory().map_or(Vec::new(), |inventory| inventory.dumps.clone()),
        input_notes: intake.notes.clone(),
        allocator: setup.deployment.server.allocator,
        copies: servers.copies,
        memory: BTreeMap::new(),
        input_memory: BTreeMap::new(),
        prefixes: Vec::new(),
        databases: Vec::new(),
        unpriced: Vec::new(),
        projection: None,
        assumptions: Usage::assumptions(servers.is_cluster(), servers.load).into(),
        entries_per_key: Vec::new(),
        largest_keys: tally.largest.priced(servers),
        advice: Vec::new(),
        shards: servers
            .slots
            .iter()
            .enumerate()
            .filter(|_| setup.deployment.sharding != Sharding::Single)
            .map(shard)
            .collect(),
        skew: None,
        budget_bytes: setup.checks.budget.map(|budget| budget.0),
        baseline: None,
        passed_checks: Vec::new(),
        failed_checks: Vec::new(),
        changes: None,
        output: None,
        growth: Vec::new(),
        context: Context::of(setup),
    }
}

struct Assembly<'a> {
    servers: &'a Servers<'a>,
    tally: &'a Tally,
    report: Report,
    /// Each shard's share of the input's payload.
    shares: Vec<f64>,
}

impl Assembly<'_> {
    /// Prices this many copies of the keys that were counted.
    fn price_input(&mut self, copies: f64) -> Result<()> {
        let (servers, tally) = (self.servers, self.tally);
        let empty = servers.census();
        let mut payloads = vec![0.0; servers.shards()];
        self.price(self.report.records as f64 * copies, |index, target| {
            let census = tally.shards.get(&index).map_or(&empty, |shard| &shard.census);
            let memory = census.scaled(copies).price(&servers.shard(target, index));
            let [payload, ..] = memory.parts;
            payloads[index] = payload as f64;
            (memory, Fit::EXACT)
        })?;
        let total = payloads.iter().sum::<f64>().max(1.0);
        self.shares = payloads.into_iter().map(|payload| payload / total).collect();
        Ok(())
    }

    /// Fills in the memory of every shard on every target. `records` counts those that are used, in all copies.
    fn price(&mut self, records: f64, mut price: impl FnMut(usize, Target) -> (Memory, Fit)) -> Result<()> {
        let report = &mut self.report;
        for &target in &self.servers.targets {
            let mut total = MemoryReport::default();
            for index in 0..self.servers.shards() {
                self.servers.setup.control().check()?;
                let (memory, fit) = price(index, target);
                let usage = total.add_server(&memory, fit);
                if let Some(shard) = report.shards.get_mut(index) {
                    shard.memory.insert(target, usage);
                }
                for caveat in memory.caveats.iter().map(|caveat| format!("Note that {caveat}.")) {
                    if !report.assumptions.contains(&caveat) {
                        report.assumptions.push(caveat);
                    }
                }
            }
            total.bytes_per_record = if records > 0.0 { total.usage.used_bytes as f64 / records } else { 0.0 };
            report.memory.insert(target, total);
        }
        report.skew = report.heaviest().filter(|_| !report.shards.is_empty()).map(|(target, _)| report.skew_on(target));
        Ok(())
    }

    fn describe(&mut self, profile: &Profile) {
        self.report.entries_per_key = profile.spreads(&self.servers.config.limits);
        self.report.advice = profile.findings.advice(self.servers, &self.report);
    }

    fn project(&mut self, forecaster: &Result<Forecaster<'_>, String>, records: u64) -> Result<()> {
        let mut projection = Projection { records, supported: false, reason: None, keys: None, shards_needed: None };
        let forecast = forecaster.as_ref().map_err(String::clone).and_then(|forecaster| {
            let with_advice = |reason| [Some(reason), forecaster.sample_needed(records)].into_iter().flatten();
            forecaster.forecast(records).map_err(|reason| Vec::from_iter(with_advice(reason)).join(". "))
        });
        match forecast {
            Ok(forecast) => {
                self.price_forecast(&forecast, records)?;
                let (mut profile, mut keys) = (Profile::new(&self.servers.config.limits), 0.0_f64);
                forecast.each_cohort(|cohort| {
                    profile.add(self.servers, cohort);
                    keys += cohort.keys;
                });
                self.describe(&profile);
                let needed = self.report.budget_bytes.and_then(|budget| forecast.shards_needed(self.servers, budget));
                projection.supported = true;
                projection.keys = Some(keys.round() as u64);
                projection.shards_needed = needed.map(|shards| shards as u64);
            }
            Err(reason) => {
                projection.reason = Some(reason);
                self.report.memory.clear();
                self.report.shards.iter_mut().for_each(|shard| shard.memory.clear());
                self.report.skew = None;
            }
        }
        self.report.projection = Some(projection);
        Ok(())
    }

    /// Gives each shard the share of the forecast that it has of the input.
    fn price_forecast(&mut self, forecast: &Forecast<'_>, records: u64) -> Result<()> {
        let (servers, shares, mut known) = (self.servers, self.shares.clone(), HashMap::new());
        self.price(self.report.used_of(records) * f64::from(self.report.copies), |index, target| {
            let (conditions, step) = (servers.shard(target, index), (shares[index].ln() * SHARE_STEPS) as i64);
            let price = || forecast.census.scaled(shares[index]).price(&conditions);
            (known.entry((target, conditions.cluster, step)).or_insert_with(price).clone(), forecast.fits[&target])
        })?;
        self.report.assumptions.extend(forecast.assumptions.iter().cloned());
        if shares.len() > 1 {
            self.report.assumptions.push("Each shard keeps the share that it has of the sample.".into());
        }
        Ok(())
    }

    /// Follows the fullest server as far as the sample supports it.
    fn trace_growth(&mut self, forecaster: &Forecaster<'_>) -> Result<()> {
        let Some((target, _)) = self.report.leading() else { return Ok(()) };
        let (shard, asked) = self.report.fullest(target);
        let (index, records) = (shard.unwrap_or(0), self.report.priced_records());
        let end = if self.report.projection.is_some() { records + records / 4 } else { records * CURVE_REACH };
        let mut growth = vec![(0, Usage::default()), (records, *asked)];
        // Closer together at the start, where buckets are still new and the curve bends.
        for at in (1..=CURVE_POINTS).map(|point| (end * point * point).div_ceil(CURVE_POINTS * CURVE_POINTS)) {
            self.servers.setup.control().check()?;
            let Ok(forecast) = forecaster.forecast(at) else { break };
            let memory = forecast.census.scaled(self.shares[index]).price(&self.servers.shard(target, index));
            growth.push((at, MemoryReport::default().add_server(&memory, forecast.fits[&target])));
        }
        growth.sort_by_key(|(records, _)| *records);
        growth.dedup_by_key(|(records, _)| *records);
        self.report.growth = growth;
        Ok(())
    }
}
