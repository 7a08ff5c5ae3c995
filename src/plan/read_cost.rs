//! What a read costs the server, from the table that `scripts/read-cost` measures.

use crate::data::value::ValueType;
use crate::target::{Encoding, Target};
use serde::Serialize;
use std::collections::BTreeMap;
use std::sync::LazyLock;

/// By server and encoding: entries in the key, or bytes if it is appended to, and nanoseconds for a hit and for a miss.
type Measured = BTreeMap<Target, BTreeMap<String, Vec<[f64; 3]>>>;

static MEASURED: LazyLock<Measured> =
    LazyLock::new(|| serde_json::from_str(include_str!("read-cost.json")).expect("the output of scripts/read-cost"));

/// The server's CPU time for one pipelined read, as a multiple of that for a `GET` that hits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ReadCost {
    /// For an id that is there.
    pub hit: f64,
    /// For one that is not.
    pub miss: f64,
}

impl ReadCost {
    pub(super) fn of(target: Target, kind: ValueType, encoding: Encoding, entries: u64) -> Self {
        let name = match (kind, encoding) {
            (ValueType::String, _) => "string",
            (ValueType::Bitmap, _) => "bitmap",
            (_, Encoding::Intset) => "intset",
            (ValueType::Set, Encoding::Listpack) => "set",
            (_, Encoding::Listpack) => "hash",
            _ => "table",
        };
        Self::measured(target, name, entries)
    }

    /// For a bucket of so many bytes, which is read whole.
    pub(super) fn of_appended(target: Target, bytes: u64) -> Self {
        Self::measured(target, "appended", bytes)
    }

    /// A server that was not measured stands for the nearest one that was.
    fn measured(target: Target, name: &str, entries: u64) -> Self {
        let nearest = MEASURED.range(target..).next().or(MEASURED.last_key_value());
        let (_, table) = nearest.expect("a measured server");
        let rows = &table[name];
        // A scan is linear in the entries, so the last two rows also serve beyond the table.
        let above = rows.partition_point(|row| row[0] < entries as f64).min(rows.len() - 1);
        let (low, high) = (rows[above.saturating_sub(1)], rows[above]);
        let along = if above == 0 { 0.0 } else { (entries as f64 - low[0]) / (high[0] - low[0]) };
        let cost = |column: usize| (low[column] + along * (high[column] - low[column])) / table["string"][0][1];
        Self { hit: cost(1), miss: cost(2) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scan_costs_more_the_longer_it_is_and_most_for_a_miss() {
        for target in Target::all() {
            assert_eq!(ReadCost::of(target, ValueType::String, Encoding::String, 1).hit, 1.0);
            let costs =
                [100, 300, 512, 4000].map(|entries| ReadCost::of(target, ValueType::Hash, Encoding::Listpack, entries));
            assert!(costs.is_sorted_by(|a, b| a.hit < b.hit) && costs.iter().all(|cost| cost.hit < cost.miss));
        }
    }
}
