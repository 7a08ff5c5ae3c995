//! The `frame` filter: a value in a form that shows where it ends, so that a row can be one string.
//!
//! A frame starts with a tag. Its top two bits choose an alphabet, and the other six are the value's length.
//! docs/layouts.md has the format, which stored data depends on. The generated code reads it.

use super::numbers;
use crate::base::copy::Buffer;

/// After plain bytes, which are number 0. A value that keeps to one of these takes four bits a character.
const ALPHABETS: [&[u8; 16]; 3] = [b"0123456789-.: TZ", b"0123456789abcdef", b"0123456789ABCDEF"];
/// In place of a length: the length follows, in four big-endian bytes.
const LONG: usize = 63;
/// Values of under two bytes stay plain, which leaves the other alphabets' lengths 0 and 1 free for these.
pub(super) const ABSENT: u8 = 0x40;
const FALSE: u8 = 0x80;
const TRUE: u8 = 0xc0;
const UUID: u8 = 1;

/// For each byte, one bit for each alphabet that has it.
const MEMBERSHIP: [u8; 256] = tables().0;
/// For each byte, its place in an alphabet that has it. All that do agree.
const DIGITS: [u8; 256] = tables().1;

const fn tables() -> ([u8; 256], [u8; 256]) {
    let (mut membership, mut digits, mut at) = ([0; 256], [0; 256], 0);
    while at < 16 * ALPHABETS.len() {
        let byte = ALPHABETS[at / 16][at % 16] as usize;
        membership[byte] |= 1 << (at / 16);
        digits[byte] = (at % 16) as u8;
        at += 1;
    }
    (membership, digits)
}

/// The number of the first alphabet that has all of `bytes`, or 0.
#[inline(always)]
fn alphabet<'a>(mut bytes: impl Iterator<Item = &'a u8>) -> u8 {
    let narrow = |so_far: u8, &byte: &u8| Some(so_far & MEMBERSHIP[usize::from(byte)]).filter(|&left| left != 0);
    bytes.try_fold(0b111, narrow).map_or(0, |left| left.trailing_zeros() as u8 + 1)
}

/// Appends the frame of `value`, which is shorter than 4 GiB.
#[inline(always)]
pub(super) fn put(value: &[u8], out: &mut Buffer) {
    match value {
        b"false" => return out.put_byte(FALSE),
        b"true" => return out.put_byte(TRUE),
        _ if value.len() == 36 && put_uuid(value, out) => return,
        _ => {}
    }
    let alphabet = if value.len() < 2 { 0 } else { alphabet(value.iter()) };
    out.put_byte(alphabet << 6 | value.len().min(LONG) as u8);
    if value.len() >= LONG {
        out.put(&(value.len() as u32).to_be_bytes());
    }
    if alphabet == 0 {
        return out.put(value);
    }
    let (digit, (pairs, odd)) = (|byte: u8| DIGITS[usize::from(byte)], value.as_chunks());
    let packed = out.extend(value.len().div_ceil(2));
    packed.iter_mut().zip(pairs).for_each(|(byte, &[high, low])| *byte = digit(high) << 4 | digit(low));
    if let [last] = *odd {
        packed[pairs.len()] = digit(last) << 4;
    }
}

/// Appends nothing unless `value` is a UUID with dashes, in one letter case.
fn put_uuid(value: &[u8], out: &mut Buffer) -> bool {
    let Some(bytes) = numbers::uuid(value) else { return false };
    let alphabet = alphabet(value.iter().filter(|&&byte| byte != b'-'));
    // Decimal digits alone are smaller as a UUID too, and count as lower case.
    if alphabet != 0 {
        out.put_byte(alphabet.max(2) << 6 | UUID);
        out.put(&bytes);
    }
    alphabet != 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_format_is_as_documented() {
        let long = [b'x'; 63];
        for (value, frame) in [
            (&b""[..], &b"\x00"[..]),
            (b"7", b"\x017"),
            (b"Ana", b"\x03Ana"),
            (b"007", b"\x43\x00\x70"),
            (b"-1.5", b"\x44\xa1\xb5"),
            (b"c4ca", b"\x84\xc4\xca"),
            (b"DE", b"\xc2\xde"),
            (b"De", b"\x02De"),
            (b"true", b"\xc0"),
            (b"false", b"\x80"),
            (
                b"00112233-4455-6677-8899-aabbccddeeff",
                b"\x81\x00\x11\x22\x33\x44\x55\x66\x77\x88\x99\xaa\xbb\xcc\xdd\xee\xff",
            ),
            (b"00112233-4455-6677-8899-aabbccddeefF", b"\x2400112233-4455-6677-8899-aabbccddeefF"),
            (&long, &[b"\x3f\0\0\0\x3f", &long[..]].concat()),
        ] {
            let mut out = Buffer::default();
            put(value, &mut out);
            assert_eq!(&out[..], frame, "{}", value.escape_ascii());
        }
    }
}
