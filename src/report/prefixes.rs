//! The tables that divide memory by prefix and by database, and what they leave unpriced.

use super::parts::{counted, difference, percent};
use super::result::{Change, Prefix, PrefixChange, Report};
use super::terminal::Grid;
use crate::base::quote;
use crate::base::units::{Count, Size};
use crate::target::Target;

/// The most characters of a prefix that a table shows.
const LONGEST_SHOWN: usize = 60;

/// A prefix with as many keys as before has changed if its memory has, by one part in this many. Less is rounding.
const NOTABLE: u64 = 1000;

fn shown(prefix: &str) -> String {
    let text = quote::value(prefix.as_bytes());
    text.char_indices().nth(LONGEST_SHOWN).map(|(cut, _)| format!("{}...", &text[..cut])).unwrap_or(text)
}

impl Report {
    /// Whether the prefixes say more than the total does.
    pub(super) fn has_prefixes(&self) -> bool {
        self.prefixes.len() > usize::from(!self.is_of_dump())
    }

    /// The prefixes, largest on `target` first.
    pub(super) fn prefixes_on(&self, target: Target) -> Vec<&Prefix> {
        let mut prefixes = Vec::from_iter(&self.prefixes);
        prefixes.sort_by_key(|prefix| std::cmp::Reverse(prefix.memory[&target].used_bytes));
        prefixes
    }

    /// At most `most` rows. If there are more prefixes, the last row sums the rest.
    pub(super) fn prefix_table(&self, target: Target, most: usize) -> Grid {
        let prefixes = self.prefixes_on(target);
        let (listed, rest) = prefixes.split_at(if prefixes.len() > most { most - 1 } else { prefixes.len() });
        let row = |name: String, types: String, prefixes: &[&Prefix]| {
            let sum = |figure: fn(&Prefix) -> u64| prefixes.iter().map(|prefix| figure(prefix)).sum::<u64>();
            let keys = [sum(|prefix| prefix.keys), sum(|prefix| prefix.keys_without_ttl)];
            let bytes = prefixes.iter().map(|prefix| prefix.memory[&target].used_bytes).sum();
            let [keys, without_ttl, memory, share] = self.share_cells(target, keys, bytes);
            let unpriced = if sum(|prefix| prefix.unpriced_keys) > 0 { " + unpriced" } else { "" };
            vec![name, types, keys, without_ttl, memory + unpriced, share]
        };
        let types = |prefix: &Prefix| {
            if prefix.types.len() > 2 {
                "mixed".into()
            } else {
                Vec::from_iter(prefix.types.iter().map(|name| shown(name))).join(", ")
            }
        };
        let rows = listed.iter().map(|prefix| row(shown(&prefix.prefix), types(prefix), &[prefix]));
        let rest = (!rest.is_empty()).then(|| row(format!("({} more)", rest.len()), String::new(), rest));
        let keys = if self.input_memory.is_empty() { "keys" } else { "input keys" };
        let head = vec!["prefix", "type", keys, "no TTL", "memory", "share"];
        Grid { head, text_columns: 2, rows: rows.chain(rest).collect() }
    }

    pub(super) fn database_table(&self, target: Target) -> Grid {
        let rows = self.databases.iter().map(|db| {
            let cells = self.share_cells(target, [db.keys, db.keys_without_ttl], db.memory[&target].used_bytes);
            [db.db.to_string()].into_iter().chain(cells).collect()
        });
        Grid { head: vec!["database", "keys", "no TTL", "memory", "share"], text_columns: 1, rows: rows.collect() }
    }

    fn share_cells(&self, target: Target, keys: [u64; 2], bytes: u64) -> [String; 4] {
        let [keys, without_ttl] = keys.map(|count| Count(count).to_string());
        [keys, without_ttl, Size(bytes).to_string(), percent(bytes, self.memory[&target].usage.used_bytes)]
    }

    /// A sentence about the keys whose memory is unknown, if there are any.
    pub fn unpriced_note(&self) -> Option<String> {
        let kinds = self.unpriced.iter().map(|unpriced| {
            let (keys, kind) = (counted(unpriced.keys, "key"), shown(&unpriced.kind));
            let what = if unpriced.keys == 0 {
                "what modules keep outside any key".into()
            } else {
                format!("{keys} of type {kind}")
            };
            format!("{what} ({} in the dump)", Size(unpriced.saved_bytes))
        });
        let kinds = Vec::from_iter(kinds).join(", ");
        (!kinds.is_empty()).then(|| format!("Unpriced, and left out of all memory figures: {kinds}."))
    }
}

impl Change {
    /// The prefixes that have changed, the greatest growth first. If there are more than `most`, those that have
    /// changed the least share the last row.
    pub(super) fn table(&self, most: usize) -> Grid {
        let gap = |prefix: &PrefixChange| prefix.used_bytes.abs_diff(prefix.baseline_bytes);
        let has_changed = |prefix: &&PrefixChange| {
            prefix.keys != prefix.baseline_keys || gap(prefix) > prefix.baseline_bytes / NOTABLE
        };
        let mut changed: Vec<_> = self.prefixes.iter().filter(has_changed).enumerate().collect();
        changed.sort_by_key(|(_, prefix)| std::cmp::Reverse(gap(prefix)));
        let rest = changed.split_off(if changed.len() > most { most - 1 } else { changed.len() });
        changed.sort_by_key(|(rank, _)| *rank);

        let row = |name: String, prefixes: &[(usize, &PrefixChange)]| {
            let sum = |figure: fn(&PrefixChange) -> u64| prefixes.iter().map(|(_, prefix)| figure(prefix)).sum();
            let (keys_before, keys): (u64, u64) = (sum(|prefix| prefix.baseline_keys), sum(|prefix| prefix.keys));
            let (before, now): (u64, u64) = (sum(|prefix| prefix.baseline_bytes), sum(|prefix| prefix.used_bytes));
            let change = format!("{}{}", if now < before { '-' } else { '+' }, Size(now.abs_diff(before)));
            let from = if keys == keys_before { String::new() } else { format!("{} to ", Count(keys_before)) };
            let keys = format!("{from}{}", Count(keys));
            vec![name, keys, Size(before).to_string(), Size(now).to_string(), change, difference(before, now)]
        };
        let rows = changed.iter().map(|listed| row(shown(&listed.1.prefix), &[*listed]));
        let rest = (!rest.is_empty()).then(|| row(format!("({} more)", rest.len()), &rest));
        let head = vec!["prefix", "keys", "baseline", "now", "change", "%"];
        Grid { head, text_columns: 1, rows: rows.chain(rest).collect() }
    }

    pub(super) fn summary(&self) -> String {
        let Self { target, baseline_bytes: before, used_bytes: now, .. } = *self;
        format!("Since the baseline, on {target}: {} to {} ({})", Size(before), Size(now), difference(before, now))
    }
}
