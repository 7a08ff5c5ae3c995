//! What the layout hands to grouping: one write to one key, packed for memory and spill files.
//!
//! ```text
//! | tag: u32 | key, field, value lengths: 3 x u8, or 3 x u32 if `wide` | key | field | value |
//!   bits 0-27 lane, bits 28-30 kind, bit 31 wide; all little-endian
//! ```
//!
//! Records carry no sequence number: their position is their order of arrival.

use crate::base::copy::copy;
use crate::data::column::Even;
use serde::{Deserialize, Serialize};

/// Bits in a lane, the number that places a key among shards and slots.
pub const LANE_BITS: u32 = 28;
pub const TAG_SIZE: usize = 4;
const WIDE: u32 = 1 << 31;
const NARROW_HEADER: usize = TAG_SIZE + 3;
const WIDE_HEADER: usize = TAG_SIZE + 3 * 4;

/// What a key holds, which decides what a record's field and value mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// No field; the value.
    String,
    /// The field and its value.
    Hash,
    /// The member as the field; no value.
    Set,
    /// The member as the field; the score as a little-endian `f64`.
    Zset,
    /// No field; the element as the value.
    List,
    /// The bit's offset as a big-endian `u32`; one byte, 0 or 1.
    Bitmap,
}

impl Kind {
    /// In order of their number in a record's tag.
    pub(crate) const ALL: [Kind; 6] = [Self::String, Self::Hash, Self::Set, Self::Zset, Self::List, Self::Bitmap];

    /// The command that writes this kind.
    pub(crate) fn command(self) -> &'static str {
        ["SET", "HSET", "SADD", "ZADD", "RPUSH", "SETBIT"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub lane: u32,
    pub kind: Kind,
    pub key: &'a [u8],
    pub field: &'a [u8],
    pub value: &'a [u8],
}

impl<'a> Record<'a> {
    #[inline(always)]
    fn is_wide(&self) -> bool {
        (self.key.len() | self.field.len() | self.value.len()) > 0xff
    }

    /// Bytes that the packed record takes.
    #[inline(always)]
    pub fn size(&self) -> usize {
        (if self.is_wide() { WIDE_HEADER } else { NARROW_HEADER })
            + self.key.len()
            + self.field.len()
            + self.value.len()
    }

    /// Packs the record into `to`, which is [`size`](Self::size) bytes long.
    #[inline(always)]
    pub fn write(&self, to: &mut [u8]) {
        let tag = self.lane | (self.kind as u32) << LANE_BITS;
        let lengths = [self.key.len(), self.field.len(), self.value.len()];
        let body = if self.is_wide() {
            let (header, body) = to.split_at_mut(WIDE_HEADER);
            let words = [tag | WIDE, lengths[0] as u32, lengths[1] as u32, lengths[2] as u32];
            header.copy_from_slice(words.map(u32::to_le_bytes).as_flattened());
            body
        } else {
            let (header, body) = to.split_at_mut(NARROW_HEADER);
            header[..4].copy_from_slice(&tag.to_le_bytes());
            header[4..].copy_from_slice(&lengths.map(|len| len as u8));
            body
        };
        let (key, body) = body.split_at_mut(lengths[0]);
        let (field, value) = body.split_at_mut(lengths[1]);
        copy(key, self.key);
        copy(field, self.field);
        copy(value, self.value);
    }

    /// The record at the start of `data`, and the bytes after it. Panics if it is not whole.
    #[inline(always)]
    pub fn read(data: &'a [u8]) -> (Self, &'a [u8]) {
        let header: &[u8; NARROW_HEADER] = data.first_chunk().expect("a whole record");
        let tag = u32::from_le_bytes([header[0], header[1], header[2], header[3]]);
        let (lengths, body) = if tag & WIDE == 0 {
            ([header[4], header[5], header[6]].map(usize::from), &data[NARROW_HEADER..])
        } else {
            let word = |at: usize| u32::from_le_bytes([data[at], data[at + 1], data[at + 2], data[at + 3]]) as usize;
            ([word(4), word(8), word(12)], &data[WIDE_HEADER..])
        };
        let (body, rest) = body.split_at(lengths[0] + lengths[1] + lengths[2]);
        let (key, body) = body.split_at(lengths[0]);
        let (field, value) = body.split_at(lengths[1]);
        let kind = Kind::ALL[((tag >> LANE_BITS & 7) as usize).min(Kind::ALL.len() - 1)];
        (Self { lane: tag & ((1 << LANE_BITS) - 1), kind, key, field, value }, rest)
    }

    /// Each record of `data`, with its offset.
    #[inline(always)]
    pub fn all(data: &'a [u8]) -> impl Iterator<Item = (usize, Record<'a>)> {
        let mut rest = data;
        std::iter::from_fn(
            #[inline(always)]
            move || {
                if rest.is_empty() {
                    return None;
                }
                let offset = data.len() - rest.len();
                let record;
                (record, rest) = Self::read(rest);
                Some((offset, record))
            },
        )
    }
}

/// The kind and lengths of a record. Where many records share a form, each is found and taken apart
/// by arithmetic, without reading its header.
#[derive(Clone, Copy)]
pub struct Form {
    pub kind: Kind,
    /// Of the key, the field and the value.
    lengths: [u8; 3],
}

impl Form {
    /// The form of the records of `data`, if there are some and all have the same narrow one.
    pub fn shared_by(data: &[u8]) -> Option<Self> {
        let (_, first) = Record::all(data).next().filter(|(_, first)| !first.is_wide())?;
        // The last byte of the tag, whose upper half is the kind and the wide bit, and the lengths.
        let outline =
            |record: &[u8]| u32::from_le_bytes([record[3], record[4], record[5], record[6]]) >> (LANE_BITS % 8);
        let records = data.chunks_exact(first.size());
        let is_shared = records.remainder().is_empty() && records.map(outline).all(|each| each == outline(data));
        is_shared.then_some(Self { kind: first.kind, lengths: [data[4], data[5], data[6]] })
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        NARROW_HEADER + self.lengths.map(usize::from).iter().sum::<usize>()
    }

    /// The record at the start of `data`, which has this form.
    #[inline(always)]
    pub fn read(self, data: &[u8]) -> Record<'_> {
        let [key, field, value] = self.lengths.map(usize::from);
        let (header, body) = data[..NARROW_HEADER + key + field + value].split_at(NARROW_HEADER);
        let lane = u32::from_le_bytes([header[0], header[1], header[2], header[3]]) & ((1 << LANE_BITS) - 1);
        Record { lane, kind: self.kind, key: &body[..key], field: &body[key..key + field], value: &body[key + field..] }
    }
}

/// One write for each row of a batch, all of one size.
#[derive(Clone, Copy)]
pub struct EvenWrites<'a> {
    pub kind: Kind,
    pub key: Even<'a>,
    pub field: Even<'a>,
    pub value: Even<'a>,
}

impl EvenWrites<'_> {
    /// Bytes in each packed record, if they have the narrow header that [`write`](Self::write) needs.
    pub fn size(&self) -> Option<usize> {
        let first = Record {
            lane: 0,
            kind: self.kind,
            key: self.key.get(0),
            field: self.field.get(0),
            value: self.value.get(0),
        };
        (!first.is_wide()).then(|| first.size())
    }

    /// Packs each row's record at `to[row * stride..]`, one column at a time.
    pub fn write(&self, lanes: &[u32], to: &mut [u8], stride: usize) {
        let columns = [self.key, self.field, self.value];
        let lengths = columns.iter().rev().fold(0, |lengths, column| lengths << 8 | column.width as u64);
        let shared = lengths << 32 | (self.kind as u64) << LANE_BITS;
        for (row, &lane) in lanes.iter().enumerate() {
            to[row * stride..][..NARROW_HEADER]
                .copy_from_slice(&(shared | u64::from(lane)).to_le_bytes()[..NARROW_HEADER]);
        }
        columns.iter().fold(NARROW_HEADER, |at, column| {
            column.copy_to(&mut to[at..], stride);
            at + column.width
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_read_back_on_both_sides_of_the_wide_header() {
        for (kind, len) in Kind::ALL.into_iter().zip([0, 1, 254, 255, 256, 70_000]) {
            let value = vec![7; len];
            let record = Record { lane: (1 << LANE_BITS) - 1, kind, key: b"key", field: b"f", value: &value };
            let mut packed = vec![0; record.size()];
            record.write(&mut packed);
            assert_eq!(Record::read(&packed), (record, &[][..]));
        }
    }
}
