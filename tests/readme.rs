//! The README's examples, run as they are written.

mod support;

use std::path::Path;
use std::process::Command;
use support::{Output, Server, Workspace, newest_build};

#[test]
fn every_example_runs_and_the_first_dump_holds_what_the_readme_says() {
    let workspace = Workspace::new();
    std::os::unix::fs::symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures"), workspace.path("fixtures")).unwrap();
    let binaries = Path::new(env!("CARGO_BIN_EXE_rdbforge")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());

    let blocks = include_str!("../README.md").split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let examples: Vec<_> = blocks.flat_map(str::lines).filter(|line| line.starts_with("rdbforge ")).collect();
    assert!(examples.len() > 5);
    for example in examples {
        println!("{example}");
        let mut shell = Command::new("sh");
        Output::from(shell.args(["-c", example]).current_dir(workspace.dir()).env("PATH", &path).output().unwrap())
            .success();
    }

    let mut server = Server::restore(newest_build(), &workspace.path("dump.rdb"), &[]);
    assert_eq!(server.query::<usize>("DBSIZE"), 5);
    assert_eq!(server.query::<String>(("HGET", "user:2", "name")), "Two, Example");
    assert!(server.query::<bool>(("SISMEMBER", "country:DE", "007")));
}

#[test]
fn every_help_opens_with_an_example() {
    let workspace = Workspace::new();
    let help = workspace.run(&["--help"]).success().text();
    assert!(help.starts_with("Example"), "{help}");
    for command in ["build", "estimate", "plan", "load", "verify", "export", "lookup", "sample"] {
        let help = workspace.run(&[command, "--help"]).success().text();
        assert!(
            help.starts_with("Example")
                && help.lines().take(4).any(|line| line.contains(&format!("rdbforge {command} "))),
            "{help}"
        );
    }
}
