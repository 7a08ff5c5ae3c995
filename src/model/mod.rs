//! From the shapes of keys to the memory that each server needs for them.
//!
//! A [`Census`] sorts the parts of keys (`split`) into bins (`bin`) without knowing the server. Pricing turns
//! each bin into allocations (`price`) by that server's `facts`, and follows the growth of the tables
//! (`table`) within keys (`collection`) and over them (`keyspace`). docs/memory-model.md has the rules.
//! A [`PriceList`] prices the same parts key by key.

mod allocator;
mod bin;
mod census;
mod cohort;
mod collection;
mod collisions;
mod conditions;
mod contents;
mod cost;
mod facts;
mod field_ttls;
pub mod fill;
mod groups;
mod keyspace;
mod list;
mod memory;
mod price;
mod price_list;
mod radix;
mod split;
mod stream;
mod table;
#[cfg(test)]
mod tests;

pub use census::Census;
pub use cohort::Cohort;
pub use conditions::{Conditions, Load};
pub use memory::{EncodingReport, Memory};
pub use price_list::{Price, PriceList};
