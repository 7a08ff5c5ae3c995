//! Runs: consecutive records, reordered by partition and otherwise left in their order of arrival.
//!
//! Reading one partition's slice of each run in turn therefore restores the input's order, which is
//! how the last value wins without sequence numbers.

use super::arena::{Arena, Block};
use super::cuts::Partitioner;
use super::spill::SpillFile;
use crate::base::copy::{Buffer, copy, prefetch};
use crate::base::error::Result;
use crate::data::record::{Form, Record};
use std::ops::Range;
use std::sync::Arc;

pub(super) struct Run {
    /// Where each partition starts, and then where the last one ends.
    pub(super) bounds: Vec<u32>,
    /// Further record boundaries, which keep the slices of a long spilled partition short.
    pub(super) cuts: Vec<u32>,
    pub(super) home: Home,
}

pub(super) enum Home {
    Memory(Block),
    Disk { file: Arc<SpillFile>, offset: u64 },
}

impl Run {
    /// Bytes of memory that the run holds.
    pub(super) fn resident(&self) -> u64 {
        let records = if let Home::Memory(block) = &self.home { block.bytes().len() + block.waste } else { 0 };
        (records + size_of_val(&self.bounds[..])) as u64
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

    pub fn append_to(&self, buffer: &mut Buffer) -> Result<()> {
        let to = buffer.extend(self.len() as usize);
        match self.home {
            Home::Memory(block) => to.copy_from_slice(&block.bytes()[self.start as usize..self.end as usize]),
            Home::Disk { file, offset } => file.read(to, offset + u64::from(self.start))?,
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

    /// Replaces what `buffer` holds with these records.
    pub fn read(&self, buffer: &mut Buffer) -> Result<()> {
        buffer.clear();
        for (index, slice) in self.0.iter().enumerate() {
            if let Some(Slice { home: Home::Memory(block), start, end }) = self.0.get(index + 2) {
                prefetch(&block.bytes()[*start as usize..(*end).min(start + 1024) as usize], 0);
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
    /// Partition and size of each staged record.
    marks: Vec<(u32, u32)>,
    cursors: Vec<u32>,
    arena: Arena,
}

impl Scatter {
    pub fn new(unit: usize) -> Self {
        Self { staged: Buffer::default(), marks: Vec::new(), cursors: Vec::new(), arena: Arena::new(4 * unit) }
    }

    /// Turns the staged records into a run.
    pub fn seal(&mut self, partitioner: &Partitioner) -> Result<Run> {
        let Self { staged, marks, cursors, arena } = self;
        cursors.clear();
        cursors.resize(partitioner.partitions(), 0);
        marks.clear();
        let mut mark = |record: Record<'_>, size: usize| {
            let partition = partitioner.partition_of(&record);
            cursors[partition] += size as u32;
            (partition as u32, size as u32)
        };
        match Form::shared_by(staged) {
            Some(form) => {
                marks.extend(staged.chunks_exact(form.size()).map(|packed| mark(form.read(packed), packed.len())))
            }
            None => marks.extend(Record::all(staged).map(|(_, record)| mark(record, record.size()))),
        }

        cursors.iter_mut().fold(0, |start, size| start + std::mem::replace(size, start));
        let bounds = [&cursors[..], &[staged.len() as u32]].concat();
        let mut block = arena.allocate(staged.len())?;
        let (to, cursors, mut from) = (block.bytes_mut(), &mut cursors[..], &staged[..]);
        for &(partition, size) in &*marks {
            let (record, cursor);
            (record, from) = from.split_at(size as usize);
            cursor = &mut cursors[partition as usize];
            copy(&mut to[*cursor as usize..], record);
            *cursor += size;
        }
        staged.clear();
        Ok(Run { bounds, cuts: Vec::new(), home: Home::Memory(block) })
    }
}
