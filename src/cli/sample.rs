use crate::console::{Console, Outcome, Trouble, Verdict};
use rdbforge::{Count, Sample, TableSample};
use std::io::{self, Write};

/// Write seeded test data to standard output
#[derive(clap::Args)]
#[command(
    before_help = "Example:\n  rdbforge sample --columns 'id=seq,mail=email,age=int:18-90' --records 100k |\n    rdbforge estimate - -l 'HSET user:{id} {*}' --project 50M"
)]
pub struct Args {
    /// The input of a reference job
    #[arg(required_unless_present = "columns", conflicts_with = "columns")]
    kind: Option<Kind>,
    /// Write CSV with a header and these columns. The kinds are seq, seq:1000, int:18-90, decimal:0.00-99.99, text:5-20,
    /// hex:32, uuid, email, time and choice:free|pro
    #[arg(long, value_name = "NAME=KIND,...", conflicts_with = "appids")]
    columns: Option<String>,
    /// How many records, such as 1000, 100M or 1e9
    #[arg(long, value_name = "N")]
    records: Count,
    /// How many different appids [default: 1]
    #[arg(long, value_name = "K")]
    appids: Option<Count>,
    /// The same seed gives the same data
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
        let (mut out, records, seed) = (Stdout { closed: false }, self.records.0, self.seed);
        let appids = match (self.kind, self.appids) {
            (Some(Kind::AppidMd5), appids) => Some(appids.map_or(1, |count| count.0)),
            (_, None) => None,
            (_, Some(_)) => {
                return Err(Trouble {
                    message: "md5 samples have no appids".into(),
                    hint: Some("use `sample appid-md5`".into()),
                });
            }
        };
        let written = match self.columns {
            Some(columns) => TableSample { columns: columns.parse()?, records, seed }.write(&mut out, &console.control),
            None => Sample { records, appids, seed }.write(&mut out, &console.control),
        };
        match written {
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
