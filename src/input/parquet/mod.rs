//! Parquet: only the wanted columns are read, a page at a time, and row groups in parallel.

mod column;
mod form;

use super::Chunks;
use super::files::Input;
use super::names;
use super::options::{MAX_COLUMNS, Options};
use super::text::Validity;
use crate::base::error::{Error, Result};
use crate::base::units::Size;
use crate::data::batch::{BATCH_ROWS, Batch, Chunk, ColumnRef, Each, Fault, Origin, Place, Rows, Span};
use column::{Column, SharedFile};
use form::Form;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::schema::types::SchemaDescriptor;
use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

/// The most chunks for one row group. Each may decode a page and a dictionary that another does too.
const MAX_PIECES: usize = 32;
/// What a value is taken to need once decoded, however well it is encoded.
const MIN_VALUE_BYTES: usize = 16;

pub fn open(file: File, input: &Input, options: &Options) -> Result<Chunks> {
    let name = Arc::clone(&input.name);
    let file = Arc::new(SharedFile::new(file).map_err(|cause| Error::io("read", &*name, cause))?);
    let metadata = guarded(&name, || ParquetMetaDataReader::new().parse_and_finish(&*file))?;
    let (leaves, wanted) = select(&name, metadata.file_metadata().schema_descr(), options)?;
    let validity = if options.binary { Validity::Any } else { Validity::Utf8 };
    let (chunk_size, record_limit, all) = (options.chunk_size, options.record_limit, options.wanted.all);
    let table = Arc::new(Table { name, file, metadata, leaves, wanted, all, validity, chunk_size, record_limit });

    let (mut pieces, mut before) = (Vec::new(), 0u64);
    for (group, about) in table.metadata.row_groups().iter().enumerate() {
        let rows = usize::try_from(about.num_rows()).map_err(|cause| damaged(&table.name, cause))?;
        let step = (chunk_size / table.row_bytes(group)).max(rows.div_ceil(MAX_PIECES)).max(1);
        for start in (0..rows).step_by(step) {
            let rows = start..rows.min(start + step);
            pieces.push(Piece { table: Arc::clone(&table), group, rows, before, input_bytes: 0 });
        }
        before = before.saturating_add(rows as u64);
    }
    let (size, count) = (input.size().unwrap_or(0), pieces.len() as u64);
    Ok(Box::new((0..).zip(pieces).map(move |(index, piece)| {
        let input_bytes = size / count + u64::from(index < size % count);
        Ok(Box::new(Piece { input_bytes, ..piece }) as Box<dyn Chunk>)
    })))
}

/// A column that is read.
struct Leaf {
    /// Among the file's columns.
    index: usize,
    name: String,
    form: Form,
}

/// The columns to read, and for each wanted column its place among them.
fn select(file: &str, schema: &SchemaDescriptor, options: &Options) -> Result<(Vec<Leaf>, Vec<usize>)> {
    let count = schema.num_columns();
    if count > MAX_COLUMNS {
        return Err(Error::data(format!("{file} has more than {MAX_COLUMNS} columns, which is the limit")));
    }
    // A list or a map goes by its own name, since what lies inside it cannot be read.
    let name_of = |index| match schema.column(index).max_rep_level() {
        0 => schema.column(index).path().string(),
        _ => schema.get_column_root(index).name().to_owned(),
    };
    let mut listed: Vec<(usize, String)> = (0..count).map(|index| (index, name_of(index))).collect();
    listed.dedup_by(|next, first| {
        next.1 == first.1 && schema.get_column_root_idx(next.0) == schema.get_column_root_idx(first.0)
    });
    let names: Vec<&str> = listed.iter().map(|(_, name)| name.as_str()).collect();
    let place = |column: &ColumnRef| match column {
        ColumnRef::Name(name) => names::find(file, &names, name),
        ColumnRef::Number(number) if *number <= names.len() => Ok(number - 1),
        ColumnRef::Number(number) => Err(Error::job(format!("{file} has no column {number}; it has {}", names.len()))),
    };
    let places = options.wanted.columns.iter().map(place).collect::<Result<Vec<_>>>()?;
    let read: Vec<usize> = (0..names.len()).filter(|place| options.wanted.all || places.contains(place)).collect();
    if options.wanted.all {
        names::check_distinct(file, &names)?;
    }
    let leaf = |&place: &usize| {
        let (index, name) = listed[place].clone();
        let form = Form::of(&schema.column(index), schema.get_column_root(index)).map_err(|kind| {
            Error::data(format!("{file}: column {name:?} holds {kind}, which have no obvious form as bytes"))
                .with_hint("leave the column out of the layout, or export it as a string")
        })?;
        Ok(Leaf { index, name, form })
    };
    let wanted = places.iter().map(|place| read.partition_point(|other| other < place)).collect();
    Ok((read.iter().map(leaf).collect::<Result<_>>()?, wanted))
}

fn damaged(name: &str, cause: impl ToString) -> Error {
    let cause = cause.to_string();
    Error::data(format!(
        "{name} cannot be read as Parquet: {}",
        cause.trim_start_matches("Parquet error: ").escape_debug()
    ))
    .with_hint("the file may be cut off, damaged or encrypted; copy or export it again")
}

/// Runs the library's decoders, which panic on some damaged files.
fn guarded<T>(name: &str, decode: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(decode)) {
        Ok(result) => result.map_err(|cause| damaged(name, cause)),
        Err(_) => Err(damaged(name, "its data is inconsistent")),
    }
}

struct Table {
    name: Arc<str>,
    file: Arc<SharedFile>,
    metadata: ParquetMetaData,
    leaves: Vec<Leaf>,
    /// For each wanted column, its place in `leaves`.
    wanted: Vec<usize>,
    all: bool,
    validity: Validity,
    chunk_size: usize,
    record_limit: usize,
}

impl Table {
    /// About how many bytes of a row are read.
    fn row_bytes(&self, group: usize) -> usize {
        let group = self.metadata.row_group(group);
        let each = |leaf: &Leaf| group.column(leaf.index).uncompressed_size() / group.num_rows().max(1);
        self.leaves.iter().map(|leaf| each(leaf).clamp(MIN_VALUE_BYTES as i64, 1 << 30) as usize).sum::<usize>().max(1)
    }
}

/// Some rows of one row group.
struct Piece {
    table: Arc<Table>,
    group: usize,
    rows: Range<usize>,
    /// Rows in the groups before.
    before: u64,
    input_bytes: u64,
}

impl Chunk for Piece {
    fn place(&self) -> Place {
        Place { name: Arc::clone(&self.table.name), lines_before: Some(self.before + self.rows.start as u64) }
    }

    fn input_bytes(&self) -> u64 {
        self.input_bytes
    }

    fn read(&mut self, rows: &mut Rows, each: &mut Each<'_>) -> Result<u64> {
        let table = &*self.table;
        let group = table.metadata.row_group(self.group);
        let open = |leaf: &Leaf| Column::open(&table.file, group, leaf.index, self.rows.start);
        let mut columns: Vec<Column> = guarded(&table.name, || table.leaves.iter().map(open).collect())?;
        let mut batch = Builder::new(table, rows);
        let step = (table.chunk_size / table.row_bytes(self.group)).clamp(1, BATCH_ROWS);
        for start in (0..self.rows.len()).step_by(step) {
            let count = step.min(self.rows.len() - start);
            guarded(&table.name, || columns.iter_mut().try_for_each(|column| column.decode(count)))?;
            for row in 0..count {
                batch.push((start + row) as u32, &mut columns);
                if row + 1 == count || batch.rows.is_full() || batch.data.len() > table.chunk_size {
                    batch.flush(each)?;
                }
            }
        }
        Ok(self.rows.len() as u64)
    }
}

/// The batch that is being filled.
struct Builder<'a> {
    table: &'a Table,
    rows: &'a mut Rows,
    /// The values. Those of a row are separated by tabs, which makes them its raw form too.
    data: Vec<u8>,
    names: Vec<u8>,
    name_spans: Vec<Span>,
    /// The current row's; `None` for a null.
    cells: Vec<Option<Span>>,
}

impl<'a> Builder<'a> {
    fn new(table: &'a Table, rows: &'a mut Rows) -> Self {
        rows.reset(table.wanted.len());
        let mut names = Vec::new();
        let add = |leaf: &Leaf| {
            names.extend_from_slice(leaf.name.as_bytes());
            Span::new(names.len() - leaf.name.len(), names.len())
        };
        let name_spans = table.leaves.iter().map(add).collect();
        Self { table, rows, data: Vec::new(), names, name_spans, cells: Vec::new() }
    }

    fn push(&mut self, line: u32, columns: &mut [Column]) {
        let start = self.data.len();
        let result = self.fill(columns);
        let origin = Origin { line, raw: Span::new(start, self.data.len().saturating_sub(1).max(start)) };
        match result {
            Ok(()) => self.rows.origins.push(origin),
            Err(fault) => self.rows.push_bad(origin, fault),
        }
    }

    /// Takes the next value of every column, even after a fault.
    fn fill(&mut self, columns: &mut [Column]) -> Result<(), Fault> {
        let Self { table, rows, data, cells, .. } = self;
        let (row_start, mut fault) = (data.len(), None);
        cells.clear();
        for (leaf, column) in table.leaves.iter().zip(columns) {
            let (start, value, name) = (data.len(), column.take(), leaf.name.escape_debug());
            match value {
                None => data.extend_from_slice(b"\\N"),
                Some(value) if start - row_start + value.len() > table.record_limit => {
                    let limit = Size(table.record_limit as u64);
                    fault.get_or_insert(Fault::new(
                        0,
                        format!("the row is longer than {limit}, the limit for a record"),
                    ));
                }
                Some(value) => {
                    if leaf.form.write(value, data).is_none() {
                        fault.get_or_insert(Fault::new(0, format!("column {name} is out of range for its type")));
                    } else if leaf.form == Form::Text && !table.validity.allows(&data[start..]) {
                        fault.get_or_insert(table.validity.fault(0, name, &data[start..]));
                    }
                }
            }
            cells.push(value.map(|_| Span::new(start, data.len())));
            data.push(b'\t');
        }
        fault.map_or(Ok(()), Err)?;
        for (&place, column) in table.wanted.iter().zip(&mut rows.columns) {
            let null = || Fault::new(0, format!("column {} is null", table.leaves[place].name.escape_debug()));
            column.push(cells[place].ok_or_else(null)?);
        }
        if table.all {
            rows.pairs.extend(self.name_spans.iter().zip(cells).filter_map(|(name, cell)| Some((*name, (*cell)?))));
            rows.end_pairs();
        }
        Ok(())
    }

    fn flush(&mut self, each: &mut Each<'_>) -> Result<()> {
        each(Batch { rows: self.rows, data: &self.data, names: &self.names, raw: &self.data })?;
        self.rows.reset(self.table.wanted.len());
        self.data.clear();
        Ok(())
    }
}
