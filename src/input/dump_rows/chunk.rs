//! A batch of a dump's keys, as batches of rows.

use super::options::DumpOptions;
use super::row::{Column, NAMES, Row, each_row, is_infinite};
use super::tally::Tally;
use crate::base::copy::Buffer;
use crate::base::error::{Result, excerpt};
use crate::base::units::Size;
use crate::data::batch::{Batch, CellType, Chunk, Each, Fault, Origin, Place, Rows, Span};
use crate::data::key::Key;
use crate::data::lifetime::Lifetime;
use crate::data::value::ValueType;
use crate::dump::{self, Decoder};
use crate::input::object::JsonObject;
use crate::job::dumps::Feature;
use std::sync::{Arc, Mutex};

/// A batch ends early once its cells come to this. A key counts for each of its rows, since a layout copies it so.
const BATCH_BYTES: usize = 128 << 10;

/// Where a wanted column comes from. The numbers are places in [`NAMES`].
pub enum Pick {
    Cell(usize),
    /// The cells of `{*|json}`.
    Object(Vec<usize>),
    /// An optional column that only another input has.
    Absent,
}

/// What the chunks of one input's dumps share.
pub struct Shared {
    pub options: DumpOptions,
    /// One for each wanted column.
    pub picks: Vec<Pick>,
    /// The cells of `{*}`, if a layout has it.
    pub pairs: Option<Vec<usize>>,
    /// For each of [`NAMES`], whether any of the above has it.
    pub is_read: [bool; NAMES.len()],
    pub record_limit: usize,
    pub tally: Mutex<Tally>,
}

pub struct DumpChunk {
    pub batch: dump::Batch,
    pub shared: Arc<Shared>,
}

impl Chunk for DumpChunk {
    fn place(&self) -> Place {
        Place { name: Arc::clone(&self.batch.name), lines_before: None }
    }

    fn input_bytes(&self) -> u64 {
        self.batch.size()
    }

    fn read(&mut self, rows: &mut Rows, each: &mut Each<'_>) -> Result<u64> {
        let options @ DumpOptions { dropped, now, .. } = &self.shared.options;
        let (mut filler, mut decoder) = (Filler::new(&self.shared, rows, each), Decoder::new(*now));
        let (mut tally, mut name, mut room) = (Tally::default(), Buffer::default(), Buffer::default());
        decoder.drops_field_ttls = dropped.contains(&Feature::FieldTtls);
        for index in 0..self.batch.keys() {
            self.batch.with_key(index, &mut name, |found| {
                if !options.takes(found)? {
                    tally.filtered += 1;
                    return Ok(());
                }
                decoder.decode(found.value, |decoded| {
                    let Some(decoded) = decoded.filter(|_| found.expiry.is_none_or(|end| end > *now)) else {
                        tally.expired += 1;
                        return Ok(());
                    };
                    let key = decoded.key(found.name, (0, 0), found.db, found.expiry.map(Lifetime::Until));
                    tally.omissions.has_module_data |= found.has_metadata;
                    if !tally.omissions.note(&key) {
                        return Ok(());
                    }
                    tally.taken[key.shape.value_type as usize] += 1;
                    tally.databases.insert(key.db);
                    tally.expiring += u64::from(key.expiry.is_some());
                    tally.with_field_ttls += u64::from(key.extras.is_some_and(|it| it.field_expiries.is_some()));
                    filler.origin = None;
                    each_row(&key, &mut room, |row| filler.push(&key, row))
                })
            })?;
        }
        filler.hand_on()?;
        self.shared.tally.lock().unwrap().merge(tally);
        Ok(filler.lines)
    }
}

struct Filler<'a, 'b> {
    shared: &'a Shared,
    rows: &'a mut Rows,
    each: &'a mut Each<'b>,
    /// Starts with the names of the columns.
    data: Buffer,
    names: [Span; NAMES.len()],
    /// Of the latest row. `None` is a null.
    cells: [Option<Span>; NAMES.len()],
    /// The type and name of the current key, once its cells are in `data`.
    origin: Option<Span>,
    /// The bytes that count towards [`BATCH_BYTES`].
    size: usize,
    lines: u64,
    object: Vec<u8>,
}

#[inline(always)]
fn append(data: &mut Buffer, bytes: &[u8]) -> Span {
    data.put(bytes);
    Span::new(data.len() - bytes.len(), data.len())
}

impl<'a, 'b> Filler<'a, 'b> {
    fn new(shared: &'a Shared, rows: &'a mut Rows, each: &'a mut Each<'b>) -> Self {
        let (mut data, cells, origin, size, lines, object) = Default::default();
        let names = NAMES.map(|name| append(&mut data, name.as_bytes()));
        let mut filler = Self { shared, rows, each, data, names, cells, origin, size, lines, object };
        filler.reset();
        filler
    }

    fn reset(&mut self) {
        self.rows.reset(self.shared.picks.len());
        self.rows.explain = Some(explain);
        self.data.truncate(self.names[NAMES.len() - 1].end as usize);
        (self.origin, self.size) = (None, 0);
    }

    fn hand_on(&mut self) -> Result<()> {
        if self.rows.len() > 0 {
            (self.each)(Batch { rows: self.rows, data: &self.data, names: &self.data, raw: &self.data })?;
            self.reset();
        }
        Ok(())
    }

    #[inline(always)]
    fn set_number(&mut self, column: Column, number: Option<u64>) {
        let number = number.filter(|_| self.shared.is_read[column as usize]);
        self.cells[column as usize] =
            number.map(|it| append(&mut self.data, itoa::Buffer::new().format(it).as_bytes()));
    }

    /// Sets the cells that all the rows of `key` share, and returns the origin of those rows.
    fn begin(&mut self, key: &Key<'_>) -> Span {
        let value_type = append(&mut self.data, key.shape.value_type.name().as_bytes());
        self.data.put_byte(b' ');
        let name = append(&mut self.data, key.name);
        (self.cells[Column::Type as usize], self.cells[Column::Key as usize]) = (Some(value_type), Some(name));
        self.set_number(Column::Db, Some(key.db.into()));
        self.set_number(Column::ExpiresAt, key.expiry.map(|expiry| expiry.end(self.shared.options.now).0));
        *self.origin.insert(Span { start: value_type.start, end: name.end })
    }

    #[inline(always)]
    fn push(&mut self, key: &Key<'_>, row: Row<'_>) -> Result<()> {
        let raw = self.origin.unwrap_or_else(|| self.begin(key));
        let (origin, start) = (Origin { line: self.lines as u32, raw }, self.data.len());
        match self.push_cells(row) {
            Ok(()) => self.rows.origins.push(origin),
            Err(fault) => self.rows.push_bad(origin, fault),
        }
        self.lines += 1;
        self.size += raw.len() + self.data.len() - start;
        if self.rows.is_full() || self.size >= BATCH_BYTES { self.hand_on() } else { Ok(()) }
    }

    #[inline(always)]
    fn push_cells(&mut self, row: Row<'_>) -> Result<(), Fault> {
        let (Shared { picks, pairs, is_read, record_limit, .. }, index) = (self.shared, self.rows.len());
        for (column, cell) in Column::OF_ENTRIES.into_iter().zip([row.field, row.value, row.score]) {
            let cell = cell.filter(|_| is_read[column as usize]);
            if cell.is_some_and(|cell| cell.len() > *record_limit) {
                return Err(too_long(column, *record_limit));
            }
            self.cells[column as usize] = cell.map(|cell| append(&mut self.data, cell));
        }
        self.set_number(Column::FieldExpiresAt, row.field_expires_at.map(|moment| moment.0));
        for (place, pick) in picks.iter().enumerate() {
            let (span, cell_type) = match pick {
                Pick::Cell(column) => self.cell(*column),
                Pick::Object(columns) => (self.object(columns)?, CellType::Json),
                Pick::Absent => (Span::default(), CellType::Missing),
            };
            self.rows.columns[place].push(span);
            self.rows.set_type(place, index, cell_type);
        }
        if let Some(columns) = pairs {
            for &column in columns {
                match self.cells[column] {
                    Some(cell) => self.rows.pairs.push((self.names[column], cell)),
                    None => self.rows.null_pairs.push((index as u32, self.names[column])),
                }
            }
            self.rows.end_pairs();
        }
        Ok(())
    }

    #[inline(always)]
    fn cell(&self, column: usize) -> (Span, CellType) {
        let Some(span) = self.cells[column] else { return (Span::default(), CellType::Null) };
        let is_text = (Column::Key as usize..=Column::Value as usize).contains(&column)
            || column == Column::Score as usize && is_infinite(span.of(&self.data));
        (span, if is_text { CellType::Text } else { CellType::Json })
    }

    fn object(&mut self, columns: &[usize]) -> Result<Span, Fault> {
        let mut bytes = std::mem::take(&mut self.object);
        bytes.clear();
        let mut object = JsonObject::new(&mut bytes);
        for &column in columns {
            let (name, (span, cell_type)) = (NAMES[column].as_bytes(), self.cell(column));
            let added = match cell_type {
                CellType::Json => object.json(name, span.of(&self.data)),
                _ => object.text(name, (cell_type == CellType::Text).then(|| span.of(&self.data))),
            };
            added.map_err(|fault| fault.with_hint("JSON cannot hold its bytes; name the columns that you need"))?;
        }
        object.finish();
        self.object = bytes;
        Ok(append(&mut self.data, &self.object))
    }
}

#[cold]
fn too_long(column: Column, limit: usize) -> Fault {
    Fault::new(0, format!("column {} is longer than {}, which is the limit", column.name(), Size(limit as u64)))
        .with_hint("leave the key out with --exclude; more --memory raises the limit, up to 64 MiB")
}

/// Names the key of a bad row, and says so if its type has no such column as the layout needs.
fn explain(mut fault: Fault, origin: &[u8]) -> Fault {
    let named = ValueType::ALL.into_iter().find_map(|it| Some((it, origin.strip_prefix(it.name().as_bytes())?)));
    let (value_type, name) = named.expect("an origin starts with a type");
    let is_null = |column: &Column| fault.cause.eq_ignore_ascii_case(&format!("column {} is null", column.name()));
    if let Some(column) = Column::OF_ENTRIES.into_iter().find(is_null) {
        let fitting = ValueType::ALL.into_iter().find(|it| column.is_in(*it)).expect("a type has each column");
        let (lacking, column, fitting) = (value_type.name(), column.name(), fitting.name());
        fault = fault.with_hint(format!(
            "a {lacking} has no {column}; choose the layout's keys with --match, or by type, as in --where type={fitting}"
        ));
    }
    Fault { cause: format!("in the {} {}, {}", value_type.name(), excerpt(&name[1..]), fault.cause), ..fault }
}
