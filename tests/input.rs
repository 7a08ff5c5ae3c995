//! Files as users have them, through the command.

mod support;

use std::io::Write;
use support::{Server, Workspace, assert_same_data, builds, command, newest_build, replay};

type Files<'a> = &'a [(&'a str, &'a [u8])];

fn workspace(files: Files<'_>) -> Workspace {
    let workspace = Workspace::new();
    files.iter().for_each(|(name, contents)| workspace.write(name, contents));
    workspace
}

fn build<'a>(layout: &'a str, args: &[&'a str]) -> Vec<&'a str> {
    [&["build", "-l", layout, "-o", "dump.rdb", "--force"], args].concat()
}

/// Builds `files`, and requires the data that `commands` make, each given as words between `|`.
#[track_caller]
fn check(files: Files<'_>, layout: &str, args: &[&str], commands: &[&str]) -> serde_json::Value {
    let workspace = workspace(files);
    let report = workspace.json(&build(layout, args));
    let commands: Vec<_> = commands.iter().map(|text| text.split('|').map(|word| word.into()).collect()).collect();
    let mut ours = Server::restore(newest_build(), &workspace.path("dump.rdb"), &[]);
    let mut oracle = Server::start(newest_build(), &[]);
    replay(&mut oracle, &commands);
    assert_eq!(ours.query::<String>(("DEBUG", "DIGEST")), oracle.query::<String>(("DEBUG", "DIGEST")), "{commands:?}");
    report
}

#[test]
fn values_arrive_as_typed() {
    let one =
        |contents: &str, layout, commands: &[&str]| check(&[("in", contents.as_bytes())], layout, &["in"], commands);
    one("k,héllo世界\n", "SET {1} {2}", &["SET|k|héllo世界"]);
    one("a\t{u:\"x y\"}\nb\tO'Neil\n", "SET {1} {2}", &["SET|a|{u:\"x y\"}", "SET|b|O'Neil"]);
    let phones = "\"PhoneNo\",\"Name\"\n\"0199000222\",\"B F\"\n\"199000222\",\"X\"\n";
    one(phones, "SET {PhoneNo} {Name}", &["SET|0199000222|B F", "SET|199000222|X"]);
    one("\u{feff}\"id\",\"v\"\r\n1,a\r\n", "SET {id} {v}", &["SET|1|a"]);
    one("sep=;\r\nid;v\r\n1;1,5\r\n", "SET {id} {v}", &["SET|1|1,5"]);
    assert_eq!(one("k,a\nk,b\n", "SET {1} {2}", &["SET|k|b"])["duplicates"], 1);

    let hashes = format!("{}:10\r\n", "4A".repeat(20));
    let expected = format!("SET|{}|10", "J".repeat(20));
    check(&[("in", hashes.as_bytes())], "SET {1|unhex} {2}", &["in", "--delimiter", ":"], &[&expected]);
}

#[test]
fn several_files_and_folders_are_one_input() {
    let devices: Files<'_> = &[("a", b"device,d1,IOS"), ("b", b"device,d2,macOS")];
    check(devices, "HSET {1} {2} {3}", &["a", "b"], &["HSET|device|d1|IOS|d2|macOS"]);
    let parts: Files<'_> =
        &[("out/part-00000", b"k,v\n"), ("out/_SUCCESS", b"x,y\n"), ("out/.part-00000.crc", b"crc\0")];
    check(parts, "SET {1} {2}", &["out"], &["SET|k|v"]);
}

#[test]
fn a_glob_over_partitions_of_json_arrays() {
    let files: Files<'_> = &[
        ("t/country=de/p.json", br#"[{"id":1},{"id":2}]"#),
        ("t/country=fr/p.json", b"[\n  {\n    \"id\": 1\n  }\n]\n"),
        ("t/country=fr/p.json.md5", b"0"),
    ];
    let commands = ["HSET|de:1|id|1|country|de", "HSET|de:2|id|2|country|de", "HSET|fr:1|id|1|country|fr"];
    let report = check(files, "HSET {country}:{id} {*}", &["t/*/*.json"], &commands);
    assert!(report["input_notes"].to_string().contains("names of folders: country"), "{report}");
}

#[test]
fn trouble_names_its_place_and_leaves_no_output() {
    let cases: [(&[u8], &str, &[&str]); 6] = [
        (b"1\x01\\N\n2\x01x\n", "SET {1} {2}", &["in:1: column 2 is null", "--max-errors"]),
        (b",v\nk,w\n", "SET {1} {2}", &["in:1: column 1 is empty"]),
        (b"{\"k\":1}\n{\"k\":null}\n", "SET {k} 1", &["in:2: column k is null"]),
        (b"id,name\n1,a\n", "SET {id2} 1", &["no column \"id2\"", "\"id\", \"name\""]),
        (b"id,name\n1,a\n", "SET {1} {2}", &["in:1:", "--header", "--no-header"]),
        (b"\n", "SET {id} 1", &["no records"]),
    ];
    for (contents, layout, expected) in cases {
        let workspace = workspace(&[("in", contents)]);
        workspace.run(&build(layout, &["in"])).trouble(expected);
        assert_eq!(workspace.names(), ["in"]);
    }
    workspace(&[("bad", b",v\n")]).run(&build("SET {1} {2}", &["bad", "gone"])).trouble(&["cannot read gone"]);
}

#[test]
fn rejects_are_listed_as_they_stood_and_the_summary_says_what_was_inferred() {
    let workspace = workspace(&[("in", b"Users\r\nid;v\r\n1;\"a\r\nb\"\r\n2\r\n;;\r\n3;\"c\";d\r\n")]);
    let summary =
        workspace.run(&build("SET {id} {v}", &["in", "--max-errors", "2", "--rejects", "bad"])).success().text();
    for note in ["CSV separated by semicolons, with a header", "1 title row", "1 all-empty row"] {
        assert!(summary.contains(note), "{summary}");
    }
    let listed = workspace.read("bad");
    let listed = serde_json::Deserializer::from_slice(&listed).into_iter::<serde_json::Value>().map(Result::unwrap);
    let found: Vec<_> = listed.map(|bad| format!("{} {}", bad["line"], bad["record"].as_str().unwrap())).collect();
    assert_eq!(found, ["5 2", "7 3;\"c\";d"]);
}

#[test]
fn nulls_and_absent_columns_are_left_out_and_counted() {
    let workspace = workspace(&[("a.tsv", b"id\tbrand\n1\t\\N\n2\tx\n"), ("b.tsv", b"id\tv\n3\ty\n")]);
    workspace.write("c=__HIVE_DEFAULT_PARTITION__/c.jsonl", "{\"id\":4,\"brand\":null}\n");
    let estimate = |inputs: &[&str], layout| workspace.json(&[&["estimate", "-l", layout], inputs].concat());
    let all = ["a.tsv", "b.tsv", "c=__HIVE_DEFAULT_PARTITION__"];
    let optional = estimate(&all, "SET {id} {brand?}");
    assert_eq!([&optional["records"], &optional["keys"], &optional["cells_left_out"]], [4, 1, 3]);
    assert_eq!(estimate(&all, "HSET {id} {*}")["cells_left_out"], 3);
    assert_eq!(estimate(&all, "SET {id} {*|json}")["cells_left_out"], 0);
    let notes = &estimate(&all[2..], "HSET {id} a 1 b {brnd?}")["input_notes"];
    assert!(notes.to_string().contains("No record has the field brnd"), "{notes}");
    for command in ["estimate", "plan"] {
        let job = [command, "-q", all[2], "-l", "SET k{id} 1", "--where", "stauts?!=old"];
        workspace.run(&job).exits(0, &["No record has the field stauts"]);
    }
}

#[test]
fn a_misspelt_partition_column_is_shown_among_the_others() {
    let workspace = Workspace::new();
    workspace.write("table/country=de/a.csv", "id,name\n1,x\n");
    for input in ["table", concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/features")] {
        for condition in ["contry=de", "contry?=de"] {
            let job = ["estimate", input, "-l", "SET {id} 1", "--where", condition];
            workspace.run(&job).trouble(&["\"id\", ", "\"country\" (from a folder's name)"]);
        }
    }
}

#[test]
fn all_columns_match_the_replay_on_every_server() {
    let workspace = workspace(&[
        ("a.csv", b"id,name,note\n1,Al,\"x \"\"y\"\"\"\n2,Bo,\n"),
        ("b.tsv", b"name\tid\tnote\n\\N\t3\tz\n"),
        ("c.jsonl", b"{\"id\":1,\"name\":null,\"age\":1.50,\"tags\":[\"a\"]}\n"),
    ]);
    let commands = [
        command(&[&"HSET", &"u:1", &"id", &"1", &"name", &"Al", &"note", &"x \"y\""]),
        command(&[&"HSET", &"u:2", &"id", &"2", &"name", &"Bo", &"note", &""]),
        command(&[&"HSET", &"u:3", &"id", &"3", &"note", &"z"]),
        command(&[&"HSET", &"u:1", &"id", &"1", &"age", &"1.50", &"tags", &"[\"a\"]"]),
    ];
    for server in builds() {
        workspace.run(&build("HSET u:{id} {*}", &["a.csv", "b.tsv", "c.jsonl", "--target", server.target])).success();
        let mut ours = Server::restore(server, &workspace.path("dump.rdb"), &[]);
        assert_same_data(&mut ours, &mut Server::start(server, &[]), &commands);
    }
}

#[test]
fn every_way_of_reading_gives_the_same_dump() {
    const LAYOUT: &str = "RPUSH list:{1|mod:50} {2}";
    let record = |n| if n % 3 == 0 { format!("{n},\"a\n\"\"{n}\"\",\r\nb\"\n") } else { format!("{n},{n}\" disk\r\n") };
    let text: String = (0..40_000).map(record).collect();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(text.as_bytes()).unwrap();
    let gzip = gzip.finish().unwrap();
    let workspace = workspace(&[("in.csv", text.as_bytes()), ("in.gz", &gzip)]);
    assert_eq!(workspace.json(&build(LAYOUT, &["in.csv", "--threads", "1"]))["records"], 40_000);
    let expected = workspace.read("dump.rdb");

    assert!(std::process::Command::new("mkfifo").arg(workspace.path("pipe")).status().unwrap().success());
    let (pipe, contents) = (workspace.path("pipe"), text.clone());
    std::thread::spawn(move || std::fs::write(pipe, contents));
    for input in [&["in.csv"][..], &["in.csv", "--no-mmap"], &["in.gz"], &["-"], &["/dev/stdin"], &["pipe"]] {
        let args = [input, &["--threads", "4", "--memory", "36MiB"]].concat();
        workspace.run_with_stdin(&build(LAYOUT, &args), &gzip).success();
        assert!(workspace.read("dump.rdb") == expected, "{input:?}");
    }
}

#[cfg(feature = "parquet")]
#[test]
fn parquet_comes_from_a_file_or_a_pipe() {
    use parquet::{data_type::Int64Type, file::writer::SerializedFileWriter, schema::parser::parse_message_type};
    let schema = parse_message_type("message m { optional int64 id; }").unwrap();
    let mut writer = SerializedFileWriter::new(Vec::new(), schema.into(), Default::default()).unwrap();
    for (values, levels) in [([1, 2], [1, 1, 0]), ([3, 4], [1, 0, 1])] {
        let mut group = writer.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<Int64Type>().write_batch(&values, Some(&levels), None).unwrap();
        column.close().unwrap();
        group.close().unwrap();
    }
    let file = writer.into_inner().unwrap();
    check(&[("in", &file)], "RPUSH l {id}", &["in", "--max-errors", "2"], &["RPUSH|l|1|2|3|4"]);

    let workspace = Workspace::new();
    let piped = workspace.run_with_stdin(&build("RPUSH l {id}", &["-", "--max-errors", "1"]), &file);
    piped.trouble(&["<stdin>:5: column id is null"]);
    workspace.run_with_stdin(&build("RPUSH l {id}", &["-"]), &file.repeat(2)).trouble(&["joined end to end"]);
    assert!(workspace.names().is_empty());

    workspace
        .run_with_stdin(&build("RPUSH l {id} {1}", &["-", "--max-errors", "2", "--rejects", "bad"]), &file)
        .success();
    assert_eq!(String::from_utf8(workspace.read("bad")).unwrap().matches(r#""record":"\\N""#).count(), 2);
}
