//! Bad records: giving each its line number, counting them against `--max-errors`, and listing them.

use super::setup::Setup;
use crate::base::error::{Error, Result};
use crate::base::quote;
use crate::base::units::Count;
use crate::data::batch::{Batch, Fault, Place};
use crate::publish::{Destination, PendingFile};
use std::fs::File;
use std::io::{BufReader, Write};
use std::path::{Path, PathBuf};

/// A bad record whose chunk has not been placed yet.
pub(super) struct Reject {
    line_in_chunk: u32,
    fault: Fault,
    raw: Vec<u8>,
}

impl Reject {
    pub fn new(fault: &Fault, batch: &Batch<'_>) -> Self {
        let origin = batch.rows.origins[fault.row];
        let raw = origin.raw.of(batch.raw).to_vec();
        let fault = batch.rows.explain.map_or_else(|| fault.clone(), |explain| explain(fault.clone(), &raw));
        Self { line_in_chunk: origin.line, fault, raw }
    }
}

/// One line of the `--rejects` file.
#[derive(serde::Serialize)]
struct ListedReject<'a> {
    file: &'a str,
    line: u64,
    cause: &'a str,
    /// With U+FFFD for bytes that are not UTF-8.
    record: std::borrow::Cow<'a, str>,
    /// The exact bytes, where `record` cannot hold them.
    #[serde(skip_serializing_if = "Option::is_none")]
    record_hex: Option<String>,
}

/// Where `--rejects` goes. The list is published once the input is read, so it outlives a job that then
/// fails, and must not stand in the way of the next try.
pub fn rejects_destination(setup: &Setup) -> Result<Option<Destination>> {
    let is_ours = |list| is_list_for(&setup.paths(), list);
    setup.output.rejects.as_ref().map(|path| Destination::side_file(path, &setup.output.overwrite, is_ours)).transpose()
}

/// Whether `list` is empty, or lists bad records of this job's input, which the job is about to find again.
fn is_list_for(inputs: &[PathBuf], list: File) -> bool {
    #[derive(serde::Deserialize)]
    struct Position {
        file: String,
        #[serde(rename = "cause")]
        _cause: String,
    }
    let is_input = |file: &str| {
        let name = |input: &Path| if input == Path::new("-") { "<stdin>".into() } else { quote::path(input) };
        let holds_file = |input: String| {
            let glob = glob::Pattern::new(&input);
            let is_named =
                |path: &Path| path == Path::new(&input) || glob.as_ref().is_ok_and(|glob| glob.matches_path(path));
            Path::new(file).ancestors().any(is_named)
        };
        // Rows that a program hands over come from no file.
        inputs.is_empty() || inputs.iter().any(|input| holds_file(name(input)))
    };
    let mut lines = serde_json::Deserializer::from_reader(BufReader::new(list)).into_iter::<Position>();
    lines.all(|line| line.is_ok_and(|position| is_input(&position.file)))
}

/// Takes chunks in input order.
pub(super) struct Rejects {
    allowed: u64,
    /// The records that have been left out so far.
    pub count: u64,
    /// Lines of the current file in the chunks that have ended.
    lines: u64,
    list: Option<PendingFile>,
}

impl Rejects {
    pub fn new(setup: &Setup) -> Result<Self> {
        let list = rejects_destination(setup)?.map(|list| list.create_file()).transpose()?;
        Ok(Self { allowed: setup.checks.max_errors, count: 0, lines: 0, list })
    }

    pub fn add(&mut self, place: &Place, rejects: impl Iterator<Item = Reject>) -> Result<()> {
        let mut text = Vec::new();
        for Reject { line_in_chunk, fault, raw } in rejects {
            let line = place.lines_before.unwrap_or(self.lines) + u64::from(line_in_chunk) + 1;
            self.count += 1;
            if fault.fatal || self.count > self.allowed {
                return Err(self.refusal(&fault).at(&place.name, line));
            }
            if self.list.is_some() {
                let record_hex =
                    str::from_utf8(&raw).is_err().then(|| hex_simd::encode_to_string(&raw, hex_simd::AsciiCase::Lower));
                let listed = ListedReject {
                    file: &place.name,
                    line,
                    cause: &fault.cause,
                    record: String::from_utf8_lossy(&raw),
                    record_hex,
                };
                quote::push_json_line(&mut text, &listed).expect("strings and numbers are JSON");
            }
        }
        self.list.iter().try_for_each(|list| list.file().write_all(&text).map_err(|cause| list.write_error(cause)))
    }

    fn refusal(&self, fault: &Fault) -> Error {
        let leave_out = match self.allowed {
            0 => "use --max-errors N to leave such records out and count them, and --rejects FILE to list them"
                .to_owned(),
            allowed => {
                format!("this is bad record number {}, and --max-errors allows {}", Count(self.count), Count(allowed))
            }
        };
        let hints = fault.hint.as_deref().into_iter().chain((!fault.fatal).then_some(&*leave_out));
        hints.fold(Error::data(&fault.cause), Error::and_hint)
    }

    pub fn end_chunk(&mut self, place: &Place, lines: u64) {
        self.lines = place.lines_before.unwrap_or(self.lines) + lines;
    }

    /// Publishes the list.
    pub fn finish(self) -> Result<()> {
        self.list.map_or(Ok(()), PendingFile::publish)
    }
}
