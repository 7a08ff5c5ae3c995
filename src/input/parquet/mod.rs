//! Parquet: only the wanted columns are read, a page at a time, and row groups in parallel.
//!
//! `schema` chooses the columns, `pages` reads them, `column` decodes them, and `form` spells each value.
//! `shape` says how columns nest, `nested` makes JSON of those that do, and `writers` knows what footers add.

mod column;
mod form;
mod mirror;
mod nested;
mod pages;
mod schema;
mod shape;
mod strings;
mod writers;

use super::bytes::append;
use super::files::Input;
use super::names;
use super::notes::Notes;
use super::options::Options;
use crate::base::error::{Error, Result};
use crate::base::units::Size;
use crate::data::batch::{
    BATCH_PAIRS, BATCH_ROWS, Batch, CellType, Chunk, Chunks, Each, Fault, Origin, Place, Rows, Span,
};
use crate::s3::Object;
use column::Column;
use mirror::Mirror;
use nested::Nested;
pub use pages::Budget;
use pages::{Reservation, SharedFile};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use schema::{Leaf, Paths, ReadColumn};
use shape::Nest;
use std::ops::Range;
use std::sync::Arc;

/// The pieces of a row group may decode the same page and dictionary, so they are large and few. A
/// worker holds about four chunks of records before it must wait for those ahead of it.
const CHUNKS_PER_PIECE: usize = 4;
const MAX_PIECES: usize = 32;
/// What a value is taken to need once decoded, however well it is encoded.
const MIN_VALUE_BYTES: i64 = 8;
/// About how much larger a footer is once decoded.
const FOOTER_GROWTH: u64 = 6;

/// What is fetched from the end of an object in the hope that it holds the footer.
const LIKELY_FOOTER: u64 = 64 << 10;

/// Where a file's bytes are.
pub enum Stored {
    File(std::fs::File),
    Object(Object),
}

/// A file whose footer has been read.
pub struct File {
    footer: Footer,
    /// What fills the footer's file, for an object.
    mirror: Option<Mirror>,
}

struct Footer {
    name: Arc<str>,
    file: SharedFile,
    metadata: ParquetMetaData,
    /// For progress; 0 for a pipe.
    size: u64,
}

impl File {
    pub fn open(stored: Stored, input: &Input, options: &Options) -> Result<Self> {
        let name = Arc::clone(&input.name);
        let (file, mut mirror) = match stored {
            Stored::File(file) => (Arc::new(file), None),
            Stored::Object(object) => Mirror::new(&object, &options.transfer).map(|it| (it.file.clone(), Some(it)))?,
        };
        let len = file.metadata().map_err(|cause| Error::io("read", &*name, cause))?.len();
        let file = SharedFile { file, len, headers: None };
        let mut fetch = |ranges: [Range<u64>; 2]| {
            mirror.iter_mut().try_for_each(|mirror| {
                mirror.expect(ranges.clone());
                mirror.fill_to(len)
            })
        };
        let tail = len.saturating_sub(LIKELY_FOOTER);
        fetch([0..LIKELY_FOOTER, tail..len])?;
        let footer = guarded(&name, || file.footer_len())?;
        check_fits(&name, "footer", FOOTER_GROWTH * footer, options)?;
        fetch([0..0, len - footer..tail])?;
        let metadata = guarded(&name, || ParquetMetaDataReader::new().parse_and_finish(&file))?;
        fetch([0..0, LIKELY_FOOTER..guarded(&name, || file.latest_start(&metadata))? + 4])?;
        if guarded(&name, || file.is_concatenated(&metadata))? {
            return Err(Error::data(format!("{name} is several Parquet files joined end to end"))
                .with_hint("name the files or their folder as the input; Parquet cannot be concatenated"));
        }
        Ok(Self { footer: Footer { name, file, metadata, size: input.size().unwrap_or(0) }, mirror })
    }

    pub fn has_column(&self, name: &str) -> bool {
        names::has(&Paths::of(&Nest::roots(self.footer.metadata.file_metadata().schema_descr())).names, name)
    }

    pub fn chunks(self, options: Options, budget: Budget, notes: &mut Notes) -> Result<Chunks> {
        let Self { footer, mut mirror } = self;
        let (columns, wanted) = schema::select(&footer.name, footer.metadata.file_metadata(), &options, notes)?;
        let table = Arc::new(FileColumns { of: footer, columns, wanted, options });
        let (mut pieces, mut before) = (Vec::new(), 0u64);
        for (group, about) in table.of.metadata.row_groups().iter().enumerate() {
            let rows = usize::try_from(about.num_rows()).map_err(|cause| damaged(&table.of.name, cause))?;
            let aim = CHUNKS_PER_PIECE * table.rows_per_chunk(group);
            let step = rows.div_ceil(((rows + aim / 2) / aim).clamp(1, MAX_PIECES)).max(1);
            pieces.extend((0..rows).step_by(step).map(|start| (group, start..rows.min(start + step), before)));
            before = before.saturating_add(rows as u64);
        }
        if let Some(mirror) = &mut mirror {
            let groups = 0..table.of.metadata.num_row_groups();
            mirror.expect(guarded(&table.of.name, || Ok(groups.flat_map(|it| table.ranges(it)).collect::<Vec<_>>()))?);
        }
        let (size, count, mut memory) = (table.of.size, pieces.len() as u64, 0);
        Ok(Box::new((0..).zip(pieces).map(move |(index, (group, rows, before))| {
            let FileColumns { of: Footer { name, file, metadata, .. }, options, .. } = &*table;
            if rows.start == 0 {
                let end = || table.ranges(group).map(|range| range.end).max().unwrap_or(0);
                mirror.iter_mut().try_for_each(|mirror| mirror.fill_to(end()))?;
                let columns = table.leaves().map(|leaf| leaf.index);
                memory = guarded(name, || file.memory_for(metadata.row_group(group), columns))?;
            }
            check_fits(name, "pages", memory, options)?;
            let reserved = Some(budget.reserve(memory, options.memory));
            let input_bytes = size / count + u64::from(index < size % count);
            Ok(Box::new(RowRange { table: Arc::clone(&table), group, rows, before, input_bytes, reserved }) as _)
        })))
    }
}

fn check_fits(name: &str, what: &str, bytes: u64, options: &Options) -> Result<()> {
    if bytes <= options.memory {
        return Ok(());
    }
    let (need, share) = (Size(bytes), Size(options.memory));
    Err(Error::data(format!("{name}: decoding its {what} takes {need}, and --memory leaves {share} for that"))
        .with_hint(format!("give --memory {}MiB or more", (8 * bytes).div_ceil(1 << 20))))
}

fn damaged(name: &str, cause: impl ToString) -> Error {
    let cause = cause.to_string();
    let cause = cause.trim_start_matches("Parquet error: ").escape_debug();
    Error::data(format!("{name} cannot be read as Parquet: {cause}"))
        .with_hint("the file may be cut off, damaged or encrypted; copy or export it again")
}

/// Runs the library's decoders, which panic on some damaged files.
fn guarded<T>(name: &str, decode: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(decode)) {
        Ok(result) => result.map_err(|cause| damaged(name, cause)),
        Err(_) => Err(damaged(name, "its data is inconsistent")),
    }
}

/// What a job reads of a file.
struct FileColumns {
    of: Footer,
    columns: Vec<ReadColumn>,
    /// For each wanted column, its place in `columns`, if the file has it.
    wanted: Vec<Option<usize>>,
    options: Options,
}

impl FileColumns {
    fn leaves(&self) -> impl Iterator<Item = &Leaf> {
        self.columns.iter().flat_map(|column| &column.leaves)
    }

    /// Where the pages that are read of a row group lie.
    fn ranges(&self, group: usize) -> impl Iterator<Item = Range<u64>> {
        let places = self.leaves().map(move |leaf| self.of.metadata.row_group(group).column(leaf.index).byte_range());
        places.map(|(start, len)| start..start.saturating_add(len))
    }

    /// Going by the average row.
    fn rows_per_chunk(&self, group: usize) -> usize {
        let group = self.of.metadata.row_group(group);
        let each = |leaf: &Leaf| {
            let stored = group.column(leaf.index);
            stored.uncompressed_size().max(stored.num_values().saturating_mul(MIN_VALUE_BYTES))
                / group.num_rows().max(1)
        };
        let row: i64 = self.leaves().map(|leaf| each(leaf).clamp(MIN_VALUE_BYTES, 1 << 30)).sum();
        (self.options.chunk_size / row.max(1) as usize).max(1)
    }

    /// Fills `rows`, which has the faults so far. `cells` has one column after another.
    fn fill(&self, lines: Range<usize>, cells: &[Option<Span>], data: &[u8], names: &[Span], rows: &mut Rows) {
        let count = lines.len();
        rows.origins.extend(lines.map(|line| Origin { line: line as u32, raw: Span::default() }));
        for ((place, spans), types) in self.wanted.iter().zip(&mut rows.columns).zip(&mut rows.types) {
            let Some(place) = *place else {
                spans.resize(count, Span::default());
                types.resize(count, CellType::Missing);
                continue;
            };
            let (column, cells) = (&self.columns[place], &cells[place * count..][..count]);
            let mut has_types = self.options.wanted.needs_types || column.scalar().is_none();
            spans.extend(cells.iter().map(|cell| {
                has_types |= cell.is_none();
                cell.unwrap_or_default()
            }));
            if has_types {
                types.extend(cells.iter().map(|cell| column.cell_type(cell.map(|cell| cell.of(data)))));
            }
        }
        rows.sort_faults();
        let all: Vec<_> =
            (0..names.len()).filter(|&at| self.columns[at].in_all).map(|at| (names[at], at * count)).collect();
        for row in (0..count).filter(|_| self.options.wanted.all) {
            rows.pairs.extend(all.iter().filter_map(|&(name, first)| Some((name, cells[first + row]?))));
            rows.end_pairs();
        }
        for &(name, first) in all.iter().filter(|_| rows.pairs.len() < count * all.len()) {
            let nulls = cells[first..][..count].iter().zip(0..).filter(|(cell, _)| cell.is_none());
            rows.null_pairs.extend(nulls.map(|(_, row)| (row, name)));
        }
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
        Place { name: Arc::clone(&self.table.of.name), lines_before: Some(self.before + self.rows.start as u64) }
    }

    fn input_bytes(&self) -> u64 {
        self.input_bytes
    }

    fn read(&mut self, rows: &mut Rows, each: &mut Each<'_>) -> Result<u64> {
        let _reserved = self.reserved.take();
        let table @ FileColumns { of: Footer { name, file, metadata, .. }, options, .. } = &*self.table;
        let group = metadata.row_group(self.group);
        let open = |leaf: &Leaf| file.pages(group, leaf.index);
        let pages: Vec<_> = guarded(name, || table.leaves().map(open).collect())?;
        let mut leaves = pages
            .into_iter()
            .zip(table.leaves())
            .map(|(pages, leaf)| (column::open(pages, group.column(leaf.index), leaf), leaf));
        let mut columns: Vec<Box<dyn Column>> = Vec::new();
        for column in &table.columns {
            columns.push(match column.scalar() {
                Some(_) => leaves.next().expect("each leaf has a reader").0,
                None => {
                    Box::new(Nested::new(&column.nest, leaves.by_ref().take(column.leaves.len()), options.record_limit))
                }
            });
        }
        let (mut data, mut cells, mut names, mut raw) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let name_spans: Vec<_> = table.columns.iter().map(|it| append(&mut names, it.name.as_bytes())).collect();

        let step = table.rows_per_chunk(self.group).min(BATCH_PAIRS / columns.len().max(1)).clamp(1, BATCH_ROWS);
        for start in (0..self.rows.len()).step_by(step) {
            let (skip, decoded) = (if start == 0 { self.rows.start } else { 0 }, step.min(self.rows.len() - start));
            let longest: usize = guarded(name, || columns.iter_mut().map(|column| column.decode(skip, decoded)).sum())?;
            // A dictionary can repeat a long value in every row, so fewer rows than were decoded may fill a batch.
            let most = (options.chunk_size / longest.max(1)).max(1);
            for part in (0..decoded).step_by(most).map(|first| first..decoded.min(first + most)) {
                rows.reset(table.wanted.len());
                columns
                    .iter_mut()
                    .for_each(|column| column.write(part.clone(), &mut data, &mut cells, &mut rows.faults));
                if part.len() == 1 && data.len() > options.record_limit + columns.len() {
                    let limit = Size(options.record_limit as u64);
                    rows.faults.push(Fault::new(0, format!("the row is longer than {limit}, the limit for a record")));
                }
                table.fill(start + part.start..start + part.end, &cells, &data, &name_spans, rows);
                for (row, origin) in rows.origins.iter_mut().enumerate().filter(|_| options.keeps_raw) {
                    let texts = cells
                        .iter()
                        .skip(row)
                        .step_by(part.len())
                        .map(|cell| cell.map_or(&b"\\N"[..], |it| it.of(&data)));
                    origin.raw = append(&mut raw, &texts.collect::<Vec<_>>().join(&b'\t'));
                }
                each(Batch { rows, data: &data, names: &names, raw: &raw })?;
                data.clear();
                cells.clear();
                raw.clear();
            }
        }
        Ok(self.rows.len() as u64)
    }
}
