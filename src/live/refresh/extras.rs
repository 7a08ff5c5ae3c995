//! Counting and removing the matching keys that are not the job's. Their entries count, but are not read.

use super::pages::type_named;
use super::patcher::{Effects, Patcher};
use super::patches::Patches;
use crate::base::error::Result;
use crate::base::units::Count;
use crate::data::action::Folds;
use crate::data::key::{Entries, Key};
use crate::data::shape::Shape;
use crate::data::value::ValueType;
use crate::live::batch::Batch;
use crate::live::deployment::LiveDeployment;
use crate::live::dispatch::{Line, feed};
use crate::live::held::Place;
use crate::live::roster::Roster;
use crate::live::router::{Reply, Router};
use crate::output::commands::length_command;
use redis::Value;

pub fn remove_extras(
    deployment: &LiveDeployment<'_>,
    roster: &Roster<'_>,
    patches: Option<&Patches<'_>>,
    rate: Option<Count>,
) -> Result<Effects> {
    let line = |(shard, router)| Removing { router, shard, patcher: Patcher::new(deployment, patches) };
    let mut lines: Vec<_> = deployment.routers().enumerate().map(line).collect();
    let mut batches: Vec<Batch<()>> = lines.iter().map(|_| Batch::default()).collect();
    feed(&deployment.setup, rate, &mut lines, |queues| {
        roster.each_extra(|shard, place| {
            let batch = &mut batches[shard];
            batch.ask(place, &[b"TYPE", place.name], ());
            batch.entries += 1;
            if queues.filling.is_full(batch) { queues.post(shard, batch) } else { Ok(()) }
        })?;
        batches.iter_mut().enumerate().try_for_each(|(shard, batch)| queues.post(shard, batch))
    })?;
    let mut effects = Effects::default();
    lines.into_iter().for_each(|line| effects.merge(line.patcher.effects));
    Ok(effects)
}

/// The line of one master.
struct Removing<'a> {
    router: Router<'a>,
    shard: usize,
    patcher: Patcher<'a>,
}

impl Line for Removing<'_> {
    type Detail = ();

    fn take(&mut self, batch: &Batch<()>) -> Result<()> {
        let (mut questions, mut found) = (Batch::default(), Vec::new());
        for (item, reply) in batch.items.iter().zip(self.router.read(batch)?) {
            let place = batch.place(item);
            let name: String = self.router.value(place.name, reply)?;
            if name != "none" {
                // A string is one entry, and so is a module's value.
                let value_type = type_named(&name).unwrap_or(ValueType::String);
                let command: &[u8] =
                    if value_type == ValueType::String { b"EXISTS" } else { length_command(value_type) };
                questions.ask(place, &[command, place.name], ());
                questions.ask(place, &[b"MEMORY", b"USAGE", place.name], ());
                found.push((place, value_type));
            }
        }
        let replies = self.router.read(&questions)?;
        for ((Place { name, slot, db }, value_type), [length, size]) in found.into_iter().zip(replies.as_chunks().0) {
            let shape = Shape { entries: self.router.value(name, length.clone())?, ..Shape::new(value_type) };
            let (no_records, folds): (&[u8], _) = (&[], Folds::default());
            let (shard, entries) = (self.shard, Entries::Elsewhere(&no_records));
            let key = Key { name, shard, slot, db, expiry: None, shape: &shape, folds, entries, extras: None };
            let bytes = if let Reply::Done(Value::Int(bytes)) = size { *bytes as u64 } else { 0 };
            self.patcher.remove(&key, Some(bytes))?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.patcher.flush()
    }
}
