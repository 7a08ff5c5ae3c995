use crate::console::{Console, Outcome, Trouble};
use crate::flags::{BuildFlags, KeysFlag};
use rdbforge::MaxDelete;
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
    #[command(flatten)]
    keys: KeysFlag,
    /// With --format resp, write only the commands that turn this dump's data into the job's
    #[arg(long, help_heading = "Refreshing", value_name = "DUMP")]
    since: Option<PathBuf>,
    /// With --since, refuse to delete more of the dump's keys, or of their entries [default: 20%]
    #[arg(long, help_heading = "Refreshing", value_name = "N|P%")]
    max_delete: Option<MaxDelete>,
}

impl Args {
    pub fn run(self, console: &Console) -> Outcome {
        let mut job = self.job.job()?;
        self.keys.apply(&mut job);
        job.output = self.output.or(job.output);
        (job.since, job.max_delete) = (self.since.or(job.since), self.max_delete.or(job.max_delete));
        if self.max_delete.is_some() && job.since.is_none() {
            let hint = Some("add --since, or leave it out".into());
            return Err(Trouble {
                message: "--max-delete limits a patch, and this build deletes nothing".into(),
                hint,
            });
        }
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
