use crate::console::{Console, Outcome};
use crate::flags::{CapacityFlags, CountedShardFlags, JobFlags};
use rdbforge::live::Options;
use rdbforge::{Count, Duration, MaxDelete};
use std::path::PathBuf;

/// Send the data to a running server or cluster
#[derive(clap::Args)]
#[command(
    before_help = "Example:\n  rdbforge load users.txt -l 'SADD users:{1|lower|last:3} {1|lower}' --ttl 2d --url redis://10.0.0.1:6379"
)]
pub struct Args {
    #[command(flatten)]
    job: JobFlags,
    #[command(flatten)]
    connection: ConnectionFlags,
    /// Swap each key whole instead of merging into it
    #[arg(long, help_heading = "Loading", conflicts_with_all = ["merge", "swap"])]
    replace: bool,
    /// Add to counters, lists, streams and appended strings that exist already, which is refused otherwise
    #[arg(long, help_heading = "Loading", group = "mode")]
    merge: bool,
    /// Make the keys that --match exactly the job's: write what differs, and delete what is gone
    #[arg(long, help_heading = "Refreshing", group = "mode")]
    sync: bool,
    /// Fill an empty database, check it, and switch it with the one whose keys all --match; for a standalone server
    #[arg(long, help_heading = "Refreshing", group = "mode")]
    swap: bool,
    /// Send only what turns this dump's data, which the server holds, into the job's
    #[arg(long, help_heading = "Refreshing", group = "mode", value_name = "DUMP")]
    since: Option<PathBuf>,
    /// Refuse, before any write, to delete more of the matching keys, or of their entries [default: 20%]
    #[arg(long, help_heading = "Refreshing", value_name = "N|P%")]
    max_delete: Option<MaxDelete>,
    /// Say what would change, and write nothing
    #[arg(long, help_heading = "Loading")]
    dry_run: bool,
    /// Load even if the estimate exceeds a server's free maxmemory, as when it already holds these keys
    #[arg(long, help_heading = "Loading")]
    no_memory_check: bool,
    #[command(flatten)]
    shards: CountedShardFlags,
    #[command(flatten)]
    capacity: CapacityFlags,
}

impl Args {
    pub fn run(self, console: &Console) -> Outcome {
        let mut job = self.job.job()?;
        if self.merge || self.sync || self.swap || self.since.is_some() {
            (job.replace, job.merge, job.sync, job.swap) = (self.replace, self.merge, self.sync, self.swap);
            job.since = self.since;
        }
        if self.replace {
            (job.replace, job.merge) = (true, false);
        }
        job.max_delete = self.max_delete.or(job.max_delete);
        self.shards.apply(&mut job);
        self.capacity.apply(&mut job);
        let options =
            Options { no_memory_check: self.no_memory_check, dry_run: self.dry_run, ..self.connection.options() };
        let loaded = console.watch(|control| rdbforge::live::load(&job, &options, control))?;
        console.conclude(&loaded, &loaded.report.failed_checks)
    }
}

/// What `load` and `verify` share. No flag takes a password, since any user of a machine can read flags.
#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct ConnectionFlags {
    /// redis://HOST:PORT, or rediss:// for TLS: a server, a Sentinel, or any node of a cluster; with --shards, once for each
    /// standalone server. The password comes from RDBFORGE_PASSWORD or REDISCLI_AUTH
    // The Python package gives URLs, which may hold a password, in the variable.
    #[arg(long = "url", value_name = "URL", env = "RDBFORGE_PYTHON_URLS", hide_env = true, value_delimiter = '\n')]
    urls: Vec<String>,
    /// The master to ask a Sentinel for, once for each --url that names one [default: its only master]
    #[arg(long = "sentinel-master", value_name = "NAME")]
    sentinel_masters: Vec<String>,
    /// The ACL user
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// The certificate authorities to trust, as PEM [default: the system's]
    #[arg(long, value_name = "FILE")]
    cacert: Option<PathBuf>,
    /// A client certificate, as PEM
    #[arg(long, value_name = "FILE")]
    cert: Option<PathBuf>,
    /// The private key of --cert, as PEM
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// The most fields, members or values a second, over all servers [default: no limit]
    #[arg(long, value_name = "N")]
    rate: Option<Count>,
    /// How often in a row to make a lost connection again [default: 5]
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// How long to wait for a reply, a moving slot, or a server that is busy or starting [default: 1m]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Duration>,
}

impl ConnectionFlags {
    pub fn options(self) -> Options {
        let Self { urls, sentinel_masters, user, cacert, cert, key, rate, retries, timeout } = self;
        let from_environment = |name| std::env::var(name).ok().filter(|password| !password.is_empty());
        let password = from_environment("RDBFORGE_PASSWORD").or_else(|| from_environment("REDISCLI_AUTH"));
        Options {
            urls,
            sentinel_masters,
            user,
            password,
            cacert,
            cert,
            key,
            rate,
            retries,
            timeout,
            ..Options::default()
        }
    }
}
