//! Everything besides the keys that decides a server's memory.

use crate::target::{Allocator, Config, Target};

/// How the data reaches the server, which decides how its tables grow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Load {
    Rdb,
    Resp,
    Restore,
}

#[derive(Clone, Copy, Debug)]
pub struct Conditions<'a> {
    pub target: Target,
    pub allocator: Allocator,
    /// A census keeps the thresholds that it was made with, whatever this says.
    pub config: &'a Config,
    /// The number of slots that a cluster node owns; `None` for a standalone server.
    pub cluster: Option<usize>,
    pub load: Load,
    /// Whether commands write the final value of each key, and do not merge into what may be there.
    pub replaces: bool,
    /// Whether it loads the very dump that the keys come from, and not one that is encoded anew.
    pub as_saved: bool,
}
