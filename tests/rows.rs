//! A dump as rows: exported, and read by layouts.

mod support;

use serde_json::{Value, json};
use std::io::Write;
use support::{
    Command, LATER, Server, Workspace, assert_same_lines, build_for, command, every_saved_type, keys, newest_build,
    read_back, replay, wait_until, words,
};

/// A server that ran `commands`, and has saved them as `in.rdb`.
fn saved(commands: &[Command]) -> (Workspace, Server) {
    let (workspace, mut server) = (Workspace::new(), Server::start(newest_build(), &[]));
    replay(&mut server, commands);
    server.save_to(&workspace.path("in.rdb"));
    (workspace, server)
}

fn saved_lines(lines: &[&str]) -> (Workspace, Server) {
    saved(&Vec::from_iter(lines.iter().map(|line| words(line))))
}

/// What layouts can rebuild, with strings that each format has to escape or cannot hold.
fn awkward_data() -> Vec<Command> {
    let mut commands = every_saved_type();
    commands.extend(["DEL emptied unused events long:stream", "SELECT 3", "FLUSHDB", "SELECT 0"].map(words));
    let long = ["é\"".repeat(50_000).into_bytes(), [0xfe; 70_000].into()];
    let odd: [&[u8]; 14] = [
        b"",
        b" a ",
        b"\"",
        b"a,\"b\"\r\nc",
        b"\r",
        b"\\N",
        b"NULL",
        b"\\xff",
        b"\0",
        b"\x01\x1f\x7f",
        b"\xff",
        b"caf\xc3",
        "\u{feff}é😀".as_bytes(),
        b"[1,2]",
    ];
    for (string, score) in
        odd.iter().copied().chain(long.iter().map(|it| &it[..])).zip(["-0", "5e-324", "1e22", "-7"].iter().cycle())
    {
        let name = [b"odd:", &string[..string.len().min(20)]].concat();
        commands.push(command(&[&"SET", &name, &string, &"PXAT", &LATER.to_string()]));
        commands.push(command(&[&"HSET", b"hash\xff", &string, &string]));
        commands.push(command(&[&"SADD", &"odd set", &string]));
        commands.push(command(&[&"ZADD", &"odd \"zset\"", score, &string]));
        commands.push(command(&[&"RPUSH", &"odd\nlist", &string]));
    }
    commands
}

/// The job file of the manual, which rebuilds the data in `rows.jsonl`.
fn rebuilding_job() -> &'static str {
    include_str!("../docs/export.md").split("```toml\n").nth(1).unwrap().split("```").next().unwrap()
}

fn assert_builds(workspace: &Workspace, job: &str, expected: &[String]) {
    workspace.write("job.toml", job);
    workspace.run(&["build", "--job", "job.toml", "-o", "out.rdb", "--force"]).success();
    let mut rebuilt = Server::restore(newest_build(), &workspace.path("out.rdb"), &[]);
    assert_same_lines(&read_back(&mut rebuilt, false), expected, job);
}

fn exported(workspace: &Workspace, flags: &[&str]) -> Vec<Value> {
    let text = workspace.run(&[&["export", "in.rdb", "-o", "-"], flags].concat()).success().text();
    let mut rows = Vec::from_iter(text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    rows.sort_by_key(|row| row["key"].to_string());
    rows
}

#[test]
fn the_data_is_rebuilt_from_either_export_and_from_the_dumps_own_rows() {
    let (workspace, mut server) = saved(&awkward_data());
    let (expected, job) = (read_back(&mut server, false), rebuilding_job());
    for name in ["rows.jsonl", "rows.csv"] {
        let result = workspace.json(&["export", "in.rdb", "-o", name]);
        assert_eq!(
            (&result["keys"], &result["bytes"]),
            (&json!(keys(&mut server).len()), &json!(workspace.read(name).len()))
        );
        assert!(str::from_utf8(&workspace.read(name)).is_ok_and(|text| !text.contains('\0')), "{name}");
    }
    assert_builds(&workspace, job, &expected);
    assert_builds(&workspace, &format!("dialect = 'csv'\nnull = ''\n{}", job.replace(".jsonl", ".csv")), &expected);
    let without_hex = |job: String, name: &str| job.replace(&format!("{{{name}_hex|unhex|default:}}"), "");
    let of_dump = ["key", "field", "value"].into_iter().fold(job.replace("rows.jsonl", "in.rdb"), without_hex);
    assert_builds(&workspace, &of_dump, &expected);
}

#[test]
fn each_type_has_its_cells() {
    let (workspace, mut server) = saved_lines(&[
        &format!("SET a text PXAT {LATER}"),
        "HSET b name 007",
        "SADD c 5",
        "ZADD d -inf low 0.1 tenth 3 whole",
        "RPUSH e z y",
        "XADD f 5-1 kind \"sale\" kind again",
        "SELECT 2",
    ]);
    server.query::<()>(("SET", "g", &b"\xff\0"[..]));
    server.save_to(&workspace.path("in.rdb"));
    let row = |key, kind, cells: Value| {
        let mut row = json!({"db": 0, "key": key, "type": kind});
        row.as_object_mut().unwrap().extend(cells.as_object().unwrap().clone());
        row
    };
    let expected = [
        row("a", "string", json!({"value": "text", "expires_at": LATER})),
        row("b", "hash", json!({"field": "name", "value": "007"})),
        row("c", "set", json!({"field": "5"})),
        row("d", "zset", json!({"field": "low", "score": "-inf"})),
        row("d", "zset", json!({"field": "tenth", "score": 0.1})),
        row("d", "zset", json!({"field": "whole", "score": 3})),
        row("e", "list", json!({"value": "z"})),
        row("e", "list", json!({"value": "y"})),
        row("f", "stream", json!({"field": "5-1", "value": r#"{"kind":"\"sale\"","kind":"again"}"#})),
        row("g", "string", json!({"db": 2, "value_hex": "ff00"})),
    ];
    assert_eq!(exported(&workspace, &[]), expected);
    let csv = workspace.run(&["export", "in.rdb", "-o", "-", "--format", "csv", "--from-db", "2"]).success();
    let header = "db,key,type,field,value,score,expires_at,field_expires_at,key_hex,field_hex,value_hex";
    assert_eq!(csv.text(), format!("{header}\n2,\"g\",string,,,,,,,,\"ff00\"\n"));
    assert!(csv.stderr.contains("Filtered out: 6 keys"), "{}", csv.stderr);

    // A layout sees the same rows.
    let layouts = ["-l", "RPUSH rows {*|json}", "-l", "HSET cells:{key} {*|except:key,db}"];
    workspace.run(&[&["build", "in.rdb", "--from-db", "0", "-o", "out.rdb"], &layouts[..]].concat()).success();
    let mut built = Server::restore(newest_build(), &workspace.path("out.rdb"), &[]);
    let rows: Vec<String> = built.query(("LRANGE", "rows", 0, -1));
    let mut rows = Vec::from_iter(rows.iter().map(|row| serde_json::from_str::<Value>(row).unwrap()));
    rows.iter_mut().for_each(|row| row.as_object_mut().unwrap().retain(|_, cell| !cell.is_null()));
    rows.sort_by_key(|row| row["key"].to_string());
    assert_eq!(rows, expected[..9]);
    assert_eq!(built.query::<Vec<String>>(("HGETALL", "cells:c")), ["field", "5", "type", "set"]);
}

#[test]
fn every_way_of_reading_a_dump_gives_the_same_rows() {
    let (workspace, mut server) = saved_lines(&["SET small 1"]);
    // Many batches, and a key that is larger than several of them under the smallest cap.
    let members = Vec::from_iter((0..40_000u64).map(|n| format!("{:x}", n.wrapping_mul(0x9e37_79b9_7f4a_7c15))));
    server.query::<()>(("SADD", "giant", &members));
    server.query::<()>(("MSET", &members[..12_000]));
    server.save_to(&workspace.path("in.rdb"));
    let (dump, mut gzip) =
        (workspace.read("in.rdb"), flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    gzip.write_all(&dump).unwrap();
    workspace.write("folder/in.rdb.gz", gzip.finish().unwrap());
    workspace.write("folder/redis.conf", "port 0");
    let outputs = |way: &[&str]| {
        let build = ["build", "-l", "RPUSH {type} {key}/{field|default:}", "--format", "resp", "-o", "-"];
        [&build[..], &["export", "-o", "-"]]
            .map(|run| workspace.run_with_stdin(&[run, way].concat(), &dump).success().stdout)
    };
    let expected = outputs(&["in.rdb"]);
    assert_eq!(expected[1].iter().filter(|byte| **byte == b'\n').count(), 46_001);
    for way in [&["-", "--memory", "32MiB"][..], &["folder", "--threads", "1"]] {
        assert!(outputs(way) == expected, "{way:?}");
    }
}

#[test]
fn an_aof_gives_rows_only_while_it_is_all_dump() {
    let (workspace, Some(build)) = (Workspace::new(), build_for("redis-7.4")) else { return };
    let settings = ["--dir", workspace.dir().to_str().unwrap(), "--appendonly", "yes", "--appendfsync", "always"];
    let mut server = Server::start(build, &settings);
    server.run(&["SET a 1", "BGREWRITEAOF"]);
    wait_until("the AOF is rewritten", || server.info::<u8>("aof_rewrite_in_progress") == Some(0));
    let estimate = ["estimate", "appendonlydir", "-l", "SET {key} {value}"];
    assert_eq!(workspace.json(&estimate)["keys"], 1);
    server.run(&["SET b 2"]);
    workspace.run(&estimate).trouble(&["commands after its dump"]);
}

#[test]
fn what_is_in_no_row_is_named() {
    let Some(build) = build_for("redis-8.8") else { return };
    let (workspace, mut server) = (Workspace::new(), Server::start(build, &[]));
    server.query::<String>(("FUNCTION", "LOAD", "#!lua name=tools\nredis.register_function('one', function() end)"));
    server.run(&[
        "DEBUG SET-ACTIVE-EXPIRE 0",
        "VADD vectors VALUES 2 0.5 1 a",
        "ARSET sparse 5 text",
        "XGROUP CREATE jobs workers 0 MKSTREAM",
        "HSET cart a 1",
        &format!("HPEXPIREAT cart {LATER} FIELDS 1 a"),
        "SET gone 1 PX 1",
    ]);
    server.save_to(&workspace.path("in.rdb"));
    let (export, estimate) =
        (["export", "in.rdb", "-o", "rows.csv"], ["estimate", "in.rdb", "-l", "SADD {key} {field}"]);
    for run in [export, estimate] {
        workspace.run(&run).trouble(&["\"vectors\"", "vectorset", "\"sparse\"", "--drop modules,arrays"]);
        assert_eq!(workspace.names(), ["in.rdb"]);
        let result = workspace.json(&[&run[..], &["--drop", "modules,arrays"]].concat()).to_string().replace('\\', "");
        let groups = "the consumer groups of 1 key (\"jobs\")";
        for named in ["\"vectors\"", "\"sparse\"", "\"tools\"", "1 empty stream (\"jobs\")", groups] {
            assert!(result.contains(named), "{named} is not in {result}");
        }
        let others =
            if run == export { ["\"expired\":1", "\"rows\":1,"] } else { ["1 expired", "field TTLs of 1 key"] };
        assert!(others.iter().all(|text| result.contains(text)), "{result}");
        let _ = std::fs::remove_file(workspace.path("rows.csv"));
    }
    workspace.run(&["export", "in.rdb", "-o", "-", "-q", "--match", "jobs"]).exits(0, &["warning: In no row", "jobs"]);
    assert_eq!(exported(&workspace, &["--match", "cart"])[0]["field_expires_at"], LATER);
    assert_eq!(exported(&workspace, &["--match", "cart", "--drop", "field-ttls"])[0].get("field_expires_at"), None);
}

#[test]
fn an_export_is_whole_or_absent() {
    let (workspace, mut server) = saved_lines(&["SET a 1", "SET b 2"]);
    let dump = workspace.read("in.rdb");
    workspace.write("cut.rdb", &dump[..dump.len() - 10]);
    workspace.write("in.csv", "a,b\n");
    server.run(&[&format!("SADD {} a b", "n".repeat(70_000))]);
    server.save_to(&workspace.path("long.rdb"));
    let names = workspace.names();
    let refusals: [(&[&str], &str); 8] = [
        (&["cut.rdb", "-o", "rows.csv"], "is cut off"),
        (&["long.rdb", "-o", "rows.csv"], "more than 64 KiB"),
        (&["in.rdb", "in.rdb", "-o", "rows.csv"], "--on-conflict"),
        (&["in.csv", "-o", "rows.csv"], "in.csv is not a dump"),
        (&["in.rdb", "-o", "in.csv"], "--force"),
        (&["in.rdb", "-o", "rows"], "--format"),
        (&["in.rdb", "-o", "rows.csv.gz"], "not a .gz file"),
        (&["in.rdb"], "no output"),
    ];
    for (args, message) in refusals {
        workspace.run(&[&["export"], args].concat()).trouble(&[message]);
        assert_eq!(workspace.names(), names);
    }
    assert_eq!(exported(&workspace, &["in.rdb", "--on-conflict", "first"]), exported(&workspace, &[]));
}

#[test]
fn rows_that_a_layout_would_lose_or_mix_are_refused() {
    let lines = ["SET user:1 a", "SET user:2 b EX 900", "HSET cart x 1 y 2", "SADD tags t", "SELECT 1", "SET user:1 c"];
    let (workspace, _server) = saved_lines(&lines);
    let estimate =
        |flags: &[&str]| workspace.run(&[&["estimate", "in.rdb", "-l", "SET {key} {value}"], flags].concat());
    estimate(&[]).trouble(&["in the set \"tags\", column value is null", "a set has no value", "--where type=string"]);
    estimate(&["--match", "user:*"]).trouble(&["databases 0, 1", "--from-db"]);
    estimate(&["--from-db", "0", "--exclude", "tags"]).trouble(&["string (2 keys), hash (1 key)"]);
    estimate(&["--match", "user"]).trouble(&["leaves out all 5 keys"]);
    estimate(&["--delimiter", ","]).trouble(&["--delimiter", "which is a dump"]);
    estimate(&["-l", "SET {1} {2}"]).trouble(&["in.rdb is a dump, which has no column 1", "db, key, type"]);
    estimate(&["-q", "--from-db", "0", "--where", "type=string"]).exits(0, &["No layout copies the expiry of 1 key"]);
    estimate(&["-q", "--match", "cart"]).exits(0, &["No layout reads the fields of the hashes (1 key)"]);
    // The databases and expiries of the other types are no concern of this job.
    assert_eq!(estimate(&["-q", "--where", "type=hash"]).success().stderr, "");
    let mixed = estimate(&["--json", "--exclude", "tags", "--where", "type!=", "--where", "db>=0"]).success().json();
    assert_eq!((&mixed["records"], &mixed["keys"]), (&json!(5), &json!(3)));
}

#[test]
fn a_plan_for_some_of_a_dumps_keys_hands_over_their_pattern() {
    let mut commands = Vec::from_iter((0..3000).map(|n| words(&format!("SET user:{} {}", 100_000 + n, n % 7))));
    commands.push(words("SADD other a"));
    let (workspace, _server) = saved(&commands);
    let flags = ["--match", "user:*", "-l", "SET {key} {value}", "--target", newest_build().target, "--json"];
    workspace.write("dump.rdb", workspace.read("in.rdb"));
    let plan = workspace.json(&[&["plan", "dump.rdb"], &flags[..6]].concat());
    let piped = workspace.run_with_stdin(&[&["plan", "-"], &flags[..]].concat(), &workspace.read("in.rdb"));
    assert_eq!(piped.success().json()["candidates"], plan["candidates"]);

    let line = plan["command"].as_str().unwrap().replacen("rdbforge", env!("CARGO_BIN_EXE_rdbforge"), 1);
    assert!(line.contains("--match 'user:*'"), "{line}");
    let run = std::process::Command::new("sh").args(["-c", &line]).current_dir(workspace.dir()).output();
    support::Output::from(run.unwrap()).success();
    let mut built = Server::restore(newest_build(), &workspace.path("planned.rdb"), &[]);
    let buckets = keys(&mut built);
    assert!(buckets.len() < 300, "{line}");
    assert_eq!(buckets.iter().map(|key| built.query::<u64>(("HLEN", key))).sum::<u64>(), 3000);
}

#[test]
fn options_for_dumps_are_refused_where_no_dump_is_read() {
    let (workspace, mut server) = saved_lines(&["SET a 1", "SET b 2"]);
    workspace.write("in.csv", "key,value\nc,3\n");
    let (csv, layout, url) = ("in.csv", "SET {key} {value}", server.url());
    for command in [&["build", "-o", "out.rdb"][..], &["estimate"], &["plan"]] {
        for option in [["--match", "*"], ["--exclude", "x"], ["--from-db", "0"], ["--drop", "modules"]] {
            workspace.run(&[command, &[csv, "-l", layout], &option].concat()).trouble(&[option[0], "reads none"]);
        }
    }
    workspace.run(&["load", csv, "-l", layout, "--url", &url, "--from-db", "0"]).trouble(&["--from-db", "reads none"]);
    assert_eq!(workspace.names(), ["in.csv", "in.rdb"]);

    workspace.write("job.toml", format!("inputs = '{csv}'\nlayouts = '{layout}'\nmatch = 'c*'"));
    assert_eq!(workspace.json(&["estimate", "--job", "job.toml"])["keys"], 1);
    assert!(!workspace.json(&["plan", "--job", "job.toml"])["command"].as_str().unwrap().contains("--match"));
    workspace.run(&["estimate", "--job", "job.toml", "--match", "c*"]).trouble(&["reads none"]);
    for inputs in [[csv, "in.rdb"], ["in.rdb", csv]] {
        assert_eq!(workspace.json(&[&["estimate", "-l", layout, "--match", "a"], &inputs[..]].concat())["keys"], 2);
    }
    // A dump does not hide the records in its folder.
    workspace.write("folder/in.rdb", workspace.read("in.rdb"));
    workspace.write("folder/day=1/in.csv", workspace.read(csv));
    assert_eq!(workspace.json(&["estimate", "folder", "-l", layout])["keys"], 3);
    workspace.run(&["load", "in.rdb", "-l", "SET new:{key} {value}", "--match", "a", "--url", &url]).success();
    assert_eq!(keys(&mut server), [&b"a"[..], b"b", b"new:a"]);
}
