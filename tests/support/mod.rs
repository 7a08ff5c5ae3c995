//! What the integration tests share: the command, real servers, and the comparison of two servers.

#![allow(dead_code, unused_imports, reason = "each test binary uses its own part of this")]

mod clients;
mod cluster;
mod command;
pub mod days;
mod kinds;
mod memory;
mod oracle;
mod proxy;
mod random;
#[cfg(feature = "s3")]
mod s3;
mod saved;
mod server;

pub use clients::{LANGUAGES, Questions, run_program, shown, shown_row};
pub use cluster::{Cluster, addresses, cluster_ports, wait_until};
pub use command::{Output, Workspace};
pub use kinds::{EVERY_KIND, EXPIRY, every_kind, expiring};
pub use oracle::{Command, assert_same_data, assert_same_data_within, command, keys, replay};
pub use proxy::{Fate, Proxy, holds, is_restoring};
pub use random::Random;
#[cfg(feature = "s3")]
pub use s3::S3;
pub use saved::{LATER, assert_same_lines, every_saved_type, field_ttls, has_field_ttls, read_back, words};
pub use server::{Build, Server, build_for, builds, free_port, nearest_build, newest_build};
