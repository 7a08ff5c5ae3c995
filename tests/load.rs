//! `load` into one server: the data, the checks, and connections that break.

mod support;

use std::sync::{Arc, Mutex};
use support::{
    EVERY_KIND, EXPIRY, Fate, Proxy, Server, Workspace, assert_same_data, builds, command, every_kind, expiring, keys,
    newest_build, replay,
};

const SETS: [&str; 3] = ["in.txt", "-l", "SADD k{1|last:2} {1}"];

fn with_digests(records: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.sample("in.txt", &["md5", "--records", records]);
    workspace
}

fn load(workspace: &Workspace, url: &str, job: &[&str], more: &[&str]) -> support::Output {
    workspace.run(&[&["load", "--json", "--url", url], job, more].concat())
}

fn holds(piece: &[u8], word: &str) -> bool {
    memchr::memmem::find(piece, word.as_bytes()).is_some()
}

#[test]
fn every_kind_matches_the_replay_on_every_server_and_verifies() {
    let workspace = Workspace::new();
    let commands = expiring(&every_kind(&workspace, &[1, 1001]));
    let job = [&EVERY_KIND[..], &["--expire-at", EXPIRY.0]].concat();
    for build in builds() {
        let (mut ours, mut oracle) = (Server::start(build, &[]), Server::start(build, &[]));
        let loaded = load(&workspace, &ours.url(), &job, &[]).success().json();
        assert_eq!(loaded["loaded_keys"], ours.query::<u64>("DBSIZE"));
        assert!(loaded["memory"].as_object().unwrap().keys().eq([build.target]), "{}", build.name);
        assert_eq!((&loaded["allocator"], &loaded["unchecked"]), (&build.allocator.into(), &serde_json::json!([])));
        assert_same_data(&mut ours, &mut oracle, &commands);

        // Without --replace, this would double every list.
        load(&workspace, &ours.url(), &job, &["--replace"]).success();
        let verified = workspace.json(&[&["verify", "--url", &ours.url()], &job[..]].concat());
        assert_eq!(verified["checked_keys"], loaded["keys"]);
    }
}

#[test]
fn a_broken_connection_applies_nothing_twice_and_loses_nothing() {
    let workspace = Workspace::new();
    let commands = every_kind(&workspace, &[21_000]);
    let commands: Vec<_> = commands.into_iter().filter(|words| words[0] == b"RPUSH").collect();
    let job = [EVERY_KIND[0], EVERY_KIND[1], "-l", EVERY_KIND[11], "--ttl", "1d"];
    let (mut ours, mut oracle) = (Server::start(newest_build(), &[]), Server::start(newest_build(), &[]));
    replay(&mut oracle, &commands);
    // Each run meets every step with another fate. A merge pushes onto what is there.
    for (shift, mode) in [&[][..], &["--replace"], &["--replace"], &["--replace"], &[]].into_iter().enumerate() {
        let mut fates = [Fate::Unanswered, Fate::Delivered, Fate::Dropped].into_iter().cycle().skip(shift);
        let mut is_writing = false;
        let proxy = Proxy::start(ours.port, move |piece| {
            is_writing |= holds(piece, "RPUSH");
            if is_writing && holds(piece, "EXEC\r\n") { fates.next().unwrap() } else { Fate::Delivered }
        });
        let loaded = load(&workspace, &proxy.url, &job, mode).success().json();
        assert!(loaded["reconnections"].as_u64().unwrap() >= 3);
        if shift > 0 && mode.is_empty() {
            replay(&mut oracle, &commands);
        }
        assert_eq!(keys(&mut ours), keys(&mut oracle));
        for key in keys(&mut oracle) {
            let [found, expected] =
                [&mut ours, &mut oracle].map(|server| server.query::<Vec<Vec<u8>>>(("LRANGE", &key, 0, -1)));
            assert!(found == expected && ours.query::<i64>(("TTL", &key)) > 0, "{}", key.escape_ascii());
        }
    }
}

#[test]
fn when_retries_run_out_it_says_what_arrived_and_a_replaced_key_is_whole() {
    let workspace = Workspace::new();
    workspace.write("in.txt", (0..35_000).map(|n| format!("m{n}\n")).collect::<String>());
    let mut server = Server::start(newest_build(), &[]);
    server.query::<()>(("SADD", "big", "old"));
    let proxy = Proxy::start(server.port, |piece| if holds(piece, "RENAME") { Fate::Dropped } else { Fate::Delivered });
    load(&workspace, &proxy.url, &["in.txt", "-l", "SADD big {1}"], &["--replace", "--retries", "2"])
        .trouble(&["keeps breaking", "of 1 keys, 0 confirmed, 1 refused, incomplete or unconfirmed, 0 not sent"]);
    assert_eq!(server.query::<Vec<String>>(("SMEMBERS", "big")), ["old"]);
    let staging = keys(&mut server).pop().unwrap();
    assert!(staging.starts_with(b"big:rdbforge:") && server.query::<i64>(("TTL", staging)) > 0);

    load(&workspace, &server.url(), &["in.txt", "-l", "SADD big {1}"], &["--replace"]).success();
    assert_eq!(
        (keys(&mut server).len(), server.query(("SCARD", "big")), server.query(("TTL", "big"))),
        (1, 35_000, -1)
    );
}

#[test]
fn what_changes_under_a_broken_connection_is_not_guessed_at() {
    let workspace = Workspace::new();
    workspace.write("in.txt", "a\nb\n");
    let server = Arc::new(Mutex::new(Some(Server::start(newest_build(), &[]))));
    let port = server.lock().unwrap().as_ref().unwrap().port;
    let meddle = |action: fn(&mut Option<Server>)| {
        let server = server.clone();
        Proxy::start(port, move |piece| {
            if !holds(piece, "RPUSH") {
                return Fate::Delivered;
            }
            action(&mut server.lock().unwrap());
            Fate::Dropped
        })
    };
    let job = ["in.txt", "-l", "RPUSH list {1}"];
    let proxy = meddle(|server| server.as_mut().unwrap().query(("RPUSH", "list", "another client's")));
    load(&workspace, &proxy.url, &job, &[]).trouble(&["does not show whether", "push list elements twice"]);
    let proxy = meddle(|server| {
        let port = server.take().unwrap().port;
        *server = Server::start_on(newest_build(), port, &[]);
    });
    load(&workspace, &proxy.url, &job, &[]).trouble(&["restarted or failed over"]);
    server.lock().unwrap().take();
}

#[test]
fn a_server_that_stalls_is_waited_for_a_bounded_time() {
    let (workspace, mut server) = (with_digests("10"), Server::start(newest_build(), &[]));
    server.query::<()>(("CLIENT", "PAUSE", 2500, "WRITE"));
    load(&workspace, &server.url(), &["in.txt", "-l", "RPUSH list {1}"], &["--timeout", "1s"]).success();
    assert_eq!(server.query::<u64>(("LLEN", "list")), 10);

    server.query::<()>(("CLIENT", "PAUSE", 600_000, "WRITE"));
    load(&workspace, &server.url(), &["in.txt", "-l", "SET {1} 1"], &["--timeout", "1s", "--retries", "1"])
        .trouble(&["did not answer in time", "of 10 keys, 0 confirmed"]);
}

#[test]
fn it_refuses_what_would_evict_and_fails_if_keys_were_evicted() {
    let workspace = with_digests("100000");
    let mut server = Server::start(newest_build(), &["--maxmemory", "4mb", "--maxmemory-policy", "allkeys-lru"]);
    load(&workspace, &server.url(), &SETS, &[]).trouble(&["free below its maxmemory", "nothing was sent"]);
    load(&workspace, &server.url(), &SETS, &["--no-memory-check", "--budget", "1mb"]).exits(1, &["budget"]);
    assert_eq!(server.query::<u64>("DBSIZE"), 0);
    load(&workspace, &server.url(), &SETS, &["--no-memory-check"]).trouble(&["evicted"]);

    server.query::<()>("FLUSHALL");
    server.query::<()>(("CONFIG", "SET", "maxmemory-policy", "noeviction"));
    let stderr = load(&workspace, &server.url(), &SETS, &["--no-memory-check", "--ttl", "1d"]).trouble(&["OOM"]).stderr;
    assert!(stderr.contains(&format!("of 256 keys, {} confirmed", server.query::<u64>("DBSIZE"))), "{stderr}");

    server.query::<()>("FLUSHALL");
    server.query::<()>(("CONFIG", "SET", "maxmemory", "16mb"));
    load(&workspace, &server.url(), &SETS, &["--copies", "3"]).success();
}

#[test]
fn a_key_of_another_type_fails_the_load_and_keeps_its_life() {
    let workspace = with_digests("2000");
    let mut server = Server::start(newest_build(), &[]);
    server.query::<()>(("SET", "k7f", "someone else's"));
    for ttl in [&[][..], &["--ttl", "1d"]] {
        load(&workspace, &server.url(), &SETS, ttl).trouble(&["\"k7f\"", "WRONGTYPE", "--replace"]);
        assert_eq!(server.query::<i64>(("TTL", "k7f")), -1);
    }
    // A user who may not read gets no warning from the probe, and the error comes inside EXEC.
    server.query::<()>(("ACL", "SETUSER", "writer", "on", "nopass", "~*", "+@write", "+@transaction"));
    load(&workspace, &server.url(), &SETS, &["--ttl", "1d", "--user", "writer"]).trouble(&["WRONGTYPE"]);
    server.query::<()>(("ACL", "SETUSER", "writer", "-@transaction"));
    load(&workspace, &server.url(), &SETS, &["--replace", "--user", "writer"]).trouble(&["refuses MULTI"]);
}

#[test]
fn the_estimate_is_for_the_servers_own_thresholds() {
    let workspace = with_digests("50000");
    for entries in ["128", "512"] {
        let server = Server::start(newest_build(), &["--hash-max-listpack-entries", entries]);
        let loaded = load(&workspace, &server.url(), &["in.txt", "-l", "HSET k{1|last:2} {1} 1"], &[]).success().json();
        let encoding = &loaded["memory"][server.build.target]["encodings"][0]["encoding"];
        assert_eq!(encoding == "listpack", entries == "512", "{encoding}");
    }
}

#[test]
fn a_rate_spreads_the_load() {
    let (workspace, mut server) = (with_digests("3000"), Server::start(newest_build(), &[]));
    let started = std::time::Instant::now();
    load(&workspace, &server.url(), &SETS, &["--rate", "2000"]).success();
    assert!(started.elapsed().as_millis() >= 1400);
    assert_eq!(server.query::<u64>("DBSIZE"), 256);
}

#[test]
fn shard_by_takes_a_server_for_each_shard() {
    let workspace = Workspace::new();
    workspace.write("in.txt", "10\n11\n13\n");
    let mut servers = [(); 2].map(|()| Server::start(newest_build(), &[]));
    let [first, second] = [servers[0].url(), servers[1].url()];
    let job = ["in.txt", "-l", "SET {1} 1", "--shards", "2", "--shard-by", "{1}"];
    load(&workspace, &first, &job, &[]).trouble(&["2 shard(s) and 1 standalone"]);
    load(&workspace, &first, &job, &["--url", &second]).success();
    assert_eq!(servers.each_mut().map(keys), [command(&[&"10"]), command(&[&"11", &"13"])]);
    workspace.run(&[&["verify", "--url", &first, "--url", &second], &job[..]].concat()).success();
    workspace.run(&[&["verify", "--url", &second, "--url", &first], &job[..]].concat()).exits(1, &["3 missing"]);
}
