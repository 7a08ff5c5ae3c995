//! `load` and `verify` with a dump as their input.

mod support;

use support::{Cluster, Server, Workspace, nearest_build, newest_build, replay};
use support::{assert_same_lines, every_saved_type, field_ttls, read_back};

const LIBRARY: &str = "#!lua name=tools\nredis.register_function('answer', function() return 42 end)";

/// Saves `in.rdb`, and returns what it holds.
fn saved(workspace: &Workspace) -> Vec<String> {
    let mut source = Server::start(nearest_build("redis-7.4"), &[]);
    replay(&mut source, &[every_saved_type(), field_ttls()].concat());
    source.query::<()>(("FUNCTION", "LOAD", LIBRARY));
    source.save_to(&workspace.path("in.rdb"));
    read_back(&mut source, true)
}

#[test]
fn a_dump_arrives_whole_by_restore_and_by_commands() {
    let workspace = Workspace::new();
    let expected = saved(&workspace);
    for (target, settings) in
        [("redis-8.8", &[][..]), ("valkey-9.1", &[]), ("redis-7.4", &["--rename-command", "RESTORE", ""])]
    {
        let mut server = Server::start(nearest_build(target), settings);
        let url = server.url();
        let run =
            |command, more: &[&str]| workspace.run(&[&[command, "in.rdb", "--json", "--url", &url], more].concat());
        run("load", &[]).success();
        assert_same_lines(&read_back(&mut server, true), &expected, target);
        assert_eq!(server.query::<u64>(("FCALL", "answer", 0)), 42);
        assert_eq!(run("verify", &["--match", "*"]).success().json()["unchecked"], serde_json::json!([]), "{target}");
        run("load", &[]).trouble(&["exists", "nothing was sent", "--replace"]);

        for mode in [&["--replace"][..], &["--sync", "--match", "*"]] {
            server.run(&[
                "HPERSIST cart FIELDS 1 b",
                "XGROUP DESTROY events audit",
                "FUNCTION FLUSH",
                "SELECT 3",
                "SADD only-here y",
            ]);
            let verified = run("verify", &[]).exits(1, &["3 with other contents", "the library \"tools\" is missing"]);
            assert!(
                verified.text().contains("audit") && verified.text().contains("in database 3"),
                "{}",
                verified.text()
            );
            run("load", mode).success();
            assert_same_lines(&read_back(&mut server, true), &expected, target);
        }
    }
}

#[test]
fn what_the_servers_have_no_place_for_is_refused_before_any_write() {
    let workspace = Workspace::new();
    saved(&workspace);
    let load = |url: &str, more: &[&str]| workspace.run(&[&["load", "in.rdb", "--url", url], more].concat());
    let mut old = Server::start(nearest_build("redis-6.2"), &["--databases", "2"]);
    if old.build.target == "redis-6.2" {
        load(&old.url(), &[]).trouble(&["cannot hold", "--drop"]);
    }
    let plain = ["--drop", "functions,field-ttls"];
    load(&old.url(), &plain).trouble(&["database 3", "--from-db 3"]);
    load(&format!("{}/1", old.url()), &plain).trouble(&["databases 0, 3"]);
    assert_eq!(old.info::<String>("db0"), None);
    load(&format!("{}/1", old.url()), &[&plain[..], &["--from-db", "3"]].concat()).success();
    assert!(old.info::<String>("db1").unwrap().starts_with("keys=2,"));

    let mut cluster = Cluster::create(newest_build(), 3, &[]);
    cluster.nodes[1].run(&["CONFIG SET hash-max-listpack-entries 8"]);
    load(&cluster.url(), &[]).trouble(&["a cluster takes database 0 alone"]);
    let piped = ["load", "-", "--from-db", "0", "--url", &cluster.url()];
    workspace.run_with_stdin(&piped, &workspace.read("in.rdb")).success();
    workspace.run(&["verify", "in.rdb", "--from-db", "0", "--match", "*", "--url", &cluster.url()]).success();
    assert!(cluster.nodes.iter_mut().all(|node| node.query::<u64>(("FCALL", "answer", 0)) == 42));
}
