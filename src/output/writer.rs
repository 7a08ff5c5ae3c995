//! Putting encoded keys in order.

use crate::copy::Buffer;
use crate::error::Result;
use crate::group::{Consumer, Group};
use crate::workers::Turn;
use std::sync::Mutex;

/// One output format.
pub trait Encoder: Sync {
    /// Appends one key to `out`, calling [`Blocks::make_room`] as it goes if the key may be large.
    fn encode(&self, group: &Group<'_>, out: &mut Blocks<'_>) -> Result<()>;
}

/// Takes a job's bytes in order, shard after shard. A shard without keys is never named.
pub trait Sink: Send {
    /// `keys` is the number of keys that end within `bytes`.
    fn write(&mut self, shard: usize, bytes: &[u8], keys: u64) -> Result<()>;
}

/// The consumer that encodes on every thread and writes in turn.
pub struct Writer<E, S> {
    encoder: E,
    sink: Mutex<S>,
    block_size: usize,
}

impl<E: Encoder, S: Sink> Writer<E, S> {
    /// A thread with more than `block_size` bytes pending waits for its turn to write them.
    pub fn new(encoder: E, sink: S, block_size: usize) -> Self {
        Self { encoder, sink: Mutex::new(sink), block_size }
    }

    pub fn into_sink(self) -> S {
        self.sink.into_inner().unwrap()
    }

    #[inline(always)]
    fn blocks<'a>(&'a self, pending: &'a mut Pending, turn: &'a Turn<'a>) -> Blocks<'a> {
        Blocks { pending, sink: &self.sink, turn, block_size: self.block_size }
    }
}

/// What one thread has encoded and not yet written.
#[derive(Default)]
pub struct Pending {
    bytes: Buffer,
    /// The stretches of `bytes` for earlier shards.
    earlier: Vec<Stretch>,
    last: Stretch,
}

#[derive(Clone, Copy, Default)]
struct Stretch {
    shard: usize,
    start: usize,
    keys: u64,
}

impl<E: Encoder, S: Sink> Consumer for Writer<E, S> {
    type State = Pending;

    fn state(&self) -> Pending {
        Pending::default()
    }

    #[inline(always)]
    fn group(&self, pending: &mut Pending, group: &Group<'_>, turn: &Turn<'_>) -> Result<()> {
        if group.shard != pending.last.shard {
            let next = Stretch { shard: group.shard, start: pending.bytes.len(), keys: 0 };
            pending.earlier.push(std::mem::replace(&mut pending.last, next));
        }
        let mut out = self.blocks(pending, turn);
        out.make_room()?;
        self.encoder.encode(group, &mut out)?;
        pending.last.keys += 1;
        Ok(())
    }

    fn end_task(&self, pending: &mut Pending, turn: &Turn<'_>) -> Result<()> {
        self.blocks(pending, turn).flush()
    }
}

/// Where an encoder writes. It hands full blocks on, so no key has to fit in memory.
pub struct Blocks<'a> {
    pending: &'a mut Pending,
    sink: &'a Mutex<dyn Sink + 'a>,
    turn: &'a Turn<'a>,
    block_size: usize,
}

impl Blocks<'_> {
    #[inline(always)]
    pub fn bytes(&mut self) -> &mut Buffer {
        &mut self.pending.bytes
    }

    /// Writes what is pending, if that is a full block.
    #[inline(always)]
    pub fn make_room(&mut self) -> Result<()> {
        if self.pending.bytes.len() >= self.block_size { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        self.turn.wait()?;
        let Pending { bytes, earlier, last } = &mut *self.pending;
        earlier.push(*last);
        let ends = earlier.iter().skip(1).map(|next| next.start).chain([bytes.len()]);
        let mut sink = self.sink.lock().unwrap();
        for (stretch, end) in earlier.iter().zip(ends).filter(|(stretch, end)| stretch.start < *end || stretch.keys > 0)
        {
            sink.write(stretch.shard, &bytes[stretch.start..end], stretch.keys)?;
        }
        bytes.clear();
        earlier.clear();
        *last = Stretch { shard: last.shard, ..Stretch::default() };
        Ok(())
    }
}
