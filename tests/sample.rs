//! `sample --columns`.

mod support;

use std::collections::BTreeSet;
use support::Workspace;

const USERS: &str = "id=seq,mail=email,name=text:5-20,token=hex:32,age=int:18-90";

fn sample(columns: &str, records: &str, seed: &str) -> String {
    Workspace::new().run(&["sample", "--columns", columns, "--records", records, "--seed", seed]).success().text()
}

/// The different cells of a sample with one column.
fn cells(kind: &str) -> BTreeSet<String> {
    let text = sample(&format!("a={kind}"), "2000", "0");
    assert_eq!((text.lines().next(), text.lines().count()), (Some("a"), 2001));
    text.lines().skip(1).map(String::from).collect()
}

#[test]
fn each_kind_fills_its_range_and_stays_in_it() {
    let listed = |kind| Vec::from_iter(cells(kind)).join(" ");
    assert_eq!(listed("int:-2-1"), "-1 -2 0 1");
    assert_eq!(listed("decimal:-0.02-0.01"), "-0.01 -0.02 0.00 0.01");
    assert_eq!(listed("decimal:9.9-10"), "10.0 9.9");
    assert_eq!(listed("choice:free|pro plus|"), "\"\" free pro plus");
    assert_eq!(listed("hex:1"), "0 1 2 3 4 5 6 7 8 9 a b c d e f");
    assert_eq!(cells("seq:-5"), (-5..1995).map(|n: i32| n.to_string()).collect());
    assert_eq!(cells("text:1").len(), 26);
    for (kind, lengths) in [("text:9-20", 9..=20), ("email", 24..=35), ("uuid", 36..=36), ("hex:33", 33..=33)] {
        let cells = cells(kind);
        assert_eq!(cells.len(), 2000, "{kind}");
        assert_eq!(BTreeSet::from_iter(cells.iter().map(String::len)), lengths.collect(), "{kind}");
    }
    assert!(cells("uuid").iter().all(|uuid| uuid.split('-').map(str::len).eq([8, 4, 4, 4, 12])));
    assert!(cells("time").iter().all(|time| time.starts_with("2030-") && time.parse::<rdbforge::Moment>().is_ok()));
    assert_eq!(cells("int:-9223372036854775808-9223372036854775807").len(), 2000);
}

#[test]
fn a_cell_depends_on_its_seed_record_and_column_alone() {
    let long = sample(USERS, "12000", "7");
    assert!(long.starts_with(&sample(USERS, "6000", "7")));
    let tokens: Vec<_> = long.lines().map(|line| line.split(',').nth(3).unwrap()).collect();
    assert!(sample("token=hex:32", "12000", "7").lines().eq(tokens.iter().copied()));
    assert_eq!(sample("token=hex:32", "50", "8").lines().filter(|line| tokens.contains(line)).count(), 1);
    assert!(sample("a=hex:16,b=hex:16", "50", "0").lines().skip(1).all(|line| line[..16] != line[17..]));
}

#[test]
fn a_piped_sample_projects_to_what_the_whole_needs() {
    let work = Workspace::new();
    for (columns, layout) in [(USERS, "HSET user:{id} {*}"), ("mail=email", "SET {mail} 1")] {
        let used = |records, more: &[&str]| {
            let job = [&["estimate", "-", "-l", layout, "--target", "redis-7.4", "--json"], more].concat();
            let report = work.run_with_stdin(&job, sample(columns, records, "0").as_bytes()).success().json();
            report["memory"]["redis-7.4"]["used_bytes"].as_f64().unwrap()
        };
        let (projected, whole) = (used("4000", &["--project", "40000"]), used("40000", &[]));
        assert!((projected / whole - 1.0).abs() < 0.02, "{layout}: {projected} against {whole}");
    }
}

#[test]
fn a_wrong_column_is_named_with_what_it_needs() {
    let work = Workspace::new();
    for (columns, expected) in [
        ("id", &["\"id\" is not NAME=KIND"][..]),
        ("a=choice:x,y", &["\"y\" is not NAME=KIND", "free|pro"]),
        ("a=seq,a=uuid", &["\"a=uuid\" has the name of an earlier one"]),
        ("a=string", &["\"a=string\" is of no known kind", "text:5-20"]),
        ("a=int:90-18", &["the smaller first"]),
        ("a=int:1.5-2", &["whole numbers"]),
        ("a=decimal:0-9", &["0.00-99.99"]),
        ("a=text", &["needs a length"]),
        ("a=hex:99999999999", &["needs a length of up to"]),
        ("a=email:5", &["takes nothing after email"]),
        ("a=choice:\"", &["double quote"]),
    ] {
        assert_eq!(work.run(&["sample", "--columns", columns, "--records", "1"]).trouble(expected).text(), "");
    }
    work.run(&["sample", "md5", "--columns", "a=seq", "--records", "1"]).trouble(&["cannot be used with"]);
}
