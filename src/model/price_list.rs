//! What single keys cost on each of several servers, quickly enough to ask for every key of a job.

use super::bin::{Part, Parts, Storage, Sums, code};
use super::cohort::Cohort;
use super::conditions::Conditions;
use super::price::Pricer;
use super::split::Splitter;
use crate::base::error::Result;
use crate::data::key::Key;
use crate::target::{Limits, Target};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// A part costs a whole number of these to a byte, so that a sum does not depend on its order.
const FRACTIONS: f64 = 256.0;
/// Past this many parts, a list starts afresh.
const MOST_PARTS: usize = 14_000;

/// What keys cost on each server of a [`PriceList`], without their share of the keyspace's tables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Price([f64; Target::COUNT]);

impl Price {
    #[inline(always)]
    pub fn add(&mut self, other: &Self, times: f64) {
        self.0.iter_mut().zip(other.0).for_each(|(total, more)| *total += more * times);
    }

    /// On the server at this place in the list.
    pub fn bytes(&self, server: usize) -> f64 {
        self.0[server] / FRACTIONS
    }

    /// On the server where they cost the most.
    #[inline(always)]
    pub fn most_bytes(&self) -> f64 {
        self.0.into_iter().fold(0.0, |most, one| if one > most { one } else { most }) / FRACTIONS
    }
}

/// Prices each kind of part once, and then looks it up.
pub struct PriceList<'a> {
    servers: Vec<Conditions<'a>>,
    limits: &'a Limits,
    known: FxHashMap<u128, Price>,
    /// Of the parts since it was last taken.
    total: Price,
}

impl<'a> PriceList<'a> {
    /// For at most one server of each target, all with these thresholds.
    pub fn new(servers: Vec<Conditions<'a>>, limits: &'a Limits) -> Self {
        Self { servers, limits, known: FxHashMap::default(), total: Price::default() }
    }

    /// Fails only if the key's entries cannot be read.
    pub fn of_key(&mut self, key: &Key<'_>) -> Result<Price> {
        Splitter::new(self.limits, self).split(&Cohort::of(key), key)?;
        Ok(self.take_total())
    }

    /// Of all the cohort's keys, whose entries are taken to be typical of their shape.
    pub fn of(&mut self, cohort: &Cohort) -> Price {
        self.under(self.limits, cohort)
    }

    /// As [`of`](Self::of), if other thresholds chose the encoding.
    pub fn under(&mut self, limits: &Limits, cohort: &Cohort) -> Price {
        Splitter::new(limits, self).split_typical(cohort);
        self.take_total()
    }

    #[inline(always)]
    pub(super) fn take_total(&mut self) -> Price {
        std::mem::take(&mut self.total)
    }

    #[cold]
    fn learn(&mut self, storage: Storage, part: Part) -> Price {
        let mut price = Price::default();
        for (fractions, server) in price.0.iter_mut().zip(&self.servers) {
            *fractions = (Pricer::new(server, self.limits).bytes_of(storage, part) * FRACTIONS).round();
        }
        if self.known.len() >= MOST_PARTS {
            self.known.clear();
        }
        self.known.insert(code(storage, part), price);
        price
    }
}

impl Parts for PriceList<'_> {
    #[inline(always)]
    fn add_sums(&mut self, storage: Storage, part: Part, sums: Sums, times: f64) {
        match self.known.get(&code(storage, part)) {
            Some(price) => self.total.add(price, sums.count * times),
            None => {
                let price = self.learn(storage, part);
                self.total.add(&price, sums.count * times);
            }
        }
    }
}
