//! How each type of value is laid out in a dump.

use super::fault::{Fault, Result};
use crate::data::value::ValueType;

/// A format that holds many elements in one string.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    Listpack,
    Ziplist,
    Zipmap,
    Intset,
}

/// What follows a key's name. `n×` is a count and then so many.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    String,
    /// `n×` a string, a field and its value, or a member and an `f64`.
    Plain(ValueType),
    /// `n×` a member, a size byte and the score as text.
    TextScores,
    /// One string.
    Packed(ValueType, Packing),
    /// A list as `n×` a ziplist.
    Ziplists,
    /// A list as `n×` a kind, and a bare element (1) or a listpack (2).
    Nodes,
    /// Of this version, from 1 to 5.
    Stream(u8),
    /// A hash as `n×` a length for the expiry, a field and a value. The length is the moment itself or, if a time
    /// comes before all, one more than the distance from that. Zero is no expiry.
    ExpiriesFirst {
        has_base: bool,
    },
    /// A hash as `n×` a field, a value and a time, or -1.
    ExpiriesLast,
    /// A hash as one listpack of field, value and moment or 0, perhaps after a time that is only a hint.
    PackedExpiries {
        has_hint: bool,
    },
    /// A module's id and data.
    Module,
    Array,
}

impl Form {
    /// Redis and Valkey give the ids from 22 on different meanings.
    #[inline]
    pub fn of(id: u8, is_valkey: bool) -> Result<Self> {
        use {Packing::*, ValueType::*};
        Ok(match id {
            0 => Self::String,
            1 => Self::Plain(List),
            2 => Self::Plain(Set),
            3 => Self::TextScores,
            4 => Self::Plain(Hash),
            5 => Self::Plain(Zset),
            6 => return Err(Fault::Unsupported("a module's value from a release candidate of Redis 4.0")),
            7 => Self::Module,
            9 => Self::Packed(Hash, Zipmap),
            10 => Self::Packed(List, Ziplist),
            11 => Self::Packed(Set, Intset),
            12 => Self::Packed(Zset, Ziplist),
            13 => Self::Packed(Hash, Ziplist),
            14 => Self::Ziplists,
            15 => Self::Stream(1),
            16 => Self::Packed(Hash, Listpack),
            17 => Self::Packed(Zset, Listpack),
            18 => Self::Nodes,
            19 => Self::Stream(2),
            20 => Self::Packed(Set, Listpack),
            21 => Self::Stream(3),
            22 if is_valkey => Self::ExpiriesLast,
            23 | 24 if is_valkey => return Err(Fault::Unsupported("a type from after Valkey 9.1")),
            22 | 24 => Self::ExpiriesFirst { has_base: id == 24 },
            23 | 25 if !is_valkey => Self::PackedExpiries { has_hint: id == 25 },
            26 | 27 if !is_valkey => Self::Stream(id - 22),
            28 if !is_valkey => Self::Array,
            29..=36 if !is_valkey => return Err(Fault::Unsupported("a type from after Redis 8.8")),
            101 | 102 | 107 | 121 => return Err(Fault::Unsupported("a record of Redis Enterprise")),
            _ => return Err(Fault::Unknown(id)),
        })
    }

    /// An opaque value passes for a string.
    #[inline]
    pub fn value_type(self) -> ValueType {
        match self {
            Self::String | Self::Module | Self::Array => ValueType::String,
            Self::Plain(value_type) | Self::Packed(value_type, _) => value_type,
            Self::TextScores => ValueType::Zset,
            Self::Ziplists | Self::Nodes => ValueType::List,
            Self::Stream(_) => ValueType::Stream,
            Self::ExpiriesFirst { .. } | Self::ExpiriesLast | Self::PackedExpiries { .. } => ValueType::Hash,
        }
    }

    /// Whether every server can hold all that a value in this form may have.
    #[inline]
    pub fn is_universal(self) -> bool {
        use Form::*;
        matches!(self, String | Plain(_) | TextScores | Packed(..) | Ziplists | Nodes)
    }
}
