//! The result of `export`.

use super::parts::counted;
use super::terminal::write_sentences;
use crate::base::units::{Count, Size};
use crate::job::ExportFormat;
use serde::Serialize;
use std::fmt::{self, Formatter};

/// What an export wrote, and what it did not. Serialises as `--json` prints it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Exported {
    /// The file, or `-`.
    pub path: String,
    /// Its format.
    pub format: ExportFormat,
    /// Its size.
    pub bytes: u64,
    /// The keys that have rows in it.
    pub keys: u64,
    /// One for each of their entries.
    pub rows: u64,
    /// The rows that have `key_hex`, `field_hex` or `value_hex`.
    pub rows_with_hex: u64,
    /// The keys that `match`, `exclude` or `from_db` left out.
    pub filtered: u64,
    /// The keys that had expired.
    pub expired: u64,
    /// A phrase for each kind of thing that the dump holds and no row does, unless the job drops it.
    pub not_exported: Vec<String>,
    /// What was read and what was dropped, one sentence each.
    pub input_notes: Vec<String>,
}

impl Exported {
    /// [`not_exported`](Self::not_exported) as a sentence, unless it is empty.
    pub fn warning(&self) -> Option<String> {
        (!self.not_exported.is_empty()).then(|| format!("In no row: {}.", self.not_exported.join("; ")))
    }
}

impl fmt::Display for Exported {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let place = if self.path == "-" { "standard output" } else { &self.path };
        let (rows, keys) = (counted(self.rows, "row"), counted(self.keys, "key"));
        writeln!(f, "Wrote {rows} of {keys} to {place}, {}.", Size(self.bytes))?;
        let left_out = [(self.filtered, "Filtered out"), (self.expired, "Expired and left out")];
        let left_out = left_out.into_iter().filter(|(count, _)| *count > 0);
        let in_hex = (self.rows_with_hex > 0).then(|| {
            format!(
                "Rows with binary data, which is in key_hex, field_hex or value_hex: {}.",
                Count(self.rows_with_hex)
            )
        });
        let left_out = left_out.map(|(count, what)| format!("{what}: {}.", counted(count, "key")));
        write_sentences(f, self.input_notes.iter().cloned().chain(left_out).chain(in_hex).chain(self.warning()))
    }
}
