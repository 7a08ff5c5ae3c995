//! Output folders: which shard takes which key, the manifest, and what `--force` may delete.

mod support;

use sha2::{Digest, Sha256};
use support::{Server, Workspace, keys, newest_build};

const KEYS: &str = "hello\nbar\n{user1}.a\nfoo{}{bar}\nfoo\n";
const JOB: [&str; 8] = ["build", "in.txt", "--input-format", "text", "-l", "SET {1} 1", "-o", "out"];

fn with_input(text: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.write("in.txt", text);
    workspace
}

/// The keys that a server restores from each shard of the build.
fn shard_keys(workspace: &Workspace, options: &[&str]) -> Vec<String> {
    let report = workspace.json(&[&JOB[..], &["--force"], options].concat());
    let restore = |shard: &serde_json::Value| {
        let dump = workspace.path("out").join(shard["path"].as_str().unwrap());
        let keys = keys(&mut Server::start(newest_build(), &["--dir", dump.parent().unwrap().to_str().unwrap()]));
        assert_eq!(shard["keys"], keys.len());
        keys.join(&b' ').escape_ascii().to_string()
    };
    report["shards"].as_array().unwrap().iter().map(restore).collect()
}

fn node(port: u16, flags: &str, slots: &str) -> String {
    format!("{port:040} 10.0.0.1:{port}@1{port},db.example,shard-id=7 {flags} - 0 0 1 connected {slots}\r\n")
}

#[test]
fn keys_go_to_the_shard_of_their_slot_and_empty_shards_are_valid() {
    assert_eq!(shard_keys(&with_input(KEYS), &["--shards", "3"]), ["bar hello", "foo{}{bar} {user1}.a", "foo"]);
    assert_eq!(shard_keys(&with_input("{user1}.a\n"), &["--shards", "3"]), ["", "{user1}.a", ""]);
    assert_eq!(shard_keys(&with_input("10\n11\n13\n"), &["--shards", "3", "--shard-by", "{1}"]), ["", "10 13", "11"]);
}

#[test]
fn cluster_nodes_give_the_slot_map() {
    let workspace = with_input(KEYS);
    let table = [
        node(7001, "master", "100-7999"),
        node(7002, "slave", ""),
        node(7003, "master", ""),
        node(7000, "myself,master", "0-98 99 8000-16383"),
    ];
    let utf16: Vec<u8> = format!("\u{feff}{}", table.concat()).encode_utf16().flat_map(u16::to_le_bytes).collect();
    workspace.write("nodes.txt", utf16);
    assert_eq!(shard_keys(&workspace, &["--cluster-nodes", "nodes.txt"]), ["foo foo{}{bar} {user1}.a", "bar hello"]);
    let text = workspace
        .run(&[&JOB[..], &["--force", "--cluster-nodes", "nodes.txt", "--format", "resp", "--verbose"]].concat())
        .success()
        .text();
    assert!(text.contains("redis-cli -h 10.0.0.1 -p 7001 --pipe < out/shard-1/data.resp"), "{text}");

    for (slots, cause) in [
        ("101-16383", "slots 100-100 have no master"),
        ("100-16382", "slots 16383-16383 have no master"),
        ("99-16383", "slot 99 has two masters"),
        ("100-16384", "not a range"),
        ("100-16383 [5-<-abc]", "nodes.txt:2: slot 5 is being migrated"),
        ("100-16383 [200->-abc]", "slot 200 is being migrated"),
        ("all", "nodes.txt:2"),
    ] {
        workspace.write("nodes.txt", node(7000, "master", "0-99") + &node(7001, "master", slots));
        workspace.run(&[&JOB[..], &["--force", "--cluster-nodes", "nodes.txt"]].concat()).trouble(&[cause]);
    }
    for flags in ["master,fail", "master,fail?", "master,noaddr"] {
        workspace.write("nodes.txt", node(7000, "master", "0-99") + &node(7001, flags, "100-16383"));
        let args = [&JOB[..], &["--force", "--cluster-nodes", "nodes.txt"]].concat();
        workspace.run(&args).trouble(&["nodes.txt:2: the master 10.0.0.1:7001 has failed"]);
    }
}

#[test]
fn wrong_shard_options_are_refused() {
    let workspace = with_input(KEYS);
    for (options, cause) in [
        (&["--shards", "0"][..], "between 1 and"),
        (&["--shard-by", "{1}"], "--shards N"),
        (&["--shards", "2", "--shard-by", "{2}"], "does not follow from the key {1}"),
        (&["--shards", "2", "--new-cluster", "127.0.0.1:7000"], "both set the shards"),
        (&["--new-cluster", "127.0.0.1"], "HOST:PORT"),
        (&["--new-cluster", "127.0.0.1:60000"], "@BUS"),
        (&["--new-cluster", "a b:7000"], "HOST:PORT"),
        (&["--new-cluster", "127.0.0.1:7000,127.0.0.1:17000"], "port 17000 of 127.0.0.1 twice"),
    ] {
        workspace.run(&[&JOB[..], options].concat()).trouble(&[cause]);
    }
    assert_eq!(workspace.names(), ["in.txt"]);
}

#[test]
fn a_thousand_shards_need_few_open_files_and_the_manifest_sums_them_all() {
    let workspace = with_input(&(0..5000).map(|n| format!("k{n}\n")).collect::<String>());
    let mut limited = std::process::Command::new("sh");
    limited
        .args(["-c", "ulimit -n 64 && exec \"$@\"", "sh", env!("CARGO_BIN_EXE_rdbforge")])
        .current_dir(workspace.dir());
    let output = limited.args(JOB).args(["--shards", "1000", "--threads", "4", "--json"]).output().unwrap();
    let report = support::Output::from(output).success().json();

    let text = workspace.read("out/manifest.json");
    let manifest: serde_json::Value = serde_json::from_slice(&text).unwrap();
    assert!(report.as_object().unwrap().iter().all(|(name, value)| manifest[name] == *value));
    assert_eq!((&manifest["job"]["layouts"][0], &manifest["job"]["shards"]), (&"SET {1} 1".into(), &1000.into()));
    assert_eq!(manifest["files"].as_array().unwrap().len(), 1000);
    for file in manifest["files"].as_array().unwrap() {
        let bytes = workspace.read(&format!("out/{}", file["path"].as_str().unwrap()));
        assert_eq!(file["bytes"], bytes.len());
        assert_eq!(file["sha256"], hex_simd::encode_to_string(Sha256::digest(bytes), hex_simd::AsciiCase::Lower));
    }
    workspace
        .run(&[&JOB[..], &["--shards", "1000", "--force", "--threads", "1", "--memory", "32MiB"]].concat())
        .success();
    assert!(workspace.read("out/manifest.json") == text);
}

#[test]
fn force_replaces_our_folder_whole_and_nothing_else() {
    let workspace = with_input(KEYS);
    let run = |options: &[&str]| workspace.run(&[&JOB[..], options].concat());
    run(&["--shards", "3"]).success();
    run(&["--shards", "2"]).trouble(&["already exists", "--force"]);
    workspace.write(".out.rdbforge-killed/shard-0/dump.rdb", "left by a killed run");
    run(&["--shards", "2", "--force"]).success();
    assert!(!workspace.path("out/shard-2").exists());
    assert_eq!(workspace.names(), ["in.txt", "out"]);

    let manifest = workspace.read("out/manifest.json");
    run(&["--shards", "3", "--force", "-l", "SADD foo x"]).trouble(&["foo"]);
    run(&["--shards", "3", "--force", "--budget", "1"]).exits(1, &["budget"]);
    for other in ["out/notes.txt", "out/shard-1/redis.conf"] {
        workspace.write(other, "mine");
        run(&["--shards", "3", "--force"]).trouble(&[&other[4..], "did not write"]);
        std::fs::remove_file(workspace.path(other)).unwrap();
    }
    assert!(workspace.read("out/manifest.json") == manifest);
    assert_eq!(workspace.names(), ["in.txt", "out"]);

    workspace.write("out/manifest.json", r#"{"name": "another program's", "files": []}"#);
    run(&["--shards", "3", "--force"]).trouble(&["did not write"]);
    run(&["--force"]).trouble(&["not a regular file"]);
}

#[test]
fn force_recognises_a_manifest_of_version_1() {
    let workspace = with_input(KEYS);
    workspace.write("out/manifest.json", include_str!("../fixtures/stored/manifest-1.json"));
    workspace.write("out/shard-0/dump.rdb", "");
    workspace.write("out/shard-1/dump.rdb", "");
    workspace.run(&[&JOB[..], &["--shards", "1", "--force"]].concat()).success();
    assert!(!workspace.path("out/shard-1").exists());
}
