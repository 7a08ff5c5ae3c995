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

fn several_digits(text: &[u8]) -> Option<i64> {
    let (negative, digits) = match text {
        [b'-', b'0', ..] => return None,
        [b'-', digits @ ..] => (true, digits),
        digits => (false, digits),
    };
    if digits.len() > 19 {
        return None;
    }
    let magnitude = digits
        .iter()
        .try_fold(0u64, |sum, digit| digit.is_ascii_digit().then(|| sum * 10 + u64::from(digit - b'0')))?;
    if negative { 0i64.checked_sub_unsigned(magnitude) } else { magnitude.try_into().ok() }
}

#[cfg(test)]
mod tests {
    use super::*;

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
