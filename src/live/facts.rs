//! What a master is: its release, allocator and settings, as far as it will say.

use super::connection::Connection;
use crate::base::units::Moment;
use crate::target::{Allocator, Config, Server, Target};
use redis::{RedisResult, Value, from_redis_value_ref};
use std::collections::HashMap;

pub struct ServerFacts {
    pub target: Option<Target>,
    pub allocator: Option<Allocator>,
    settings: Vec<(String, String)>,
    /// Whether it answers `CONFIG GET`.
    pub shows_settings: bool,
    /// Milliseconds by which its clock is ahead of ours.
    pub clock_ahead: i64,
    pub has_transactions: bool,
    /// Whether its release is known, and it has not refused `RESTORE`. Only a job that writes asks.
    pub takes_restore: bool,
}

impl ServerFacts {
    pub fn of(connection: &mut Connection<'_>) -> RedisResult<Self> {
        let info = connection.info()?;
        let field = |name: &str| info.as_ref().and_then(|info| info.get::<String>(name));
        let clock = field("server_time_usec").and_then(|micros| micros.parse::<i64>().ok());
        let clock_ahead = clock.map_or(0, |micros| micros / 1000 - Moment::now().0 as i64);
        // With extended-redis-compatibility, Valkey calls itself Redis 7.2 everywhere else.
        let release = field("valkey_version")
            .map(|version| ("valkey".to_owned(), version))
            .or_else(|| connection.greeting.get("server").zip(connection.greeting.get("version")));

        let requests: Vec<_> = Config::memory_patterns().map(|pattern| ("CONFIG", "GET", pattern)).collect();
        let replies = connection.ask_each(&requests)?;
        let mut settings: Vec<_> =
            replies.iter().flat_map(from_redis_value_ref::<HashMap<String, String>>).flatten().collect();
        let shows_settings = !settings.is_empty();
        // A managed service refuses CONFIG, but its INFO has these two.
        for name in ["maxmemory", "maxmemory-policy"] {
            settings.extend(field(&name.replace('-', "_")).map(|value| (name.to_owned(), value)));
        }

        let malloc = connection.ask::<String>(("MEMORY", "MALLOC-STATS"))?;
        let is_refusal = |reply: &Value| matches!(reply, Value::ServerError(_));
        Ok(Self {
            target: release.and_then(|(product, version)| Target::of_release(&product, &version)),
            allocator: malloc.map(|stats| {
                if stats.contains("Quantum size: 16") { Allocator::Jemalloc16 } else { Allocator::Jemalloc }
            }),
            settings,
            shows_settings,
            clock_ahead,
            has_transactions: !connection.ask_each(&["MULTI", "EXEC"])?.iter().any(is_refusal),
            takes_restore: false,
        })
    }

    /// The master as it is. What it does not say is taken from `stated`.
    pub fn server(&self, stated: &Server) -> Server {
        let mut config = stated.config.clone();
        for (name, value) in &self.settings {
            // A value that cannot be read is as good as none.
            let _ = config.set(name, value);
        }
        let mut server = Server {
            saved_by: None,
            target: self.target.or(stated.target),
            allocator: self.allocator.unwrap_or(stated.allocator),
            config,
        };
        server.config.limits.plain_sets = !server.file_target().has_compact_sets();
        server
    }
}
