//! A job, resolved against the servers that it is for.

use super::connection::{Connection, Rules, allows};
use super::endpoint::Endpoint;
use super::facts::ServerFacts;
use super::link::Link;
use super::options::Options;
use super::outcome::ServerMemory;
use super::router::Router;
use super::topology::Topology;
use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::base::units::Moment;
use crate::job::{self, Checks, Job, Output, OutputFormat};
use crate::measure::Meter;
use crate::pipeline::{Dataset, Setup};
use crate::report::{MemoryReport, Report, Usage};
use crate::target::{Server, Target};
use redis::InfoDict;

pub struct LiveDeployment<'a> {
    /// Its server is the first master, except in what the job says about the server.
    pub setup: Setup,
    pub topology: Topology,
    /// One for each master.
    pub facts: Vec<ServerFacts>,
    /// Each master as it is, whatever the job says.
    pub servers: Vec<Server>,
    /// What the servers did not let us check.
    pub unchecked: Vec<String>,
    rules: Rules<'a>,
}

impl<'a> LiveDeployment<'a> {
    /// Connects before any work. `writes` is whether the job is a load, whose estimate is then for the way in
    /// which the servers take its keys.
    pub fn find(
        job: &Job,
        mut output: Output,
        checks: Checks,
        options: &Options,
        control: &'a Control,
        writes: bool,
    ) -> Result<Self> {
        let (seeds, sharding) = (seeds(job, options)?, job::deployment::counted_shards(job)?);
        let mut stated = Server::new(job.target, job.allocator, job.server_config.as_deref())?;
        let rules = Rules { control, retries: options.retries(), timeout: options.timeout(), writes };
        let topology = Topology::find(seeds, sharding, options, rules)?;
        let survey = |(shard, master): (usize, &Endpoint)| {
            let facts = Connection::open(master, rules).and_then(|mut connection| ServerFacts::of(&mut connection));
            let mut facts = facts.map_err(|cause| rules.failure(master, &cause))?;
            // No server takes an empty payload, should it run this after all.
            facts.takes_restore = writes
                && facts.target.is_some()
                && allows(master, rules, &["RESTORE", &topology.key_of(shard), "0", ""]);
            Ok(facts)
        };
        let facts = topology.masters.iter().enumerate().map(survey).collect::<Result<Vec<_>>>()?;

        stated.config.cluster_enabled = topology.is_cluster;
        // The servers are asked for each database that the job turns out to need.
        stated.config.databases = Some(u64::MAX);
        let servers: Vec<_> = facts.iter().map(|facts| facts.server(&stated)).collect();
        let server = Server {
            saved_by: None,
            target: job.target.or(servers[0].target),
            allocator: job.allocator.unwrap_or(servers[0].allocator),
            config: if job.server_config.is_some() { stated.config } else { servers[0].config.clone() },
        };
        if writes {
            let restores = facts.iter().all(|facts| facts.takes_restore);
            output.format = if restores { OutputFormat::Restore } else { OutputFormat::Resp };
        }
        let found = job::Deployment::known(server, topology.sharding.clone(), named_database(job, options)?);
        let setup = Setup::with_parts(job, found, output, checks, control)?;

        let mut unchecked = Vec::new();
        if job.server_config.is_none() && !facts.iter().all(|facts| facts.shows_settings) {
            unchecked.push("the server's thresholds, as CONFIG GET is refused; the estimate assumes the defaults, and --server-config can give others".into());
        }
        if topology.is_partial() {
            unchecked.push("the memory of each master, as CLUSTER SLOTS is refused".into());
        }
        Ok(Self { setup, topology, facts, servers, unchecked, rules })
    }

    /// Reads all of the job's input, and fails if the servers have no place for some of it, or `format` no way there.
    pub fn read(&self, format: OutputFormat) -> Result<(Dataset<'_>, Meter<'_>)> {
        let mut meter = Meter::new(&self.setup)?;
        let mut dataset = meter.ingest(&mut *self.setup.open()?)?;
        dataset.check_held(format)?;
        for mut router in self.routers() {
            for db in self.databases().into_iter().filter(|&db| db > 0) {
                if !router.links[0].with(|connection| connection.try_select(db))? {
                    let master = router.master();
                    return Err(Error::server(format!(
                        "the job has keys in database {db}, which {master} lacks or refuses"
                    ))
                    .with_hint(format!("take one database at a time, as in --from-db {db} --db 0")));
                }
            }
        }
        Ok((dataset, meter))
    }

    /// Those that the job's keys name, once its input has been read.
    pub fn databases(&self) -> Vec<u32> {
        let of_dumps = self.setup.inventory().map(|inventory| Vec::from_iter(inventory.databases.iter().copied()));
        of_dumps.filter(|all| !all.is_empty()).unwrap_or_else(|| vec![self.setup.deployment.db.unwrap_or(0)])
    }

    /// Whether no master says that it would refuse this command, which names no key.
    pub fn allows(&self, words: &[&str]) -> bool {
        self.topology.masters.iter().all(|master| allows(master, self.rules, words))
    }

    /// Two rounds of [`routers`](Self::routers), so that a master has requests while replies are being compared.
    pub fn readers(&self) -> impl Iterator<Item = Router<'a>> {
        self.routers().chain(self.routers())
    }

    /// One for each shard, not yet connected.
    pub fn routers(&self) -> impl Iterator<Item = Router<'a>> {
        self.topology.masters.iter().map(|master| Router::new(master.clone(), self.rules))
    }

    /// Fails if a Sentinel that was followed names another master now.
    pub fn check_sentinels(&self) -> Result<()> {
        self.topology.sentinels.iter().try_for_each(|sentinel| sentinel.check_unchanged(self.rules))
    }

    /// The present, by the servers' clock.
    pub fn now(&self) -> Moment {
        Moment(Moment::now().0.saturating_add_signed(self.facts[0].clock_ahead))
    }

    /// What the master of `shard` needs by `report`, beside what it uses now.
    pub fn memory(&self, shard: usize, link: &mut Link<'_>, report: &Report) -> Result<ServerMemory> {
        let info = link.with(Connection::info)?.filter(|_| !self.topology.is_partial());
        let field = |name| info.as_ref().and_then(|info| info.get::<u64>(name));
        let one_copy = |figure: fn(&Usage) -> u64| {
            let on_target = |(target, all): (&Target, &MemoryReport)| {
                let own = report.shards.get(shard).map_or(&all.usage, |shard| &shard.memory[target]);
                let input = report.input_memory.get(target).unwrap_or(&all.usage);
                (u128::from(figure(own)) * u128::from(figure(input)) / u128::from(figure(&all.usage).max(1))) as u64
            };
            report.memory.iter().map(on_target).max().unwrap_or(0)
        };
        Ok(ServerMemory {
            address: link.endpoint.to_string(),
            keys: report.shards.get(shard).map_or(report.keys, |shard| shard.keys),
            estimated_bytes: one_copy(|usage| usage.used_bytes),
            estimated_peak_bytes: one_copy(|usage| usage.peak_bytes),
            used_before_bytes: None,
            used_bytes: field("used_memory"),
            free_bytes: info.as_ref().and_then(free_memory),
        })
    }
}

/// What is left below a server's `maxmemory`, if it has one.
pub fn free_memory(info: &InfoDict) -> Option<u64> {
    let counted = info.get::<u64>("used_memory")?.saturating_sub(info.get("mem_not_counted_for_evict").unwrap_or(0));
    info.get::<u64>("maxmemory").filter(|&max| max > 0).map(|max| max.saturating_sub(counted))
}

/// The database that `--db` or every URL names. Where URLs differ in that, each endpoint selects its own.
fn named_database(job: &Job, options: &Options) -> Result<Option<u32>> {
    let named = urls(job, options).iter().map(|url| job::deployment::agreed_database(job.db, Some(url)));
    let named = named.collect::<Result<Vec<_>>>()?;
    Ok(named[0].filter(|_| named.iter().all(|db| *db == named[0])))
}

fn urls<'a>(job: &'a Job, options: &'a Options) -> &'a [String] {
    if options.urls.is_empty() { job.url.as_slice() } else { &options.urls }
}

fn seeds(job: &Job, options: &Options) -> Result<Vec<Endpoint>> {
    let is_url = |input: &std::path::PathBuf| redis::parse_redis_url(&input.to_string_lossy()).is_some();
    let urls = urls(job, options);
    if job.all_inputs().any(is_url) {
        return Err(Error::job("one of the inputs is the URL of a server").with_hint(if urls.is_empty() {
            "put --url before it"
        } else {
            "take it out; for several shards, repeat --url"
        }));
    }
    if urls.is_empty() {
        return Err(Error::job("the job names no server").with_hint("add --url redis://HOST:PORT"));
    }
    let numbers = [("--rate", options.rate), ("--sample", options.sample)]
        .map(|(flag, count)| (flag, count.map(|count| count.0)));
    let mut numbers = numbers.into_iter().chain([("--timeout", options.timeout.map(|timeout| timeout.0))]);
    if let Some((flag, _)) = numbers.find(|(_, number)| *number == Some(0)) {
        return Err(Error::job(format!("{flag} is zero")).with_hint("give more, or leave it out"));
    }
    urls.iter().map(|url| Endpoint::new(url, job.db, options)).collect()
}
