//! One server: a release, an allocator and a configuration.

use super::config::Config;
use super::encoding::Limits;
use super::release::{DEFAULT_FILE_TARGET, Target};
use crate::base::error::Result;
use serde::{Deserialize, Serialize};
use std::path::Path;

/// The allocator that the server was built with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Allocator {
    /// The bundled jemalloc, whose smallest size classes are 8 bytes apart.
    #[default]
    #[serde(rename = "jemalloc")]
    Jemalloc,
    /// A system jemalloc such as Debian's, whose size classes are 16 bytes apart.
    #[serde(rename = "jemalloc-16")]
    Jemalloc16,
}

/// Everything that a job says about the server.
#[derive(Clone, Debug, Default)]
pub struct Server {
    /// `None` if the job is for any server.
    pub target: Option<Target>,
    /// The server that saved the job's dumps, if it has any.
    pub saved_by: Option<Target>,
    pub allocator: Allocator,
    pub config: Config,
}

impl Server {
    pub fn new(target: Option<Target>, allocator: Option<Allocator>, config: Option<&Path>) -> Result<Self> {
        let mut server = Self {
            target,
            saved_by: None,
            allocator: allocator.unwrap_or_default(),
            config: config.map(Config::read).transpose()?.unwrap_or_default(),
        };
        server.config.limits.plain_sets = !server.file_target().has_compact_sets();
        Ok(server)
    }

    /// For a job with dumps that `saved_by` saved. Its files are for that server, unless it names another.
    pub fn with_dumps_of(mut self, saved_by: Target, writes_files: bool) -> Self {
        (self.saved_by, self.target) = (Some(saved_by), self.target.or(writes_files.then_some(saved_by)));
        self.config.limits.plain_sets = !self.file_target().has_compact_sets();
        self
    }

    /// The target whose encodings go into files.
    pub fn file_target(&self) -> Target {
        // A server turns a plain set into a listpack while loading only if it could have been an
        // intset. A configuration that allows larger listpack sets is for a server that has them.
        let limits = &self.config.limits;
        self.target.or(self.saved_by).unwrap_or(
            if limits.set.entries > limits.intset_entries.max(Limits::default().set.entries) {
                Target::FIRST_WITH_COMPACT_SETS
            } else {
                DEFAULT_FILE_TARGET
            },
        )
    }

    /// Whether any data needs the same memory on both. Of `maxmemory`, it matters only whether it is set.
    pub fn costs_as_much_as(&self, other: &Self) -> bool {
        let priced = |server: &Self| {
            (
                server.target,
                server.allocator,
                Config { maxmemory: server.config.maxmemory.min(1), ..server.config.clone() },
            )
        };
        priced(self) == priced(other)
    }

    /// The targets that a report covers.
    pub fn report_targets(&self) -> Vec<Target> {
        self.target.map_or_else(|| Target::all().collect(), |target| vec![target])
    }
}
