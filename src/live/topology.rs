//! From `--url` to the masters behind it: a server, a Sentinel, a node of a cluster, or a server for each shard.

use super::connection::{Connection, Rules};
use super::endpoint::Endpoint;
use super::options::Options;
use super::sentinel::Sentinel;
use super::status::Status;
use crate::base::error::{Error, Result};
use crate::format::slot::slot;
use crate::shard::{Address, Sharding, SlotMap};
use redis::{RedisResult, Value, from_redis_value_ref};
use std::collections::HashMap;

pub struct Topology {
    /// One for each shard.
    pub masters: Vec<Endpoint>,
    pub sharding: Sharding,
    pub is_cluster: bool,
    pub sentinels: Vec<Sentinel>,
}

impl Topology {
    /// `sharding` is what the job asks for, which a cluster's own slots replace.
    pub fn find(seeds: Vec<Endpoint>, sharding: Sharding, options: &Options, rules: Rules<'_>) -> Result<Self> {
        let (urls, shards) = (seeds.len(), sharding.shards());
        let mut topology = Self { masters: Vec::new(), sharding, is_cluster: false, sentinels: Vec::new() };
        for mut seed in seeds {
            let (entered, mut connection) = enter(&seed, rules)?;
            if connection.is_in_mode("sentinel") {
                let name = options.sentinel_masters.get(topology.sentinels.len());
                let sentinel = Sentinel::ask(entered, &mut connection, name, rules)?;
                seed = seed.behind_sentinel(&sentinel.master, options);
                (_, connection) = enter(&seed, rules)?;
                topology.sentinels.push(sentinel);
            }
            let failure = |cause| rules.failure(&seed, &cause);
            let slots = connection.ask::<Vec<Vec<Value>>>(("CLUSTER", "SLOTS")).map_err(failure)?;
            if slots.is_some() || connection.is_in_mode("cluster") {
                if urls > 1 || matches!(topology.sharding, Sharding::ByValue(_)) {
                    return Err(Error::job("--url names a node of a cluster, which places keys by slot")
                        .with_hint("give one --url and no --shard-by"));
                }
                topology.adopt_cluster(seed, slots.as_deref())?;
                continue;
            }
            if rules.writes {
                check_is_master(&seed, Status::of(&mut connection).map_err(failure)?)?;
            }
            topology.masters.push(seed);
        }
        if options.sentinel_masters.len() > topology.sentinels.len() {
            Err(Error::job("--sentinel-master is for a --url that names a Sentinel")
                .with_hint("give one for each such URL"))
        } else if !topology.is_cluster && urls != shards {
            Err(Error::job(format!("the job has {shards} shard(s) and {urls} standalone server(s)"))
                .with_hint("with --shards N, give --url N times, in the order of the shards"))
        } else {
            Ok(topology)
        }
    }

    /// Whether `masters` is just one node of a cluster that does not show its slots.
    pub fn is_partial(&self) -> bool {
        self.is_cluster && self.sharding == Sharding::Single
    }

    /// The shard whose master owned `slot` when the job began, in a cluster that shows its slots.
    pub fn owner(&self, slot: u16) -> Option<usize> {
        let Sharding::Cluster(map) = &self.sharding else { return None };
        self.is_cluster.then(|| map.owners[usize::from(slot)].into())
    }

    /// The name of some key that the master of `shard` would hold.
    pub fn key_of(&self, shard: usize) -> String {
        let is_own = |name: &String| self.owner(slot(name.as_bytes())).is_none_or(|owner| owner == shard);
        (0u32..).map(|number| format!("rdbforge:{number}")).find(is_own).expect("each master has a slot")
    }

    fn adopt_cluster(&mut self, mut seed: Endpoint, slots: Option<&[Vec<Value>]>) -> Result<()> {
        self.is_cluster = true;
        let Some(slots) = slots else {
            (self.masters, self.sharding) = (vec![seed], Sharding::Single);
            return Ok(());
        };
        let map = slot_map(slots).map_err(|cause| {
            Error::server(format!("the cluster of {seed} cannot take every key: {cause}"))
                .with_hint("see what `redis-cli --cluster check` says")
        })?;
        let nodes = slots.iter().flatten().filter_map(Value::as_sequence);
        seed.learn_hostnames(nodes.filter_map(|node| address(node).zip(hostname(node))).collect());
        self.masters = map.masters.iter().map(|address| seed.at(address)).collect();
        self.sharding = Sharding::Cluster(map);
        Ok(())
    }
}

/// Makes the first connection to a server, and returns the endpoint that worked.
fn enter<'a>(seed: &Endpoint, rules: Rules<'a>) -> Result<(Endpoint, Connection<'a>)> {
    let cause = match Connection::open(seed, rules) {
        Ok(connection) => return Ok((seed.clone(), connection)),
        Err(cause) => cause,
    };
    let anonymous = seed.anonymous();
    if cause.kind() == redis::ErrorKind::AuthenticationFailed
        && let Ok(connection) = Connection::open(&anonymous, rules)
        && connection.is_in_mode("sentinel")
    {
        // A Sentinel often has none of its master's users.
        return Ok((anonymous, connection));
    }
    if cause.is_connection_dropped() && !cause.is_connection_refusal() && anonymous.answers_ping(rules.timeout) {
        return Connection::open(seed, rules).map(|connection| (seed.clone(), connection)).map_err(|_| {
            Error::server(format!(
                "{seed} answers PING but hangs up on other commands, as twemproxy does, so a load cannot be checked or kept whole through it"
            ))
            .with_hint("give the URL of the server behind the proxy; for several, add --shards and a --shard-by that places keys as the proxy does")
        });
    }
    Err(rules.failure(seed, &cause))
}

/// A replica may accept writes, but its master never gets them.
fn check_is_master(server: &Endpoint, status: Status) -> Result<()> {
    if !status.is_replica {
        return Ok(());
    }
    let master = status.master.map_or("another server".into(), |master| master.to_string());
    Err(Error::server(format!("{server} is a replica of {master}; nothing was sent"))
        .with_hint("give the URL of the master, or of a Sentinel"))
}

/// The replicas that a master of a cluster believes it has. This needs no `INFO`.
pub fn replicas_in_cluster(connection: &mut Connection<'_>) -> RedisResult<Vec<Address>> {
    let own_id = connection.ask::<Value>(("CLUSTER", "MYID"))?;
    let slots = connection.ask::<Vec<Vec<Value>>>(("CLUSTER", "SLOTS"))?.unwrap_or_default();
    let own_replicas = slots.iter().find_map(|entry| match &entry[..] {
        [_, _, Value::Array(master), replicas @ ..] if master.get(2) == own_id.as_ref() => Some(replicas),
        _ => None,
    });
    Ok(own_replicas.into_iter().flatten().filter_map(Value::as_sequence).filter_map(address).collect())
}

/// Reads the reply to `CLUSTER SLOTS`, which gives the hosts and ports that clients are to use.
fn slot_map(slots: &[Vec<Value>]) -> Result<SlotMap, String> {
    let range = |entry: &Vec<Value>| {
        let [Value::Int(first), Value::Int(last), Value::Array(master), ..] = &entry[..] else { return None };
        Some((u16::try_from(*first).ok()?..=u16::try_from(*last).ok()?, address(master)?))
    };
    SlotMap::of_ranges(slots.iter().map(range).collect::<Option<_>>().ok_or("a master has no address")?)
}

/// In that reply a node is its host, its port, its ID, and a map of further names.
fn address(node: &[Value]) -> Option<Address> {
    let [host, Value::Int(port), ..] = node else { return None };
    Address::new(&from_redis_value_ref::<Option<String>>(host).ok()?.unwrap_or_default(), u16::try_from(*port).ok()?)
}

fn hostname(node: &[Value]) -> Option<Address> {
    let names: HashMap<String, String> = from_redis_value_ref(node.get(3)?).ok()?;
    Address::new(names.get("hostname")?, address(node)?.port)
}
