//! Objects on S3, for code that blocks.
//!
//! `requests` sends one request each, as a `task` that runs in the background, with the `settings` of the
//! environment; `failure` words what went wrong. `listing`, `download` and `upload` keep several under way at once.

mod download;
#[cfg(feature = "s3")]
mod failure;
mod listing;
#[cfg_attr(not(feature = "s3"), path = "refusals.rs")]
mod requests;
#[cfg(feature = "s3")]
mod settings;
mod task;
mod transfer;
mod upload;
mod url;

pub use download::Download;
#[cfg(feature = "parquet")]
pub use download::Ranges;
pub use listing::{Entry, each_key, entries, first_objects, objects};
pub use requests::{head, put};
pub use task::is_denied;
pub use transfer::Transfer;
pub use upload::{Uploads, delete_all};
pub use url::{Object, Url, is_url};
