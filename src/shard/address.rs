//! Where a server listens.

use std::fmt;

/// A host and a port. Prints as `HOST:PORT`, with an IPv6 address in brackets.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// A name or an IP address, which is safe to print. Empty for a node that has not learnt its own.
    pub host: String,
    pub port: u16,
}

impl Address {
    /// `None` if `host` holds anything that a name or an IP address cannot.
    pub fn new(host: &str, port: u16) -> Option<Self> {
        let host = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
        let is_host = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:%".contains(&byte));
        is_host.then(|| Self { host: host.to_owned(), port })
    }

    /// Reads `HOST:PORT`. Servers print an IPv6 address without brackets, so they are optional.
    pub fn parse(text: &str) -> Option<Self> {
        let (host, port) = text.rsplit_once(':')?;
        Self::new(host, port.parse().ok()?)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}
