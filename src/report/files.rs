//! The files that hold a report: those of `--html` and `--markdown`.

use super::html::{self, ChartedCandidate};
use super::markdown;
use super::result::Report;
use crate::base::error::Result;
use crate::job::Output;
use crate::publish::Destination;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

/// Where the report goes as a web page and as Markdown, if the job has those options.
pub(crate) struct Page {
    html: Option<Destination>,
    markdown: Option<Destination>,
}

impl Page {
    /// Checks, before any work, that the files can be written. Those of a job which failed a check give way
    /// to the next try.
    pub fn new(output: &Output) -> Result<Self> {
        let place = |path: &Option<PathBuf>, may_replace: fn(File) -> bool| {
            path.as_ref().map(|path| Destination::side_file(path, &output.overwrite, may_replace)).transpose()
        };
        Ok(Self {
            html: place(&output.html, html::shows_failed_check)?,
            markdown: place(&output.markdown, markdown::may_replace)?,
        })
    }

    /// Writes them, whether or not the checks passed. `candidates` come best first.
    pub fn publish(&self, report: &Report, candidates: &[ChartedCandidate]) -> Result<()> {
        self.html.iter().try_for_each(|place| write(place, &html::render(report, candidates)))?;
        self.markdown.iter().try_for_each(|place| write(place, &markdown::render(report, !candidates.is_empty())))
    }
}

fn write(destination: &Destination, text: &str) -> Result<()> {
    let file = destination.create_file()?;
    file.file().write_all(text.as_bytes()).map_err(|cause| file.write_error(cause))?;
    file.publish()
}
