//! The result of `diff`, and changes in words.

use super::parts::counted;
use crate::base::units::Count;
use crate::compare::{Changes, EntryCounts, KeyChange};
use serde::Serialize;
use std::fmt::{self, Formatter};

/// Keys of each kind of change in the summary.
const SHOWN: usize = 3;

/// How two dumps differ. Serialises as `--json` prints it; `{}` shows a few of its examples, and `{:#}` all.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Diff {
    /// The path of the first dump.
    pub old: String,
    /// The path of the second.
    pub new: String,
    /// Whether they hold the same data.
    pub same: bool,
    /// The counts of keys and entries.
    #[serde(flatten)]
    pub changes: Changes,
    /// Of each kind of change, the first ten keys by name.
    pub examples: Vec<DifferingKey>,
    /// One sentence for each library of functions, or module's own data, that differs.
    pub outside_keys: Vec<String>,
}

/// One of the keys in which two dumps differ.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DifferingKey {
    /// Its name in quotes, with escapes for what is not readable text, cut after 80 bytes.
    pub key: String,
    /// Its database.
    pub db: u32,
    /// What became of it.
    pub change: KeyChange,
    /// What it is, or what differs.
    pub detail: String,
}

/// Two lines: one for keys, and one for entries.
impl fmt::Display for Changes {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let EntryCounts { added, changed, removed, unchanged } = self.entries;
        let keys = [self.added, self.changed, self.removed, self.unchanged];
        for (name, counts) in [("Keys:", keys), ("Entries:", [added, changed, removed, unchanged])] {
            let [added, changed, removed, unchanged] = counts.map(Count);
            writeln!(f, "  {name:8} {added} added, {changed} changed, {removed} removed, {unchanged} unchanged")?;
        }
        Ok(())
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { old, new, changes, .. } = self;
        if self.same {
            return writeln!(f, "{old} and {new} hold the same data, in {}.", counted(changes.unchanged, "key"));
        }
        write!(f, "From {old} to {new}\n{changes}")?;
        let kinds = [
            ("Added", KeyChange::Added, changes.added),
            ("Changed", KeyChange::Changed, changes.changed),
            ("Removed", KeyChange::Removed, changes.removed),
        ];
        for (title, change, count) in kinds.into_iter().filter(|(.., count)| *count > 0) {
            let most = if f.alternate() { usize::MAX } else { SHOWN };
            let shown: Vec<_> = self.examples.iter().filter(|key| key.change == change).take(most).collect();
            writeln!(f, "{title}{}", if (shown.len() as u64) < count { ", among others" } else { "" })?;
            for DifferingKey { key, db, detail, .. } in shown {
                let db = if *db == 0 { String::new() } else { format!(" in database {db}") };
                writeln!(f, "  {key}{db}: {detail}")?;
            }
        }
        if !self.outside_keys.is_empty() {
            writeln!(f, "Outside any key\n  {}", self.outside_keys.join("\n  "))?;
        }
        Ok(())
    }
}
