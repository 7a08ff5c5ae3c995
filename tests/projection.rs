//! `--project`, against the estimate of the full data. That estimate is checked against servers in
//! `accuracy.rs`, and `scripts/projection` checks full-size projections against real loads.

mod support;

use serde_json::Value;
use support::{Random, Workspace};

const RECORDS: usize = 200_000;
const SAMPLE: usize = 10_000;

struct Data {
    work: Workspace,
}

impl Data {
    /// `line` makes each record from its number. The sample is the first of them.
    fn new(mut line: impl FnMut(usize, &mut Random) -> String) -> Self {
        let (work, mut random) = (Workspace::new(), Random::new(7));
        let lines: Vec<_> = (0..RECORDS).map(|number| line(number, &mut random) + "\n").collect();
        work.write("all.txt", lines.concat());
        work.write("sample.txt", lines[..SAMPLE].concat());
        Self { work }
    }

    fn estimate(&self, input: &str, options: &[&str]) -> Value {
        self.work.json(&[&["estimate", input], options].concat())
    }

    fn project(&self, options: &[&str]) -> Value {
        self.estimate("sample.txt", &[options, &["--project", &RECORDS.to_string()]].concat())
    }

    /// On every target the range holds the truth, and the likely figure is within `percent` of it.
    #[track_caller]
    fn check(&self, options: &[&str], percent: f64) -> Value {
        let (projected, truth) = (self.project(options), self.estimate("all.txt", options));
        assert_eq!(projected["projection"]["supported"], true, "{options:?}: {}", projected["projection"]);
        for (target, truth) in truth["memory"].as_object().unwrap() {
            let memory = &projected["memory"][target];
            let figures = [&memory["range_bytes"][0], &memory["used_bytes"], &memory["range_bytes"][1]];
            let [low, likely, high] =
                figures.map(|bytes| bytes.as_f64().unwrap() / truth["used_bytes"].as_f64().unwrap());
            let is_close = (likely - 1.0).abs() * 100.0 <= percent;
            assert!(low <= 1.0 && 1.0 <= high && is_close, "{options:?} on {target}: {low} {likely} {high}");
        }
        projected
    }

    #[track_caller]
    fn check_declined(&self, layouts: &[&str], reason: &str) {
        let job = [&["estimate", "sample.txt", "--project", "100M"], layouts].concat();
        let cause = ["cannot support a projection", reason];
        assert!(!self.work.run(&job).exits(1, &cause).text().contains("Provision"));
        self.work.run(&[&job[..], &["-q"]].concat()).exits(1, &cause);
        let gated = self.work.run(&[&job[..], &["--budget", "1000tb", "--json"]].concat()).exits(1, &cause);
        assert_eq!(gated.json()["memory"], serde_json::json!({}));
    }
}

fn digest(random: &mut Random) -> String {
    format!("{:016x}{:016x}", random.next(), random.next())
}

/// One of `count`, with a chance of about one over its rank.
fn zipf(random: &mut Random, count: f64) -> u64 {
    count.powf(random.next() as f64 / u64::MAX as f64) as u64
}

#[test]
fn buckets_fill_and_flat_keys_multiply() {
    let data = Data::new(|_, random| digest(random));
    let buckets = data.check(&["-l", "HSET {1|unhex|first:2} {1|unhex|skip:2} 1"], 1.0);
    let filled = 65_536.0 * (1.0 - (-(RECORDS as f64) / 65_536.0).exp());
    assert!((buckets["projection"]["keys"].as_f64().unwrap() / filled - 1.0).abs() < 0.001);
    assert_eq!((&buckets["records"], &buckets["projection"]["records"]), (&SAMPLE.into(), &RECORDS.into()));
    data.check(&["-l", "SET {1} 1", "--ttl", "1d"], 1.0);
    data.check(&["-l", "SADD {1|last:1} {1}", "--format", "resp"], 3.0);
    data.check(&["-l", "HSET u:{1} a 1", "-l", "HSET u:{1} b {1}", "-l", "RPUSH {1|first:2} {1}"], 2.0);
}

#[test]
fn keys_that_will_cross_a_threshold_are_priced_past_it() {
    let data = Data::new(|_, random| digest(random));
    let crossing = data.check(&["-l", "SADD {1|crc32|mod:1560} {1}"], 3.0);
    assert_eq!(crossing["advice"][0]["topic"], "past-threshold");

    let rarely_long = Data::new(|_, random| {
        let len = if random.below(500) == 0 { 70 } else { 5 };
        format!("{} {}", digest(random), random.word(len))
    });
    rarely_long.check(&["-l", "HSET {1|crc32|mod:500} {1} {2}"], 12.0);
}

#[test]
fn skewed_and_open_ended_keys_stay_within_the_range() {
    let data = Data::new(|_, random| format!("{} {}", 100_000 + zipf(random, 1000.0), digest(random)));
    data.check(&["-l", "HSET {1}{2|unhex|first:2} {2|unhex|skip:2} 1"], 2.0);
    data.check(&["-l", "HSET {1}{2|first:1} {2|skip:1} 1"], 4.0);
    data.check(&["-l", "ZADD {1} {1} {2}", "--shards", "3"], 4.0);
}

#[test]
fn keys_of_one_size_stay_within_the_range_wherever_the_allocator_rounds() {
    let mut keys: Vec<_> = (0..RECORDS).map(|number| 100_000 + number / 20).collect();
    let data = Data::new(|_, random| {
        format!("{} x{}{}", keys.swap_remove(random.below(keys.len())), digest(random), digest(random))
    });
    for len in [20, 24, 36, 50] {
        data.check(&["-l", &format!("RPUSH l:{{1}} {{2|first:{len}}}")], 12.0);
    }
    data.check(&["-l", "SADD s:{1} {2|first:24}"], 12.0);
}

#[test]
fn counters_go_on_counting() {
    let data = Data::new(|number, random| format!("{} {}", number + 1, random.word(1 + number % 20)));
    data.check(&["-l", "HSET u:{1|div:100} {1|mod:100} {2}"], 3.0);
    data.check(&["-l", "HSET u:{1|mod:20000} {1|div:20000} {2}"], 3.0);
    data.check(&["-l", "SET u{1} {2}"], 2.0);
    data.check(&["-l", "SADD u:{1|div:500} {1}"], 3.0);
}

#[test]
fn repeats_add_nothing() {
    let data = Data::new(|_, random| format!("{:x}", Random::new(random.below(1500) as u64).next() | 1 << 63));
    data.check(&["-l", "SET {1} 1"], 2.0);
    data.check(&["-l", "SADD {1|last:2} {1}"], 2.0);
}

#[test]
fn a_sample_that_cannot_tell_says_so_and_passes_no_gate() {
    let data = Data::new(|number, random| format!("{} {} {}", number / 10, random.below(1_000_000), digest(random)));
    data.check_declined(&["-l", "SADD {1} {3|first:8}"], "grouped by key");
    data.check_declined(&["-l", "SET {2} 1"], "occur only once");
    data.check_declined(&["-l", "SADD all {2}"], "some entries repeat");
    data.check_declined(&["-l", "SADD {3|last:1} {3}", "-l", "SADD {3|lower|last:1} {3}"], "coincide");
    data.work.write("sample.txt", "a\nb\n");
    data.check_declined(&["-l", "SET {1} 1"], "fewer than 100 records");
    data.work.run(&["estimate", "sample.txt", "-l", "SET {1} 1", "--project", "0"]).trouble(&["--project 0"]);
}

#[test]
fn the_shards_needed_hold_the_full_data() {
    let data = Data::new(|_, random| digest(random));
    for (layout, too_few) in [("SET {1} 1", 0.8), ("SADD {1|last:2} {1}", 0.6), ("SET {{{1|last:2}}}{1} 1", 0.5)] {
        let job = ["-l", layout, "--target", "redis-7.2", "--budget", "1mb"];
        let report = data.work.run(&[&["estimate", "sample.txt", "--project", "200k", "--json"], &job[..]].concat());
        let needed = report.exits(1, &["over budget"]).json()["projection"]["shards_needed"].as_u64().unwrap();
        for (shards, status) in [(needed, 0), ((needed as f64 * too_few) as u64, 1)] {
            data.work
                .run(&[&["estimate", "all.txt", "--shards", &shards.to_string()], &job[..]].concat())
                .exits(status, &[]);
        }
    }
    let one_key = ["estimate", "sample.txt", "-l", "SADD all {1}", "--project", "1M", "--budget", "1mb"];
    assert!(data.work.run(&one_key).exits(1, &[]).text().contains("No number of shards"));
}

#[test]
fn a_sample_may_be_larger_than_the_survey_or_than_the_projection() {
    let data = Data::new(|_, random| digest(random));
    let job = ["-l", "HSET {1|first:4} {1|skip:4} 1", "--target", "valkey-9.1"];
    let used = |report: &Value| report["memory"]["valkey-9.1"]["used_bytes"].as_f64().unwrap();
    let fewer = data.estimate("all.txt", &[&job[..], &["--project", &SAMPLE.to_string()]].concat());
    assert!((used(&fewer) / used(&data.estimate("sample.txt", &job)) - 1.0).abs() < 0.01);

    let job = [&job[..], &["-l", "SET a{1} 1", "-l", "SET b{1} 1", "--project", "5M"]].concat();
    let cramped = data.estimate("all.txt", &[&job[..], &["--memory", "32MiB"]].concat());
    assert!(cramped["assumptions"].to_string().contains("taken from the first"));
    assert!((used(&cramped) / used(&data.estimate("all.txt", &job)) - 1.0).abs() < 0.01);
}

/// `count` of `limit` tags, with plus signs between and after them.
fn tags(random: &mut Random, count: usize, limit: usize) -> String {
    (0..count).map(|_| format!("t{}+", random.below(limit))).collect::<String>() + "+"
}

#[test]
fn filtered_records_count_towards_the_number_asked_for() {
    let data = Data::new(|number, random| format!("{} {} {number}", digest(random), random.below(10)));
    let report = data.check(&["-l", "SET {1} 1", "--where", "2<3"], 4.0);
    let truth = data.estimate("all.txt", &["-l", "SET {1} 1", "--where", "2<3"]);
    let per_record = |report: &Value| report["memory"]["redis-7.4"]["bytes_per_record"].as_f64().unwrap();
    assert!((per_record(&report) / per_record(&truth) - 1.0).abs() < 0.02);
    data.check(&["-l", "HSET {1|first:3} {1} 1", "--where", "2!=3"], 3.0);
    data.check_declined(&["-l", "SET {1} 1", "--where", "3>=6000"], "changes along the sample");
    data.check_declined(&["-l", "SET {1} 1", "--where", "3<50"], "fewer than 100 records that meet --where");
}

#[test]
fn optional_and_typed_cells_keep_their_share() {
    let data = Data::new(|_, random| {
        let brand = if random.below(3) == 0 { format!("\"{}\"", random.word(30)) } else { "null".into() };
        let note = if random.below(20) == 0 { format!(",\"note\":\"{}\"", random.word(30)) } else { String::new() };
        let (id, shop, list) = (digest(random), random.below(2000), vec!["12345"; random.below(12)].join(","));
        format!("{{\"id\":\"{id}\",\"shop\":{shop},\"brand\":{brand},\"list\":[{list}]{note}}}")
    });
    let check = |layout, percent| data.check(&["--input-format", "jsonl", "-l", layout], percent);
    check("HSET p:{id} shop {shop} brand {brand?} note {note?}", 3.0);
    check("HSET p:{id} {*|except:list}", 3.0);
    check("HSET shop:{shop} {*|except:list}", 6.0);
    check("SET p:{id} {brand?}", 4.0);
    check("SET p:{id} {brand|json}{list|json}{note|default:none}", 3.0);
    check("SET p:{id} {*|json}", 3.0);
    check("SADD b:{id|first:2} {brand?} {note?}", 6.0);
    check("RPUSH l:{id} {list[]}", 3.0);
}

#[test]
fn lists_expand_into_keys_and_members() {
    let data = Data::new(|_, random| {
        let count = random.below(6);
        format!("{} {} {}", digest(random), tags(random, count, 300), tags(random, count, 1 << 40))
    });
    data.check(&["-l", "SADD tags:{1} {2|split:+}"], 3.0);
    data.check(&["-l", "SADD tag:{2|split:+} {1}"], 5.0);
    data.check(&["-l", "SADD seen:{1|first:1} {2|split:+}"], 3.0);
    data.check(&["-l", "SADD seen:{1|first:1} {3|split:+}"], 5.0);
    data.check(&["-l", "LPUSH l:{1|first:2} {3|split:+}"], 5.0);
    data.check(&["-l", "HSET p:{1} name {1}", "-l", "HSET p:{1} {2|split:+} 1"], 3.0);
    data.check(&["-l", "SET {3|split:+} {1}"], 3.0);
}

#[test]
fn counters_saturate_and_their_values_grow() {
    let data = Data::new(|_, random| {
        format!("p{} u{} {} {}", random.below(1000), random.below(3), random.below(400), digest(random))
    });
    // The sample's totals are small enough for the integers that a server shares, and the final ones are not.
    data.check(&["-l", "INCRBY c:{1} {3}"], 2.0);
    data.check(&["-l", "INCR c:{1}:{2}"], 2.0);
    data.check(&["-l", "HINCRBY h:{1} {2} {3}", "-l", "HINCRBY h:{1} total {3}"], 5.0);
    data.check(&["-l", "ZINCRBY z:{2} {3} {1}", "-l", "ZINCRBY y:{1} 0.{3} {2}"], 8.0);
    data.check(&["-l", "APPEND a:{1} {4}"], 5.0);
    data.check(&["-l", "APPEND a:{4|first:4} {4|unhex}"], 3.0);
    data.check(&["-l", "SET s:{1} {4} NX", "-l", "HSETNX h:{1} {2} {4}", "-l", "ZADD z:{1} GT {3} {2}"], 3.0);
}

#[test]
fn hyperloglogs_turn_dense_and_streams_and_geo_sets_grow() {
    let data = Data::new(|number, random| {
        let place = format!("{}.{} {}.5", random.below(170), random.below(1000), random.below(80));
        let time = 1_900_000_000_000 + 7 * number;
        format!("p{} u{} {} {time} {place}", zipf(random, 300.0), random.below(1000), digest(random))
    });
    data.check(&["-l", "PFADD v:{3|first:1} {3}"], 2.0);
    data.check(&["-l", "PFADD v:{3|first:2} {3}"], 8.0);
    data.check(&["-l", "PFADD v:{1} {3}"], 10.0);
    data.check(&["-l", "PFADD v:{1} {2}"], 10.0);
    data.check(&["-l", "XADD all {4}-* page {1} user {2}"], 5.0);
    data.check(&["-l", "XADD s:{1} {4}-* user {2} id {3}"], 5.0);
    data.check(&["-l", "XADD s:{2} {4}-* page {1}"], 8.0);
    data.check(&["-l", "GEOADD g:{1} {5} {6} {3}"], 5.0);
}

#[test]
fn a_share_of_keys_has_expired_or_will() {
    let data = Data::new(|_, random| {
        let ttl = random.pick(&["", "", "-5", "86400"]);
        let day = random.below(40);
        format!("{},{ttl},u{},{day},{}", digest(random), random.below(1500), if day < 10 { -1 } else { 3600 })
    });
    let check = |layouts: &[&str]| data.check(&[&["--dialect", "csv", "--no-header"], layouts].concat(), 4.0);
    check(&["-l", "SET {1} 1", "-l", "EXPIRE {1} {2?}"]);
    check(&["-l", "SET {1} 1", "-l", "EXPIRE {1} {2?}", "--ttl", "1d"]);
    check(&["-l", "HSET h{1} a 1", "-l", "SET s{1} 1", "-l", "EXPIRE h{1} {2?}"]);
    check(&["-l", "SET {1} 1 EX {2?}", "--where", "2!=-5"]);
    check(&["-l", "SADD d:{4} {1}", "-l", "EXPIRE d:{4} {5}"]);
    let csv = ["--dialect", "csv", "--no-header", "-l"];
    data.check_declined(&[&csv[..], &["SADD {3} {1}", "-l", "EXPIRE {3} {2?}"]].concat(), "write it again");
    data.check_declined(&[&csv[..], &["SET {1} 1", "-l", "EXPIRE {1|lower} 60"]].concat(), "which keys expire");

    let job = ["estimate", "sample.txt", "--html", "page.html", "--where", "4>0", "-l", "PFADD v{4} {1}"];
    data.work.run(&[&job[..], &csv, &["SET {1} 1", "-l", "EXPIRE {1} {2?}"]].concat()).success();
    assert!(String::from_utf8(data.work.read("page.html")).unwrap().contains("Memory against records"));
}

#[test]
fn a_refusal_names_a_sample_that_does() {
    let data = Data::new(|_, random| format!("{} {}", random.next() % 3_000_000, digest(random)));
    let job = ["-l", "SET k{1} {2}", "--project", "3M", "--json"];
    let refused = data.work.run(&[&["estimate", "sample.txt"], &job[..]].concat()).exits(1, &["a sample of about"]);
    let reason = refused.json()["projection"]["reason"].as_str().unwrap().replace(',', "");
    let needed: usize = reason.rsplit(' ').next().unwrap().parse().unwrap();
    let mut random = Random::new(8);
    let line = |_| format!("{} {}\n", random.next() % 3_000_000, digest(&mut random));
    data.work.write("larger.txt", (0..needed).map(line).collect::<String>());
    assert!(needed <= 1_000_000, "{reason}");
    data.work.run(&[&["estimate", "larger.txt"], &job[..]].concat()).success();
}

#[test]
fn a_counting_id_grows_longer_wherever_it_is_stored() {
    let work = Workspace::new();
    let line = |id| format!("{id},{id},order{id},abcdefg\n");
    for (name, records) in [("sample.txt", 900), ("all.txt", 40_000)] {
        work.write(name, format!("id,serial,label,text\n{}", String::from_iter((1..=records).map(line))));
    }
    for layout in ["HSET user:{id} {*}", "RPUSH {id|mod:10} {*|json}", "HSET k:{id} a {label} b {label} c {label}"] {
        let memory = |more: &[&str]| {
            let report = work.json(&[&["estimate", "-l", layout, "--target", "redis-8.8"], more].concat());
            report["memory"]["redis-8.8"]["used_bytes"].as_f64().unwrap()
        };
        let ratio = memory(&["sample.txt", "--project", "40k"]) / memory(&["all.txt"]);
        assert!((ratio - 1.0).abs() < 0.025, "{layout}: {ratio}");
    }
}
