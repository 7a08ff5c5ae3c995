//! The process's peak memory stays within `--memory`, however awkward the input.

mod support;

use std::io::{BufWriter, Write};
use std::process::Command;
use support::{Output, Workspace};

/// The smallest cap, which leaves the least room for a mistake.
const CAP_MIB: u64 = 32;

/// What a release build has resident with next to nothing to do, which is nearly all its own code.
const RELEASE_IDLE_KIB: u64 = 13 << 10;

/// Runs the command under the cap. Also returns its peak resident size in KiB.
///
/// GNU time takes the measure. This process cannot, since a child's peak starts from its parent's.
fn measured(workspace: &Workspace, args: &[&str]) -> (Output, u64) {
    let mut command = Command::new("time");
    command.args(["--quiet", "--format=%M", "--output=peak", env!("CARGO_BIN_EXE_rdbforge")]).args(args);
    command.args(["--memory", &format!("{CAP_MIB}MiB"), "--threads", "4", "--json"]).current_dir(workspace.dir());
    let output = Output::from(command.output().unwrap());
    (output, String::from_utf8(workspace.read("peak")).unwrap().trim().parse().unwrap())
}

/// Runs the command under the cap, and fails if its peak resident size is over it. A test build has more code
/// than a release, and the difference is not counted.
#[track_caller]
fn capped(workspace: &Workspace, args: &[&str]) -> Output {
    let idle = with_lines(1, |_| "a".into());
    let (output, idle_kib) = measured(&idle, &["build", "in.csv", "-l", "SET {1} 1", "--no-header", "-o", "out.rdb"]);
    output.success();
    let (output, peak_kib) = measured(workspace, args);
    println!("{peak_kib} KiB at the peak of {args:.60?}, and {idle_kib} when idle");
    let limit_kib = (CAP_MIB << 10) + idle_kib.saturating_sub(RELEASE_IDLE_KIB);
    assert!(peak_kib <= limit_kib, "the peak was {peak_kib} KiB, over {limit_kib}; stderr: {}", output.stderr);
    output
}

/// A workspace whose `in.csv` has this many lines.
fn with_lines(count: usize, line: impl Fn(usize) -> String) -> Workspace {
    let workspace = Workspace::new();
    let mut file = BufWriter::new(std::fs::File::create(workspace.path("in.csv")).unwrap());
    (0..count).try_for_each(|n| writeln!(file, "{}", line(n))).and_then(|()| file.flush()).unwrap();
    workspace
}

/// Builds `in.csv` in each format under the cap, and requires this many keys and entries.
#[track_caller]
fn assert_builds(workspace: &Workspace, job: &[&str], keys_and_entries: [usize; 2]) {
    for format in ["rdb", "resp", "restore"] {
        let output = capped(workspace, &[&["build", "in.csv", "-o", format, "--format", format], job].concat());
        let report = output.success().json();
        assert_eq!([&report["keys"], &report["entries"]], keys_and_entries.map(serde_json::Value::from).each_ref());
    }
}

/// A header and rows of this many columns.
fn table(rows: usize, columns: usize) -> Workspace {
    let cell = |row, column| if row == 0 { format!("c{column}") } else { format!("{}", row + column) };
    with_lines(rows + 1, |row| (0..columns).map(|column| cell(row, column)).collect::<Vec<_>>().join(","))
}

#[test]
fn keys_of_the_greatest_length() {
    let workspace = with_lines(600, |n| format!("{}{n:04},v", "k".repeat((64 << 10) - 4)));
    assert_builds(&workspace, &["-l", "SET {1} {2}", "--no-header"], [600, 600]);
}

#[test]
fn keys_past_the_limit() {
    let workspace = with_lines(10, |n| format!("{}{n},v", "k".repeat(1_000_000)));
    capped(&workspace, &["estimate", "in.csv", "-l", "SET {1} {2}", "--no-header"]).trouble(&["in.csv:1", "64 KiB"]);
}

#[test]
fn long_values() {
    let workspace = with_lines(40, |n| format!("k{n},{}", "v".repeat(1_000_000)));
    assert_builds(&workspace, &["-l", "SET {1} {2}", "--no-header"], [40, 40]);
}

#[test]
fn long_values_in_one_key() {
    let workspace = with_lines(400, |n| format!("f{n},{}", "v".repeat(100_000)));
    assert_builds(&workspace, &["-l", "HSET h {1} {2}", "-l", "RPUSH l {2}", "--no-header"], [2, 800]);
}

#[test]
fn wide_rows() {
    assert_builds(&table(1000, 1000), &["-l", "HSET row:{c0} {*}"], [1000, 1_000_000]);
}

#[test]
fn sixty_thousand_columns() {
    assert_builds(&table(10, 60_000), &["-l", "HSET row:{c0} {*}"], [10, 600_000]);
}

#[test]
fn one_giant_key() {
    let workspace = with_lines(1_000_000, |n| format!("{n:040}"));
    assert_builds(&workspace, &["-l", "SADD all {1}", "--no-header"], [1, 1_000_000]);
}

#[test]
fn many_bad_records() {
    let workspace = with_lines(300_000, |n| if n == 0 { "aa".into() } else { format!("z{n:0100}") });
    let job = ["estimate", "in.csv", "-l", "SET {1|unhex} 1", "--no-header", "--max-errors", "1M", "--rejects", "bad"];
    assert_eq!(capped(&workspace, &job).success().json()["rejected"], 299_999);
}

#[test]
fn fifty_layouts_with_a_projection() {
    let workspace = Workspace::new();
    workspace.sample("in.csv", &["md5", "--records", "40k"]);
    let layouts: Vec<_> = (0..50).map(|n| format!("--layout=SADD s{n}:{{1|first:2}} {{1}}")).collect();
    let job = ["estimate", "in.csv", "--project", "1M"].into_iter().chain(layouts.iter().map(String::as_str));
    assert_eq!(capped(&workspace, &job.collect::<Vec<_>>()).success().json()["keys"], 50 * 256);
}

#[test]
fn a_plan_and_its_page() {
    let workspace = Workspace::new();
    workspace.sample("in.csv", &["md5", "--records", "300k"]);
    let plan = capped(&workspace, &["plan", "in.csv", "-l", "SET {1} 1", "--html", "page.html"]).success().json();
    assert_eq!(plan["keys"], 300_000);
}

#[test]
fn a_hundred_thousand_files() {
    let workspace = Workspace::new();
    for n in 0..100_000 {
        // Links are much quicker to make than files, and a file may have 65,000.
        let seed = format!("seed-{}", n / 50_000);
        if n % 50_000 == 0 {
            workspace.write(&seed, "k,v\n");
            std::fs::create_dir_all(workspace.path("parts")).unwrap();
        }
        let name = format!("parts/part-{n:06}-3f1c9a52-7be0-4c1d-9a55-0c2f6e8d41b7-c000.csv");
        std::fs::hard_link(workspace.path(&seed), workspace.path(&name)).unwrap();
    }
    let report = capped(&workspace, &["estimate", "parts", "-l", "SET {1} {2}", "--no-header"]).success().json();
    assert_eq!(report["records"], 100_000);
}

#[test]
fn zstd_windows_within_and_past_the_cap() {
    let workspace = Workspace::new();
    let run = |window_log| {
        let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
        encoder.window_log(window_log).unwrap();
        (0..50_000).try_for_each(|n| encoder.write_all(format!("k{n},{n:01000}\n").as_bytes())).unwrap();
        workspace.write("in.csv.zst", encoder.finish().unwrap());
        capped(&workspace, &["estimate", "in.csv.zst", "-l", "SET {1} {2}", "--no-header"])
    };
    assert_eq!(run(23).success().json()["keys"], 50_000);
    run(27).trouble(&["--memory"]);
}

#[test]
fn shards_of_keys_and_values_of_many_lengths() {
    let workspace = with_lines(200_000, |n| format!("{n}{},v{}", "k".repeat(n % 31), "v".repeat(n % 37)));
    let job = ["-l", "SET {1} {2}", "--no-header", "--shards"];
    assert_builds(&workspace, &[&job[..], &["20"]].concat(), [200_000; 2]);
    capped(&workspace, &[&["estimate", "in.csv"], &job[..], &["1000"]].concat()).trouble(&["1,000 shards", "--memory"]);
}

#[test]
fn thousands_of_shards() {
    let workspace = with_lines(100_000, |n| format!("k{n}"));
    let run =
        |shards| capped(&workspace, &["estimate", "in.csv", "-l", "SET {1} 1", "--no-header", "--shards", shards]);
    assert_eq!(run("3000").success().json()["shards"].as_array().unwrap().len(), 3000);
    run("16384").trouble(&["16,384 shards", "--memory"]);
}
