//! The charts of the page.

use super::svg::{Axis, Plot, Unit};
use crate::base::units::{Count, Size};
use crate::forecast::{Bar, Spread};
use crate::report::parts::{counted, percent};
use crate::report::result::Report;
use crate::target::Target;

/// Pixels in a plot with axes, and in one target's row.
const HEIGHT: usize = 190;
const ROW_HEIGHT: usize = 28;
/// More shards than this share bars, each of which shows its fullest.
const MOST_BARS: usize = 128;
/// Leaves room above the highest mark for its label.
const HEADROOM: f64 = 1.08;

/// One layout that `plan` considered.
#[derive(Clone, Debug)]
pub(crate) struct ChartedCandidate {
    /// Its commands.
    pub layouts: Vec<String>,
    pub used_bytes: u64,
    /// The server's time for one read, as a multiple of a plain `GET`.
    pub read_cost: f64,
    /// What sets it apart, such as "recommended" or "as given"; may be empty.
    pub label: String,
}

/// A stacked bar for each target.
pub fn parts(report: &Report) -> String {
    let most = report.memory.values().map(|memory| memory.usage.used_bytes).max().unwrap_or(0).max(1) as f64;
    let (mut plot, rows) = (Plot::default(), report.memory.len() as f64);
    for (row, (target, memory)) in report.targets().enumerate() {
        let (middle, used, mut left) = (1.0 - (row as f64 + 0.5) / rows, memory.usage.used_bytes, 0.0);
        for (colour, (name, bytes)) in memory.parts().into_iter().enumerate() {
            let right = left + bytes as f64 / most;
            let title = format!("{name}: {} ({})", Size(bytes), percent(bytes, used));
            plot.rect([left, right], [middle - 0.34 / rows, middle + 0.34 / rows], &format!("c{colour}"), &title);
            left = right;
        }
        plot.text([0.0, middle], [-74, 4], "start", "", &report.marked_name(target));
        plot.text([left, middle], [8, 4], "start", "strong", &Size(used).to_string());
    }
    plot.finish("rows", (ROW_HEIGHT * report.memory.len()).max(2 * ROW_HEIGHT), "Memory by part, for each target")
}

/// Keys by their entries, on a scale that doubles, against the threshold.
pub fn entries(spread: &Spread) -> String {
    let end =
        spread.max.max(spread.threshold.unwrap_or(0).min(spread.max.saturating_mul(512))).saturating_mul(2).max(8);
    let start = (spread.min.min(spread.threshold.unwrap_or(u64::MAX)) / 8).next_power_of_two();
    let next = |bar: &Bar| (bar.to < end).then(|| Bar::around(bar.to + 1));
    let bars: Vec<_> = std::iter::successors(Some(Bar::around(start)), next).collect();
    let count = bars.len() as f64;
    // Where a size ends, within its bar.
    let edge = |entries: u64| {
        let (at, bar) = (bars.partition_point(|bar| bar.to < entries), Bar::around(entries.max(1)));
        (at as f64 + (entries + 1 - bar.from) as f64 / (bar.to + 1 - bar.from) as f64) / count
    };
    let powers = start.ilog2()..=end.ilog2();
    let powers = powers.clone().step_by(powers.count().div_ceil(5)).map(|power| 1u64 << power);
    let ticks = powers.map(|size| (edge(size) - 0.5 / count, Count(size).to_string()));
    let keys = Axis::to(spread.histogram.iter().map(|bar| bar.keys).max().unwrap_or(0) as f64 * HEADROOM, Unit::Things);

    let mut plot = Plot::with_axes(ticks, &keys, "entries in a key");
    for bar in &spread.histogram {
        let is_past = spread.threshold.is_some_and(|threshold| bar.from > threshold);
        let range = if bar.from == bar.to { String::new() } else { format!("{} to ", Count(bar.from)) };
        let title = format!("{range}{}: {}", Count(bar.to), counted(bar.keys, "key"));
        let (right, top) = (edge(bar.to), keys.place(bar.keys as f64).max(0.008));
        plot.rect([right - 0.92 / count, right - 0.08 / count], [0.0, top], if is_past { "c1" } else { "c0" }, &title);
    }
    if let Some(threshold) = spread.threshold.filter(|threshold| *threshold <= end) {
        let x = edge(threshold);
        plot.line([x, 0.0], [x, 1.0], "limit");
        plot.text(
            [x, 1.0],
            [0, -5],
            if x > 0.7 { "end" } else { "middle" },
            "limit",
            &format!("compact up to {}", Count(threshold)),
        );
    }
    plot.finish("plot", HEIGHT, "Keys by their number of entries")
}

/// An axis for memory up to `most`, and the budget if it is near enough to leave the data readable.
fn memory_axis(report: &Report, most: u64) -> (Axis, impl Fn(&mut Plot, &Axis)) {
    let budget = report.budget_bytes.filter(|budget| budget / 10 <= most);
    let draw = move |plot: &mut Plot, axis: &Axis| {
        budget.inspect(|&budget| plot.limit(axis.place(budget as f64), &format!("budget {}", Size(budget))));
    };
    (Axis::to(most.max(budget.unwrap_or(0)) as f64 * HEADROOM, Unit::Bytes), draw)
}

/// The fullest server's memory against the number of records, with its range.
pub fn growth(report: &Report, target: Target) -> String {
    let points = &report.growth;
    let (memory, draw_budget) = memory_axis(report, points.iter().map(|(_, usage)| usage.at_most()).max().unwrap_or(0));
    let records = Axis::to(points.last().map_or(0, |(records, _)| *records) as f64, Unit::Things);
    let place = |at: u64, bytes: u64| [records.place(at as f64), memory.place(bytes as f64)];
    let edge = |side: usize| points.iter().map(move |(at, usage)| place(*at, usage.range()[side]));

    let mut plot = Plot::with_axes(records.ticks(), &memory, "records");
    plot.path("polygon", edge(0).chain(edge(1).rev()));
    plot.path("polyline", points.iter().map(|(at, usage)| place(*at, usage.used_bytes)));
    draw_budget(&mut plot, &memory);
    let (asked, used) = (report.priced_records(), report.fullest(target).1.used_bytes);
    let (at, label) = (place(asked, used), Size(used).to_string());
    plot.dot(at, "c0", &format!("{}: {label}", counted(asked, "record")));
    plot.text(at, [2, -10], if at[0] > 0.3 { "end" } else { "middle" }, "strong", &label);
    plot.finish("plot", HEIGHT, "Memory against the number of records")
}

/// A bar for each shard.
pub fn shards(report: &Report, target: Target) -> String {
    let shards: Vec<_> = report.shards.iter().map(|shard| shard.memory[&target]).enumerate().collect();
    let (memory, draw_budget) = memory_axis(report, report.fullest(target).1.used_bytes);
    let (count, group) = (shards.len() as f64, shards.len().div_ceil(MOST_BARS));
    let labelled = (0..shards.len()).step_by(shards.len().div_ceil(8));
    let ticks = labelled.map(|index| ((index as f64 + 0.5) / count, index.to_string()));

    let mut plot = Plot::with_axes(ticks, &memory, "shard");
    for group in shards.chunks(group) {
        let Some((index, usage)) = group.iter().max_by_key(|(_, usage)| usage.used_bytes) else { continue };
        let (left, width) = (group[0].0 as f64 / count, group.len() as f64 / count);
        let class = if report.budget_bytes.is_some_and(|budget| usage.at_most() > budget) { "over" } else { "c0" };
        let (top, title) =
            (memory.place(usage.used_bytes as f64), format!("shard {index}: {}", Size(usage.used_bytes)));
        plot.rect([left + 0.14 * width, left + 0.86 * width], [0.0, top], class, &title);
    }
    draw_budget(&mut plot, &memory);
    plot.finish("plot", HEIGHT, "Memory of each shard")
}

/// A numbered dot for each candidate.
pub fn candidates(candidates: &[ChartedCandidate]) -> String {
    let most = |value: fn(&ChartedCandidate) -> f64| candidates.iter().map(value).fold(0.0, f64::max) * HEADROOM;
    let cost = Axis::to(most(|candidate| candidate.read_cost), Unit::Times);
    let memory = Axis::to(most(|candidate| candidate.used_bytes as f64), Unit::Bytes);
    let mut plot = Plot::with_axes(cost.ticks(), &memory, "cost of a read, against a plain GET");
    let mut labelled: Vec<[f64; 2]> = Vec::new();
    let place =
        |candidate: &ChartedCandidate| [cost.place(candidate.read_cost), memory.place(candidate.used_bytes as f64)];
    for (index, candidate) in candidates.iter().enumerate().rev() {
        plot.dot(place(candidate), if index == 0 { "c2" } else { "c0" }, &candidate.layouts.join("\n"));
    }
    for (index, at) in candidates.iter().map(place).enumerate() {
        // The numbers of dots that nearly coincide go on top of one another.
        let near = labelled.iter().filter(|other| (other[0] - at[0]).abs() < 0.04 && (other[1] - at[1]).abs() < 0.07);
        plot.text(at, [0, -9 - 13 * near.count() as i32], "middle", "strong", &(index + 1).to_string());
        labelled.push(at);
    }
    plot.finish("plot", HEIGHT, "Memory against read cost, for each layout")
}
