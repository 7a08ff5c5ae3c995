//! Whatever ends a build early, the previous output survives and nothing piles up beside it.

mod support;

use std::io::Write;
use std::process::{Child, Command};
use std::time::Duration;
use support::{Output, Workspace};

const JOB: [&str; 8] =
    ["-l", "SET {1} {1|md5|md5|hex|hex|hex}", "-o", "dump.rdb", "--force", "--threads", "1", "--no-header"];

fn workspace() -> Workspace {
    let workspace = Workspace::new();
    workspace.sample("in.txt", &["md5", "--records", "400k"]);
    workspace.write("dump.rdb", "previous");
    workspace
}

#[track_caller]
fn assert_untouched(workspace: &Workspace) {
    assert_eq!(workspace.names(), ["dump.rdb", "in.txt"]);
    assert!(workspace.read("dump.rdb") == b"previous");
}

fn signal(child: &Child, signal: libc::c_int) {
    // SAFETY: the call takes no pointers, and the child has not been waited for, so the id is still its own.
    assert_eq!(unsafe { libc::kill(child.id() as libc::pid_t, signal) }, 0);
}

/// Starts a build and lets it run a millisecond at a time, until it is frozen where `ready` holds.
fn frozen(workspace: &Workspace, ready: impl Fn(&Child) -> bool) -> Child {
    let mut child = workspace.command(&[&["build", "in.txt"], &JOB[..]].concat()).spawn().unwrap();
    loop {
        signal(&child, libc::SIGSTOP);
        if ready(&child) {
            return child;
        }
        signal(&child, libc::SIGCONT);
        std::thread::sleep(Duration::from_millis(1));
        assert!(child.try_wait().unwrap().is_none(), "the build ended before it got there");
    }
}

fn frozen_while_writing(workspace: &Workspace) -> Child {
    let before = workspace.names();
    let is_written =
        |name: &String| !before.contains(name) && workspace.path(name).metadata().is_ok_and(|file| file.len() > 1000);
    frozen(workspace, |_| workspace.names().iter().any(is_written))
}

fn finish(child: Child) -> Output {
    signal(&child, libc::SIGCONT);
    child.wait_with_output().unwrap().into()
}

/// `ulimit -f` makes writes fail as a full disk does, and needs no privileges.
#[test]
fn a_full_disk() {
    let workspace = workspace();
    for (options, failed) in
        [(&[][..], "cannot write dump.rdb"), (&["--memory", "32MiB"], "cannot write a temporary file")]
    {
        let mut command = Command::new("sh");
        command.args(["-c", "ulimit -f 1000; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_rdbforge"), "build", "in.txt"]);
        Output::from(command.args(JOB).args(options).current_dir(workspace.dir()).output().unwrap())
            .trouble(&[failed, "free some space"]);
        assert_untouched(&workspace);
    }
}

#[test]
fn ctrl_c_and_sigterm_while_writing() {
    let workspace = workspace();
    for name in [libc::SIGINT, libc::SIGTERM] {
        let child = frozen_while_writing(&workspace);
        signal(&child, name);
        finish(child).trouble(&["interrupted"]);
        assert_untouched(&workspace);
    }
}

#[test]
fn sigterm_while_waiting_for_input() {
    let workspace = workspace();
    let mut child = workspace.command(&[&["build", "-"], &JOB[..]].concat()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(&workspace.read("in.txt")).unwrap();
    signal(&child, libc::SIGTERM);
    finish(child).trouble(&["interrupted"]);
    assert_untouched(&workspace);
}

#[test]
fn what_sigkill_leaves_does_not_pile_up_and_a_running_build_is_left_alone() {
    let workspace = workspace();
    for _ in 0..2 {
        let mut child = frozen_while_writing(&workspace);
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(workspace.names().len() == 3 && workspace.read("dump.rdb") == b"previous");
    }
    let running = frozen_while_writing(&workspace);
    workspace.run_with_stdin(&[&["build", "-"], &JOB[..]].concat(), b"a\n").success();
    finish(running).success();
    assert_eq!(workspace.names(), ["dump.rdb", "in.txt"]);
}

#[cfg(target_os = "linux")]
#[test]
fn an_input_that_shrinks_grows_or_changes_while_it_is_mapped() {
    use std::os::unix::fs::FileExt;
    let changes: [fn(&std::fs::File) -> std::io::Result<()>; 3] = [
        |file| file.set_len(33),
        |file| file.write_all_at(b"late\n", file.metadata()?.len()),
        |file| file.write_all_at(b"0000", 33),
    ];
    for change in changes {
        let workspace = workspace();
        let is_mapped =
            |child: &Child| std::fs::read_to_string(format!("/proc/{}/maps", child.id())).unwrap().contains("in.txt");
        let child = frozen(&workspace, is_mapped);
        change(&std::fs::File::options().write(true).open(workspace.path("in.txt")).unwrap()).unwrap();
        finish(child).trouble(&["changed while"]);
        assert_untouched(&workspace);
    }
}

#[test]
fn a_closed_pipe_is_trouble_for_data_and_not_for_a_report() {
    let workspace = workspace();
    let closed = |args: &[&str]| {
        let mut child = workspace.command(args).spawn().unwrap();
        drop(child.stdout.take());
        Output::from(child.wait_with_output().unwrap())
    };
    closed(&["build", "in.txt", "-l", "SET {1} 1", "--format", "resp", "-o", "-"]).trouble(&["Broken pipe"]);
    assert_eq!(closed(&["estimate", "in.txt", "-l", "SET {1} 1"]).success().stderr, "");
    assert_eq!(closed(&["sample", "md5", "--records", "1B"]).success().stderr, "");
}
