//! `load --swap`: readers see the old data or the new, and a failure leaves the old.

mod support;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use support::days::reported_changes;
use support::{Fate, Output, Proxy, Server, Workspace, holds, nearest_build, newest_build, wait_until};

const KEYS: usize = 3000;

/// The arguments that give every key the value `day`.
fn job<'a>(workspace: &Workspace, day: u32, url: &'a str) -> [&'a str; 11] {
    workspace.write("in.csv", (0..KEYS).map(|id| format!("{id},{day}\n")).collect::<String>());
    ["load", "in.csv", "--no-header", "-l", "SET pw:{1} {2}", "--swap", "--match", "pw:*", "--json", "--url", url]
}

fn swap(workspace: &Workspace, day: u32, url: &str, more: &[&str]) -> Output {
    workspace.run(&[&job(workspace, day, url)[..], more].concat())
}

/// The values of some keys all over the keyspace, in one command.
fn days_seen(connection: &mut redis::Connection) -> BTreeSet<Option<u32>> {
    let names: Vec<_> = (0..KEYS).step_by(60).map(|id| format!("pw:{id}")).collect();
    redis::cmd("MGET").arg(names).query::<Vec<_>>(connection).unwrap().into_iter().collect()
}

#[track_caller]
fn assert_serves_only(server: &mut Server, day: u32) {
    assert_eq!(days_seen(&mut server.connection), [Some(day)].into());
    let keyspace: String = server.query(("INFO", "keyspace"));
    assert_eq!(keyspace.matches("keys=").count(), 1, "{keyspace}");
}

/// Runs `commands` on the server just before the first piece with `due` arrives.
fn meddling(server: &Server, due: &'static str, commands: &'static [&str]) -> Proxy {
    let mut other = Some(redis::Client::open(server.url()).unwrap());
    Proxy::start(server.port, move |piece| {
        if let Some(client) = other.take_if(|_| holds(piece, due)) {
            let mut connection = client.get_connection().unwrap();
            commands
                .iter()
                .for_each(|line| redis::Cmd::new().arg(Vec::from_iter(line.split(' '))).exec(&mut connection).unwrap());
        }
        Fate::Delivered
    })
}

#[test]
fn readers_of_a_primary_and_its_replica_never_see_a_mix() {
    for target in ["redis-6.2", "valkey-9.1"] {
        let (workspace, mut primary) = (Workspace::new(), Server::start(nearest_build(target), &[]));
        let (url, mut replica) = (primary.url(), primary.add_replica(&[]));
        swap(&workspace, 1, &url, &[]).success();
        let is_done = AtomicBool::new(false);
        let poll = |server: &mut Server| {
            let mut seen = Vec::new();
            // Both readers go on until the last day has reached them.
            while !is_done.load(SeqCst) || seen.last() != Some(&Some(3)) && !seen.contains(&None) {
                let days = days_seen(&mut server.connection);
                seen.push(days.first().copied().flatten().filter(|_| days.len() == 1));
                std::thread::sleep(std::time::Duration::from_millis(2));
            }
            seen
        };
        std::thread::scope(|scope| {
            let readers = [&mut primary, &mut replica].map(|server| scope.spawn(|| poll(server)));
            let loads = [2, 3].map(|day| swap(&workspace, day, &url, &["--rate", "20k"]));
            if loads.iter().any(|load| load.status != Some(0)) {
                redis::cmd("FLUSHALL").exec(&mut redis::Client::open(&url[..]).unwrap()).unwrap();
            }
            is_done.store(true, SeqCst);
            loads.into_iter().for_each(|load| assert_eq!(reported_changes(&load.success().json()), [0, KEYS, 0, 0]));
            for mut seen in readers.map(|reader| reader.join().unwrap()) {
                seen.dedup();
                assert_eq!(seen, [1, 2, 3].map(Some), "{target}");
            }
        });
        [primary, replica].iter_mut().for_each(|server| assert_serves_only(server, 3));
    }
}

#[test]
fn it_is_refused_for_other_keys_no_free_database_and_no_room() {
    let (workspace, mut server) = (Workspace::new(), Server::start(newest_build(), &["--databases", "2"]));
    let url = server.url();
    swap(&workspace, 1, &url, &[]).success();
    swap(&workspace, 2, &url, &["--dry-run"]).success();
    server.run(&["SET session 1"]);
    swap(&workspace, 2, &url, &[]).trouble(&["\"session\"", "outside --match"]);
    server.run(&["MOVE session 1"]);
    swap(&workspace, 2, &url, &[]).trouble(&["no empty database"]);
    server.run(&["SELECT 1", "DEL session", "SELECT 0", "ACL SETUSER careful on nopass ~* +@all -@dangerous"]);
    swap(&workspace, 2, &url, &["--user", "careful"]).trouble(&["refuses SWAPDB"]);
    let used: u64 = server.info("used_memory").unwrap();
    server.query::<()>(("CONFIG", "SET", "maxmemory", used + 100_000));
    swap(&workspace, 2, &url, &[]).trouble(&["free below its maxmemory", "both copies"]);
    assert_serves_only(&mut server, 1);
}

#[test]
fn after_a_failure_the_old_data_serves_and_the_spare_database_is_empty() {
    let (workspace, mut server) = (Workspace::new(), Server::start(newest_build(), &[]));
    let url = server.url();
    swap(&workspace, 1, &url, &[]).success();

    let is_filling = |piece: &[u8]| holds(piece, "\nSET\r") && !holds(piece, "rdbforge:swap");
    let breaking =
        Proxy::start(server.port, move |piece| if is_filling(piece) { Fate::Dropped } else { Fate::Delivered });
    swap(&workspace, 2, &breaking.url, &["--retries", "1"])
        .trouble(&["old data still serves", "removed from database 15"]);
    assert_serves_only(&mut server, 1);

    let (mut other, mut is_filled) = (redis::Client::open(format!("{url}/15")).unwrap(), false);
    let spoiling = Proxy::start(server.port, move |piece| {
        is_filled |= holds(piece, "\nSET\r");
        if is_filled && holds(piece, "USAGE") {
            redis::cmd("DEL").arg("pw:7").exec(&mut other).unwrap();
        }
        Fate::Delivered
    });
    swap(&workspace, 2, &spoiling.url, &[]).trouble(&["\"pw:7\" is missing", "old data still serves"]);
    assert_serves_only(&mut server, 1);

    let mut spare = redis::Client::open(format!("{url}/15")).unwrap();
    for signal in [libc::SIGTERM, libc::SIGKILL] {
        let mut slow = workspace.command(&[&job(&workspace, 2, &url)[..], &["--rate", "3k"]].concat()).spawn().unwrap();
        wait_until("keys arrive", || redis::cmd("DBSIZE").query::<u64>(&mut spare).unwrap() > 1);
        // SAFETY: the call takes no pointers, and the child has not been waited for, so its id is still its own.
        unsafe { libc::kill(slow.id() as i32, signal) };
        assert!(!slow.wait().unwrap().success());
        if signal == libc::SIGTERM {
            assert_serves_only(&mut server, 1);
        }
    }
    assert_eq!(days_seen(&mut server.connection), [Some(1)].into());
    swap(&workspace, 2, &url, &[]).success();
    assert_serves_only(&mut server, 2);
}

#[test]
fn a_switch_whose_reply_is_lost_happens_once() {
    let (workspace, mut server) = (Workspace::new(), Server::start(newest_build(), &[]));
    for (day, fate) in [(1, Fate::Unanswered), (2, Fate::Dropped), (3, Fate::Unanswered)] {
        let mut fate = Some(fate);
        let is_switch = |piece: &[u8]| holds(piece, "SWAPDB") && holds(piece, "EXEC");
        let proxy =
            Proxy::start(server.port, move |piece| fate.take_if(|_| is_switch(piece)).unwrap_or(Fate::Delivered));
        swap(&workspace, day, &proxy.url, &[]).success();
        assert_serves_only(&mut server, day);
    }
}

#[test]
fn what_another_client_writes_meanwhile_is_kept() {
    let (workspace, mut server) = (Workspace::new(), Server::start(newest_build(), &[]));
    swap(&workspace, 1, &meddling(&server, "WATCH", &["SET session 1"]).url, &[]).success();
    assert_eq!(server.query::<u64>(("DEL", "session")), 1);
    assert_serves_only(&mut server, 1);

    let proxy = meddling(&server, "NX", &["SELECT 15", "SET early 1"]);
    swap(&workspace, 2, &proxy.url, &[]).success();
    let proxy = meddling(&server, "\nSET\r\n$5\r\npw:77\r", &["SELECT 14", "RPUSH queue job"]);
    swap(&workspace, 3, &proxy.url, &[]).trouble(&["another client has put 1 key in the spare database 14"]);
    for (db, name) in [(15, "early"), (14, "queue")] {
        server.query::<()>(("SELECT", db));
        assert_eq!(server.query::<u64>(("DEL", name)), 1);
    }
    server.query::<()>(("SELECT", 0));
    assert_serves_only(&mut server, 2);
}
