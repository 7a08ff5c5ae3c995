//! Keys as plain commands, for files and for `load`.
//!
//! A key is a series of *steps*. For `load`, a step is one command or one transaction, so it is applied
//! whole or not at all. The database is sound after each of them:
//!
//! ```text
//! merge                   SADD k ...
//! merge, with expiry      MULTI  SADD k ...  PEXPIRE k  EXEC
//! replace                 MULTI  UNLINK k  SADD k ...  [PEXPIRE k]  EXEC
//! replace a large key     MULTI  UNLINK s  SADD s ...  PEXPIRE s  EXEC         s is a staging key
//!                         MULTI  SADD s ...  PEXPIRE s  EXEC                   any number of these
//!                         MULTI  SADD s ...  UNLINK k  RENAME s k  PEXPIRE k or PERSIST k  EXEC
//! ```
//!
//! A replaced key is written as its final value. A merge uses the command of each entry's fold, such as
//! `HINCRBY`, and so does to an existing key what the job's own commands would have done.
//!
//! The swap shares its transaction with a write, so a server that is out of memory refuses both.
//!
//! A server goes on after a command that fails, even inside a transaction. So the expiry of a merge could
//! reach someone else's key of another type, and a swap could put a half-built value in a key's place.
//! `load` rules both out by reading the key first. Nobody reads the replies to a file, so there short
//! [`scripts`] do the same.
//!
//! What only a dump holds follows a key's entries ([`saved`]). A key that a server is known to hold can be changed
//! in place ([`patch`]).

mod deadline;
mod entry;
mod mode;
mod patch;
mod saved;
mod scripts;
mod series;
mod staging;
mod step;
mod whole;
mod writing;

pub use deadline::Deadline;
pub use mode::Commands;
pub use patch::due_date;
pub use step::{Effect, Increments, StepInfo, Steps, length_command};

use super::writer::{Blocks, Encoder};
use crate::base::copy::Buffer;
use crate::base::error::Result;
use crate::base::units::Moment;
use crate::compare::Comparison;
use crate::data::action::Fold;
use crate::data::extras::Extras;
use crate::data::key::{Entries, Key};
use crate::data::shape::Shape;
use crate::data::value::ValueType;
use crate::format::resp;
use crate::layout::Layout;
use crate::target::steps::fits_one_step;
use saved::SavedStream;
use series::{Continued, Order, Series};
use writing::Writing;

impl Commands {
    #[inline(always)]
    pub fn write(&self, key: &Key<'_>, out: &mut impl Steps) -> Result<()> {
        match key.extras {
            Some(extras) if extras.stream.is_some() || extras.field_expiries.is_some() => {
                self.write_saved(key, extras, out)
            }
            _ => self.write_entries(key, out),
        }
    }

    #[inline(never)]
    fn write_saved(&self, key: &Key<'_>, extras: &Extras<'_>, out: &mut impl Steps) -> Result<()> {
        let stream = extras.stream.map(|state| SavedStream::new(key, state)).transpose()?;
        let shape = Shape { entries: stream.as_ref().map_or(key.shape.entries, SavedStream::length), ..*key.shape };
        let first_part = match &stream {
            Some(stream) => Key { expiry: None, shape: &shape, entries: Entries::Elsewhere(stream), ..*key },
            None => *key,
        };
        self.write_entries(&first_part, &mut Continued(out))?;
        let mut series = Series::new(*self, Order::Together, out);
        stream.iter().try_for_each(|stream| stream.write_state(*self, &mut series))?;
        extras.field_expiries.iter().try_for_each(|&them| saved::write_field_expiries(key.name, them, &mut series))?;
        series.end()
    }

    #[inline(always)]
    fn write_entries(&self, key: &Key<'_>, out: &mut impl Steps) -> Result<()> {
        let (deadline, value_type) = (Deadline::of(key), key.shape.value_type);
        match value_type {
            ValueType::HyperLogLog if !self.replace => {
                key.each(|entry| whole::merge_hyperloglog(key.name, entry.value, deadline, out))
            }
            ValueType::String | ValueType::HyperLogLog if self.replace || !key.folds.accumulate() => {
                let only_if_absent = !self.replace && key.folds.contains(Fold::First);
                key.each(|entry| whole::set(key.name, entry.value, only_if_absent, deadline, out))
            }
            _ if self.replace => {
                let staging = (!fits_one_step(key.shape)).then(|| staging::key(key.name));
                let mut writing = Writing::new(*self, key, deadline, staging.as_deref());
                key.each(|entry| writing.add(Fold::Last, entry, out))
            }
            _ => {
                let mut writing = Writing::new(*self, key, deadline, None);
                key.each_write(|fold, entry| writing.add(fold, entry, out))
            }
        }
    }

    /// Turns the old key of `comparison`, which the server holds, into the new one. Writes nothing unless it
    /// [needs a patch](Comparison::needs_patch).
    pub fn patch(&self, comparison: &Comparison<'_>, now: Moment, out: &mut impl Steps) -> Result<()> {
        if !comparison.needs_patch() {
            Ok(())
        } else if patch::suits(comparison, now)? {
            patch::write(*self, comparison, now, out)
        } else {
            Self { replace: true, ..*self }.write(comparison.new, out)
        }
    }

    /// Removes a key, whatever it holds.
    pub fn remove(&self, key: &Key<'_>, out: &mut impl Steps) -> Result<()> {
        Self { replace: true, ..*self }.delete(key, out)
    }

    /// Removes a key whose time has passed, wherever [`write`](Self::write) would have given it that expiry.
    pub fn delete(&self, key: &Key<'_>, out: &mut impl Steps) -> Result<()> {
        let is_set = key.shape.value_type == ValueType::String && !key.folds.accumulate();
        let (length, start, mut probe) = (length_command(key.shape.value_type), out.bytes().len(), 0);
        let words: &[&[u8]] = if self.replace || is_set && !key.folds.contains(Fold::First) {
            &[b"UNLINK", key.name]
        } else if is_set {
            return Ok(());
        } else if self.interactive {
            resp::write_command(out.bytes(), &[length, key.name]);
            probe = out.bytes().len() - start;
            &[b"UNLINK", key.name]
        } else {
            &[b"EVAL", scripts::DELETE, b"1", key.name, length]
        };
        resp::write_command(out.bytes(), words);
        out.end_step(StepInfo { probe, commands: 1, entries: 1, deletes: true, ..StepInfo::default() })
    }
}

impl Encoder for Commands {
    #[inline(always)]
    fn encode(&self, key: &Key<'_>, out: &mut Blocks<'_>) -> Result<()> {
        self.write(key, out)
    }

    fn encode_expired(&self, key: &Key<'_>, out: &mut Blocks<'_>) -> Result<()> {
        self.delete(key, out)
    }
}

impl Steps for Blocks<'_> {
    #[inline(always)]
    fn bytes(&mut self) -> &mut Buffer {
        Blocks::bytes(self)
    }

    fn aside(&mut self) -> Option<&mut Buffer> {
        None
    }

    #[inline(always)]
    fn end_step(&mut self, step: StepInfo) -> Result<()> {
        self.count_commands(u64::from(step.commands) + u64::from(step.probe > 0));
        self.make_room()
    }
}

/// What a second merge of the same data would do, as words that follow "would". `None` if it changes nothing.
pub fn harm_of_repeating<'a>(layouts: impl Iterator<Item = &'a Layout>) -> Option<String> {
    let harm = |layout: &Layout| match (layout.value_type(), layout.command.fold) {
        (_, Fold::Sum) => Some("count twice"),
        (ValueType::String, Fold::Append) => Some("append to strings twice"),
        (ValueType::List, _) => Some("push list elements twice"),
        (ValueType::Stream, _) => Some("fail on the ids that streams already have"),
        _ => None,
    };
    let harms: std::collections::BTreeSet<_> = layouts.filter_map(harm).collect();
    (!harms.is_empty()).then(|| Vec::from_iter(harms).join(" and "))
}
