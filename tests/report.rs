//! What the report says, and that it says the same however the job is run.

mod support;

use serde_json::{Value, json};
use support::{Random, Server, Workspace, nearest_build};

const BUCKETS: &str = "HSET {1|unhex|first:1} {1|unhex|skip:1} 1";

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is not a count"))
}

fn sum(list: &Value, field: &str) -> u64 {
    list.as_array().unwrap().iter().map(|item| number(item.pointer(field).unwrap())).sum()
}

fn topics(report: &Value) -> Vec<&str> {
    report["advice"].as_array().unwrap().iter().map(|advice| advice["topic"].as_str().unwrap()).collect()
}

/// Lines of `key member` for keys of these sizes.
fn keys_of(sizes: &[usize]) -> String {
    let key = |(key, &size): (usize, &usize)| (0..size).map(move |member| format!("k{key} m{member}\n"));
    sizes.iter().enumerate().flat_map(key).collect()
}

#[test]
fn every_target_has_figures_that_add_up() {
    let work = Workspace::new();
    work.sample("ids.txt", &["md5", "--records", "5000"]);
    let job = ["estimate", "ids.txt", "-l", BUCKETS, "-l", "SET s:{1} {1}", "-l", "RPUSH log {1}", "--ttl", "1d"];
    let (report, text) = (work.json(&job), work.run(&[&job[..], &["--verbose"]].concat()).success().text());
    assert_eq!([&report["records"], &report["keys"], &report["entries"]].map(number), [5000, 5257, 15_000]);
    for target in rdbforge::Target::all() {
        let memory = &report["memory"][target.name()];
        let used = number(&memory["used_bytes"]);
        let parts =
            ["payload", "overhead", "table", "expiry", "rounding"].map(|part| number(&memory[format!("{part}_bytes")]));
        assert!(parts.iter().sum::<u64>() == used && !parts.contains(&0), "{memory}");
        assert_eq!((sum(&memory["encodings"], "/keys"), sum(&memory["encodings"], "/entries")), (5257, 15_000));
        assert!(sum(&memory["encodings"], "/bytes").abs_diff(used) < 100);
        assert!((memory["bytes_per_record"].as_f64().unwrap() * 5000.0 - used as f64).abs() < 1.0);
        let rising =
            [&memory["used_bytes"], &memory["peak_bytes"], &memory["rss_bytes"][1], &memory["provision_bytes"]];
        assert!(rising.map(number).is_sorted(), "{memory}");
        let row = text.lines().find(|line| line.trim_start().starts_with(target.name())).unwrap();
        assert!(row.contains(&rdbforge::Size(used).to_string()), "{row}");
    }
    assert_eq!(
        (&report["largest_keys"][0]["key"], number(&report["largest_keys"][0]["entries"])),
        (&json!("\"log\""), 5000)
    );
    assert!(
        topics(&report).is_empty() && !text.contains("Advice") && text.lines().all(|line| line.len() <= 100),
        "{text}"
    );
}

#[test]
fn build_and_estimate_agree_whatever_the_threads_and_memory() {
    let work = Workspace::new();
    work.sample("ids.txt", &["md5", "--records", "60000"]);
    let job = ["ids.txt", "-l", "SET {1} 1", "--shards", "5", "--project", "1M"];
    let alone = work.json(&[&["estimate", "--threads", "1"], &job[..]].concat());
    assert_eq!(alone, work.json(&[&["estimate", "--threads", "4", "--memory", "36MiB"], &job[..]].concat()));
    let built = work.json(&[&["build", "-o", "out", "--threads", "3"], &job[..]].concat());
    for field in ["memory", "input_memory", "largest_keys", "skew", "projection"] {
        assert_eq!(alone[field], built[field], "{field}");
    }
}

#[test]
fn the_spread_and_the_largest_keys_are_those_of_the_data() {
    let (work, mut random) = (Workspace::new(), Random::new(1));
    let mut sizes: Vec<_> = (0..200).map(|_| 1 + random.below(100)).chain([700]).collect();
    work.write("in.txt", keys_of(&sizes));
    let report = work.json(&["estimate", "in.txt", "-l", "HSET {1} {2} 1", "--target", "redis-8.8"]);
    sizes.sort_unstable();
    let spread = &report["entries_per_key"][0];
    assert_eq!(
        ["min", "median", "p99", "max"].map(|at| number(&spread[at]) as usize),
        [sizes[0], sizes[100], sizes[198], 700]
    );
    assert_eq!((sum(&spread["histogram"], "/keys"), number(&spread["threshold"])), (201, 512));
    let largest = report["largest_keys"].as_array().unwrap().iter().map(|key| number(&key["entries"]) as usize);
    assert_eq!(largest.collect::<Vec<_>>(), sizes.into_iter().rev().take(5).collect::<Vec<_>>());
}

#[test]
fn large_keys_draw_advice_and_others_do_not() {
    let work = Workspace::new();
    let advice = |input: String, layout: &str| {
        work.write("in.txt", input);
        work.json(&["estimate", "in.txt", "-l", layout, "--target", "redis-8.8"])["advice"].clone()
    };
    assert_eq!(advice(keys_of(&[30_000, 5]), "RPUSH {1} {2}"), json!([]));
    assert!(
        advice(keys_of(&[30_001, 30_001, 5]), "RPUSH {1} {2}")[0]["message"].as_str().unwrap().contains("2 keys over")
    );
    assert_eq!(advice(format!("k {}\n", "x".repeat(800_000)), "SET {1} {2}"), json!([]));
    assert_eq!(advice(format!("k {}\n", "x".repeat(1_000_001)), "SET {1} {2}")[0]["topic"], "large-keys");

    work.sample("in.txt", &["md5", "--records", "2000"]);
    let sixteen_sets = ["estimate", "in.txt", "-l", "SADD users:{1|last:1} {1}", "--project", "27M"];
    assert!(work.run(&sixteen_sets).success().text().contains("16 keys over 1 MB"));
}

#[test]
fn the_advised_setting_saves_what_the_advice_says() {
    let work = Workspace::new();
    let long = format!("HSET {{1}} {{2}} {}", "v".repeat(65));
    for (size, layout, setting) in [
        (513, "HSET {1} {2} 1", "hash-max-listpack-entries 1024"),
        (9, &long, "hash-max-listpack-value 128"),
        (129, "SADD {1} {2}", "set-max-listpack-entries 256"),
        (513, "SADD {1} {2|skip:1}", "set-max-intset-entries 1024"),
        (129, "ZADD {1} 1 {2}", "zset-max-listpack-entries 256"),
    ] {
        work.write("in.txt", keys_of(&[size; 20]));
        work.write("redis.conf", setting);
        let job = ["estimate", "in.txt", "-l", layout, "--target", "redis-7.4"];
        let (before, after) = (work.json(&job), work.json(&[&job[..], &["--server-config", "redis.conf"]].concat()));
        assert!(before["advice"][0]["message"].as_str().unwrap().contains(setting), "{}", before["advice"]);
        let [used, raised] = [&before, &after].map(|report| number(&report["memory"]["redis-7.4"]["used_bytes"]));
        assert!(number(&before["advice"][0]["saving_bytes"]).abs_diff(used - raised) <= used / 100, "{setting}");
        assert!(topics(&after).is_empty());
    }
    for sizes in [[512; 4], [2000; 4]] {
        work.write("in.txt", keys_of(&sizes));
        assert!(topics(&work.json(&["estimate", "in.txt", "-l", "HSET {1} {2} 1"])).is_empty());
    }
}

#[test]
fn copies_cost_what_as_many_loads_do() {
    let work = Workspace::new();
    work.sample("ids.txt", &["md5", "--records", "3000"]);
    let job = ["estimate", "ids.txt", "--ttl", "2d", "-l", "SET 1:{1} 1"];
    let copies = work.json(&[&job[..], &["--copies", "3"]].concat());
    let loads = work.json(&[&job[..], &["-l", "SET 2:{1} 1", "-l", "SET 3:{1} 1"]].concat());
    let once = work.json(&job);
    for target in rdbforge::Target::all().map(rdbforge::Target::name) {
        assert_eq!(copies["memory"][target]["used_bytes"], loads["memory"][target]["used_bytes"]);
        assert_eq!(copies["input_memory"][target]["used_bytes"], once["memory"][target]["used_bytes"]);
    }
}

#[test]
fn shards_have_their_slots_keys_and_memory() {
    let work = Workspace::new();
    work.sample("ids.txt", &["md5", "--records", "30000"]);
    let report = |more: &[&str]| work.json(&[&["estimate", "ids.txt", "--target", "redis-7.0"], more].concat());
    let used = |report: &Value| number(&report["memory"]["redis-7.0"]["used_bytes"]);

    let even = report(&["-l", "SET {1} 1", "--shards", "3"]);
    let slots: Vec<_> = even["shards"].as_array().unwrap().iter().map(|shard| &shard["slots"]).collect();
    assert_eq!(json!(slots), json!([[[0, 5460]], [[5461, 10922]], [[10923, 16383]]]));
    assert!(even["skew"].as_f64().unwrap() < 1.05 && topics(&even).is_empty());
    for report in [even, report(&["-l", "SET {1} 1", "--shards", "1000"])] {
        assert_eq!([sum(&report["shards"], "/keys"), sum(&report["shards"], "/entries")], [30_000; 2]);
        assert_eq!(sum(&report["shards"], "/memory/redis-7.0/used_bytes"), used(&report));
    }

    let tagged = report(&["-l", "SET {{tag}}{1} 1", "--shards", "3"]);
    assert!(tagged["skew"].as_f64().unwrap() > 2.9 && topics(&tagged) == ["uneven-shards"]);

    work.write("node.conf", "cluster-enabled yes\nmaxmemory 1mb\n");
    let [single, by_value, node, configured] =
        [&[][..], &["--shards", "1", "--shard-by", "{1|crc32}"], &["--shards", "1"], &["--server-config", "node.conf"]]
            .map(|more| report(&[&["-l", "SET {1} 1"], more].concat()));
    assert!(used(&single) == used(&by_value) && used(&single) < used(&node) && used(&node) == used(&configured));
    assert_eq!((&by_value["shards"][0]["slots"], topics(&configured)), (&json!([]), vec!["maxmemory"]));
}

#[test]
fn a_restored_server_stays_within_the_top_of_the_rss_range() {
    let (work, build) = (Workspace::new(), nearest_build("redis-7.4"));
    work.sample("ids.txt", &["md5", "--records", "200000"]);
    let server = ["--target", build.target, "--allocator", build.allocator];
    let report = work.json(&[&["build", "ids.txt", "-l", "SET {1} {1}{1}{1}", "-o", "dump.rdb"], &server[..]].concat());
    let mut server = Server::restore(build, &work.path("dump.rdb"), &[]);
    // The kernel's figure is current, while the server's own is sampled on a timer.
    let status =
        std::fs::read_to_string(format!("/proc/{}/status", server.info::<u32>("process_id").unwrap())).unwrap();
    let kib = status.split_whitespace().skip_while(|word| *word != "VmRSS:").nth(1).unwrap();
    let (rss, range) = (kib.parse::<u64>().unwrap() << 10, &report["memory"][build.target]["rss_bytes"]);
    assert!(number(&range[0]) * 8 / 10 <= rss && rss <= number(&range[1]), "{rss} against {range}");
}

#[test]
fn keys_reach_the_terminal_as_text_and_no_keys_cost_nothing() {
    let work = Workspace::new();
    work.write("in.txt", format!("\u{1b}[2J{}\n", "k".repeat(500)));
    let text = work.run(&["estimate", "in.txt", "-l", "SET {1} 1", "--verbose"]).success().text();
    assert!(text.contains("\\x1b[2J") && !text.contains('\u{1b}') && !text.contains(&"k".repeat(100)), "{text}");

    work.write("in.txt", "");
    let empty = ["estimate", "in.txt", "-l", "SET {1} 1", "--min-records", "0"];
    assert_eq!(work.json(&[&empty[..], &["--html", "a.html"]].concat())["memory"]["redis-7.4"]["used_bytes"], 0);
    let projected = work.run(&[&empty[..], &["--project", "1M", "--json"]].concat()).exits(1, &["fewer than 100"]);
    assert_eq!(projected.json()["projection"]["supported"], false);
    work.run(&[&empty[..], &["--shards", "2", "--html", "b.html"]].concat()).success();
}

#[test]
fn what_is_left_out_is_counted_and_only_repeats_are_duplicates() {
    let work = Workspace::new();
    work.write("in.csv", "id,on,brand,ttl\na,y,x,60\na,y,x,60\nb,y,,\nc,y,x,-1\nd,n,x,60\n");
    let job = ["estimate", "in.csv", "--header", "--where", "on=y", "-l", "HSET p:{id} on {on} brand {brand?}"];
    let others =
        ["HINCRBY p:{id} n 1", "EXPIRE p:{id} {ttl?}", "INCR n", "APPEND a {id}", "PFADD v {id}", "XADD s 1-* i {id}"];
    let job: Vec<_> = job.into_iter().chain(others.into_iter().flat_map(|layout| ["-l", layout])).collect();
    let report = work.json(&job);
    let counts = ["records", "filtered", "cells_left_out", "duplicates", "expired", "keys", "keys_with_ttl"];
    assert_eq!(counts.map(|name| number(&report[name])), [4, 1, 2, 2, 1, 6, 1]);
    let types = report["memory"]["redis-7.4"]["encodings"].to_string();
    assert!(types.contains("hyperloglog") && types.contains("stream"), "{types}");

    let summary = "4 records, 1 filtered, 2 cells left out, 2 duplicates (fields, members or values), 1 expired key, 6 keys (1 with a TTL)";
    let text = work.run(&[&job[..], &["--html", "page.html", "--copies", "2"]].concat()).success().text();
    assert!(text.starts_with(summary) && text.contains("without a TTL stay"), "{text}");
    assert!(String::from_utf8(work.read("page.html")).unwrap().contains(summary));
}

#[test]
fn records_that_leave_no_key_are_as_bad_as_none() {
    let work = Workspace::new();
    work.write("in.csv", "id,until,note\na,86400,\nb,3600,\n");
    for (layout, cause) in
        [("SET {id} 1 EXAT {until}", "every key has expired"), ("SET {id} {note?}", "no record writes")]
    {
        let job = ["build", "in.csv", "--header", "-l", layout, "--force", "-o"];
        for output in [&["dump.rdb"][..], &["-", "--format", "resp"]] {
            assert_eq!(work.run(&[&job[..], output].concat()).trouble(&[cause, "--min-records 0"]).text(), "");
        }
        assert_eq!(work.names(), ["in.csv"]);
        let allowed = [&job[..], &["dump.rdb", "--min-records", "0", "--html", "page.html"]].concat();
        assert_eq!(work.json(&allowed)["keys"], 0);
        ["dump.rdb", "page.html"].iter().for_each(|name| std::fs::remove_file(work.path(name)).unwrap());
    }
}
