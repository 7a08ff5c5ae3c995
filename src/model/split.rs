//! From a key to the parts that a server allocates for it, whichever server that is.

use super::bin::{EMBEDDED_VALUE, FillOrder, JOINED, PackedSizes, Part, Parts, Storage, length, member_length};
use super::cohort::Cohort;
use super::collisions;
use super::contents::Contents;
use super::field_ttls::{self, Times};
use super::list::NodeLimit;
use crate::base::error::Result;
use crate::data::extras::FieldExpiries;
use crate::data::packing::{ZIPLIST_OVERHEAD, successor_share};
use crate::data::shape::Shape;
use crate::data::value::ValueType;
use crate::format::intset;
use crate::target::steps::{COMMAND_ENTRIES, STEP_BYTES, fits_one_step};
use crate::target::{Encoding, Limits, Target};

/// How a key is stored, as far as its shape tells. Its entries may yet show that a small integer is
/// negative, or that a list fits one node.
#[inline(always)]
pub fn storage(limits: &Limits, shape: &Shape) -> Storage {
    let Limits { set, intset_entries, plain_sets, list_size, .. } = *limits;
    let list_bytes = || shape.listpack_size().max(ZIPLIST_OVERHEAD + shape.values.zipped);
    match (shape.value_type, limits.encoding(Target::FIRST_WITH_COMPACT_SETS, shape)) {
        (ValueType::String, _) if shape.values.integers == 0 => Storage::Text,
        (ValueType::String, _) if shape.values.bytes <= 4 => Storage::SmallInteger,
        (ValueType::String, _) => Storage::Integer,
        (ValueType::Bitmap, _) => Storage::Bitmap,
        (ValueType::HyperLogLog, _) => Storage::HyperLogLog,
        (ValueType::Stream, _) => Storage::Stream,
        (ValueType::List, _) if NodeLimit::new(list_size).surely_holds(shape.entries, list_bytes()) => {
            Storage::SmallList
        }
        (ValueType::List, _) => Storage::List,
        (ValueType::Hash, Encoding::Listpack) => Storage::SmallHash,
        (ValueType::Hash, _) => Storage::Hash,
        (ValueType::Zset, Encoding::Listpack) => Storage::SmallZset,
        (ValueType::Zset, _) => Storage::Zset,
        (ValueType::Set, Encoding::Intset) => Storage::Intset,
        (ValueType::Set, Encoding::Listpack) if !plain_sets || shape.entries <= intset_entries => Storage::SmallSet,
        (ValueType::Set, _) if shape.entries <= set.entries && u64::from(shape.fields.longest) <= set.value => {
            Storage::SmallPlainSet
        }
        (ValueType::Set, _) => Storage::Set,
    }
}

pub struct Splitter<'a, P> {
    limits: &'a Limits,
    parts: &'a mut P,
}

impl<'a, P: Parts> Splitter<'a, P> {
    #[inline(always)]
    pub fn new(limits: &'a Limits, parts: &'a mut P) -> Self {
        Self { limits, parts }
    }

    /// For keys whose entries are taken to be typical of their shape.
    #[inline(always)]
    pub fn split_typical(&mut self, cohort: &Cohort) {
        if cohort.shape.entries > 0 {
            self.split(cohort, &cohort.shape).expect("a shape reads nothing");
        }
    }

    /// Fails only if `entries` cannot be read.
    #[inline(always)]
    pub fn split(&mut self, cohort: &Cohort, entries: &impl Contents) -> Result<()> {
        let (shape, weight) = (entries.shape(), cohort.keys);
        let (key, value) = (cohort.key_len as u64, shape.values.bytes);
        let (mut storage, mut embedded) = (storage(self.limits, shape), None);
        let expiries = entries.field_expiries();
        if expiries.is_some() {
            storage = if storage == Storage::SmallHash { Storage::SmallExpiringHash } else { Storage::ExpiringHash };
        } else if entries.was_packed() {
            storage = self.kept(storage, shape);
        }
        match storage {
            Storage::SmallInteger if entries.is_negative()? => storage = Storage::Integer,
            Storage::SmallInteger | Storage::Integer => {}
            Storage::Text | Storage::Bitmap | Storage::HyperLogLog
                if value <= EMBEDDED_VALUE || key + value <= JOINED =>
            {
                embedded = Some(value as u8)
            }
            Storage::Text | Storage::Bitmap | Storage::HyperLogLog => {
                self.parts.add(storage, Part::Value(length(value)), value, 0, weight)
            }
            Storage::Intset => {
                let (header, size) = (intset::size(0, 0), intset::size(shape.entries, shape.fields.integer_width));
                self.parts.add(
                    storage,
                    Part::Packed(PackedSizes::new(size, size, size)),
                    size - header,
                    header,
                    weight,
                );
            }
            Storage::SmallHash | Storage::SmallZset | Storage::SmallList => self.packed(storage, shape, 0, weight),
            Storage::SmallSet | Storage::SmallPlainSet | Storage::KeptHash | Storage::KeptSet | Storage::KeptZset => {
                self.packed(storage, shape, 0, weight);
                self.table(storage, entries, weight)?;
            }
            Storage::Set | Storage::Hash | Storage::Zset => self.table(storage, entries, weight)?,
            Storage::SmallExpiringHash | Storage::ExpiringHash => {
                self.expiring_hash(storage, entries, &expiries.expect("the TTLs that chose this storage"), weight)?;
            }
            Storage::Stream => entries.add_stream(self.limits.stream_node, self.parts, weight)?,
            Storage::List | Storage::SmallIfRestored | Storage::SmallIfPushed => {
                storage = NodeLimit::new(self.limits.list_size).cut(entries, self.parts, weight)?;
            }
        }
        for (expires, keys) in [(false, weight - cohort.expiring), (true, cohort.expiring)] {
            if keys > 0.0 {
                let len = length(key);
                let part =
                    embedded.map_or(Part::Key { len, expires }, |value| Part::KeyAndValue { len, value, expires });
                self.parts.add(storage, part, key, shape.entries, keys);
            }
        }
        Ok(())
    }

    /// A server that loads a packed value counts its entries, and does not look at their lengths.
    #[inline(always)]
    fn kept(&self, storage: Storage, shape: &Shape) -> Storage {
        match storage {
            Storage::Hash if shape.entries <= self.limits.hash.entries => Storage::KeptHash,
            Storage::Set if shape.entries <= self.limits.set.entries => Storage::KeptSet,
            Storage::Zset if shape.entries <= self.limits.zset.entries => Storage::KeptZset,
            _ => storage,
        }
    }

    /// `ttl_bytes` is what TTLs add to a hash's listpack on servers that keep them there.
    #[inline(always)]
    fn packed(&mut self, storage: Storage, shape: &Shape, ttl_bytes: u64, weight: f64) {
        let Shape { fields, values, scores, .. } = shape;
        let size = shape.listpack_size() + scores.packed;
        // The last value is taken to be long if the mean is.
        let unused = if values.longest > 64 { successor_share(values.bytes / shape.entries) } else { 0 };
        let ziplist = ZIPLIST_OVERHEAD + fields.zipped + values.zipped + scores.zipped - unused;
        let sizes = PackedSizes::new(ziplist, size, shape.listpack_size() + scores.padded + ttl_bytes);
        // An integer is shorter than its digits, and all of it but the back-length is payload.
        let stored = |text: u64, packed: u64| text.min(packed.saturating_sub(shape.entries));
        let payload =
            stored(fields.bytes, fields.packed) + stored(values.bytes, values.packed) + stored(u64::MAX, scores.packed);
        self.parts.add(storage, Part::Packed(sizes), payload, size - payload, weight);
    }

    fn table(&mut self, storage: Storage, entries: &impl Contents, weight: f64) -> Result<()> {
        self.empty_table(storage, entries, weight)?;
        entries.lengths(|field, value, count| self.entry(storage, [field, value], false, count * weight))
    }

    #[cold]
    fn expiring_hash(
        &mut self,
        storage: Storage,
        entries: &impl Contents,
        expiries: &FieldExpiries<'_>,
        weight: f64,
    ) -> Result<()> {
        if storage == Storage::SmallExpiringHash {
            let shape = entries.shape();
            self.packed(storage, shape, field_ttls::listpack_bytes(shape.entries, expiries.count), weight);
        }
        self.empty_table(storage, entries, weight)?;
        let mut times = Times::default();
        expiries.fields.each(&mut |entry, expiry| {
            self.entry(storage, [entry.field.len() as u64, entry.value.len() as u64], expiry.is_some(), weight);
            expiry.into_iter().for_each(|expiry| times.add(expiry));
            Ok(())
        })?;
        times.add_indexes(storage, self.parts, weight);
        Ok(())
    }

    /// A table without its strings.
    fn empty_table(&mut self, storage: Storage, entries: &impl Contents, weight: f64) -> Result<()> {
        let order = self.fill_order(entries)?;
        self.parts.add(storage, Part::Table(order), 0, 0, weight);
        if collisions::matter(storage, order.entries)
            && let Some(fingerprint) = entries.fingerprint()?
        {
            let (counter, count) = collisions::count(fingerprint, order.entries);
            self.parts.add(storage, Part::Sketch(counter), 0, count, weight);
        }
        Ok(())
    }

    /// The strings of `count` entries of a table, by their lengths.
    #[inline(always)]
    fn entry(&mut self, storage: Storage, [field, value]: [u64; 2], expires: bool, count: f64) {
        let part = match storage.kind() {
            ValueType::Hash if field + value <= JOINED && expires => {
                Part::ExpiringFieldAndValue(field as u8, value as u8)
            }
            ValueType::Hash if field + value <= JOINED => Part::FieldAndValue(field as u8, value as u8),
            ValueType::Hash => {
                self.parts.add(storage, Part::Value(length(value)), value, 0, count);
                if expires { Part::ExpiringField(length(field)) } else { Part::Field(length(field)) }
            }
            ValueType::Zset => Part::Field(member_length(field)),
            _ => Part::Field(length(field)),
        };
        self.parts.add(storage, part, field, 0, count);
    }

    fn fill_order(&self, entries: &impl Contents) -> Result<FillOrder> {
        let (shape, limits) = (entries.shape(), self.limits);
        let (threshold, compact) = match shape.value_type {
            ValueType::Hash => (limits.hash, limits.hash.entries),
            ValueType::Zset => (limits.zset, limits.zset.entries),
            _ => (limits.set, limits.set.entries.max(limits.intset_entries)),
        };
        // How a table began is forgotten once it has doubled twice.
        let [integers, short] =
            if shape.entries / 4 <= compact { entries.leading(threshold.value)? } else { [0, u64::MAX] };
        let position = |leading: u64| {
            if leading < shape.entries { leading.min(FillOrder::NEVER.into()) as u16 } else { FillOrder::NEVER }
        };
        let entry_bytes = (shape.fields.bytes + shape.values.bytes).div_ceil(shape.entries).max(1);
        Ok(FillOrder {
            entries: shape.entries,
            first_command: shape.entries.min(COMMAND_ENTRIES).min(STEP_BYTES / entry_bytes + 1) as u16,
            is_large: !fits_one_step(shape),
            is_merged_singly: entries.is_merged_singly(),
            leading_integers: if shape.value_type == ValueType::Set { position(integers) } else { 0 },
            leading_short: position(short),
        })
    }
}
