//! `lookup`, and the code that it writes, find records in a real server.

mod support;

use serde_json::json;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use support::{LANGUAGES, Output, Questions, Random, Server, Workspace, newest_build, run_program, shown, shown_row};

const BUCKETS: &str = "HSET {1}{2|unhex|first:3} {2|unhex|skip:3} 1";
const DIGEST: &str = "c4ca4238a0b923820dcc509a6f75849b";

fn layout_flags<'a>(layouts: &[&'a str]) -> Vec<&'a str> {
    layouts.iter().flat_map(|layout| ["-l", layout]).collect()
}

#[test]
fn shows_key_field_slot_and_shard() {
    let work = Workspace::new();
    let text = work.run(&["lookup", "-l", BUCKETS, "--shards", "3", "100001", DIGEST]).success().text();
    assert!(text.starts_with("key     \"100001\\xc4\\xcaB\"\nfield   \"8\\xa0"), "{text}");
    assert!(text.contains("slot    4705\nshard   0\nquery   redis-cli -c --quoted-input HGET '\"100001"), "{text}");

    work.write("job.toml", format!("layouts = ['{BUCKETS}']\nshards = 7\nshard-by = '{{2|unhex|first:2|uint}}'\n"));
    let found = work.json(&["lookup", "--job", "job.toml", "100001", DIGEST]);
    assert_eq!((&found["key_hex"], &found["field_hex"]), (&json!("313030303031c4ca42"), &json!(DIGEST[6..])));
    assert_eq!((&found["slot"], &found["shard"]), (&json!(4705), &json!(0xc4ca % 7)));
}

#[test]
fn named_columns_go_by_name_or_by_first_use() {
    let work = Workspace::new();
    let lookup = |values: &[&str]| work.run(&[&["lookup", "--json", "-l", "HSET {b}:{a} f {c}"], values].concat());
    for values in [&["x=", "-1"][..], &["x=", "-1", "c"], &["a=-1", "b=x="], &["other=1", "c=2", "b=x=", "a=-1"]] {
        assert_eq!(lookup(values).success().json()["key"], "x=:-1", "{values:?}");
    }
    lookup(&["x"]).trouble(&["no value for column a", "b=VALUE a=VALUE"]);
    lookup(&["a=1", "x"]).trouble(&["\"x\" does not name its column"]);
    lookup(&["1", "2", "3", "4"]).trouble(&["4 values"]);
    work.run(&["lookup", "-l", BUCKETS, &format!("100001 {DIGEST}")]).trouble(&["column 2", "of its own"]);
    work.run(&["lookup", "-l", BUCKETS, "100001", "c4zz"]).trouble(&["not hexadecimal"]);
    work.run(&["lookup", "-l", "SETBIT k {1} 1", "007"]).trouble(&["bit offset"]);
    work.run(&["lookup", "1"]).trouble(&["no layout"]);
}

#[test]
fn the_query_can_be_pasted_into_a_shell_whatever_the_bytes() {
    let layouts = [
        ("SET s{1}{2|unhex} found", "found"),
        ("HSET h{1} {2|unhex} found", "found"),
        ("HSET m{1} {2|unhex} a \"\" b", "a\nb"),
        ("SADD t{1} {2|unhex}", "1"),
        ("ZADD z{1} 2.5 {2|unhex}", "2.5"),
        ("RPUSH l{1} found", "found"),
        ("INCRBY i{1} 7", "7"),
        ("HINCRBY j{1} {2|unhex} 7", "7"),
        ("ZINCRBY k{1} 7 {2|unhex}", "7"),
        ("LPUSH n{1} found", "found"),
        ("PFADD p{1} {2}", "1"),
        ("XADD x{1} 5-* a b", "5-0\na\nb"),
        ("GEOADD g{1} 13.55 52 {2|unhex}", "13.5"),
        ("EXPIRE g{1} 100999", "100"),
        ("SETBIT b{1} {2|unhex|first:2|uint} 1", "1"),
    ];
    let flags = layout_flags(&layouts.map(|(layout, _)| layout));
    let text = b"it's\"$(>x)\"`>y`\\x41!!\x1b[2J\xff;*";
    let every_byte: String = (0..=255).map(|byte| format!("{byte:02x}")).collect();
    let work = Workspace::new();
    work.write("in.txt", [text, &b"\t"[..], every_byte.as_bytes(), b"\n"].concat());
    let input = ["build", "in.txt", "--input-format=text", "--delimiter=\t", "--encoding=binary", "-o", "dump.rdb"];
    work.run(&[&input[..], &flags].concat()).success();
    let server = Server::restore(newest_build(), &work.path("dump.rdb"), &[]);

    let mut lookup = work.command(&[&["lookup", "--json"], &flags[..]].concat());
    let found = Output::from(lookup.arg(std::ffi::OsStr::from_bytes(text)).arg(&every_byte).output().unwrap());
    let queries = found.success().json()["queries"].clone();
    for (index, (layout, expected)) in layouts.iter().enumerate() {
        let cli = format!("{} -p {}", server.build.bin.join("redis-cli").display(), server.port);
        let line = queries[index]["command"].as_str().unwrap().replacen("redis-cli", &cli, 1);
        let reply = Output::from(Command::new("sh").args(["-c", &line]).current_dir(work.dir()).output().unwrap());
        let reply = reply.success().text();
        let is_rough = layout.starts_with("GEOADD") || layout.starts_with("EXPIRE");
        assert_eq!(if is_rough { &reply[..expected.len()] } else { reply.trim_end() }, *expected, "{layout}");
    }
    assert_eq!(work.names(), ["dump.rdb", "in.txt"]);
}

/// Every filter, with text that would end a string or a comment in one of the languages.
const EVERY_FILTER: &str = r#"HSET "\\u000a*/\"\x00\xff\n</script>${{x}}{te\u000axt|lower|first:3}{te\u000axt|upper|last:4}:{n|canonical|div:3}" "{n|mod:18446744073709551557}:{n|pack:8|uint}:{n|mod:65536|pack:2}{class|uuid|base64}{te.u000axt|width:32|unhex|skip:1|drop:1|hex}{te.u000axt|unhex:any|crc32}{te\u000axt|md5}{te\u000axt|sha1}{te\u000axt|sha256}" {value}"#;

/// Runs generated code, which checks its test vectors.
fn run_code(work: &Workspace, (_, file, program): (&str, &str, &[&str]), code: &str) -> Output {
    work.write(file, code);
    run_program(work, &[program, &[file]].concat())
}

#[test]
fn generated_code_finds_every_record_and_refuses_what_the_layout_refuses() {
    let mut random = Random::new(7);
    let mut records: Vec<[String; 4]> = Vec::new();
    for index in 0..200 {
        let number = [0, u64::MAX, 1 << 63, (1 << 53) + 1].get(index).copied().unwrap_or(random.next() >> (index % 64));
        let digits = format!("{:016x}{:016X}", random.next(), random.next());
        let dashed = [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]).join("-");
        let text = format!("{}{}İz", random.pick(&["É", "Aß", "世", "😀Q"]), random.word(3));
        records.push([text, number.to_string(), if index % 2 == 0 { dashed } else { digits.clone() }, digits]);
    }
    let lines = |records: &[[String; 4]]| -> String {
        records.iter().enumerate().map(|(index, record)| format!("{}\t{index}\n", record.join("\t"))).collect()
    };
    let work = Workspace::new();
    work.write("in.tsv", format!("te\\u000axt\tn\tclass\tte.u000axt\tvalue\n{}", lines(&records)));
    work.run(&["build", "in.tsv", "-l", EVERY_FILTER, "-o", "dump.rdb"]).success();
    let server = Server::restore(newest_build(), &work.path("dump.rdb"), &[]);

    let mut questions = Questions::default();
    for (index, record) in records.iter().enumerate() {
        questions.ask(server.port, "locate", "HGET", record, shown(index.to_string()));
        questions.call("shard", &record[1..2], record[1].parse::<u64>().unwrap() % 5);
    }
    let (not_hex, spaced) = (DIGEST.replace('c', "g"), DIGEST.replace("c4", "  "));
    let numbers = ["007", "+7", "-7", "1_0", " 7", "0x10", "٣", "18446744073709551616", ""].map(|text| (1, text));
    let others = [(0, "ab"), (2, &DIGEST[2..]), (2, &not_hex), (3, &DIGEST[2..]), (3, &not_hex), (3, &spaced)];
    for (column, text) in numbers.into_iter().chain(others) {
        let mut record = records[0].clone();
        record[column] = text.into();
        questions.call("locate", &record, "refused");
    }
    questions.check(&work, &["-l", EVERY_FILTER, "--shards=5", "--shard-by={n}"]);
    for language in LANGUAGES {
        let code = String::from_utf8(work.read(language.1)).unwrap();
        let failed = run_code(&work, language, &code.replace(", 3)", ", 2)"));
        assert!(failed.status != Some(0) && failed.stdout.is_empty(), "{}", language.0);
    }
}

#[test]
fn generated_code_has_only_the_helpers_that_it_needs() {
    let work = Workspace::new();
    let filters = "lower upper first:2 last:2 skip:2 drop:2 width:5 unhex hex base64 uuid md5 sha1 sha256 crc32 \
                   canonical div:7 mod:7 uint pack:3 trim integer int epoch epoch_ms json f32 default:a split:;";
    let keys = filters.split(' ').map(|filter| format!("SET {{1|{filter}}} {{2|sha256}}"));
    // Text that looks like the use of a package or a helper must not bring it in.
    let others =
        ["SET 'time. sha256( \" \\ ' 1", "SETBIT k {1} 1", "SADD k {1} {2}", "ZADD k 1 {1}", "ZADD k 1 {1} 1 {2}"];
    let more = ["INCR k", "RPUSH k {1}", "HSET k {*}", "HSET k a {1} b {2}", "SET k {1|frame}", "XADD k 1-* {*}"];
    let buckets = ["APPEND {1|mod:7} {1|pack:3}", "APPEND {1|mod:7} {1|pack:3}{2|width:1}"];
    let (mut classes, mut packages) = (Vec::new(), Vec::new());
    for (index, layout) in keys.chain(others.into_iter().chain(more).chain(buckets).map(String::from)).enumerate() {
        for language in LANGUAGES {
            let code = work.run(&["lookup", "-l", &layout, "--code", language.0]).success().text();
            assert_eq!(code.contains("sha256(value") || code.contains("sha256(byte"), layout.contains("{1|sha256}"));
            match language.0 {
                "java" => {
                    classes.push(format!("p{index}/Layout.java"));
                    work.write(&classes[index], format!("package p{index};\n{code}"));
                }
                "go" => {
                    packages.push(format!("./g{index}"));
                    work.write(&format!("g{index}/layout.go"), code.replace("\npackage main", "\npackage layout"));
                }
                _ => assert_eq!(run_code(&work, language, &code).success().text(), "ok\n", "{layout}"),
            }
        }
    }
    work.write("go.mod", "module layouts\n\ngo 1.18\n");
    for (program, files) in [(&["javac"][..], classes), (&["go", "build"], packages)] {
        run_program(&work, &[program, &files.iter().map(String::as_str).collect::<Vec<_>>()].concat()).success();
    }
}

#[test]
fn generated_code_covers_several_layouts_and_a_given_record() {
    let work = Workspace::new();
    let flags = layout_flags(&["HSET u:{id} {*}", "RPUSH all {id}", "SETBIT seen {id} 1", "SADD s {id} {mail|lower}"]);
    for language in LANGUAGES {
        let args = [&["lookup", "--code", language.0, "id=4711", "mail=A@b"], &flags[..]].concat();
        let code = work.run(&args).success().text();
        assert!(code.contains("ocate4(") && code.contains("\"73 34373131 614062\""), "{code}");
        assert_eq!(run_code(&work, language, &code).success().text(), "ok\n");
    }
    work.run(&["lookup", "-l", "SET {1|skip:5000} 1", "--code", "java"]).trouble(&["one real record"]);
}

/// The filters that tidy a cell, with a default that would end a string or a comment.
const TIDYING: &str = r"HSET {text|trim|json}{text|trim|last:1|int}{text|trim|hex|default:\x22*/\x5cu000a} {n?|integer}:{time|epoch|default:never}:{time|trim|epoch_ms|default:}{list|f32} {value}";

#[test]
fn generated_code_tidies_cells_as_a_build_does() {
    let texts = ["\u{a0}a\"\\\u{1}\u{7f}\u{2003}b\u{3000} ", "\u{200b}é\u{feff}", "\u{1f}x\u{1f}\u{2009}", "/\u{8}😀"];
    let times = ["", "0001-01-01", "9999-12-31 23:59:60 UTC", "1969-12-31t23:59:59,9999z", "20280229T2359-0330"];
    let times = [&times[..], &["2031-03-19T08+01", "2031-03-19T08:00:00.5-08:00[America/Los_Angeles]"]].concat();
    let lists = ["[]", " [ 1 , -0, 0.1 ] ", "[3.4e38,1e-50,16777217]"];
    let records: Vec<_> =
        (0..28).map(|n| [texts[n % 4].into(), (5 * n).to_string(), times[n % 7].into(), lists[n % 3].into()]).collect();
    let lines = |records: &[[String; 4]]| -> String {
        records.iter().enumerate().map(|(index, record)| format!("{}\t{index}\n", record.join("\t"))).collect()
    };
    let work = Workspace::new();
    work.write("in.tsv", format!("text\tn\ttime\tlist\tvalue\n{}", lines(&records)));
    work.run(&["build", "in.tsv", "--dialect=tsv", "--header", "-l", TIDYING, "-o", "dump.rdb"]).success();
    let server = Server::restore(newest_build(), &work.path("dump.rdb"), &[]);

    let mut questions = Questions::default();
    (0..)
        .zip(&records)
        .for_each(|(n, record)| questions.ask(server.port, "locate", "HGET", record, shown(format!("{n}"))));
    let dates = ["2031-02-30", "2031-13-01", "2031-03-19T24:00", "19/03/2031", "1931644800"].map(|text| (2, text));
    let others = [(0, " \u{a0}"), (1, "1.5"), (1, "1e3"), (1, ""), (3, "[1,null]"), (3, "[1e39]"), (3, "1")];
    for (column, text) in dates.into_iter().chain(others) {
        let mut record = records[0].clone();
        record[column] = text.into();
        questions.call("locate", &record, "refused");
    }
    questions.check(&work, &["-l", TIDYING]);
}

#[test]
fn optional_cells_and_lists_are_looked_up_one_at_a_time() {
    let work = Workspace::new();
    let flags =
        layout_flags(&["SADD s {id} {brand?|trim}", "SADD b:{brand?} {id}", "SADD t:{tags|lower|split:;} {id}"]);
    let places = |values: &[&str]| {
        let found = work.json(&[&["lookup"], &flags[..], values].concat());
        let place = |query: &serde_json::Value| ["key", "field"].map(|name| query[name].as_str().unwrap()).join(" ");
        found["queries"].as_array().unwrap().iter().map(place).collect::<Vec<_>>()
    };
    assert_eq!(places(&["id=1", "brand=x", "tags=A"]), ["s 1", "s x", "b:x 1", "t:a 1"]);
    assert_eq!(places(&["id=1", "brand= ", "tags=A"]), ["s 1", "b:  1", "t:a 1"]);
    assert_eq!(places(&["id=1", "tags=A"]), ["s 1", "t:a 1"]);
    assert_eq!(work.json(&["lookup", "-l", "SET {1|json} 1", "a"])["key_hex"], "226122");

    work.run(&["lookup", "-l", "SET {1?} 1", ""]).trouble(&["writes anything"]);
    work.run(&["lookup", "-l", "SET {1|json} 1", "17"]).trouble(&["if it is typed"]);
    work.run(&["lookup", "-l", "SADD k {*|json}", "--code", "java"]).trouble(&["{*|json}"]);
    work.run(&["lookup", "-l", "SADD {1} {1[]}", "--code", "java"]).trouble(&["whole and by element"]);
}

#[test]
fn a_name_matches_in_any_case_and_picks_its_source() {
    let work = Workspace::new();
    assert_eq!(work.json(&["lookup", "-l", "SET user:{id} {name}", "ID=5=6"])["key"], "user:5=6");
    assert_eq!(work.json(&["lookup", "-l", "SET {a}:{A} 1", "a=1", "A=2"])["key"], "1:2");
    let source = |column| format!("[[source]]\ninputs = ['in.csv']\nlayouts = ['HSET user:{{{column}}} f 1']\n");
    work.write("job.toml", source("user") + &source("id"));
    for value in ["id=5", "Id=5"] {
        let found = work.json(&["lookup", "--job", "job.toml", value]);
        assert_eq!((&found["key"], found["queries"].as_array().unwrap().len()), (&json!("user:5"), 1));
    }
}

#[test]
fn a_whole_list_is_refused_in_place_of_an_element() {
    let (work, layout) = (Workspace::new(), "SADD tag:{tags|split:;} {sku}");
    work.run(&["lookup", "-l", layout, "tags=a;b", "sku=X"]).trouble(&["splits at \";\"", "one element"]);
    let mut questions = Questions::default();
    questions.call("locate", &["a;b", "X"], "refused");
    questions.call("locate", &["a", "X"], format!("[{},{}]", shown("tag:a"), shown("X")));
    questions.check(&work, &["-l", layout]);
}

#[test]
fn generated_code_agrees_with_a_build_on_what_is_refused() {
    let filters = "canonical mod:7 pack:1 uuid unhex:any uint int integer trim|first:1 json epoch_ms f32";
    let mut layouts: Vec<_> = filters.split(' ').map(|filter| format!("SET k{{1|{filter}}} 1")).collect();
    layouts.extend(["SETBIT b {1} 1", "SET {1} 1", "SET {1|last:1} {1|width:3}"].map(String::from));
    let values = "0 7 007 255 256 -1 +1 1. 1.00 .0 -0 1e3 4294967295 4294967296 18446744073709551616 7\n ٣ aB a_ \u{a0} \
        123e4567-e89b-12d3-a456-426614174000 123e4567-e89b-12d3-a456_426614174000 123e4567e89b12d3a45642661417400_ \
        2031-03-19 20310319 2031-0319 203103-19 2031-02-29 2031-00-10 2031-03-00 2031-03-19T 2031-03-19T08 2031-03-19Z \
        2031-03-19T0800:00 2031-03-19T08:0000 20310319T08:00 2031-03-19T080000 2031-03-19T08:60 2031-03-19T08:00:61 \
        2031-03-19T08:00.5 2031-03-19T08:00:00.1234567890 2031-03-19T08:00+25:59 2031-03-19T08:00+26:00 \
        2031-03-19T08:00+01:60 2031-03-19T08:00+0100:00 2031-03-19T08:00-01:02:03 2031-03-19T08:00[Europe/Paris] \
        2031-03-19[UTC] 2031-03-19T08:00Z[UTC] 2031-03-19\n [] [1,] [,1] [1,,2] [01] [1.] [.5] [+1] [1e] [-] [[1]] [1]] [1e38]";
    let long = "x".repeat(65537);
    let mut questions = Questions::default();
    // Each has a column of its own, so that none is held to another's filters.
    let numbered: Vec<_> = (1..).zip(&layouts).map(|(n, layout)| layout.replace("{1", &format!("{{c{n}"))).collect();
    for (number, layout) in (1..).zip(&layouts) {
        let job = rdbforge::Job {
            layouts: vec![layout.clone()],
            dialect: Some(rdbforge::Dialect::Tsv),
            ..Default::default()
        };
        for value in values.split(' ').chain([&long[..], &long[1..]].into_iter().filter(|_| layout == "SET {1} 1")) {
            let expected = rdbforge::lookup::lookup(&job, &[value]).map_or("refused".into(), |found| {
                let words = [&found.queries[0].key].into_iter().chain(&found.queries[0].fields);
                format!("[{}]", words.map(shown).collect::<Vec<_>>().join(","))
            });
            questions.call(&format!("locate{number}"), &[value], expected);
        }
    }
    questions.call(&format!("locate{}", layouts.len()), &["ab"], "refused");
    questions.check(&Workspace::new(), &layout_flags(&numbered.iter().map(String::as_str).collect::<Vec<_>>()));
}

#[test]
fn a_digest_has_the_width_of_the_first_good_record() {
    let (work, sha1) = (Workspace::new(), "356a192b7913b04c54574d18c28d46e6395428ab");
    let layout = "SADD {1|unhex|first:2} {1|unhex|skip:2}";
    work.write("in.txt", format!("none\n{sha1}\n"));
    work.write("job.toml", format!("inputs = ['in.txt']\nlayouts = ['{layout}']\nmax-errors = 1\nheader = false\n"));
    work.run(&["lookup", "--job", "job.toml", sha1]).success();
    work.run(&["lookup", "--job", "job.toml", DIGEST]).trouble(&["is not 40 bytes long"]);
    let mut questions = Questions::default();
    questions.call("locate", &[sha1], format!("[x356a,x{}]", &sha1[4..]));
    questions.call("locate", &[DIGEST], "refused");
    questions.check(&work, &["--job", "job.toml"]);

    std::fs::remove_file(work.path("in.txt")).unwrap();
    let given = work.run(&["lookup", "--job", "job.toml", "--code", "go", sha1]).success();
    assert!(given.text().contains("_width(_column(col1), 40)") && given.stderr.is_empty());
    work.run(&["lookup", "--job", "job.toml", "--code", "go"]).exits(0, &["of any length", "in.txt", "width:N"]);
    for varying in ["SADD k {1|unhex:any}", "SADD k {1?|unhex}", "SADD k {1|md5|unhex}"] {
        assert_eq!(work.run(&["lookup", "-l", varying, "--code", "go"]).success().stderr, "");
    }
}

#[test]
fn each_kind_of_reply_becomes_its_answer() {
    let row = |cells: &[(&str, &str)]| shown_row(cells.iter().map(|(name, value)| (*name, value.as_bytes())));
    let whole = row(&[("id", "7"), ("name", "Zoë"), ("__proto__", "")]);
    let cases = [
        ("SET a:{id} yes", "GET", "true".into(), "false"),
        ("SET b:{id} {name}", "GET", shown("Zoë"), "none"),
        ("SET c:{id} {__proto__}", "GET", shown(""), "none"),
        ("HSET d {id} 0", "HGET", "true".into(), "false"),
        ("SADD e {id}", "SISMEMBER", "true".into(), "false"),
        ("SADD f {id} x{id}", "SMISMEMBER", "[true,true]".into(), "[false,false]"),
        ("SETBIT g {id} 1", "GETBIT", "true".into(), "false"),
        ("ZADD h inf {id}", "ZSCORE", "inf".into(), "none"),
        ("ZADD i 2.5 {id} -0.5 x{id}", "ZMSCORE", "[2.5,-0.5]".into(), "[none,none]"),
        ("INCRBY j:{id} -9007199254740993", "GET", "-9007199254740993".into(), "none"),
        ("PFADD k:{id} {name}", "PFCOUNT", "1".into(), "0"),
        ("RPUSH l:{id} {name} {id}", "LRANGE 0 -1", format!("[{},{}]", shown("Zoë"), shown("7")), "[]"),
        ("HSET m:{id} {*}", "HGETALL", whole.clone(), "none"),
        ("HSET n:{id} {*|except:id}", "HGETALL", whole.clone(), "none"),
        ("HSET o:{id} a {name} b {__proto__} c {gone?}", "HMGET", whole.clone(), "none"),
        ("SET p:{id} {name|frame}{gone|unhex|frame}{__proto__|frame}", "GET", whole, "none"),
        ("SET q:{id} {name|upper|frame}{__proto__?|frame}", "GET", row(&[("id", "7"), ("name", "ZOë")]), "none"),
        ("HSET r {id}:a 1 {id}:b 2", "HMGET", format!("[{},{}]", shown("1"), shown("2")), "[none,none]"),
    ];
    let flags = layout_flags(&cases.each_ref().map(|case| case.0));
    let work = Workspace::new();
    work.write("in.jsonl", r#"{"id": 7, "name": "Zoë", "__proto__": "", "gone": null}"#);
    work.run(&[&["build", "in.jsonl", "-o", "dump.rdb"], &flags[..]].concat()).success();
    let mut server = Server::restore(newest_build(), &work.path("dump.rdb"), &[]);

    let mut questions = Questions::default();
    for (number, (_, command, found, missing)) in (1..).zip(&cases) {
        questions.ask(server.port, &format!("locate{number}"), command, &["7"], found);
        questions.ask(server.port, &format!("locate{number}"), command, &["8"], missing);
    }
    for (id, damaged) in
        [("1", &b"\x01a\x40"[..]), ("2", b"\x01a\x40\x00\x00"), ("3", b"\xbf\xff\xff\xff\xff"), ("4", b"")]
    {
        server.query::<()>(("SET", format!("p:{id}"), damaged));
        questions.ask(server.port, "locate16", "GET", &[id], "misfit");
    }
    questions.ask(server.port, "locate2", "MGET", &["7"], "misfit");
    questions.check(&work, &flags);
}

#[test]
fn a_bucket_is_searched_at_entry_boundaries_and_the_last_entry_wins() {
    // With two letters, nearly every id also occurs across the entries, and inside their values.
    let word = |bits: usize, len: usize| (0..len).map(|at| ["a", "b"][bits >> at & 1]).collect::<String>();
    let mut random = Random::new(3);
    let records: Vec<_> = (0..60).map(|_| (word(random.below(64), 6), word(random.below(128), 7))).collect();
    let flags = layout_flags(&[
        "APPEND v:{1|first:1} {1|width:6|skip:1}{2|width:7}",
        "APPEND m:{1|first:1} {1|width:6|skip:1}",
        "APPEND h:{1|unhex|first:1} {1|unhex|skip:1}{2|first:1}",
    ]);
    let work = Workspace::new();
    work.write("in.txt", records.iter().map(|(id, value)| format!("{id} {value}\n")).collect::<String>());
    work.run(&[&["build", "in.txt", "--no-header", "-o", "dump.rdb"], &flags[..]].concat()).success();
    let mut server = Server::restore(newest_build(), &work.path("dump.rdb"), &[]);

    let mut questions = Questions::default();
    for id in (0..64).map(|bits| word(bits, 6)) {
        let last = records.iter().rfind(|(stored, _)| *stored == id).map(|(_, value)| value);
        questions.ask(server.port, "locate1", "GET", &[&id], last.map_or("none".into(), shown));
        questions.ask(server.port, "locate2", "GET", &[&id], last.is_some());
        questions.ask(server.port, "locate3", "GET", &[&id], last.map_or("none".into(), |value| shown(&value[..1])));
    }
    questions.ask(server.port, "locate2", "GET", &["cccccc"], false);
    server.query::<()>(("SET", "m:d", "ddddddd"));
    questions.ask(server.port, "locate2", "GET", &["dddddd"], "misfit");
    questions.call("locate2", &["aaaaa"], "refused");
    questions.check(&work, &[&flags[..], &["aaaaaa"]].concat());

    let found = work.json(&["lookup", flags[0], flags[1], "abbbba"]);
    assert_eq!((&found["entry_hex"], &found["entry_width"]), (&json!("6262626261"), &json!(12)));
}
