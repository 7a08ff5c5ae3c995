//! From bins to bytes.

use super::memory::Encoded;
use super::table::Table;
use super::{Census, Conditions, Memory, facts};
use crate::record::Kind;
use crate::target::Target;
use std::collections::BTreeMap;

fn sds(len: u64) -> u64 {
    len + 1
        + match len {
            1..32 => 1,
            0..256 => 3,
            256..65_536 => 5,
            _ => 9,
        }
}

pub fn census(census: &Census, conditions: &Conditions<'_>, keyspace: bool) -> Memory {
    let grant = |size: u64| conditions.allocator.grant(size) as f64;
    let table = facts::keyspace(conditions.target);
    let mut classes = BTreeMap::<_, [f64; 3]>::new();
    let (mut keys, mut payload, mut rest, mut tables) = (0.0, 0.0, 0.0, 0.0);
    for (bin, &count) in &census.bins {
        let (key, field, value, n) =
            (u64::from(bin.key), u64::from(bin.field), u64::from(bin.value), bin.entries as f64);
        let object = if table == Table::Chained { grant(sds(key)) + 16.0 } else { grant(17 + sds(key)) };
        let (name, body, inner) = match (bin.kind(), bin.compact) {
            (Kind::String, _) if bin.integer => ("int", if table == Table::Chained { -16.0 } else { 0.0 }, 0.0),
            (Kind::String | Kind::Bitmap, _) => ("raw", grant(sds(value)), 0.0),
            (_, 1) => ("intset", grant(bin.size), 0.0),
            (kind, 2) if kind != Kind::Set || conditions.target >= Target::Redis72 => {
                ("listpack", grant(bin.size), 0.0)
            }
            (kind, _) => {
                let values = if kind == Kind::Set { 0.0 } else { grant(sds(value)) };
                let keys_only = kind == Kind::Set && table == Table::Chained && conditions.target >= Target::Redis72;
                (
                    "hashtable",
                    n * (grant(sds(field)) + values),
                    64.0 + if keys_only { Table::KeysOnly } else { table }.bytes(n, grant(24)),
                )
            }
        };
        let data = (key as f64 + n * (field + value) as f64).min(object + body);
        keys += count;
        payload += count * data;
        rest += count * (object + body - data);
        tables += count * inner;
        let class = classes.entry((bin.kind(), name)).or_default();
        *class = [class[0] + count, class[1] + count * n, class[2] + count * (object + body + inner)];
    }
    let top = if keyspace && keys > 0.0 { table.bytes(keys, grant(24)) } else { 0.0 };
    let expiry = if conditions.expires { top } else { 0.0 };
    let [payload, overhead, tables, expiry] = [payload, rest, tables + top, expiry].map(|bytes| bytes.round() as u64);
    let encodings = classes.into_iter().map(|((kind, encoding), [count, entries, bytes])| Encoded {
        kind,
        encoding,
        keys: count as u64,
        entries: entries as u64,
        bytes: (bytes + (top + expiry as f64) * count / keys) as u64,
    });
    Memory {
        used_bytes: payload + overhead + tables + expiry,
        payload,
        overhead,
        tables,
        expiry,
        encodings: encodings.collect(),
        ..Memory::default()
    }
}
