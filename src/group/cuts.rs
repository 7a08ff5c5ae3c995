//! Which partition a record belongs to.
//!
//! Partitions are ranges of the output order, so how they are cut cannot change the output. Equal
//! ranges of lanes suit most data. Where they do not, the cuts come from a sample, and a key too large
//! to share a partition, a *giant*, gets partitions of its own, cut by the rank of its fields.

use super::order::{first_position, position, rank};
use crate::copy::same;
use crate::record::{Kind, Record};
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
            Self::Even { first_lane, scale, .. } => ((u64::from(record.lane - first_lane) * scale) >> 32) as usize,
            Self::Cut(cuts) => cuts.partition_of(record),
        }
    }

    /// About `partitions` partitions for a job that starts with the records of `first`.
    pub fn suiting(first: &[u8], partitions: usize, lanes: Range<u32>) -> Self {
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
        let samples = Record::all(first).step_by(step).map(|(_, record)| Sample::of(&record)).collect();
        Self::Cut(Cuts::new(samples, (1..half).map(|cut| lanes.start + (cut * lanes.len() / half) as u32)))
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Sample {
    position: u64,
    key: Vec<u8>,
    rank: u32,
    lane: u32,
    kind: Kind,
}

impl Sample {
    pub fn of(record: &Record<'_>) -> Self {
        Self {
            position: position(record),
            key: record.key.to_vec(),
            rank: rank(record),
            lane: record.lane,
            kind: record.kind,
        }
    }
}

pub(super) struct Giant {
    pub lane: u32,
    pub kind: Kind,
    pub key: Vec<u8>,
    /// The partitions that hold this key and nothing else.
    pub partitions: Range<usize>,
    /// The last rank of each of them but the last.
    ranks: Vec<u32>,
}

#[derive(Default)]
pub(super) struct Cuts {
    /// The position of each cut, ascending.
    positions: Vec<u64>,
    cuts: Vec<Cut>,
    giants: Vec<Giant>,
    /// The partition after the last cut.
    last: usize,
}

/// The last key of a partition, or a giant.
struct Cut {
    key: Vec<u8>,
    /// The partition of the keys between the previous cut and this one.
    before: usize,
    /// Index in [`Cuts::giants`].
    giant: Option<usize>,
}

impl Cuts {
    /// Cuts after every [`SAMPLES_PER_PARTITION`] samples, and at the start of each of `lanes`, ascending.
    pub fn new(mut samples: Vec<Sample>, lanes: impl Iterator<Item = u32>) -> Self {
        samples.sort_unstable();
        let (mut cuts, mut weight) = (Self::default(), 0);
        let mut lane_starts = lanes.map(first_position).peekable();
        for of_key in samples.chunk_by(|a, b| (a.position, &a.key) == (b.position, &b.key)) {
            let Sample { position, ref key, lane, kind, .. } = of_key[0];
            while let Some(start) = lane_starts.next_if(|&start| start <= position) {
                // A cut exactly at this key would come between it and its own partitions.
                if start < position {
                    cuts.push(start, &[], None);
                }
            }
            weight += of_key.len();
            if of_key.len() >= GIANT_SAMPLES {
                let mut ranks: Vec<u32> =
                    of_key.iter().step_by(SAMPLES_PER_PARTITION).skip(1).map(|sample| sample.rank).collect();
                ranks.dedup();
                let partitions = cuts.last + 1..cuts.last + 2 + ranks.len();
                cuts.push(position, key, Some(Giant { lane, kind, key: key.clone(), partitions, ranks }));
                weight = 0;
            } else if weight >= SAMPLES_PER_PARTITION {
                cuts.push(position, key, None);
                weight = 0;
            }
        }
        lane_starts.for_each(|start| cuts.push(start, &[], None));
        cuts
    }

    fn push(&mut self, position: u64, key: &[u8], giant: Option<Giant>) {
        self.positions.push(position);
        self.cuts.push(Cut { key: key.to_vec(), before: self.last, giant: giant.as_ref().map(|_| self.giants.len()) });
        self.last = giant.as_ref().map_or(self.last + 1, |giant| giant.partitions.end);
        self.giants.extend(giant);
    }

    #[inline(always)]
    fn partition_of(&self, record: &Record<'_>) -> usize {
        let position = position(record);
        let mut at = self.positions.partition_point(|&cut| cut < position);
        while self.positions.get(at) == Some(&position) {
            match &self.cuts[at] {
                Cut { key, giant: Some(giant), .. } if same(key, record.key) => {
                    let (giant, rank) = (&self.giants[*giant], rank(record));
                    return giant.partitions.start + giant.ranks.partition_point(|&cut| cut < rank);
                }
                cut if record.key <= &cut.key[..] => break,
                _ => at += 1,
            }
        }
        self.cuts.get(at).map_or(self.last, |cut| cut.before)
    }
}
