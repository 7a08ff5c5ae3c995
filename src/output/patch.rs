//! Writing only the commands that turn the keys of an old dump into the job's.

use super::commands::{Commands, due_date};
use super::writer::{Pending, Writer};
use crate::base::error::Result;
use crate::base::workers::Turn;
use crate::compare::{Comparer, ValueChange};
use crate::data::consumer::Consumer;
use crate::data::key::Key;
use crate::pipeline::Setup;

/// The consumer behind `build --since`. What it writes counts as commands, and not as keys.
pub struct Patcher<'a> {
    pub setup: &'a Setup,
    pub commands: Commands,
    pub writer: Writer<'a, Commands>,
}

impl Consumer for Patcher<'_> {
    type State = (Pending, Comparer);

    fn state(&self) -> Self::State {
        (self.writer.state(), Comparer::new(&self.setup.resources))
    }

    fn take(&self, (pending, _): &mut Self::State, key: &Key<'_>, turn: &Turn<'_>) -> Result<()> {
        let out = &mut self.writer.blocks_for(pending, key, turn)?;
        Commands { replace: true, ..self.commands }.write(key, out)
    }

    fn take_with_old(
        &self,
        (pending, comparer): &mut Self::State,
        old: &Key<'_>,
        new: Option<&Key<'_>>,
        turn: &Turn<'_>,
    ) -> Result<()> {
        let comparison = new.map(|new| comparer.compare(old, new)).transpose()?;
        if comparison.as_ref().is_some_and(|comparison| !comparison.needs_patch()) {
            return Ok(());
        }
        let (out, now) = (&mut self.writer.blocks_for(pending, old, turn)?, self.setup.expiry.started);
        let commands = self.commands;
        match comparison {
            None => commands.remove(old, out),
            Some(it) if commands.replace && it.value != ValueChange::Same => commands.write(it.new, out),
            Some(it) => {
                commands.patch(&it, now, out)?;
                due_date(&it, now)?.into_iter().for_each(|moment| out.note_due(moment));
                Ok(())
            }
        }
    }

    fn end_task(&self, (pending, _): &mut Self::State, turn: &Turn<'_>) -> Result<()> {
        self.writer.end_task(pending, turn)
    }
}
