//! The form in which a job's keys reach a server, and the files that the job writes.

use super::deletion::MaxDelete;
use super::formats::OutputFormat;
use super::options::Job;
use super::stated::Stated;
use crate::base::error::{Error, Result};
use crate::publish::{self, Overwrite};
use std::path::{Path, PathBuf};

pub struct Output {
    pub format: OutputFormat,
    /// Whether commands swap each key whole.
    pub replace: bool,
    /// Whether `load` may add to counters, lists, streams and appended strings that exist.
    pub merge: bool,
    /// Whether only what differs from an old dump is written.
    pub is_patch: bool,
    pub max_delete: MaxDelete,
    /// Where a build goes.
    pub path: Option<PathBuf>,
    pub rejects: Option<PathBuf>,
    pub html: Option<PathBuf>,
    pub markdown: Option<PathBuf>,
    pub keys: Option<PathBuf>,
    pub overwrite: Overwrite,
    /// For the manifest and the next steps.
    pub stated: Stated,
}

impl Output {
    pub fn of(job: &Job) -> Result<Self> {
        if [&job.html, &job.markdown, &job.keys].into_iter().flatten().any(|path| path == Path::new("-")) {
            return Err(
                Error::job("--html, --markdown and --keys cannot go to standard output").with_hint("name a file")
            );
        }
        publish::check_distinct(&[
            ("-o", &job.output),
            ("--rejects", &job.rejects),
            ("--html", &job.html),
            ("--markdown", &job.markdown),
            ("--keys", &job.keys),
        ])?;
        let (path, rejects, html) = (job.output.clone(), job.rejects.clone(), job.html.clone());
        Ok(Self {
            path,
            rejects,
            html,
            markdown: job.markdown.clone(),
            keys: job.keys.clone(),
            ..Self::without_files(job)?
        })
    }

    /// For a run that writes none of the files that the job names.
    pub fn without_files(job: &Job) -> Result<Self> {
        if job.replace && job.merge {
            return Err(Error::job("the job has both replace and merge").with_hint("give one of them"));
        }
        let read = job.all_inputs().chain(&job.server_config).chain(&job.cluster_nodes).chain(&job.baseline);
        let read = read.chain(&job.base).chain(&job.since);
        Ok(Self {
            format: job.format.unwrap_or_default(),
            replace: job.replace,
            merge: job.merge,
            is_patch: job.since.is_some(),
            max_delete: job.max_delete.unwrap_or_default(),
            path: None,
            rejects: None,
            html: None,
            markdown: None,
            keys: None,
            overwrite: Overwrite { force: job.force, protected: read.cloned().collect(), ..Overwrite::default() },
            stated: Stated::of(job),
        })
    }

    /// Where a build goes, if the options suit one. `is_folder` is whether it takes more than one file.
    pub fn path_to_build(&self, is_folder: bool) -> Result<&Path> {
        let refuse = |what: &str, hint: &str| Err(Error::job(what).with_hint(hint));
        let Some(path) = self.path.as_deref() else { return refuse("the job has no output", "add -o dump.rdb") };
        if self.is_patch && self.format != OutputFormat::Resp {
            refuse(
                "--since writes a difference, and only plain commands can change part of a key",
                "add --format resp; to keep a dump's other keys in a new dump, use --base",
            )
        } else if self.is_patch && self.merge {
            refuse("--since makes the keys exactly the job's, and --merge adds to them", "give one of them")
        } else if self.replace && self.format.is_dump() {
            refuse(
                "--replace is for commands, and a dump replaces all that a server holds",
                "add --format resp to swap single keys, or use --force to replace an existing output",
            )
        } else if !self.stated.has("format") && path.extension().is_some_and(|extension| extension == "resp") {
            refuse("the output is named like a RESP file, but the default format is RDB", "add --format resp")
        } else if !is_folder && path.extension().is_some_and(|extension| extension == "gz" || extension == "zst") {
            refuse(
                "the output is named like a compressed file, and would not be one",
                "build it plain, and compress it afterwards",
            )
        } else if path == Path::new("-") && self.format.is_dump() {
            refuse("only commands can go to standard output", "add --format resp, or name a file with -o")
        } else if path == Path::new("-") && is_folder {
            refuse("shards cannot go to standard output", "name a folder with -o, or use `rdbforge load`")
        } else {
            Ok(path)
        }
    }
}
