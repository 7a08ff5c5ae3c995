//! `load --swap`: filling a spare database, and switching it with the one that serves.
//!
//! While a swap has the spare database, that holds a *marker*: a key that says which connection owns it, and
//! whether the switch has been made. It keeps two swaps apart, settles a `SWAPDB` whose reply was lost, and lets
//! the next swap clear up after one that was killed.

use crate::base::control::Control;
use crate::base::error::{Error, Result, excerpt};
use crate::job::dumps::KeyFilter;
use crate::live::connection::Connection;
use crate::live::deployment::LiveDeployment;
use crate::live::link::Link;
use crate::live::{scan, watch};
use crate::report::counted;
use redis::{FromRedisValue, RedisResult, ToRedisArgs, Value};

/// The most databases that are looked at.
const MOST_DATABASES: u32 = 1024;
/// Follows the owner in the marker, once the spare database holds the old data.
const SWITCHED: &str = " switched";
/// In the names of the marker and of large keys that are being built.
const OWN_MARK: &[u8] = b"rdbforge:";

pub struct Swap<'a> {
    /// It is not cancelled with the job, as it has to clear up after that.
    link: Link<'a>,
    filter: &'a KeyFilter,
    /// The database that serves.
    live: u32,
    marker: String,
    /// The id of the link's first connection.
    owner: String,
    /// The databases that were empty, the highest last.
    empty: Vec<u32>,
}

impl<'a> Swap<'a> {
    /// Fails if the servers cannot swap at all. This needs no input.
    pub fn check_servers(deployment: &LiveDeployment<'_>) -> Result<()> {
        if deployment.topology.masters.len() > 1 || deployment.topology.is_cluster {
            return Err(Error::job("--swap is for one standalone server: a cluster has no SWAPDB, and shards cannot all switch at once").with_hint(
                "use --sync, or dated keys: put the day in the layout's keys, as in pw:2031-03-17:{id}, and load them with --ttl 2d\n\
                 once `rdbforge verify` passes, `SET pw:current 2031-03-17`; readers get that key first, and the old day expires",
            ));
        }
        if deployment.facts[0].has_transactions && deployment.allows(&["SWAPDB", "0", "0"]) {
            return Ok(());
        }
        Err(Error::server(format!(
            "{} refuses SWAPDB, MULTI or EXEC, which --swap needs",
            deployment.topology.masters[0]
        ))
        .with_hint("allow the user +swapdb and +@transaction, or use --sync"))
    }

    /// Fails if the database holds other keys, or none is free. `steady` is never cancelled. Unless this `is_dry`,
    /// it first empties what a swap that was killed has left.
    pub fn prepare(
        deployment: &LiveDeployment<'a>,
        filter: &'a KeyFilter,
        steady: &'a Control,
        is_dry: bool,
    ) -> Result<Self> {
        let [db] = deployment.databases()[..] else {
            return Err(Error::job("--swap switches one database, and the job has keys in several")
                .with_hint("take one at a time with --from-db, or use --sync"));
        };
        let mut link = deployment.routers().next().expect("one master").links.remove(0);
        let live = link.endpoint.database_for(db);
        scan::each_page(&mut link, live, None, |link, names| {
            match names.iter().find(|name| !filter.takes(name)) {
            Some(name) => Err(Error::server(format!(
                "database {live} of {} holds the key {}, which is outside --match and which a swap would take away; nothing was sent",
                link.endpoint,
                excerpt(name)
            ))
            .with_hint("use --sync, which leaves other keys alone, or give the job a database of its own with --db")),
            None => Ok(()),
        }
        })?;
        (link.rules.control, link.rules.writes) = (steady, false);
        // It starts as the job's keys do, so that an ACL which allows them allows it.
        let prefix = filter.matching[0].split(['*', '?', '[', '\\']).next().unwrap_or_default();
        let mut swap = Self {
            link,
            filter,
            live,
            marker: format!("{prefix}rdbforge:swap"),
            owner: String::new(),
            empty: Vec::new(),
        };
        swap.owner = swap.ask::<u64>(live, ("CLIENT", "ID"))?.to_string();
        swap.find_empty(is_dry).map(|()| swap)
    }

    fn find_empty(&mut self, is_dry: bool) -> Result<()> {
        let (mut cleared, live, marker) = (Vec::new(), self.live, self.marker.clone());
        for db in (0..MOST_DATABASES).filter(|&db| db != live) {
            if !self.link.with(|connection| connection.try_select(db))? {
                break;
            }
            if self.ask::<u64>(db, "DBSIZE")? == 0 {
                self.empty.push(db);
            } else if let Some(owner) = self.link.with(|to| to.select(db).and_then(|()| read_marker(to, &marker)))?
                && self
                    .link
                    .with(|to| to.ask::<String>(("CLIENT", "LIST", "ID", owner.trim_end_matches(SWITCHED))))?
                    .is_some_and(|list| list.is_empty())
            {
                if !is_dry {
                    self.clear(db, owner.ends_with(SWITCHED))?;
                }
                cleared.push(db);
            }
        }
        // These are taken last, in case their owner has only lost its connection.
        self.empty.splice(0..0, cleared);
        if self.empty.is_empty() { Err(self.none_is_free()) } else { Ok(()) }
    }

    fn none_is_free(&self) -> Error {
        Error::server(format!("{} has no empty database for --swap to fill; nothing was sent", self.link.endpoint))
            .with_hint("empty one, raise `databases` in its configuration, or use --sync")
    }

    /// The reply to a command that may be repeated.
    fn ask<T: FromRedisValue>(&mut self, db: u32, words: impl ToRedisArgs) -> Result<T> {
        ask(&mut self.link, db, words)
    }

    /// Marks an empty database as this swap's, and returns it. [`finish`](Self::finish) must follow.
    pub fn claim(&mut self) -> Result<u32> {
        let (marker, owner) = (self.marker.clone(), self.owner.clone());
        while let Some(db) = self.empty.pop() {
            self.ask::<Value>(db, ("SET", &marker, &owner, "NX"))?;
            if self.ask::<Option<String>>(db, ("GET", &marker))?.as_ref() == Some(&owner) {
                if self.ask::<u64>(db, "DBSIZE")? == 1 {
                    return Ok(db);
                }
                self.ask::<Value>(db, ("UNLINK", &marker))?;
            }
        }
        Err(self.none_is_free())
    }

    /// Switches the databases, if `spare` holds no more than the job's `keys`.
    pub fn switch(&mut self, spare: u32, keys: u64) -> Result<()> {
        let (marker, switched) = (self.marker.clone(), format!("{}{SWITCHED}", self.owner));
        if let others @ 1.. = self.ask::<u64>(spare, "DBSIZE")?.saturating_sub(keys + 1) {
            return Err(Error::server(format!(
                "another client has put {} in the spare database {spare}",
                counted(others, "key")
            )));
        }
        let (live, to) = (self.live.to_string(), spare.to_string());
        let transaction: [&[&str]; 5] =
            [&["MULTI"], &["UNLINK", &marker], &["SWAPDB", &live, &to], &["SET", &marker, &switched], &["EXEC"]];
        // Of this and an earlier try that is still on its way, WATCH lets only one through.
        let replies = self.link.with(|connection| {
            connection.select(spare)?;
            let mut replies = connection.ask_each(&[("WATCH", &marker)])?;
            if replies == [Value::Okay] && read_marker(connection, &marker)?.as_ref() == Some(&self.owner) {
                replies = connection.ask_each(&transaction)?;
            }
            Ok(replies)
        })?;
        if let Err(cause) = Value::Array(replies).extract_error() {
            return Err(refusal(&self.link, &cause));
        }
        if self.ask::<Option<String>>(spare, ("GET", &marker))? == Some(switched) {
            return Ok(());
        }
        Err(Error::server(format!("another client has emptied or taken the spare database {spare}")))
    }

    /// Empties `spare`, whatever the `outcome` of filling and switching it, and says in an error which data serves.
    /// `sent` keys were sent to it. Returns whether the replicas have confirmed the switch.
    pub fn finish(mut self, spare: u32, sent: u64, outcome: Result<()>) -> Result<bool> {
        let marker = self.marker.clone();
        let state = self.ask::<Option<String>>(spare, ("GET", &marker));
        let is_switched =
            outcome.is_ok() || state.as_ref().is_ok_and(|state| *state == Some(format!("{}{SWITCHED}", self.owner)));
        let is_known = state.is_ok();
        let cleared = state.and_then(|state| match state {
            Some(other) if other.trim_end_matches(SWITCHED) != self.owner => Ok(()),
            // A job that was interrupted has only seconds.
            _ if !is_switched
                && self.ask::<u64>(spare, "DBSIZE")? <= sent + 1
                && self.ask::<()>(spare, ("FLUSHDB", "ASYNC")).is_ok() =>
            {
                Ok(())
            }
            _ => self.clear(spare, is_switched),
        });
        let later = format!("the next --swap empties database {spare}, and so does FLUSHDB");
        match (outcome, cleared) {
            (_, Ok(())) if is_switched => {
                self.link.answered();
                watch::check_replicas(&mut self.link)
            }
            (_, Err(error)) if is_switched => Err(error
                .amend(|message| format!("{message}; the new data serves, and database {spare} still holds the old"))
                .and_hint(&later)),
            (Err(error), Ok(())) => Err(error.amend(|message| {
                format!(
                    "{message}\n  the old data still serves, and the job's keys have been removed from database {spare}"
                )
            })),
            (Err(error), Err(_)) if is_known => {
                Err(error.amend(|message| format!("{message}\n  the old data still serves")).and_hint(&later))
            }
            (Err(error), Err(_)) => Err(error
                .amend(|message| {
                    format!("{message}\n  the old data still serves, unless `rdbforge verify` finds the new")
                })
                .and_hint(&later)),
            (Ok(()), _) => unreachable!("it has been switched"),
        }
    }

    /// Removes the keys that match from `db`, and the marker last. Any others were written during the swap by
    /// another client: once `db` `has_served`, they go back to where that client looks for them.
    fn clear(&mut self, db: u32, has_served: bool) -> Result<()> {
        let Self { link, filter, live, marker, .. } = self;
        scan::each_page(link, db, None, |link, mut names| {
            names.retain(|name| name != marker.as_bytes());
            let is_own = |name: &Vec<u8>| filter.takes(name) || memchr::memmem::find(name, OWN_MARK).is_some();
            let (mut gone, others): (Vec<_>, Vec<_>) = names.into_iter().partition(is_own);
            for name in others.into_iter().filter(|_| has_served) {
                // It stays only if the client has written it again since.
                ask::<Value>(link, db, ("MOVE", &name, *live))?;
                gone.push(name);
            }
            if gone.is_empty() { Ok(()) } else { ask::<Value>(link, db, ("UNLINK", gone)).map(drop) }
        })?;
        ask::<Value>(link, db, ("UNLINK", &*marker)).map(drop)
    }
}

fn read_marker(connection: &mut Connection<'_>, marker: &str) -> RedisResult<Option<String>> {
    Ok(connection.ask::<Option<String>>(("GET", marker))?.flatten())
}

fn ask<T: FromRedisValue>(link: &mut Link<'_>, db: u32, words: impl ToRedisArgs) -> Result<T> {
    let reply = link.with(|connection| connection.select(db).and_then(|()| connection.ask_each(&[&words])))?.remove(0);
    reply.extract_error().and_then(|reply| Ok(T::from_redis_value(reply)?)).map_err(|cause| refusal(link, &cause))
}

fn refusal(link: &Link<'_>, cause: &redis::RedisError) -> Error {
    Error::server(format!("{} refused a command of --swap: {}", link.endpoint, link.endpoint.quote(cause)))
}
