use crate::console::{Console, Outcome};
use crate::flags::{DumpFlags, ResourceFlags};
use rdbforge::Job;
use std::path::PathBuf;

/// Say whether two dumps hold the same data, whatever their order or encoding
#[derive(clap::Args)]
#[command(
    before_help = "Example:\n  rdbforge diff monday.rdb tuesday.rdb --match 'user:*'",
    after_help = "Exit status: 0 if they hold the same data, 1 if they do not, 2 for any trouble."
)]
pub struct Args {
    /// A dump, a folder of shards, or - for standard input
    old: PathBuf,
    /// The one to compare it with
    new: PathBuf,
    /// Read files instead of mapping them
    #[arg(long)]
    no_mmap: bool,
    #[command(flatten)]
    dumps: DumpFlags,
    #[command(flatten)]
    resources: ResourceFlags,
}

impl Args {
    pub fn run(self, console: &Console) -> Outcome {
        let mut job = Job { inputs: vec![self.old, self.new], no_mmap: self.no_mmap, ..Job::default() };
        self.dumps.apply(&mut job);
        self.resources.apply(&mut job);
        let diff = console.watch(|control| rdbforge::diff(&job, control))?;
        console.conclude(&diff, (!diff.same).then(|| format!("{} and {} differ", diff.old, diff.new)).as_slice())
    }
}
