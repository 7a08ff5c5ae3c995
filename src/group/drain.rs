//! Handing every key of a store to a [`Consumer`].

use super::sorter::Sorter;
use super::split::split;
use super::store::Store;
use super::{Consumer, Entries, Group, giant};
use crate::error::Result;
use crate::resources::Resources;
use crate::shard::Lanes;
use std::ops::Range;

/// Small partitions are joined up to this many bytes: about what stays in a core's cache.
pub const TASK_BYTES: u64 = 512 << 10;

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
    drain.partitions(store, 0..store.sizes.len())?;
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

struct Task {
    partitions: Range<usize>,
    bytes: u64,
}

impl<C: Consumer> Drain<'_, C> {
    /// Drains partitions that hold whole keys.
    fn partitions(&mut self, store: &Store, partitions: Range<usize>) -> Result<()> {
        let piece = self.resources.piece();
        let mut tasks: Vec<Task> = Vec::new();
        for partition in partitions.filter(|&partition| store.sizes[partition] > 0) {
            let bytes = store.sizes[partition];
            match tasks.last_mut() {
                Some(task) if task.bytes + bytes <= TASK_BYTES.min(piece) => {
                    task.partitions.end = partition + 1;
                    task.bytes += bytes;
                }
                _ => tasks.push(Task { partitions: partition..partition + 1, bytes }),
            }
        }
        if !C::ORDERED {
            tasks.sort_by_key(|task| task.partitions.start.reverse_bits());
        }
        tasks.chunk_by(|a, b| a.bytes <= piece && b.bytes <= piece).try_for_each(|tasks| match tasks {
            [task] if task.bytes > piece => self.large_partition(store, task),
            _ => self.tasks(store, tasks),
        })
    }

    fn tasks(&mut self, store: &Store, tasks: &[Task]) -> Result<()> {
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
                            &Group { key: sorted.key, shard, slot, shape: sorted.shape, entries },
                            turn,
                        )
                    },
                )?;
                resources.workers.control.advance(task.bytes);
                consumer.end_task(state, turn)
            },
        )
    }

    fn large_partition(&mut self, store: &Store, task: &Task) -> Result<()> {
        let Self { resources, lanes, consumer, .. } = *self;
        // Splitting needs the memory that the sorters hold.
        self.threads.iter_mut().for_each(|thread| thread.sorter = Sorter::default());
        let split = split(resources, &store.extent(task.partitions.clone()), store.spare)?;
        let mut next = 0;
        for giant in &split.giants {
            self.partitions(&split.store, next..giant.partitions.start)?;
            next = giant.partitions.end;

            let (shape, settled) = giant::settle(resources, giant, &split.store)?;
            let (shard, slot) = lanes.place(giant.lane);
            let entries = Entries::Stored { extent: &settled.extent(0..1), control: &resources.workers.control };
            let group = Group { key: &giant.key, shard, slot, shape: &shape, entries };
            resources.workers.run(
                [Ok(())].into_iter(),
                &mut self.threads[..1],
                |Thread { totals, state, .. }, (), turn| {
                    totals.keys += 1;
                    totals.entries += shape.entries;
                    consumer.group(state, &group, turn)?;
                    consumer.end_task(state, turn)
                },
            )?;
            resources.workers.control.advance(split.store.sizes[giant.partitions.clone()].iter().sum());
        }
        self.partitions(&split.store, next..split.store.sizes.len())
    }
}
