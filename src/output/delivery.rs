//! The part of a report that says what was written and how to get it into a server.

use crate::base::units::Moment;
use serde::Serialize;

/// What a build wrote.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Delivery {
    /// The file or folder, or `-` for standard output.
    pub path: String,
    /// The size of its keys' files.
    pub bytes: u64,
    /// The commands in it, which `redis-cli --pipe` counts as replies. `None` for a dump.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commands: Option<u64>,
    /// The moment after which it restores empty.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub empty_after: Option<Moment>,
    /// With `--since`, the moment by which it must be sent, since keys that it builds on expire then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub send_before: Option<Moment>,
    /// What the server's configuration shows will go wrong.
    pub warnings: Vec<String>,
    /// How to get it into a server. A step's commands follow it on lines of their own.
    pub next_steps: Vec<String>,
    /// The same without the reasons, and with the commands of one shard.
    #[serde(skip)]
    pub(crate) brief_steps: Vec<String>,
}

/// One shard's file.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ShardFile {
    /// Relative to the output folder.
    pub path: String,
    /// Its size.
    pub bytes: u64,
    /// The commands in it. `None` for a dump.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commands: Option<u64>,
    /// `HOST:PORT` of the master that it is for, if the job names one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub master: Option<String>,
}

/// What an output needs of the job's report, which a folder's manifest also holds.
pub trait Summary: Serialize {
    /// The most that any one server needs, on any target.
    fn most_used_bytes(&self) -> u64;

    /// Takes what was written, and each shard's file.
    fn set_output(&mut self, delivery: Delivery, files: Vec<ShardFile>);
}
