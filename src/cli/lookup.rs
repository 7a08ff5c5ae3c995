use crate::console::{Console, Outcome, Verdict, labelled, print};
use crate::flags::ShardFlags;
use rdbforge::Job;
use rdbforge::lookup::{self, Language};
use std::ffi::OsString;
use std::path::PathBuf;

/// Show the key, field, slot and query for one record, or print code that works them out
#[derive(clap::Args)]
#[command(before_help = "Examples:\n  rdbforge lookup -l 'HSET user:{id|div:100} {id|mod:100} {name}' id=4711\n  \
                         rdbforge lookup --job users.toml --code python > layout.py")]
pub struct Args {
    /// The record's columns in order; named columns as NAME=VALUE, or in the order of their first use
    #[arg(value_name = "VALUE", allow_negative_numbers = true)]
    values: Vec<OsString>,
    /// The layout that the data was built with; may be repeated
    #[arg(short = 'l', long = "layout", value_name = "LAYOUT")]
    layouts: Vec<String>,
    /// A job file to take layouts and shards from; flags override it
    #[arg(long, value_name = "FILE")]
    job: Option<PathBuf>,
    /// Use only this [[source]] of the job file, counted from 1
    #[arg(long, value_name = "N", requires = "job", conflicts_with = "layouts")]
    from_source: Option<usize>,
    /// The database that the query is for
    #[arg(long, value_name = "N", conflicts_with = "code")]
    db: Option<u32>,
    /// Print a source file that does this lookup and reads the reply, with test vectors
    #[arg(long, value_name = "LANGUAGE", ignore_case = true)]
    code: Option<Code>,
    #[command(flatten)]
    shards: ShardFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Code {
    Python,
    #[value(alias = "js")]
    Javascript,
    Java,
    #[value(alias = "golang")]
    Go,
}

impl Args {
    pub fn run(self, console: &Console) -> Outcome {
        let mut job = self.job.as_deref().map(Job::read).transpose()?.unwrap_or_default();
        if !self.layouts.is_empty() {
            (job.layouts, job.sources) = (self.layouts, Vec::new());
        }
        if let Some(number) = self.from_source {
            job = job.one_source(number)?;
        }
        job.db = self.db.or(job.db);
        self.shards.apply(&mut job);
        let values: Vec<&[u8]> = self.values.iter().map(|value| value.as_encoded_bytes()).collect();
        let language = match self.code {
            None => return console.conclude(&lookup::lookup(&job, &values)?, &[]),
            Some(Code::Python) => Language::Python,
            Some(Code::Javascript) => Language::Javascript,
            Some(Code::Java) => Language::Java,
            Some(Code::Go) => Language::Go,
        };
        let code = lookup::code(&job, language, &values)?;
        if console.json {
            return console.conclude(&code, &[]);
        }
        print(std::io::stderr(), &labelled("warning: ", &code.warnings))?;
        // The code is this command's output, not a report about it, so --quiet leaves it.
        print(std::io::stdout(), &code.code).map(|()| Verdict::Yes)
    }
}
