//! Whether an output that exists may be replaced.

use crate::base::error::{Error, Result};
use crate::base::quote;
use std::path::Path;

/// `source` is an input that the output `name` overlaps.
pub fn check(name: &str, source: Option<&Path>, may_replace: bool) -> Result<()> {
    if let Some(source) = source {
        let what = format!("the output {name} would replace what this job reads from {}", quote::path(source));
        return Err(Error::job(what).with_hint("choose another name for the output"));
    }
    if !may_replace {
        return Err(Error::job(format!("{name} already exists")).with_hint("add --force to replace it"));
    }
    Ok(())
}
