//! Which strings a server may store as integers.

/// The value of `text` if printing that value gives `text` back: a signed 64-bit decimal with no
/// plus sign, leading zero or `-0`. Storing anything else as an integer would change the data.
#[inline(always)]
pub fn canonical(text: &[u8]) -> Option<i64> {
    match *text {
        [digit @ b'0'..=b'9'] => Some(i64::from(digit - b'0')),
        // Testing both ends at once keeps the branch predictable on digests, where one byte alone is
        // often a digit.
        [first, .., last] if (text.len() <= 20) & (matches!(first, b'1'..=b'9' | b'-') & last.is_ascii_digit()) => {
            several_digits(text)
        }
        _ => None,
    }
}

/// The bits that `value` needs besides its sign. Sizes are looked up by this, since comparing would be a
/// branch that random numbers defeat.
#[inline(always)]
pub fn bits(value: i64) -> usize {
    (i64::BITS - (value ^ value >> 63).leading_zeros()) as usize
}

/// For each number of [`bits`], the size of the first of `classes` that has room for so many.
pub const fn sizes_by_bits(classes: &[(usize, u8)]) -> [u8; 65] {
    let (mut sizes, mut bits, mut class) = ([0; 65], 0, 0);
    while bits < 64 {
        class += (bits > classes[class].0) as usize;
        sizes[bits] = classes[class].1;
        bits += 1;
    }
    sizes
}

#[inline(always)]
fn several_digits(text: &[u8]) -> Option<i64> {
    if text.len() <= 8 && text[0] != b'-' { eight_digits(text).map(|value| value as i64) } else { many_digits(text) }
}

/// The sign is dealt with by arithmetic, since that of a fingerprint is a branch that cannot be predicted.
fn many_digits(text: &[u8]) -> Option<i64> {
    let sign = u64::from(text[0] == b'-');
    let digits = &text[sign as usize..];
    if digits.len() > 19 || digits[0] == b'0' {
        return None;
    }
    let (head, eights) = digits.as_rchunks::<8>();
    let first = if head.is_empty() { 0 } else { eight_digits(head)? };
    let magnitude = eights.iter().try_fold(first, |sum, eight| Some(sum * 100_000_000 + eight_digits(eight)?))?;
    (magnitude <= i64::MAX as u64 + sign).then_some((magnitude ^ sign.wrapping_neg()).wrapping_add(sign) as i64)
}

/// The value of one to eight digits, worked out in one word without a loop.
#[inline(always)]
fn eight_digits(text: &[u8]) -> Option<u64> {
    const ONES: u64 = u64::MAX / 255;
    let (len, byte) = (text.len(), |at: usize| u64::from(text[at]) << (8 * at));
    let word = match (text.first_chunk(), text.last_chunk()) {
        (Some(first), Some(last)) => {
            u64::from(u32::from_le_bytes(*first)) | u64::from(u32::from_le_bytes(*last)) << (8 * (len - 4))
        }
        _ => byte(0) | byte(len / 2) | byte(len - 1),
    };
    // Each byte becomes its digit, after leading zeros. Adding 118 to anything over 9 sets its top bit.
    let digits = (word ^ (ONES * u64::from(b'0'))) << (64 - 8 * len);
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    ((digits.wrapping_add(118 * ONES) | digits) & ONES << 7 == 0).then_some(fours.wrapping_mul(10_000 << 32 | 1) >> 32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_standard_library_for_any_byte_in_any_place() {
        let digits = b"-9182736450918273645";
        for (start, end) in (1..=digits.len()).flat_map(|end| [(0, end), (1, end)]) {
            for (at, byte) in (0..end - start).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
                let mut text = digits[start..end].to_vec();
                text[at] = byte;
                let parsed = str::from_utf8(&text).ok().and_then(|text| text.parse::<i64>().ok());
                assert_eq!(canonical(&text), parsed.filter(|value| value.to_string().as_bytes() == text), "{text:?}");
            }
        }
    }

    #[test]
    fn only_what_prints_back_the_same_is_an_integer() {
        for value in [0, 7, -1, 10, -10, 12_345, i64::MAX, i64::MIN] {
            assert_eq!(canonical(value.to_string().as_bytes()), Some(value));
        }
        let lookalikes = ["", "-", "-0", "007", "00", "+1", " 1", "1 ", "1.0", "1e3", "--1", "-01", "1-1"];
        let too_large = ["9223372036854775808", "-9223372036854775809", "18446744073709551616", "99999999999999999999"];
        for text in lookalikes.into_iter().chain(too_large) {
            assert_eq!(canonical(text.as_bytes()), None, "{text}");
        }
    }
}
