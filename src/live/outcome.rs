//! What `load` and `verify` tell their user.

use super::mode::Mode;
use crate::base::error::excerpt;
use crate::base::units::{Count, Duration, Size};
use crate::report::{Report, counted};
use serde::Serialize;
use std::fmt::{self, Formatter};

/// Differences that are described. The others are counted.
pub(super) const DESCRIBED: usize = 10;
/// The masters of a larger deployment that the short text lists.
const LISTED: usize = 3;

/// The result of [`load`](super::load). Serialises as `--json` prints it, and displays as the command prints it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Loaded {
    /// The estimate, for the servers' own release and settings.
    #[serde(flatten)]
    pub report: Report,
    /// Whether nothing was to be written. The report's `changes` say what would have changed.
    pub dry_run: bool,
    /// Keys that the servers confirmed: all of them, or for `sync` and `since` those that were written to. None if
    /// the report has failed checks.
    pub loaded_keys: u64,
    /// Which keys go. `None` unless the report has `changes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub removals: Option<Removals>,
    /// How often a lost connection was made again.
    pub reconnections: u64,
    /// One for each master.
    pub servers: Vec<ServerMemory>,
    /// What could not be checked, and why.
    pub unchecked: Vec<String>,
    #[serde(skip)]
    pub(super) mode: Mode,
}

/// Some of the keys that a load deletes, named as in a [`Difference`].
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Removals {
    /// Up to five of them.
    pub examples: Vec<String>,
    /// How many begin like the keys of none of the layouts, and so may be another application's.
    pub unlike_layouts: u64,
    /// Up to five of those.
    pub unlike_examples: Vec<String>,
}

impl Removals {
    const EXAMPLES: usize = 5;

    pub(super) fn add(&mut self, name: &[u8], is_unlike: bool) {
        self.unlike_layouts += u64::from(is_unlike);
        for (examples, is_due) in [(&mut self.examples, true), (&mut self.unlike_examples, is_unlike)] {
            examples.extend((is_due && examples.len() < Self::EXAMPLES).then(|| excerpt(name)));
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.unlike_layouts += other.unlike_layouts;
        for (examples, more) in
            [(&mut self.examples, other.examples), (&mut self.unlike_examples, other.unlike_examples)]
        {
            examples.extend(more);
            examples.truncate(Self::EXAMPLES);
        }
    }

    /// A sentence about the keys that no layout writes, if there are any.
    pub fn warning(&self) -> Option<String> {
        let (keys, examples) = (counted(self.unlike_layouts, "key"), self.unlike_examples.join(", "));
        (self.unlike_layouts > 0)
            .then(|| format!("--match also deletes {keys} that no layout writes, such as {examples}"))
    }
}

/// The result of [`verify`](super::verify). A key counts once, under the first [`Fault`] that it has.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verified {
    /// The estimate. It has a failed check if any key differs.
    #[serde(flatten)]
    pub report: Report,
    /// Keys that were looked at.
    pub checked_keys: u64,
    /// Those of them that are gone because their time is up, which is no fault.
    pub expired_keys: u64,
    /// Other keys that do not exist.
    pub missing: u64,
    /// Keys of another type.
    pub wrong_type: u64,
    /// Keys with other contents.
    pub wrong_contents: u64,
    /// Keys with another expiry.
    pub wrong_ttl: u64,
    /// Keys that have expired in the input and are still there. They are not among the checked keys.
    pub stale: u64,
    /// Keys that `match` and are not the job's. `None` if the job has no pattern.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extra: Option<u64>,
    /// The least time left to any key that was looked at, in milliseconds. `None` if none expires.
    pub least_ttl_ms: Option<u64>,
    /// The first ten that were found.
    pub differences: Vec<Difference>,
    /// One for each master.
    pub servers: Vec<ServerMemory>,
    /// What could not be checked, and why.
    pub unchecked: Vec<String>,
}

/// One key that is not as the job says.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// Its name in quotes, with escapes for what is not printable ASCII, cut after 80 bytes.
    pub key: String,
    /// How it differs.
    pub fault: Fault,
    /// The rest of a sentence that starts with the key.
    pub detail: String,
}

/// The ways in which a key can differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Fault {
    /// It does not exist.
    Missing,
    /// It has another type.
    Type,
    /// It has other contents.
    Contents,
    /// It has another expiry.
    Ttl,
    /// It has expired in the input, and still exists.
    Stale,
    /// It matches the job's pattern, and is not one of its keys.
    Extra,
}

/// One master's real memory beside the estimate. Real figures are `None` where it refuses `INFO`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ServerMemory {
    /// `HOST:PORT`.
    pub address: String,
    /// The job's keys that belong there.
    pub keys: u64,
    /// What they add to an empty server.
    pub estimated_bytes: u64,
    /// The most that they add while they are loaded.
    pub estimated_peak_bytes: u64,
    /// Its `used_memory` before a load.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub used_before_bytes: Option<u64>,
    /// Its `used_memory` at the end, which includes all other keys.
    pub used_bytes: Option<u64>,
    /// What is left below its `maxmemory`, if it has one.
    pub free_bytes: Option<u64>,
}

impl fmt::Display for ServerMemory {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} keys, estimated at {}", self.address, Count(self.keys), Size(self.estimated_bytes))?;
        match (self.used_before_bytes.map(Size), self.used_bytes.map(Size)) {
            (Some(before), Some(now)) => write!(f, "; used_memory went from {before} to {now}")?,
            (_, Some(now)) => write!(f, "; used_memory is {now}")?,
            _ => {}
        }
        self.free_bytes.iter().try_for_each(|free| write!(f, ", with {} free", Size(*free)))
    }
}

fn write_servers(
    f: &mut Formatter<'_>,
    report: &Report,
    servers: &[ServerMemory],
    unchecked: &[String],
) -> fmt::Result {
    fmt::Display::fmt(report, f)?;
    writeln!(f, "\nServers")?;
    let listed = if f.alternate() || servers.len() <= LISTED + 1 { servers.len() } else { LISTED };
    servers[..listed].iter().try_for_each(|server| writeln!(f, "  {server}"))?;
    if listed < servers.len() {
        writeln!(f, "  and {} more, which --verbose lists", servers.len() - listed)?;
    }
    unchecked.iter().try_for_each(|what| writeln!(f, "  Not checked: {what}."))?;
    writeln!(f)
}

impl fmt::Display for Loaded {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_servers(f, &self.report, &self.servers, &self.unchecked)?;
        self.removals
            .iter()
            .filter_map(Removals::warning)
            .try_for_each(|warning| writeln!(f, "Warning: {warning}."))?;
        if let Some(removals) = self.removals.as_ref().filter(|all| self.dry_run && !all.examples.is_empty()) {
            writeln!(f, "Among the keys to be removed: {}.", removals.examples.join(", "))?;
        }
        let (keys, removed) = (counted(self.loaded_keys, "key"), self.report.changes.map_or(0, |all| all.removed));
        match self.mode {
            _ if !self.report.failed_checks.is_empty() => write!(f, "Nothing was loaded"),
            _ if self.dry_run => write!(f, "This was a dry run, so nothing was written"),
            Mode::Plain | Mode::Replace => write!(f, "Loaded {keys}"),
            Mode::Sync | Mode::Since => write!(f, "Wrote to {keys} and removed {}", Count(removed)),
            Mode::Swap => write!(f, "Loaded {keys} into a spare database, checked them, and switched to them"),
        }?;
        match self.reconnections {
            0 => writeln!(f, "."),
            times => writeln!(f, ", after {times} lost connection(s)."),
        }
    }
}

impl fmt::Display for Verified {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_servers(f, &self.report, &self.servers, &self.unchecked)?;
        if let Some(left) = self.least_ttl_ms {
            let rounded = if left < 1000 { left } else { left - left % 1000 };
            writeln!(f, "The first key expires in {}.", Duration(rounded))?;
        }
        let (checked, gone) = (self.checked_keys, self.expired_keys);
        if gone > 0 {
            writeln!(f, "{} expired after the load, and cannot be compared.", counted(gone, "key"))?;
        }
        let verdict = match checked - gone {
            _ if !self.differences.is_empty() => "the first differences:",
            0 => "none is there to compare.",
            _ if gone > 0 => "those that are left match.",
            _ if checked < self.report.keys => "those match.",
            _ => "all match.",
        };
        writeln!(f, "Checked {} of {}; {verdict}", Count(checked), counted(self.report.keys, "key"))?;
        self.differences.iter().try_for_each(|difference| writeln!(f, "  {} {}", difference.key, difference.detail))
    }
}
