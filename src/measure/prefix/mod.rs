//! A job's keys by the pattern of their names.
//!
//! Layouts state their patterns (`templates`). Those of a dump have to be found: a name is cut into words and
//! ids (`path`), and a `tree` of those takes a place that has too many different words for an id too. Either
//! way each pattern has a `group`, which in the end gets its share of the report's memory.

mod group;
mod path;
mod templates;
#[cfg(test)]
mod tests;
mod tree;

pub use group::{Group, Shared, apportion, prefixes};
pub use path::Path;
pub use templates::{Templates, pattern};
pub use tree::Tree;
