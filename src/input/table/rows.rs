//! A table's records as batches of rows.

use super::boundary;
use super::columns::{Columns, Width};
use super::dialect::{Delimited, Dialect, Quoting};
use super::sample::append_cell;
use super::split::{Flaw, Record, Splitter, is_quoted};
use crate::batch::{Batch, Each, Fault, Rows, Span, Wanted};
use crate::error::{Result, excerpt};
use crate::input::lines::{Parser, last_line_end};
use crate::input::text::{BOM, Validity};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Counts of the rows that are neither records nor blank lines.
#[derive(Default)]
pub struct PassedOver {
    pub titles: AtomicU64,
    pub headers: AtomicU64,
    pub empty: AtomicU64,
}

pub struct Table {
    pub dialect: Dialect,
    pub columns: Columns,
    pub wanted: Wanted,
    pub validity: Validity,
    /// The header as it stood, if a repeat of it is to be passed over.
    pub header: Option<Vec<u8>>,
    pub passed_over: Arc<PassedOver>,
}

impl Parser for Table {
    fn last_end(&self, text: &[u8]) -> Option<usize> {
        match self.dialect {
            Dialect::Delimited(dialect) if dialect.quoting != Quoting::Off => boundary::last_end(text, dialect),
            _ => last_line_end(text),
        }
    }

    /// Each arm compiles to a loop of its own, free of the other dialects' tests.
    fn parse(&self, text: &[u8], rows: &mut Rows, each: &mut Each<'_>) -> Result<u64> {
        match self.dialect {
            Dialect::Spaces => self.parse_as(|| Dialect::Spaces, text, rows, each),
            Dialect::Delimited(dialect) if !dialect.padded => {
                self.parse_as(move || Dialect::Delimited(Delimited { padded: false, ..dialect }), text, rows, each)
            }
            dialect => self.parse_as(move || dialect, text, rows, each),
        }
    }
}

impl Table {
    #[inline(never)]
    fn parse_as(
        &self,
        dialect: impl Fn() -> Dialect,
        text: &[u8],
        rows: &mut Rows,
        each: &mut Each<'_>,
    ) -> Result<u64> {
        let Columns { indices, width, .. } = &self.columns;
        let mut splitter = Splitter::new(text, dialect());
        let mut cells = vec![Span::default(); width.needed.max(self.columns.fields.len())];
        let (mut escaped, mut unescaped) = (Vec::new(), Vec::new());
        let header_len = self.header.as_ref().map_or(usize::MAX / 2, Vec::len);
        rows.reset(indices.len());
        while !splitter.is_done() {
            let start = splitter.at;
            while !splitter.is_done() && !rows.is_full() {
                let record = splitter.record(dialect(), &mut cells, &mut escaped);
                let raw = record.origin.raw;
                let is_plain = record.count == width.usual
                    && record.filled > 0
                    && record.flaw.is_none()
                    && raw.len().wrapping_sub(header_len) > BOM.len()
                    && (dialect() == Dialect::Spaces || text[raw.start as usize] > b' ');
                if is_plain || self.admit(text, record, rows) {
                    rows.origins.push(record.origin);
                    rows.columns.iter_mut().zip(indices).for_each(|(column, &index)| column.push(cells[index]));
                    if self.wanted.all {
                        self.push_pairs(text, &cells[..record.count.min(cells.len())], rows);
                    }
                }
            }
            self.check_values(text, &text[start..splitter.at.min(text.len())], rows);
            let data = if escaped.is_empty() { text } else { self.unescape(text, &escaped, rows, &mut unescaped) };
            each(Batch { rows, data, names: &self.columns.names, raw: text })?;
            rows.reset(indices.len());
            escaped.clear();
        }
        Ok(splitter.line.into())
    }

    /// Whether a record that is out of the ordinary is good. If not, passes over it or adds it as bad.
    #[inline(never)]
    fn admit(&self, text: &[u8], record: Record, rows: &mut Rows) -> bool {
        let raw = record.origin.raw.of(text);
        let bare = raw.strip_prefix(BOM).unwrap_or(raw);
        let is_filler = |byte: &u8| b" \t".contains(byte) || Some(*byte) == self.dialect.delimiter();
        if self.header.as_deref() == Some(bare) {
            self.passed_over.headers.fetch_add(1, Relaxed);
        } else if let Some(flaw) = record.flaw {
            rows.push_bad(record.origin, quoting_fault(flaw));
        } else if record.filled == 0 || bare.iter().all(is_filler) {
            self.passed_over.empty.fetch_add(u64::from(!bare.trim_ascii().is_empty()), Relaxed);
        } else if !self.columns.width.allows(&record) {
            rows.push_bad(record.origin, self.width_fault(&record, raw));
        } else {
            return true;
        }
        false
    }

    fn push_pairs(&self, text: &[u8], cells: &[Span], rows: &mut Rows) {
        for (field, &cell) in self.columns.fields.iter().zip(cells) {
            if !(self.is_null(text, cell) || field.unnamed && cell.len() == 0) {
                rows.pairs.push((field.name, cell));
            }
        }
        rows.end_pairs();
    }

    fn has_nulls(&self) -> bool {
        matches!(self.dialect, Dialect::Delimited(Delimited { nulls: true, .. }))
    }

    fn is_null(&self, text: &[u8], cell: Span) -> bool {
        self.has_nulls() && cell.of(text) == b"\\N" && !is_quoted(text, cell)
    }

    /// Finds nulls and invalid text. Cells are looked at only if the batch's `stretch` of `text` has any.
    #[inline(never)]
    fn check_values(&self, text: &[u8], stretch: &[u8], rows: &mut Rows) {
        let is_ascii = encoding_rs::mem::is_ascii(stretch);
        if !is_ascii && !matches!(self.validity, Validity::Any) && memchr::memmem::find(stretch, BOM).is_some() {
            drop_marks(text, rows);
        }
        let is_valid = is_ascii || self.validity.allows(stretch);
        if is_valid && !(self.has_nulls() && memchr::memchr(b'\\', stretch).is_some()) {
            return;
        }
        let mut faults = std::mem::take(&mut rows.faults);
        let is_invalid = |cell: Span| !is_valid && !self.validity.allows(cell.of(text));
        for (column, cells) in self.wanted.columns.iter().zip(&rows.columns) {
            for (row, &cell) in cells.iter().enumerate() {
                if self.is_null(text, cell) {
                    faults.push(Fault::new(row, format!("column {column} is null")));
                } else if is_invalid(cell) {
                    faults.push(self.validity.fault(row, column, cell.of(text)));
                }
            }
        }
        for row in (0..rows.len()).filter(|_| self.wanted.all) {
            if let Some((name, cell)) = rows.pairs_of(row).iter().find(|(_, cell)| is_invalid(*cell)) {
                faults.push(self.validity.fault(row, name.of(&self.columns.names).escape_ascii(), cell.of(text)));
            }
        }
        faults.sort_by_key(|fault| fault.row);
        faults.dedup_by_key(|fault| fault.row);
        rows.faults = faults;
    }

    /// Copies every value to `out`, since a batch's values share one buffer, and points the rows there.
    #[inline(never)]
    fn unescape<'a>(&self, text: &[u8], escaped: &[Span], rows: &mut Rows, out: &'a mut Vec<u8>) -> &'a [u8] {
        out.clear();
        for cell in rows.columns.iter_mut().flatten().chain(rows.pairs.iter_mut().map(|(_, value)| value)) {
            let start = out.len();
            append_cell(self.dialect, text, *cell, escaped, out);
            *cell = Span::new(start, out.len());
        }
        out
    }

    fn width_fault(&self, record: &Record, raw: &[u8]) -> Fault {
        let Width { usual, needed, from_header, .. } = self.columns.width;
        let (count, shown) = (record.count, excerpt(raw));
        let has = format!("the line has {count} column{}", if count == 1 { "" } else { "s" });
        if count < needed {
            let hint = format!("the file was read as {}; if that is wrong, give --delimiter", self.dialect);
            return Fault::new(0, format!("{has}, so column {needed} is missing: {shown}")).with_hint(hint);
        }
        let others = if from_header { "the header has" } else { "other lines have" };
        let fault = Fault::new(0, format!("{has}, and {others} {usual}: {shown}"));
        match self.dialect {
            _ if count < usual => fault,
            Dialect::Delimited(Delimited { quoting: Quoting::Off, .. }) => fault,
            Dialect::Delimited(_) => fault.with_hint("a value that holds the delimiter must be in double quotes"),
            _ => fault.with_hint(r"a value with spaces would be cut short: separate the columns with tabs or commas, or keep whole lines with --delimiter '\t'"),
        }
    }
}

/// Files that were joined end to end keep their byte-order marks, which are no part of a value.
fn drop_marks(text: &[u8], rows: &mut Rows) {
    let Rows { origins, columns, pairs, pair_ends, faults } = rows;
    for (row, origin) in origins.iter().enumerate().filter(|(_, origin)| origin.raw.of(text).starts_with(BOM)) {
        if origin.raw.of(text).get(BOM.len()) == Some(&b'"') && faults.iter().all(|fault| fault.row != row) {
            let fault = Fault::new(row, "a byte-order mark stands before a quote, as where files were joined");
            faults.push(fault.with_hint("name the separate files as inputs"));
        }
        let first_pair =
            pairs.get_mut(row.checked_sub(1).and_then(|row| pair_ends.get(row)).map_or(0, |&end| end as usize));
        for cell in columns.iter_mut().map(|column| &mut column[row]).chain(first_pair.map(|(_, value)| value)) {
            if cell.start == origin.raw.start && cell.len() >= BOM.len() {
                cell.start += BOM.len() as u32;
            }
        }
    }
}

pub fn quoting_fault(flaw: Flaw) -> Fault {
    const HINT: &str = "write a quote inside quotes as \"\"; if quotes are ordinary characters here, \
                        use --input-format text with --delimiter";
    match flaw {
        Flaw::Trailing => Fault::new(0, "text follows the closing quote of a value").with_hint(HINT),
        Flaw::Runaway => {
            Fault::new(0, "a quote opens here and is not closed before a later line's quote").with_hint(HINT).fatal()
        }
        Flaw::Unclosed => Fault::new(0, "a quote opens in this record and is never closed").with_hint(HINT).fatal(),
        Flaw::Doubtful => Fault::new(0, "cannot tell whether the quotes in this line are part of a value")
            .with_hint("add --input-format text to keep them, or --input-format csv to take them off")
            .fatal(),
    }
}
