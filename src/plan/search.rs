//! Tuning each recipe for one question, and ranking the results.

use super::describe;
use super::pattern::Pattern;
use super::price::{FEW_RECORDS, Lengths, Price};
use super::question::{Question, Variable};
use super::recipe::{Recipe, Rewriter, Scheme};
use super::sizes::{self, KeySizes};
use super::spelling::Spelling;
use super::trial::Trial;
use crate::base::error::Result;
use crate::data::value::ValueType;
use crate::forecast::Servers;
use crate::layout::Layout;
use std::collections::HashSet;

/// The data can grow by this factor before buckets overflow.
pub const ROOM_TO_GROW: f64 = 1.5;
/// Layouts within this factor of the smallest are told apart by their read cost.
const AS_GOOD: f64 = 1.005;
/// Bits in a bitmap. With its header, such a string just fits 4 KiB.
const BITMAP_BLOCK: u64 = 32_000;

/// One layout, priced from the sample.
#[derive(Clone, Debug)]
pub struct Draft {
    pub layout: Layout,
    pub idea: String,
    pub gives_up: Vec<String>,
    /// Whether it has one key for each of the user's.
    pub keeps_keys: bool,
    pub price: Price,
    /// By what factor the data can grow before buckets overflow; `None` if they never do.
    pub headroom: Option<f64>,
    pub lengths: Lengths,
    /// The most entries that a key must be able to hold in a compact encoding.
    pub capacity: u64,
}

impl Draft {
    /// For keys of its own that cannot overflow, and not yet described.
    pub fn new(layout: Layout, price: Price, lengths: Lengths, capacity: u64) -> Self {
        let (idea, gives_up) = Default::default();
        Self { layout, idea, gives_up, keeps_keys: false, price, headroom: None, lengths, capacity }
    }
}

pub struct Search<'a> {
    pub question: &'a Question,
    pub trial: &'a Trial<'a>,
    /// The share of all ids to plan for that the sample has.
    pub rate: f64,
    /// Whether those are the ids of the input, so that their range is known.
    pub is_whole: bool,
}

impl<'a> Search<'a> {
    /// The variable with the most distinct values, and what they have in common.
    pub fn subject<'f>(&self, patterns: &'f [Pattern]) -> Option<(&'a Variable, &'f Pattern)> {
        let distinct = |variable: &Variable| self.trial.distinct(&variable.template());
        let variables = self.question.variables.iter().zip(patterns);
        variables.max_by_key(|(variable, pattern)| (distinct(variable), pattern.longest))
    }

    /// The user's own layout.
    pub fn given(&self, servers: &Servers<'_>) -> Option<Draft> {
        let layout = &self.question.layout;
        let draft = self.observed(layout, self.sizes(layout, f64::MAX), servers)?;
        Some(Draft { idea: "your layout".into(), ..draft })
    }

    /// The best layout of each sort, best first.
    pub fn drafts(&self, subject: &Variable, pattern: &Pattern, servers: &Servers<'_>) -> Result<Vec<Draft>> {
        let Some(rewriter) = Rewriter::new(self.question, subject, Spelling::of(subject, pattern)) else {
            return Ok(Vec::new());
        };
        let mut drafts = Vec::new();
        let has_compact_sets = rewriter.spelling.number.is_some() || servers.targets[0].has_compact_sets();
        for recipe in rewriter.recipes().into_iter().filter(|recipe| recipe.kind != ValueType::Set || has_compact_sets)
        {
            servers.setup.control().check()?;
            let mut tuned = match recipe.scheme {
                Scheme::Blocks => self.blocks(&rewriter, recipe, servers),
                _ => self.buckets(&rewriter, recipe, servers).unwrap_or_default(),
            };
            rank(&mut tuned);
            let (idea, gives_up) = describe::bucketed(&rewriter, recipe, servers.setup);
            drafts.extend(tuned.into_iter().next().map(|draft| Draft { idea, gives_up, ..draft }));
        }
        let in_place =
            rewriter.in_place().and_then(|layout| self.observed(&layout, self.sizes(&layout, f64::MAX), servers));
        let (idea, gives_up) = describe::in_place(&rewriter);
        let has_room = |draft: &Draft| draft.headroom.is_none_or(|factor| factor >= ROOM_TO_GROW);
        drafts.extend(in_place.filter(has_room).map(|draft| Draft { idea, gives_up, ..draft }));
        rank(&mut drafts);
        // The same kind of key with another choice of bucket is seldom worth a line of its own.
        let mut seen = HashSet::new();
        drafts.retain(|draft| seen.insert((draft.layout.value_type(), draft.keeps_keys, draft.headroom.is_some())));
        Ok(drafts)
    }

    fn sizes(&self, layout: &Layout, most: f64) -> KeySizes {
        KeySizes::of_sample(&self.trial.ids_per_key(layout), self.rate, most)
    }

    /// A layout whose keys are as the sample shows them.
    fn observed(&self, layout: &Layout, sizes: KeySizes, servers: &Servers<'_>) -> Option<Draft> {
        let (limits, per_id) = (&servers.config.limits, self.question.entries());
        let lengths = Lengths::of(layout, self.trial, 8 * FEW_RECORDS, limits)?;
        let price = Price::of(servers, &lengths, &sizes.whole(), per_id);
        let factor = lengths.limit(limits).map(|limit| limit as f64 / per_id as f64 / sizes.largest());
        let headroom = factor.filter(|&factor| factor >= 1.0 && sizes.largest() > 1.0);
        let capacity = lengths.limit(limits).filter(|_| headroom.is_some()).unwrap_or(per_id);
        Some(Draft { keeps_keys: true, headroom, ..Draft::new(layout.clone(), price, lengths, capacity) })
    }

    /// Blocks of consecutive numbers, none of which can hold more than a compact encoding does.
    fn blocks(&self, rewriter: &Rewriter<'_>, recipe: Recipe, servers: &Servers<'_>) -> Vec<Draft> {
        let (limits, per_id) = (&servers.config.limits, self.question.entries());
        let probe =
            rewriter.bucketed(recipe, 2).and_then(|layout| Lengths::of(&layout, self.trial, FEW_RECORDS, limits));
        let Some((probe, number)) = probe.zip(rewriter.spelling.number) else { return Vec::new() };
        let block_lengths: Vec<u64> = match probe.limit(limits) {
            Some(limit) => {
                [100, 98, 78, 49, 39, 24, 20, 10].map(|percent| round(limit / per_id * percent / 100)).into()
            }
            None => vec![BITMAP_BLOCK],
        };
        let scopes = rewriter.undivided(recipe).map_or(f64::MAX, |layout| self.sizes(&layout, f64::MAX).keys());
        let draft = |length: u64| {
            let layout = rewriter.bucketed(recipe, length)?;
            let mut sizes = self.sizes(&layout, length as f64);
            // Where ids fill their range, that says more about the blocks than a sample can.
            let in_range = scopes * (((number.most - number.least) as f64 + 1.0) / length as f64).max(1.0);
            let is_dense =
                sizes.keys() > 0.8 * in_range && self.trial.records.len() as f64 / self.rate > 4.0 * in_range;
            if self.is_whole && is_dense {
                sizes = sizes.evened(in_range, length as f64);
            }
            let draft = self.observed(&layout, sizes, servers)?;
            Some(Draft { keeps_keys: false, headroom: None, capacity: length * per_id, ..draft })
        };
        block_lengths.into_iter().filter(|&length| length > 1).filter_map(draft).collect()
    }

    /// Buckets that ids fall into as if at random, from the fullest that leave room to grow downwards.
    fn buckets(&self, rewriter: &Rewriter<'_>, recipe: Recipe, servers: &Servers<'_>) -> Option<Vec<Draft>> {
        let (limits, per_id) = (&servers.config.limits, self.question.entries());
        let undivided = self.trial.ids_per_key(&rewriter.undivided(recipe)?);
        let scopes = KeySizes::of_sample(&undivided, self.rate, f64::MAX);

        let typical = allowed(recipe.scheme, scopes.largest() / 64.0);
        let probe = rewriter.bucketed(recipe, typical)?;
        let clump = sizes::clump(&undivided, &self.trial.ids_per_key(&probe), typical, self.rate);
        let closer = Lengths::of(&probe, self.trial, usize::MAX, limits)?;
        let capacity = closer.limit(limits)?;
        let limit = capacity as f64 / per_id as f64;
        let overflow = sizes::overflowing_mean(limit, clump);
        if limit < 2.0 * clump {
            return None;
        }

        let fewest = ROOM_TO_GROW * scopes.largest() / overflow;
        let steps = (0..16).map(|step| f64::from(step) / 8.0).chain([2.0, 3.0, 4.0]);
        let mut counts: Vec<u64> = steps.map(|doublings| allowed(recipe.scheme, fewest * doublings.exp2())).collect();
        if recipe.scheme == Scheme::Suffix {
            counts.push(256u64.saturating_pow(fewest.max(2.0).log(256.0).ceil() as u32));
        }
        counts.dedup();
        let range =
            rewriter.spelling.number.filter(|_| self.is_whole).map(|number| (number.most - number.least) as f64);
        let is_consecutive = clump == 1.0 && range.is_some_and(|range| scopes.largest() > 0.9 * range);
        let draft = |buckets: u64| {
            let layout = rewriter.bucketed(recipe, buckets)?;
            let lengths = Lengths::of(&layout, self.trial, FEW_RECORDS, limits)?.with_outliers_of(&closer);
            let keys = if is_consecutive { scopes.in_turn(buckets) } else { scopes.in_buckets(buckets, clump) };
            let price = Price::of(servers, &lengths, &keys, per_id);
            let headroom = Some(overflow * buckets as f64 / scopes.largest());
            Some(Draft { headroom, ..Draft::new(layout, price, lengths, capacity) })
        };
        Some(counts.into_iter().filter_map(draft).collect())
    }
}

/// Smallest first, except that the cheapest to read leads among those that are as good as the smallest.
fn rank(drafts: &mut [Draft]) {
    drafts.sort_by_key(|draft| draft.price.bytes());
    let Some(good) = drafts.first().map(|smallest| smallest.price.bytes() as f64 * AS_GOOD) else { return };
    let as_good = drafts.iter().take_while(|draft| draft.price.bytes() as f64 <= good).enumerate();
    let cheapest = as_good.min_by(|(_, a), (_, b)| a.price.read_cost.miss.total_cmp(&b.price.read_cost.miss));
    let cheapest = cheapest.map_or(0, |(index, _)| index);
    drafts[..=cheapest].rotate_right(1);
}

/// The first bucket count from `least` on that the scheme can use: a byte times a power of 256 for a
/// suffix, and otherwise a prime, which no stride in the ids divides.
fn allowed(scheme: Scheme, least: f64) -> u64 {
    let least = (least.ceil() as u64).clamp(2, 1 << 40);
    if scheme == Scheme::Suffix {
        return least.next_multiple_of(1 << (least.ilog2() / 8 * 8));
    }
    (least..).find(|&n| (2..=n.isqrt()).all(|divisor| n % divisor != 0)).unwrap_or(least)
}

/// Down to two significant digits.
pub fn round(length: u64) -> u64 {
    let unit = 10u64.pow(length.max(10).ilog10() - 1);
    length / unit * unit
}
