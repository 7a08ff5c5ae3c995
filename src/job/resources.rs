//! What a job may use of the machine, and how the memory cap is shared out.
//!
//! Every buffer in the pipeline is a small multiple of one *unit*. A thread uses at most
//! [`UNITS_PER_THREAD`] of them, and the threads together get at most a quarter of the cap. An eighth is
//! for decoding the input, and the rest holds records.

use super::checks::Checks;
use super::options::Job;
use super::output::Output;
use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::base::scratch;
use crate::base::units::Size;
use crate::base::workers::Workers;
use crate::publish;
use crate::s3::{self, Transfer};
use std::path::{Path, PathBuf};

/// The smallest `--memory`.
const MIN_MEMORY: u64 = 32 << 20;
/// Set aside for the program itself, its stacks and its reports.
const BASE: u64 = 20 << 20;
/// The part of [`BASE`] that the input's decoders may use.
const BASE_DECODING: u64 = 13 << 19;
/// Kept from the records, since the decoders and a report on many shards can take all of [`BASE`] that the
/// program's own code leaves.
const MARGIN: u64 = 4 << 20;
/// Set aside in a job that uses S3, for the client's code, its certificates and its buffers.
const S3_CLIENT: u64 = 16 << 20;
const MAX_SURVEY: u64 = 128 << 20;
const MAX_THREADS: usize = 1024;
/// A thread also holds a few copies of the longest record, so the smallest cap has room for only one.
const MIN_UNIT: u64 = 128 << 10;
const MAX_UNIT: u64 = 4 << 20;
/// Reading: a chunk, a staging buffer, the runs held back, and two slabs. Sorting: a piece of two
/// units, up to four times that in sort entries, and the output.
const UNITS_PER_THREAD: u64 = 16;

pub struct Resources {
    pub workers: Workers,
    /// Bytes in a chunk of input, and in a run of records.
    pub unit: usize,
    /// Bytes of records that may stay in memory.
    pub allowance: u64,
    /// Bytes for a sample of the records, if a projection needs one.
    pub survey: u64,
    /// What the input's decoders may hold: a zstd window, Parquet pages and footers, or one folder's
    /// names. Once the input has been read, the report's tallies of shards take their place.
    pub decoding: u64,
    /// Where records spill.
    pub temp_dir: PathBuf,
}

impl Resources {
    pub fn of(job: &Job, output: &Output, checks: &Checks, control: &Control) -> Result<Self> {
        let resources = Self::new(job.threads, memory_beside_s3(job)?, temp_dir(job, output)?, control)?;
        let is_surveyed = checks.project.is_some() || output.html.is_some();
        let survey = if is_surveyed { (resources.allowance / 2).min(MAX_SURVEY) } else { 0 };
        Ok(Self { survey, ..resources.less(survey) })
    }

    pub fn new(threads: Option<usize>, memory: Option<Size>, temp_dir: PathBuf, control: &Control) -> Result<Self> {
        if let Some(memory) = memory.filter(|memory| memory.0 < MIN_MEMORY) {
            return Err(
                Error::job(format!("--memory {memory} is too little to work in")).with_hint("give at least 32MiB")
            );
        }
        let memory = memory.map_or_else(default_memory, |memory| memory.0).max(MIN_MEMORY);
        let threads =
            threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, |n| n.get().min(MAX_THREADS)));
        if !(1..=MAX_THREADS).contains(&threads) {
            return Err(Error::job(format!("--threads {threads} is not between 1 and {MAX_THREADS}"))
                .with_hint("leave it out to use every core"));
        }
        let units = (memory - BASE) / 4 / UNITS_PER_THREAD;
        let threads = (threads as u64).min(units / MIN_UNIT);
        let unit = (units / threads).min(MAX_UNIT);
        let decoding = (memory - BASE) / 8;
        Ok(Self {
            workers: Workers::new(threads as usize, control.clone())?,
            unit: unit as usize,
            allowance: memory - BASE - MARGIN - decoding - threads * UNITS_PER_THREAD * unit,
            survey: 0,
            decoding: BASE_DECODING + decoding,
            temp_dir,
        })
    }

    /// With `bytes` of the allowance set aside for another use.
    pub fn less(self, bytes: u64) -> Self {
        Self { allowance: self.allowance.saturating_sub(bytes), ..self }
    }

    /// What reading and writing S3 may use. It has the decoders' share.
    pub fn transfer(&self) -> Transfer {
        Transfer { memory: self.decoding, temp_dir: self.temp_dir.clone(), control: self.workers.control.clone() }
    }

    /// The most bytes of records that one thread sorts at once.
    pub fn piece(&self) -> u64 {
        2 * self.unit as u64
    }

    /// The most partitions for which a run's index stays a small part of the run.
    pub fn max_partitions(&self) -> usize {
        (self.unit / 256).clamp(8, 4096)
    }
}

fn memory_beside_s3(job: &Job) -> Result<Option<Size>> {
    match job.memory.filter(|_| job.clone().paths_mut().any(|(_, path)| s3::is_url(path))) {
        Some(memory) if memory.0 < MIN_MEMORY + S3_CLIENT => {
            Err(Error::job(format!("--memory {memory} is too little to work with S3")).with_hint("give at least 48MiB"))
        }
        Some(memory) => Ok(Some(Size(memory.0 - S3_CLIENT))),
        None => Ok(job.memory),
    }
}

fn temp_dir(job: &Job, output: &Output) -> Result<PathBuf> {
    match (&job.temp_dir, &output.path) {
        (Some(folder), _) => existing_folder(folder),
        (None, Some(output)) if output != Path::new("-") && !s3::is_url(output) => {
            Ok(publish::folder_of(output).to_owned())
        }
        (None, _) => Ok(scratch::usual_folder()),
    }
}

/// Checks the value of `--temp-dir`.
pub fn existing_folder(folder: &Path) -> Result<PathBuf> {
    let absent = || Error::job(format!("--temp-dir {} is not a folder", folder.display())).with_hint("create it first");
    folder.is_dir().then(|| folder.to_owned()).ok_or_else(absent)
}

/// Half of the available RAM or of the cgroup's limit: the other half is for the page cache that
/// input, spill and output pass through, and for whatever else runs here.
fn default_memory() -> u64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    system.available_memory().min(system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory)) / 2
}
