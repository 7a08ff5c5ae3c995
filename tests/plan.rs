//! What `plan` recommends is built and restored, and must be small and hold every record.

mod support;

use serde_json::{Value, json};
use std::process::Command;
use support::{Output, Random, Server, Workspace, build_for, command, newest_build, replay};

const DAILY: &str = "SADD users:2031-03-17:{1|lower|last:3} {1|lower}";

fn recommended(plan: &Value) -> &str {
    plan["candidates"][0]["layout"][0].as_str().unwrap()
}

fn per_record(candidate: &Value, target: &str) -> f64 {
    candidate["memory"][target]["bytes_per_record"].as_f64().unwrap()
}

fn lines(count: usize, line: impl FnMut(usize) -> String) -> String {
    (1..=count).map(line).map(|line| line + "\n").collect()
}

/// Pastes the plan's command into a shell.
fn build(work: &Workspace, plan: &Value) {
    let line = plan["command"].as_str().unwrap().replacen("rdbforge", env!("CARGO_BIN_EXE_rdbforge"), 1);
    Output::from(Command::new("sh").args(["-c", &line]).current_dir(work.dir()).output().unwrap()).success();
}

/// The server's reply to the query for the record on `line`, as text; empty for no value.
fn ask(server: &mut Server, layout: &str, line: &str) -> String {
    let job = rdbforge::Job { layouts: vec![layout.into()], ..Default::default() };
    let query = rdbforge::lookup::lookup(&job, &line.split(' ').collect::<Vec<_>>()).unwrap().queries.remove(0);
    let words = [command(&[&query.command.split(' ').nth(2).unwrap(), &query.key]), query.fields].concat();
    let reply = replay(server, &[words]).remove(0);
    redis::from_redis_value::<Option<String>>(reply).unwrap().unwrap_or_default()
}

/// The fields and members of all keys.
fn entries(server: &mut Server, layout: &str) -> u64 {
    let count = if layout.starts_with("SADD") { "SCARD" } else { "HLEN" };
    let counts: Vec<_> = support::keys(server).iter().map(|key| command(&[&count, key])).collect();
    replay(server, &counts).into_iter().map(|reply| redis::from_redis_value::<u64>(reply).unwrap()).sum()
}

/// Plans, builds and restores a sample on each of three servers.
fn assert_small_and_whole(sample: &[&str], job: &[&str], prefix: &str) {
    let work = Workspace::new();
    let input = work.sample("in.txt", sample);
    let records = input.lines().count();
    for target in ["redis-7.4", "redis-8.8", "valkey-9.1"] {
        let plan = work.json(&[&["plan", "in.txt", "--target", target], job].concat());
        let (best, layout) = (&plan["candidates"][0], recommended(&plan));
        assert!(layout.split(' ').nth(1).unwrap().starts_with(prefix), "{layout}");
        assert!(per_record(best, target) <= 22.0 && best["exact"] == true, "{best}");
        assert!(best["overflow_records"].as_u64().unwrap() as f64 >= 1.4 * records as f64, "{best}");

        let Some(build_for) = build_for(target) else { continue };
        build(&work, &plan);
        let empty: u64 = Server::start(build_for, &[]).info("used_memory").unwrap();
        let mut server = Server::restore(build_for, &work.path("dump.rdb"), &[]);
        let measured = (server.info::<u64>("used_memory").unwrap() - empty) as f64 / records as f64;
        assert!(measured <= 22.0, "{target}: {measured} bytes a record with {layout}");

        assert_eq!(entries(&mut server, layout), records as u64);
        for line in input.lines().step_by(records / 10) {
            assert_eq!(ask(&mut server, layout, line), "1");
            let unseen = format!("{}{}", &line[..line.len() - 1], if line.ends_with('0') { '1' } else { '0' });
            assert_ne!(ask(&mut server, layout, &unseen), "1");
        }
        std::fs::remove_file(work.path("dump.rdb")).unwrap();
    }
}

#[test]
fn one_appid_takes_at_most_22_bytes_a_record() {
    assert_small_and_whole(&["appid-md5", "--records=50k"], &["-l", "SET {1}{2} 1"], "{1}");
}

#[test]
fn forty_appids_take_at_most_22_bytes_a_record() {
    assert_small_and_whole(&["appid-md5", "--records=600k", "--appids=40"], &["-l", "SET {1}{2} 1"], "{1}");
}

#[test]
fn the_daily_set_takes_at_most_22_bytes_a_record() {
    assert_small_and_whole(&["md5", "--records=50k"], &["-l", DAILY, "--ttl=2d"], "users:2031-03-17:");
}

#[test]
fn without_a_target_the_recommendation_suits_every_server() {
    let work = Workspace::new();
    work.sample("in.txt", &["appid-md5", "--records=50k"]);
    let plan = work.json(&["plan", "in.txt", "-l", "HSET {1}{2|unhex|first:3} {2|unhex|skip:3} 1"]);
    assert!(rdbforge::Target::all().all(|target| per_record(&plan["candidates"][0], target.name()) <= 22.0), "{plan}");
    assert_eq!(plan["conditional"][0]["oldest_target"], "redis-7.2");
    let estimate = work.json(&["estimate", "in.txt", "-l", recommended(&plan)]);
    let used = |result: &Value| result["memory"]["valkey-9.1"]["used_bytes"].as_u64().unwrap();
    assert_eq!(used(&plan["candidates"][0]), used(&estimate));
}

#[test]
fn each_kind_of_id_gets_a_sensible_plan_whose_other_figures_hold() {
    const RECORDS: usize = 20_000;
    let mut random = Random::new(1);
    let mut ids =
        |id: &dyn Fn(usize, &mut Random) -> String| lines(RECORDS, |n| format!("{} v{}", id(n, &mut random), n % 90));
    let uuid = |n: usize, random: &mut Random| {
        format!("018f3a2b-{:04x}-7{:03x}-8000-{:012x}", n / 4096, n % 4096, random.next() >> 16)
    };
    let (member, value) = ("SADD users {1}", "SET user:{1}:name {2}");
    let cases = [
        (ids(&|n, _| n.to_string()), member, "SETBIT users#{1|canonical|div:", 0.3),
        (ids(&|n, _| n.to_string()), value, "HSET user:#{1|canonical|", 9.5),
        (ids(&|_, random| (random.next() >> 24 << 12).to_string()), member, "SADD users#{1|canonical|mod:", 9.5),
        (ids(&uuid), value, "{1|uuid|drop:1}", 25.0),
        (ids(&|n, random| format!("{}{n}@example.com", random.word(1 + n % 9))), member, "|crc32|mod:", 14.0),
        (ids(&|n, _| format!("urn:acme:customer:eu-west-1:{:010}", 7 * n)), member, "|skip:28|width:10|", 1.2),
        (ids(&|_, random| format!("urn:acme:customer:{}", random.word(8))), member, "{1|first:18}", 13.0),
        // The last bytes, which a digest's bucket comes from, are all alike here.
        (ids(&|_, random| format!("{:016x}00aabbccddee", random.next())), member, "|unhex|crc32|", 19.5),
    ];
    let (work, target) = (Workspace::new(), newest_build().target);
    for (input, layout, expected, most) in cases {
        work.write("in.txt", &input);
        let plan = work.json(&["plan", "in.txt", "-l", layout, "--target=redis-8.8"]);
        let best = recommended(&plan);
        assert!(best.contains(expected) && per_record(&plan["candidates"][0], "redis-8.8") < most, "{plan:#}");
        for other in plan["candidates"].as_array().unwrap().iter().filter(|other| other["exact"] == false) {
            let exact =
                work.json(&["estimate", "in.txt", "-l", other["layout"][0].as_str().unwrap(), "--target=redis-8.8"]);
            let error = per_record(other, "redis-8.8") / per_record(&exact, "redis-8.8") - 1.0;
            assert!(error.abs() < 0.1, "{error} for {other}");
        }

        work.run(&["build", "in.txt", "-l", best, "--target", target, "-o", "dump.rdb", "--force"]).success();
        let mut server = Server::restore(newest_build(), &work.path("dump.rdb"), &[]);
        for line in input.lines().step_by(RECORDS / 10) {
            assert_eq!(
                ask(&mut server, best, line),
                if layout == member { "1" } else { line.split(' ').nth(1).unwrap() }
            );
        }
    }
}

#[test]
fn one_odd_id_at_the_very_end_rules_a_shorter_spelling_out() {
    let work = Workspace::new();
    let digests = lines(30_000, |n| format!("{:032x}", (n as u128).wrapping_mul(0x9e3779b97f4a7c15f39cc0605cedc835)));
    let (numbers, capitals) = (lines(30_000, |n| n.to_string()), digests[..32].to_uppercase());
    for (input, odd) in [(&numbers, "007"), (&digests, "unknown"), (&digests, &capitals)] {
        work.write("in.txt", format!("{input}{odd}\n"));
        let plan = work.json(&["plan", "in.txt", "-l", "SET k:{1} 1", "--target=redis-8.8", "--memory=32MiB"]);
        assert_eq!(plan["notes"].to_string().contains("add |lower"), odd == capitals);
        let estimate = work.json(&["estimate", "in.txt", "-l", recommended(&plan)]);
        assert_eq!((&estimate["records"], &estimate["duplicates"]), (&json!(30_001), &json!(0)), "{plan}");
        assert_eq!(plan["candidates"][0]["given"], false);
    }
    work.write("in.txt", numbers + "007\n");
    let plan = work.json(&["plan", "in.txt", "-l", "SETBIT k {1} 1", "--max-errors=1", "--rejects=bad.jsonl"]);
    assert_eq!((&plan["rejected"], &plan["candidates"][0]["given"]), (&json!(1), &json!(true)));
}

#[test]
fn order_repeats_threads_and_pipes_do_not_change_the_plan() {
    let work = Workspace::new();
    let input = work.sample("in.txt", &["appid-md5", "--records=30k", "--appids=3"]);
    let mut sorted: Vec<_> = input.lines().chain(input.lines().take(9000).cycle().take(27_000)).collect();
    sorted.sort_unstable();
    let outcome = |plan: Value| {
        (recommended(&plan).to_owned(), plan["candidates"][0]["memory"]["redis-8.8"]["used_bytes"].clone())
    };
    let job = ["plan", "-l", "SET {1}{2} 1", "--target=redis-8.8", "--json"];
    let piped = work.run_with_stdin(&[&job[..], &["-", "--memory=32MiB"]].concat(), sorted.join("\n").as_bytes());
    let from_file = work.run(&[&job[..], &["in.txt", "--threads=1"]].concat());
    assert_eq!(outcome(piped.success().json()), outcome(from_file.success().json()));
}

#[test]
fn several_layouts_are_planned_one_by_one_and_the_rest_is_kept() {
    let work = Workspace::new();
    let input = format!("id,name,age\n{}", lines(5000, |n| format!("{},name{n},{}", n % 4000, n % 90)));
    work.write("in.csv", &input);
    let layouts =
        ["HSET all:{id} {*}", "HSET u:{{{age}}}:{id} n {name} a {age}", "ZADD z {age} {id}", "SET n:{id} {name}"];
    let flags: Vec<_> = layouts.iter().flat_map(|layout| ["-l", layout]).collect();
    let args = [&["plan", "-", "--input-format=csv", "--json", "--target=valkey-9.1"], &flags[..]].concat();
    let plan = work.run_with_stdin(&args, input.as_bytes()).success().json();
    let best: Vec<_> = plan["candidates"][0]["layout"].as_array().unwrap().iter().flat_map(Value::as_str).collect();
    assert!(best[0].starts_with("HSET all:#") && best[2] == layouts[2], "{best:?}");
    assert!(best[1].starts_with("HSET u:{{{age}}}:#") && best[3].starts_with("HSET n:#"), "{best:?}");
    assert_eq!(plan["notes"].as_array().unwrap().len(), 1);

    let flags: Vec<_> = best.iter().flat_map(|layout| ["-l", layout]).collect();
    let estimate = work.json(&[&["estimate", "in.csv", "--target=valkey-9.1"], &flags[..]].concat());
    assert_eq!(per_record(&plan["candidates"][0], "valkey-9.1"), per_record(&estimate, "valkey-9.1"));
}

#[test]
fn says_so_where_nothing_beats_the_layout() {
    let work = Workspace::new();
    work.sample("in.txt", &["md5", "--records=20k"]);
    work.write("empty.txt", "");
    let tuned = recommended(&work.json(&["plan", "in.txt", "-l", "SADD s {1}", "--target=redis-7.4"])).to_owned();
    let large = format!("SET k:{{1|unhex}} {}{{1}}", "x".repeat(3000));
    let jobs: [&[&str]; 5] = [
        &["in.txt", "-l", &tuned],
        &["in.txt", "-l", "RPUSH l {1}"],
        &["in.txt", "-l", "SET {{{1}}} 1"],
        &["in.txt", "-l", "SET k{1} 1", "-l", &large],
        &["empty.txt", "-l", "SET {1} 1", "--min-records=0"],
    ];
    for job in jobs {
        let text = work.run(&[&["plan", "--target=redis-7.4"], job].concat()).success().text();
        assert!(text.contains("Nothing beats your layout") && text.contains(&format!("-l '{}'", job[2])), "{text}");
    }
}

#[test]
fn a_layout_that_needs_raised_thresholds_is_listed_apart() {
    let work = Workspace::new();
    let mut random = Random::new(2);
    work.write("in.txt", lines(10_000, |n| format!("{n} {}", random.word(70))));
    let job = ["in.txt", "-l", "SET u:{1} {2}", "--target=redis-7.4"];
    let plan = work.json(&[&["plan"], &job[..]].concat());
    let raised = &plan["conditional"][0];
    let config: Vec<_> = raised["config_lines"].as_array().unwrap().iter().flat_map(Value::as_str).collect();
    assert!(config.contains(&"hash-max-listpack-value 128"), "{raised}");
    assert!(per_record(raised, "redis-7.4") < 0.7 * per_record(&plan["candidates"][0], "redis-7.4"));

    work.write("redis.conf", config.join("\n"));
    let again = work.json(&[&["plan", "--server-config=redis.conf"], &job[..]].concat());
    assert!((per_record(&again["candidates"][0], "redis-7.4") / per_record(raised, "redis-7.4") - 1.0).abs() < 0.05);
}

#[test]
fn a_projection_tunes_for_the_future_and_a_budget_gives_the_shards() {
    let work = Workspace::new();
    work.sample("in.txt", &["appid-md5", "--records=20k"]);
    work.sample("all.txt", &["appid-md5", "--records=400k"]);
    let job = ["plan", "in.txt", "-l", "SET {1}{2} 1", "--target=redis-8.8"];
    let plan = work.json(&[&job[..], &["--project=400k", "--budget=4mb"]].concat());
    assert!(plan["candidates"][0]["overflow_records"].as_u64().unwrap() >= 560_000, "{plan:#}");
    assert!(plan["command"].as_str().unwrap().contains("--shards 3") && plan["shard_count"] == 3, "{plan:#}");
    let at_size = ["estimate", "all.txt", "-l", recommended(&plan), "--target=redis-8.8", "--budget=4mb"];
    let error = per_record(&plan["candidates"][0], "redis-8.8")
        / per_record(&work.json(&[&at_size[..], &["--shards=3"]].concat()), "redis-8.8");
    assert!((error - 1.0).abs() < 0.05, "{error}");
    work.run(&[&at_size[..], &["--shards=2"]].concat()).exits(1, &[]);

    let one_slot =
        work.run(&["plan", "in.txt", "-l", "SADD {{a}} {2}", "--budget=100kb", "--json"]).exits(1, &["budget"]);
    assert_eq!(one_slot.json()["shard_count"], Value::Null);
}

#[test]
fn the_command_and_the_job_file_carry_the_options_over() {
    let work = Workspace::new();
    work.write("-it's $(in).txt", format!("the id;b\n{}", lines(2000, |n| format!("{n};x"))));
    work.write("conf/redis.conf", "hash-max-listpack-entries 20\n");
    let options = ["--delimiter=;", "--header", "--expire-at=2099-01-01T00:00:00Z", "--server-config=conf/redis.conf"];
    let job = ["plan", "-l", r#"SET "it's `x`:{the id}" {b}"#, "--write-job=conf/job.toml", "--html=plan.html"];
    let args = [&job[..], &options, &["--json", "--", "-it's $(in).txt"]].concat();
    let plan = work.run(&args).success().json();
    assert!(plan["candidates"][0]["largest_key"]["entries"].as_u64().unwrap() <= 20);
    assert!(String::from_utf8(work.read("plan.html")).unwrap().contains("canonical"));
    work.run(&args).trouble(&["already exists"]);

    build(&work, &plan);
    let mut server = Server::restore(newest_build(), &work.path("dump.rdb"), &[]);
    let key: Vec<u8> = server.query("RANDOMKEY");
    assert!(key.starts_with(b"it's `x`:") && server.query::<i64>(("TTL", key)) > 0);
    let pasted = work.read("dump.rdb");
    work.run(&["build", "--job", "conf/job.toml", "--force"]).success();
    assert!(work.read("dump.rdb") == pasted && !work.path("conf/dump.rdb").exists());
}

#[test]
fn an_update_with_the_written_job_keeps_the_other_ids() {
    for swapping in [&["--format=resp", "--replace"][..], &["--format=restore"]] {
        let work = Workspace::new();
        let input = work.sample("in.txt", &["md5", "--records=40k"]);
        work.write("update.txt", &input[..400 * 33]);
        let job = ["plan", "in.txt", "-l", "SET {1} 1", "--target", newest_build().target, "--write-job=job.toml"];
        let plan = work.json(&[&job[..], swapping].concat());
        assert!(plan["notes"][0].as_str().unwrap().contains("an update would delete"), "{}", plan["notes"]);
        assert!(String::from_utf8(work.read("job.toml")).unwrap().contains("deletes the other ids of each bucket"));

        let mut server = Server::start(newest_build(), &[]);
        for input in ["in.txt", "update.txt"] {
            work.run(&["build", "--job=job.toml", input, "--force"]).success();
            server.pipe(&work.path("dump.resp")).success();
            assert_eq!(entries(&mut server, recommended(&plan)), 40_000);
        }
    }
}

#[test]
fn options_stay_where_they_mean_the_same() {
    let work = Workspace::new();
    work.sample("in.txt", &["md5", "--records=5k"]);
    let plan = |layout, options: &[&str]| work.json(&[&["plan", "in.txt", "-l", layout], options].concat());
    let has = |plan: &Value, flag| plan["command"].as_str().unwrap().contains(flag);
    assert!(has(&plan("RPUSH l {1}", &["--format=resp", "--replace"]), "--replace"));

    for (layout, stays) in [("SET {1} 1", false), ("RPUSH l {1}", true)] {
        work.write("base.json", work.json(&["estimate", "in.txt", "-l", layout]).to_string());
        let plan = plan(layout, &["--baseline=base.json", "--max-growth=10%"]);
        assert_eq!([has(&plan, "--baseline"), has(&plan, "--max-growth")], [stays; 2]);
        assert_eq!(plan["notes"].to_string().contains("--baseline"), !stays);
    }

    build(&work, &plan("SET {1} 1", &["--max-errors=1e19", "--write-job=job.toml"]));
    work.run(&["estimate", "--job=job.toml"]).success();
}

#[test]
fn a_sample_too_small_to_project_is_refused_with_the_reason() {
    let work = Workspace::new();
    work.sample("in.txt", &["md5", "--records=20"]);
    work.run(&["plan", "in.txt", "-l", "SET {1} 1", "--project=1M"]).trouble(&["fewer than 100 records"]);
}

#[test]
fn layouts_that_buckets_would_change_stay_as_they_are() {
    let work = Workspace::new();
    work.write("in.txt", lines(2000, |n| format!("{n} {} a+b", n % 80)));
    let cases: [(&[&str], &str); 12] = [
        (&["INCR c:{1}"], "it counts"),
        (&["HINCRBY c {1} {2}"], "it counts"),
        (&["APPEND c:{1} {2}"], "it appends"),
        (&["SET c:{1} {2} NX"], "the first value"),
        (&["SET c:{1} {2} EX 60"], "an expiry of its own"),
        (&["SET c:{1} {2}", "EXPIRE c:{1} 60"], "may give its keys an expiry"),
        (&["SADD c:{1} {3|split:+}"], "each element"),
        (&["SET c:{1?} 1"], "lack the id"),
        (&["LPUSH c:{1} {2}"], "order"),
        (&["XADD c:{1} 1-* a {2}"], "only a stream"),
        (&["PFADD c:{1} {2}"], "HyperLogLog"),
        (&["GEOADD c {2} {2} {1}"], "by place"),
    ];
    for (layouts, reason) in cases {
        let flags = layouts.iter().flat_map(|layout| ["-l", layout]);
        let plan = work.json(&["plan", "in.txt", "--target", "redis-7.4"].into_iter().chain(flags).collect::<Vec<_>>());
        assert_eq!(plan["candidates"].as_array().unwrap().len(), 1, "{layouts:?}");
        assert_eq!(plan["candidates"][0]["layout"], json!(layouts));
        assert!(plan["notes"][0].as_str().unwrap().contains(reason), "{}", plan["notes"]);
    }
}

#[test]
fn conditions_optional_values_and_filters_carry_over() {
    let work = Workspace::new();
    let input = lines(6000, |n| match n % 3 {
        0 => r#"{"id":"no number","on":"n"}"#.into(),
        1 => format!(r#"{{"id":" {n}.0","on":"y","a":{n},"b":null}}"#),
        _ => format!(r#"{{"id":" {n}.0","on":"y","a":null,"b":"x"}}"#),
    });
    work.write("in.jsonl", &input);
    let job = ["--where", "on=y", "-l", "HSET u:{id|trim|integer} a {a?|json} b {b?}", "-l", "INCR n:{on}", "--json"];
    let plan = work.run(&[&["plan", "in.jsonl"], &job[..]].concat()).success().json();
    assert!(plan["candidates"][0]["saving"].as_f64().unwrap() > 0.5 && plan["filtered"] == 2000, "{plan}");
    build(&work, &plan);
    let mut server = Server::restore(newest_build(), &work.path("dump.rdb"), &[]);
    for (id, expected) in [("4", [Some("4"), None]), ("5.0", [None, Some("x")]), ("6", [None, None])] {
        let job = rdbforge::Job { layouts: vec![recommended(&plan).into()], ..Default::default() };
        let query = rdbforge::lookup::lookup(&job, &[format!("id={id}")]).unwrap().queries.remove(0);
        let reply = replay(&mut server, &[[command(&[&"HMGET", &query.key]), query.fields].concat()]).remove(0);
        assert_eq!(
            redis::from_redis_value::<Vec<Option<String>>>(reply).unwrap(),
            expected.map(|it| it.map(String::from))
        );
    }

    // The copy of a pipe keeps the cells' types, and the filtered records that --project counts.
    let job = [&job[..], &["--project", "60k"]].concat();
    let piped = work.run_with_stdin(&[&["plan", "-"], &job[..]].concat(), input.as_bytes()).success().json();
    let read = work.run(&[&["plan", "in.jsonl"], &job[..]].concat()).success().json();
    assert!(piped["candidates"] == read["candidates"] && read["candidates"][0]["given"] == false, "{piped}");
}
