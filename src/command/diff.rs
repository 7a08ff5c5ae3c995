//! `diff`: whether two dumps hold the same data.

use crate::base::control::Control;
use crate::base::error::{Error, Result, excerpt};
use crate::base::quote;
use crate::base::units::Count;
use crate::compare::{Findings, KeyChange, Scope, Tallier};
use crate::job::Job;
use crate::pipeline::{Inventory, Setup, without_layout_advice};
use crate::report::{Diff, DifferingKey};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Keys that are described, for each kind of change.
const EXAMPLES: usize = 10;

/// Compares the data of the job's two `inputs`, an old dump and a new one. Either may be a folder of shards.
///
/// Of the other options it takes `match`, `exclude`, `from_db`, `on_conflict`, `drop`, `no_mmap`, `threads`,
/// `memory` and `temp_dir`.
pub fn diff(job: &Job, control: &Control) -> Result<Diff> {
    let ([old, new], [], []) = (&job.inputs[..], &job.layouts[..], &job.sources[..]) else {
        return Err(Error::job("a diff takes two dumps as its inputs, and no layout")
            .with_hint("to compare a job with a dump, build it first, or build it with --since"));
    };
    if [old, new] == [Path::new("-"); 2] {
        return Err(Error::job("both dumps are standard input").with_hint("name a file for one of them"));
    }
    let (inputs, since, min_records) = (vec![new.clone()], Some(old.clone()), Some(Count(0)));
    let job = Job { inputs, since, min_records, ..job.only_for_dumps() };
    let setup = Setup::new(&job, control).map_err(without_layout_advice)?;
    let dataset = setup.ingest(&mut *setup.open()?)?;
    let tallier = Tallier {
        resources: &setup.resources,
        scope: Scope::default(),
        examples: EXAMPLES,
        absent_at: Some(setup.expiry.started),
    };
    let Findings { changes, examples } = tallier.total(dataset.drain("comparing", &tallier)?.1);

    let kinds = [KeyChange::Added, KeyChange::Changed, KeyChange::Removed].into_iter().zip(examples);
    let examples = kinds.flat_map(|(change, keys)| {
        keys.into_iter().map(move |((name, db), detail)| DifferingKey { key: excerpt(&name), db, change, detail })
    });
    let outside_keys = setup.inventory().map(outside_keys).unwrap_or_default();
    Ok(Diff {
        old: quote::path(old),
        new: quote::path(new),
        same: changes.added + changes.changed + changes.removed == 0 && outside_keys.is_empty(),
        changes,
        examples: examples.collect(),
        outside_keys,
    })
}

/// One sentence for each library of functions that differs, and for the data of each module.
fn outside_keys(inventory: &Inventory) -> Vec<String> {
    let Inventory { old_libraries, old_module_data, libraries, module_data, .. } = inventory;
    let [old, new] = [(old_libraries, old_module_data), (libraries, module_data)].map(|(libraries, module_data)| {
        // Each shard of a cluster has its own copy.
        let mut parts = BTreeMap::<String, BTreeSet<&[u8]>>::new();
        for library in libraries {
            parts.entry(format!("the library {}", excerpt(&library.name))).or_default().insert(&library.source);
        }
        for data in module_data {
            parts.entry(format!("the data of the module type {}", data.module)).or_default().insert(&data.bytes);
        }
        parts
    });
    let sentence = |name: &String| match (old.get(name), new.get(name)) {
        (None, _) => Some(format!("{name} was added")),
        (_, None) => Some(format!("{name} was removed")),
        (before, after) => (before != after).then(|| format!("{name} was changed")),
    };
    BTreeSet::from_iter(old.keys().chain(new.keys())).into_iter().filter_map(sentence).collect()
}
