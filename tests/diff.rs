//! `diff` on dumps that real servers saved, and commands for what only such dumps hold.

mod support;

use redis::Value;
use support::*;

/// What every server can hold. The stream has pending messages that were trimmed, deleted, and delivered twice.
const COMMON: [&str; 27] = [
    "SET text hello",
    "SET number 12 PXAT 4070908800000",
    "HSET hash a 1 b two c 3",
    "SADD integers 3 1 2",
    "SADD words x y z",
    "ZADD scores 1.5 a inf b -0 c",
    "RPUSH list 1 two 3",
    "PFADD visitors a b c",
    "SETBIT bits 77 1",
    "XADD log 1-1 f a",
    "XADD log 2-1 f b",
    "XADD log 3-1 f c g d",
    "XADD log 4-1 f e",
    "XADD log 5-1 f g",
    "XGROUP CREATE log readers 0",
    "XGROUP CREATE log late 4-1",
    "XREADGROUP GROUP readers ann COUNT 3 STREAMS log >",
    "XREADGROUP GROUP readers bob COUNT 2 STREAMS log >",
    "XCLAIM log readers bob 0 2-1",
    "XGROUP CREATECONSUMER log readers idle",
    "XTRIM log MAXLEN 4",
    "XDEL log 3-1 5-1",
    "PEXPIREAT log 4070908800000",
    "XGROUP CREATE empty waiting $ MKSTREAM",
    "SELECT 3",
    "SET text elsewhere",
    "SELECT 0",
];
const FIELD_TTLS: [&str; 3] = [
    "HSET timed a 1 b 2 c 3 d 4",
    "HPEXPIREAT timed 4070908800000 FIELDS 2 a b",
    "HPEXPIREAT timed 4070908800001 FIELDS 1 c",
];
const NO_PACKING: [&str; 6] =
    ["--hash-max-ziplist-entries", "0", "--set-max-intset-entries", "0", "--zset-max-ziplist-entries", "0"];

#[test]
fn the_same_commands_give_the_same_data_on_every_server_and_in_every_encoding() {
    let workspace = Workspace::new();
    let mut first_with_ttls = None;
    for (index, build) in builds().iter().enumerate() {
        let mut server = Server::start(build, if index % 2 == 1 { &NO_PACKING } else { &[] });
        server.run(&COMMON);
        if index % 2 == 1 {
            server.run(&["PFCOUNT visitors", "PFDEBUG TODENSE visitors"]);
        }
        server.save_to(&workspace.path(&build.name));
        let diff = workspace.json(&["diff", &builds()[0].name, &build.name]);
        assert_eq!((&diff["same"], &diff["unchanged"]), (&true.into(), &12.into()), "{}", build.name);
        if has_field_ttls(build.target) {
            let name = format!("{}-ttls", build.name);
            server.run(&FIELD_TTLS);
            server.save_to(&workspace.path(&name));
            workspace.run(&["diff", first_with_ttls.get_or_insert(name.clone()), &name]).success();
        }
    }
}

#[test]
fn every_kind_of_change_is_found_and_a_patch_undoes_it() {
    let Some(build) = build_for("redis-8.8") else { return };
    let workspace = Workspace::new();
    let mut server = Server::start(build, &[]);
    server.run(&[&COMMON[..], &FIELD_TTLS].concat());
    server.save_to(&workspace.path("old.rdb"));
    let changes: [(&[&str], &str, &str); 17] = [
        (&["SET new 1"], "added", "\"new\": string (bytes: 1)"),
        (&["DEL hash"], "removed", "\"hash\": hash (fields: 3)"),
        (&["SET text hallo"], "changed", "the value differs"),
        (&["PERSIST number"], "changed", "the expiry was 2099-01-01T00:00:00Z and is none"),
        (&["SET list 1"], "changed", "the type was list and is string"),
        (&["HSET hash a 3 c 1"], "changed", "fields: 2 changed (\"a\" differs)"),
        (&["SREM words x", "SADD words w"], "changed", "members: 1 added, 1 removed (\"w\" is new, \"x\" is gone)"),
        (&["ZADD scores 1.5000000000000002 a"], "changed", "members: 1 changed"),
        (&["LMOVE list list LEFT RIGHT"], "changed", "the elements differ"),
        (&["PFADD visitors d"], "changed", "\"visitors\""),
        (&["HPERSIST timed FIELDS 1 c"], "changed", "3 had a TTL and 2 have one"),
        (&["HPEXPIREAT timed 4070908800002 FIELDS 1 c"], "changed", "fields: 1 changed"),
        (&["XADD log 9-1 f h"], "changed", "messages: 1 added at the end"),
        (&["XACK log readers 3-1"], "changed", "the group \"readers\" has other pending messages"),
        (&["XGROUP DESTROY empty waiting"], "changed", "the group \"waiting\" was removed"),
        (&["XSETID empty 7-7"], "changed", "the last id was 0-0 and is 7-7"),
        (&["SELECT 3", "APPEND text !", "SELECT 0"], "changed", "\"text\" in database 3"),
    ];
    for (commands, kind, text) in changes {
        server.run(commands);
        server.save_to(&workspace.path("new.rdb"));
        let shown = workspace.run(&["diff", "old.rdb", "new.rdb"]).exits(1, &["differ"]).text();
        assert!(shown.contains(text), "{commands:?}: {shown}");
        let diff = workspace.run(&["diff", "old.rdb", "new.rdb", "--json"]).json();
        let counts = ["added", "changed", "removed"].map(|name| diff[name] == u64::from(name == kind));
        assert_eq!(counts, [true; 3], "{commands:?}: {diff}");

        workspace
            .run(&["build", "old.rdb", "--since", "new.rdb", "--format", "resp", "-o", "undo.resp", "--force"])
            .success();
        server.pipe(&workspace.path("undo.resp")).success();
        server.save_to(&workspace.path("undone.rdb"));
        workspace.run(&["diff", "old.rdb", "undone.rdb"]).success();
    }
}

#[test]
fn functions_count_and_options_narrow_the_comparison() {
    let Some(build) = build_for("redis-7.4") else { return };
    let workspace = Workspace::new();
    let mut server = Server::start(build, &[]);
    server.save_to(&workspace.path("empty.rdb"));
    server.run(&["MSET a:1 1 b:1 1"]);
    server.save_to(&workspace.path("old.rdb"));
    server.run(&["SET b:1 2"]);
    server.query::<()>(("FUNCTION", "LOAD", "#!lua name=lib\nredis.register_function('f', function() return 1 end)"));
    server.save_to(&workspace.path("new.rdb"));

    let diff = |more: &[&str]| workspace.run(&[&["diff", "old.rdb", "new.rdb"], more].concat());
    assert!(diff(&["--match", "a:*"]).exits(1, &[]).text().contains("the library \"lib\" was added"));
    diff(&["--drop", "functions"]).exits(1, &[]);
    diff(&["--drop", "functions", "--match", "a:*"]).success();
    diff(&["--drop", "functions", "--exclude", "b:*"]).success();
    workspace.run(&["diff", "empty.rdb", "empty.rdb"]).success();
    assert_eq!(workspace.run(&["diff", "old.rdb", "empty.rdb", "--json"]).exits(1, &[]).json()["removed"], 2);
    workspace.run_with_stdin(&["diff", "-", "old.rdb"], &workspace.read("old.rdb")).success();
    workspace.run(&["diff", "-", "-"]).trouble(&["both dumps"]);
    workspace.run(&["build", "new.rdb", "--shards", "3", "-o", "shards"]).success();
    workspace.run(&["diff", "new.rdb", "shards"]).success();
    workspace.run(&["diff", "shards", "new.rdb"]).success();

    let whole = workspace.read("new.rdb");
    workspace.write("new.rdb", &whole[..whole.len() - 12]);
    diff(&[]).trouble(&["new.rdb"]);
    workspace.write("rows.csv", "id,name\n1,ann\n");
    for paths in [["old.rdb", "rows.csv"], ["rows.csv", "old.rdb"]] {
        let refusal = workspace.run(&[&["diff"], &paths[..]].concat()).trouble(&["rows.csv is not a dump"]);
        assert!(!refusal.stderr.contains("layout") && !refusal.stderr.contains("--since"), "{}", refusal.stderr);
    }
}

/// All that `XINFO` tells, but for what no command can set: how a stream is stored, and when consumers were seen.
fn settable(reply: Value) -> Value {
    const LEFT_OUT: [&str; 4] = ["radix-tree-keys", "radix-tree-nodes", "seen-time", "active-time"];
    let Value::Array(items) = reply else { return reply };
    let is_left_out = |name: &Value| LEFT_OUT.iter().any(|left| *name == Value::BulkString(left.as_bytes().into()));
    let kept = items.chunks(2).filter(|pair| !is_left_out(&pair[0])).flatten();
    Value::Array(kept.cloned().map(settable).collect())
}

#[test]
fn commands_restore_streams_field_ttls_and_databases_on_every_server() {
    for build in builds() {
        let workspace = Workspace::new();
        let mut saved = Server::start(build, &[]);
        saved.run(&COMMON);
        let mut reads = vec!["XINFO STREAM log FULL", "XINFO STREAM empty FULL", "DEBUG DIGEST"];
        if has_field_ttls(build.target) {
            saved.run(&FIELD_TTLS);
            reads.push("HPEXPIRETIME timed FIELDS 4 a b c d");
        }
        saved.save_to(&workspace.path("saved.rdb"));
        let read = |server: &mut Server| Vec::from_iter(reads.iter().map(|line| settable(server.query(words(line)))));
        let mut server = Server::start(build, &[]);
        // The second and third replace what is there.
        for format in [&["resp"][..], &["resp", "--replace"], &["restore"]] {
            let report =
                workspace.json(&[&["build", "saved.rdb", "-o", "out", "--force", "--format"], format].concat());
            let piped = server.pipe(&workspace.path("out")).success().text();
            assert!(piped.contains(&format!("errors: 0, replies: {}", report["output"]["commands"])), "{piped}");
            assert_eq!(read(&mut server), read(&mut saved), "{} {format:?}", build.name);
        }
    }
}
