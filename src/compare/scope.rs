//! Which keys of an old dump a job may delete. A dump of a shared server also holds other people's keys.

use crate::base::error::{Error, Result, excerpt};
use crate::data::key::Key;
use crate::format::words::shell;
use crate::job::Output;
use crate::layout::Layout;
use std::collections::BTreeSet;

/// By default, any key may go.
#[derive(Default)]
pub struct Scope<'a> {
    /// If there are any, a key must begin as the keys of one of them do.
    layouts: Vec<&'a Layout>,
}

impl<'a> Scope<'a> {
    /// A job that has `--match` has said which keys are its own, and one that takes keys from dumps may have any.
    pub fn of(output: &Output, layouts: impl Iterator<Item = &'a Layout>) -> Self {
        let is_open = output.stated.has("match") || output.stated.has("base");
        Self { layouts: layouts.filter(|layout| !is_open && !layout.only_expires()).collect() }
    }

    /// For a key of the old dump that the job does not have.
    pub fn check_removal(&self, old: &Key<'_>) -> Result<()> {
        if self.layouts.is_empty() || self.layouts.iter().any(|layout| old.name.starts_with(layout.key_start())) {
            return Ok(());
        }
        let pattern = |layout: &&Layout| format!("--match {}", shell(&[layout.key_start(), b"*"].concat()));
        let patterns = Vec::from_iter(BTreeSet::from_iter(self.layouts.iter().map(pattern))).join(" ");
        Err(Error::data(format!(
            "the dump of --since has the key {}, which none of the job's layouts writes, and which would be deleted",
            excerpt(old.name)
        ))
        .with_hint(format!("say which keys are the job's, as in {patterns}")))
    }
}
