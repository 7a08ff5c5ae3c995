//! What single keys show about the thresholds of compact encodings: which fields are too long for them, and
//! whether the server that saved a dump had others.

use crate::base::error::{Result, excerpt};
use crate::base::units::{Count, Size};
use crate::data::key::Key;
use crate::data::shape::Shape;
use crate::data::value::ValueType;
use crate::forecast::{Compact, Servers};
use crate::model::{Cohort, Price, PriceList};
use crate::report::{Advice, Topic, counted, percent};
use crate::target::{Limits, Target, Threshold};
use serde::{Deserialize, Serialize};

/// No server should pack longer strings than this, and its table hardly counts beside them.
const LONGEST_PACKED: u32 = 4096;
/// With more long fields than this, or with a longer name, fields are data and not columns.
const MOST_FIELDS: usize = 32;
const LONGEST_NAME: usize = 128;
/// How many of them a message names.
const NAMED: usize = 3;

/// The hashes that have few enough fields for the compact encoding, and a string that is too long for it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct LongValues {
    keys: u64,
    longest: u32,
    /// What they cost beyond what they would if they were packed.
    loss: Price,
    /// Each field with a long value, and in how many keys.
    fields: Vec<(Vec<u8>, u64)>,
    has_too_many_fields: bool,
}

impl LongValues {
    /// Whether a key of this shape is one of them.
    #[inline(always)]
    pub fn takes(limits: &Limits, shape: &Shape) -> bool {
        let longest = shape.fields.longest.max(shape.values.longest);
        shape.value_type == ValueType::Hash
            && u64::from(longest) > limits.hash.value
            && longest <= LONGEST_PACKED
            && shape.entries <= limits.hash.entries
    }

    /// `price` is what the key costs.
    pub fn add(&mut self, limits: &Limits, key: &Key<'_>, price: &Price, prices: &mut PriceList<'_>) -> Result<()> {
        let raised = Limits { hash: Threshold { value: LONGEST_PACKED.into(), ..limits.hash }, ..*limits };
        self.keys += 1;
        self.longest = self.longest.max(key.shape.fields.longest.max(key.shape.values.longest));
        self.loss.add(price, 1.0);
        self.loss.add(&prices.under(&raised, &Cohort::of(key)), -1.0);
        if self.has_too_many_fields {
            return Ok(());
        }
        key.each(|entry| {
            if entry.field.len().max(entry.value.len()) as u64 > limits.hash.value {
                self.add_field(entry.field, 1);
            }
            Ok(())
        })
    }

    fn add_field(&mut self, field: &[u8], keys: u64) {
        match self.fields.iter().position(|(known, _)| known == field) {
            Some(at) => self.fields[at].1 += keys,
            None if self.fields.len() < MOST_FIELDS && field.len() <= LONGEST_NAME => {
                self.fields.push((field.into(), keys));
            }
            None => self.has_too_many_fields = true,
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.keys += other.keys;
        self.longest = self.longest.max(other.longest);
        self.loss.add(&other.loss, 1.0);
        self.has_too_many_fields |= other.has_too_many_fields;
        other.fields.iter().for_each(|(field, keys)| self.add_field(field, *keys));
    }

    pub fn longest(&self) -> u64 {
        self.longest.into()
    }

    /// The bytes that packing them would save on the target at this place.
    pub fn saving(&self, target: usize) -> f64 {
        self.loss.bytes(target)
    }

    /// As in `the field "bio"`, the most frequent first. `None` unless there are just a few.
    pub fn culprits(&self) -> Option<String> {
        let mut fields: Vec<_> = self.fields.iter().filter(|_| !self.has_too_many_fields).collect();
        fields.sort_by_key(|(name, keys)| (std::cmp::Reverse(keys), name));
        let names = Vec::from_iter(fields.iter().take(NAMED).map(|(name, _)| excerpt(name))).join(", ");
        match fields.len() {
            0 => None,
            1 => Some(format!("the field {names}")),
            count if count <= NAMED => Some(format!("the fields {names}")),
            count => Some(format!("the fields {names} and {} more", count - NAMED)),
        }
    }

    /// `saving` is of the `used` bytes on `target`.
    pub fn advice(&self, limits: &Limits, target: Target, saving: u64, used: u64) -> Advice {
        let needed = Threshold { entries: 0, value: self.longest() };
        let (setting, limit, _) = &Compact::Hash.too_low(limits, needed, target)[0];
        let message = format!(
            "Long values: in {} of the input's hashes, {} past {setting} {limit} and up to {} bytes. They lose the \
             compact encoding, which costs {} on {target}, {} of the total. Shorten what is too long, or set \
             `{setting} {}` on the server, at the price of slower reads.",
            Count(self.keys),
            self.culprits().map_or("a field or value is".into(), |culprits| {
                format!("{culprits} {}", if self.fields.len() == 1 { "is" } else { "are" })
            }),
            Count(self.longest()),
            Size(saving),
            percent(saving, used),
            self.longest.next_power_of_two(),
        );
        Advice { topic: Topic::LongValues, message, saving_bytes: Some(saving) }
    }
}

/// The keys that a server saved packed, although the job's thresholds would not pack them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct PackedBeyond {
    keys: u64,
    /// The most entries and the longest string, in the order of [`Compact::ALL`].
    needed: [[u64; 2]; Compact::ALL.len()],
}

impl PackedBeyond {
    #[cold]
    pub fn add(&mut self, shape: &Shape) {
        if let Some(compact) = Compact::of(shape.value_type, shape.fields.integers == shape.entries) {
            self.keys += 1;
            self.raise(compact as usize, [shape.entries, shape.fields.longest.max(shape.values.longest).into()]);
        }
    }

    fn raise(&mut self, compact: usize, needed: [u64; 2]) {
        self.needed[compact] = [0, 1].map(|side| self.needed[compact][side].max(needed[side]));
    }

    pub fn merge(&mut self, other: &Self) {
        self.keys += other.keys;
        other.needed.into_iter().enumerate().for_each(|(compact, needed)| self.raise(compact, needed));
    }

    pub fn advice(&self, servers: &Servers<'_>, target: Target) -> Option<Advice> {
        let too_low = Compact::ALL.into_iter().zip(self.needed).flat_map(|(compact, [entries, value])| {
            compact.too_low(&servers.config.limits, Threshold { entries, value }, target)
        });
        let settings =
            Vec::from_iter(too_low.map(|(name, now, needed)| format!("{name} of at least {needed}, not {now}")));
        let message = format!(
            "Other thresholds: to save {} packed, the server had {}. If the server that loads them has those settings \
             too, give its configuration with --server-config; they may take several times as much without.",
            counted(self.keys, "key"),
            settings.join(", and "),
        );
        (!settings.is_empty()).then_some(Advice { topic: Topic::ServerConfig, message, saving_bytes: None })
    }
}
