//! A tally of one server's keys that can be priced for any target.

use super::bin::{Bins, Parts, Storage};
use super::cohort::Cohort;
use super::conditions::Conditions;
use super::contents::is_uniform;
use super::keyspace::Slots;
use super::memory::Memory;
use super::price::Pricer;
use super::price_list::{Price, PriceList};
use super::split::{Splitter, storage};
use crate::base::error::Result;
use crate::data::key::Key;
use crate::data::shape::Shape;
use crate::target::Limits;
use serde::{Deserialize, Serialize};

/// The keys of one server, by shape. The result does not depend on how keys are divided among
/// censuses that are then merged, or on their order.
///
/// It takes about 100 bytes a bin. Like keys share a few bins, strings of any lengths need some
/// thousands, and N entries can make collections of at most √2N different sizes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Census {
    limits: Limits,
    bins: Bins,
    slots: Option<Slots>,
}

impl Census {
    /// An empty tally for a server with these thresholds. On a cluster node, its keys are priced as if
    /// they fell into slots at random.
    pub fn new(limits: &Limits) -> Self {
        Self { limits: *limits, bins: Bins::default(), slots: None }
    }

    /// An empty tally by slot for one of a cluster's `nodes`, which all together take a few megabytes.
    pub fn of_node(limits: &Limits, nodes: usize) -> Self {
        Self { slots: Some(Slots::new(nodes)), ..Self::new(limits) }
    }

    /// About the memory that its bins take.
    pub fn size(&self) -> usize {
        self.bins.size()
    }

    /// Counts where a key lies. The rest of it goes to [`add_key`](Self::add_key) or into a cohort.
    #[inline(always)]
    pub fn add_slot(&mut self, key: &Key<'_>) {
        if let Some(slots) = &mut self.slots {
            slots.add(key.slot, key.name, key.expiry.is_some());
        }
    }

    /// Counts one key by its entries. Fails only if a spilled key cannot be read back.
    #[inline]
    pub fn add_key(&mut self, key: &Key<'_>) -> Result<()> {
        Splitter::new(&self.limits, &mut self.bins).split(&Cohort::of(key), key)
    }

    /// As [`add_key`](Self::add_key), and also says what the key costs.
    #[inline]
    pub fn add_priced_key(&mut self, key: &Key<'_>, prices: &mut PriceList<'_>) -> Result<Price> {
        Splitter::new(&self.limits, &mut (&mut self.bins, &mut *prices)).split(&Cohort::of(key), key)?;
        Ok(prices.take_total())
    }

    /// Counts keys whose entries are taken to be typical of their shape.
    #[inline]
    pub fn add(&mut self, cohort: &Cohort) {
        Splitter::new(&self.limits, &mut self.bins).split_typical(cohort);
    }

    /// Whether every key of this shape counts the same in a cohort as it does by its entries.
    #[inline]
    pub fn is_decided_by(&self, shape: &Shape) -> bool {
        match storage(&self.limits, shape) {
            Storage::Text | Storage::Integer | Storage::Bitmap | Storage::HyperLogLog => true,
            Storage::Intset | Storage::SmallHash | Storage::SmallZset | Storage::SmallList => true,
            // Two to four characters may also be a negative number.
            Storage::SmallInteger => shape.values.bytes == 1,
            // Old servers allocate each member.
            Storage::SmallSet => is_uniform(&shape.fields) && shape.fields.integers == 0,
            _ => false,
        }
    }

    pub fn keys_with_ttl(&self) -> f64 {
        let bins = self.bins.sorted().into_iter().filter(|(_, part, _)| part.key_expires() == Some(true));
        bins.map(|(_, _, sums)| sums.count).sum()
    }

    /// Adds the keys of `other`, which has the same thresholds.
    pub fn merge(&mut self, other: &Self) {
        self.bins.merge(&other.bins, 1.0);
        if let (Some(slots), Some(other)) = (&mut self.slots, &other.slots) {
            slots.merge(other);
        }
    }

    /// `times` as many keys in one keyspace, under other names. May be a fraction.
    pub fn scaled(&self, times: f64) -> Self {
        let mut bins = Bins::default();
        bins.merge(&self.bins, times);
        Self { limits: self.limits, bins, slots: self.slots.clone() }
    }

    /// What the keys add to an empty server.
    pub fn price(&self, conditions: &Conditions<'_>) -> Memory {
        let pricer = Pricer::new(conditions, &self.limits);
        let mut bill = pricer.bill(&self.bins);
        pricer.add_keyspace(&mut bill, self.slots.as_ref());
        bill.into()
    }
}

impl Conditions<'_> {
    /// The bytes of one key of `cohort` with its value, under the thresholds of `self.config`, without its
    /// share of the keyspace's tables.
    pub fn price_key(&self, cohort: &Cohort) -> u64 {
        let mut census = Census::new(&self.config.limits);
        census.add(&Cohort::new(cohort.key_len, cohort.shape, 1.0, (cohort.expiring > 0.0).into()));
        Memory::from(Pricer::new(self, &census.limits).bill(&census.bins)).used_bytes
    }
}
