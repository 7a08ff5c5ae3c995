//! A file's opening rows as one dialect reads them.

use super::dialect::{Dialect, Quoting};
use super::split::{Flaw, Record, Splitter, is_quoted, unescape};
use crate::data::batch::Span;
use crate::input::lines::{Head, Start};
use crate::input::names::likeness;
use crate::input::options::{MAX_COLUMNS, Options};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The most rows that inference looks at.
pub const SAMPLE_ROWS: usize = 256;

pub struct Sample<'a> {
    pub dialect: Dialect,
    /// Those that are not blank.
    pub rows: Vec<Row<'a>>,
}

pub struct Row<'a> {
    pub record: Record,
    pub raw: &'a [u8],
    /// At most [`MAX_COLUMNS`].
    pub cells: Vec<Vec<u8>>,
    pub has_quoted: bool,
    /// Whether a cell that is not quoted has a quote in it.
    pub has_stray: bool,
    /// Where the next record starts.
    pub end: Start,
}

impl<'a> Sample<'a> {
    pub fn new(head: &Head<'a>, dialect: Dialect) -> Self {
        let text = head.bytes;
        let quoting = matches!(dialect, Dialect::Delimited(dialect) if dialect.quoting != Quoting::Off);
        let (mut splitter, mut rows) = (Splitter::new(text, dialect), Vec::new());
        let (mut spans, mut escaped) = (vec![Span::default(); MAX_COLUMNS.min(text.len() + 1)], Vec::new());
        while !splitter.is_done() && rows.len() < SAMPLE_ROWS {
            escaped.clear();
            let record = splitter.record(dialect, &mut spans, &mut escaped);
            let spans = &spans[..record.count.min(spans.len())];
            // The quote may close after the head.
            let cut_off = record.flaw == Some(Flaw::Unclosed) && !head.complete;
            if cut_off && !rows.is_empty() || spans.iter().all(|span| span.of(text).trim_ascii().is_empty()) {
                continue;
            }
            let value = |&span: &Span| {
                let mut cell = Vec::new();
                append_cell(dialect, text, span, &escaped, &mut cell);
                cell
            };
            let quoted = |span: &Span| quoting && is_quoted(text, *span);
            rows.push(Row {
                record,
                raw: record.origin.raw.of(text),
                cells: spans.iter().map(value).collect(),
                has_quoted: spans.iter().any(quoted),
                has_stray: spans.iter().any(|span| !quoted(span) && span.of(text).contains(&b'"')),
                end: Start { bytes: splitter.at.min(text.len()), lines: splitter.line.into() },
            });
        }
        Self { dialect, rows }
    }

    /// The share of the rows, in percent and rounded down, for which `test` holds.
    pub fn percent(&self, test: impl Fn(&Row<'_>) -> bool) -> usize {
        100 * self.rows.iter().filter(|row| test(row)).count() / self.rows.len().max(1)
    }

    /// The row that has every name in the layout. A title may have them too, so a row that is as wide
    /// as those after it comes first.
    pub fn named_header(&self, options: &Options) -> Option<usize> {
        let has_all =
            |&index: &usize| options.has_names() && self.rows[index].names_found(options) == options.names().count();
        let found: Vec<usize> = (0..self.rows.len()).filter(has_all).collect();
        let width = usual_width(&self.rows[found.first()? + 1..], 1);
        let fits = |index: &&usize| {
            let row = &self.rows[**index];
            width.is_some_and(|width| row.spans(width) && row.record.filled >= width.min(2))
        };
        // Only words or a lone cell make a title. Otherwise a later match is data that repeats a name.
        let may_be_title = self.dialect == Dialect::Spaces || self.rows[found[0]].record.filled == 1;
        found.iter().find(fits).filter(|_| may_be_title).or(found.first()).copied()
    }
}

impl Row<'_> {
    /// Whether the row is `width` cells wide, but for empty ones at its end.
    pub fn spans(&self, width: usize) -> bool {
        self.record.flaw.is_none() && (self.record.filled..=self.record.count).contains(&width)
    }

    /// How many of the names in the layout are among the cells.
    pub fn names_found(&self, options: &Options) -> usize {
        options.names().filter(|name| self.cells.iter().any(|cell| likeness(cell, name).is_some())).count()
    }
}

/// The most frequent number of cells among the rows with at least `least`; the lowest in a tie.
pub fn usual_width(rows: &[Row<'_>], least: usize) -> Option<usize> {
    let mut counts = BTreeMap::<usize, usize>::new();
    rows.iter()
        .filter(|row| row.record.count >= least)
        .for_each(|row| *counts.entry(row.record.count).or_default() += 1);
    counts.into_iter().max_by_key(|&(width, rows)| (rows, Reverse(width))).map(|(width, _)| width)
}

/// Appends the value of `cell`, given the cells that the splitter listed as `escaped`.
pub fn append_cell(dialect: Dialect, text: &[u8], cell: Span, escaped: &[Span], out: &mut Vec<u8>) {
    match escaped.binary_search_by_key(&(cell.start, cell.end), |span| (span.start, span.end)) {
        Ok(_) => unescape(dialect, cell.of(text), out),
        Err(_) => out.extend_from_slice(cell.of(text)),
    }
}
