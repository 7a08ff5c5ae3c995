//! A plan as the command prints it: with the details of one row, or of all with `{:#}`.

use super::result::{Candidate, DeployedLayout, Plan, Withheld};
use crate::base::units::{Count, Size};
use crate::forecast::span;
use crate::report::counted;
use std::fmt::{self, Formatter};

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let best = &self.candidates[0];
        write!(f, "{} records, {} duplicates", Count(self.records), Count(self.duplicates))?;
        if self.duplicates > 0 {
            f.write_str(" (fields, members or values)")?;
        }
        let others = [
            (self.rejected, "left out"),
            (self.filtered, "filtered"),
            (self.cells_left_out, "cells left out"),
            (self.expired, "expired keys"),
        ];
        others.iter().filter(|it| it.0 > 0).try_for_each(|(count, what)| write!(f, ", {} {what}", Count(*count)))?;
        self.input_notes.iter().try_for_each(|note| write!(f, "\n  {note}"))?;

        let copies = if self.copies > 1 { format!("{} copies of ", self.copies) } else { String::new() };
        let server = if self.memory.len() > 1 { "the server that needs the most" } else { best.heaviest().0.name() };
        writeln!(f, "\n\nMemory for {copies}{} records on {server}", Count(self.planned_records))?;
        let head = ["#", "memory", "per record", "saving", "largest key", "read hit", "miss"];
        write_row(f, head.map(String::from), "")?;
        (1..).zip(&self.candidates).try_for_each(|(number, candidate)| write_figures(f, number, candidate))?;
        if !self.conditional.is_empty() {
            writeln!(f, "With changes to the server or the application")?;
        }
        let all = || (1..).zip(self.candidates.iter().chain(&self.conditional));
        all().skip(self.candidates.len()).try_for_each(|(number, candidate)| write_figures(f, number, candidate))?;
        writeln!(f, "Figures after ~ come from a sample. Reads are the server's CPU time, in multiples of a GET.\n")?;

        let is_whole = f.alternate();
        for (number, candidate) in all().filter(|(number, _)| is_whole || *number == self.picked) {
            write_details(f, number, candidate)?;
            match all().find(|(_, other)| other.gives_up == candidate.gives_up && other.gives_up.len() > 1) {
                Some((first, _)) if is_whole && first < number => writeln!(f, "       Gives up the same as {first}.")?,
                _ => candidate.gives_up.iter().try_for_each(|loss| writeln!(f, "       Gives up {loss}."))?,
            }
        }

        let mut remarks: Vec<String> = self.deployed.iter().map(|layout| self.verdict(layout)).collect();
        remarks.extend(self.about_withheld());
        remarks.extend(self.notes.iter().chain(&self.passed_checks).cloned());
        remarks.extend(self.shard_count.map(|shards| format!("The budget takes {}.", counted(shards as u64, "shard"))));
        if !is_whole && all().count() > 1 {
            remarks.push("--verbose shows the layout of every row, and --pick N takes row N.".into());
        }
        writeln!(f)?;
        remarks.iter().try_for_each(|remark| writeln!(f, "{remark}"))?;
        let reader = "`rdbforge lookup --code` writes the code that reads it.";
        match self.picked {
            1 if best.given && !self.deployed.is_empty() && self.candidates.iter().any(|it| it.saving > 0.0) => {
                writeln!(f, "Other rows are smaller for these records, but a deployed layout stays. Build it with")?;
            }
            1 if best.given => writeln!(f, "Nothing beats your layout by enough to change it. Build it with")?,
            1 => writeln!(f, "Layout 1 is recommended. {reader} Build it with")?,
            number => writeln!(f, "Layout {number} is picked. {reader} Build it with")?,
        }
        writeln!(f, "  {}", self.command)
    }
}

impl Plan {
    fn verdict(&self, deployed: &DeployedLayout) -> String {
        let layouts = &self.candidates.iter().find(|candidate| candidate.given).unwrap_or(&self.candidates[0]).layout;
        let which = match layouts.iter().position(|layout| *layout == deployed.layout) {
            Some(index) if layouts.len() > 1 => format!("layout number {} of the job", index + 1),
            _ => "your layout".into(),
        };
        let until = deployed
            .overflow_records
            .map_or("at any size".into(), |records| format!("until about {} records", Count(records)));
        let until = until + &deployed.largest_id.map_or(String::new(), |id| format!(", and ids up to {}", Count(id)));
        let verdict = match (deployed.keep, deployed.outgrown) {
            (true, false) => format!("Keep {which}: it holds {until}."),
            (true, true) => format!("Keep {which}, as no other was found; it was meant to hold {until}."),
            (false, true) if deployed.overflow_records == Some(0) => {
                format!("Replace {which}: it cannot hold these records within the job's limits.")
            }
            (false, true) => format!("Replace {which}: it was meant to hold {until}."),
            (false, false) => format!("Fingerprints are smaller, though {which} holds {until}."),
        };
        verdict
            + "\nAnother layout changes every key: load all the data under its new key names, switch the readers, and then delete the old keys."
    }

    fn about_withheld(&self) -> Option<String> {
        let offer = |Withheld { false_positives, memory }: &Withheld| {
            format!(
                "{false_positives:e} would need ~{} ({:.1} B a record)",
                Size(memory.used_bytes),
                memory.bytes_per_record
            )
        };
        let offers: Vec<_> = self.withheld.iter().map(offer).collect();
        (!offers.is_empty()).then(|| format!("With fingerprints, --false-positives {}.", offers.join(", and ")))
    }
}

fn write_row(f: &mut Formatter<'_>, cells: [String; 7], idea: &str) -> fmt::Result {
    let cells: String =
        cells.iter().zip([3, 13, 12, 8, 13, 10, 7]).map(|(cell, width)| format!("{cell:>width$}")).collect();
    writeln!(f, "{}", format!("{cells}  {idea}").trim_end())
}

fn write_figures(f: &mut Formatter<'_>, number: usize, candidate: &Candidate) -> fmt::Result {
    let (_, footprint) = candidate.heaviest();
    let times = |cost: Option<f64>| cost.map_or("-".into(), |cost| format!("{cost:.1}x"));
    let cells = [
        number.to_string(),
        format!("{}{}", if candidate.exact { "" } else { "~" }, Size(footprint.used_bytes)),
        format!("{:.1} B", footprint.bytes_per_record),
        if candidate.given { "-".into() } else { format!("{:.0}%", (100.0 * candidate.saving).floor()) },
        Size(candidate.largest_key.bytes).to_string(),
        times(candidate.read_cost.map(|cost| cost.hit)),
        times(candidate.read_cost.map(|cost| cost.miss)),
    ];
    let rate = candidate.false_positive_rate;
    let catches = [
        footprint.range_bytes.map(|range| format!("range {}", span(range))),
        (rate > 0.0).then(|| format!("false positives {rate:.1e}")),
        candidate.searched_by_client.then(|| "your code searches the reply".into()),
        candidate.oldest_target.map(|target| format!("needs {target}")),
        (!candidate.config_lines.is_empty()).then(|| "needs raised thresholds".into()),
    ];
    let words: Vec<_> = [candidate.idea.clone()].into_iter().chain(catches.into_iter().flatten()).collect();
    write_row(f, cells, &words.join("; "))
}

fn write_details(f: &mut Formatter<'_>, number: usize, candidate: &Candidate) -> fmt::Result {
    for (index, layout) in candidate.layout.iter().enumerate() {
        let layout: String =
            layout.chars().flat_map(|c| if c.is_control() { c.escape_debug().collect() } else { vec![c] }).collect();
        writeln!(f, "{:>3}  {layout}", if index == 0 { number.to_string() } else { String::new() })?;
    }
    if let Some(target) = candidate.oldest_target {
        writeln!(f, "       Needs {target} or later, or Valkey: give yours with --target.")?;
    }
    if !candidate.config_lines.is_empty() {
        writeln!(f, "       Needs these lines in redis.conf, and that file as --server-config:")?;
        candidate.config_lines.iter().try_for_each(|line| writeln!(f, "         {line}"))?;
    }
    if candidate.searched_by_client {
        writeln!(f, "       A read returns a whole bucket, which the application searches.")?;
    }
    if let Some(id) = candidate.largest_id {
        writeln!(f, "       The largest id that fits is {}.", Count(id))?;
    }
    let Some(records) = candidate.overflow_records.map(Count) else { return Ok(()) };
    match candidate.false_positive_rate {
        0.0 => writeln!(f, "       Buckets overflow at about {records} records."),
        rate => writeln!(
            f,
            "       Finds every stored id, and at most {rate:.1e} of absent ones until buckets overflow at about {records} records."
        ),
    }
}
