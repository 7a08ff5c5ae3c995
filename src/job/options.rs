//! A job as flags and job files state it.

use super::deletion::MaxDelete;
use super::dialect::Dialect;
use super::dumps::{Feature, KeyFilter, OnConflict};
use super::formats::{InputFormat, OutputFormat};
use super::source::{JobSource, one_or_many};
use crate::base::error::{Error, Result};
use crate::base::units::{Count, Duration, Moment, Percent, Size};
use crate::target::{Allocator, Target};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::path::{Path, PathBuf};

/// Input, layouts and options. Each field is the command-line option of the same name, and `None`
/// is that option's default.
///
/// Write one as `Job { layouts, ..Job::default() }`, since later releases add fields.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Job {
    /// Files, folders, or `-` for standard input.
    #[serde(alias = "input", deserialize_with = "one_or_many")]
    pub inputs: Vec<PathBuf>,
    /// The commands to run for each record.
    #[serde(alias = "layout", deserialize_with = "one_or_many")]
    pub layouts: Vec<String>,
    /// Conditions, such as `status=active`, that a record must all meet to be used.
    #[serde(deserialize_with = "one_or_many")]
    pub r#where: Vec<String>,
    /// In place of `inputs` and `layouts`: several inputs, each with its own layouts, that go into one output in
    /// this order. A job file has a `[[source]]` block for each.
    #[serde(rename = "source", alias = "sources")]
    pub sources: Vec<JobSource>,
    /// How to read the input; inferred by default.
    pub input_format: Option<InputFormat>,
    /// The producer whose rules the text follows; inferred by default.
    pub dialect: Option<Dialect>,
    /// What separates columns; inferred by default.
    pub delimiter: Option<String>,
    /// The character that encloses values.
    pub quote: Option<char>,
    /// The texts that stand for a null in a cell without quotes.
    #[serde(deserialize_with = "one_or_many")]
    pub null: Vec<String>,
    /// No text stands for a null.
    pub no_null: bool,
    /// The character that starts a line which is not a record.
    pub comment: Option<char>,
    /// Lines to pass over at the start of each file.
    pub skip_rows: Option<u64>,
    /// Whether the first row names the columns.
    pub header: Option<bool>,
    /// The text encoding of the input, or `binary`.
    pub encoding: Option<String>,
    /// The columns that the input may have; any by default. `plan` lists them where it replaces `{*}` with names.
    #[serde(deserialize_with = "one_or_many")]
    pub known_column: Vec<String>,
    /// Read files instead of mapping them. A mapped file that shrinks raises `SIGBUS`.
    pub no_mmap: bool,
    /// Patterns, as `SCAN MATCH` reads them, for the keys to take from a dump, or to look after on a server.
    #[serde(deserialize_with = "one_or_many")]
    pub r#match: Vec<String>,
    /// Patterns for the keys to leave.
    #[serde(deserialize_with = "one_or_many")]
    pub exclude: Vec<String>,
    /// Whether the patterns may be meant for a server, and so may stay unused. [`Job::read`] sets it, since one job
    /// file serves every command.
    #[doc(hidden)]
    #[serde(skip)]
    pub patterns_may_be_unused: bool,
    /// The one database to take from a dump; all by default.
    pub from_db: Option<u32>,
    /// What becomes of a key that is in two dumps; an error by default.
    pub on_conflict: Option<OnConflict>,
    /// What to leave out of a dump.
    #[serde(deserialize_with = "one_or_many")]
    pub drop: Vec<Feature>,
    /// The target has the modules that wrote the dump.
    pub keep_modules: bool,
    /// A dump whose keys are kept too, unless the job has keys of the same names.
    pub base: Option<PathBuf>,
    /// A dump of what the server holds now, so that only the difference is written.
    pub since: Option<PathBuf>,
    /// How many bad records may be left out; none by default.
    pub max_errors: Option<Count>,
    /// Where to list the records that were left out.
    pub rejects: Option<PathBuf>,
    /// The fewest records that count as a whole input; 1 by default.
    pub min_records: Option<Count>,
    /// The server; by default, any.
    pub target: Option<Target>,
    /// The server's redis.conf.
    pub server_config: Option<PathBuf>,
    /// The allocator that the server was built with.
    pub allocator: Option<Allocator>,
    /// The lines of redis.conf that a job file's comments ask for. [`Job::read`] sets them, and `plan` passes them on.
    #[doc(hidden)]
    #[serde(skip)]
    pub needed_config: Vec<String>,
    /// The database; by default the one that `url` names, or else 0.
    pub db: Option<u32>,
    /// How long keys live.
    pub ttl: Option<Duration>,
    /// When keys expire.
    pub expire_at: Option<Moment>,
    /// The most that is added to a key's life, derived from the key.
    pub ttl_jitter: Option<Duration>,
    /// The file or folder to write, or `-` for standard output.
    pub output: Option<PathBuf>,
    /// What to write; RDB by default.
    pub format: Option<OutputFormat>,
    /// Swap each key whole instead of merging into it.
    pub replace: bool,
    /// Let `load` add to counters, lists, streams and appended strings that exist already.
    pub merge: bool,
    /// Let `load` make the keys that `match` exactly the job's: write what differs, and delete what is gone.
    pub sync: bool,
    /// Let `load` fill an empty database, and then switch it with the one that holds the keys that `match`.
    pub swap: bool,
    /// The most keys, and the most entries, that `sync`, `swap` or `since` may delete; 20% by default.
    pub max_delete: Option<MaxDelete>,
    /// Replace existing outputs.
    pub force: bool,
    /// The number of shards.
    pub shards: Option<usize>,
    /// A file with the output of `CLUSTER NODES`.
    pub cluster_nodes: Option<PathBuf>,
    /// `HOST:PORT` of each master of a cluster that is to boot from the output.
    #[serde(deserialize_with = "one_or_many")]
    pub new_cluster: Vec<String>,
    /// A template for the decimal that, modulo `shards`, picks a standalone server.
    pub shard_by: Option<String>,
    /// The most memory that one shard may need.
    pub budget: Option<Size>,
    /// Treat the input as a sample of this many records.
    pub project: Option<Count>,
    /// The highest probability that a layout with fingerprints may find an absent id. `plan` offers them only with it.
    pub false_positives: Option<f64>,
    /// The row, counted from 1, that `plan` makes its job of; the recommendation by default.
    pub pick: Option<usize>,
    /// An earlier JSON report to compare with.
    pub baseline: Option<PathBuf>,
    /// The most that memory may have grown since the baseline.
    pub max_growth: Option<Percent>,
    /// How many loads of this size are alive at once.
    pub copies: Option<u32>,
    /// Where to write the report as a web page.
    pub html: Option<PathBuf>,
    /// Where to write the verdict and the change by prefix as Markdown, for a pull request.
    pub markdown: Option<PathBuf>,
    /// Where `estimate` and `build` write one CSV row for each key, with its memory.
    pub keys: Option<PathBuf>,
    /// The server or cluster for `load` and `verify`. Never serialised, as it may hold a password.
    #[serde(skip_serializing)]
    pub url: Option<String>,
    /// Threads to use; one for each core by default.
    pub threads: Option<usize>,
    /// The most memory for this process; half of what is available by default.
    pub memory: Option<Size>,
    /// Where records spill; beside the output by default.
    pub temp_dir: Option<PathBuf>,
}

/// Shows what would be serialised, which leaves out the URL and any password in it.
impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Job").field(&serde_json::to_value(self)).finish()
    }
}

impl Job {
    /// One job for each of its [`sources`](Self::sources), with that source's input, layouts and options and no other
    /// sources. A job without sources gives itself.
    pub fn each_source(&self) -> Result<Vec<Self>> {
        if self.sources.is_empty() {
            return Ok(vec![self.clone()]);
        }
        if !self.inputs.is_empty() || !self.layouts.is_empty() {
            return Err(Error::job("the job has sources, and also inputs or layouts outside them")
                .with_hint("move those into a [[source]] block of their own"));
        }
        let shared = Self { sources: Vec::new(), ..self.clone() };
        let job_of = |(source, number): (&JobSource, usize)| {
            let lacking = [("inputs", source.inputs.is_empty()), ("layouts", source.layouts.is_empty())];
            match lacking.iter().find(|(_, is_lacking)| *is_lacking) {
                Some((name, _)) => Err(Error::job(format!("source {number} has no {name}"))
                    .with_hint("give each [[source]] block its own inputs and layouts")),
                None => Ok(shared.clone().reading(source.clone())),
            }
        };
        self.sources.iter().zip(1..).map(job_of).collect()
    }

    /// One of [`Self::each_source`], counted from 1.
    pub fn one_source(&self, number: usize) -> Result<Self> {
        let jobs = self.each_source()?;
        let found = number.checked_sub(1).and_then(|index| jobs.get(index)).cloned();
        found
            .ok_or_else(|| Error::job(format!("the job has no source {number}; it has {}, counted from 1", jobs.len())))
    }

    /// The job with what `source` states laid over it.
    fn reading(mut self, source: JobSource) -> Self {
        if source.input_format.is_some_and(|format| !format.is_table()) {
            self = self.without_table_options();
        }
        if source.no_null || !source.null.is_empty() {
            (self.null, self.no_null) = (source.null, source.no_null);
        }
        Self {
            inputs: source.inputs,
            layouts: source.layouts,
            r#where: [self.r#where, source.r#where].concat(),
            input_format: source.input_format.or(self.input_format),
            dialect: source.dialect.or(self.dialect),
            delimiter: source.delimiter.or(self.delimiter),
            quote: source.quote.or(self.quote),
            comment: source.comment.or(self.comment),
            skip_rows: source.skip_rows.or(self.skip_rows),
            header: source.header.or(self.header),
            encoding: source.encoding.or(self.encoding),
            ..self
        }
    }

    /// The job without the options that only tables of text take.
    pub(crate) fn without_table_options(self) -> Self {
        let (header, dialect, delimiter, quote, comment, skip_rows, null, no_null) = Default::default();
        Self { header, dialect, delimiter, quote, comment, skip_rows, null, no_null, ..self }
    }

    /// Fails if the job has sources. `reason` says why it cannot.
    pub(crate) fn refuse_sources(&self, reason: &str, hint: &str) -> Result<()> {
        match self.sources.is_empty() {
            true => Ok(()),
            false => Err(Error::job(format!("the job has [[source]] blocks, and {reason}")).with_hint(hint)),
        }
    }

    pub(crate) fn key_filter(&self) -> KeyFilter {
        KeyFilter { matching: self.r#match.clone(), excluded: self.exclude.clone() }
    }

    /// The first flag that would have no effect if the job read no dump.
    pub(crate) fn flag_for_dumps(&self) -> Option<&'static str> {
        let is_for_dumps = !(self.patterns_may_be_unused || self.sync || self.swap);
        let flags = [
            ("--match", is_for_dumps && !self.r#match.is_empty()),
            ("--exclude", is_for_dumps && !self.exclude.is_empty()),
            ("--from-db", self.from_db.is_some()),
            ("--drop", !self.drop.is_empty()),
        ];
        flags.into_iter().find_map(|(flag, is_given)| is_given.then_some(flag))
    }

    /// A job with only the options that say how to read dumps, and what to take from them.
    pub(crate) fn only_for_dumps(&self) -> Self {
        let Self { r#match, exclude, from_db, on_conflict, drop, no_mmap, threads, memory, temp_dir, .. } =
            self.clone();
        Self { r#match, exclude, from_db, on_conflict, drop, no_mmap, threads, memory, temp_dir, ..Self::default() }
    }

    /// The job's inputs, or those of all its sources.
    pub(crate) fn all_inputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.inputs.iter().chain(self.sources.iter().flat_map(|source| &source.inputs))
    }

    /// Every path in the job, with its name in a job file.
    pub(crate) fn paths_mut(&mut self) -> impl Iterator<Item = (&'static str, &mut PathBuf)> {
        let options = [
            ("rejects", &mut self.rejects),
            ("server-config", &mut self.server_config),
            ("cluster-nodes", &mut self.cluster_nodes),
            ("base", &mut self.base),
            ("since", &mut self.since),
            ("baseline", &mut self.baseline),
            ("html", &mut self.html),
            ("markdown", &mut self.markdown),
            ("keys", &mut self.keys),
            ("temp-dir", &mut self.temp_dir),
            ("output", &mut self.output),
        ];
        let inputs = self.inputs.iter_mut().map(|path| ("inputs", path));
        let of_sources = self.sources.iter_mut().flat_map(|source| &mut source.inputs).map(|path| ("source", path));
        inputs.chain(of_sources).chain(options.into_iter().filter_map(|(name, path)| Some((name, path.as_mut()?))))
    }

    /// The job with `folder` in front of its relative paths.
    pub(crate) fn within(mut self, folder: &Path) -> Self {
        for (_, path) in self.paths_mut().filter(|(_, path)| *path != Path::new("-") && !crate::s3::is_url(path)) {
            *path = folder.join(&*path);
        }
        self
    }
}
