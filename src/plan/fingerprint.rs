//! Fingerprints: a few bytes of an id's digest, stored in place of the id.
//!
//! Every id is hashed, even one that looks random already. Otherwise an absent id that differs from a
//! stored one only in the bytes that were left out would always be found.

use crate::layout::Filter;

/// Bytes in a fingerprint: the three widths that an intset has.
pub const WIDTHS: [usize; 3] = [8, 4, 2];

/// The filters from an id to the number that picks its bucket: the start of its digest.
pub const TO_BUCKET: [Filter; 4] = [Filter::Sha256, Filter::Unhex, Filter::First(6), Filter::Uint];

/// The filters from an id to its fingerprint: the end of its digest, which says nothing about the start.
pub fn to_member(bytes: usize) -> [Filter; 4] {
    [Filter::Sha256, Filter::Unhex, Filter::Last(bytes), Filter::Int]
}

/// How many different fingerprints there are.
pub fn values(bytes: usize) -> f64 {
    (8.0 * bytes as f64).exp2()
}

/// What a layout keeps of each id.
#[derive(Clone, Copy, Debug)]
pub struct Fingerprint {
    pub bytes: usize,
    /// The most that the chance is of an absent id being found, until the buckets overflow.
    pub false_positive_rate: f64,
}
