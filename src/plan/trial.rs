//! Trying a layout on the sample.

use crate::data::batch::{BATCH_ROWS, ColumnRef};
use crate::data::held::HeldBatch;
use crate::data::value::Entry;
use crate::layout::{Evaluator, Layout, Program, Template};
use std::collections::HashSet;
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub struct Trial<'a> {
    pub columns: &'a [ColumnRef],
    /// One value for each column; one record for each distinct id.
    pub records: &'a [Vec<&'a [u8]>],
    /// How many records of the input each of them stands for.
    pub repeats: f64,
    /// With `--shard-by`, its template and the number of shards.
    pub shard_by: Option<(Template, u64)>,
}

impl Trial<'_> {
    /// Calls `each` with the record's number, shard, key and entry for all that the first `most` records write.
    pub fn run(&self, layout: &Layout, most: usize, mut each: impl FnMut(usize, u64, &[u8], Entry<'_>)) {
        let program = Program::new(std::slice::from_ref(layout), self.shard_by.as_ref().map(|(template, _)| template));
        let shards = self.shard_by.as_ref().map_or(1, |(_, shards)| *shards);
        let mut evaluator = Evaluator::new(&program);
        for (index, records) in self.records[..most.min(self.records.len())].chunks(BATCH_ROWS).enumerate() {
            let held = HeldBatch::new(program.wanted(), self.columns, records);
            let evaluated = evaluator.run(held.batch());
            for row in evaluated.good_rows() {
                let shard = evaluated.shard_value(row).unwrap_or(0) % shards;
                for (_, key, entry) in evaluated.writes[0].entries(row) {
                    each(index * BATCH_ROWS + row, shard, key, entry);
                }
            }
        }
    }

    /// How many different values `template` has in the sample.
    pub fn distinct(&self, template: &Template) -> usize {
        self.values(template).into_iter().collect::<HashSet<_>>().len()
    }

    /// The value of `template` for each record that has one.
    pub fn values(&self, template: &Template) -> Vec<Vec<u8>> {
        let mut program = Program::default();
        let node = program.add_key(template);
        let (held, mut evaluator) =
            (HeldBatch::new(program.wanted(), self.columns, self.records), Evaluator::new(&program));
        let evaluated = evaluator.run(held.batch());
        evaluated.good_rows().map(|row| evaluated.column(node).get(row).to_vec()).collect()
    }

    /// How many of the sample's ids each key of `layout` gets.
    pub fn ids_per_key(&self, layout: &Layout) -> Vec<u64> {
        let (mut keys, mut last) = (Vec::with_capacity(self.records.len()), None);
        self.run(layout, usize::MAX, |record, shard, key, _| {
            if last.replace(record) != Some(record) {
                keys.push(xxh3_64_with_seed(key, shard));
            }
        });
        keys.sort_unstable();
        keys.chunk_by(|a, b| a == b).map(|ids| ids.len() as u64).collect()
    }
}
