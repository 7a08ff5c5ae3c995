//! Finding separators 64 bytes at a time.

use crate::base::copy::prefetch;

/// How far ahead of the scan the input is fetched: a page.
const AHEAD: usize = 4096;

/// The positions of any of four bytes in a buffer, in order.
pub struct Separators<'a> {
    data: &'a [u8],
    needles: [u8; 4],
    /// Boxed so that the other fields can live in registers.
    masks: Box<[u64; WINDOW]>,
    /// Index in `masks` of the next block.
    next: usize,
    /// Start of the block that `mask` is from.
    base: usize,
    mask: u64,
    /// Whether every byte that has been looked at is ASCII, which comes almost free here.
    pub all_ascii: bool,
}

/// Blocks that are classified in one call, which pays for choosing the instructions at run time.
const WINDOW: usize = 32;

impl<'a> Separators<'a> {
    pub fn new(data: &'a [u8], needles: [u8; 4]) -> Self {
        Self {
            data,
            needles,
            masks: Box::new([0; WINDOW]),
            next: WINDOW,
            base: 0usize.wrapping_sub(64),
            mask: 0,
            all_ascii: true,
        }
    }

    /// Goes on from `at`.
    #[inline(always)]
    pub fn seek(&mut self, at: usize) {
        (self.next, self.base, self.mask) = (WINDOW, at.wrapping_sub(64), 0);
    }
}

impl Iterator for Separators<'_> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.mask == 0 {
            self.base = self.base.wrapping_add(64);
            if self.base >= self.data.len() {
                return None;
            }
            if self.next == WINDOW {
                self.all_ascii &= classify(&self.data[self.base..], self.needles, &mut self.masks);
                self.next = 0;
            }
            self.mask = self.masks[self.next % WINDOW];
            self.next += 1;
        }
        let at = self.base + self.mask.trailing_zeros() as usize;
        self.mask &= self.mask - 1;
        Some(at)
    }
}

/// Sets one bit for each byte at the start of `data` that is a needle, and says whether all are ASCII.
#[inline(never)]
fn classify(data: &[u8], needles: [u8; 4], masks: &mut [u64; WINDOW]) -> bool {
    #[cfg(target_arch = "x86_64")]
    if let Some(window) = data.first_chunk()
        && is_x86_feature_detected!("avx2")
    {
        // SAFETY: the processor has AVX2, as just checked.
        return unsafe { classify_avx2(window, needles, masks) };
    }
    for (mask, block) in masks.iter_mut().zip(data.chunks(64)) {
        // Compilers vectorise the comparison; one multiplication then gathers eight results.
        let mut hits = [0u8; 64];
        hits.iter_mut()
            .zip(block)
            .for_each(|(hit, byte)| *hit = needles.iter().fold(0, |any, needle| any | u8::from(needle == byte)));
        let bits = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        *mask = hits.as_chunks().0.iter().rev().fold(0, |mask, eight| mask << 8 | bits(eight));
    }
    data[..data.len().min(64 * WINDOW)].is_ascii()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn classify_avx2(window: &[u8; 64 * WINDOW], needles: [u8; 4], masks: &mut [u64; WINDOW]) -> bool {
    use std::arch::x86_64::*;
    let [a, b, c, d] = needles;
    let [a, b, c, d] =
        [_mm256_set1_epi8(a as i8), _mm256_set1_epi8(b as i8), _mm256_set1_epi8(c as i8), _mm256_set1_epi8(d as i8)];
    let mut all = _mm256_setzero_si256();
    for (mask, block) in masks.iter_mut().zip(window.as_chunks::<64>().0) {
        prefetch(block, AHEAD);
        *mask = 0;
        for (index, half) in block.as_chunks::<32>().0.iter().enumerate() {
            // SAFETY: `half` is 32 readable bytes, and this load needs no alignment.
            let bytes = unsafe { _mm256_loadu_si256(half.as_ptr().cast()) };
            let first = _mm256_or_si256(_mm256_cmpeq_epi8(bytes, a), _mm256_cmpeq_epi8(bytes, b));
            let second = _mm256_or_si256(_mm256_cmpeq_epi8(bytes, c), _mm256_cmpeq_epi8(bytes, d));
            *mask |= u64::from(_mm256_movemask_epi8(_mm256_or_si256(first, second)) as u32) << (32 * index);
            all = _mm256_or_si256(all, bytes);
        }
    }
    _mm256_movemask_epi8(all) == 0
}

/// How many bytes after the first `period` are ASCII and repeat the separators `period` bytes before
/// them, in whole blocks. Control characters, spaces, quotes and `delimiter` count as separators.
#[inline(never)]
pub fn repeating(data: &[u8], period: usize, delimiter: u8) -> usize {
    #[inline(always)]
    fn compare(data: &[u8], period: usize, delimiter: u8) -> usize {
        const BLOCK: usize = 128;
        let differs = |a: u8, b: u8| (a != b) & ((a.min(b) <= b'"') | (a == delimiter) | (b == delimiter));
        let mut len = 0;
        for (earlier, later) in data.as_chunks::<BLOCK>().0.iter().zip(data[period..].as_chunks::<BLOCK>().0) {
            prefetch(later, AHEAD);
            let mut any = 0u8;
            for index in 0..BLOCK {
                any |= u8::from(differs(earlier[index], later[index])) | (later[index] & 0x80);
            }
            if any != 0 {
                break;
            }
            len += BLOCK;
        }
        len
    }
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn compare_avx2(data: &[u8], period: usize, delimiter: u8) -> usize {
            compare(data, period, delimiter)
        }
        // SAFETY: the processor has AVX2, as just checked.
        return unsafe { compare_avx2(data, period, delimiter) };
    }
    compare(data, period, delimiter)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_a_plain_search_finds() {
        let data: Vec<u8> = (0..5000u32).map(|n| (n.wrapping_mul(2_654_435_761) >> 27) as u8).collect();
        for len in [0, 1, 63, 64, 65, 2047, 2048, 2049, 5000] {
            let expected: Vec<_> = (0..len).filter(|&at| data[at] < 4).collect();
            assert_eq!(Separators::new(&data[..len], [0, 1, 2, 3]).collect::<Vec<_>>(), expected);
        }
    }
}
