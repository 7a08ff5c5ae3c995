use crate::console::{Console, Outcome};
use crate::flags::{BuildFlags, KeysFlag};

/// Report the memory that a server needs, without a file or a server
#[derive(clap::Args)]
#[command(
    before_help = "Example:\n  rdbforge estimate users.csv -l 'HSET user:{id} {*}' --target redis-7.4 --budget 4GiB"
)]
pub struct Args {
    #[command(flatten)]
    job: BuildFlags,
    #[command(flatten)]
    keys: KeysFlag,
}

impl Args {
    pub fn run(self, console: &Console) -> Outcome {
        let mut job = self.job.job()?;
        self.keys.apply(&mut job);
        let report = console.watch(|control| rdbforge::estimate(&job, control))?;
        console.conclude(&report, &report.failed_checks)
    }
}
