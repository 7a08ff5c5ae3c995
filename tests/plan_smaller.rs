//! Fingerprints, `APPEND` buckets, `--pick` and deployed layouts, on real servers.

mod support;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use support::{Random, Server, Workspace, build_for, command, newest_build, replay};

const FLAT: &str = "SET {1}{2} 1";
const DAILY: &str = "SADD users:2031-03-17:{1|lower|last:3} {1|lower}";
const TARGETS: [&str; 3] = ["redis-7.4", "redis-8.8", "valkey-9.1"];

fn lines(count: usize, line: impl FnMut(usize) -> String) -> String {
    (0..count).map(line).map(|line| line + "\n").collect()
}

fn rows(plan: &Value) -> Vec<&Value> {
    ["candidates", "conditional"].iter().flat_map(|list| plan[list].as_array().unwrap()).collect()
}

fn layout(candidate: &Value) -> &str {
    candidate["layout"][0].as_str().unwrap()
}

fn rate(candidate: &Value) -> f64 {
    candidate["false_positive_rate"].as_f64().unwrap()
}

fn per_record(candidate: &Value, target: &str) -> f64 {
    candidate["memory"][target]["bytes_per_record"].as_f64().unwrap()
}

/// The number of the row with `APPEND` buckets.
fn appended_row(plan: &Value) -> Option<usize> {
    rows(plan).iter().position(|row| row["searched_by_client"] == true).map(|index| index + 1)
}

fn number_after(text: &str, start: &str) -> u64 {
    text.split_once(start).unwrap().1.split(|c: char| !c.is_ascii_digit()).next().unwrap().parse().unwrap()
}

/// How many of `ids` the server finds, asked as a fingerprint layout for the key `s` says.
fn found(server: &mut Server, layout: &str, ids: impl Iterator<Item = String>) -> usize {
    let (buckets, bytes) = (number_after(layout, "mod:"), number_after(layout, "last:") as usize);
    let ask = |id: String| {
        let digest = Sha256::digest(id);
        let bucket = (u64::from_be_bytes(digest[..8].try_into().unwrap()) >> 16) % buckets;
        let member = i64::from_be_bytes(digest[24..].try_into().unwrap()) << (64 - 8 * bytes) >> (64 - 8 * bytes);
        command(&[&"SISMEMBER", &format!("s#{bucket}"), &member.to_string()])
    };
    replay(server, &ids.map(ask).collect::<Vec<_>>()).into_iter().filter(|it| *it == redis::Value::Int(1)).count()
}

fn restore(work: &Workspace, input: &str) -> Server {
    work.run(&["build", "--job=job.toml", input, "--force"]).success();
    Server::restore(newest_build(), &work.path("dump.rdb"), &[])
}

#[test]
fn the_reference_jobs_meet_their_bytes_at_full_size() {
    let work = Workspace::new();
    work.sample("one.txt", &["appid-md5", "--records=20k"]);
    work.sample("forty.txt", &["appid-md5", "--records=20k", "--appids=40"]);
    work.sample("daily.txt", &["md5", "--records=20k"]);
    let jobs: [(&[&str], f64); 4] = [
        (&["one.txt", "-l", FLAT, "--project=100M"], 15.5),
        (&["one.txt", "-l", "HSET {1}{2|unhex|first:3} {2|unhex|skip:3} 1", "--project=100M"], 15.5),
        (&["forty.txt", "-l", FLAT, "--project=100M"], 17.0),
        (&["daily.txt", "-l", DAILY, "--ttl=2d", "--project=27M"], 16.0),
    ];
    for ((job, most_appended), target) in jobs.into_iter().flat_map(|job| TARGETS.map(|target| (job, target))) {
        let plan = work.json(&[&["plan", "--false-positives=1e-6", "--target", target], job].concat());
        let rows = rows(&plan);
        let (narrow, wide, appended) = (rows[0], rows[1], rows[appended_row(&plan).unwrap() - 1]);
        assert!(per_record(narrow, target) <= 5.0 && rate(narrow) <= 1e-6, "{narrow}");
        assert!(per_record(wide, target) <= 9.5 && rate(wide) <= 1e-15, "{wide}");
        assert!(per_record(appended, target) <= most_appended && rate(appended) == 0.0, "{appended}");
    }
}

#[test]
fn fingerprints_take_what_the_plan_says_and_need_the_option() {
    const RECORDS: f64 = 60_000.0;
    let work = Workspace::new();
    let input = work.sample("in.txt", &["md5", "--records=60k"]);
    for (target, allowed, most) in [(TARGETS[0], 1e-15, 9.5), (TARGETS[1], 1e-6, 5.0), (TARGETS[2], 1e-15, 9.5)] {
        let option = format!("--false-positives={allowed}");
        let job = ["plan", "in.txt", "-l", "SADD s {1}", "--target", target, "--write-job=job.toml", "--force"];
        let plan = work.json(&[&job[..], &[&option]].concat());
        let best = &plan["candidates"][0];
        assert!(rate(best) > 0.0 && rows(&plan).iter().all(|row| rate(row) <= allowed), "{plan:#}");
        assert!(best["gives_up"].to_string().contains("may remove another"));
        assert!(plan["command"].as_str().unwrap().contains("--false-positives"));

        let Some(build) = build_for(target) else { continue };
        let steps = work.run(&["build", "--job=job.toml", "--force"]).success().text();
        assert!(!steps.contains("--false-positives"), "{steps}");
        let empty: f64 = Server::start(build, &[]).info("used_memory").unwrap();
        let mut server = Server::restore(build, &work.path("dump.rdb"), &[]);
        let measured = (server.info::<f64>("used_memory").unwrap() - empty) / RECORDS;
        assert!(measured <= most && (measured / per_record(best, target) - 1.0).abs() < 0.05, "{measured} {best}");
        assert_eq!(found(&mut server, layout(best), input.lines().map(String::from)), RECORDS as usize);
    }

    let job = ["plan", "in.txt", "-l", "SADD s {1}", "--target=redis-8.8"];
    assert!(rows(&work.json(&job)).iter().all(|row| rate(row) == 0.0 && !layout(row).contains("sha256")));
    let text = work.run(&job).success().text();
    assert_eq!(text.lines().filter(|line| line.contains("--false-positives")).count(), 1, "{text}");
    assert!(text.lines().count() <= 15 + 7, "{text}");
}

#[test]
fn absent_ids_are_found_no_more_often_than_stated_up_to_the_overflow() {
    const ASKED: usize = 50_000;
    type Id = fn(usize) -> String;
    let kinds: [(Id, f64); 3] = [
        (|n| (n as u64 * 0x1000_0001_0000).to_string(), 0.01),
        (|n| format!("user{n}@{}.example.com", n % 7), 0.002),
        // Every id ends alike, and those that are absent differ from a stored one in the last digit alone.
        (|n| format!("{:031x}{}", (n as u128 / 2).wrapping_mul(0x9e3779b97f4a7c15f39cc0605cedc835) >> 4, n % 2), 0.004),
    ];
    let work = Workspace::new();
    for (id, allowed) in kinds {
        work.write("in.txt", lines(10_000, |n| id(2 * n)));
        let option = format!("--false-positives={allowed}");
        let job = ["plan", "in.txt", "-l", "SADD s {1}", "--write-job=job.toml", "--force", &option];
        let plan = work.json(&[&job[..], &["--target", newest_build().target]].concat());
        let best = &plan["candidates"][0];
        assert!(rate(best) <= allowed && rate(best) > allowed / 2.0, "{best}");

        let full = best["overflow_records"].as_u64().unwrap() as usize;
        assert!(full >= 15_000, "{best}");
        work.write("full.txt", lines(full, |n| id(2 * n)));
        let mut server = restore(&work, "full.txt");
        assert_eq!(found(&mut server, layout(best), (0..full).map(|n| id(2 * n))), full);
        let hits = found(&mut server, layout(best), (0..ASKED).map(|n| id(2 * n + 1))) as f64;
        let stated = rate(best) * ASKED as f64;
        assert!(hits <= stated + 2.0 * stated.sqrt() && hits > stated / 2.0, "{hits} hits, {stated} stated: {best}");
    }
}

#[test]
fn the_rate_is_that_of_the_fullest_keys() {
    let work = Workspace::new();
    work.write("in.txt", lines(30_000, |n| format!("{} name{n}x", if n % 4 == 0 { n % 5 } else { 9 })));
    let plan = work.json(&["plan", "in.txt", "-l", "SADD s{1} {2|md5}", "--false-positives=0.003"]);
    let best = &plan["candidates"][0];
    let fullest = 0.75 * best["overflow_records"].as_f64().unwrap() / number_after(layout(best), "mod:") as f64;
    assert!(layout(best).ends_with("last:2|int}") && fullest / 65_536.0 <= rate(best) && rate(best) <= 0.003, "{best}");
}

#[test]
fn says_why_a_rate_changes_nothing_and_refuses_what_is_no_rate() {
    let work = Workspace::new();
    work.write("in.txt", lines(5000, |n| format!("{n} x{n}y")));
    for (layout, allowed, reason) in [
        ("SET {1} {2}", "1e-6", "with values"),
        ("SADD s {2}", "1e-30", "64 bits cannot"),
        ("SADD s {1}", "1e-6", "no smaller"),
    ] {
        let plan = work.json(&["plan", "in.txt", "-l", layout, "--false-positives", allowed]);
        assert!(plan["notes"].to_string().contains(reason) && rows(&plan).iter().all(|row| rate(row) == 0.0), "{plan}");
    }
    for wrong in ["--false-positives=1", "--false-positives=-0.1", "--false-positives=nan"] {
        work.run(&["plan", "in.txt", "-l", "SADD s {1}", wrong]).trouble(&["not a probability"]);
    }
}

#[test]
fn appended_buckets_keep_the_last_value_and_take_the_same_memory_after_a_load() {
    const IDS: usize = 30_000;
    let (work, mut random) = (Workspace::new(), Random::new(3));
    let ids: Vec<u128> = (0..IDS).map(|_| u128::from(random.next()) << 64 | u128::from(random.next())).collect();
    let value = |line: usize| format!("{}{}", ["DE", "FR", "US", "JP", "BR", "IN", "CN"][line % 7], line % 10);
    work.write("in.txt", lines(IDS + 1000, |line| format!("{:032x} {}", ids[line % IDS], value(line))));
    for target in TARGETS {
        let job = ["plan", "in.txt", "-l", "SET u:{1} {2}", "--target", target];
        let row = appended_row(&work.json(&job)).unwrap();
        let plan = work.json(&[&job[..], &["--pick", &row.to_string(), "--write-job=job.toml", "--force"]].concat());
        let picked = plan["conditional"].as_array().unwrap().last().unwrap();
        assert!(picked["exact"] == true && plan["command"].as_str().unwrap().contains(layout(picked)), "{plan:#}");
        assert!(layout(picked).ends_with("|unhex|drop:1}{2|width:3}"), "{picked}");

        let Some(build) = build_for(target) else { continue };
        work.run(&["build", "--job=job.toml", "--force"]).success();
        let (mut restored, mut loaded) =
            (Server::restore(build, &work.path("dump.rdb"), &[]), Server::start(build, &[]));
        work.run(&["load", "--job=job.toml", "--url", &loaded.url()]).success();
        let keys: Vec<_> = (0..number_after(layout(picked), "mod:")).map(|bucket| format!("u:#{bucket}")).collect();
        let usage: Vec<_> = keys.iter().map(|key| command(&[&"MEMORY", &"USAGE", key])).collect();
        assert_eq!(replay(&mut restored, &usage), replay(&mut loaded, &usage), "{target}");

        let buckets: Vec<Vec<u8>> = loaded.query(("MGET", &keys));
        for (index, id) in ids.iter().enumerate().step_by(20) {
            let bucket = &buckets[(id % (1 << 48)) as usize % keys.len()];
            let entry = bucket.rchunks(18).find(|entry| entry[..15] == id.to_be_bytes()[..15]).unwrap();
            assert_eq!(entry[15..], *value(if index < 1000 { index + IDS } else { index }).as_bytes());
        }
    }
}

#[test]
fn only_entries_of_one_width_are_appended_and_repeats_are_priced() {
    let (work, mut random) = (Workspace::new(), Random::new(4));
    let words: Vec<_> = (0..20_000).map(|_| random.word(9)).collect();
    let even = lines(words.len(), |n| format!("{} v{} {}", words[n], n % 10, 1000 * n + 7));
    let plan = |input: &str, layout: &str| {
        work.write("in.txt", input);
        work.json(&["plan", "in.txt", "-l", layout, "--target=redis-8.8"])
    };
    for (input, given) in
        [(even.clone(), "SET {3} {2}"), (even.clone() + &even[..even.find(" v0 1000007").unwrap() - 9], "SET {1} {2}")]
    {
        let plan = plan(&input, given);
        let row = rows(&plan)[appended_row(&plan).unwrap() - 1];
        let exact = work.json(&["estimate", "in.txt", "-l", layout(row), "--target=redis-8.8"]);
        assert!((per_record(row, "redis-8.8") / per_record(&exact, "redis-8.8") - 1.0).abs() < 0.03, "{row} {exact}");
    }
    for input in [even.clone() + "abcdefghi v10 1\n", even.clone() + "abcdefgh v1 1\n", even.repeat(2)] {
        assert_eq!(appended_row(&plan(&input, "SET {1} {2}")), None);
    }
}

#[test]
fn every_row_can_be_picked_and_keeps_its_number() {
    let work = Workspace::new();
    work.sample("in.txt", &["appid-md5", "--records=4k"]);
    let job = ["plan", "in.txt", "-l", FLAT, "--write-job=job.toml", "--force"];
    let plan = work.json(&job);
    let layouts = |plan: &Value| rows(plan).into_iter().map(|row| layout(row).to_owned()).collect::<Vec<_>>();
    for (number, row) in (1..).zip(rows(&plan)) {
        let picked = work.json(&[&job[..], &["--pick", &number.to_string()]].concat());
        assert_eq!((layouts(&picked), &picked["picked"]), (layouts(&plan), &json!(number)));
        assert!(picked["command"].as_str().unwrap().contains(&format!("-l '{}'", layout(row))), "{picked}");
        let written = rdbforge::Job::read(&work.path("job.toml")).unwrap();
        assert_eq!((&written.layouts[0][..], written.pick), (layout(row), None));
        assert_eq!(json!(written.target), row["oldest_target"]);
    }
    work.run(&[&job[..], &["--pick=0"]].concat()).trouble(&["names no row"]);
    work.run(&[&job[..], &["--pick=99"]].concat()).trouble(&["names no row"]);

    // The budget is for the picked row.
    let given = rows(&plan).iter().position(|row| row["given"] == true).unwrap() + 1;
    let budget = [&job[..], &["--shards=1", "--shard-by={1}", "--budget=3mb", "--copies=12"]].concat();
    work.run(&budget).success();
    work.run(&[&budget[..], &["--pick", &given.to_string()]].concat()).exits(1, &["budget"]);
}

#[test]
fn a_row_that_needs_raised_thresholds_is_priced_with_them() {
    let (work, mut random) = (Workspace::new(), Random::new(5));
    work.write("in.txt", lines(5000, |n| format!("{n} {}", random.word(70 + n % 2))));
    let job = ["plan", "in.txt", "-l", "SET u:{1} {2}", "--target=redis-7.4", "--write-job=job.toml", "--force"];
    let plan = work.json(&job);
    let picked = work.json(&[&job[..], &["--pick", &rows(&plan).len().to_string()]].concat());
    let [expected, exact] = [&plan, &picked].map(|plan| per_record(&plan["conditional"][0], "redis-7.4"));
    assert!((exact / expected - 1.0).abs() < 0.05 && picked["conditional"][0]["exact"] == true, "{picked}");
    assert!(String::from_utf8(work.read("job.toml")).unwrap().contains("redis.conf: hash-max-listpack-value 128"));
    work.run(&["plan", "--job=job.toml", "--write-job=again.toml"]).success();
    assert_eq!(work.read("again.toml"), work.read("job.toml"));
}

#[test]
fn a_deployed_layout_stays_until_it_overflows() {
    let (work, mut random) = (Workspace::new(), Random::new(6));
    let line = |n: usize| format!("{:016x}{:016x} {} v{} x{n}@a.test", random.next(), random.next(), 977 * n, n % 10);
    let input: Vec<_> = (0..30_000).map(line).map(|line| line + "\n").collect();
    for (name, records) in [("fewer.txt", 1000), ("in.txt", 6000), ("more.txt", 8000), ("far.txt", 30_000)] {
        work.write(name, input[..records].concat());
    }
    let jobs: [(&[&str], bool); 6] = [
        (&["-l", "SADD s:{1|last:2} {1}"], false),
        (&["-l", "SADD s {1}", "--false-positives=0.002"], false),
        (&["-l", "SET u:{4} {3}"], false),
        (&["-l", "HSET u:{4} a {3} b {2}"], false),
        (&["-l", "SET u:{2}:a {3}"], false),
        (&["-l", "SET u:{1} {3}"], true),
    ];
    for (given, appends) in jobs {
        let job = [&["plan", "in.txt", "--target=redis-8.8"], given].concat();
        let row = if appends { appended_row(&work.json(&job)).unwrap() } else { 1 };
        let first = work.json(&[&job[..], &["--pick", &row.to_string(), "--write-job=job.toml", "--force"]].concat());
        let deployed = rows(&first)[row - 1];
        assert_eq!(first["deployed"], json!([]));
        let again = |options: &[&str]| work.json(&[&["plan", "--job=job.toml"], options].concat());

        for input in ["fewer.txt", "more.txt"] {
            let plan = again(&[input]);
            assert_eq!(
                (layout(&plan["candidates"][0]), &plan["deployed"][0]["keep"]),
                (layout(deployed), &json!(true))
            );
            let [was, is] = [deployed, &plan["deployed"][0]].map(|it| it["overflow_records"].as_f64().unwrap());
            assert!((is / was - 1.0).abs() < 0.1 && rate(&plan["candidates"][0]) == rate(deployed), "{plan:#}");
        }
        let text = work.run(&["plan", "--job=job.toml"]).success().text();
        assert!(text.contains("Keep your layout: it holds until") && text.contains("changes every key"), "{text}");

        let beyond = format!("--project={}", 3 * deployed["overflow_records"].as_u64().unwrap());
        let plan = again(&["far.txt", &beyond]);
        let best = &plan["candidates"][0];
        assert_eq!((&plan["deployed"][0]["keep"], &plan["deployed"][0]["outgrown"]), (&json!(false), &json!(true)));
        assert!(layout(best).split(' ').nth(1).unwrap().matches('#').count() == 1 && rate(best) <= 0.002, "{best}");
        assert_eq!(best["searched_by_client"], appends);
        assert!(layout(best).contains("#v2:{"), "{best}");
        assert!(best["overflow_records"].as_u64() > plan["planned_records"].as_u64(), "{plan:#}");
    }
}

#[test]
fn a_deployed_layout_gives_way_to_another_rate() {
    let work = Workspace::new();
    work.sample("in.txt", &["md5", "--records=10k"]);
    for (first, then, member) in [("0", "1e-6", "last:4|int}"), ("1e-6", "1e-15", "last:8|int}")] {
        let job = ["plan", "in.txt", "-l", "SADD s {1}", "--write-job=job.toml", "--force", "--false-positives", first];
        work.run(&job).success();
        let plan = work.json(&["plan", "--job=job.toml", "--false-positives", then]);
        assert!(plan["deployed"][0]["keep"] == false && layout(&plan["candidates"][0]).ends_with(member), "{plan:#}");
    }
}

#[test]
fn ids_that_end_alike_fill_every_bucket() {
    let (work, mut random) = (Workspace::new(), Random::new(7));
    work.write("in.txt", lines(3000, |n| format!("u{}x {}", random.next() >> 24, random.word(80 + n % 2))));
    let plan = work.json(&["plan", "in.txt", "-l", "SET {1} {2}", "--target=redis-8.8", "--write-job=job.toml"]);
    let keys = work.json(&["estimate", "--job=job.toml"])["keys"].as_u64().unwrap();
    assert_eq!(keys, number_after(layout(&plan["candidates"][0]), "mod:"), "{plan:#}");
    assert_eq!(work.json(&["plan", "--job=job.toml"])["deployed"][0]["outgrown"], false);
}

#[test]
fn a_job_past_its_rate_of_false_positives_fails_and_is_planned_under_new_names() {
    let work = Workspace::new();
    // With one set of buckets, and with one for each value of the second column.
    for given in ["SADD s {1|unhex}", "SADD s{2} {1|unhex}"] {
        let input = |count| lines(count, |n| format!("{n:032x} {}", ["a", "a", "a", "b", "a", "c"][n % 6]));
        work.write("in.txt", input(3000));
        work.write("more.txt", input(9000));
        let job = ["plan", "in.txt", "-l", given, "--false-positives=0.5%", "--write-job=job.toml", "--force"];
        let plan = work.json(&job);
        assert!(layout(&plan["candidates"][0]).ends_with("{1|width:32|unhex|sha256|unhex|last:2|int}"), "{plan:#}");
        assert_eq!(rdbforge::Job::read(&work.path("job.toml")).unwrap().false_positives, Some(0.005));
        work.run(&["estimate", "--job=job.toml"]).success();
        for more in [&[][..], &["-l", "SADD other:{2} {1}", "-l", layout(&plan["candidates"][0])]] {
            let build = [&["build", "--job=job.toml", "more.txt"], more].concat();
            work.run(&build).exits(1, &["too many false positives", "allows 5e-3"]);
            assert!(!work.path("dump.rdb").exists());
        }

        let again = work.json(&["plan", "--job=job.toml", "more.txt", "--write-job=next.toml", "--force"]);
        assert!(layout(&again["candidates"][0]).contains("#v2:{"), "{again:#}");
        assert_eq!(work.json(&["plan", "--job=next.toml"])["deployed"][0]["keep"], true);
        let third = work.json(&["plan", "--job=next.toml", "--false-positives=1e-12"]);
        assert!(layout(&third["candidates"][0]).contains("#v3:{"), "{third:#}");
    }
}

#[test]
fn packed_ids_have_room_to_grow_and_their_limit_is_stated() {
    let work = Workspace::new();
    work.write("in.txt", lines(3000, |n| format!("{} {}", 1000 + n, n % 10)));
    let plan = work.json(&["plan", "in.txt", "-l", "SET s:{1} {2}", "--project=100k", "--target=redis-8.8"]);
    let row = rows(&plan)[appended_row(&plan).unwrap() - 1];
    assert!(row["largest_id"].as_u64().is_some_and(|id| id > 2_000_000), "{row}");

    let narrow = ["plan", "in.txt", "-l", "APPEND s:#{1|canonical|mod:101} {1|canonical|div:101|pack:1}{2|width:1}"];
    let text = work.run(&narrow).success().text();
    assert!(text.contains("holds until about 19,000 records, and ids up to 25,855"), "{text}");
    assert_eq!(work.json(&[&narrow[..], &["--project=40k"]].concat())["deployed"][0]["outgrown"], true);
    work.write("in.txt", "25855 1\n25856 1\n");
    work.run(&narrow).trouble(&["in.txt:2", "plan afresh"]);
}

#[test]
fn a_partial_replace_of_appended_buckets_counts_ids_and_points_to_merge() {
    let (work, server) = (Workspace::new(), Server::start(newest_build(), &[]));
    work.write("all.txt", lines(5000, |n| format!("{n:08}")));
    work.write("part.txt", lines(20, |n| format!("{n:08}")));
    let url = server.url();
    let load =
        |more: &[&str]| work.run(&[&["load", "-l", "APPEND b#{1|mod:2} {1|width:8}", "--url", &url], more].concat());
    load(&["all.txt"]).success();
    load(&["part.txt", "--replace"]).trouble(&["hold 5,000 ids for 20", "--merge"]);
    load(&["all.txt", "--replace"]).success();
}

#[test]
fn a_few_odd_ids_among_digests_are_pointed_out_and_a_projection_shows_its_range() {
    let (work, mut random) = (Workspace::new(), Random::new(8));
    let digests = lines(3000, |_| format!("{:016x}{:016x}", random.next(), random.next()));
    for (last, is_noted) in [("N/A\n", true), ("abcd\n", true), ("", false)] {
        work.write("in.txt", format!("{digests}{last}"));
        let text = work.run(&["plan", "in.txt", "-l", "SADD s {1}", "--project=20k"]).success().text();
        assert_eq!(text.contains("add |width:32|unhex to it"), is_noted, "{text}");
        assert!(text.contains("; range "), "{text}");
    }
}
