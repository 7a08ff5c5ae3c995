//! `build --since`: a server that holds the old data and gets the patch must equal one that holds a fresh build.

mod support;

use std::collections::BTreeMap;
use support::*;

/// Every type. The first column says which keys a record is for, and the last is their time of expiry or empty.
const LAYOUTS: [&str; 10] = [
    "SET j:s:{key} {value}",
    "HSET j:h:{key} {field} {value}",
    "SADD j:m:{key} {field}",
    "ZADD j:z:{key} {value} {field}",
    "RPUSH j:l:{key} {field}-{value}-and-some-more-text",
    "SETBIT j:b:{key} {field} 1",
    "PFADD j:p:{key} {field}",
    "XADD j:x:{key} {field}-1 value {value}",
    "PEXPIREAT j:h:{key} {until?}",
    "PEXPIREAT j:l:{key} {until?}",
];
const TIMES: [&str; 3] = ["", "4070908800000", "4070908900000"];

/// For each key, its time of expiry and the value of each field.
#[derive(Clone)]
struct Day(BTreeMap<usize, (&'static str, BTreeMap<usize, usize>)>);

impl Day {
    fn first(random: &mut Random, sizes: &[usize]) -> Self {
        let mut key = |size| (random.pick(&TIMES), (1..=size).map(|field| (2 * field, random.below(9))).collect());
        Self(sizes.iter().map(|&size| key(size)).enumerate().collect())
    }

    /// Each key gets one kind of change, or none.
    fn next(&self, random: &mut Random) -> Self {
        let mut next = self.clone();
        for (name, (until, fields)) in &mut next.0 {
            let (size, last) = (fields.len(), *fields.keys().last().unwrap());
            match if size > 1000 { name % 3 } else { random.below(9) } {
                0 => fields.extend((1..=1 + size / 2).map(|more| (last + more, 1))),
                1 => {
                    fields.retain(|_, _| random.below(3) > 0);
                    fields.extend((0..=size / 3).map(|_| (1 + random.below(last), random.below(9))));
                }
                2 => *fields = (1..=size).map(|field| (last + field, 2)).collect(),
                3 => fields.clear(),
                4 => fields.values_mut().step_by(3).for_each(|value| *value += 1),
                5 => drop(fields.pop_last()),
                _ => {}
            }
            if random.below(4) == 0 {
                *until = random.pick(&TIMES);
            }
        }
        next.0.retain(|_, (_, fields)| !fields.is_empty());
        next.0.extend((0..3).map(|_| (1000 + random.below(1000), (random.pick(&TIMES), [(5, 5), (7, 7)].into()))));
        next
    }

    fn write(&self, workspace: &Workspace, name: &str) {
        let mut text = "key,field,value,until\n".to_owned();
        for (key, (until, fields)) in &self.0 {
            text.extend(fields.iter().map(|(field, value)| format!("{key},{field},{value},{until}\n")));
        }
        workspace.write(name, text);
    }
}

fn build(workspace: &Workspace, input: &str, more: &[&str]) -> serde_json::Value {
    let layouts = LAYOUTS.iter().flat_map(|layout| ["-l", layout]);
    workspace.json(&Vec::from_iter(["build", input, "--force"].into_iter().chain(layouts).chain(more.iter().copied())))
}

/// Each key's digest, and its expiry in steps that tell [`TIMES`] apart on any server.
fn contents(server: &mut Server) -> BTreeMap<String, (Vec<String>, i64)> {
    let now = server.query::<(i64, i64)>("TIME").0;
    let keys: Vec<String> = server.query(("KEYS", "*"));
    let of_key = |key: String| {
        let left: i64 = server.query(("TTL", &key));
        let digest = server.query(("DEBUG", "DIGEST-VALUE", &key));
        (key, (digest, if left < 0 { left } else { (now + left + 50) / 100 }))
    };
    keys.into_iter().map(of_key).collect()
}

/// Sends the file twice, and requires after each time that the server holds what is `expected`.
#[track_caller]
fn assert_patches(server: &mut Server, file: &std::path::Path, expected: &BTreeMap<String, (Vec<String>, i64)>) {
    for _ in 0..2 {
        let piped = server.pipe(file);
        assert!(piped.status == Some(0), "{}: {}{}", server.build.name, piped.text(), piped.stderr);
        let found = contents(server);
        let differing: Vec<_> =
            found.keys().chain(expected.keys()).filter(|key| found.get(*key) != expected.get(*key)).collect();
        assert!(differing.is_empty(), "{}: {differing:?}", server.build.name);
    }
}

const PATCH: [&str; 6] = ["--format", "resp", "--match", "j:*", "--max-delete", "100%"];

#[test]
fn a_patch_turns_what_each_server_saved_into_a_fresh_build() {
    for (seed, server_build) in builds().iter().enumerate() {
        let (workspace, mut random) = (Workspace::new(), Random::new(seed as u64));
        // Keys that take several commands, and several transactions.
        let large: &[usize] = if seed == 0 { &[2500, 4000, 10_001] } else { &[] };
        let old = Day::first(&mut random, &[large, &[1, 2, 5, 30, 150].repeat(8)].concat());
        old.write(&workspace, "old.csv");
        old.next(&mut random).write(&workspace, "new.csv");
        let target = ["--target", server_build.target];
        build(&workspace, "old.csv", &[&target[..], &["-o", "old.rdb"]].concat());
        build(&workspace, "new.csv", &[&target[..], &["-o", "new.rdb"]].concat());
        let [mut server, mut fresh] =
            ["old.rdb", "new.rdb"].map(|dump| Server::restore(server_build, &workspace.path(dump), &[]));
        for server in [&mut server, &mut fresh] {
            server.query::<()>(("SET", "other", "kept"));
        }
        server.query::<()>(("SET", "j:m:1", "of another type"));
        server.query::<()>("SAVE");
        let (before, expected) = (contents(&mut server), contents(&mut fresh));

        let report =
            build(&workspace, "new.csv", &[&PATCH[..], &target, &["--since", "old.rdb", "-o", "patch.resp"]].concat());
        assert_patches(&mut server, &workspace.path("patch.resp"), &expected);
        let count = |is_counted: &dyn Fn(&String) -> bool| {
            before
                .keys()
                .chain(expected.keys().filter(|key| !before.contains_key(*key)))
                .filter(|key| is_counted(key))
                .count()
        };
        assert_eq!(report["added"], count(&|key| !before.contains_key(key)));
        assert_eq!(report["removed"], count(&|key| !expected.contains_key(key)));
        assert_eq!(report["unchanged"], count(&|key| key != "other" && before.get(key) == expected.get(key)));

        server.query::<()>("SAVE");
        let again = build(&workspace, "new.csv", &[&PATCH[..], &["--since", "old.rdb", "-o", "patch.resp"]].concat());
        assert_eq!((&again["output"]["commands"], &again["changed"]), (&0.into(), &0.into()));
    }
}

#[test]
fn each_master_of_a_cluster_gets_its_own_patch() {
    let (workspace, mut random) = (Workspace::new(), Random::new(77));
    let old = Day::first(&mut random, &[1, 3, 40, 140].repeat(10));
    old.write(&workspace, "old.csv");
    old.next(&mut random).write(&workspace, "new.csv");
    let ports = cluster_ports(3);
    build(&workspace, "old.csv", &["--new-cluster", &addresses(&ports), "-o", "old"]);
    build(&workspace, "new.csv", &["--shards", "3", "-o", "new"]);
    build(&workspace, "new.csv", &[&PATCH[..], &["--shards", "3", "--since", "old", "-o", "patch"]].concat());
    let mut cluster = Cluster::boot(newest_build(), &workspace.path("old"), &ports, &[]);
    // These names fall to the first, second and third master.
    for (shard, (node, other)) in cluster.nodes.iter_mut().zip(["b", "c", "a"]).enumerate() {
        let mut fresh = Server::restore(newest_build(), &workspace.path(&format!("new/shard-{shard}/dump.rdb")), &[]);
        node.query::<()>(("SET", other, "kept"));
        fresh.query::<()>(("SET", other, "kept"));
        assert_patches(node, &workspace.path(&format!("patch/shard-{shard}/data.resp")), &contents(&mut fresh));
    }
}

#[test]
fn a_patch_is_the_same_under_any_cap_and_may_swap_keys_whole() {
    let (workspace, mut random) = (Workspace::new(), Random::new(5));
    let old = Day::first(&mut random, &[3, 40].repeat(10));
    old.write(&workspace, "old.csv");
    old.next(&mut random).write(&workspace, "new.csv");
    build(&workspace, "old.csv", &["-o", "old.rdb"]);
    build(&workspace, "new.csv", &["-o", "new.rdb"]);
    let patch = |more: &[&str]| {
        build(&workspace, "new.csv", &[&PATCH[..], &["--since", "old.rdb", "-o", "patch.resp"], more].concat());
        workspace.read("patch.resp")
    };
    let usual = patch(&[]);
    assert!(usual == patch(&["--memory", "32MiB", "--threads", "1"]) && holds(&usual, "HDEL"));
    assert!(!holds(&patch(&["--replace"]), "HDEL"));
    let [mut server, mut fresh] =
        ["old.rdb", "new.rdb"].map(|dump| Server::restore(newest_build(), &workspace.path(dump), &[]));
    assert_patches(&mut server, &workspace.path("patch.resp"), &contents(&mut fresh));
}

/// A server whose dump is `old.rdb` in the workspace, after these commands.
fn saved(workspace: &Workspace, commands: &[&str]) -> Server {
    let mut server = Server::start(newest_build(), &[]);
    server.run(commands);
    server.save_to(&workspace.path("old.rdb"));
    server
}

fn patch(workspace: &Workspace, input: &str, layout: &str, more: &[&str]) -> Output {
    workspace.write("new.txt", input);
    let job = ["build", "new.txt", "--no-header", "-l", layout, "--since", "old.rdb", "--format", "resp"];
    workspace.run(&[&job[..], &["-o", "patch.resp", "--force", "--json"], more].concat())
}

#[test]
fn a_patch_that_would_delete_too_much_or_other_keys_is_refused() {
    let (workspace, layout) = (Workspace::new(), "SADD ids:{1} {2}");
    let mut server = saved(&workspace, &["SADD ids:a 1 2 3 4 5 6 7 8 9 10", "SET session:1 x"]);
    let (whole, cut_off): (String, _) = ((1..=10).map(|id| format!("a {id}\n")).collect(), "a 1\na 2\n");
    patch(&workspace, &whole, layout, &["--max-delete", "100%"]).trouble(&["\"session:1\"", "--match 'ids:*'"]);
    patch(&workspace, cut_off, layout, &["--match", "ids:*"]).trouble(&["8 of 10 entries", "--max-delete"]);
    let job = ["build", "new.txt", "--no-header", "-l", layout];
    let to_stdout = ["--since", "old.rdb", "--match", "ids:*", "--format", "resp", "-o", "-"];
    assert!(workspace.run(&[&job[..], &to_stdout].concat()).trouble(&["--max-delete"]).stdout.is_empty());
    workspace.run(&[&job[..], &["--since", "old.rdb", "-o", "new.rdb"]].concat()).trouble(&["--format resp"]);
    workspace.run(&[&job[..], &["--max-delete", "5", "-o", "new.rdb"]].concat()).trouble(&["add --since"]);
    assert_eq!(workspace.names(), ["new.txt", "old.rdb"]);

    patch(&workspace, cut_off, layout, &["--match", "ids:*", "--max-delete", "8"]).success();
    server.pipe(&workspace.path("patch.resp")).success();
    assert_eq!((server.query(("SCARD", "ids:a")), server.query(("EXISTS", "session:1"))), (2, 1));
}

#[test]
fn a_patch_does_not_build_in_silence_on_a_key_that_has_expired() {
    let workspace = Workspace::new();
    let old = ["SADD k:soon 1 2", "EXPIRE k:soon 600", "SADD k:late 1 2", "PEXPIREAT k:late 4070908800000"];
    let mut server = saved(&workspace, &old);
    let input = "soon 1\nsoon 2\nsoon 3\nlate 1\nlate 2\n";
    let report = patch(&workspace, input, "SADD k:{1} {2}", &["--ttl", "2d"]).success().json();
    assert_eq!((&report["changed"], &report["unchanged"]), (&1.into(), &1.into()));
    assert_eq!(report["output"]["send_before"], EXPIRY.0);

    server.query::<()>(("DEL", "k:soon"));
    server.pipe(&workspace.path("patch.resp")).success();
    assert_eq!(server.query::<u64>(("SCARD", "k:soon")), 3);
    assert!((172_000..=172_800).contains(&server.query::<i64>(("TTL", "k:late"))));
    server.query::<()>(("DEL", "k:late"));
    assert_eq!(server.pipe(&workspace.path("patch.resp")).status, Some(1));
}

#[test]
fn a_full_bucket_stays_compact_and_a_stream_that_grew_keeps_its_groups() {
    let workspace = Workspace::new();
    let members: String = (0..512).map(|id| format!(" {id}")).collect();
    let mut server = saved(&workspace, &[&format!("SADD k{members}")]);
    patch(&workspace, &String::from_iter((5..517).map(|id| format!("{id}\n"))), "SADD k {1}", &[]).success();
    assert!(workspace.read("patch.resp").len() < 200);
    server.pipe(&workspace.path("patch.resp")).success();
    assert_eq!(server.query::<String>(("OBJECT", "ENCODING", "k")), "intset");

    let workspace = Workspace::new();
    let mut server = saved(&workspace, &["XADD k 1-1 f a", "XGROUP CREATE k readers 1-1"]);
    patch(&workspace, "1 a\n2 b\n", "XADD k {1}-1 f {2}", &[]).success();
    server.pipe(&workspace.path("patch.resp")).success();
    let unread: redis::Value = server.query(("XREADGROUP", "GROUP", "readers", "me", "STREAMS", "k", ">"));
    assert!(format!("{unread:?}").contains("2-1"), "{unread:?}");
}

#[test]
fn a_key_that_has_expired_only_in_the_old_dump_still_goes() {
    let (workspace, mut server) = (Workspace::new(), Server::start(newest_build(), &[]));
    server.run(&["SADD tag:x 1 2", "SADD tag:y 3", "PEXPIRE tag:x 1500", "PEXPIRE tag:y 1500"]);
    server.save_to(&workspace.path("old.rdb"));
    server.run(&["PERSIST tag:x", "PERSIST tag:y"]);
    std::thread::sleep(std::time::Duration::from_millis(1600));
    workspace.write("new.csv", "sku,tag\n1,x\n");
    let job = ["build", "new.csv", "-l", "SADD tag:{tag} {sku}", "-o"];
    let patch = [&job[..], &["patch.resp", "--format", "resp", "--since", "old.rdb"]].concat();
    workspace.run(&patch).trouble(&["--max-delete"]);
    workspace.run(&[&patch[..], &["--max-delete", "100%"]].concat()).success();
    server.pipe(&workspace.path("patch.resp")).success();
    assert_eq!((keys(&mut server), server.query(("SMEMBERS", "tag:x"))), (vec![b"tag:x".to_vec()], vec![1]));

    workspace.run(&[&job[..], &["new.rdb"]].concat()).success();
    let diff = workspace.run(&["diff", "old.rdb", "new.rdb", "--json"]).exits(1, &[]).json();
    assert_eq!([&diff["added"], &diff["removed"]], [1, 0]);
}
