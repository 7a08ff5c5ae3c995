//! Job files: a [`Job`] as TOML, with a format version.

use super::options::Job;
use crate::base::error::{Error, Result};
use serde::Deserialize;
use std::io::Read;
use std::path::Path;

/// The format that this release writes. A file without `version` is version 1.
const VERSION: i64 = 1;
/// Starts a comment with a line of redis.conf that the job's layouts need.
pub const NEEDS_CONFIG: &str = "# Needs in redis.conf: ";

impl Job {
    /// Reads a job file. Its relative paths count from its own folder.
    pub fn read(path: &Path) -> Result<Self> {
        let mut text = String::new();
        std::fs::File::open(path)
            .and_then(|file| encoding_rs_io::DecodeReaderBytes::new(file).read_to_string(&mut text))
            .map_err(|cause| Error::io("read the job file", path, cause))?;
        // Only the line's number is given: its text may hold a password.
        let wrong = |cause: toml::de::Error| {
            let error = match cause.span() {
                Some(span) => {
                    let line = 1 + text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
                    Error::job(cause.message()).at(path.display(), line as u64)
                }
                None => Error::job(format!("{}: {}", path.display(), cause.message())),
            };
            error.with_hint(
                "a job file is TOML whose keys are the long options, as in layouts = ['SET {1} {2}'] and ttl = \"2d\"",
            )
        };
        let mut table = toml::de::DeTable::parse(&text).map_err(wrong)?;
        if let Some(version) = table.get_mut().remove("version") {
            let version = i64::deserialize(toml::de::ValueDeserializer::from(version)).map_err(wrong)?;
            if version != VERSION {
                return Err(Error::job(format!(
                    "{} has version {version}, and this release reads version {VERSION}",
                    path.display()
                ))
                .with_hint("upgrade rdbforge"));
            }
        }
        let mut job = Job::deserialize(toml::de::Deserializer::from(table)).map_err(wrong)?;
        job.patterns_may_be_unused = !job.r#match.is_empty() || !job.exclude.is_empty();
        job.needed_config = text.lines().filter_map(|line| line.strip_prefix(NEEDS_CONFIG)).map(String::from).collect();
        Ok(job.within(path.parent().unwrap_or(Path::new(""))))
    }

    /// The text of a job file with the options that differ from their defaults, paths as they stand.
    pub fn to_toml(&self) -> Result<String> {
        let as_table = |job: &Job| {
            toml::Table::try_from(job).map_err(|cause| Error::job(format!("cannot write the job as TOML: {cause}")))
        };
        let (mut table, defaults) = (as_table(self)?, as_table(&Job::default())?);
        table.retain(|key, value| defaults.get(key) != Some(value));
        Ok(format!("version = {VERSION}\n{table}"))
    }
}
