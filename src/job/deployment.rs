//! The servers that a job is for: their release and settings, their shards, and the database.

use super::options::Job;
use crate::base::error::{Error, Result};
use crate::shard::{self, MAX_SHARDS, Sharding, SlotMap};
use crate::target::{Config, Server};
use redis::IntoConnectionInfo;

/// How many databases a server has unless its configuration says otherwise.
const DEFAULT_DATABASES: u64 = 16;

pub struct Deployment {
    pub server: Server,
    pub sharding: Sharding,
    /// The database that files select.
    pub db: Option<u32>,
    /// The masters, if they are to boot as a cluster from the output.
    pub new_cluster: Vec<String>,
}

impl Deployment {
    /// As the job describes it.
    pub fn of(job: &Job) -> Result<Self> {
        let (server, sharding) =
            (Server::new(job.target, job.allocator, job.server_config.as_deref())?, sharding(job)?);
        let db = database(job, &server.config, matches!(sharding, Sharding::Cluster(_)))?;
        Ok(Self { server, sharding, db, new_cluster: job.new_cluster.clone() })
    }

    pub fn check_has_database(&self, db: u32) -> Result<()> {
        check_has_database(&self.server.config, db)
    }

    /// For servers that are known in another way, as by asking them.
    pub fn known(server: Server, sharding: Sharding, db: Option<u32>) -> Self {
        Self { server, sharding, db, new_cluster: Vec::new() }
    }
}

pub fn sharding(job: &Job) -> Result<Sharding> {
    let options = [
        ("--shards", job.shards.is_some()),
        ("--cluster-nodes", job.cluster_nodes.is_some()),
        ("--new-cluster", !job.new_cluster.is_empty()),
    ];
    if let [(first, _), (second, _), ..] = options.iter().filter(|(_, given)| *given).collect::<Vec<_>>()[..] {
        return Err(Error::job(format!("{first} and {second} both set the shards")).with_hint("give one of them"));
    }
    match (counted_shards(job)?, &job.cluster_nodes) {
        (_, Some(path)) => shard::read_nodes(path).map(Sharding::Cluster),
        _ if !job.new_cluster.is_empty() => shard::new_cluster(&job.new_cluster).map(Sharding::Cluster),
        (counted, None) => Ok(counted),
    }
}

/// By `shards` and `shard_by` alone, which is all that a running server cannot say itself.
pub fn counted_shards(job: &Job) -> Result<Sharding> {
    match (job.shards, &job.shard_by) {
        (Some(count), _) if !(1..=MAX_SHARDS).contains(&count) => {
            Err(Error::job(format!("--shards {count} is not between 1 and {MAX_SHARDS}")))
        }
        (Some(count), Some(_)) => Ok(Sharding::ByValue(count)),
        (Some(count), None) => Ok(Sharding::Cluster(SlotMap::even(count))),
        (None, Some(_)) => Err(Error::job("--shard-by does not say how many standalone servers there are")
            .with_hint("add --shards N; a cluster places keys by slot, and takes no --shard-by")),
        (None, None) => Ok(Sharding::Single),
    }
}

/// The database that `--db` or `url` names. They must agree.
pub fn agreed_database(db: Option<u32>, url: Option<&str>) -> Result<Option<u32>> {
    match (db, url.and_then(in_url)) {
        (Some(db), Some(in_url)) if db != in_url => {
            Err(Error::job(format!("--db is {db}, and the URL names database {in_url}")).with_hint("give one of them"))
        }
        (db, in_url) => Ok(db.or(in_url)),
    }
}

/// The database for a job that is written down, and so loses its URL.
pub fn named_database(job: &Job) -> Option<u32> {
    job.db.or_else(|| in_url(job.url.as_deref()?))
}

fn in_url(url: &str) -> Option<u32> {
    let url = redis::parse_redis_url(url.trim())?;
    let is_named = if url.scheme().ends_with("unix") {
        url.query_pairs().any(|(name, _)| name == "db")
    } else {
        !url.path().trim_matches('/').is_empty()
    };
    u32::try_from(url.into_connection_info().ok()?.redis_settings().db()).ok().filter(|_| is_named)
}

/// The database of the job's output. It has to exist: a server that lacks it does not start from a dump,
/// and puts the keys of a file of commands in database 0.
fn database(job: &Job, config: &Config, is_cluster: bool) -> Result<Option<u32>> {
    match agreed_database(job.db, job.url.as_deref())? {
        Some(db @ 1..) if is_cluster || config.cluster_enabled => {
            Err(Error::job(format!("the job is for database {db}, and the output for a cluster goes to database 0"))
                .with_hint("name no database; for standalone servers, add --shard-by to --shards"))
        }
        Some(db) if job.output.is_some() => check_has_database(config, db).map(|()| Some(db)),
        db => Ok(db),
    }
}

fn check_has_database(config: &Config, db: u32) -> Result<()> {
    let databases = config.databases.unwrap_or(DEFAULT_DATABASES);
    if u64::from(db) < databases {
        return Ok(());
    }
    Err(Error::job(format!("the job is for database {db}, and the server has {databases}, numbered from 0"))
        .with_hint("if it has more, give its configuration with --server-config"))
}
