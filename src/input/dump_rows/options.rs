//! A job's options for the dumps that it reads as rows.

use crate::base::error::{Error, Result};
use crate::base::units::Moment;
use crate::job::Job;
use crate::job::dumps::{Feature, KeyFilter};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[derive(Clone)]
pub struct DumpOptions {
    pub(super) filter: KeyFilter,
    pub(super) from_db: Option<u32>,
    pub(super) dropped: Vec<Feature>,
    /// Keys and fields that have expired by then are left out.
    pub(super) now: Moment,
    /// Whether the job says for itself how few records are too few.
    pub(super) has_min_records: bool,
    /// Whether the job has met a dump so far. All of its sources share this.
    pub has_dump: Arc<AtomicBool>,
    /// A flag that is given in vain, unless the job has met a dump by the end of this input.
    pub flag_that_needs_one: Option<&'static str>,
}

impl DumpOptions {
    pub fn of(job: &Job) -> Self {
        Self {
            filter: job.key_filter(),
            from_db: job.from_db,
            dropped: job.drop.clone(),
            now: Moment::now(),
            has_min_records: job.min_records.is_some(),
            has_dump: Arc::default(),
            flag_that_needs_one: None,
        }
    }

    /// For when all of the input has been opened.
    pub fn check_used(&self) -> Result<()> {
        let Some(flag) = self.flag_that_needs_one.filter(|_| !self.has_dump.load(Relaxed)) else { return Ok(()) };
        Err(Error::job(format!("{flag} chooses from a dump, and the job reads none"))
            .with_hint("leave it out; to choose among records, use --where"))
    }
}
