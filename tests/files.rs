//! RESP, RESTORE and AOF outputs in real servers, and what a build says about its output.

mod support;

use redis::Value;
use std::io::Write;
use support::{
    Command, EVERY_KIND, EXPIRY, Server, Workspace, assert_same_data, builds, command, every_kind, expiring, keys,
    newest_build, replay,
};

/// On both sides of the limits of a command and of a transaction.
const SIZES: [usize; 4] = [1, 1000, 1001, 10_001];

/// Pipes `out.resp` in, and requires the ending that the report promises.
#[track_caller]
fn pipe(server: &Server, workspace: &Workspace, report: &serde_json::Value) {
    let ending = format!("errors: 0, replies: {}", report["output"]["commands"]);
    let text = server.pipe(&workspace.path("out.resp")).success().text();
    assert!(text.trim_end().ends_with(&ending), "{text}");
    assert!(report["output"]["next_steps"].to_string().contains(&ending));
}

fn build(workspace: &Workspace, job: &[&str], more: &[&str]) -> serde_json::Value {
    workspace.json(&[&["build", "-o", "out.resp", "--force"], job, more].concat())
}

fn parse(mut bytes: &[u8]) -> Vec<Command> {
    let mut parser = redis::Parser::new();
    std::iter::from_fn(|| parser.parse_value(&mut bytes).ok())
        .map(|words| redis::from_redis_value(words).unwrap())
        .collect()
}

#[test]
fn every_format_matches_the_replay_on_every_server() {
    let workspace = Workspace::new();
    let commands = expiring(&every_kind(&workspace, &SIZES));
    let job = [&EVERY_KIND[..], &["--expire-at", EXPIRY.0]].concat();
    let (large, small): (Vec<_>, Vec<_>) = commands.iter().cloned().partition(|words| words[1].ends_with(b"size10001"));
    // The oracle runs everything once. These may run again, and tell it which strings are bitmaps.
    let bits: Vec<_> = commands.iter().filter(|words| words[0] == b"SETBIT").cloned().collect();
    let bits: Vec<_> = bits.chunk_by(|a, b| a[1] == b[1]).map(|same_key| same_key[0].clone()).collect();
    // A file is built once, for the first server that needs it.
    let mut files = std::collections::HashMap::new();
    let mut send = |server: &Server, format: &[&'static str]| {
        let (report, bytes) = files.entry(format.to_vec()).or_insert_with(|| {
            (build(&workspace, &job, &[&["--format"], format].concat()), workspace.read("out.resp"))
        });
        workspace.write("out.resp", bytes);
        pipe(server, &workspace, report);
    };
    for server in builds() {
        let (mut ours, mut oracle) = (Server::start(server, &[]), Server::start(server, &[]));
        send(&ours, &["resp"]);
        // Every entry of every key is compared by digest, and those of the smaller keys by look-ups too.
        replay(&mut oracle, &large);
        assert_same_data(&mut ours, &mut oracle, &[&small[..], &bits].concat());

        let target: &[&str] = if server.target == "redis-6.2" { &["--target", "redis-6.2"] } else { &[] };
        let has_listpack_sets = server.target > "redis-7.0";
        let formats =
            [vec!["resp", "--replace"], [&["restore"], target].concat(), vec!["restore", "--target", "redis-7.2"]];
        for format in &formats[..2 + usize::from(has_listpack_sets)] {
            // What a replaced key held before, of whatever type, must be gone.
            let stale = keys(&mut ours)
                .into_iter()
                .flat_map(|key| [command(&[&"DEL", &key]), command(&[&"SADD", &key, &"old"])]);
            replay(&mut ours, &stale.collect::<Vec<_>>());
            send(&ours, format);
            assert_same_data(&mut ours, &mut oracle, &bits);
        }

        workspace.json(&[&["build", "-o", &server.name, "--format", "aof"], &job[..], target].concat());
        let dir = workspace.path(&server.name);
        let mut ours = Server::start(server, &["--dir", dir.to_str().unwrap(), "--appendonly", "yes"]);
        assert_same_data(&mut ours, &mut oracle, &bits);
    }
}

#[test]
fn an_aof_folder_holds_after_a_write_and_two_restarts_and_force_loses_none_of_it() {
    for server in builds() {
        let workspace = Workspace::new();
        let dir = workspace.path("aof");
        let start = || Server::start(server, &["--dir", dir.to_str().unwrap(), "--appendonly", "yes"]);
        let build = |input: &str| {
            let job = ["build", "-", "-l", "SET {1} {2}", "--format", "aof", "-o", "aof", "--force"];
            workspace.run_with_stdin(&[&job[..], &["--target", server.target]].concat(), input.as_bytes())
        };
        build("unused 1\n").success();
        build("built 1\n").success();
        let mut running = start();
        build("new 1\n").trouble(&["a server (process", "runs in aof"]);
        running.query::<()>(("SET", "written", 1));
        for _ in 0..2 {
            running.stop();
            build("new 1\n").trouble(&["appendonly.aof", "has changed since the build"]);
            running = start();
            assert_eq!(keys(&mut running), [&b"built"[..], b"written"], "{}", server.name);
        }
    }
}

#[test]
fn commands_merge_and_a_ttl_counts_from_the_load() {
    let workspace = Workspace::new();
    let commands = every_kind(&workspace, &[3, 10_001]);
    let (mut ours, mut oracle) = (Server::start(newest_build(), &[]), Server::start(newest_build(), &[]));
    let earlier = [command(&[&"SADD", &"m:size3", &"old"]), command(&[&"SETBIT", &"b:size3", &"7", &"1"])];
    replay(&mut ours, &earlier);
    replay(&mut oracle, &earlier);
    pipe(&ours, &workspace, &build(&workspace, &EVERY_KIND, &["--format", "resp"]));
    assert_same_data(&mut ours, &mut oracle, &commands);

    let ttls =
        |server: &mut Server| -> Vec<i64> { keys(server).iter().map(|key| server.query(("TTL", key))).collect() };
    for format in [&["resp"][..], &["resp", "--replace"], &["restore"]] {
        ours.query::<()>("FLUSHALL");
        let report =
            build(&workspace, &EVERY_KIND, &[&["--ttl", "1h", "--ttl-jitter", "1h", "--format"], format].concat());
        assert!(report["output"].get("empty_after").is_none());
        pipe(&ours, &workspace, &report);
        let ttls = ttls(&mut ours);
        assert!(ttls.iter().all(|ttl| (3500..=7200).contains(ttl)) && ttls.iter().any(|&ttl| ttl > 5400), "{ttls:?}");
    }
    pipe(&ours, &workspace, &build(&workspace, &EVERY_KIND, &["--format", "resp", "--replace"]));
    assert!(ttls(&mut ours).iter().all(|&ttl| ttl == -1));
}

#[test]
fn a_stream_cut_anywhere_leaves_every_key_with_its_ttl_and_a_replaced_key_whole() {
    let workspace = Workspace::new();
    workspace.write(
        "in.txt",
        (0..25_000).map(|n| format!("{} m{n}\n", if n < 2500 { "small" } else { "large" })).collect::<String>(),
    );
    let mut server = Server::start(newest_build(), &[]);
    for format in [&["resp"][..], &["resp", "--replace"], &["restore"]] {
        build(&workspace, &["in.txt", "-l", "SADD {1} {2}", "--ttl", "1d", "--format"], format);
        let commands = parse(&workspace.read("out.resp"));
        let replaces = format != ["resp"];
        server.query::<()>("FLUSHALL");
        for key in ["small", "large"].into_iter().filter(|_| replaces) {
            server.query::<()>(("SADD", key, "old"));
            server.query::<()>(("EXPIRE", key, 1000));
        }
        // What a second client sees after each command is what a cut at that place would leave.
        let mut stream = redis::Client::open(server.url()).unwrap().get_connection().unwrap();
        for words in &commands {
            redis::Cmd::new().arg(words).query::<Value>(&mut stream).unwrap();
            assert!(keys(&mut server).iter().all(|key| server.query::<i64>(("TTL", key)) > 0));
            for (key, size) in [("small", 2500), ("large", 22_500)].into_iter().filter(|_| replaces) {
                let state: (u64, bool) = (server.query(("SCARD", key)), server.query(("SISMEMBER", key, "old")));
                assert!(state == (1, true) || state == (size, false), "{key}: {state:?}");
            }
        }
        assert_eq!((server.query::<u64>("DBSIZE"), server.query::<u64>(("SCARD", "large"))), (2, 22_500));
    }
}

#[test]
fn redis_cli_sees_a_key_of_another_type_and_a_full_server_keeps_the_old_key() {
    let workspace = Workspace::new();
    workspace.write("in.txt", (0..30_000).map(|n| format!("k {n:060}\n")).collect::<String>());
    let mut server = Server::start(newest_build(), &[]);
    server.query::<()>(("SET", "k", "old"));
    build(&workspace, &["in.txt", "-l", "SADD {1} {2}"], &["--format", "resp", "--ttl", "1d"]);
    server.pipe(&workspace.path("out.resp")).exits(1, &["WRONGTYPE"]);

    server.query::<()>(("CONFIG", "SET", "maxmemory", 1));
    build(&workspace, &["in.txt", "-l", "SADD {1} {2}"], &["--format", "resp", "--replace"]);
    server.pipe(&workspace.path("out.resp")).exits(1, &["OOM"]);
    assert_eq!(server.query::<String>(("GET", "k")), "old");
}

#[test]
fn a_set_of_a_million_is_commands_of_bounded_size() {
    let workspace = Workspace::new();
    workspace.write("in.txt", (0..1_000_000).map(|n| format!("m{n}\n")).collect::<String>());
    let report =
        build(&workspace, &["in.txt", "-l", "SADD big {1}"], &["--format", "resp", "--ttl", "1h", "--memory", "32MiB"]);
    assert_eq!(parse(&workspace.read("out.resp")).iter().map(Vec::len).max(), Some(1002));
    let mut server = Server::start(newest_build(), &[]);
    pipe(&server, &workspace, &report);
    assert_eq!(server.query::<u64>(("SCARD", "big")), 1_000_000);
    assert!(server.query::<i64>(("TTL", "big")) > 3000);
}

#[test]
fn the_bytes_are_the_same_in_a_file_on_stdout_and_with_any_resources() {
    let workspace = Workspace::new();
    every_kind(&workspace, &SIZES);
    for format in [&["resp"][..], &["resp", "--replace"], &["restore"]] {
        build(&workspace, &EVERY_KIND, &[&["--threads", "1", "--format"], format].concat());
        let small = ["build", "-o", "-", "--threads", "3", "--memory", "36MiB", "--format"];
        let output =
            workspace.run(&[&small, format, &EVERY_KIND].concat()).exits(0, &["Wrote standard output", "replies:"]);
        assert!(output.stdout == workspace.read("out.resp"));
    }
    workspace.write("in.txt", "k héllo世界\n");
    let output = workspace.run(&["build", "in.txt", "-l", "SET {1} {2}", "--format", "resp", "-o", "-"]).success();
    assert_eq!(output.text(), "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$12\r\nhéllo世界\r\n");
}

#[test]
fn stdout_gets_nothing_from_a_job_that_fails_and_a_closed_pipe_is_trouble() {
    let workspace = Workspace::new();
    workspace.write("in.txt", (0..100_000).map(|n| format!("k{n} v\n")).collect::<String>());
    let job = ["build", "in.txt", "-l", "SET {1} {2}", "--format", "resp", "-o", "-"];
    assert!(workspace.run(&[&job[..], &["-l", "SADD k777 {2}"]].concat()).trouble(&["k777"]).stdout.is_empty());

    assert!(workspace.run(&[&job[..], &["--budget", "1kb"]].concat()).exits(1, &["budget"]).stdout.is_empty());

    let mut child = workspace.command(&job).spawn().unwrap();
    drop(child.stdout.take());
    support::Output::from(child.wait_with_output().unwrap()).trouble(&["standard output", "only part"]);
}

#[test]
fn options_that_contradict_one_another_are_refused() {
    let workspace = Workspace::new();
    workspace.write("in.txt", "k v\n");
    for (options, cause) in [
        (&["-o", "x", "--replace"][..], "--replace is for commands"),
        (&["-o", "x", "--format", "aof", "--replace"], "--replace is for commands"),
        (&["-o", "-"], "only commands"),
        (&["-o", "x.resp"], "--format resp"),
        (&["-o", "-", "--format", "resp", "--shards", "2"], "shards cannot"),
        (&["-o", "x", "--rejects", "./x"], "both write to"),
        (&["-o", "x", "--shards", "2", "--html", "x/report.html"], "both write to"),
    ] {
        workspace.run(&[&["build", "in.txt", "-l", "SET {1} {2}"], options].concat()).trouble(&[cause]);
        assert_eq!(workspace.names(), ["in.txt"]);
    }
}

#[test]
fn a_dump_whose_keys_expire_during_the_build_is_not_published() {
    let workspace = Workspace::new();
    for output in [&["-o", "dump.rdb"][..], &["-o", "out", "--shards", "2"]] {
        let job = [&["build", "-", "-l", "SET {1} {2}", "--ttl", "1ms"], output].concat();
        let mut child = workspace.command(&job).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        // Once it has taken more than a pipe holds, the job has begun, and it cannot end before its input does.
        stdin.write_all("k v\n".repeat(300_000).as_bytes()).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(2));
        drop(stdin);
        support::Output::from(child.wait_with_output().unwrap()).trouble(&["every key expired"]);
        assert!(workspace.names().is_empty());
    }
}

#[test]
fn the_summary_says_how_to_restore_and_warns_of_the_configuration() {
    let workspace = Workspace::new();
    workspace.write("in.txt", (0..1000).map(|n| format!("k{n} v\n")).collect::<String>());
    let job = ["build", "in.txt", "-l", "SET {1} {2}", "-o", "it's $x.rdb", "--force", "--expire-at", EXPIRY.0];
    let text = workspace.run(&job).success().text();
    for expected in [
        "restores empty after 2099-01-01T00:00:00Z",
        r"cp 'it'\''s $x.rdb' DIR/dump.rdb",
        "and then the master.",
        "appendonly no",
        "rdbforge verify in.txt -l 'SET {1} {2}' --expire-at 2099-01-01T00:00:00Z --url",
    ] {
        assert!(text.contains(expected), "{expected:?} is not in: {text}");
    }
    assert!(!text.contains("Warning"), "{text}");

    workspace.write("redis.conf", "appendonly yes\nmaxmemory 10kb\n");
    let text = workspace.run(&[&job[..], &["--server-config", "redis.conf"]].concat()).success().text();
    assert!(text.contains("Warning: --server-config has appendonly yes"), "{text}");
    assert!(text.contains("Warning: --server-config has maxmemory 10"), "{text}");
}
