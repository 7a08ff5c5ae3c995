//! From keys on every thread to batches of requests on one thread for each master.

use super::batch::{Batch, Filling, Outbox};
use super::connection::pause;
use super::held::Place;
use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::base::units::Count;
use crate::base::workers::Turn;
use crate::data::consumer::Consumer;
use crate::data::key::Key;
use crate::pipeline::{Dataset, Setup};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Condvar, Mutex, OnceLock};
use std::time::{Duration, Instant};

/// With `--rate`, batches a second.
const PACE: u64 = 50;
/// The most batches that are kept for their buffers, since fresh pages cost more than filling them.
const SPARE_BATCHES: usize = 4;

/// The work of one master's thread.
pub trait Line: Send {
    type Detail: Send;

    /// Not called again after any line has failed.
    fn take(&mut self, batch: &Batch<Self::Detail>) -> Result<()>;

    /// Called after the last batch, unless a line has failed.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Calls `encode` for every key, and gives what it puts out to a line of the key's shard. `lines` has one for
/// each shard, in order, and may then have further such rounds. All of a key goes to one line.
pub fn dispatch<L: Line>(
    dataset: &Dataset<'_>,
    stage: &'static str,
    rate: Option<Count>,
    lines: &mut [L],
    encode: impl Fn(&Key<'_>, &mut Outbox<'_, L::Detail>) -> Result<()> + Sync,
) -> Result<()> {
    dispatch_with_expired(dataset, stage, rate, lines, encode, |_, _| Ok(()))
}

/// The same, and calls `encode_expired` for every key that the job leaves out because its time has passed.
pub fn dispatch_with_expired<L: Line>(
    dataset: &Dataset<'_>,
    stage: &'static str,
    rate: Option<Count>,
    lines: &mut [L],
    encode: impl Fn(&Key<'_>, &mut Outbox<'_, L::Detail>) -> Result<()> + Sync,
    encode_expired: impl Fn(&Key<'_>, &mut Outbox<'_, L::Detail>) -> Result<()> + Sync,
) -> Result<()> {
    feed(dataset.setup, rate, lines, |queues| {
        dataset.drain(stage, &Feeder::new(queues, encode, &encode_expired)).map(drop)
    })
}

/// Runs each line on a thread of its own, until it has taken all that `produce` posts.
pub fn feed<L: Line, R>(
    setup: &Setup,
    rate: Option<Count>,
    lines: &mut [L],
    produce: impl FnOnce(&Queues<'_, L::Detail>) -> Result<R>,
) -> Result<R> {
    let mut filling = Filling::new(setup, lines.len());
    filling.entries = rate.map_or(u64::MAX, |rate| rate.0 / PACE);
    let shared = Shared {
        control: setup.control(),
        room: Filling::room(setup),
        batch_cost: filling.cost,
        rate: rate.map(|rate| rate.0),
        in_flight: Mutex::new(0),
        released: Condvar::new(),
        spare: Mutex::default(),
        next_turn: Mutex::new(Instant::now()),
        failure: OnceLock::new(),
    };
    let produced = std::thread::scope(|scope| {
        let start = |line| {
            let ((queue, batches), shared) = (mpsc::channel(), &shared);
            let thread = std::thread::Builder::new().spawn_scoped(scope, move || shared.serve(line, batches));
            thread.map(|_| queue).map_err(|cause| Error::job(format!("cannot start a thread for each master: {cause}")))
        };
        let shards = setup.deployment.sharding.shards();
        let mut queues = Queues { shared: &shared, filling, senders: Vec::new(), shards, turn: AtomicUsize::new(0) };
        let started = lines.iter_mut().try_for_each(|line| start(line).map(|queue| queues.senders.push(queue)));
        started.and_then(|()| produce(&queues)).inspect_err(|error| shared.note(Err(error.clone())))
    });
    shared.check().and(produced)
}

struct Shared<'a, T> {
    control: &'a Control,
    room: usize,
    batch_cost: usize,
    rate: Option<u64>,
    in_flight: Mutex<usize>,
    released: Condvar,
    spare: Mutex<Vec<Batch<T>>>,
    /// When `--rate` lets the next batch go.
    next_turn: Mutex<Instant>,
    failure: OnceLock<Error>,
}

/// A batch that holds its share of the room until it is dropped.
struct Queued<'a, T> {
    batch: Batch<T>,
    shared: &'a Shared<'a, T>,
}

impl<T> Drop for Queued<'_, T> {
    fn drop(&mut self) {
        let (shared, cost) = (self.shared, self.batch.cost());
        self.batch.clear();
        let mut spare = shared.spare.lock().unwrap();
        if spare.len() < SPARE_BATCHES && cost <= 2 * shared.batch_cost {
            spare.push(std::mem::take(&mut self.batch));
        }
        drop(spare);
        *shared.in_flight.lock().unwrap() -= cost;
        shared.released.notify_all();
    }
}

impl<T> Shared<'_, T> {
    fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    fn note(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.failure.get_or_init(|| error);
        }
    }

    fn serve(&self, line: &mut impl Line<Detail = T>, batches: Receiver<Queued<'_, T>>) {
        for queued in batches {
            let batch = &queued.batch;
            self.note(self.check().and_then(|()| self.pace(batch.entries)).and_then(|()| line.take(batch)));
        }
        self.note(self.check().and_then(|()| line.finish()));
    }

    fn pace(&self, entries: u64) -> Result<()> {
        let Some(rate) = self.rate else { return Ok(()) };
        let wait = take_turn(&mut self.next_turn.lock().unwrap(), Instant::now(), entries, rate);
        pause(wait, self.control)
    }
}

/// How long a batch of `entries` has to wait. Time in which nothing was sent is not made up for.
fn take_turn(next_turn: &mut Instant, now: Instant, entries: u64, rate: u64) -> Duration {
    let turn = now.max(*next_turn);
    *next_turn = turn + Duration::from_secs_f64(entries as f64 / rate as f64);
    turn - now
}

/// The way to each line.
pub struct Queues<'a, T> {
    shared: &'a Shared<'a, T>,
    pub filling: Filling<'a>,
    senders: Vec<Sender<Queued<'a, T>>>,
    shards: usize,
    /// Counts batches, so that the lines of one shard take turns.
    turn: AtomicUsize,
}

impl<T> Queues<'_, T> {
    /// Hands the batch to a line, once there is room for it, and leaves an empty one in its place.
    pub fn post(&self, line: usize, batch: &mut Batch<T>) -> Result<()> {
        let shared = self.shared;
        shared.check()?;
        if batch.items.is_empty() {
            return Ok(());
        }
        let cost = batch.cost();
        let is_full = |in_flight: &mut usize| *in_flight > 0 && *in_flight + cost > shared.room;
        *shared.released.wait_while(shared.in_flight.lock().unwrap(), is_full).unwrap() += cost;
        let batch = std::mem::replace(batch, shared.spare.lock().unwrap().pop().unwrap_or_default());
        self.senders[line].send(Queued { batch, shared }).map_err(|_| Error::server("a master's thread has ended"))
    }
}

/// The consumer behind [`dispatch_with_expired`], for a pass that has another beside it.
pub struct Feeder<'a, 'q, T, F> {
    queues: &'a Queues<'q, T>,
    encode: F,
    encode_expired: &'a Encode<'a, T>,
}

type Encode<'a, T> = dyn Fn(&Key<'_>, &mut Outbox<'_, T>) -> Result<()> + Sync + 'a;

/// The batch that a thread is filling.
pub struct Open<T> {
    batch: Batch<T>,
    shard: usize,
    line: usize,
}

impl<'a, 'q, T, F> Feeder<'a, 'q, T, F> {
    pub fn new(queues: &'a Queues<'q, T>, encode: F, encode_expired: &'a Encode<'a, T>) -> Self {
        Self { queues, encode, encode_expired }
    }

    #[inline(always)]
    fn put(
        &self,
        open: &mut Open<T>,
        key: &Key<'_>,
        encode: impl FnOnce(&Key<'_>, &mut Outbox<'_, T>) -> Result<()>,
    ) -> Result<()> {
        let queues = self.queues;
        if key.shard != open.shard {
            queues.post(open.line, &mut open.batch)?;
        }
        if open.batch.items.is_empty() {
            let round = queues.turn.fetch_add(1, Relaxed) % (queues.senders.len() / queues.shards);
            (open.shard, open.line) = (key.shard, round * queues.shards + key.shard);
        }
        let Open { batch, line, .. } = open;
        encode(key, &mut queues.filling.outbox(batch, Place::of(key), &mut |batch| queues.post(*line, batch)))
    }
}

impl<T: Send, F: Fn(&Key<'_>, &mut Outbox<'_, T>) -> Result<()> + Sync> Consumer for Feeder<'_, '_, T, F> {
    type State = Open<T>;

    const ORDERED: bool = false;

    fn state(&self) -> Open<T> {
        Open { batch: Batch::default(), shard: 0, line: 0 }
    }

    fn take(&self, open: &mut Open<T>, key: &Key<'_>, _: &Turn<'_>) -> Result<()> {
        self.put(open, key, &self.encode)
    }

    fn take_expired(&self, open: &mut Open<T>, key: &Key<'_>, _: &Turn<'_>) -> Result<()> {
        self.put(open, key, self.encode_expired)
    }

    fn end_task(&self, open: &mut Open<T>, _: &Turn<'_>) -> Result<()> {
        self.queues.post(open.line, &mut open.batch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_batch_waits_for_the_share_of_those_before_it() {
        let start = Instant::now();
        let mut next_turn = start;
        let waits = [(0, 500), (100, 250), (100, 250), (9000, 500), (9000, 1)].map(|(millis, entries)| {
            take_turn(&mut next_turn, start + Duration::from_millis(millis), entries, 1000).as_millis()
        });
        assert_eq!(waits, [0, 400, 650, 0, 500]);
    }
}
