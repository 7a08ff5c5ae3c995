//! Predicted against measured memory on every server: a small version of `scripts/accuracy`.

mod cases;
mod data;
mod measure;
#[path = "../support/mod.rs"]
mod support;

use measure::{Route, measure};

const RECORDS: usize = 40_000;

fn assert_accurate(case: &cases::Case, routes: &[Route]) {
    for reading in measure(case, RECORDS, routes) {
        assert!(reading.is_within_promise(), "{reading} ({:+.2}%)", reading.percent());
    }
}

#[test]
fn every_shape_restores_to_the_predicted_memory() {
    for case in cases::reference().iter().chain(&cases::shapes()) {
        assert_accurate(case, &Route::ALL[..1]);
    }
}

#[test]
fn random_jobs_take_the_predicted_memory_by_every_route() {
    for (seed, route) in (1..).zip(Route::ALL) {
        assert_accurate(&cases::random(seed), &[route]);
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
