//! `estimate`: the report of a build, without its files.

use crate::base::control::Control;
use crate::base::error::Result;
use crate::data::batch::Source;
use crate::job::Job;
use crate::measure::report_on;
use crate::pipeline::Setup;
use crate::report::{Page, Report};

/// Says how much memory a server needs for the job's data.
pub fn estimate(job: &Job, control: &Control) -> Result<Report> {
    let setup = Setup::new(job, control)?;
    estimate_from(&setup, &mut *setup.open()?)
}

pub(crate) fn estimate_from(setup: &Setup, source: &mut dyn Source) -> Result<Report> {
    let page = Page::new(&setup.output)?;
    let report = report_on(setup, source)?;
    page.publish(&report, &[])?;
    Ok(report)
}
