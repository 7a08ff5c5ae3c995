//! Listpacks: the compact form of small hashes and sets, and the nodes of streams.
//!
//! ```text
//! | total bytes: u32 | element count: u16 | element... | 0xFF |        little-endian
//!
//! element = head, then its length backwards
//!   0xxxxxxx                  integer 0..=127
//!   10xxxxxx bytes            string of up to 63 bytes
//!   110xxxxx xxxxxxxx         13-bit integer
//!   1110xxxx xxxxxxxx bytes   string of up to 4,095 bytes
//!   0xF0 u32 bytes            longer string
//!   0xF1 i16, 0xF2 i24, 0xF3 i32, 0xF4 i64
//! ```

use super::integer;
use crate::base::copy::{Buffer, PADDING, copy};
use byteorder::{BigEndian, ByteOrder, LittleEndian};

/// Bytes in an empty listpack.
pub const OVERHEAD: u64 = 7;
/// A server never lets a listpack grow past this, whatever its thresholds.
pub const MAX_SIZE: u64 = 1 << 30;
/// The longest string that every server frames alike. The next one needs a back-length of 16,383,
/// which older servers write in three bytes and Redis 8.8 in two, and each refuses the other's.
pub const MAX_PORTABLE_STRING: u32 = 16_377;

pub const END: u8 = 0xff;
const STRING_6: u8 = 0x80;
const INTEGER_13: u16 = 0xc000;
const STRING_12: u16 = 0xe000;
const STRING_32: u8 = 0xf0;

/// How a server writes a back-length whose bits are all ones, from 16,383 on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BackLengths {
    Exact,
    /// After a zero byte.
    Padded,
}

/// A value as a listpack stores it. Sizing and writing both start here, so they cannot disagree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element<'a> {
    Integer(i64),
    String(&'a [u8]),
}

impl<'a> Element<'a> {
    #[inline(always)]
    pub fn of(bytes: &'a [u8]) -> Self {
        integer::canonical(bytes).map_or(Self::String(bytes), Self::Integer)
    }

    /// Bytes before the back-length.
    #[inline(always)]
    fn forward_size(self) -> usize {
        static INTEGERS: [u8; 65] = integer::sizes_by_bits(&[(12, 2), (15, 3), (23, 4), (31, 5), (63, 9)]);
        match self {
            Self::Integer(value) => usize::from(INTEGERS[integer::bits(value)]) - usize::from((value as u64) < 128),
            Self::String(bytes) => forward_size_of_string(bytes.len()),
        }
    }

    /// Bytes that the element takes.
    #[inline(always)]
    pub fn size(self) -> usize {
        let forward = self.forward_size();
        forward + back_length_size(forward)
    }

    /// Whether it is the same under both kinds of [`BackLengths`].
    #[inline(always)]
    pub fn is_portable(self) -> bool {
        !matches!(self, Self::String(_) if matches!(self.forward_size(), 0x3fff | 0x1f_ffff | 0xfff_ffff))
    }

    /// Bytes that [`put`](Self::put) appends.
    #[inline(always)]
    pub fn size_with(self, back_lengths: BackLengths) -> u64 {
        self.size() as u64 + u64::from(!self.is_portable() && back_lengths == BackLengths::Padded)
    }

    /// Appends the element to a listpack whose size is not known yet.
    #[inline(always)]
    pub fn put(self, out: &mut Buffer, back_lengths: BackLengths) {
        let start = out.len();
        self.write(out.extend_padded(self.size()));
        if !self.is_portable() && back_lengths == BackLengths::Padded {
            out[start + self.forward_size()] = 0;
            out.put_byte(0xff);
        }
    }

    /// Writes the element at the start of `to`, and returns the rest, which it may have spoilt.
    #[inline(always)]
    fn write(self, to: &mut [u8]) -> &mut [u8] {
        match self {
            Self::Integer(small @ 0..128) => {
                to[..2].copy_from_slice(&[small as u8, 1]);
                &mut to[2..]
            }
            Self::Integer(value) => {
                let (forward, short) = (self.forward_size(), INTEGER_13 | value as u16 & 0x1fff);
                let tag = if forward == 9 { 0xf4 } else { 0xee + forward as u8 };
                let (first, rest) = if forward == 2 { ((short >> 8) as u8, value & 0xff) } else { (tag, value) };
                to[0] = first;
                to[1..9].copy_from_slice(&rest.to_le_bytes());
                to[forward] = forward as u8;
                &mut to[forward + 1..]
            }
            Self::String(bytes) if bytes.len() < 64 => {
                let (element, rest) = to.split_at_mut(bytes.len() + 2);
                element[0] = STRING_6 | bytes.len() as u8;
                copy(&mut element[1..], bytes);
                element[bytes.len() + 1] = bytes.len() as u8 + 1;
                rest
            }
            Self::String(bytes) => {
                let (element, rest) = to.split_at_mut(self.size());
                write_long(bytes, element, self.forward_size());
                rest
            }
        }
    }
}

#[inline(always)]
fn forward_size_of_string(len: usize) -> usize {
    match len {
        ..64 => 1 + len,
        64..4096 => 2 + len,
        _ => 5 + len,
    }
}

/// Bytes that a string of `len` bytes takes as an element.
pub fn size_of_string(len: usize) -> usize {
    forward_size_of_string(len) + back_length_size(forward_size_of_string(len))
}

fn write_long(string: &[u8], to: &mut [u8], forward: usize) {
    let (to, back_length) = to.split_at_mut(forward);
    if string.len() < 4096 {
        BigEndian::write_u16(to, STRING_12 | string.len() as u16);
    } else {
        to[0] = STRING_32;
        LittleEndian::write_u32(&mut to[1..], string.len() as u32);
    }
    copy(&mut to[forward - string.len()..], string);
    // Most significant bits first; all but the first byte have the top bit set.
    for (index, byte) in back_length.iter_mut().rev().enumerate() {
        *byte = (forward >> (7 * index)) as u8 | 0x80;
    }
    back_length[0] &= 0x7f;
}

/// Seven bits to a byte. See [`MAX_PORTABLE_STRING`] for where servers disagree.
#[inline(always)]
pub fn back_length_size(forward: usize) -> usize {
    match forward {
        0..128 => 1,
        _ => forward.ilog2() as usize / 7 + 1,
    }
}

/// Appends the bytes before the first element.
#[inline(always)]
pub fn write_header(out: &mut Buffer, size: u64, elements: u64) {
    let header = out.extend(OVERHEAD as usize - 1);
    LittleEndian::write_u32(header, size as u32);
    // The largest count stands for "unknown".
    LittleEndian::write_u16(&mut header[4..], elements.min(u16::MAX.into()) as u16);
}

/// Fills in a listpack whose size is known.
pub struct Builder<'a> {
    /// Room for the elements still to come, the end, and padding.
    rest: &'a mut [u8],
}

impl<'a> Builder<'a> {
    /// Appends one of `size` bytes to `out`.
    #[inline(always)]
    pub fn new(out: &'a mut Buffer, size: usize, elements: u64) -> Self {
        write_header(out, size as u64, elements);
        Self { rest: out.extend_padded(size - (OVERHEAD as usize - 1)) }
    }

    #[inline(always)]
    pub fn push(&mut self, element: Element<'_>) {
        self.rest = element.write(std::mem::take(&mut self.rest));
    }

    #[inline(always)]
    pub fn finish(self) {
        assert!(self.rest.len() == 1 + PADDING, "a listpack is not as long as its header says");
        self.rest[0] = END;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(element: Element<'_>) -> Vec<u8> {
        let mut out = vec![0; element.size() + PADDING];
        assert_eq!(element.write(&mut out).len(), PADDING);
        out.truncate(element.size());
        out
    }

    #[test]
    fn integers_take_the_narrowest_form() {
        assert_eq!(written(Element::of(b"127")), [127, 1]);
        assert_eq!(written(Element::of(b"128")), [0xc0, 128, 2]);
        assert_eq!(written(Element::of(b"-1")), [0xdf, 0xff, 2]);
        assert_eq!(written(Element::of(b"4096")), [0xf1, 0, 0x10, 3]);
        assert_eq!(written(Element::of(b"-32769")), [0xf2, 0xff, 0x7f, 0xff, 4]);
        assert_eq!(written(Element::of(b"8388608")), [0xf3, 0, 0, 0x80, 0, 5]);
        assert_eq!(written(Element::of(b"2147483648")), [0xf4, 0, 0, 0, 0x80, 0, 0, 0, 0, 9]);
        assert_eq!(written(Element::of(b"007")), [0x83, b'0', b'0', b'7', 4]);
    }

    #[test]
    fn the_back_length_grows_at_128() {
        assert!(written(Element::String(&[b'x'; 16_377])).ends_with(&[b'x', 0x7f, 0xfe]));
        assert!(written(Element::String(&[b'x'; 125])).ends_with(&[b'x', 127]));
        assert!(written(Element::String(&[b'x'; 126])).ends_with(&[b'x', 1, 0x80]));
    }
}
