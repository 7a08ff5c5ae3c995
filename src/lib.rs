//! Turns flat files into Redis and Valkey data offline, and says how much memory the server will need.
//!
//! A [`Job`] is input plus *layouts*: the commands that you would have run for each record. [`build`]
//! writes its data as files and [`estimate`] only prices it; both return a [`Report`]. A [`Table`]
//! supplies rows from your program in place of files, and a [`Control`] shows progress and cancels.
//!
//! ```no_run
//! use rdbforge::{Control, Job};
//!
//! let job = Job {
//!     inputs: vec!["users.csv".into()],
//!     layouts: vec!["HSET user:{id} name {name}".into()],
//!     budget: Some("4GiB".parse()?),
//!     output: Some("dump.rdb".into()),
//!     ..Job::default()
//! };
//! let report = rdbforge::build(&job, &Control::default())?;
//! assert!(report.failed_checks.is_empty(), "over budget, so nothing was written");
//! # Ok::<(), rdbforge::Error>(())
//! ```
//!
//! The library never prints or exits. It runs on a thread pool of its own and stays within the job's
//! `memory`. Input files are mapped, so one that shrinks while it is read raises `SIGBUS`; set
//! [`Job::no_mmap`] if that can happen in your process.

#![warn(missing_docs)]

// docs/architecture.md lists these in the order of their imports.
mod base;
mod command;
mod compare;
mod data;
mod dump;
mod forecast;
mod format;
mod group;
mod input;
mod job;
mod layout;
pub mod live;
pub mod lookup;
mod measure;
mod model;
mod output;
mod pipeline;
pub mod plan;
mod publish;
pub mod report;
mod s3;
mod shard;
/// The steps that the Python module runs on Spark. Not part of the API.
#[doc(hidden)]
pub mod spark;
mod target;

pub use base::control::{Control, Progress};
pub use base::error::{Error, ErrorKind, Result};
/// How the command shows text that came from outside. Not part of the API.
#[doc(hidden)]
pub use base::quote;
pub use base::units::{Count, Duration, Moment, Percent, Size};
/// What the Python package asks before it sends a table. Not part of the API.
#[doc(hidden)]
pub use command::columns::needed_columns;
pub use command::sample::{Sample, SampleColumns, TableSample};
pub use command::{build::build, diff::diff, estimate::estimate, export::export, table::Table};
pub use compare::{Changes, EntryCounts};
pub use job::deletion::MaxDelete;
pub use job::dumps::{Feature, OnConflict};
pub use job::{Dialect, ExportFormat, InputFormat, Job, JobSource, OutputFormat};
pub use report::Report;
pub use target::{Allocator, Target};
