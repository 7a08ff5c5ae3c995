//! Putting a report together from the tally of a job's keys.

use super::prefix::{Group, Shared, Templates, apportion, prefixes};
use super::tally::{Profile, Tally};
use crate::base::error::{Error, Result};
use crate::forecast::{Fit, Forecast, Forecaster, MemoryReport, Servers, Survey, Usage};
use crate::model::{Census, Memory};
use crate::pipeline::Intake;
use crate::report::{Context, Database, Projection, Report, ShardReport, Unpriced, VERSION};
use crate::shard::Sharding;
use crate::target::Target;
use std::cmp::Reverse;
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
    templates: Option<&Templates>,
    survey: Option<&Survey>,
) -> Result<Report> {
    let (project, limits) = (servers.setup.checks.project, &servers.config.limits);
    let mut assembly = Assembly {
        servers,
        tally,
        templates,
        report: blank(servers, intake, tally),
        shares: Vec::new(),
        shared: BTreeMap::new(),
        by_database: BTreeMap::new(),
        projected: None,
    };
    assembly.price_input(1.0)?;
    if assembly.report.copies > 1 || project.is_some() {
        assembly.report.input_memory =
            assembly.report.memory.iter().map(|(target, memory)| (*target, memory.usage)).collect();
    }

    let forecaster = survey.map(|survey| {
        let mut input = Census::new(limits);
        tally.keyspaces().for_each(|(_, keyspace)| input.merge(&keyspace.census));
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
    assembly.share_out();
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
    let (setup, shards) = (servers.setup, || tally.keyspaces().map(|(_, keyspace)| keyspace));
    let entries = shards().map(|shard| shard.entries).sum();
    let keys = shards().map(|shard| shard.keys).sum();
    let keys_with_ttl = shards().map(|shard| shard.keys_with_ttl()).sum();
    let shard = |(index, slots): (usize, &Vec<_>)| ShardReport {
        file: None,
        slots: slots.clone(),
        keys: tally.keyspaces_of(index).map(|(_, keyspace)| keyspace.keys).sum(),
        entries: tally.keyspaces_of(index).map(|(_, keyspace)| keyspace.entries).sum(),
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
        replaced: tally.replaced,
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
        databases: databases(tally),
        unpriced: unpriced(servers, tally),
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

/// Without their memory.
fn databases(tally: &Tally) -> Vec<Database> {
    let mut databases = BTreeMap::new();
    for (db, keyspace) in tally.keyspaces() {
        let all = databases.entry(db).or_insert(Database { db, keys: 0, keys_without_ttl: 0, memory: BTreeMap::new() });
        all.keys += keyspace.keys;
        all.keys_without_ttl += keyspace.keys - keyspace.keys_with_ttl();
    }
    if databases.keys().eq(&[0]) { Vec::new() } else { databases.into_values().collect() }
}

fn unpriced(servers: &Servers<'_>, tally: &Tally) -> Vec<Unpriced> {
    let types = tally.unpriced.iter();
    let types = types.map(|(kind, &[keys, saved_bytes])| Unpriced { kind: kind.clone(), keys, saved_bytes });
    // An index of a search module, say, takes memory that is in no key.
    let loose = servers.setup.inventory().filter(|inventory| inventory.holds_loose_module_data()).map(|inventory| {
        let saved_bytes = inventory.module_data.iter().map(|data| data.bytes.len() as u64).sum();
        Unpriced { kind: "module data".into(), keys: 0, saved_bytes }
    });
    types.chain(loose).collect()
}

struct Assembly<'a> {
    servers: &'a Servers<'a>,
    tally: &'a Tally,
    templates: Option<&'a Templates>,
    report: Report,
    /// Each shard's share of the input's payload.
    shares: Vec<f64>,
    /// The report's memory, as prefixes share it.
    shared: BTreeMap<Target, Shared>,
    /// What each database of the input needs.
    by_database: BTreeMap<(Target, u32), f64>,
    /// With a projection, the keys that it expects of each template.
    projected: Option<Vec<Group>>,
}

impl Assembly<'_> {
    /// Prices this many copies of the keys that were counted.
    fn price_input(&mut self, copies: f64) -> Result<()> {
        let (servers, tally) = (self.servers, self.tally);
        let (mut payloads, mut by_database) = (vec![0.0; servers.shards()], BTreeMap::new());
        self.price(self.report.records as f64 * copies, |index, target| {
            let mut memory = Memory::default();
            for (db, keyspace) in tally.keyspaces_of(index) {
                let database = keyspace.census.scaled(copies).price(&servers.shard(target, index));
                *by_database.entry((target, db)).or_default() += database.used_bytes as f64;
                memory.add(database);
            }
            let [payload, ..] = memory.parts;
            payloads[index] = payload as f64;
            (memory, Fit::EXACT)
        })?;
        self.by_database = by_database;
        let total = payloads.iter().sum::<f64>().max(1.0);
        self.shares = payloads.into_iter().map(|payload| payload / total).collect();
        Ok(())
    }

    /// Fills in the memory of every shard on every target. `records` counts those that are used, in all copies.
    fn price(&mut self, records: f64, mut price: impl FnMut(usize, Target) -> (Memory, Fit)) -> Result<()> {
        let report = &mut self.report;
        for &target in &self.servers.targets {
            let (mut total, mut parts) = (MemoryReport::default(), [0.0; 3]);
            for index in 0..self.servers.shards() {
                self.servers.setup.control().check()?;
                let (memory, fit) = price(index, target);
                let usage = total.add_server(&memory, fit);
                let [tables, expiry] = memory.keyspace.map(|bytes| bytes as f64);
                parts = [parts[0] + memory.used_bytes as f64 - tables - expiry, parts[1] + tables, parts[2] + expiry];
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
            self.shared.insert(target, Shared { used_bytes: total.usage.used_bytes, parts });
            report.memory.insert(target, total);
        }
        report.skew = report.heaviest().filter(|_| !report.shards.is_empty()).map(|(target, _)| report.skew_on(target));
        Ok(())
    }

    fn describe(&mut self, profile: &Profile) {
        self.report.entries_per_key = profile.spreads(&self.servers.config.limits);
        let (servers, tally) = (self.servers, self.tally);
        self.report.advice = profile.findings.advice(servers, &tally.long_values, &self.report);
        let saved_by = servers.setup.deployment.server.saved_by;
        self.report.advice.splice(..0, saved_by.and_then(|target| tally.packed_beyond.advice(servers, target)));
    }

    /// Divides the report's memory among its prefixes, and among its databases.
    fn share_out(&mut self) {
        let Self { tally, templates, report, shared, by_database, projected, .. } = self;
        let counted = match templates.map(Templates::patterns) {
            Some([only]) => vec![(only.clone(), Group::of_all(report, tally.profile.types))],
            Some(patterns) => patterns.iter().cloned().zip(tally.by_template.iter().copied()).collect(),
            None => tally.found.clone().patterns(),
        };
        let with_priced = |(place, (pattern, group)): (usize, (String, Group))| {
            (pattern, group, projected.as_ref().map_or(group, |projected| projected[place]))
        };
        let groups = counted.into_iter().enumerate().map(with_priced).filter(|(_, group, _)| group.keys() > 0);
        let (mut prefixes, leading) =
            (prefixes(&Vec::from_iter(groups), report.copies, shared), report.leading().map(|it| it.0));
        prefixes.sort_by_key(|prefix| Reverse((leading.map(|it| prefix.memory[&it].used_bytes), prefix.keys)));
        report.prefixes = prefixes;
        for (&target, all) in &*shared {
            let weights = Vec::from_iter(report.databases.iter().map(|it| by_database[&(target, it.db)]));
            for (database, share) in report.databases.iter_mut().zip(apportion(all.used_bytes, &weights)) {
                database.memory.insert(target, share);
            }
        }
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
                let templates = self.templates.expect("a job that is projected has layouts");
                let (mut groups, mut prices) =
                    (vec![Group::default(); templates.patterns().len()], self.servers.price_list());
                forecast.each_cohort(|key, cohort| {
                    groups[templates.place_of(key)].add(cohort, &prices.of(cohort));
                    profile.add(self.servers, cohort);
                    keys += cohort.keys;
                });
                self.describe(&profile);
                self.projected = Some(groups);
                let needed = self.report.budget_bytes.and_then(|budget| forecast.shards_needed(self.servers, budget));
                projection.supported = true;
                projection.keys = Some(keys.round() as u64);
                projection.shards_needed = needed.map(|shards| shards as u64);
            }
            Err(reason) => {
                projection.reason = Some(reason);
                self.report.memory.clear();
                self.shared.clear();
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
