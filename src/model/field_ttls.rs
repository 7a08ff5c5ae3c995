//! The index with which a server finds the fields of a hash that are due.
//!
//! Both designs sort fields into buckets by their time, split a bucket that overflows, and find buckets
//! through a radix tree. Where the splits fall depends on the order of loading, so buckets are taken to be
//! as full as they are on average.
//!
//! | | Without a tree | A bucket | Fields that no split can part |
//! |---|---|---|---|
//! | Redis | Up to 16 fields, chained to each other | Such a chain, with a header | A header for each 16 |
//! | Valkey | Up to 127, in a vector | Such a vector, within 8 seconds | A table, if within 16 ms |

use super::bin::{Extra, Part, Parts, Storage};
use super::radix::each_node;
use crate::base::units::Moment;

/// What a field takes in a listpack for its TTL, and for having none.
const PACKED_TTL: u64 = 10;
const PACKED_NONE: u64 = 2;
/// The first TTLs of a hash that has more stand for all.
const MOST_TIMES: usize = 1 << 18;
/// How full a bucket is on average, if buckets split in half and fill at random.
const MEAN_FILL: f64 = std::f64::consts::LN_2;
const TREE_HEADER: u64 = 32;
const FIRST_SEGMENT: u64 = 16;
const NEXT_SEGMENT: u64 = 24;
const POINTER: u64 = 8;

struct Design {
    extra: Extra,
    /// The most fields in a bucket that can be split.
    capacity: usize,
    /// Times that differ only in this many low bits share a bucket.
    finest: u32,
    /// Times that differ beyond this many never do.
    coarsest: u32,
    /// The bytes of a time in the tree.
    width: usize,
}

const REDIS: Design = Design { extra: Extra::Segments, capacity: 16, finest: 0, coarsest: 63, width: 6 };
const VALKEY: Design = Design { extra: Extra::Vectors, capacity: 127, finest: 4, coarsest: 13, width: 8 };

/// What a listpack of `entries` grows by, if `expiring` of them have a TTL.
pub fn listpack_bytes(entries: u64, expiring: u64) -> u64 {
    expiring * PACKED_TTL + (entries - expiring) * PACKED_NONE
}

/// When the fields of one hash expire.
#[derive(Default)]
pub struct Times {
    first: Vec<u64>,
    count: u64,
}

impl Times {
    pub fn add(&mut self, time: Moment) {
        self.count += 1;
        if self.first.len() < MOST_TIMES {
            self.first.push(time.0);
        }
    }

    /// Counts the parts of both designs for `weight` such hashes.
    pub fn add_indexes(mut self, storage: Storage, parts: &mut impl Parts, weight: f64) {
        self.first.sort_unstable();
        // In whole 256ths, so that sums stay exact.
        let weight = weight * (self.count * 256 / self.first.len().max(1) as u64) as f64 / 256.0;
        let mut add = |extra, size: u64, count: usize| {
            parts.add(storage, Part::Extra(extra, size as u32), 0, 0, weight * count as f64);
        };
        REDIS.each_bucket(&self.first, &mut add, |add, fields| {
            add(Extra::Segments, FIRST_SEGMENT, 1);
            add(Extra::Segments, NEXT_SEGMENT, (fields - 1) / REDIS.capacity);
        });
        let vector = |add: &mut Add<'_>, fields: usize| match fields {
            // The pointer to the bucket points to the field itself.
            0 | 1 => {}
            _ if fields <= VALKEY.capacity => add(Extra::Vectors, POINTER * (1 + fields as u64), 1),
            _ => add(Extra::TtlTable, fields as u64, 1),
        };
        VALKEY.each_bucket(&self.first, &mut add, vector);
        if self.first.len() <= VALKEY.capacity {
            vector(&mut add, self.first.len());
        }
    }
}

/// Takes a kind of part, its size, and how many there are.
type Add<'a> = dyn FnMut(Extra, u64, usize) + 'a;

impl Design {
    /// If the sorted `times` need a tree, adds that, and calls `each` with the number of fields in each bucket.
    fn each_bucket(&self, times: &[u64], add: &mut Add<'_>, each: impl Fn(&mut Add<'_>, usize)) {
        if times.len() <= self.capacity {
            return;
        }
        let mut starts = Vec::new();
        for window in times.chunk_by(|a, b| a >> self.coarsest == b >> self.coarsest) {
            let splits = window.len() > self.capacity;
            let room = if splits { (self.capacity as f64 * MEAN_FILL) as usize } else { self.capacity };
            let shift = if splits { self.finest } else { self.coarsest };
            let mut held = 0;
            for run in window.chunk_by(|a, b| a >> self.finest == b >> self.finest) {
                if held > 0 && held + run.len() > room {
                    each(add, std::mem::take(&mut held));
                }
                if held == 0 {
                    starts.push((run[0] >> shift << shift).to_be_bytes());
                }
                held += run.len();
            }
            each(add, held);
        }
        add(self.extra, TREE_HEADER, 1);
        each_node(&starts, |start| &start[8 - self.width..], true, |size| add(self.extra, size, 1));
    }
}
