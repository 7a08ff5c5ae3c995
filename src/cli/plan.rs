use crate::console::{Console, Outcome};
use crate::flags::BuildFlags;
use std::path::PathBuf;

/// Rank other layouts for the same data by memory and read cost
#[derive(clap::Args)]
#[command(before_help = "Example:\n  rdbforge plan ids.txt -l 'SET {1}{2} 1' --target redis-8.8 --write-job ids.toml")]
pub struct Args {
    /// Also write the recommendation as a job file, for --job
    #[arg(long, value_name = "FILE")]
    write_job: Option<PathBuf>,
    /// Use row N of the table for the printed command and --write-job [default: 1, the recommendation]
    #[arg(long, value_name = "N")]
    pick: Option<usize>,
    #[command(flatten)]
    job: BuildFlags,
}

impl Args {
    pub fn run(self, console: &Console) -> Outcome {
        let mut job = self.job.job()?;
        job.pick = self.pick.or(job.pick);
        let plan = console.watch(|control| rdbforge::plan::plan(&job, self.write_job.as_deref(), control))?;
        console.conclude(&plan, &plan.failed_checks)
    }
}
