//! Sorting one piece of records into keys and dropping what later records replace.

use super::order::{self, Place};
use super::run::Extent;
use crate::copy::{Buffer, same};
use crate::error::{Error, Result, excerpt};
use crate::format::integer::canonical;
use crate::record::{Form, Kind, Record};
use crate::shape::{Entry, Shape};

/// One thread's working space.
#[derive(Default)]
pub(super) struct Sorter {
    data: Buffer,
    unsorted: Vec<Place>,
    places: Vec<Place>,
    counts: Vec<u32>,
    multiples: Multiples,
}

/// One key's distinct entries within a piece, in output order.
pub(super) struct Sorted<'a> {
    pub lane: u32,
    pub key: &'a [u8],
    pub shape: &'a Shape,
    pub data: &'a [u8],
    /// The form of every record, if they share one.
    pub form: Option<Form>,
    pub places: &'a [Place],
}

impl Sorter {
    /// Calls `each` for every key of `piece`, in output order.
    #[inline]
    pub fn each_key(&mut self, piece: &Extent<'_>, each: impl FnMut(Sorted<'_>) -> Result<()>) -> Result<()> {
        piece.read(&mut self.data)?;
        let (data, form) = (&self.data[..], Form::shared_by(&self.data));
        self.unsorted.clear();
        let are_alike = match form {
            Some(form) => place_even(data, form, &mut self.unsorted),
            None => {
                self.unsorted.extend(Record::all(data).map(|(offset, record)| Place::new(&record, offset)));
                false
            }
        };
        if self.places.len() < self.unsorted.len() {
            self.places.resize(self.unsorted.len(), Place::default());
        }
        let places = &mut self.places[..self.unsorted.len()];
        order::sort(&mut self.unsorted, places, &mut self.counts);

        match form.filter(|_| are_alike) {
            Some(form) => {
                self.multiples.restart(&form.read(data));
                each_alike(data, form, places, &mut self.multiples, each)
            }
            None => each_mixed(data, form, places, each),
        }
    }
}

/// Adds the places of records that share a form, and says whether their entries all have one shape.
#[inline(never)]
fn place_even(data: &[u8], form: Form, places: &mut Vec<Place>) -> bool {
    let records = || data.chunks_exact(form.size()).map(move |packed| form.read(packed));
    places.extend(records().enumerate().map(|(index, record)| Place::new(&record, index * form.size())));
    // Strings of one length differ in shape only if they are integers. Scores and bits always may.
    #[inline(always)]
    fn are_alike<'a>(mut strings: impl Iterator<Item = &'a [u8]>) -> bool {
        match strings.next() {
            None | Some([]) => true,
            Some(first) if canonical(first).is_some() => strings.all(|string| same(string, first)),
            Some(_) => strings.all(|string| canonical(string).is_none()),
        }
    }
    !matches!(form.kind, Kind::Zset | Kind::Bitmap)
        && are_alike(records().map(|record| record.field))
        && are_alike(records().map(|record| record.value))
}

/// Nearly always, the records at one position are distinct entries of one key. Returns how many
/// there are at the start of `places`, and whether that holds; `belongs` compares a record's key.
#[inline(always)]
fn stretch(places: &[Place], kind: Kind, mut belongs: impl FnMut(Place) -> bool) -> (usize, bool) {
    let (mut previous, mut len, mut is_plain) = (places[0], 1, true);
    while let Some(&next) = places.get(len).filter(|next| next.position() == previous.position()) {
        is_plain &= belongs(next) & ((next.rank() != previous.rank()) | (kind == Kind::List));
        (previous, len) = (next, len + 1);
    }
    (len, is_plain)
}

/// Where all entries have one shape, a key's shape follows from their number.
#[inline(never)]
fn each_alike(
    data: &[u8],
    form: Form,
    mut rest: &mut [Place],
    multiples: &mut Multiples,
    mut each: impl FnMut(Sorted<'_>) -> Result<()>,
) -> Result<()> {
    while let Some(place) = rest.first() {
        let Record { lane, key, .. } = form.read(&data[place.offset()..]);
        let (len, is_plain) = stretch(rest, form.kind, |next| same(form.read(&data[next.offset()..]).key, key));
        let places;
        (places, rest) = rest.split_at_mut(len);
        if is_plain {
            each(Sorted { lane, key, shape: multiples.of(len), data, form: Some(form), places })?;
        } else {
            untangle(data, Some(form), places, &mut each)?;
        }
    }
    Ok(())
}

#[inline(never)]
fn each_mixed(
    data: &[u8],
    form: Option<Form>,
    mut rest: &mut [Place],
    mut each: impl FnMut(Sorted<'_>) -> Result<()>,
) -> Result<()> {
    while let Some(place) = rest.first() {
        let first = place.record(data);
        let mut shape = Shape::new(first.kind);
        shape.add(entry(&first));
        let (len, is_plain) = stretch(
            rest,
            first.kind,
            #[inline(always)]
            |next| {
                let record = next.record(data);
                let belongs = record.kind == first.kind && same(record.key, first.key);
                if belongs {
                    shape.add(entry(&record));
                }
                belongs
            },
        );
        let places;
        (places, rest) = rest.split_at_mut(len);
        if is_plain {
            each(Sorted { lane: first.lane, key: first.key, shape: &shape, data, form, places })?;
        } else {
            untangle(data, form, places, &mut each)?;
        }
    }
    Ok(())
}

/// The shapes of keys with 1, 2, 3... entries of one shape.
#[derive(Default)]
struct Multiples {
    small: Vec<Shape>,
    large: Option<Shape>,
}

impl Multiples {
    const SMALL: usize = 128;

    fn restart(&mut self, record: &Record<'_>) {
        let mut shape = Shape::new(record.kind);
        self.small.clear();
        self.small.extend((0..=Self::SMALL).map(|_| {
            let previous = shape;
            shape.add(entry(record));
            previous
        }));
    }

    #[inline(always)]
    fn of(&mut self, entries: usize) -> &Shape {
        if entries <= Self::SMALL {
            return &self.small[entries];
        }
        let shape = self.large.insert(self.small[entries % Self::SMALL]);
        (0..entries / Self::SMALL).for_each(|_| shape.merge(&self.small[Self::SMALL]));
        shape
    }
}

#[inline(always)]
pub(super) fn entry<'a>(record: &Record<'a>) -> Entry<'a> {
    Entry { field: record.field, value: record.value }
}

/// Deals with records at one position among which are repeats, or different keys or fields whose
/// hashes collide. Left interleaved, those would make a duplicate key, on which a server aborts.
#[inline(never)]
fn untangle(
    data: &[u8],
    form: Option<Form>,
    places: &mut [Place],
    each: &mut dyn FnMut(Sorted<'_>) -> Result<()>,
) -> Result<()> {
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
            form,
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
