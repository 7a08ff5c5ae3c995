//! Everything that the command prints: reports on stdout, progress and errors on stderr.

use indicatif::{ProgressBar, ProgressStyle};
use rdbforge::Control;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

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
        Self { message: error.to_string(), hint: error.hint().map(str::to_owned) }
    }
}

impl Trouble {
    pub fn print(&self) {
        let hints: String =
            self.hint.iter().flat_map(|hint| hint.lines()).map(|line| format!("hint: {line}\n")).collect();
        // With stderr gone too, the exit status is all that is left to say it.
        let _ = write!(io::stderr(), "error: {}\n{hints}", self.message);
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Reporting")]
pub struct Console {
    /// Print the result as one JSON object
    #[arg(long, global = true, display_order = 900)]
    pub json: bool,
    /// Print only errors, failed checks and what --json asks for
    #[arg(short, long, global = true, display_order = 901)]
    pub quiet: bool,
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
    pub fn conclude(&self, result: &(impl Display + serde::Serialize), failed_checks: &[String]) -> Outcome {
        self.conclude_on(io::stdout(), result, failed_checks)
    }

    /// As [`conclude`](Self::conclude), for a command whose stdout is taken by data.
    pub fn conclude_on(
        &self,
        out: impl Write,
        result: &(impl Display + serde::Serialize),
        failed_checks: &[String],
    ) -> Outcome {
        if self.json {
            let json = serde_json::to_string_pretty(result).map_err(|cause| Trouble {
                message: format!("cannot write the report as JSON: {cause}"),
                hint: None,
            })?;
            print(out, &(json + "\n"))?;
        } else if !self.quiet {
            print(out, &result.to_string())?;
        }
        failed_checks.iter().try_for_each(|line| print(io::stderr(), &format!("{line}\n")))?;
        Ok(if failed_checks.is_empty() { Verdict::Yes } else { Verdict::No })
    }
}

/// A reader that stops early, such as `head`, has all of a report that it wanted.
pub fn print(mut out: impl Write, text: &str) -> Result<(), Trouble> {
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Trouble { message: format!("cannot write the report: {cause}"), hint: None })
        }
        _ => Ok(()),
    }
}
