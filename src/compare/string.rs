//! Comparing two strings, either of which a layout may know as a bitmap or a HyperLogLog.

use super::changes::EntryCounts;
use super::comparison::ValueChange;
use crate::base::error::Result;
use crate::data::key::Key;
use crate::data::value::ValueType;
use crate::format::hyperloglog::registers;

pub fn compare(old: &Key<'_>, new: &Key<'_>) -> Result<(ValueChange, EntryCounts)> {
    let (mut is_same, mut counts) = (false, EntryCounts::default());
    with_bytes(old, |old| {
        if new.shape.value_type == ValueType::Bitmap {
            counts = compare_bits(old, new)?;
            is_same = !counts.differ() && old.len() as u64 == new.shape.values.bytes;
            return Ok(());
        }
        with_bytes(new, |new| {
            // A HyperLogLog has two encodings, and `PFCOUNT` writes its result into the string.
            is_same = old == new || registers(old).is_some_and(|old| Some(old) == registers(new));
            counts = EntryCounts { unchanged: is_same.into(), changed: (!is_same).into(), ..counts };
            Ok(())
        })
    })?;
    Ok((if is_same { ValueChange::Same } else { ValueChange::Whole }, counts))
}

/// Calls `take` once, with the string that a server stores.
fn with_bytes(key: &Key<'_>, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    if key.shape.value_type != ValueType::Bitmap {
        return key.each(|entry| take(entry.value));
    }
    let mut string = Vec::new();
    key.each_bitmap_block(|block| {
        string.extend(block);
        Ok(())
    })?;
    take(&string)
}

/// Counts the bits that are set.
fn compare_bits(old: &[u8], new: &Key<'_>) -> Result<EntryCounts> {
    let mut counts = EntryCounts::default();
    new.each(|entry| {
        let (offset, is_set) = entry.bit();
        let was_set = old.get(offset as usize / 8).is_some_and(|byte| byte >> (7 - offset % 8) & 1 == 1);
        counts.unchanged += u64::from(is_set && was_set);
        counts.added += u64::from(is_set && !was_set);
        Ok(())
    })?;
    let before: u64 = old.iter().map(|byte| u64::from(byte.count_ones())).sum();
    Ok(EntryCounts { removed: before - counts.unchanged, ..counts })
}
