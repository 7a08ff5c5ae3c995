//! The entries of a key that exists, or of one that is only expected.

use super::bin::{Extra, Part, Parts, Storage};
use super::groups;
use super::radix::node_size;
use super::stream::{self, StreamParts};
use crate::base::error::Result;
use crate::data::action::Fold;
use crate::data::extras::FieldExpiries;
use crate::data::key::Key;
use crate::data::packing::ziplist_size;
use crate::data::shape::{Shape, Strings};
use crate::data::value::ValueType;
use crate::format::integer;
use crate::format::listpack::{BackLengths, Element};
use crate::format::stream::Message;
use crate::format::stream_node::{Cutter, End, NodeLimit};
use xxhash_rust::xxh3::xxh3_64;

/// Expected strings of mixed lengths are priced at this many of them.
const SPREAD: u64 = 16;
/// How many pairs of lengths are counted before they are handed on.
const RECENT_LENGTHS: usize = 8;

/// One list element: its length, and its size in each kind of node.
#[derive(Clone, Copy)]
pub struct ListItem {
    pub len: u64,
    pub packed: u64,
    pub zipped: u64,
}

/// What a census needs to know beyond a key's shape. By default, the entries are typical of it.
pub trait Contents {
    fn shape(&self) -> &Shape;

    /// Calls `each` with a field's length, its value's, and how many entries are like that.
    fn lengths(&self, mut each: impl FnMut(u64, u64, f64)) -> Result<()> {
        let shape = self.shape();
        let steps = if is_uniform(&shape.fields) && is_uniform(&shape.values) { 1 } else { SPREAD };
        // Evenly around the mean, as far as the nearer extreme. Field and value do not rise together.
        let at = |strings: &Strings, step: u64| {
            let mean = strings.bytes as f64 / shape.entries as f64;
            let reach = (mean - f64::from(strings.shortest)).min(f64::from(strings.longest) - mean).max(0.0) + 0.5;
            (mean + reach * ((2 * step + 1) as f64 / steps as f64 - 1.0)).round() as u64
        };
        for step in 0..steps {
            each(at(&shape.fields, step), at(&shape.values, step * 7 % steps), shape.entries as f64 / steps as f64);
        }
        Ok(())
    }

    /// Calls `each` for every run of like elements, in order.
    fn items(&self, mut each: impl FnMut(ListItem, u64)) -> Result<()> {
        let shape = self.shape();
        // Two runs keep the total where the mean is a fraction.
        let values = &shape.values;
        let longer = values.packed % shape.entries;
        let [len, packed, zipped] = [values.bytes, values.packed, values.zipped].map(|total| total / shape.entries);
        each(ListItem { len, packed, zipped }, shape.entries - longer);
        each(ListItem { len: len + 1, packed: packed + 1, zipped: zipped + 1 }, longer);
        Ok(())
    }

    /// Counts the parts of `weight` such streams.
    fn add_stream(&self, limit: NodeLimit, bins: &mut impl Parts, weight: f64) -> Result<()> {
        stream::add_typical(self.shape(), limit, bins, weight);
        Ok(())
    }

    /// How many entries come before the first field that is no integer, and before the first entry
    /// with a string of more than `limit` bytes.
    fn leading(&self, limit: u64) -> Result<[u64; 2]> {
        let shape = self.shape();
        let all_if = |holds: bool| if holds { shape.entries } else { 0 };
        let longest = shape.fields.longest.max(shape.values.longest);
        Ok([all_if(shape.fields.integers == shape.entries), all_if(u64::from(longest) <= limit)])
    }

    /// Whether a merge sends each entry in a command of its own, as for `HINCRBY`.
    fn is_merged_singly(&self) -> bool {
        false
    }

    /// The least hash of the fields, if they are known.
    fn fingerprint(&self) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Whether a server saved it packed.
    fn was_packed(&self) -> bool {
        false
    }

    fn field_expiries(&self) -> Option<FieldExpiries<'_>> {
        None
    }

    /// Whether a string that is an integer is below zero.
    fn is_negative(&self) -> Result<bool> {
        Ok(false)
    }
}

/// Whether all have one length.
pub fn is_uniform(strings: &Strings) -> bool {
    strings.shortest >= strings.longest
}

impl Contents for Key<'_> {
    #[inline(always)]
    fn shape(&self) -> &Shape {
        self.shape
    }

    fn lengths(&self, mut each: impl FnMut(u64, u64, f64)) -> Result<()> {
        if is_uniform(&self.shape.fields) && is_uniform(&self.shape.values) {
            return self.shape.lengths(each);
        }
        // Most keys have a few lengths, and counting them here is much quicker than a call for each entry.
        let mut recent = [([0, 0], 0.0); RECENT_LENGTHS];
        let mut give = |([field, value], count): ([usize; 2], f64)| {
            if count > 0.0 {
                each(field as u64, value as u64, count);
            }
        };
        self.each(|entry| {
            let lengths = [entry.field.len(), entry.value.len()];
            let place = &mut recent[(lengths[0] + 3 * lengths[1]) % RECENT_LENGTHS];
            if place.0 != lengths {
                give(std::mem::replace(place, (lengths, 0.0)));
            }
            place.1 += 1.0;
            Ok(())
        })?;
        recent.into_iter().for_each(give);
        Ok(())
    }

    fn items(&self, mut each: impl FnMut(ListItem, u64)) -> Result<()> {
        if is_uniform(&self.shape.values) && self.shape.values.integers == 0 {
            return self.shape.items(each);
        }
        self.each(|entry| {
            let element = Element::of(entry.value);
            each(
                ListItem {
                    len: entry.value.len() as u64,
                    packed: element.size() as u64,
                    zipped: ziplist_size(element),
                },
                1,
            );
            Ok(())
        })
    }

    fn add_stream(&self, limit: NodeLimit, bins: &mut impl Parts, weight: f64) -> Result<()> {
        if let Some(state) = self.extras.and_then(|extras| extras.stream) {
            groups::add(&state.groups, bins, weight);
        }
        if self.shape.entries == 0 {
            // The root of its tree.
            bins.add(Storage::Stream, Part::Extra(Extra::Node, node_size(0, 0) as u32), 0, 0, weight);
            return Ok(());
        }
        let mut cutter = Cutter::new(limit, BackLengths::Exact);
        let mut parts = StreamParts::new(bins, self.shape);
        self.each(|entry| {
            cutter.push(Message::read(entry.value)).inspect(|(full, end)| parts.add(full, *end, weight));
            Ok(())
        })?;
        parts.add(&cutter.node, End::Stream, weight);
        Ok(())
    }

    fn leading(&self, limit: u64) -> Result<[u64; 2]> {
        let (mut leading, mut index) = ([0, 0], 0);
        let has_values = self.shape.values.bytes > 0;
        self.each(|entry| {
            let longest = entry.field.len().max(if has_values { entry.value.len() } else { 0 });
            leading[0] += u64::from(leading[0] == index && integer::canonical(entry.field).is_some());
            leading[1] += u64::from(leading[1] == index && longest as u64 <= limit);
            index += 1;
            Ok(())
        })?;
        Ok(leading)
    }

    fn is_merged_singly(&self) -> bool {
        self.folds.contains(Fold::Sum) || self.shape.value_type == ValueType::Hash && self.folds.contains(Fold::First)
    }

    fn fingerprint(&self) -> Result<Option<u64>> {
        let mut least = u64::MAX;
        self.each(|entry| {
            least = least.min(xxh3_64(entry.field));
            Ok(())
        })?;
        Ok(Some(least))
    }

    #[inline(always)]
    fn was_packed(&self) -> bool {
        self.extras.is_some_and(|extras| extras.was_packed)
    }

    #[inline(always)]
    fn field_expiries(&self) -> Option<FieldExpiries<'_>> {
        self.extras?.field_expiries
    }

    fn is_negative(&self) -> Result<bool> {
        let mut is_negative = false;
        self.each(|entry| {
            is_negative = entry.value[0] == b'-';
            Ok(())
        })?;
        Ok(is_negative)
    }
}

impl Contents for Shape {
    fn shape(&self) -> &Shape {
        self
    }
}
