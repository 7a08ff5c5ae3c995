//! The choice of a test for each type of key.

use super::changes::EntryCounts;
use super::comparison::{Comparison, ExpiryChange, ValueChange, stored_type};
use super::entries::{Matcher, field_expiries};
use super::{sequence, stream_state, string};
use crate::base::error::Result;
use crate::data::key::Key;
use crate::data::value::ValueType;
use crate::job::resources::Resources;

/// Compares keys, a pair at a time. Each thread has its own.
pub struct Comparer {
    matcher: Matcher,
}

impl Comparer {
    /// It shares with the other threads what the input's decoders held, which are done by then.
    pub fn new(resources: &Resources) -> Self {
        Self::within(resources.decoding / 2 / resources.workers.threads() as u64)
    }

    /// A key whose hashes take more than `bytes` is matched in several passes.
    pub(super) fn within(bytes: u64) -> Self {
        Self { matcher: Matcher::new(bytes) }
    }

    pub fn compare<'a>(&'a mut self, old: &'a Key<'a>, new: &'a Key<'a>) -> Result<Comparison<'a>> {
        let (value, entries) = self.compare_values(old, new)?;
        let expiry = ExpiryChange::of(old.expiry, new.expiry);
        Ok(Comparison { old, new, value, expiry, entries, matcher: &self.matcher })
    }

    fn compare_values(&mut self, old: &Key<'_>, new: &Key<'_>) -> Result<(ValueChange, EntryCounts)> {
        let (before, after) = (old.shape.entries, new.shape.entries);
        if stored_type(old) != stored_type(new) {
            return Ok((ValueChange::Type, EntryCounts { removed: before, added: after, ..EntryCounts::default() }));
        }
        if were_saved_alike(old, new) {
            return Ok((ValueChange::Same, EntryCounts { unchanged: before, ..EntryCounts::default() }));
        }
        if new.extras.is_some_and(|extras| extras.opaque.is_some()) {
            return Ok((ValueChange::Whole, EntryCounts::default()));
        }
        Ok(match new.shape.value_type {
            ValueType::String | ValueType::Bitmap | ValueType::HyperLogLog => string::compare(old, new)?,
            ValueType::Hash | ValueType::Set | ValueType::Zset => match self.matcher.compare(old, new)? {
                counts if !counts.differ() => (ValueChange::Same, counts),
                counts if field_expiries(old).or(field_expiries(new)).is_some() => (ValueChange::Whole, counts),
                counts => (ValueChange::Entries, counts),
            },
            ValueType::List => sequence::compare(old, new)?,
            ValueType::Stream => match sequence::compare(old, new)? {
                (ValueChange::Same, counts) if stream_state::difference(old, new).is_some() => {
                    (ValueChange::Groups, counts)
                }
                messages => messages,
            },
        })
    }
}

fn were_saved_alike(old: &Key<'_>, new: &Key<'_>) -> bool {
    /// Redis and Valkey give this id and those after it different meanings.
    const FIRST_DISPUTED_TYPE: u8 = 22;
    let [Some(old), Some(new)] =
        [old.extras.and_then(|extras| extras.saved), new.extras.and_then(|extras| extras.saved)]
    else {
        return false;
    };
    old.type_id == new.type_id
        && (old.is_valkey == new.is_valkey || old.type_id < FIRST_DISPUTED_TYPE)
        && old.bytes == new.bytes
}
