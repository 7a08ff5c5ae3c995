//! From the keys of a job to its report.
//!
//! A `meter` takes the keys as they pass. Its threads `gather` a `tally` of them, also by `prefix`, and may write a
//! `key_list`. Then `assemble` has each shard priced, or the keys that more records would make, and adds `advice`,
//! and the `gate` applies the checks.

mod advice;
mod assemble;
mod false_positives;
mod gate;
mod gather;
mod key_list;
mod meter;
mod prefix;
mod tally;
mod thresholds;

pub use meter::{Meter, measure, report_on};
pub use tally::Tally;
