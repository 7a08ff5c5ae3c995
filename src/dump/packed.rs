//! Reading the formats that hold many elements in one string. `format/` has the diagrams of listpacks and intsets.
//!
//! ```text
//! ziplist = | bytes: u32 | offset of the last: u32 | count: u16 | entry... | 0xFF |
//!   entry = size of the one before: u8, or 0xFE u32; then a string or an integer
//!     00xxxxxx, 01xxxxxx xxxxxxxx or 0x80 u32: the big-endian length of a string
//!     0xFE i8, 0xC0 i16, 0xF0 i24, 0xD0 i32, 0xE0 i64, or 0xF1 to 0xFD for 0 to 12
//!
//! zipmap  = | count: u8 | pair... | 0xFF |
//!   pair  = size, field, size, slack: u8, value, so many bytes of slack;    size = u8 below 254, or 0xFE u32
//! ```

use super::cursor::Cursor;
use super::fault::{Fault, Result};
use super::form::Packing;
use crate::format::integer::canonical;
use crate::format::listpack::{self, Element};

const END: u8 = 0xff;
const WIDE_SIZE: u8 = 0xfe;
const BROKEN: Fault = Fault::Damaged("a packed value does not add up");

/// The elements of one such string, in order.
pub struct Elements<'a> {
    packing: Packing,
    cursor: Cursor<'a>,
    read: u64,
    /// How many the header says that there are, if it does.
    stated: Option<u64>,
    /// Of an intset: the bytes in a member, and the latest member.
    pub width: u8,
    latest: i64,
}

impl<'a> Elements<'a> {
    #[inline(always)]
    pub fn new(packing: Packing, bytes: &'a [u8]) -> Result<Self> {
        let mut elements =
            Self { packing, cursor: Cursor::new(bytes, None), read: 0, stated: None, width: 0, latest: 0 };
        elements.read_header().map(|()| elements).map_err(|_| BROKEN)
    }

    #[inline(always)]
    fn read_header(&mut self) -> Result<()> {
        let (size, cursor) = (self.cursor.rest.len(), &mut self.cursor);
        if self.packing == Packing::Zipmap {
            return cursor.byte().map(drop);
        }
        let first = u32::from_le_bytes(cursor.array()?);
        if self.packing == Packing::Intset {
            (self.width, self.stated) = (first as u8, Some(u32::from_le_bytes(cursor.array()?).into()));
            return if matches!(first, 2 | 4 | 8) { Ok(()) } else { Err(BROKEN) };
        }
        if self.packing == Packing::Ziplist {
            cursor.array::<4>()?;
        }
        self.stated = Some(u16::from_le_bytes(cursor.array()?)).filter(|count| *count != u16::MAX).map(u64::from);
        if first as usize == size { Ok(()) } else { Err(BROKEN) }
    }

    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<Element<'a>>> {
        let is_at_end =
            if self.packing == Packing::Intset { self.cursor.rest.is_empty() } else { self.cursor.rest == [END] };
        if is_at_end {
            return if self.stated.is_none_or(|stated| stated == self.read) { Ok(None) } else { Err(BROKEN) };
        }
        let element = match self.packing {
            Packing::Listpack => in_listpack(&mut self.cursor),
            Packing::Intset => self.in_intset(),
            Packing::Ziplist => in_ziplist(&mut self.cursor),
            Packing::Zipmap => in_zipmap(&mut self.cursor, self.read % 2 == 1),
        };
        self.read += 1;
        element.map(Some).map_err(|_| BROKEN)
    }

    /// The next element, which has to be there.
    #[inline(always)]
    pub fn element(&mut self) -> Result<Element<'a>> {
        self.next()?.ok_or(BROKEN)
    }

    /// The next element, which has to be an integer.
    #[inline(always)]
    pub fn integer(&mut self) -> Result<i64> {
        integer_in(self.element()?)
    }

    #[inline(always)]
    fn in_intset(&mut self) -> Result<Element<'a>> {
        let member = match self.width {
            2 => i16::from_le_bytes(self.cursor.array()?).into(),
            4 => i32::from_le_bytes(self.cursor.array()?).into(),
            _ => i64::from_le_bytes(self.cursor.array()?),
        };
        let before = std::mem::replace(&mut self.latest, member);
        if self.read == 0 || before < member { Ok(Element::Integer(member)) } else { Err(BROKEN) }
    }
}

#[inline(always)]
pub fn integer_in(element: Element<'_>) -> Result<i64> {
    match element {
        Element::Integer(value) => Ok(value),
        Element::String(text) => canonical(text).ok_or(BROKEN),
    }
}

#[inline(always)]
fn signed_24([low, middle, high]: [u8; 3]) -> i64 {
    (i32::from_le_bytes([0, low, middle, high]) >> 8).into()
}

#[inline(always)]
fn in_listpack<'a>(cursor: &mut Cursor<'a>) -> Result<Element<'a>> {
    let (before, first) = (cursor.rest.len(), cursor.byte()?);
    let element = match first {
        0..0x80 => Element::Integer(first.into()),
        0x80..0xc0 => Element::String(cursor.take((first & 0x3f).into())?),
        0xc0..0xe0 => Element::Integer((i16::from_be_bytes([first, cursor.byte()?]) << 3 >> 3).into()),
        0xe0..0xf0 => {
            let len = u16::from_be_bytes([first & 0xf, cursor.byte()?]);
            Element::String(cursor.take(len.into())?)
        }
        0xf0 => {
            let len = u32::from_le_bytes(cursor.array()?);
            Element::String(cursor.take(len.into())?)
        }
        0xf1 => Element::Integer(i16::from_le_bytes(cursor.array()?).into()),
        0xf2 => Element::Integer(signed_24(cursor.array()?)),
        0xf3 => Element::Integer(i32::from_le_bytes(cursor.array()?).into()),
        0xf4 => Element::Integer(i64::from_le_bytes(cursor.array()?)),
        _ => return Err(BROKEN),
    };
    let forward = before - cursor.rest.len();
    // Either kind of back-length is read: the padded one starts with a zero, and the exact one never does.
    let size = listpack::back_length_size(forward) + usize::from(forward >= 0x3fff && cursor.rest.first() == Some(&0));
    let back_length = cursor.take(size as u64)?.iter().fold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f));
    if back_length == forward { Ok(element) } else { Err(BROKEN) }
}

#[inline]
fn in_ziplist<'a>(cursor: &mut Cursor<'a>) -> Result<Element<'a>> {
    size(cursor)?;
    let first = cursor.byte()?;
    let len = match first {
        0..0x40 => first.into(),
        0x40..0x80 => u16::from_be_bytes([first & 0x3f, cursor.byte()?]).into(),
        0x80 => u32::from_be_bytes(cursor.array()?),
        _ => {
            return Ok(Element::Integer(match first {
                0xfe => i8::from_le_bytes(cursor.array()?).into(),
                0xc0 => i16::from_le_bytes(cursor.array()?).into(),
                0xf0 => signed_24(cursor.array()?),
                0xd0 => i32::from_le_bytes(cursor.array()?).into(),
                0xe0 => i64::from_le_bytes(cursor.array()?),
                0xf1..=0xfd => (first - 0xf1).into(),
                _ => return Err(BROKEN),
            }));
        }
    };
    cursor.take(len.into()).map(Element::String)
}

fn in_zipmap<'a>(cursor: &mut Cursor<'a>, is_value: bool) -> Result<Element<'a>> {
    let (len, slack) = (size(cursor)?, if is_value { cursor.byte()? } else { 0 });
    let string = cursor.take(len.into())?;
    cursor.take(slack.into()).map(|_| Element::String(string))
}

/// A size as ziplists and zipmaps write it.
#[inline(always)]
fn size(cursor: &mut Cursor<'_>) -> Result<u32> {
    match cursor.byte()? {
        END => Err(BROKEN),
        WIDE_SIZE => cursor.array().map(u32::from_le_bytes),
        size => Ok(size.into()),
    }
}
