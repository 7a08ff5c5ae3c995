//! The table within a set, hash or sorted set, followed from the moment the key stops being packed.

use super::bin::FillOrder;
use super::conditions::Load;
use super::facts::{FieldTtls, Packing, TableFacts};
use super::price::Pricer;
use super::table::HashTable;
use crate::data::value::ValueType;

impl Pricer<'_> {
    pub fn table_facts(&self, kind: ValueType) -> TableFacts {
        match kind {
            ValueType::Hash => self.facts.hash,
            ValueType::Zset => self.facts.zset,
            _ => self.facts.set,
        }
    }

    pub fn filled_table(&self, kind: ValueType, order: FillOrder, field_ttls: FieldTtls) -> HashTable {
        let facts = self.table_facts(kind);
        let mut table = HashTable::new(facts.design);
        if order.is_merged_singly && self.conditions.load == Load::Resp && !self.conditions.replaces {
            self.start_by_commands(&mut table, kind, FillOrder { first_command: 1, ..order });
            // `HINCRBY` and `HSETNX` read the field before they set it.
            table.fill(order.entries, facts.steps + u64::from(kind == ValueType::Hash));
        } else if self.is_by_commands(order.is_large) {
            self.start_by_commands(&mut table, kind, order);
            table.fill(order.entries, facts.steps);
        } else {
            match field_ttls {
                FieldTtls::Vectors => table.reserve(order.entries),
                // Redis lets a large hash with TTLs grow as it is read.
                FieldTtls::Segments { .. } if order.entries > self.limits.hash.entries => {}
                _ => self.start_by_restoring(&mut table, kind, order),
            }
            table.fill(order.entries, 1);
        }
        table
    }

    /// A server reads a key's length first. If that allows a packed form, it starts with one.
    fn start_by_restoring(&self, table: &mut HashTable, kind: ValueType, order: FillOrder) {
        let entries = order.entries;
        match kind {
            ValueType::Hash if entries <= self.limits.hash.entries => {
                let short = position(order.leading_short).min(entries - 1);
                self.convert(table, kind, short, short);
                table.fill(short + 1, 1);
                table.reserve(if self.facts.sizes_whole_hash { entries } else { entries - short - 1 });
            }
            ValueType::Set if entries <= self.limits.intset_entries && !self.facts.compact_collections => {
                let integers = position(order.leading_integers).min(entries);
                self.convert(table, kind, integers, integers);
                table.reserve(entries);
            }
            _ => table.reserve(entries),
        }
    }

    fn start_by_commands(&self, table: &mut HashTable, kind: ValueType, order: FillOrder) {
        let (limits, sizes_tables) = (self.limits, self.facts.compact_collections);
        let (first, integers) = (u64::from(order.first_command), position(order.leading_integers));
        let short = position(order.leading_short);
        // The most entries that the key holds packed, and how many it takes before an unfit one.
        let (most, fit) = match kind {
            ValueType::Hash => (limits.hash.entries, if short < first { 0 } else { short }),
            ValueType::Zset => (limits.zset.entries, short),
            _ if !sizes_tables => (limits.intset_entries, integers),
            _ if integers > 0 && first <= limits.intset_entries => {
                let packed = if integers < limits.set.entries { short.min(limits.set.entries) } else { 0 };
                (limits.intset_entries.max(limits.set.entries), integers.max(packed))
            }
            _ => (limits.set.entries, short),
        };
        if sizes_tables && (first > most || kind == ValueType::Zset && fit == 0) {
            table.reserve(first);
        } else if fit <= most {
            self.convert(table, kind, fit.min(order.entries), fit + u64::from(sizes_tables && kind != ValueType::Hash));
        } else {
            self.convert(table, kind, (most + 1).min(order.entries), most + 1);
        }
    }

    /// Moves `entries` from a packed value into a table that is asked to hold `room`.
    fn convert(&self, table: &mut HashTable, kind: ValueType, entries: u64, room: u64) {
        let presizes = match kind {
            ValueType::Hash => self.facts.packing != Packing::Ziplist,
            ValueType::Zset => self.facts.compact_collections,
            _ => true,
        };
        if presizes {
            table.reserve(room);
        }
        table.fill(entries, 1);
    }
}

fn position(leading: u16) -> u64 {
    if leading == FillOrder::NEVER { u64::MAX } else { leading.into() }
}
