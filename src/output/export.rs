//! The keys of a dump as rows of JSON Lines or CSV.
//!
//! Bytes that are not text go, as hex, into a column of their own: `key_hex`, `field_hex` or `value_hex`.

use super::writer::{Blocks, Pending, Sink, Writer};
use crate::base::copy::Buffer;
use crate::base::error::Result;
use crate::base::units::Moment;
use crate::base::workers::Turn;
use crate::data::consumer::Consumer;
use crate::data::key::Key;
use crate::format::json;
use crate::input::dump_rows::{NAMES, Omissions, Row, each_row, is_infinite};
use crate::job::ExportFormat;
use crate::pipeline::Setup;
use hex_simd::{AsOut, AsciiCase};
use std::sync::Mutex;

/// A longer cell is written in pieces, so that its escapes take no memory.
const PIECE: usize = 64 << 10;
/// A batch of a dump makes several times its size in rows, and a thread must hold them until its turn.
const UNITS_HELD: usize = 8;

/// What comes before the first row.
pub fn header(format: ExportFormat) -> Vec<u8> {
    match format {
        ExportFormat::Jsonl => Vec::new(),
        ExportFormat::Csv => format!("{},key_hex,field_hex,value_hex\n", NAMES.join(",")).into(),
    }
}

/// The consumer behind `export`.
pub struct Exporter<'a> {
    setup: &'a Setup,
    format: ExportFormat,
    writer: Writer<'a, ()>,
}

/// What one thread has written, and its working space.
#[derive(Default)]
pub struct Exporting {
    pub keys: u64,
    pub rows: u64,
    pub rows_with_hex: u64,
    pub omissions: Omissions,
    pending: Pending,
    shared: KeyCells,
    room: Buffer,
}

/// The cells that all the rows of a key share, encoded once.
#[derive(Default)]
struct KeyCells {
    /// All that comes before the field.
    start: Buffer,
    expiry: Buffer,
    /// Only for CSV, where it comes near the end.
    name_in_hex: Buffer,
    is_binary: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// ASCII that neither format escapes.
    Plain,
    Text,
    /// Not UTF-8, or with a NUL, which PostgreSQL and others refuse.
    Binary,
}

impl Kind {
    #[inline(always)]
    fn of(bytes: &[u8]) -> Self {
        match json::is_plain(bytes) {
            true => Self::Plain,
            false if encoding_rs::Encoding::utf8_valid_up_to(bytes) < bytes.len() => Self::Binary,
            false if memchr::memchr(0, bytes).is_some() => Self::Binary,
            false => Self::Text,
        }
    }

    /// Appends `bytes` as they stand between quotes.
    #[inline(always)]
    fn put(self, format: ExportFormat, bytes: &[u8], out: &mut Buffer) {
        match (self, format) {
            (Self::Plain, _) => out.put(bytes),
            (Self::Binary, _) => _ = hex_simd::encode(bytes, out.extend(2 * bytes.len()).as_out(), AsciiCase::Lower),
            (Self::Text, ExportFormat::Jsonl) => json::put_escaped(bytes, out),
            (Self::Text, ExportFormat::Csv) => {
                // Each quote ends one part and starts the next, and so is doubled.
                let mut start = 0;
                for quote in memchr::memchr_iter(b'"', bytes) {
                    out.put(&bytes[start..=quote]);
                    start = quote;
                }
                out.put(&bytes[start..]);
            }
        }
    }

    /// Appends `bytes` and the closing quote.
    #[inline(always)]
    fn write(self, format: ExportFormat, mut bytes: &[u8], out: &mut Blocks<'_>) -> Result<()> {
        while let Some((piece, rest)) = bytes.split_at_checked(PIECE) {
            self.put(format, piece, out.bytes());
            out.make_room()?;
            bytes = rest;
        }
        self.put(format, bytes, out.bytes());
        out.bytes().put_byte(b'"');
        Ok(())
    }
}

#[inline(always)]
fn put_number(before: &[u8], number: u64, out: &mut Buffer) {
    out.put(before);
    out.put(itoa::Buffer::new().format(number).as_bytes());
}

impl KeyCells {
    #[inline(always)]
    fn set(&mut self, format: ExportFormat, key: &Key<'_>, now: Moment) {
        let (Self { start, expiry, name_in_hex, is_binary }, kind) = (self, Kind::of(key.name));
        let (value_type, end) = (key.shape.value_type.name().as_bytes(), key.expiry.map(|it| it.end(now).0));
        [&mut *start, expiry, name_in_hex].into_iter().for_each(Buffer::clear);
        *is_binary = kind == Kind::Binary;
        if format == ExportFormat::Jsonl {
            put_number(b"{\"db\":", key.db.into(), start);
            start.put(if *is_binary { b",\"key_hex\":\"" } else { b",\"key\":\"" });
            kind.put(format, key.name, start);
            start.put(b"\",\"type\":\"");
            start.put(value_type);
            start.put_byte(b'"');
            end.into_iter().for_each(|end| put_number(b",\"expires_at\":", end, expiry));
        } else {
            put_number(b"", key.db.into(), start);
            start.put_byte(b',');
            let name = if *is_binary { name_in_hex } else { &mut *start };
            name.put_byte(b'"');
            kind.put(format, key.name, name);
            name.put_byte(b'"');
            start.put_byte(b',');
            start.put(value_type);
            end.into_iter().for_each(|end| put_number(b"", end, expiry));
        }
    }

    /// Leaves nulls out. Returns whether any cell is in hex.
    #[inline(always)]
    fn write_json(&self, row: Row<'_>, out: &mut Blocks<'_>) -> Result<bool> {
        let mut has_hex = self.is_binary;
        out.bytes().put(&self.start);
        let cells =
            [(row.field, b",\"field\":\"", b",\"field_hex\":\""), (row.value, b",\"value\":\"", b",\"value_hex\":\"")];
        for (cell, name, name_in_hex) in cells {
            let Some((bytes, kind)) = cell.map(|bytes| (bytes, Kind::of(bytes))) else { continue };
            if kind == Kind::Binary {
                out.bytes().put(name_in_hex);
                has_hex = true;
            } else {
                out.bytes().put(name);
            }
            kind.write(ExportFormat::Jsonl, bytes, out)?;
        }
        let out = out.bytes();
        if let Some(score) = row.score {
            out.put(b",\"score\":");
            if is_infinite(score) { out.put(&[b"\"", score, b"\""].concat()) } else { out.put(score) }
        }
        if !self.expiry.is_empty() {
            out.put(&self.expiry);
        }
        row.field_expires_at.into_iter().for_each(|end| put_number(b",\"field_expires_at\":", end.0, out));
        out.put(b"}\n");
        Ok(has_hex)
    }

    /// A string is always in quotes, and a null is empty. Returns whether any cell is in hex.
    #[inline(always)]
    fn write_csv(&self, row: Row<'_>, out: &mut Blocks<'_>) -> Result<bool> {
        #[inline(always)]
        fn write_cell(cell: Option<(&[u8], Kind)>, out: &mut Blocks<'_>) -> Result<()> {
            out.bytes().put_byte(b',');
            let Some((bytes, kind)) = cell else { return Ok(()) };
            out.bytes().put_byte(b'"');
            kind.write(ExportFormat::Csv, bytes, out)
        }
        let (field, value) = (row.field.map(|it| (it, Kind::of(it))), row.value.map(|it| (it, Kind::of(it))));
        let is_binary = |(_, kind): &(&[u8], Kind)| *kind == Kind::Binary;
        out.bytes().put(&self.start);
        write_cell(field.filter(|cell| !is_binary(cell)), out)?;
        write_cell(value.filter(|cell| !is_binary(cell)), out)?;
        let bytes = out.bytes();
        for cell in [row.score.unwrap_or_default(), &self.expiry] {
            bytes.put_byte(b',');
            bytes.put(cell);
        }
        bytes.put_byte(b',');
        row.field_expires_at.into_iter().for_each(|end| put_number(b"", end.0, bytes));
        bytes.put_byte(b',');
        bytes.put(&self.name_in_hex);
        let (field, value) = (field.filter(is_binary), value.filter(is_binary));
        write_cell(field, out)?;
        write_cell(value, out)?;
        out.bytes().put_byte(b'\n');
        Ok(self.is_binary || field.is_some() || value.is_some())
    }
}

impl<'a> Exporter<'a> {
    pub fn new(setup: &'a Setup, format: ExportFormat, sink: &'a Mutex<dyn Sink + 'a>) -> Self {
        Self { setup, format, writer: Writer::new((), sink, UNITS_HELD * setup.resources.unit) }
    }
}

impl Consumer for Exporter<'_> {
    type State = Exporting;

    fn state(&self) -> Exporting {
        Exporting::default()
    }

    fn take(&self, state: &mut Exporting, key: &Key<'_>, turn: &Turn<'_>) -> Result<()> {
        let Exporting { keys, rows, rows_with_hex, omissions, pending, shared, room } = state;
        if !omissions.note(key) {
            return Ok(());
        }
        *keys += 1;
        shared.set(self.format, key, self.setup.expiry.started);
        let out = &mut self.writer.blocks_for(pending, key, turn)?;
        each_row(key, room, |row| {
            let has_hex = match self.format {
                ExportFormat::Jsonl => shared.write_json(row, out),
                ExportFormat::Csv => shared.write_csv(row, out),
            }?;
            (*rows, *rows_with_hex) = (*rows + 1, *rows_with_hex + u64::from(has_hex));
            // One key may make gigabytes of rows.
            if rows.is_multiple_of(1024) {
                self.setup.control().check()?;
            }
            out.make_room()
        })
    }

    fn end_task(&self, state: &mut Exporting, turn: &Turn<'_>) -> Result<()> {
        self.writer.flush(&mut state.pending, turn)
    }
}
