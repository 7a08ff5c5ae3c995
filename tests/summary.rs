//! The short report that a command prints by default.

mod support;

use rdbforge::Size;
use support::Workspace;

const USERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/users.csv");
const JOB: [&str; 5] = [USERS, "-l", "HSET user:{id} {*}", "-l", "SADD country:{country} {id}"];

/// The text of a command that succeeds, with its wrapped lines joined.
fn said(work: &Workspace, args: &[&str]) -> String {
    Vec::from_iter(work.run(args).success().text().split_whitespace()).join(" ")
}

#[test]
fn a_summary_is_short_and_leads_with_a_server_that_loads_the_output() {
    let work = Workspace::new();
    let build = [&["build", "-o", "dump.rdb", "--force"], &JOB[..]].concat();
    let (text, report) = (work.run(&build).success().text(), work.json(&build));
    assert!(text.lines().count() <= 16, "{text}");
    let used = |target: &str| Size(report["memory"][target]["used_bytes"].as_u64().unwrap());
    assert!(used("redis-6.2") > used("redis-7.0"));
    let text = said(&work, &build);
    for expected in [
        "Read as CSV",
        &format!("Memory {} on redis-7.0,", used("redis-7.0")),
        &format!("valkey-9.1 {} redis-6.2* {} * only with --target", used("valkey-9.1"), used("redis-6.2")),
        "cp dump.rdb DIR/dump.rdb",
        "rdbforge verify",
    ] {
        assert!(text.contains(expected), "{expected:?} is not in: {text}");
    }

    let verbose = [&build[..], &["--verbose"]].concat();
    let whole = said(&work, &verbose);
    assert!(whole.contains("provision redis-7.0") && whole.contains("Where it goes on redis-7.0"), "{whole}");
    assert_eq!(work.json(&verbose), report);
    // Commands load anywhere.
    let commands = said(&work, &[&["estimate", "--format", "resp"], &JOB[..]].concat());
    assert!(commands.contains(" on redis-6.2,") && !commands.contains('*'), "{commands}");
}

#[test]
fn many_shards_make_it_no_longer() {
    let work = Workspace::new();
    for format in ["rdb", "resp"] {
        let build = [&["build", "-o", format, "--format", format, "--shards", "40"], &JOB[..]].concat();
        let text = work.run(&build).success().text();
        assert!(text.lines().count() <= 22 && text.contains("The fullest is shard"), "{text}");
        assert!(text.contains("shard-0/") && text.contains("the other 39"), "{text}");
    }
}

#[test]
fn advice_is_only_what_can_help() {
    let work = Workspace::new();
    work.write("many.txt", (0..30_001).map(|n| format!("3 m{n}\n")).collect::<String>());
    work.write("long.txt", format!("3 {}\n", "x".repeat(1_100_000)));
    work.write("small.conf", "maxmemory 1mb\n");
    for (job, helps, cannot_help) in [
        (&["many.txt", "-l", "SADD s{1} {2}"][..], "`rdbforge plan` finds", "Compress"),
        (&["many.txt", "-l", "ZADD s{1} 1 {2}"], "over more keys", "rdbforge plan"),
        (&["many.txt", "-l", "RPUSH s{1} {2}", "-l", "SET k{2} 1"], "over more keys", "plan` finds"),
        (&["long.txt", "-l", "SET s{1} {2}"], "in parts", "over more keys"),
        (&["long.txt", "-l", "SET s{1} {2}", "--server-config", "small.conf"], "Raise maxmemory", "add shards"),
        (&["many.txt", "-l", "SET {2} 1", "--server-config", "small.conf"], "add shards", "one key alone"),
        (&["many.txt", "-l", "SET {1}:{2} 1", "--shards", "3", "--shard-by", "{1}"], "--shard-by", "hash tag"),
    ] {
        let text = said(&work, &[&["estimate"], job].concat());
        assert!(text.contains(helps) && !text.contains(cannot_help), "{job:?}: {text}");
    }
}

#[test]
fn a_dump_is_led_by_its_prefixes_and_judged_on_its_own_server() {
    let work = Workspace::new();
    work.sample("ids.txt", &["md5", "--records", "300"]);
    let layouts: Vec<_> =
        ('a'..='j').zip(1..).map(|(name, n)| format!("SET {name}x:{{1}} {}", "{1}".repeat(n * n))).collect();
    let mut build = vec![
        "build",
        "ids.txt",
        "-o",
        "dump.rdb",
        "-l",
        "EXPIRE jx:{1} 9999",
        "-l",
        "SADD sets:{1} a",
        "--target=redis-7.2",
    ];
    build.splice(2..2, layouts.iter().flat_map(|layout| ["-l", layout]));
    work.run(&build).success();
    let report = work.json(&["estimate", "dump.rdb"]);
    let own = report["dumps"][0]["target"].as_str().unwrap();
    let used = |target: &str| report["memory"][target]["used_bytes"].as_u64().unwrap();

    let text = work.run(&["estimate", "dump.rdb"]).success().text();
    assert!(text.lines().count() <= 20 && text.starts_with("3,300 keys (3,000 without a TTL)"), "{text}");
    let text = said(&work, &["estimate", "dump.rdb"]);
    let own_memory = format!("Memory {} on {own},", Size(used(own)));
    let other = format!("valkey-9.1 {} -", Size(used("valkey-9.1")));
    let places = ["jx:* string 300 0", "ix:* string 300 300", "(5 more) 1,500", "key is \"jx:", &own_memory, &other];
    let places = places.map(|expected| text.find(expected).unwrap_or_else(|| panic!("{expected:?} is not in: {text}")));
    assert!(places.is_sorted() && said(&work, &["estimate", "dump.rdb", "-v"]).contains("ax:*"), "{text}");

    assert!(rdbforge::Target::all().any(|target| used(target.name()) > used(own)));
    for (budget, status) in [(used(own), 0), (used(own) - 1, 1)] {
        work.run(&["estimate", "dump.rdb", "--budget", &budget.to_string()]).exits(status, &[]);
    }
}
