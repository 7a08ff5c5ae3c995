//! What a key that a server saved can hold beyond its entries. No layout makes any of this.

use crate::base::error::Result;
use crate::base::units::Moment;
use crate::data::value::Entry;
use crate::format::stream_state::StreamState;

/// The rest of a key from a dump or a `DUMP` reply.
#[derive(Clone, Copy, Default)]
pub struct Extras<'a> {
    /// Whether the server saved it as one listpack, ziplist, zipmap or intset.
    pub was_packed: bool,
    /// Whether it is a sorted set that was saved so, with a score of `-0`. Redis 7 and later load that as it is, but
    /// make it `0` when they pack a set themselves.
    pub has_packed_negative_zero: bool,
    /// Of a hash in which some fields have a TTL.
    pub field_expiries: Option<FieldExpiries<'a>>,
    /// Of every stream. Unlike a layout's, such a stream may have no entries.
    pub stream: Option<&'a StreamState>,
    /// The name of the type, if this is a module's value or an array. Its `saved` bytes are all that is known
    /// of it, and its shape is that of a string without entries.
    pub opaque: Option<&'a str>,
    /// The value as it was saved, unless something was left out of it.
    pub saved: Option<Saved<'a>>,
    /// To be told which of the saved bytes have been copied, so that a large value need not stay resident.
    pub release: Option<&'a Release<'a>>,
}

pub type Release<'a> = dyn Fn(&[u8]) + Sync + 'a;

/// A value's bytes in an RDB.
#[derive(Clone, Copy)]
pub struct Saved<'a> {
    pub type_id: u8,
    /// Whether Valkey 9 or later wrote it, which gives some ids another meaning.
    pub is_valkey: bool,
    pub bytes: &'a [u8],
}

/// The TTLs of a hash's fields. Fields whose time has passed are no part of the key.
#[derive(Clone, Copy)]
pub struct FieldExpiries<'a> {
    /// The fields that have one; at least one.
    pub count: u64,
    pub earliest: Moment,
    pub latest: Moment,
    pub fields: &'a dyn ExpiringFields,
}

/// All of a hash's entries, each with its expiry if it has one.
pub trait ExpiringFields: Sync {
    fn each(&self, each: &mut dyn FnMut(Entry<'_>, Option<Moment>) -> Result<()>) -> Result<()>;
}
