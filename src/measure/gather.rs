//! What one thread does with each key that it measures.

use super::prefix::Path;
use super::tally::{Keyspace, Tally};
use super::thresholds::LongValues;
use crate::base::error::Result;
use crate::data::key::Key;
use crate::forecast::Servers;
use crate::model::{Cohort, Price, PriceList};
use crate::target::{Encoding, Target};

/// How many cohorts a thread keeps open.
const OPEN_COHORTS: usize = 256;

/// What one thread has gathered and not yet handed over.
pub struct Gathered<'a> {
    pub(super) tally: Tally,
    /// The shard of a layout's latest key, and its keys there, which are not in `tally`.
    pub(super) shard: usize,
    keyspace: Keyspace,
    /// Keys of `keyspace` that are not yet in its census, with the place of their template. Most jobs make a few
    /// shapes over and over, and comparing a shape takes a fraction of the time of counting it.
    open: Box<[Option<(usize, Cohort)>; OPEN_COHORTS]>,
    pub(super) prices: PriceList<'a>,
    path: Path,
    /// Keys of dumps since the size of `tally` was last checked.
    pub(super) unchecked: usize,
    /// Of `--keys`.
    pub(super) rows: Vec<u8>,
}

impl<'a> Gathered<'a> {
    /// With one template, its keys are all the keys, and need no group.
    pub(super) fn new(servers: &Servers<'a>, templates: usize) -> Self {
        let mut tally = Tally::new(&servers.config.limits);
        tally.by_template.resize(if templates > 1 { templates } else { 0 }, Default::default());
        Self {
            tally,
            shard: 0,
            keyspace: Keyspace::new(servers.census()),
            open: Box::new([None; OPEN_COHORTS]),
            prices: servers.price_list(),
            path: Path::default(),
            unchecked: 0,
            rows: Vec::new(),
        }
    }

    /// Counts a key of the current shard that a layout with this `template` made.
    #[inline(always)]
    pub(super) fn add_made(&mut self, servers: &Servers<'_>, key: &Key<'_>, template: usize) -> Result<()> {
        self.keyspace.count(key);
        self.tally.largest.add(key);
        // Numbered buckets have names of two or three lengths, so each length gets a third of the places.
        let place = (key.shape.entries as usize + key.name.len() * (OPEN_COHORTS / 3) + template * 11) % OPEN_COHORTS;
        if let Some((theirs, cohort)) = &mut self.open[place]
            && *theirs == template
            && cohort.admit(key)
        {
            return Ok(());
        }
        self.add_other(servers, key, template, place)
    }

    /// For a key that does not belong to the cohort that is open in its `place`.
    #[inline(never)]
    fn add_other(&mut self, servers: &Servers<'_>, key: &Key<'_>, template: usize, place: usize) -> Result<()> {
        if self.keyspace.census.is_decided_by(key.shape) {
            self.close(servers, place);
            self.open[place] = Some((template, Cohort::of(key)));
            return Ok(());
        }
        let (Self { tally, keyspace, prices, .. }, limits) = (self, &servers.config.limits);
        let has_long_values = LongValues::takes(limits, key.shape);
        tally.profile.add(servers, &Cohort::of(key));
        if tally.by_template.is_empty() && !has_long_values {
            return keyspace.census.add_key(key);
        }
        let price = keyspace.census.add_priced_key(key, prices)?;
        if let Some(group) = tally.by_template.get_mut(template) {
            group.add(&Cohort::of(key), &price);
        }
        if has_long_values { tally.long_values.add(limits, key, &price, prices) } else { Ok(()) }
    }

    #[inline]
    fn close(&mut self, servers: &Servers<'_>, place: usize) {
        if let Some((template, cohort)) = &self.open[place] {
            self.keyspace.census.add(cohort);
            self.tally.profile.add(servers, cohort);
            if let Some(group) = self.tally.by_template.get_mut(*template) {
                group.add(cohort, &self.prices.of(cohort));
            }
        }
        self.open[place] = None;
    }

    /// Goes on to the shard `next`, and returns the one that it was at with the keys that layouts made there.
    pub(super) fn move_on(&mut self, servers: &Servers<'_>, next: usize) -> (usize, Keyspace) {
        (0..OPEN_COHORTS).for_each(|place| self.close(servers, place));
        let keyspace = std::mem::replace(&mut self.keyspace, Keyspace::new(servers.census()));
        (std::mem::replace(&mut self.shard, next), keyspace)
    }

    /// Counts a key of a job with dumps, whose keys are too varied for cohorts and may come in any order.
    /// Returns its price, unless that is unknown.
    #[inline(always)]
    pub(super) fn add_any(&mut self, servers: &Servers<'_>, key: &Key<'_>) -> Result<Option<Price>> {
        let (Self { tally, prices, path, .. }, limits) = (self, &servers.config.limits);
        let (shape, extras) = (key.shape, key.extras);
        path.set(key.name);
        let keyspace = tally.shards.entry(key.shard).or_default();
        let keyspace = keyspace.entry(key.db).or_insert_with(|| Box::new(Keyspace::new(servers.census())));
        if let Some((kind, saved)) = extras.and_then(|extras| Some((extras.opaque?, extras.saved))) {
            keyspace.count_unpriced(key);
            tally.found.group(path).add_unpriced(key);
            tally.add_unpriced(kind, [1, saved.map_or(0, |saved| saved.bytes.len() as u64)]);
            return Ok(None);
        }
        keyspace.count(key);
        let (cohort, price) = (Cohort::of(key), keyspace.census.add_priced_key(key, prices)?);
        tally.found.group(path).add(&cohort, &price);
        tally.largest.add_priced(key, &price);
        tally.profile.add_size(servers, &cohort);
        if limits.encoding(Target::FIRST_WITH_COMPACT_SETS, shape) != Encoding::Table {
            return Ok(Some(price));
        }
        if extras.is_some_and(|extras| extras.was_packed) {
            tally.packed_beyond.add(shape);
        } else if extras.is_none_or(|extras| extras.field_expiries.is_none()) {
            // No threshold would pack a hash with field TTLs on Valkey.
            tally.profile.findings.add_if_just_past(&cohort);
            if LongValues::takes(limits, shape) {
                tally.long_values.add(limits, key, &price, prices)?;
            }
        }
        Ok(Some(price))
    }
}
