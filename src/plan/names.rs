//! Which columns `{*}` stands for, over all records. The result does not depend on their order.

use crate::data::batch::{Batch, ColumnRef, Span};
use crate::data::names::is_among;
use std::collections::BTreeMap;

/// The most columns in a row that is planned.
const MAX_COLUMNS: usize = 256;

#[derive(Default)]
pub struct Names {
    records: u64,
    /// Stops growing once it is past the limit.
    seen: BTreeMap<Vec<u8>, Seen>,
}

#[derive(Clone, Copy, Default)]
struct Seen {
    /// The most values that came before its own in any record; `None` if it was always null.
    place: Option<usize>,
    values: u64,
}

impl Names {
    /// Of the `good` rows of a batch, in order.
    pub fn of(batch: Batch<'_>, good: &[usize]) -> Self {
        let mut names = Self { records: good.len() as u64, seen: BTreeMap::new() };
        let mut note = |name: Span, place, values| names.add(name.of(batch.names), Seen { place, values });
        // A row's names are nearly always those of the row before, so each place counts its run of one name.
        let mut runs: Vec<(Span, u64)> = Vec::new();
        for pairs in good.iter().map(|&row| batch.rows.pairs_of(row)) {
            for (place, &(name, _)) in pairs.iter().enumerate() {
                match runs.get_mut(place) {
                    Some((known, count)) if *known == name => *count += 1,
                    Some(run) => {
                        note(run.0, Some(place), run.1);
                        *run = (name, 1);
                    }
                    None => runs.push((name, 1)),
                }
            }
        }
        runs.into_iter().enumerate().for_each(|(place, (name, count))| note(name, Some(place), count));
        let nulls = batch.rows.null_pairs.iter().filter(|(row, _)| good.binary_search(&(*row as usize)).is_ok());
        nulls.for_each(|&(_, name)| note(name, None, 0));
        names
    }

    pub fn merge(&mut self, other: Self) {
        self.records += other.records;
        other.seen.iter().for_each(|(name, seen)| self.add(name, *seen));
    }

    fn add(&mut self, name: &[u8], more: Seen) {
        if let Some(seen) = self.seen.get_mut(name) {
            *seen = Seen { place: seen.place.max(more.place), values: seen.values + more.values };
        } else if self.seen.len() <= MAX_COLUMNS {
            self.seen.insert(name.to_vec(), more);
        }
    }

    /// Every name that was seen, in the input's order.
    pub fn all(&self) -> Vec<String> {
        let mut seen: Vec<_> = self.seen.iter().collect();
        seen.sort_by_key(|(_, seen)| seen.place.unwrap_or(usize::MAX));
        seen.into_iter().map(|(name, _)| String::from_utf8_lossy(name).into_owned()).collect()
    }

    /// All but those in `except`, in the input's order, each with whether every record has a value for it. The
    /// error completes "This layout stays as it is, because ...".
    pub fn columns(&self, except: &[String]) -> Result<Vec<(ColumnRef, bool)>, &'static str> {
        if self.seen.len() > MAX_COLUMNS {
            return Err("its records have over 256 different columns");
        }
        let mut columns = Vec::new();
        for (name, seen) in self.seen.iter().filter(|(name, _)| !is_among(name, except)) {
            let name = String::from_utf8(name.clone()).map_err(|_| "the name of a column is not UTF-8")?;
            if self.seen.keys().filter(|other| is_among(other, std::slice::from_ref(&name))).count() > 1 {
                return Err("two of its columns have names that differ only in letter case or spaces");
            }
            columns.push((name, *seen));
        }
        columns.sort_by_key(|(_, seen)| seen.place.unwrap_or(usize::MAX));

        // A column without a name goes by its number, which counts an index column that `{*}` passes over. A header
        // may have numbers for names, too.
        let number = |(name, seen): &(String, Seen)| {
            let possible = seen.place.unwrap_or(0) + 1..=self.seen.len() + except.len() + 1;
            name.parse().ok().filter(|number| possible.contains(number) && number.to_string() == *name)
        };
        let has_no_header = columns.iter().all(|column| number(column).is_some())
            && except.iter().all(|it| it.parse::<usize>().is_ok());
        let column = |column: &(String, Seen)| match (number(column), column.1.values == self.records) {
            (None, is_certain) => Ok((ColumnRef::Name(column.0.clone()), is_certain)),
            (Some(number), is_certain) if has_no_header => Ok((ColumnRef::Number(number), is_certain)),
            _ => Err("a column has no name, or one that could be its number"),
        };
        columns.iter().map(column).collect()
    }
}
