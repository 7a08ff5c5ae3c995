//! Dialects that are named, the options that change them, and seeded random tables in each.

use super::{check, read, setting};
use crate::{Control, Job, Table};
use std::time::Instant;
use xxhash_rust::xxh3::xxh3_64_with_seed;

#[test]
fn escapes_and_nulls() {
    check(&[
        ("1\t\\101\\x41\\q\\v\\\\N\n2\t\\N\n\\.\n", "2", "dialect:=postgres", &["AAq\x0b\\N", "<Null>"]),
        ("1\t\\303\n2\t\\303\\251\n", "2", "dialect:=postgres", &["!1: not valid UTF-8", "é"]),
        ("a\n\nb\n", "1", "dialect:=postgres", &["a", "", "b"]),
        ("1\ta\\\nb\\\tc\\0\\Z\r\n2\n", "2", "dialect:=mysql", &["a\nb\tc\0\x1a\r", "!3: missing"]),
        ("1\tNULL\n", "2", "dialect:=mysql no-header", &["NULL"]),
        ("id\tv\n1\tNULL\n", "*", "dialect:=mysql", &["id=1"]),
        ("1,\"a\\\"b,\\\\\",\\N\n", "*", "dialect:=mysql d=, quote:=\" no-header", &["1=1|2=a\"b,\\"]),
        ("1\t\\'\\a\\0\\x41\n", "2", "dialect:=clickhouse", &["'\x07\0A"]),
        ("1|a\\|b\\\r\\\n\\\\n|\n", "2,3", "dialect:=redshift", &["a|b\r\n\\n|"]),
        ("\"1\"|\"a\\\"\\'\\|\"\n", "2", "dialect:=redshift quote:=\"", &["a\"'|"]),
        ("1,\"\",,C:\\\\x,\"a\\\\\\\"\\n\"\n", "*", "dialect:=spark no-header", &["1=1|2=|4=C:\\\\x|5=a\\\"\\n"]),
        ("1\x01\"a\\t\x01\\N\n", "*", "dialect:=hive no-header", &["1=1|2=\"a\\t"]),
        ("1\t\\N\t\"a\"\n", "2,3", "dialect:=tsv", &["\\N|\"a\""]),
        (" a, b \n\nc\n", "1", "dialect:=lines", &[" a, b ", "c"]),
        ("a 1 x\nb 2\nc\n", "2", "dialect:=words", &["1", "2", "!3: missing"]),
    ]);
}

#[test]
fn options_override_parts() {
    check(&[
        ("1,'a,''b'\n2,\"c\n", "2", "quote:='", &["a,'b", "\"c"]),
        ("1 'a b'\n2  ''\n", "2", "quote:='", &["a b", ""]),
        ("a,b,c\nNA,\"NA\",-\n", "*", "null:=[\"NA\",\"-\"]", &["b=NA"]),
        ("1\t\\N\tNA\n", "*", "dialect:=tsv null:=NA no-header", &["1=1|2=\\N"]),
        ("1\t\\N\tNA\n", "*", "null:=NA no-header", &["1=1"]),
        ("1\t\\N\n", "2", "no-null:=true", &["\\N"]),
        ("#a \"\nx,y\n#,\"\n1,\"a\n#b\"\n2\n", "x,y", "comment:=#", &["1|a\n#b", "!6: missing"]),
        ("\"junk\r\n\r\nx,y\r\n1\r\n", "y", "skip-rows:=2", &["!4: missing"]),
        ("a\n", "1", "skip-rows:=5", &[]),
        ("a;b\n", "1", "d=; quote:=;", &["? cannot be two of"]),
        ("a\n", "1", "quote:=é", &["? one visible ASCII character"]),
        ("a\n", "1", "null:=a no-null:=true", &["? contradict"]),
        ("{\"a\":1}\n", "a", "null:=x", &["? --null applies only to text and CSV"]),
        ("{\"a\":1}\n", "a", "no-header", &["? --no-header applies only to text and CSV"]),
        ("id,v\n1,a\n", "id", "dialect:=postgres", &["? --dialect csv --null ''"]),
        ("1,a\n", "2", "dialect:=postgres", &["!1: --dialect csv --null ''"]),
        ("{\"a\":1}\n", "1", "dialect:=lines", &["{\"a\":1}"]),
    ]);
    let long_preamble = "#comment\n".repeat(20_000) + "x,y\n1,2\n3\n";
    check(&[(long_preamble, "x,y", "comment:=#", &["1|2", "!20003: missing"])]);
}

#[test]
fn the_rest_of_a_line() {
    check(&[
        ("1 John  Smith \n2 Ann\n3\n", "1,2..", "", &["1|John  Smith", "2|Ann", "!3: missing"]),
        ("1 Smith, John\n2 Lee, Ann\n", "1,2..", "", &["1|Smith, John", "2|Lee, Ann"]),
        ("1 say \"a b\"\n2 say \"c d\"\n", "2..,2", "", &["say \"a b\"|say", "say \"c d\"|say"]),
        ("1,\"a\"\n2,\"b\",c\n", "2..", "", &["a", "\"b\",c"]),
    ]);
}

#[test]
fn a_dialect_and_a_header_flag_pass_over_nothing() {
    let rows = ["id|v", "|", "(1 row)|", "Total|", "v|id", "NULL|\\N", "# a|b"];
    check(&[("id,v\nid,v\n,\n(1 row),\nTotal,\nv,id\nNULL,\\N\n# a,b\n", "1,2", "dialect:=csv header", &rows)]);
}

/// A stream of numbers from a seed.
struct Random(u64, u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.1 += 1;
        xxh3_64_with_seed(&self.1.to_le_bytes(), self.0) as usize % limit
    }

    fn text(&mut self, pieces: &[&str], most: usize) -> String {
        (0..self.below(most + 1)).map(|_| pieces[self.below(pieces.len())]).collect()
    }
}

const DIALECTS: [&str; 10] =
    ["csv", "tsv", "words", "lines", "postgres", "mysql", "clickhouse", "redshift", "spark", "hive"];
const PIECES: &[&str] = &[
    "a",
    "n",
    "17",
    "plain text",
    "é",
    ",",
    ";",
    "|",
    "\t",
    " ",
    "\x01",
    "\"",
    "'",
    "\n",
    "\r",
    "\r\n",
    "\\",
    "\\N",
    "NULL",
    "#",
];

/// The delimiter of `dialect`, and `value` as its producer writes it; `None` if it cannot.
fn written(dialect: &str, value: Option<&str>) -> Option<(&'static str, String)> {
    let replace = |pairs: &[(&str, &str)]| {
        value.map(|value| pairs.iter().fold(value.replace('\\', r"\\"), |text, (from, to)| text.replace(from, to)))
    };
    let without = |bytes: &str| value.filter(|value| !value.contains(|it| bytes.contains(it))).map(str::to_owned);
    let null = || r"\N".to_owned();
    Some(match dialect {
        "csv" => (",", without(",\"\r\n").or(value.map(|value| format!("\"{}\"", value.replace('"', "\"\""))))?),
        "tsv" => ("\t", without("\t\r\n")?),
        "words" => (" ", without(" \t\r\n").filter(|word| !word.is_empty())?),
        "lines" => ("", without("\r\n").filter(|line| !line.is_empty())?),
        "postgres" => ("\t", replace(&[("\t", r"\t"), ("\n", r"\n"), ("\r", r"\r")]).unwrap_or_else(null)),
        "mysql" => ("\t", replace(&[("\t", "\\\t"), ("\n", "\\\n")]).unwrap_or_else(null)),
        "clickhouse" => {
            ("\t", replace(&[("\t", r"\t"), ("\n", r"\n"), ("\r", r"\r"), ("'", r"\'")]).unwrap_or_else(null))
        }
        "redshift" => ("|", replace(&[("|", r"\|"), ("\n", "\\\n"), ("\r", "\\\r")])?),
        "spark" => {
            let quoted = replace(&[("\"", "\\\"")]).map(|text| format!("\"{text}\""));
            (",", without(",\"\r\n").filter(|text| !text.is_empty()).or(quoted).unwrap_or_default())
        }
        _ => ("\x01", if value.is_none() { null() } else { without("\x01\r\n").filter(|text| *text != null())? }),
    })
}

/// [`read`] requires the same rows from chunks of every size, each parsed without regard to the others.
fn table_reads_back(seed: u64) {
    let (mut random, dialect) = (Random(seed, 0), DIALECTS[seed as usize % DIALECTS.len()]);
    let width = if dialect == "lines" { 1 } else { 2 + random.below(4) };
    let (mut text, mut expected) = (String::new(), Vec::new());
    for _ in 0..=random.below(60) {
        let (mut cells, mut fields, mut delimiter) = (Vec::new(), Vec::new(), "");
        while cells.len() < width {
            let value = (random.below(8) > 0).then(|| random.text(PIECES, 4));
            if let Some((between, cell)) = written(dialect, value.as_deref()) {
                delimiter = between;
                cells.push(cell);
                fields.extend(value.map(|value| format!("{}={value}", cells.len())));
            }
        }
        text += &(cells.join(delimiter) + "\n");
        expected.push(fields.join("|"));
    }
    assert_eq!(read(&text, "*", &format!("dialect:={dialect} no-header e=binary")), expected, "seed {seed}: {text:?}");
}

/// The same through a whole job, whose threads each take small chunks. A [`Table`] gives the expected dump.
#[test]
fn random_tables_read_back_on_several_threads() {
    let folder = tempfile::tempdir().unwrap();
    for (seed, dialect) in (0..).zip(DIALECTS) {
        let (mut random, width) = (Random(seed, 0), if dialect == "lines" { 1 } else { 2 });
        let (mut text, mut rows) = (String::new(), Vec::new());
        while text.len() < 600_000 {
            let row: Vec<_> = (0..width).map(|_| random.text(PIECES, 4) + "z").collect();
            if let Some(cells) = row.iter().map(|value| written(dialect, Some(value))).collect::<Option<Vec<_>>>() {
                text += &(cells.iter().map(|(_, cell)| &**cell).collect::<Vec<_>>().join(cells[0].0) + "\n");
                rows.push(row);
            }
        }
        let [input, expected, found] = ["in", "expected", "found"].map(|name| folder.path().join(name));
        std::fs::write(&input, text).unwrap();
        let job = |output: &std::path::PathBuf| Job {
            layouts: vec![format!("RPUSH list {{1}} {{{width}}}")],
            output: Some(output.clone()),
            force: true,
            ..Job::default()
        };
        Table::new(["a", "b"].into_iter().take(width), rows).build(&job(&expected), &Control::default()).unwrap();
        let keys = format!("dialect = '{dialect}'\nheader = false\nthreads = 4\nmemory = '36MiB'");
        let Job { dialect, header, threads, memory, .. } = toml::from_str(&keys).unwrap();
        let job = Job { inputs: vec![input], dialect, header, threads, memory, ..job(&found) };
        crate::build(&job, &Control::default()).unwrap();
        assert!(std::fs::read(found).unwrap() == std::fs::read(expected).unwrap(), "{dialect:?}");
    }
}

/// One awkward value is enough to go wrong, so each stands alone: in the sniffer's sample, and after it.
#[test]
fn without_its_dialect_a_value_is_right_or_stops_the_job() {
    let values: Vec<Option<String>> =
        serde_json::from_str(include_str!("../../../fixtures/exports/values.json")).unwrap();
    let mut failures = Vec::new();
    for dialect in ["csv", "postgres", "mysql", "clickhouse", "redshift", "spark", "hive"] {
        for (value, before) in values.iter().flatten().flat_map(|value| [(value, 3), (value, 300)]) {
            let Some((between, cell)) = written(dialect, Some(value)) else { continue };
            let plain = format!("1{between}a{between}b\n");
            let text = format!("{}2{between}{cell}{between}c\n{plain}", plain.repeat(before));
            let rows = read(text, "2", "part-00000");
            let mut expected = vec!["a"; before + 2];
            expected[before] = value;
            if rows != expected && !rows.iter().any(|row| row.starts_with(['!', '?'])) {
                failures.push(format!("{dialect}: {cell:?} after {before} rows gave {:?}", rows.get(before..)));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn any_text_is_read_or_refused(seed: u64) {
    let mut random = Random(seed, 0);
    let more =
        ["id", "\n", "\n", "\u{feff}", "(1 row)", "--", "Total", "sep=", "c4ca4238a0b923820dcc509a6f75849b  ", "\x1a"];
    let pieces = [PIECES, &more].concat();
    let few: Vec<_> = (0..8).map(|_| pieces[random.below(pieces.len())]).chain(["\n", "a"]).collect();
    let text = random.text(&few, 120);
    let dialect = format!(" dialect:={}", DIALECTS[random.below(DIALECTS.len())]);
    let options =
        [&dialect, " header", " no-header", " quote:='", " comment:=#", " skip-rows:=1", " null:=a", " d=,", " in.csv"];
    let (options, columns) = (random.text(&options, 3), ["1", "1,2", "2..", "a", "id,*", "*"][random.below(6)]);
    let rows = std::panic::catch_unwind(|| read(&text, columns, &options));
    let most = 1 + text.matches(['\r', '\n']).count();
    assert!(rows.is_ok_and(|rows| rows.len() <= most), "seed {seed}: {text:?} for {columns} with{options}");
}

/// To go on with further seeds for ten minutes:
///
/// ```sh
/// RDBFORGE_FUZZ_SECONDS=600 RDBFORGE_FUZZ_SEED=7 cargo test --lib fuzz_text -- --nocapture
/// ```
#[test]
fn fuzz_text() {
    let (first, seconds, start) =
        (setting("RDBFORGE_FUZZ_SEED") << 32, setting("RDBFORGE_FUZZ_SECONDS"), Instant::now());
    let mut cases = 0;
    while cases < 1000 || start.elapsed().as_secs() < seconds {
        table_reads_back(first + cases);
        any_text_is_read_or_refused(first + cases);
        cases += 1;
    }
    println!("{cases} tables and as many random texts");
}
