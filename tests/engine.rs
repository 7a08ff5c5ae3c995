//! One output for every way of running a job: mapped or streamed, one thread or several, in memory or spilled.

mod support;

use support::{Server, Workspace, newest_build};

const RECORDS: usize = 300_000;

/// Builds `input` in every way, requires the same bytes each time, and returns a server that holds them.
fn build_every_way(input: &str, layouts: &[&str]) -> Server {
    let workspace = Workspace::new();
    workspace.write("in.txt", input);
    let layouts: Vec<_> = layouts.iter().flat_map(|layout| ["-l", layout]).collect();
    let build = |source: &str, way: &[&str]| {
        let args =
            [&["build", source, "--no-header", "-o", "dump.rdb", "--force", "--json"], &layouts[..], way].concat();
        let mut report =
            workspace.run_with_stdin(&args, if source == "-" { input.as_bytes() } else { b"" }).success().json();
        // Both name the input.
        report["input_notes"].take();
        report["output"]["next_steps"].take();
        (workspace.read("dump.rdb"), report)
    };
    let expected = build("in.txt", &["--threads", "1"]);
    for (source, way) in [
        ("in.txt", &["--threads", "3"][..]),
        ("-", &["--threads", "3"]),
        ("in.txt", &["--threads", "3", "--memory", "36MiB"]),
        ("-", &["--threads", "1", "--memory", "32MiB"]),
    ] {
        let (dump, report) = build(source, way);
        assert!(dump == expected.0, "{source} {way:?}");
        assert_eq!(report, expected.1, "{source} {way:?}");
    }
    // Shows that the capped runs above did spill: this one has nowhere to.
    let nowhere = [&["estimate", "in.txt", "--no-header", "--memory", "32MiB"], &layouts[..]].concat();
    let output = workspace.command(&nowhere).env("TMPDIR", "missing").output().unwrap();
    support::Output::from(output).trouble(&["temporary file in missing", "--temp-dir"]);
    assert_eq!(workspace.names(), ["dump.rdb", "in.txt"]);
    Server::restore(newest_build(), &workspace.path("dump.rdb"), &[])
}

fn digests() -> String {
    Workspace::new().sample("in.txt", &["md5", "--records", &RECORDS.to_string()])
}

#[test]
fn uniform_keys() {
    let mut server = build_every_way(&digests(), &["HSET bucket:{1|unhex|first:1} {1|unhex|skip:1} 1"]);
    let fields = (0..=255u8).map(|byte| server.query::<usize>(("HLEN", [&b"bucket:"[..], &[byte]].concat())));
    assert_eq!(fields.sum::<usize>(), RECORDS);
}

#[test]
fn sixteen_keys_from_sorted_input() {
    let mut lines: Vec<_> = digests().lines().map(|line| format!("{line}\n")).collect();
    lines.sort();
    let mut server = build_every_way(&lines.concat(), &["SADD users:{1|first:1} {1}"]);
    assert_eq!(server.query::<usize>("DBSIZE"), 16);
    assert_eq!(server.query::<usize>(("SCARD", "users:a")), lines.iter().filter(|line| line.starts_with('a')).count());
}

#[test]
fn all_keys_under_one_hash_tag() {
    let mut server = build_every_way(&digests(), &["SET {{tag}}{1} 1"]);
    assert_eq!(server.query::<usize>("DBSIZE"), RECORDS);
}

#[test]
fn nothing_but_duplicates() {
    let mut server = build_every_way(&"c4ca4238a0b923820dcc509a6f75849b\n".repeat(RECORDS), &["SADD users {1}"]);
    assert_eq!(server.query::<Vec<String>>(("SMEMBERS", "users")), ["c4ca4238a0b923820dcc509a6f75849b"]);
}

#[test]
fn one_giant_key_of_each_type_keeps_the_last_values_and_the_order() {
    const ROWS: usize = RECORDS / 3;
    let input: String = (0..ROWS).map(|n| format!("{n} {} {}\n", n % (ROWS / 2), n % 3 % 2)).collect();
    let layouts =
        ["SET string {1}", "HSET hash {2} {1}", "ZADD zset {1} {2}", "RPUSH list {1}", "SETBIT bitmap {2} {3}"];
    let mut server = build_every_way(&input, &layouts);
    assert_eq!(server.query::<usize>(("GET", "string")), ROWS - 1);
    assert_eq!(server.query::<Vec<usize>>(("LRANGE", "list", 0, -1)), (0..ROWS).collect::<Vec<_>>());
    let last: Vec<(usize, usize)> = (0..ROWS / 2).map(|n| (n, n + ROWS / 2)).collect();
    assert_eq!(server.query::<Vec<(usize, usize)>>(("ZRANGE", "zset", 0, -1, "WITHSCORES")), last);
    assert_eq!(
        server.query::<std::collections::BTreeMap<usize, usize>>(("HGETALL", "hash")),
        last.iter().copied().collect()
    );
    assert_eq!(server.query::<usize>(("BITCOUNT", "bitmap")), last.iter().filter(|(_, n)| n % 3 == 1).count());
}

#[test]
fn rows_that_share_keys_and_set_different_fields_keep_the_last_of_each() {
    // One key takes a third of the records, which makes it a giant under the cap.
    let key = |n: usize| if n.is_multiple_of(3) { 0 } else { n % 90_001 };
    let input: String = (0..RECORDS).map(|n| format!("{} {n} {}\n", key(n), "x".repeat(1 + n % 7))).collect();
    let mut server = build_every_way(&input, &["HSET u:{1} n {2} text {3}", "HSET u:{1} text2 {3} {3} {2}"]);
    for wanted in [0, 1, 90_000] {
        let mut expected = std::collections::BTreeMap::new();
        for n in (0..RECORDS).filter(|&n| key(n) == wanted) {
            let (n, text) = (n.to_string(), "x".repeat(1 + n % 7));
            expected.extend([
                ("n".into(), n.clone()),
                ("text".into(), text.clone()),
                ("text2".into(), text.clone()),
                (text, n),
            ]);
        }
        assert_eq!(
            server.query::<std::collections::BTreeMap<String, String>>(("HGETALL", format!("u:{wanted}"))),
            expected
        );
    }
}

#[test]
fn a_key_past_the_limit_is_a_bad_record() {
    let workspace = Workspace::new();
    workspace.write("in.txt", format!("{} 1\n{} 2\n", "a".repeat(65_536), "b".repeat(65_537)));
    let job = ["estimate", "in.txt", "--no-header", "-l", "SET {1} {2}", "--json"];
    workspace.run(&job).trouble(&["in.txt:2: the key has 65537 bytes, and the limit is 64 KiB", "sha256"]);
    assert_eq!(workspace.run(&[&job[..], &["--max-errors", "1"]].concat()).success().json()["keys"], 1);
}

#[test]
fn the_earliest_bad_record_is_reported_whatever_the_threads() {
    let workspace = Workspace::new();
    let mut lines: Vec<_> = digests().lines().map(String::from).collect();
    for bad in (100_000..RECORDS).step_by(1000) {
        lines[bad].replace_range(3..4, "z");
    }
    workspace.write("in.txt", lines.join("\n"));
    for threads in ["1", "4"] {
        let job = ["estimate", "in.txt", "-l", "SADD k {1|unhex}", "--memory", "36MiB", "--threads", threads];
        workspace.run(&job).trouble(&["in.txt:100001: column 1 is not hexadecimal", "--max-errors"]);
        workspace.run(&[&job[..], &["--max-errors", "150"]].concat()).trouble(&["in.txt:250001:", "number 151"]);
    }
}
