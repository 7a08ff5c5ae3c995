//! From files to chunks of whole records, and from chunks to columns.
//!
//! `files` lists the inputs, `unwrap` takes off compression and text encoding, and `bytes` hands out
//! what is left in stretches. `table`, `json` and `parquet` each read one family of formats.

mod bytes;
mod files;
mod json;
mod lines;
mod names;
mod options;
#[cfg(feature = "parquet")]
mod parquet;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod unwrap;

use crate::base::error::Result;
use crate::data::batch::{Chunk, Source, Wanted};
use crate::job::Job;
use bytes::Spares;
use files::Input;
use options::Options;
use unwrap::Contents;

/// The most notes on what was inferred; a folder of unlike files could give one for each.
const MAX_NOTES: usize = 8;

/// The job's input, in chunks of about `chunk_size` bytes.
pub fn open(job: &Job, wanted: &Wanted, chunk_size: usize) -> Result<Box<dyn Source>> {
    Ok(Box::new(Inputs {
        options: Options::new(job, wanted, chunk_size)?,
        inputs: files::list(&job.inputs)?,
        opened: 0,
        current: None,
        spares: Spares::default(),
        tables: table::Tables::default(),
        notes: Notes::default(),
    }))
}

/// The chunks of one file.
type Chunks = Box<dyn Iterator<Item = Result<Box<dyn Chunk>>> + Send>;

/// What was inferred, each sentence once.
#[derive(Default)]
struct Notes(Vec<String>);

impl Notes {
    fn add(&mut self, note: impl Into<String>) {
        let note = note.into();
        if self.0.len() < MAX_NOTES && !self.0.contains(&note) {
            self.0.push(note);
        }
    }
}

struct Inputs {
    options: Options,
    inputs: Vec<Input>,
    /// How many of `inputs` have been opened.
    opened: usize,
    current: Option<Chunks>,
    spares: Spares,
    tables: table::Tables,
    notes: Notes,
}

impl Inputs {
    /// `None` for a file without records.
    fn open_next(&mut self) -> Result<Option<Chunks>> {
        let Self { options, notes, .. } = self;
        let input = &self.inputs[self.opened];
        self.opened += 1;
        let (mut bytes, validity) = match unwrap::open(input, options, &self.spares, notes)? {
            Contents::Text(bytes, validity) => (bytes, validity),
            #[cfg(feature = "parquet")]
            Contents::Parquet(file) => return parquet::open(file, input, options).map(Some),
        };
        let head = lines::Head::of(&mut bytes, options)?;
        text::check_head(&input.name, head.bytes, options)?;
        let opened = match json::is_json(&input.name, &head, options)? {
            true => Some((json::open(&input.name, validity, options, notes)?, lines::Start::default())),
            false => self.tables.open(&input.name, &head, validity, options, notes)?,
        };
        Ok(opened.map(|(parser, start)| lines::chunks(bytes, parser, start, options)))
    }
}

impl Source for Inputs {
    fn next_chunk(&mut self) -> Result<Option<Box<dyn Chunk>>> {
        loop {
            if let Some(chunk) = self.current.as_mut().and_then(Iterator::next) {
                return chunk.map(Some);
            }
            self.current = None;
            if self.opened == self.inputs.len() {
                return Ok(None);
            }
            self.current = self.open_next()?;
        }
    }

    fn input_bytes(&self) -> Option<u64> {
        self.inputs.iter().map(Input::size).sum()
    }

    fn finish(&mut self) -> Result<Vec<String>> {
        self.inputs.iter().try_for_each(Input::check_unchanged)?;
        Ok(self.notes.0.iter().cloned().chain(self.tables.passed_over()).collect())
    }
}
