//! Jobs against a running server or cluster: [`load`] and [`verify`].
//!
//! Both find the masters and what they are (`topology`, `facts`, `deployment`), and then turn keys into requests
//! on every thread. Batches of those go to one thread for each master (`dispatch`), which sends them
//! and follows the cluster's redirections (`router`, `link`, `connection`). `watch` notices a master
//! that has lost keys.

mod batch;
mod compare;
mod connection;
mod contents;
mod deployment;
mod dispatch;
mod endpoint;
mod existing;
mod expiry;
mod facts;
mod held;
mod link;
mod load;
mod options;
mod outcome;
mod query;
mod reading;
mod restoring;
mod room;
mod router;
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
pub use outcome::{Difference, Fault, Loaded, ServerMemory, Verified};
pub use verify::verify;
