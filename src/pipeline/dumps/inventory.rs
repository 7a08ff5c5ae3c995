//! What reading a job's dumps found, besides the keys themselves.

use crate::base::units::Count;
use crate::data::examples::Names;
use crate::dump::{Library, ModuleData};
use crate::job::dumps::Feature;
use crate::target::Target;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// One of the dumps that a job read.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DumpReport {
    /// Its path, or `<stdin>`.
    pub path: String,
    /// The version of its format.
    pub rdb_version: u16,
    /// The server that saved it, such as `redis 7.4.7`, if it says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saved_by: Option<String>,
    /// The target that stands for that server.
    pub target: Target,
    /// That server's `used_memory` at the time, which includes its clients and buffers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub used_memory_bytes: Option<u64>,
}

/// Something that only some servers can hold.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    /// Keys of this module's type.
    ModuleKeys(String),
    /// Data of this module outside any key.
    ModuleData(String),
    KeyMetadata,
    Arrays,
    Functions,
    /// Functions that use the name which only Valkey has for its API.
    ValkeyFunctions,
    FieldTtls,
    /// Field TTLs later than Redis allows.
    DistantFieldTtls,
    Idempotency,
    ReleasedMessages,
}

impl Need {
    pub fn feature(&self) -> Feature {
        match self {
            Self::ModuleKeys(_) | Self::ModuleData(_) | Self::KeyMetadata => Feature::Modules,
            Self::Arrays => Feature::Arrays,
            Self::Functions | Self::ValkeyFunctions => Feature::Functions,
            Self::FieldTtls | Self::DistantFieldTtls => Feature::FieldTtls,
            Self::Idempotency | Self::ReleasedMessages => Feature::StreamExtras,
        }
    }

    /// As in `the field TTLs of 2 keys ("a", "b")`.
    pub fn describe(&self, names: &Names) -> String {
        let (keys, libraries) = (names.counted("key", "keys"), names.counted("library", "libraries"));
        match self {
            Self::ModuleKeys(module) => format!("{keys} of the module type {module}"),
            Self::ModuleData(module) => format!("what the module type {module} saved outside any key"),
            Self::KeyMetadata => format!("what modules attached to {keys}"),
            Self::Arrays => format!("{keys} of the array type"),
            Self::Functions => format!("the functions in {libraries}"),
            Self::ValkeyFunctions => format!("the functions in {libraries} that call Valkey's API by the name server"),
            Self::FieldTtls => format!("the field TTLs of {keys}"),
            Self::DistantFieldTtls => format!("the field TTLs past the year 4199 of {keys}"),
            Self::Idempotency => format!("the record of idempotent producers in {keys}"),
            Self::ReleasedMessages => format!("the list of messages that XNACK released in {keys}"),
        }
    }
}

/// Covers the inputs and `--base`, and not the dump of `--since` unless it says so.
#[derive(Debug, Default)]
pub struct Inventory {
    pub dumps: Vec<DumpReport>,
    /// Those that the output is to have.
    pub libraries: Vec<Library>,
    pub module_data: Vec<ModuleData>,
    /// Those in the dump of `--since`.
    pub old_libraries: Vec<Library>,
    pub old_module_data: Vec<ModuleData>,
    /// The databases of all the keys, those of `--since` too, as the job maps them.
    pub databases: BTreeSet<u32>,
    /// The latest form that any stream was saved in; zero if there is none.
    pub stream_version: u8,
    /// The keys that were taken from the inputs, and those that the job's filters left there or in the base.
    pub(super) taken: u64,
    pub(super) filtered: u64,
    /// The databases that the inputs' keys came from.
    pub(super) input_databases: BTreeSet<u32>,
    pub(super) has_history: bool,
    pub(super) has_groups: bool,
    /// Whether kept or dropped.
    pub(super) needs: BTreeMap<Need, Names>,
    pub(super) dropped: Vec<Feature>,
}

impl Inventory {
    pub(super) fn note(&mut self, need: Need, name: &[u8]) {
        self.needs.entry(need).or_default().add(name);
    }

    /// Adds what one thread found among the keys.
    pub(super) fn merge(&mut self, other: Self) {
        self.databases.extend(other.databases);
        self.input_databases.extend(other.input_databases);
        self.stream_version = self.stream_version.max(other.stream_version);
        (self.taken, self.filtered) = (self.taken + other.taken, self.filtered + other.filtered);
        self.has_history |= other.has_history;
        self.has_groups |= other.has_groups;
        other.needs.into_iter().for_each(|(need, names)| self.needs.entry(need).or_default().merge(names));
    }

    /// Whether the job's data has any of this, after `--drop`.
    pub fn holds(&self, feature: Feature) -> bool {
        !self.dropped.contains(&feature) && self.needs.keys().any(|need| need.feature() == feature)
    }

    /// Whether modules have data that is no key's value, after `--drop`.
    pub fn holds_loose_module_data(&self) -> bool {
        self.holds(Feature::Modules)
            && self.needs.keys().any(|need| matches!(need, Need::ModuleData(_) | Need::KeyMetadata))
    }

    /// One sentence for each dump, and for each thing that was dropped.
    pub(super) fn notes(&self) -> Vec<String> {
        let mut notes = vec![match &self.dumps[..] {
            [DumpReport { saved_by: Some(server), .. }] => format!("Read a dump that {server} saved."),
            [dump] => format!("Read a dump of RDB version {}.", dump.rdb_version),
            dumps => format!("Read {} dumps.", Count(dumps.len() as u64)),
        }];
        let dropped = self.needs.iter().filter(|(need, _)| self.dropped.contains(&need.feature()));
        notes.extend(dropped.map(|(need, names)| format!("Dropped {}.", need.describe(names))));
        notes
    }
}
