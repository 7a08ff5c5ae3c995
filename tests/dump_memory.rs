//! What `estimate` says of dumps that real servers saved, beside what real servers need for them.

mod support;

use serde_json::Value;
use std::collections::BTreeMap;
use std::sync::Mutex;
use support::{Build, Command, LATER, Random, Server, Workspace, builds, has_field_ttls, nearest_build, replay, words};

/// What an idle server's own memory differs by between starts, with a margin.
const SLACK: f64 = 15_000.0;

fn saved(build: &'static Build, settings: &[&str], lines: impl IntoIterator<Item = String>) -> Workspace {
    let (workspace, mut server) = (Workspace::new(), Server::start(build, settings));
    replay(&mut server, &lines.into_iter().map(|line| words(&line)).collect::<Vec<Command>>());
    server.save_to(&workspace.path("in.rdb"));
    workspace
}

fn measured(build: &'static Build, workspace: &Workspace, dump: &str) -> f64 {
    static EMPTY: Mutex<BTreeMap<&str, f64>> = Mutex::new(BTreeMap::new());
    let used = |dump| {
        let mut server = Server::for_measuring(build, workspace, dump, std::iter::empty());
        server.settle(build, false);
        server.used_memory()
    };
    used(dump) - *EMPTY.lock().unwrap().entry(&build.name).or_insert_with(|| used("absent"))
}

fn estimated(build: &Build, workspace: &Workspace, options: &[&str]) -> Value {
    workspace.json(&[&["estimate", "in.rdb", "--allocator", build.allocator], options].concat())
}

fn used(part: &Value, build: &Build) -> f64 {
    part["memory"][build.target]["used_bytes"].as_f64().unwrap()
}

/// What `build` needs for the dump once that is converted for it.
fn measured_converted(build: &'static Build, workspace: &Workspace, options: &[&str]) -> f64 {
    let convert = ["build", "in.rdb", "-o", "out.rdb", "--force", "--target", build.target];
    workspace.run(&[&convert, options].concat()).success();
    measured(build, workspace, "out.rdb")
}

#[track_caller]
fn assert_close(what: &str, build: &Build, predicted: f64, measured: f64, share: f64) {
    let figures = format!("{what} on {}: predicted {predicted}, measured {measured}", build.name);
    println!("{figures}, {:+.2}%", 100.0 * (predicted / measured - 1.0));
    assert!((predicted - measured).abs() <= share * measured + SLACK, "{figures}");
}

/// Keys of every core type, as a service might have them.
fn mixed() -> Vec<String> {
    let (mut random, mut lines) = (Random::new(7), Vec::new());
    for n in 0..9000 {
        lines.push(format!("SET session:{:024x} {} PXAT {LATER}", n * 0x9e37_79b9_7f4a, random.word(24 + n % 57)));
        lines.push(format!("SET counter:{n} {}", 7usize.pow(n as u32 % 15) as i64 * [1, 1, -1][n % 3]));
    }
    for n in 0..1500 {
        let mut some = |count: usize, entry: &mut dyn FnMut(&mut Random, usize) -> String| {
            Vec::from_iter((0..count).map(|index| entry(&mut random, index))).join(" ")
        };
        lines.extend([
            format!("SET page:{n} {}", "tag,".repeat(30 + n % 400)),
            format!("SETBIT days:{n} {} 1", n * 7),
            format!("PFADD visitors:{n} {}", some(1 + n % 40, &mut |random, _| random.word(6))),
            format!("HSET user:{n} age {} {}", n % 90, some(3, &mut |random, at| format!("f{at} {}", random.word(12)))),
            format!("SADD tags:{n} {}", some(3 + n % 17, &mut |random, at| random.word(4 + at % 5))),
            format!("SADD friends:{n} {}", some(5 + n % 60, &mut |_, at| (n * at * 31).to_string())),
            format!("ZADD recent:{n} {}", some(5 + n % 20, &mut |random, at| format!("{at}.5 {}", random.word(10)))),
            format!("RPUSH inbox:{n} {}", some(3 + n % 25, &mut |random, _| random.word(16))),
        ]);
        if n < 4 {
            let count = 1500 + 700 * n;
            lines.extend([
                format!("HSET index:{n} {}", some(count, &mut |random, at| format!("f{at} {}", random.word(24)))),
                format!("SADD seen:{n} {}", some(count, &mut |random, _| random.word(20))),
                format!("ZADD board:{n} {}", some(count, &mut |_, at| format!("{at}.25 player:{at}"))),
                format!("RPUSH queue:{n} {}", some(count, &mut |random, at| format!("job:{at}:{}", random.word(20)))),
            ]);
        }
    }
    lines
}

#[test]
fn a_mixed_dump_is_priced_for_every_server_and_by_prefix() {
    let own = nearest_build("redis-7.4");
    let workspace = saved(own, &[], mixed());
    for build in builds() {
        let report = estimated(build, &workspace, &[]);
        assert_close("all keys", build, used(&report, build), measured_converted(build, &workspace, &[]), 0.005);
        let prefixes = report["prefixes"].as_array().unwrap();
        assert_eq!(prefixes.iter().map(|prefix| used(prefix, build)).sum::<f64>(), used(&report, build));
    }

    let report = estimated(own, &workspace, &["--threads", "3"]);
    assert_close("the dump itself", own, used(&report, own), measured(own, &workspace, "in.rdb"), 0.005);
    assert_eq!(report, estimated(own, &workspace, &["--threads", "1"]));
    let prefixes = report["prefixes"].as_array().unwrap();
    assert!(prefixes.is_sorted_by(|a, b| used(a, own) >= used(b, own)));
    assert_eq!((prefixes.len(), &report["keys_without_ttl"]), (14, &(9000 + 8 * 1500 + 16).into()));
    for (pattern, keys, lasting) in [("session:*", 9000, 0), ("page:*", 1500, 1500), ("board:*", 4, 4)] {
        let prefix = prefixes.iter().find(|prefix| prefix["prefix"] == pattern).unwrap();
        assert_eq!((&prefix["keys"], &prefix["keys_without_ttl"]), (&keys.into(), &lasting.into()));
        let alone = measured_converted(own, &workspace, &["--match", pattern]);
        assert_close(pattern, own, used(&estimated(own, &workspace, &["--match", pattern]), own), alone, 0.01);
        // Among other keys, it has its share of a table that is fuller or emptier.
        assert_close(pattern, own, used(prefix, own), alone, 0.05);
    }
}

#[test]
fn each_database_has_its_own_tables() {
    // Just past a doubling, so that one keyspace of them all would be far smaller.
    let database = |db| [format!("SELECT {db}")].into_iter().chain((0..4100).map(move |n| format!("SET k:{n} {db}")));
    let lines = [0, 2, 9].into_iter().flat_map(database).chain([format!("PEXPIREAT k:1 {LATER}")]);
    let workspace = saved(nearest_build("redis-6.2"), &[], lines);
    for build in builds() {
        let report = estimated(build, &workspace, &[]);
        assert_close("3 databases", build, used(&report, build), measured_converted(build, &workspace, &[]), 0.01);
        let databases = report["databases"].as_array().unwrap();
        let counts = databases.iter().map(|it| ["db", "keys", "keys_without_ttl"].map(|name| it[name].clone()));
        assert_eq!(Vec::from_iter(counts), [[0, 4100, 4100], [2, 4100, 4100], [9, 4100, 4099]]);
        assert_eq!(databases.iter().map(|database| used(database, build)).sum::<f64>(), used(&report, build));
    }
}

#[test]
fn field_ttls_are_priced_where_a_server_has_them() {
    // Hashes, their fields, the length of a value, and the milliseconds over which two thirds of the fields expire.
    for (hashes, fields, len, span) in
        [(3000, 4, 8, 1000), (100, 90, 150, 100_000), (8, 1500, 20, 1), (8, 1500, 20, 1 << 30)]
    {
        let (mut random, mut lines) = (Random::new(3), Vec::new());
        for (hash, field) in (0..hashes).flat_map(|hash| (0..fields).map(move |field| (hash, field))) {
            let time = LATER + hash * 7919 + (hash * fields + field) * 0x9e37_79b9 % span;
            lines.push(format!("HSET h:{hash} f{hash}-{field} {}", random.word(len + field as usize % 9)));
            lines.extend((field % 3 > 0).then(|| format!("HPEXPIREAT h:{hash} {time} FIELDS 1 f{hash}-{field}")));
        }
        let workspace = saved(nearest_build("redis-7.4"), &[], lines);
        for build in builds().iter().filter(|build| has_field_ttls(build.target) || fields == 4) {
            let drop: &[&str] = if has_field_ttls(build.target) { &[] } else { &["--drop", "field-ttls"] };
            let [predicted, real] =
                [used(&estimated(build, &workspace, &[]), build), measured_converted(build, &workspace, drop)];
            assert_close(&format!("{fields} fields over {span} ms"), build, predicted, real, 0.01);
        }
    }
}

#[test]
fn stream_groups_and_empty_streams_are_priced() {
    let mut busy =
        Vec::from_iter((0..8000).map(|n| format!("XADD events {}-{} n {n}", 1_900_000_000_000u64 + n / 2 * 37, n % 2)));
    for group in ["audit", "billing"] {
        busy.push(format!("XGROUP CREATE events {group} 0"));
        busy.extend((0..600).map(|n| format!("XREADGROUP GROUP {group} worker-{} COUNT 9 STREAMS events >", n % 150)));
    }
    let idle = (0..2000).flat_map(|n| {
        [format!("XGROUP CREATE idle:{n} readers $ MKSTREAM"), format!("XGROUP CREATECONSUMER idle:{n} readers r{n}")]
    });
    for (what, lines) in [("pending messages", busy), ("empty streams", idle.collect())] {
        let workspace = saved(nearest_build("redis-7.4"), &[], lines);
        for build in builds() {
            let predicted = used(&estimated(build, &workspace, &[]), build);
            assert_close(what, build, predicted, measured_converted(build, &workspace, &[]), 0.01);
        }
    }
}

#[test]
fn keys_that_were_saved_packed_stay_so_until_they_are_converted() {
    let long = "x".repeat(80);
    let lines = (0..1500).flat_map(|n| {
        let many = String::from_iter((0..if n < 2 { 600 } else { 3 }).map(|field| format!(" f{n}-{field} 1")));
        [format!("HSET h:{n} bio {long}{many}"), format!("ZADD z:{n} 1 a{n} 2 {long}{n}")]
    });
    let lines = Vec::from_iter(lines);
    let settings =
        ["--hash-max-ziplist-value", "99", "--zset-max-ziplist-value", "99", "--hash-max-ziplist-entries", "999"];
    for build in builds() {
        let workspace = saved(build, &settings, lines.clone());
        let report = estimated(build, &workspace, &[]);
        assert_close("as saved", build, used(&report, build), measured(build, &workspace, "in.rdb"), 0.01);
        let converted = workspace.json(&["build", "in.rdb", "-o", "out.rdb", "--allocator", build.allocator]);
        assert_close("converted", build, used(&converted, build), measured(build, &workspace, "out.rdb"), 0.02);

        let message = report["advice"][0]["message"].as_str().unwrap();
        assert!(message.contains("3,000 keys") && message.contains("-entries of at least 601, not 512"), "{message}");
        workspace
            .write("own.conf", String::from_iter(settings.chunks(2).map(|it| format!("{} {}\n", &it[0][2..], it[1]))));
        assert_eq!(estimated(build, &workspace, &["--server-config", "own.conf"])["advice"], serde_json::json!([]));
    }
}
