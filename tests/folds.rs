//! Counters, conditional writes, HyperLogLogs, streams and keys with their own expiry, as files of commands
//! and through `load` and `verify`. A server that has run the job's own commands is the oracle.

mod support;

use std::sync::{Arc, Mutex};
use support::{
    Cluster, Command, EXPIRY, Fate, Output, Proxy, Random, Server, Workspace, builds, holds, is_restoring, keys,
    nearest_build, newest_build, replay, wait_until,
};

/// The columns are a key, a member, a number, a rising time, and one of a few members.
const LAYOUTS: [&str; 21] = [
    "SET first:{1} {2} NX",
    "INCRBY sum:{1} {3}",
    "APPEND text:{1} {2}",
    "HINCRBY counts:{1} {2} {3}",
    "HSET mixed:{1} last{2} {3}",
    "HSETNX mixed:{1} first{2} {3}",
    "HINCRBY mixed:{1} sum{2} {3}",
    "HSETNX firsts:{1} {2} {3}",
    "ZINCRBY points:{1} {3}.5 {2}",
    "ZADD ranks:{1} {3} last{5}",
    "ZADD ranks:{1} NX {3} first{2}",
    "ZADD ranks:{1} GT {3} most{2}",
    "ZADD ranks:{1} LT {3} least{5}",
    "ZINCRBY ranks:{1} {3} sum{5}",
    "GEOADD places:{1} {3}.25 -{3|last:1}.75 {2}",
    "LPUSH stack:{1} {2}",
    "LPUSH ends:{1} left{2}",
    "RPUSH ends:{1} right{2}",
    "PFADD seen:{1} {2}",
    "XADD log:{1} {4}-* who {2} points {3}",
    "SADD plain:{1} {2}",
];

struct Job {
    workspace: Workspace,
    layouts: Vec<&'static str>,
    /// The job's own commands.
    commands: Vec<Command>,
}

impl Job {
    /// The `round`th of a series of inputs for the same keys, with one key for each layout and each of `sizes`.
    fn new(round: usize, sizes: &[usize], layouts: &[&'static str]) -> Self {
        let (mut random, mut text, mut commands) = (Random::new(round as u64 + 1), String::new(), Vec::new());
        for (key, row) in sizes.iter().enumerate().flat_map(|(key, &size)| (0..size).map(move |row| (key, row))) {
            let number = random.pick(&["-7", "-1", "0", "1", "2", "31", "170"]).to_string();
            let member = format!("m{}", row * 9 / 10 + round * sizes[key] / 2);
            let time = (1 + round * 100_000 + row / 3).to_string();
            let cells = [format!("k{key}"), member, number, time, (row % 5).to_string()];
            text += &(cells.join(",") + "\n");
            commands.extend(layouts.iter().map(|layout| {
                let layout = layout.replace("{3|last:1}", &cells[2][cells[2].len() - 1..]);
                // Redis 6.2 does not know `ms-*`.
                let layout = layout.replace("-*", &format!("-{}", row % 3));
                let filled =
                    (1..).zip(&cells).fold(layout, |text, (at, cell)| text.replace(&format!("{{{at}}}"), cell));
                filled.split(' ').map(Vec::from).collect()
            }));
        }
        let workspace = Workspace::new();
        workspace.write("in.csv", text);
        Self { workspace, layouts: layouts.to_vec(), commands }
    }

    fn run(&self, words: &[&str], more: &[&str]) -> Output {
        let layouts: Vec<_> = self.layouts.iter().flat_map(|layout| ["-l", layout]).collect();
        self.workspace.run(&[words, &["in.csv", "--no-header"], &layouts, more].concat())
    }

    fn load(&self, url: &str, more: &[&str]) -> Output {
        self.run(&["load", "--json", "--url", url], more)
    }

    fn verify(&self, url: &str, more: &[&str]) -> Output {
        self.run(&["verify", "--url", url], more)
    }

    /// Writes `out.resp`, and returns the number of its commands.
    fn build(&self, more: &[&str]) -> u64 {
        let report = self.run(&["build", "--json", "--force", "-o", "out.resp"], more).success().json();
        report["output"]["commands"].as_u64().unwrap()
    }

    fn pipe(&self, server: &Server) -> Output {
        server.pipe(&self.workspace.path("out.resp"))
    }
}

fn run(server: &mut Server, commands: &str) {
    commands.split(';').for_each(|words| server.query(words.split_whitespace().collect::<Vec<_>>()));
}

/// What a server holds, apart from when it expires. A HyperLogLog is its form and its count.
fn contents(server: &mut Server) -> Vec<(String, String)> {
    let keys = keys(server);
    let describe = |key: Vec<u8>| {
        let key = String::from_utf8(key).unwrap();
        let value = if key.starts_with("seen:") {
            format!("{:?}", (server.query::<Vec<u8>>(("GETRANGE", &key, 4, 4)), server.query::<u64>(("PFCOUNT", &key))))
        } else {
            // The digest covers whether a key expires.
            let expires = server.query::<i64>(("PTTL", &key));
            server.query::<()>(("PERSIST", &key));
            let digest = server.query::<Vec<String>>(("DEBUG", "DIGEST-VALUE", &key)).concat();
            if expires > 0 {
                server.query::<()>(("PEXPIRE", &key, expires));
            }
            digest
        };
        (key, value)
    };
    keys.into_iter().map(describe).collect()
}

/// Also requires that all keys expire if `options` say so, and none otherwise.
#[track_caller]
fn assert_holds(server: &mut Server, expected: &[(String, String)], options: &[&str]) {
    let (found, name) = (contents(server), &server.build.name);
    let differing: Vec<_> = found.iter().filter(|key| !expected.contains(key)).collect();
    assert!(found == expected, "{name} with {options:?}: {} keys, and these differ: {differing:?}", found.len());
    let expires = options.contains(&"--ttl") || options.contains(&"--expire-at");
    for (key, _) in found {
        assert_eq!(server.query::<i64>(("TTL", &key)) > 0, expires, "{name} with {options:?}: {key}");
    }
}

#[test]
fn a_merge_does_what_the_jobs_commands_do_on_every_server() {
    for (turn, build) in builds().iter().enumerate() {
        // A large key takes several steps, and is a dense HyperLogLog.
        let largest = if turn % 4 == 0 { 2300 } else { 200 };
        let jobs = [0, 1].map(|round| Job::new(round, &[1, 40, largest], &LAYOUTS));
        let (mut ours, mut oracle) = (Server::start(build, &[]), Server::start(build, &[]));
        let expected = jobs.each_ref().map(|job| {
            replay(&mut oracle, &job.commands);
            contents(&mut oracle)
        });
        let expiries = [&[][..], &["--ttl", "1d"], &["--expire-at", EXPIRY.0]];
        for (is_file, expiry) in [(true, expiries[turn % 3]), (false, expiries[(turn + 1) % 3])] {
            ours.query::<()>("FLUSHALL");
            for (round, (job, expected)) in jobs.iter().zip(&expected).enumerate() {
                if is_file {
                    let commands = job.build(&[&["--format", "resp"], expiry].concat());
                    assert!(job.pipe(&ours).success().text().contains(&format!("errors: 0, replies: {commands}\n")));
                } else {
                    job.load(&ours.url(), &[expiry, &["--merge"][..round]].concat()).success();
                }
                assert_holds(&mut ours, expected, expiry);
                // `contents` has counted each HyperLogLog, and moved each moment of expiry a little.
                if !expiry.contains(&"--expire-at") {
                    job.verify(&ours.url(), &[expiry, &["--merged"][..round]].concat()).success();
                }
            }
        }
    }
}

#[test]
fn a_replaced_key_is_its_final_value_however_often_it_is_sent() {
    let (job, older) = (Job::new(0, &[3, 11_500], &LAYOUTS), Job::new(1, &[3, 20], &LAYOUTS));
    let (mut ours, mut oracle) = (Server::start(newest_build(), &[]), Server::start(newest_build(), &[]));
    replay(&mut oracle, &job.commands);
    let expected = contents(&mut oracle);
    for options in [&["--format", "resp", "--replace"][..], &["--format", "restore", "--ttl", "1d"], &["--replace"]] {
        ours.query::<()>("FLUSHALL");
        replay(&mut ours, &older.commands);
        for _ in 0..2 {
            if options[0] == "--format" {
                job.build(options);
                job.pipe(&ours).success();
            } else {
                job.load(&ours.url(), options).success();
            }
        }
        assert_holds(&mut ours, &expected, options);
    }
}

#[test]
fn a_cluster_takes_every_merge() {
    let mut cluster = Cluster::create(newest_build(), 3, &[]);
    let mut oracle = Server::start(newest_build(), &[]);
    for round in 0..2 {
        let job = Job::new(round, &[5, 300], &LAYOUTS);
        job.load(&cluster.url(), &["--merge", "--ttl", "1d"]).success();
        job.verify(&cluster.url(), &["--merged", "--ttl", "1d"]).success();
        replay(&mut oracle, &job.commands);
    }
    let mut found: Vec<_> = cluster.nodes.iter_mut().flat_map(contents).collect();
    found.sort();
    assert_eq!(found, contents(&mut oracle));
}

#[test]
fn a_broken_connection_never_counts_twice() {
    let (mut ours, mut oracle) = (Server::start(newest_build(), &[]), Server::start(newest_build(), &[]));
    for (write, layouts, size) in [
        ("INCRBY", &LAYOUTS[1..2], 50),
        ("APPEND", &LAYOUTS[2..3], 50),
        ("HINCRBY", &LAYOUTS[4..7], 500),
        ("ZINCRBY", &LAYOUTS[8..9], 1500),
        ("LPUSH", &LAYOUTS[16..18], 50),
        ("PFMERGE", &LAYOUTS[18..19], 50),
        ("XADD", &LAYOUTS[19..20], 1500),
    ] {
        run(&mut ours, "FLUSHALL");
        run(&mut oracle, "FLUSHALL");
        // The first round finds no keys, and the others add to them.
        for (round, expiry) in [&[][..], &[], &["--ttl", "1d"]].into_iter().enumerate() {
            let fates = [Fate::Unanswered, Fate::Dropped, Fate::Unanswered, Fate::Delivered];
            let mut fates = fates.into_iter().cycle().skip(round % 2);
            // A long transaction comes in several pieces, of which the last decides.
            let (last, mut is_writing) = (if size > 50 { "EXEC\r\n" } else { write }, false);
            let proxy = Proxy::start(ours.port, move |piece| {
                is_writing |= holds(piece, write);
                if is_writing && holds(piece, last) || is_restoring(piece) {
                    fates.next().unwrap()
                } else {
                    Fate::Delivered
                }
            });
            let job = Job::new(round, &[2, size], layouts);
            let loaded = job.load(&proxy.url, &[expiry, &["--merge"][..round.min(1)]].concat()).success().json();
            assert!(loaded["reconnections"].as_u64().unwrap() >= 1, "{write}");
            replay(&mut oracle, &job.commands);
            assert_holds(&mut ours, &contents(&mut oracle), expiry);
        }
    }
}

#[test]
fn a_lost_step_that_adds_nothing_still_sets_its_other_fields() {
    let mut server = Server::start(newest_build(), &[]);
    run(&mut server, "HSET h n 5; ZADD z 1e300 n");
    for (write, layouts) in
        [("HINCRBY", ["HINCRBY h n 0", "HSET h new 1"]), ("ZINCRBY", ["ZINCRBY z 1 n", "ZADD z 1 new"])]
    {
        let mut fate = Some(Fate::Dropped);
        let proxy =
            Proxy::start(server.port, move |piece| fate.take_if(|_| holds(piece, write)).unwrap_or(Fate::Delivered));
        assert_eq!(Job::new(0, &[1], &layouts).load(&proxy.url, &["--merge"]).success().json()["reconnections"], 1);
    }
    assert_eq!((server.query(("HLEN", "h")), server.query(("ZCARD", "z"))), (2, 2));
}

#[test]
fn a_counter_that_changes_under_a_broken_connection_is_not_guessed_at() {
    let server = Arc::new(Mutex::new(Server::start(newest_build(), &[])));
    let (port, meddler) = (server.lock().unwrap().port, Arc::downgrade(&server));
    let proxy = Proxy::start(port, move |piece| {
        if !holds(piece, "HINCRBY") && !is_restoring(piece) {
            return Fate::Delivered;
        }
        // One of the two counters looks as if the step had arrived.
        run(&mut meddler.upgrade().unwrap().lock().unwrap(), "HINCRBY h a 1");
        Fate::Dropped
    });
    let job = Job::new(0, &[1], &["HINCRBY h a 1", "HINCRBY h b 1"]);
    job.load(&proxy.url, &[]).trouble(&["does not show whether", "load again with --replace", "would count twice"]);
    job.load(&proxy.url, &["--merge"]).trouble(&["do not simply load again", "--replace would drop"]);
}

#[test]
fn what_a_second_load_would_add_to_is_refused_before_any_write() {
    let mut server = Server::start(newest_build(), &[]);
    let job = Job::new(0, &[3], &LAYOUTS);
    for (existing, key) in [
        ("SET sum:k0 1", "sum:k0"),
        ("SET text:k0 x", "text:k0"),
        ("HSET counts:k0 other 1", "counts:k0"),
        ("ZADD points:k0 1 other", "points:k0"),
        ("XADD log:k0 MAXLEN 0 9-9 a b", "log:k0"),
    ] {
        run(&mut server, &format!("FLUSHALL; {existing}"));
        job.load(&server.url(), &[]).trouble(&[&format!("\"{key}\" exists"), "nothing was sent", "--merge"]);
        assert_eq!(server.query::<u64>("DBSIZE"), 1);
    }
    run(&mut server, "FLUSHALL; XADD log:k0 1-0 a b");
    job.load(&server.url(), &["--merge"]).trouble(&["has reached the job's first id, 1-0", "nothing was sent"]);
    assert_eq!(server.query::<u64>("DBSIZE"), 1);

    run(&mut server, "FLUSHALL; SET first:k0 old; PFADD seen:k0 old; ZADD ranks:k1 1 old; HSET firsts:k0 m0 old");
    job.load(&server.url(), &["--ttl", "1d"]).success();
    assert_eq!((server.query(("GET", "first:k0")), server.query(("TTL", "first:k0"))), ("old".to_owned(), -1));
    job.verify(&server.url(), &["--ttl", "1d", "--merged"]).success();
}

#[test]
fn a_write_that_the_key_cannot_take_is_an_error_and_gives_it_no_expiry() {
    for build in [nearest_build("redis-6.2"), newest_build()] {
        let mut server = Server::start(build, &[]);
        for (existing, layout) in [
            ("SET k text", "INCR k"),
            ("SET k 9223372036854775807", "INCR k"),
            ("HSET k f text", "HINCRBY k f 1"),
            ("ZADD k inf m", "ZINCRBY k -inf m"),
            ("SADD k m", "APPEND k x"),
            ("SET k text", "PFADD k x"),
            ("XADD k 5-0 a b", "XADD k 4-0 a b"),
        ] {
            run(&mut server, &format!("FLUSHALL; {existing}"));
            let (job, before) = (Job::new(0, &[1], &[layout]), contents(&mut server));
            job.build(&["--format", "resp", "--ttl", "1d"]);
            assert_eq!(job.pipe(&server).status, Some(1), "{layout}");
            job.load(&server.url(), &["--merge", "--ttl", "1d"]).trouble(&["\"k\""]);
            assert_holds(&mut server, &before, &[]);
        }
    }
}

#[test]
fn next_steps_say_whether_a_file_may_be_sent_twice_and_verify_the_same_records() {
    let steps = |layout, more: &[&str]| {
        let report = Job::new(0, &[9], &[layout]).run(&["build", "--json", "--format", "resp", "-o", "out"], more);
        report.success().json()["output"]["next_steps"].to_string()
    };
    assert!(steps("INCR {1}", &[]).contains("would count twice"));
    assert!(!steps("INCR {1}", &["--replace"]).contains("twice"));
    let steps = steps("PFADD {1} {2}", &["--where", "4>1"]);
    assert!(steps.contains("can be sent again") && steps.contains("--where"), "{steps}");
}

#[test]
fn verify_finds_each_difference_and_a_merge_excuses_only_some() {
    let job_of = |change: &str| {
        let is_changed = |layout: &&str| change.contains(&layout.split(' ').nth(1).unwrap().replace("{1}", "k0"));
        Job::new(0, &[1200], &LAYOUTS.into_iter().filter(is_changed).collect::<Vec<_>>())
    };
    let mut server = Server::start(newest_build(), &[]);
    for (change, detail, is_merge) in [
        ("INCR sum:k0", "at byte", true),
        ("SET sum:k0 text", "instead of", false),
        ("APPEND text:k0 !", "at byte", false),
        ("HINCRBY counts:k0 m7 1", "in the field \"m7\"", true),
        ("HDEL counts:k0 m7", "lacks the field", false),
        ("ZINCRBY points:k0 1 m7", "has the score", true),
        ("ZADD ranks:k0 999 mostm7", "has the score", true),
        ("ZADD ranks:k0 -999 mostm7", "has the score", false),
        ("ZADD ranks:k0 999 least1", "has the score", false),
        ("GEOADD places:k0 1 1 m7", "has the score", false),
        ("LPOP ends:k0", "as element 0", false),
        ("LINSERT ends:k0 BEFORE rightm0 old", "as element 1200", true),
        ("PFADD seen:k0 a b c d e", "not the job's", true),
        ("DEL seen:k0; PFADD seen:k0 m1", "has not counted all", false),
        ("SET seen:k0 HYLL", "not a HyperLogLog", false),
        ("XDEL log:k0 350-1", "350-2 where 350-1 should be", false),
        ("XDEL log:k0 400-2", "lacks the message 400-2", false),
        ("XADD log:k0 999-0 a b", "has 1,201 entries", true),
        ("DEL log:k0; XADD log:k0 1-0 who m0", "other fields or values in the message 1-0", false),
    ] {
        let job = job_of(change);
        run(&mut server, "FLUSHALL");
        job.load(&server.url(), &[]).success();
        run(&mut server, change);
        let text = job.verify(&server.url(), &[]).exits(1, &["1 with other contents"]).text();
        assert!(text.contains(detail), "{change}: {text}");
        let text = job.verify(&server.url(), &["--merged"]).exits(i32::from(!is_merge), &[]).text();
        let has_counters = job.layouts.iter().any(|layout| layout.contains("INCR"));
        assert_eq!(text.contains("Not checked: the values of counters"), has_counters, "{change}: {text}");
    }
    let job = job_of("seen:k0");
    run(&mut server, "FLUSHALL");
    job.load(&server.url(), &[]).success();
    run(&mut server, "PFCOUNT seen:k0; PFDEBUG TODENSE seen:k0");
    job.verify(&server.url(), &[]).success();
}

#[test]
fn each_key_keeps_its_own_expiry_and_one_that_has_run_out_is_no_fault() {
    let workspace = Workspace::new();
    workspace.write("in.csv", format!("id,ttl,until\nlong,7200000,\nshort,1,\nfixed,,{}\nnever,,\n", EXPIRY.1));
    let layouts = [
        "SET s:{id} 1 PX {ttl?}",
        "PEXPIREAT s:{id} {until?}",
        "HINCRBY h:{id} n 1",
        "PEXPIRE h:{id} {ttl?}",
        "PEXPIREAT h:{id} {until?}",
    ];
    let job: Vec<_> = layouts.iter().flat_map(|layout| ["-l", layout]).chain(["in.csv"]).collect();
    workspace.json(&[&["build", "--format", "resp", "-o", "out.resp"], &job[..]].concat());
    for (build, is_file) in [(nearest_build("redis-6.2"), true), (newest_build(), false)] {
        let mut server = Server::start(build, &[]);
        let url = server.url();
        let command = |name, more: &[&str]| workspace.run(&[&[name, "--json", "--url", &url], &job[..], more].concat());
        command("verify", &[]).exits(1, &["8 missing"]);
        if is_file { server.pipe(&workspace.path("out.resp")) } else { command("load", &[]) }.success();
        wait_until("the short keys expire", || server.query::<u64>(("EXISTS", "s:short", "h:short")) == 0);
        for kind in ["s", "h"] {
            let [long, fixed, never] =
                ["long", "fixed", "never"].map(|id| server.query::<i64>(("TTL", format!("{kind}:{id}"))));
            assert!((7000..=7200).contains(&long) && fixed > 1 << 30 && never == -1);
        }
        let verified = command("verify", &[]).success().json();
        assert_eq!((&verified["checked_keys"], &verified["expired_keys"]), (&8.into(), &2.into()));
        command("verify", &["--min-ttl", "3h"]).exits(1, &["2 missing", "2 with another TTL"]);

        run(&mut server, "DEL s:long; EXPIRE s:never 99; EXPIRE h:fixed 99; PERSIST s:fixed");
        // The one key that is left with a relative expiry cannot date the load for the two that have run out.
        command("verify", &[]).exits(1, &["3 missing", "3 with another TTL"]);
    }
}

#[test]
fn keys_that_expire_during_a_check_are_no_fault_and_those_that_nothing_dates_are_missing() {
    let mut server = Server::start(newest_build(), &[]);
    let job = Job::new(0, &[1], &["SET brief 1 PX 1", "SET lasting 1"]);
    job.load(&server.url(), &[]).success();
    wait_until("the key expires", || !server.query::<bool>(("EXISTS", "brief")));
    assert!(job.verify(&server.url(), &[]).exits(1, &["1 missing"]).text().contains("it may have expired"));

    let now = || std::time::UNIX_EPOCH.elapsed().unwrap().as_millis();
    let end = now() + 4000;
    let job = Job::new(0, &[1], &[format!("SET soon 1 PXAT {end}").leak(), "SET lasting 1"]);
    job.load(&server.url(), &[]).success();
    let proxy = Proxy::start(server.port, move |piece| {
        if holds(piece, "soon") {
            wait_until("the key expires", || now() > end);
        }
        Fate::Delivered
    });
    // On a slow machine the key may be gone before the check begins.
    let verified = job.verify(&proxy.url, &["--json"]).success().json();
    assert_eq!(verified["expired_keys"].as_u64().unwrap() + 1, verified["checked_keys"]);
}
