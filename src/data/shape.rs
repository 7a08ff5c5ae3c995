//! What encoders and the memory model need to know about a key before they see its entries.

use crate::data::messages::Messages;
use crate::data::packing::{Scores, ziplist_size, ziplist_size_of_string};
use crate::data::value::Entry;
use crate::data::value::ValueType;
use crate::format::intset;
use crate::format::listpack::{self, Element};
use crate::format::stream::Message;

/// Totals over the fields, or over the values, of one key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Strings {
    pub bytes: u64,
    /// Bytes that they take as listpack elements.
    pub packed: u64,
    /// Bytes that they take in a ziplist, as [`ziplist_size`] counts them.
    pub zipped: u64,
    /// How many are canonical integers.
    pub integers: u64,
    /// `u32::MAX` if there are none.
    pub shortest: u32,
    pub longest: u32,
    /// The intset width of the widest integer among them; zero if there is none.
    pub integer_width: u8,
}

impl Strings {
    pub const NONE: Self =
        Self { bytes: 0, packed: 0, zipped: 0, integers: 0, shortest: u32::MAX, longest: 0, integer_width: 0 };

    #[inline(always)]
    pub fn add(&mut self, string: &[u8]) {
        let element = Element::of(string);
        self.bytes += string.len() as u64;
        self.packed += element.size() as u64;
        self.zipped += ziplist_size(element);
        self.shortest = self.shortest.min(string.len() as u32);
        self.longest = self.longest.max(string.len() as u32);
        if let Element::Integer(value) = element {
            self.integers += 1;
            self.integer_width = self.integer_width.max(intset::width(value));
        }
    }

    /// The totals of one string of `len` bytes that is no integer.
    pub fn of_text(len: usize) -> Self {
        let (packed, zipped) = (listpack::size_of_string(len) as u64, ziplist_size_of_string(len as u64));
        Self { bytes: len as u64, packed, zipped, shortest: len as u32, longest: len as u32, ..Self::NONE }
    }

    /// The totals of `to` strings like these `from`.
    fn resized(self, from: u64, to: u64) -> Self {
        let scale = |total| scale(total, from, to);
        // A few strings among integers stay, since one is enough to rule out an intset.
        let integers = scale(self.integers).min(to.saturating_sub(u64::from(self.integers < from)));
        Self { bytes: scale(self.bytes), packed: scale(self.packed), zipped: scale(self.zipped), integers, ..self }
    }

    fn merge(&mut self, other: &Self) {
        self.bytes += other.bytes;
        self.packed += other.packed;
        self.zipped += other.zipped;
        self.integers += other.integers;
        self.shortest = self.shortest.min(other.shortest);
        self.longest = self.longest.max(other.longest);
        self.integer_width = self.integer_width.max(other.integer_width);
    }
}

fn scale(total: u64, from: u64, to: u64) -> u64 {
    (total as f64 / from as f64 * to as f64).round() as u64
}

/// The size and make-up of one key's distinct entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Shape {
    pub value_type: ValueType,
    /// Fields, members, elements, messages or bits written; 1 for a string or HyperLogLog.
    pub entries: u64,
    /// Fields of hashes and streams, and members of sets and sorted sets.
    pub fields: Strings,
    /// Their values, list elements, and a string's bytes. For a bitmap, only `bytes` is set: its length.
    pub values: Strings,
    /// Zero unless this is a sorted set.
    pub scores: Scores,
    /// Only of a stream.
    pub messages: Option<Messages>,
}

impl Shape {
    #[inline(always)]
    pub fn new(value_type: ValueType) -> Self {
        Self {
            value_type,
            entries: 0,
            fields: Strings::NONE,
            values: Strings::NONE,
            scores: Scores::default(),
            messages: None,
        }
    }

    #[inline(always)]
    pub fn add(&mut self, entry: Entry<'_>) {
        self.entries += 1;
        if matches!(self.value_type, ValueType::Hash | ValueType::Set | ValueType::Zset) {
            self.fields.add(entry.field);
        }
        match self.value_type {
            ValueType::String | ValueType::Hash | ValueType::List | ValueType::HyperLogLog => {
                self.values.add(entry.value)
            }
            ValueType::Stream => self.add_message(Message::read(entry.value)),
            ValueType::Bitmap => self.values.bytes = self.values.bytes.max(u64::from(entry.bit().0) / 8 + 1),
            ValueType::Zset => self.scores.merge(&Scores::of(entry.score())),
            ValueType::Set => {}
        }
    }

    #[inline(never)]
    fn add_message(&mut self, message: Message<'_>) {
        self.messages = Some(Messages::of(message).with(self.messages));
        for (field, value) in message.fields() {
            self.fields.add(field);
            self.values.add(value);
        }
    }

    /// Adds another part of the same key, which shares no entry with this one.
    pub fn merge(&mut self, other: &Self) {
        self.entries += other.entries;
        self.fields.merge(&other.fields);
        self.scores.merge(&other.scores);
        if let Some(messages) = other.messages {
            self.messages = Some(messages.with(self.messages));
        }
        if self.value_type == ValueType::Bitmap {
            self.values.bytes = self.values.bytes.max(other.values.bytes);
        } else {
            self.values.merge(&other.values);
        }
    }

    /// A key with `entries` entries like this one's. A bitmap keeps its length.
    pub fn resized(&self, entries: u64) -> Self {
        let resize = |strings: Strings| strings.resized(self.entries, entries);
        let values = if self.value_type == ValueType::Bitmap { self.values } else { resize(self.values) };
        let scores = self.scores.map(|total| scale(total, self.entries, entries));
        Self { entries, fields: resize(self.fields), values, scores, ..*self }
    }

    /// Bytes in one listpack of all the fields and values.
    #[inline(always)]
    pub fn listpack_size(&self) -> u64 {
        listpack::OVERHEAD + self.fields.packed + self.values.packed
    }
}
