//! The driver: checks the job before any task runs, and completes it from what the reducers return.

use super::block::Receipt;
use super::merge::Merged;
use super::message::{receive, send};
use super::output::Assembler;
use super::spec::{Spec, unshared};
use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::base::scratch;
use crate::base::units::Count;
use crate::command::columns;
use crate::format::slot::SLOTS;
use crate::job::resources::Resources;
use crate::job::{Checks, Deployment, InputFormat, Job, Output};
use crate::measure::{Meter, Tally};
use crate::output::Folder;
use crate::pipeline::{Intake, Setup, rejects_destination};
use crate::report::{Page, Report};
use crate::s3;
use serde::Serialize;
use std::io::{BufRead, Write};
use std::path::Path;

/// What the driver asks Spark to run.
#[derive(Serialize)]
struct TaskRequest {
    spec: Spec,
    /// The places of the DataFrame's columns that tasks need.
    columns: Vec<usize>,
    reducers: usize,
    /// How many rows of a partition are sure to hold its first good one; zero if nothing needs that row.
    probe_rows: u64,
}

/// Builds `job` if it has an output, whole or not at all, and otherwise estimates it.
///
/// Reads the DataFrame's column names from `input`, and writes to `out` a request for at least
/// `reducers` reducers. Then reads their results, of which an empty DataFrame has none, and a `null`.
pub fn drive(job: Job, reducers: usize, mut input: impl BufRead, out: impl Write, control: &Control) -> Result<Report> {
    let names: Vec<String> = receive(&mut input)?;
    let job = &for_data_frame(job)?;
    // The folder for tasks' temporary files need not exist on the driver, where only an output for S3 waits.
    let resources = Resources::new(job.threads, job.memory, scratch::usual_folder(), control)?;
    let setup = &Setup::within(resources, job, Deployment::of(job)?, Output::of(job)?, Checks::of(job)?)?;
    let output = setup.output.path.as_ref().map(|path| Assembler::new(setup, path)).transpose()?;
    let meter = Meter::new(setup)?;
    let page = Page::new(&setup.output)?;
    let rejects = rejects_destination(setup)?;

    let (shards, allowed) = (setup.deployment.sharding.shards(), Count(setup.checks.max_errors));
    let parts = reducers.clamp(1, SLOTS).div_ceil(shards);
    let work = output.as_ref().map(Assembler::work).transpose()?;
    let framed = parts == 1 && Folder::is_needed(setup) && !work.as_deref().is_some_and(s3::is_url);
    let request = TaskRequest {
        spec: Spec::new(job, setup, parts, work, framed),
        columns: columns::needed(setup.source().program.wanted(), &names),
        reducers: shards * parts,
        probe_rows: if setup.source().program.is_primed() { 0 } else { allowed.0.saturating_add(1) },
    };
    send(out, &request)?;
    let results = std::iter::from_fn(|| receive(&mut input).transpose());
    let merged = Merged::of(results, request.reducers, Tally::new(&setup.deployment.server.config.limits))?;

    let Receipt { records, rejected, filtered, cells_left_out, writes, .. } = merged.receipts;
    if rejected > allowed.0 {
        let what = format!("the input has {} bad records, and --max-errors allows {allowed}", Count(rejected));
        return Err(Error::data(what).with_hint("leave --max-errors out to see one, or raise it and add --rejects"));
    }
    rejects.map(|destination| merged.list_rejects(&destination)).transpose()?;
    let intake = Intake { records, rejected, filtered, cells_left_out, writes, ..Intake::default() };
    intake.check_enough(setup.checks.min_records)?;
    let mut report = meter.report(&intake, &merged.tally)?;
    if let Some(output) = output.filter(|_| report.failed_checks.is_empty()) {
        output.publish(&merged.parts.into_values().flatten().collect::<Vec<_>>(), &request.spec, &mut report)?;
    }
    page.publish(&report, &[])?;
    Ok(report)
}

/// The job with a DataFrame, which reaches tasks as Arrow, in place of any input that a job file describes.
fn for_data_frame(job: Job) -> Result<Job> {
    if job.project.is_some() {
        return Err(Error::job("--project is for a sample, and a sample needs no Spark")
            .with_hint("save the sample, and run `rdbforge estimate --project` on it"));
    }
    if job.keys.is_some() {
        return Err(Error::job("--keys would bring a row for every key to Spark's driver")
            .with_hint("build a dump on Spark, and run `rdbforge estimate --keys FILE` on it"));
    }
    if job.base.is_some() || job.since.is_some() {
        return Err(Error::job("--base and --since read a dump, which Spark's tasks do not")
            .with_hint("build a dump on Spark, and give that to `rdbforge build` with those options"));
    }
    if let Some(path) = job.output.as_ref().filter(|path| *path == Path::new("-") || is_url(path) && !s3::is_url(path))
    {
        return Err(unshared(format!("{} is not a path in the file system", path.display())));
    }
    job.refuse_sources(
        "Spark builds from one DataFrame",
        "union or join the DataFrames, and choose each layout's rows with optional cells such as {name?}",
    )?;
    Ok(Job { inputs: Vec::new(), input_format: Some(InputFormat::Arrow), ..job.without_table_options() })
}

/// Whether `path` starts like `s3a://` or `dbfs:/`.
fn is_url(path: &Path) -> bool {
    path.iter().next().is_some_and(|first| first.as_encoded_bytes().ends_with(b":"))
}
