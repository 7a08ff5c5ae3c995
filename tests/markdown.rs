//! `--markdown`, as GitHub's renderer reads it.

mod support;

use std::process::Command;
use support::{Output, Workspace};

/// Each would mention someone, end its cell or its code span, or be markup, if it were not kept as text.
const AWKWARD: [&str; 6] = ["@ann", "a|b", "`", "x``@bob``y", "<img/src=x>", "www.example.com/#1"];

/// `pr.md` as HTML, with raw HTML let through.
fn rendered(work: &Workspace) -> String {
    let output = Command::new("cmark-gfm")
        .args(["--unsafe", "-e", "table", "-e", "autolink", "-e", "strikethrough", "pr.md"])
        .current_dir(work.dir())
        .output()
        .expect("cmark-gfm is installed: run scripts/system-packages cmark-gfm");
    Output::from(output).success().text()
}

fn outside_code(html: &str) -> String {
    html.split("<code>").map(|part| part.rsplit("</code>").next().unwrap()).collect()
}

/// The text of each cell of each row below a table's head.
fn rows(html: &str) -> Vec<Vec<String>> {
    let text = |cell: &str| {
        let parts = cell.split('<').filter_map(|part| Some(part.split_once('>')?.1));
        parts.collect::<String>().trim().replace("&lt;", "<").replace("&gt;", ">")
    };
    let rows =
        html.split("<tr>").map(|row| row.split("</tr>").next().unwrap().split("<td").skip(1).map(text).collect());
    rows.filter(|row: &Vec<_>| !row.is_empty()).collect()
}

fn estimate<'a>(more: &[&'a str]) -> Vec<&'a str> {
    [&["estimate", "ids.txt", "--target", "redis-7.4", "-l", "SET same:{1} 1"], more].concat()
}

#[test]
fn a_failed_gate_lists_the_prefixes_that_changed() {
    let work = Workspace::new();
    work.sample("ids.txt", &["md5", "--records", "500"]);
    let before = estimate(&["-l", "SET grown:{1} 1", "-l", "SET gone:{1} 1", "--json"]);
    work.write("before.json", work.run(&before).success().stdout);
    let now = ["-l", "SET grown:{1} {1}{1}{1}{1}{1}{1}", "-l", "SET new:{1} 1", "--baseline", "before.json"];
    let run = |more: &[&str]| work.run(&estimate(&[&now[..], &["--markdown", "pr.md"], more].concat()));

    // A CI service provides an empty file for a step's summary.
    work.write("pr.md", "");
    let text = run(&["--max-growth", "5%"]).exits(1, &["over the limit"]).text();
    assert!(text.contains("grown:*") && text.contains("Since the baseline"), "{text}");
    let html = rendered(&work);
    assert!(html.contains("<h3>Memory check failed</h3>") && html.contains("over the limit of 5%"), "{html}");
    let changes: Vec<_> = rows(&html).iter().map(|row| format!("{} {} {}", row[0], row[1], &row[4][..1])).collect();
    assert_eq!(changes, ["grown:* 500 +", "new:* 0 to 500 +", "gone:* 500 to 0 -"], "{html}");

    run(&["--max-growth", "500%"]).success();
    assert!(rendered(&work).contains("<h3>Memory check passed</h3>"));
    run(&[]).trouble(&["pr.md already exists"]);
    run(&["--force"]).success();
    let html = rendered(&work);
    assert!(html.contains("<h3>Memory estimate</h3>") && rows(&html).len() == 3, "{html}");
}

#[test]
fn users_text_stays_text() {
    let work = Workspace::new();
    work.sample("ids.txt", &["md5", "--records", "10"]);
    let layouts = AWKWARD.map(|text| format!("SET \"{text}:{{1}}\" 1"));
    let flags: Vec<_> = layouts.iter().flat_map(|layout| ["-l", layout]).collect();
    for command in ["estimate", "plan"] {
        work.run(&[&[command, "ids.txt", "--markdown", "pr.md", "--force"], &flags[..]].concat()).success();
        let html = rendered(&work);
        assert!(!outside_code(&html).contains(['@', '`', '|', '#']), "{html}");
        assert!(!html.contains("<img") && !html.contains("<a "), "{html}");
        let rows = rows(&html);
        assert!(rows.iter().all(|row| row.len() == 6 && row[5].ends_with('%')), "{html}");
        for text in AWKWARD {
            assert!(rows.iter().any(|row| row[0].starts_with(text)), "{text} is not in: {html}");
        }
    }
}

#[test]
fn a_sentence_that_quotes_a_layout_mentions_nobody() {
    let work = Workspace::new();
    work.sample("ids.txt", &["--columns", "id=int:1-5000", "--records", "200"]);
    let layout = "SET \"@ann <b>`x`:{id}\" 1";
    let job = ["estimate", "ids.txt", "-l", layout, "--project", "1B", "--markdown", "pr.md"];
    work.run(&job).exits(1, &["@ann"]);
    let html = rendered(&work);
    assert!(html.contains("@ann") && !outside_code(&html).contains(['@', '`']) && !html.contains("<b>"), "{html}");
}

#[test]
fn the_file_is_checked_before_any_work() {
    let work = Workspace::new();
    work.write("ids.txt", "a\n");
    work.write("notes.md", "mine");
    for (options, cause) in [
        (&["--markdown", "notes.md"][..], "already exists"),
        (&["--markdown", "-"], "standard output"),
        (&["--markdown", "x", "--html", "x"], "both write to"),
    ] {
        work.run(&estimate(options)).trouble(&[cause]);
    }
    assert_eq!((work.names().len(), work.read("notes.md")), (2, "mine".into()));
}
