//! From a sample to the keys that more records would make.
//!
//! Layouts that write to the same key form a `family`, and what a record writes to such a key is a `deposit`.
//! While the input is read, a `survey` keeps `observations` of each, and some whole records as `specimens`.
//! From how often keys and entries recur (`frequencies`), `growth` works out how many keys of each size there
//! will be. The specimens' `bundles` give those keys their shapes, with `totals` for values that add up and
//! `counters` for numbers that grow longer.
//! Together that is an `outlook`. What the sample leaves open becomes several scenarios, whose prices the
//! `forecaster` turns into a figure and its range.

mod bundles;
mod counters;
mod deposit;
mod family;
mod forecaster;
mod frequencies;
mod growth;
mod observations;
mod outlook;
mod specimens;
mod survey;
mod totals;

pub use forecaster::{Forecast, Forecaster};
pub use survey::Survey;
