//! Giving each write of a batch its lane, and packing it as a record.

use crate::base::error::Result;
use crate::base::workers::Turn;
use crate::data::record::{EvenWrites, Record};
use crate::format::slot::{Prefix, slot};
use crate::group::Feed;
use crate::layout::Evaluated;
use crate::shard::Lanes;

/// One thread's way from evaluated batches into the store.
pub(super) struct Emitter<'a> {
    pub feed: Feed<'a>,
    /// Records so far.
    pub writes: u64,
    lanes: &'a Lanes,
    /// The most bytes of records to make in one go.
    unit: usize,
    batch_lanes: Vec<u32>,
}

impl<'a> Emitter<'a> {
    pub fn new(lanes: &'a Lanes, unit: usize, feed: Feed<'a>) -> Self {
        Self { feed, writes: 0, lanes, unit, batch_lanes: Vec::new() }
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
                    self.feed.push(&record, turn)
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
        let Self { lanes, batch_lanes, .. } = self;
        let (rows, stride) = (writes[0].key.rows, sizes.iter().sum());
        self.writes += (rows * writes.len()) as u64;
        let pack = |to: &mut [u8]| {
            let mut at = 0;
            for (write, size) in writes.iter().zip(sizes) {
                let (key, prefix) = (write.key, Prefix::new(&write.key.get(0)[..write.key.common_prefix()]));
                batch_lanes.clear();
                match batch.shard_value(0) {
                    None => batch_lanes.extend((0..rows).map(|row| lanes.lane(prefix.slot(key.get(row)), None))),
                    Some(_) => batch_lanes
                        .extend((0..rows).map(|row| lanes.lane(prefix.slot(key.get(row)), batch.shard_value(row)))),
                }
                write.write(batch_lanes, &mut to[at..], stride);
                at += size;
            }
        };
        self.feed.push_packed(rows * stride, pack, turn)
    }
}
