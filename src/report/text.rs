//! The report for a terminal: a summary of about 15 lines, or the whole of it.

use super::parts::percent;
use super::result::Report;
use super::terminal::{Grid, WIDTH, write_sentences, write_step, write_wrapped};
use crate::base::units::Size;
use crate::forecast::{MemoryReport, Usage, span};
use crate::format::words::shell;
use crate::output::Delivery;
use crate::target::Target;
use std::fmt::{self, Formatter};

/// The rows of prefixes in the summary of a dump, and in a summary that has other things to say.
const MAIN_ROWS: usize = 7;
const SIDE_ROWS: usize = 4;

/// `{}` is the summary, and `{:#}` the whole report.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.summary())?;
        write_sentences(f, &self.input_notes)?;
        self.changes.iter().try_for_each(|changes| write!(f, "\nChanges\n{changes}"))?;
        write_sentences(f, self.unpriced_note())?;
        match self.leading() {
            Some((target, memory)) if f.alternate() => self.write_all_memory(f, target, memory)?,
            Some((target, memory)) => self.write_memory(f, target, memory)?,
            None => {}
        }
        if let Some(change) = &self.baseline {
            let table = change.table(if f.alternate() { usize::MAX } else { SIDE_ROWS });
            writeln!(f, "\n{}", change.summary())?;
            if !table.rows.is_empty() {
                table.fmt(f)?;
            }
        }
        if !self.advice.is_empty() {
            writeln!(f, "\nAdvice")?;
            write_sentences(f, self.advice.iter().map(|advice| &advice.message))?;
        }
        if !self.passed_checks.is_empty() {
            writeln!(f, "\n{}", self.passed_checks.join("\n"))?;
        }
        self.output.iter().try_for_each(|output| writeln!(f).and_then(|()| output.fmt(f)))
    }
}

impl Report {
    /// What the command suggests after an estimate, if anything can help. A build's steps are in its `output`.
    pub fn next_step(&self) -> Option<&'static str> {
        if self.output.is_some() || self.memory.is_empty() || self.keys == 0 {
            return None;
        }
        if self.is_of_dump() {
            return Some("--keys FILE lists each key's memory, and `rdbforge build --target` converts the dump.");
        }
        let can_be_built = self.failed_checks.is_empty() && self.projection.is_none();
        match (can_be_built, self.context.can_be_planned) {
            (true, true) => {
                Some("`rdbforge build` with -o writes this data, and `rdbforge plan` seeks a smaller layout.")
            }
            (true, false) => Some("`rdbforge build` with -o writes this data."),
            (false, true) => Some("`rdbforge plan` with the same options seeks a smaller layout."),
            (false, false) => None,
        }
    }

    fn write_memory(&self, f: &mut Formatter<'_>, target: Target, memory: &MemoryReport) -> fmt::Result {
        let Usage { used_bytes, range_bytes, provision_bytes, .. } = memory.usage;
        let range = range_bytes.map(|range| format!(" (range {})", span(range))).unwrap_or_default();
        let (used, (each, unit), provision) = (Size(used_bytes), self.bytes_for_each(memory), Size(provision_bytes));
        if self.is_of_dump() && self.has_prefixes() {
            let rows = if self.output.is_some() { SIDE_ROWS } else { MAIN_ROWS };
            write!(f, "\n{}", self.prefix_table(target, rows))?;
            let largest = self.largest_keys.iter().max_by_key(|key| key.bytes[&target]).filter(|_| rows == MAIN_ROWS);
            write_sentences(
                f,
                largest.map(|key| format!("The largest key is {}, with {}.", key.key, Size(key.bytes[&target]))),
            )?;
        }
        writeln!(f, "\n{}", self.scope())?;
        write_sentences(
            f,
            [format!("{used}{range} on {target}, {each:.1} B a {unit}. Provision {provision} of RAM.")],
        )?;
        self.write_other_targets(f, target)?;
        write_sentences(f, self.shard_summary(target).into_iter().chain(self.projection_note()))?;
        write_sentences(f, self.assumptions.iter().skip(Usage::ASSUMPTIONS))
    }

    /// Several to a line, in columns.
    fn write_other_targets(&self, f: &mut Formatter<'_>, leading: Target) -> fmt::Result {
        let others = self.targets().filter(|(target, _)| *target != leading);
        let rows = others.map(|(target, memory)| {
            let cells = [self.marked_name(target), Size(memory.usage.used_bytes).to_string()];
            cells.into_iter().chain(self.price_of_moving(target)).collect()
        });
        let table = Grid {
            head: vec![""; 2 + usize::from(self.price_of_moving(leading).is_some())],
            text_columns: 1,
            rows: rows.collect(),
        }
        .to_string();
        let cells: Vec<_> = table.lines().skip(1).collect();
        let Some(first) = cells.first() else { return Ok(()) };
        let mut lines: Vec<_> = cells.chunks(WIDTH / (first.len() + 2)).map(|line| line.join("  ")).collect();
        match (self.footnote(), lines.last_mut()) {
            (Some(note), Some(last)) if last.len() + 2 + note.len() <= WIDTH => *last += &format!("  {note}"),
            (note, _) => lines.extend(note.map(|note| format!("  {note}"))),
        }
        writeln!(f, "{}", lines.join("\n"))
    }

    fn write_all_memory(&self, f: &mut Formatter<'_>, target: Target, memory: &MemoryReport) -> fmt::Result {
        if self.has_prefixes() {
            write!(f, "\nPrefixes on {target}\n{}", self.prefix_table(target, usize::MAX))?;
        }
        if !self.databases.is_empty() {
            write!(f, "\n{}", self.database_table(target))?;
        }
        write!(f, "\n{}\n{}", self.scope(), self.target_table())?;
        write_sentences(f, self.footnote())?;
        write_sentences(f, self.projection_note())?;
        if self.keys > 0 {
            self.write_details(f, target, memory)?;
        }
        writeln!(f, "\nAssumptions")?;
        write_sentences(f, &self.assumptions)
    }

    fn write_details(&self, f: &mut Formatter<'_>, target: Target, memory: &MemoryReport) -> fmt::Result {
        let on = if self.memory.len() > 1 { format!(" on {target}") } else { String::new() };
        let used = memory.usage.used_bytes;
        let parts = memory.parts().into_iter().filter(|(_, bytes)| *bytes > 0);
        let rows = parts.map(|(name, bytes)| vec![name.into(), Size(bytes).to_string(), percent(bytes, used)]);
        let table = Grid { head: vec!["part", "memory", "share"], text_columns: 1, rows: rows.collect() };
        write!(f, "\nWhere it goes{on}\n{table}\nKeys\n{}", memory.encoding_table())?;
        for spread in &self.entries_per_key {
            writeln!(f, "  Entries per {}: {}", spread.kind, spread.summary())?;
        }
        let mut largest = self.largest_table(target);
        largest.rows.truncate(3);
        write!(f, "\n{largest}")?;
        match self.shard_summary(target) {
            Some(summary) => write!(f, "\nShards\n{}  {summary}\n", self.shard_table(target)),
            None => Ok(()),
        }
    }
}

/// `{}` has the steps in brief, and `{:#}` with their reasons.
impl fmt::Display for Delivery {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let path = if self.path == "-" { "standard output".to_owned() } else { shell(self.path.as_bytes()) };
        let empty = self.empty_after.map(|moment| format!(" It restores empty after {moment}.")).unwrap_or_default();
        write_wrapped(f, "", 2, &format!("Wrote {path} ({}).{empty} Next steps:", Size(self.bytes)))?;
        self.warnings.iter().try_for_each(|warning| write_step(f, "!", &format!("Warning: {warning}.")))?;
        let steps = if f.alternate() { &self.next_steps } else { &self.brief_steps };
        (1..).zip(steps).try_for_each(|(number, step)| write_step(f, &format!("{number}."), step))
    }
}
