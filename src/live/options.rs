//! The options of `load` and `verify` that are no part of a job.

use crate::base::units::{Count, Duration};
use std::fmt;
use std::path::PathBuf;

/// How to reach the servers, and how to treat them. Each field is the command-line option of the same
/// name, and `None` is that option's default.
///
/// Write one as `Options { urls, ..Options::default() }`, since later releases add fields.
#[derive(Clone, Default)]
pub struct Options {
    /// One server, a Sentinel, any node of a cluster, or a standalone server for each shard. The job's `url` if empty.
    pub urls: Vec<String>,
    /// For each URL that is a Sentinel's, the name of the master. Not needed where it watches only one.
    pub sentinel_masters: Vec<String>,
    /// The ACL user, unless a URL names one.
    pub user: Option<String>,
    /// The password, unless a URL holds one.
    pub password: Option<String>,
    /// A PEM file of the authorities to trust, in place of the system's.
    pub cacert: Option<PathBuf>,
    /// A PEM file with the client's certificate.
    pub cert: Option<PathBuf>,
    /// A PEM file with that certificate's private key.
    pub key: Option<PathBuf>,
    /// How often in a row a lost connection is made again; 5 by default.
    pub retries: Option<u32>,
    /// How long to wait for a reply, or for a slot that is moving; a minute by default.
    pub timeout: Option<Duration>,
    /// The most entries a second, over all servers.
    pub rate: Option<Count>,
    /// For `load`: send the data even if the estimate exceeds a server's free `maxmemory`.
    pub no_memory_check: bool,
    /// For `load`: make every check and count what would change, and write nothing.
    pub dry_run: bool,
    /// For `verify`: check only this many keys.
    pub sample: Option<Count>,
    /// For `verify`: keys may also hold what they held before a load merged into them.
    pub merged: bool,
    /// For `verify`: a key that has less time left than this differs.
    pub min_ttl: Option<Duration>,
}

/// Leaves out whatever may hold a password.
impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            urls: _,
            password: _,
            sentinel_masters,
            user,
            cacert,
            cert,
            key,
            retries,
            timeout,
            rate,
            no_memory_check,
            dry_run,
            sample,
            merged,
            min_ttl,
        } = self;
        f.debug_struct("Options")
            .field("sentinel_masters", sentinel_masters)
            .field("user", user)
            .field("cacert", cacert)
            .field("cert", cert)
            .field("key", key)
            .field("retries", retries)
            .field("timeout", timeout)
            .field("rate", rate)
            .field("no_memory_check", no_memory_check)
            .field("dry_run", dry_run)
            .field("sample", sample)
            .field("merged", merged)
            .field("min_ttl", min_ttl)
            .finish_non_exhaustive()
    }
}

impl Options {
    pub(super) fn retries(&self) -> u32 {
        self.retries.unwrap_or(5)
    }

    pub(super) fn timeout(&self) -> std::time::Duration {
        std::time::Duration::from_millis(self.timeout.map_or(60_000, |timeout| timeout.0))
    }
}
