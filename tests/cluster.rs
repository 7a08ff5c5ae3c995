//! Sharded files in real clusters.

mod support;

use support::{
    Cluster, EVERY_KIND, Server, Workspace, addresses, assert_same_data, cluster_ports, every_kind, keys, nearest_build,
};

const TARGETS: [&str; 3] = ["redis-7.4", "redis-8.8", "valkey-9.1"];

/// Requires that each master holds what its shard's report says, and serves each of those keys itself.
fn assert_placed(cluster: &mut Cluster, report: &serde_json::Value) {
    let expected: Vec<_> =
        report["shards"].as_array().unwrap().iter().map(|shard| shard["keys"].as_u64().unwrap()).collect();
    assert_eq!(cluster.sizes(), expected);
    assert!(expected.iter().all(|&keys| keys > 0));
    for node in &mut cluster.nodes {
        assert!(keys(node).iter().all(|key| node.query::<bool>(("EXISTS", key))));
    }
}

/// Keys of three random bytes and braces, which spell hash tags in every way.
fn binary_keys(workspace: &Workspace) -> [&'static str; 3] {
    let mut random = support::Random::new(1);
    let mut byte = || format!("{:02x}", [b'{', b'}', random.next() as u8][random.below(3)]);
    workspace.write("in.txt", (0..3000).map(|_| (0..5).map(|_| byte()).collect::<String>() + "\n").collect::<String>());
    ["in.txt", "-l", "SADD {1|unhex} a b"]
}

#[test]
fn a_new_cluster_boots_from_its_folders() {
    let workspace = Workspace::new();
    let job = binary_keys(&workspace);
    for target in TARGETS {
        for (format, append_only) in [("rdb", "no"), ("aof", "yes")] {
            let (ports, out) = (cluster_ports(3), format!("{target}-{format}"));
            let options = ["build", "--new-cluster", &addresses(&ports), "--format", format, "-o", &out];
            let report = workspace.json(&[&options[..], &job].concat());
            let args = ["--appendonly", append_only];
            let mut cluster = Cluster::boot(nearest_build(target), &workspace.path(&out), &ports, &args);
            assert_placed(&mut cluster, &report);
        }
    }
}

#[test]
fn each_shard_of_commands_pipes_into_its_master() {
    let workspace = Workspace::new();
    let job = binary_keys(&workspace);
    for (target, masters) in TARGETS.into_iter().zip([5, 3, 3]) {
        let mut cluster = Cluster::create(nearest_build(target), masters, &[]);
        let pipe = |cluster: &mut Cluster, options: &[&str]| {
            let report = workspace.json(&[&["build", "-o", "out", "--force", "--ttl", "1d"], options].concat());
            cluster.flush();
            for (node, shard) in cluster.nodes.iter().zip(report["shards"].as_array().unwrap()) {
                let text = node.pipe(&workspace.path("out").join(shard["path"].as_str().unwrap())).success().text();
                assert!(text.contains(&format!("errors: 0, replies: {}\n", shard["commands"])), "{text}");
            }
            assert_placed(cluster, &report);
        };
        pipe(&mut cluster, &[&job[..], &["--format", "resp", "--shards", &masters.to_string()]].concat());

        cluster.flush();
        for slot in 100..150 {
            cluster.begin_migration(slot, 0, 1);
            cluster.finish_migration(slot, 0, 1);
        }
        workspace.write("nodes.txt", cluster.nodes[1].query::<String>(("CLUSTER", "NODES")));
        pipe(&mut cluster, &[&job[..], &["--format", "restore", "--cluster-nodes", "nodes.txt"]].concat());
    }
}

#[test]
fn a_large_key_is_swapped_within_its_slot() {
    let workspace = Workspace::new();
    let commands = every_kind(&workspace, &[10_001]);
    let (build, ports) = (nearest_build("redis-7.4"), cluster_ports(1));
    let options = ["build", "-o", "out", "--format", "resp", "--replace", "--new-cluster", &addresses(&ports)];
    workspace.json(&[&options[..], &EVERY_KIND].concat());
    let mut cluster = Cluster::boot(build, &workspace.path("out"), &ports, &[]);
    cluster.nodes[0].pipe(&workspace.path("out/shard-0/data.resp")).success();
    assert_same_data(&mut cluster.nodes[0], &mut Server::start(build, &[]), &commands);
}
