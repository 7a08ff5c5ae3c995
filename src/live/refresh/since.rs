//! `load --since`: the old keys are those of a dump, and the servers are not read.

use super::patcher::{Effects, Patcher};
use super::patches::Patches;
use crate::base::error::Result;
use crate::base::workers::Turn;
use crate::compare::Scope;
use crate::data::consumer::Consumer;
use crate::data::key::Key;
use crate::pipeline::Dataset;

pub fn patch_since(dataset: &Dataset<'_>, patches: &Patches<'_>) -> Result<Effects> {
    let (scope, mut effects) = (Scope::of(&dataset.setup.output, dataset.setup.layouts()), Effects::default());
    for mut patcher in dataset.drain("comparing", &Since { patches, scope })?.1 {
        patcher.flush()?;
        effects.merge(patcher.effects);
    }
    Ok(effects)
}

struct Since<'a> {
    patches: &'a Patches<'a>,
    scope: Scope<'a>,
}

impl<'a> Consumer for Since<'a> {
    type State = Patcher<'a>;

    const ORDERED: bool = false;

    fn state(&self) -> Patcher<'a> {
        Patcher::new(self.patches.deployment, Some(self.patches))
    }

    fn take(&self, patcher: &mut Patcher<'a>, key: &Key<'_>, _: &Turn<'_>) -> Result<()> {
        patcher.add(key)
    }

    fn take_with_old(
        &self,
        patcher: &mut Patcher<'a>,
        old: &Key<'_>,
        new: Option<&Key<'_>>,
        _: &Turn<'_>,
    ) -> Result<()> {
        match new {
            Some(new) => patcher.change(old, new),
            None => self.scope.check_removal(old).and_then(|()| patcher.remove(old, None)),
        }
    }
}
