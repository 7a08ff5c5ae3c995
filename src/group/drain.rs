//! Handing every key of a store to a [`Consumer`].

use super::cuts::Giant;
use super::giant::{Settled, settle};
use super::grouping::Grouping;
use super::sorter::{Sorted, Sorter};
use super::split::split;
use super::store::{PARTITION_BYTES, Store};
use crate::base::control::Control;
use crate::base::error::Result;
use crate::base::workers::Turn;
use crate::data::action::{Action, Fold, Folds};
use crate::data::consumer::Consumer;
use crate::data::key::{Entries, Key};
use crate::data::shape::Shape;
use crate::job::expiry::Expiry;
use crate::shard::Lanes;
use std::ops::Range;

/// What a consumer has been given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub keys: u64,
    /// Distinct entries over all keys.
    pub entries: u64,
    /// Keys that were given apart because their time had passed, and their entries.
    pub expired: u64,
    pub expired_entries: u64,
    /// Of the entries of both kinds of key, those that writes were [merged](Action::merges) into, or that come
    /// from a dump.
    pub merged_entries: u64,
    /// Keys of dumps that gave way to another of their name.
    pub replaced: u64,
}

impl std::ops::AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.keys += other.keys;
        self.entries += other.entries;
        self.expired += other.expired;
        self.expired_entries += other.expired_entries;
        self.merged_entries += other.merged_entries;
        self.replaced += other.replaced;
    }
}

/// Returns each thread's state as the consumer left it. A store can be drained again.
///
/// Without the job's `expiry` this is a step on the way: keys come with their own expiry only, even if that
/// has passed, and there is no progress to show.
pub fn drain<C: Consumer>(
    grouping: Grouping<'_>,
    store: &Store,
    lanes: &Lanes,
    expiry: Option<&Expiry>,
    consumer: &C,
) -> Result<(Totals, Vec<C::State>)> {
    let output = || Output { totals: Totals::default(), state: consumer.state() };
    let threads = grouping.resources.workers.states(|| Thread { sorter: Sorter::default(), output: output() });
    let control = &grouping.resources.workers.control;
    let mut drain = Drain { grouping, to: Destination { consumer, db: grouping.db, lanes, expiry, control }, threads };
    drain.store(store)?;
    let mut totals = Totals::default();
    drain.threads.iter().for_each(|thread| totals += thread.output.totals);
    Ok((totals, drain.threads.into_iter().map(|thread| thread.output.state).collect()))
}

struct Thread<S> {
    sorter: Sorter,
    output: Output<S>,
}

/// What one thread has given to the consumer, and the consumer's state for that thread.
struct Output<S> {
    totals: Totals,
    state: S,
}

/// Where keys go, and what they need on the way.
struct Destination<'a, C> {
    consumer: &'a C,
    db: u32,
    lanes: &'a Lanes,
    expiry: Option<&'a Expiry>,
    control: &'a Control,
}

impl<C: Consumer> Destination<'_, C> {
    #[inline(always)]
    fn give(&self, output: &mut Output<C::State>, sorted: Sorted<'_>, turn: &Turn<'_>) -> Result<()> {
        let Sorted { lane, name, mut expiry, shape, folds, entries } = sorted;
        if folds != Folds::of(Fold::Last) {
            output.totals.merged_entries += merged_entries(shape, folds, entries)?;
        }
        let ((shard, slot), db) = (self.lanes.place(lane), self.db);
        if let Some(job) = self.expiry {
            let is_over = expiry.is_some_and(|expiry| expiry.is_over(job.started));
            expiry = job.lifetime_of(name, expiry);
            if is_over {
                output.totals.expired += 1;
                output.totals.expired_entries += shape.entries;
                let key = Key { name, shard, slot, db, expiry, shape, folds, entries, extras: None };
                return self.consumer.take_expired(&mut output.state, &key, turn);
            }
        }
        output.totals.keys += 1;
        output.totals.entries += shape.entries;
        let key = Key { name, shard, slot, db, expiry, shape, folds, entries, extras: None };
        self.consumer.take(&mut output.state, &key, turn)
    }

    fn end_task(&self, output: &mut Output<C::State>, bytes: u64, turn: &Turn<'_>) -> Result<()> {
        if self.expiry.is_some() {
            self.control.advance(bytes);
        }
        self.consumer.end_task(&mut output.state, turn)
    }
}

#[inline(never)]
fn merged_entries(shape: &Shape, folds: Folds, entries: Entries<'_>) -> Result<u64> {
    let merges = |fold| Action::new(shape.value_type, fold).merges();
    let Some(fold) = [Fold::Sum, Fold::Append, Fold::Greatest].into_iter().find(|&it| folds.contains(it) && merges(it))
    else {
        return Ok(0);
    };
    if folds == Folds::of(fold) {
        return Ok(shape.entries);
    }
    let mut merged = 0;
    entries.each(|fold, _| {
        merged += u64::from(merges(fold));
        Ok(())
    })?;
    Ok(merged)
}

struct Drain<'a, C: Consumer> {
    grouping: Grouping<'a>,
    to: Destination<'a, C>,
    threads: Vec<Thread<C::State>>,
}

/// Neighbouring partitions that hold whole keys.
struct Task<'a> {
    partitions: Range<usize>,
    bytes: u64,
    /// The key that began the task, if that is a giant. A task too large to sort has no other.
    giant: Option<&'a Giant>,
}

/// Joins partitions up to `target` bytes, and a giant's whatever their size.
fn plan_tasks(store: &Store, target: u64) -> Vec<Task<'_>> {
    let (mut tasks, mut giants, mut next) = (Vec::<Task<'_>>::new(), store.giants().iter().peekable(), 0);
    while next < store.sizes.len() {
        let giant = giants.next_if(|giant| giant.partitions.start == next);
        let partitions = giant.map_or(next..next + 1, |giant| giant.partitions.clone());
        let bytes = store.sizes[partitions.clone()].iter().sum();
        next = partitions.end;
        match tasks.last_mut() {
            _ if bytes == 0 => {}
            Some(task) if task.bytes + bytes <= target => {
                task.partitions.end = partitions.end;
                task.bytes += bytes;
            }
            _ => tasks.push(Task { partitions, bytes, giant }),
        }
    }
    tasks
}

impl<C: Consumer> Drain<'_, C> {
    fn store(&mut self, store: &Store) -> Result<()> {
        let piece = self.grouping.resources.piece();
        let mut tasks = plan_tasks(store, PARTITION_BYTES.min(piece));
        if !C::ORDERED {
            tasks.sort_by_key(|task| task.partitions.start.reverse_bits());
        }
        tasks.chunk_by(|a, b| a.bytes <= piece && b.bytes <= piece).try_for_each(|tasks| match tasks {
            [task] if task.bytes > piece => {
                // What follows needs the memory that the sorters hold.
                self.threads.iter_mut().for_each(|thread| thread.sorter = Sorter::default());
                match task.giant {
                    Some(giant) => self.giant(store, giant, task.bytes),
                    None => self.store(&split(self.grouping, &store.extent(task.partitions.clone()), store.spare)?),
                }
            }
            _ => self.tasks(store, tasks),
        })
    }

    fn tasks(&mut self, store: &Store, tasks: &[Task<'_>]) -> Result<()> {
        let Self { grouping: Grouping { resources, rules, .. }, ref to, .. } = *self;
        resources.workers.run(tasks.iter().map(Ok), &mut self.threads, |Thread { sorter, output }, task, turn| {
            sorter.each_key(
                &store.extent(task.partitions.clone()),
                &rules,
                #[inline(always)]
                |sorted| to.give(output, sorted, turn),
            )?;
            to.end_task(output, task.bytes, turn)
        })
    }

    fn giant(&mut self, store: &Store, giant: &Giant, bytes: u64) -> Result<()> {
        let Self { grouping, ref to, .. } = *self;
        let (workers, settled) = (&grouping.resources.workers, settle(grouping, giant, store)?);
        workers.run([Ok(())].into_iter(), &mut self.threads[..1], |Thread { output, .. }, (), turn| {
            if let Some(settled @ Settled { expiry, shape, folds, .. }) = &settled {
                let (lane, name, entries) = (giant.lane, &giant.name, Entries::Elsewhere(settled));
                to.give(output, Sorted { lane, name, expiry: *expiry, shape, folds: *folds, entries }, turn)?;
            }
            to.end_task(output, bytes, turn)
        })
    }
}
