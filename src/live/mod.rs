//! Jobs against a running server or cluster: [`load`] and [`verify`].
//!
//! Both find the masters and what they are (`topology`, `facts`, `deployment`), and then turn keys into requests
//! on every thread. Each `batch` of those goes to one thread for each master (`dispatch`), which sends them
//! and follows the cluster's redirections (`router`, `link`, `connection`). `watch` notices a master
//! that has lost keys.
//!
//! Whole keys go to a server as `RESTORE` (`restoring`), and come back as `DUMP` (`fetch`). Either may turn out not to
//! suit a key, so a batch has a copy of it (`held`). `roster` finds the keys that are not the job's, and `refresh` has
//! the loads that remove them.

mod arrivals;
mod batch;
mod compare;
mod connection;
mod contents;
mod deployment;
mod dispatch;
mod endpoint;
mod estimates;
mod existing;
mod expiry;
mod facts;
mod fetch;
mod functions;
mod held;
mod link;
mod load;
mod mode;
mod options;
mod outcome;
mod query;
mod reading;
mod refresh;
mod restoring;
mod room;
mod roster;
mod router;
mod scan;
mod send;
mod sentinel;
mod spool;
mod status;
mod tls;
mod topology;
mod verify;
mod watch;

pub use load::load;
pub use options::Options;
pub use outcome::{Difference, Fault, Loaded, Removals, ServerMemory, Verified};
pub use verify::verify;
