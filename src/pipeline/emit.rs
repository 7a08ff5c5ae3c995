//! Giving each write of a batch its lane and partition, and packing it as a record.

use crate::error::Result;
use crate::format::slot::{Prefix, slot};
use crate::group::Feed;
use crate::layout::Evaluated;
use crate::record::{EvenWrites, Record};
use crate::shard::Lanes;
use crate::workers::Turn;

/// One thread's way from evaluated batches into the store.
pub(super) struct Emitter<'a> {
    pub feed: Feed<'a>,
    /// Records so far.
    pub writes: u64,
    lanes: &'a Lanes,
    /// Partitions for each lane, with 32 fractional bits.
    scale: u64,
    /// The most bytes of records to make in one go.
    unit: usize,
    batch_lanes: Vec<u32>,
    batch_partitions: Vec<u32>,
}

impl<'a> Emitter<'a> {
    pub fn new(lanes: &'a Lanes, partitions: u64, unit: usize, feed: Feed<'a>) -> Self {
        let scale = (partitions << 32) / u64::from(lanes.count());
        Self { feed, writes: 0, lanes, scale, unit, batch_lanes: Vec::new(), batch_partitions: Vec::new() }
    }

    pub fn emit(&mut self, batch: &Evaluated<'_>, turn: &Turn<'_>) -> Result<()> {
        if let Some(writes) = batch.even_writes()
            && let Some(sizes) = writes.iter().map(EvenWrites::size).collect::<Option<Vec<_>>>()
            && writes[0].key.rows * sizes.iter().sum::<usize>() <= self.unit
        {
            self.by_column(batch, &writes, &sizes, turn)
        } else {
            self.by_row(batch, turn)
        }
    }

    fn by_row(&mut self, batch: &Evaluated<'_>, turn: &Turn<'_>) -> Result<()> {
        for row in batch.good_rows() {
            let shard_value = batch.shard_value(row);
            batch.each_write(
                row,
                #[inline(always)]
                |write| {
                    let lane = self.lanes.lane(slot(write.key), shard_value);
                    let record =
                        Record { lane, kind: write.kind, key: write.key, field: write.field, value: write.value };
                    self.writes += 1;
                    self.feed.push(partition(lane, self.scale) as usize, &record, turn)
                },
            )?;
        }
        Ok(())
    }

    /// Gives the same records as [`by_row`](Self::by_row), about three times as fast.
    fn by_column(
        &mut self,
        batch: &Evaluated<'_>,
        writes: &[EvenWrites<'_>],
        sizes: &[usize],
        turn: &Turn<'_>,
    ) -> Result<()> {
        let Self { lanes, scale, .. } = *self;
        let rows = writes[0].key.rows;
        self.batch_lanes.clear();
        self.batch_partitions.resize(rows * writes.len(), 0);
        for (index, write) in writes.iter().enumerate() {
            let (key, prefix) = (write.key, Prefix::new(&write.key.get(0)[..write.key.common_prefix()]));
            match batch.shard_value(0) {
                None => self.batch_lanes.extend((0..rows).map(|row| lanes.lane(prefix.slot(key.get(row)), None))),
                Some(_) => self
                    .batch_lanes
                    .extend((0..rows).map(|row| lanes.lane(prefix.slot(key.get(row)), batch.shard_value(row)))),
            }
            for (of_row, &lane) in
                self.batch_partitions.chunks_exact_mut(writes.len()).zip(&self.batch_lanes[index * rows..])
            {
                of_row[index] = partition(lane, scale);
            }
        }
        self.writes += self.batch_lanes.len() as u64;
        let pack = |to: &mut [u8]| {
            let (stride, mut at) = (sizes.iter().sum(), 0);
            for ((write, lanes), size) in writes.iter().zip(self.batch_lanes.chunks(rows)).zip(sizes) {
                write.write(lanes, &mut to[at..], stride);
                at += size;
            }
        };
        self.feed.push_rows(sizes, &self.batch_partitions, pack, turn)
    }
}

#[inline(always)]
fn partition(lane: u32, scale: u64) -> u32 {
    ((u64::from(lane) * scale) >> 32) as u32
}
