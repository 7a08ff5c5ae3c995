//! CSV with the columns that a user describes, for sizing before there is data.

use super::column::{Column, Dice};
use super::lines::Lines;
use crate::base::control::Control;
use crate::base::error::{Error, Result, excerpt};
use std::io::Write;
use std::str::FromStr;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Named columns. Reads `id=seq,mail=email,name=text:5-20`; docs/capacity.md lists the kinds.
#[derive(Clone, Debug)]
pub struct SampleColumns(Vec<(String, Column)>);

impl FromStr for SampleColumns {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut columns: Vec<(String, Column)> = Vec::new();
        for definition in text.split(',').map(str::trim) {
            let wrong = |why: &str| Error::job(format!("the column {} {why}", excerpt(definition.as_bytes())));
            let (name, kind) = definition.split_once('=').map_or(("", ""), |(name, kind)| (name.trim(), kind.trim()));
            if name.is_empty() {
                return Err(wrong("is not NAME=KIND")
                    .with_hint("put commas only between columns, as in 'id=seq,plan=choice:free|pro'"));
            } else if definition.contains(|c: char| c == '"' || c.is_control()) {
                return Err(wrong("has a double quote or a control character").with_hint("leave it out"));
            } else if columns.iter().any(|(earlier, _)| earlier == name) {
                return Err(wrong("has the name of an earlier one").with_hint("give each column its own name"));
            }
            let column = kind.parse().map_err(|error: Error| error.amend(|why| wrong(why).to_string()))?;
            columns.push((name.to_owned(), column));
        }
        Ok(Self(columns))
    }
}

/// CSV with a header. A cell depends only on the seed, its record's number, and its column's name and kind.
#[derive(Clone, Debug)]
pub struct TableSample {
    /// What each record holds.
    pub columns: SampleColumns,
    /// The number of records.
    pub records: u64,
    /// Different seeds give unrelated cells.
    pub seed: u64,
}

impl TableSample {
    /// Writes the header and the records to `out`.
    pub fn write(&self, out: impl Write + Send, control: &Control) -> Result<()> {
        let columns = &self.columns.0;
        let header = Vec::from_iter(columns.iter().map(|(name, _)| name.as_str())).join(",") + "\n";
        let longest = columns.iter().map(|(_, column)| column.longest() + 1).sum();
        let seeded = |name: &str| xxh3_64_with_seed(name.as_bytes(), self.seed);
        let columns: Vec<_> = columns.iter().map(|(name, column)| (seeded(name), column)).collect();
        Lines { header: &header, count: self.records, longest }.write(out, control, |number, out| {
            let start = out.len();
            for (seed, column) in &columns {
                column.write(number, Dice::new(*seed, number), out);
                out.put_byte(b',');
            }
            out.truncate(out.len() - 1);
            // A blank line would not count as a record.
            if out.len() == start {
                out.put(b"\"\"");
            }
        })
    }
}
