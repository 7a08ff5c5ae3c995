//! Grouping against a `BTreeMap`, with buffers small enough that a few thousand records spill, split
//! and make giants.

use super::*;
use crate::base::control::Control;
use crate::base::error::Result;
use crate::base::workers::{Turn, Workers};
use crate::data::action::{Action, Fold};
use crate::data::consumer::Consumer;
use crate::data::key::Key;
use crate::data::order;
use crate::data::record::Record;
use crate::data::row::FieldLists;
use crate::data::shape::Shape;
use crate::data::value::ValueType;
use crate::job::resources::Resources;
use crate::shard::{Lanes, Sharding};
use proptest::prelude::*;
use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

type Pair = (Vec<u8>, Vec<u8>);
/// A write of several entries is a row.
type Write = (ValueType, Vec<u8>, Vec<Pair>);
type Keys = Vec<(Vec<u8>, Shape, Vec<Pair>)>;

#[derive(Default)]
struct Collect(Mutex<Keys>);

impl Consumer for Collect {
    type State = ();

    fn state(&self) {}

    fn take(&self, (): &mut (), key: &Key<'_>, turn: &Turn<'_>) -> Result<()> {
        let mut entries = Vec::new();
        key.each(|entry| {
            entries.push((entry.field.to_vec(), entry.value.to_vec()));
            Ok(())
        })?;
        turn.wait()?;
        self.0.lock().unwrap().push((key.name.to_vec(), *key.shape, entries));
        Ok(())
    }
}

/// Threads, unit, allowance, and the bytes that the store expects.
type Strategy = (usize, usize, u64, Option<u64>);
const STRATEGIES: [Strategy; 5] = [
    (1, 1 << 20, 1 << 30, Some(0)),
    (3, 2048, 1 << 30, None),
    (1, 1024, 0, None),
    (3, 512, 20_000, Some(0)),
    (2, 10_000, 50_000, None),
];

fn grouped(writes: &[Write], (threads, unit, allowance, expected): Strategy) -> Result<Keys> {
    let workers = Workers::new(threads, Control::default())?;
    let resources = Resources { workers, unit, allowance, survey: 0, decoding: 0, temp_dir: std::env::temp_dir() };
    let (field_lists, divisible) = (&FieldLists::default(), writes.iter().all(|write| write.2.len() == 1));
    let rules = Rules { field_lists, now: crate::Moment(1), sparse_bytes: 3000 };
    let grouping = Grouping { resources: &resources, rules, db: 0, divisible };
    let names: Vec<_> =
        writes.iter().filter(|write| write.2.len() > 1).flat_map(|write| &write.2).map(|pair| &pair.0[..]).collect();
    let list = field_lists.union(None, &names).unwrap();
    let builder = StoreBuilder::new(grouping, 0..4, expected);
    resources.workers.run(
        writes.chunks(unit / 5).map(Ok),
        &mut resources.workers.states(|| builder.feed()),
        |feed, writes, turn| {
            for (value_type, key, pairs) in writes {
                let lane = key.len() as u32 % 4;
                if let [(field, value)] = &pairs[..] {
                    let action = Action::new(
                        *value_type,
                        if *value_type == ValueType::List { Fold::Append } else { Fold::Last },
                    );
                    feed.push(|out| Record { lane, action, expiry: &[], key, field, value }.put(out), turn)?;
                } else {
                    let mut values = vec![None; list.len()];
                    pairs
                        .iter()
                        .for_each(|(name, value)| values[list.index_of(name).unwrap()] = Some(value[..].into()));
                    feed.push(|out| list.put_row(out, lane, &[], key[..].into(), values.iter().copied()), turn)?;
                }
            }
            feed.end_task(turn, || Ok(()))
        },
    )?;
    let collect = Collect::default();
    let (totals, _) = drain(grouping, &builder.finish()?, &Lanes::new(&Sharding::Single), None, &collect)?;
    let keys = collect.0.into_inner().unwrap();
    assert_eq!((totals.keys, totals.entries), (keys.len() as u64, keys.iter().map(|key| key.2.len() as u64).sum()));
    Ok(keys)
}

fn check(writes: &[Write]) {
    let mut expected = BTreeMap::<&[u8], BTreeMap<_, &[u8]>>::new();
    for (index, (value_type, key, pairs)) in writes.iter().enumerate() {
        for (field, value) in pairs {
            expected
                .entry(key)
                .or_default()
                .insert((if *value_type == ValueType::List { index } else { 0 }, &field[..]), value);
        }
    }
    let keys = grouped(writes, STRATEGIES[0]).unwrap();
    assert_eq!(keys.len(), expected.len());
    for (key, shape, entries) in &keys {
        let mut entries: Vec<_> = entries.iter().map(|(field, value)| (&field[..], &value[..])).collect();
        if !matches!(shape.value_type, ValueType::List | ValueType::Bitmap) {
            entries.sort();
        }
        assert!(
            entries.into_iter().eq(expected
                .remove(&key[..])
                .unwrap()
                .into_iter()
                .map(|((_, field), value)| (field, value)))
        );
    }
    for strategy in &STRATEGIES[1..] {
        assert!(grouped(writes, *strategy).unwrap() == keys, "{strategy:?}");
    }
}

fn write(key: u32, field: u32, value: Vec<u8>) -> Write {
    let value_type = ValueType::ALL[key as usize % 6];
    let pair = match value_type {
        ValueType::Hash => (field.to_string().into(), value),
        ValueType::Zset => {
            (field.to_string().into(), f64::from(value.first().copied().unwrap_or(0)).to_le_bytes().into())
        }
        ValueType::Set => (field.to_string().into(), Vec::new()),
        ValueType::Bitmap => (field.to_be_bytes().into(), vec![value.len() as u8 % 2]),
        _ => (Vec::new(), value),
    };
    (value_type, key.to_string().into(), vec![pair])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, max_shrink_iters: 0, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_strategy_gives_the_last_values_in_one_order(
        keys in prop::sample::select(&[1u32, 6, 16, 3000][..]),
        fields in prop::sample::select(&[1u32, 20, 1_000_000][..]),
        first in 0u32..6,
        sorted: bool,
        with_rows: bool,
        mut picks in prop::collection::vec((any::<u32>(), any::<u32>(), prop_oneof![200 => 0usize..12, 1 => 250usize..3000]), 0..3000),
    ) {
        if sorted {
            picks.sort_by_key(|(key, field, _)| (key % keys, field % fields));
        }
        let writes = picks.iter().enumerate().map(|(index, (key, field, len))| write(first + key % keys, field % fields, vec![index as u8; *len]));
        let mut writes: Vec<_> = writes.collect();
        for (index, (value_type, _, pairs)) in writes.iter_mut().enumerate() {
            if with_rows && *value_type == ValueType::Hash && index % 4 > 0 {
                let value = pairs.remove(0).1;
                pairs.extend((index % 3..5).map(|field| (field.to_string().into(), value.clone())));
            }
        }
        check(&writes);
    }
}

#[test]
fn a_zero_score_keeps_its_sign_until_another_score_comes_between() {
    for (scores, expected) in [(&[0.0, -0.0][..], 0.0f64), (&[-0.0, 0.0, 0.0], -0.0), (&[0.0, 5.0, -0.0, 0.0], -0.0)] {
        let zadd = |score: &f64| (ValueType::Zset, b"z".into(), vec![(b"a".into(), score.to_le_bytes().into())]);
        let writes: Vec<_> = scores.iter().flat_map(|score| vec![zadd(score); 700]).collect();
        for strategy in STRATEGIES {
            assert_eq!(grouped(&writes, strategy).unwrap()[0].2[0].1, expected.to_le_bytes());
        }
    }
}

#[test]
fn one_field_that_is_written_without_end_does_not_hide_the_others() {
    let field = |n: u32| if n.is_multiple_of(50) { n } else { 0 };
    check(&(0..30_000).map(|n| write(1, field(n), n.to_string().into())).collect::<Vec<_>>());
}

#[test]
fn records_of_one_size_survive_their_common_bytes_changing_from_run_to_run() {
    for value_type in [ValueType::Hash, ValueType::List] {
        let writes = (0..6000).map(|n: u32| {
            let field = if value_type == ValueType::List { Vec::new() } else { format!("{:04}", n % 700).into() };
            (
                value_type,
                format!("key:{:03}", n / 2500 * (n % 90)).into(),
                vec![(field, format!("{:03}", n / 900).into())],
            )
        });
        check(&writes.collect::<Vec<_>>());
    }
}

/// Two strings of one length for which `hash` is the same.
fn collision(hash: impl Fn(&[u8]) -> u64) -> [Vec<u8>; 2] {
    let mut seen = HashMap::new();
    let name = |n: u32| format!("{n:09}").into_bytes();
    (0..).find_map(|n| seen.insert(hash(&name(n)), n).map(|other| [name(other), name(n)])).unwrap()
}

#[test]
fn keys_and_fields_whose_hashes_collide_stay_apart() {
    let record = Record {
        lane: 0,
        action: Action::new(ValueType::Hash, Fold::Last),
        expiry: &[],
        key: b"",
        field: b"",
        value: b"",
    };
    let keys = collision(|key| order::position(&Record { key, ..record }));
    let fields = collision(|field| order::rank(&Record { field, ..record }).into());
    for (count, share) in [(12, 2), (3000, 2), (3000, 500)] {
        for keys in [[&keys[0], &keys[1]], [&keys[1], &keys[0]]] {
            let field = |n: usize| if n.is_multiple_of(3) { fields[n / 6 % 2].clone() } else { n.to_string().into() };
            check(
                &(0..count)
                    .map(|n| {
                        (ValueType::Hash, keys[usize::from(n % share == 0)].clone(), vec![(field(n), vec![n as u8])])
                    })
                    .collect::<Vec<_>>(),
            );
        }
    }
}

#[test]
fn two_types_under_one_key_are_refused_in_every_strategy() {
    for value_type in [1, 4] {
        let mut writes: Vec<_> = (0..3000).map(|field| write(value_type, field, vec![1])).collect();
        writes.push((ValueType::Set, writes[0].1.clone(), vec![(b"member".into(), Vec::new())]));
        for strategy in STRATEGIES {
            assert!(grouped(&writes, strategy).unwrap_err().to_string().contains("written by both"));
        }
    }
}
