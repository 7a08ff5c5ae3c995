//! What reading dumps as rows found, and whether the layouts can tell apart the rows that it gave.

use super::omissions::Omissions;
use super::options::DumpOptions;
use super::row::Column;
use crate::base::error::{Error, Result};
use crate::base::units::Count;
use crate::data::batch::WARNING;
use crate::data::value::ValueType;
use std::collections::BTreeSet;

/// Counts of keys.
#[derive(Default)]
pub struct Tally {
    /// Of those that gave rows: how many of each type, their databases, and how many expire or have fields that do.
    pub taken: [u64; ValueType::ALL.len()],
    pub databases: BTreeSet<u32>,
    pub expiring: u64,
    pub with_field_ttls: u64,
    pub filtered: u64,
    pub expired: u64,
    pub omissions: Omissions,
}

impl Tally {
    pub fn merge(&mut self, other: Self) {
        self.taken.iter_mut().zip(other.taken).for_each(|(sum, more)| *sum += more);
        self.databases.extend(other.databases);
        self.expiring += other.expiring;
        self.with_field_ttls += other.with_field_ttls;
        self.filtered += other.filtered;
        self.expired += other.expired;
        self.omissions.merge(other.omissions);
    }

    /// The sentences for the summary. `reads` says whether a layout or a condition has a column.
    pub fn conclude(&self, options: &DumpOptions, reads: impl Fn(Column) -> bool) -> Result<Vec<String>> {
        let omitted = self.omissions.phrases(&options.dropped)?;
        self.check_told_apart(&reads)?;
        let taken = self.taken.iter().sum();
        if taken == 0 && self.filtered > 0 && !options.has_min_records {
            return Err(Error::data(format!("the job leaves out all {} that could give rows", keys(self.filtered)))
                .with_hint("check --match, --exclude, --from-db and --where; a pattern has to match the whole key"));
        }
        let left = [(self.filtered, "filtered out"), (self.expired, "expired and left out")];
        let left =
            left.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {} {what}", Count(*count)));
        let mut notes = vec![format!("Dump read as rows: {}{}.", keys(taken), String::from_iter(left))];
        notes.extend((!omitted.is_empty()).then(|| format!("In no row: {}.", omitted.join("; "))));
        let hashes = self.taken[ValueType::Hash as usize];
        if hashes > 0 && reads(Column::Value) && !reads(Column::Field) && !reads(Column::Type) {
            let keys = keys(hashes);
            notes.push(format!(
                "{WARNING}No layout reads the fields of the hashes ({keys}); HSET {{key}} {{field}} {{value}} does."
            ));
        }
        if self.expiring > 0 && !reads(Column::ExpiresAt) {
            let keys = keys(self.expiring);
            notes.push(format!(
                "{WARNING}No layout copies the expiry of {keys}; PXAT or PEXPIREAT takes {{expires_at?}}."
            ));
        }
        if self.with_field_ttls > 0 && !reads(Column::FieldExpiresAt) {
            notes.push(format!("{WARNING}No layout reads the field TTLs of {}.", keys(self.with_field_ttls)));
        }
        Ok(notes)
    }

    /// Two databases may have keys of one name, and a layout for strings would keep one value of a hash.
    fn check_told_apart(&self, reads: impl Fn(Column) -> bool) -> Result<()> {
        if self.databases.len() > 1 && !reads(Column::Db) {
            let listed = Vec::from_iter(self.databases.iter().map(u32::to_string)).join(", ");
            return Err(Error::data(format!("the rows come from the databases {listed}, and the job would mix them"))
                .with_hint("choose one with --from-db, or put {db} in a layout; --where 'db>=0' mixes them"));
        }
        let read = Vec::from_iter(Column::OF_ENTRIES.into_iter().filter(|column| reads(*column)));
        let fits = |it: &ValueType| self.taken[*it as usize] > 0 && read.iter().all(|column| column.is_in(*it));
        let fitting = Vec::from_iter(ValueType::ALL.into_iter().filter(fits));
        if fitting.len() < 2 || read.is_empty() || reads(Column::Type) {
            return Ok(());
        }
        let listed = fitting.iter().map(|it| format!("{} ({})", it.name(), keys(self.taken[*it as usize])));
        let (listed, first) = (Vec::from_iter(listed).join(", "), fitting[0].name());
        Err(Error::data(format!("the rows come from the types {listed}, and the job would treat them alike"))
            .with_hint(format!("choose one with --match, or as in --where type={first}; --where 'type!=' takes all")))
    }
}

fn keys(count: u64) -> String {
    format!("{} {}", Count(count), if count == 1 { "key" } else { "keys" })
}
