//! One bit for each entry of a key.

use crate::base::error::Result;
use crate::data::key::Key;
use crate::data::value::Entry;

/// Entries are known by their place in the order in which their key gives them.
#[derive(Default)]
pub struct Marks(Vec<u64>);

impl Marks {
    /// Leaves none of so many entries marked.
    pub fn reset(&mut self, entries: u64) {
        self.0.clear();
        self.0.resize(entries.div_ceil(64) as usize, 0);
    }

    #[inline(always)]
    pub fn mark(&mut self, place: u64) {
        self.0[(place / 64) as usize] |= 1 << (place % 64);
    }

    #[inline(always)]
    pub fn has(&self, place: u64) -> bool {
        self.0[(place / 64) as usize] >> (place % 64) & 1 == 1
    }
}

/// Calls `each` for the entries of `key` whose places are `wanted`.
#[inline(always)]
pub fn each_at(
    key: &Key<'_>,
    wanted: impl Fn(u64) -> bool,
    mut each: impl FnMut(Entry<'_>) -> Result<()>,
) -> Result<()> {
    let mut places = 0..;
    key.each(|entry| if places.next().is_some_and(&wanted) { each(entry) } else { Ok(()) })
}
