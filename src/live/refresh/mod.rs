//! Loads that also remove what is gone.
//!
//! `--sync` and `--since` differ only in where the old keys come from: the servers (`survey`, and `pages` for large
//! keys) or a dump (`since`). A `patcher` compares each with the job's, and keeps the commands in `patches`. Those are
//! sent only when all are known and have passed the checks. `--swap` fills another database instead (`swap`).

mod extras;
mod pages;
mod patcher;
mod patches;
mod since;
mod survey;
mod swap;

pub use patcher::Effects;
pub use patches::Patches;
pub use since::patch_since;
pub use survey::{Purpose, survey};
pub use swap::Swap;
