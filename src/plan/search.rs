//! Tuning each recipe for one question, and ranking the results.

use super::deployed::{Deployed, Division};
use super::describe;
use super::filling::{Filling, Scopes};
use super::fingerprint::{self, Fingerprint};
use super::pattern::Pattern;
use super::price::{FEW_RECORDS, Lengths, Price};
use super::question::{Answer, Question, Variable};
use super::recipe::{Recipe, Rewriter, Scheme};
use super::sizes::{self, KeySizes};
use super::spelling::Spelling;
use super::trial::Trial;
use crate::base::error::Result;
use crate::data::value::ValueType;
use crate::forecast::Servers;
use crate::layout::{Filter, Layout, Part};
use std::collections::HashSet;

/// The data can grow by this factor before buckets overflow.
pub const ROOM_TO_GROW: f64 = 1.5;
/// Layouts within this factor of the smallest are told apart by their read cost.
const AS_GOOD: f64 = 1.005;
/// The same for buckets that are read whole, whose size also costs the network and the application.
const AS_GOOD_APPENDED: f64 = 1.02;
/// By what factor two measures of how ids clump may differ by chance.
const CLUMP_TOLERANCE: f64 = 1.25;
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
    /// `None` if it stores the ids themselves.
    pub fingerprint: Option<Fingerprint>,
    /// The largest number that fits, if it packs its ids.
    pub largest_id: Option<u64>,
}

impl Draft {
    /// For keys of its own that cannot overflow, and not yet described.
    pub fn new(layout: Layout, price: Price, lengths: Lengths, capacity: u64) -> Self {
        let (idea, gives_up, largest_id) = Default::default();
        Self {
            layout,
            idea,
            gives_up,
            keeps_keys: false,
            price,
            headroom: None,
            lengths,
            capacity,
            fingerprint: None,
            largest_id,
        }
    }

    pub fn false_positive_rate(&self) -> f64 {
        self.fingerprint.map_or(0.0, |fingerprint| fingerprint.false_positive_rate)
    }

    /// Whether the application must search its buckets.
    pub fn is_appended(&self) -> bool {
        self.lengths.appended_per_id().is_some()
    }
}

pub struct Search<'a> {
    pub question: &'a Question,
    pub trial: &'a Trial<'a>,
    /// The share of all ids to plan for that the sample has.
    pub rate: f64,
    /// How many times the input's records that is. At 1, the range of the ids is known.
    pub growth: f64,
}

impl<'a> Search<'a> {
    /// The variable with the most distinct values, and what they have in common.
    pub fn subject<'f>(&self, patterns: &'f [Pattern]) -> Option<(&'a Variable, &'f Pattern)> {
        let distinct = |variable: &Variable| self.trial.distinct(&variable.template());
        let variables = self.question.variables.iter().zip(patterns);
        variables.max_by_key(|(variable, pattern)| (distinct(variable), pattern.longest))
    }

    fn rewriter<'r>(&self, question: &'r Question, subject: &'r Variable, spelling: Spelling) -> Option<Rewriter<'r>> {
        let mut rewriter = Rewriter::new(question, subject, spelling)?;
        rewriter.growth = self.growth;
        Some(rewriter)
    }

    /// Notes the largest id that a draft can pack. Ids may grow with the records, so that also ends its headroom.
    pub fn limit_by_ids(&self, draft: &mut Draft, subject: &Variable, pattern: &Pattern) {
        let layout = &draft.layout;
        let id = layout.packed_entries().map_or_else(|| layout.key.clone(), |entries| entries.id);
        let largest = |part: &Part| {
            let (by, bytes) = match *part.filters() {
                _ if !matches!(part, Part::Column { column, .. } if *column == subject.column) => return None,
                [.., Filter::Div(by), Filter::Pack(bytes)] => (by, bytes),
                [.., Filter::Pack(bytes)] => (1, bytes),
                _ => return None,
            };
            u64::try_from((u128::from(by) << (8 * bytes.min(8))) - 1).ok().filter(|&id| id < u64::MAX)
        };
        let Some((largest, number)) = id.0.iter().find_map(largest).zip(pattern.number()) else { return };
        let room = largest as f64 / (number.most.max(1) as f64 * self.growth);
        (draft.largest_id, draft.headroom) = (Some(largest), draft.headroom.map(|factor| factor.min(room)));
    }

    /// The user's own layout.
    pub fn given(&self, servers: &Servers<'_>) -> Option<Draft> {
        let layout = &self.question.layout;
        let draft = match &self.question.deployed {
            Some(deployed) => self.deployed(deployed, servers)?,
            None => self.observed(layout, self.sizes(layout, f64::MAX), servers)?,
        };
        Some(Draft { idea: "your layout".into(), keeps_keys: true, ..draft })
    }

    fn deployed(
        &self,
        Deployed { layout, undivided, division, .. }: &Deployed,
        servers: &Servers<'_>,
    ) -> Option<Draft> {
        let (buckets, bytes) = match *division {
            Division::Buckets(buckets) => (buckets, None),
            Division::Fingerprints(buckets, bytes) => (buckets, Some(bytes)),
            Division::Blocks(length) => {
                let draft = self.observed(layout, self.sizes(layout, length as f64), servers)?;
                let limit = draft.lengths.limit(&servers.config.limits).unwrap_or(u64::MAX);
                let can_overflow = length.saturating_mul(self.question.entries()) > limit;
                return Some(Draft { headroom: can_overflow.then(|| draft.headroom.unwrap_or(0.0)), ..draft });
            }
        };
        let allowed = servers.setup.checks.false_positives.unwrap_or(1.0);
        let filling = self.filling(self.scopes(undivided), layout, buckets, bytes.zip(Some(allowed)), servers)?;
        self.filled(&filling, layout.clone(), buckets, false, servers)
    }

    /// For membership, the best layout with each width of fingerprint that keeps to the `allowed` rate, unless
    /// a wider one is as small. Smallest first.
    pub fn fingerprints(
        &self,
        subject: &Variable,
        pattern: &Pattern,
        allowed: f64,
        servers: &Servers<'_>,
    ) -> Vec<Draft> {
        let rewriter = self.rewriter(self.question, subject, Spelling::verbatim(subject, pattern));
        let Some(rewriter) = rewriter.filter(|_| matches!(self.question.answer, Answer::Membership)) else {
            return Vec::new();
        };
        let mut drafts: Vec<Draft> = Vec::new();
        for bytes in fingerprint::WIDTHS {
            let recipe = rewriter.recipe(ValueType::Set, Scheme::Fingerprint(bytes));
            let tuned = self.buckets(&rewriter, recipe, Some((bytes, allowed)), servers);
            let best = described(tuned.unwrap_or_default(), &rewriter, recipe, servers);
            drafts
                .extend(best.filter(|best| drafts.last().is_none_or(|wider| best.price.bytes() < wider.price.bytes())));
        }
        drafts.reverse();
        drafts
    }

    /// The best layout that appends entries to strings, if ids and values have one width. `value_widths` are
    /// the least and most of each of the value's columns.
    pub fn appended(
        &self,
        subject: &Variable,
        pattern: &Pattern,
        value_widths: &[(usize, usize)],
        servers: &Servers<'_>,
    ) -> Option<Draft> {
        let widths = value_widths.iter().map(|&(least, most)| (least == most).then_some(most));
        let question = self.question.with_value_of(widths)?;
        let rewriter = self.rewriter(&question, subject, Spelling::of(subject, pattern))?;
        let schemes: &[_] = match rewriter.spelling.number {
            Some(_) => &[Scheme::Modulo],
            None => &[Scheme::Suffix, Scheme::Checksum],
        };
        let best = |&scheme: &Scheme| {
            let recipe = rewriter.recipe(ValueType::String, scheme);
            described(self.buckets(&rewriter, recipe, None, servers)?, &rewriter, recipe, servers)
        };
        schemes.iter().filter_map(best).min_by_key(|draft| draft.price.bytes())
    }

    /// The best layout of each sort that the server searches for the id itself, best first.
    pub fn drafts(&self, subject: &Variable, pattern: &Pattern, servers: &Servers<'_>) -> Result<Vec<Draft>> {
        let Some(rewriter) = self.rewriter(self.question, subject, Spelling::of(subject, pattern)) else {
            return Ok(Vec::new());
        };
        let mut drafts = Vec::new();
        let has_compact_sets = rewriter.spelling.number.is_some() || servers.targets[0].has_compact_sets();
        for recipe in rewriter.recipes().into_iter().filter(|recipe| recipe.kind != ValueType::Set || has_compact_sets)
        {
            servers.setup.control().check()?;
            let tuned = match recipe.scheme {
                Scheme::Blocks => self.blocks(&rewriter, recipe, servers),
                _ => self.buckets(&rewriter, recipe, None, servers).unwrap_or_default(),
            };
            drafts.extend(described(tuned, &rewriter, recipe, servers));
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
            if self.growth == 1.0 && is_dense {
                sizes = sizes.evened(in_range, length as f64);
            }
            let draft = self.observed(&layout, sizes, servers)?;
            Some(Draft { keeps_keys: false, headroom: None, capacity: length * per_id, ..draft })
        };
        block_lengths.into_iter().filter(|&length| length > 1).filter_map(draft).collect()
    }

    /// Buckets that ids fall into as if at random, from the fullest that leave room to grow downwards.
    /// `fingerprint` is the bytes of one, and the rate of false positives that is allowed.
    fn buckets(
        &self,
        rewriter: &Rewriter<'_>,
        recipe: Recipe,
        fingerprint: Option<(usize, f64)>,
        servers: &Servers<'_>,
    ) -> Option<Vec<Draft>> {
        let scopes = self.scopes(&rewriter.undivided(recipe)?);
        let largest = scopes.sizes.largest();
        let typical = recipe.scheme.count_from(largest / 64.0);
        let probe = rewriter.bucketed(recipe, typical)?;
        let filling = self.filling(scopes, &probe, typical, fingerprint, servers).filter(Filling::has_room)?;

        let range =
            rewriter.spelling.number.filter(|_| self.growth == 1.0).map(|number| (number.most - number.least) as f64);
        let in_turn = filling.clump == 1.0 && range.is_some_and(|range| largest > 0.9 * range);
        let draft = |buckets| self.filled(&filling, rewriter.bucketed(recipe, buckets)?, buckets, in_turn, servers);
        let counts = recipe.counts(ROOM_TO_GROW * filling.fewest());
        let mut drafts: Vec<_> = counts.iter().copied().filter_map(draft).collect();
        if recipe.scheme != Scheme::Suffix {
            return Some(drafts);
        }
        // Last bytes that are not random can spread over one number of buckets and miss half of another.
        rank(&mut drafts);
        drafts.truncate(1);
        let best = &drafts.first()?.layout;
        let buckets = counts.into_iter().find(|&n| rewriter.bucketed(recipe, n).as_ref() == Some(best))?;
        let clump = sizes::clump(&filling.scopes.counts, &self.trial.ids_per_key(best), buckets, self.rate);
        (clump <= CLUMP_TOLERANCE * filling.clump).then_some(drafts)
    }

    fn scopes(&self, undivided: &Layout) -> Scopes {
        Scopes::of_sample(self.trial.ids_per_key(undivided), self.rate)
    }

    /// What the whole sample shows in a `layout` that splits `scopes` into so many `buckets`.
    fn filling(
        &self,
        scopes: Scopes,
        layout: &Layout,
        buckets: u64,
        fingerprint: Option<(usize, f64)>,
        servers: &Servers<'_>,
    ) -> Option<Filling> {
        let (limits, per_id) = (&servers.config.limits, self.question.entries());
        let lengths = Lengths::of(layout, self.trial, usize::MAX, limits)?;
        if let Some((bytes, allowed)) = fingerprint {
            return Some(Filling::new(scopes, 1.0, lengths, per_id, limits)?.of_fingerprints(bytes, allowed));
        }
        let clump = sizes::clump(&scopes.counts, &self.trial.ids_per_key(layout), buckets, self.rate);
        Filling::new(scopes, clump, lengths, per_id, limits)
    }

    /// A layout with so many `buckets`, which ids enter at random or else `in_turn`.
    fn filled(
        &self,
        filling: &Filling,
        layout: Layout,
        buckets: u64,
        in_turn: bool,
        servers: &Servers<'_>,
    ) -> Option<Draft> {
        let lengths =
            Lengths::of(&layout, self.trial, FEW_RECORDS, &servers.config.limits)?.with_outliers_of(&filling.lengths);
        let scopes = &filling.scopes.sizes;
        let keys = if in_turn { scopes.in_turn(buckets) } else { scopes.in_buckets(buckets, filling.clump) };
        let price = Price::of(servers, &lengths, &keys, self.question.entries());
        let (headroom, fingerprint) = (Some(buckets as f64 / filling.fewest()), filling.fingerprint(buckets));
        Some(Draft { headroom, fingerprint, ..Draft::new(layout, price, lengths, filling.capacity) })
    }
}

/// The best of the drafts of one recipe, with what it is and gives up.
fn described(mut tuned: Vec<Draft>, rewriter: &Rewriter<'_>, recipe: Recipe, servers: &Servers<'_>) -> Option<Draft> {
    rank(&mut tuned);
    let (idea, gives_up) = describe::bucketed(rewriter, recipe, servers.setup);
    tuned.into_iter().next().map(|draft| Draft { idea, gives_up, ..draft })
}

/// Smallest first, except that the cheapest to read leads among those that are as good as the smallest.
fn rank(drafts: &mut [Draft]) {
    drafts.sort_by_key(|draft| draft.price.bytes());
    let Some(smallest) = drafts.first() else { return };
    let good = smallest.price.bytes() as f64 * if smallest.is_appended() { AS_GOOD_APPENDED } else { AS_GOOD };
    let as_good = drafts.iter().take_while(|draft| draft.price.bytes() as f64 <= good).enumerate();
    let cheapest = as_good.min_by(|(_, a), (_, b)| a.price.read_cost.miss.total_cmp(&b.price.read_cost.miss));
    let cheapest = cheapest.map_or(0, |(index, _)| index);
    drafts[..=cheapest].rotate_right(1);
}

/// Down to two significant digits.
pub fn round(length: u64) -> u64 {
    let unit = 10u64.pow(length.max(10).ilog10() - 1);
    length / unit * unit
}
