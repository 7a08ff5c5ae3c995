//! One dump straight to a consumer, in one pass and without a store.

use super::open::Role;
use super::take::Reading;
use crate::base::copy::Buffer;
use crate::base::error::Result;
use crate::base::workers::Turn;
use crate::data::consumer::Consumer;
use crate::data::key::Key;
use crate::data::lifetime::Lifetime;
use crate::format::slot::slot;
use crate::group::Totals;
use crate::shard::{Lanes, Sharding};

impl Reading<'_> {
    /// Hands the keys over as the dump has them, except that each batch is sorted by shard. A key that is there
    /// twice comes twice.
    pub fn stream<C: Consumer>(self, consumer: &C) -> Result<(Totals, Vec<C::State>)> {
        let (sharding, started) = (&self.deployment.sharding, self.expiry.started);
        let (lanes, thread) =
            (Lanes::new(sharding), || (Totals::default(), consumer.state(), self.dumps.decoder(started), Vec::new()));
        let place = |name: &[u8]| lanes.place(lanes.lane(slot(name), None));
        let mut threads = self.resources.workers.states(thread);
        self.each_batch(&mut threads, |(totals, state, decoder, order), chooser, origin, batch, turn| {
            order.clear();
            order.extend((0..batch.keys()).map(|index| (0, index)));
            if *sharding != Sharding::Single {
                let mut room = Buffer::default();
                for (shard, index) in order.iter_mut() {
                    *shard = batch.with_key(*index, &mut room, |found| Ok(place(found.name).0))?;
                }
                order.sort_unstable();
            }
            for &(_, index) in order.iter() {
                chooser.offer(origin, (batch, index), |found, db| {
                    decoder.decode(found.value, |decoded| {
                        let expiry = self.expiry_of(Role::Input, found.name, found.expiry.map(Lifetime::Until));
                        let key = decoded.map(|decoded| decoded.key(found.name, place(found.name), db, expiry));
                        self.give(consumer, (totals, state), None, key.as_ref(), turn)
                    })
                })?;
            }
            consumer.end_task(state, turn)
        })?;
        let mut totals = Totals::default();
        threads.iter().for_each(|thread| totals += thread.0);
        Ok((totals, threads.into_iter().map(|thread| thread.1).collect()))
    }

    /// The job's `--ttl` and jitter are for its own keys. They bring back none that has expired.
    #[inline(always)]
    pub(super) fn expiry_of(&self, role: Role, name: &[u8], saved: Option<Lifetime>) -> Option<Lifetime> {
        let is_over = saved.is_some_and(|saved| saved.is_over(self.expiry.started));
        if role == Role::Input && !is_over { self.expiry.lifetime_of(name, saved) } else { saved }
    }

    /// Counts the job's key, and gives it to the consumer with the `old` one of its name. `None` stands for a key that
    /// has lost all its entries.
    #[inline(always)]
    pub(super) fn give<C: Consumer>(
        &self,
        consumer: &C,
        (totals, state): (&mut Totals, &mut C::State),
        old: Option<&Key<'_>>,
        new: Option<&Key<'_>>,
        turn: &Turn<'_>,
    ) -> Result<()> {
        let alive = new.filter(|key| !key.expiry.is_some_and(|expiry| expiry.is_over(self.expiry.started)));
        let entries = new.map_or(0, |key| key.shape.entries);
        let (keys, their_entries) = if alive.is_some() {
            (&mut totals.keys, &mut totals.entries)
        } else {
            (&mut totals.expired, &mut totals.expired_entries)
        };
        (*keys, *their_entries) = (*keys + 1, *their_entries + entries);
        if new.is_some_and(|key| key.extras.is_some()) {
            totals.merged_entries += entries;
        }
        match (old, alive, new) {
            (Some(old), ..) => consumer.take_with_old(state, old, alive, turn),
            (None, Some(key), _) => consumer.take(state, key, turn),
            (None, None, Some(key)) => consumer.take_expired(state, key, turn),
            (None, None, None) => Ok(()),
        }
    }
}
