use crate::console::{Console, Outcome, Trouble, Verdict};
use rdbforge::{Count, Sample};
use std::io::{self, Write};

/// Write seeded test data to standard output
#[derive(clap::Args)]
#[command(before_help = "Example:\n  rdbforge sample appid-md5 --records 100M > ids.txt")]
pub struct Args {
    kind: Kind,
    /// How many lines, such as 1000, 100M or 1e9
    #[arg(long, value_name = "N")]
    records: Count,
    /// How many different appids [default: 1]
    #[arg(long, value_name = "K")]
    appids: Option<Count>,
    /// Different seeds share no digest
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    /// A six-digit appid, a space and an MD5
    AppidMd5,
    /// An MD5 alone
    Md5,
}

impl Args {
    pub fn run(self, console: &Console) -> Outcome {
        let appids = match (self.kind, self.appids) {
            (Kind::AppidMd5, appids) => Some(appids.map_or(1, |count| count.0)),
            (Kind::Md5, None) => None,
            (Kind::Md5, Some(_)) => {
                return Err(Trouble {
                    message: "md5 samples have no appids".into(),
                    hint: Some("use `sample appid-md5`".into()),
                });
            }
        };
        let mut out = Stdout { closed: false };
        match (Sample { records: self.records.0, appids, seed: self.seed }).write(&mut out, &console.control) {
            Err(error) if !out.closed => Err(error.into()),
            _ => Ok(Verdict::Yes),
        }
    }
}

/// Notes when the reader has gone: `sample ... | head` has all that it wanted.
struct Stdout {
    closed: bool,
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        io::stdout().write(bytes).inspect_err(|cause| self.closed = cause.kind() == io::ErrorKind::BrokenPipe)
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}
