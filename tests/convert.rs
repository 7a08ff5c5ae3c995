//! A dump that one server saved, written again for another: real servers are the oracle at both ends.

mod support;

use redis::Value;
use support::{
    Build, LATER, Server, Workspace, assert_same_lines, build_for, builds, every_saved_type, field_ttls,
    has_field_ttls, read_back, replay,
};

const LIBRARY: &str = "#!lua name=tools\nredis.register_function('one', function() return 1 end)";

fn digest(server: &mut Server) -> String {
    server.query(("DEBUG", "DIGEST"))
}

/// Converts `from` for `target` with these further flags, and starts that server on it.
fn converted(workspace: &Workspace, from: &str, target: &'static Build, flags: &[&str]) -> Server {
    workspace.run(&[&["build", from, "--target", target.target, "-o", "out.rdb", "--force"], flags].concat()).success();
    Server::restore(target, &workspace.path("out.rdb"), &[])
}

#[test]
fn every_server_gets_all_that_any_other_saved() {
    let servers = || builds().iter().filter(|build| build.name != "system" || builds().len() == 1);
    // What each server makes of the same commands, without and with what only the newer ones have.
    let mut expected = Vec::new();
    let workspace = Workspace::new();
    for build in servers() {
        let mut server = Server::start(build, &[]);
        replay(&mut server, &every_saved_type());
        let mut levels = Vec::new();
        for has_more in [false, true].into_iter().filter(|&more| !more || has_field_ttls(build.target)) {
            if has_more {
                replay(&mut server, &field_ttls());
                server.query::<Value>(("FUNCTION", "LOAD", LIBRARY));
            }
            server.save_to(&workspace.path(&format!("{}-{has_more}.rdb", build.name)));
            levels.push((digest(&mut server), read_back(&mut server, has_more)));
        }
        expected.push(levels);
    }
    for from in servers() {
        for (to, levels) in servers().zip(&expected) {
            let (has_more, pair) =
                (has_field_ttls(from.target) && has_field_ttls(to.target), format!("{} to {}", from.name, to.name));
            let mut server = converted(&workspace, &format!("{}-{has_more}.rdb", from.name), to, &[]);
            let (its_digest, its_lines) = &levels[usize::from(has_more)];
            assert_same_lines(&read_back(&mut server, has_more), its_lines, &pair);
            assert_eq!(&digest(&mut server), its_digest, "{pair}");
            if has_more {
                assert_eq!(server.query::<i64>(("FCALL", "one", 0)), 1, "{pair}");
            }
            if to.target != "redis-6.2" {
                assert_eq!(server.query::<u64>(("PEXPIRETIME", "events")), LATER + 1, "{pair}");
            }
        }
    }
}

#[test]
fn a_dump_is_for_its_own_server_by_default_and_takes_the_targets_encodings() {
    let workspace = Workspace::new();
    for build in builds() {
        let mut server = Server::start(build, &["--hash-max-ziplist-value", "500"]);
        replay(&mut server, &every_saved_type());
        server.query::<()>(("HSET", "roomy", "text", "x".repeat(200)));
        server.save_to(&workspace.path("in.rdb"));
        let report = workspace.json(&["build", "in.rdb", "-o", "out.rdb", "--force"]);
        assert_eq!(report["dumps"][0]["target"], build.target);
        let mut restored = Server::restore(build, &workspace.path("out.rdb"), &[]);
        assert_eq!(digest(&mut restored), digest(&mut server));
        assert_eq!(restored.query::<String>(("OBJECT", "ENCODING", "roomy")), "hashtable");
        // Consumers, counters and times survive whole. The nodes do not, as deleted messages leave them.
        let full = |server: &mut Server| {
            let mut info: std::collections::BTreeMap<String, Value> =
                server.query(("XINFO", "STREAM", "events", "FULL"));
            info.retain(|name, _| !name.starts_with("radix"));
            info
        };
        assert_eq!(full(&mut restored), full(&mut server), "{}", build.name);
    }
}

#[test]
fn what_the_target_cannot_hold_is_named_and_can_be_dropped() {
    let (Some(newest), Some(oldest)) = (build_for("redis-8.8"), build_for("redis-6.2")) else { return };
    let (workspace, mut server) = (Workspace::new(), Server::start(newest, &[]));
    replay(&mut server, &field_ttls());
    server.query::<Value>(("FUNCTION", "LOAD", LIBRARY));
    server.run(&[
        "VADD vectors VALUES 2 0.5 1 a",
        "ARSET sparse 5 text 17 1.5 a-longer-text-than-fits-a-word",
        "XADD jobs IDMP producer request * a b",
        "XGROUP CREATE jobs workers 0",
        "XREADGROUP GROUP workers ann STREAMS jobs >",
    ]);
    let (id, _): (String, Value) = server.query::<Vec<_>>(("XRANGE", "jobs", "-", "+")).remove(0);
    server.run(&[&format!("XNACK jobs workers FAIL IDS 1 {id}")]);
    server.save_to(&workspace.path("in.rdb"));

    let mut same = converted(&workspace, "in.rdb", newest, &[]);
    assert_eq!(digest(&mut same), digest(&mut server));
    for read in ["XINFO STREAM jobs FULL", "XADD jobs IDMP producer request * a b", "ARGET sparse 7", "VCARD vectors"] {
        assert_eq!(same.query::<Value>(support::words(read)), server.query::<Value>(support::words(read)), "{read}");
    }

    let drop = "modules,arrays,functions,field-ttls,stream-extras";
    let named = [
        "\"vectors\"",
        "vectorset",
        "\"sparse\"",
        "\"tools\"",
        "2 keys (\"cart\", \"leases\")",
        "XNACK",
        "idempotent",
        drop,
    ];
    workspace.run(&["build", "in.rdb", "--target", "redis-6.2", "-o", "refused.rdb"]).trouble(&named);
    workspace
        .run(&["build", "in.rdb", "--format", "resp", "-o", "refused.resp"])
        .trouble(&["commands cannot carry", "\"vectors\""]);
    assert_eq!(workspace.names(), ["in.rdb", "out.rdb"]);

    let mut old = converted(&workspace, "in.rdb", oldest, &["--drop", drop]);
    assert_eq!(support::keys(&mut old), [&b"cart"[..], b"jobs", b"leases"]);
    assert_eq!(old.query::<u64>(("HLEN", "leases")), 600);
    let pending: Vec<(String, String, u64, u64)> = old.query(("XPENDING", "jobs", "workers", "-", "+", 9));
    assert_eq!((&pending[0].0, &pending[0].1[..]), (&id, ""));
    let report = workspace.json(&["estimate", "in.rdb", "--drop", "arrays"]);
    assert!(report["input_notes"].to_string().contains("Dropped 1 key"), "{report}");
}

#[test]
fn functions_that_need_valkey_do_not_reach_redis() {
    let Some(valkey) = build_for("valkey-9.1") else { return };
    let (workspace, mut server) = (Workspace::new(), Server::start(valkey, &[]));
    server.query::<Value>(("FUNCTION", "LOAD", LIBRARY.replace("redis.", "server.")));
    server.run(&["HSET far a b", "HPEXPIREAT far 99999999999999999 FIELDS 1 a"]);
    server.save_to(&workspace.path("in.rdb"));
    let refused = workspace.run(&["build", "in.rdb", "--target", "redis-8.8", "-o", "out.rdb"]);
    refused.trouble(&["\"tools\"", "\"far\"", "--drop functions,field-ttls"]);
    assert_eq!(converted(&workspace, "in.rdb", valkey, &[]).query::<i64>(("FCALL", "one", 0)), 1);
}

#[test]
fn keys_and_fields_that_have_expired_are_dropped_and_counted() {
    for build in builds().iter().filter(|build| has_field_ttls(build.target) || build.name == "system") {
        let (workspace, mut server) = (Workspace::new(), Server::start(build, &[]));
        server.run(&["DEBUG SET-ACTIVE-EXPIRE 0", "SET stays 1", "SET goes 1 PX 1500"]);
        let has_fields = has_field_ttls(build.target);
        if has_fields {
            server.run(&[
                "HSET half a 1 b 2",
                "HPEXPIRE half 1500 FIELDS 1 a",
                "HSET all a 1",
                "HPEXPIRE all 1500 FIELDS 1 a",
            ]);
        }
        server.save_to(&workspace.path("in.rdb"));
        std::thread::sleep(std::time::Duration::from_millis(1600));
        // No TTL is left, so the oldest server can hold the rest. A new TTL brings nothing back.
        let report = workspace.json(&["build", "in.rdb", "--target", "redis-6.2", "--ttl", "1h", "-o", "out.rdb"]);
        let count = 1 + u64::from(has_fields);
        assert_eq!([&report["expired"], &report["keys"], &report["entries"], &report["keys_with_ttl"]], [count; 4]);
    }
}

#[test]
fn a_score_of_minus_zero_survives_as_it_would_a_restart() {
    let Some(oldest) = build_for("redis-6.2") else { return };
    let (workspace, mut server) = (Workspace::new(), Server::start(oldest, &[]));
    server.run(&["ZADD scores -0 negative 0 positive"]);
    // The second dump is the first, as the newest server saves it again.
    server.save_to(&workspace.path("ziplist.rdb"));
    let mut upgraded = Server::restore(support::newest_build(), &workspace.path("ziplist.rdb"), &[]);
    upgraded.save_to(&workspace.path("listpack.rdb"));
    for (from, target) in
        [("ziplist.rdb", support::newest_build()), ("listpack.rdb", support::newest_build()), ("listpack.rdb", oldest)]
    {
        assert_eq!(digest(&mut converted(&workspace, from, target, &[])), digest(&mut server), "{from}");
    }
}
