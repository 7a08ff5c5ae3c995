//! Random mixes of every command on a few shared keys, expiry included, against a replay.

mod support;

use support::{Command, Random, Server, Workspace, assert_same_data, builds};

/// Each is written so that putting cells in place of its braces gives the plain command. Those whose keys
/// share a letter can follow one another in any order.
const LAYOUTS: &[&str] = &[
    "SET n{key} {number}",
    "SET n{key} {number} NX",
    "SET n{key} {number} PXAT {time}000",
    "SET n{key} {number} NX EXAT {time}",
    "INCR n{key}",
    "INCRBY n{key} {number}",
    "SET t{key} {text}",
    "SET t{key} {text} NX",
    "APPEND t{key} {text}",
    "SETBIT t{key} {offset} {bit}",
    "HSET h{key} f{member} {number}",
    "HSET h{key} f0 {number} f1 {offset} name {text}",
    "HSETNX h{key} f{member} {number}",
    "HINCRBY h{key} f{member} {number}",
    "SADD s{key} {member} {text}",
    "ZADD z{key} {score} m{member}",
    "ZADD z{key} NX {score} m{member}",
    "ZADD z{key} GT {score} m{member} {number} m0",
    "ZADD z{key} LT {score} m{member}",
    "ZINCRBY z{key} {score} m{member}",
    "GEOADD g{key} {score} {number} m{member}",
    "GEOADD g{key} NX {number} {score} m{member}",
    "RPUSH l{key} {text}",
    "LPUSH l{key} {text} {number}",
    "PFADD p{key} {offset} {text}",
    "XADD x{key} {row}-{bit} a {text} f{bit} {number}",
];
const COLUMNS: [&str; 9] = ["row", "key", "member", "number", "score", "text", "offset", "bit", "time"];

struct Mix {
    layouts: Vec<String>,
    csv: String,
    commands: Vec<Command>,
}

/// Every layout has a key column of its own, which is empty in the rows that leave the layout out.
fn mix(seed: u64, rows: usize, keys: usize, members: usize) -> Mix {
    let mut random = Random::new(seed);
    let mut picked: Vec<String> = Vec::new();
    let letters =
        [0, 1].map(|_| LAYOUTS[random.below(LAYOUTS.len())].split('{').next().unwrap().chars().last().unwrap());
    for _ in 0..1 + random.below(8) {
        let letter = letters[random.below(2)];
        let fitting: Vec<_> = LAYOUTS.iter().filter(|layout| layout.contains(&format!(" {letter}{{key}}"))).collect();
        let layout = match random.below(8) {
            0 => format!("EXPIREAT {letter}{{key}} {{time}}"),
            1 => format!("PEXPIREAT {letter}{{key}} {{time}}123"),
            _ => fitting[random.below(fitting.len())].to_string(),
        };
        // Two messages from one row would have one id.
        if !(layout.starts_with("XADD") && picked.contains(&layout)) {
            picked.push(layout);
        }
    }
    picked.push("SET lasting {row}".into());
    // Layouts that share a key column always run together.
    let columns: Vec<_> = (0..picked.len()).map(|index| index - random.below(2).min(index)).collect();
    let names: Vec<_> =
        COLUMNS.iter().map(|name| name.to_string()).chain((0..picked.len()).map(|n| format!("k{n}"))).collect();
    let (mut csv, mut commands) = (names.join(",") + "\n", Vec::new());
    for row in 1..=rows {
        let has_passed = random.below(rows / 8) == 0;
        let time = random.below(1000) + if has_passed { 1_000_000 } else { 4_000_000_000 };
        let text = ["word", "12", "Zoë", "x"][random.below(4)].to_owned() + &random.below(members).to_string();
        let cells = [
            row.to_string(),
            String::new(),
            random.below(members).to_string(),
            (random.below(160) as i64 - 80).to_string(),
            format!("{}.{}", random.below(100) as i64 - 50, random.below(100)),
            text,
            random.below(4000).to_string(),
            random.below(2).to_string(),
            time.to_string(),
        ];
        let key = |_| if random.below(3) == 0 { String::new() } else { random.below(keys).to_string() };
        let keys: Vec<_> = picked.iter().map(key).collect();
        csv += &format!("{},{}\n", cells.join(","), keys.join(","));
        for (layout, key) in picked.iter().zip(columns.iter().map(|&column| &keys[column])) {
            if !key.is_empty() || !layout.contains("{key}") {
                let fill = |text: String, (name, cell): (&&str, &String)| text.replace(&format!("{{{name}}}"), cell);
                let plain = COLUMNS.iter().zip(&cells).fold(layout.replace("{key}", key), fill);
                commands.push(plain.split(' ').map(Vec::from).collect());
            }
        }
    }
    let layouts =
        picked.iter().zip(columns).map(|(layout, column)| layout.replace("{key}", &format!("{{k{column}?}}")));
    Mix { layouts: layouts.collect(), csv, commands }
}

fn build(workspace: &Workspace, mix: &Mix, options: &[&str]) -> Vec<u8> {
    let layouts: Vec<_> = mix.layouts.iter().flat_map(|layout| ["-l", layout]).collect();
    workspace.run(&[&["build", "in.csv", "-o", "out", "--force"], &layouts[..], options].concat()).success();
    workspace.read("out")
}

#[test]
fn small_mixes_match_a_replay_as_dumps_and_as_commands() {
    for seed in 0..90 {
        let (workspace, server) = (Workspace::new(), &builds()[seed % builds().len()]);
        let mix = mix(seed as u64, 80, [1, 4, 40][seed / 9 % 3], 5);
        println!("seed {seed}: {:?}", mix.layouts);
        workspace.write("in.csv", &mix.csv);
        let format = ["rdb", "resp", "rdb", "restore"][seed % 4];
        build(&workspace, &mix, &["--target", server.target, "--format", format]);
        let mut ours = if format == "rdb" {
            Server::restore(server, &workspace.path("out"), &[])
        } else {
            let ours = Server::start(server, &[]);
            ours.pipe(&workspace.path("out")).success();
            ours
        };
        assert_same_data(&mut ours, &mut Server::start(server, &[]), &mix.commands);
    }
}

/// Under the smallest cap, these keys are too large for one thread to sort.
#[test]
fn mixes_on_giant_keys_match_a_replay_with_any_threads_and_cap() {
    for seed in 0..18 {
        let (workspace, server) = (Workspace::new(), &builds()[seed % builds().len()]);
        let mix = mix(1000 + seed as u64, 25_000, 1, [4, 20_000][seed % 2]);
        println!("seed {seed}: {:?}", mix.layouts);
        workspace.write("in.csv", &mix.csv);
        let roomy = build(&workspace, &mix, &["--target", server.target, "--threads", "1"]);
        assert!(roomy == build(&workspace, &mix, &["--target", server.target, "--threads", "3", "--memory", "36MiB"]));
        let mut ours = Server::restore(server, &workspace.path("out"), &[]);
        assert_same_data(&mut ours, &mut Server::start(server, &[]), &mix.commands);
    }
}

/// Counters are folded while the input is read, so they need no temporary file under any cap.
#[test]
fn counting_spills_nothing_and_gives_the_same_sums() {
    let (workspace, mut random) = (Workspace::new(), Random::new(1));
    let mut mix = Mix { layouts: Vec::new(), csv: "page,user,points\n".into(), commands: Vec::new() };
    mix.layouts = ["INCR n{page}", "ZINCRBY z {points} {page}", "PFADD p{page|last:1} {user}"].map(String::from).into();
    for _ in 0..300_000 {
        let (page, user, points) = (random.below(300), random.below(20_000), random.below(1000) as f64 / 7.0);
        mix.csv += &format!("{page},{user},{points}\n");
        let plain =
            [format!("INCR n{page}"), format!("ZINCRBY z {points} {page}"), format!("PFADD p{} {user}", page % 10)];
        mix.commands.extend(plain.map(|words| words.split(' ').map(Vec::from).collect()));
    }
    workspace.write("in.csv", &mix.csv);
    assert!(build(&workspace, &mix, &[]) == build(&workspace, &mix, &["--memory", "36MiB"]));
    let server = support::newest_build();
    assert_same_data(
        &mut Server::restore(server, &workspace.path("out"), &[]),
        &mut Server::start(server, &[]),
        &mix.commands,
    );

    let layouts: Vec<_> = mix.layouts.iter().flat_map(|layout| ["-l", layout]).collect();
    let mut nowhere_to_spill =
        workspace.command(&[&["estimate", "in.csv", "--memory", "32MiB"], &layouts[..]].concat());
    support::Output::from(nowhere_to_spill.env("TMPDIR", "missing").output().unwrap()).success();
}

#[test]
fn what_a_server_would_refuse_names_its_place_and_cause() {
    for (layout, cells, expected) in [
        ("INCRBY k {a}", "9223372036854775807\n1", &["key \"k\"", "overflow"][..]),
        ("HINCRBY k f {a}", "1\n1.5", &["in.csv:3", "not an increment", "1.5"]),
        ("ZINCRBY k {a} m", "inf\n-inf", &["\"m\" of the key", "infinity minus infinity"]),
        ("GEOADD k 0 {a} m", "1\n90", &["in.csv:3", "not a latitude", "longitude comes first"]),
        ("XADD k {a} f v", "5-1\n5-x", &["in.csv:3", "not a stream id"]),
        ("XADD k {a}-* f v", "5\n4", &["the stream \"k\"", "4-0 after 5-0", "sort the input"]),
        ("SET k v EXAT {a|epoch}", "2100-01-01\n01/02/2100", &["in.csv:3", "not an ISO 8601 date", "01/02/2100"]),
        ("SET k v EX {a}", "5\n-1", &["in.csv:3", "not above zero", "EXPIRE"]),
        ("SETEX k 5 {a}", "1", &["not a command", "SET, APPEND, INCR", "XADD"]),
        ("RPUSH k {a|split:;}", &"x;".repeat(1_000_001), &["in.csv:2", "limit of 1,000,000 elements"]),
    ] {
        let workspace = Workspace::new();
        workspace.write("in.csv", format!("a\n{cells}\n"));
        workspace
            .run(&["build", "in.csv", "--dialect", "csv", "--header", "-l", layout, "-o", "out"])
            .trouble(expected);
        assert_eq!(workspace.names(), ["in.csv"]);
    }
}

#[test]
fn a_json_array_for_a_collection_asks_and_both_answers_work() {
    let workspace = Workspace::new();
    workspace.write("in.jsonl", "{\"tags\":[\"a\",\"b\"]}\n");
    let run = |layout| {
        workspace.run(&["build", "in.jsonl", "-l", layout, "--max-errors", "5", "--format", "resp", "-o", "-"])
    };
    run("SADD k {tags}").trouble(&["in.jsonl:1", "{tags[]}", "{tags|json}"]);
    assert!(run("RPUSH k {tags[]}").success().text().ends_with("$1\r\na\r\n$1\r\nb\r\n"));
    assert!(run("RPUSH k {tags|json}").success().text().ends_with("[\"a\",\"b\"]\r\n"));
}

#[test]
fn slips_in_a_layout_get_a_hint_that_works() {
    let workspace = Workspace::new();
    let run = |input: &str, layouts: &[&str]| {
        workspace.write("in.jsonl", input);
        let layouts: Vec<_> = layouts.iter().flat_map(|layout| ["-l", layout]).collect();
        workspace.run(&[&["estimate", "in.jsonl", "-q"], &layouts[..]].concat())
    };
    for lists in ["{\"t\":[1]}\n{\"id\":2}\n", "{\"t\":[1,null]}\n"] {
        run(lists, &["RPUSH l {t[]}"]).trouble(&["write {t[]?}"]);
        run(lists, &["RPUSH l {t[]?}"]).success();
    }
    run("{\"rows\":[{\"a\":1}]}\n", &["SADD s {a}"]).trouble(&["jq -c '.rows[]'"]);
    run("{\"price\":\"7,5\"}\n", &["ZADD z {price} m"]).trouble(&["decimal point"]);
    for layouts in [["HSET h:{id} a 1", "EXPIRE hh:{id} 60"], ["EXPIRE h:{id} 60", "HSET h:{id} a 1"]] {
        run("{\"id\":1}\n", &layouts).exits(0, &["gets no expiry"]);
    }
}

/// Builds the JSON Lines `input`, and compares the dump with a replay of `commands`.
fn assert_replays(input: &str, layouts: &[&str], commands: &[String]) {
    let (workspace, server) = (Workspace::new(), support::newest_build());
    workspace.write("in.jsonl", input);
    let layouts: Vec<_> = layouts.iter().flat_map(|layout| ["-l", layout]).collect();
    workspace.run(&[&["build", "in.jsonl", "-o", "out"], &layouts[..]].concat()).success();
    let commands: Vec<Command> = commands.iter().map(|words| words.split(' ').map(Vec::from).collect()).collect();
    assert_same_data(
        &mut Server::restore(server, &workspace.path("out"), &[]),
        &mut Server::start(server, &[]),
        &commands,
    );
}

#[test]
fn very_wide_rows_do_not_take_the_names_of_a_narrow_one() {
    let (mut input, mut commands) = (String::new(), Vec::new());
    for (id, width) in [(1, 2), (2, 1100), (3, 1100), (4, 2)] {
        let fields: String = (0..width).map(|n| format!(",\"f{width}.{n}\":{n}")).collect();
        input += &format!("{{\"id\":{id}{fields}}}\n");
        commands.push(format!("HSET k{id} id {id}{}", fields.replace('"', "").replace([',', ':'], " ")));
    }
    assert_replays(&input, &["HSET k{id} {*}"], &commands);
}

#[test]
fn layouts_with_and_without_a_list_keep_their_own_values() {
    let input = "{\"t\":1,\"v\":\"a\",\"tags\":[]}\n{\"t\":2,\"v\":\"b\",\"tags\":[0,100]}\n";
    let layouts = ["XADD t{tags[]} {t}-* v {v}", "XADD all {t}-* v {v}", "SADD k {tags[]}", "EXPIRE k {tags[]}"];
    let commands = ["XADD all 1-0 v a", "XADD t0 2-0 v b", "XADD t100 2-0 v b", "XADD all 2-0 v b"];
    assert_replays(input, &layouts, &commands.map(String::from));
}

#[test]
fn a_digest_that_was_not_needed_sets_no_width() {
    let input = "{\"id\":\"zz\",\"v\":null}\n{\"id\":\"6162\",\"v\":\"x\"}\n";
    assert_replays(input, &["SET {id|unhex} {v?}"], &["SET ab x".into()]);
}

#[test]
fn a_giant_counter_that_starts_anew_gives_the_same_commands_under_any_cap() {
    let layouts = ["INCR k", "EXPIRE k {ttl}"].map(String::from).into();
    let (workspace, mix) = (Workspace::new(), Mix { layouts, csv: String::new(), commands: Vec::new() });
    workspace.write("in.csv", "ttl\n0\n".to_owned() + &"100\n".repeat(50_000));
    let [roomy, capped] = ["4GiB", "36MiB"].map(|cap| build(&workspace, &mix, &["--format", "resp", "--memory", cap]));
    assert_eq!(String::from_utf8(roomy), String::from_utf8(capped));
}
