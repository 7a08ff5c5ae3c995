//! `verify`: whether a running server or cluster holds a job's data.

use super::batch::Outbox;
use super::compare::{Comparing, Verifying};
use super::connection::Connection;
use super::deployment::LiveDeployment;
use super::dispatch::{Feeder, feed};
use super::expiry::date_load;
use super::fetch::{Clocks, Window};
use super::functions;
use super::mode::check_filter_is_used;
use super::options::Options;
use super::outcome::{DESCRIBED, Fault, Verified};
use super::query::{Queries, ReadBack};
use super::roster::Roster;
use super::router::Router;
use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::base::units::{Count, Duration};
use crate::data::action::Fold;
use crate::data::key::Key;
use crate::job::dumps::KeyFilter;
use crate::job::{Checks, Job, Output, OutputFormat};
use crate::measure::Meter;
use crate::pipeline::Dataset;
use crate::report::{Report, counted};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Checks the type, contents and expiry of the job's keys with small reads, and changes nothing. If the job has
/// `match`, other keys that match are differences too.
///
/// Differences are no error: they are counted in the result, and are a failed check in its report.
pub fn verify(job: &Job, options: &Options, control: &Control) -> Result<Verified> {
    // A job file may also hold a build's output and checks of capacity, which say nothing about what a server holds.
    let job = &Job { since: None, ..job.clone() };
    let output = Output { rejects: job.rejects.clone(), ..Output::without_files(job)? };
    let deployment = LiveDeployment::find(job, output, Checks::of_records(job), options, control, false)?;
    let setup = &deployment.setup;
    if options.min_ttl.is_some() && !setup.keys_may_expire() {
        return Err(Error::job("--min-ttl is for keys that expire")
            .with_hint("add the job's --ttl or --expire-at, or its layouts that give an expiry"));
    }
    let (dataset, meter) = deployment.read(OutputFormat::Restore)?;
    if job.r#match.is_empty() {
        check_filter_is_used(job, setup, "add --match to look for keys that are not the job's")?;
    }
    let Options { sample, min_ttl, rate, .. } = *options;
    let (merged, filter) = (options.merged || job.merge, (!job.r#match.is_empty()).then(|| job.key_filter()));
    let inspection = Inspection { merged, filter, sample, min_ttl, rate, database: None };
    // A sample is spread by the number of keys.
    let report = sample.map(|_| meter.measure(&dataset)).transpose()?;
    let estimate = report.as_ref().map_or(Estimate::Due(&meter), Estimate::Known);
    let mut verified = inspect(&deployment, &dataset, estimate, inspection)?;
    match functions::differences(&deployment)? {
        Some(sentences) => verified.report.failed_checks.extend(sentences),
        None => verified.unchecked.push("the dump's functions, as FUNCTION LIST is refused".into()),
    }
    Ok(verified)
}

/// How keys are checked. By default all are, and must be exactly the job's.
#[derive(Default)]
pub struct Inspection {
    pub merged: bool,
    /// For the keys that must all be the job's.
    pub filter: Option<KeyFilter>,
    pub sample: Option<Count>,
    pub min_ttl: Option<Duration>,
    pub rate: Option<Count>,
    /// In place of the job's.
    pub database: Option<u32>,
}

/// The report on a job's keys.
#[derive(Clone, Copy)]
pub enum Estimate<'a> {
    Known(&'a Report),
    /// It is made while the keys are checked, which saves sorting them twice.
    Due(&'a Meter<'a>),
}

/// Checks the keys of a job whose input has been read.
pub fn inspect(
    deployment: &LiveDeployment<'_>,
    dataset: &Dataset<'_>,
    estimate: Estimate<'_>,
    Inspection { merged, filter, sample, min_ttl, rate, database }: Inspection,
) -> Result<Verified> {
    let mut unchecked = deployment.unchecked.clone();
    if merged && deployment.setup.layouts().any(|layout| layout.command.fold == Fold::Sum) {
        unchecked.push("the values of counters, as what they held before the merge is not known".into());
    }
    let queries = Queries { merged, matched: filter.is_some(), clocks: Clocks::of(deployment)? };
    let window = Window::of(deployment)?;
    let size = sample.map_or(u64::MAX, |size| size.0);
    let counts = if let Estimate::Known(report) = estimate { [report.keys, report.expired] } else { [0; 2] };
    let [living, expired] = counts.map(|keys| EvenSample { size, keys, seen: AtomicU64::new(0) });
    let roster = filter.map(|filter| Roster::new(deployment, filter)).transpose()?;
    let enrol = |key: &Key<'_>| roster.iter().try_for_each(|roster| roster.add(key));
    let mut lines: Vec<_> =
        deployment.readers().map(|router| Verifying::new(router, deployment, queries, window, min_ttl)).collect();
    lines.iter_mut().for_each(|line| line.router.database = database);
    let check = |key: &Key<'_>, out: &mut Outbox<'_, ReadBack>| {
        enrol(key).and_then(|()| if living.takes_next() { queries.write(key, out) } else { Ok(()) })
    };
    // One that is looked for here is not also an extra.
    let check_expired = |key: &Key<'_>, out: &mut Outbox<'_, ReadBack>| match !merged && expired.takes_next() {
        true => enrol(key).and_then(|()| queries.write_expired(key, out)),
        false => Ok(()),
    };
    let mut report = feed(dataset.setup, rate, &mut lines, |queues| {
        let feeder = Feeder::new(queues, check, &check_expired);
        match estimate {
            Estimate::Known(report) => dataset.drain("verifying", &feeder).map(|_| report.clone()),
            Estimate::Due(meter) => {
                let (totals, states) = dataset.drain("verifying", &(meter, &feeder))?;
                let gathered = states.into_iter().map(|(gathered, _)| gathered).collect();
                meter.report(&dataset.intake, &meter.tally(&dataset.intake, (totals, gathered)))
            }
        }
    })?;
    let (mut routers, mut lines): (Vec<_>, Vec<_>) =
        lines.into_iter().map(|line| (line.router, line.comparing)).unzip();
    routers.truncate(deployment.servers.len());
    if let Some(roster) = &roster {
        roster.each_extra(|shard, place| {
            let difference =
                lines[shard].describe(place, (Fault::Extra, "matches, and is not one of the job's keys".into()));
            lines[shard].count(difference);
            Ok(())
        })?;
        if deployment.setup.takes_whole_keys() && deployment.setup.deployment.db.is_none() {
            let others = other_databases(&mut routers[0], &deployment.databases())?;
            let listed = Vec::from_iter(others.iter().map(u32::to_string)).join(", ");
            unchecked.extend(
                (!others.is_empty())
                    .then(|| format!("the server's keys in the database(s) {listed}, where the job has none")),
            );
        }
    }
    deployment.check_sentinels()?;
    settle_missing(&mut lines, &mut routers)?;
    if let keys @ 1.. = lines.iter().map(|line| line.checked_in_part).sum() {
        let keys = counted(keys, "key");
        unchecked
            .push(format!("any field TTLs, consumer groups or module's value in {keys} that could not be read whole"));
    }
    if lines.iter().any(|line| line.expiries.is_approximate) {
        unchecked.push("the moment of expiry to less than a second, which takes Redis 7.0 or Valkey".into());
    }

    let memory = |(shard, router): (usize, &mut Router<'_>)| deployment.memory(shard, &mut router.links[0], &report);
    let servers = routers.iter_mut().enumerate().map(memory).collect::<Result<Vec<_>>>()?;
    if servers.iter().any(|server| server.used_bytes.is_none()) && !deployment.topology.is_partial() {
        unchecked.push("the server's memory, as INFO is refused".into());
    }
    let checked_keys = lines.iter().map(|line| line.checked).sum();
    let count = |fault| lines.iter().filter_map(|line| line.faults.get(&fault)).sum::<u64>();
    let [missing, wrong_type, wrong_contents, wrong_ttl, stale, extra] =
        [Fault::Missing, Fault::Type, Fault::Contents, Fault::Ttl, Fault::Stale, Fault::Extra].map(count);
    if let differing @ 1.. = missing + wrong_type + wrong_contents + wrong_ttl {
        let [differing, checked, missing, types, contents, ttls] =
            [differing, checked_keys, missing, wrong_type, wrong_contents, wrong_ttl].map(Count);
        report.failed_checks.push(format!(
            "{differing} of {checked} keys differ: {missing} missing, {types} of another type, {contents} with other contents, {ttls} with another TTL"
        ));
    }
    if stale > 0 {
        let keys = counted(stale, "key");
        report.failed_checks.push(format!("the server still holds {keys} whose time has passed in the input"));
    }
    if extra > 0 {
        report.failed_checks.push(format!("besides the job's, --match finds {}", counted(extra, "key")));
    }
    let least_ttl_ms = lines.iter().filter_map(|line| line.expiries.least_ttl).min();
    let expired_keys = lines.iter().map(|line| line.expiries.expired).sum();
    if missing > 0 && missing + expired_keys == checked_keys {
        report.failed_checks.push(point_to_database(&mut routers[0], deployment.databases()[0])?);
    }
    let differences = lines.into_iter().flat_map(|line| line.differences).take(DESCRIBED).collect();
    Ok(Verified {
        report,
        checked_keys,
        expired_keys,
        missing,
        wrong_type,
        wrong_contents,
        wrong_ttl,
        stale,
        extra: roster.map(|_| extra),
        least_ttl_ms,
        differences,
        servers,
        unchecked,
    })
}

/// Decides whether the keys that are gone, and have a relative expiry, were lost or have expired.
/// `routers` has one for each master, and `lines` several rounds of that.
fn settle_missing(lines: &mut [Comparing<'_>], routers: &mut [Router<'_>]) -> Result<()> {
    let loaded_at = date_load(lines.iter().map(|line| &line.expiries));
    let shards = routers.len();
    for (shard, router) in routers.iter_mut().enumerate() {
        let explained = lines[shard..].iter().step_by(shards).map(|line| line.expiries.explained_by(loaded_at)).sum();
        let info = if explained > 0 { router.links[0].with(Connection::info)? } else { None };
        // A client that shortens all TTLs alike makes the load seem earlier, but expires nothing.
        let is_denied = info.is_some_and(|info| {
            let counts = ["expired_keys", "rdb_last_load_keys_expired"].map(|name| info.get::<u64>(name));
            counts.into_iter().flatten().sum::<u64>() < explained
        });
        lines[shard..].iter_mut().step_by(shards).for_each(|line| line.settle(loaded_at.filter(|_| !is_denied)));
    }
    Ok(())
}

/// The databases besides `known` in which a master has keys, in order.
fn other_databases(router: &mut Router<'_>, known: &[u32]) -> Result<Vec<u32>> {
    let info = router.links[0].with(Connection::info)?;
    let numbers = info.iter().flat_map(|info| info.keys()).filter_map(|name| name.strip_prefix("db")?.parse().ok());
    let mut others: Vec<_> = numbers.filter(|number| !known.contains(number)).collect();
    others.sort_unstable();
    Ok(others)
}

/// What to say when the job's database `db` has none of the keys.
fn point_to_database(router: &mut Router<'_>, db: u32) -> Result<String> {
    let database = router.master().database_for(db);
    let advice = match other_databases(router, &[database])?.first() {
        Some(other) => format!("the server has keys in database {other}, which --db {other} checks"),
        None => "check that --url and --db are those of the load".into(),
    };
    Ok(format!("database {database} has none of the checked keys; {advice}"))
}

/// Takes exactly `size` of `keys` keys, at even steps through the order in which they come.
struct EvenSample {
    size: u64,
    keys: u64,
    seen: AtomicU64,
}

impl EvenSample {
    fn takes_next(&self) -> bool {
        let taken = |seen: u64| u128::from(seen) * u128::from(self.size) / u128::from(self.keys);
        self.size >= self.keys || {
            let seen = self.seen.fetch_add(1, Relaxed);
            taken(seen + 1) > taken(seen)
        }
    }
}
