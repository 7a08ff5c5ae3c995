//! The flags that state a job, in groups that commands share, and how they override a job file.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use rdbforge::{
    Allocator, Count, Dialect, Duration, Feature, InputFormat, Job, JobSource, Moment, OnConflict, OutputFormat,
    Percent, Size, Target,
};
use serde::de::{DeserializeOwned, IntoDeserializer, value};
use std::path::PathBuf;

const DIALECTS: [&str; 10] =
    ["csv", "tsv", "words", "lines", "postgres", "mysql", "clickhouse", "redshift", "spark", "hive"];

/// Sets each named field of the job whose flag was given.
macro_rules! overlay {
    ($job:ident, $flags:ident: $($field:ident),*) => {
        $(if Given::is_given(&$flags.$field) { $job.$field = $flags.$field; })*
    };
}

trait Given {
    fn is_given(&self) -> bool;
}

impl<T> Given for Option<T> {
    fn is_given(&self) -> bool {
        self.is_some()
    }
}

impl<T> Given for Vec<T> {
    fn is_given(&self) -> bool {
        !self.is_empty()
    }
}

impl Given for bool {
    fn is_given(&self) -> bool {
        *self
    }
}

/// One of `names`, read as a job file would read it.
pub fn choice<T: DeserializeOwned + Clone + Send + Sync + 'static>(
    names: impl IntoIterator<Item = &'static str>,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(names)
        .try_map(|name| T::deserialize(IntoDeserializer::<value::Error>::into_deserializer(name)))
}

/// A probability, as a number or a percentage.
fn rate(text: &str) -> Result<f64, &'static str> {
    let share = text.parse::<Percent>().map(|percent| percent.0 / 100.0);
    share.or(text.parse()).map_err(|_| "write it like 1e-6, 0.01 or 1%")
}

/// What every command that reads input takes.
#[derive(clap::Args)]
pub struct JobFlags {
    /// Files, folders of part files, or - for standard input
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The command to run for each record, such as 'HSET user:{id} name {name}'; may be repeated
    #[arg(short = 'l', long = "layout", value_name = "LAYOUT")]
    layouts: Vec<String>,
    /// Use only records that meet this, such as 'status=active' or 'price>=10'; may be repeated
    #[arg(long = "where", value_name = "CONDITION")]
    r#where: Vec<String>,
    /// In place of INPUT and -l, an input with its own layouts, as '{ inputs = "a.csv", layouts = "SET {1} {2}" }'; may be repeated
    #[arg(long = "source", value_name = "TOML")]
    sources: Vec<JobSource>,
    /// A TOML file with these same options; flags override it
    #[arg(long, value_name = "FILE")]
    job: Option<PathBuf>,
    /// Replace outputs that already exist
    #[arg(long)]
    force: bool,

    /// How to read the input [default: inferred]
    #[arg(long, help_heading = "Input", value_name = "FORMAT", value_parser = choice::<InputFormat>(["text", "csv", "jsonl", "parquet", "arrow"]))]
    input_format: Option<InputFormat>,
    /// The producer whose delimiter, quotes, escapes and null marker the text has [default: inferred]
    #[arg(long, help_heading = "Input", value_name = "NAME", value_parser = choice::<Dialect>(DIALECTS))]
    dialect: Option<Dialect>,
    /// What separates columns, such as ',' or '\t' [default: inferred]
    #[arg(long, help_heading = "Input", value_name = "CHAR")]
    delimiter: Option<String>,
    /// The character that encloses values, such as "'"
    #[arg(long, help_heading = "Input", value_name = "CHAR")]
    quote: Option<char>,
    /// A cell with this text and no quotes is a null; may be repeated
    #[arg(
        long,
        help_heading = "Input",
        value_name = "TEXT",
        allow_negative_numbers = true,
        conflicts_with = "no_null"
    )]
    null: Vec<String>,
    /// No text is a null
    #[arg(long, help_heading = "Input")]
    no_null: bool,
    /// Lines that start with this character are not records
    #[arg(long, help_heading = "Input", value_name = "CHAR")]
    comment: Option<char>,
    /// Pass over this many lines at the start of each file
    #[arg(long, help_heading = "Input", value_name = "N")]
    skip_rows: Option<u64>,
    /// The first row names the columns
    #[arg(long, help_heading = "Input", conflicts_with = "no_header")]
    header: bool,
    /// The first row is a record
    #[arg(long, help_heading = "Input")]
    no_header: bool,
    /// The text encoding, such as windows-1252; binary passes bytes through [default: UTF-8, or by BOM]
    #[arg(long, help_heading = "Input", value_name = "NAME")]
    encoding: Option<String>,
    /// Refuse input with a column that is not one of these; repeat it for each
    #[arg(long, help_heading = "Input", value_name = "NAME")]
    known_column: Vec<String>,
    /// Read files instead of mapping them
    #[arg(long, help_heading = "Input")]
    no_mmap: bool,

    #[command(flatten)]
    dumps: DumpFlags,
    /// The target has the modules that wrote the dump, so copy their data
    #[arg(long, help_heading = "Dumps")]
    keep_modules: bool,
    /// Keep this dump's keys too; the job's keys replace theirs whole
    #[arg(long, help_heading = "Dumps", value_name = "DUMP")]
    base: Option<PathBuf>,

    /// Leave out up to this many bad records [default: 0]
    #[arg(long, help_heading = "Bad records", value_name = "N")]
    max_errors: Option<Count>,
    /// List the records that were left out, as JSON Lines
    #[arg(long, help_heading = "Bad records", value_name = "FILE")]
    rejects: Option<PathBuf>,
    /// Refuse input with fewer good records [default: 1]
    #[arg(long, help_heading = "Bad records", value_name = "N")]
    min_records: Option<Count>,

    /// The server [default: any from Redis 7.0 on, and any Valkey]
    #[arg(long, help_heading = "Server", value_name = "SERVER", ignore_case = true, value_parser = choice::<Target>(Target::all().map(Target::name)))]
    target: Option<Target>,
    /// The server's redis.conf, for its thresholds, eviction policy and cluster mode
    #[arg(long, help_heading = "Server", value_name = "FILE")]
    server_config: Option<PathBuf>,
    /// The server's allocator; Debian's build has jemalloc-16 [default: jemalloc]
    #[arg(long, help_heading = "Server", value_name = "NAME", value_parser = choice::<Allocator>(["jemalloc", "jemalloc-16"]))]
    allocator: Option<Allocator>,
    /// The database [default: the one that the URL names, or else 0]
    #[arg(long, help_heading = "Server", value_name = "N")]
    db: Option<u32>,

    /// How long keys live, such as 2d: from the build in an RDB, from the load otherwise
    #[arg(long, help_heading = "Expiry", value_name = "DURATION")]
    ttl: Option<Duration>,
    /// When keys expire, such as 2031-03-19T00:00:00Z
    #[arg(long, help_heading = "Expiry", value_name = "TIME")]
    expire_at: Option<Moment>,
    /// Add up to this much to each key's life, so that keys do not expire together
    #[arg(long, help_heading = "Expiry", value_name = "DURATION")]
    ttl_jitter: Option<Duration>,

    #[command(flatten)]
    resources: ResourceFlags,
}

impl JobFlags {
    /// The job file, if there is one, with these flags laid over it.
    pub fn job(self) -> rdbforge::Result<Job> {
        let mut job = self.job.as_deref().map(Job::read).transpose()?.unwrap_or_default();
        if self.header || self.no_header {
            job.header = Some(self.header);
        }
        if self.no_null || !self.null.is_empty() {
            (job.null, job.no_null) = (self.null, self.no_null);
        }
        // These were written for the job file's own layouts.
        if !self.layouts.is_empty() && self.layouts != job.layouts {
            (job.known_column, job.needed_config) = Default::default();
        }
        overlay!(job, self: known_column, r#where, sources, dialect, quote, comment, skip_rows);
        if self.ttl.is_some() || self.expire_at.is_some() {
            (job.ttl, job.expire_at) = (self.ttl, self.expire_at);
        }
        overlay!(job, self: inputs, layouts, force, input_format, delimiter, encoding, no_mmap, max_errors, rejects, min_records);
        overlay!(job, self: target, server_config, allocator, db, ttl_jitter);
        overlay!(job, self: keep_modules, base);
        self.dumps.apply(&mut job);
        self.resources.apply(&mut job);
        Ok(job)
    }
}

/// What to take from dumps.
#[derive(clap::Args)]
pub struct DumpFlags {
    /// Take only a dump's keys that match this pattern, such as 'user:*'; may be repeated. For `load --sync`, `--swap` and
    /// `verify`, these keys on the server are to be the job's
    #[arg(long = "match", help_heading = "Dumps", value_name = "GLOB")]
    r#match: Vec<String>,
    /// Leave the keys that match this pattern; may be repeated
    #[arg(long, help_heading = "Dumps", value_name = "GLOB")]
    exclude: Vec<String>,
    /// Take only this database of a dump [default: all]
    #[arg(long, help_heading = "Dumps", value_name = "N")]
    from_db: Option<u32>,
    /// What becomes of a key that is in two dumps [default: error]
    #[arg(long, help_heading = "Dumps", value_name = "RULE", value_parser = choice::<OnConflict>(["error", "first", "last"]))]
    on_conflict: Option<OnConflict>,
    /// Leave this out of a dump; may be repeated
    #[arg(long, help_heading = "Dumps", value_name = "WHAT", value_delimiter = ',', value_parser = choice::<Feature>(["modules", "arrays", "functions", "field-ttls", "stream-extras"]))]
    drop: Vec<Feature>,
}

impl DumpFlags {
    pub fn apply(self, job: &mut Job) {
        job.patterns_may_be_unused &= self.r#match.is_empty() && self.exclude.is_empty();
        overlay!(job, self: r#match, exclude, from_db, on_conflict, drop);
    }
}

#[derive(clap::Args)]
pub struct ResourceFlags {
    /// Threads to use [default: one for each core]
    #[arg(long, help_heading = "Resources", value_name = "N")]
    threads: Option<usize>,
    /// The most memory for this process; past it, records spill to disk [default: half of what is available]
    #[arg(long, help_heading = "Resources", value_name = "SIZE")]
    memory: Option<Size>,
    /// Where records spill [default: beside the output, or else $TMPDIR or /var/tmp]
    #[arg(long, help_heading = "Resources", value_name = "DIR")]
    temp_dir: Option<PathBuf>,
}

impl ResourceFlags {
    pub fn apply(self, job: &mut Job) {
        overlay!(job, self: threads, memory, temp_dir);
        crate::allocator::suit(job.memory);
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct FormatFlags {
    /// How the data reaches the server [default: rdb]
    #[arg(long, value_name = "FORMAT", value_parser = choice::<OutputFormat>(["rdb", "aof", "resp", "restore"]))]
    format: Option<OutputFormat>,
}

impl FormatFlags {
    pub fn apply(self, job: &mut Job) {
        overlay!(job, self: format);
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Shards")]
pub struct CountedShardFlags {
    /// Split into N shards, by the slot ranges of redis-cli --cluster create
    #[arg(long, value_name = "N")]
    shards: Option<usize>,
    /// With --shards N, split among standalone servers by this decimal modulo N
    #[arg(long, value_name = "TEMPLATE")]
    shard_by: Option<String>,
}

impl CountedShardFlags {
    pub fn apply(self, job: &mut Job) {
        overlay!(job, self: shards, shard_by);
    }
}

/// For commands that have no running cluster to ask for its slots.
#[derive(clap::Args)]
#[command(next_help_heading = "Shards")]
pub struct ShardFlags {
    #[command(flatten)]
    counted: CountedShardFlags,
    /// Split by the slot map in this file, the output of CLUSTER NODES
    #[arg(long, value_name = "FILE")]
    cluster_nodes: Option<PathBuf>,
    /// Split into folders from which these masters boot as a cluster
    #[arg(long, value_name = "HOST:PORT,...", value_delimiter = ',')]
    new_cluster: Vec<String>,
}

impl ShardFlags {
    pub fn apply(self, job: &mut Job) {
        if self.counted.shards.is_some() || self.cluster_nodes.is_some() || !self.new_cluster.is_empty() {
            (job.shards, job.cluster_nodes, job.new_cluster) = (None, self.cluster_nodes, self.new_cluster);
        }
        self.counted.apply(job);
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Capacity")]
pub struct CapacityFlags {
    /// Exit 1 if a shard needs more memory than this, such as 4GiB
    #[arg(long, value_name = "SIZE")]
    budget: Option<Size>,
    /// Exit 1 if fingerprints find an absent id more often than this, such as 1e-9 or 1%; plan offers them only with it
    #[arg(long, value_name = "RATE", value_parser = rate)]
    false_positives: Option<f64>,
    /// An earlier --json report to compare with
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Exit 1 if memory has grown by more than this since the baseline, such as 10%
    #[arg(long, value_name = "PERCENT")]
    max_growth: Option<Percent>,
    /// Count N loads of this size as alive at once, as with a daily load and a two-day TTL
    #[arg(long, value_name = "N")]
    copies: Option<u32>,
    /// Also write the report as one self-contained web page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write the verdict and the change by prefix as Markdown, for a pull request
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
}

impl CapacityFlags {
    pub fn apply(self, job: &mut Job) {
        overlay!(job, self: budget, false_positives, baseline, max_growth, copies, html, markdown);
    }
}

/// All that states a build, but for its output.
#[derive(clap::Args)]
pub struct BuildFlags {
    #[command(flatten)]
    job: JobFlags,
    #[command(flatten)]
    format: FormatFlags,
    /// Make commands swap each key whole instead of merging into it
    #[arg(long, help_heading = "Output")]
    replace: bool,
    #[command(flatten)]
    shards: ShardFlags,
    #[command(flatten)]
    capacity: CapacityFlags,
    /// Treat the input as a sample, and say what N records would need
    #[arg(long, help_heading = "Capacity", value_name = "N")]
    project: Option<Count>,
}

#[derive(clap::Args)]
pub struct KeysFlag {
    /// Also write one CSV row for each key, with its memory
    #[arg(long, help_heading = "Capacity", value_name = "FILE")]
    keys: Option<PathBuf>,
}

impl KeysFlag {
    pub fn apply(self, job: &mut Job) {
        overlay!(job, self: keys);
    }
}

impl BuildFlags {
    pub fn job(self) -> rdbforge::Result<Job> {
        let mut job = self.job.job()?;
        job.merge &= !self.replace;
        overlay!(job, self: replace, project);
        self.format.apply(&mut job);
        self.shards.apply(&mut job);
        self.capacity.apply(&mut job);
        Ok(job)
    }
}
