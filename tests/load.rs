//! `load` into one server: the data, the checks, and connections that break.

mod support;

use std::sync::{Arc, Mutex};
use support::{
    EVERY_KIND, EXPIRY, Fate, Proxy, Server, Workspace, assert_same_data, build_for, builds, command, every_kind,
    expiring, holds, is_restoring, keys, nearest_build, newest_build, replay, wait_until,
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

        load(&workspace, &ours.url(), &job, &["--replace"]).success();
        let verified = workspace.json(&[&["verify", "--url", &ours.url()], &job[..]].concat());
        assert_eq!(verified["checked_keys"], loaded["keys"]);
    }
}

#[test]
fn only_new_keys_are_restored_and_only_where_that_is_allowed() {
    let workspace = with_digests("3000");
    let calls = |server: &mut Server, name: &str| {
        let stats = server.info::<String>(&format!("cmdstat_{name}")).unwrap_or("calls=0,".into());
        stats.split(['=', ',']).nth(1).unwrap().parse::<u64>().unwrap()
    };
    let cases: [(&[&str], &str, [u64; 2]); 3] = [
        (&[], "default", [256, 2]),
        (&[], "careful", [0, 257]),
        (&["--rename-command", "RESTORE", ""], "default", [0, 257]),
    ];
    for (settings, user, expected) in cases {
        let mut server = Server::start(newest_build(), settings);
        server.query::<()>(("ACL", "SETUSER", "careful", "on", "nopass", "~k*", "+@all", "-@dangerous"));
        server.query::<()>(("SADD", "k7f", "older"));
        assert_eq!(load(&workspace, &server.url(), &SETS, &["--user", user]).success().json()["loaded_keys"], 256);
        assert_eq!([calls(&mut server, "restore"), calls(&mut server, "sadd")], expected, "{settings:?} {user}");
        assert!(server.query::<bool>(("SISMEMBER", "k7f", "older")));

        // Small batches, so that most come after the load has noticed that the keys exist.
        load(&workspace, &server.url(), &SETS, &["--user", user, "--replace", "--memory", "32MiB"]).success();
        workspace.run(&[&["verify", "--url", &server.url()], &SETS[..]].concat()).success();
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
    for (shift, mode) in [&[][..], &["--replace"], &["--replace"], &["--replace"], &["--merge"]].into_iter().enumerate()
    {
        let mut fates = [Fate::Unanswered, Fate::Delivered, Fate::Dropped].into_iter().cycle().skip(shift);
        let mut is_writing = false;
        let proxy = Proxy::start(ours.port, move |piece| {
            is_writing |= holds(piece, "RPUSH");
            if is_writing && holds(piece, "EXEC\r\n") { fates.next().unwrap() } else { Fate::Delivered }
        });
        let loaded = load(&workspace, &proxy.url, &job, mode).success().json();
        assert!(loaded["reconnections"].as_u64().unwrap() >= 3);
        if mode == ["--merge"] {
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
            if !holds(piece, "RPUSH") && !is_restoring(piece) {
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
    load(&workspace, &proxy.url, &job, &["--merge"]).trouble(&["restarted or failed over"]);
    server.lock().unwrap().take();
}

#[test]
fn a_server_that_stalls_is_waited_for_a_bounded_time() {
    let (workspace, mut server) = (with_digests("10"), Server::start(newest_build(), &[]));
    server.query::<()>(("CLIENT", "PAUSE", 600_000, "WRITE"));
    // The stall ends once the load has given up on its first connection, and looks at the list again.
    let (mut admin, mut has_given_up) = (redis::Client::open(server.url()).unwrap(), false);
    let proxy = Proxy::start(server.port, move |piece| {
        has_given_up |= holds(piece, "KILL");
        if has_given_up && holds(piece, "LLEN") {
            redis::cmd("CLIENT").arg("UNPAUSE").exec(&mut admin).unwrap();
        }
        Fate::Delivered
    });
    let loaded = load(&workspace, &proxy.url, &["in.txt", "-l", "RPUSH list {1}"], &["--timeout", "2s"]).success();
    assert_eq!((server.query::<u64>(("LLEN", "list")), &loaded.json()["reconnections"]), (10, &1.into()));

    server.query::<()>(("CLIENT", "PAUSE", 600_000, "WRITE"));
    load(&workspace, &server.url(), &["in.txt", "-l", "SET {1} 1"], &["--timeout", "2s", "--retries", "1"])
        .trouble(&["did not answer in time", "of 10 keys, 0 confirmed"]);
}

#[test]
fn it_refuses_what_would_evict_and_fails_if_keys_were_evicted() {
    let workspace = with_digests("100000");
    let mut server = Server::start(newest_build(), &["--maxmemory", "4mb", "--maxmemory-policy", "allkeys-lru"]);
    load(&workspace, &server.url(), &SETS, &["--html", "page.html"])
        .trouble(&["free below its maxmemory", "nothing was sent"]);
    assert_eq!(workspace.names(), ["in.txt"]);
    load(&workspace, &server.url(), &SETS, &["--no-memory-check", "--budget", "1mb"]).exits(1, &["budget"]);
    assert_eq!(server.query::<u64>("DBSIZE"), 0);
    load(&workspace, &server.url(), &SETS, &["--no-memory-check"]).trouble(&["evicted"]);

    server.query::<()>("FLUSHALL");
    server.query::<()>(("CONFIG", "SET", "maxmemory-policy", "noeviction"));
    let stderr = load(&workspace, &server.url(), &SETS, &["--no-memory-check", "--ttl", "1d"]).trouble(&["OOM"]).stderr;
    assert!(stderr.contains(&format!("of 256 keys, {} confirmed", server.query::<u64>("DBSIZE"))), "{stderr}");

    server.query::<()>("FLUSHALL");
    server.query::<()>(("CONFIG", "SET", "maxmemory", "16mb"));
    load(&workspace, &server.url(), &SETS, &["--copies", "3", "--html", "page.html"]).success();
    assert_eq!(workspace.names(), ["in.txt", "page.html"]);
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
    // A user who may not read could not tell that the key is another's.
    server.query::<()>(("ACL", "SETUSER", "writer", "on", "nopass", "~*", "+@write", "+@transaction"));
    load(&workspace, &server.url(), &SETS, &["--ttl", "1d", "--user", "writer"])
        .trouble(&["NOPERM", "would get the TTL"]);
    load(&workspace, &server.url(), &SETS, &["--user", "writer"]).trouble(&["WRONGTYPE"]);
    assert_eq!(server.query::<i64>(("TTL", "k7f")), -1);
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
fn a_rate_holds_the_load_back() {
    let (workspace, mut server) = (Workspace::new(), Server::start(newest_build(), &[]));
    workspace.write("in.txt", (0..3000).map(|n| format!("{n}\n")).collect::<String>());
    // At this rate each key's turn lasts 1,000 seconds. With no rate, one batch would hold all three.
    let job = ["load", "in.txt", "-l", "SADD k{1|mod:3} {1}", "--url", &server.url(), "--threads", "1", "--rate"];
    let mut slow = workspace.command(&[&job[..], &["1"]].concat()).spawn().unwrap();
    wait_until("a key arrives", || server.query::<u64>("DBSIZE") > 0);
    let (arrived, ended) = (server.query::<u64>("DBSIZE"), slow.try_wait().unwrap());
    slow.kill().and_then(|()| slow.wait()).unwrap();
    assert_eq!((arrived, ended), (1, None));

    workspace.run(&[&job[..], &["50k"]].concat()).success();
    assert_eq!(server.query::<u64>("DBSIZE"), 3);
}

#[test]
fn a_list_that_exists_is_refused_before_any_write() {
    let (workspace, mut server) = (with_digests("50"), Server::start(newest_build(), &[]));
    let job = ["in.txt", "-l", "SET s{1} 1", "-l", "RPUSH list {1}"];
    server.query::<()>(("RPUSH", "list", "old"));
    load(&workspace, &server.url(), &job, &[]).trouble(&[
        "\"list\" exists",
        "nothing was sent",
        "--merge",
        "--replace",
    ]);
    let mut state = || (server.query::<u64>("DBSIZE"), server.query::<u64>(("LLEN", "list")), server.url());
    let (keys, length, url) = state();
    assert_eq!((keys, length), (1, 1));

    workspace.write("merge.toml", "merge = true\n");
    for (more, length) in
        [(&["--merge"][..], 51), (&["--job", "merge.toml"], 101), (&["--job", "merge.toml", "--replace"], 50)]
    {
        load(&workspace, &url, &job, more).success();
        assert_eq!(state().1, length);
    }
    workspace.write("both.toml", "merge = true\nreplace = true\n");
    load(&workspace, &url, &job, &["--job", "both.toml"]).trouble(&["both replace and merge"]);
}

#[test]
fn the_memory_check_counts_what_an_eviction_policy_costs() {
    // Under LRU with a maxmemory, Redis 7.4 stops sharing small integers between keys.
    let workspace = Workspace::new();
    workspace.write("in.txt", (0..100_000).map(|n| format!("{n}\n")).collect::<String>());
    let job = ["in.txt", "-l", "SET k{1} {1|mod:100}"];
    let mut server = Server::start(nearest_build("redis-7.4"), &["--maxmemory-policy", "allkeys-lru"]);
    let mut peak = |maxmemory: u64| {
        server.query::<()>(("CONFIG", "SET", "maxmemory", maxmemory));
        let loaded = load(&workspace, &server.url(), &job, &[]).success().json();
        server.query::<()>(("FLUSHALL", "SYNC"));
        let figure = |name: &str| loaded["servers"][0][name].as_f64().unwrap();
        let added = figure("used_bytes") - figure("used_before_bytes");
        assert!((figure("estimated_bytes") / added - 1.0).abs() < 0.12, "{}", loaded["servers"]);
        figure("estimated_peak_bytes") as u64
    };
    let (shared, unshared) = (peak(0), peak(1 << 30));
    assert!(unshared > shared + 1_000_000);

    server.query::<()>(("SET", "someone else's", 1));
    server.query::<()>(("ACL", "SETUSER", "managed", "on", "nopass", "~*", "+@all", "-config"));
    let used: u64 = server.info("used_memory").unwrap();
    server.query::<()>(("CONFIG", "SET", "maxmemory", used + (shared + unshared) / 2));
    for user in ["default", "managed"] {
        load(&workspace, &server.url(), &job, &["--user", user])
            .trouble(&["free below its maxmemory", "nothing was sent"]);
    }
    assert_eq!(server.query::<u64>("DBSIZE"), 1);
}

#[test]
fn the_memory_check_counts_the_replication_backlog() {
    let workspace = Workspace::new();
    workspace.write("in.txt", (0..30_000).map(|n| format!("{n}\n")).collect::<String>());
    workspace.write("few.txt", "1\n2\n");
    let job = |input| [input, "-l", "HSET user:{1} name n{1} city c{1}"];
    for build in ["redis-6.2", "redis-7.4"].map(nearest_build).into_iter().chain([newest_build()]) {
        let mut master = Server::start(build, &["--maxmemory-policy", "allkeys-lru", "--repl-backlog-size", "2mb"]);
        let _replica = master.add_replica(&[]);
        let refused = load(&workspace, &master.url(), &job("in.txt"), &["--budget", "1"]).exits(1, &["budget"]).json();
        let peak = refused["servers"][0]["estimated_peak_bytes"].as_u64().unwrap();
        let used: u64 = master.info("used_memory").unwrap();
        let is_allocated = master.info::<u64>("mem_replication_backlog").unwrap() >= 2 << 20;

        master.query::<()>(("CONFIG", "SET", "maxmemory", used + 1_000_000));
        load(&workspace, &master.url(), &job("few.txt"), &[]).success();
        master.query::<()>(("CONFIG", "SET", "maxmemory", used + peak + 1_000_000));
        if !is_allocated {
            load(&workspace, &master.url(), &job("in.txt"), &[]).trouble(&["replication backlog", "nothing was sent"]);
            assert_eq!(master.query::<u64>("DBSIZE"), 2);
            master.query::<()>(("CONFIG", "SET", "maxmemory", used + peak + 1_000_000 + (2 << 20)));
        }
        load(&workspace, &master.url(), &job("in.txt"), &[]).success();
        assert_eq!(master.query::<u64>("DBSIZE"), 30_000);
    }
}

#[test]
fn replacing_buckets_with_a_part_of_the_data_takes_force() {
    let workspace = Workspace::new();
    workspace.write("all.txt", (0..2000).map(|n| format!("{n}\n")).collect::<String>());
    workspace.write("part.txt", "7\n");
    for (layout, count) in
        [("HSET b{1|div:100} {1|mod:100} x", "HLEN"), ("SETBIT b{1|div:100} {1|mod:100} 1", "BITCOUNT")]
    {
        let mut server = Server::start(newest_build(), &[]);
        let url = server.url();
        let replace = |input, more| load(&workspace, &url, &[input, "-l", layout, "--replace"], more);
        replace("all.txt", &[]).success();
        replace("all.txt", &[]).success();
        replace("part.txt", &[]).trouble(&["hold 100 ids for 1", "nothing was sent", "--force"]);
        assert_eq!(server.query::<u64>((count, "b0")), 100);
        replace("part.txt", &["--force"]).success();
        assert_eq!(server.query::<u64>((count, "b0")), 1);
    }
}

#[test]
fn a_url_means_what_the_docs_say_or_is_refused() {
    let (workspace, mut server) = (with_digests("10"), Server::start(newest_build(), &[]));
    server.query::<()>(("ACL", "SETUSER", "reader", "on", "nopass", "~*", "+@all", "-@write"));
    let url = server.url();
    load(&workspace, &url.replace("//", "//reader@"), &SETS, &[]).trouble(&["NOPERM"]);
    let refused = load(&workspace, &format!("{url}?password=hunter2"), &SETS, &[]).trouble(&["RDBFORGE_PASSWORD"]);
    assert!(!refused.stderr.contains("hunter2"));
    load(&workspace, &url, &SETS, &[&url]).trouble(&["one of the inputs is the URL", "take it out"]);
    assert_eq!(server.query::<u64>("DBSIZE"), 0);
}

#[test]
fn strings_that_stay_in_the_read_buffer_take_what_was_estimated() {
    let Some(build) = build_for("redis-7.4") else { return };
    let (workspace, server) = (Workspace::new(), Server::start(build, &[]));
    workspace.write("in.csv", (0..500).map(|n| format!("{n},{}\n", "v".repeat(65_530))).collect::<String>());
    let loaded = load(&workspace, &server.url(), &["in.csv", "-l", "SET {1} {2}", "--no-header"], &[]).success().json();
    let figure = |name: &str| loaded["servers"][0][name].as_f64().unwrap();
    let added = figure("used_bytes") - figure("used_before_bytes");
    assert!((figure("estimated_bytes") / added - 1.0).abs() < 0.02, "{}", loaded["servers"]);
}

#[test]
fn a_busy_server_is_waited_for_and_then_checked() {
    let workspace = with_digests("100000");
    let settings = ["--maxmemory", "4mb", "--maxmemory-policy", "allkeys-lru", "--lua-time-limit", "1"];
    let mut server = Server::start(newest_build(), &settings);
    let mut admin = redis::Client::open(server.url()).unwrap();
    let mut script = admin.get_connection().unwrap();
    script.send_packed_command(&redis::cmd("EVAL").arg(("while true do end", 0)).get_packed_command()).unwrap();
    wait_until("the server is busy", || redis::cmd("PING").exec(&mut server.connection).is_err());
    load(&workspace, &server.url(), &SETS, &["--timeout", "1s"]).trouble(&["kept answering", "BUSY", "--timeout"]);

    // The script ends only when the load asks the same question for the third time.
    let (mut last, mut repeats) = (Vec::new(), 0);
    let proxy = Proxy::start(server.port, move |piece| {
        repeats += u32::from(std::mem::replace(&mut last, piece.to_vec()) == piece);
        if repeats == 2 {
            repeats += 1;
            redis::cmd("SCRIPT").arg("KILL").exec(&mut admin).unwrap();
        }
        Fate::Delivered
    });
    load(&workspace, &proxy.url, &SETS, &[]).trouble(&["free below its maxmemory", "nothing was sent"]);
    assert_eq!(server.query::<u64>("DBSIZE"), 0);
}

#[test]
fn a_server_that_is_reading_its_data_is_waited_for_and_then_checked() {
    let workspace = with_digests("30000");
    let settings = ["--maxmemory-policy", "allkeys-lru", "--loading-process-events-interval-bytes", "1024"];
    let mut server = Server::start(nearest_build("redis-7.4"), &settings);
    server.query::<()>(("DEBUG", "POPULATE", 5000, "key", 1000));
    // There is room for the job only while most of these keys have yet to be read.
    let used: u64 = server.info("used_memory").unwrap();
    server.query::<()>((
        "CONFIG",
        "SET",
        "maxmemory",
        used + 1_000_000,
        "key-load-delay",
        50_000,
        "rdbcompression",
        "no",
    ));
    let mut admin = redis::Client::open(server.url()).unwrap();
    let mut reload = admin.get_connection().unwrap();
    reload.send_packed_command(&redis::cmd("DEBUG").arg("RELOAD").get_packed_command()).unwrap();
    wait_until("the server is loading", || server.info("loading") == Some(1));
    load(&workspace, &server.url(), &SETS, &["--timeout", "1s"]).trouble(&["kept answering", "--timeout"]);

    let (mut last, mut is_slow) = (Vec::new(), true);
    let proxy = Proxy::start(server.port, move |piece| {
        if std::mem::replace(&mut last, piece.to_vec()) == piece && std::mem::take(&mut is_slow) {
            redis::cmd("CONFIG").arg(("SET", "key-load-delay", 0)).exec(&mut admin).unwrap();
        }
        Fate::Delivered
    });
    load(&workspace, &proxy.url, &SETS, &[]).trouble(&["free below its maxmemory", "nothing was sent"]);
    assert_eq!(server.query::<u64>("DBSIZE"), 5000);
}

#[test]
fn a_valkey_that_poses_as_redis_is_priced_as_valkey() {
    let server = Server::start(nearest_build("valkey-9.1"), &["--extended-redis-compatibility", "yes"]);
    let loaded = load(&with_digests("10"), &server.url(), &SETS, &[]).success().json();
    assert!(loaded["memory"].as_object().unwrap().keys().eq(["valkey-9.1"]), "{}", loaded["memory"]);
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
