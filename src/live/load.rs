//! `load`: a job's data into a running server or cluster.

use super::deployment::LiveDeployment;
use super::dispatch::dispatch_with_expired;
use super::existing::{check_buckets, check_existing};
use super::options::Options;
use super::outcome::{Loaded, ServerMemory};
use super::restoring::Loader;
use super::room::check_room;
use super::send::Sending;
use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::base::units::Count;
use crate::data::action::Fold;
use crate::data::value::ValueType;
use crate::job::{self, Checks, Job, Output};
use crate::layout::Layout;
use crate::measure::{Meter, measure};
use crate::output::commands::harm_of_repeating;
use crate::pipeline::{Dataset, Setup};
use crate::report::{Page, Report};
use crate::target::Server;

/// Sends the job's data to the servers, merging into existing keys unless the job has `replace`.
/// A counter, list, stream or appended string that exists already is refused unless the job has `replace`
/// or `merge`, and a `replace` that would delete most ids of the buckets that it swaps unless it has `force`.
///
/// A key that has expired in the input is deleted.
///
/// Nothing is sent until all input has been read and found to fit, nor if the report has failed
/// checks. An error after that says how many keys arrived.
pub fn load(job: &Job, options: &Options, control: &Control) -> Result<Loaded> {
    // A job file may also describe a build or a sample, but a load sends all of its input.
    let output = Output { path: None, ..Output::of(job)? };
    let checks = Checks { project: None, ..Checks::of(job)? };
    let deployment = LiveDeployment::find(job, output, checks, options, control, true)?;
    let setup = &deployment.setup;
    check_transactions(&deployment)?;
    let page = Page::new(&setup.output)?;
    let (dataset, report) = measure(setup, &mut *setup.open()?)?;

    if report.failed_checks.is_empty() {
        check_existing(&deployment, &dataset, options.rate)?;
    }
    let estimates = Estimates::new(job, &deployment, &dataset, &report)?;
    let loader = Loader::new(&deployment);
    let line = |(shard, router)| Sending::new(router, shard, setup, &loader, options.retries());
    let mut lines: Vec<_> = deployment.routers().enumerate().map(line).collect();
    let before = estimates.memory(&mut lines)?;
    let mut unchecked = deployment.unchecked.clone();
    if !report.failed_checks.is_empty() {
        page.publish(&report, &[])?;
        return Ok(Loaded { report, loaded_keys: 0, reconnections: 0, servers: before, unchecked });
    }
    // A load of all the data is spared the extra pass.
    let is_small = |server: &ServerMemory| server.used_bytes.is_none_or(|used| used > 2 * server.estimated_bytes);
    if job.replace && !job.force && before.iter().any(is_small) {
        check_buckets(&deployment, &dataset, options.rate)?;
    }
    if !options.no_memory_check {
        check_room(&dataset, &loader, &before, &mut lines)?;
    }
    check_alive(&deployment)?;

    let sent = dispatch_with_expired(
        &dataset,
        "loading",
        options.rate,
        &mut lines,
        |key, outbox| loader.write(key, outbox),
        |key, outbox| loader.commands.delete(key, outbox),
    );
    let after = sent
        .and_then(|()| check_alive(&deployment))
        // One master may have finished long before another.
        .and_then(|()| lines.iter_mut().try_for_each(Sending::check_masters))
        .and_then(|()| deployment.check_sentinels())
        .and_then(|()| estimates.memory(&mut lines))
        .map_err(|error| with_arrivals(error, &deployment, &lines, &before))?;
    // Only now, so that the page of a load that fails is not in the way of the next try.
    page.publish(&report, &[])?;

    if before.iter().any(|server| server.used_bytes.is_none()) && !deployment.topology.is_partial() {
        unchecked
            .push("free memory, evictions and restarts, as INFO is refused; `rdbforge verify` finds lost keys".into());
    }
    if lines.iter().any(|line| line.is_blind) {
        unchecked.push("the type and contents of keys before they were written, as the user may not read them".into());
    }
    for line in lines.iter().filter(|line| !line.is_replicated) {
        unchecked.push(format!(
            "whether the replicas of {} have the keys, as not all have confirmed them yet",
            line.router.master()
        ));
    }
    let servers = after
        .into_iter()
        .zip(before)
        .map(|(after, before)| ServerMemory { used_before_bytes: before.used_bytes, ..after });
    Ok(Loaded {
        report,
        loaded_keys: lines.iter().map(|line| line.whole).sum(),
        reconnections: lines.iter().flat_map(|line| &line.router.links).map(|link| link.reconnections).sum(),
        servers: servers.collect(),
        unchecked,
    })
}

/// What each master needs. A master that is not what the job's report assumes, as in a cluster that is
/// being upgraded, gets an estimate of its own.
struct Estimates<'a> {
    deployment: &'a LiveDeployment<'a>,
    /// For each kind of server. The first is the job's.
    reports: Vec<(Server, Report)>,
}

impl<'a> Estimates<'a> {
    fn new(job: &Job, deployment: &'a LiveDeployment<'a>, dataset: &Dataset<'_>, report: &Report) -> Result<Self> {
        let job::Deployment { server, sharding, .. } = &deployment.setup.deployment;
        let mut reports = vec![(server.clone(), report.clone())];
        for server in &deployment.servers {
            if reports.iter().any(|(known, _)| known.costs_as_much_as(server)) {
                continue;
            }
            let other = job::Deployment::known(server.clone(), sharding.clone(), None);
            let output = Output { format: deployment.setup.output.format, ..Output::without_files(job)? };
            let setup = Setup::with_parts(job, other, output, Checks::of_records(job), deployment.setup.control())?;
            reports.push((server.clone(), Meter::new(&setup)?.measure(dataset)?));
        }
        Ok(Self { deployment, reports })
    }

    fn memory(&self, lines: &mut [Sending<'_>]) -> Result<Vec<ServerMemory>> {
        let of_line = |(shard, line): (usize, &mut Sending<'_>)| {
            let server = &self.deployment.servers[shard];
            let (_, report) =
                self.reports.iter().find(|(known, _)| known.costs_as_much_as(server)).expect("each has one");
            self.deployment.memory(shard, &mut line.router.links[0], report)
        };
        lines.iter_mut().enumerate().map(of_line).collect()
    }
}

/// A server that refuses `MULTI` would still run the commands after it, one by one.
fn check_transactions(deployment: &LiveDeployment<'_>) -> Result<()> {
    let setup = &deployment.setup;
    let (replaces, expires) = (setup.output.replace, setup.keys_may_expire());
    let needs_them = |layout: &Layout| match (layout.value_type(), layout.command.fold) {
        (ValueType::String, Fold::Sum | Fold::Append) => expires && !replaces,
        (ValueType::String | ValueType::HyperLogLog, _) => false,
        (_, fold) => fold != Fold::Last || replaces || expires,
    };
    if deployment.facts.iter().all(|facts| facts.has_transactions) || !setup.layouts().any(needs_them) {
        return Ok(());
    }
    Err(Error::server("the server refuses MULTI or EXEC, which this job needs to keep its keys whole")
        .with_hint("allow the user +@transaction"))
}

/// A server answers OK to a key whose time has passed, and drops it.
fn check_alive(deployment: &LiveDeployment<'_>) -> Result<()> {
    match deployment.setup.expiry.moment() {
        Some(moment) if moment <= deployment.now() => {
            Err(Error::server(format!("--expire-at {moment} has passed by the server's clock, so it drops the keys"))
                .with_hint("give a later time"))
        }
        _ => Ok(()),
    }
}

/// Adds to `error` what did and did not arrive, and how to go on.
fn with_arrivals(
    error: Error,
    deployment: &LiveDeployment<'_>,
    lines: &[Sending<'_>],
    servers: &[ServerMemory],
) -> Error {
    let arrivals = lines.iter().zip(servers).map(|(line, server)| {
        let [keys, whole, in_part, unsent] =
            [server.keys, line.whole, line.begun - line.whole, server.keys - line.begun].map(Count);
        format!("\n  {}: of {keys} keys, {whole} confirmed, {in_part} refused, incomplete or unconfirmed, {unsent} not sent", server.address)
    });
    let setup = &deployment.setup;
    let may_have_added = !setup.output.replace && lines.iter().any(|line| line.begun > 0);
    let again = match harm_of_repeating(setup.layouts()).filter(|_| may_have_added) {
        Some(harm) if setup.output.merge => format!(
            "do not simply load again: --merge would {harm}, and --replace would drop what the keys held before\n\
             first put the keys back as they were, or use --replace with an input that has their older data too"
        ),
        Some(harm) => format!(
            "load again with --replace, which swaps each of the job's keys whole, as --merge would {harm}; \
             `rdbforge verify` shows what is there"
        ),
        None => "it is safe to load again; `rdbforge verify` shows what is there".into(),
    };
    error.amend(|message| format!("{message}{}", arrivals.collect::<String>())).and_hint(&again)
}
