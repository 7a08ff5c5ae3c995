//! What differs between servers. Sizes are those of the structures in 64-bit builds, before the
//! allocator rounds them. Each release lists what it changed.

use super::table::Design::{self, Bucketed, Chained, KeysOnly};
use crate::target::Target;

#[derive(Clone, Copy)]
pub struct Facts {
    pub objects: Objects,
    pub keyspace: Design,
    /// Whether an RDB's key count sizes the keyspace's tables.
    pub presizes_keyspace: bool,
    /// Whether that creates the tables of every slot even if it leaves them without room.
    pub creates_empty_tables: bool,
    /// Whether a background job doubles a keyspace table that is exactly full, and shrinks a sparse one.
    pub resizes_when_idle: bool,
    /// Whether a command that meets a rehash first moves the old bucket that its entry falls into.
    pub moves_bucket_on_visit: bool,
    /// Whether `SET` always keeps the buffer that a long value was read into. Servers that read ahead
    /// copy some values out of it, depending on how the bytes arrive.
    pub keeps_read_buffer: bool,
    pub slots: SlotIndex,
    pub set: TableFacts,
    pub hash: TableFacts,
    pub zset: TableFacts,
    pub hash_fields: HashFields,
    /// Whether a restored hash that outgrows its listpack is sized for all its fields, and not only
    /// for those still to come.
    pub sizes_whole_hash: bool,
    pub packing: Packing,
    /// Whether small sets and lists are single listpacks, and a command's length sizes a new table.
    pub compact_collections: bool,
    /// The allocations of an empty skip list.
    pub skip_list: &'static [u64],
    /// A skip list's node without its levels.
    pub skip_node: u64,
    /// What a member adds to its node besides its string; `None` if it is allocated apart.
    pub member_in_node: Option<u64>,
    pub list_header: u64,
    pub list_node: u64,
    /// Whether an element longer than a list node is stored without a listpack around it.
    pub plain_list_nodes: bool,
    /// The allocations of a stream besides the nodes of its tree.
    pub stream: [u64; 2],
    /// Whether `XADD` gives back a node's spare room when bytes end it, as it does when messages do.
    pub trims_stream_nodes: bool,
    /// A consumer group, a consumer and a pending message, without their trees.
    pub stream_readers: [u64; 3],
    /// Whether a stream can find the groups in which a message is pending.
    pub references_groups: bool,
    pub field_ttls: FieldTtls,
}

/// How a server holds the TTLs of a hash's fields.
#[derive(Clone, Copy, PartialEq)]
pub enum FieldTtls {
    /// It cannot, so the hash is priced without them.
    None,
    /// In the listpack, which gets a header of this size; or else in the fields, which are chained into segments.
    Segments { packed_header: u64 },
    /// In the fields, to which vectors point. Such a hash is always a table.
    Vectors,
}

/// Where keys and short values live.
#[derive(Clone, Copy, PartialEq)]
pub enum Objects {
    /// The key is a string of its own, and small integers share an object.
    Apart,
    /// The key is inside the object, and so is the value if all fits 64 bytes.
    Keyed { ttl_counts: bool },
    /// The same within 128 bytes, and the value takes the place of its pointer.
    KeyedWide,
}

/// How a cluster node finds the keys of a slot.
#[derive(Clone, Copy, PartialEq)]
pub enum SlotIndex {
    /// A radix tree holds every key again.
    Radix,
    /// Two more pointers in each keyspace entry.
    Linked,
    /// A table for each slot, with headers of these sizes for keys and for TTLs.
    Tables([u64; 2]),
}

#[derive(Clone, Copy)]
pub struct TableFacts {
    pub design: Design,
    pub header: u64,
    /// How far a command's insertion advances a rehash: once for each look-up that it makes.
    pub steps: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum HashFields {
    /// Field and value are ordinary strings.
    Apart,
    /// The field's header has no room for spare capacity.
    Immutable,
    /// One allocation if both fit 128 bytes, and otherwise the field holds a pointer to the value.
    Joined,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Packing {
    Ziplist,
    /// Listpacks with 17-digit scores.
    LongScores,
    Listpack,
}

const fn table(design: Design, header: u64, steps: u64) -> TableFacts {
    TableFacts { design, header, steps }
}

const REDIS_6_2: Facts = Facts {
    objects: Objects::Apart,
    keyspace: Chained,
    presizes_keyspace: true,
    creates_empty_tables: false,
    resizes_when_idle: false,
    moves_bucket_on_visit: false,
    keeps_read_buffer: true,
    slots: SlotIndex::Radix,
    set: table(Chained, 96, 1),
    hash: table(Chained, 96, 2),
    zset: table(Chained, 96, 2),
    hash_fields: HashFields::Apart,
    sizes_whole_hash: false,
    packing: Packing::Ziplist,
    compact_collections: false,
    skip_list: &[32, 536],
    skip_node: 24,
    member_in_node: None,
    list_header: 40,
    list_node: 32,
    plain_list_nodes: false,
    stream: [40, 24],
    trims_stream_nodes: false,
    stream_readers: [32, 24, 24],
    references_groups: false,
    field_ttls: FieldTtls::None,
};

const REDIS_7_0: Facts = Facts {
    slots: SlotIndex::Linked,
    set: table(Chained, 56, 1),
    hash: table(Chained, 56, 2),
    zset: table(Chained, 56, 2),
    packing: Packing::LongScores,
    list_node: 40,
    stream: [80, 24],
    trims_stream_nodes: true,
    stream_readers: [40, 24, 24],
    ..REDIS_6_2
};

const REDIS_7_2: Facts = Facts {
    set: table(KeysOnly, 56, 1),
    hash: table(Chained, 56, 1),
    packing: Packing::Listpack,
    compact_collections: true,
    stream_readers: [40, 32, 24],
    ..REDIS_7_0
};

const REDIS_7_4: Facts = Facts {
    presizes_keyspace: false,
    moves_bucket_on_visit: true,
    resizes_when_idle: true,
    slots: SlotIndex::Tables([64, 64]),
    hash_fields: HashFields::Immutable,
    plain_list_nodes: true,
    field_ttls: FieldTtls::Segments { packed_header: 32 },
    ..REDIS_7_2
};

const REDIS_8_6: Facts = Facts {
    objects: Objects::Keyed { ttl_counts: false },
    keyspace: KeysOnly,
    presizes_keyspace: true,
    creates_empty_tables: true,
    keeps_read_buffer: false,
    // Each slot has its own histogram of key sizes.
    slots: SlotIndex::Tables([2496, 64]),
    set: table(KeysOnly, 64, 1),
    hash: table(KeysOnly, 64, 1),
    zset: table(KeysOnly, 56, 1),
    hash_fields: HashFields::Joined,
    sizes_whole_hash: true,
    skip_list: &[40, 528],
    skip_node: 16,
    member_in_node: Some(0),
    list_header: 48,
    stream: [160, 32],
    stream_readers: [56, 32, 64],
    references_groups: true,
    field_ttls: FieldTtls::Segments { packed_header: 24 },
    ..REDIS_7_4
};

const REDIS_8_8: Facts = Facts { slots: SlotIndex::Tables([96, 64]), stream_readers: [64, 32, 64], ..REDIS_8_6 };

const VALKEY_9_0: Facts = Facts {
    objects: Objects::Keyed { ttl_counts: true },
    keyspace: Bucketed,
    keeps_read_buffer: false,
    slots: SlotIndex::Tables([88, 88]),
    set: table(Bucketed, 72, 1),
    hash: table(Bucketed, 80, 1),
    zset: table(Bucketed, 72, 2),
    hash_fields: HashFields::Joined,
    plain_list_nodes: true,
    resizes_when_idle: true,
    stream: [80, 32],
    field_ttls: FieldTtls::Vectors,
    ..REDIS_7_2
};

const VALKEY_9_1: Facts = Facts {
    objects: Objects::KeyedWide,
    slots: SlotIndex::Tables([96, 96]),
    set: table(Bucketed, 80, 1),
    hash: table(Bucketed, 88, 1),
    zset: table(Bucketed, 80, 2),
    skip_list: &[528],
    skip_node: 16,
    member_in_node: Some(1),
    ..VALKEY_9_0
};

impl Facts {
    pub fn of(target: Target) -> &'static Self {
        match target {
            Target::Redis62 => &REDIS_6_2,
            Target::Redis70 => &REDIS_7_0,
            Target::FIRST_WITH_COMPACT_SETS => &REDIS_7_2,
            Target::Redis74 => &REDIS_7_4,
            Target::Redis86 => &REDIS_8_6,
            Target::Redis88 => &REDIS_8_8,
            Target::Valkey90 => &VALKEY_9_0,
            Target::Valkey91 => &VALKEY_9_1,
        }
    }
}
