//! What differs between servers.

use super::table::Table;
use crate::target::Target;

pub fn keyspace(target: Target) -> Table {
    match target {
        Target::Redis86 | Target::Redis88 => Table::KeysOnly,
        Target::Valkey90 | Target::Valkey91 => Table::Bucketed,
        _ => Table::Chained,
    }
}
