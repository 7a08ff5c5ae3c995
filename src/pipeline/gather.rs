//! The first half of a job whose records another process has made.

use super::dataset::Dataset;
use super::intake::Intake;
use super::setup::Setup;
use crate::base::error::Result;
use crate::data::action::Action;
use crate::data::record::Record;
use crate::group::StoreBuilder;
use crate::shard::Lanes;
use std::ops::Range;

impl Setup {
    /// Stores `chunks` of whole packed records, which are in input order and lie within `lanes`. Of the
    /// intake, only the writes are known.
    pub fn gather(
        &self,
        lanes: Range<u32>,
        chunks: impl Iterator<Item = Result<Vec<u8>>> + Send,
    ) -> Result<Dataset<'_>> {
        let resources = &self.resources;
        let builder = StoreBuilder::new(self.grouping(), lanes, None);
        let mut feeds = resources.workers.states(|| (builder.feed(), Intake::default()));
        resources.workers.run(chunks, &mut feeds, |(feed, part), chunk, turn| {
            for (_, record) in Record::all(&chunk).filter(|(_, record)| record.action != Action::EXPIRE) {
                part.writes += 1;
                part.merged_writes += u64::from(record.action.merges());
            }
            feed.push(|out| out.put(&chunk), turn)?;
            feed.end_task(turn, || Ok(()))
        })?;
        let mut intake = Intake::default();
        feeds.into_iter().for_each(|(_, part)| intake.add(&part));
        Ok(Dataset {
            setup: self,
            intake,
            lanes: Lanes::new(&self.deployment.sharding),
            store: builder.finish()?,
            whole: None,
        })
    }
}
