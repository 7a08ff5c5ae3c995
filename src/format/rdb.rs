//! The framing of RDB files.
//!
//! ```text
//! | "REDIS" and 4 digits, or "VALKEY" and 3 | FUNCTION string... | database... | EOF | CRC-64 |
//!
//! database = SELECTDB n RESIZEDB keys expiring entry...
//! entry  = [EXPIRE_MS u64] type key value
//! length = 00xxxxxx | 01xxxxxx xxxxxxxx | 0x80 u32 | 0x81 u64       big-endian
//! string = length bytes | 0xC0 i8 | 0xC1 i16 | 0xC2 i32              little-endian
//! ```

use super::integer;
use crate::base::copy::Buffer;

pub const MAGIC_SIZE: usize = 9;
/// Valkey 9 left Redis's line of versions here, with a magic of its own.
pub const FIRST_VALKEY_VERSION: u16 = 80;

pub const FUNCTION: u8 = 0xf5;
pub const MODULE_AUX: u8 = 0xf7;
pub const RESIZEDB: u8 = 0xfb;
pub const EXPIRE_MS: u8 = 0xfc;
pub const SELECTDB: u8 = 0xfe;
/// Follows the last entry; the checksum covers it.
pub const EOF: u8 = 0xff;

const LENGTH_14: u16 = 0x4000;
const LENGTH_32: u8 = 0x80;
const LENGTH_64: u8 = 0x81;
const INTEGER_8: u8 = 0xc0;
const INTEGER_16: u8 = 0xc1;
const INTEGER_32: u8 = 0xc2;

/// The first version with listpack hashes.
pub const LISTPACK_HASH_VERSION: u16 = 10;
/// The first version with listpack sets.
pub const LISTPACK_SET_VERSION: u16 = 11;

/// How a value is laid out. The plain types are a count and then strings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Type {
    String = 0,
    List = 1,
    Set = 2,
    Hash = 4,
    /// Each member is followed by its score, a little-endian `f64`.
    Zset = 5,
    Module = 7,
    Intset = 11,
    ZiplistZset = 12,
    Stream = 15,
    ListpackHash = 16,
    ListpackZset = 17,
    Stream2 = 19,
    ListpackSet = 20,
    Stream3 = 21,
    /// Each field and value is followed by its expiry, or -1.
    ValkeyExpiringHash = 22,
    /// The earliest expiry comes first. Before each field is one more than its distance from that, or 0.
    ExpiringHash = 24,
    Stream4 = 26,
    Stream5 = 27,
    Array = 28,
}

impl Type {
    /// A stream in this version of its form.
    pub fn stream(version: u8) -> Self {
        match version {
            ..=1 => Self::Stream,
            2 => Self::Stream2,
            3 => Self::Stream3,
            4 => Self::Stream4,
            _ => Self::Stream5,
        }
    }

    /// The first RDB version that has it, or else the first that we write.
    pub fn first_version(self) -> u16 {
        match self {
            Self::ListpackHash | Self::ListpackZset | Self::Stream2 => LISTPACK_HASH_VERSION,
            Self::ListpackSet | Self::Stream3 => LISTPACK_SET_VERSION,
            Self::ExpiringHash => 12,
            Self::Stream4 => 13,
            Self::Stream5 | Self::Array => 14,
            Self::ValkeyExpiringHash => FIRST_VALKEY_VERSION,
            _ => 9,
        }
    }
}

pub fn magic(version: u16) -> String {
    if version < FIRST_VALKEY_VERSION { format!("REDIS{version:04}") } else { format!("VALKEY{version:03}") }
}

/// The bytes before a database's first entry. The counts are written at full width, so that a writer can leave
/// room for them and fill them in once it knows them.
///
/// The counts size the server's tables, so they must be exact: too low slows the load, and too high
/// wastes memory.
pub fn write_select(out: &mut Buffer, database: u32, keys: u64, expiring: u64) {
    out.put_byte(SELECTDB);
    write_length(out, database.into());
    out.put_byte(RESIZEDB);
    for count in [keys, expiring] {
        out.put_byte(LENGTH_64);
        out.put(&count.to_be_bytes());
    }
}

#[inline]
pub fn write_expiry(out: &mut Buffer, unix_millis: u64) {
    out.put_byte(EXPIRE_MS);
    out.put(&unix_millis.to_le_bytes());
}

#[inline(always)]
pub fn write_length(out: &mut Buffer, length: u64) {
    if length < 1 << 6 {
        out.put_byte(length as u8);
    } else if length < 1 << 14 {
        out.put(&(LENGTH_14 | length as u16).to_be_bytes());
    } else if let Ok(length) = u32::try_from(length) {
        out.put_byte(LENGTH_32);
        out.put(&length.to_be_bytes());
    } else {
        out.put_byte(LENGTH_64);
        out.put(&length.to_be_bytes());
    }
}

#[inline(always)]
pub fn write_string(out: &mut Buffer, bytes: &[u8]) {
    write_length(out, bytes.len() as u64);
    out.put(bytes);
}

/// Writes the value of a string key, as an integer where the server will keep it as one.
#[inline]
pub fn write_string_value(out: &mut Buffer, bytes: &[u8]) {
    let (value, tag, width) = match integer::canonical(bytes) {
        Some(value @ -0x80..0x80) => (value, INTEGER_8, 1),
        Some(value @ -0x8000..0x8000) => (value, INTEGER_16, 2),
        Some(value @ -0x8000_0000..0x8000_0000) => (value, INTEGER_32, 4),
        _ => return write_string(out, bytes),
    };
    out.put_byte(tag);
    out.put(&value.to_le_bytes()[..width]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_widen_at_their_boundaries() {
        let mut out = Buffer::default();
        for length in [63, 64, 16_383, 16_384, 1 << 32] {
            write_length(&mut out, length);
        }
        assert_eq!(*out, [63, 0x40, 64, 0x7f, 0xff, 0x80, 0, 0, 0x40, 0, 0x81, 0, 0, 0, 1, 0, 0, 0, 0]);
    }
}
