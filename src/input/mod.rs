//! From files to chunks of whole records, and from chunks to columns.

mod bytes;
mod scan;
mod text;

use crate::batch::{Chunk, ColumnRef, Source, Wanted};
use crate::error::{Error, Result};
use crate::job::Job;
use bytes::Lines;
use std::path::PathBuf;
use std::sync::Arc;
use text::{Columns, TextChunk};

/// The job's input, in chunks of about `chunk_size` bytes.
pub fn open(job: &Job, wanted: &Wanted, chunk_size: usize) -> Result<Box<dyn Source>> {
    if job.inputs.is_empty() {
        return Err(Error::job("the job has no input").with_hint("name a file, or - for standard input"));
    }
    let sizes =
        job.inputs.iter().map(|path| std::fs::metadata(path).ok().filter(|file| file.is_file()).map(|file| file.len()));
    Ok(Box::new(Files {
        input_bytes: sizes.sum(),
        waiting: job.inputs.clone().into_iter(),
        current: None,
        wanted: wanted.clone(),
        header: job.header.unwrap_or(wanted.columns.iter().any(|column| matches!(column, ColumnRef::Name(_)))),
        map: !job.no_mmap,
        chunk_size,
    }))
}

struct Files {
    input_bytes: Option<u64>,
    waiting: std::vec::IntoIter<PathBuf>,
    current: Option<(Lines, Arc<Columns>)>,
    wanted: Wanted,
    header: bool,
    map: bool,
    chunk_size: usize,
}

impl Source for Files {
    fn next_chunk(&mut self) -> Result<Option<Box<dyn Chunk>>> {
        if let Some((lines, columns)) = &mut self.current
            && let Some(bytes) = lines.next(self.chunk_size)?
        {
            return Ok(Some(Box::new(TextChunk { bytes, columns: Arc::clone(columns), opening: None })));
        }
        for path in &mut self.waiting {
            let mut lines = Lines::open(&path, self.map)?;
            let Some(bytes) = lines.next(self.chunk_size)? else { continue };
            let (columns, opening) = Columns::of(&lines.name, &bytes, &self.wanted, self.header)?;
            let (_, columns) = self.current.insert((lines, Arc::new(columns)));
            return Ok(Some(Box::new(TextChunk { bytes, columns: Arc::clone(columns), opening: Some(opening) })));
        }
        Ok(None)
    }

    fn input_bytes(&self) -> Option<u64> {
        self.input_bytes
    }

    fn finish(&mut self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}
