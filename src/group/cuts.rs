//! Which partition a record belongs to.
//!
//! Partitions are ranges of the output order, so how they are cut cannot change the output. Equal
//! ranges of lanes suit most data. Where they do not, the cuts come from a sample, and a key too large
//! to share a partition, a *giant*, gets partitions of its own, cut by the rank of its fields.

use super::ladder::Ladder;
use super::order::{first_position, position, rank};
use crate::base::copy::same;
use crate::data::record::{Kind, Record};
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
    ranks: Ladder,
}

pub(super) struct Cuts {
    positions: Ladder,
    cuts: Vec<Cut>,
    giants: Vec<Giant>,
    /// The partition after the last cut.
    last: usize,
}

/// The last key of a partition, or a giant.
struct Cut {
    position: u64,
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
        let mut cuts = Self { positions: Ladder::new(Vec::new()), cuts: Vec::new(), giants: Vec::new(), last: 0 };
        let (mut lane_starts, mut weight) = (lanes.map(first_position).peekable(), 0);
        for of_key in samples.chunk_by(|a, b| (a.position, &a.key) == (b.position, &b.key)) {
            let Sample { position, ref key, lane, kind, .. } = of_key[0];
            while let Some(start) = lane_starts.next_if(|&start| start < position) {
                cuts.push(start, &[], None);
            }
            // Cuts at one position are in the order of their keys, and a lane's has none.
            while lane_starts.next_if_eq(&position).is_some() {}
            weight += of_key.len();
            if weight >= SAMPLES_PER_PARTITION {
                let giant = (of_key.len() >= GIANT_SAMPLES).then(|| {
                    let mut ranks: Vec<u64> =
                        of_key.iter().step_by(SAMPLES_PER_PARTITION).skip(1).map(|sample| sample.rank.into()).collect();
                    ranks.dedup();
                    let partitions = cuts.last + 1..cuts.last + 2 + ranks.len();
                    Giant { lane, kind, key: key.clone(), partitions, ranks: Ladder::new(ranks) }
                });
                cuts.push(position, key, giant);
                weight = 0;
            }
        }
        lane_starts.for_each(|start| cuts.push(start, &[], None));
        Self { positions: Ladder::new(cuts.cuts.iter().map(|cut| cut.position).collect()), ..cuts }
    }

    fn push(&mut self, position: u64, key: &[u8], giant: Option<Giant>) {
        self.cuts.push(Cut {
            position,
            key: key.to_vec(),
            before: self.last,
            giant: giant.as_ref().map(|_| self.giants.len()),
        });
        self.last = giant.as_ref().map_or(self.last + 1, |giant| giant.partitions.end);
        self.giants.extend(giant);
    }

    #[inline(always)]
    fn partition_of(&self, record: &Record<'_>) -> usize {
        let position = position(record);
        for cut in &self.cuts[self.positions.below(position)..] {
            match cut.giant {
                _ if cut.position != position => return cut.before,
                Some(giant) if same(&cut.key, record.key) => {
                    let giant = &self.giants[giant];
                    return giant.partitions.start + giant.ranks.below(rank(record).into());
                }
                _ if record.key <= &cut.key[..] => return cut.before,
                _ => {}
            }
        }
        self.last
    }
}
