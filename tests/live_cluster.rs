//! `load` and `verify` against real clusters, while slots move and connections die.

mod support;

use support::{Cluster, EVERY_KIND, Output, Workspace, every_kind, keys, nearest_build, wait_until};

const TARGETS: [&str; 3] = ["redis-7.4", "redis-8.8", "valkey-9.1"];

/// The slot and master of every key.
fn places(cluster: &mut Cluster) -> Vec<(u16, usize)> {
    let mut places = Vec::new();
    for (master, node) in cluster.nodes.iter_mut().enumerate() {
        places.extend(keys(node).iter().map(|key| (node.query(("CLUSTER", "KEYSLOT", key)), master)));
    }
    places.sort();
    places.dedup();
    places
}

fn errors(cluster: &mut Cluster, code: &str) -> usize {
    cluster.nodes.iter_mut().filter_map(|node| node.info::<String>(&format!("errorstat_{code}"))).count()
}

#[test]
fn a_load_survives_slot_migrations_and_killed_connections() {
    let workspace = Workspace::new();
    every_kind(&workspace, &[3, 12_000]);
    for target in TARGETS {
        let mut cluster = Cluster::create(nearest_build(target), 3, &[]);
        let url = cluster.url();
        let args = |command, more: &[&'static str]| {
            [&[command, "--json", "--url", &url, "--ttl", "1d"], &EVERY_KIND[..], more].concat()
        };
        let loaded = workspace.run(&args("load", &[])).success().json();
        let expected: Vec<_> =
            loaded["servers"].as_array().unwrap().iter().map(|server| server["keys"].as_u64().unwrap()).collect();
        assert_eq!((cluster.sizes(), errors(&mut cluster, "MOVED")), (expected, 0));

        for mode in [&[][..], &["--replace"]] {
            let places = places(&mut cluster);
            cluster.flush();
            cluster.nodes.iter_mut().for_each(|node| node.query(("CONFIG", "RESETSTAT")));
            // Every slot of the job is moving when the load starts, and has moved before it ends.
            places.iter().for_each(|&(slot, from)| cluster.begin_migration(slot, from, (from + 1) % 3));
            let load = workspace.command(&args("load", &[mode, &["--rate", "20000"]].concat())).spawn().unwrap();
            wait_until("keys arrive", || cluster.sizes().iter().sum::<u64>() > 0);
            for node in &mut cluster.nodes {
                node.query::<()>(("CLIENT", "KILL", "TYPE", "normal"));
            }
            places.iter().for_each(|&(slot, from)| cluster.finish_migration(slot, from, (from + 1) % 3));
            let loaded = Output::from(load.wait_with_output().unwrap()).success().json();
            assert!(loaded["reconnections"].as_u64().unwrap() > 0);
            assert!(errors(&mut cluster, "ASK") > 0 && errors(&mut cluster, "MOVED") > 0);
            assert_eq!(loaded["keys"], cluster.sizes().iter().sum::<u64>());
            workspace.run(&args("verify", &[])).success();
        }
    }
}

#[test]
fn each_master_is_checked_for_room_and_a_cluster_may_hide_its_slots() {
    let workspace = Workspace::new();
    workspace.sample("in.txt", &["md5", "--records", "60000"]);
    let mut cluster = Cluster::create(nearest_build("redis-7.4"), 3, &[]);
    let url = cluster.url();
    let run = |command, more: &[&str]| {
        workspace.run(&[&[command, "in.txt", "-l", "SADD k{1|last:2} {1}", "--url", &url], more].concat())
    };

    let used: u64 = cluster.nodes[2].info("used_memory").unwrap();
    cluster.nodes[2].query::<()>(("CONFIG", "SET", "maxmemory", used + 500_000));
    run("load", &[]).trouble(&[&format!("127.0.0.1:{} has", cluster.nodes[2].port), "nothing was sent"]);
    run("load", &["--shards", "3", "--shard-by", "1"]).trouble(&["places keys by slot"]);
    assert_eq!(cluster.sizes(), [0; 3]);

    cluster.nodes[2].query::<()>(("CONFIG", "SET", "maxmemory", 0));
    for node in &mut cluster.nodes {
        node.query::<()>(("ACL", "SETUSER", "app", "on", "nopass", "~*", "+@all", "-cluster"));
    }
    assert!(run("load", &["--user", "app"]).success().text().contains("CLUSTER SLOTS is refused"));
    run("verify", &[]).success();
    let key = keys(&mut cluster.nodes[1]).remove(0);
    cluster.nodes[1].query::<()>(("DEL", key));
    run("verify", &[]).exits(1, &["1 missing"]);
}
