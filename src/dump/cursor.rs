//! The numbers and strings that a dump is made of. Nothing here reads past the end, or allocates on a length's word.
//!
//! ```text
//! length = 00xxxxxx | 01xxxxxx xxxxxxxx | 0x80 u32 | 0x81 u64                           big-endian
//! string = length bytes | 0xC0 i8 | 0xC1 i16 | 0xC2 i32 | 0xC3 length length LZF        little-endian
//! ```

use super::fault::{Fault, Result};
use super::window::Window;
use crate::base::copy::Buffer;
use crate::format::listpack::Element;
use crate::format::lzf;

/// How much of a large value is read between releases of its pages.
pub const RELEASE_STEP: usize = 2 << 20;
pub const BAD_LZF: Fault = Fault::Damaged("a compressed string does not decompress");

pub struct Cursor<'a> {
    pub rest: &'a [u8],
    /// Where the bytes lie, and `rest` as it was when pages were last released.
    window: Option<&'a Window>,
    resident: &'a [u8],
}

/// A string as it was saved.
#[derive(Clone, Copy)]
pub enum Text<'a> {
    Element(Element<'a>),
    Compressed { packed: &'a [u8], len: usize },
}

impl<'a> Text<'a> {
    /// Its bytes, which are put in `room` unless they were saved as they are.
    #[inline(always)]
    pub fn bytes(self, room: &'a mut Buffer) -> Result<&'a [u8]> {
        match self {
            Self::Element(Element::String(bytes)) => return Ok(bytes),
            Self::Element(Element::Integer(value)) => {
                room.clear();
                room.put(itoa::Buffer::new().format(value).as_bytes());
            }
            Self::Compressed { packed, len } => lzf::decompress(packed, len, room).ok_or(BAD_LZF)?,
        }
        Ok(room)
    }

    pub fn to_vec(self) -> Result<Vec<u8>> {
        self.bytes(&mut Buffer::default()).map(<[u8]>::to_vec)
    }
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8], window: Option<&'a Window>) -> Self {
        Self { rest: bytes, window, resident: bytes }
    }

    #[inline(always)]
    pub fn take(&mut self, len: u64) -> Result<&'a [u8]> {
        let taken;
        (taken, self.rest) =
            usize::try_from(len).ok().and_then(|len| self.rest.split_at_checked(len)).ok_or(Fault::CutOff)?;
        Ok(taken)
    }

    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let taken;
        (taken, self.rest) = self.rest.split_first_chunk().ok_or(Fault::CutOff)?;
        Ok(*taken)
    }

    #[inline(always)]
    pub fn byte(&mut self) -> Result<u8> {
        self.array().map(|[byte]| byte)
    }

    /// A Unix time in milliseconds.
    #[inline(always)]
    pub fn millis(&mut self) -> Result<i64> {
        self.array().map(i64::from_le_bytes)
    }

    #[inline(always)]
    pub fn length(&mut self) -> Result<u64> {
        let first = self.byte()?;
        self.length_from(first)
    }

    #[inline(always)]
    fn length_from(&mut self, first: u8) -> Result<u64> {
        match first {
            0..0x40 => Ok(first.into()),
            0x40..0x80 => Ok(u16::from_be_bytes([first & 0x3f, self.byte()?]).into()),
            0x80 => Ok(u32::from_be_bytes(self.array()?).into()),
            0x81 => self.array().map(u64::from_be_bytes),
            _ => Err(Fault::Damaged("a length has no known form")),
        }
    }

    #[inline(always)]
    pub fn text(&mut self) -> Result<Text<'a>> {
        let integer = |value| Ok(Text::Element(Element::Integer(value)));
        match self.byte()? {
            0xc0 => integer(i8::from_le_bytes(self.array()?).into()),
            0xc1 => integer(i16::from_le_bytes(self.array()?).into()),
            0xc2 => integer(i32::from_le_bytes(self.array()?).into()),
            0xc3 => {
                let (packed, len) = (self.length()?, self.length()?);
                Ok(Text::Compressed { packed: self.take(packed)?, len: checked_len(len)? })
            }
            first => {
                let len = checked_len(self.length_from(first)?)?;
                Ok(Text::Element(Element::String(self.take(len as u64)?)))
            }
        }
    }

    /// Reads a count, and calls `each` so many times. `each` reads at least a byte, so a false count soon fails.
    #[inline(always)]
    pub fn repeat(&mut self, mut each: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        for _ in 0..self.length()? {
            each(self)?;
            self.release_behind();
        }
        Ok(())
    }

    /// As [`repeat`](Self::repeat), with the results.
    pub fn list<T>(&mut self, mut each: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        self.repeat(|cursor| each(cursor).map(|item| items.push(item))).map(|()| items)
    }

    /// Now and then, releases the pages that have been read.
    #[inline(always)]
    pub fn release_behind(&mut self) {
        if self.resident.len() - self.rest.len() > RELEASE_STEP {
            self.release();
        }
    }

    #[cold]
    fn release(&mut self) {
        self.window.inspect(|window| window.release(&self.resident[..self.resident.len() - self.rest.len()]));
        self.resident = self.rest;
    }
}

#[inline(always)]
fn checked_len(len: u64) -> Result<usize> {
    u32::try_from(len).map(|len| len as usize).map_err(|_| Fault::Damaged("a string is said to be 4 GiB or longer"))
}
