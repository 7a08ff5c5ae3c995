//! What `plan` offers is built and restored, and generated code in every language reads each record back.

mod support;

use serde_json::{Value, json};
use support::{Questions, Random, Server, Workspace, build_for, newest_build, shown, shown_row};

const ROWS: &str = "HSET user:{id} {*}";

fn offers(plan: &Value) -> impl Iterator<Item = &Value> {
    ["candidates", "conditional"].into_iter().flat_map(|list| plan[list].as_array().unwrap())
}

fn layout(candidate: &Value) -> &str {
    candidate["layout"][0].as_str().unwrap()
}

fn ideas(plan: &Value) -> Vec<&str> {
    offers(plan).map(|candidate| candidate["idea"].as_str().unwrap()).collect()
}

/// Candidates, each on a server of its own, and the questions for their generated code.
#[derive(Default)]
struct Built {
    layouts: Vec<String>,
    servers: Vec<Server>,
    questions: Questions,
}

impl Built {
    /// `expected` has ids and their answers.
    fn add(&mut self, work: &Workspace, input: &[&str], candidate: &Value, expected: &[(String, String)]) {
        let layout = layout(candidate);
        work.run(&[&["build", "-l", layout, "-o", "dump.rdb", "--force"], input].concat()).success();
        self.servers.push(Server::restore(newest_build(), &work.path("dump.rdb"), &[]));
        let found = work.json(&["lookup", "-l", layout, &expected[0].0]);
        let command = found["command"].as_str().unwrap().split(' ').nth(2).unwrap();
        // Columns of its own, so that no layout is held to another's filters.
        let (number, port) = (self.servers.len(), self.servers[self.servers.len() - 1].port);
        self.layouts.push(layout.replace("{1", &format!("{{id{number}")).replace("{2", &format!("{{value{number}")));
        for (id, answer) in expected {
            self.questions.ask(port, &format!("locate{number}"), command, &[id], answer);
        }
    }

    fn check(&self, work: &Workspace) {
        self.questions.check(work, &self.layouts.iter().flat_map(|layout| ["-l", layout]).collect::<Vec<_>>());
    }
}

/// Ten columns of an ordinary table, about 105 bytes a line.
fn users(count: usize) -> String {
    let mut random = Random::new(5);
    let mut text = "id,email,name,country,age,balance,seen,active,address,item\n".to_owned();
    for index in 0..count {
        let mut below = |limit| random.below(limit);
        let mail = format!("user{}@{}", below(10_000_000), ["example.com", "mail.example.org", "x.test"][below(3)]);
        let name = format!("{} {}", ["Ana", "Bartholomew", "Élodie", "Gwen"][below(4)], "n".repeat(3 + below(9)));
        let seen = format!("2030-{:02}-{:02} 08:{:02}:{:02}", 1 + below(12), 1 + below(28), below(60), below(60));
        let (country, age, balance) = (["DE", "US", "JP"][below(3)], below(90), below(1_000_000) as f64 / 100.0);
        let (id, active, address) =
            (1_000_000 + 7 * index, below(2) == 0, format!("Street {}, Apt {}", below(999), below(99)));
        text +=
            &format!("{id},{mail},{name},{country},{age},{balance},{seen},{active},\"{address}\",{}\n", below(200_000));
    }
    text
}

#[test]
fn an_ordinary_row_takes_at_most_150_bytes() {
    const RECORDS: usize = 6_000;
    let work = Workspace::new();
    work.write("in.csv", users(RECORDS));
    for target in ["redis-7.4", "redis-8.8", "valkey-9.1"] {
        let plan = work.json(&["plan", "in.csv", "-l", ROWS, "--target", target, "--write-job=job.toml", "--force"]);
        let best = &plan["candidates"][0];
        assert!(best["memory"][target]["bytes_per_record"].as_f64().unwrap() <= 150.0, "{best}");
        assert!(ideas(&plan).contains(&"hashes with short field names"), "{plan}");
        assert!(plan["conditional"][0]["config_lines"].to_string().contains("-value 128"), "{plan}");

        if target == "redis-8.8" {
            assert_eq!(work.json(&["plan", "--job=job.toml"])["deployed"][0]["keep"], true);
        }

        let Some(build) = build_for(target) else { continue };
        work.run(&["build", "--job", "job.toml", "--force"]).success();
        let empty: u64 = Server::start(build, &[]).info("used_memory").unwrap();
        let full: u64 = Server::restore(build, &work.path("dump.rdb"), &[]).info("used_memory").unwrap();
        assert!(full - empty <= 150 * RECORDS as u64, "{target}: {} with {}", full - empty, layout(best));
    }
}

#[test]
fn every_row_decodes_to_its_input() {
    let (long, digits, hex) = ("é,".repeat(30), "0".repeat(63), "ab".repeat(32));
    let odd =
        ["", "007", "-0", "1.50", "7", "a|b,\"c\"\n\0\\", "true", "True", "false", "null", "@", "DE", "c4cA", "0f"];
    let uuids = ["123e4567-e89b-12d3-a456-426614174000", "123E4567-E89B-12D3-A456-426614174000"];
    let more = ["12345678-1234-1234-1234-123456789012", "2031-03-19T08:00:00Z", "\u{fffd}"];
    let values = [&odd[..], &uuids, &more].concat();
    let names = ["first name", "Größe?", "2020", "a.b", "__proto__", "always"];
    let (mut random, mut input, mut expected) = (Random::new(9), String::new(), Vec::new());
    for index in 0..600 {
        let id = (100 + 3 * index).to_string();
        let (mut record, mut row) = (json!({"id": 100 + 3 * index, "never": null}), vec![("id", id.as_bytes())]);
        for name in names {
            let value = match index {
                0..3 if name == "always" => [&long, &digits, &hex][index],
                _ => random.pick(&values),
            };
            match random.below(if name == "always" { 1 } else { 8 }) {
                1 => record[name] = Value::Null,
                2 => {}
                _ => {
                    record[name] = value.into();
                    row.push((name, value.as_bytes()));
                }
            }
        }
        input += &format!("{record}\n");
        expected.extend((index < 150).then(|| (id.clone(), shown_row(row))));
    }
    expected.push(("101".into(), "none".into()));
    let work = Workspace::new();
    work.write("in.jsonl", &input);
    // Wide enough for any one value, and too narrow for a row.
    work.write("redis.conf", "hash-max-listpack-value 100\n");
    let args = ["plan", "-l", ROWS, "--target=redis-8.8", "--server-config=redis.conf", "--json"];
    let plan = work.run(&[&args[..], &["in.jsonl"]].concat()).success().json();
    let piped = work.run_with_stdin(&[&args[..], &["-"]].concat(), input.as_bytes()).success().json();
    assert_eq!(plan["candidates"], piped["candidates"]);

    let mut built = Built::default();
    offers(&plan).for_each(|candidate| built.add(&work, &["in.jsonl"], candidate, &expected));
    for idea in ["packed rows in hashes", "one packed string", "hashes with short field names", "your layout"] {
        assert!(ideas(&plan).iter().any(|found| found.starts_with(idea)), "{plan}");
    }
    built.check(&work);
}

#[test]
fn named_fields_and_binary_columns_without_a_header_decode_too() {
    let mut random = Random::new(2);
    let mut cell = || (0..1 + random.below(9)).map(|_| 128 + random.below(128) as u8).collect::<Vec<_>>();
    let records: Vec<_> = (0..400).map(|n| [format!("{n}@example.com").into_bytes(), cell(), cell()]).collect();
    let work = Workspace::new();
    work.write(
        "in.tsv",
        records.iter().flat_map(|record| [record.join(&b'\t'), b"\n".into()]).flatten().collect::<Vec<_>>(),
    );
    let input = ["in.tsv", "--dialect=tsv", "--no-header", "--encoding=binary"];
    for given in ["HSET u:{1} {*}", "HSET u:{1} second_column {2} third_column {3}"] {
        let plan = work.json(&[&["plan", "-l", given, "--target=redis-8.8"], &input[..]].concat());
        let best = layout(&plan["candidates"][0]);
        assert!(best.contains("{2|frame}{3|frame}"), "{plan}");
        work.run(&[&["build", "-l", best, "-o", "dump.rdb", "--force"], &input[..]].concat()).success();
        if given.contains('*') {
            let (server, mut questions) =
                (Server::restore(newest_build(), &work.path("dump.rdb"), &[]), Questions::default());
            for record in &records[..100] {
                let row = shown_row(["1", "2", "3"].into_iter().zip(record.iter().map(Vec::as_slice)));
                questions.ask(server.port, "locate", "HGET", &record[..1], row);
            }
            questions.check(&work, &["-l", best]);
        }
    }
}

#[test]
fn a_row_is_packed_only_where_that_means_the_same() {
    let work = Workspace::new();
    let plan = |more: &[&str]| work.json(&[&["plan", "in.jsonl", "-l", ROWS, "--target=redis-8.8"], more].concat());
    let rows: String = (0..300).map(|n| format!("{}\n", json!({"id": n, "surname": "Li", "country": "DE"}))).collect();
    for (last, reason) in [
        (json!({"id": 1, "surname": null, "country": "FR"}), "ids may repeat"),
        (json!({"id": 300, "Surname": "Wu"}), "letter case"),
        (json!({"id": 300, "a|b": 1}), "cannot name"),
        (json!({"id": 300, "3": 1}), "could be its number"),
    ] {
        work.write("in.jsonl", format!("{rows}{last}\n"));
        let plan = plan(&[]);
        assert!(ideas(&plan) == ["your layout"] && plan["notes"].to_string().contains(reason), "{plan}");
    }
    work.write("in.jsonl", format!("{rows}{rows}"));
    assert!(ideas(&plan(&[]))[0].starts_with("packed rows in hashes"));
    work.write("in.jsonl", &rows);
    let expiring = plan(&["-l", "EXPIRE user:{id} 5000"]);
    assert_eq!(
        expiring["candidates"][0]["layout"],
        json!(["SET user:{id} {country|frame}{surname|frame}", "EXPIRE user:{id} 5000"])
    );
}

#[test]
fn the_column_that_is_too_long_for_a_compact_hash_is_named() {
    let work = Workspace::new();
    let rows: String = (0..300).map(|n| format!("{n},Li,{},DE\n", "x".repeat(70))).collect();
    work.write("in.csv", format!("id,name,bio,country\n{rows}"));
    let text = work.run(&["plan", "in.csv", "-l", ROWS, "--target=redis-8.8"]).success().text();
    assert!(text.contains("\"bio\"") && text.contains("hash-max-listpack-value"), "{text}");
    assert!(text.contains("Values of \"bio\" are past"), "{text}");
}

#[test]
fn a_column_that_the_plan_did_not_see_is_refused() {
    type Input = fn(&str) -> String;
    let work = Workspace::new();
    let csv: Input = |new| {
        let rows: String =
            (0..300).map(|n| format!("{n},Li,DE,x{}\n", if new.is_empty() { "" } else { ",1" })).collect();
        format!("id,name,country,secret{}{new}\n{rows}", if new.is_empty() { "" } else { "," })
    };
    let json: Input = |new| {
        let record = |n| json!({"id": n, "name": "Li", "country": "DE", "secret": "x"});
        let mut records: Vec<_> = (0..300).map(record).collect();
        records[299][if new.is_empty() { "name" } else { new }] = "1".into();
        records.iter().map(|record| format!("{record}\n")).collect()
    };
    for (name, input) in [("in.csv", csv), ("in.jsonl", json)] {
        let given = "HSET user:{id} {*|except:secret}";
        work.write(name, input(""));
        let plan = work.json(&["plan", name, "-l", given, "--write-job=job.toml", "--force"]);
        assert!(plan["command"].as_str().unwrap().contains("--known-column country"), "{plan}");
        work.run(&["build", "--job=job.toml", "--force"]).success();

        work.write(name, input("phone"));
        for command in ["build", "estimate", "plan"] {
            work.run(&[command, "--job=job.toml", "--force", "--max-errors=999"]).trouble(&["\"phone\"", "plan again"]);
        }
        let plan = work.json(&["plan", "--job=job.toml", "-l", given, "--write-job=job.toml", "--force"]);
        assert!(layout(&plan["candidates"][0]).contains("{phone|frame}"), "{plan}");
        work.run(&["build", "--job=job.toml", "--force"]).success();
    }
}

#[test]
fn a_raised_threshold_has_room_for_rows_outside_the_sample() {
    let work = Workspace::new();
    work.write("in.txt", (0..17_000).map(|n| format!("{n} {}\n", "x".repeat(120 + n % 9))).collect::<String>());
    let plan = work.json(&["plan", "in.txt", "-l", "SET u:{1} {2}", "--target=redis-7.4"]);
    assert!(plan["conditional"][0]["config_lines"].to_string().contains("-value 256"), "{plan}");
}

#[test]
fn a_frame_does_not_let_a_cut_off_line_or_a_misspelt_column_pass() {
    let work = Workspace::new();
    work.write("in.csv", "id,a,b\n1,x,y\n2,x\n");
    work.run(&["estimate", "in.csv", "-l", "SET {id} {a|frame}{b|frame}"]).trouble(&["in.csv:3"]);
    work.run(&["estimate", "in.csv", "-l", "SET {id} {c|frame}"]).trouble(&["\"c\""]);
}

#[test]
fn every_id_is_found_in_each_kind_of_planned_layout() {
    const ASKED: usize = 150;
    let (mut random, work, mut built) = (Random::new(4), Workspace::new(), Built::default());
    let digests: Vec<_> = (0..3000).map(|_| format!("{:016x}{:016x}", random.next(), random.next())).collect();
    let numbers: Vec<_> = (0..3000).map(|n| (500 + 3 * n).to_string()).collect();
    for (ids, given) in
        [(&digests, "SET {1} 1"), (&digests, "SET {1} {2}"), (&numbers, "SADD s {1}"), (&numbers, "SET n:{1} {2}")]
    {
        let (absent, stored) = ids.split_at(ASKED);
        // The first ids come twice, and the later value counts.
        let lines = stored[..9]
            .iter()
            .map(|id| format!("{id} zz\n"))
            .chain(stored.iter().map(|id| format!("{id} v{}\n", &id[2..3])));
        work.write("in.txt", lines.collect::<String>());
        let has_values = given.ends_with("{2}");
        let answer = |id: &String| if has_values { shown(format!("v{}", &id[2..3])) } else { "true".into() };
        let expected = stored[..ASKED].iter().map(|id| (id.clone(), answer(id)));
        let missing = absent.iter().map(|id| (id.clone(), if has_values { "none" } else { "false" }.into()));
        let expected: Vec<_> = expected.chain(missing).collect();

        let input = ["in.txt", "--no-header"];
        let plan =
            work.json(&[&["plan", "-l", given, "--target=redis-8.8", "--false-positives=1e-6"], &input[..]].concat());
        let mut kinds = std::collections::HashSet::new();
        for candidate in offers(&plan).filter(|candidate| candidate["given"] == false) {
            if kinds.insert((layout(candidate).split(' ').next(), candidate["false_positive_rate"] == 0.0)) {
                built.add(&work, &input, candidate, &expected);
            }
        }
    }
    for kind in ["APPEND", "SADD", "HSET", "SETBIT", "|int"] {
        assert!(built.layouts.iter().any(|layout| layout.contains(kind)), "{kind} is not in {:?}", built.layouts);
    }
    built.check(&work);
}
