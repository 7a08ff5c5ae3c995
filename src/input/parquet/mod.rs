//! Parquet: only the wanted columns are read, a page at a time, and row groups in parallel.
//!
//! `shape` says how columns nest, `types` what they hold, and `writers` what footers add to that. `pages` reads them,
//! from a `mirror` if they are on S3, and `column` decodes them. The rest is shared with Arrow, in `columnar`.

mod column;
mod mirror;
mod pages;
mod shape;
mod strings;
mod types;
mod writers;

use super::columnar::batches::{MIN_VALUE_BYTES, Selection, Stretch};
use super::columnar::limits::{Budget, Reservation, Subject};
use super::columnar::nest::Nest;
use super::columnar::select::{self, Leaf};
use super::files::Input;
use super::notes::Notes;
use super::options::Options;
use crate::base::error::{Error, Result};
use crate::data::batch::{Chunk, Chunks, Each, Place, Rows};
use crate::s3::Object;
use mirror::Mirror;
use pages::SharedFile;
use parquet::basic::Type as Physical;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use std::ops::Range;
use std::sync::Arc;
use writers::WriterNotes;

/// The pieces of a row group may decode the same page and dictionary, so they are large and few. A
/// worker holds about four chunks of records before it must wait for those ahead of it.
const CHUNKS_PER_PIECE: usize = 4;
const MAX_PIECES: usize = 32;
/// About how much larger a footer is once decoded.
const FOOTER_GROWTH: u64 = 6;
/// What is fetched from either end of an object before anything is known about it.
const LIKELY_FOOTER: u64 = 64 << 10;

/// Where a file's bytes are.
pub enum Stored {
    File(std::fs::File),
    Object(Object),
}

/// A file whose footer has been read.
pub struct File {
    subject: Subject,
    file: SharedFile,
    /// What fills `file`, for an object.
    mirror: Option<Mirror>,
    metadata: ParquetMetaData,
    roots: Vec<Nest>,
    /// For progress; 0 for a pipe.
    size: u64,
}

impl File {
    pub fn open(stored: Stored, input: &Input, options: &Options) -> Result<Self> {
        let (name, subject) = (&input.name, Subject { name: Arc::clone(&input.name), format: "Parquet" });
        let (file, mut mirror) = match stored {
            Stored::File(file) => (Arc::new(file), None),
            Stored::Object(object) => Mirror::new(&object, &options.transfer).map(|it| (it.file.clone(), Some(it)))?,
        };
        let len = file.metadata().map_err(|cause| Error::io("read", &**name, cause))?.len();
        let file = SharedFile { file, len, headers: None };
        let mut fetch = |opening: Range<u64>, ending: Range<u64>| {
            let Some(mirror) = &mut mirror else { return Ok(()) };
            mirror.expect([opening, ending]);
            mirror.fill_to(len)
        };
        let tail = len.saturating_sub(LIKELY_FOOTER);
        fetch(0..LIKELY_FOOTER, tail..len)?;
        let footer = subject.guarded(|| file.footer_len())?;
        subject.check_fits("footer", FOOTER_GROWTH * footer, options)?;
        fetch(0..0, len - footer..tail)?;
        let metadata = subject.guarded(|| ParquetMetaDataReader::new().parse_and_finish(&file))?;
        fetch(LIKELY_FOOTER..subject.guarded(|| file.latest_start(&metadata))? + 4, 0..0)?;
        if subject.guarded(|| file.is_concatenated(&metadata))? {
            return Err(Error::data(format!("{name} is several Parquet files joined end to end"))
                .with_hint("name the files or their folder as the input; Parquet cannot be concatenated"));
        }
        let roots = shape::roots(metadata.file_metadata().schema_descr());
        Ok(Self { subject, file, mirror, metadata, roots, size: input.size().unwrap_or(0) })
    }

    pub fn has_column(&self, name: &str) -> bool {
        select::has_column(&self.roots, name)
    }

    pub fn chunks(self, options: Options, budget: Budget, notes: &mut Notes) -> Result<Chunks> {
        let Self { subject, file, mut mirror, metadata, roots, size } = self;
        let writer = WriterNotes::of(metadata.file_metadata());
        let describe = |index| {
            let stored = metadata.file_metadata().schema_descr().column(index);
            select::Stored {
                path: stored.path().string(),
                form: types::form_of(&stored).and_then(|form| writer.refine(form, &stored)),
                is_bytes: matches!(stored.physical_type(), Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY),
                is_float: matches!(stored.physical_type(), Physical::FLOAT | Physical::DOUBLE),
                present: stored.max_def_level(),
            }
        };
        let selection = Selection::new(subject, &roots, describe, options, notes)?;
        let table = Arc::new(FileColumns { file, metadata, selection });
        let (subject, mut pieces, mut before) = (&table.selection.subject, Vec::new(), 0u64);
        for (group, about) in table.metadata.row_groups().iter().enumerate() {
            let rows = usize::try_from(about.num_rows()).map_err(|cause| subject.damaged(cause))?;
            let aim = CHUNKS_PER_PIECE * table.rows_per_chunk(group);
            let step = rows.div_ceil(((rows + aim / 2) / aim).clamp(1, MAX_PIECES)).max(1);
            pieces.extend((0..rows).step_by(step).map(|start| (group, start..rows.min(start + step), before)));
            before = before.saturating_add(rows as u64);
        }
        if let Some(mirror) = &mut mirror {
            mirror.expect((0..table.metadata.num_row_groups()).flat_map(|group| table.ranges(group)));
        }
        let (count, mut memory) = (pieces.len() as u64, 0);
        Ok(Box::new((0..).zip(pieces).map(move |(index, (group, rows, before))| {
            let FileColumns { file, metadata, selection: selection @ Selection { subject, options, .. } } = &*table;
            if rows.start == 0 {
                if let Some(mirror) = &mut mirror {
                    mirror.fill_to(table.ranges(group).map(|range| range.end).max().unwrap_or(0))?;
                }
                let columns = selection.leaves().map(|leaf| leaf.index);
                memory = subject.guarded(|| file.memory_for(metadata.row_group(group), columns))?;
            }
            subject.check_fits("pages", memory, options)?;
            let reserved = Some(budget.reserve(memory, options.memory));
            let input_bytes = size / count + u64::from(index < size % count);
            Ok(Box::new(RowRange { table: Arc::clone(&table), group, rows, before, input_bytes, reserved }) as _)
        })))
    }
}

/// A file, and what a job reads of it.
struct FileColumns {
    file: SharedFile,
    metadata: ParquetMetaData,
    selection: Selection,
}

impl FileColumns {
    /// Where the pages that are read of a row group lie. [`SharedFile::latest_start`] has found the places sound.
    fn ranges(&self, group: usize) -> impl Iterator<Item = Range<u64>> {
        let place = move |leaf: &Leaf| self.metadata.row_group(group).column(leaf.index).byte_range();
        self.selection.leaves().map(place).map(|(start, len)| start..start.saturating_add(len))
    }

    /// Going by the average row.
    fn rows_per_chunk(&self, group: usize) -> usize {
        let group = self.metadata.row_group(group);
        let each = |leaf: &Leaf| {
            let stored = group.column(leaf.index);
            stored.uncompressed_size().max(stored.num_values().saturating_mul(MIN_VALUE_BYTES))
                / group.num_rows().max(1)
        };
        let row: i64 = self.selection.leaves().map(|leaf| each(leaf).clamp(MIN_VALUE_BYTES, 1 << 30)).sum();
        (self.selection.options.chunk_size / row.max(1) as usize).max(1)
    }
}

/// Some rows of one row group.
struct RowRange {
    table: Arc<FileColumns>,
    group: usize,
    rows: Range<usize>,
    /// Rows in the groups before.
    before: u64,
    input_bytes: u64,
    reserved: Option<Reservation>,
}

impl Chunk for RowRange {
    fn place(&self) -> Place {
        Place {
            name: Arc::clone(&self.table.selection.subject.name),
            lines_before: Some(self.before + self.rows.start as u64),
        }
    }

    fn input_bytes(&self) -> u64 {
        self.input_bytes
    }

    fn read(&mut self, rows: &mut Rows, each: &mut Each<'_>) -> Result<u64> {
        let _reserved = self.reserved.take();
        let FileColumns { file, metadata, selection } = &*self.table;
        let group = metadata.row_group(self.group);
        let readers = selection
            .leaves()
            .map(|leaf| Ok(column::open(file.pages(group, leaf.index)?, group.column(leaf.index), leaf)));
        let readers = selection.subject.guarded(|| readers.collect::<Result<_, ParquetError>>())?;
        let stretch = Stretch { range: self.rows.clone(), line: 0, most: self.table.rows_per_chunk(self.group) };
        selection.read(readers, stretch, rows, each)?;
        Ok(self.rows.len() as u64)
    }
}
