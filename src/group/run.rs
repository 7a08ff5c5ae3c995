//! Runs: consecutive records, reordered by partition and otherwise left in their order of arrival.
//!
//! Reading one partition's slice of each run in turn therefore restores the input's order, which is
//! how the last value wins without sequence numbers.

use super::arena::{Arena, Block};
use super::common::CommonBytes;
use super::cuts::Partitioner;
use super::sort::sizes_to_starts;
use crate::base::control::Control;
use crate::base::copy::{Buffer, copy, prefetch};
use crate::base::error::Result;
use crate::base::scratch::ScratchFile;
use crate::data::record::{Header, Record};
use std::ops::Range;
use std::sync::Arc;

pub(super) struct Run {
    /// Where each partition starts, and then where the last one ends, in bytes of whole records.
    pub(super) bounds: Vec<u32>,
    /// Further record boundaries, which keep the slices of a long spilled partition short.
    pub(super) cuts: Vec<u32>,
    pub(super) home: Home,
}

pub(super) enum Home {
    Memory(Block, Option<CommonBytes>),
    Disk { file: Arc<ScratchFile>, offset: u64 },
}

impl Run {
    /// Bytes of memory that the run counts for. That is at least half of its whole records, however little
    /// is left of them without their common bytes: lists of slices and spilled segments grow with the whole.
    pub(super) fn resident(&self) -> u64 {
        let whole = self.bounds[self.bounds.len() - 1] as usize;
        let records = match &self.home {
            Home::Memory(block, _) => block.bytes().len().max(whole / 2),
            Home::Disk { .. } => 0,
        };
        // Each small file makes a run, and the list of them grows by doubling.
        (records + size_of_val(&self.bounds[..]) + 2 * size_of::<Self>()) as u64
    }

    pub(super) fn slices(&self, partitions: Range<usize>) -> impl Iterator<Item = Slice<'_>> {
        let (mut start, end) = (self.bounds[partitions.start], self.bounds[partitions.end]);
        let inside = self.cuts.partition_point(|&cut| cut <= start)..self.cuts.partition_point(|&cut| cut < end);
        let ends = self.cuts.get(inside).unwrap_or_default().iter().copied().chain((start < end).then_some(end));
        ends.map(move |end| Slice { home: &self.home, start: std::mem::replace(&mut start, end), end })
    }
}

/// Whole records that lie together in a run.
#[derive(Clone, Copy)]
pub(super) struct Slice<'a> {
    home: &'a Home,
    start: u32,
    end: u32,
}

impl Slice<'_> {
    fn len(&self) -> u64 {
        (self.end - self.start).into()
    }

    /// What memory holds of these records: nothing, if they are on disk.
    fn in_memory(&self) -> &[u8] {
        match self.home {
            Home::Memory(block, None) => &block.bytes()[self.start as usize..self.end as usize],
            Home::Memory(block, Some(common)) => {
                let at = |offset: u32| (offset / common.whole_size() as u32) as usize * common.kept_size();
                &block.bytes()[at(self.start)..at(self.end)]
            }
            Home::Disk { .. } => &[],
        }
    }

    pub fn append_to(&self, buffer: &mut Buffer) -> Result<()> {
        match self.home {
            Home::Memory(_, None) => buffer.put(self.in_memory()),
            Home::Memory(_, Some(common)) => common.restore(self.in_memory(), buffer),
            Home::Disk { file, offset } => {
                file.read(buffer.extend(self.len() as usize), offset + u64::from(self.start))?
            }
        }
        Ok(())
    }
}

/// Stored records, in an order that keeps each key's records as they arrived.
#[derive(Clone, Default)]
pub(super) struct Extent<'a>(pub Vec<Slice<'a>>);

impl<'a> Extent<'a> {
    pub fn bytes(&self) -> u64 {
        self.0.iter().map(Slice::len).sum()
    }

    /// Calls `each` with the records of every slice, first to last or last to first.
    pub fn each_slice(
        &self,
        control: &Control,
        backwards: bool,
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut data = Buffer::default();
        (0..self.0.len()).try_for_each(|index| {
            control.check()?;
            data.clear();
            self.0[if backwards { self.0.len() - 1 - index } else { index }].append_to(&mut data)?;
            each(&data)
        })
    }

    /// Calls `each` for every record, with one slice in memory at a time.
    #[inline(always)]
    pub fn each(&self, control: &Control, mut each: impl FnMut(Record<'_>) -> Result<()>) -> Result<()> {
        self.each_slice(control, false, |data| Record::all(data).try_for_each(|(_, record)| each(record)))
    }

    /// Replaces what `buffer` holds with these records.
    pub fn read(&self, buffer: &mut Buffer) -> Result<()> {
        buffer.clear();
        for (index, slice) in self.0.iter().enumerate() {
            if let Some(soon) = self.0.get(index + 2).map(Slice::in_memory) {
                prefetch(&soon[..soon.len().min(1024)], 0);
            }
            slice.append_to(buffer)?;
        }
        Ok(())
    }

    /// The same records as consecutive extents of at most `limit` bytes, or of one slice.
    pub fn pieces(&self, limit: u64) -> Vec<Extent<'a>> {
        let (mut pieces, mut bytes) = (Vec::<Extent<'a>>::new(), 0);
        for slice in &self.0 {
            bytes += slice.len();
            match pieces.last_mut() {
                Some(piece) if bytes <= limit => piece.0.push(*slice),
                _ => {
                    pieces.push(Extent(vec![*slice]));
                    bytes = slice.len();
                }
            }
        }
        pieces
    }
}

/// One thread's maker of runs.
pub(super) struct Scatter {
    /// Packed records in their order of arrival.
    pub staged: Buffer,
    /// The partition of each staged record and, if they differ in size, its size.
    targets: Vec<u32>,
    cursors: Vec<u32>,
    arena: Arena,
}

impl Scatter {
    pub fn new(unit: usize) -> Self {
        Self { staged: Buffer::default(), targets: Vec::new(), cursors: Vec::new(), arena: Arena::new(4 * unit) }
    }

    /// Turns the staged records into a run.
    pub fn seal(&mut self, partitioner: &Partitioner) -> Result<Run> {
        self.cursors.clear();
        self.cursors.resize(partitioner.partitions(), 0);
        self.targets.clear();
        let run = match Header::shared_by(&self.staged) {
            Some(header) => self.even(partitioner, header),
            None => self.mixed(partitioner),
        };
        self.staged.clear();
        run
    }

    fn even(&mut self, partitioner: &Partitioner, header: Header) -> Result<Run> {
        let Self { staged, targets, cursors, arena } = self;
        let (common, records) = (CommonBytes::of(staged, header), staged.chunks_exact(header.record_size()));
        let (kept, cursors) = (common.kept_size(), &mut cursors[..]);
        targets.extend(records.clone().map(|packed| {
            let partition = partitioner.partition_of(&header.read(packed));
            cursors[partition] += 1;
            partition as u32
        }));

        let total = sizes_to_starts(cursors);
        let bounds = cursors.iter().chain([&total]).map(|records| records * header.record_size() as u32).collect();
        let mut block = arena.allocate(targets.len() * kept)?;
        let to = block.bytes_mut();
        for (record, &partition) in records.zip(&*targets) {
            let cursor = &mut cursors[partition as usize];
            common.strip(record, &mut to[*cursor as usize * kept..]);
            *cursor += 1;
        }
        Ok(Run { bounds, cuts: Vec::new(), home: Home::Memory(block, Some(common)) })
    }

    fn mixed(&mut self, partitioner: &Partitioner) -> Result<Run> {
        let Self { staged, targets, cursors, arena } = self;
        for (_, record) in Record::all(staged) {
            let (partition, size) = (partitioner.partition_of(&record), record.size() as u32);
            cursors[partition] += size;
            targets.extend([partition as u32, size]);
        }

        let total = sizes_to_starts(cursors);
        let bounds = [&cursors[..], &[total]].concat();
        let mut block = arena.allocate(staged.len())?;
        let (to, cursors, mut from) = (block.bytes_mut(), &mut cursors[..], &staged[..]);
        for &[partition, size] in targets.as_chunks().0 {
            let (record, cursor);
            (record, from) = from.split_at(size as usize);
            cursor = &mut cursors[partition as usize];
            copy(&mut to[*cursor as usize..], record);
            *cursor += size;
        }
        Ok(Run { bounds, cuts: Vec::new(), home: Home::Memory(block, None) })
    }
}
