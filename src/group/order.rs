//! The order of output: lane, hash of the key, key, rank of the field, field.
//!
//! It depends on the data alone, so partitions, threads and spilling cannot change the output. The
//! hashes are XXH3, which is specified and will not change with an upgrade.

use crate::data::record::{Kind, LANE_BITS, Record};
use xxhash_rust::xxh3::xxh3_64;

/// Orders keys. Different keys may share a position; their bytes decide then.
#[inline(always)]
pub(super) fn position(record: &Record<'_>) -> u64 {
    first_position(record.lane) | xxh3_64(record.key) >> LANE_BITS
}

#[inline(always)]
pub(super) fn first_position(lane: u32) -> u64 {
    u64::from(lane) << (64 - LANE_BITS)
}

/// Orders the entries of one key. A hash spreads fields evenly whatever prefix they share.
#[inline(always)]
pub(super) fn rank(record: &Record<'_>) -> u32 {
    match record.kind {
        Kind::String | Kind::List => 0,
        Kind::Hash | Kind::Set | Kind::Zset => xxh3_64(record.field) as u32,
        Kind::Bitmap => record.field.try_into().map_or(0, u32::from_be_bytes),
    }
}

/// Position, rank and offset in one number. The offset makes equal entries sort by arrival.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place(u128);

impl Place {
    #[inline(always)]
    pub fn new(record: &Record<'_>, offset: usize) -> Self {
        Self(u128::from(position(record)) << 64 | u128::from(u64::from(rank(record)) << 32 | offset as u64))
    }

    #[inline(always)]
    pub fn position(self) -> u64 {
        (self.0 >> 64) as u64
    }

    #[inline(always)]
    pub fn rank(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline(always)]
    pub fn offset(self) -> usize {
        self.0 as u32 as usize
    }

    #[inline(always)]
    pub fn record(self, data: &[u8]) -> Record<'_> {
        Record::read(&data[self.offset()..]).0
    }
}

/// Below this, counting costs more than it saves.
const SMALL: usize = 24;
const MAX_BUCKET_BITS: u32 = 16;

/// The entries in a key for which [`presort`] pays: with fewer there is little to put in order, and
/// with more, [`sort`] spreads them by rank anyway.
pub(super) const PRESORTED_ENTRIES: std::ops::Range<usize> = 4..SMALL;

/// Copies `from` to `to` in the order of the top bits of their ranks. [`sort`] keeps that order within a
/// key, which leaves its insertion sort next to nothing to do, and no branch to guess wrong.
pub(super) fn presort(from: &[Place], to: &mut [Place]) {
    let bucket = |place: Place| (place.rank() >> 26) as usize;
    let mut ends = [0u32; 64];
    from.iter().for_each(|&place| ends[bucket(place)] += 1);
    sizes_to_starts(&mut ends);
    for &place in from {
        let end = &mut ends[bucket(place)];
        to[*end as usize] = place;
        *end += 1;
    }
}

/// Sorts `from` into `to`, which is as long, by spreading it over about as many buckets as it has
/// places: linear time for hashes. Places that tie in position and rank must be in order already.
/// `from` and `counts` are left as working space.
pub(super) fn sort(from: &mut [Place], to: &mut [Place], counts: &mut Vec<u32>) {
    if from.len() <= SMALL {
        to.copy_from_slice(from);
        insertion_sort(to);
    } else if !spread(from, to, counts, Place::position) && !spread(from, to, counts, |place| place.rank().into()) {
        to.copy_from_slice(from);
    }
}

/// Sorts as [`sort`] does, starting with `digit`. Does nothing, and says so, if all places tie in it.
#[inline(always)]
fn spread(from: &mut [Place], to: &mut [Place], counts: &mut Vec<u32>, digit: impl Fn(Place) -> u64) -> bool {
    let (least, most) =
        from.iter().fold((u64::MAX, 0), |(least, most), &place| (least.min(digit(place)), most.max(digit(place))));
    if least == most {
        return false;
    }
    let shift = ((most - least).ilog2() + 1).saturating_sub((from.len().ilog2() + 1).min(MAX_BUCKET_BITS));
    let bucket = |digit: u64| ((digit - least) >> shift) as usize;

    // Deeper calls stack their counts after these.
    let base = counts.len();
    counts.resize(base + bucket(most) + 1, 0);
    let ends = &mut counts[base..];
    from.iter().for_each(|&place| ends[bucket(digit(place))] += 1);
    let largest = ends.iter().fold(0, |largest, &count| largest.max(count));
    sizes_to_starts(ends);
    for &place in &*from {
        let end = &mut ends[bucket(digit(place))];
        to[*end as usize] = place;
        *end += 1;
    }

    // Small buckets are left to one insertion sort over each stretch of them.
    let (mut start, mut unsorted) = (0, 0);
    for index in base..if largest as usize > SMALL { counts.len() } else { base } {
        let end = counts[index] as usize;
        if end - start > SMALL {
            insertion_sort(&mut to[unsorted..start]);
            from[start..end].copy_from_slice(&to[start..end]);
            sort(&mut from[start..end], &mut to[start..end], counts);
            unsorted = end;
        }
        start = end;
    }
    insertion_sort(&mut to[unsorted..]);
    counts.truncate(base);
    true
}

/// Replaces each size by the sum of those before it, and returns the total.
#[inline(always)]
pub(super) fn sizes_to_starts(sizes: &mut [u32]) -> u32 {
    sizes.iter_mut().fold(0, |start, size| start + std::mem::replace(size, start))
}

#[inline]
fn insertion_sort(places: &mut [Place]) {
    for next in 1..places.len() {
        let (place, mut at) = (places[next], next);
        while at > 0 && places[at - 1] > place {
            places[at] = places[at - 1];
            at -= 1;
        }
        places[at] = place;
    }
}
