//! A random draw of whole records, which lend their sizes to keys that do not exist yet.

use super::bundles::Bundle;
use super::counters::Counters;
use super::deposit::{Deposit, Fate};
use super::family::Family;
use crate::base::units::Moment;
use crate::data::batch::{BATCH_ROWS, Batch, Wanted};
use crate::data::bottom_k::BottomK;
use crate::data::held::HeldBatch;
use crate::forecast::records::pack_row;
use crate::layout::{Evaluator, Program};
use xxhash_rust::xxh3::xxh3_64;

const MOST_BYTES: usize = 2 << 20;
/// The most keys and elements that are taken from one record, whose lists may be long.
const MOST_PIECES: usize = 8;

pub struct Specimens {
    /// The upper half of a rank is random, but the same in every run. The lower is the record's position.
    drawn: BottomK,
    wanted: Wanted,
    now: Moment,
    counters: Counters,
}

impl Specimens {
    pub fn new(most: usize, wanted: &Wanted, now: Moment) -> Self {
        Self { drawn: BottomK::new(most, MOST_BYTES), wanted: wanted.clone(), now, counters: Counters::default() }
    }

    /// A record that `is_first` to write to some family goes before the others, and the very first is always kept.
    pub fn offer(&mut self, position: u32, is_first: bool, batch: Batch<'_>, row: usize) {
        let random = if is_first { 0 } else { xxh3_64(&position.to_le_bytes()) >> 32 };
        let rank = if is_first && self.drawn.iter().all(|(rank, _)| rank > 0) {
            0
        } else {
            random << 32 | u64::from(position)
        };
        if self.drawn.takes(rank) {
            self.drawn.offer(rank, &pack_row(batch, row, true, usize::MAX));
        }
    }

    fn in_input_order(&self) -> Vec<(u64, &[u8])> {
        let mut specimens: Vec<_> = self.drawn.iter().collect();
        specimens.sort_unstable_by_key(|(rank, _)| *rank as u32);
        specimens
    }

    /// To be called once all `records` have been offered.
    pub fn find_counters(&mut self, records: u32) {
        let specimens: Vec<_> = self.in_input_order().into_iter().map(|(_, record)| record).collect();
        self.counters = Counters::find(&specimens, self.wanted.columns.len(), records);
    }

    /// Calls `each` with every specimen's number and what it leaves in `family`, if they stand for `stretch` times
    /// the records. Dense counters have counted on by then, and with `all_count` the others have too.
    fn each(&self, family: &Family, stretch: f64, all_count: bool, mut each: impl FnMut(usize, &[Deposit<'_>])) {
        let program = Program::reading(&self.wanted, &family.layouts, &[], None);
        let mut evaluator = Evaluator::new(&program);
        for (index, specimens) in self.in_input_order().chunks(BATCH_ROWS).enumerate() {
            let records = specimens.iter().map(|&(rank, record)| {
                let fraction = f64::from((rank >> 32) as u16) / 65_536.0;
                self.counters.later(record, stretch, fraction, all_count)
            });
            let held = HeldBatch::new(&self.wanted, &self.wanted.columns, records);
            let evaluated = evaluator.run(held.batch());
            for row in evaluated.good_rows() {
                let mut deposits = Deposit::all(family, &evaluated.writes, row, self.now);
                deposits.retain(|deposit| deposit.fate != Fate::Expired);
                each(index * BATCH_ROWS + row, &deposits);
            }
        }
    }

    /// What the specimens give to the keys of `family`, as [`each`](Self::each) takes them.
    pub fn bundles(&self, family: &Family, by_element: bool, stretch: f64, all_count: bool) -> Vec<Bundle> {
        let mut bundles = Vec::new();
        self.each(family, stretch, all_count, |_, deposits| {
            for deposit in deposits.iter().step_by(deposits.len().div_ceil(MOST_PIECES).max(1)) {
                bundles.extend(deposit.pieces(by_element).take(MOST_PIECES).map(|it| Bundle::of(family, deposit, it)));
            }
        });
        if bundles.is_empty() && stretch != 1.0 {
            // Every number has outgrown what the layout takes.
            return self.bundles(family, by_element, 1.0, false);
        }
        bundles
    }

    /// The relative standard error of the bytes that a record writes to all `families`.
    pub fn size_error<'a>(&self, families: impl Iterator<Item = &'a Family>) -> f64 {
        let mut sizes = vec![0.0; self.drawn.iter().count()];
        for family in families {
            self.each(family, 1.0, false, |specimen, deposits| {
                let entries = deposits.iter().flat_map(|deposit| deposit.once.iter().chain(&deposit.added));
                sizes[specimen] += entries.map(|(_, it)| it.field.len() + it.value.len() + 2).sum::<usize>() as f64;
            });
        }
        let mean = sizes.iter().sum::<f64>() / sizes.len() as f64;
        // Specimens of a whole small sample still are a draw from the data to come.
        sizes.iter().map(|size| (size / mean - 1.0).powi(2)).sum::<f64>().sqrt() / sizes.len() as f64
    }
}
