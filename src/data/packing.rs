//! The sizes of what servers pack for themselves while loading: ziplists, and the scores of sorted sets.

use crate::format::integer;
use crate::format::listpack::Element;

/// Bytes in an empty ziplist.
pub const ZIPLIST_OVERHEAD: u64 = 11;
/// An entry opens with the size of the one before it, which takes four more bytes after a long one.
const WIDE_LINK: u64 = 4;
/// The shortest string whose entry is long in that sense.
const LONG_STRING: u64 = 251;

/// Bytes that an element adds to a ziplist, with those that it adds to its successor.
#[inline(always)]
pub fn ziplist_size(element: Element<'_>) -> u64 {
    static INTEGERS: [u8; 65] = integer::sizes_by_bits(&[(7, 3), (15, 4), (23, 5), (31, 6), (63, 10)]);
    match element {
        // Up to 12 is held in the byte that gives the type.
        Element::Integer(value) => u64::from(INTEGERS[integer::bits(value)]) - u64::from(value as u64 <= 12),
        Element::String(bytes) => ziplist_size_of_string(bytes.len() as u64),
    }
}

#[inline(always)]
pub fn ziplist_size_of_string(len: u64) -> u64 {
    match len {
        0..64 => len + 2,
        64..16_384 => len + 3 + successor_share(len),
        _ => len + 6 + WIDE_LINK,
    }
}

/// The part of [`ziplist_size`] that a string of `len` bytes does not take when it comes last.
#[inline(always)]
pub fn successor_share(len: u64) -> u64 {
    if len >= LONG_STRING { WIDE_LINK } else { 0 }
}

/// Bytes that scores take in a packed sorted set, where all but whole numbers are text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Scores {
    /// In a listpack, with the fewest digits that read back the same.
    pub packed: u64,
    /// In a listpack, as `%.17g` prints them.
    pub padded: u64,
    /// In a ziplist, as `%.17g` prints them.
    pub zipped: u64,
}

impl Scores {
    pub fn of(score: f64) -> Self {
        let framed = |len: u32| u64::from(len) + 2 + u64::from(score < 0.0);
        if score.is_infinite() {
            return Self { packed: framed(3), padded: framed(3), zipped: framed(3) };
        }
        let whole = Element::Integer(score as i64);
        let as_integer = Self { packed: whole.size() as u64, padded: whole.size() as u64, zipped: ziplist_size(whole) };
        let is_whole = score as i64 as f64 == score && score.abs() <= (1u64 << 62) as f64;
        if is_whole && score.abs() < 1e17 {
            return as_integer;
        }
        let [shortest, full] = Decimal::of_ordinary(score.abs()).unwrap_or_else(|| Decimal::of_any(score.abs()));
        let zipped = framed(full.printf_len());
        if is_whole {
            Self { zipped, ..as_integer }
        } else if shortest.is_printed_plain() && (1e17..i64::MAX as f64).contains(&score.abs()) {
            // The server prints it as digits alone, which the listpack reads back as an integer.
            Self { packed: as_integer.packed, padded: zipped, zipped }
        } else {
            Self { packed: framed(shortest.shortest_len()), padded: zipped, zipped }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.packed += other.packed;
        self.padded += other.padded;
        self.zipped += other.zipped;
    }

    pub fn map(self, each: impl Fn(u64) -> u64) -> Self {
        Self { packed: each(self.packed), padded: each(self.padded), zipped: each(self.zipped) }
    }
}

/// A positive number in scientific notation, without trailing zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Decimal {
    digits: u32,
    exponent: i32,
}

impl Decimal {
    /// The shortest form that reads back the same, and the form rounded to 17 digits.
    fn of_any(number: f64) -> [Self; 2] {
        [format!("{number:e}"), format!("{number:.16e}")].map(|text| {
            let (mantissa, exponent) = text.split_once('e').expect("an exponent");
            let digits = mantissa.replace('.', "").trim_end_matches('0').len() as u32;
            Self { digits, exponent: exponent.parse().expect("a whole exponent") }
        })
    }

    /// The same without printing, which would double the time of a build, where 128 bits suffice.
    fn of_ordinary(number: f64) -> Option<[Self; 2]> {
        if !(1e-5..1e15).contains(&number) {
            return None;
        }
        let bits = number.to_bits();
        let (mantissa, shift) = (u128::from(bits & ((1 << 52) - 1) | 1 << 52), 1075 - (bits >> 52) as u32);
        let exponent = ((mantissa * 100_000) >> shift).ilog10() as i32 - 5;
        // The number at that many digits, and whether that is nearer to it than to its neighbours.
        let rounded = |digits: i32| {
            let scale = 10u128.pow((digits - 1 - exponent) as u32);
            let exact = mantissa * scale;
            let nearest = (exact + (1 << (shift - 1)) - 1 + (exact >> shift & 1)) >> shift;
            (nearest as u64, 2 * exact.abs_diff(nearest << shift) < scale)
        };
        let trimmed = |mut digits: u64| {
            for power in [100_000_000, 100_000_000, 10_000, 100, 10] {
                digits = if digits.is_multiple_of(power) { digits / power } else { digits };
            }
            Self { digits: digits.ilog10() + 1, exponent }
        };
        let full = rounded(17).0;
        let shortest = [15, 16].into_iter().map(rounded).find(|form| form.1).map_or(full, |form| form.0);
        Some([trimmed(shortest), trimmed(full)])
    }

    fn printf_len(self) -> u32 {
        if (-4..17).contains(&self.exponent) { self.plain_len() } else { self.scientific_len(2) }
    }

    /// Whether servers from Redis 7.2 on print it without an exponent.
    fn is_printed_plain(self) -> bool {
        match self.exponent + 1 - self.digits as i32 {
            zeros @ 0.. => zeros < 8,
            places => places > -7 || self.exponent.abs() < 4,
        }
    }

    fn shortest_len(self) -> u32 {
        if self.is_printed_plain() { self.plain_len() } else { self.scientific_len(1) }
    }

    fn plain_len(self) -> u32 {
        let places = (self.digits as i32 - 1 - self.exponent).max(0) as u32;
        self.exponent.max(0) as u32 + 1 + if places > 0 { 1 + places } else { 0 }
    }

    fn scientific_len(self, exponent_digits: u32) -> u32 {
        let exponent = self.exponent.unsigned_abs().max(1).ilog10() + 1;
        self.digits + u32::from(self.digits > 1) + "e+".len() as u32 + exponent.max(exponent_digits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use xxhash_rust::xxh3::xxh3_64;

    #[test]
    fn scores_are_as_long_as_servers_print_them() {
        let cases = [
            (0.1, "0.1", "0.10000000000000001"),
            (-4.5, "-4.5", "-4.5"),
            (0.000_012, "0.000012", "1.2e-05"),
            (1.5e-7, "1.5e-7", "1.4999999999999999e-07"),
            (5_123_456_789_012_345_678.0, "5123456789012346000", "5.1234567890123459e+18"),
            (-5e18, "-5e+18", "-5e+18"),
            (i64::MAX as f64, "9223372036854776000", "9.2233720368547758e+18"),
            (1e30, "1e+30", "1e+30"),
            (12_345.678_901_234, "1.2345678901234e+4", "12345.678901234"),
            (f64::NEG_INFINITY, "-inf", "-inf"),
        ];
        for (score, short, long) in cases {
            let [packed, padded] = [short, long].map(|text| Element::of(text.as_bytes()).size() as u64);
            assert_eq!(Scores::of(score), Scores { packed, padded, zipped: padded }, "{score}");
        }
        assert_eq!(Scores::of(100.0), Scores { packed: 2, padded: 2, zipped: 3 });
    }

    #[test]
    fn arithmetic_counts_the_digits_that_printing_gives() {
        for seed in 0..50_000u64 {
            let random = xxh3_64(&seed.to_le_bytes());
            let digits = 1 + random % 10u64.pow(1 + seed as u32 % 18);
            let exponent = (random >> 56) as i32 % 19 - 5 - digits.ilog10() as i32;
            let number: f64 = format!("{digits}e{exponent}").parse().unwrap();
            assert_eq!(Decimal::of_ordinary(number), Some(Decimal::of_any(number)), "{number}");
        }
    }
}
