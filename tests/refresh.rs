//! `load --sync`, `--since` and `--dry-run`: the result is that of a fresh build, and other keys are left alone.

mod support;

use std::slice::from_mut;
use std::sync::{Arc, Mutex};
use support::days::{DAILY, Days, Digests, assert_same_digests, digests, key_changes, reported_changes};
use support::{Cluster, EXPIRY, Fate, Output, Proxy, Server, Workspace, holds, keys, nearest_build, newest_build};

const SYNC: [&str; 3] = ["--sync", "--match", "pw:*"];
const SINCE: [&str; 4] = ["--since", "old.rdb", "--match", "pw:*"];

fn daily(workspace: &Workspace, command: &str, url: &str, more: &[&[&str]]) -> Output {
    workspace.run(&[&[command, "day.csv", "--json", "--url", url], &DAILY[..], &more.concat()].concat())
}

/// Keeps the day's dump as `old.rdb`, and publishes the next.
fn next_day(workspace: &Workspace, days: &mut Days, options: &[&str]) -> Digests {
    workspace.write("old.rdb", workspace.read("day.rdb"));
    days.advance();
    days.publish(workspace, options)
}

fn writes(server: &mut Server) -> u64 {
    server.info("rdb_changes_since_last_save").unwrap()
}

/// A job on the ids in `ids.txt`, in sets of a hundred.
fn buckets(workspace: &Workspace, ids: impl Iterator<Item = u32>, url: &str, more: &[&[&str]]) -> Output {
    workspace.write("ids.txt", ids.map(|id| format!("{id}\n")).collect::<String>());
    let job = ["load", "ids.txt", "-l", "SADD pw:{1|mod:200} member-{1}", "--json", "--url", url];
    workspace.run(&[&job[..], &more.concat()].concat())
}

#[test]
fn each_day_leaves_the_data_of_a_fresh_build() {
    let cases: [(_, &[&str], _); 3] = [
        ("redis-6.2", &["--expire-at", EXPIRY.0], 300),
        ("redis-8.8", &[], 11_000),
        ("valkey-9.1", &["--ttl", "2d"], 300),
    ];
    for (seed, (target, expiry, large)) in (0..).zip(cases) {
        let (workspace, mut days) = (Workspace::new(), Days::new(nearest_build(target), seed, large));
        let mut server = Server::start(nearest_build(target), &[]);
        server.run(&["SET other 1 EX 9999", "SADD pw others"]);
        let (url, others, mut old) = (server.url(), digests(from_mut(&mut server)), Digests::new());
        for (day, mode) in [&SYNC[..], &SYNC, &SINCE, &SYNC].into_iter().enumerate() {
            let what = format!("{target} on day {day}");
            let new = if day == 0 { days.publish(&workspace, expiry) } else { next_day(&workspace, &mut days, expiry) };
            if day == 1 {
                let before = writes(&mut server);
                let dry = daily(&workspace, "load", &url, &[mode, expiry, &["--dry-run"]]).success().json();
                assert_eq!((reported_changes(&dry), writes(&mut server)), (key_changes(&old, &new), before), "{what}");
            }
            let loaded = daily(&workspace, "load", &url, &[mode, expiry]).success().json();
            assert_eq!(reported_changes(&loaded), key_changes(&old, &new), "{what}");
            let expected = new.clone().into_iter().chain(others.clone()).collect();
            assert_same_digests(&digests(from_mut(&mut server)), &expected, &what);
            old = new;
        }
        assert_eq!(daily(&workspace, "verify", &url, &[&SYNC[1..], expiry]).success().json()["extra"], 0);
        // Only a relative TTL is set again.
        let before = writes(&mut server);
        let again = daily(&workspace, "load", &url, &[&SYNC, expiry]).success().json();
        let renewed = if expiry.contains(&"--ttl") { old.len() as u64 } else { 0 };
        assert_eq!(
            (reported_changes(&again), writes(&mut server) - before),
            ([0, 0, 0, old.len()], renewed),
            "{target}"
        );
    }
}

#[test]
fn a_sync_repairs_types_ttls_and_streams_even_where_dump_is_refused() {
    let (workspace, mut server) = (Workspace::new(), Server::start(newest_build(), &[]));
    let (fresh, url) = (Days::new(newest_build(), 7, 30).publish(&workspace, &[]), server.url());
    server.run(&["ACL SETUSER careful on nopass ~pw:* +@all -@dangerous -dump"]);
    for user in ["default", "careful"] {
        daily(&workspace, "load", &url, &[&SYNC, &["--user", user]]).success();
        server.run(&[
            "SET pw:hash:0 another-type",
            "EXPIRE pw:set:0 99999",
            "SREM pw:integers:0 1 2",
            "ZADD pw:zset:0 -inf m1 5 stranger",
            "LPUSH pw:list:0 first",
            "XDEL pw:stream:0 30-1",
            "SETBIT pw:bits:0 999 0",
            "DEL pw:count:0",
            "HSET pw:stale a 1 b 2",
        ]);
        let verified =
            daily(&workspace, "verify", &url, &[&SYNC[1..], &["--user", user]]).exits(1, &["--match finds 1 key"]);
        assert_eq!((&verified.json()["extra"], &verified.json()["wrong_contents"]), (&1.into(), &5.into()));
        let loaded = daily(&workspace, "load", &url, &[&SYNC, &["--user", user]]).success().json();
        assert_eq!(reported_changes(&loaded), [1, 7, 1, fresh.len() - 8], "{user}");
        assert_same_digests(&digests(from_mut(&mut server)), &fresh, user);
    }
}

#[test]
fn a_cluster_is_refreshed_while_slots_move_and_connections_die() {
    let (workspace, mut days) = (Workspace::new(), Days::new(newest_build(), 11, 200));
    let mut cluster = Cluster::create(newest_build(), 3, &[]);
    let url = cluster.url();
    days.publish(&workspace, &[]);
    daily(&workspace, "load", &url, &[]).success();
    workspace.run(&["load", "day.csv", "--no-header", "-l", "SET other:{2} {1}", "--url", &url]).success();
    let mut others = digests(&mut cluster.nodes);
    others.retain(|name, _| name.starts_with(b"other:"));

    // When a master is first sent the command `due`, all connections die and the slots that are moving arrive.
    let shared = Arc::new(Mutex::new((cluster, "", Vec::new())));
    for node in 0..3 {
        let (state, port) = (Arc::downgrade(&shared), shared.lock().unwrap().0.nodes[node].port);
        let proxy = Proxy::start(port, move |piece| {
            let Some(state) = state.upgrade() else { return Fate::Dropped };
            let (cluster, due, moving) = &mut *state.lock().unwrap();
            // The last master is scanned last, and its keys move to the first.
            if !moving.is_empty() && holds(piece, due) && node == 2 {
                cluster.nodes.iter_mut().for_each(|node| node.query(("CLIENT", "KILL", "TYPE", "normal")));
                moving.drain(..).for_each(|(slot, from)| cluster.finish_migration(slot, from, 0));
            }
            Fate::Delivered
        });
        shared.lock().unwrap().0.announce(node, &proxy);
    }
    for (mode, command) in [(&SYNC[..], "DUMP"), (&SYNC, "SCAN"), (&SYNC, "SADD"), (&SINCE, "SADD")] {
        let new = next_day(&workspace, &mut days, &[]);
        {
            let (cluster, due, moving) = &mut *shared.lock().unwrap();
            for (from, node) in cluster.nodes.iter_mut().enumerate().skip(1) {
                let is_moved =
                    |(at, name): &(usize, Vec<u8>)| at % 12 == 0 || name.starts_with(b"pw:") && !new.contains_key(name);
                let names: Vec<_> = keys(node).into_iter().enumerate().filter(is_moved).collect();
                moving.extend(names.iter().map(|(_, name)| (node.query::<u16>(("CLUSTER", "KEYSLOT", name)), from)));
            }
            moving.sort();
            moving.dedup();
            moving.iter().for_each(|&(slot, from)| cluster.begin_migration(slot, from, 0));
            *due = command;
        }
        daily(&workspace, "load", &url, &[mode, &["--threads", "1"]]).success();
        let (cluster, _, moving) = &mut *shared.lock().unwrap();
        assert!(moving.is_empty(), "no {command} was sent");
        assert_same_digests(
            &digests(&mut cluster.nodes),
            &new.into_iter().chain(others.clone()).collect(),
            &format!("{} at {command}", mode[0]),
        );
    }
    daily(&workspace, "verify", &url, &[&SYNC[1..]]).success();
    daily(&workspace, "load", &url, &[&["--swap"], &SYNC[1..]]).trouble(&["a cluster has no SWAPDB", "dated keys"]);
}

#[test]
fn a_lost_reply_is_survived_and_an_interrupted_refresh_is_finished_by_the_next() {
    let (workspace, mut days) = (Workspace::new(), Days::new(newest_build(), 5, 200));
    let mut server = Server::start(newest_build(), &[]);
    days.publish(&workspace, &[]);
    daily(&workspace, "load", &server.url(), &[]).success();
    for mode in [&SYNC[..], &SINCE] {
        for (retries, status) in [("5", 0), ("0", 2)] {
            let new = next_day(&workspace, &mut days, &[]);
            let mut fate = Some(Fate::Unanswered);
            let proxy = Proxy::start(server.port, move |piece| {
                fate.take_if(|_| holds(piece, "SREM")).unwrap_or(Fate::Delivered)
            });
            let said: &[&str] = if status == 0 { &[] } else { &["unconfirmed", "run the same command again"] };
            daily(&workspace, "load", &proxy.url, &[mode, &["--retries", retries]]).exits(status, said);
            if status != 0 {
                daily(&workspace, "load", &server.url(), &[mode]).success();
            }
            assert_same_digests(&digests(from_mut(&mut server)), &new, mode[0]);
        }
    }
}

#[test]
fn what_would_delete_too_much_or_reach_outside_the_pattern_is_refused_before_any_write() {
    let (workspace, mut server) = (Workspace::new(), Server::start(newest_build(), &[]));
    let url = server.url();
    buckets(&workspace, 0..2000, &url, &[&SYNC]).success();
    server.save_to(&workspace.path("old.rdb"));
    for mode in [&SYNC[..], &SINCE, &["--swap", "--match", "pw:*"]] {
        // An export that is cut off leaves every bucket.
        buckets(&workspace, 0..1500, &url, &[mode])
            .trouble(&["0 of 200 keys and 500 of 2,000 entries", "--max-delete 25%"]);
        buckets(&workspace, 0..1990, &url, &[mode, &["--max-delete", "9"]]).trouble(&["--max-delete 10"]);
        buckets(&workspace, 0..100, &url, &[mode, &["--dry-run"]]).trouble(&["100 of 200 keys"]);
    }
    let refusals: [(&[&str], _); 6] = [
        (&["--sync", "--match", "pw:1*"], "is outside --match"),
        (&["--sync", "--match", "pw:*", "--exclude", "pw:7"], "\"pw:7\" is outside"),
        (&["--sync"], "--match '*'"),
        (&["--match", "pw:*"], "add --sync"),
        (&["--max-delete", "5%"], "add --sync"),
        (&["--sync", "--merge"], "cannot be used with"),
    ];
    refusals
        .into_iter()
        .for_each(|(options, said)| drop(buckets(&workspace, 0..3000, &url, &[options]).trouble(&[said])));
    assert_eq!(writes(&mut server), 0);

    workspace.write("job.toml", "sync = true\nmatch = 'pw:*'\nmax-delete = '25%'\n");
    let loaded = buckets(&workspace, 0..1500, &url, &[&["--job", "job.toml"]]).success().json();
    assert_eq!((&loaded["entry_changes"]["removed"], writes(&mut server)), (&500.into(), 500));
    // Only the one bucket that differs is deleted and given its seven members.
    buckets(&workspace, 0..1499, &url, &[&["--job", "job.toml", "--replace"]]).success();
    assert_eq!(writes(&mut server), 508);
}

#[test]
fn a_small_change_needs_little_room_and_sends_a_replica_little() {
    let (workspace, mut server) = (Workspace::new(), Server::start(newest_build(), &["--repl-backlog-size", "16kb"]));
    let (url, _replica) = (server.url(), server.add_replica(&[]));
    let offset = |server: &mut Server| server.info::<u64>("master_repl_offset").unwrap();
    let loaded = buckets(&workspace, 0..100_000, &url, &[]).success().json();
    let (full, size) = (offset(&mut server), loaded["servers"][0]["estimated_bytes"].as_u64().unwrap());
    let used: u64 = server.info("used_memory").unwrap();
    server.query::<()>(("CONFIG", "SET", "maxmemory", used + size / 4));

    buckets(&workspace, 500..101_000, &url, &[&["--replace"]]).trouble(&["free below its maxmemory", "--sync"]);
    buckets(&workspace, 500..101_000, &url, &[&SYNC]).success();
    assert!(offset(&mut server) - full < full / 10);
    buckets(&workspace, 0..150_000, &url, &[&SYNC]).trouble(&["free below its maxmemory", "nothing was sent"]);
    // Half of the keys make way for as many others.
    workspace.write("ids.txt", (0..100_000).map(|id| format!("{} {id}\n", 100 + id % 200)).collect::<String>());
    let job = ["load", "ids.txt", "-l", "SADD pw:{1} member-{2}", "--url", &url, "--max-delete", "100%"];
    assert_eq!(reported_changes(&workspace.json(&[&job[..], &SYNC].concat())), [100, 100, 100, 0]);
}

#[test]
fn reading_a_server_that_is_nearly_full_evicts_nothing() {
    let (workspace, mut server) =
        (Workspace::new(), Server::start(newest_build(), &["--maxmemory-policy", "volatile-lru"]));
    let url = server.url();
    workspace.write("ids.txt", (0..80_000).map(|id| format!("{id}\n")).collect::<String>());
    let job = ["load", "ids.txt", "-l", "SADD pw:{1|mod:40} a-rather-long-member-{1}", "--url", &url];
    workspace.run(&job).success();
    (0..100).for_each(|id| server.query(("SET", format!("session:{id}"), 1, "EX", 9999)));
    let used: u64 = server.info("used_memory").unwrap();
    server.query::<()>(("CONFIG", "SET", "maxmemory", used + (600 << 10)));
    assert_eq!(reported_changes(&workspace.json(&[&job[..], &SYNC].concat())), [0, 0, 0, 40]);
    let used: u64 = server.info("used_memory").unwrap();
    server.query::<()>(("CONFIG", "SET", "maxmemory", used + (250 << 10)));
    workspace.run(&[&job[..], &SYNC, &["--dry-run"]].concat()).trouble(&["could make it evict"]);
    assert_eq!(server.info::<u64>("evicted_keys"), Some(0));
}

#[test]
fn removed_keys_are_named_and_those_of_no_layout_get_a_warning() {
    let (workspace, mut server) = (Workspace::new(), Server::start(newest_build(), &[]));
    let url = server.url();
    buckets(&workspace, 0..100, &url, &[]).success();
    server.run(&["SET pwned 1"]);
    let dry = buckets(&workspace, 1..100, &url, &[&["--sync", "--match", "pw*", "--dry-run"]]).success().json();
    assert_eq!(
        (dry["removals"]["examples"].as_array().unwrap().len(), &dry["removals"]["unlike_layouts"]),
        (2, &1.into())
    );
    let job = ["load", "ids.txt", "-l", "SADD pw:{1} member-{1}", "--url", &url, "--sync", "--match", "pw*", "-q"];
    workspace.run(&job).exits(0, &["warning: --match also deletes 1 key", "pwned"]);
}

#[test]
fn a_dry_run_of_a_plain_load_counts_what_merging_or_replacing_would_do() {
    let (workspace, mut server) = (Workspace::new(), Server::start(newest_build(), &[]));
    server.run(&["SADD pw:0 member-0 older", "SADD pw:1 member-1", "SADD pw:2 older", "SAVE"]);
    let url = server.url();
    for (mode, keys, removed) in [(&[][..], [1, 1, 0, 2], 0), (&["--replace"], [1, 2, 0, 1], 2)] {
        let dry = buckets(&workspace, 0..4, &url, &[mode, &["--dry-run"]]).success().json();
        assert_eq!((reported_changes(&dry), &dry["entry_changes"]["removed"]), (keys, &removed.into()), "{mode:?}");
        assert_eq!((&dry["dry_run"], &dry["loaded_keys"], writes(&mut server)), (&true.into(), &0.into(), 0));
    }
    server.run(&["SET pw:3 text"]);
    buckets(&workspace, 0..4, &url, &[&["--dry-run"]]).trouble(&["\"pw:3\" exists with another type"]);
}

#[test]
fn a_key_that_is_huge_only_on_the_server_is_never_read_at_once() {
    let (workspace, mut server) = (Workspace::new(), Server::start(newest_build(), &[]));
    server.query::<()>(("SADD", "pw:0", Vec::from_iter((0..40_000).map(|id| format!("member-{id}")))));
    let url = server.url();
    let dry = buckets(&workspace, 0..1, &url, &[&SYNC, &["--dry-run", "--max-delete", "100%"]]).success().json();
    assert_eq!(dry["entry_changes"]["removed"], 39_999);
    let verified = workspace.run(&["verify", "ids.txt", "-l", "SADD pw:{1} member-{1}", "--url", &url]).exits(1, &[]);
    assert!(verified.text().contains("has 40,000 entries instead of 1"), "{}", verified.text());
    assert_eq!(server.info::<String>("cmdstat_dump"), None);
}
