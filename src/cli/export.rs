use crate::console::{Console, Outcome};
use crate::flags::{DumpFlags, ResourceFlags, choice};
use rdbforge::{ExportFormat, Job};
use std::io;
use std::path::{Path, PathBuf};

/// Write a dump's keys as JSON Lines or CSV, one row for each entry
#[derive(clap::Args)]
#[command(before_help = "Example:\n  rdbforge export dump.rdb --match 'user:*' -o users.jsonl")]
pub struct Args {
    /// Dumps, folders of them, or - for standard input
    #[arg(value_name = "DUMP", required = true)]
    inputs: Vec<PathBuf>,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// What to write [default: by the file's name; jsonl for -o -]
    #[arg(long, value_name = "FORMAT", value_parser = choice::<ExportFormat>(["jsonl", "csv"]))]
    format: Option<ExportFormat>,
    /// Replace an output that already exists
    #[arg(long)]
    force: bool,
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
        let Self { inputs, output, format, force, no_mmap, dumps, resources } = self;
        let mut job = Job { inputs, output, force, no_mmap, ..Job::default() };
        dumps.apply(&mut job);
        resources.apply(&mut job);
        let exported = console.watch(|control| rdbforge::export(&job, format, control))?;
        if job.output.as_deref() == Some(Path::new("-")) {
            console.conclude_on(io::stderr(), &exported, &[])
        } else {
            console.conclude(&exported, &[])
        }
    }
}
