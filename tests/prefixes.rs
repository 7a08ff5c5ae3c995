//! Memory by prefix and by key, keys without a price, and the fields that are too long.

mod support;

use serde_json::{Value, json};
use support::{Server, Workspace, newest_build};

const JOB: [&str; 11] = [
    "users.csv",
    "-l",
    "HSET user:{id} {*}",
    "-l",
    "HSET user:{id}:seen at 1",
    "-l",
    "SET mail:{name} {id} EX 600",
    "-l",
    "SADD all {id}",
    "--target",
    "redis-7.4",
];

/// Every tenth has a long `bio`.
fn users(count: usize, long: usize) -> Workspace {
    let row = |id: usize| format!("{id},n{id}x,{}\n", "b".repeat(if id.is_multiple_of(10) { long } else { 9 }));
    let workspace = Workspace::new();
    workspace.write("users.csv", "id,name,bio\n".to_owned() + &String::from_iter((0..count).map(row)));
    workspace
}

fn used(part: &Value) -> u64 {
    part["memory"]["redis-7.4"]["used_bytes"].as_u64().unwrap()
}

fn prefixes(report: &Value) -> &[Value] {
    report["prefixes"].as_array().unwrap()
}

#[test]
fn layouts_and_the_dump_that_they_make_have_the_same_prefixes() {
    let workspace = users(3000, 100);
    let built = workspace.json(&[&["build", "-o", "out.rdb"], &JOB[..]].concat());
    let mut counts = Vec::from_iter(
        prefixes(&built).iter().map(|it| format!("{} {} {}", it["prefix"], it["keys"], it["keys_without_ttl"])),
    );
    counts.sort();
    assert_eq!(counts, [r#""all" 1 1"#, r#""mail:*" 3000 0"#, r#""user:*" 3000 3000"#, r#""user:*:seen" 3000 3000"#]);
    let read = workspace.json(&["estimate", "out.rdb", "--target", "redis-7.4"]);
    assert_eq!(read["prefixes"], built["prefixes"]);

    for options in [&["--shards", "3"][..], &["--copies", "2"], &["--project", "30000"]] {
        let report = workspace.json(&[&["estimate"], &JOB[..], options].concat());
        assert_eq!(prefixes(&report).iter().map(used).sum::<u64>(), used(&report), "{options:?}");
        let share = |report: &Value| used(&prefixes(report)[0]) as f64 / used(report) as f64;
        assert!((share(&report) - share(&built)).abs() < 0.05, "{options:?}");
    }
    let one = workspace.json(&["estimate", "users.csv", "-l", "SET a*{id}{name} 1", "--target", "redis-7.4"]);
    assert_eq!((&prefixes(&one)[0]["prefix"], used(&prefixes(&one)[0])), (&json!(r"a\**"), used(&one)));
}

#[test]
fn a_baseline_shows_which_prefix_grew() {
    let (before, after) = (users(1000, 9), users(1000, 300));
    let mut baseline = before.json(&[&["estimate"], &JOB[..]].concat());
    let compare = [&["estimate", "--baseline", "old.json", "--max-growth", "900%"], &JOB[..]].concat();
    after.write("old.json", baseline.to_string());
    let change = &after.json(&compare)["baseline"];
    let growth = |it: &Value| it["used_bytes"].as_i64().unwrap() - it["baseline_bytes"].as_i64().unwrap();
    assert_eq!(prefixes(change)[0]["prefix"], "user:*");
    assert!(growth(change) > 0 && growth(&prefixes(change)[0]).abs_diff(growth(change)) < 5, "{change}");

    baseline.as_object_mut().unwrap().remove("prefixes");
    after.write("old.json", baseline.to_string());
    assert_eq!(after.json(&compare)["baseline"]["prefixes"], json!([]));
}

#[test]
fn the_list_of_keys_is_the_same_however_the_job_runs() {
    let workspace = users(20_000, 100);
    let list = |command: &[&str], job: &[&str]| {
        workspace.run(&[command, job, &["--keys", "keys.csv", "--force"]].concat()).success();
        String::from_utf8(workspace.read("keys.csv")).unwrap()
    };
    let job = [&JOB[..], &["--shards", "2"]].concat();
    let expected = list(&["estimate", "--threads", "1"], &job);
    assert!(list(&["estimate", "--threads", "3", "--memory", "36MiB"], &job) == expected);
    assert!(list(&["build", "-o", "out"], &job) == expected);
    assert_eq!(expected.lines().next(), Some("key,db,shard,type,entries,expires_at,ttl,redis-7.4"));
    assert_eq!(expected.lines().count(), 1 + 60_001);
    // A key of 8 bytes is a string of 16, and 7 is a shared object.
    assert!(expected.lines().any(|row| row.starts_with("mail:n7x,0,") && row.ends_with(",string,1,,600000,16")));

    workspace.run(&[&["build", "-o", "one.rdb"], &JOB[..]].concat()).success();
    let of_dump = list(&["estimate", "--threads", "1"], &["one.rdb"]);
    assert!(list(&["estimate", "--threads", "3", "--memory", "36MiB"], &["one.rdb"]) == of_dump);
}

#[test]
fn a_key_is_listed_with_what_the_server_says_it_takes() {
    let (workspace, build) = (Workspace::new(), newest_build());
    let mut server = Server::start(build, &[]);
    server.query::<()>(("SET", b"=cmd,\"\xff", "x".repeat(5000), "PXAT", support::LATER));
    server.save_to(&workspace.path("in.rdb"));
    let list = ["estimate", "in.rdb", "--keys", "keys.csv", "--target", build.target, "--allocator", build.allocator];

    workspace.run(&[&list[..], &["--budget", "1KiB"]].concat()).exits(1, &["over budget"]);
    assert_eq!(workspace.names(), ["in.rdb"]);
    workspace.run(&list).success();
    let text = String::from_utf8(workspace.read("keys.csv")).unwrap();
    let (row, bytes) = text.lines().nth(1).unwrap().rsplit_once(',').unwrap();
    assert_eq!(row, r#""\x3dcmd,""\xff",0,0,string,1,4102444800000,"#);
    let real: u64 = server.query(("MEMORY", "USAGE", b"=cmd,\"\xff"));
    assert!(bytes.parse::<u64>().unwrap().abs_diff(real) <= 32, "{bytes} and {real}");
    workspace.run(&list).trouble(&["keys.csv already exists"]);
}

#[test]
fn no_check_passes_on_a_figure_that_leaves_keys_out() {
    let workspace = Workspace::new();
    // A string, and a value of the module type AAAAAAAAB that is one string. The checksum is left out.
    let module = b"\x07\x05doc:1\x81\0\0\0\0\0\0\x04\0\x05\x03abc\0";
    workspace.write("in.rdb", [&b"REDIS0009\0\x03a:1\x01x"[..], module, b"\xff\0\0\0\0\0\0\0\0"].concat());
    let report = workspace.json(&["estimate", "in.rdb"]);
    assert_eq!(report["unpriced"], json!([{"type": "AAAAAAAAB", "keys": 1, "saved_bytes": 15}]));
    let (doc, dropped) = (&prefixes(&report)[1], workspace.json(&["estimate", "in.rdb", "--drop", "modules"]));
    assert_eq!([&doc["prefix"], &doc["unpriced_keys"], &report["keys"]], [&json!("doc:*"), &json!(1), &json!(2)]);
    assert_eq!((used(doc), used(&report)), (0, used(&dropped)));

    workspace.write("old.json", report.to_string());
    for check in [&["--budget", "1GiB"][..], &["--baseline", "old.json", "--max-growth", "10%"]] {
        let judge = [&["estimate", "in.rdb"], check].concat();
        workspace.run(&judge).exits(1, &["1 key is unknown", "--drop modules"]);
        workspace.run(&[&judge[..], &["--drop", "modules"]].concat()).success();
    }
}

#[test]
fn advice_names_the_long_column_and_what_its_setting_saves() {
    for (long, topic, setting) in [(100, "past-threshold", 128), (300, "long-values", 512)] {
        let workspace = users(2000, long);
        let job = ["estimate", "users.csv", "-l", "HSET user:{id} {*}", "--target", "redis-7.4"];
        let report = workspace.json(&job);
        let [advice] = &report["advice"].as_array().unwrap()[..] else { panic!("{}", report["advice"]) };
        let (message, setting) = (advice["message"].as_str().unwrap(), format!("hash-max-listpack-value {setting}"));
        assert!(
            advice["topic"] == topic && message.contains("field \"bio\"") && message.contains(&setting),
            "{advice}"
        );

        workspace.write("raised.conf", setting);
        let saved = used(&report) - used(&workspace.json(&[&job[..], &["--server-config", "raised.conf"]].concat()));
        assert!(advice["saving_bytes"].as_u64().unwrap().abs_diff(saved) <= saved / 50, "{advice} and {saved}");
    }
}
