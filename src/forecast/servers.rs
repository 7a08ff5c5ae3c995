//! The servers that a job is priced for.

use crate::format::slot::SLOTS;
use crate::job::OutputFormat;
use crate::model::{Census, Conditions, Load, PriceList};
use crate::pipeline::Setup;
use crate::shard::{Sharding, SlotMap};
use crate::target::{Config, Server, Target};

#[derive(Clone)]
pub struct Servers<'a> {
    pub setup: &'a Setup,
    pub config: Config,
    /// What each of them is, before any change to `config` or `targets`.
    pub server: &'a Server,
    /// Never empty.
    pub targets: Vec<Target>,
    /// The ranges of slots that each shard owns; none unless the shards go by slot.
    pub slots: Vec<Vec<[u16; 2]>>,
    pub load: Load,
    /// How many loads are alive at once.
    pub copies: u32,
    /// The one that loads the job's dump as it is, if that is what is priced.
    pub as_saved: Option<Target>,
}

fn slots_of(sharding: &Sharding) -> Vec<Vec<[u16; 2]>> {
    match sharding {
        Sharding::Cluster(map) => (0..map.shards).map(|shard| map.ranges(shard)).collect(),
        _ => vec![Vec::new(); sharding.shards()],
    }
}

impl<'a> Servers<'a> {
    /// `format` is how the data will reach them.
    pub fn new(setup: &'a Setup) -> Self {
        Self::like(setup, &setup.deployment.server)
    }

    /// The job's servers if they were all like this one.
    pub fn like(setup: &'a Setup, server: &'a Server) -> Self {
        let load = match setup.output.format {
            OutputFormat::Rdb | OutputFormat::Aof => Load::Rdb,
            OutputFormat::Resp => Load::Resp,
            OutputFormat::Restore => Load::Restore,
        };
        let (config, targets) = (server.config.clone(), server.report_targets());
        let (slots, copies) = (slots_of(&setup.deployment.sharding), setup.checks.copies);
        Self { setup, config, server, targets, slots, load, copies, as_saved: None }
    }

    /// The same servers as a cluster of this many masters.
    pub fn as_cluster(&self, shards: usize) -> Self {
        Self { slots: slots_of(&Sharding::Cluster(SlotMap::even(shards))), ..self.clone() }
    }

    pub fn shards(&self) -> usize {
        self.slots.len()
    }

    /// Whether keys go to shards by their slots, or would if there were several.
    pub fn are_sharded_by_slot(&self) -> bool {
        !matches!(self.setup.deployment.sharding, Sharding::ByValue(_))
    }

    pub fn is_cluster(&self) -> bool {
        !self.slots[0].is_empty() || self.config.cluster_enabled
    }

    /// An empty census for one of the shards.
    pub fn census(&self) -> Census {
        let limits = &self.config.limits;
        if self.is_cluster() { Census::of_node(limits, self.shards()) } else { Census::new(limits) }
    }

    /// A server outside any cluster.
    pub fn standalone(&self, target: Target) -> Conditions<'_> {
        self.configured(target, &self.config)
    }

    fn configured<'c>(&self, target: Target, config: &'c Config) -> Conditions<'c> {
        Conditions {
            target,
            allocator: self.server.allocator,
            config,
            cluster: None,
            load: self.load,
            replaces: self.setup.output.replace,
            as_saved: self.as_saved == Some(target),
        }
    }

    /// An empty list for the targets in their order, with the job's own configuration.
    pub fn price_list(&self) -> PriceList<'a> {
        let config = &self.server.config;
        PriceList::new(self.targets.iter().map(|&target| self.configured(target, config)).collect(), &config.limits)
    }

    /// The server that takes `shard`.
    pub fn shard(&self, target: Target, shard: usize) -> Conditions<'_> {
        let owned = self.slots[shard].iter().map(|[first, last]| usize::from(last - first) + 1).reduce(|a, b| a + b);
        Conditions { cluster: owned.or(self.is_cluster().then_some(SLOTS)), ..self.standalone(target) }
    }

    /// One server if there were `shards` of equal size.
    pub fn one_of(&self, target: Target, shards: usize) -> Conditions<'_> {
        let owned = (self.are_sharded_by_slot() && shards > 1).then_some(SLOTS / shards);
        Conditions { cluster: owned.or(self.is_cluster().then_some(SLOTS)), ..self.standalone(target) }
    }
}
