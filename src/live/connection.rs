//! One connection, and the questions that are put to a server on it.

use super::endpoint::Endpoint;
use crate::base::control::Control;
use crate::base::error::{Error, Result};
use redis::{FromRedisValue, InfoDict, RedisError, RedisResult, ServerError, ToRedisArgs, Value};
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// The codes of errors that pass by themselves.
const PASSING: [&str; 5] = ["TRYAGAIN", "CLUSTERDOWN", "LOADING", "BUSY", "MASTERDOWN"];
/// How long to sleep at a time, when waiting for a server or for the job to be cancelled.
const POLL: Duration = Duration::from_millis(50);
const PROBE_PATIENCE: Duration = Duration::from_secs(2);

/// What every connection of a job shares.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    pub control: &'a Control,
    pub retries: u32,
    pub timeout: Duration,
    /// Whether it matters what became of earlier connections.
    pub writes: bool,
}

impl Rules<'_> {
    /// The error for a server that cannot be reached or entered, or that never became ready.
    pub fn failure(&self, endpoint: &Endpoint, cause: &RedisError) -> Error {
        if let Err(cancelled) = self.control.check() {
            cancelled
        } else if is_never_ready(cause) {
            Error::server(format!("{endpoint} kept answering {}", endpoint.quote(cause)))
                .with_hint("wait until the server is ready, or raise --timeout")
        } else {
            endpoint.failure(cause)
        }
    }
}

/// Whether the server has not run a command, but may later. `EXEC` wraps such an error in its own.
pub fn is_passing(error: &ServerError) -> bool {
    let wrapped = error.details().filter(|_| error.code() == "EXECABORT").and_then(|text| text.split_once(": "));
    PASSING.contains(&wrapped.and_then(|(_, reason)| reason.split(' ').next()).unwrap_or(error.code()))
}

/// Whether a question failed because the server was not ready within the timeout.
pub fn is_never_ready(cause: &RedisError) -> bool {
    std::error::Error::source(cause).and_then(|source| source.downcast_ref()).is_some_and(is_passing)
}

/// Sleeps, unless the job is cancelled.
pub fn pause(length: Duration, control: &Control) -> Result<()> {
    let end = Instant::now() + length;
    while let Some(left) = end.checked_duration_since(Instant::now()) {
        control.check()?;
        std::thread::sleep(left.min(POLL));
    }
    Ok(())
}

/// Whether a server has a command and lets the user run it, as far as it says at once: one whose writes are paused
/// does not answer. The command is queued in a transaction that is discarded, but does run if `MULTI` is refused.
pub fn allows(endpoint: &Endpoint, rules: Rules<'_>, words: &[&str]) -> bool {
    let rules = Rules { timeout: rules.timeout.min(PROBE_PATIENCE), ..rules };
    let replies = Connection::open(endpoint, rules).and_then(|mut to| to.ask_each(&[&["MULTI"], words, &["DISCARD"]]));
    let Ok([_, Value::ServerError(error), _]) = replies.as_deref() else { return true };
    // Other refusals are about the key or about memory.
    !error.details().unwrap_or_default().to_uppercase().contains(words[0])
}

/// A reply to `HELLO`, which no ACL can take away. Empty from a proxy that lacks the command.
#[derive(Default)]
pub struct Hello(HashMap<String, Value>);

impl Hello {
    pub fn get(&self, name: &str) -> Option<String> {
        redis::from_redis_value_ref(self.0.get(name)?).ok()
    }
}

pub struct Connection<'a> {
    pub stream: redis::Connection,
    /// What the server said when the connection was made.
    pub greeting: Hello,
    database: u32,
    rules: Rules<'a>,
}

impl<'a> Connection<'a> {
    /// Connects and logs in, and selects the endpoint's database unless the server is a Sentinel.
    pub fn open(endpoint: &Endpoint, rules: Rules<'a>) -> RedisResult<Self> {
        Self::open_at(endpoint, rules).or_else(|cause| match endpoint.by_hostname(&cause) {
            Some(named) => Self::open_at(&named, rules),
            None => Err(cause),
        })
    }

    fn open_at(endpoint: &Endpoint, rules: Rules<'a>) -> RedisResult<Self> {
        let mut connection =
            Self { stream: endpoint.connect(rules.timeout)?, greeting: Hello::default(), database: 0, rules };
        connection.greeting = connection.hello()?;
        if !connection.is_in_mode("sentinel") {
            connection.select(endpoint.database)?;
        }
        Ok(connection)
    }

    /// Fails if the server has no such database, or the user may not select it.
    pub fn select(&mut self, database: u32) -> RedisResult<()> {
        if database != self.database {
            self.ask_each(&[("SELECT", database)])?.remove(0).extract_error()?;
            self.database = database;
        }
        Ok(())
    }

    /// The same, and says whether it could.
    pub fn try_select(&mut self, database: u32) -> RedisResult<bool> {
        let is_selected = self.ask::<Value>(("SELECT", database))?.is_some();
        self.database = if is_selected { database } else { self.database };
        Ok(is_selected)
    }

    /// Whether the server's mode is `standalone`, `cluster` or `sentinel`.
    pub fn is_in_mode(&self, mode: &str) -> bool {
        self.greeting.get("mode").as_deref() == Some(mode)
    }

    pub fn hello(&mut self) -> RedisResult<Hello> {
        Ok(Hello(self.ask(("HELLO", 2))?.unwrap_or_default()))
    }

    /// The reply to one command, or `None` if the server refuses it, as an ACL or a managed service may.
    pub fn ask<T: FromRedisValue>(&mut self, words: impl ToRedisArgs) -> RedisResult<Option<T>> {
        Ok(match self.ask_each(&[words])?.remove(0) {
            Value::ServerError(_) => None,
            reply => T::from_redis_value(reply).ok(),
        })
    }

    /// The replies to several commands, among them any refusals. While one is an error that passes, all
    /// are sent again, until the timeout.
    pub fn ask_each(&mut self, commands: &[impl ToRedisArgs]) -> RedisResult<Vec<Value>> {
        let bytes: Vec<u8> =
            commands.iter().flat_map(|words| redis::Cmd::new().arg(words).get_packed_command()).collect();
        let started = Instant::now();
        loop {
            self.stream.send_packed_command(&bytes)?;
            let replies = commands.iter().map(|_| self.stream.recv_response()).collect::<RedisResult<Vec<_>>>()?;
            let obstacle = replies.iter().find_map(|reply| match reply {
                Value::ServerError(error) if is_passing(error) || matches!(error.code(), "NOAUTH" | "DENIED") => {
                    Some(error)
                }
                _ => None,
            });
            match obstacle {
                None => return Ok(replies),
                Some(error) if is_passing(error) && self.wait(started) => {}
                Some(error) => return Err(error.clone().into()),
            }
        }
    }

    /// `INFO`, once its figures mean something: a server that is still reading its data answers it too.
    pub fn info(&mut self) -> RedisResult<Option<InfoDict>> {
        let started = Instant::now();
        loop {
            let info = self.ask::<InfoDict>("INFO")?;
            if info.as_ref().and_then(|info| info.get("loading")) != Some(1) {
                return Ok(info);
            } else if !self.wait(started) {
                return Err(redis::parse_redis_value(b"-LOADING it is still reading its data\r\n")?
                    .extract_error()
                    .expect_err("that is an error reply"));
            }
        }
    }

    /// Sleeps a little, and says whether to ask again.
    fn wait(&self, started: Instant) -> bool {
        started.elapsed() < self.rules.timeout && pause(POLL, self.rules.control).is_ok()
    }
}
