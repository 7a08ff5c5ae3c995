//! What the command prints: no password, no terminal escape, and no silence about what was left out.

mod support;

use support::{Output, Server, Workspace, newest_build};

const FLAT: &str = "SET {1} 1";
/// Every option that takes a path, and some that take other text.
const OPTIONS: [&str; 15] = [
    "--output",
    "--rejects",
    "--html",
    "--markdown",
    "--job",
    "--server-config",
    "--cluster-nodes",
    "--temp-dir",
    "--new-cluster",
    "--target",
    "--format",
    "--memory",
    "--threads",
    "--encoding",
    "--no-such-option",
];

fn workspace() -> Workspace {
    let workspace = Workspace::new();
    workspace.write("in.txt", "a\n");
    workspace
}

fn printed(output: &Output) -> String {
    output.text() + &output.stderr
}

/// The refusal of `text` in each place where a user can put it by mistake.
fn refusals(workspace: &Workspace, text: &str) -> Vec<String> {
    let job = ["build", "in.txt", "-l", FLAT];
    let mut commands = vec![
        vec![text],
        vec!["estimate", text, "-l", FLAT],
        vec!["load", "in.txt", text, "-l", FLAT],
        vec!["estimate", "in.txt", "-l", FLAT, "--baseline", text, "--max-growth", "1%"],
        vec!["plan", "in.txt", "-l", FLAT, "--write-job", text],
        [&job[..], &["--shards", "2", "-o", text]].concat(),
        [&job[..], &["-o", text, "--rejects", text]].concat(),
    ];
    let output = |option| if option == "--output" { &[][..] } else { &["-o", "dump.rdb"] };
    commands.extend(OPTIONS.map(|option| [&job[..], output(option), &[option, text]].concat()));
    commands.iter().map(|command| printed(&workspace.run(command).trouble(&["error:"]))).collect()
}

#[test]
fn a_url_in_the_wrong_place_never_shows_its_password() {
    let workspace = workspace();
    for url in ["redis://ann:hunter2@127.0.0.1:1", "rediss://:x/y@hunter2@127.0.0.1", "unix:///none?pass=hunter2"] {
        for text in refusals(&workspace, url) {
            assert!(!text.contains("hunter2"), "{text}");
        }
        for key in ["input", "output", "shards", "format", "ttl"] {
            let input = if key == "input" { "" } else { "input = '../in.txt'" };
            workspace.write("ci/job.toml", format!("layout = '{FLAT}'\n{input}\n{key} = '{url}'"));
            let text = printed(&workspace.run(&["build", "--job", "ci/job.toml"]).trouble(&[]));
            assert!(!text.contains("hunter2"), "{text}");
        }
    }
    workspace.run(&["estimate", "redis://:a b@127.0.0.1", "-l", FLAT]).trouble(&["redis://***@127.0.0.1", "--url"]);
}

#[test]
fn a_redis_conf_in_the_wrong_place_never_shows_its_password() {
    let workspace = workspace();
    for line in ["requirepass hunter2", "masterauth \"x hunter2\"", "user ann on >hunter2 +@all"] {
        workspace.write("redis.conf", line);
        for option in ["--cluster-nodes", "--job"] {
            let output = workspace.run(&["estimate", "in.txt", "-l", FLAT, option, "redis.conf"]);
            assert!(!printed(&output.trouble(&["redis.conf"])).contains("hunter2"), "{line}");
        }
    }
}

#[test]
fn what_a_terminal_would_obey_is_escaped_in_errors_summaries_and_json() {
    let (workspace, name) = (workspace(), "a\u{1b}[2J\u{9b}\u{7f}\u{202e}\r\nforged");
    let assert_plain = |text: &str| {
        assert!(!text.contains(['\u{1b}', '\u{9b}', '\u{7f}', '\u{202e}', '\r']), "{text:?}");
        assert!(!text.contains("\nforged"), "{text:?}");
    };
    refusals(&workspace, &format!("missing/{name}")).iter().for_each(|text| assert_plain(text));

    workspace.write(name, "id,v\n\u{9b}1,2\nodd\n");
    let (layout, out) = ("SET {id}\u{202e} {v}", format!("{name}.out"));
    let job = [name, "-l", layout, "--max-errors", "1", "--rejects", "bad.jsonl", "--force"];
    for command in [&["plan"][..], &["build", "--shards", "2", "-o", &out]] {
        for style in [&[][..], &["--json"]] {
            assert_plain(&printed(&workspace.run(&[command, &job, style].concat()).success()));
        }
    }
    assert_plain(&printed(
        &workspace.run(&["build", name, "-l", layout, "-o", &out, "--format", "aof"]).trouble(&["exists"]),
    ));
    let [manifest, list] = [&format!("{out}/manifest.json"), "bad.jsonl"].map(|file| workspace.read(file));
    [&manifest, &list].iter().for_each(|json| assert_plain(str::from_utf8(json).unwrap()));
    assert_eq!(serde_json::from_slice::<serde_json::Value>(&manifest).unwrap()["job"]["inputs"][0], name);
}

#[test]
fn text_in_any_script_is_quoted_as_it_reads() {
    let workspace = workspace();
    workspace.write("in.csv", "a,b\n太郎\n");
    workspace.run(&["estimate", "in.csv", "-l", "SET {a} {b}"]).trouble(&["in.csv:2", "\"太郎\""]);
    workspace.write("in.csv", "a,b\n太郎,1\n");
    assert_eq!(workspace.json(&["estimate", "in.csv", "-l", "SET {a} {b}"])["largest_keys"][0]["key"], "\"太郎\"");
}

#[test]
fn quiet_counts_the_records_that_were_left_out_and_gives_every_reason() {
    let (workspace, mut server) = (workspace(), Server::start(newest_build(), &[]));
    workspace.write("in.txt", "61\nzz\nyy\n");
    let url = server.url();
    let run = |command: &[&str]| {
        workspace
            .run(&[command, &["in.txt", "-l", "SET {1|unhex} 1", "--no-header", "--max-errors", "2", "-q"]].concat())
    };
    let verify = ["verify", "--url", &url];
    for command in [&["build", "-o", "dump.rdb"][..], &["estimate"], &["plan"], &["load", "--url", &url], &verify] {
        let output = run(command).exits(0, &["2 bad records"]);
        assert_eq!((output.text().as_str(), output.stderr.lines().count()), ("", 1), "{}", output.stderr);
    }
    assert_eq!(run(&["estimate", "--json"]).exits(0, &["2 bad records"]).json()["rejected"], 2);

    server.query::<()>(("SET", "a", "other"));
    run(&verify).exits(1, &["\"a\" ", "other"]);
    workspace.write("redis.conf", "appendonly yes\n");
    run(&["build", "-o", "ignored.rdb", "--server-config", "redis.conf"]).exits(0, &["will ignore this dump"]);
}

#[test]
fn the_largest_counts_and_sizes_work_or_are_refused() {
    let workspace = workspace();
    for option in ["--max-errors", "--budget", "--memory"] {
        let job = ["in.txt", "-l", FLAT, option, "18446744073709551615", "--force"];
        workspace.run(&[&["plan", "--write-job", "job.toml"], &job[..]].concat()).success();
        workspace.run(&["build", "--job", "job.toml", "--force"]).success();
        workspace.run(&[&["build", "-o", "out", "--shards", "2", "--html", "page.html"], &job[..]].concat()).success();
    }
    workspace.run(&["plan", "in.txt", "-l", FLAT, "--max-errors", "1e19"]).success();
    workspace.run(&["plan", "in.txt", "-l", FLAT, "--max-errors", "1e20"]).trouble(&["1e20"]);
    for option in ["--min-records", "--project", "--shards", "--threads", "--copies", "--ttl"] {
        workspace.run(&["plan", "in.txt", "-l", FLAT, option, "18446744073709551615"]).trouble(&[]);
    }
}
