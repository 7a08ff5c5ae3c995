use crate::console::{Console, Outcome};
use crate::flags::{CapacityFlags, FormatFlags, JobFlags, ShardFlags};

/// Report the memory that a server needs, without a file or a server
#[derive(clap::Args)]
#[command(
    before_help = "Example:\n  rdbforge estimate users.csv -l 'HSET user:{id} {*}' --target redis-7.4 --budget 4GiB"
)]
pub struct Args {
    #[command(flatten)]
    job: JobFlags,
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
        self.format.apply(&mut job);
        self.shards.apply(&mut job);
        self.capacity.apply(&mut job);
        let report = console.watch(|control| rdbforge::estimate(&job, control))?;
        console.conclude(&report, &report.failed_checks)
    }
}
