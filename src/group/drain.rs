//! Handing every key of a store to a [`Consumer`].

use super::cuts::Giant;
use super::sorter::Sorter;
use super::split::split;
use super::store::{PARTITION_BYTES, Store};
use super::{Consumer, Entries, Group, giant};
use crate::base::error::Result;
use crate::job::resources::Resources;
use crate::shard::Lanes;
use std::ops::Range;

/// What a consumer has been given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub keys: u64,
    /// Distinct entries over all keys.
    pub entries: u64,
}

/// Returns each thread's state as the consumer left it. A store can be drained again.
pub fn drain<C: Consumer>(
    resources: &Resources,
    store: &Store,
    lanes: &Lanes,
    consumer: &C,
) -> Result<(Totals, Vec<C::State>)> {
    let threads = resources.workers.states(|| Thread {
        sorter: Sorter::default(),
        totals: Totals::default(),
        state: consumer.state(),
    });
    let mut drain = Drain { resources, lanes, consumer, threads };
    drain.store(store)?;
    let sum = |count: fn(&Totals) -> u64| drain.threads.iter().map(|thread| count(&thread.totals)).sum();
    let totals = Totals { keys: sum(|totals| totals.keys), entries: sum(|totals| totals.entries) };
    Ok((totals, drain.threads.into_iter().map(|thread| thread.state).collect()))
}

struct Thread<S> {
    sorter: Sorter,
    totals: Totals,
    state: S,
}

struct Drain<'a, C: Consumer> {
    resources: &'a Resources,
    lanes: &'a Lanes,
    consumer: &'a C,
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
        let piece = self.resources.piece();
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
                    None => self.store(&split(self.resources, &store.extent(task.partitions.clone()), store.spare)?),
                }
            }
            _ => self.tasks(store, tasks),
        })
    }

    fn tasks(&mut self, store: &Store, tasks: &[Task<'_>]) -> Result<()> {
        let Self { resources, lanes, consumer, .. } = *self;
        resources.workers.run(
            tasks.iter().map(Ok),
            &mut self.threads,
            |Thread { sorter, totals, state }, task, turn| {
                sorter.each_key(
                    &store.extent(task.partitions.clone()),
                    #[inline(always)]
                    |sorted| {
                        totals.keys += 1;
                        totals.entries += sorted.shape.entries;
                        let (shard, slot) = lanes.place(sorted.lane);
                        let entries = Entries::Sorted { data: sorted.data, form: sorted.form, places: sorted.places };
                        consumer.group(
                            state,
                            &Group {
                                key: sorted.key,
                                shard,
                                slot,
                                shape: sorted.shape,
                                is_alike: sorted.is_alike,
                                entries,
                            },
                            turn,
                        )
                    },
                )?;
                resources.workers.control.advance(task.bytes);
                consumer.end_task(state, turn)
            },
        )
    }

    fn giant(&mut self, store: &Store, giant: &Giant, bytes: u64) -> Result<()> {
        let Self { resources, lanes, consumer, .. } = *self;
        let (shape, settled) = giant::settle(resources, giant, store)?;
        let (shard, slot) = lanes.place(giant.lane);
        let entries = Entries::Stored { extent: &settled.extent(0..1), control: &resources.workers.control };
        let group = Group { key: &giant.key, shard, slot, shape: &shape, is_alike: false, entries };
        resources.workers.run([Ok(())].into_iter(), &mut self.threads[..1], |Thread { totals, state, .. }, (), turn| {
            totals.keys += 1;
            totals.entries += shape.entries;
            consumer.group(state, &group, turn)?;
            resources.workers.control.advance(bytes);
            consumer.end_task(state, turn)
        })
    }
}
