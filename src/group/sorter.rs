//! Sorting one piece of records into keys and dropping what later records replace.

use super::order::{self, Place};
use super::run::Extent;
use crate::base::copy::{Buffer, same};
use crate::base::error::{Error, Result, excerpt};
use crate::data::record::{Form, Kind, Record};
use crate::data::shape::{Entry, Shape};
use crate::format::integer::canonical;

/// One thread's working space.
#[derive(Default)]
pub(super) struct Sorter {
    data: Buffer,
    unsorted: Vec<Place>,
    places: Vec<Place>,
    counts: Vec<u32>,
    multiples: Multiples,
    /// Roughly, in the previous piece, which the next one probably resembles.
    entries_per_key: usize,
}

/// One key's distinct entries within a piece, in output order.
pub(super) struct Sorted<'a> {
    pub lane: u32,
    pub key: &'a [u8],
    pub shape: &'a Shape,
    pub data: &'a [u8],
    /// The form of every record, if they share one.
    pub form: Option<Form>,
    /// See [`Group::is_alike`](super::Group::is_alike).
    pub is_alike: bool,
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
        let (mut places, mut unsorted) = (&mut self.places[..self.unsorted.len()], &mut self.unsorted[..]);
        if order::PRESORTED_ENTRIES.contains(&self.entries_per_key) {
            order::presort(unsorted, places);
            std::mem::swap(&mut places, &mut unsorted);
        }
        order::sort(unsorted, places, &mut self.counts);
        let opening = &places[..places.len().min(256)];
        self.entries_per_key = opening.len() / opening.chunk_by(|a, b| a.position() == b.position()).count().max(1);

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

/// The records at the start of some places that share a position.
struct Stretch {
    len: usize,
    /// Nearly always so: only keys whose hashes collide, or two types, share a position.
    is_one_key: bool,
    /// Whether some have the same rank, and so may be repeats.
    has_ties: bool,
}

impl Stretch {
    /// `belongs` says whether a record has the key and kind of the first.
    #[inline(always)]
    fn of(places: &[Place], mut belongs: impl FnMut(Place) -> bool) -> Self {
        let (mut previous, mut stretch) = (places[0], Self { len: 1, is_one_key: true, has_ties: false });
        while let Some(&next) = places.get(stretch.len).filter(|next| next.position() == previous.position()) {
            stretch.is_one_key &= belongs(next);
            stretch.has_ties |= next.rank() == previous.rank();
            stretch.len += 1;
            previous = next;
        }
        stretch
    }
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
        let stretch = Stretch::of(rest, |next| same(form.read(&data[next.offset()..]).key, key));
        let places;
        (places, rest) = rest.split_at_mut(stretch.len);
        if stretch.is_one_key {
            let places = if stretch.has_ties { distinct(data, form.kind, places) } else { places };
            each(Sorted {
                lane,
                key,
                shape: multiples.of(places.len()),
                data,
                form: Some(form),
                is_alike: true,
                places,
            })?;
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
        let Record { lane, kind, key, field, value } = place.record(data);
        let mut shape = Shape::new(kind);
        shape.add(Entry { field, value });
        let stretch = Stretch::of(
            rest,
            #[inline(always)]
            |next| {
                let record = next.record(data);
                let belongs = record.kind == kind && same(record.key, key);
                if belongs {
                    shape.add(entry(&record));
                }
                belongs
            },
        );
        let places;
        (places, rest) = rest.split_at_mut(stretch.len);
        if stretch.is_one_key {
            let places = if stretch.has_ties { distinct(data, kind, places) } else { places };
            if places.len() < stretch.len {
                shape = shape_of(data, kind, places);
            }
            each(Sorted { lane, key, shape: &shape, data, form, is_alike: false, places })?;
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

fn shape_of(data: &[u8], kind: Kind, places: &[Place]) -> Shape {
    let mut shape = Shape::new(kind);
    places.iter().for_each(|place| shape.add(entry(&place.record(data))));
    shape
}

/// Keeps the last record of each field of one key, or all of a list's.
#[inline(never)]
fn distinct<'a>(data: &[u8], kind: Kind, places: &'a mut [Place]) -> &'a [Place] {
    if kind == Kind::List {
        return places;
    }
    let field = |place: &Place| place.record(data).field;
    let (mut kept, mut start) = (0, 0);
    while let Some(first) = places.get(start).copied() {
        let end = start + places[start..].iter().take_while(|place| place.rank() == first.rank()).count();
        let is_one_field = places[start + 1..end].iter().all(|place| same(field(place), field(&first)));
        if !is_one_field {
            places[start..end].sort_unstable_by_key(|place| (field(place), *place));
        }
        for at in if is_one_field { end - 1 } else { start }..end {
            if at + 1 == end || field(&places[at]) != field(&places[at + 1]) {
                places[kept] = places[at];
                kept += 1;
            }
        }
        start = end;
    }
    &places[..kept]
}

/// Separates different keys at one position. Left interleaved, they would make a duplicate key, on
/// which a server aborts.
#[cold]
fn untangle(
    data: &[u8],
    form: Option<Form>,
    places: &mut [Place],
    each: &mut dyn FnMut(Sorted<'_>) -> Result<()>,
) -> Result<()> {
    places.sort_unstable_by_key(|place| (place.record(data).key, *place));
    for places in places.chunk_by_mut(|a, b| a.record(data).key == b.record(data).key) {
        let Record { lane, kind, key, .. } = places[0].record(data);
        if let Some(other) = places.iter().map(|place| place.record(data).kind).find(|other| *other != kind) {
            return Err(two_types(key, kind, other));
        }
        let places = distinct(data, kind, places);
        each(Sorted { lane, key, shape: &shape_of(data, kind, places), data, form, is_alike: false, places })?;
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
