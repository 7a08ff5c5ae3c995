//! A job as the driver fixes it for every task.

use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::base::units::{Count, Moment, Size};
use crate::data::row::FieldLists;
use crate::format::slot::SLOTS;
use crate::job::deployment::counted_shards;
use crate::job::expiry::Expiry;
use crate::job::resources::{Resources, existing_folder};
use crate::job::{Checks, Deployment, Job, Output};
use crate::pipeline::{Setup, SourceSetup};
use crate::shard::{Lanes, Sharding, SlotMap};
use crate::target::{Config, Server};
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::path::{Path, PathBuf};

const RELEASE: &str = env!("CARGO_PKG_VERSION");
/// Many tasks share a machine, so none may take a share of all that it has.
const TASK_MEMORY: Size = Size(256 << 20);

/// All that a task needs to know. A task opens none of the files that the job names.
#[derive(Serialize, Deserialize)]
pub struct Spec {
    release: String,
    job: Job,
    config: Config,
    /// A cluster's number of shards, and the owner of each slot.
    slots: Option<(usize, Vec<u16>)>,
    db: Option<u32>,
    /// The driver's clock in milliseconds, if keys expire.
    started: u64,
    /// What [`probe`](super::probe) found.
    widths: Option<Vec<usize>>,
    /// Reducers for each shard.
    pub(super) parts: usize,
    /// The folder for the parts; `None` for an estimate.
    pub(super) work: Option<PathBuf>,
    /// Whether a part is its shard's whole file, and not just keys.
    pub(super) framed: bool,
}

impl Spec {
    pub(super) fn new(job: &Job, setup: &Setup, parts: usize, work: Option<PathBuf>, framed: bool) -> Self {
        let Deployment { server, sharding, db, .. } = &setup.deployment;
        let slots = if let Sharding::Cluster(map) = sharding { Some((map.shards, map.owners.clone())) } else { None };
        let (job, config, started) = (job.clone(), server.config.clone(), setup.expiry.started.0);
        Self { release: RELEASE.into(), job, config, slots, db: *db, started, widths: None, parts, work, framed }
    }

    /// Reads the JSON that the driver wrote.
    pub fn read(path: &Path) -> Result<Self> {
        let text = std::fs::read(path).map_err(|cause| Error::io("read", path, cause))?;
        serde_json::from_slice(&text).ok().filter(|spec: &Self| spec.release == RELEASE).ok_or_else(|| {
            Error::job(format!("this executor has rdbforge {RELEASE}, and the driver has another release"))
                .with_hint("install the same release on the driver and on every executor")
        })
    }

    /// The driver's setup, for a task that has `cores` and may keep files in `scratch`.
    pub(super) fn setup(&self, cores: usize, scratch: &Path, control: &Control) -> Result<Setup> {
        if let Some(work) = self.work.as_ref().filter(|work| !crate::s3::is_url(work) && !work.is_dir()) {
            return Err(unshared(format!("this executor cannot see {}, which the driver created", work.display())));
        }
        let job = &self.job;
        let server = Server { config: self.config.clone(), ..Server::new(job.target, job.allocator, None)? };
        let sharding = match self.slots.clone() {
            Some((shards, owners)) => Sharding::Cluster(SlotMap { shards, owners, masters: Vec::new() }),
            None => counted_shards(job)?,
        };
        let temp_dir = job.temp_dir.as_deref().map_or(Ok(scratch.to_owned()), existing_folder)?;
        let resources =
            Resources::new(job.threads.or(Some(cores)), job.memory.or(Some(TASK_MEMORY)), temp_dir, control)?;
        let mut source = SourceSetup::of(job, &sharding, &resources)?;
        if let Some(widths) = &self.widths {
            source.program.prime(widths.clone());
        }
        Ok(Setup {
            dumps: None,
            sources: vec![source],
            expiry: Expiry::of(job, true, Moment(self.started))?,
            deployment: Deployment::known(server, sharding, self.db),
            output: Output {
                rejects: job.rejects.as_ref().map(|_| scratch.join("rejects")),
                ..Output::without_files(job)?
            },
            // Only the driver sees all of the records.
            checks: Checks { min_records: Some(Count(0)), growth: None, ..Checks::of(job)? },
            resources,
            field_lists: FieldLists::default(),
        })
    }
}

/// The error for an output folder that is not the same on every machine.
pub(super) fn unshared(what: String) -> Error {
    Error::job(what).with_hint(
        "write to a folder that the driver and all executors mount under the same path, or to s3://BUCKET/KEY",
    )
}

/// Cuts each shard's lanes into the same number of ranges, one for each reducer, in output order.
pub(super) struct Routes {
    /// Where each reducer's lanes start, and where the last one's end.
    bounds: Vec<u32>,
}

impl Routes {
    pub fn new(sharding: &Sharding, parts: usize) -> Self {
        let mut sizes = vec![SLOTS; sharding.shards()];
        if let Sharding::Cluster(map) = sharding {
            sizes.fill(0);
            map.owners.iter().for_each(|&owner| sizes[usize::from(owner)] += 1);
        }
        let mut bounds = vec![0];
        for size in sizes {
            let start = bounds[bounds.len() - 1];
            bounds.extend((1..=parts).map(|part| start + (size * part / parts) as u32));
        }
        debug_assert_eq!(bounds.last(), Some(&Lanes::new(sharding).count()));
        Self { bounds }
    }

    pub fn reducers(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn reducer_of(&self, lane: u32) -> usize {
        self.bounds.partition_point(|&start| start <= lane) - 1
    }

    /// Empty for some reducers of a shard that has fewer slots than parts.
    pub fn lanes(&self, reducer: usize) -> Range<u32> {
        self.bounds[reducer]..self.bounds[reducer + 1]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_lane_has_one_reducer_and_it_belongs_to_the_lanes_shard() {
        let scattered = SlotMap {
            shards: 3,
            owners: (0..SLOTS as u16).map(|slot| if slot == 9 { 2 } else { slot % 2 }).collect(),
            masters: Vec::new(),
        };
        for sharding in [Sharding::Single, Sharding::ByValue(5), Sharding::Cluster(scattered)] {
            for parts in [1, 7] {
                let (routes, lanes) = (Routes::new(&sharding, parts), Lanes::new(&sharding));
                let routed = (0..routes.reducers()).flat_map(|at| routes.lanes(at).map(move |lane| (lane, at / parts)));
                assert!(routed.eq((0..lanes.count()).map(|lane| (lane, lanes.place(lane).0))));
            }
        }
    }
}
