//! Where a table has the wanted columns, and how wide its rows must be.

use super::sample::{Row, usual_width};
use super::split::Record;
use super::syntax::{Separator, Syntax};
use crate::base::error::{Result, excerpt};
use crate::data::batch::{ColumnRef, Fault, Span};
use crate::data::names::is_among;
use crate::input::names;
use crate::input::options::Options;
use crate::job::Dialect;
use std::ops::RangeInclusive;

const POSTGRES_CSV: &str = "--dialect postgres is for COPY's text format; for its CSV, give --dialect csv --null ''";

pub struct Columns {
    /// Each wanted column, and its index among the cells: `None` for `{*|json}`, and for a column that the file lacks.
    pub wanted: Vec<(ColumnRef, Option<usize>)>,
    /// Whether a layout has `{*}` or `{*|json}`, so that rows need their pairs; and whether it has `{*}`.
    pub all: bool,
    pub keeps_pairs: bool,
    /// Each `{*|json}`: its place among the wanted columns, and its fields.
    pub objects: Vec<(usize, Vec<Span>)>,
    /// The fields that every `{*}` and `{*|json}` names in `except`.
    pub excepted: Vec<Span>,
    /// The header's cells, in `names`. For `{*}`, a column that has none goes by its number.
    pub fields: Vec<Span>,
    pub names: Vec<u8>,
    /// The names of the columns that the header leaves blank, which count only where they have a value.
    pub unnamed: Vec<Span>,
    /// How many leading columns `{*}` leaves out.
    pub left_out: usize,
    /// The number of cells in a record.
    pub width: usize,
    /// A record may have another number if it has at least the lowest of these and fills at most the highest.
    other_widths: Option<RangeInclusive<usize>>,
    /// If the last columns that the layout reads are optional, a record needs only this many cells.
    fewest: Option<usize>,
    /// The layout reads this many.
    pub needed: usize,
    pub has_header: bool,
}

impl Columns {
    /// `rows` are those below the header.
    pub fn new(file: &str, header: Option<&Row<'_>>, rows: &[Row<'_>], options: &Options) -> Result<Self> {
        let (mut names, mut fields, mut unnamed, mut name) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let usual = header.map(Row::width).or(usual_width(rows, options.last_number())).unwrap_or(1);
        let all = options.wanted.reads_all();
        for index in (0..usual).filter(|_| header.is_some() || all) {
            name.clear();
            header.inspect(|header| header.decode(index, &mut name));
            let (start, is_blank) = (names.len(), name.trim_ascii().is_empty());
            names.extend_from_slice(name.trim_ascii());
            if is_blank && all {
                names.extend_from_slice((index + 1).to_string().as_bytes());
                unnamed.extend(header.map(|_| Span::new(start, names.len())));
            }
            fields.push(Span::new(start, names.len()));
        }
        let headings: Vec<_> = fields.iter().map(|field| field.of(&names)).collect();
        let is_optional = |column: &ColumnRef| options.wanted.optional.contains(column);
        let index = |column: &ColumnRef| match column {
            ColumnRef::Number(number) | ColumnRef::Rest(number) => {
                Ok(Some(number - 1).filter(|&index| index < usual || header.is_none() || !is_optional(column)))
            }
            ColumnRef::Name(wanted) if is_optional(column) && !names::has(&headings, wanted) => Ok(None),
            ColumnRef::Name(wanted) => names::find(file, &headings, &options.folders, wanted).map(Some),
            ColumnRef::Record { .. } => Ok(None),
        };
        let wanted = options.wanted.columns.iter().map(|column| Ok((column.clone(), index(column)?)));
        let is_csv = options.dialect == Some(Dialect::Postgres) && usual == 1 && names.contains(&b',');
        let wanted = wanted.collect::<Result<Vec<_>>>();
        let wanted = wanted.map_err(|error| if is_csv { error.with_hint(POSTGRES_CSV) } else { error })?;
        if all {
            names::check_distinct(file, &headings)?;
        }
        headings.iter().for_each(|name| options.presence.saw_name(name, |_| true));
        match header {
            Some(_) => options.presence.saw_columns(file, &headings, &options.folders),
            None => options.presence.saw_open_ended(false),
        }
        let kept = |except| fields.iter().copied().filter(|field| !is_among(field.of(&names), except)).collect();
        let objects = options.wanted.records().map(|(place, except)| (place, kept(except))).collect();
        let is_excepted = |name: &[u8]| {
            (!options.wanted.all || options.wanted.leaves_out(name))
                && options.wanted.records().all(|(_, except)| is_among(name, except))
        };
        let excepted = fields.iter().copied().filter(|field| all && is_excepted(field.of(&names))).collect();
        let reach = |(_, index): &(ColumnRef, Option<usize>)| index.map_or(0, |index| index + 1);
        let needed = wanted.iter().map(reach).max().unwrap_or(0);
        let required = wanted.iter().filter(|(column, _)| !is_optional(column)).map(reach).max().unwrap_or(0);
        let fewest = (required < needed && !all && !options.wanted.needs_whole_lines).then_some(required);
        let usual_rows = rows.iter().filter(|row| row.width() == usual);
        let filled =
            header.map(|header| header.filled).or(usual_rows.map(|row| row.filled).max()).unwrap_or(0).max(needed);
        let other_widths = if !all && (options.has_rest() || options.dialect == Some(Dialect::Words)) {
            Some(needed..=usize::MAX)
        } else if options.dialect.is_none_or(|dialect| dialect == Dialect::Csv) {
            // Spreadsheets add and drop empty cells at the ends of rows.
            Some(filled..=filled)
        } else {
            None
        };
        let (width, has_header) = (usual.max(needed), header.is_some());
        let keeps_pairs = options.wanted.all;
        Ok(Self {
            wanted,
            all,
            keeps_pairs,
            objects,
            excepted,
            fields,
            names,
            unnamed,
            left_out: 0,
            width,
            other_widths,
            fewest,
            needed,
            has_header,
        })
    }

    /// Leaves the first column out of `{*}` and `{*|json}`.
    pub fn leave_out_first(&mut self) {
        self.left_out = 1;
        self.objects.iter_mut().for_each(|(_, fields)| fields.retain(|field| *field != self.fields[0]));
    }

    pub fn is_unnamed(&self, field: Span) -> bool {
        self.unnamed.binary_search_by_key(&field.start, |it| it.start).is_ok()
    }

    pub fn is_excepted(&self, field: Span) -> bool {
        self.excepted.binary_search_by_key(&field.start, |it| it.start).is_ok()
    }

    pub fn takes_any_width(&self) -> bool {
        self.other_widths.as_ref().is_some_and(|widths| *widths.end() == usize::MAX)
    }

    /// Whether the layout stores any of cell `index`.
    pub fn reads(&self, index: usize) -> bool {
        let covers = |(column, at): &(ColumnRef, Option<usize>)| {
            at.is_some_and(|at| at == index || matches!(column, ColumnRef::Rest(_)) && at < index)
        };
        self.all && !self.fields.get(index).is_some_and(|&field| self.is_excepted(field))
            || self.wanted.iter().any(covers)
    }

    /// Why `record` does not fit the table, if it does not.
    pub fn misfit(&self, syntax: Syntax, text: &[u8], record: &Record) -> Option<Fault> {
        let (count, Self { width, needed, .. }) = (record.cells.len(), self);
        let allows = |widths: &RangeInclusive<usize>| count >= *widths.start() && record.filled() <= *widths.end();
        let is_short = self.fewest.is_some_and(|fewest| (fewest..*width).contains(&count));
        if count == *width || is_short || self.other_widths.as_ref().is_some_and(allows) {
            return None;
        }
        let shown = excerpt(record.origin.raw.of(text));
        let has = format!("the line has {count} column{}", if count == 1 { "" } else { "s" });
        let needed = self.fewest.unwrap_or(*needed);
        if count < needed {
            let is_csv = syntax.escapes == Some(Dialect::Postgres) && record.origin.raw.of(text).contains(&b',');
            let hint = match is_csv && count == 1 {
                true => POSTGRES_CSV.to_owned(),
                false => format!("the file was read as {syntax}; if that is wrong, give --dialect or --delimiter"),
            };
            return Some(Fault::new(0, format!("{has}, so column {needed} is missing: {shown}")).with_hint(hint));
        }
        let others = if self.has_header { "the header has" } else { "other lines have" };
        let fault = Fault::new(0, format!("{has}, and {others} {width}: {shown}"));
        Some(match (syntax.separator, syntax.quote) {
            _ if count < *width => fault,
            (Separator::Spaces, _) => fault.with_hint(self.surplus_words_hint()),
            (_, Some(_)) => fault
                .with_hint(r#"a value that holds the delimiter must be in quotes; for single ones, add --quote "'""#),
            _ => fault,
        })
    }

    pub fn surplus_words_hint(&self) -> String {
        let keep = match self.needed {
            _ if self.all => return "separate the columns with tabs or commas".to_owned(),
            0 | 1 => "if each line is one value, add --dialect lines".to_owned(),
            last => format!("if the last value is the rest of the line, write {{{last}..}} for it"),
        };
        format!("{keep}; to leave out the words after column {}, add --dialect words", self.needed)
    }
}
