//! Listing the keys that the masters hold.

use super::connection::Connection;
use super::deployment::LiveDeployment;
use super::link::Link;
use crate::base::error::{Error, Result};
use crate::shard::Address;
use redis::RedisResult;

/// How much of the keyspace one `SCAN` looks at.
const PAGE: u32 = 1000;

/// Gives the names in `database` a page at a time, perhaps some of them twice. `pattern` only saves sending others.
pub fn each_page(
    link: &mut Link<'_>,
    database: u32,
    pattern: Option<&str>,
    mut each: impl FnMut(&mut Link<'_>, Vec<Vec<u8>>) -> Result<()>,
) -> Result<()> {
    let mut cursor = 0u64;
    loop {
        link.rules.control.check()?;
        let page = link.with(|connection| {
            connection.select(database)?;
            connection.ask(("SCAN", cursor, "COUNT", PAGE, pattern.map(|pattern| ("MATCH", pattern))))
        })?;
        let names;
        (cursor, names) = page.ok_or_else(|| {
            Error::server(format!("{} refuses SCAN, which --match needs to find keys", link.endpoint))
                .with_hint("allow the user +scan")
        })?;
        each(link, names)?;
        if cursor == 0 {
            return Ok(());
        }
    }
}

/// Calls `each` at least once for every key in the job's databases, with the shard that has it. In a cluster that
/// shard says nothing, since slots may move meanwhile.
pub fn each_key(
    deployment: &LiveDeployment<'_>,
    pattern: Option<&str>,
    each: impl Fn(usize, u32, &[u8]) -> Result<()> + Sync,
) -> Result<()> {
    let (workers, databases) = (&deployment.setup.resources.workers, deployment.databases());
    workers.control.begin("scanning", None);
    let mut links: Vec<_> = deployment.routers().map(|mut router| router.links.remove(0)).collect();
    let scan_all = |links: &mut [Link<'_>]| {
        workers.run(links.iter_mut().enumerate().map(Ok), &mut workers.states(|| ()), |(), (shard, link), _| {
            databases.iter().try_for_each(|&db| {
                each_page(link, link.endpoint.database_for(db), pattern, |_, names| {
                    names.iter().try_for_each(|name| each(shard, db, name))
                })
            })
        })
    };
    if !deployment.topology.is_cluster {
        return scan_all(&mut links);
    }
    let views = |links: &mut [Link<'_>]| links.iter_mut().map(|link| link.with(View::of)).collect::<Result<Vec<_>>>();
    let before = views(&mut links)?;
    scan_all(&mut links)?;
    let after = views(&mut links)?;
    let is_still = |(before, after): (&View, &View)| before.own_slots == after.own_slots && !after.is_migrating();
    let is_known = |id: &str| after.iter().any(|view| view.own_id == id);
    let newcomers: Vec<_> = after[0].other_masters.iter().filter(|(id, _)| !is_known(id)).collect();
    if newcomers.is_empty() && before.iter().zip(&after).all(is_still) {
        return Ok(());
    }
    // A key that has moved to a master that was already done stays where it is during a second scan.
    for (_, address) in newcomers {
        links.push(Link::new(links[0].endpoint.at(address), links[0].rules));
    }
    scan_all(&mut links)
}

/// What one node says in `CLUSTER NODES`.
#[derive(Default)]
struct View {
    own_id: String,
    /// With the marks of slots that are moving. `None` if it does not say.
    own_slots: Option<String>,
    /// The id and address of those that have slots.
    other_masters: Vec<(String, Address)>,
}

impl View {
    fn of(connection: &mut Connection<'_>) -> RedisResult<Self> {
        let mut view = Self::default();
        for line in connection.ask::<String>(("CLUSTER", "NODES"))?.unwrap_or_default().lines() {
            let [id, address, flags, _, _, _, _, _, slots @ ..] = &line.splitn(9, ' ').collect::<Vec<_>>()[..] else {
                continue;
            };
            if flags.contains("myself") {
                (view.own_id, view.own_slots) = ((*id).into(), Some(slots.concat()));
            } else if flags.contains("master") && !slots.is_empty() {
                let address = address.split('@').next().and_then(Address::parse);
                view.other_masters.extend(address.map(|address| ((*id).into(), address)));
            }
        }
        Ok(view)
    }

    fn is_migrating(&self) -> bool {
        self.own_slots.as_ref().is_none_or(|slots| slots.contains('['))
    }
}
