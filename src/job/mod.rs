//! A [`Job`] as a user states it, and the checked parts that it resolves to. Stages see only the parts.

mod checks;
pub(crate) mod deletion;
pub(crate) mod deployment;
mod dialect;
pub(crate) mod dumps;
pub(crate) mod expiry;
mod file;
mod formats;
mod options;
mod output;
pub(crate) mod resources;
mod source;
mod stated;

pub(crate) use checks::{Checks, HOW_TO_MAKE_BASELINE};
pub(crate) use deployment::Deployment;
pub use dialect::Dialect;
pub use file::NEEDS_CONFIG;
pub use formats::{ExportFormat, InputFormat, OutputFormat};
pub use options::Job;
pub(crate) use output::Output;
pub use source::JobSource;
pub(crate) use stated::{Stated, shell_path};
