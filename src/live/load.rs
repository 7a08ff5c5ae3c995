//! `load`: a job's data into a running server or cluster.

use super::arrivals::with_arrivals;
use super::deployment::LiveDeployment;
use super::dispatch::dispatch_with_expired;
use super::estimates::Estimates;
use super::existing::{check_buckets, check_existing};
use super::functions;
use super::mode::{Mode, check_filter_is_used};
use super::options::Options;
use super::outcome::{Loaded, Removals, ServerMemory};
use super::refresh::{Effects, Patches, Purpose, Swap, patch_since, survey};
use super::restoring::Loader;
use super::room::{check_room, check_room_for_patches};
use super::send::Sending;
use super::verify::{Estimate, Inspection, inspect};
use crate::base::control::Control;
use crate::base::error::{Error, ErrorKind, Result};
use crate::data::action::Fold;
use crate::data::value::ValueType;
use crate::job::dumps::KeyFilter;
use crate::job::{Checks, Job, Output};
use crate::layout::Layout;
use crate::pipeline::Dataset;
use crate::report::{Page, Report};

/// Sends the job's data to the servers, merging into existing keys unless the job has `replace`.
/// A counter, list, stream or appended string that exists already is refused unless the job has `replace`
/// or `merge`, and a `replace` that would delete most ids of the buckets that it swaps unless it has `force`.
/// A key that has expired in the input is deleted.
///
/// With `sync`, `swap` or `since`, keys and entries that are not the job's are deleted too, up to `max_delete`.
///
/// Nothing is sent until all input has been read and found to fit, nor if the report has failed
/// checks. An error after that says how many keys arrived.
pub fn load(job: &Job, options: &Options, control: &Control) -> Result<Loaded> {
    let mode = Mode::of(job)?;
    // A job file may also describe a build or a sample, but a load sends all of its input.
    let output = Output { path: None, replace: mode != Mode::Plain, ..Output::of(job)? };
    let checks = Checks { project: None, ..Checks::of(job)? };
    // A swap clears up after a job that was cancelled, so its own connection is not.
    let (filter, steady) = (job.key_filter(), Control::default());
    let deployment = LiveDeployment::find(job, output, checks, options, control, true)?;
    let setup = &deployment.setup;
    check_transactions(&deployment)?;
    if mode == Mode::Swap {
        Swap::check_servers(&deployment)?;
    }
    let page = Page::new(&setup.output)?;
    let (dataset, meter) = deployment.read(setup.output.format)?;
    let mut report = meter.measure(&dataset)?;
    if matches!(mode, Mode::Plain | Mode::Replace) {
        check_filter_is_used(job, setup, "add --sync to delete the matching keys that are not the job's")?;
    }

    let is_wanted = report.failed_checks.is_empty();
    if is_wanted {
        check_existing(&deployment, &dataset, options.rate)?;
        functions::check_allowed(&deployment)?;
    }
    let swap = is_wanted && mode == Mode::Swap;
    let swap = swap.then(|| Swap::prepare(&deployment, &filter, &steady, options.dry_run)).transpose()?;
    let (estimates, loader) = (Estimates::new(job, &deployment, &dataset, &report)?, Loader::new(&deployment));
    let line = |(shard, router)| Sending::new(router, shard, setup, &loader, options.retries());
    let mut lines: Vec<_> = deployment.routers().enumerate().map(line).collect();
    let before = estimates.memory(&mut lines)?;
    let mut loading =
        Loading { options, mode, deployment: &deployment, dataset: &dataset, loader: &loader, lines, before };

    let (mut after, mut removals) = (None, None);
    if is_wanted {
        let has_limit = loading.before.iter().any(|server| server.free_bytes.is_some());
        let patches = Patches::new(&deployment, &loader, job.replace, has_limit && !options.no_memory_check);
        if let Some(effects) = loading.check_and_watch(&filter, &patches)? {
            (report.changes, removals) = (Some(effects.changes), Some(effects.removals));
        }
        if !options.dry_run {
            match swap {
                Some(swap) => loading.swap(swap, &report)?,
                None => loading.send(&patches)?,
            }
            functions::load(&deployment)?;
            after = Some(estimates.memory(&mut loading.lines)?);
        }
    }
    // Only now, so that the page of a load that fails is not in the way of the next try.
    page.publish(&report, &[])?;
    Ok(loading.conclude(report, removals, after))
}

/// A load whose input has been read.
struct Loading<'a> {
    options: &'a Options,
    mode: Mode,
    deployment: &'a LiveDeployment<'a>,
    dataset: &'a Dataset<'a>,
    loader: &'a Loader,
    /// One for each master, as is its memory before the load.
    lines: Vec<Sending<'a>>,
    before: Vec<ServerMemory>,
}

impl Loading<'_> {
    /// As [`check`](Self::check). Whatever that finds, this also fails if a master has evicted keys meanwhile.
    fn check_and_watch(&mut self, filter: &KeyFilter, patches: &Patches<'_>) -> Result<Option<Effects>> {
        let checked = self.check(filter, patches);
        let has_read = self.options.dry_run || matches!(self.mode, Mode::Sync | Mode::Swap);
        if !has_read || checked.as_ref().is_err_and(|error| error.kind() == ErrorKind::Interrupted) {
            return checked;
        }
        match (checked, self.lines.iter_mut().try_for_each(Sending::check_masters)) {
            (checked, Ok(())) => checked,
            (Ok(_), Err(loss)) => Err(loss.amend(|message| format!("{message}, before anything was sent"))),
            (Err(error), Err(loss)) => {
                Err(error.amend(|message| format!("{message}\n  also, {}", loss.for_command_line().0)))
            }
        }
    }

    /// Fails if the load would delete too much or not fit. Returns what it changes, where that has been worked
    /// out, and fills `patches` if it sends only those changes.
    fn check(&mut self, filter: &KeyFilter, patches: &Patches<'_>) -> Result<Option<Effects>> {
        let Self { options, mode, deployment, dataset, .. } = *self;
        let (output, checks_room) = (&deployment.setup.output, !options.no_memory_check);
        let compare = |purpose| survey(deployment, dataset, purpose, options);
        let effects = if mode.is_patch() {
            let effects = match mode {
                Mode::Since => patch_since(dataset, patches),
                _ => compare(Purpose::Refresh(filter, Some(patches))),
            }?;
            effects.changes.check_deletions(output.max_delete)?;
            if checks_room {
                check_room_for_patches(&patches.needs(), &self.before, &mut self.lines)?;
            }
            Some(effects)
        } else {
            // A load of all the data is spared the extra pass.
            let is_small =
                |server: &ServerMemory| server.used_bytes.is_none_or(|used| used > 2 * server.estimated_bytes);
            if mode == Mode::Replace && !output.overwrite.force && self.before.iter().any(is_small) {
                check_buckets(deployment, dataset, options.rate)?;
            }
            if checks_room {
                check_room(dataset, self.loader, mode, &self.before, &mut self.lines)?;
            }
            if mode == Mode::Swap {
                let effects = compare(Purpose::Refresh(filter, None))?;
                effects.changes.check_shrinkage(output.max_delete)?;
                Some(effects)
            } else {
                options.dry_run.then(|| compare(Purpose::Load)).transpose()?
            }
        };
        check_alive(deployment).map(|()| effects)
    }

    fn send(&mut self, patches: &Patches<'_>) -> Result<()> {
        let (sent, keys) = match self.mode.is_patch() {
            true => (patches.send(self.options.rate, &mut self.lines), patches.keys()),
            false => (self.send_all(), self.before.iter().map(|server| server.keys).collect()),
        };
        let sent = sent.and_then(|()| self.check_kept());
        sent.map_err(|error| with_arrivals(error, &self.deployment.setup, self.mode, &self.lines, &keys))
    }

    fn send_all(&mut self) -> Result<()> {
        let loader = self.loader;
        dispatch_with_expired(
            self.dataset,
            "loading",
            self.options.rate,
            &mut self.lines,
            |key, outbox| loader.write(key, outbox),
            |key, outbox| loader.commands.delete(key, outbox),
        )
    }

    /// Fails if the servers may have lost keys that they have confirmed.
    fn check_kept(&mut self) -> Result<()> {
        check_alive(self.deployment)?;
        // One master may have finished long before another.
        self.lines.iter_mut().try_for_each(Sending::check_masters)?;
        self.deployment.check_sentinels()
    }

    fn swap(&mut self, mut swap: Swap<'_>, report: &Report) -> Result<()> {
        let spare = swap.claim()?;
        self.lines[0].router.database = Some(spare);
        let switched = (self.send_all())
            .and_then(|()| self.check_kept())
            .and_then(|()| self.check_spare(spare, report))
            .and_then(|()| self.check_kept())
            .and_then(|()| swap.switch(spare, report.keys));
        self.lines[0].is_replicated = swap.finish(spare, self.lines[0].begun, switched)?;
        self.lines[0].check_masters()
    }

    fn check_spare(&self, spare: u32, report: &Report) -> Result<()> {
        let inspection = Inspection { database: Some(spare), rate: self.options.rate, ..Inspection::default() };
        match &inspect(self.deployment, self.dataset, Estimate::Known(report), inspection)?.differences[..] {
            [first, ..] => {
                Err(Error::server(format!("in the spare database {spare}, the key {} {}", first.key, first.detail)))
            }
            [] => Ok(()),
        }
    }

    /// `after` is the memory of each master, if anything was to be sent.
    fn conclude(self, report: Report, removals: Option<Removals>, after: Option<Vec<ServerMemory>>) -> Loaded {
        let Self { deployment, lines, before, .. } = self;
        let mut unchecked = deployment.unchecked.clone();
        if before.iter().any(|server| server.used_bytes.is_none()) && !deployment.topology.is_partial() {
            unchecked.push(
                "free memory, evictions and restarts, as INFO is refused; `rdbforge verify` finds lost keys".into(),
            );
        }
        if lines.iter().any(|line| line.is_blind) {
            unchecked
                .push("the type and contents of keys before they were written, as the user may not read them".into());
        }
        for line in lines.iter().filter(|line| !line.is_replicated) {
            let master = line.router.master();
            unchecked
                .push(format!("whether the replicas of {master} have the keys, as not all have confirmed them yet"));
        }
        if self.mode == Mode::Since {
            unchecked.push("that the servers held the data of --since; `rdbforge verify` checks the result".into());
        }
        let with_before =
            |(after, before): (_, &ServerMemory)| ServerMemory { used_before_bytes: before.used_bytes, ..after };
        let servers = after.map(|after| after.into_iter().zip(&before).map(with_before).collect());
        Loaded {
            report,
            removals,
            dry_run: self.options.dry_run,
            loaded_keys: lines.iter().map(|line| line.whole).sum(),
            reconnections: lines.iter().flat_map(|line| &line.router.links).map(|link| link.reconnections).sum(),
            servers: servers.unwrap_or(before),
            unchecked,
            mode: self.mode,
        }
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
    let are_needed = setup.dumps.is_some() || setup.layouts().any(needs_them);
    if deployment.facts.iter().all(|facts| facts.has_transactions) || !are_needed {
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
