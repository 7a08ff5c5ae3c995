use crate::console::{Console, Outcome, Trouble};

#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {}

impl Args {
    pub fn run(self, _: &Console) -> Outcome {
        Err(Trouble { message: "this release has no `plan` command".into(), hint: None })
    }
}
