//! The processes that the Python package starts. They speak JSON on standard input and output.

use crate::console::{Console, Outcome, Verdict};
use crate::flags::{BuildFlags, KeysFlag};
use rdbforge::spark::{self, Spec};
use std::io::{self, BufReader, BufWriter};
use std::path::PathBuf;

/// One step of a job on Spark; use rdbforge.spark from Python
#[derive(clap::Subcommand)]
pub enum Step {
    /// Read the DataFrame's column names, print a request, read the reducers' results, print the report
    Drive(Box<Drive>),
    /// Read a partition as Arrow, and print the widths that its first good record gives to digests
    Probe { spec: PathBuf, scratch: PathBuf, partition: u32 },
    /// Read a partition as Arrow, and print its blocks
    Map { spec: PathBuf, scratch: PathBuf, partition: u32, cores: usize },
    /// Read a reducer's blocks, write its part, and print its result
    Reduce { spec: PathBuf, scratch: PathBuf, reducer: usize, cores: usize },
}

#[derive(clap::Args)]
pub struct Drive {
    /// What to build [default: only estimate]
    #[arg(long)]
    output: Option<PathBuf>,
    /// The fewest reduce tasks
    #[arg(long)]
    reducers: usize,
    #[command(flatten)]
    job: BuildFlags,
    #[command(flatten)]
    keys: KeysFlag,
}

impl Step {
    pub fn run(self, console: &Console) -> Outcome {
        let control = &console.control;
        match self {
            Self::Drive(drive) => return drive.run(console),
            Self::Probe { spec, scratch, partition } => {
                spark::send(io::stdout(), &spark::probe(&Spec::read(&spec)?, &scratch, partition, control)?)?
            }
            Self::Map { spec, scratch, partition, cores } => {
                spark::map(&Spec::read(&spec)?, &scratch, partition, cores, BufWriter::new(io::stdout()), control)?;
            }
            Self::Reduce { spec, scratch, reducer, cores } => {
                let blocks = BufReader::new(io::stdin());
                spark::send(
                    io::stdout(),
                    &spark::reduce(&Spec::read(&spec)?, reducer, cores, &scratch, blocks, control)?,
                )?;
            }
        }
        Ok(Verdict::Yes)
    }
}

impl Drive {
    fn run(self, console: &Console) -> Outcome {
        let mut job = self.job.job()?;
        self.keys.apply(&mut job);
        job.output = self.output;
        let report = spark::drive(job, self.reducers, io::stdin().lock(), io::stdout(), &console.control)?;
        console.conclude(&report, &report.failed_checks)
    }
}
