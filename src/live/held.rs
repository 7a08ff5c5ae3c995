//! A copy of a key, for a master's thread that needs it after the sorter has moved on.

use super::spool::{BlockFile, Spool};
use crate::base::copy::Buffer;
use crate::base::error::Result;
use crate::base::units::Moment;
use crate::data::action::{Action, Fold, Folds};
use crate::data::extras::{ExpiringFields, Extras, FieldExpiries, Saved};
use crate::data::key::{Entries, EntrySource, Key};
use crate::data::lifetime::Lifetime;
use crate::data::record::Record;
use crate::data::shape::Shape;
use crate::data::value::{Entry, ValueType};
use crate::format::stream_state::StreamState;
use crate::target::steps::fits_one_step;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

/// The bytes of a large key that stay in memory.
const BLOCK_BYTES: usize = 64 << 10;

/// What names a key, and says which server has it.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub name: &'a [u8],
    pub slot: u16,
    /// 0 stands for the database that the URL or `--db` names.
    pub db: u32,
}

impl<'a> Place<'a> {
    #[inline(always)]
    pub fn of(key: &Key<'a>) -> Self {
        Self { name: key.name, slot: key.slot, db: key.db }
    }
}

/// All of a key but its [`Place`].
pub struct HeldKey {
    pub shape: Shape,
    pub expiry: Option<Lifetime>,
    pub shard: usize,
    folds: Folds,
    /// One for each entry.
    records: Records,
    extras: Option<Box<HeldExtras>>,
}

enum Records {
    /// At this place in the buffer that the key was copied to.
    Aside(Range<usize>),
    /// Those of a list are from left to right, however they were pushed.
    Spooled(Box<Spool>),
}

/// The owned form of [`Extras`].
#[derive(Default)]
pub struct HeldExtras {
    /// How many fields have a TTL, and the earliest and latest. Each record has its own.
    pub field_expiries: Option<(u64, Moment, Moment)>,
    pub stream: Option<StreamState>,
    pub opaque: Option<String>,
    /// The type id, whether it is Valkey's, and the bytes of an opaque value.
    pub saved: Option<(u8, bool, Vec<u8>)>,
}

/// Whether a key has more than its entries and its expiry, as only one from a dump can.
#[inline]
pub fn has_extras(key: &Key<'_>) -> bool {
    key.extras
        .is_some_and(|extras| extras.field_expiries.is_some() || extras.stream.is_some() || extras.opaque.is_some())
}

impl HeldKey {
    /// Copies the entries to `aside`, or to a temporary file in `folder` if they are many.
    #[inline]
    pub fn new(key: &Key<'_>, aside: &mut Buffer, folder: &Path) -> Result<Self> {
        let (mut folds, start) = (key.folds, aside.len());
        let records = if fits_one_step(key.shape) {
            each_record(key, false, |record| {
                record.put(aside);
                Ok(())
            })?;
            Records::Aside(start..aside.len())
        } else {
            let mut spool = Self::spool(folder);
            each_record(key, folds.contains(Fold::Prepend), |record| spool.put(record))?;
            folds = if folds.contains(Fold::Prepend) { Folds::of(Fold::Append) } else { folds };
            Records::Spooled(Box::new(spool))
        };
        let extras = key.extras.filter(|_| has_extras(key)).map(|extras| {
            let saved = extras.saved.filter(|_| extras.opaque.is_some());
            Box::new(HeldExtras {
                field_expiries: extras.field_expiries.map(|all| (all.count, all.earliest, all.latest)),
                stream: extras.stream.cloned(),
                opaque: extras.opaque.map(Into::into),
                saved: saved.map(|saved| (saved.type_id, saved.is_valkey, saved.bytes.into())),
            })
        });
        Ok(Self { shape: *key.shape, expiry: key.expiry, shard: key.shard, folds, records, extras })
    }

    /// For the entries of a large key.
    pub fn spool(folder: &Path) -> Spool {
        Spool::new(Arc::new(BlockFile::new(folder)), BLOCK_BYTES)
    }

    /// A key that was read from a server, entry by entry.
    pub fn of_spool(shape: Shape, entries: Spool, extras: Option<HeldExtras>) -> Self {
        let (folds, records) = (Folds::of(Fold::Last), Records::Spooled(Box::new(entries)));
        Self { shape, expiry: None, shard: 0, folds, records, extras: extras.map(Box::new) }
    }

    /// About the memory that it takes, apart from what it has put aside.
    pub fn cost(&self) -> usize {
        let spooled = if let Records::Spooled(spool) = &self.records { BLOCK_BYTES + spool.resident() } else { 0 };
        let saved = self.extras.as_ref().and_then(|extras| extras.saved.as_ref());
        size_of::<Self>() + spooled + saved.map_or(0, |(.., bytes)| bytes.len())
    }

    /// Calls `then` with the key. `aside` is the buffer that it was copied to.
    pub fn with<T>(&self, Place { name, slot, db }: Place<'_>, aside: &[u8], then: impl FnOnce(&Key<'_>) -> T) -> T {
        let source = Source { records: &self.records, aside };
        let extras = self.extras.as_deref().map(|held| Extras {
            field_expiries: held.field_expiries.map(|(count, earliest, latest)| FieldExpiries {
                count,
                earliest,
                latest,
                fields: &source,
            }),
            stream: held.stream.as_ref(),
            opaque: held.opaque.as_deref(),
            saved: held.saved.as_ref().map(|&(type_id, is_valkey, ref bytes)| Saved { type_id, is_valkey, bytes }),
            ..Extras::default()
        });
        let Self { ref shape, expiry, shard, folds, .. } = *self;
        let entries = Entries::Elsewhere(&source);
        then(&Key { name, shard, slot, db, expiry, shape, folds, entries, extras: extras.as_ref() })
    }
}

#[inline(always)]
fn each_record(key: &Key<'_>, left_to_right: bool, mut each: impl FnMut(Record<'_>) -> Result<()>) -> Result<()> {
    let value_type = key.shape.value_type;
    if let Some(expiries) = key.extras.and_then(|extras| extras.field_expiries) {
        expiries.fields.each(&mut |entry, end| {
            let expiry = end.map(|end| Lifetime::Until(end).pack());
            let record = Record::of_entry(Action::new(ValueType::Hash, Fold::Last), entry);
            each(Record { expiry: expiry.as_slice().as_flattened(), ..record })
        })
    } else if left_to_right {
        key.each(|entry| each(Record::of_entry(Action::new(value_type, Fold::Append), entry)))
    } else {
        key.each_write(
            #[inline(always)]
            |fold, entry| each(Record::of_entry(Action::new(value_type, fold), entry)),
        )
    }
}

struct Source<'a> {
    records: &'a Records,
    aside: &'a [u8],
}

impl Source<'_> {
    fn each_block(&self, mut each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        match self.records {
            Records::Aside(place) => each(&self.aside[place.clone()]),
            Records::Spooled(spool) => spool.each_block(each),
        }
    }
}

/// Only a list with elements that were pushed on the left is read backwards, and that is in one block.
impl EntrySource for Source<'_> {
    fn each(&self, backwards: bool, each: &mut dyn FnMut(Fold, Entry<'_>) -> Result<()>) -> Result<()> {
        self.each_block(|block| EntrySource::each(&block, backwards, each))
    }
}

impl ExpiringFields for Source<'_> {
    fn each(&self, each: &mut dyn FnMut(Entry<'_>, Option<Moment>) -> Result<()>) -> Result<()> {
        let end = |record: Record<'_>| record.lifetime().map(|lifetime| lifetime.end(Moment(0)));
        self.each_block(|block| Record::all(block).try_for_each(|(_, record)| each(record.entry(), end(record))))
    }
}
