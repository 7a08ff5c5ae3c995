//! Putting whole keys into a store: those of the job's dumps, and those that its layouts wrote.

use super::take::Reading;
use super::whole::{FROM_LAYOUTS, MAX_INLINE, Place, Shelf, Whole};
use crate::base::copy::Buffer;
use crate::base::error::{Error, Result, excerpt};
use crate::base::workers::Turn;
use crate::data::action::Action;
use crate::data::consumer::Consumer;
use crate::data::key::Key;
use crate::data::lifetime::Lifetime;
use crate::data::record::{LANE_BITS, Record};
use crate::dump::{RELEASE_STEP, Window};
use crate::format::slot::{SLOTS, slot};
use crate::group::{self, Feed, Grouping, Store, StoreBuilder};
use crate::job::dumps::KeyFilter;
use crate::shard::Lanes;
use std::sync::Arc;

/// A longer name would not fit the buffers that records pass through.
const MAX_NAME: usize = 64 << 10;

/// Where the large values of a store of whole keys lie.
pub struct WholeKeys {
    /// Each dump, if it is mapped.
    pub(super) dumps: Vec<Option<Arc<Window>>>,
    pub(super) shelf: Window,
    /// Of the keys that the layouts wrote.
    pub(super) merged_entries: u64,
}

impl Reading<'_> {
    /// Reads the dumps into a store, after the keys of the records that the job's layouts have `written`.
    pub fn sort(self, grouping: Grouping<'_>, lanes: &Lanes, written: Option<Store>) -> Result<(Store, WholeKeys)> {
        let (dumps, size) = {
            let unread = self.dumps.unread.lock().unwrap();
            let dumps: Vec<_> = unread.iter().flat_map(|open| &open.readers).map(|reader| reader.whole()).collect();
            (dumps, unread.iter().map(|open| open.size()).sum::<Option<u64>>())
        };
        let expected = size.map(|size| size + written.as_ref().map_or(0, Store::bytes));
        let builder = StoreBuilder::new(Grouping { divisible: false, ..grouping }, 0..lanes.count(), expected);
        let (shelf, mut merged_entries) = (Shelf::new(&self.resources.temp_dir), 0);
        if let Some(written) = written {
            self.resources.workers.control.begin("sorting", Some(written.bytes()));
            let scope = self.dumps.has_old().then_some(&self.dumps.filter);
            let packer = Packer { builder: &builder, shelf: &shelf, lanes, scope };
            merged_entries = group::drain(grouping, &written, lanes, Some(self.expiry), &packer)?.0.merged_entries;
        }
        self.each_batch(
            &mut self.resources.workers.states(|| builder.feed()),
            |feed, chooser, origin, batch, turn| {
                for index in 0..batch.keys() {
                    chooser.offer(origin, (batch, index), |found, db| {
                        let (name, saved) = (found.name, found.value.saved);
                        if name.len() > MAX_NAME {
                            return Err(name_too_long(&batch.name, name).into());
                        }
                        let lane = lane_in(db, lanes.lane(slot(name), None))?;
                        let value = match saved.bytes.len() {
                            ..=MAX_INLINE => Place::Inline(saved.bytes),
                            len if dumps[usize::from(origin)].is_some() => Place::InDump { len: len as u64 },
                            len => shelf.store(len as u64, |write| {
                                let release =
                                    |part| found.value.window.into_iter().for_each(|window| window.release(part));
                                saved
                                    .bytes
                                    .chunks(RELEASE_STEP)
                                    .try_for_each(|part| write(part).map(|()| release(part)))
                            })?,
                        };
                        let (expiry, offset) = (found.expiry.map(Lifetime::Until), found.offset);
                        let whole = Whole { origin, type_id: saved.type_id, db, expiry, offset, value };
                        Ok(feed.push(|out| whole.put(out, lane, name), turn)?)
                    })?;
                }
                feed.end_task(turn, || Ok(()))
            },
        )?;
        Ok((builder.finish()?, WholeKeys { dumps, shelf: shelf.finish()?, merged_entries }))
    }
}

/// The lanes repeat for each database, so that its keys stay together.
#[inline(always)]
fn lane_in(db: u32, lane: u32) -> Result<u32> {
    const DATABASES: u32 = (1 << LANE_BITS) / SLOTS as u32;
    if db < DATABASES {
        return Ok(db * SLOTS as u32 + lane);
    }
    Err(Error::data(format!("a key is in database {db}, and the limit is {}", DATABASES - 1))
        .with_hint(format!("move it to another, as in --from-db {db} --db 0")))
}

fn name_too_long(dump: &str, name: &[u8]) -> Error {
    Error::data(format!("the key {} in {dump} has a name of more than 64 KiB, which is the limit", excerpt(name)))
        .with_hint("leave it out with --exclude")
}

/// The consumer that packs each key that the layouts wrote into one record.
struct Packer<'a> {
    builder: &'a StoreBuilder<'a>,
    shelf: &'a Shelf<'a>,
    lanes: &'a Lanes,
    /// The keys that the job is compared within.
    scope: Option<&'a KeyFilter>,
}

impl<'a> Consumer for Packer<'a> {
    type State = (Feed<'a>, Buffer);

    fn state(&self) -> Self::State {
        (self.builder.feed(), Buffer::default())
    }

    fn take(&self, (feed, packed): &mut Self::State, key: &Key<'_>, turn: &Turn<'_>) -> Result<()> {
        if self.scope.is_some_and(|scope| !scope.takes(key.name)) {
            return Err(Error::job(format!(
                "the job writes the key {}, which --match or --exclude leaves out",
                excerpt(key.name)
            ))
            .with_hint("give patterns that cover all of the job's keys"));
        }
        let (value_type, mut len) = (key.shape.value_type, 0);
        packed.clear();
        key.each_write(|fold, entry| {
            let record = Record::of_entry(Action::new(value_type, fold), entry);
            len += record.size();
            if len <= MAX_INLINE {
                record.put(packed);
            }
            Ok(())
        })?;
        let value = if len <= MAX_INLINE {
            Place::Inline(packed)
        } else {
            packed.clear();
            self.shelf.store(len as u64, |write| {
                key.each_write(|fold, entry| {
                    Record::of_entry(Action::new(value_type, fold), entry).put(packed);
                    if packed.len() > 4 * MAX_INLINE { write(packed).map(|()| packed.clear()) } else { Ok(()) }
                })?;
                write(packed)
            })?
        };
        let whole =
            Whole { origin: FROM_LAYOUTS, type_id: value_type as u8, db: key.db, expiry: key.expiry, offset: 0, value };
        let lane = lane_in(key.db, self.lanes.lane(key.slot, None))?;
        feed.push(|out| whole.put(out, lane, key.name), turn)
    }

    /// It still takes the place of a key in the base.
    fn take_expired(&self, state: &mut Self::State, key: &Key<'_>, turn: &Turn<'_>) -> Result<()> {
        self.take(state, key, turn)
    }

    fn end_task(&self, (feed, _): &mut Self::State, turn: &Turn<'_>) -> Result<()> {
        feed.end_task(turn, || Ok(()))
    }
}
