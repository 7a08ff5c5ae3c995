//! Where a server is and how to get in. No text that leaves this file holds the password.

use super::options::Options;
use super::tls;
use crate::base::error::{Error, Result};
use crate::job::deployment::agreed_database;
use crate::shard::Address;
use redis::{ConnectionAddr, ConnectionInfo, IntoConnectionInfo, RedisConnectionInfo, RedisError, RedisResult};
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Prints as `HOST:PORT`, or the path of a socket.
#[derive(Clone)]
pub struct Endpoint {
    info: ConnectionInfo,
    pub database: u32,
    /// For the nodes of a cluster that give their IP address, the names that they announce besides.
    hostnames: Arc<HashMap<Address, Address>>,
}

impl Endpoint {
    /// `db` is the job's database, if it names one.
    pub fn new(url: &str, db: Option<u32>, options: &Options) -> Result<Self> {
        let info = parse(url.trim()).ok_or_else(|| {
            Error::job("--url is not the URL of a server (it is not shown, as it may hold a password)").with_hint(
                "write redis://HOST:PORT, rediss://HOST:PORT for TLS, or unix:///PATH\n\
                 put the password in RDBFORGE_PASSWORD, where it needs no percent-encoding",
            )
        })?;
        check_parameters(url.trim())?;
        let given = info.redis_settings();
        let user = given.username().or(options.user.as_deref());
        let password = given.password().or(options.password.as_deref());
        let (login, tcp) = (login(user, password), info.tcp_settings().clone().set_nodelay(true));
        Ok(Self {
            info: tls::with_certificates(info.set_redis_settings(login).set_tcp_settings(tcp), options)?,
            database: agreed_database(db, Some(url))?.unwrap_or(0),
            hostnames: Arc::default(),
        })
    }

    /// Another node of the same cluster. One that gives no host shares this one's.
    pub fn at(&self, address: &Address) -> Self {
        let mut addr = self.info.addr().clone();
        if let ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } = &mut addr {
            *port = address.port;
            if !address.host.is_empty() {
                host.clone_from(&address.host);
            }
        } else if !address.host.is_empty() {
            addr = ConnectionAddr::Tcp(address.host.clone(), address.port);
        }
        Self { info: self.info.clone().set_addr(addr), ..self.clone() }
    }

    /// The master that this Sentinel names. The URL's password is the Sentinel's, so any other comes first.
    pub fn behind_sentinel(&self, master: &Address, options: &Options) -> Self {
        let own = self.info.redis_settings();
        let password = options.password.as_deref().or(own.password());
        self.at(master).logging_in(options.user.as_deref().or(own.username()), password)
    }

    pub fn anonymous(&self) -> Self {
        self.logging_in(None, None)
    }

    fn logging_in(&self, user: Option<&str>, password: Option<&str>) -> Self {
        Self { info: self.info.clone().set_redis_settings(login(user, password)), ..self.clone() }
    }

    pub fn learn_hostnames(&mut self, hostnames: HashMap<Address, Address>) {
        self.hostnames = Arc::new(hostnames);
    }

    /// The same node by its announced name, if `cause` is that its certificate lacks its IP address.
    pub fn by_hostname(&self, cause: &RedisError) -> Option<Self> {
        let named = self.hostnames.get(&self.address()?).filter(|_| tls::is_for_another_host(cause))?;
        Some(self.at(named))
    }

    /// `None` for a socket.
    fn address(&self) -> Option<Address> {
        let (ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. }) = self.info.addr() else {
            return None;
        };
        Some(Address { host: host.clone(), port: *port })
    }

    /// Where a key of the job's database `db` goes. A job that names none has its keys in 0.
    pub fn database_for(&self, db: u32) -> u32 {
        if db == 0 { self.database } else { db }
    }

    pub fn is_same_server(&self, other: &Self) -> bool {
        self.info.addr() == other.info.addr()
    }

    /// Connects and logs in.
    pub fn connect(&self, timeout: Duration) -> RedisResult<redis::Connection> {
        let client = redis::Client::open(self.info.clone())?;
        let connection = client.get_connection_with_timeout(timeout.min(CONNECT_TIMEOUT))?;
        connection.set_read_timeout(Some(timeout))?;
        connection.set_write_timeout(Some(timeout))?;
        Ok(connection)
    }

    /// Whether there is any reply, even a refusal.
    pub fn answers_ping(&self, timeout: Duration) -> bool {
        let ping = redis::cmd("PING").get_packed_command();
        self.connect(timeout).and_then(|mut to| to.send_packed_command(&ping).and_then(|()| to.recv_response())).is_ok()
    }

    /// What a server or the network said, as text that is safe to print.
    pub fn quote(&self, said: &dyn fmt::Display) -> String {
        let said = said.to_string();
        let password = self.info.redis_settings().password().filter(|password| !password.is_empty());
        password.map_or(said.clone(), |password| said.replace(password, "***")).replace(char::is_control, " ")
    }

    /// The error for a server that cannot be reached or entered.
    pub fn failure(&self, cause: &RedisError) -> Error {
        const LOG_IN: &str = "put the password in RDBFORGE_PASSWORD, and name an ACL user with --user; \
                              a lone word before the @ of a URL is the user";
        if cause.is_timeout() {
            return Error::server(format!("{self} did not answer in time"))
                .with_hint("check that it can be reached and is not blocked or paused, or raise --timeout");
        }
        let is_login = cause.kind() == redis::ErrorKind::AuthenticationFailed;
        let (said, hint) = match (tls::explain(cause), cause.code()) {
            (Some(explained), _) => explained,
            // A server repeats the arguments of a command that it does not know, perhaps cut short.
            (_, Some("ERR")) if is_login => {
                ("it refuses AUTH".into(), "check that it takes a password, and has not reached its maxclients")
            }
            (_, Some("NOAUTH")) => ("it wants a password".into(), LOG_IN),
            _ if is_login => (cause.to_string(), LOG_IN),
            (_, Some(_)) if self.database != 0 => {
                (cause.to_string(), "check that it has the job's database; a cluster has only database 0")
            }
            _ if matches!(self.info.addr(), ConnectionAddr::TcpTls { .. }) => (
                cause.to_string(),
                "check that it runs there with TLS, and give --cert and --key if it wants a client certificate",
            ),
            _ => (cause.to_string(), "check that it runs there, and start --url with rediss:// if it uses TLS"),
        };
        Error::server(format!("cannot talk to {self}: {}", self.quote(&said))).with_hint(hint)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.address() {
            Some(address) => address.fmt(f),
            None => self.info.addr().to_string().escape_debug().fmt(f),
        }
    }
}

fn login(user: Option<&str>, password: Option<&str>) -> RedisConnectionInfo {
    let settings = RedisConnectionInfo::default().set_skip_set_lib_name();
    if user.is_none() && password.is_none() {
        return settings;
    }
    settings.set_username(user.unwrap_or("default")).set_password(password.unwrap_or_default())
}

/// Fails if `url` has something after a `?` that would be ignored.
fn check_parameters(url: &str) -> Result<()> {
    let Some(parts) = redis::parse_redis_url(url) else { return Ok(()) };
    let known: &[_] = if parts.scheme().contains("unix") { &["protocol", "db", "user", "pass"] } else { &["protocol"] };
    if parts.query_pairs().all(|(name, _)| known.contains(&&*name)) {
        return Ok(());
    }
    Err(Error::job("--url has an unknown parameter after its ? (it is not shown, as it may be a password)")
        .with_hint("take it out; put a password in RDBFORGE_PASSWORD, and use --user and --db"))
}

fn parse(url: &str) -> Option<ConnectionInfo> {
    let parts = redis::parse_redis_url(url)?;
    // In redis://user:12/34@host the parser takes the start of the password for a port.
    let after_host = [Some(parts.path()), parts.query(), parts.fragment()];
    if parts.has_host() && after_host.iter().flatten().any(|part| part.contains('@')) {
        return None;
    }
    let info = parts.into_connection_info().ok()?;
    let is_insecure = matches!(info.addr(), ConnectionAddr::TcpTls { insecure: true, .. });
    (!is_insecure && u32::try_from(info.redis_settings().db()).is_ok()).then_some(info)
}
