//! Prints predicted against measured `used_memory` as Markdown. `scripts/accuracy` runs it.

#[allow(dead_code, reason = "only the test asks whether a case varies")]
#[path = "../tests/accuracy/cases.rs"]
mod cases;
#[path = "../tests/accuracy/data.rs"]
mod data;
#[path = "../tests/accuracy/measure.rs"]
mod measure;
#[path = "../tests/support/mod.rs"]
mod support;

use clap::Parser;
use measure::{Reading, Route, measure};
use std::process::ExitCode;
use support::builds;

/// Loads each case into every server and compares its memory with the prediction. Exits 1 on a miss.
#[derive(Parser)]
#[command(name = "scripts/accuracy", bin_name = "scripts/accuracy")]
struct Options {
    /// Records in each case
    #[arg(long, default_value_t = 200_000)]
    records: usize,
    /// How many random cases follow the fixed ones
    #[arg(long, default_value_t = 8)]
    random: u64,
    /// The seed of the first random case
    #[arg(long, default_value_t = 1001)]
    seed: u64,
    /// Only the cases whose name contains this
    #[arg(long, default_value = "", hide_default_value = true)]
    case: String,
    /// Only the routes whose name contains this, such as RDB or cluster
    #[arg(long, default_value = "", hide_default_value = true)]
    route: String,
    /// Also print every load, and not only the largest errors
    #[arg(long)]
    each: bool,
    /// Cargo passes this to every benchmark.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let named = |name: &str, part: &str| name.to_lowercase().contains(&part.to_lowercase());
    let routes: Vec<_> = Route::ALL.into_iter().filter(|route| named(&route.name(), &options.route)).collect();
    let random = (options.seed..).take(options.random as usize).map(cases::random);
    let mut readings = Vec::new();
    for case in cases::reference()
        .into_iter()
        .chain(cases::shapes())
        .chain(cases::everyday())
        .chain(cases::by_commands())
        .chain(random)
    {
        if named(&case.name, &options.case) {
            eprintln!("Measuring: {}", case.name);
            readings.extend(measure(&case, options.records, &routes));
        }
    }
    if readings.is_empty() {
        eprintln!("No case or no route has such a name.");
        return ExitCode::from(2);
    }

    print_largest_errors(&routes, &readings);
    for &route in routes.iter().filter(|_| options.each) {
        print_table(route, &readings.iter().filter(|reading| reading.route == route).collect::<Vec<_>>());
    }
    let misses: Vec<_> = readings.iter().filter(|reading| !reading.is_within_promise()).collect();
    println!("{} of {} loads are within the promise.", readings.len() - misses.len(), readings.len());
    misses.iter().for_each(|miss| println!("- {miss}"));
    ExitCode::from(u8::from(!misses.is_empty()))
}

/// For each server and route.
fn print_largest_errors(routes: &[Route], readings: &[Reading]) {
    let names: Vec<_> = routes.iter().map(|route| route.name()).collect();
    println!("| Server | {} |\n|---|{}", names.join(" | "), "--:|".repeat(names.len()));
    for build in builds() {
        let cell = |route: &Route| {
            let loads = readings.iter().filter(|reading| reading.route == *route && reading.build.name == build.name);
            let largest = loads.max_by(|a, b| a.miss().total_cmp(&b.miss())).expect("a load for each case");
            format!("{:+.2}%", (100.0 * largest.miss()).copysign(largest.percent()))
        };
        println!("| {} | {} |", build.name, Vec::from_iter(routes.iter().map(cell)).join(" | "));
    }
    println!();
}

/// Each cell is the measured megabytes, and by how much the prediction differs. A star says that the
/// report has a range, which holds the measure.
fn print_table(route: Route, readings: &[&Reading]) {
    let names: Vec<_> = builds().iter().map(|build| build.name.as_str()).collect();
    println!("### {}\n\n| Case | {} |\n|---|{}", route.name(), names.join(" | "), "--:|".repeat(names.len()));
    for row in readings.chunks(names.len()) {
        let cell = |cell: &&Reading| {
            let in_range = if cell.range[0] < cell.range[1] && cell.miss() == 0.0 { "*" } else { "" };
            format!("{:.1} {:+.2}%{in_range}", cell.measured / 1e6, cell.percent())
        };
        let cells: Vec<_> = row.iter().map(cell).collect();
        println!("| {} | {} |", row[0].case, cells.join(" | "));
    }
    println!();
}
