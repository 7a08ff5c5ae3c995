//! Requests for one master, gathered into batches.

use super::held::{HeldKey, Place};
use crate::base::copy::Buffer;
use crate::base::error::Result;
use crate::data::key::Key;
use crate::format::resp;
use crate::output::commands::{StepInfo, Steps};
use crate::pipeline::Setup;
use std::ops::Range;
use std::path::Path;

/// Large enough that the round trip after each batch costs little.
const MAX_BATCH: usize = 1 << 20;
const MIN_BATCH: usize = 16 << 10;
/// About what an item and its reply take beside their bytes.
const ITEM_COST: usize = 256;

/// Requests for one master. A key's items are in order, and may go on in a later batch.
pub struct Batch<T> {
    /// What is sent.
    pub bytes: Buffer,
    /// Keys, and whatever else the items refer to.
    pub aside: Buffer,
    pub items: Vec<Item<T>>,
    /// What counts towards `--rate`.
    pub entries: u64,
    held: Vec<HeldKey>,
    held_cost: usize,
}

pub struct Item<T> {
    pub bytes: Range<usize>,
    key: Range<usize>,
    pub slot: u16,
    pub db: u32,
    pub begins_key: bool,
    /// Which of the batch's copies is that of its key.
    held: Option<u32>,
    pub detail: T,
}

impl<T> Item<T> {
    /// Whether the batch has a copy of its key.
    pub fn is_held(&self) -> bool {
        self.held.is_some()
    }
}

impl<T> Default for Batch<T> {
    fn default() -> Self {
        let (bytes, aside, items, held) = Default::default();
        Self { bytes, aside, items, entries: 0, held, held_cost: 0 }
    }
}

impl<T> Batch<T> {
    pub fn key(&self, item: &Item<T>) -> &[u8] {
        &self.aside[item.key.clone()]
    }

    pub fn place(&self, item: &Item<T>) -> Place<'_> {
        Place { name: self.key(item), slot: item.slot, db: item.db }
    }

    /// Calls `then` with the copy of an item's key.
    pub fn with_held<R>(&self, item: &Item<T>, then: impl FnOnce(&Key<'_>) -> R) -> R {
        self.held(item).with(self.place(item), &self.aside, then)
    }

    pub fn held(&self, item: &Item<T>) -> &HeldKey {
        &self.held[item.held.expect("the key was held") as usize]
    }

    /// About the memory that it and its replies take.
    pub fn cost(&self) -> usize {
        self.bytes.len() + self.aside.len() + self.items.len() * ITEM_COST + self.held_cost
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.aside.clear();
        self.items.clear();
        self.held.clear();
        (self.entries, self.held_cost) = (0, 0);
    }

    /// Makes an item of the bytes since the last one.
    #[inline]
    pub fn push(&mut self, Place { name, slot, db }: Place<'_>, begins_key: bool, detail: T) {
        let last = self.items.last();
        let key = last.filter(|_| !begins_key).map(|last| last.key.clone()).unwrap_or_else(|| {
            self.aside.put(name);
            self.aside.len() - name.len()..self.aside.len()
        });
        let bytes = last.map_or(0, |last| last.bytes.end)..self.bytes.len();
        self.items.push(Item { bytes, key, slot, db, begins_key, held: None, detail });
    }

    /// Adds a command on the key at `place`.
    #[inline]
    pub fn ask(&mut self, place: Place<'_>, words: &[&[u8]], detail: T) {
        resp::write_command(&mut self.bytes, words);
        self.push(place, true, detail);
    }
}

/// When a batch is full.
#[derive(Clone, Copy)]
pub struct Filling<'a> {
    pub cost: usize,
    pub entries: u64,
    /// Where the copies of large keys go.
    temp_dir: &'a Path,
}

impl<'a> Filling<'a> {
    /// The bytes for all batches that wait or are being sent: what one thread may use for its output.
    pub fn room(setup: &Setup) -> usize {
        4 * setup.resources.unit
    }

    /// For a job that has this many lines at work.
    pub fn new(setup: &'a Setup, lines: usize) -> Self {
        let cost = (Self::room(setup) / 2 / lines).clamp(MIN_BATCH, MAX_BATCH);
        Self { cost, entries: u64::MAX, temp_dir: &setup.resources.temp_dir }
    }

    #[inline]
    pub fn is_full<T>(&self, batch: &Batch<T>) -> bool {
        batch.cost() >= self.cost || batch.entries > self.entries
    }

    /// Where the requests for the key at `place` go. `post` takes a full batch, and leaves it empty.
    #[inline(always)]
    pub fn outbox<T>(self, batch: &'a mut Batch<T>, place: Place<'a>, post: &'a mut Post<'a, T>) -> Outbox<'a, T> {
        Outbox { batch, post, filling: self, place, is_begun: false, held: None }
    }

    /// Has `take` take, on this thread, what `encode` puts out for the copies of the keys of `items`.
    pub fn relay<'i, A: 'i, T>(
        self,
        from: &Batch<A>,
        items: impl IntoIterator<Item = &'i Item<A>>,
        encode: impl Fn(&Key<'_>, &mut Outbox<'_, T>) -> Result<()>,
        mut take: impl FnMut(&Batch<T>) -> Result<()>,
    ) -> Result<()> {
        let mut batch = Batch::default();
        let mut post = |batch: &mut Batch<T>| take(batch).map(|()| batch.clear());
        for item in items {
            from.with_held(item, |key| encode(key, &mut self.outbox(&mut batch, Place::of(key), &mut post)))?;
        }
        if batch.items.is_empty() { Ok(()) } else { post(&mut batch) }
    }
}

pub type Post<'a, T> = dyn FnMut(&mut Batch<T>) -> Result<()> + 'a;

/// Where one key's requests go.
pub struct Outbox<'a, T> {
    batch: &'a mut Batch<T>,
    post: &'a mut Post<'a, T>,
    filling: Filling<'a>,
    place: Place<'a>,
    is_begun: bool,
    held: Option<u32>,
}

impl<T> Outbox<'_, T> {
    #[inline(always)]
    pub fn batch(&mut self) -> &mut Batch<T> {
        self.batch
    }

    /// Keeps a copy of the key with the next item. Returns where aside its entries are, unless it is large.
    #[inline]
    pub fn hold(&mut self, key: &Key<'_>) -> Result<Range<usize>> {
        let (start, batch) = (self.batch.aside.len(), &mut *self.batch);
        let held = HeldKey::new(key, &mut batch.aside, self.filling.temp_dir)?;
        batch.held_cost += held.cost();
        self.held = Some(batch.held.len() as u32);
        batch.held.push(held);
        Ok(start..batch.aside.len())
    }

    /// Makes an item of the bytes since the last one. `entries` count towards `--rate`.
    #[inline]
    pub fn push(&mut self, detail: T, entries: u64) -> Result<()> {
        let batch = &mut *self.batch;
        batch.push(self.place, !std::mem::replace(&mut self.is_begun, true), detail);
        batch.items.last_mut().expect("one was pushed").held = self.held.take();
        batch.entries += entries;
        if self.filling.is_full(batch) { self.end_batch() } else { Ok(()) }
    }

    /// What is pushed after this is sent only when all that came before has been answered.
    pub fn end_batch(&mut self) -> Result<()> {
        if self.batch.items.is_empty() { Ok(()) } else { (self.post)(self.batch) }
    }
}

impl Steps for Outbox<'_, StepInfo> {
    #[inline(always)]
    fn bytes(&mut self) -> &mut Buffer {
        &mut self.batch.bytes
    }

    fn aside(&mut self) -> Option<&mut Buffer> {
        Some(&mut self.batch.aside)
    }

    fn end_step(&mut self, step: StepInfo) -> Result<()> {
        self.push(step, step.entries)?;
        if step.holds_next { self.end_batch() } else { Ok(()) }
    }
}
