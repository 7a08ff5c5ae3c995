//! jemalloc's size classes: steps of the quantum, then four classes to each doubling.

use crate::target::Allocator;

/// The class that the bundled jemalloc gives a request for `size` bytes.
#[inline(always)]
pub fn class(size: u64) -> u64 {
    let step = 1 << ((size.max(64) - 1).ilog2() - 2);
    (size + step - 1) & !(step - 1)
}

impl Allocator {
    /// The bytes that a request for `size` adds to `used_memory`.
    pub(super) fn grant(self, size: u64) -> u64 {
        match self {
            Self::Jemalloc16 if size > 8 => class(size).next_multiple_of(16),
            _ => class(size),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_of_both_builds() {
        let sizes = [1, 8, 9, 17, 33, 49, 64, 65, 128, 129, 257, 4097, 16_385, (1 << 20) + 1];
        let bundled = [8, 8, 16, 24, 40, 56, 64, 80, 128, 160, 320, 5120, 20_480, 5 << 18];
        let debian = [8, 8, 16, 32, 48, 64, 64, 80, 128, 160, 320, 5120, 20_480, 5 << 18];
        assert_eq!(sizes.map(|size| Allocator::Jemalloc.grant(size)), bundled);
        assert_eq!(sizes.map(|size| Allocator::Jemalloc16.grant(size)), debian);
    }
}
