//! `--budget`, `--baseline` and job files: what passes, what fails, and what is trouble.

mod support;

use serde_json::Value;
use support::Workspace;

const FLAT: &str = "SET {1} 1";

fn with_ids(records: &str) -> Workspace {
    let work = Workspace::new();
    work.sample("ids.txt", &["md5", "--records", records]);
    work
}

fn estimate<'a>(more: &[&'a str]) -> Vec<&'a str> {
    [&["estimate", "ids.txt", "-l", FLAT], more].concat()
}

fn used(memory: &Value) -> u64 {
    memory.as_object().unwrap().values().map(|target| target["used_bytes"].as_u64().unwrap()).max().unwrap()
}

#[test]
fn the_budget_judges_the_largest_target_to_the_byte() {
    let work = with_ids("5000");
    let needed = used(&work.json(&estimate(&[]))["memory"]);
    work.run(&estimate(&["--budget", &needed.to_string()])).success();
    let failed =
        work.run(&estimate(&["--budget", &(needed - 1).to_string(), "--quiet"])).exits(1, &["over budget by 1 B"]);
    assert_eq!((failed.stderr.lines().count(), failed.text().as_str()), (1, ""));

    let failed = work.run(&estimate(&["--budget", &(needed / 2).to_string(), "--json"])).exits(1, &["(100.0%)"]);
    assert_eq!(failed.json()["failed_checks"][0], failed.stderr.trim_end());
    work.run(&estimate(&["--budget", &needed.to_string(), "--copies", "2"])).exits(1, &["over budget"]);
}

#[test]
fn the_budget_is_for_the_fullest_shard() {
    let work = with_ids("5000");
    let tagged = ["-l", "SADD {{one}}:{1|first:1} {1}", "--shards", "3", "--target", "redis-7.4"];
    let report = work.json(&estimate(&tagged));
    let shards: Vec<_> = report["shards"].as_array().unwrap().iter().map(|shard| used(&shard["memory"])).collect();
    let (index, fullest) = shards.iter().enumerate().max_by_key(|(_, used)| **used).unwrap();
    work.run(&[estimate(&tagged), vec!["--budget", &fullest.to_string()]].concat()).success();
    work.run(&[estimate(&tagged), vec!["--budget", &(fullest - 1).to_string()]].concat())
        .exits(1, &[&format!("shard {index} needs")]);
}

#[test]
fn a_build_that_fails_its_gate_publishes_only_the_page() {
    let work = with_ids("5000");
    work.write("dump.rdb", "old");
    let build = ["build", "ids.txt", "-l", FLAT, "--budget", "1k", "--force", "--html", "page.html"];
    for output in [&["-o", "dump.rdb"][..], &["-o", "out", "--shards", "2"], &["-o", "-", "--format", "resp"]] {
        let failed = work.run(&[&build, output].concat()).exits(1, &["over budget"]);
        assert!(!failed.text().contains("SET"));
    }
    assert_eq!(
        (work.names(), work.read("dump.rdb")),
        (["dump.rdb", "ids.txt", "page.html"].map(String::from).into(), "old".into())
    );
}

#[test]
fn a_job_that_fails_can_be_run_again_with_its_list_of_rejects() {
    let work = Workspace::new();
    let run = |input: &str, more: &[&str]| {
        let job = ["build", input, "-l", "SET {1|unhex} 1", "--no-header", "-o", "dump.rdb", "--max-errors", "9"];
        work.run(&[&job[..], &["--rejects", "bad.jsonl"], more].concat())
    };
    let listed = || String::from_utf8(work.read("bad.jsonl")).unwrap().lines().count();
    for (input, bad) in [("aa\n", 0), ("aa\nzz\nyy\n", 2), ("aa\nzz\n", 1)] {
        work.write("in.txt", input);
        run("in.txt", &["--budget", "1"]).exits(1, &["over budget"]);
        run("in.txt", &["--min-records", "2"]).trouble(&["--min-records"]);
        assert_eq!(listed(), bad);
    }
    // The list for another input, and a file that is no list, could not be made again.
    work.write("other.txt", "aa\n");
    run("other.txt", &[]).trouble(&["bad.jsonl already exists"]);
    run("i?.*", &["--budget", "1"]).exits(1, &["over budget"]);
    run("in.txt", &[]).success();
    std::fs::remove_file(work.path("dump.rdb")).unwrap();
    work.write("bad.jsonl", r#"{"file": "in.txt", "note": "mine"}"#);
    run("in.txt", &[]).trouble(&["bad.jsonl already exists"]);
}

#[test]
fn only_the_page_of_a_failed_gate_gives_way_to_the_next_run() {
    let work = with_ids("100");
    let run = |budget| work.run(&estimate(&["--html", "page.html", "--budget", budget]));
    run("1").exits(1, &["over budget"]);
    run("1gb").success();
    run("1gb").trouble(&["page.html already exists"]);
}

#[test]
fn growth_is_judged_against_a_baseline_however_it_was_saved() {
    let work = with_ids("5000");
    let saved = work.run(&estimate(&["--json"])).success().text();
    work.run(&["build", "ids.txt", "-l", FLAT, "--format", "aof", "-o", "aof"]).success();
    work.write("plain.json", &saved);
    work.write("bom.json", format!("\u{feff}{}", saved.replace('\n', "\r\n")));
    work.write("utf16.json", format!("\u{feff}{saved}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let baselines = ["plain.json", "bom.json", "utf16.json", "aof/manifest.json"];
    for baseline in baselines {
        work.run(&estimate(&["--baseline", baseline, "--max-growth", "0%"])).success();
    }

    work.sample("ids.txt", &["md5", "--records", "6000"]);
    for baseline in baselines {
        let failed = work.run(&estimate(&["--baseline", baseline, "--max-growth", "10%"]));
        assert_eq!(failed.exits(1, &["memory grew by", "over the limit of 10%"]).stderr.lines().count(), 1);
        work.run(&estimate(&["--baseline", baseline, "--max-growth", "25%", "--target", "redis-7.4"])).success();
    }
    work.sample("ids.txt", &["md5", "--records", "100"]);
    let shrunken = estimate(&["--baseline", "plain.json", "--max-growth", "10%"]);
    assert!(work.run(&shrunken).success().text().contains("memory shrank"));
    work.run(&[shrunken, vec!["--min-records", "4k"]].concat()).trouble(&["fewer than --min-records"]);
}

#[test]
fn a_baseline_that_cannot_be_compared_is_trouble() {
    let work = with_ids("1000");
    let saved = work.run(&estimate(&["--target", "redis-7.4", "--json"])).success().text();
    let same = ["--target", "redis-7.4"];
    let cases: [(&str, &[&str], &str); 10] = [
        ("", &same, "is not a JSON report"),
        ("{}", &same, "missing field `memory`"),
        (&saved[..saved.len() / 2], &same, "is not a JSON report"),
        (r#"{"memory": {}}"#, &same, "another target"),
        (&saved.replace("\"version\": 1", "\"version\": 99"), &same, "upgrade rdbforge"),
        (&saved, &["--target", "valkey-9.1"], "another target"),
        (&saved, &[], "another target"),
        (&saved, &["--target", "redis-7.4", "--allocator", "jemalloc-16"], "another --allocator"),
        (&saved, &["--target", "redis-7.4", "--copies", "2"], "--copies 1"),
        (&saved, &["--target", "redis-7.4", "--project", "1M"], "without --project"),
    ];
    for (contents, options, message) in cases {
        work.write("old.json", contents);
        work.run(&estimate(&[&["--baseline", "old.json", "--max-growth", "900%"], options].concat()))
            .trouble(&["old.json", message]);
    }
    work.run(&estimate(&["--baseline", "gone.json", "--max-growth", "9%"])).trouble(&["cannot read the baseline"]);
    work.run(&estimate(&["--baseline", "old.json"])).trouble(&["--max-growth"]);
    work.run(&estimate(&["--max-growth", "9%"])).trouble(&["--baseline"]);
    work.run(&estimate(&["--copies", "0"])).trouble(&["--copies 0"]);
}

#[test]
fn a_job_file_holds_the_gate_and_flags_override_it() {
    let work = with_ids("1000");
    let job = "input = '../ids.txt'\nlayout = 'SET {1} 1'\ntarget = 'valkey-9.1'\nbudget = '10kb'\n";
    work.write("ci/job.toml", job);
    work.run(&["estimate", "--job", "ci/job.toml"]).exits(1, &["valkey-9.1", "the budget is 10.00 KiB"]);
    work.run(&["estimate", "--job", "ci/job.toml", "--budget", "1mb"]).success();
    for (line, message) in
        [("budgett = '1gb'", "budgett"), ("max-growth = 0.1", "a percentage"), ("version = 2", "version 2")]
    {
        work.write("ci/job.toml", format!("{job}{line}\n"));
        work.run(&["estimate", "--job", "ci/job.toml"]).trouble(&["job.toml", message]);
    }
}

/// These files stay as they are: users have others like them in version control.
#[test]
fn the_job_file_and_baseline_of_version_1_open() {
    let job = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/stored/job-v1.toml");
    let work = Workspace::new();
    let report = work.json(&["estimate", "--job", job]);
    assert_eq!((report["records"].as_u64(), report["copies"].as_u64()), (Some(1000), Some(2)));
    assert!(report["passed_checks"][1].as_str().unwrap().contains("the baseline has"));
    work.run(&["estimate", "--job", job, "-l", "SET {1}{2} {2}{2}{2}"]).exits(1, &["memory grew by"]);
}

#[test]
fn a_dump_needs_a_baseline_for_its_own_server_alone() {
    let work = with_ids("100");
    work.run(&["build", "ids.txt", "-l", FLAT, "--target", "redis-7.0", "-o", "dump.rdb"]).success();
    for target in ["redis-7.0", "valkey-9.1"] {
        work.write(target, work.run(&["estimate", "dump.rdb", "--target", target, "--json"]).success().stdout);
    }
    let gate =
        |more: &[&str]| work.run(&[&["estimate", "dump.rdb", "--max-growth", "1%", "--baseline"], more].concat());
    gate(&["redis-7.0"]).success();
    gate(&["valkey-9.1"]).trouble(&["its own server, redis-7.0", "add --target valkey-9.1"]);
    gate(&["valkey-9.1", "--target", "valkey-9.1"]).success();
}

#[test]
fn the_check_that_is_suggested_for_piped_input_has_a_pipe() {
    let work = with_ids("10");
    let build = |input| ["build", input, "-l", FLAT, "-o", "dump.rdb", "--force"];
    let piped = work.run_with_stdin(&build("-"), &work.read("ids.txt")).success().text();
    assert!(piped.contains("SAME_INPUT | rdbforge verify - "), "{piped}");
    assert!(work.run(&build("ids.txt")).success().text().contains("  rdbforge verify ids.txt "));
}
