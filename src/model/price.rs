//! From bins to allocations.

use super::bin::{Bins, EMBEDDED_VALUE, Extra, FillOrder, JOINED, PackedSizes, Part, Storage, Sums};
use super::collisions;
use super::conditions::{Conditions, Load};
use super::cost::{Bill, Cost};
use super::facts::{Facts, FieldTtls, HashFields, Objects, Packing};
use super::table::{Design, HashTable};
use crate::data::packing::ZIPLIST_OVERHEAD;
use crate::data::value::ValueType;
use crate::format::listpack;
use crate::format::stream_node::End;
use crate::target::Limits;

const OBJECT: u64 = 16;
const POINTER: u64 = 8;
const TTL: u64 = 8;
const SCORE: u64 = 8;
/// The header and terminator of a string inside another allocation.
const EMBEDDED_STRING: u64 = 4;
/// From this length on, a key's object always has room for a TTL.
const LONG_KEY: u64 = 128;
/// The two pointers that tie a sorted set's table to its skip list.
const ZSET: u64 = 16;
const SKIP_LEVEL: u64 = 16;
/// The chance that a skip list's node has one more level.
const SKIP_CHANCE: f64 = 0.25;
/// A value from this length on stays in the buffer that the server read it into, with its line end.
const BIG_ARGUMENT: u64 = 32 << 10;
const LINE_END: u64 = 2;
/// That buffer is trimmed if it has much room left. At these lengths the line end takes it past 64 KiB,
/// where a header of two bytes cannot record the room, so the server sees none.
const UNTRIMMED: [u64; 2] = [65_529, 65_530];
/// The room with which `XADD` begins a node, unless nodes are limited to less.
const NEW_STREAM_NODE: u64 = 4096;

/// What Redis keeps with a field or a hash that can expire: the time, and a link to the next.
const EXPIRY_LINK: u64 = 16;
/// The flags that say what a field of Redis 7.4 has besides its bytes.
const FIELD_FLAGS: u64 = 2;
/// The header of Redis's table for a hash with field TTLs.
const EXPIRING_TABLE: u64 = 88;
/// Such a hash's share of the segments and tree in which Redis finds the hashes that are due.
const DUE_INDEX: f64 = 5.0;

const COMPRESSED_LISTS: &str =
    "list-compress-depth is set, and long lists are priced uncompressed: the server may need much less";

/// What a string of `len` bytes takes besides them.
fn string_header(len: u64) -> u64 {
    match len {
        1..32 => 2,
        0..256 => 4,
        256..65_536 => 6,
        _ => 10,
    }
}

/// The same for a string that does not record its capacity.
fn immutable_string_header(len: u64) -> u64 {
    match len {
        0..32 => 2,
        32..256 => 3,
        256..65_536 => 4,
        _ => 10,
    }
}

fn ttl_bytes(expires: bool) -> u64 {
    if expires { TTL } else { 0 }
}

/// Puts down to expiry whatever room for a TTL adds to `cost`.
fn with_ttl(expires: bool, cost: impl Fn(u64) -> Cost) -> Cost {
    let without = cost(0);
    Cost { expiry: without.expiry + cost(ttl_bytes(expires)).total() - without.total(), ..without }
}

pub struct Pricer<'a> {
    pub conditions: &'a Conditions<'a>,
    pub limits: &'a Limits,
    pub facts: &'static Facts,
}

impl<'a> Pricer<'a> {
    pub fn new(conditions: &'a Conditions<'a>, limits: &'a Limits) -> Self {
        Self { conditions, limits, facts: Facts::of(conditions.target) }
    }

    /// Everything but the keyspace's tables.
    pub fn bill(&self, bins: &Bins) -> Bill {
        let mut bill = Bill::default();
        for (storage, part, sums) in bins.sorted() {
            let Some(cost) = self.part(storage, part, sums, &mut bill) else { continue };
            let line = bill.lines.entry((storage.kind(), self.encoding(storage, part))).or_default();
            line.cost = line.cost + cost * sums.count;
            if let Some(expires) = part.key_expires() {
                line.keys += sums.count;
                line.entries += sums.other;
                bill.keys += sums.count;
                bill.expiring += f64::from(expires) * sums.count;
                bill.key_bytes += sums.bytes;
                bill.with_field_ttls += f64::from(storage.has_field_ttls()) * sums.count;
            }
        }
        if self.conditions.config.list_compress_depth > 0 && bill.lines.contains_key(&(ValueType::List, "quicklist")) {
            bill.caveats.push(COMPRESSED_LISTS);
        }
        bill
    }

    /// What one such part takes.
    pub fn bytes_of(&self, storage: Storage, part: Part) -> f64 {
        self.part(storage, part, Sums { count: 1.0, ..Sums::default() }, &mut Bill::default()).map_or(0.0, Cost::total)
    }

    /// How this server holds the TTLs of fields that such a key may have.
    fn field_ttls(&self, storage: Storage) -> FieldTtls {
        if storage.has_field_ttls() { self.facts.field_ttls } else { FieldTtls::None }
    }

    pub fn grant(&self, size: u64) -> f64 {
        self.conditions.allocator.grant(size) as f64
    }

    /// One allocation.
    fn block(&self, payload: u64, overhead: u64) -> Cost {
        let rounding = self.grant(payload + overhead) - (payload + overhead) as f64;
        Cost { payload: payload as f64, overhead: overhead as f64, rounding, ..Cost::default() }
    }

    fn string(&self, len: u64) -> Cost {
        self.block(len, string_header(len))
    }

    /// One of `count` values that come with `SET`.
    fn sent_value(&self, len: u64, count: f64, bill: &mut Bill) -> Cost {
        let copied = self.string(len);
        if !(BIG_ARGUMENT..1 << 16).contains(&len) {
            return copied;
        }
        // A buffer that once had to grow keeps the header of a longer string, also when it is trimmed.
        let kept = self.block(len, string_header(1 << 16) + LINE_END);
        let (least, likely) = match (UNTRIMMED.contains(&len), self.facts.keeps_read_buffer) {
            (true, true) => (1.0, 1.0),
            (true, false) => (0.0, 0.75),
            (false, _) => (0.0, 0.0),
        };
        let gap = count * (kept.total() - copied.total());
        bill.variation[0] += gap * (likely - least);
        bill.variation[1] += gap * (1.0 - likely);
        kept * likely + copied * (1.0 - likely)
    }

    /// Whether the value is a single intset, listpack or ziplist.
    fn is_packed(&self, storage: Storage) -> bool {
        let by_commands = self.conditions.load == Load::Resp;
        match storage {
            Storage::Intset | Storage::SmallHash | Storage::SmallZset => true,
            Storage::SmallSet | Storage::SmallList => self.facts.compact_collections,
            Storage::SmallPlainSet | Storage::SmallIfPushed => self.facts.compact_collections && by_commands,
            Storage::SmallIfRestored => self.facts.compact_collections && !by_commands,
            Storage::KeptHash | Storage::KeptSet | Storage::KeptZset => self.conditions.as_saved,
            Storage::SmallExpiringHash => self.facts.field_ttls != FieldTtls::Vectors,
            _ => false,
        }
    }

    fn encoding(&self, storage: Storage, part: Part) -> &'static str {
        match (storage, part) {
            (Storage::SmallInteger | Storage::Integer, _) => "int",
            (_, Part::KeyAndValue { len, value, expires })
                if self.embeds(storage, len.into(), value.into(), ttl_bytes(expires)) =>
            {
                "embstr"
            }
            (Storage::Text | Storage::Bitmap | Storage::HyperLogLog, _) => "raw",
            (Storage::Stream, _) => "stream",
            (Storage::Intset, _) => "intset",
            _ if self.is_packed(storage) && self.facts.packing == Packing::Ziplist => "ziplist",
            _ if self.is_packed(storage) && self.field_ttls(storage) != FieldTtls::None => "listpackex",
            _ if self.is_packed(storage) => "listpack",
            _ if storage.kind() == ValueType::List => "quicklist",
            _ if storage.kind() == ValueType::Zset => "skiplist",
            _ => "hashtable",
        }
    }

    /// The mean cost of a bin's parts; `None` if this server does not have them.
    fn part(&self, storage: Storage, part: Part, sums: Sums, bill: &mut Bill) -> Option<Cost> {
        let (len, cost) = match part {
            Part::Key { len, expires } => (len, with_ttl(expires, |ttl| self.key(storage, len.into(), ttl))),
            Part::KeyAndValue { len, value, expires } => {
                (len, with_ttl(expires, |ttl| self.key_and_value(storage, len.into(), value.into(), ttl)))
            }
            Part::Packed(sizes) => return self.packed(storage, sizes, sums),
            _ if self.is_packed(storage) => return None,
            Part::Value(len) if storage == Storage::Text && self.conditions.load == Load::Resp => {
                (len, self.sent_value(len.into(), sums.count, bill))
            }
            Part::Value(len) => (len, self.string(len.into())),
            Part::Field(len) => (len, self.field(storage, len.into())),
            Part::FieldAndValue(field, value) => return Some(self.field_and_value(field.into(), value.into())),
            Part::ExpiringField(len) => {
                let [without, with] = [self.field(storage, len.into()), self.expiring_field(len.into())];
                (len, Cost { expiry: with.total() - without.total(), ..without })
            }
            Part::ExpiringFieldAndValue(field, value) => {
                let without = self.field_and_value(field.into(), value.into());
                let with = self.expiring_field_and_value(field.into(), value.into());
                return Some(Cost { expiry: with.total() - without.total(), ..without });
            }
            Part::Extra(extra, size) => return self.extra(extra, size.into()),
            Part::Table(order) => return Some(self.table(storage, order, sums.count, bill)),
            Part::Sketch(counter) => {
                bill.collisions.entry(storage.kind()).or_default().sketch[usize::from(counter)] += sums.other;
                return None;
            }
            Part::StreamNode { class, end, is_large } => {
                return Some(self.stream_node(class.into(), end, is_large, sums));
            }
            Part::TreeNode(size) => return Some(Cost::tables(self.grant(size.into()))),
            Part::LoneElement(len) => (len, self.lone_element(len.into())),
        };
        Some(cost.shortened(f64::from(len) - sums.bytes / sums.count))
    }

    /// A key and its object, with the header of a list or stream.
    fn key(&self, storage: Storage, len: u64, ttl: u64) -> Cost {
        let config = self.conditions.config;
        let shares_integers = config.maxmemory == 0 || !config.policy_tracks_use;
        let cost = match self.facts.objects {
            Objects::Apart if storage == Storage::SmallInteger && shares_integers => self.string(len),
            Objects::Apart => self.string(len) + self.block(0, OBJECT),
            _ => self.block(len, OBJECT + 1 + string_header(len) + if len >= LONG_KEY { TTL } else { ttl }),
        };
        let headers: &[u64] = match storage.kind() {
            ValueType::List if !self.is_packed(storage) => &[self.facts.list_header],
            ValueType::Stream => &self.facts.stream,
            _ => &[],
        };
        let expiry = match self.field_ttls(storage) {
            FieldTtls::Segments { packed_header } if self.is_packed(storage) => DUE_INDEX + self.grant(packed_header),
            FieldTtls::Segments { .. } => DUE_INDEX + self.grant(EXPIRING_TABLE) - self.grant(self.facts.hash.header),
            _ => 0.0,
        };
        cost + Cost { expiry, ..Cost::tables(headers.iter().map(|&size| self.grant(size)).sum()) }
    }

    fn embeds(&self, storage: Storage, key: u64, value: u64, ttl: u64) -> bool {
        match self.facts.objects {
            // A string that commands change in place has an allocation of its own.
            _ if storage == Storage::Bitmap && self.conditions.load == Load::Resp => false,
            Objects::Apart => value <= EMBEDDED_VALUE,
            // The test takes the key's header to be the smallest.
            Objects::Keyed { ttl_counts } => {
                OBJECT + 3 + key + EMBEDDED_STRING + value + if ttl_counts { ttl } else { 0 } <= 64
            }
            Objects::KeyedWide => {
                OBJECT - POINTER + 1 + string_header(key) + key + EMBEDDED_STRING + value + ttl <= 128
            }
        }
    }

    fn key_and_value(&self, storage: Storage, key: u64, value: u64, ttl: u64) -> Cost {
        let keyed = OBJECT + ttl + 1 + string_header(key);
        match self.facts.objects {
            _ if !self.embeds(storage, key, value, ttl) => self.key(storage, key, ttl) + self.string(value),
            Objects::Apart => self.string(key) + self.block(value, OBJECT + EMBEDDED_STRING),
            Objects::Keyed { .. } => self.block(key + value, keyed + EMBEDDED_STRING),
            Objects::KeyedWide => {
                self.block(key + value, keyed - POINTER + (EMBEDDED_STRING + value).max(POINTER) - value)
            }
        }
    }

    fn packed(&self, storage: Storage, sizes: PackedSizes, sums: Sums) -> Option<Cost> {
        let is_list = storage.kind() == ValueType::List;
        let units = match self.facts.packing {
            Packing::Ziplist => sizes.ziplist,
            _ if self.field_ttls(storage) != FieldTtls::None => sizes.variant,
            Packing::LongScores if storage.kind() == ValueType::Zset => sizes.variant,
            Packing::Listpack if is_list && self.conditions.load == Load::Resp => sizes.variant,
            _ => sizes.listpack,
        };
        if units == 0 || !(is_list || self.is_packed(storage)) {
            return None;
        }
        let granted = self.grant(u64::from(units) * PackedSizes::UNIT);
        let payload = (sums.bytes / sums.count).min(granted);
        let overhead = (sums.other / sums.count).min(granted - payload);
        let tables = if self.is_packed(storage) { 0.0 } else { self.grant(self.facts.list_node) };
        Some(Cost { payload, overhead, tables, expiry: 0.0, rounding: granted - payload - overhead })
    }

    /// Whether commands build a key, given whether it is too large for one `RESTORE`.
    pub fn is_by_commands(&self, is_large: bool) -> bool {
        self.conditions.load == Load::Resp || self.conditions.load == Load::Restore && is_large
    }

    fn stream_node(&self, class: u64, end: End, is_large: bool, sums: Sums) -> Cost {
        let is_trimmed = end == End::Messages || end == End::Bytes && self.facts.trims_stream_nodes;
        let room = NEW_STREAM_NODE.min(self.limits.stream_node.most_bytes());
        let granted = self.grant(if self.is_by_commands(is_large) && !is_trimmed { class.max(room) } else { class });
        let [payload, overhead] = [sums.bytes, sums.other].map(|total| total / sums.count);
        Cost { payload, overhead, rounding: granted - payload - overhead, ..Cost::default() }
    }

    fn lone_element(&self, len: u64) -> Cost {
        let framing = match self.facts.packing {
            _ if self.facts.plain_list_nodes => 0,
            Packing::Ziplist => ZIPLIST_OVERHEAD + if len < 16_384 { 3 } else { 6 },
            _ => listpack::OVERHEAD + 5 + u64::from((len + 5).ilog2() / 7 + 1),
        };
        self.block(len, framing) + Cost::tables(self.grant(self.facts.list_node))
    }

    /// A member, or a hash field apart from its value.
    fn field(&self, storage: Storage, len: u64) -> Cost {
        match (storage.kind(), self.facts.hash_fields) {
            (ValueType::Zset, _) => self.skip_node(len),
            (ValueType::Hash, HashFields::Immutable) => self.block(len, immutable_string_header(len)),
            (ValueType::Hash, HashFields::Joined) => self.block(len, POINTER + string_header(len).max(EMBEDDED_STRING)),
            _ => self.string(len),
        }
    }

    fn field_and_value(&self, field: u64, value: u64) -> Cost {
        let headers = string_header(field) + EMBEDDED_STRING;
        if self.facts.hash_fields == HashFields::Joined && field + value + headers <= JOINED {
            self.block(field + value, headers)
        } else {
            self.field(Storage::Hash, field) + self.string(value)
        }
    }

    /// What a field's TTL adds to the allocation that holds the field.
    fn field_ttl(&self) -> u64 {
        match self.facts.field_ttls {
            FieldTtls::None => 0,
            FieldTtls::Segments { .. } => EXPIRY_LINK,
            FieldTtls::Vectors => TTL,
        }
    }

    fn expiring_field(&self, len: u64) -> Cost {
        match self.facts.hash_fields {
            HashFields::Apart => self.string(len),
            HashFields::Immutable => self.block(len, self.field_ttl() + FIELD_FLAGS + immutable_string_header(len)),
            HashFields::Joined => self.block(len, self.field_ttl() + POINTER + string_header(len).max(EMBEDDED_STRING)),
        }
    }

    fn expiring_field_and_value(&self, field: u64, value: u64) -> Cost {
        // The shortest header has no bit to say that there is a TTL.
        let headers = self.field_ttl() + 2 * EMBEDDED_STRING;
        if self.facts.hash_fields == HashFields::Joined && field + value + headers <= JOINED {
            self.block(field + value, headers)
        } else {
            self.expiring_field(field) + self.string(value)
        }
    }

    fn extra(&self, extra: Extra, size: u64) -> Option<Cost> {
        let ([group, consumer, pending], [_, tree]) = (self.facts.stream_readers, self.facts.stream);
        let for_ttls = |expiry| Some(Cost { expiry, ..Cost::default() });
        match (extra, self.facts.field_ttls) {
            (Extra::Segments, FieldTtls::Segments { .. }) | (Extra::Vectors, FieldTtls::Vectors) => {
                for_ttls(self.grant(size))
            }
            (Extra::TtlTable, FieldTtls::Vectors) => {
                let mut table = HashTable::new(Design::Bucketed);
                table.fill(size, 1);
                for_ttls(self.grant(self.facts.set.header) + table.bytes(self.conditions.allocator, false))
            }
            (Extra::Segments | Extra::Vectors | Extra::TtlTable, _) => None,
            (Extra::Tree, _) => Some(Cost::tables(self.grant(tree))),
            (Extra::Node, _) => Some(Cost::tables(self.grant(size))),
            (Extra::Group, _) => Some(self.block(0, group)),
            (Extra::Consumer, _) => Some(self.block(0, consumer) + self.string(size)),
            (Extra::Pending, _) => Some(self.block(0, pending)),
            (Extra::Reference, _) => self.facts.references_groups.then(|| Cost::tables(self.grant(size))),
        }
    }

    /// A sorted set's member with its node, which has a random number of levels.
    fn skip_node(&self, len: u64) -> Cost {
        let (inside, header, apart) = match self.facts.member_in_node {
            Some(extra) => (len, extra + string_header(len), Cost::default()),
            None => (0, 0, self.string(len)),
        };
        (1..=12).fold(apart, |sum, levels| {
            let links = self.facts.skip_node - SCORE + SKIP_LEVEL * levels;
            let node =
                Cost { overhead: header as f64, tables: links as f64, ..self.block(SCORE + inside, header + links) };
            sum + node * (SKIP_CHANCE.powi(levels as i32 - 1) * (1.0 - SKIP_CHANCE))
        })
    }

    /// The cost of one of `count` such tables.
    fn table(&self, storage: Storage, order: FillOrder, count: f64, bill: &mut Bill) -> Cost {
        let kind = storage.kind();
        let table = self.filled_table(kind, order, self.field_ttls(storage));
        if collisions::matter(storage, order.entries) {
            let extremes = &mut bill.collisions.entry(kind).or_default().extremes;
            extremes.iter_mut().zip(table.extremes()).for_each(|(all, one)| *all += count * one);
        }
        // Keys are filled one at a time.
        bill.loading_extra = bill.loading_extra.max(table.previous_array());
        let mut bytes = self.grant(self.table_facts(kind).header)
            + table.bytes(self.conditions.allocator, self.facts.moves_bucket_on_visit);
        if kind == ValueType::Zset {
            bytes += self.facts.skip_list.iter().chain(&[ZSET]).map(|&size| self.grant(size)).sum::<f64>();
        }
        Cost::tables(bytes)
    }
}
