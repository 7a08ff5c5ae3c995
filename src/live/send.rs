//! Getting each step of a load applied exactly once, and counting what has arrived.

use super::batch::{Batch, Filling, Item};
use super::dispatch::Line;
use super::existing::exists_already;
use super::reading::{Reading, ask_for_counters};
use super::restoring::Loader;
use super::router::{Reply, Request, Router};
use super::watch;
use crate::base::copy::Buffer;
use crate::base::error::{Error, Result, excerpt};
use crate::output::commands::{Effect, StepInfo};
use crate::pipeline::Setup;
use std::time::{Duration, Instant};

/// How long a server can evict keys, or be a replica, before the load notices and stops.
const WATCH: Duration = Duration::from_millis(500);
/// How many tries of `RESTORE` tell whether most keys exist.
const TRIES_TO_JUDGE: u64 = 32;

/// The line of one master.
pub struct Sending<'a> {
    pub router: Router<'a>,
    setup: &'a Setup,
    loader: &'a Loader,
    shard: usize,
    /// Keys that were tried as one `RESTORE` since the loader was last told, and those of them that were declined.
    tries: (u64, u64),
    retries: u32,
    watched: Instant,
    /// Keys of which anything was sent.
    pub begun: u64,
    /// Keys of which everything was confirmed.
    pub whole: u64,
    /// Whether the server has refused a probe.
    pub is_blind: bool,
    /// Whether the replicas have confirmed the load too.
    pub is_replicated: bool,
}

#[derive(Clone, Default)]
struct Attempt {
    fate: Fate,
    /// What the step's key showed just before the step was sent.
    reading: Option<Reading>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Fate {
    #[default]
    Unsent,
    /// Refused, or sent without an answer.
    Unconfirmed,
    Applied,
    /// A `RESTORE` that the server has refused, so that the key's commands must follow.
    Declined,
}

impl Fate {
    fn is_open(self) -> bool {
        matches!(self, Self::Unsent | Self::Unconfirmed)
    }
}

impl Line for Sending<'_> {
    type Detail = StepInfo;

    fn take(&mut self, batch: &Batch<StepInfo>) -> Result<()> {
        let mut progress = vec![Attempt::default(); batch.items.len()];
        let outcome = self.apply(batch, &mut progress);
        let (mut is_whole, mut declined) = (true, Vec::new());
        for (item, Attempt { fate, .. }) in batch.items.iter().zip(progress) {
            self.count_try(item, fate);
            if fate == Fate::Declined {
                declined.push(item);
                continue;
            }
            is_whole = fate == Fate::Applied && (is_whole || item.begins_key);
            self.begun += u64::from(item.begins_key && !item.detail.deletes && fate != Fate::Unsent);
            self.whole += u64::from(item.detail.ends_key && is_whole);
        }
        outcome?;
        let (commands, filling) =
            (self.loader.commands, Filling::new(self.setup, self.setup.deployment.sharding.shards()));
        filling.relay(batch, declined, |key, outbox| commands.write(key, outbox), |batch| self.take(batch))?;
        if self.watched.elapsed() >= WATCH { self.check_masters() } else { Ok(()) }
    }

    fn finish(&mut self) -> Result<()> {
        for link in &mut self.router.links {
            self.is_replicated &= watch::check_replicas(link)?;
        }
        Ok(())
    }
}

impl<'a> Sending<'a> {
    pub fn new(router: Router<'a>, shard: usize, setup: &'a Setup, loader: &'a Loader, retries: u32) -> Self {
        Self {
            router,
            setup,
            loader,
            shard,
            tries: (0, 0),
            retries,
            watched: Instant::now(),
            begun: 0,
            whole: 0,
            is_blind: false,
            is_replicated: true,
        }
    }

    /// Fails if a server may have lost keys that it has confirmed.
    pub fn check_masters(&mut self) -> Result<()> {
        self.watched = Instant::now();
        self.router.links.iter_mut().try_for_each(watch::check_master)
    }

    fn count_try(&mut self, item: &Item<StepInfo>, fate: Fate) {
        let (tried, declined) = &mut self.tries;
        let is_try = item.is_held() && item.detail.commands == 1;
        *tried += u64::from(is_try);
        *declined += u64::from(is_try && fate == Fate::Declined);
        if *tried == TRIES_TO_JUDGE {
            self.loader.note_tries(self.shard, std::mem::take(tried), std::mem::take(declined));
        }
    }

    fn apply(&mut self, batch: &Batch<StepInfo>, progress: &mut [Attempt]) -> Result<()> {
        let mut open: Vec<_> = (0..batch.items.len()).collect();
        let mut fruitless = 0;
        while !open.is_empty() {
            if fruitless > self.retries {
                return Err(Error::server(format!("the connection to {} keeps breaking", self.router.master()))
                    .with_hint("see the server's log, and its client-query-buffer-limit"));
            }
            let before = open.len();
            self.probe(batch, &open, progress)?;
            open.retain(|&index| progress[index].fate.is_open());
            self.write(batch, &open, progress)?;
            open.retain(|&index| progress[index].fate.is_open());
            if !open.is_empty() {
                // A new connection ends the lost one, which must happen before readings are trusted.
                self.router.links.iter_mut().try_for_each(|link| link.connection().map(drop))?;
            }
            fruitless = if open.len() < before { 0 } else { fruitless + 1 };
        }
        Ok(())
    }

    /// Reads the keys of the `open` steps that need it, and gives each of those steps with its reply.
    fn read_keys(&mut self, batch: &Batch<StepInfo>, open: &[usize]) -> Result<Vec<(usize, Reply)>> {
        let (mut bytes, mut probes) = (Buffer::default(), Vec::new());
        for &index in open {
            let (item, start) = (&batch.items[index], bytes.len());
            match item.detail.effect {
                Effect::Adds(increments) => ask_for_counters(batch.key(item), increments, &batch.aside, &mut bytes),
                _ if item.detail.probe > 0 => bytes.put(&batch.bytes[item.bytes.clone()][..item.detail.probe]),
                _ => continue,
            }
            probes.push((index, start..bytes.len()));
        }
        let requests = probes.iter().map(|(index, probe)| Request {
            bytes: &bytes[probe.clone()],
            commands: 1,
            slot: batch.items[*index].slot,
            db: batch.items[*index].db,
            is_repeatable: true,
        });
        let mut replies = Vec::new();
        self.router.run(&requests.collect::<Vec<_>>(), &mut replies)?;
        Ok(probes.into_iter().map(|(index, _)| index).zip(replies).collect())
    }

    /// Finds keys that a step would fail on before they are touched, and settles steps whose reply was lost.
    fn probe(&mut self, batch: &Batch<StepInfo>, open: &[usize], progress: &mut [Attempt]) -> Result<()> {
        let output = &self.setup.output;
        for (index, reply) in self.read_keys(batch, open)? {
            let (item, progress) = (&batch.items[index], &mut progress[index]);
            let (key, step) = (batch.key(item), &item.detail);
            let reading = match reply {
                Reply::Refused(error) if error.code() != "NOPERM" => return Err(self.router.refusal(key, &error)),
                Reply::Refused(error) if self.setup.keys_may_expire() && !output.replace => {
                    return Err(self.router.refusal(key, &error).with_hint(
                        "allow the user to read the key, or add --replace; otherwise a key of another type would get the TTL",
                    ));
                }
                Reply::Done(reply) => Reading::of(step, &reply),
                _ => None,
            };
            self.is_blind |= reading.is_none();
            if progress.fate == Fate::Unconfirmed {
                let after = progress.reading.as_ref().and_then(|before| before.after(step, &batch.aside));
                progress.fate = self.settle(key, progress.reading.as_ref(), after.as_ref(), reading.as_ref())?;
            }
            if let Some(reading) = reading.as_ref().filter(|_| progress.fate != Fate::Applied) {
                let is_untouched = item.begins_key && progress.fate == Fate::Unsent;
                match step.effect {
                    // It has been created since the load looked, perhaps by a second run of the same job.
                    Effect::Appends(_) | Effect::Adds(_) if is_untouched && !output.merge && !reading.is_empty() => {
                        return Err(exists_already(&self.router, key));
                    }
                    Effect::Adds(_) if reading.after(step, &batch.aside).is_none() => {
                        return Err(self
                            .about(key, "holds a value that is not a whole number, or that the sum would overflow")
                            .with_hint("correct or delete that value"));
                    }
                    Effect::Stages(staged) | Effect::Swaps(staged) if *reading != Reading::Length(staged) => {
                        return Err(self
                            .about(key, "was evicted or changed while its new value was being built")
                            .with_hint("the old value is untouched"));
                    }
                    _ => {}
                }
            }
            progress.reading = reading;
        }
        Ok(())
    }

    /// What became of a step that is not repeatable, by what its key showed `before` it was sent, would show
    /// `after` it, and shows `now`.
    fn settle(
        &self,
        key: &[u8],
        before: Option<&Reading>,
        after: Option<&Reading>,
        now: Option<&Reading>,
    ) -> Result<Fate> {
        let may_yet_arrive = self.router.links.iter().any(|link| link.is_unsettled);
        // A step that adds nothing may still have other fields or an expiry to set, and can be repeated.
        if now.is_some() && now == before && (before == after || !may_yet_arrive) {
            Ok(Fate::Unconfirmed)
        } else if now.is_some() && now == after {
            Ok(Fate::Applied)
        } else {
            Err(self.about(
                key,
                "was being written when the connection broke, and what it holds does not show whether that write arrived",
            ))
        }
    }

    fn about(&self, key: &[u8], what: &str) -> Error {
        Error::server(format!("the key {} on {} {what}", excerpt(key), self.router.master()))
    }

    fn write(&mut self, batch: &Batch<StepInfo>, open: &[usize], progress: &mut [Attempt]) -> Result<()> {
        let requests = open.iter().map(|&index| &batch.items[index]).map(|item| Request {
            bytes: &batch.bytes[item.bytes.clone()][item.detail.probe..],
            commands: item.detail.commands,
            slot: item.slot,
            db: item.db,
            is_repeatable: item.detail.effect == Effect::Repeatable,
        });
        let mut replies = Vec::new();
        let mut outcome = self.router.run(&requests.collect::<Vec<_>>(), &mut replies);
        for (&index, reply) in open.iter().zip(replies) {
            progress[index].fate = match reply {
                Reply::Unsent => progress[index].fate,
                Reply::Done(_) => Fate::Applied,
                Reply::Lost => Fate::Unconfirmed,
                Reply::Refused(_) if batch.items[index].is_held() => Fate::Declined,
                Reply::Refused(error) => {
                    outcome = outcome.and_then(|()| Err(self.router.refusal(batch.key(&batch.items[index]), &error)));
                    Fate::Unconfirmed
                }
            };
        }
        outcome
    }
}
