//! From a sample to the keys that more records would make.
//!
//! Layouts that write to the same key form a `family`. While the input is read, a `survey` notes which
//! key and entry each record writes, and keeps some whole records as `specimens`. From how often keys
//! and entries recur (`frequencies`), `growth` works out how many keys of each size there will be, and
//! the specimens give those keys their shapes. What the sample leaves open becomes several
//! [`Scenario`]s, whose prices span the range of the projection.

mod family;
pub(crate) mod fill;
mod frequencies;
mod growth;
mod specimens;
mod survey;

pub(super) use growth::Scenario;
pub(super) use specimens::Expected;
pub(super) use survey::Survey;

use growth::Growth;

/// What a survey says about some number of records.
pub(super) struct Outlook<'a> {
    survey: &'a Survey,
    /// The records asked for over those surveyed; at least 1.
    times: f64,
    /// The same, but below 1 for fewer records than were surveyed.
    stretch: f64,
    families: Vec<Growth>,
}

impl<'a> Outlook<'a> {
    /// The survey has at least one record.
    pub fn new(survey: &'a Survey, records: u64) -> Self {
        let stretch = records as f64 / f64::from(survey.records);
        let used = records.min(survey.records.into()) as u32;
        let families = survey.families.iter().zip(&survey.seen).map(|(family, seen)| Growth::new(family, seen, used));
        Self { survey, times: stretch.max(1.0), stretch, families: families.collect() }
    }

    /// Whether the records asked for were all surveyed, so that nothing about their keys is open.
    pub fn is_known(&self) -> bool {
        self.times == 1.0
    }

    /// The keys under `scenario`.
    pub fn keys(&self, scenario: Scenario) -> Vec<Expected> {
        let (survey, mut keys) = (self.survey, Vec::new());
        let goes_on = self.families.iter().any(|growth| growth.is_head(self.times, scenario));
        let bundles = survey.specimens.bundles(survey, self.stretch, scenario.guess, goes_on);
        for (growth, bundles) in self.families.iter().zip(bundles) {
            bundles.make_keys(&growth.sizes(self.times, scenario), growth.is_grouped(), &mut keys);
        }
        keys
    }

    /// What the likely scenario takes for granted, one sentence for each family.
    pub fn assumptions(&self) -> Vec<String> {
        let families = self.survey.families.iter().zip(&self.families).filter(|_| !self.is_known());
        families.map(|(family, growth)| format!("Keys {}: {}.", family.name, growth.assumption(self.times))).collect()
    }

    /// The likeliest reason for scenarios that lie far apart, and what to do about it.
    pub fn doubt(&self) -> String {
        let doubts = self.survey.families.iter().zip(&self.families).map(|(family, growth)| {
            let (rank, doubt) = growth.doubt(self.times);
            (rank, format!("for the keys {}, {doubt}", family.name))
        });
        doubts.max().map(|(_, doubt)| doubt).unwrap_or_default()
    }
}
