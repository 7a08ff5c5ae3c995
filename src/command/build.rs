//! `build`: a job's data as files.

use crate::base::control::Control;
use crate::base::error::Result;
use crate::base::workers::Turn;
use crate::compare::{Changes, Scope, Tallier};
use crate::data::batch::Source;
use crate::data::consumer::Consumer;
use crate::data::key::Key;
use crate::job::Job;
use crate::measure::Meter;
use crate::output::{self, DataFile, Folder, Frame, Sink, Stdout};
use crate::pipeline::{Dataset, Setup};
use crate::publish::Destination;
use crate::report::{Page, Report};
use std::path::Path;
use std::sync::Mutex;

/// Writes the job's data to its `output`, whole or not at all. An `output` of `-` is standard output.
pub fn build(job: &Job, control: &Control) -> Result<Report> {
    let setup = Setup::new(job, control)?;
    build_from(&setup, &mut *setup.open()?)
}

pub(crate) fn build_from(setup: &Setup, source: &mut dyn Source) -> Result<Report> {
    let place = OutputPlace::of(setup)?;
    let mut meter = Meter::with_key_list(setup)?;
    let page = Page::new(&setup.output)?;
    let mut dataset = meter.ingest(source)?;
    dataset.check_held(setup.output.format)?;
    let changes = setup.output.is_patch.then(|| count_changes(&dataset)).transpose()?;
    let building = Building { dataset: &dataset, meter: &meter, changes };
    let report = match place {
        OutputPlace::File(destination) => building.write_file(&destination),
        OutputPlace::Folder(folder) => building.write_folder(&folder),
        OutputPlace::Stdout => building.write_stdout(),
    }?;
    page.publish(&report, &[])?;
    meter.publish_keys(&report)?;
    Ok(report)
}

pub(crate) enum OutputPlace<'a> {
    File(Destination),
    Folder(Folder<'a>),
    Stdout,
}

impl<'a> OutputPlace<'a> {
    /// Checks the options of the output before any work.
    pub(crate) fn of(setup: &'a Setup) -> Result<Self> {
        let is_folder = Folder::is_needed(setup);
        match setup.output.path_to_build(is_folder)? {
            path if path == Path::new("-") => Ok(Self::Stdout),
            path if is_folder => Folder::new(setup, path).map(Self::Folder),
            path => Destination::file(path, &setup.output.overwrite).map(Self::File),
        }
    }
}

/// A pass ahead of a patch, so that one which would delete too much is refused before any of it is written.
fn count_changes(dataset: &Dataset<'_>) -> Result<Changes> {
    let setup = dataset.setup;
    let tallier = Tallier {
        resources: &setup.resources,
        scope: Scope::of(&setup.output, setup.layouts()),
        examples: 0,
        absent_at: None,
    };
    let changes = tallier.total(dataset.drain("comparing", &tallier)?.1).changes;
    changes.check_deletions(setup.output.max_delete).map(|()| changes)
}

/// A job whose input has been read.
struct Building<'a, 's> {
    dataset: &'a Dataset<'a>,
    meter: &'a Meter<'s>,
    changes: Option<Changes>,
}

impl Building<'_, '_> {
    fn write_and_report<S: Sink>(&self, sink: S) -> Result<(S, Report)> {
        let sink = Mutex::new(sink);
        let drained = output::write(self.dataset, &sink, self.meter)?;
        let report = self.meter.report(&self.dataset.intake, &self.meter.tally(&self.dataset.intake, drained))?;
        Ok((sink.into_inner().unwrap(), Report { changes: self.changes, ..report }))
    }

    fn write_file(&self, destination: &Destination) -> Result<Report> {
        let (setup, pending) = (self.dataset.setup, destination.create_file()?);
        let file = pending.file().try_clone().map_err(|cause| pending.write_error(cause))?;
        let file = DataFile::new(file, destination.shown.clone(), Frame::of(setup));
        let (file, mut report) = self.write_and_report(file)?;
        if report.failed_checks.is_empty() {
            let written = [file.finish()?];
            report.output = Some(output::delivery(setup, &report, &destination.shown, &written, None));
            output::check_alive(setup, &written)?;
            pending.publish()?;
        }
        Ok(report)
    }

    fn write_folder(&self, folder: &Folder<'_>) -> Result<Report> {
        let (files, mut report) = self.write_and_report(folder.create()?)?;
        if report.failed_checks.is_empty() {
            let (pending, shards) = files.finish()?;
            folder.assemble(pending, &shards, &mut report)?;
        }
        Ok(report)
    }

    /// What has gone to standard output cannot be taken back, so a first pass finds every fault.
    fn write_stdout(&self) -> Result<Report> {
        let mut report = Report { changes: self.changes, ..self.meter.measure(self.dataset)? };
        if report.failed_checks.is_empty() {
            output::check_alive_ahead(self.dataset.setup)?;
            let stdout = Mutex::new(Stdout::begin(Frame::of(self.dataset.setup))?);
            output::write(self.dataset, &stdout, &Nobody)?;
            let written = stdout.into_inner().unwrap().written;
            report.output = Some(output::delivery(self.dataset.setup, &report, Path::new("-"), &[written], None));
        }
        Ok(report)
    }
}

/// The consumer that wants nothing.
struct Nobody;

impl Consumer for Nobody {
    type State = ();

    fn state(&self) {}

    fn take(&self, (): &mut (), _: &Key<'_>, _: &Turn<'_>) -> Result<()> {
        Ok(())
    }
}
