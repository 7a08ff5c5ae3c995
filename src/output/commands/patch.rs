//! The commands that turn an old key into a new one. All of them are safe to run twice.
//!
//! ```text
//! some entries differ     HDEL k ...  HSET k ...  [PEXPIRE k or PERSIST k]
//! a list or stream grew   EVAL extend k ...       [PEXPIRE k or PERSIST k]
//! only the expiry         PEXPIRE k or PERSIST k
//! ```
//!
//! Removals come first, so that a key never outgrows its compact encoding on the way. At least one entry
//! stays, so the key never ceases to exist and keeps its TTL. Any other change replaces the key whole.

use super::deadline::Deadline;
use super::mode::Commands;
use super::series::{Order, Series};
use super::step::{Steps, length_command};
use super::{entry, scripts};
use crate::base::error::Result;
use crate::base::units::Moment;
use crate::compare::{Comparison, EntryCounts, ExpiryChange, ValueChange};
use crate::data::value::ValueType;
use crate::format::resp;
use crate::format::stream::{Id, Message};

/// A patch is not built on a key that expires within so many milliseconds, since it may be gone by then.
const MARGIN: u64 = 3_600_000;

/// When the old key expires, if the new one is to live longer. A patch that comes later finds nothing to build on.
fn end_of_old(comparison: &Comparison<'_>, now: Moment) -> Option<Moment> {
    let end = comparison.old.expiry?.end(now);
    let is_outlived = comparison.expiry == ExpiryChange::Renewed
        || comparison.new.expiry.is_none_or(|lifetime| lifetime.end(now) > end);
    is_outlived.then_some(end)
}

/// The moment by which the patch must be applied, if there is one.
pub fn due_date(comparison: &Comparison<'_>, now: Moment) -> Result<Option<Moment>> {
    match end_of_old(comparison, now) {
        Some(end) if suits(comparison, now)? => Ok(Some(end)),
        _ => Ok(None),
    }
}

/// Whether [`write`] can make this change, and sends less than the whole key.
pub fn suits(comparison: &Comparison<'_>, now: Moment) -> Result<bool> {
    let Comparison { old, new, entries: EntryCounts { changed, removed, unchanged, .. }, .. } = *comparison;
    let is_worth_it = match (comparison.value, old.extras.and_then(|extras| extras.stream)) {
        (ValueChange::Same, _) => true,
        (ValueChange::Entries, _) => unchanged + changed > 0 && removed <= unchanged,
        // Extending keeps the old stream's groups, but a stream from a dump brings its own.
        (ValueChange::Appended, Some(state)) => new.extras.is_none() && are_all_after(comparison, state.last_id)?,
        (ValueChange::Appended, None) => old.shape.listpack_size() > scripts::EXTEND.len() as u64,
        (ValueChange::Type | ValueChange::Whole | ValueChange::Groups, _) => false,
    };
    Ok(is_worth_it && end_of_old(comparison, now).is_none_or(|end| end.0 > now.0 + MARGIN))
}

/// A stream takes no id below its last, even if that message has been deleted.
fn are_all_after(comparison: &Comparison<'_>, last: Id) -> Result<bool> {
    let mut are_after = true;
    comparison.each_written(|entry| {
        are_after &= Message::read(entry.value).id > last;
        Ok(())
    })?;
    Ok(are_after)
}

pub fn write(options: Commands, comparison: &Comparison<'_>, now: Moment, out: &mut impl Steps) -> Result<()> {
    let (key, appends) = (comparison.new.name, comparison.value == ValueChange::Appended);
    let mut series = Series::new(options, if appends { Order::OneByOne } else { Order::Any }, out);
    if !options.interactive && end_of_old(comparison, now).is_some() {
        // A file may be run on any day. This does nothing to a key that exists, and fails if it has expired.
        series.command(&[b"RENAMENX", key, key])?;
    }
    if appends { extend(comparison, &mut series) } else { change_entries(comparison, &mut series) }?;
    // Even an expiry that stays is set: if it has just passed, the writes have made the key anew.
    match Deadline::of(comparison.new) {
        Some(deadline) => {
            let mut digits = itoa::Buffer::new();
            let [name, time] = deadline.words(&mut digits);
            series.command(&[name, key, time])?;
        }
        None if comparison.expiry != ExpiryChange::Same => series.command(&[b"PERSIST", key])?,
        None => {}
    }
    series.end()
}

fn change_entries(comparison: &Comparison<'_>, series: &mut Series<'_, impl Steps>) -> Result<()> {
    let (key, value_type) = (comparison.new.name, comparison.new.shape.value_type);
    let remove: &[u8] = match value_type {
        ValueType::Hash => b"HDEL",
        ValueType::Set => b"SREM",
        _ => b"ZREM",
    };
    comparison.each_removed(|entry| {
        series.entry(&[remove, key], |out| {
            resp::write_word(out, entry.field);
            1
        })
    })?;
    series.end_command();
    comparison.each_written(|entry| {
        series.entry(&[value_type.command().as_bytes(), key], |out| {
            entry::write(value_type, entry, out);
            entry::words(value_type, entry)
        })
    })
}

fn extend(comparison: &Comparison<'_>, series: &mut Series<'_, impl Steps>) -> Result<()> {
    let (key, value_type) = (comparison.new.name, comparison.new.shape.value_type);
    let (mut length, mut digits) = (comparison.entries.unchanged, itoa::Buffer::new());
    let (measure, add) = (length_command(value_type), value_type.command().as_bytes());
    comparison.each_written(|entry| {
        let head = [b"EVAL", scripts::EXTEND, b"1", key, measure, add, digits.format(length).as_bytes()];
        length += 1;
        series.entry(&head, |out| {
            let words = entry::words(value_type, entry);
            resp::write_number(out, words);
            entry::write(value_type, entry, out);
            1 + words
        })
    })
}
