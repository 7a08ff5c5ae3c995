//! Holding partitioned records within an allowance of memory.
//!
//! The first runs stay in memory. Once the allowance is nearly used, later runs collect in one of two
//! alternating batches: while one is written out, the other fills.

use super::cuts::{Giant, Partitioner};
use super::grouping::Grouping;
use super::run::{Extent, Run, Scatter};
use super::spill::Spill;
use crate::base::control::Control;
use crate::base::copy::Buffer;
use crate::base::error::Result;
use crate::base::workers::Turn;
use crate::data::record::Record;
use crate::job::resources::Resources;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

/// The bytes that a partition aims at: about what stays in a core's cache.
pub(super) const PARTITION_BYTES: u64 = 512 << 10;
const MAX_SEGMENT: u64 = 256 << 20;
/// The runs that a task may make before it must wait for its turn and hand them in.
const RUNS_HELD: usize = 4;

/// A store that is being filled by the tasks of [`Workers::run`](crate::base::workers::Workers::run).
pub struct StoreBuilder<'r> {
    resources: &'r Resources,
    cut_giants: bool,
    /// Chosen when the first run is sealed, unless it was given.
    partitioner: OnceLock<Arc<Partitioner>>,
    /// The partitions to aim at, and the lanes that they cover.
    plan: (usize, Range<u32>),
    allowance: u64,
    memory: Mutex<InMemory>,
    spill: Mutex<Spill>,
}

#[derive(Default)]
struct InMemory {
    /// Of all the records so far, wherever they are.
    whole_bytes: u64,
    kept: Vec<Run>,
    kept_bytes: u64,
    /// Whether `kept` is closed.
    overflowed: bool,
    pending: Vec<Run>,
    pending_bytes: u64,
}

impl<'r> StoreBuilder<'r> {
    /// A store with all of the allowance, for about `expected` bytes of records in these `lanes`.
    pub fn new(grouping: Grouping<'r>, lanes: Range<u32>, expected: Option<u64>) -> Self {
        let Grouping { resources, divisible: cut_giants, .. } = grouping;
        let partitions =
            expected.map_or(u64::MAX, |bytes| bytes / PARTITION_BYTES + 1).min(resources.max_partitions() as u64);
        Self {
            resources,
            cut_giants,
            partitioner: OnceLock::new(),
            plan: (partitions as usize, lanes),
            allowance: resources.allowance,
            memory: Mutex::default(),
            spill: Mutex::default(),
        }
    }

    /// A store that keeps all its records in their order of arrival.
    pub fn in_order(grouping: Grouping<'r>, allowance: u64) -> Self {
        Self::partitioned(grouping, Partitioner::single().into(), allowance)
    }

    pub(super) fn partitioned(grouping: Grouping<'r>, partitioner: Arc<Partitioner>, allowance: u64) -> Self {
        Self { partitioner: partitioner.into(), allowance, ..Self::new(grouping, 0..1, None) }
    }

    /// Bytes of records in the tasks that have ended.
    pub fn bytes(&self) -> u64 {
        self.memory.lock().unwrap().whole_bytes
    }

    /// One thread's way in.
    pub fn feed(&self) -> Feed<'_> {
        Feed { store: self, unit: self.resources.unit, scatter: Scatter::new(self.resources.unit), held: Vec::new() }
    }

    /// Adds runs in the caller's turn. `in_order` is called once their order is settled.
    fn add(&self, runs: impl Iterator<Item = Run>, in_order: impl FnOnce()) -> Result<()> {
        let segment = (self.allowance / 4).min(MAX_SEGMENT);
        let mut memory = self.memory.lock().unwrap();
        for run in runs {
            memory.whole_bytes += u64::from(run.bounds[run.bounds.len() - 1]);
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

        let partitioner = self.partitioner.into_inner().unwrap_or_else(|| Partitioner::single().into());
        let mut sizes = vec![0; partitioner.partitions()];
        for run in &runs {
            sizes
                .iter_mut()
                .zip(run.bounds.windows(2))
                .for_each(|(size, bounds)| *size += u64::from(bounds[1] - bounds[0]));
        }
        let spare = self.allowance.saturating_sub(runs.iter().map(Run::resident).sum());
        Ok(Store { runs, partitioner, sizes, spare })
    }
}

/// One thread's way into a [`StoreBuilder`]. Records end up in the order of their tasks.
pub struct Feed<'s> {
    store: &'s StoreBuilder<'s>,
    unit: usize,
    scatter: Scatter,
    held: Vec<Run>,
}

impl Feed<'_> {
    /// Adds the whole records that `put` appends.
    #[inline(always)]
    pub fn push(&mut self, put: impl FnOnce(&mut Buffer), turn: &Turn<'_>) -> Result<()> {
        put(&mut self.scatter.staged);
        if self.scatter.staged.len() >= self.unit { self.make_room(turn) } else { Ok(()) }
    }

    fn seal(&mut self) -> Result<()> {
        let (staged, (partitions, lanes)) = (&self.scatter.staged, &self.store.plan);
        if !staged.is_empty() {
            let suiting = || Partitioner::suiting(staged, *partitions, lanes.clone(), self.store.cut_giants).into();
            let partitioner = self.store.partitioner.get_or_init(suiting);
            self.held.push(self.scatter.seal(partitioner)?);
        }
        Ok(())
    }

    #[cold]
    fn make_room(&mut self, turn: &Turn<'_>) -> Result<()> {
        self.seal()?;
        if self.held.len() < RUNS_HELD {
            return Ok(());
        }
        turn.wait()?;
        self.store.add(self.held.drain(..), || ())
    }

    /// Ends a task: waits for its turn, calls `in_turn`, and hands in the task's records.
    pub fn end_task(&mut self, turn: &Turn<'_>, in_turn: impl FnOnce() -> Result<()>) -> Result<()> {
        self.seal()?;
        turn.wait()?;
        in_turn()?;
        self.store.add(self.held.drain(..), || turn.pass())
    }
}

/// Partitioned records, in memory and on disk.
pub struct Store {
    runs: Vec<Run>,
    pub(super) partitioner: Arc<Partitioner>,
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

    /// Calls `each` for every record, in an order that keeps each field's records as they arrived.
    #[inline(always)]
    pub fn each(&self, control: &Control, each: impl FnMut(Record<'_>) -> Result<()>) -> Result<()> {
        self.extent(0..self.sizes.len()).each(control, each)
    }

    pub(super) fn giants(&self) -> &[Giant] {
        self.partitioner.giants()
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
