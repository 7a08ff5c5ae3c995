//! The `rdbforge` command: flags in, reports and exit statuses out.

mod allocator;
mod build;
mod columns;
mod console;
mod diff;
mod estimate;
mod export;
mod flags;
mod load;
mod lookup;
mod manual;
mod plan;
mod sample;
mod signals;
mod spark;
mod verify;

use clap::{CommandFactory, Parser, Subcommand};
use console::{Console, NO, TROUBLE, Verdict};
use rdbforge::quote;
use std::process::ExitCode;

#[derive(Parser)]
#[command(
    name = "rdbforge",
    version,
    about = "Turn flat files into Redis and Valkey data offline, and know the memory it needs",
    before_help = "Example:\n  rdbforge build users.csv -l 'HSET user:{id} name {name}' -o dump.rdb",
    after_help = "Exit status: 0 for success, 1 when a check says no, 2 for any trouble.",
    max_term_width = 110
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    console: Console,
}

#[derive(Subcommand)]
enum Command {
    Build(build::Args),
    Estimate(estimate::Args),
    Plan(plan::Args),
    Load(load::Args),
    Verify(verify::Args),
    Diff(diff::Args),
    Export(export::Args),
    Lookup(lookup::Args),
    Sample(sample::Args),
    Manual(manual::Args),
    #[command(hide = true)]
    Columns(columns::Args),
    #[command(hide = true, subcommand)]
    Spark(spark::Step),
}

/// Clap repeats a wrong argument as it was typed. Its message is therefore made from a second try, with
/// arguments that are safe to show.
fn parse_arguments() -> Cli {
    Cli::try_parse().unwrap_or_else(|error| {
        let safe = std::env::args_os().map(|argument| quote::value(argument.as_encoded_bytes()));
        let same_error = Cli::try_parse_from(safe).err().filter(|again| again.kind() == error.kind());
        same_error.unwrap_or_else(|| clap::Error::new(error.kind())).exit()
    })
}

fn main() -> ExitCode {
    let Cli { command, console } = parse_arguments();
    signals::install(&console.control);
    let verdict = match command {
        Command::Build(args) => args.run(&console),
        Command::Estimate(args) => args.run(&console),
        Command::Plan(args) => args.run(&console),
        Command::Load(args) => args.run(&console),
        Command::Verify(args) => args.run(&console),
        Command::Diff(args) => args.run(&console),
        Command::Export(args) => args.run(&console),
        Command::Lookup(args) => args.run(&console),
        Command::Sample(args) => args.run(&console),
        Command::Manual(args) => args.run(Cli::command()),
        Command::Columns(args) => args.run(),
        Command::Spark(step) => step.run(&console),
    };
    match verdict {
        Ok(Verdict::Yes) => ExitCode::SUCCESS,
        Ok(Verdict::No) => ExitCode::from(NO),
        Err(trouble) => {
            trouble.print();
            ExitCode::from(TROUBLE)
        }
    }
}
