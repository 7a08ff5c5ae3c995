//! Matching the entries of two hashes, sets or sorted sets, which may come in any order.

use super::changes::EntryCounts;
use super::marks::Marks;
use crate::base::error::Result;
use crate::data::extras::FieldExpiries;
use crate::data::key::Key;
use crate::data::value::ValueType;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed, xxh3_128, xxh3_128_with_seed};

/// What an entry takes in a table that has just doubled.
const TABLE_BYTES_PER_ENTRY: u64 = 80;

pub struct Matcher {
    /// For the hash of each old field, the hash of its value and its place.
    table: FxHashMap<u128, (u64, u64)>,
    entries_per_pass: u64,
    /// The old entries whose fields the new key has too.
    pub staying: Marks,
    /// The new entries that are added or changed.
    pub written: Marks,
}

impl Matcher {
    pub fn new(bytes: u64) -> Self {
        let (table, staying, written) = Default::default();
        Self { table, entries_per_pass: (bytes / TABLE_BYTES_PER_ENTRY).max(1), staying, written }
    }

    /// Both keys have one type. The marks are set only if they differ.
    pub fn compare(&mut self, old: &Key<'_>, new: &Key<'_>) -> Result<EntryCounts> {
        let size = |key: &Key<'_>| (key.shape.entries, key.shape.fields.bytes, key.shape.values.bytes);
        let mut counts = EntryCounts::default();
        if size(old) == size(new) && digest(old)? == digest(new)? {
            return Ok(EntryCounts { unchanged: old.shape.entries, ..counts });
        }
        self.staying.reset(old.shape.entries);
        self.written.reset(new.shape.entries);
        let passes = old.shape.entries.div_ceil(self.entries_per_pass).max(1);
        for pass in 0..passes {
            self.empty_table((old.shape.entries / passes) as usize);
            // Each pass takes one range of the fields' hashes.
            let is_due = |field: u128| (((field >> 64) * u128::from(passes)) >> 64) as u64 == pass;
            each_hashed(old, |place, field, value| {
                let field = xxh3_128(field);
                if is_due(field) {
                    self.table.insert(field, (value, place));
                }
            })?;
            each_hashed(new, |place, field, value| {
                let field = xxh3_128(field);
                if is_due(field) {
                    self.match_entry(place, field, value, &mut counts);
                }
            })?;
        }
        // A damaged dump may repeat a field, which then finds its partner twice.
        Ok(EntryCounts { removed: old.shape.entries.saturating_sub(counts.unchanged + counts.changed), ..counts })
    }

    #[inline(always)]
    fn match_entry(&mut self, place: u64, field: u128, value: u64, counts: &mut EntryCounts) {
        let Some(&(old_value, old_place)) = self.table.get(&field) else {
            counts.added += 1;
            return self.written.mark(place);
        };
        self.staying.mark(old_place);
        if old_value == value {
            counts.unchanged += 1;
        } else {
            counts.changed += 1;
            self.written.mark(place);
        }
    }

    /// Clearing takes as long as the table is large, so small keys do not inherit the table of a giant.
    fn empty_table(&mut self, entries: usize) {
        self.table.clear();
        self.table.shrink_to(4 * entries + 1024);
        self.table.reserve(entries);
    }
}

pub fn field_expiries<'a>(key: &Key<'a>) -> Option<FieldExpiries<'a>> {
    key.extras?.field_expiries
}

/// A sum, so that the order of the entries cannot show.
fn digest(key: &Key<'_>) -> Result<u128> {
    let mut sum = 0u128;
    each_hashed(key, |_, field, value| sum = sum.wrapping_add(xxh3_128_with_seed(field, value)))?;
    Ok(sum)
}

/// Calls `each` with every entry's place, its field, and a hash of its value or score and its expiry.
#[inline(always)]
fn each_hashed(key: &Key<'_>, mut each: impl FnMut(u64, &[u8], u64)) -> Result<()> {
    let mut place = 0;
    let mut give = |field: &[u8], value| {
        each(place, field, value);
        place += 1;
        Ok(())
    };
    if let Some(expiries) = field_expiries(key) {
        // The seed 0 gives the plain hash.
        return expiries
            .fields
            .each(&mut |entry, end| give(entry.field, xxh3_64_with_seed(entry.value, end.map_or(0, |end| end.0))));
    }
    let value_type = key.shape.value_type;
    key.each(
        #[inline(always)]
        |entry| match value_type {
            ValueType::Set => give(entry.field, 0),
            // Adding 0 turns -0 into 0, which some encodings do too.
            ValueType::Zset => give(entry.field, xxh3_64(&(entry.score() + 0.0).to_le_bytes())),
            _ => give(entry.field, xxh3_64(entry.value)),
        },
    )
}
