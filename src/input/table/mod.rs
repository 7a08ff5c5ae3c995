//! Tables as text: words, checksum lists, and CSV with its dialects.
//!
//! `infer` picks a dialect and `columns` a header, both from a `sample` of the opening rows. Then
//! `boundary` cuts chunks, `split` finds their cells, `rows` makes batches of them, and
//! `checks` finds the bad ones.

mod boundary;
mod checks;
mod columns;
mod dialect;
mod infer;
mod looks;
mod rows;
mod sample;
mod scan;
mod split;

use super::Notes;
use super::lines::{Head, Parser, Start, split_line};
use super::options::{Delimiter, Options};
use super::text::Validity;
use crate::base::error::{Error, Result};
use crate::base::units::Count;
use checks::Totals;
use columns::Columns;
use dialect::Dialect;
use infer::Inference;
use looks::{Looks, by_values, starts_with_ids};
use rows::{PassedOver, Table};
use sample::{Row, Sample};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// What carries over from one of a job's tables to the next.
#[derive(Default)]
pub struct Tables {
    previous: Option<Dialect>,
    first_header: Option<Vec<Vec<u8>>>,
    passed_over: Arc<PassedOver>,
}

impl Tables {
    /// The file's parser and where its records start; `None` if it has only empty rows.
    pub fn open(
        &mut self,
        name: &str,
        head: &Head<'_>,
        validity: Validity,
        options: &Options,
        notes: &mut Notes,
    ) -> Result<Option<(Arc<dyn Parser>, Start)>> {
        let (declared, mut start) = separator_line(head.bytes).unzip();
        // Cutting only the line's text keeps the line numbers right.
        let skipped = start.map_or(0, |_| split_line(head.bytes).0.len());
        let head = &Head { bytes: &head.bytes[skipped..], complete: head.complete };
        let dialect =
            Inference { name, head, options, previous: self.previous }.dialect(options.delimiter.or(declared))?;
        let sample = Sample::new(head, dialect);
        if sample.rows.is_empty() && head.complete {
            return Ok(None);
        }
        let index = columns::find_header(name, &sample, options)?;
        let (header, below) =
            (index.map(|index| &sample.rows[index]), &sample.rows[index.map_or(0, |index| index + 1)..]);
        if let Some(header) = header {
            self.check_header(name, header, below, validity, options)?;
            start = Some(Start { bytes: skipped + header.end.bytes, lines: header.end.lines });
        }
        let columns = Columns::new(name, dialect, header, below, options)?;
        self.previous = Some(dialect);

        if options.delimiter.is_none() && (dialect != Dialect::Spaces || header.is_some()) {
            notes.add(format!("Read as {dialect}{}.", if header.is_some() { ", with a header" } else { "" }));
        }
        self.passed_over.titles.fetch_add(index.unwrap_or(0) as u64, Relaxed);
        // A single word that heads other words may well be one of them too.
        let is_distinct = |row: &&Row<'_>| row.record.filled > 1 || matches!(by_values(row, below), Looks::Header(_));
        let table = Table {
            dialect,
            columns,
            wanted: options.wanted.clone(),
            validity,
            header: header.filter(is_distinct).map(|header| header.raw.to_vec()),
            passed_over: Arc::clone(&self.passed_over),
            totals: header
                .filter(|header| header.record.filled > 1)
                .map(|_| if starts_with_ids(below) { Totals::Any } else { Totals::WithGaps }),
        };
        Ok(Some((Arc::new(table), start.unwrap_or_default())))
    }

    fn check_header(
        &mut self,
        name: &str,
        header: &Row<'_>,
        below: &[Row<'_>],
        validity: Validity,
        options: &Options,
    ) -> Result<()> {
        let invalid = header.cells.iter().position(|cell| options.wanted.all && !validity.allows(cell));
        let fault = header.record.flaw.map(checks::quoting_fault);
        if let Some(fault) = fault.or(invalid.map(|index| validity.fault(0, index + 1, &header.cells[index]))) {
            let error = Error::data(format!("{}: {}", columns::position(name, header), fault.cause));
            return Err(error.with_hint(fault.hint.unwrap_or_default()));
        }
        columns::check_same_header(
            name,
            header,
            below,
            self.first_header.get_or_insert_with(|| header.cells.clone()),
            options,
        )
    }

    /// A sentence for each kind of row that was neither stored nor bad.
    pub fn passed_over(&self) -> impl Iterator<Item = String> {
        let PassedOver { titles, headers, empty } = &*self.passed_over;
        let kinds = [(titles, "title row"), (headers, "repeated header"), (empty, "all-empty row")];
        kinds.into_iter().filter_map(|(count, kind)| match count.load(Relaxed) {
            0 => None,
            1 => Some(format!("Passed over 1 {kind}.")),
            count => Some(format!("Passed over {} {kind}s.", Count(count))),
        })
    }
}

/// The delimiter that Excel's `sep=;` declares on the first line, and where the next line starts.
fn separator_line(text: &[u8]) -> Option<(Delimiter, Start)> {
    let (line, rest) = split_line(text);
    let line = line.strip_prefix(b"\"").unwrap_or(line);
    let (word, [byte, padding @ ..]) = line.split_at_checked(4)? else { return None };
    let is_declaration = word.eq_ignore_ascii_case(b"sep=")
        && byte.is_ascii()
        && !byte.is_ascii_alphanumeric()
        && *byte != b'"'
        && padding.iter().all(|other| [*byte, b'"', b' '].contains(other));
    is_declaration
        .then_some((Delimiter { byte: *byte, padded: false }, Start { bytes: text.len() - rest.len(), lines: 1 }))
}
