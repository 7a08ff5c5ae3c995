//! Predicted against measured memory on every server: a small version of `scripts/accuracy`.

mod cases;
mod data;
mod measure;
#[path = "../support/mod.rs"]
mod support;

use measure::{Route, measure};

const RECORDS: usize = 40_000;
/// Stricter than the promise, whose allowance in bytes would hide several percent of such small cases.
const MOST_MISS: f64 = 0.01;
/// In a smaller case, the server's own buffers would be most of what is measured.
const LEAST_BYTES: f64 = 500_000.0;

fn assert_accurate(case: &cases::Case, records: usize, routes: &[Route]) {
    for reading in measure(case, records, routes) {
        assert!(reading.measured >= LEAST_BYTES, "{reading}");
        assert!(reading.miss() <= MOST_MISS && reading.is_within_promise(), "{reading} ({:+.2}%)", reading.percent());
        // A range would excuse an error, so only a case that needs one may have a wide one.
        let width = (reading.range[1] - reading.range[0]) / reading.predicted;
        assert!(width <= if case.varies { 0.25 } else { MOST_MISS }, "{reading}");
    }
}

#[test]
fn every_shape_restores_to_the_predicted_memory() {
    for case in cases::reference().iter().chain(&cases::shapes()) {
        assert_accurate(case, RECORDS, &Route::ALL[..1]);
    }
}

#[test]
fn everyday_types_take_the_predicted_memory_from_a_dump_and_from_commands() {
    cases::everyday().iter().for_each(|case| assert_accurate(case, RECORDS, &[Route::ALL[0], Route::ALL[2]]));
}

#[test]
fn commands_take_the_predicted_memory() {
    cases::by_commands().iter().for_each(|case| assert_accurate(case, RECORDS, &Route::ALL[2..3]));
}

#[test]
fn a_budget_is_judged_by_the_top_of_what_differs_between_starts() {
    let workspace = support::Workspace::new();
    workspace.sample("in.txt", &["md5", "--records", "5000"]);
    let layout = "HSET {1} a 1 b 2 c 3 d 4 e {1}{1}{1}";
    let job = ["estimate", "in.txt", "-l", layout, "--target", "redis-8.8"];
    let memory = workspace.json(&job)["memory"]["redis-8.8"].take();
    let [used, top] = [&memory["used_bytes"], &memory["range_bytes"][1]].map(|bytes| bytes.as_u64().unwrap());
    assert!(top > used + used / 20 && memory["peak_bytes"].as_u64() >= Some(top), "{memory}");
    for (budget, status) in [(top - 1, 1), (top, 0)] {
        workspace.run(&[&job[..], &["--budget", &budget.to_string()]].concat()).exits(status, &[]);
    }
    // Only some of the targets have a range here.
    assert!(workspace.run(&[&job[..4], &["--verbose"]].concat()).success().text().contains("range"));
    let distinct = workspace.json(&["estimate", "in.txt", "-l", "HSET {1} a{1} 1 b{1} 2 c{1} {1}{1}{1}"]);
    assert!(distinct["memory"]["redis-8.8"]["range_bytes"].is_null(), "{distinct}");
}

#[test]
fn random_jobs_take_the_predicted_memory_by_every_route() {
    for (seed, route) in [1, 2, 3, 4, 6].into_iter().zip(Route::ALL) {
        // Some draw compact layouts, which need more records to be large enough.
        assert_accurate(&cases::random(seed), 2 * RECORDS, &[route]);
    }
}

#[test]
fn the_prediction_does_not_depend_on_threads_or_memory() {
    let workspace = support::Workspace::new();
    workspace.write("job.conf", "cluster-enabled yes\n");
    let layouts = cases::random(4).write_input(&workspace, "input.txt", 5 * RECORDS);
    let mut job = vec!["estimate", "input.txt", "--no-header", "--server-config", "job.conf"];
    job.extend(layouts.iter().flat_map(|layout| ["-l", layout]));
    let memory = |resources: &[&str]| workspace.json(&[&job, resources].concat())["memory"].take();
    let alone = memory(&["--threads", "1"]);
    assert!(alone["redis-6.2"]["used_bytes"].as_u64() > Some(1_000_000), "{alone}");
    assert_eq!(alone, memory(&["--threads", "3", "--memory", "64mb"]));
}
