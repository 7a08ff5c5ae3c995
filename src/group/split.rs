//! Cutting a partition that is too large to sort at once into ranges that are not.
//!
//! The cuts come from a sample, so they suit any skew. A key too large to share a range, a *giant*,
//! gets ranges of its own, cut by the rank of its fields.

use super::order::{position, rank};
use super::run::Extent;
use super::store::{Filling, Store};
use crate::copy::{Buffer, same};
use crate::error::Result;
use crate::record::{Kind, Record};
use crate::resources::Resources;
use std::ops::Range;
use xxhash_rust::xxh3::xxh3_64;

const SAMPLES_PER_RANGE: usize = 16;
/// Ranges aim at this fraction of a piece, which leaves room for the sample's error.
const RANGES_PER_PIECE: u64 = 8;
/// A key with this many samples fills about half a piece.
const GIANT_SAMPLES: usize = SAMPLES_PER_RANGE * RANGES_PER_PIECE as usize / 2;

/// The records of an extent, partitioned anew.
pub(super) struct Split {
    pub store: Store,
    /// In output order. Every other partition holds whole keys.
    pub giants: Vec<Giant>,
}

pub(super) struct Giant {
    pub lane: u32,
    pub kind: Kind,
    pub key: Vec<u8>,
    /// The partitions that hold this key and nothing else.
    pub partitions: Range<usize>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Sample {
    position: u64,
    key: Vec<u8>,
    rank: u32,
    lane: u32,
    kind: Kind,
}

/// The last key of a range, or a giant.
struct Cut<'a> {
    key: &'a [u8],
    /// The partition of the keys between the previous cut and this one.
    before: usize,
    /// For a giant, the ranks that end its ranges but the last. Those follow `before`.
    ranks: Option<Vec<u32>>,
}

pub(super) fn split(resources: &Resources, extent: &Extent<'_>, allowance: u64) -> Result<Split> {
    let pieces = extent.pieces(resources.unit as u64);
    let ranges = (extent.bytes() * RANGES_PER_PIECE / resources.piece())
        .clamp(RANGES_PER_PIECE, resources.max_partitions() as u64);
    let samples = sample(resources, &pieces, (extent.bytes() / ranges / SAMPLES_PER_RANGE as u64).max(1))?;

    let (mut positions, mut cuts, mut giants) = (Vec::new(), Vec::new(), Vec::new());
    let (mut partition, mut weight) = (0, 0);
    for of_key in samples.chunk_by(|a, b| (a.position, &a.key) == (b.position, &b.key)) {
        let Sample { position, ref key, lane, kind, .. } = of_key[0];
        weight += of_key.len();
        if weight < SAMPLES_PER_RANGE {
            continue;
        }
        let ranks = (of_key.len() >= GIANT_SAMPLES).then(|| {
            let mut ranks: Vec<u32> =
                of_key.iter().step_by(SAMPLES_PER_RANGE).skip(1).map(|sample| sample.rank).collect();
            ranks.dedup();
            ranks
        });
        let next = partition + 1 + ranks.as_ref().map_or(0, |ranks| ranks.len() + 1);
        if ranks.is_some() {
            giants.push(Giant { lane, kind, key: key.clone(), partitions: partition + 1..next });
        }
        positions.push(position);
        cuts.push(Cut { key, before: partition, ranks });
        (partition, weight) = (next, 0);
    }

    let partition_of = |record: &Record<'_>| {
        let position = position(record);
        let mut at = positions.partition_point(|&cut| cut < position);
        while positions.get(at) == Some(&position) {
            match &cuts[at] {
                Cut { key, before, ranks: Some(ranks) } if same(key, record.key) => {
                    let rank = rank(record);
                    return before + 1 + ranks.partition_point(|&cut| cut < rank);
                }
                cut if record.key <= cut.key => break,
                _ => at += 1,
            }
        }
        cuts.get(at).map_or(partition, |cut| cut.before)
    };
    let filling = Filling::new(resources, partition + 1, allowance);
    let states = || resources.workers.states(|| (Buffer::default(), filling.feed()));
    resources.workers.run(pieces.iter().map(Ok), &mut states(), |(data, feed), piece, turn| {
        piece.read(data)?;
        Record::all(data).try_for_each(|(_, record)| feed.push(partition_of(&record), &record, turn))?;
        feed.end_task(turn, || Ok(()))
    })?;
    Ok(Split { store: filling.finish()?, giants })
}

/// One record from every `stride` bytes, sorted. A record longer than that appears more than once.
fn sample(resources: &Resources, pieces: &[Extent<'_>], stride: u64) -> Result<Vec<Sample>> {
    // Anywhere within its stride, so that a pattern in the input cannot hide a key from the sample.
    let spot = |index: u64| index * stride + xxh3_64(&index.to_le_bytes()) % stride;
    let starts = pieces.iter().scan(0, |start, piece| Some(std::mem::replace(start, *start + piece.bytes())));
    let mut states = resources.workers.states(|| (Buffer::default(), Vec::new()));
    resources.workers.run(pieces.iter().zip(starts).map(Ok), &mut states, |(data, samples), (piece, start), _| {
        piece.read(data)?;
        let mut spots = (start / stride..).map(spot).skip_while(|&spot| spot < start).peekable();
        for (offset, record) in Record::all(data) {
            while spots.next_if(|&spot| spot < start + (offset + record.size()) as u64).is_some() {
                samples.push(Sample {
                    position: position(&record),
                    key: record.key.to_vec(),
                    rank: rank(&record),
                    lane: record.lane,
                    kind: record.kind,
                });
            }
        }
        Ok(())
    })?;
    let mut samples: Vec<Sample> = states.into_iter().flat_map(|(_, samples)| samples).collect();
    samples.sort_unstable();
    Ok(samples)
}
