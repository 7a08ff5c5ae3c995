//! The result of comparing two keys.

use super::changes::{Changes, EntryCounts};
use super::entries::Matcher;
use super::marks::each_at;
use crate::base::error::Result;
use crate::data::key::Key;
use crate::data::lifetime::Lifetime;
use crate::data::value::{Entry, ValueType};

/// How the value of the new key differs from that of the old.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueChange {
    Same,
    /// A server's `TYPE` tells them apart.
    Type,
    /// In a way that is not a matter of single entries: a string, a module's value, the middle of a list or
    /// stream, or a hash with field TTLs.
    Whole,
    /// In some entries of a hash, set or sorted set.
    Entries,
    /// It is the old list or stream with more entries at its end.
    Appended,
    /// The streams have the same messages, and differ in their groups or last ids.
    Groups,
}

/// How the expiry of the new key differs from that of the old.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExpiryChange {
    Same,
    /// Both expire, and the new lifetime is relative. It has to be set afresh, but is no change of data.
    Renewed,
    Changed,
}

impl ExpiryChange {
    pub(super) fn of(old: Option<Lifetime>, new: Option<Lifetime>) -> Self {
        match (old, new) {
            (Some(_), Some(Lifetime::For(_))) => Self::Renewed,
            _ if old == new => Self::Same,
            _ => Self::Changed,
        }
    }
}

/// Two keys, and what differs between them.
pub struct Comparison<'a> {
    pub old: &'a Key<'a>,
    pub new: &'a Key<'a>,
    pub value: ValueChange,
    pub expiry: ExpiryChange,
    pub entries: EntryCounts,
    /// Holds the marks of these keys if `value` is [`ValueChange::Entries`].
    pub(super) matcher: &'a Matcher,
}

impl Comparison<'_> {
    /// Whether they hold the same data.
    pub fn is_same(&self) -> bool {
        self.value == ValueChange::Same && self.expiry != ExpiryChange::Changed
    }

    /// Whether anything must be sent to a server that holds the old key.
    pub fn needs_patch(&self) -> bool {
        self.value != ValueChange::Same || self.expiry != ExpiryChange::Same
    }

    /// Calls `each` for the entries that only the old key has, if the change is one of [`ValueChange::Entries`].
    pub fn each_removed(&self, each: impl FnMut(Entry<'_>) -> Result<()>) -> Result<()> {
        match self.value {
            ValueChange::Entries if self.entries.removed > 0 => {
                each_at(self.old, |place| !self.matcher.staying.has(place), each)
            }
            _ => Ok(()),
        }
    }

    /// Calls `each` for the entries that are added or changed, if the change is one of [`ValueChange::Entries`] or
    /// [`ValueChange::Appended`].
    pub fn each_written(&self, each: impl FnMut(Entry<'_>) -> Result<()>) -> Result<()> {
        match self.value {
            ValueChange::Entries if self.entries.added + self.entries.changed > 0 => {
                each_at(self.new, |place| self.matcher.written.has(place), each)
            }
            ValueChange::Appended => each_at(self.new, |place| place >= self.entries.unchanged, each),
            _ => Ok(()),
        }
    }
}

impl Changes {
    pub(crate) fn count(&mut self, comparison: &Comparison<'_>) {
        self.count_compared(comparison.is_same(), &comparison.entries);
    }
}

/// The type that a server stores.
pub(super) fn stored_type<'a>(key: &Key<'a>) -> &'a str {
    match (key.extras.and_then(|extras| extras.opaque), key.shape.value_type) {
        (Some(name), _) => name,
        (None, ValueType::Bitmap | ValueType::HyperLogLog) => ValueType::String.name(),
        (None, other) => other.name(),
    }
}
