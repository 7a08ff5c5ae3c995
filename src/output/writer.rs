//! Putting encoded keys in order.

use super::write_back::WriteBack;
use crate::base::copy::Buffer;
use crate::base::error::Result;
use crate::base::units::Moment;
use crate::base::workers::Turn;
use crate::data::consumer::Consumer;
use crate::data::key::Key;
use crate::data::lifetime::Lifetime;
use serde::{Deserialize, Serialize};
use std::sync::Mutex;

/// One output format.
pub trait Encoder: Sync {
    /// Appends one key to `out`, calling [`Blocks::make_room`] as it goes if the key may be large.
    fn encode(&self, key: &Key<'_>, out: &mut Blocks<'_>) -> Result<()>;

    /// Appends what removes a key whose time has passed, if the format is for a server that may hold it.
    fn encode_expired(&self, _key: &Key<'_>, _out: &mut Blocks<'_>) -> Result<()> {
        Ok(())
    }
}

/// Takes a job's bytes in order, shard after shard. A shard with nothing to write is never named.
pub trait Sink: Send {
    /// `counts` is what ends within `bytes`.
    fn write(&mut self, shard: usize, bytes: &[u8], counts: Counts) -> Result<()>;

    /// What is due to go to disk. Starting that takes a while, so it is left to the caller, who need not
    /// keep other threads waiting.
    fn write_back(&mut self) -> Option<WriteBack> {
        None
    }
}

/// What some encoded bytes hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Of the keys in bytes that come from a [`Writer`]. A sum has none.
    pub database: Option<u32>,
    pub keys: u64,
    pub commands: u64,
    /// The keys that have an expiry.
    pub expiring: u64,
    /// In milliseconds, the longest of their relative lifetimes and the latest of their moments. Zero for none.
    pub longest_ttl: u64,
    pub latest_end: u64,
    /// Of a patch, when the first of the keys expires that it builds on and that are to live longer.
    pub due: Option<u64>,
}

impl Counts {
    #[inline(always)]
    fn add_key(&mut self, expiry: Option<Lifetime>) {
        self.keys += 1;
        self.expiring += u64::from(expiry.is_some());
        match expiry {
            Some(Lifetime::For(ttl)) => self.longest_ttl = self.longest_ttl.max(ttl.0),
            Some(Lifetime::Until(end)) => self.latest_end = self.latest_end.max(end.0),
            None => {}
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.keys += other.keys;
        self.commands += other.commands;
        self.expiring += other.expiring;
        self.longest_ttl = self.longest_ttl.max(other.longest_ttl);
        self.latest_end = self.latest_end.max(other.latest_end);
        self.due = self.due.into_iter().chain(other.due).min();
    }
}

/// The consumer that encodes on every thread and writes in turn.
pub struct Writer<'s, E> {
    encoder: E,
    sink: &'s Mutex<dyn Sink + 's>,
    block_size: usize,
}

impl<'s, E> Writer<'s, E> {
    /// A thread with more than `block_size` bytes pending waits for its turn to write them.
    pub fn new(encoder: E, sink: &'s Mutex<dyn Sink + 's>, block_size: usize) -> Self {
        Self { encoder, sink, block_size }
    }

    /// Where the next bytes about `key` go.
    #[inline(always)]
    pub fn blocks_for<'a>(&'a self, pending: &'a mut Pending, key: &Key<'_>, turn: &'a Turn<'a>) -> Result<Blocks<'a>> {
        pending.move_to(key);
        let mut out = self.blocks(pending, turn);
        out.make_room().map(|()| out)
    }

    /// Writes all that is pending, and lets the next task have its turn.
    pub fn flush(&self, pending: &mut Pending, turn: &Turn<'_>) -> Result<()> {
        self.blocks(pending, turn).flush(true)
    }

    #[inline(always)]
    fn blocks<'a>(&'a self, pending: &'a mut Pending, turn: &'a Turn<'a>) -> Blocks<'a> {
        Blocks { pending, sink: Some((self.sink, turn)), block_size: self.block_size }
    }
}

/// What one thread has encoded and not yet written.
#[derive(Default)]
pub struct Pending {
    bytes: Buffer,
    /// The stretches of `bytes` for earlier shards and databases.
    earlier: Vec<ShardStretch>,
    last: ShardStretch,
}

impl Pending {
    #[inline(always)]
    fn move_to(&mut self, &Key { shard, db, .. }: &Key<'_>) {
        if (shard, db) != (self.last.shard, self.last.db) {
            let next = ShardStretch { shard, db, start: self.bytes.len(), counts: Counts::default() };
            self.earlier.push(std::mem::replace(&mut self.last, next));
        }
    }
}

#[derive(Clone, Copy, Default)]
struct ShardStretch {
    shard: usize,
    db: u32,
    start: usize,
    counts: Counts,
}

impl<E: Encoder> Consumer for Writer<'_, E> {
    type State = Pending;

    fn state(&self) -> Pending {
        Pending::default()
    }

    #[inline(always)]
    fn take(&self, pending: &mut Pending, key: &Key<'_>, turn: &Turn<'_>) -> Result<()> {
        self.encoder.encode(key, &mut self.blocks_for(pending, key, turn)?)?;
        pending.last.counts.add_key(key.expiry);
        Ok(())
    }

    fn take_expired(&self, pending: &mut Pending, key: &Key<'_>, turn: &Turn<'_>) -> Result<()> {
        self.encoder.encode_expired(key, &mut self.blocks_for(pending, key, turn)?)
    }

    fn end_task(&self, pending: &mut Pending, turn: &Turn<'_>) -> Result<()> {
        self.flush(pending, turn)
    }
}

/// Where an encoder writes. It hands full blocks on, so no key has to fit in memory.
pub struct Blocks<'a> {
    pending: &'a mut Pending,
    /// `None` if nothing is ever handed on.
    sink: Option<(&'a Mutex<dyn Sink + 'a>, &'a Turn<'a>)>,
    block_size: usize,
}

impl Blocks<'_> {
    /// Appends to `buffer` all that `write` writes.
    #[inline]
    pub fn in_memory(buffer: &mut Buffer, write: impl FnOnce(&mut Blocks<'_>) -> Result<()>) -> Result<()> {
        let mut pending = Pending { bytes: std::mem::take(buffer), ..Pending::default() };
        let outcome = write(&mut Blocks { pending: &mut pending, sink: None, block_size: usize::MAX });
        *buffer = pending.bytes;
        outcome
    }

    #[inline(always)]
    pub fn bytes(&mut self) -> &mut Buffer {
        &mut self.pending.bytes
    }

    /// Writes what is pending, if that is a full block.
    #[inline(always)]
    pub fn make_room(&mut self) -> Result<()> {
        if self.pending.bytes.len() >= self.block_size { self.flush(false) } else { Ok(()) }
    }

    /// Notes that what has just been written must reach a server before `moment`.
    pub fn note_due(&mut self, moment: Moment) {
        self.pending.last.counts.merge(Counts { due: Some(moment.0), ..Counts::default() });
    }

    #[inline(always)]
    pub fn count_commands(&mut self, commands: u64) {
        self.pending.last.counts.commands += commands;
    }

    /// The same place, but nothing is handed on, so that what is written can still be changed.
    pub fn held(&mut self) -> Blocks<'_> {
        Blocks { pending: self.pending, sink: None, block_size: usize::MAX }
    }

    fn flush(&mut self, ends_task: bool) -> Result<()> {
        let Some((sink, turn)) = self.sink else { return Ok(()) };
        turn.wait()?;
        let Pending { bytes, earlier, last } = &mut *self.pending;
        earlier.push(*last);
        let ends = earlier.iter().skip(1).map(|next| next.start).chain([bytes.len()]);
        let mut sink = sink.lock().unwrap();
        for (stretch, end) in
            earlier.iter().zip(ends).filter(|(stretch, end)| stretch.start < *end || stretch.counts.keys > 0)
        {
            sink.write(
                stretch.shard,
                &bytes[stretch.start..end],
                Counts { database: Some(stretch.db), ..stretch.counts },
            )?;
        }
        let write_back = sink.write_back();
        drop(sink);
        if ends_task {
            turn.pass();
        }
        write_back.into_iter().for_each(WriteBack::start);
        bytes.clear();
        earlier.clear();
        *last = ShardStretch { shard: last.shard, db: last.db, ..ShardStretch::default() };
        Ok(())
    }
}
