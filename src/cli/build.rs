use crate::console::{Console, Outcome, Trouble};
use crate::flags::BuildFlags;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

/// Write RDB or RESP files, and report the memory that they need
#[derive(clap::Args)]
#[command(
    before_help = "Example:\n  rdbforge build ids.txt -l 'HSET {1}{2|unhex|first:3} {2|unhex|skip:3} 1' -o dump.rdb"
)]
pub struct Args {
    /// The file to write; a folder with shards or --format aof; - for RESP on standard output
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    #[command(flatten)]
    job: BuildFlags,
}

impl Args {
    pub fn run(self, console: &Console) -> Outcome {
        let mut job = self.job.job()?;
        job.output = self.output.or(job.output);
        let to_stdout = job.output.as_deref() == Some(Path::new("-"));
        if to_stdout && io::stdout().is_terminal() {
            let hint = Some("pipe it into redis-cli --pipe, or name a file with -o".into());
            return Err(Trouble { message: "-o - would write raw data to this terminal".into(), hint });
        }
        let report = console.watch(|control| rdbforge::build(&job, control))?;
        if to_stdout {
            console.conclude_on(io::stderr(), &report, &report.failed_checks)
        } else {
            console.conclude(&report, &report.failed_checks)
        }
    }
}
