//! Everything that the command prints: reports on stdout, progress and errors on stderr.

use indicatif::{ProgressBar, ProgressStyle};
use rdbforge::live::{Loaded, Verified};
use rdbforge::lookup::{Code, Lookup};
use rdbforge::plan::Plan;
use rdbforge::report::{Diff, Exported};
use rdbforge::{Control, Count, Report, quote};
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

/// The exit status when a check says no.
pub const NO: u8 = 1;
/// The exit status for any trouble. Clap uses it too.
pub const TROUBLE: u8 = 2;

/// How a command that ran to its end came out.
pub enum Verdict {
    Yes,
    No,
}

/// Why a command did not run to its end.
pub struct Trouble {
    pub message: String,
    pub hint: Option<String>,
}

pub type Outcome = Result<Verdict, Trouble>;

impl From<rdbforge::Error> for Trouble {
    fn from(error: rdbforge::Error) -> Self {
        let (message, hint) = error.for_command_line();
        Self { message: message.to_owned(), hint: hint.map(str::to_owned) }
    }
}

impl Trouble {
    pub fn print(&self) {
        let hints = self.hint.iter().flat_map(|hint| hint.lines());
        let text = labelled("error: ", [&self.message]) + &labelled("hint: ", hints);
        // With stderr gone too, the exit status is all that is left to say it.
        let _ = io::stderr().write_all(text.as_bytes());
    }
}

/// Each of `messages` on a line of its own, after `label`.
pub fn labelled(label: &str, messages: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    messages.into_iter().map(|message| format!("{label}{}\n", quote::message(message.as_ref()))).collect()
}

/// The result of a command. It displays as a summary, and whole with `{:#}`.
pub trait Summary: Display + serde::Serialize {
    /// The part of the text that `--quiet` must not hide: data that was left out or is at risk, and
    /// the reasons for a failed check.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// What follows the summary when the result stands alone.
    fn closing(&self) -> String {
        String::new()
    }
}

fn left_out(rejected: u64) -> Option<String> {
    let records = if rejected == 1 { "record was" } else { "records were" };
    (rejected > 0).then(|| format!("{} bad {records} rejected and left out, as --max-errors allows", Count(rejected)))
}

fn not_checked(unchecked: &[String]) -> Vec<String> {
    unchecked.iter().map(|what| format!("not checked: {what}")).collect()
}

impl Summary for Report {
    fn closing(&self) -> String {
        let next = self.next_step().map(|step| format!("Next: {step}\n")).unwrap_or_default();
        format!("{next}--verbose prints the whole report.\n")
    }

    fn warnings(&self) -> Vec<String> {
        let about_output = self.output.iter().flat_map(|output| output.warnings.clone());
        let left_out = left_out(self.rejected).into_iter().chain(self.unpriced_note());
        left_out.chain(self.input_warnings().map(String::from)).chain(about_output).collect()
    }
}

impl Summary for Plan {
    fn warnings(&self) -> Vec<String> {
        left_out(self.rejected).into_iter().chain(self.input_warnings().map(String::from)).collect()
    }
}

impl Summary for Loaded {
    fn warnings(&self) -> Vec<String> {
        let of_removals = self.removals.iter().filter_map(|removals| removals.warning()).collect();
        [self.report.warnings(), not_checked(&self.unchecked), of_removals].concat()
    }
}

impl Summary for Verified {
    fn warnings(&self) -> Vec<String> {
        let differences = self.differences.iter().map(|found| format!("{} {}", found.key, found.detail)).collect();
        [self.report.warnings(), not_checked(&self.unchecked), differences].concat()
    }
}

impl Summary for Diff {}

impl Summary for Exported {
    fn warnings(&self) -> Vec<String> {
        self.warning().into_iter().collect()
    }
}

impl Summary for Lookup {}

impl Summary for Code {}

#[derive(clap::Args)]
#[command(next_help_heading = "Reporting")]
pub struct Console {
    /// Print the result as one JSON object
    #[arg(long, global = true, display_order = 900)]
    pub json: bool,
    /// Print only errors, warnings, failed checks and what --json asks for
    #[arg(short, long, global = true, display_order = 901)]
    pub quiet: bool,
    /// Print the whole text report, and not only its summary
    #[arg(short, long, global = true, display_order = 902, conflicts_with = "quiet")]
    pub verbose: bool,
    #[arg(skip)]
    pub control: Control,
}

impl Console {
    /// Runs `job`, with a progress bar if stderr is a terminal.
    pub fn watch<T>(&self, job: impl FnOnce(&Control) -> rdbforge::Result<T>) -> Result<T, Trouble> {
        let (running, ended) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            if !self.quiet && io::stderr().is_terminal() {
                scope.spawn(move || self.draw_until(&ended));
            }
            let _running = running;
            Ok(job(&self.control)?)
        })
    }

    fn draw_until(&self, ended: &mpsc::Receiver<()>) {
        let (bar, mut stage) = (ProgressBar::no_length(), "");
        while ended.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
            let progress = self.control.progress();
            if std::mem::replace(&mut stage, progress.stage) != progress.stage {
                let template = if progress.total.is_some() {
                    "{msg:9} {wide_bar} {percent:>3}% {eta:>4} left"
                } else {
                    "{msg:9} {bytes} at {bytes_per_sec}"
                };
                bar.set_style(ProgressStyle::with_template(template).expect("a valid template"));
                bar.reset();
                bar.set_length(progress.total.unwrap_or(0));
                bar.set_message(stage);
            }
            bar.set_position(progress.done);
        }
        bar.finish_and_clear();
    }

    /// Prints a result on stdout as the flags ask, and each of `failed_checks` on stderr.
    pub fn conclude(&self, result: &impl Summary, failed_checks: &[String]) -> Outcome {
        self.conclude_on(io::stdout(), result, failed_checks)
    }

    /// As [`conclude`](Self::conclude), for a command whose stdout is taken by data.
    pub fn conclude_on(&self, out: impl Write, result: &impl Summary, failed_checks: &[String]) -> Outcome {
        if self.json {
            check_printed(quote::write_json(out, result))?;
        } else if !self.quiet {
            let text = if self.verbose { format!("{result:#}") } else { format!("{result}{}", result.closing()) };
            print(out, &quote::lines(&text))?;
        }
        if self.quiet {
            print(io::stderr(), &labelled("warning: ", result.warnings()))?;
        }
        print(io::stderr(), &labelled("", failed_checks))?;
        Ok(if failed_checks.is_empty() { Verdict::Yes } else { Verdict::No })
    }
}

pub fn print(mut out: impl Write, text: &str) -> Result<(), Trouble> {
    check_printed(out.write_all(text.as_bytes()).and_then(|()| out.flush()))
}

/// A reader that stops early, such as `head`, has all of a report that it wanted.
fn check_printed(result: io::Result<()>) -> Result<(), Trouble> {
    match result {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Trouble { message: format!("cannot write the report: {cause}"), hint: None })
        }
        _ => Ok(()),
    }
}
