//! The sentences and tables that the forms of a report share.

use super::result::Report;
use super::terminal::Grid;
use crate::base::units::{Count, Size};
use crate::forecast::{MemoryReport, Spread, span};
use crate::target::Target;

/// With more shards than this, only the fullest and the emptiest are listed.
const SHARDS_LISTED: usize = 12;

/// `1 key` or `1,500 keys`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", Count(count), if count == 1 { "" } else { "s" })
}

/// `part` as a percentage of `whole`, with as many digits as it takes to show that it is not zero.
pub fn percent(part: u64, whole: u64) -> String {
    let share = 100.0 * part as f64 / whole.max(1) as f64;
    let decimals = if part == 0 { 0 } else { (-share.log10().floor()).max(1.0) as usize };
    format!("{share:.decimals$}%")
}

/// The change from `before` to `now`, such as `+12.5%`.
pub fn difference(before: u64, now: u64) -> String {
    match (before, now) {
        _ if before == now => "0%".into(),
        (0, _) => "new".into(),
        _ => format!("{}{}", if now < before { '-' } else { '+' }, percent(now.abs_diff(before), before)),
    }
}

impl Report {
    /// Whether the keys come from dumps, and not from records.
    pub(super) fn is_of_dump(&self) -> bool {
        self.layouts.is_empty()
    }

    /// The bytes for each record, or for each key of a dump, and which of the two it is.
    pub(super) fn bytes_for_each(&self, memory: &MemoryReport) -> (f64, &'static str) {
        // The keys of a base belong to no record.
        if !self.is_of_dump() && (self.dumps.is_empty() || self.changes.is_some()) {
            return (memory.bytes_per_record, "record");
        }
        let keys = self.keys - self.unpriced.iter().map(|unpriced| unpriced.keys).sum::<u64>();
        (memory.usage.used_bytes as f64 / (keys * u64::from(self.copies)).max(1) as f64, "key")
    }

    /// What a move to `target` does to the memory, if the job has a server of its own and the report has others.
    pub(super) fn price_of_moving(&self, target: Target) -> Option<String> {
        let own = self.memory.get(&self.context.target?).filter(|_| self.memory.len() > 1)?;
        Some(difference(own.usage.used_bytes, self.memory[&target].usage.used_bytes))
    }

    /// Those of the [`input_notes`](Self::input_notes) that point to a likely mistake, such as a misspelt field.
    pub fn input_warnings(&self) -> impl Iterator<Item = &str> {
        crate::data::batch::warnings(&self.input_notes)
    }

    pub(super) fn summary(&self) -> String {
        let if_any = |count: u64, what: &str| (count > 0).then(|| format!("{} {what}", Count(count)));
        if self.is_of_dump() {
            let keys = format!("{} ({} without a TTL)", counted(self.keys, "key"), Count(self.keys_without_ttl));
            let left_out = [if_any(self.filtered, "filtered out"), if_any(self.expired, "expired and left out")];
            let replaced = if_any(self.replaced, "replaced by another of the same name");
            return Vec::from_iter([keys].into_iter().chain(left_out.into_iter().flatten()).chain(replaced)).join(", ");
        }
        let mut parts = vec![counted(self.records, "record")];
        parts.extend([if_any(self.rejected, "rejected"), if_any(self.filtered, "filtered")].into_iter().flatten());
        parts.extend((self.cells_left_out > 0).then(|| counted(self.cells_left_out, "cell") + " left out"));
        let unit = if self.duplicates > 0 { " (fields, members or values)" } else { "" };
        parts.push(counted(self.duplicates, "duplicate") + unit);
        parts.extend((self.expired > 0).then(|| counted(self.expired, "expired key")));
        parts.extend((self.replaced > 0).then(|| counted(self.replaced, "key") + " of the base replaced"));
        let with_ttl = if_any(self.keys_with_ttl, "with a TTL").map(|text| format!(" ({text})"));
        parts.push(counted(self.keys, "key") + &with_ttl.unwrap_or_default());
        parts.join(", ")
    }

    /// What the figures count, such as "Memory for 3 copies, 4 shards together".
    pub(super) fn scope(&self) -> String {
        let copies = (self.copies > 1).then(|| format!("{} copies", Count(self.copies.into())));
        let projected = self.projection.as_ref().map(|projection| {
            format!(
                "{} in about {}",
                counted(projection.records, "record"),
                counted(projection.keys.unwrap_or(0), "key")
            )
        });
        let what = copies.into_iter().chain(projected).collect::<Vec<_>>().join(" of ");
        let shards = self.shards.len() as u64;
        let shards = if shards > 1 { format!(", {} together", counted(shards, "shard")) } else { String::new() };
        format!("Memory{}{what}{shards}", if what.is_empty() { "" } else { " for " })
    }

    /// Why there is no projection, or how many shards it needs.
    pub(crate) fn projection_note(&self) -> Option<String> {
        let projection = self.projection.as_ref()?;
        let records = counted(projection.records, "record");
        if let Some(reason) = &projection.reason {
            return Some(format!("The sample cannot support a projection to {records}: {reason}."));
        }
        let budget = Size(self.budget_bytes?);
        Some(match projection.shards_needed {
            Some(shards) => format!("At {budget} each, {records} need {}.", counted(shards, "shard")),
            None => format!("No number of shards holds {records} at {budget} each; smaller keys spread better."),
        })
    }

    pub(super) fn target_table(&self) -> Grid {
        let has_ranges = self.memory.values().any(|memory| memory.usage.range_bytes.is_some());
        let row = |(target, memory): (Target, &MemoryReport)| {
            let usage = memory.usage;
            let mut row = vec![self.marked_name(target), Size(usage.used_bytes).to_string()];
            row.extend(self.price_of_moving(target));
            row.extend(has_ranges.then(|| usage.range_bytes.map_or("-".into(), span)));
            row.extend([format!("{:.1} B", self.bytes_for_each(memory).0), Size(usage.peak_bytes).to_string()]);
            row.extend([span(usage.rss_bytes), Size(usage.provision_bytes).to_string()]);
            row
        };
        let mut head = vec!["target", "used"];
        head.extend(self.context.target.and_then(|own| self.price_of_moving(own)).map(|_| "change"));
        head.extend(has_ranges.then_some("range"));
        head.extend([if self.is_of_dump() { "per key" } else { "per record" }, "peak", "RSS", "provision"]);
        Grid { head, text_columns: 1, rows: self.targets().map(row).collect() }
    }

    /// The name of `target`, with a star if the output does not load there.
    pub(super) fn marked_name(&self, target: Target) -> String {
        format!("{target}{}", if self.context.loads_on(target) { "" } else { "*" })
    }

    /// Explains the stars of [`marked_name`](Self::marked_name), if there are any.
    pub(super) fn footnote(&self) -> Option<&'static str> {
        let has_star = self.memory.keys().any(|&target| !self.context.loads_on(target));
        has_star.then_some("* only with --target")
    }

    pub(super) fn largest_table(&self, target: Target) -> Grid {
        let mut keys = Vec::from_iter(&self.largest_keys);
        keys.sort_by_key(|key| std::cmp::Reverse(key.bytes[&target]));
        let rows = keys.into_iter().map(|key| {
            vec![key.key.clone(), key.kind.into(), Count(key.entries).to_string(), Size(key.bytes[&target]).to_string()]
        });
        Grid { head: vec!["largest in the input", "type", "entries", "memory"], text_columns: 2, rows: rows.collect() }
    }

    pub(super) fn shard_summary(&self, target: Target) -> Option<String> {
        let (shard, usage) = self.fullest(target);
        let (fullest, skew) = (Size(usage.used_bytes), self.skew_on(target));
        Some(format!("The fullest is shard {}, with {fullest}: {skew:.2} times the average.", shard?))
    }

    pub(super) fn shard_table(&self, target: Target) -> Grid {
        let mut listed: Vec<_> = self.shards.iter().enumerate().collect();
        if listed.len() > SHARDS_LISTED {
            listed.sort_by_key(|(_, shard)| std::cmp::Reverse(shard.memory[&target].used_bytes));
            listed.drain(3..listed.len() - 2);
        }
        let rows = listed.into_iter().map(|(index, shard)| {
            let slots = match shard.slots[..] {
                [] => "-".into(),
                [[first, last]] => format!("{first}-{last}"),
                ref ranges => format!("{} ranges", ranges.len()),
            };
            let usage = shard.memory[&target];
            let sizes =
                [usage.used_bytes, usage.peak_bytes, usage.provision_bytes].map(|bytes| Size(bytes).to_string());
            [index.to_string(), slots, Count(shard.keys).to_string()].into_iter().chain(sizes).collect()
        });
        let first = if self.shards.len() > SHARDS_LISTED { "fullest, emptiest" } else { "shard" };
        Grid {
            head: vec![first, "slots", "input keys", "used", "peak", "provision"],
            text_columns: 2,
            rows: rows.collect(),
        }
    }
}

impl Spread {
    pub(super) fn summary(&self) -> String {
        let [min, median, p99, max] = [self.min, self.median, self.p99, self.max].map(Count);
        let sizes =
            if min == max { max.to_string() } else { format!("{min} to {max}, median {median}, 99% within {p99}") };
        let compact = self.threshold.map(|most| format!("; compact up to {}", Count(most))).unwrap_or_default();
        format!("{sizes}{compact}.")
    }
}

impl MemoryReport {
    pub(super) fn encoding_table(&self) -> Grid {
        let rows = self.encodings.iter().filter(|class| class.keys > 0).map(|class| {
            let [keys, entries] = [class.keys, class.entries].map(|count| Count(count).to_string());
            vec![class.kind.into(), class.encoding.into(), keys, entries, Size(class.bytes).to_string()]
        });
        Grid { head: vec!["type", "encoding", "keys", "entries", "memory"], text_columns: 2, rows: rows.collect() }
    }
}
