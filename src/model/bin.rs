//! The bins of a census: parts of keys that cost the same on every server.

use super::allocator::class;
use crate::data::value::ValueType;
use crate::format::stream_node::End;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// No server puts two strings into one allocation if they are longer than this together.
pub const JOINED: u64 = 128;
/// The longest value that is part of its object whatever the key, where keys stand apart.
pub const EMBEDDED_VALUE: u64 = 44;
/// More than any server adds to a string within one allocation.
const MAX_HEADER: u64 = 48;
/// The same for a sorted set's member, which may share its allocation with a node of many levels.
const MAX_NODE: u64 = 224;

/// What kind of key a part belongs to, as far as that can be said without knowing the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Storage {
    /// A string from 0 to 9999, for which some servers share one object.
    SmallInteger,
    Integer,
    Text,
    Bitmap,
    Intset,
    /// A listpack where sets have that encoding, and otherwise a table.
    SmallSet,
    /// Fits a listpack, but is restored from a form that the server does not turn into one.
    SmallPlainSet,
    Set,
    SmallHash,
    Hash,
    SmallZset,
    Zset,
    /// One bare listpack where lists have that encoding, and otherwise a chain of nodes.
    SmallList,
    /// The same if it is restored, but a chain if commands build it.
    SmallIfRestored,
    /// The other way round.
    SmallIfPushed,
    List,
    HyperLogLog,
    Stream,
    /// Saved packed although a string is past the threshold. It stays so if the dump is loaded as it is.
    KeptHash,
    KeptSet,
    KeptZset,
    /// A hash in which fields have a TTL, and which a listpack could hold.
    SmallExpiringHash,
    ExpiringHash,
}

impl Storage {
    pub fn kind(self) -> ValueType {
        match self {
            Self::SmallInteger | Self::Integer | Self::Text => ValueType::String,
            Self::Bitmap => ValueType::Bitmap,
            Self::Intset | Self::SmallSet | Self::SmallPlainSet | Self::Set | Self::KeptSet => ValueType::Set,
            Self::SmallHash | Self::Hash | Self::KeptHash | Self::SmallExpiringHash | Self::ExpiringHash => {
                ValueType::Hash
            }
            Self::SmallZset | Self::Zset | Self::KeptZset => ValueType::Zset,
            Self::SmallList | Self::SmallIfRestored | Self::SmallIfPushed | Self::List => ValueType::List,
            Self::HyperLogLog => ValueType::HyperLogLog,
            Self::Stream => ValueType::Stream,
        }
    }

    pub fn has_field_ttls(self) -> bool {
        matches!(self, Self::SmallExpiringHash | Self::ExpiringHash)
    }
}

/// One part of a key. Lengths have been through [`length`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Part {
    /// A key with its object. The value, unless it is an integer, is in other parts.
    Key { len: u32, expires: bool },
    /// A key with a string value that may be in the same allocation.
    KeyAndValue { len: u32, value: u8, expires: bool },
    /// A string in an allocation of its own.
    Value(u32),
    /// A member, or a hash field whose value is a [`Part::Value`].
    Field(u32),
    /// A hash field with a value that may be in the same allocation.
    FieldAndValue(u8, u8),
    /// An intset, or a listpack, as each server sizes it.
    Packed(PackedSizes),
    /// The table of a collection, without its strings.
    Table(FillOrder),
    /// A list element too long to share a node.
    LoneElement(u32),
    /// One listpack of a stream, by its allocator class. `is_large` is as in [`FillOrder`].
    StreamNode { class: u32, end: End, is_large: bool },
    /// A node of a stream's radix tree, by its size.
    TreeNode(u16),
    /// A counter of the [sketch](super::collisions) that tells how far tables have the same fields.
    Sketch(u8),
    /// As [`Part::Field`], with a TTL.
    ExpiringField(u32),
    /// As [`Part::FieldAndValue`], with a TTL.
    ExpiringFieldAndValue(u8, u8),
    /// Something that only a key from a dump has, and its size if the server does not decide that.
    Extra(Extra, u32),
}

/// What keeps track of field TTLs, and of a stream's readers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Extra {
    /// An allocation in Redis's index of a hash's TTLs.
    Segments,
    /// An allocation in Valkey's.
    Vectors,
    /// A table in Valkey's, by its entries.
    TtlTable,
    /// The header of a radix tree.
    Tree,
    /// A node of such a tree.
    Node,
    Group,
    /// With the length of its name.
    Consumer,
    Pending,
    /// An allocation with which some servers find the groups in which a message is pending.
    Reference,
}

impl Part {
    /// If this is the part that has the key's name, whether the key has a TTL.
    pub fn key_expires(self) -> Option<bool> {
        match self {
            Self::Key { expires, .. } | Self::KeyAndValue { expires, .. } => Some(expires),
            _ => None,
        }
    }
}

/// Allocator classes of one packed value, in units of eight bytes. Zero where a server does not have it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PackedSizes {
    pub ziplist: u32,
    pub listpack: u32,
    /// A sorted set's listpack with 17-digit scores, a list's as `RPUSH` fills it, or a hash's with its TTLs.
    pub variant: u32,
}

impl PackedSizes {
    pub const UNIT: u64 = 8;

    #[inline(always)]
    pub fn new(ziplist: u64, listpack: u64, variant: u64) -> Self {
        let units = |size: u64| (class(size) / Self::UNIT) as u32;
        Self { ziplist: units(ziplist), listpack: units(listpack), variant: units(variant) }
    }
}

/// What decides how a collection's table grows while it is filled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FillOrder {
    pub entries: u64,
    /// Entries in the first command.
    pub first_command: u16,
    /// Whether the key is too large for one `RESTORE`, and goes by commands instead.
    pub is_large: bool,
    /// Whether a merge sends each entry in a command of its own.
    pub is_merged_singly: bool,
    /// Members of a set before the first that is not an integer.
    pub leading_integers: u16,
    /// Entries before the first that is too long for a listpack; [`Self::NEVER`] if that does not matter.
    pub leading_short: u16,
}

impl FillOrder {
    pub const NEVER: u16 = u16::MAX;
}

/// The bin of a string's length. Lengths share one if they fall into the same allocator class with
/// any header, so there are a few thousand bins in all and nothing is lost.
#[inline(always)]
pub fn length(len: u64) -> u32 {
    binned(len, MAX_HEADER)
}

/// As [`length`], for a member of a sorted set.
pub fn member_length(len: u64) -> u32 {
    binned(len, MAX_NODE)
}

#[inline(always)]
fn binned(len: u64, header: u64) -> u32 {
    (if len <= 256 { len } else { len.max(class(len) - header) }) as u32
}

/// Totals over one bin. Whole numbers unless keys are expected rather than seen, and so exact in any
/// order of addition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sums {
    pub count: f64,
    /// Of a part with a length: the true lengths. Of a packed value: its payload.
    pub bytes: f64,
    /// Of a key: its entries. Of a packed value: its bytes that are not payload.
    pub other: f64,
}

impl Sums {
    #[inline(always)]
    pub fn add(&mut self, other: Self, times: f64) {
        self.count += other.count * times;
        self.bytes += other.bytes * times;
        self.other += other.other * times;
    }
}

/// What takes the parts of keys.
pub trait Parts {
    fn add_sums(&mut self, storage: Storage, part: Part, sums: Sums, times: f64);

    /// Counts `times` parts, each with these [`Sums`].
    #[inline(always)]
    fn add(&mut self, storage: Storage, part: Part, bytes: u64, other: u64, times: f64) {
        self.add_sums(storage, part, Sums { count: 1.0, bytes: bytes as f64, other: other as f64 }, times);
    }

    fn merge(&mut self, other: &Bins, times: f64) {
        other.0.values().for_each(|&(storage, part, sums)| self.add_sums(storage, part, sums, times));
    }

    /// Adds the parts of `other` as parts of another kind of key.
    fn merge_as(&mut self, storage: Storage, other: &Bins, times: f64) {
        other.0.values().for_each(|&(_, part, sums)| self.add_sums(storage, part, sums, times));
    }
}

impl<A: Parts, B: Parts> Parts for (&mut A, &mut B) {
    #[inline(always)]
    fn add_sums(&mut self, storage: Storage, part: Part, sums: Sums, times: f64) {
        self.0.add_sums(storage, part, sums, times);
        self.1.add_sums(storage, part, sums, times);
    }
}

/// Every bin that holds anything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<(Storage, Part, Sums)>", into = "Vec<(Storage, Part, Sums)>")]
pub struct Bins(FxHashMap<u128, (Storage, Part, Sums)>);

impl Parts for Bins {
    #[inline(always)]
    fn add_sums(&mut self, storage: Storage, part: Part, sums: Sums, times: f64) {
        match self.0.get_mut(&code(storage, part)) {
            Some((_, _, total)) => total.add(sums, times),
            None => self.open(storage, part).add(sums, times),
        }
    }
}

impl Bins {
    #[cold]
    fn open(&mut self, storage: Storage, part: Part) -> &mut Sums {
        &mut self.0.entry(code(storage, part)).or_insert((storage, part, Sums::default())).2
    }

    /// About the memory that they take.
    pub fn size(&self) -> usize {
        self.0.capacity() * size_of::<(u128, (Storage, Part, Sums))>() * 8 / 7
    }

    /// In an order that depends on the contents alone.
    pub fn sorted(&self) -> Vec<(Storage, Part, Sums)> {
        let mut bins: Vec<_> = self.0.values().filter(|(_, _, sums)| sums.count > 0.0).copied().collect();
        bins.sort_unstable_by_key(|&(storage, part, _)| code(storage, part));
        bins
    }
}

/// A bin as one number. Every key of a build is looked up, and hashing and comparing the enums
/// themselves takes several times as long.
#[inline(always)]
pub fn code(storage: Storage, part: Part) -> u128 {
    let (tag, low, high): (u8, u64, u64) = match part {
        Part::Key { len, expires } => (0, len.into(), expires.into()),
        Part::KeyAndValue { len, value, expires } => (1, len.into(), u64::from(value) << 1 | u64::from(expires)),
        Part::Value(len) => (2, len.into(), 0),
        Part::Field(len) => (3, len.into(), 0),
        Part::FieldAndValue(field, value) => (4, field.into(), value.into()),
        Part::Packed(sizes) => (5, u64::from(sizes.ziplist) << 32 | u64::from(sizes.listpack), sizes.variant.into()),
        Part::Table(FillOrder {
            entries,
            first_command,
            is_large,
            is_merged_singly,
            leading_integers,
            leading_short,
        }) => {
            let start = [
                u16::from(is_merged_singly) << 1 | u16::from(is_large),
                first_command,
                leading_integers,
                leading_short,
            ];
            (6, entries, start.into_iter().fold(0, |code, part| code << 16 | u64::from(part)))
        }
        Part::LoneElement(len) => (7, len.into(), 0),
        Part::Sketch(counter) => (8, counter.into(), 0),
        Part::StreamNode { class, end, is_large } => (9, class.into(), (end as u64) << 1 | u64::from(is_large)),
        Part::TreeNode(size) => (10, size.into(), 0),
        Part::ExpiringField(len) => (11, len.into(), 0),
        Part::ExpiringFieldAndValue(field, value) => (12, field.into(), value.into()),
        Part::Extra(extra, size) => (13, size.into(), extra as u64),
    };
    u128::from((storage as u64) << 59 | u64::from(tag) << 55 | high) << 64 | u128::from(low)
}

impl From<Bins> for Vec<(Storage, Part, Sums)> {
    fn from(bins: Bins) -> Self {
        bins.sorted()
    }
}

impl From<Vec<(Storage, Part, Sums)>> for Bins {
    fn from(bins: Vec<(Storage, Part, Sums)>) -> Self {
        Self(bins.into_iter().map(|(storage, part, sums)| (code(storage, part), (storage, part, sums))).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_share_a_bin_only_if_no_header_tells_them_apart() {
        let mut bins = std::collections::BTreeSet::new();
        for len in 0..70_000 {
            let bin = u64::from(length(len));
            assert!((0..=MAX_HEADER).all(|header| class(len + header) == class(bin + header)), "{len}");
            let member = u64::from(member_length(len));
            assert!((0..=MAX_NODE).all(|node| class(len + node) == class(member + node)), "{len}");
            bins.insert(bin);
        }
        assert!(bins.len() < 2000, "{}", bins.len());
    }
}
