use crate::console::{Console, Outcome};
use crate::flags::{CapacityFlags, FormatFlags, JobFlags, ShardFlags};
use std::path::PathBuf;

/// Write RDB or RESP files, and report the memory that they need
#[derive(clap::Args)]
#[command(
    before_help = "Example:\n  rdbforge build ids.txt -l 'HSET {1}{2|unhex|first:3} {2|unhex|skip:3} 1' -o dump.rdb"
)]
pub struct Args {
    #[command(flatten)]
    job: JobFlags,
    /// The file to write; a folder with shards or --format aof; - for RESP on standard output
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    #[command(flatten)]
    format: FormatFlags,
    #[command(flatten)]
    shards: ShardFlags,
    #[command(flatten)]
    capacity: CapacityFlags,
}

impl Args {
    pub fn run(self, console: &Console) -> Outcome {
        let mut job = self.job.job()?;
        job.output = self.output.or(job.output);
        self.format.apply(&mut job);
        self.shards.apply(&mut job);
        self.capacity.apply(&mut job);
        let report = console.watch(|control| rdbforge::build(&job, control))?;
        console.conclude(&report, &report.failed_checks)
    }
}
