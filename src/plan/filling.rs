//! Buckets that ids fall into as if at random: how full they may get.

use super::fingerprint::{self, Fingerprint};
use super::price::Lengths;
use super::sizes::{self, KeySizes};
use crate::target::Limits;

/// A bucket that is read whole counts as overflowing past this many bytes.
const MAX_APPENDED_BYTES: f64 = 12_288.0;
/// The least that a rate of false positives allows for the ids being more than they seemed.
const LEAST_DOUBT: f64 = 1.05;

/// The keys that a layout has before it splits them into buckets.
pub struct Scopes {
    /// Their ids in the sample.
    pub counts: Vec<u64>,
    pub sizes: KeySizes,
    /// By what factor the largest may be larger than it seems.
    doubt: f64,
}

impl Scopes {
    /// `counts` are from a sample that took `rate` of all ids.
    pub fn of_sample(counts: Vec<u64>, rate: f64) -> Self {
        let sizes = KeySizes::of_sample(&counts, rate, f64::MAX);
        let doubt = (sizes::largest_at_most(&counts, rate) / sizes.largest()).max(LEAST_DOUBT);
        Self { counts, sizes, doubt }
    }
}

/// What holds for a layout whatever its number of buckets.
pub struct Filling {
    pub scopes: Scopes,
    /// How many ids enter a bucket together.
    pub clump: f64,
    /// From the whole sample.
    pub lengths: Lengths,
    /// The most entries that a bucket should hold.
    pub capacity: u64,
    /// The mean ids in a bucket at which they overflow.
    overflow: f64,
    /// Bytes in a fingerprint, and the highest rate of false positives.
    fingerprint: Option<(usize, f64)>,
}

impl Filling {
    /// Each id has `per_id` entries. `None` for keys that have no compact encoding.
    pub fn new(scopes: Scopes, clump: f64, lengths: Lengths, per_id: u64, limits: &Limits) -> Option<Self> {
        let appended = lengths.appended_per_id().map(|bytes| (MAX_APPENDED_BYTES / bytes) as u64);
        let capacity = appended.or(lengths.limit(limits))?;
        let overflow = sizes::overflowing_mean(capacity as f64 / per_id as f64, clump);
        Some(Self { scopes, clump, lengths, capacity, overflow, fingerprint: None })
    }

    /// For fingerprints of so many `bytes`, whose buckets also overflow where they would pass the `allowed` rate.
    pub fn of_fingerprints(self, bytes: usize, allowed: f64) -> Self {
        let overflow = self.overflow.min(allowed * fingerprint::values(bytes) / self.scopes.doubt);
        Self { overflow, fingerprint: Some((bytes, allowed)), ..self }
    }

    /// Whether a bucket holds enough ids to be of any use.
    pub fn has_room(&self) -> bool {
        self.overflow
            >= sizes::overflowing_mean(2.0 * self.clump, self.clump).max(self.fingerprint.map_or(0.0, |_| 2.0))
    }

    /// The buckets that the ids would just overflow.
    pub fn fewest(&self) -> f64 {
        self.scopes.sizes.largest() / self.overflow
    }

    /// An absent id is found if it has one of its bucket's fingerprints. The rate is for the fullest scope, at
    /// the overflow or else past it.
    pub fn fingerprint(&self, buckets: u64) -> Option<Fingerprint> {
        let (bytes, allowed) = self.fingerprint?;
        let rate = |mean: f64| mean * self.scopes.doubt / fingerprint::values(bytes);
        let now = rate(self.scopes.sizes.largest() / buckets as f64).min(1.0);
        Some(Fingerprint { bytes, false_positive_rate: rate(self.overflow).min(allowed).max(now) })
    }
}
