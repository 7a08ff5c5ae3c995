//! The order of output: lane, hash of the key, key, rank of the field, field.
//!
//! It depends on the data alone, so partitions, threads and spilling cannot change the output. The
//! hashes are XXH3, which is specified and will not change with an upgrade.

use crate::record::{Kind, LANE_BITS, Record};
use xxhash_rust::xxh3::xxh3_64;

/// Orders keys. Different keys may share a position; their bytes decide then.
#[inline(always)]
pub(super) fn position(record: &Record<'_>) -> u64 {
    u64::from(record.lane) << (64 - LANE_BITS) | xxh3_64(record.key) >> LANE_BITS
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
pub(super) struct Place(pub u128);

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
    pub fn record(self, data: &[u8]) -> Record<'_> {
        Record::read(&data[self.0 as u32 as usize..]).0
    }
}

/// Below this, counting costs more than it saves.
const SMALL: usize = 24;
const MAX_BUCKET_BITS: u32 = 16;

/// Sorts by spreading over as many buckets as the range of values allows, which is linear for hashes.
/// `scratch` is as long as `places`; `counts` is working space.
pub(super) fn sort(places: &mut [Place], scratch: &mut [Place], counts: &mut Vec<u32>) {
    if places.len() <= SMALL {
        return insertion_sort(places);
    }
    if places.is_sorted() {
        return;
    }
    let (least, most) =
        places.iter().fold((u128::MAX, 0), |(least, most), place| (least.min(place.0), most.max(place.0)));
    let shift = (128 - (most - least).leading_zeros()).saturating_sub((places.len().ilog2() + 1).min(MAX_BUCKET_BITS));
    let bucket = |place: Place| ((place.0 - least) >> shift) as usize;

    // Deeper calls stack their counts after these.
    let base = counts.len();
    counts.resize(base + bucket(Place(most)) + 1, 0);
    let ends = &mut counts[base..];
    places.iter().for_each(|&place| ends[bucket(place)] += 1);
    ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    scratch.copy_from_slice(places);
    for &place in &*scratch {
        let end = &mut ends[bucket(place)];
        places[*end as usize] = place;
        *end += 1;
    }

    // Small buckets are left to one insertion sort over each stretch of them.
    let (mut start, mut unsorted) = (0, 0);
    for index in base..counts.len() {
        let end = counts[index] as usize;
        if end - start > SMALL {
            insertion_sort(&mut places[unsorted..start]);
            sort(&mut places[start..end], &mut scratch[start..end], counts);
            unsorted = end;
        }
        start = end;
    }
    insertion_sort(&mut places[unsorted..]);
    counts.truncate(base);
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
