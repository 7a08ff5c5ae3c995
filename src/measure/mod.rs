//! From the keys of a job to its report.
//!
//! A `meter` takes the keys as they pass and keeps a `tally` of them. Then `assemble` has each shard
//! priced, or the keys that more records would make, and adds `advice`, and the `gate` applies the checks.

mod advice;
mod assemble;
mod gate;
mod meter;
mod tally;

pub use meter::{Meter, measure, report_on};
pub use tally::Tally;
