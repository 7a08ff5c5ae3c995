//! Holding partitioned records within an allowance of memory.
//!
//! The first runs stay in memory. Once the allowance is nearly used, later runs collect in one of two
//! alternating batches: while one is written out, the other fills.

use super::run::{Extent, Run, Scatter};
use super::spill::Spill;
use crate::error::Result;
use crate::record::Record;
use crate::resources::Resources;
use crate::workers::Turn;
use std::ops::Range;
use std::sync::Mutex;

const MAX_SEGMENT: u64 = 256 << 20;
/// The runs that a task may make before it must wait for its turn and hand them in.
const RUNS_HELD: usize = 4;

/// A store that is being filled by the tasks of [`Workers::run`](crate::workers::Workers::run).
pub struct Filling<'r> {
    resources: &'r Resources,
    partitions: usize,
    allowance: u64,
    memory: Mutex<InMemory>,
    spill: Mutex<Spill>,
}

#[derive(Default)]
struct InMemory {
    kept: Vec<Run>,
    kept_bytes: u64,
    /// Whether `kept` is closed.
    overflowed: bool,
    pending: Vec<Run>,
    pending_bytes: u64,
}

impl<'r> Filling<'r> {
    pub fn new(resources: &'r Resources, partitions: usize, allowance: u64) -> Self {
        Self { resources, partitions, allowance, memory: Mutex::default(), spill: Mutex::default() }
    }

    /// One thread's way in.
    pub fn feed(&self) -> Feed<'_> {
        Feed { store: self, scatter: Scatter::new(self.partitions, self.resources.unit), held: Vec::new() }
    }

    /// Adds runs in the caller's turn. `in_order` is called once their order is settled.
    fn add(&self, runs: impl Iterator<Item = Run>, in_order: impl FnOnce()) -> Result<()> {
        let segment = (self.allowance / 4).min(MAX_SEGMENT);
        let mut memory = self.memory.lock().unwrap();
        for run in runs {
            memory.overflowed |= memory.kept_bytes + run.resident() > self.allowance - 2 * segment;
            if memory.overflowed {
                memory.pending_bytes += run.resident();
                memory.pending.push(run);
            } else {
                memory.kept_bytes += run.resident();
                memory.kept.push(run);
            }
        }
        if memory.pending_bytes < segment {
            return Ok(());
        }
        let batch = std::mem::take(&mut memory.pending);
        memory.pending_bytes = 0;
        drop(memory);
        let mut spill = self.spill.lock().unwrap();
        in_order();
        self.write(&mut spill, &batch)
    }

    fn write(&self, spill: &mut Spill, runs: &[Run]) -> Result<()> {
        spill.append(runs, &self.resources.temp_dir, self.resources.unit / 8)
    }

    pub fn finish(self) -> Result<Store> {
        let memory = std::mem::take(&mut *self.memory.lock().unwrap());
        let mut spill = std::mem::take(&mut *self.spill.lock().unwrap());
        self.write(&mut spill, &memory.pending)?;
        let mut runs = memory.kept;
        runs.append(&mut spill.segments);

        let mut sizes = vec![0; self.partitions];
        for run in &runs {
            sizes
                .iter_mut()
                .zip(run.bounds.windows(2))
                .for_each(|(size, bounds)| *size += u64::from(bounds[1] - bounds[0]));
        }
        let spare = self.allowance.saturating_sub(runs.iter().map(Run::resident).sum());
        Ok(Store { runs, sizes, spare })
    }
}

/// One thread's way into a [`Filling`]. Records end up in the order of their tasks.
pub struct Feed<'s> {
    store: &'s Filling<'s>,
    scatter: Scatter,
    held: Vec<Run>,
}

impl Feed<'_> {
    #[inline(always)]
    pub fn push(&mut self, partition: usize, record: &Record<'_>, turn: &Turn<'_>) -> Result<()> {
        self.scatter.push(partition, record);
        if self.scatter.is_full() { self.make_room(turn) } else { Ok(()) }
    }

    /// As [`push`](Self::push) for whole rows, whose records `pack` writes. See [`Scatter::push_rows`].
    pub fn push_rows(
        &mut self,
        sizes: &[usize],
        partitions: &[u32],
        pack: impl FnOnce(&mut [u8]),
        turn: &Turn<'_>,
    ) -> Result<()> {
        pack(self.scatter.push_rows(sizes, partitions));
        if self.scatter.is_full() { self.make_room(turn) } else { Ok(()) }
    }

    #[cold]
    fn make_room(&mut self, turn: &Turn<'_>) -> Result<()> {
        self.held.extend(self.scatter.seal()?);
        if self.held.len() < RUNS_HELD {
            return Ok(());
        }
        turn.wait()?;
        self.store.add(self.held.drain(..), || ())
    }

    /// Ends a task: waits for its turn, calls `in_turn`, and hands in the task's records.
    pub fn end_task(&mut self, turn: &Turn<'_>, in_turn: impl FnOnce() -> Result<()>) -> Result<()> {
        self.held.extend(self.scatter.seal()?);
        turn.wait()?;
        in_turn()?;
        self.store.add(self.held.drain(..), || turn.pass())
    }
}

/// Partitioned records, in memory and on disk.
pub struct Store {
    runs: Vec<Run>,
    /// Bytes in each partition.
    pub(super) sizes: Vec<u64>,
    /// What is left of the allowance.
    pub(super) spare: u64,
}

impl Store {
    /// Bytes of records in all.
    pub fn bytes(&self) -> u64 {
        self.sizes.iter().sum()
    }

    /// One extent for each of these partitions.
    pub(super) fn extents(&self, partitions: Range<usize>) -> Vec<Extent<'_>> {
        partitions.map(|partition| self.extent(partition..partition + 1)).collect()
    }

    /// One extent for all of these partitions.
    pub(super) fn extent(&self, partitions: Range<usize>) -> Extent<'_> {
        Extent(self.runs.iter().flat_map(|run| run.slices(partitions.clone())).collect())
    }
}
