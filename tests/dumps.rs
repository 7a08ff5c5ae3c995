//! Splitting, filtering and merging dumps, the ways in which one can arrive, and dumps that are not whole.

mod support;

use std::io::Write;
use support::{
    Cluster, Server, Workspace, addresses, assert_same_lines, cluster_ports, every_saved_type, keys, nearest_build,
    newest_build, read_back, replay, wait_until,
};

/// Saves what these commands write as `name`.
fn save(workspace: &Workspace, name: &str, lines: &[&str]) -> Server {
    let mut server = Server::start(newest_build(), &[]);
    server.run(lines);
    server.save_to(&workspace.path(name));
    server
}

fn with_every_type() -> (Workspace, Server) {
    let (workspace, mut server) = (Workspace::new(), Server::start(newest_build(), &[]));
    replay(&mut server, &every_saved_type());
    server.save_to(&workspace.path("in.rdb"));
    (workspace, server)
}

fn built(workspace: &Workspace, args: &[&str]) -> Server {
    workspace.run(&[&["build", "-o", "out.rdb", "--force"], args].concat()).success();
    Server::restore(newest_build(), &workspace.path("out.rdb"), &[])
}

#[test]
fn every_way_of_reading_a_dump_gives_the_same_bytes() {
    let (workspace, mut server) = with_every_type();
    // Larger than several windows under the smallest cap.
    let members: Vec<_> = (0..60_000u64).map(|n| format!("{:x}", n.wrapping_mul(0x9e37_79b9_7f4a_7c15))).collect();
    server.query::<()>(("SADD", "giant", members));
    server.save_to(&workspace.path("in.rdb"));
    let dump = workspace.read("in.rdb");
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&dump).unwrap();
    workspace.write("in.rdb.gz", gzip.finish().unwrap());
    workspace.write("folder/in.rdb.zst", zstd::encode_all(&dump[..], 1).unwrap());
    workspace.write("folder/redis.conf", "port 0");
    workspace.write("marked", [&dump[..], &[b'f'; 40]].concat());

    let (estimate, mut restored) = (workspace.json(&["estimate", "in.rdb"]), built(&workspace, &["in.rdb"]));
    assert_same_lines(&read_back(&mut restored, false), &read_back(&mut server, false), "a copy");
    let ways: [&[&str]; 6] = [
        &["-"],
        &["-", "--memory", "32MiB"],
        &["in.rdb.gz"],
        &["folder"],
        &["marked", "--threads", "1"],
        &["in.rdb", "--no-mmap"],
    ];
    for way in ways {
        workspace.run_with_stdin(&[&["build", "-o", "again.rdb", "--force"], way].concat(), &dump).success();
        assert!(workspace.read("again.rdb") == workspace.read("out.rdb"), "{way:?}");
        let again = workspace.run_with_stdin(&[&["estimate", "--json"], way].concat(), &dump).success().json();
        assert_eq!((&again["memory"], &again["entries"]), (&estimate["memory"], &estimate["entries"]), "{way:?}");
    }
}

#[test]
fn commands_carry_a_dump_to_its_databases() {
    let (workspace, mut server) = with_every_type();
    let expected = read_back(&mut server, false);
    for format in ["resp", "restore"] {
        let report = workspace.json(&["build", "in.rdb", "--format", format, "-o", "out.resp", "--force"]);
        let mut piped = Server::start(newest_build(), &[]);
        let replies = format!("errors: 0, replies: {}", report["output"]["commands"]);
        assert!(piped.pipe(&workspace.path("out.resp")).success().text().contains(&replies));
        assert_same_lines(&read_back(&mut piped, false), &expected, format);
        assert!(
            workspace.run(&["build", "in.rdb", "--format", format, "-o", "-"]).success().stdout
                == workspace.read("out.resp")
        );
    }
}

#[test]
fn one_server_becomes_a_cluster_and_one_server_again() {
    let (workspace, mut server) = with_every_type();
    let ports = cluster_ports(3);
    let split = ["build", "in.rdb", "--new-cluster", &addresses(&ports), "-o", "shards"];
    workspace.run(&split).trouble(&["databases 0, 3", "--from-db"]);
    workspace.run(&[&split[..], &["--from-db", "0"]].concat()).success();
    let mut cluster = Cluster::boot(newest_build(), &workspace.path("shards"), &ports, &[]);
    assert_eq!(cluster.sizes().iter().sum::<u64>(), server.query::<u64>("DBSIZE"));

    for (index, node) in cluster.nodes.iter_mut().enumerate() {
        node.save_to(&workspace.path(&format!("node-{index}.rdb")));
    }
    server.run(&["SELECT 3", "FLUSHDB"]);
    for inputs in ["node-*.rdb", "shards"] {
        assert_same_lines(&read_back(&mut built(&workspace, &[inputs]), false), &read_back(&mut server, false), inputs);
    }
    std::fs::remove_file(workspace.path("shards/shard-1/dump.rdb")).unwrap();
    workspace.run(&["estimate", "shards"]).trouble(&["shard-1/dump.rdb is missing", "manifest"]);
}

#[test]
fn keys_are_chosen_by_pattern_and_database() {
    let workspace = Workspace::new();
    save(&workspace, "in.rdb", &["MSET user:1 a user:2 b user:tmp c cart:1 d other e", "SELECT 2", "SET user:9 f"]);
    let chosen = ["in.rdb", "--match", "user:*", "--match", "c[a-b]rt:?", "--exclude", "*tmp"];
    let report = workspace.json(&[&["estimate"], &chosen[..]].concat());
    assert_eq!((&report["keys"], &report["filtered"]), (&4.into(), &2.into()));
    assert_eq!(keys(&mut built(&workspace, &chosen)), [&b"cart:1"[..], b"user:1", b"user:2"]);
    assert_eq!(keys(&mut built(&workspace, &["in.rdb", "--from-db", "2", "--db", "0"])), [b"user:9"]);
    workspace.run(&["build", "in.rdb", "--db", "1", "-o", "x.rdb"]).trouble(&["databases 0, 2", "--from-db"]);
    workspace
        .run(&["build", "in.rdb", "--match", "user", "-o", "x.rdb"])
        .trouble(&["leaves out all 6 keys", "whole key"]);
    workspace.run(&["build", "in.rdb", "--where", "a=b", "-o", "x.rdb"]).trouble(&["--where", "--match"]);
    workspace.run(&["build", "in.rdb", "-o", "x.rdb.gz"]).trouble(&["compressed"]);
    workspace.run(&["build", "in.rdb", "-o", "in.rdb", "--force"]).trouble(&["in.rdb"]);
}

#[test]
fn a_key_in_two_dumps_is_an_error_until_a_rule_settles_it() {
    let workspace = Workspace::new();
    save(&workspace, "a.rdb", &["MSET both first a 1", "SELECT 1", "SET b elsewhere"]);
    save(&workspace, "b.rdb", &["RPUSH both last", "SET b 2"]);
    workspace
        .run(&["build", "a.rdb", "b.rdb", "-o", "out.rdb"])
        .trouble(&["\"both\" is in both a.rdb and b.rdb", "--on-conflict"]);
    assert_eq!(workspace.names(), ["a.rdb", "b.rdb"]);
    for (rule, kept) in [("first", "string"), ("last", "list")] {
        let mut merged = built(&workspace, &["a.rdb", "b.rdb", "--on-conflict", rule]);
        assert_eq!(merged.query::<String>(("TYPE", "both")), kept);
        assert_eq!(merged.query::<(u8, u8)>(("MGET", "a", "b")), (1, 2));
        merged.run(&["SELECT 1"]);
        assert_eq!(keys(&mut merged), [b"b"]);
    }
}

#[test]
fn a_jobs_keys_replace_those_of_its_base_whole() {
    let workspace = Workspace::new();
    let base = [
        "HSET user:1 old yes",
        "EXPIRE user:1 9999",
        "SET user:2 text",
        "SET kept 1",
        "SET gone:1 1",
        "SELECT 1",
        "SET user:1 other",
    ];
    let mut expected = save(&workspace, "base.rdb", &base);
    let rows: String = (1..=3000).map(|id| format!("{id},name{id}\n")).collect();
    workspace.write("users.csv", format!("id,name\n{rows}"));
    let layouts = ["HSET user:{id} name {name}", "LPUSH all {name}", "SETBIT bits {id} 1", "SET gone:{id} 1 EXAT 1000"];
    expected.run(&["SELECT 0", "DEL user:1 user:2"]);
    for id in 1..=3000 {
        let lines =
            layouts.map(|layout| layout.replace("{id}", &id.to_string()).replace("{name}", &format!("name{id}")));
        expected.run(&lines.each_ref().map(String::as_str));
    }
    let mut args = vec!["users.csv", "--base", "base.rdb"];
    args.extend(layouts.iter().flat_map(|layout| ["-l", layout]));
    assert_eq!(
        built(&workspace, &args).query::<String>(("DEBUG", "DIGEST")),
        expected.query::<String>(("DEBUG", "DIGEST"))
    );
    let report = workspace.json(&[&["estimate"], &args[..]].concat());
    assert_eq!([&report["records"], &report["keys"], &report["duplicates"]], [3000, 3004, 0]);
    assert_eq!(report["replaced"], 3);

    // Patterns are for the input's dump if it has one, and otherwise for the base.
    let report = workspace.json(&[&["estimate", "--exclude", "kept"], &args[..]].concat());
    assert!(report["keys"] == 3003 && report["input_notes"].to_string().contains("not chosen: 1."), "{report}");
    let of_rows = ["base.rdb", "--match", "kept", "-l", "SET copy:{key} {value}", "--base", "base.rdb"];
    assert_eq!(keys(&mut built(&workspace, &of_rows)), [&b"copy:kept"[..], b"gone:1", b"kept", b"user:1", b"user:2"]);
}

#[test]
fn an_aof_is_read_only_while_it_is_all_dump() {
    for (build, name) in [(nearest_build("redis-6.2"), "appendonly.aof"), (newest_build(), "appendonlydir")] {
        let (workspace, name) = (Workspace::new(), if build.target == "redis-6.2" { name } else { "appendonlydir" });
        let mut server = Server::start(
            build,
            &["--dir", workspace.dir().to_str().unwrap(), "--appendonly", "yes", "--appendfsync", "always"],
        );
        server.run(&["SET a 1", "BGREWRITEAOF"]);
        wait_until("the AOF is rewritten", || server.info::<u8>("aof_rewrite_in_progress") == Some(0));
        assert_eq!(workspace.json(&["estimate", name])["keys"], 1);
        server.run(&["SET b 2"]);
        workspace.run(&["estimate", name]).trouble(&["commands after its dump", "redis-cli --rdb"]);
    }
}

#[test]
fn a_dump_that_is_not_whole_is_refused_with_the_place_and_the_cause() {
    let workspace = Workspace::new();
    save(&workspace, "in.rdb", &["SET first some-value", "SELECT 1", "SET second another-value"]);
    let dump = workspace.read("in.rdb");
    let at = |text: &str| dump.windows(text.len()).position(|window| window == text.as_bytes()).unwrap();
    let changed = |offset: usize, bytes: &[u8]| [&dump[..offset], bytes, &dump[offset + bytes.len()..]].concat();
    let place = format!("at offset {}, after the key \"first\"", at("second") - 2);
    let cases: [(Vec<u8>, &[&str]); 8] = [
        (dump[..at("another")].to_vec(), &["cut off", &place]),
        (dump[..dump.len() - 3].to_vec(), &["cut off", "after the key \"second\""]),
        (changed(at("another"), b"A"), &["damaged", "checksum", "after the key \"second\""]),
        (changed(at("another") - 1, &[0x80, 0x7f, 0xff, 0xff, 0xff]), &["cut off", &place]),
        (changed(at("second") - 2, &[77]), &["type 77", &place]),
        (changed(0, b"REDIS0015"), &["too new", "version 15"]),
        (changed(0, b"VALKEY081"), &["too new", "version 81"]),
        (dump.repeat(2), &["one dump after another"]),
    ];
    for (bytes, expected) in cases {
        workspace.write("bad.rdb", &bytes);
        workspace.run(&["build", "bad.rdb", "-o", "out.rdb"]).trouble(expected);
        workspace.run_with_stdin(&["estimate", "-"], &bytes).trouble(expected);
        assert_eq!(workspace.names(), ["bad.rdb", "in.rdb"]);
    }
    workspace.write("unchecked.rdb", changed(dump.len() - 8, &[0; 8]));
    assert_eq!(workspace.json(&["estimate", "unchecked.rdb"])["keys"], 2);
    save(&workspace, "empty.rdb", &[]);
    assert!(keys(&mut built(&workspace, &["empty.rdb"])).is_empty());
}
