//! What the Python package asks before it sends a table.

use crate::console::{Outcome, Verdict};
use crate::flags::BuildFlags;
use rdbforge::spark::{receive, send};
use std::io;

/// Read a table's column names as JSON, and print the places of those that the job needs, and needs only by name
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    job: BuildFlags,
}

impl Args {
    pub fn run(self) -> Outcome {
        let names: Vec<String> = receive(io::stdin().lock())?;
        send(io::stdout(), &rdbforge::needed_columns(&self.job.job()?, &names)?)?;
        Ok(Verdict::Yes)
    }
}
