//! A table's records as batches of rows.

use super::boundary;
use super::checks::{Totals, quoting_fault};
use super::columns::Columns;
use super::dialect::{Delimited, Dialect, Quoting};
use super::sample::append_cell;
use super::scan::repeating;
use super::split::{Record, Splitter};
use crate::base::error::Result;
use crate::data::batch::{BATCH_ROWS, Batch, Each, Origin, Rows, Span, Wanted};
use crate::input::lines::{Parser, last_line_end};
use crate::input::text::{BOM, Validity};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A run of like lines ends its batch, so a shorter one is not worth having.
const MIN_REPEATS: usize = 128;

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
    /// `None` for a table that no spreadsheet made.
    pub totals: Option<Totals>,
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
                    } else if rows.len() == 1
                        && is_plain
                        && escaped.is_empty()
                        && splitter.line == record.origin.line + 1
                    {
                        let len = splitter.at - raw.start as usize;
                        let lines = self.push_repeats(text, len, rows);
                        if lines > 0 {
                            splitter.skip(lines, len);
                            break;
                        }
                    }
                }
            }
            self.check_totals(text, rows);
            self.check_values(text, &text[start..splitter.at.min(text.len())], splitter.all_ascii(), rows);
            let data = if escaped.is_empty() { text } else { self.unescape(text, &escaped, rows, &mut unescaped) };
            each(Batch { rows, data, names: &self.columns.names, raw: text })?;
            rows.reset(indices.len());
            escaped.clear();
        }
        Ok(splitter.line.into())
    }

    /// Lines of digests and ids tend to have their separators in the same places. Adds those that follow
    /// the batch's only row, a plain line of `len` bytes, without splitting them, and returns their number.
    #[inline(never)]
    fn push_repeats(&self, text: &[u8], len: usize, rows: &mut Rows) -> usize {
        let first = rows.origins[0];
        let text = &text[first.raw.start as usize..];
        let by_separators_alone = match self.dialect {
            Dialect::Spaces => true,
            Dialect::Checksums => false,
            Dialect::Delimited(dialect) => {
                dialect.quoting != Quoting::Doubtful || !text[..first.raw.len()].contains(&b'"')
            }
        };
        if !by_separators_alone || text.get(len - 1) != Some(&b'\n') {
            return 0;
        }
        let text = &text[..text.len().min(BATCH_ROWS * len)];
        let lines = repeating(text, len, self.dialect.delimiter().unwrap_or(b' ')) / len;
        if lines < MIN_REPEATS {
            return 0;
        }
        let moved =
            |span: Span, line: u32| Span { start: span.start + line * len as u32, end: span.end + line * len as u32 };
        let following = 1..lines as u32 + 1;
        rows.origins
            .extend(following.clone().map(|line| Origin { line: first.line + line, raw: moved(first.raw, line) }));
        for column in &mut rows.columns {
            let cell = column[0];
            column.extend(following.clone().map(|line| moved(cell, line)));
        }
        lines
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
}
