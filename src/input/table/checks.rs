//! What makes a table's row a bad record, and how that is worded.

use super::columns::Width;
use super::dialect::{Delimited, Dialect, Quoting};
use super::rows::Table;
use super::split::{Flaw, Record, is_quoted};
use crate::base::error::excerpt;
use crate::data::batch::{Fault, Rows, Span};
use crate::input::text::{BOM, Validity};

/// How a spreadsheet labels the row in which it sums its columns.
const TOTAL_LABELS: [&[u8]; 3] = [b"total", b"totals", b"grand total"];

/// Which rows with such a label are sums rather than records.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Totals {
    Any,
    /// The first column holds words, so only those whose second cell is empty.
    WithGaps,
}

impl Table {
    #[inline(never)]
    pub fn check_totals(&self, text: &[u8], rows: &mut Rows) {
        let (Some(totals), Some(delimiter)) = (self.totals, self.dialect.delimiter()) else { return };
        for (row, origin) in rows.origins.iter().enumerate() {
            if !matches!(text[origin.raw.start as usize], b'T' | b'G' | b'"') {
                continue;
            }
            let mut cells = origin.raw.of(text).split(|&byte| byte == delimiter).map(|cell| match cell.trim_ascii() {
                [b'"', inner @ .., b'"'] => inner,
                cell => cell,
            });
            if cells.next().is_some_and(|first| TOTAL_LABELS.iter().any(|label| first.eq_ignore_ascii_case(label)))
                && (totals == Totals::Any || cells.next().is_some_and(<[u8]>::is_empty))
                && rows.faults.iter().all(|fault| fault.row != row)
            {
                let cause = format!("the row looks like a spreadsheet's totals: {}", excerpt(origin.raw.of(text)));
                rows.faults.push(Fault::new(row, cause).with_hint("remove it; to store it, put another column first"));
            }
        }
    }

    fn has_nulls(&self) -> bool {
        matches!(self.dialect, Dialect::Delimited(Delimited { nulls: true, .. }))
    }

    pub fn is_null(&self, text: &[u8], cell: Span) -> bool {
        self.has_nulls() && cell.of(text) == b"\\N" && !is_quoted(text, cell)
    }

    /// Finds nulls and invalid text. Cells are looked at only if the batch's `stretch` of `text` has any.
    #[inline(never)]
    pub fn check_values(&self, text: &[u8], stretch: &[u8], is_ascii: bool, rows: &mut Rows) {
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

    pub fn width_fault(&self, record: &Record, raw: &[u8]) -> Fault {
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
