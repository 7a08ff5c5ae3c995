//! Turns flat files into Redis and Valkey data offline, and says how much memory the server will need.

#![warn(missing_docs)]

mod batch;
mod column;
mod command;
mod control;
mod copy;
mod error;
mod expiry;
mod format;
mod group;
mod input;
mod job;
mod layout;
pub mod live;
pub mod lookup;
mod model;
mod output;
mod pipeline;
pub mod plan;
mod publish;
mod record;
pub mod report;
mod resources;
mod shape;
mod shard;
mod target;
mod units;
mod workers;

pub use command::{build::build, estimate::estimate, sample::Sample};
pub use control::{Control, Progress};
pub use error::{Error, ErrorKind, Result};
pub use job::{InputFormat, Job, OutputFormat};
pub use report::Report;
pub use target::{Allocator, Target};
pub use units::{Count, Duration, Moment, Percent, Size};
