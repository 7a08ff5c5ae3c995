//! The server releases, and what each can do.

use crate::base::error::{Error, Result};
use crate::format::listpack::BackLengths;
use crate::format::rdb;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::{fmt, str::FromStr};

/// A server release line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names are the documentation")]
pub enum Target {
    Redis62,
    Redis70,
    Redis72,
    Redis74,
    Redis86,
    Redis88,
    Valkey90,
    Valkey91,
}

/// Name and RDB version, in the order of [`Target`]. The version is the oldest that has every
/// encoding we write for that target, so a file loads on as many servers as it can: Valkey refuses
/// Redis 7.4's own version 12.
const FACTS: [(Target, &str, u16); 8] = [
    (Target::Redis62, "redis-6.2", 9),
    (Target::Redis70, "redis-7.0", 10),
    (Target::Redis72, "redis-7.2", 11),
    (Target::Redis74, "redis-7.4", 11),
    (Target::Redis86, "redis-8.6", 11),
    (Target::Redis88, "redis-8.8", 11),
    (Target::Valkey90, "valkey-9.0", 11),
    (Target::Valkey91, "valkey-9.1", 11),
];

/// What a file is written for without `--target`: every later Redis and every Valkey load it.
pub const DEFAULT_FILE_TARGET: Target = Target::Redis70;
/// Stands for the releases of Valkey that have no target of their own.
const VALKEY_FORKED_FROM: Target = Target::Redis72;

impl Target {
    pub(crate) const COUNT: usize = FACTS.len();
    /// The oldest target that [has compact sets](Self::has_compact_sets).
    pub(crate) const FIRST_WITH_COMPACT_SETS: Self = Self::Redis72;

    /// Every target, Redis first, oldest first.
    pub fn all() -> impl Iterator<Item = Target> {
        FACTS.iter().map(|facts| facts.0)
    }

    /// The name that `--target` takes, such as `redis-7.4`.
    pub fn name(self) -> &'static str {
        FACTS[self as usize].1
    }

    pub(crate) fn rdb_version(self) -> u16 {
        FACTS[self as usize].2
    }

    /// The oldest target that loads dumps of this version.
    pub(crate) fn oldest_that_reads(version: u16) -> Self {
        Self::all().find(|target| target.reads(version)).expect("a version that some target writes")
    }

    pub(crate) fn reads(self, version: u16) -> bool {
        match self {
            Self::Redis74 => version <= 12,
            Self::Redis86 => version <= 13,
            Self::Redis88 => version <= 14,
            _ => version <= self.rdb_version() || self.is_valkey() && version == rdb::FIRST_VALKEY_VERSION,
        }
    }

    pub(crate) fn is_valkey(self) -> bool {
        self >= Self::Valkey90
    }

    pub(crate) fn has_functions(self) -> bool {
        self >= Self::Redis70
    }

    pub(crate) fn has_field_ttls(self) -> bool {
        self >= Self::Redis74
    }

    pub(crate) fn has_vector_sets(self) -> bool {
        matches!(self, Self::Redis86 | Self::Redis88)
    }

    pub(crate) fn has_arrays(self) -> bool {
        self == Self::Redis88
    }

    /// The latest version of a stream's form that it loads.
    pub(crate) fn stream_version(self) -> u8 {
        match self {
            Self::Redis62 => 1,
            Self::Redis70 => 2,
            Self::Redis86 => 4,
            Self::Redis88 => 5,
            _ => 3,
        }
    }

    /// Whether it packs small values in listpacks, and not in ziplists.
    pub(crate) fn has_listpacks(self) -> bool {
        self.rdb_version() >= rdb::LISTPACK_HASH_VERSION
    }

    /// Whether it keeps a small set of strings in a listpack.
    pub(crate) fn has_compact_sets(self) -> bool {
        self.rdb_version() >= rdb::LISTPACK_SET_VERSION
    }

    pub(crate) fn back_lengths(self) -> BackLengths {
        if matches!(self, Self::Redis88 | Self::Valkey91) { BackLengths::Exact } else { BackLengths::Padded }
    }

    /// Whether its AOF is a folder with a manifest, and not a single file.
    pub(crate) fn has_aof_folder(self) -> bool {
        self != Self::Redis62
    }

    /// Whether it counts the messages that a stream was ever given, and that each group has read.
    pub(crate) fn counts_stream_entries(self) -> bool {
        self != Self::Redis62
    }

    /// Whether it has `PEXPIRETIME`.
    pub(crate) fn tells_moment_of_expiry(self) -> bool {
        self != Self::Redis62
    }

    /// The newest target that is not newer than this release of `redis` or `valkey`.
    pub(crate) fn of_release(product: &str, version: &str) -> Option<Self> {
        let release = |text: &str| text.split('.').take(2).map(|part| part.parse().ok()).collect::<Option<Vec<u32>>>();
        let running = release(version)?;
        let is_reached = |target: &Self| {
            let (name, line) = target.name().split_once('-').expect("a product and a release");
            name == product && release(line).is_some_and(|line| line <= running)
        };
        Self::all().filter(is_reached).last().or((product == "valkey").then_some(VALKEY_FORKED_FROM))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::all().find(|target| target.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let known: Vec<_> = Self::all().map(Self::name).collect();
            Error::job(format!("{name:?} is not a known target; choose from {}", known.join(", ")))
        })
    }
}

impl Serialize for Target {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Target {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_takes_the_nearest_older_target() {
        let releases =
            [("redis", "8.2.1"), ("redis", "10.0.0"), ("valkey", "8.0.3"), ("valkey", "9.1.0"), ("redis", "6.0.9")];
        assert_eq!(
            releases.map(|(product, version)| Target::of_release(product, version).map(Target::name)),
            [Some("redis-7.4"), Some("redis-8.8"), Some("redis-7.2"), Some("valkey-9.1"), None]
        );
    }
}
