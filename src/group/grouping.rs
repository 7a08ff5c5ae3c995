//! The parts of a job that decide how its records are grouped.

use super::fold::Rules;
use crate::job::resources::Resources;

/// What grouping needs of a job.
#[derive(Clone, Copy)]
pub struct Grouping<'a> {
    pub resources: &'a Resources,
    pub rules: Rules<'a>,
    /// The database of every key.
    pub db: u32,
    /// Whether every record concerns one field and nothing else, so that a key's records can be divided
    /// by their fields. Rows do not, nor writes that set an expiry, nor bits that share a key with a string.
    pub divisible: bool,
}
