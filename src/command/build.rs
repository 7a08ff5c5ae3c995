//! `build`: a job's data as files.

use crate::batch::Source;
use crate::control::Control;
use crate::error::{Error, Result};
use crate::job::Job;
use crate::output::{RdbEncoder, RdbFile, Writer};
use crate::pipeline::Setup;
use crate::publish::Destination;
use crate::report::{Delivery, Report, Reporter};

/// Writes the job's data to its `output`, whole or not at all.
pub fn build(job: &Job, control: &Control) -> Result<Report> {
    let setup = Setup::new(job, control)?;
    build_from(&setup, &mut *setup.source()?)
}

pub(crate) fn build_from(setup: &Setup, source: &mut dyn Source) -> Result<Report> {
    let job = &setup.job;
    let path = job.output.as_deref().ok_or_else(|| Error::job("the job has no output").with_hint("add -o dump.rdb"))?;
    let destination = Destination::file(path, job)?;
    let reporter = Reporter::new(setup, job.format.unwrap_or_default())?;
    let dataset = setup.ingest(source)?;

    let file = RdbFile::new(destination.create_file()?);
    let writer = Writer::new(RdbEncoder::new(&setup.server, setup.expiry), file, setup.resources.piece() as usize);
    let (totals, states) = dataset.drain("writing", &(&reporter, &writer))?;
    let mut report = reporter.finish(&dataset.intake, totals, states.into_iter().map(|(state, _)| state).collect())?;
    if report.failed_checks.is_empty() {
        let (file, bytes) =
            writer.into_sink().finish(setup.server.file_target().rdb_version(), setup.expiry.is_some())?;
        setup.control().check()?;
        file.publish()?;
        let next_steps =
            vec!["Stop the server, copy the file to dump.rdb in its dir, and start it with appendonly no.".to_owned()];
        report.output = Some(Delivery {
            path: path.display().to_string(),
            bytes,
            empty_after: setup.expiry.map(|expiry| expiry.last()),
            next_steps,
        });
    }
    Ok(report)
}
