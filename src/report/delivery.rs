//! The part of a report that says what was written and how to get it into a server.

use crate::units::{Moment, Size};
use serde::Serialize;
use std::fmt;

/// What a build wrote.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Delivery {
    /// The file or folder.
    pub path: String,
    /// Its size.
    pub bytes: u64,
    /// The moment after which it restores empty.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub empty_after: Option<Moment>,
    /// How to get it into a server.
    pub next_steps: Vec<String>,
}

/// One shard's file.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ShardFile {
    /// Relative to the output folder.
    pub path: String,
}

impl fmt::Display for Delivery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Wrote {} ({})", self.path, Size(self.bytes))?;
        if let Some(moment) = self.empty_after {
            writeln!(f, "It restores empty after {moment}.")?;
        }
        self.next_steps.iter().try_for_each(|step| writeln!(f, "  {step}"))
    }
}
