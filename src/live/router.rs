//! Pipelining requests to one master, and on to wherever it redirects them.

use super::batch::Batch;
use super::connection::{Rules, is_passing, pause};
use super::endpoint::Endpoint;
use super::held::Place;
use super::link::Link;
use crate::base::error::{Error, Result, excerpt};
use crate::shard::Address;
use redis::{Connection, FromRedisValue, RedisResult, ServerError, ToRedisArgs, Value};
use std::collections::HashMap;
use std::time::{Duration, Instant};

const ASKING: &[u8] = b"*1\r\n$6\r\nASKING\r\n";

/// One command or one transaction. Requests that are run together may take effect in any order.
pub struct Request<'a> {
    pub bytes: &'a [u8],
    pub commands: u32,
    pub slot: u16,
    /// 0 stands for the endpoint's database.
    pub db: u32,
    /// Whether it may be sent again when its reply is lost.
    pub is_repeatable: bool,
}

/// What became of a request.
#[derive(Clone)]
pub enum Reply {
    /// No server has applied it.
    Unsent,
    /// A server may have applied it.
    Lost,
    /// The reply to its last command.
    Done(Value),
    /// The first error that any of its commands got, inside `EXEC` too.
    Refused(ServerError),
}

/// A request that is still to be sent.
#[derive(Clone, Copy)]
struct Unsent {
    index: usize,
    /// The link that an `ASK` has named.
    asked: Option<usize>,
}

pub struct Router<'a> {
    rules: Rules<'a>,
    /// The master's own link first.
    pub links: Vec<Link<'a>>,
    /// The database for every request, whichever it names.
    pub database: Option<u32>,
    /// The link that has last been asked.
    pub last_link: usize,
    /// The link for each slot that has moved away.
    moved: HashMap<u16, usize>,
    outgoing: Vec<u8>,
    /// Why a request was last put off.
    delay: String,
}

impl<'a> Router<'a> {
    pub fn new(master: Endpoint, rules: Rules<'a>) -> Self {
        Self {
            rules,
            links: vec![Link::new(master, rules)],
            database: None,
            last_link: 0,
            moved: HashMap::new(),
            outgoing: Vec::new(),
            delay: String::new(),
        }
    }

    pub fn master(&self) -> &Endpoint {
        &self.links[0].endpoint
    }

    /// The error for a reply about `key` that no server should give.
    pub fn odd_reply(&self, key: &[u8]) -> Error {
        Error::server(format!("{} gave a reply of the wrong kind about the key {}", self.master(), excerpt(key)))
    }

    /// What a reply to a read of `key` says. Fails if it is a refusal.
    pub fn value<T: FromRedisValue>(&self, key: &[u8], reply: Reply) -> Result<T> {
        match reply {
            Reply::Done(value) => T::from_redis_value(value).map_err(|_| self.odd_reply(key)),
            Reply::Refused(error) => Err(self.refusal(key, &error)),
            Reply::Unsent | Reply::Lost => unreachable!("a repeatable request is sent until it has a reply"),
        }
    }

    /// The same for a single command, which reads the key at `place`.
    pub fn ask<T: FromRedisValue>(&mut self, place: Place<'_>, words: impl ToRedisArgs) -> Result<T> {
        let (bytes, mut replies) = (&redis::Cmd::new().arg(words).get_packed_command(), Vec::new());
        self.run(&[Request { bytes, commands: 1, slot: place.slot, db: place.db, is_repeatable: true }], &mut replies)?;
        self.value(place.name, replies.remove(0))
    }

    /// The error for a command on `key` that a server refused.
    pub fn refusal(&self, key: &[u8], error: &ServerError) -> Error {
        let said = self.master().quote(&format_args!("{} {}", error.code(), error.details().unwrap_or_default()));
        let failure = Error::server(format!("{} refused the key {}: {said}", self.master(), excerpt(key)));
        match error.code() {
            "WRONGTYPE" => failure.with_hint("the key exists with another type; --replace would swap it"),
            "BUSYKEY" => failure.with_hint("nothing can be merged into a module's value; --replace would swap it"),
            "OOM" => failure.with_hint("raise maxmemory, or see whether `rdbforge plan` finds a smaller layout"),
            "NOPERM" => failure.with_hint("allow the user this command and this key"),
            "READONLY" => failure.with_hint("it has become a replica; give the URL of the new master"),
            _ => failure,
        }
    }

    /// The replies to a batch whose items are single commands that change nothing.
    pub fn read<T>(&mut self, batch: &Batch<T>) -> Result<Vec<Reply>> {
        let requests = batch.items.iter().map(|item| Request {
            bytes: &batch.bytes[item.bytes.clone()],
            commands: 1,
            slot: item.slot,
            db: item.db,
            is_repeatable: true,
        });
        let mut replies = Vec::new();
        self.run(&requests.collect::<Vec<_>>(), &mut replies).map(|()| replies)
    }

    /// Gives every request its reply. Only one that is not repeatable is left [`Reply::Lost`]. After an
    /// error, `replies` says how far each has come.
    pub fn run(&mut self, requests: &[Request<'_>], replies: &mut Vec<Reply>) -> Result<()> {
        replies.clear();
        replies.resize(requests.len(), Reply::Unsent);
        let mut pending: Vec<_> = (0..requests.len()).map(|index| Unsent { index, asked: None }).collect();
        let (mut progressed, mut wait) = (Instant::now(), Duration::ZERO);
        while !pending.is_empty() {
            self.rules.control.check()?;
            let mut by_link = vec![Vec::new(); self.links.len()];
            for &next in &pending {
                by_link[next.asked.or_else(|| self.moved.get(&requests[next.index].slot).copied()).unwrap_or(0)]
                    .push(next);
            }
            let (mut again, mut is_connected) = (Vec::new(), true);
            let db = |next: &Unsent| requests[next.index].db;
            for (link, rounds) in by_link.iter_mut().enumerate() {
                rounds.sort_by_key(db);
                for round in rounds.chunk_by(|a, b| db(a) == db(b)) {
                    // Not in the pipeline, where the requests would run in another database if this failed.
                    let database = self.database.unwrap_or(self.master().database_for(db(&round[0])));
                    self.links[link].with(|connection| connection.select(database))?;
                    is_connected &= self.exchange(link, round, requests, replies, &mut again)?;
                }
            }
            // A link bounds its own retries.
            if again.len() < pending.len() || !is_connected {
                (progressed, wait) = (Instant::now(), Duration::ZERO);
            } else if progressed.elapsed() > self.rules.timeout {
                return Err(Error::server(format!("{} kept answering {}", self.master(), self.delay))
                    .with_hint("wait until the server is ready and no slot moves, or raise --timeout"));
            } else {
                pause(wait, self.rules.control)?;
                wait = (wait * 2).clamp(Duration::from_millis(1), Duration::from_millis(250));
            }
            pending = again;
        }
        Ok(())
    }

    /// Sends `round` on one link, and adds to `again` what has to be sent once more. Returns whether the
    /// connection lasted.
    fn exchange(
        &mut self,
        link: usize,
        round: &[Unsent],
        requests: &[Request<'_>],
        replies: &mut [Reply],
        again: &mut Vec<Unsent>,
    ) -> Result<bool> {
        self.last_link = link;
        self.outgoing.clear();
        for next in round {
            self.outgoing.extend_from_slice(if next.asked.is_some() { ASKING } else { b"" });
            self.outgoing.extend_from_slice(requests[next.index].bytes);
        }
        let connection = &mut self.links[link].connection()?.stream;
        round.iter().for_each(|next| replies[next.index] = Reply::Lost);
        let (mut answered, mut not_run) = (0, Vec::new());
        let outcome = connection.send_packed_command(&self.outgoing).and_then(|()| {
            round.iter().try_for_each(|next| {
                let commands = requests[next.index].commands + u32::from(next.asked.is_some());
                replies[next.index] = match receive(connection, commands)? {
                    (_, Some(error)) if is_deferral(&error) => {
                        not_run.push((next.index, error));
                        Reply::Unsent
                    }
                    (_, Some(error)) => Reply::Refused(error),
                    (last, None) => Reply::Done(last),
                };
                answered += 1;
                Ok(())
            })
        });
        if answered > not_run.len() {
            self.links[link].answered();
        }
        for (index, error) in not_run {
            again.push(Unsent { index, asked: self.follow(link, &error)? });
        }
        let unanswered = round[answered..].iter().filter(|next| requests[next.index].is_repeatable);
        again.extend(unanswered.map(|next| Unsent { asked: None, ..*next }));
        Ok(outcome.map_err(|cause| self.links[link].lose(cause)).is_ok())
    }

    /// Notes where `MOVED` points, and returns the link that `ASK` names.
    fn follow(&mut self, from: usize, error: &ServerError) -> Result<Option<usize>> {
        let details = error.details().unwrap_or_default();
        self.delay = self.master().quote(&format_args!("{} {details}", error.code()));
        if is_passing(error) {
            return Ok(None);
        }
        let place = details.split_once(' ').and_then(|(slot, to)| Some((slot.parse().ok()?, Address::parse(to)?)));
        let (slot, address) =
            place.ok_or_else(|| Error::server(format!("cannot follow {} from {}", self.delay, self.master())))?;
        let endpoint = self.links[from].endpoint.at(&address);
        let link = self.links.iter().position(|link| link.endpoint.is_same_server(&endpoint)).unwrap_or_else(|| {
            self.links.push(Link::new(endpoint, self.rules));
            self.links.len() - 1
        });
        if error.code() == "ASK" {
            return Ok(Some(link));
        }
        self.moved.insert(slot, link);
        Ok(None)
    }
}

/// Whether the server has not run the request, and it or another will. In a transaction these errors
/// come while commands are queued, and make `EXEC` discard them all.
fn is_deferral(error: &ServerError) -> bool {
    matches!(error.code(), "MOVED" | "ASK") || is_passing(error)
}

/// The last of the next `count` replies, and the first error among them.
fn receive(connection: &mut Connection, count: u32) -> RedisResult<(Value, Option<ServerError>)> {
    let as_error = |reply: &Value| if let Value::ServerError(error) = reply { Some(error.clone()) } else { None };
    let (mut last, mut first_error) = (Value::Nil, None);
    for _ in 0..count {
        last = connection.recv_response()?;
        first_error = first_error.or_else(|| match &last {
            Value::Array(results) => results.iter().find_map(as_error),
            reply => as_error(reply),
        });
    }
    Ok((last, first_error))
}
