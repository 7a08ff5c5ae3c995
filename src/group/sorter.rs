//! Sorting one piece of records into keys and dropping what later records replace.

use super::order::{self, Place};
use super::run::Extent;
use crate::copy::{Buffer, same};
use crate::error::{Error, Result, excerpt};
use crate::record::{Kind, Record};
use crate::shape::{Entry, Shape};

/// One thread's working space.
#[derive(Default)]
pub(super) struct Sorter {
    pub data: Buffer,
    places: Vec<Place>,
    scratch: Vec<Place>,
    counts: Vec<u32>,
}

/// One key's distinct entries within a piece, in output order.
pub(super) struct Sorted<'a> {
    pub lane: u32,
    pub key: &'a [u8],
    pub shape: &'a Shape,
    pub data: &'a [u8],
    pub places: &'a [Place],
}

impl Sorter {
    /// Calls `each` for every key of `piece`, in output order.
    #[inline]
    pub fn each_key(&mut self, piece: &Extent<'_>, mut each: impl FnMut(Sorted<'_>) -> Result<()>) -> Result<()> {
        self.sort(piece)?;
        let data = &self.data[..];
        let mut rest = &mut self.places[..];
        while let Some(&place) = rest.first() {
            // Nearly always, records at one position are distinct entries of one key.
            let first = place.record(data);
            let mut shape = Shape::new(first.kind);
            shape.add(entry(&first));
            let (mut len, mut plain) = (1, true);
            while let Some(next) = rest.get(len).filter(|next| next.position() == place.position()) {
                let record = next.record(data);
                plain &= (record.kind == first.kind)
                    & same(record.key, first.key)
                    & (next.rank() != rest[len - 1].rank() || first.kind == Kind::List);
                if plain {
                    shape.add(entry(&record));
                }
                len += 1;
            }
            let places;
            (places, rest) = rest.split_at_mut(len);
            if plain {
                each(Sorted { lane: first.lane, key: first.key, shape: &shape, data, places })?;
            } else {
                untangle(data, places, &mut each)?;
            }
        }
        Ok(())
    }

    fn sort(&mut self, piece: &Extent<'_>) -> Result<()> {
        piece.read(&mut self.data)?;
        self.places.clear();
        self.places.extend(Record::all(&self.data).map(|(offset, record)| Place::new(&record, offset)));
        if self.scratch.len() < self.places.len() {
            self.scratch.resize(self.places.len(), Place::default());
        }
        let scratch = &mut self.scratch[..self.places.len()];
        order::sort(&mut self.places, scratch, &mut self.counts);
        Ok(())
    }
}

#[inline(always)]
pub(super) fn entry<'a>(record: &Record<'a>) -> Entry<'a> {
    Entry { field: record.field, value: record.value }
}

/// Deals with records at one position among which are repeats, or different keys or fields whose
/// hashes collide. Left interleaved, those would make a duplicate key, on which a server aborts.
#[inline(never)]
fn untangle(data: &[u8], places: &mut [Place], each: &mut dyn FnMut(Sorted<'_>) -> Result<()>) -> Result<()> {
    let key = |place: &Place| place.record(data).key;
    let field = |place: &Place| place.record(data).field;
    // Both sorts are stable, and make one pass where nothing collides.
    places.sort_by_key(key);
    for places in places.chunk_by_mut(|a, b| same(key(a), key(b))) {
        let first = places[0].record(data);
        if let Some(other) = places.iter().map(|place| place.record(data).kind).find(|kind| *kind != first.kind) {
            return Err(two_types(first.key, first.kind, other));
        }
        places.chunk_by_mut(|a, b| a.rank() == b.rank()).for_each(|tied| tied.sort_by_key(field));
        let mut shape = Shape::new(first.kind);
        for at in 0..places.len() {
            let place = places[at];
            let replaces = |next: &Place| {
                first.kind != Kind::List && next.rank() == place.rank() && same(field(next), field(&place))
            };
            if !places.get(at + 1).is_some_and(replaces) {
                places[shape.entries as usize] = place;
                shape.add(entry(&place.record(data)));
            }
        }
        each(Sorted {
            lane: first.lane,
            key: first.key,
            shape: &shape,
            data,
            places: &places[..shape.entries as usize],
        })?;
    }
    Ok(())
}

pub(super) fn two_types(key: &[u8], a: Kind, b: Kind) -> Error {
    Error::data(format!(
        "the key {} is written by both {} and {}, and a key holds one type",
        excerpt(key),
        a.min(b).command(),
        a.max(b).command()
    ))
    .with_hint("give each layout's keys a prefix of their own")
}
