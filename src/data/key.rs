//! A key with all that it holds. This is the only form in which writers, the model and loaders see data.

use crate::base::error::Result;
use crate::data::action::{Fold, Folds};
use crate::data::extras::Extras;
use crate::data::lifetime::Lifetime;
use crate::data::order::SortKey;
use crate::data::record::{Header, Record};
use crate::data::row::Row;
use crate::data::shape::Shape;
use crate::data::value::Entry;
use crate::format::bitmap;

/// One key with its distinct entries. A key need not fit in memory.
#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub name: &'a [u8],
    pub shard: usize,
    pub slot: u16,
    pub db: u32,
    pub expiry: Option<Lifetime>,
    pub shape: &'a Shape,
    /// Those that [`each_write`](Self::each_write) gives.
    pub folds: Folds,
    pub entries: Entries<'a>,
    /// Only of a key that a server saved.
    pub extras: Option<&'a Extras<'a>>,
}

/// Where a key's entries are. The first two are the usual cases, and are read without indirect calls.
#[derive(Clone, Copy)]
pub enum Entries<'a> {
    /// In these records of `data`, which have this header if all of `data` shares one.
    Picked {
        data: &'a [u8],
        header: Option<Header>,
        picks: &'a [SortKey],
    },
    Row(Row<'a>),
    Elsewhere(&'a dyn EntrySource),
}

/// Entries that can be read any number of times, always in the same order or its reverse.
pub trait EntrySource: Sync {
    fn each(&self, backwards: bool, each: &mut dyn FnMut(Fold, Entry<'_>) -> Result<()>) -> Result<()>;
}

/// Packed records, each of which is one entry.
impl EntrySource for &[u8] {
    fn each(&self, backwards: bool, each: &mut dyn FnMut(Fold, Entry<'_>) -> Result<()>) -> Result<()> {
        let mut give = |record: Record<'_>| each(record.action.fold(), record.entry());
        if backwards {
            let offsets: Vec<_> = Record::all(self).map(|(offset, _)| offset).collect();
            offsets.into_iter().rev().try_for_each(|offset| give(Record::read(&self[offset..]).0))
        } else {
            Record::all(self).try_for_each(|(_, record)| give(record))
        }
    }
}

impl Entries<'_> {
    /// A list's come in the order in which they were pushed, at whichever end.
    #[inline(always)]
    pub fn each(&self, mut each: impl FnMut(Fold, Entry<'_>) -> Result<()>) -> Result<()> {
        match *self {
            Self::Picked { data, header: Some(header), picks } => {
                for pick in picks {
                    each(header.action().fold(), header.read(&data[pick.offset()..]).entry())?;
                }
            }
            Self::Picked { data, header: None, picks } => {
                for record in picks.iter().map(|pick| pick.record(data)) {
                    each(record.action.fold(), record.entry())?;
                }
            }
            Self::Row(row) => {
                return row.each(
                    #[inline(always)]
                    |entry| each(Fold::Last, entry),
                );
            }
            Self::Elsewhere(source) => return by_address(each, |each| source.each(false, each)),
        }
        Ok(())
    }

    /// A list's elements from left to right.
    fn each_in_list(&self, each: &mut dyn FnMut(Fold, Entry<'_>) -> Result<()>) -> Result<()> {
        let mut on_the_left = |fold, entry: Entry<'_>| if fold == Fold::Prepend { each(fold, entry) } else { Ok(()) };
        match *self {
            Self::Picked { data, picks, .. } => {
                let mut records = picks.iter().rev().map(|pick| pick.record(data));
                records.try_for_each(|record| on_the_left(record.action.fold(), record.entry()))?;
            }
            Self::Row(_) => {}
            Self::Elsewhere(source) => source.each(true, &mut on_the_left)?,
        }
        self.each(|fold, entry| if fold == Fold::Prepend { Ok(()) } else { each(fold, entry) })
    }
}

/// Keeps the closure's variables in registers on the paths that do not need its address.
#[inline(always)]
fn by_address(
    mut each: impl FnMut(Fold, Entry<'_>) -> Result<()>,
    call: impl FnOnce(&mut dyn FnMut(Fold, Entry<'_>) -> Result<()>) -> Result<()>,
) -> Result<()> {
    call(&mut each)
}

impl Key<'_> {
    /// Calls `each` for every entry: a list's from left to right, a stream's and a bitmap's in ascending
    /// order, and the others in an order that depends on the fields alone or, from a dump, in the dump's. May be
    /// called again.
    #[inline(always)]
    pub fn each(&self, mut each: impl FnMut(Entry<'_>) -> Result<()>) -> Result<()> {
        if self.folds.contains(Fold::Prepend) {
            return by_address(move |_, entry| each(entry), |each| self.entries.each_in_list(each));
        }
        self.entries.each(
            #[inline(always)]
            move |_, entry| each(entry),
        )
    }

    /// Calls `each` with the writes that make this key on an empty server, one for each entry. On a key
    /// that exists, they do what the job's commands would have done.
    #[inline(always)]
    pub fn each_write(&self, each: impl FnMut(Fold, Entry<'_>) -> Result<()>) -> Result<()> {
        self.entries.each(each)
    }

    /// Calls `each` with the string that a server stores for a bitmap, in consecutive blocks.
    pub fn each_bitmap_block(&self, each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut string = bitmap::Writer::new(self.shape.values.bytes, each);
        self.each(|entry| string.set(entry.bit()))?;
        string.finish()
    }
}
