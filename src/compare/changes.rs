//! Counts of what differs, in entries and in keys.

use crate::base::error::Result;
use crate::data::key::Key;
use crate::job::deletion::{Loss, MaxDelete};
use serde::Serialize;

/// What became of entries: fields, members, elements and messages. A string is one entry, and a layout's
/// bitmap that is compared has one for each bit that is set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct EntryCounts {
    /// Only in the new data.
    pub added: u64,
    /// In both, with another value, score or field TTL.
    pub changed: u64,
    /// Only in the old data.
    pub removed: u64,
    /// The same in both.
    pub unchanged: u64,
}

impl EntryCounts {
    /// The entries of the old data.
    pub fn before(&self) -> u64 {
        self.changed + self.removed + self.unchanged
    }

    pub(crate) fn differ(&self) -> bool {
        self.added + self.changed + self.removed > 0
    }

    fn merge(&mut self, other: &Self) {
        self.added += other.added;
        self.changed += other.changed;
        self.removed += other.removed;
        self.unchanged += other.unchanged;
    }
}

/// What became of keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Changes {
    /// Only in the new data.
    pub added: u64,
    /// In both, with another value or expiry.
    pub changed: u64,
    /// Only in the old data.
    pub removed: u64,
    /// The same in both. A relative TTL that is only set afresh is no change.
    pub unchanged: u64,
    /// The entries of all these keys.
    #[serde(rename = "entry_changes")]
    pub entries: EntryCounts,
}

impl Changes {
    /// The keys of the old data.
    pub fn keys_before(&self) -> u64 {
        self.changed + self.removed + self.unchanged
    }

    /// Fails if they remove more keys, or more entries, than `limit` allows.
    pub(crate) fn check_deletions(&self, limit: MaxDelete) -> Result<()> {
        let keys = Loss { removed: self.removed, before: self.keys_before() };
        limit.check(keys, Loss { removed: self.entries.removed, before: self.entries.before() })
    }

    /// The same, where what is added makes up for what is removed.
    pub(crate) fn check_shrinkage(&self, limit: MaxDelete) -> Result<()> {
        let net = |removed: u64, added, before| Loss { removed: removed.saturating_sub(added), before };
        let entries = &self.entries;
        limit.check(
            net(self.removed, self.added, self.keys_before()),
            net(entries.removed, entries.added, entries.before()),
        )
    }

    pub(crate) fn count_added(&mut self, new: &Key<'_>) {
        self.added += 1;
        self.entries.added += new.shape.entries;
    }

    pub(crate) fn count_removed(&mut self, old: &Key<'_>) {
        self.removed += 1;
        self.entries.removed += old.shape.entries;
    }

    pub(crate) fn count_compared(&mut self, is_same: bool, entries: &EntryCounts) {
        self.unchanged += u64::from(is_same);
        self.changed += u64::from(!is_same);
        self.entries.merge(entries);
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.added += other.added;
        self.changed += other.changed;
        self.removed += other.removed;
        self.unchanged += other.unchanged;
        self.entries.merge(&other.entries);
    }
}
