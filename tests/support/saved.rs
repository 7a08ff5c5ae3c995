//! Dumps that real servers saved, and reading back all that a server holds.

use super::{Command, Random, Server, command, keys, replay};
use redis::Value;
use std::path::Path;

/// In the year 2100, in milliseconds.
pub const LATER: u64 = 4_102_444_800_000;

/// The words of `line`, as one command.
pub fn words(line: &str) -> Command {
    line.split(' ').map(Vec::from).collect()
}

pub fn has_field_ttls(target: &str) -> bool {
    target >= "redis-7.4"
}

impl Server {
    /// Runs each line as a command.
    pub fn run(&mut self, lines: &[&str]) {
        replay(self, &Vec::from_iter(lines.iter().map(|line| words(line))));
    }

    /// Saves a dump, and copies it to `path`.
    pub fn save_to(&mut self, path: &Path) {
        self.query::<()>("SAVE");
        let [dir, name] =
            ["dir", "dbfilename"].map(|setting| self.query::<(String, String)>(("CONFIG", "GET", setting)).1);
        std::fs::copy(Path::new(&dir).join(name), path).unwrap();
    }
}

/// Every type that all servers have, in each of its encodings, with awkward values, in the databases 0 and 3.
pub fn every_saved_type() -> Vec<Command> {
    let mut random = Random::new(15);
    let mut commands = Vec::from(
        [
            "SET small 1",
            "SET negative -70000",
            "SET wide 9223372036854775807",
            "SET padded 007",
            "SET 12345 an-integer-name",
            "SETBIT bits 5000 1",
            "PFADD visitors a b c",
            "SADD narrow 1 -2 3",
            "SADD widened 1 2 5000000000",
            "SREM widened 5000000000",
            "SADD names ann bob 3",
            "HSET user name ann age 41 debt -4097 big 2147483648",
            "ZADD scores inf top -inf bottom 0.1 tenth 3 three 1e300 7",
            "RPUSH short a 1 -300 70000",
            "XADD emptied 1-1 a b",
            "XDEL emptied 1-1",
            "XGROUP CREATE unused readers $ MKSTREAM",
        ]
        .map(words),
    );
    let repeated = |len| "ab".repeat(len)[..len].to_owned();
    commands.push(command(&[&"SET", &repeated(300), &repeated(100_000)]));
    commands.push(command(&[&"SET", b"\xff\0binary", b"\x80\r\n\0"]));
    commands.push(command(&[&"SET", &"", &""]));
    for len in [64, 9_000, 16_377, 16_378, 16_379, 70_000] {
        let text = random.word(len);
        commands.push(command(&[&"RPUSH", &"long", &text, &"between"]));
        commands.push(command(&[&"HSET", &format!("long:{len}"), &"text", &text, &"same", &repeated(len)]));
        commands.push(command(&[&"XADD", &"long:stream", &format!("{len}-0"), &"text", &text]));
    }
    for n in 0..1500 {
        let word = random.word(1 + n % 40);
        for line in [
            format!("HSET hash f{n} {word}"),
            format!("SADD set {word} {n}"),
            format!("SADD integers {}", n * 7919),
            format!("ZADD zset {} {word}{n}", n as f64 / 7.0),
            format!("RPUSH list {word} {n}"),
            format!(
                "XADD events {}-{} kind {} {}",
                1000 + n / 3,
                n % 3,
                n % 5,
                if n % 50 == 0 { "odd x" } else { "by y" }
            ),
        ] {
            commands.push(words(&line));
        }
    }
    let rest = [
        "XDEL events 1001-0 1200-1",
        "XGROUP CREATE events billing 0",
        "XGROUP CREATE events audit $",
        "XGROUP CREATECONSUMER events audit idle",
        "XREADGROUP GROUP billing ann COUNT 5 STREAMS events >",
        "XREADGROUP GROUP billing bob COUNT 4 STREAMS events >",
        "XACK events billing 1000-1",
        "XCLAIM events billing bob 0 1000-2",
        &format!("PEXPIREAT user {LATER}"),
        &format!("PEXPIREAT events {}", LATER + 1),
        "SELECT 3",
        &format!("SET small elsewhere PXAT {}", LATER + 2),
        "SADD only-here x",
        "SELECT 0",
    ];
    commands.extend(rest.map(words));
    commands
}

/// A packed hash and a large one, in which some fields expire.
pub fn field_ttls() -> Vec<Command> {
    let mut commands = vec![words("HSET cart a 1 b two c 3"), words(&format!("HPEXPIREAT cart {LATER} FIELDS 1 b"))];
    for n in 0..600 {
        commands.push(words(&format!("HSET leases f{n} v{n}")));
        commands.extend((n % 3 > 0).then(|| words(&format!("HPEXPIREAT leases {} FIELDS 1 f{n}", LATER - n))));
    }
    commands
}

/// Each key's value, expiries and groups as its own commands read them, in the databases 0 and 3.
/// Only what every server keeps is included, and the TTLs of fields if `with_field_ttls`.
pub fn read_back(server: &mut Server, with_field_ttls: bool) -> Vec<String> {
    let mut lines = Vec::new();
    for db in [3, 0] {
        server.query::<()>(("SELECT", db));
        for key in keys(server) {
            let parts = read_key(server, &key, with_field_ttls);
            lines.extend(parts.into_iter().map(|part| format!("{db} {} {part}", key.escape_ascii())));
        }
    }
    lines
}

fn read_key(server: &mut Server, key: &[u8], with_field_ttls: bool) -> Vec<String> {
    // To the minute, since Redis 6.2 tells only the time that is left.
    let ttl: i64 = server.query(("PTTL", key));
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    let mut parts = vec![format!("ends {}", if ttl < 0 { ttl } else { (now + ttl + 30_000) / 60_000 })];
    let mut add = |part: &dyn std::fmt::Debug| parts.push(format!("{part:?}"));
    match &server.query::<String>(("TYPE", key))[..] {
        "string" => add(&server.query::<Vec<u8>>(("GET", key))),
        "list" => {
            add(&server.query::<Value>(("LRANGE", key, 0, -1)));
            // This reads the list from its end.
            add(&server.query::<Value>(("LPOS", key, "between", "RANK", -1, "COUNT", 0)));
        }
        "set" => {
            let members: std::collections::BTreeSet<Vec<u8>> = server.query(("SMEMBERS", key));
            add(&(server.query::<Value>(("SMISMEMBER", key, &members)), members));
        }
        "zset" => add(&server.query::<Vec<(Vec<u8>, f64)>>(("ZRANGE", key, 0, -1, "WITHSCORES"))),
        "hash" => {
            let fields: std::collections::BTreeMap<Vec<u8>, Vec<u8>> = server.query(("HGETALL", key));
            add(&fields);
            if with_field_ttls {
                add(&server.query::<Value>((
                    "HPEXPIRETIME",
                    key,
                    "FIELDS",
                    fields.len(),
                    Vec::from_iter(fields.keys()),
                )));
            }
        }
        "stream" => {
            add(&server.query::<Value>(("XRANGE", key, "-", "+")));
            add(&server.query::<Value>(("XREVRANGE", key, "+", "-")));
            type Map = std::collections::BTreeMap<String, Value>;
            let info: Map = server.query(("XINFO", "STREAM", key));
            add(&(&info["length"], &info["last-generated-id"]));
            for group in server.query::<Vec<Map>>(("XINFO", "GROUPS", key)) {
                let name: String = redis::from_redis_value_ref(&group["name"]).unwrap();
                let pending: Vec<(String, String, u64, u64)> = server.query(("XPENDING", key, &name, "-", "+", 100));
                let consumers: Vec<Map> = server.query(("XINFO", "CONSUMERS", key, &name));
                add(&(name, &group["last-delivered-id"], Vec::from_iter(consumers.iter().map(|it| &it["name"]))));
                add(&Vec::from_iter(pending.into_iter().map(|(id, owner, _idle, deliveries)| (id, owner, deliveries))));
            }
        }
        other => panic!("no test reads a {other}"),
    }
    parts
}

#[track_caller]
pub fn assert_same_lines(found: &[String], expected: &[String], what: &str) {
    let cut = |line: Option<&String>| line.map(|line| line.chars().take(300).collect::<String>());
    if let Some(at) = (0..found.len().max(expected.len())).find(|&at| found.get(at) != expected.get(at)) {
        panic!("{what}: {:?} instead of {:?}", cut(found.get(at)), cut(expected.get(at)));
    }
}
