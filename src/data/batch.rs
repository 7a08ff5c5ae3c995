//! What the input hands to the layout: about a thousand rows at a time, as columns of byte ranges.

use crate::base::error::{Error, Result};
use crate::data::names::is_among;
use std::{borrow::Cow, fmt, sync::Arc};

/// The most rows in a batch: enough to amortise dispatch, few enough to stay in the cache.
pub const BATCH_ROWS: usize = 1024;
pub const BATCH_PAIRS: usize = 8 * BATCH_ROWS;

/// A column as a layout names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ColumnRef {
    /// `{2}`, counted from 1.
    Number(usize),
    /// `{email}` or `{user.id}`.
    Name(String),
    /// `{2..}`: the rest of a line of text, from that column on.
    Rest(usize),
    /// `{*|json}`: the whole record but these columns, as one JSON object.
    Record { except: Vec<String> },
}

impl ColumnRef {
    /// The number of the column, or of the first one, unless it goes by name.
    pub fn number(&self) -> Option<usize> {
        match self {
            Self::Number(number) | Self::Rest(number) => Some(*number),
            Self::Name(_) | Self::Record { .. } => None,
        }
    }

    /// For input that has no lines, and so no rest of one.
    pub fn needs_lines(&self, input: &str) -> Error {
        Error::job(format!("{{{self}}} is the rest of a line of text, and {input} has no lines"))
            .with_hint("name each column, as in {2} or {name}")
    }
}

impl fmt::Display for ColumnRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Name(name) => name.fmt(f),
            Self::Rest(number) => write!(f, "{number}.."),
            Self::Record { except } if except.is_empty() => f.write_str("*"),
            Self::Record { except } => write!(f, "*|except:{}", except.join(",")),
        }
    }
}

/// The columns that a job reads.
#[derive(Clone, Debug, Default)]
pub struct Wanted {
    /// Distinct columns, in the order of [`Rows::columns`].
    pub columns: Vec<ColumnRef>,
    /// Whether a layout has `{*}`, or the job has `known` columns, so that [`Rows::pairs`] must be filled.
    pub all: bool,
    /// The columns that a record may lack, since every use of them has `?`, `default` or `frame`.
    pub optional: Vec<ColumnRef>,
    /// For each `{*}`, the names that it leaves out. The pairs need not have those that all do.
    pub excepted: Vec<Vec<String>>,
    /// The only columns that the input may have, if the job lists them. The pairs then show the others.
    pub known: Vec<String>,
    /// The columns whose text goes into a key, with no filter that reads it as a float.
    pub in_keys: Vec<ColumnRef>,
    /// Whether a layout has the filter `json`. If not, numbers and booleans may pass for [`CellType::Text`].
    pub needs_types: bool,
    /// Whether a line that ends early is bad even if the columns that it lacks are optional.
    pub needs_whole_lines: bool,
}

impl Wanted {
    /// Notes one use of a column, and returns its index.
    pub fn add(&mut self, column: &ColumnRef, is_optional: bool) -> usize {
        self.optional.retain(|known| is_optional || known != column);
        self.columns.iter().position(|known| known == column).unwrap_or_else(|| {
            self.optional.extend(is_optional.then(|| column.clone()));
            self.columns.push(column.clone());
            self.columns.len() - 1
        })
    }

    /// Notes one use of `{*}`.
    pub fn add_all(&mut self, except: &[String]) {
        self.all = true;
        self.excepted.push(except.to_vec());
    }

    /// Notes the only columns that the input may have, unless `known` is empty.
    pub fn allow_only(&mut self, known: &[String]) {
        self.all |= !known.is_empty();
        self.known = known.to_vec();
    }

    /// Whether every `{*}` leaves out the column of this name, and it need not be shown as unknown.
    pub fn leaves_out(&self, name: &[u8]) -> bool {
        let mut lists = self.excepted.iter().chain(Some(&self.known).filter(|known| !known.is_empty())).peekable();
        lists.peek().is_some() && lists.all(|list| is_among(name, list))
    }

    /// Each `{*|json}`: its place among the columns, and the names that it leaves out.
    pub fn records(&self) -> impl Iterator<Item = (usize, &[String])> {
        self.columns.iter().enumerate().filter_map(|(place, column)| match column {
            ColumnRef::Record { except } => Some((place, &except[..])),
            _ => None,
        })
    }

    /// Whether a layout has `{*}` or `{*|json}`.
    pub fn reads_all(&self) -> bool {
        self.all || self.records().next().is_some()
    }
}

/// What a cell is in its file, where the bytes alone do not say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CellType {
    #[default]
    Text,
    /// A number, a boolean or an object, whose bytes are valid JSON.
    Json,
    /// A list, whose bytes are a JSON array.
    Array,
    /// These two have no bytes.
    Null,
    Missing,
}

impl CellType {
    /// In the order of their declaration.
    pub const ALL: [Self; 5] = [Self::Text, Self::Json, Self::Array, Self::Null, Self::Missing];

    /// Of a well-formed JSON value, as it is written.
    #[inline(always)]
    pub fn of_json(value: &[u8]) -> Self {
        match value[0] {
            b'"' => Self::Text,
            b'[' => Self::Array,
            b'n' => Self::Null,
            _ => Self::Json,
        }
    }
}

/// A range of a buffer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    #[inline(always)]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    #[inline(always)]
    pub fn of(self, data: &[u8]) -> &[u8] {
        &data[self.start as usize..self.end as usize]
    }
}

/// Where a row came from.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin {
    /// Lines (or rows) of the chunk that come before it.
    pub line: u32,
    /// The record as it stood, without its line end, in [`Batch::raw`].
    pub raw: Span,
}

/// Why a row is a bad record.
#[derive(Clone, Debug)]
pub struct Fault {
    /// Index of the row in its batch.
    pub row: usize,
    pub cause: String,
    /// A remedy other than `--max-errors`, where there is one.
    pub hint: Option<Cow<'static, str>>,
    /// The rest of the input cannot be trusted, so `--max-errors` does not apply.
    pub fatal: bool,
}

impl Fault {
    pub fn new(row: usize, cause: impl Into<String>) -> Self {
        Self { row, cause: cause.into(), hint: None, fatal: false }
    }

    pub fn with_hint(self, hint: impl Into<Cow<'static, str>>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn fatal(self) -> Self {
        Self { fatal: true, ..self }
    }
}

/// The rows of one batch. Reused from batch to batch.
#[derive(Debug, Default)]
pub struct Rows {
    /// One for each row.
    pub origins: Vec<Origin>,
    /// For each wanted column, one span of [`Batch::data`] for each row. A bad row has any valid spans.
    pub columns: Vec<Vec<Span>>,
    /// For each wanted column, the type of each row's cell. Rows past the end of a list are text.
    pub types: Vec<Vec<CellType>>,
    /// For `{*}`: the row and the name of every column that is null.
    pub null_pairs: Vec<(u32, Span)>,
    /// For `{*}`: the name, in [`Batch::names`], and the value of every column that is not null.
    pub pairs: Vec<(Span, Span)>,
    /// For `{*}`: where each row's pairs end.
    pub pair_ends: Vec<u32>,
    /// The rows that the input itself found bad, at most one fault for each.
    pub faults: Vec<Fault>,
    /// For input in which a line's number says little: adds to any fault what the row's [`Origin::raw`] tells.
    pub explain: Option<fn(Fault, &[u8]) -> Fault>,
}

impl Rows {
    /// Empties the rows and makes room for `columns` columns.
    pub fn reset(&mut self, columns: usize) {
        self.origins.clear();
        self.columns.resize_with(columns, Vec::new);
        self.columns.iter_mut().for_each(Vec::clear);
        self.types.resize_with(columns, Vec::new);
        self.types.iter_mut().for_each(Vec::clear);
        self.null_pairs.clear();
        self.pairs.clear();
        self.pair_ends.clear();
        self.faults.clear();
        self.explain = None;
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.origins.len()
    }

    /// Whether the batch should be handed on. Wide rows fill it early.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.len() >= BATCH_ROWS || self.pairs.len() >= BATCH_PAIRS
    }

    /// Gives a type to one cell of the wanted column at `place`.
    #[inline]
    pub fn set_type(&mut self, place: usize, row: usize, cell_type: CellType) {
        let types = &mut self.types[place];
        if cell_type != CellType::Text {
            types.resize(types.len().max(row + 1), CellType::Text);
            types[row] = cell_type;
        }
    }

    /// Ends the row whose pairs have just been pushed.
    #[inline]
    pub fn end_pairs(&mut self) {
        self.pair_ends.push(self.pairs.len() as u32);
    }

    /// Adds a bad row, in place of whatever has been pushed for it so far.
    #[cold]
    pub fn push_bad(&mut self, origin: Origin, fault: Fault) {
        let row = self.len();
        self.faults.push(Fault { row, ..fault });
        self.origins.push(origin);
        self.columns.iter_mut().for_each(|column| column.resize(row + 1, Span::default()));
        self.types.iter_mut().for_each(|types| types.truncate(row));
        self.pair_ends.resize(row + 1, self.pair_ends.last().copied().unwrap_or(0));
        self.pairs.truncate(self.pair_ends[row] as usize);
    }

    /// Puts the faults in the order of their rows, and keeps the first of each.
    pub fn sort_faults(&mut self) {
        self.faults.sort_by_key(|fault| fault.row);
        self.faults.dedup_by_key(|fault| fault.row);
    }

    /// Drops the pairs whose row, name and value `keep` refuses.
    pub fn retain_pairs(&mut self, mut keep: impl FnMut(u32, Span, Span) -> bool) {
        let (mut start, mut kept) = (0, 0);
        for (end, row) in self.pair_ends.iter_mut().zip(0..) {
            for index in start..*end as usize {
                let (name, value) = self.pairs[index];
                self.pairs[kept] = (name, value);
                kept += usize::from(keep(row, name, value));
            }
            (start, *end) = (*end as usize, kept as u32);
        }
        self.pairs.truncate(kept);
    }

    #[inline]
    pub fn pairs_of(&self, row: usize) -> &[(Span, Span)] {
        let start = row.checked_sub(1).map_or(0, |previous| self.pair_ends[previous]);
        &self.pairs[start as usize..self.pair_ends[row] as usize]
    }
}

/// Rows together with the buffers that their spans point into, which may all be the same one.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub rows: &'a Rows,
    pub data: &'a [u8],
    pub names: &'a [u8],
    pub raw: &'a [u8],
}

/// Where a chunk lies, for messages.
#[derive(Clone, Debug)]
pub struct Place {
    /// The file's name, as the user gave it.
    pub name: Arc<str>,
    /// Lines (or rows) of the file before this chunk; `None` if it follows on from the previous chunk.
    pub lines_before: Option<u64>,
}

/// What takes a chunk's batches.
pub type Each<'a> = dyn FnMut(Batch<'_>) -> Result<()> + 'a;

/// Whole records that one worker can parse without regard to any other chunk.
pub trait Chunk: Send {
    fn place(&self) -> Place;

    /// Bytes of the input files that this chunk stands for, for progress.
    fn input_bytes(&self) -> u64;

    /// Calls `each` for every batch in order, with `rows` as scratch space. Returns the number of
    /// lines (or rows) in the chunk, blank ones included.
    fn read(&mut self, rows: &mut Rows, each: &mut Each<'_>) -> Result<u64>;
}

/// The chunks of one file.
pub type Chunks = Box<dyn Iterator<Item = Result<Box<dyn Chunk>>> + Send>;

/// A job's whole input as chunks, in order. Only one worker at a time asks for the next chunk, so
/// whatever can wait belongs in [`Chunk::read`].
pub trait Source: Send {
    fn next_chunk(&mut self) -> Result<Option<Box<dyn Chunk>>>;

    /// Called once [`Self::next_chunk`] has run out and every chunk has been read: moves on to the input of the
    /// job's next `[[source]]`, if there is one.
    fn next_source(&mut self) -> Result<()> {
        Ok(())
    }

    /// The sum of every chunk's [`Chunk::input_bytes`], where it is known beforehand.
    fn input_bytes(&self) -> Option<u64>;

    /// Called after the last chunk has been read: fails if an input changed meanwhile, and otherwise
    /// says what was inferred about the input, one sentence each.
    fn finish(&mut self) -> Result<Vec<String>>;
}

/// What a note from [`Source::finish`] starts with if the input may not be what the job means.
pub const WARNING: &str = "Warning: ";

/// Those of the notes that are warnings, without the mark.
pub fn warnings(notes: &[String]) -> impl Iterator<Item = &str> {
    notes.iter().filter_map(|note| note.strip_prefix(WARNING))
}
