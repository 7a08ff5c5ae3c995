//! The kinds of load, of which a job asks for one.

use crate::base::error::{Error, Result};
use crate::job::Job;
use crate::pipeline::Setup;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Merges into the keys that exist.
    Plain,
    Replace,
    Sync,
    Since,
    Swap,
}

impl Mode {
    pub fn of(job: &Job) -> Result<Self> {
        let modes = [
            // In a patch it only says how a key that differs is written.
            (job.replace && !job.sync && job.since.is_none(), "replace", Self::Replace),
            (job.merge, "merge", Self::Plain),
            (job.sync, "sync", Self::Sync),
            (job.swap, "swap", Self::Swap),
            (job.since.is_some(), "since", Self::Since),
        ];
        let mut given = modes.into_iter().filter(|(is_given, ..)| *is_given);
        let Some((_, name, mode)) = given.next() else { return Self::Plain.without_deletions(job) };
        match (given.next(), mode) {
            (Some((_, other, _)), _) => {
                Err(Error::job(format!("the job has both {name} and {other}")).with_hint("give one of them"))
            }
            (_, Self::Sync | Self::Swap) if job.r#match.is_empty() => {
                Err(Error::job(format!("--{name} deletes keys, and must be told which of them belong to the job"))
                    .with_hint("add a pattern, as in --match 'pw:*', or --match '*' for the whole database"))
            }
            (_, Self::Plain | Self::Replace) => mode.without_deletions(job),
            _ => Ok(mode),
        }
    }

    /// Whether only what differs is sent.
    pub fn is_patch(self) -> bool {
        matches!(self, Self::Sync | Self::Since)
    }

    fn without_deletions(self, job: &Job) -> Result<Self> {
        match job.max_delete {
            Some(_) => Err(Error::job("--max-delete is for a load that deletes what is gone")
                .with_hint("add --sync, --swap or --since, or leave it out")),
            None => Ok(self),
        }
    }
}

/// For a command that looks for no keys on the server. Fails if the job has patterns, and no dump to apply them to.
pub fn check_filter_is_used(job: &Job, setup: &Setup, hint: &str) -> Result<()> {
    if job.r#match.is_empty() && job.exclude.is_empty() || setup.has_dump() {
        return Ok(());
    }
    let flag = if job.r#match.is_empty() { "--exclude" } else { "--match" };
    Err(Error::job(format!("{flag} would have no effect, as the job reads no dump"))
        .with_hint(format!("{hint}, or leave it out")))
}
