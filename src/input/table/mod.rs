//! Tables as text: words, checksum lists, CSV, and the exports of databases.
//!
//! A `syntax` comes from `--dialect`, or from `sniff`, which looks at a `sample` of the opening rows.
//! The `reader` follows it strictly: `boundary` cuts chunks, `scan` and `split` find their cells,
//! `columns` picks the wanted ones, and `values` and `escapes` turn those into values. `objects` makes
//! JSON of whole rows.

mod boundary;
mod columns;
mod escapes;
mod objects;
mod reader;
mod sample;
mod scan;
mod sniff;
mod split;
mod syntax;
#[cfg(test)]
mod tests;
mod values;

use super::choice::NAME_THE_FILES;
use super::files::Input;
use super::lines::{Head, Parser, Start};
use super::notes::{Notes, PassedOver};
use super::options::{MAX_COLUMNS, Options};
use super::text::Validity;
use crate::base::error::{Error, Result, excerpt};
use crate::data::batch::ColumnRef;
use columns::Columns;
use reader::Reader;
use sample::{Row, Sample};
use sniff::Opening;
use std::sync::Arc;
use syntax::Syntax;
use values::{Markers, Values};

/// What carries over from one of a job's tables to the next.
#[derive(Default)]
pub struct Tables {
    previous: Option<Previous>,
    /// The first header's names of the columns that the layout reads by number.
    first_names: Option<Vec<Vec<u8>>>,
    pub passed_over: PassedOver,
}

struct Previous {
    name: Arc<str>,
    folder: Option<u32>,
    syntax: Syntax,
    quotes_in_doubt: bool,
    width: usize,
}

impl Tables {
    /// The file's parser and where its records start; `None` if it has only empty rows.
    pub fn open(
        &mut self,
        input: &Input,
        head: &Head<'_>,
        validity: Validity,
        options: &Options,
        notes: &mut Notes,
    ) -> Result<Option<(Arc<dyn Parser>, Start)>> {
        let (file, is_settled) = (&*input.name, options.is_settled());
        if let (Some(name), Some(false)) = (options.names().next(), options.header) {
            return Err(Error::job(format!(
                "the layout names the column {name}, and with --no-header {file} has no names"
            ))
            .with_hint("use numbers, as in {1}, or leave --no-header out"));
        }
        let opening = Opening { file, head, options, previous: self.previous.as_ref().map(|it| it.syntax.separator) };
        let sibling = self.previous.as_ref().filter(|it| input.folder.is_some() && it.folder == input.folder);
        let (syntax, quotes_in_doubt) = match (opening.syntax()?, sibling) {
            ((own, _), Some(it)) if own.separator == it.syntax.separator && !it.quotes_in_doubt => (it.syntax, false),
            (own, _) => own,
        };
        syntax.check()?;
        let mut sample = if is_settled { Sample::new(head, syntax) } else { opening.sample(syntax) };
        if let Some(row) = sample.rows.iter().find(|row| row.width() > MAX_COLUMNS) {
            return Err(Error::data(format!(
                "{file}:{} has more than {MAX_COLUMNS} columns, which is the limit",
                row.line()
            ))
            .with_hint("check that the file has one record on each line"));
        }
        if !is_settled && head.complete && sample.rows.iter().all(|row| row.filled == 0) {
            return Ok(None);
        }
        let (header, first) = match is_settled {
            true if options.header == Some(true) && !sample.rows.is_empty() => (Some(0), 1),
            true => (None, 0),
            false => opening.top(&sample.rows, &self.passed_over)?,
        };
        if options.has_names() && sample.rows.is_empty() && head.complete {
            return Ok(None);
        }
        let top: Vec<_> = sample.rows.drain(..first).collect();
        let (header, start) = (
            header.map(|index| &top[index]),
            top.last().map_or(Start { bytes: 0, lines: head.skipped }, |row| row.end),
        );
        let mut columns = Columns::new(file, header, &sample.rows, options)?;
        if let Some(sibling) = sibling.filter(|_| !sample.rows.is_empty()) {
            sibling.check_alike(file, syntax, &columns, options)?;
        }
        if let Some(header) = header {
            self.check_header(file, header, &sample, &columns, validity, options)?;
        }
        if header.is_none() {
            opening.check_surplus_words(&sample, &columns, notes)?;
        }
        self.previous = Some(Previous {
            name: Arc::clone(&input.name),
            folder: input.folder,
            syntax,
            quotes_in_doubt,
            width: columns.width,
        });

        let markers = syntax::nulls(opening.dialect_for_nulls(syntax), header.is_some());
        // `--null` replaces the marker of a dialect that was named, and adds to that of one that was not.
        let mut nulls = Markers(options.nulls.clone().unwrap_or_default());
        if options.nulls.as_ref().is_none_or(|given| !given.is_empty() && options.dialect.is_none()) {
            nulls.0.extend(markers.iter().map(|marker| marker.to_vec()));
            nulls.0.dedup();
        }
        notes.add(describe(syntax, header.is_some(), &nulls));
        if !is_settled && columns.all && header.is_some_and(|header| sniff::has_row_index(header, &sample.rows)) {
            columns.leave_out_first();
            notes.add("Left the first column out of {*}: it has no name, and numbers the rows as pandas' index does.");
        }
        let watch = (!is_settled).then(|| {
            let is_spark_part = input.path.as_ref().is_some_and(|path| {
                path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"part-"))
                    || path.with_file_name("_SUCCESS").exists()
            });
            let doubts = opening.doubts(&sample, &columns, quotes_in_doubt, is_spark_part);
            opening.watch(header, &sample, doubts, self.passed_over.clone())
        });
        Ok(Some((Arc::new(Reader { syntax, columns, values: Values { syntax, nulls, validity }, watch }), start)))
    }

    /// Fails if `header` is damaged, or has a numbered column elsewhere than the first file had it.
    fn check_header(
        &mut self,
        file: &str,
        header: &Row<'_>,
        records: &Sample<'_>,
        columns: &Columns,
        validity: Validity,
        options: &Options,
    ) -> Result<()> {
        let error = |cause: &str, hint: &str| Err(Error::data(cause).at(file, header.line()).with_hint(hint));
        let invalid = header.cells().enumerate().find(|(_, cell)| columns.all && !validity.allows(cell));
        let flaw = header.record.flaw.map(|flaw| flaw.fault(records.syntax));
        if let Some(fault) = flaw.or(invalid.map(|(index, cell)| validity.fault(0, index + 1, cell))) {
            return error(&fault.cause, &fault.hint.unwrap_or_default());
        }
        let numbers = || options.wanted.columns.iter().filter_map(ColumnRef::number);
        let first = self.first_names.get_or_insert_with(|| numbers().map(|it| header.cell(it - 1).to_vec()).collect());
        let same = |a: &[u8], b: &[u8]| a.trim_ascii().eq_ignore_ascii_case(b.trim_ascii());
        for (number, was) in numbers().zip(first) {
            let (is, has_moved) = (header.cell(number - 1), header.cells().any(|cell| same(cell, was)));
            if !same(was, is) && (has_moved || !options.is_settled() && !sniff::is_header(header, &records.rows)) {
                let cause =
                    format!("column {number} is headed {} here and {} in the first file", excerpt(is), excerpt(was));
                return error(
                    &cause,
                    "every file needs its own header; if their order differs, use names in the layout",
                );
            }
        }
        Ok(())
    }
}

impl Previous {
    /// Fails if the next file of the same folder has another dialect, or other columns with no names to match them.
    fn check_alike(&self, file: &str, syntax: Syntax, columns: &Columns, options: &Options) -> Result<()> {
        let width = columns.width;
        let needs_same_width = !columns.has_header && !columns.takes_any_width();
        if (syntax.separator == self.syntax.separator || width.max(self.width) == 1)
            && (width == self.width || !needs_same_width)
        {
            return Ok(());
        }
        let state = if options.dialect.is_none() {
            format!("; if all are alike, add {}", self.syntax.options())
        } else {
            String::new()
        };
        Err(Error::data(format!(
            "{file} does not fit its folder: it is {syntax} and {width} wide, and {} is {} and {} wide",
            self.name, self.syntax, self.width
        ))
        .with_hint(format!("{NAME_THE_FILES}{state}")))
    }
}

fn describe(syntax: Syntax, has_header: bool, nulls: &Markers) -> String {
    let shown = |marker: &Vec<u8>| match &marker[..] {
        [] => "an empty cell".to_owned(),
        _ => String::from_utf8_lossy(marker).replace(char::is_control, "?"),
    };
    let nulls: Vec<_> = nulls.0.iter().map(shown).collect();
    let nulls = if nulls.is_empty() { String::new() } else { format!(", and {} for null", nulls.join(" or ")) };
    format!("Read as {syntax}, with {} header{nulls}.", if has_header { "a" } else { "no" })
}
