//! The options that say what to take from dumps.

use crate::format::glob;
use serde::{Deserialize, Serialize};

/// What becomes of a key that is in more than one dump.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OnConflict {
    /// The job fails.
    #[default]
    Error,
    /// The key of the dump that is named first is kept.
    First,
    /// The key of the dump that is named last is kept.
    Last,
}

/// Something in a dump that not every server can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Feature {
    /// Keys of a module's type, and other data that modules saved.
    Modules,
    /// Keys of Redis 8.8's array type.
    Arrays,
    /// Libraries of functions.
    Functions,
    /// The TTLs of hash fields. The fields stay.
    FieldTtls,
    /// What streams remember for `XADD ... IDMP` and `XNACK`. Messages, groups and pending messages stay.
    StreamExtras,
}

impl Feature {
    /// As `--drop` takes it.
    pub(crate) fn name(self) -> &'static str {
        ["modules", "arrays", "functions", "field-ttls", "stream-extras"][self as usize]
    }
}

/// Keys by name, as `--match` and `--exclude` choose them.
#[derive(Clone, Debug, Default)]
pub struct KeyFilter {
    pub matching: Vec<String>,
    pub excluded: Vec<String>,
}

impl KeyFilter {
    #[inline]
    pub fn takes(&self, key: &[u8]) -> bool {
        let any = |patterns: &[String]| patterns.iter().any(|pattern| glob::matches(pattern.as_bytes(), key));
        (self.matching.is_empty() || any(&self.matching)) && !any(&self.excluded)
    }
}
