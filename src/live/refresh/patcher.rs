//! From pairs of an old key and a new one to counts of what changes, and to the steps that change it.

use super::patches::Patches;
use crate::base::error::Result;
use crate::base::units::Moment;
use crate::compare::{Changes, Comparer, ValueChange};
use crate::data::key::Key;
use crate::live::batch::{Batch, Filling, Outbox};
use crate::live::deployment::LiveDeployment;
use crate::live::held::Place;
use crate::live::outcome::Removals;
use crate::output::commands::StepInfo;

/// What a load does to the keys that the servers hold.
#[derive(Default)]
pub struct Effects {
    pub changes: Changes,
    pub removals: Removals,
}

impl Effects {
    pub fn merge(&mut self, other: Self) {
        self.changes.merge(&other.changes);
        self.removals.merge(other.removals);
    }
}

/// One thread's part.
pub struct Patcher<'a> {
    pub comparer: Comparer,
    pub effects: Effects,
    /// How the keys of each layout begin. Empty if the job takes keys from dumps, and so may have any.
    key_starts: Vec<Vec<u8>>,
    /// `None` if changes are only counted.
    steps: Option<PendingSteps<'a>>,
}

/// Steps that have not been handed to the patches yet.
struct PendingSteps<'a> {
    patches: &'a Patches<'a>,
    now: Moment,
    shard: usize,
    writes: Batch<StepInfo>,
    removals: Batch<StepInfo>,
}

impl<'a> Patcher<'a> {
    pub fn new(deployment: &LiveDeployment<'_>, patches: Option<&'a Patches<'a>>) -> Self {
        let (now, (writes, removals)) = (deployment.now(), Default::default());
        let steps = patches.map(|patches| PendingSteps { patches, now, shard: 0, writes, removals });
        let layouts =
            deployment.setup.layouts().filter(|layout| !layout.only_expires() && !deployment.setup.takes_whole_keys());
        let key_starts = layouts.map(|layout| layout.key_start().to_vec()).collect();
        Self { comparer: Comparer::new(&deployment.setup.resources), effects: Effects::default(), key_starts, steps }
    }

    pub fn add(&mut self, new: &Key<'_>) -> Result<()> {
        self.effects.changes.count_added(new);
        let Some(steps) = &mut self.steps else { return Ok(()) };
        let patches = steps.patches;
        steps.write(new, false, |out| patches.loader.write_new(new, out))?;
        patches.weigh(new.shard, [None, Some(new)], false)
    }

    pub fn change(&mut self, old: &Key<'_>, new: &Key<'_>) -> Result<()> {
        let comparison = self.comparer.compare(old, new)?;
        self.effects.changes.count(&comparison);
        let Some(steps) = self.steps.as_mut().filter(|_| comparison.needs_patch()) else { return Ok(()) };
        let (patches, now) = (steps.patches, steps.now);
        let is_staged = steps.write(new, false, |out| match new.extras.and_then(|extras| extras.opaque) {
            Some(_) => patches.loader.write_new(new, out),
            None if patches.replaces && comparison.value != ValueChange::Same => {
                patches.loader.commands.write(new, out)
            }
            None => patches.loader.commands.patch(&comparison, now, out),
        })?;
        let is_as_large = comparison.value == ValueChange::Same && old.expiry.is_some() == new.expiry.is_some();
        if is_as_large && !is_staged { Ok(()) } else { patches.weigh(new.shard, [Some(old), Some(new)], is_staged) }
    }

    /// `bytes` is the memory of a key whose entries were not read.
    pub fn remove(&mut self, old: &Key<'_>, bytes: Option<u64>) -> Result<()> {
        self.effects.changes.count_removed(old);
        let is_unlike = !self.key_starts.is_empty() && !self.key_starts.iter().any(|start| old.name.starts_with(start));
        self.effects.removals.add(old.name, is_unlike);
        let Some(steps) = &mut self.steps else { return Ok(()) };
        let patches = steps.patches;
        steps.write(old, true, |out| patches.loader.commands.remove(old, out))?;
        bytes.iter().for_each(|&bytes| patches.free(old.shard, bytes));
        if bytes.is_none() { patches.weigh(old.shard, [Some(old), None], false) } else { Ok(()) }
    }

    /// Hands all steps so far to the patches.
    pub fn flush(&mut self) -> Result<()> {
        self.steps.iter_mut().try_for_each(PendingSteps::flush)
    }
}

impl PendingSteps<'_> {
    /// Returns whether the key is built under another name first.
    fn write(
        &mut self,
        key: &Key<'_>,
        is_removal: bool,
        write: impl FnOnce(&mut Outbox<'_, StepInfo>) -> Result<()>,
    ) -> Result<bool> {
        if key.shard != self.shard {
            self.flush()?;
            self.shard = key.shard;
        }
        let (patches, mut is_staged) = (self.patches, false);
        let mut keep = |batch: &mut Batch<StepInfo>| {
            // Each step of such a key is a transaction, and all but the last end a batch.
            is_staged |= batch.items.last().is_some_and(|item| item.detail.holds_next && item.detail.commands > 1);
            patches.keep(key.shard, batch)
        };
        let batch = if is_removal { &mut self.removals } else { &mut self.writes };
        let filling = Filling::new(&patches.deployment.setup, patches.deployment.servers.len());
        write(&mut filling.outbox(batch, Place::of(key), &mut keep))?;
        Ok(is_staged)
    }

    fn flush(&mut self) -> Result<()> {
        self.patches.keep(self.shard, &mut self.removals)?;
        self.patches.keep(self.shard, &mut self.writes)
    }
}
