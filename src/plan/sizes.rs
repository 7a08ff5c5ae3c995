//! How many ids each key will hold, worked out from how the sample falls into keys.

use crate::model::fill;
use std::collections::BTreeMap;

/// A key with this many ids in the sample is sized on its own. The others are sized together.
const WELL_SEEN: u64 = 12;
/// KeySizes that differ by less than this share are one class.
const CLASS_WIDTH: f64 = 0.05;
/// Buckets have overflowed when 1% of them have: this many standard deviations above their mean.
const OVERFLOW_SIGMAS: f64 = 2.33;

/// Pairs of ids in a key and number of such keys, either of which may be a fraction.
#[derive(Clone, Debug)]
pub struct KeySizes(Vec<(f64, f64)>);

impl KeySizes {
    /// `counts` are the ids per key in a sample that took `rate` of all ids. No key has more than `most`.
    pub fn of_sample(counts: &[u64], rate: f64, most: f64) -> Self {
        let (seen, scarce): (Vec<u64>, Vec<u64>) = counts.iter().partition(|&&count| count >= WELL_SEEN || rate >= 1.0);
        let mut classes = BTreeMap::<u32, (f64, f64)>::new();
        let mut add = |size: f64, ids: f64| {
            let size = size.min(most);
            let class = classes.entry((size.ln() / CLASS_WIDTH) as u32).or_default();
            *class = (class.0 + ids, class.1 + ids / size);
        };
        without_chance(&seen, rate).map(|count| count / rate).for_each(|size| add(size, size));
        if !scarce.is_empty() {
            // Each sampled id has met `rate` of the others in its key.
            let sampled = scarce.iter().sum::<u64>() as f64;
            add(1.0 + 2.0 * pairs(&scarce) / sampled / rate, sampled / rate);
        }
        Self(classes.into_values().map(|(ids, keys)| (ids / keys, keys)).collect())
    }

    /// The same ids, spread evenly over `keys`, or over more if each holds at most `most`.
    pub fn evened(&self, keys: f64, most: f64) -> Self {
        let ids: f64 = self.0.iter().map(|(size, keys)| size * keys).sum();
        let size = (ids / keys).min(most);
        Self(vec![(size, ids / size)])
    }

    pub fn keys(&self) -> f64 {
        self.0.iter().map(|(_, keys)| keys).sum()
    }

    pub fn largest(&self) -> f64 {
        self.0.last().map_or(0.0, |(size, _)| *size)
    }

    /// How many keys have each whole number of ids.
    pub fn whole(&self) -> BTreeMap<u64, f64> {
        self.tally(fill::even, 1.0, 1.0)
    }

    /// As [`whole`](Self::whole), once each key is split into `buckets` that ids enter `clump` at a time.
    pub fn in_buckets(&self, buckets: u64, clump: f64) -> BTreeMap<u64, f64> {
        self.tally(|size| fill::poisson(size / buckets as f64 / clump), buckets as f64, clump)
    }

    /// As [`in_buckets`](Self::in_buckets), for ids that enter the buckets in turn.
    pub fn in_turn(&self, buckets: u64) -> BTreeMap<u64, f64> {
        self.tally(|size| fill::even(size / buckets as f64), buckets as f64, 1.0)
    }

    fn tally(&self, shares: impl Fn(f64) -> Vec<(u64, f64)>, buckets: f64, clump: f64) -> BTreeMap<u64, f64> {
        let mut tally = BTreeMap::new();
        for &(size, keys) in &self.0 {
            for (clumps, share) in shares(size).into_iter().filter(|&(clumps, share)| clumps > 0 && share > 1e-9) {
                *tally.entry((clumps as f64 * clump).round() as u64).or_default() += keys * buckets * share;
            }
        }
        tally
    }
}

/// Draws counts towards their mean by the share of their variance that sampling alone explains, so that
/// keys of one size do not seem to differ.
fn without_chance(counts: &[u64], rate: f64) -> impl Iterator<Item = f64> {
    let (keys, counts) = (counts.len() as f64, counts.iter().map(|&count| count as f64));
    let mean = counts.clone().sum::<f64>() / keys;
    let variance = counts.clone().map(|count| (count - mean).powi(2)).sum::<f64>() / keys;
    let by_chance = mean * (1.0 - rate);
    let real = if variance > by_chance { (1.0 - by_chance / variance).sqrt() } else { 0.0 };
    counts.map(move |count| mean + (count - mean) * real)
}

/// More ids than any key is likely to have, given their `counts` in a sample that took `rate` of them.
pub fn largest_at_most(counts: &[u64], rate: f64) -> f64 {
    let (most, all) = (counts.iter().copied().max().unwrap_or(0) as f64, counts.iter().sum::<u64>() as f64);
    (most + 3.0 * (most * (1.0 - rate)).sqrt()).min(all) / rate
}

/// Pairs of ids that share a key.
fn pairs(counts: &[u64]) -> f64 {
    counts.iter().map(|count| count * (count - 1) / 2).sum::<u64>() as f64
}

/// How many ids enter a bucket together: 1 if they spread as if at random, and more if many are alike
/// in what picks the bucket. `before` and `after` are the sample's ids per key without and with `buckets`.
pub fn clump(before: &[u64], after: &[u64], buckets: u64, rate: f64) -> f64 {
    let by_chance = pairs(before) / buckets as f64;
    let excess = pairs(after) - by_chance;
    let is_chance = excess <= 4.0 * by_chance.sqrt() + 2.0;
    if is_chance { 1.0 } else { 1.0 + 2.0 * excess / after.iter().sum::<u64>() as f64 / rate }
}

/// The mean ids in a bucket at which buckets start to hold more than `limit`.
pub fn overflowing_mean(limit: f64, clump: f64) -> f64 {
    let half = OVERFLOW_SIGMAS / 2.0;
    ((half * half + limit / clump).sqrt() - half).powi(2) * clump
}

#[cfg(test)]
mod tests {
    use super::*;
    use xxhash_rust::xxh3::xxh3_64;

    #[test]
    fn keys_too_small_to_show_in_the_sample_are_sized_by_their_pairs() {
        let (keys, size, rate) = (100_000u64, 100.0, 0.0016);
        let mut sampled: Vec<u64> = (0..16_000u64).map(|id| xxh3_64(&id.to_le_bytes()) % keys).collect();
        sampled.sort_unstable();
        let counts: Vec<u64> = sampled.chunk_by(|a, b| a == b).map(|ids| ids.len() as u64).collect();
        let sizes = KeySizes::of_sample(&counts, rate, f64::MAX);
        assert!((sizes.largest() / size - 1.0).abs() < 0.1 && (sizes.keys() / keys as f64 - 1.0).abs() < 0.1);
        assert_eq!(clump(&[16_000], &counts, keys, rate), 1.0);
        assert!(clump(&[16_000], &counts, 16 * keys, rate) > 50.0);
    }

    #[test]
    fn about_one_bucket_in_a_hundred_is_over_at_the_overflowing_mean() {
        for limit in [128, 512] {
            let shares = fill::poisson(overflowing_mean(limit as f64, 1.0));
            let over: f64 = shares.iter().filter(|(size, _)| *size > limit).map(|(_, share)| share).sum();
            assert!((0.007..0.013).contains(&over), "{over}");
        }
    }
}
