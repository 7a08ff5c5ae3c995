//! What a job's records and memory must satisfy, and at what scale memory is judged.

use super::options::Job;
use crate::base::error::{Error, Result};
use crate::base::units::{Count, Percent, Size};
use std::path::PathBuf;

/// More copies than any schedule of loads keeps alive.
const MAX_COPIES: u32 = 1000;
/// More records than any deployment holds in memory.
const MAX_PROJECTED: u64 = 1_000_000_000_000;
pub const HOW_TO_MAKE_BASELINE: &str =
    "make a baseline with the same options: `rdbforge estimate ... --json > baseline.json`";

pub struct Checks {
    /// How many bad records may be left out.
    pub max_errors: u64,
    pub min_records: Option<Count>,
    pub budget: Option<Size>,
    /// A baseline, and the most that memory may have grown since, unless the change is only shown.
    pub growth: Option<(PathBuf, Option<Percent>)>,
    /// How many loads of this size are alive at once.
    pub copies: u32,
    /// The number of records that the input is a sample of.
    pub project: Option<Count>,
    /// The highest rate that a layout with fingerprints may have.
    pub false_positives: Option<f64>,
}

impl Checks {
    pub fn of(job: &Job) -> Result<Self> {
        if let Some(copies) = job.copies.filter(|copies| !(1..=MAX_COPIES).contains(copies)) {
            return Err(Error::job(format!("--copies {copies} is not between 1 and {MAX_COPIES}"))
                .with_hint("give the number of loads that are alive at once"));
        }
        if let Some(records) = job.project.filter(|records| !(1..=MAX_PROJECTED).contains(&records.0)) {
            return Err(Error::job(format!("--project {records} is not between 1 and {}", Count(MAX_PROJECTED)))
                .with_hint("give the number of records in the full data, such as 100M"));
        }
        if let Some(rate) = job.false_positives.filter(|rate| !(0.0..1.0).contains(rate)) {
            return Err(Error::job(format!("--false-positives {rate} is not a probability below 1"))
                .with_hint("give the share of absent ids that may be found, such as 1e-6 for one in a million"));
        }
        let growth = match (&job.baseline, job.max_growth) {
            (Some(path), _) if crate::s3::is_url(path) => {
                return Err(Error::job("--baseline must be a local file").with_hint("copy it from S3 first"));
            }
            (Some(path), limit) if limit.is_some() || job.markdown.is_some() => Some((path.clone(), limit)),
            (Some(_), _) => {
                return Err(Error::job("--baseline does not say how much growth is too much")
                    .with_hint("add --max-growth 10%, or --markdown FILE only to show the change"));
            }
            (None, Some(_)) => {
                return Err(
                    Error::job("--max-growth has no --baseline to compare with").with_hint(HOW_TO_MAKE_BASELINE)
                );
            }
            (None, None) => None,
        };
        let (budget, copies, project) = (job.budget, job.copies.unwrap_or(1), job.project);
        let false_positives = job.false_positives.filter(|&rate| rate > 0.0);
        Ok(Self { budget, growth, copies, project, false_positives, ..Self::of_records(job) })
    }

    /// Without the checks of capacity.
    pub fn of_records(job: &Job) -> Self {
        let max_errors = job.max_errors.map_or(0, |count| count.0);
        Self {
            max_errors,
            min_records: job.min_records,
            budget: None,
            growth: None,
            copies: 1,
            project: None,
            false_positives: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_baseline_must_be_local() {
        let job = Job { baseline: Some("s3://bucket/base.json".into()), ..Job::default() };
        assert!(Checks::of(&job).is_err_and(|error| error.to_string().contains("must be a local file")));
    }
}
