//! The table within a set, hash or sorted set, followed from the moment the key stops being packed.

use super::Load;
use super::bin::Filling;
use super::facts::{Packing, TableFacts};
use super::price::Pricer;
use super::table::Table;
use crate::data::record::Kind;

impl Pricer<'_> {
    pub fn table_facts(&self, kind: Kind) -> TableFacts {
        match kind {
            Kind::Hash => self.facts.hash,
            Kind::Zset => self.facts.zset,
            _ => self.facts.set,
        }
    }

    pub fn filled_table(&self, kind: Kind, filling: Filling) -> Table {
        let facts = self.table_facts(kind);
        let mut table = Table::new(facts.design);
        if self.conditions.load == Load::Resp || self.conditions.load == Load::Restore && filling.is_large {
            self.start_by_commands(&mut table, kind, filling);
            table.fill(filling.entries, facts.steps);
        } else {
            self.start_by_restoring(&mut table, kind, filling);
            table.fill(filling.entries, 1);
        }
        table
    }

    /// A server reads a key's length first. If that allows a packed form, it starts with one.
    fn start_by_restoring(&self, table: &mut Table, kind: Kind, filling: Filling) {
        let entries = filling.entries;
        match kind {
            Kind::Hash if entries <= self.limits.hash.entries => {
                let short = position(filling.leading_short).min(entries - 1);
                self.convert(table, kind, short, short);
                table.fill(short + 1, 1);
                table.reserve(if self.facts.sizes_whole_hash { entries } else { entries - short - 1 });
            }
            Kind::Set if entries <= self.limits.intset_entries && !self.facts.compact_collections => {
                let integers = position(filling.leading_integers).min(entries);
                self.convert(table, kind, integers, integers);
                table.reserve(entries);
            }
            _ => table.reserve(entries),
        }
    }

    fn start_by_commands(&self, table: &mut Table, kind: Kind, filling: Filling) {
        let (limits, sizes_tables) = (self.limits, self.facts.compact_collections);
        let (first, integers) = (u64::from(filling.first_command), position(filling.leading_integers));
        let short = position(filling.leading_short);
        // The most entries that the key holds packed, and how many it takes before an unfit one.
        let (most, fit) = match kind {
            Kind::Hash => (limits.hash.entries, if short < first { 0 } else { short }),
            Kind::Zset => (limits.zset.entries, short),
            _ if !sizes_tables => (limits.intset_entries, integers),
            _ if integers > 0 && first <= limits.intset_entries => {
                let packed = if integers < limits.set.entries { short.min(limits.set.entries) } else { 0 };
                (limits.intset_entries.max(limits.set.entries), integers.max(packed))
            }
            _ => (limits.set.entries, short),
        };
        if sizes_tables && (first > most || kind == Kind::Zset && fit == 0) {
            table.reserve(first);
        } else if fit <= most {
            self.convert(table, kind, fit.min(filling.entries), fit + u64::from(sizes_tables && kind != Kind::Hash));
        } else {
            self.convert(table, kind, (most + 1).min(filling.entries), most + 1);
        }
    }

    /// Moves `entries` from a packed value into a table that is asked to hold `room`.
    fn convert(&self, table: &mut Table, kind: Kind, entries: u64, room: u64) {
        let presizes = match kind {
            Kind::Hash => self.facts.packing != Packing::Ziplist,
            Kind::Zset => self.facts.compact_collections,
            _ => true,
        };
        if presizes {
            table.reserve(room);
        }
        table.fill(entries, 1);
    }
}

fn position(leading: u16) -> u64 {
    if leading == Filling::NEVER { u64::MAX } else { leading.into() }
}
