//! The second half of a job: from the store to a consumer of keys.

use super::dumps::WholeKeys;
use super::intake::Intake;
use super::setup::Setup;
use crate::base::error::Result;
use crate::data::consumer::Consumer;
use crate::group::{self, Store, Totals};
use crate::job::OutputFormat;
use crate::shard::Lanes;

/// What a consumer has been given, and each thread's state as it left it.
pub type Drained<C> = (Totals, Vec<<C as Consumer>::State>);

/// Everything that a job's records wrote and its dumps hold, ready to be grouped.
pub struct Dataset<'a> {
    pub setup: &'a Setup,
    pub intake: Intake,
    pub(super) lanes: Lanes,
    pub(super) store: Store,
    /// If the job has dumps, and so its store holds whole keys.
    pub(super) whole: Option<WholeKeys>,
}

impl Dataset<'_> {
    /// Hands every key to `consumer`, and returns each thread's state. May be called again, at the
    /// cost of sorting again. `stage` names the work in the progress.
    pub fn drain<C: Consumer>(&self, stage: &'static str, consumer: &C) -> Result<Drained<C>> {
        self.setup.control().begin(stage, Some(self.store.bytes()));
        let Self { setup, lanes, store, .. } = self;
        match setup.reading().zip(self.whole.as_ref()) {
            Some((reading, whole)) => reading.drain(setup.grouping(), (store, whole), lanes, consumer),
            None => group::drain(setup.grouping(), store, lanes, Some(&setup.expiry), consumer),
        }
    }

    /// Fails if the job's dumps hold what its servers cannot, or what `format` cannot carry there. Otherwise notes
    /// what arrives in a plainer form.
    pub fn check_held(&mut self, format: OutputFormat) -> Result<()> {
        let Some(dumps) = &self.setup.dumps else { return Ok(()) };
        dumps.check_held(&self.setup.deployment, format).map(|notes| self.intake.notes.extend(notes))
    }
}
