//! Comparing the job's keys with what the servers hold. Nothing is written.

use super::extras::remove_extras;
use super::pages;
use super::patcher::{Effects, Patcher};
use super::patches::Patches;
use crate::base::error::{Error, Result, excerpt};
use crate::base::units::{Moment, Size};
use crate::compare::{EntryCounts, ExpiryChange, ValueChange};
use crate::data::action::Fold;
use crate::data::key::Key;
use crate::data::lifetime::Lifetime;
use crate::data::value::ValueType;
use crate::job::dumps::KeyFilter;
use crate::live::batch::{Batch, Outbox};
use crate::live::deployment::LiveDeployment;
use crate::live::dispatch::{Line, dispatch_with_expired};
use crate::live::expiry::CLOCK_SLACK;
use crate::live::fetch::{Clocks, Fetcher, Found, NO_KEY, Window, ask_for_size};
use crate::live::options::Options;
use crate::live::roster::Roster;
use crate::live::router::Router;
use crate::pipeline::Dataset;

/// A connection takes about this much of a server anyway.
const LEAST_WINDOW: u64 = 16 << 10;

/// What the comparison is for.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// To count what a load would do that merges into keys or replaces them.
    Load,
    /// To count what makes the keys that match exactly the job's, and perhaps to keep the steps that do it.
    Refresh(&'a KeyFilter, Option<&'a Patches<'a>>),
}

pub fn survey(
    deployment: &LiveDeployment<'_>,
    dataset: &Dataset<'_>,
    purpose: Purpose<'_>,
    options: &Options,
) -> Result<Effects> {
    let (window, rate) = (safe_window(deployment, options)?, options.rate);
    let (roster, patches) = match purpose {
        Purpose::Load => (None, None),
        Purpose::Refresh(filter, patches) => (Some(Roster::new(deployment, filter.clone())?), patches),
    };
    let (clocks, merges) = (Clocks::of(deployment)?, !deployment.setup.output.replace);
    let line = |router| Surveying {
        router,
        fetcher: Fetcher::new(deployment, clocks, window),
        judge: Judge { deployment, clocks, merges, patcher: Patcher::new(deployment, patches) },
    };
    let mut lines: Vec<_> = deployment.readers().map(line).collect();
    let living = |key: &Key<'_>, out: &mut Outbox<'_, Fate>| {
        if let Some(roster) = &roster {
            check_matches(&roster.filter, key)?;
            roster.add(key)?;
        }
        ask_for_size(key, out, Fate::Written)
    };
    // In a refresh, a key that has expired in the input is one more that is not the job's.
    let expired = |key: &Key<'_>, out: &mut Outbox<'_, Fate>| match roster.is_some() || merges && is_set_if_absent(key)
    {
        true => Ok(()),
        false => ask_for_size(key, out, Fate::Deleted),
    };
    dispatch_with_expired(dataset, "comparing", rate, &mut lines, living, expired)?;
    let mut effects = Effects::default();
    lines.into_iter().for_each(|line| effects.merge(line.judge.patcher.effects));
    if let Some(roster) = &roster {
        effects.merge(remove_extras(deployment, roster, patches, rate)?);
    }
    Ok(effects)
}

/// Fails if a master is so full that even small replies would make it evict keys.
fn safe_window(deployment: &LiveDeployment<'_>, options: &Options) -> Result<Window> {
    let window = Window::of(deployment)?;
    match window.tightest {
        Some((shard, free)) if window.bytes < LEAST_WINDOW && !options.no_memory_check => Err(Error::server(format!(
            "{} has {} free below its maxmemory, so reading its keys could make it evict some; nothing was sent",
            deployment.topology.masters[shard],
            Size(free)
        ))
        .with_hint("raise maxmemory; if evictions do no harm, add --no-memory-check")),
        _ => Ok(Window { bytes: window.bytes.max(LEAST_WINDOW), ..window }),
    }
}

fn check_matches(filter: &KeyFilter, key: &Key<'_>) -> Result<()> {
    if filter.takes(key.name) {
        return Ok(());
    }
    let flags = if filter.excluded.is_empty() { "--match" } else { "--match and --exclude" };
    Err(Error::job(format!("the job's key {} is outside {flags}; nothing was sent", excerpt(key.name)))
        .with_hint("give patterns that cover all of the job's keys, and no others; --match may be repeated"))
}

fn is_set_if_absent(key: &Key<'_>) -> bool {
    key.shape.value_type == ValueType::String && key.folds.contains(Fold::First) && !key.folds.accumulate()
}

/// What the job does to a key.
#[derive(Clone, Copy)]
enum Fate {
    Written,
    Deleted,
}

/// A line of one master.
struct Surveying<'a> {
    router: Router<'a>,
    fetcher: Fetcher<'a>,
    judge: Judge<'a>,
}

impl Line for Surveying<'_> {
    type Detail = Fate;

    fn take(&mut self, batch: &Batch<Fate>) -> Result<()> {
        let Self { router, fetcher, judge } = self;
        let (sizes, mut unread) = (router.read(batch)?, Vec::new());
        fetcher.fetch(router, batch, batch.items.iter().zip(sizes), |item, found, read_at| {
            let old = match found {
                Found::Nothing => None,
                Found::Key(key, expiry) => Some((key, expiry, *read_at.start())),
                Found::Unread => {
                    unread.push(item);
                    return Ok(());
                }
            };
            batch.with_held(item, |new| judge.pair(old, new, item.detail))
        })?;
        for item in unread {
            let (place, deployment) = (batch.place(item), judge.deployment);
            let held = pages::read(router, place, fetcher.window.bytes, &deployment.setup.resources.temp_dir)?;
            let now = deployment.now().0;
            let expiry = router.ask(place, (judge.clocks.command(batch.held(item).expiry), place.name))?;
            batch.with_held(item, |new| match held.filter(|_| expiry != NO_KEY) {
                Some(held) => held.with(place, &[], |old| judge.pair(Some((old, expiry, now)), new, item.detail)),
                None => judge.pair(None, new, item.detail),
            })?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.judge.patcher.flush()
    }
}

struct Judge<'a> {
    deployment: &'a LiveDeployment<'a>,
    clocks: Clocks,
    /// Whether the load merges into keys, and so removes nothing from them.
    merges: bool,
    patcher: Patcher<'a>,
}

impl Judge<'_> {
    /// The old key comes with the reply about its expiry, and the moment of that.
    fn pair(&mut self, old: Option<(&Key<'_>, i64, u64)>, new: &Key<'_>, fate: Fate) -> Result<()> {
        let old = old.map(|(old, reply, now)| Key { expiry: self.lifetime(new, reply, now), shard: new.shard, ..*old });
        match (&old, fate) {
            (None, Fate::Deleted) => Ok(()),
            (None, Fate::Written) => self.patcher.add(new),
            (Some(old), Fate::Deleted) => self.patcher.remove(old, None),
            (Some(old), Fate::Written) if self.merges => self.count_merge(old, new),
            (Some(old), Fate::Written) => self.patcher.change(old, new),
        }
    }

    /// A moment that is worked out from the time that is left is taken for the job's if it is close.
    fn lifetime(&self, new: &Key<'_>, reply: i64, now: u64) -> Option<Lifetime> {
        let reply = u64::try_from(reply).ok()?;
        Some(Lifetime::Until(match new.expiry {
            _ if self.clocks.is_exact(new.expiry) => Moment(reply),
            Some(Lifetime::Until(end)) if end.0.abs_diff(now + reply) <= CLOCK_SLACK => end,
            _ => Moment(now + reply),
        }))
    }

    fn count_merge(&mut self, old: &Key<'_>, new: &Key<'_>) -> Result<()> {
        let comparison = self.patcher.comparer.compare(old, new)?;
        let (found, value_type, folds) = (comparison.entries, new.shape.value_type, new.folds);
        let (before, brought) = (old.shape.entries, new.shape.entries);
        let mut entries = EntryCounts::default();
        (entries.added, entries.changed) = match value_type {
            _ if is_set_if_absent(new) => (0, 0),
            ValueType::String if !folds.accumulate() => (0, (comparison.value != ValueChange::Same).into()),
            _ if comparison.value == ValueChange::Type => {
                return Err(Error::server(format!(
                    "the key {} exists with another type, so the load would fail",
                    excerpt(new.name)
                ))
                .with_hint("--replace would swap it"));
            }
            ValueType::List | ValueType::Stream => (brought, 0),
            _ if folds.accumulate() => (found.added, brought - found.added),
            _ if folds.only() == Some(Fold::First) => (found.added, 0),
            _ => (found.added, found.changed),
        };
        entries.unchanged = found.before().max(before).saturating_sub(entries.changed);
        let keeps_expiry = new.expiry.is_none() && (value_type != ValueType::String || folds.accumulate());
        let is_retimed = comparison.expiry == ExpiryChange::Changed && !keeps_expiry && !is_set_if_absent(new);
        self.patcher.effects.changes.count_compared(!entries.differ() && !is_retimed, &entries);
        Ok(())
    }
}
