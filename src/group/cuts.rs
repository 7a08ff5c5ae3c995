//! Which partition a record belongs to.
//!
//! Partitions are ranges of the output order, so how they are cut cannot change the output. Equal
//! ranges of lanes suit most data. Where they do not, the cuts come from a sample, and a key too large
//! to share a partition, a *giant*, gets partitions of its own. Where every record is a single entry, they are cut by
//! the rank of its fields.

use super::search::RadixTable;
use crate::base::copy::same;
use crate::base::error::Result;
use crate::data::order::{first_position, position, rank};
use crate::data::record::Record;
use crate::data::value::ValueType;
use std::ops::Range;

/// The samples that stand for one partition.
pub(super) const SAMPLES_PER_PARTITION: usize = 16;
/// A key with this many samples is a giant.
pub(super) const GIANT_SAMPLES: usize = 4 * SAMPLES_PER_PARTITION;

pub(super) enum Partitioner {
    Even {
        partitions: usize,
        first_lane: u32,
        /// Partitions for each lane, with 32 fractional bits.
        scale: u64,
    },
    Cut(Cuts),
}

impl Partitioner {
    pub fn even(partitions: usize, lanes: Range<u32>) -> Self {
        Self::Even {
            partitions,
            first_lane: lanes.start,
            scale: ((partitions as u64) << 32) / lanes.len().max(1) as u64,
        }
    }

    pub fn single() -> Self {
        Self::Even { partitions: 1, first_lane: 0, scale: 0 }
    }

    pub fn partitions(&self) -> usize {
        match self {
            Self::Even { partitions, .. } => *partitions,
            Self::Cut(cuts) => cuts.last + 1,
        }
    }

    /// In output order. Every other partition holds whole keys.
    pub fn giants(&self) -> &[Giant] {
        if let Self::Cut(cuts) = self { &cuts.giants } else { &[] }
    }

    #[inline(always)]
    pub fn partition_of(&self, record: &Record<'_>) -> usize {
        match self {
            // Later databases have lanes past those that were planned for.
            Self::Even { partitions, first_lane, scale } => {
                (((u64::from(record.lane - first_lane) * scale) >> 32) as usize).min(partitions - 1)
            }
            Self::Cut(cuts) => cuts.partition_of(record),
        }
    }

    /// About `partitions` partitions for a job that starts with the records of `first`.
    pub fn suiting(first: &[u8], partitions: usize, lanes: Range<u32>, cut_giants: bool) -> Self {
        /// A partition this many times the mean is too large to sort at once.
        const HOT: usize = 16;
        let even = Self::even(partitions, lanes.clone());
        let (mut sizes, mut records) = (vec![0; partitions], 0usize);
        for (_, record) in Record::all(first) {
            sizes[even.partition_of(&record)] += record.size();
            records += 1;
        }
        let hot: usize = sizes.into_iter().filter(|size| size * partitions > HOT * first.len()).sum();
        if hot < first.len() / 4 {
            return even;
        }
        // Sorted input starts unlike it goes on, so half of the cuts still go between lanes.
        let half = partitions / 2;
        let step = records.div_ceil(half * SAMPLES_PER_PARTITION);
        let samples = Record::all(first).step_by(step).map(|(offset, record)| Probe::of(&record, 0, offset)).collect();
        let lane_cuts = (1..half).map(|cut| lanes.start + (cut * lanes.len() / half) as u32);
        let giant_at = |probe: &Probe| Ok(Giant::of(&Record::read(&first[probe.offset..]).0));
        Self::Cut(Cuts::new(samples, lane_cuts, cut_giants, giant_at).expect("records in memory can be read"))
    }
}

/// One record of a sample. It says where the record is instead of holding its key, which may be long.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Probe {
    position: u64,
    rank: u32,
    pub piece: usize,
    pub offset: usize,
}

impl Probe {
    pub fn of(record: &Record<'_>, piece: usize, offset: usize) -> Self {
        Self { position: position(record), rank: rank(record), piece, offset }
    }
}

pub(super) struct Giant {
    pub lane: u32,
    pub value_type: ValueType,
    pub name: Vec<u8>,
    /// The partitions that hold this key and nothing else.
    pub partitions: Range<usize>,
    /// The last rank of each of them but the last.
    ranks: RadixTable,
}

impl Giant {
    /// The key of `record`, as yet without partitions.
    pub fn of(record: &Record<'_>) -> Self {
        let (value_type, name) = (record.action.value_type(), record.key.to_vec());
        Self { lane: record.lane, value_type, name, partitions: 0..0, ranks: RadixTable::new(Vec::new()) }
    }
}

pub(super) struct Cuts {
    positions: RadixTable,
    cuts: Vec<Cut>,
    giants: Vec<Giant>,
    /// The partition after the last cut.
    last: usize,
}

/// The last position of a partition, or that of a giant.
struct Cut {
    position: u64,
    /// The partition of the keys between the previous cut and this one.
    before: usize,
    /// Index in [`Cuts::giants`].
    giant: Option<usize>,
}

impl Cuts {
    /// Cuts after every [`SAMPLES_PER_PARTITION`] samples, and at the start of each of `lanes`, ascending.
    pub fn new(
        mut samples: Vec<Probe>,
        lanes: impl Iterator<Item = u32>,
        cut_giants: bool,
        mut giant_at: impl FnMut(&Probe) -> Result<Giant>,
    ) -> Result<Self> {
        samples.sort_unstable();
        let mut cuts = Self { positions: RadixTable::new(Vec::new()), cuts: Vec::new(), giants: Vec::new(), last: 0 };
        let (mut lane_starts, mut weight) = (lanes.map(first_position).peekable(), 0);
        for of_key in samples.chunk_by(|a, b| a.position == b.position) {
            let position = of_key[0].position;
            while let Some(start) = lane_starts.next_if(|&start| start < position) {
                cuts.push(start, None);
            }
            weight += of_key.len();
            if of_key.len() >= GIANT_SAMPLES {
                let ranks = if cut_giants { rank_cuts(of_key) } else { Vec::new() };
                let partitions = cuts.last + 1..cuts.last + 2 + ranks.len();
                cuts.push(position, Some(Giant { partitions, ranks: RadixTable::new(ranks), ..giant_at(&of_key[0])? }));
                weight = 0;
            } else if weight >= SAMPLES_PER_PARTITION {
                cuts.push(position, None);
                weight = 0;
            }
        }
        lane_starts.for_each(|start| cuts.push(start, None));
        Ok(Self { positions: RadixTable::new(cuts.cuts.iter().map(|cut| cut.position).collect()), ..cuts })
    }

    fn push(&mut self, position: u64, giant: Option<Giant>) {
        self.cuts.push(Cut { position, before: self.last, giant: giant.as_ref().map(|_| self.giants.len()) });
        self.last = giant.as_ref().map_or(self.last + 1, |giant| giant.partitions.end);
        self.giants.extend(giant);
    }

    #[inline(always)]
    fn partition_of(&self, record: &Record<'_>) -> usize {
        let position = position(record);
        let Some(cut) = self.cuts.get(self.positions.below(position)) else { return self.last };
        match cut.giant.filter(|_| cut.position == position).map(|giant| &self.giants[giant]) {
            Some(giant) if same(&giant.name, record.key) => {
                giant.partitions.start + giant.ranks.below(rank(record).into())
            }
            Some(giant) if record.key > &giant.name[..] => giant.partitions.end,
            _ => cut.before,
        }
    }
}

/// The last rank of each partition of a giant but the last. A field that is written so often that it
/// fills a partition gets one to itself, since no cut can divide it.
fn rank_cuts(samples: &[Probe]) -> Vec<u64> {
    let picked: Vec<u64> = samples.iter().step_by(SAMPLES_PER_PARTITION).map(|sample| sample.rank.into()).collect();
    let mut ranks = picked[1..].to_vec();
    ranks.extend(picked.windows(2).filter(|pair| pair[0] == pair[1]).filter_map(|pair| pair[0].checked_sub(1)));
    ranks.sort_unstable();
    ranks.dedup();
    ranks
}
