//! Whether a job's servers can hold all that its dumps do.

use super::inventory::{Inventory, Need};
use super::open::{Dumps, Role};
use crate::base::error::{Error, Result};
use crate::job::dumps::Feature;
use crate::job::{Deployment, OutputFormat};
use crate::shard::Sharding;
use crate::target::Target;
use std::collections::BTreeSet;

/// The type of vector sets, whose module is part of Redis 8.
const VECTOR_SETS: &str = "vectorset";

impl Dumps {
    /// Fails if the data would not arrive whole in this `format`. Otherwise says what arrives in a plainer form.
    pub fn check_held(&self, deployment: &Deployment, format: OutputFormat) -> Result<Vec<String>> {
        let (inventory, target) =
            (self.inventory().expect("the dumps have been read"), deployment.server.file_target());
        let kept = inventory.needs.iter().filter(|(need, _)| !self.drops(need.feature()));
        let unmet: Vec<_> =
            kept.filter_map(|(need, names)| Some((need, names, self.obstacle(need, target, format)?))).collect();
        if unmet.is_empty() {
            return inventory
                .databases
                .last()
                .map_or(Ok(()), |&db| deployment.check_has_database(db))
                .map(|()| losses(inventory, target));
        }
        let lines: Vec<_> =
            unmet.iter().map(|(need, names, obstacle)| format!("{obstacle} {}", need.describe(names))).collect();
        let features: BTreeSet<_> = unmet.iter().map(|(need, ..)| need.feature()).collect();
        let mut error = Error::data(lines.join("; ")).with_hint(format!(
            "to leave that out, add --drop {}",
            Vec::from_iter(features.into_iter().map(Feature::name)).join(",")
        ));
        let has = |is: fn(&Need) -> bool| unmet.iter().any(|(need, ..)| is(need));
        if has(|need| matches!(need, Need::ModuleKeys(_) | Need::ModuleData(_) | Need::Arrays)) && !format.is_dump() {
            error = error.and_hint("a dump can carry all that modules saved, and --format restore their keys");
        } else if has(|need| matches!(need, Need::ModuleKeys(_) | Need::ModuleData(_))) {
            error = error.and_hint("if the server will have those modules, add --keep-modules");
        }
        Err(error)
    }

    /// The start of a sentence about `need`, if it cannot be met.
    fn obstacle(&self, need: &Need, target: Target, format: OutputFormat) -> Option<String> {
        let mut origins = self.origins.iter().filter(|origin| origin.role != Role::Old);
        let has_modules = self.keeps_modules || origins.all(|origin| origin.header.target() == target);
        let is_held = match need {
            Need::ModuleKeys(_) | Need::Arrays | Need::Idempotency | Need::ReleasedMessages
                if format == OutputFormat::Resp =>
            {
                return Some("plain commands cannot carry".into());
            }
            Need::ModuleData(_) if !format.is_dump() => return Some("commands cannot carry".into()),
            Need::KeyMetadata => return Some("rdbforge cannot copy".into()),
            Need::ModuleKeys(name) if name == VECTOR_SETS && target.has_vector_sets() => true,
            Need::ModuleKeys(_) | Need::ModuleData(_) if !has_modules => {
                return Some(format!("{target} needs a module for"));
            }
            Need::ModuleKeys(_) | Need::ModuleData(_) => true,
            Need::Arrays => target.has_arrays(),
            Need::Functions => target.has_functions(),
            Need::ValkeyFunctions => target.is_valkey(),
            Need::FieldTtls => target.has_field_ttls(),
            Need::DistantFieldTtls => target.is_valkey() || !target.has_field_ttls(),
            Need::Idempotency => target.stream_version() >= 4,
            Need::ReleasedMessages => target.stream_version() >= 5,
        };
        (!is_held).then(|| format!("{target} cannot hold"))
    }

    /// Fails if the keys are in databases that the job has no place for.
    pub(super) fn check_databases(&self, inventory: &Inventory, deployment: &Deployment) -> Result<()> {
        let listed = |all: &BTreeSet<u32>| Vec::from_iter(all.iter().map(u32::to_string)).join(", ");
        if deployment.db.is_some() && inventory.input_databases.len() > 1 {
            let listed = listed(&inventory.input_databases);
            return Err(Error::data(format!(
                "the keys are in the databases {listed}, and the job names one to put them in"
            ))
            .with_hint("choose one with --from-db, or name no database to keep each key in its own"));
        }
        let is_cluster =
            matches!(deployment.sharding, Sharding::Cluster(_)) || deployment.server.config.cluster_enabled;
        if is_cluster && inventory.databases.last() > Some(&0) {
            let listed = listed(&inventory.databases);
            return Err(Error::data(format!(
                "the keys are in the databases {listed}, and a cluster takes database 0 alone"
            ))
            .with_hint("choose one with --from-db, and add --db 0 to move another than 0 there"));
        }
        Ok(())
    }
}

/// What no command shows as data, and `target` or the output has no place for.
fn losses(inventory: &Inventory, target: Target) -> Vec<String> {
    let groups = match target.stream_version() {
        _ if !inventory.has_groups => None,
        1 if inventory.stream_version > 1 => Some("the lag of consumer groups, or when consumers last read"),
        2 if inventory.stream_version > 2 => Some("when the consumers of streams last read"),
        _ => None,
    };
    let history = "Keys start afresh for eviction: when and how often they were used is not copied.";
    let groups = groups.map(|what| format!("{target} does not keep {what}."));
    groups.into_iter().chain(inventory.has_history.then(|| history.into())).collect()
}
