//! From the whole keys of one name to what the job holds under it: conflicts are settled, and values decoded.

use super::open::Role;
use super::sort::WholeKeys;
use super::take::Reading;
use super::whole::{FROM_LAYOUTS, Place, Whole};
use crate::base::error::{Error, Result, excerpt};
use crate::base::workers::Turn;
use crate::data::action::{Fold, Folds};
use crate::data::consumer::Consumer;
use crate::data::erased::Erased;
use crate::data::extras::Saved;
use crate::data::key::{Entries, EntrySource, Key};
use crate::data::record::Record;
use crate::data::shape::Shape;
use crate::data::value::{Entry, ValueType};
use crate::dump::{Decoded, Decoder, RELEASE_STEP, Value, Window};
use crate::group::{self, Grouping, Store, Totals};
use crate::job::dumps::OnConflict;
use crate::shard::Lanes;

impl Reading<'_> {
    /// Hands every key of a store that [`sort`](Self::sort) made to `consumer`.
    pub fn drain<C: Consumer>(
        self,
        grouping: Grouping<'_>,
        sorted: (&Store, &WholeKeys),
        lanes: &Lanes,
        consumer: &C,
    ) -> Result<(Totals, Vec<C::State>)> {
        let mut takers = self.resources.workers.states(|| (consumer, consumer.state()));
        let totals = match C::ORDERED {
            true => self.join(grouping, sorted, lanes, &Erased::<true>::new(&mut takers)),
            false => self.join(grouping, sorted, lanes, &Erased::<false>::new(&mut takers)),
        }?;
        Ok((totals, takers.into_iter().map(|(_, state)| state).collect()))
    }

    fn join(
        self,
        grouping: Grouping<'_>,
        (store, places): (&Store, &WholeKeys),
        lanes: &Lanes,
        consumer: &impl Consumer,
    ) -> Result<Totals> {
        let join = Join { reading: self, places, consumer };
        let (_, threads) = group::drain(Grouping { divisible: false, ..grouping }, store, lanes, None, &join)?;
        let mut totals = Totals { merged_entries: places.merged_entries, ..Totals::default() };
        threads.iter().for_each(|thread| totals += thread.totals);
        Ok(totals)
    }
}

struct Join<'a, C> {
    reading: Reading<'a>,
    places: &'a WholeKeys,
    consumer: &'a C,
}

struct Thread<S> {
    state: S,
    totals: Totals,
    /// For the old key and the new.
    decoders: [Decoder; 2],
    /// Bytes of the store since progress was last reported.
    done: u64,
}

impl<C: Consumer> Consumer for Join<'_, C> {
    type State = Thread<C::State>;

    const ORDERED: bool = C::ORDERED;

    fn state(&self) -> Self::State {
        let decoders = [(); 2].map(|()| self.reading.dumps.decoder(self.reading.expiry.started));
        Thread { state: self.consumer.state(), totals: Totals::default(), decoders, done: 0 }
    }

    /// `list` has one element for each whole key of its name and database.
    #[inline]
    fn take(&self, thread: &mut Self::State, list: &Key<'_>, turn: &Turn<'_>) -> Result<()> {
        thread.done += list.shape.values.bytes + list.name.len() as u64 * list.shape.entries;
        match list.entries {
            Entries::Picked { data, picks: [only], .. } => {
                self.settle(thread, list, &[Whole::read(only.record(data).value)], turn)
            }
            Entries::Picked { data, picks: [first, second], .. } => {
                self.several(thread, list, &mut [first, second].map(|pick| Whole::read(pick.record(data).value)), turn)
            }
            _ => {
                let mut packed = Vec::new();
                list.each(|entry| {
                    packed.push(entry.value.to_vec());
                    Ok(())
                })?;
                self.several(thread, list, &mut Vec::from_iter(packed.iter().map(|packed| Whole::read(packed))), turn)
            }
        }
    }

    fn end_task(&self, thread: &mut Self::State, turn: &Turn<'_>) -> Result<()> {
        self.reading.resources.workers.control.advance(std::mem::take(&mut thread.done));
        self.consumer.end_task(&mut thread.state, turn)
    }
}

impl<C: Consumer> Join<'_, C> {
    fn several(
        &self,
        thread: &mut Thread<C::State>,
        list: &Key<'_>,
        all: &mut [Whole<'_>],
        turn: &Turn<'_>,
    ) -> Result<()> {
        all.sort_by_key(|whole| whole.origin);
        self.settle(thread, list, all, turn)
    }

    /// `wholes` are in the order of their origins.
    #[inline(never)]
    fn settle(
        &self,
        thread: &mut Thread<C::State>,
        list: &Key<'_>,
        wholes: &[Whole<'_>],
        turn: &Turn<'_>,
    ) -> Result<()> {
        let Thread { state, totals, decoders: [for_old, for_new], .. } = thread;
        let new = match self.chosen(list.name, wholes, Role::Input)? {
            None => self.chosen(list.name, wholes, Role::Base)?,
            own => own,
        };
        // An old key whose time has passed is nothing to build on. But its TTL may have been renewed on the
        // server, so it still has to go if the job lacks it.
        let is_gone = new.is_none_or(|new| self.is_over(new));
        let old = self.chosen(list.name, wholes, Role::Old)?.filter(|old| is_gone || !self.is_over(old));
        let is_replaced = |whole: &&Whole<'_>| {
            self.role(whole) != Role::Old && !self.is_over(whole) && !new.is_some_and(|new| std::ptr::eq(new, *whole))
        };
        totals.replaced += wholes.iter().filter(is_replaced).count() as u64;
        let mut with_old = |old: Option<&Key<'_>>| match (new, old) {
            (Some(new), _) => self.decode(for_new, list, new, &mut |new| {
                self.reading.give(self.consumer, (totals, state), old, new, turn)
            }),
            (None, Some(old)) => self.consumer.take_with_old(state, old, None, turn),
            (None, None) => Ok(()),
        };
        match old {
            Some(old) => self.decode(for_old, list, old, &mut with_old),
            None => with_old(None),
        }
    }

    #[inline(always)]
    fn role(&self, whole: &Whole<'_>) -> Role {
        self.reading.dumps.origins.get(usize::from(whole.origin)).map_or(Role::Input, |origin| origin.role)
    }

    #[inline(always)]
    fn is_over(&self, whole: &Whole<'_>) -> bool {
        whole.expiry.is_some_and(|expiry| expiry.is_over(self.reading.expiry.started))
    }

    /// The one that counts among those with this `role`. One that has expired is in nobody's way.
    #[inline(always)]
    fn chosen<'w>(&self, name: &[u8], wholes: &'w [Whole<'w>], role: Role) -> Result<Option<&'w Whole<'w>>> {
        let mut chosen: Option<&Whole<'_>> = None;
        for next in wholes.iter().filter(|whole| self.role(whole) == role) {
            chosen = match (chosen, self.reading.dumps.on_conflict) {
                (Some(known), _) if self.is_over(next) => Some(known),
                (Some(known), OnConflict::First) if !self.is_over(known) => Some(known),
                (Some(known), OnConflict::Error) if !self.is_over(known) => {
                    return Err(self.conflict(name, known, next));
                }
                _ => Some(next),
            };
        }
        Ok(chosen)
    }

    #[cold]
    fn conflict(&self, name: &[u8], first: &Whole<'_>, second: &Whole<'_>) -> Error {
        let [a, b] = [first, second].map(|whole| &self.reading.dumps.origins[usize::from(whole.origin)].name);
        let place =
            if first.origin == second.origin { format!("twice in {a}") } else { format!("in both {a} and {b}") };
        let db = if first.db == 0 { String::new() } else { format!(" of database {}", first.db) };
        Error::data(format!("the key {}{db} is {place}", excerpt(name)))
            .with_hint("say which to keep with --on-conflict first or --on-conflict last")
    }

    #[inline(always)]
    fn decode(
        &self,
        decoder: &mut Decoder,
        list: &Key<'_>,
        whole: &Whole<'_>,
        take: &mut dyn FnMut(Option<&Key<'_>>) -> Result<()>,
    ) -> Result<()> {
        // Grouping has taken the lanes of later databases for those of later shards.
        let (WholeKeys { dumps, shelf, .. }, place) = (self.places, (list.shard - whole.db as usize, list.slot));
        let (bytes, window) = match whole.value {
            Place::Inline(bytes) => (bytes, None),
            Place::OnShelf { at, len } => (&shelf[at as usize..][..len as usize], Some(shelf)),
            Place::InDump { len } => {
                let dump = dumps[usize::from(whole.origin)].as_deref().expect("a mapped dump");
                (&dump[whole.offset as usize..][..len as usize], Some(dump))
            }
        };
        if whole.origin == FROM_LAYOUTS {
            let written = Written { records: bytes, window };
            let (shape, folds) = written.measure(ValueType::ALL[usize::from(whole.type_id)])?;
            let decoded = Decoded { shape: &shape, folds, entries: Entries::Elsewhere(&written), extras: None };
            take(Some(&decoded.key(list.name, place, whole.db, whole.expiry)))?;
        } else {
            let origin = &self.reading.dumps.origins[usize::from(whole.origin)];
            let saved = Saved { type_id: whole.type_id, is_valkey: origin.header.is_valkey(), bytes };
            let expiry = self.reading.expiry_of(origin.role, list.name, whole.expiry);
            decoder
                .decode(Value { saved, window }, |decoded| {
                    take(decoded.map(|it| it.key(list.name, place, whole.db, expiry)).as_ref())
                })
                .map_err(|fault| fault.at(&origin.name, whole.offset, Some(list.name), None))?;
        }
        window.inspect(|window| window.release(bytes));
        Ok(())
    }
}

/// The entries of a key that layouts wrote.
struct Written<'a> {
    records: &'a [u8],
    window: Option<&'a Window>,
}

impl Written<'_> {
    fn measure(&self, value_type: ValueType) -> Result<(Shape, Folds)> {
        let (mut shape, mut folds) = (Shape::new(value_type), Folds::default());
        self.each(false, &mut |fold, entry| {
            shape.add(entry);
            folds = folds.with(Folds::of(fold));
            Ok(())
        })?;
        Ok((shape, folds))
    }
}

impl EntrySource for Written<'_> {
    #[inline(always)]
    fn each(&self, backwards: bool, each: &mut dyn FnMut(Fold, Entry<'_>) -> Result<()>) -> Result<()> {
        if backwards {
            return self.records.each(true, each);
        }
        let mut resident = 0;
        Record::all(self.records).try_for_each(|(offset, record)| {
            if offset - resident > RELEASE_STEP {
                self.window.inspect(|window| window.release(&self.records[resident..offset]));
                resident = offset;
            }
            each(record.action.fold(), record.entry())
        })
    }
}
