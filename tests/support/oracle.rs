//! The oracle: a second server that has run the plain commands.

use super::Server;
use redis::Value;

pub type Command = Vec<Vec<u8>>;

pub fn command(words: &[&dyn AsRef<[u8]>]) -> Command {
    words.iter().map(|word| word.as_ref().to_vec()).collect()
}

/// The reply to each command.
pub fn replay(server: &mut Server, commands: &[Command]) -> Vec<Value> {
    let mut replies = Vec::new();
    for commands in commands.chunks(1000) {
        let mut pipeline = redis::pipe();
        for words in commands {
            pipeline.add_command(redis::Cmd::new().arg(words).clone());
        }
        replies.extend(pipeline.query::<Vec<Value>>(&mut server.connection).unwrap());
    }
    replies
}

/// Every key, sorted.
pub fn keys(server: &mut Server) -> Vec<Vec<u8>> {
    let mut keys: Vec<Vec<u8>> = server.query(("KEYS", "*"));
    keys.sort();
    keys
}

/// Replays `commands` into the empty `oracle`, and requires that `ours` holds the same: by digest, by
/// each key's encoding and expiry, and by looking up every entry. The digest alone passes an unsorted
/// intset and a wrong expiry.
pub fn assert_same_data(ours: &mut Server, oracle: &mut Server, commands: &[Command]) {
    let name = &ours.build.name;
    replay(oracle, commands);
    let all_keys = keys(oracle);
    assert!(keys(ours) == all_keys, "{name}: the keys differ");

    let mut probes: Vec<_> = commands.iter().flat_map(|words| lookups(words)).collect();
    // Writing a bit leaves a string raw, and loading one makes it as compact as it can be.
    let bitmaps: std::collections::HashSet<_> =
        commands.iter().filter(|words| words[0] == b"SETBIT").map(|words| &words[1]).collect();
    probes.extend(
        all_keys.iter().filter(|key| !bitmaps.contains(key)).map(|key| command(&[&"OBJECT", &"ENCODING", key])),
    );
    let lists_and_zsets = commands.iter().filter(|words| [&b"RPUSH"[..], b"ZADD"].contains(&&words[0][..]));
    for (kind, key) in lists_and_zsets.map(|words| (&words[0], &words[1])).collect::<std::collections::BTreeSet<_>>() {
        probes.extend(match &kind[..] {
            b"RPUSH" => vec![command(&[&"LRANGE", key, &"0", &"-1"]), command(&[&"LINDEX", key, &"-1"])],
            _ => vec![
                command(&[&"ZRANGE", key, &"0", &"-1", &"WITHSCORES"]),
                command(&[&"ZRANGEBYSCORE", key, &"(-1", &"100"]),
            ],
        });
    }
    for ((probe, found), expected) in probes.iter().zip(replay(ours, &probes)).zip(replay(oracle, &probes)) {
        let shown =
            || probe.iter().map(|word| word[..word.len().min(60)].escape_ascii().to_string()).collect::<Vec<_>>();
        assert!(found == expected, "{name}: {:?} gives {found:?} instead of {expected:?}", shown());
    }

    assert!(expiries(ours, &all_keys) == expiries(oracle, &all_keys), "{name}: the expiries differ");
    assert_eq!(ours.query::<String>(("DEBUG", "DIGEST")), oracle.query::<String>(("DEBUG", "DIGEST")), "{name}");
}

/// The reads that find what `words` wrote.
fn lookups(words: &[Vec<u8>]) -> Vec<Command> {
    let (key, arguments) = (&words[1], &words[2..]);
    let each = |read: &str, skip, step| {
        arguments.iter().skip(skip).step_by(step).map(|argument| command(&[&read, key, argument])).collect()
    };
    match &words[0][..] {
        b"SET" => vec![command(&[&"GET", key])],
        b"HSET" => each("HGET", 0, 2),
        b"SADD" => each("SISMEMBER", 0, 1),
        b"ZADD" => each("ZSCORE", 1, 2),
        b"SETBIT" => each("GETBIT", 0, 2),
        _ => Vec::new(),
    }
}

/// When each key expires, to the millisecond where the server can say it. Redis 6.2 has only the time
/// left, so there it is whether the key expires.
fn expiries(server: &mut Server, keys: &[Vec<u8>]) -> Vec<i64> {
    let exact = server.build.target != "redis-6.2";
    let probes: Vec<_> = keys.iter().map(|key| command(&[if exact { &"PEXPIRETIME" } else { &"PTTL" }, key])).collect();
    let times = replay(server, &probes).into_iter().map(|reply| redis::from_redis_value::<i64>(reply).unwrap());
    times.map(|time| if exact { time } else { time.min(0) }).collect()
}
