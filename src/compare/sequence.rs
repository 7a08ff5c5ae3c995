//! Comparing two lists, or the messages of two streams.

use super::changes::EntryCounts;
use super::comparison::ValueChange;
use super::marks::each_at;
use crate::base::error::Result;
use crate::data::key::Key;
use crate::data::value::ValueType;
use crate::format::stream::{ID_SIZE, Message};
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128_with_seed};

/// Unless one starts with the other, all the places that both have count as changed.
pub fn compare(old: &Key<'_>, new: &Key<'_>) -> Result<(ValueChange, EntryCounts)> {
    let (before, after) = (old.shape.entries, new.shape.entries);
    let shared = before.min(after);
    let ends = EntryCounts { added: after - shared, removed: before - shared, ..EntryCounts::default() };
    if digest(old, shared)? != digest(new, shared)? {
        return Ok((ValueChange::Whole, EntryCounts { changed: shared, ..ends }));
    }
    let change = match (ends.added, ends.removed) {
        (0, 0) => ValueChange::Same,
        (_, 0) => ValueChange::Appended,
        _ => ValueChange::Whole,
    };
    Ok((change, EntryCounts { unchanged: shared, ..ends }))
}

/// Of the first `entries`. The digest so far seeds each entry's hash, so their order shows.
fn digest(key: &Key<'_>, entries: u64) -> Result<u128> {
    let mut digest = 0u128;
    each_at(
        key,
        |place| place < entries,
        |entry| {
            let (mut bytes, mut seed) = (entry.value, digest as u64);
            if key.shape.value_type == ValueType::Stream {
                // The packed id also says how a layout wrote it.
                seed = xxh3_64_with_seed(&Message::read(bytes).id.to_bits().to_le_bytes(), seed);
                bytes = &bytes[ID_SIZE..];
            }
            digest = digest.wrapping_add(xxh3_128_with_seed(bytes, seed));
            Ok(())
        },
    )?;
    Ok(digest)
}
