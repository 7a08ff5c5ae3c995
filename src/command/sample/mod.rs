//! `sample`: seeded test data. `digests` has the form of the two reference jobs, and `table` any columns.

mod column;
mod digests;
mod lines;
mod table;

pub use digests::Sample;
pub use table::{SampleColumns, TableSample};
