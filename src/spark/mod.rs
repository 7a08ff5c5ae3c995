//! The three programs of a job on Spark, which schedules them and moves their bytes.
//!
//! [`drive`] checks the job and fixes it as a `spec`. A [`map`] task turns one partition into
//! `block`s, and a [`reduce`] task turns the blocks for one stretch of the output into a `part`. The
//! driver then joins the parts and their reports. docs/spark.md describes the blocks.
//!
//! Only the Python package of the same release calls this, so none of it is a stable interface.

mod block;
mod driver;
mod map;
mod merge;
mod message;
mod output;
mod part;
mod reduce;
mod spec;

pub use driver::drive;
pub use map::{map, probe};
pub use message::{receive, send};
pub use reduce::{Reduced, reduce};
pub use spec::Spec;
