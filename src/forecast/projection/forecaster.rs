//! Pricing a projection: its range, whether the sample supports it, and the shards that it needs.

use super::growth::Scenario;
use super::outlook::Outlook;
use super::survey::Survey;
use crate::base::units::Count;
use crate::forecast::histogram::Histogram;
use crate::forecast::servers::Servers;
use crate::forecast::shards::Granularity;
use crate::forecast::usage::{Fit, span};
use crate::format::slot::SLOTS;
use crate::layout::Template;
use crate::model::{Census, Cohort};
use crate::target::Target;
use std::collections::BTreeMap;

/// A projection whose range ends at more than this many times its start is no answer.
const WIDEST: f64 = 1.5;
/// A smaller sample says nothing about records that it does not hold.
const FEWEST_RECORDS: u32 = 100;
/// How far the method may miss on the input itself, beyond the error of the specimens. What it does
/// miss by widens the range.
const MOST_MISFIT: f64 = 0.15;
/// The model's own error.
const MODEL_ERROR: f64 = 0.01;

/// Makes forecasts for one job.
pub struct Forecaster<'a> {
    servers: &'a Servers<'a>,
    surveyed: Outlook<'a>,
    calibrations: BTreeMap<Target, Calibration>,
    /// Whether the input has more records than were surveyed.
    is_partial: bool,
    size_error: f64,
}

/// What the input itself shows for one target.
struct Calibration {
    /// What each scenario's price is multiplied by to be right for the input.
    corrections: [f64; Scenario::ALL.len()],
    /// The least and the most that the input needs on a start of the server, over the mean.
    variation: [f64; 2],
}

/// The keys of some number of records.
pub struct Forecast<'a> {
    outlook: Outlook<'a>,
    /// All copies of the likely keys.
    pub census: Census,
    pub fits: BTreeMap<Target, Fit>,
    pub assumptions: Vec<String>,
}

/// One for each scenario, the likely one first.
fn censuses(outlook: &Outlook<'_>) -> [Census; Scenario::ALL.len()] {
    let mut censuses = Scenario::ALL.map(|_| Census::new(&outlook.survey.limits));
    let scenarios = if outlook.is_known() { &Scenario::ALL[..1] } else { &Scenario::ALL };
    outlook.each_cohort(scenarios, |index, _, cohort| censuses[index].add(cohort));
    let likely = censuses[0].clone();
    censuses[scenarios.len()..].fill(likely);
    censuses
}

impl<'a> Forecaster<'a> {
    /// `input` has the keys of all `records`, filtered ones included. The error says why there can be no forecast.
    pub fn new(servers: &'a Servers<'a>, survey: &'a Survey, input: &Census, records: u64) -> Result<Self, String> {
        if survey.used < FEWEST_RECORDS {
            let which = if survey.used < survey.records { " that meet --where" } else { "" };
            return Err(if records > survey.records.into() {
                format!("only {} of its first records{which} could be surveyed. Give more --memory", survey.used)
            } else {
                format!("it has fewer than {FEWEST_RECORDS} records{which}. Use a larger sample")
            });
        } else if let Some(layout) = &survey.stray_expiry {
            return Err(format!(
                "no layout before {layout} has that key, so it does not show which keys expire. Write the key alike in both"
            ));
        } else if survey.families.is_empty() {
            return Err("its first records leave no keys. Use a larger sample, and shuffle it".into());
        }
        let surveyed = Outlook::new(survey);
        let censuses = censuses(&surveyed.at(records));
        let calibrate = |&target: &Target| {
            let (conditions, memory) = (servers.standalone(target), input.price(&servers.standalone(target)));
            let (counted, [below, above]) = (memory.used_bytes as f64, memory.variation.map(|bytes| bytes as f64));
            let corrections = censuses.each_ref().map(|census| counted / census.price(&conditions).used_bytes as f64);
            (target, Calibration { corrections, variation: [1.0 - below / counted, 1.0 + above / counted] })
        };
        let calibrations: BTreeMap<_, _> = servers.targets.iter().map(calibrate).collect();
        // The share that the conditions keep is a matter of chance too.
        let share_error = (1.0 / f64::from(survey.used) - 1.0 / f64::from(survey.records)).sqrt();
        let size_error =
            share_error.hypot(survey.specimens.size_error(survey.families.iter().map(|seen| &seen.family)));
        let is_partial = records > survey.records.into();
        if calibrations.values().all(|found| (found.corrections[0] - 1.0).abs() <= MOST_MISFIT + 4.0 * size_error) {
            Ok(Self { servers, surveyed, calibrations, is_partial, size_error })
        } else if let Some(objection) = surveyed.objection() {
            Err(objection)
        } else if is_partial {
            Err(format!("its first {} records are unlike the rest. Shuffle it", Count(survey.records.into())))
        } else {
            Err("its memory does not follow from its layouts one by one. Layouts whose keys or members coincide, and a \
                 few very large values, have that effect"
                .into())
        }
    }

    /// A sentence on the sample that `records` would take, going by how far this one reaches. `None` if it
    /// supports too little to tell, or if its size is not what is wrong.
    pub fn sample_needed(&self, records: u64) -> Option<String> {
        let (outlook, surveyed) = (self.surveyed.at(records), u64::from(self.surveyed.survey.records));
        if self.is_partial || outlook.objection().is_some() || outlook.may_be_head() {
            return None;
        }
        let doublings = (1..).map(|power| 1u64 << power);
        let times = doublings
            .take_while(|times| times * surveyed < records && self.forecast(times * surveyed).is_ok())
            .last()?;
        // The ratio falls as the data comes nearer to having all its keys.
        let needed = records.div_ceil((times / 4).max(2));
        let [reach, needed] = [times * surveyed, needed.next_multiple_of(10u64.pow(needed.ilog10()))].map(Count);
        Some(format!("This one supports {reach} records, so try a sample of about {needed}"))
    }

    /// The error says why the sample cannot support this many records.
    pub fn forecast(&self, records: u64) -> Result<Forecast<'a>, String> {
        let (outlook, surveyed) = (self.surveyed.at(records), self.surveyed.survey.records);
        outlook.objection().filter(|_| !outlook.is_known()).map_or(Ok(()), Err)?;
        let (censuses, mut fits) = (censuses(&outlook), BTreeMap::new());
        let (copies, shards) = (f64::from(self.servers.copies), self.servers.shards() as f64);
        for (&target, Calibration { corrections, variation: [least, most] }) in &self.calibrations {
            let price = |index: usize, keys: f64| {
                let memory = censuses[index].scaled(keys * copies / shards).price(&self.servers.shard(target, 0));
                memory.used_bytes.max(1) as f64 * shards * corrections[index] / keys
            };
            let likely = price(0, 1.0);
            let others = (1..censuses.len()).map(|index| price(index, 1.0));
            // A few keys more or less matter where they make a table double.
            let stray = 2.0 / f64::from(outlook.survey.used).sqrt();
            let strayed = [1.0 - stray, 1.0 + stray].map(|keys| price(0, keys));
            let (low, high) =
                others.chain(strayed).fold((likely, likely), |(low, high), at| (at.min(low), at.max(high)));
            if high > WIDEST * low {
                let between = span([low as u64, high as u64]);
                return Err(format!("they may need anything from {between} on {target}, because {}", outlook.doubt()));
            }
            let margin = 1.0 + MODEL_ERROR + (corrections[0] - 1.0).abs() + 2.0 * self.size_error;
            let range = Some([low / likely / margin * least, high / likely * margin * most]);
            fits.insert(target, Fit { correction: corrections[0], range });
        }
        let mut assumptions = outlook.assumptions();
        if outlook.survey.used < surveyed || self.servers.setup.layouts().any(|layout| layout.expiry.is_some()) {
            assumptions.push("The same share of records is filtered, expired or given a TTL as in the sample.".into());
        }
        if self.is_partial {
            assumptions.push(format!("How keys fill is taken from the first {} records.", Count(surveyed.into())));
        }
        Ok(Forecast { outlook, census: censuses[0].scaled(copies), fits, assumptions })
    }
}

impl Forecast<'_> {
    /// Calls `each` with one copy of the likely keys, and the template of their names.
    pub fn each_cohort(&self, mut each: impl FnMut(&Template, &Cohort)) {
        self.outlook.each_cohort(&[Scenario::LIKELY], |_, key, cohort| each(key, cohort));
    }

    /// The fewest shards whose fullest keeps the top of its range within `budget` on every target.
    pub fn shards_needed(&self, servers: &Servers<'_>, budget: u64) -> Option<usize> {
        self.granularity(servers.copies.into()).shards_needed(servers, budget, |shards, share| {
            let census = self.census.scaled(share);
            let most =
                |(&target, fit): (_, &Fit)| fit.at_most(census.price(&servers.one_of(target, shards)).used_bytes);
            self.fits.iter().map(most).fold(0.0, f64::max)
        })
    }

    fn granularity(&self, copies: f64) -> Granularity {
        let (mut sizes, mut total, mut squares) = (Histogram::default(), 0.0, 0.0);
        self.each_cohort(|_, cohort| {
            let bytes = cohort.text_bytes();
            sizes.add(bytes, cohort.keys);
            total += copies * cohort.keys * bytes as f64;
            squares += copies * cohort.keys * (bytes as f64).powi(2);
        });
        let tagged = || self.outlook.survey.tagged_shares();
        let tag_squares = tagged().map(|share| share * share).sum::<f64>() - 1.0 / SLOTS as f64;
        Granularity {
            largest: tagged().fold(sizes.largest().unwrap_or(0) as f64 / total, f64::max),
            squares: tag_squares.max(squares / total / total),
        }
    }
}
