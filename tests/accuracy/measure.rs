//! Building a case with the real command, loading it into a real server, and reading `used_memory`.

use crate::cases::Case;
use crate::data::NULL;
use crate::support::{Build, Server, Workspace, builds, wait_until};
use std::path::Path;
use std::sync::Mutex;

/// Servers at once. They mostly wait for their background job.
const AT_ONCE: usize = 5;
/// The promise: this share, plus these bytes for buffers and the like, which do not grow with the data.
const TOLERANCE: f64 = 0.01;
const SLACK: f64 = 100_000.0;

/// How data reaches which kind of server.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Route {
    pub format: &'static str,
    pub cluster: bool,
}

impl Route {
    pub const ALL: [Self; 5] = [
        Self { format: "rdb", cluster: false },
        Self { format: "rdb", cluster: true },
        Self { format: "resp", cluster: false },
        Self { format: "resp", cluster: true },
        Self { format: "restore", cluster: false },
    ];

    pub fn name(self) -> String {
        format!("{}, {}", self.format.to_uppercase(), if self.cluster { "cluster" } else { "standalone" })
    }
}

pub struct Reading {
    pub case: String,
    pub route: Route,
    pub build: &'static Build,
    pub predicted: f64,
    /// The report's range, or else the prediction twice.
    pub range: [f64; 2],
    pub measured: f64,
}

impl Reading {
    pub fn percent(&self) -> f64 {
        100.0 * (self.predicted / self.measured - 1.0)
    }

    /// The share of the measured memory by which it lies outside the range.
    pub fn miss(&self) -> f64 {
        (self.measured - self.measured.clamp(self.range[0], self.range[1])).abs() / self.measured
    }

    pub fn is_within_promise(&self) -> bool {
        self.miss() <= TOLERANCE + SLACK / self.measured
    }
}

impl std::fmt::Display for Reading {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { case, route, build, predicted, range, measured } = self;
        write!(f, "{case}; {}; {}: predicted {predicted} in {range:?}, measured {measured}", route.name(), build.name)
    }
}

/// One reading for each route and installed server, in that order.
pub fn measure(case: &Case, records: usize, routes: &[Route]) -> Vec<Reading> {
    let workspace = Workspace::new();
    let layouts = case.write_input(&workspace, "input.txt", records);
    let trials = routes.iter().flat_map(|&route| builds().iter().map(move |build| Trial { case, route, build }));
    let (trials, readings) = (Mutex::new(trials.enumerate()), Mutex::new(Vec::new()));
    std::thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(|| {
                for (index, trial) in std::iter::from_fn(|| trials.lock().unwrap().next()) {
                    let reading = trial.run(workspace.path("input.txt").to_str().unwrap(), &layouts);
                    readings.lock().unwrap().push((index, reading));
                }
            });
        }
    });
    let mut readings = readings.into_inner().unwrap();
    readings.sort_by_key(|(index, _)| *index);
    readings.into_iter().map(|(_, reading)| reading).collect()
}

struct Trial<'a> {
    case: &'a Case,
    route: Route,
    build: &'static Build,
}

impl Trial<'_> {
    fn run(&self, input: &str, layouts: &[String]) -> Reading {
        let workspace = Workspace::new();
        let report = self.build_output(&workspace, input, layouts);
        let mut server = self.start(&workspace, "absent");
        let empty = server.used_memory();
        if self.route.format == "rdb" {
            drop(server);
            server = self.start(&workspace, "output");
        } else {
            self.pipe(&mut server, &workspace.path("output"));
        }
        assert_eq!(server.query::<u64>("DBSIZE"), report["keys"], "{}", self.case.name);
        server.settle(self.build, self.route.cluster);
        let memory = &report["memory"][self.build.target];
        let predicted = memory["used_bytes"].as_f64().expect("a prediction");
        Reading {
            case: self.case.name.clone(),
            route: self.route,
            build: self.build,
            predicted,
            range: [0, 1].map(|end| memory["range_bytes"][end].as_f64().unwrap_or(predicted)),
            measured: server.used_memory() - empty,
        }
    }

    fn settings(&self) -> impl Iterator<Item = (&str, &str)> {
        let settings = self.case.settings.iter().map(|(name, value)| (*name, value.as_str()));
        let known = |(name, _): &(&str, _)| self.build.target >= "redis-7.2" || !name.starts_with("set-max-listpack");
        settings.filter(known).chain(self.route.cluster.then_some(("cluster-enabled", "yes")))
    }

    fn build_output(&self, workspace: &Workspace, input: &str, layouts: &[String]) -> serde_json::Value {
        workspace
            .write("job.conf", self.settings().map(|(name, value)| format!("{name} {value}\n")).collect::<String>());
        let mut args =
            vec!["build", input, "--no-header", "--null", NULL, "-o", "output", "--format", self.route.format];
        args.extend(["--server-config", "job.conf", "--allocator", self.build.allocator]);
        args.extend(layouts.iter().flat_map(|layout| ["-l", layout]));
        if !self.case.any_target || self.build.target == "redis-6.2" {
            args.extend(["--target", self.build.target]);
        }
        args.extend((self.case.replaces && self.route.format == "resp").then_some("--replace"));
        if self.case.expires {
            args.extend(["--ttl", "2d"]);
        }
        workspace.json(&args)
    }

    fn start(&self, workspace: &Workspace, dump: &str) -> Server {
        Server::for_measuring(self.build, workspace, dump, self.settings())
    }

    fn pipe(&self, server: &mut Server, commands: &Path) {
        if self.route.cluster {
            wait_until("the node takes writes", || {
                server.query::<String>(("CLUSTER", "INFO")).contains("cluster_state:ok")
            });
        }
        server.pipe(commands).success();
        wait_until("the sender has gone", || server.info("connected_clients") == Some(1));
        // What scripts leave in the interpreter would count as data.
        server.query::<()>(("SCRIPT", "FLUSH", "SYNC"));
    }
}
