//! The keys that a survey expects of some number of records.

use super::bundles::Bundles;
use super::frequencies::Guess;
use super::growth::{Growth, Scenario};
use super::survey::Survey;
use crate::data::value::ValueType;
use crate::layout::Template;
use crate::model::Cohort;
use std::cell::LazyCell;
use std::rc::Rc;

#[derive(Clone)]
pub struct Outlook<'a> {
    pub survey: &'a Survey,
    /// The records asked for over those surveyed.
    stretch: f64,
    /// For each family, from as many of the surveyed records as were asked for.
    growth: Rc<[Growth]>,
}

impl<'a> Outlook<'a> {
    /// For the surveyed records, of which there is at least one.
    pub fn new(survey: &'a Survey) -> Self {
        let growth = survey.families.iter().map(|seen| Growth::new(seen, survey.records)).collect();
        Self { survey, stretch: 1.0, growth }
    }

    /// From the outlook for the surveyed records to that for any number.
    pub fn at(&self, records: u64) -> Self {
        let mut outlook = Self { stretch: records as f64 / f64::from(self.survey.records), ..self.clone() };
        if outlook.stretch < 1.0 {
            outlook.growth = self.survey.families.iter().map(|seen| Growth::new(seen, records as u32)).collect();
        }
        outlook
    }

    /// The records asked for over those that the growth is taken from.
    fn times(&self) -> f64 {
        self.stretch.max(1.0)
    }

    /// Whether the records asked for were all surveyed, so that nothing about their keys is open.
    pub fn is_known(&self) -> bool {
        self.stretch <= 1.0
    }

    /// Calls `each` with the keys under each of `scenarios`, that one's index and their template. It holds the bundles of
    /// one family at a time and no keys, so its memory does not grow with the layouts.
    pub fn each_cohort(&self, scenarios: &[Scenario], mut each: impl FnMut(usize, &Template, &Cohort)) {
        let Survey { families, specimens, limits, expiry, .. } = self.survey;
        // Any column that ascends is taken to count on if the sample is the head of the data.
        let all_count = |&scenario: &Scenario| {
            scenario.guess == Guess::High || self.growth.iter().any(|growth| growth.is_head(self.times(), scenario))
        };
        let all_count: Vec<bool> = scenarios.iter().map(all_count).collect();
        for (seen, growth) in families.iter().zip(&*self.growth) {
            let bundles = [false, true].map(|all_count| {
                LazyCell::new(move || {
                    let usual = specimens.bundles(&seen.family, seen.by_element, self.stretch, all_count);
                    Bundles::new(&seen.family, usual, seen.outliers, limits, growth.is_grouped())
                })
            });
            for (index, &scenario) in scenarios.iter().enumerate() {
                // A stream's records are in order of time, so they are more likely the head than a sorted draw.
                let counts_on = all_count[index] || seen.family.value_type == ValueType::Stream && !scenario.contrary;
                let Some(bundles) = &*bundles[usize::from(counts_on)] else { continue };
                let (sizes, repeats) = (growth.sizes(self.times(), scenario), growth.repeats(self.times(), scenario));
                let own_share = seen.ttl_share[usize::from(scenario.guess == Guess::High)];
                let ttl_share = if expiry.lifetime.is_some() { 1.0 } else { own_share };
                bundles.make_keys(&sizes, repeats, scenario.guess, |key_len, shape, keys| {
                    each(index, &seen.family.key, &Cohort::new(key_len, shape, keys, ttl_share));
                });
            }
        }
    }

    fn named_growth(&self) -> impl Iterator<Item = (String, &Growth)> {
        self.survey.families.iter().map(|seen| seen.family.key.to_string()).zip(&*self.growth)
    }

    /// What the likely scenario takes for granted, one sentence for each family.
    pub fn assumptions(&self) -> Vec<String> {
        let families = self.named_growth().filter(|_| !self.is_known());
        families.map(|(name, growth)| format!("Keys {name}: {}.", growth.assumption(self.times()))).collect()
    }

    /// Why the sample does not show what more records would do, if it does not.
    pub fn objection(&self) -> Option<String> {
        self.survey.families.iter().find_map(|seen| {
            Some(format!("for the keys {}, {}", seen.family.key, seen.objection(self.survey.records)?))
        })
    }

    /// Whether the sample's order leaves open how some keys go on.
    pub fn may_be_head(&self) -> bool {
        self.growth.iter().any(|growth| growth.may_be_head(self.times()))
    }

    /// The likeliest reason for scenarios that lie far apart, and what to do about it.
    pub fn doubt(&self) -> String {
        let doubts = self.named_growth().map(|(name, growth)| (growth.doubt(self.times()), name));
        doubts.max().map(|((_, doubt), name)| format!("for the keys {name}, {doubt}")).unwrap_or_default()
    }
}
