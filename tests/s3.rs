//! Input from a real S3 server and output to it. The same job on files is the oracle.

#![cfg(all(feature = "s3", feature = "parquet"))]

mod support;

use parquet::data_type::ByteArrayType;
use parquet::file::writer::SerializedFileWriter;
use std::io::{Read, Write};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use support::{Cluster, Fate, Proxy, Random, S3, Workspace, addresses, cluster_ports, holds, newest_build};

/// Puts each file both in the workspace and in the bucket.
fn put_both(workspace: &Workspace, files: impl IntoIterator<Item = (String, impl AsRef<[u8]>)>) {
    for (name, contents) in files {
        workspace.write(&name, &contents);
        S3::shared().put(&name, contents);
    }
}

/// Requires the same dump from `input` in the workspace and in the bucket, through `port`. Returns the records.
#[track_caller]
fn assert_same_dump(port: u16, workspace: &Workspace, input: &str, options: &[&str]) -> u64 {
    let build = |input: &str, output: &str| {
        let args = [&["build", input, "-o", output, "--force", "--json"], options].concat();
        S3::shared().run_via(port, workspace, &args).success().json()["records"].as_u64().unwrap()
    };
    let records = build(input, "local.rdb");
    assert_eq!(build(&format!("s3://test/{input}"), "remote.rdb"), records, "{input}");
    assert!(workspace.read("local.rdb") == workspace.read("remote.rdb"), "{input}");
    records
}

fn download(workspace: &Workspace, folder: &str) {
    for key in S3::shared().keys(folder) {
        workspace.write(&format!("{folder}/{key}"), S3::shared().get(&format!("{folder}/{key}")));
    }
}

/// Lines of an id and 1,000 letters.
fn long_lines(count: usize) -> String {
    let mut random = Random::new(7);
    (0..count).map(|id| format!("{id},{}\n", random.word(1000))).collect()
}

const PAIRS: [&str; 4] = ["-l", "SET {1} {2}", "--no-header", "--dialect=csv"];

#[test]
fn partitioned_parquet_becomes_three_shards_that_restore() {
    let (s3, workspace) = (S3::shared(), Workspace::new());
    let fixture = |name: String| {
        let contents = std::fs::read(format!("{}/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        (name, contents)
    };
    put_both(&workspace, ["de", "fr"].map(|country| fixture(format!("features/country={country}/data_0.parquet"))));
    let ports = cluster_ports(3);
    let job = ["build", "-l", "HSET user:{id} {*}", "--new-cluster", &addresses(&ports)];
    let said = s3.run(&workspace, &[&job[..], &["s3://test/features/", "-o", "s3://test/shards"]].concat()).success();
    assert!(said.text().contains("aws s3 cp --recursive s3://test/shards shards"), "{}", said.text());
    assert_eq!(workspace.names(), ["features"]);

    workspace.run(&[&job[..], &["features", "-o", "local"]].concat()).success();
    download(&workspace, "shards");
    assert_eq!(s3.keys("shards").len(), 7);
    let files = |folder| {
        serde_json::from_slice::<serde_json::Value>(&workspace.read(&format!("{folder}/manifest.json"))).unwrap()["files"]
            .clone()
    };
    for shard in 0..3 {
        assert_eq!(files("shards")[2 * shard], files("local")[2 * shard]);
    }
    let mut cluster = Cluster::boot(newest_build(), &workspace.path("shards"), &ports, &[]);
    assert_eq!(cluster.sizes().iter().sum::<u64>(), 28);
    s3.run(&workspace, &["verify", "s3://test/features", "-l", "HSET user:{id} {*}", "--url", &cluster.url()])
        .success();
}

#[test]
fn folders_and_globs_choose_and_order_as_on_a_disk() {
    let (s3, workspace) = (S3::shared(), Workspace::new());
    let names =
        ["a-b/1.csv", "a/1.csv", "a/2.txt", "a/c=1%2F2/é +#.csv", "a.csv", "b/_tmp/1.csv", "b/.1.csv", "b/_c=3/1.csv"];
    put_both(&workspace, names.map(|name| (format!("tree/{name}"), format!("n,name\n1,{name}\n"))));
    put_both(&workspace, [("tree/b/_SUCCESS".into(), ""), ("tree/b/empty.csv".into(), ""), ("tree2.csv".into(), "x")]);
    for (input, records) in [
        ("tree", 6),
        ("tree/a.csv", 1),
        ("tree/a", 3),
        ("tree/a*", 5),
        ("tree/*/1.csv", 2),
        ("tree/**/*.csv", 5),
        ("tree/[ab]/**/?.???", 3),
        ("tree/**/c=*", 1),
        ("tree/b/_t*/*", 1),
    ] {
        assert_eq!(assert_same_dump(s3.port, &workspace, input, &["-l", "RPUSH all {*|json}", "--header"]), records);
    }
    workspace
        .write("jobs/job.toml", "inputs = 's3://test/tree/a'\nlayouts = 'SET {name} 1'\noutput = 's3://test/job.rdb'");
    s3.run(&workspace, &["build", "--job", "jobs/job.toml"]).success();
    assert!(s3.get("job.rdb").starts_with(b"REDIS"));

    for key in ["delta/_delta_log/0.json", "delta/d=1/a.csv", "ice/metadata/v1.metadata.json", "ice/data/a.csv"] {
        s3.put(&format!("tables/{key}"), "1,2\n");
    }
    s3.put("mixed/a.csv", "1,2\n");
    s3.put("mixed/a.csv.md5", "1,2\n");
    for (input, said) in [
        ("s3://test/tre", "no such object or folder"),
        ("s3://test/tree/*.json", "no file matches"),
        ("s3://test/mixed", "named as a checksum"),
        ("s3://test/tables", "a Delta Lake table"),
        ("s3://test/tables/delta/d=1/a.csv", "a Delta Lake table"),
        ("s3://test/tables/*/d=*", "a Delta Lake table"),
        ("s3://test/tables/ice/data", "an Iceberg table"),
        ("s3://ann:s3cr3t@test/a", "s3://***@test/a is not a valid S3 URL"),
        ("s3://test/a//b", "two slashes"),
    ] {
        s3.run(&workspace, &["estimate", input, "-l", "SET {1} {2}"]).trouble(&[said]);
    }
}

#[test]
fn a_listing_is_followed_past_its_first_page() {
    let (s3, workspace) = (S3::shared(), Workspace::new());
    // Hidden names come first, and cost no reading.
    std::thread::scope(|scope| {
        for thread in 0..4 {
            scope.spawn(move || (0..255).for_each(|n| s3.put(&format!("many/.{thread}-{n}"), "")));
        }
    });
    put_both(&workspace, (0..20).map(|n| (format!("many/{n}.csv"), format!("{n},x\n"))));
    for input in ["many", "many/*.csv"] {
        assert_eq!(assert_same_dump(s3.port, &workspace, input, &PAIRS), 20);
    }
}

#[test]
fn dumps_are_read_from_an_object_a_folder_of_shards_and_an_aof_folder() {
    let (s3, workspace) = (S3::shared(), Workspace::new());
    workspace.write("in.csv", long_lines(1200));
    workspace.run(&[&["build", "in.csv", "-o", "local.rdb"], &PAIRS[..]].concat()).success();
    for (name, options) in [("one.rdb", &[][..]), ("shards", &["--shards", "3"]), ("aof", &["--format", "aof"])] {
        let url = format!("s3://test/dumps/{name}");
        s3.run(&workspace, &[&["build", "local.rdb", "-o", &url], options].concat()).success();
        s3.run(&workspace, &["build", &url, "-o", "back.rdb", "--force"]).success();
        assert!(workspace.read("back.rdb") == workspace.read("local.rdb"), "{name}");
        s3.run(&workspace, &["build", &url, "-l", "SET {key} {value}", "-o", "back.rdb", "--force"]).success();
        assert!(workspace.read("back.rdb") == workspace.read("local.rdb"), "{name} as rows");
    }
    s3.run(&workspace, &["export", "local.rdb", "-o", "s3://test/dumps/rows.jsonl"]).success();
    assert!(s3.get("dumps/rows.jsonl") == workspace.run(&["export", "local.rdb", "-o", "-"]).success().stdout);
}

/// A proxy that adds up the lengths of the ranges that are asked for, and first shows `each` where one starts.
fn watching_ranges(mut each: impl FnMut(u64) -> Fate + Send + 'static) -> (u16, Arc<AtomicU64>) {
    let total = Arc::new(AtomicU64::new(0));
    let sum = Arc::clone(&total);
    let proxy = Proxy::start(S3::shared().port, move |piece| {
        let text = String::from_utf8_lossy(piece);
        let Some(range) = text.lines().find_map(|line| line.strip_prefix("range: bytes=")) else {
            return Fate::Delivered;
        };
        let ends: Vec<u64> = range.split('-').map(|end| end.parse().unwrap()).collect();
        sum.fetch_add(ends[1] + 1 - ends[0], SeqCst);
        each(ends[0])
    });
    (proxy.port, total)
}

#[test]
fn only_the_wanted_columns_of_parquet_are_fetched() {
    let (workspace, mut random) = (Workspace::new(), Random::new(1));
    let schema = "message m { required binary id (UTF8); required binary long (UTF8); required binary name (UTF8); }";
    let schema = Arc::new(parquet::schema::parser::parse_message_type(schema).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Arc::default()).unwrap();
    for _ in 0..4 {
        let mut group = writer.next_row_group().unwrap();
        for len in [12, 2000, 30] {
            let values: Vec<_> = (0..500).map(|_| random.word(len).into_bytes().into()).collect();
            let mut column = group.next_column().unwrap().unwrap();
            column.typed::<ByteArrayType>().write_batch(&values, None, None).unwrap();
            column.close().unwrap();
        }
        group.close().unwrap();
    }
    let file = writer.into_inner().unwrap();
    put_both(&workspace, [("wide.parquet".to_owned(), &file), ("twice.parquet".to_owned(), &file.repeat(2))]);
    let (port, fetched) = watching_ranges(|_| Fate::Delivered);
    assert_eq!(assert_same_dump(port, &workspace, "wide.parquet", &["-l", "SET {id} {name}"]), 2000);
    assert!((1..file.len() as u64 / 8).contains(&fetched.load(SeqCst)), "{fetched:?}");
    assert_same_dump(port, &workspace, "wide.parquet", &["-l", "HSET {id} {*}", "--memory", "56MiB"]);
    S3::shared().run(&workspace, &["estimate", "s3://test/twice.parquet", "-l", "SET {id} 1"]).trouble(&["end to end"]);
}

#[test]
fn a_read_outlasts_a_broken_connection_and_not_a_changed_object() {
    let (s3, workspace, text) = (S3::shared(), Workspace::new(), long_lines(1500));
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    packed.write_all(text.as_bytes()).unwrap();
    put_both(
        &workspace,
        [("long.csv".to_owned(), text.clone().into()), ("long.gz".to_owned(), packed.finish().unwrap())],
    );
    let options = [&PAIRS[..], &["--memory", "48MiB"]].concat();
    let mut broken = std::collections::HashSet::new();
    let (port, _) = watching_ranges(move |start| if broken.insert(start) { Fate::Dropped } else { Fate::Delivered });
    for input in ["long.csv", "long.gz"] {
        assert_eq!(assert_same_dump(port, &workspace, input, &options), 1500);

        let mut other = Some(workspace.read(input).to_ascii_uppercase());
        let (port, _) = watching_ranges(move |start| {
            other.take_if(|_| start > 0).into_iter().for_each(|other| s3.put(input, other));
            Fate::Delivered
        });
        let url = format!("s3://test/{input}");
        let build = [&["build", &url, "-o", "changed.rdb"], &options[..]].concat();
        s3.run_via(port, &workspace, &build).trouble(&[&format!("error: {url} changed while it was being read")]);
        assert!(!workspace.path("changed.rdb").exists());
    }
}

/// A proxy that breaks every connection which carries `text`, and notes each request's first line.
fn breaking(text: &'static str) -> (u16, Arc<Mutex<Vec<String>>>) {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let noted = Arc::clone(&requests);
    let proxy = Proxy::start(S3::shared().port, move |piece| {
        let first = String::from_utf8_lossy(piece.split(|&byte| byte == b'\r').next().unwrap());
        noted.lock().unwrap().extend(first.strip_suffix(" HTTP/1.1").map(str::to_owned));
        if holds(piece, text) { Fate::Dropped } else { Fate::Delivered }
    });
    (proxy.port, requests)
}

#[test]
fn a_connection_that_drops_in_mid_upload_leaves_no_object() {
    let (s3, workspace) = (S3::shared(), Workspace::new());
    workspace.write("in.csv", long_lines(9000));
    let build = [&["build", "in.csv", "-o", "s3://test/dropped/dump.rdb", "--force"], &PAIRS[..]].concat();
    let (port, requests) = breaking("partNumber=2");
    s3.run_via(port, &workspace, &build).trouble(&["cannot write s3://test/dropped/dump.rdb"]);
    assert_eq!((s3.keys("dropped"), workspace.names()), (vec![], vec!["in.csv".to_owned()]));
    let requests = requests.lock().unwrap().clone();
    assert_eq!(requests.iter().filter(|line| line.contains("partNumber=2")).count(), 3, "{requests:?}");
    assert!(requests.last().unwrap().starts_with("DELETE /test/dropped/dump.rdb?uploadId="), "{requests:?}");

    // Each attempt at the first part breaks within its bytes.
    s3.put("dropped/dump.rdb", "old");
    let mut sent = 0;
    let proxy = Proxy::start(s3.port, move |piece| {
        sent += piece.len();
        if sent > 2 << 20 && !holds(piece, " HTTP/1.1") { Fate::Dropped } else { Fate::Delivered }
    });
    s3.run_via(proxy.port, &workspace, &build).trouble(&["cannot write"]);
    assert_eq!(s3.get("dropped/dump.rdb"), b"old");

    s3.run(&workspace, &build).success();
    workspace.run(&[&["build", "in.csv", "-o", "local.rdb"], &PAIRS[..]].concat()).success();
    assert!(s3.get("dropped/dump.rdb") == workspace.read("local.rdb"));
}

#[test]
fn a_folder_is_replaced_only_when_asked_and_its_manifest_comes_last() {
    let (s3, workspace) = (S3::shared(), Workspace::new());
    workspace.write("in.csv", "a,1\nb,2\n");
    let build = |port, more: &[&str]| {
        let args = [&["build", "in.csv", "-o", "s3://test/again/", "--format", "resp"], &PAIRS[..], more].concat();
        s3.run_via(port, &workspace, &args)
    };
    let (port, requests) = breaking("nothing has this");
    build(port, &["--shards", "4"]).success();
    let writes: Vec<_> = requests.lock().unwrap().iter().filter(|line| line.starts_with('P')).cloned().collect();
    assert_eq!(writes.last().unwrap(), "PUT /test/again/manifest.json");
    let (keys, manifest) = (s3.keys("again"), s3.get("again/manifest.json"));
    assert_eq!(keys.len(), 5);

    build(s3.port, &["--shards", "2"]).trouble(&["already exists", "--force"]);
    build(s3.port, &["--shards", "2", "--force", "--budget", "1B"]).exits(1, &[]);
    build(breaking("shard-1/data.resp?partNumber").0, &["--shards", "2", "--force"]).trouble(&["cannot write"]);
    assert_eq!((s3.keys("again"), s3.get("again/manifest.json")), (keys, manifest));

    build(breaking("PUT /test/again/manifest.json").0, &["--shards", "3", "--force"]).trouble(&["not whole"]);
    assert!(!s3.keys("again").contains(&"manifest.json".to_owned()));
    build(s3.port, &["--shards", "2", "--force"]).success();
    assert_eq!(s3.keys("again"), ["manifest.json", "shard-0/data.resp", "shard-1/data.resp"]);

    s3.put("again/notes.txt", "mine");
    build(s3.port, &["--shards", "2", "--force"]).trouble(&["notes.txt", "did not write"]);
}

#[test]
fn a_file_replaces_nothing_unasked_and_never_its_input() {
    let (s3, workspace) = (S3::shared(), Workspace::new());
    s3.put("kept/in/a.csv", "a,1\nb\n");
    let build = |more: &[&str]| {
        let job = ["build", "s3://test/kept/in", "--max-errors", "1", "--rejects", "s3://test/kept/bad.jsonl"];
        s3.run(&workspace, &[&job[..], &PAIRS, more].concat())
    };
    build(&["-o", "s3://test/kept/a.rdb", "--html", "s3://test/kept/a.html"]).success();
    assert_eq!(s3.keys("kept"), ["a.html", "a.rdb", "bad.jsonl", "in/a.csv"]);
    assert!(holds(&s3.get("kept/bad.jsonl"), "s3://test/kept/in/a.csv"));
    build(&["-o", "s3://test/kept/a.rdb"]).trouble(&["a.rdb already exists"]);
    build(&["-o", "s3://test/kept/b.rdb"]).success();
    build(&["-o", "s3://test/kept/in/a.csv", "--force"]).trouble(&["what this job reads"]);
    build(&["-o", "s3://test/kept/c.rdb", "--memory", "32MiB"]).trouble(&["at least 48MiB"]);
    build(&["-o", "s3://test/kept/new/"]).trouble(&["name the file"]);
    build(&["-o", "s3://test/kept/c.rdb", "--server-config", "s3://test/kept/a.conf"]).trouble(&["copy this file"]);
}

#[test]
fn a_reply_that_repeats_the_credentials_is_not_shown() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, workspace) = (listener.local_addr().unwrap().port(), Workspace::new());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut request = [0; 8192];
            let len = client.read(&mut request).unwrap();
            let request = String::from_utf8_lossy(&request[..len]);
            let said = "<Code>SignatureDoesNotMatch</Code><Message>for test-key-id</Message>";
            _ = write!(client, "HTTP/1.1 403 Forbidden\r\nConnection: close\r\n\r\n<Error>{said}{request}</Error>");
        }
    });
    let mut command = S3::shared().command_via(port, &workspace, &["estimate", "s3://test/a", "-l", "SET {1} {2}"]);
    let output = support::Output::from(command.env("AWS_SESSION_TOKEN", "s3cr3t").output().unwrap());
    let said = output.trouble(&["SignatureDoesNotMatch: for ***", "check AWS_ACCESS_KEY_ID"]).stderr;
    assert!(["s3cr3t", "test-key", "test-secret", "Signature="].iter().all(|secret| !said.contains(secret)), "{said}");
}
