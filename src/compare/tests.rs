use super::*;
use crate::base::copy::Buffer;
use crate::base::units::{Duration, Moment};
use crate::data::action::{Action, Fold, Folds};
use crate::data::key::{Entries, Key};
use crate::data::lifetime::Lifetime;
use crate::data::record::Record;
use crate::data::shape::Shape;
use crate::data::value::{Entry, ValueType};
use proptest::array::uniform1;
use proptest::prelude::*;
use std::collections::{BTreeMap, BTreeSet};

type Pairs<'a> = &'a [(&'a [u8], &'a [u8])];

fn with_key<T>(value_type: ValueType, pairs: Pairs<'_>, take: impl FnOnce(&Key<'_>) -> T) -> T {
    let (mut records, mut shape) = (Buffer::default(), Shape::new(value_type));
    for &(field, value) in pairs {
        shape.add(Entry { field, value });
        Record::of_entry(Action::new(value_type, Fold::Last), Entry { field, value }).put(&mut records);
    }
    let (records, folds) = (&records[..], Folds::of(Fold::Last));
    let entries = Entries::Elsewhere(&records);
    take(&Key { name: b"k", shard: 0, slot: 0, db: 0, expiry: None, shape: &shape, folds, entries, extras: None })
}

/// The change, and the entries added, changed, removed and unchanged.
fn compare(old: (ValueType, Pairs<'_>), new: (ValueType, Pairs<'_>)) -> (ValueChange, [u64; 4]) {
    with_key(old.0, old.1, |old| {
        with_key(new.0, new.1, |new| {
            let Comparison { value, entries, .. } = Comparer::within(1 << 20).compare(old, new).unwrap();
            (value, [entries.added, entries.changed, entries.removed, entries.unchanged])
        })
    })
}

proptest! {
    #[test]
    fn the_entries_that_differ_are_found_in_any_order_and_any_number_of_passes(
        old in prop::collection::btree_map(uniform1(0..90u8), uniform1(0..2u8), 1..80),
        new in prop::collection::btree_map(uniform1(0..90u8), uniform1(0..2u8), 1..80),
        bytes in 200..8000u64,
    ) {
        fn pairs(map: &BTreeMap<[u8; 1], [u8; 1]>) -> Vec<(&[u8], &[u8])> {
            map.iter().map(|(field, value)| (&field[..], &value[..])).collect()
        }
        let (mut removed, mut written) = (BTreeSet::new(), BTreeSet::new());
        let backwards = Vec::from_iter(pairs(&new).into_iter().rev());
        let counts = with_key(ValueType::Hash, &pairs(&old), |old| with_key(ValueType::Hash, &backwards, |new| {
            let mut comparer = Comparer::within(bytes);
            let comparison = comparer.compare(old, new).unwrap();
            comparison.each_removed(|entry| { removed.insert([entry.field[0]]); Ok(()) }).unwrap();
            comparison.each_written(|entry| { written.insert([entry.field[0]]); Ok(()) }).unwrap();
            comparison.entries
        }));
        prop_assert_eq!(counts.removed, removed.len() as u64);
        prop_assert_eq!(counts.added + counts.changed, written.len() as u64);
        prop_assert_eq!(counts.before(), old.len() as u64);
        prop_assert_eq!(removed, old.keys().filter(|field| !new.contains_key(*field)).copied().collect());
        prop_assert_eq!(written, new.keys().filter(|field| old.get(*field) != new.get(*field)).copied().collect());
        prop_assert_eq!(compare((ValueType::Hash, &pairs(&new)), (ValueType::Hash, &backwards)).0, ValueChange::Same);
    }
}

#[test]
fn values_that_trade_places_are_a_change() {
    let hash =
        compare((ValueType::Hash, &[(b"a", b"1"), (b"b", b"2")]), (ValueType::Hash, &[(b"a", b"2"), (b"b", b"1")]));
    assert_eq!(hash, (ValueChange::Entries, [0, 2, 0, 0]));
    let list = compare((ValueType::List, &[(b"", b"1"), (b"", b"2")]), (ValueType::List, &[(b"", b"2"), (b"", b"1")]));
    assert_eq!(list, (ValueChange::Whole, [0, 2, 0, 0]));
}

#[test]
fn a_list_that_grew_is_told_from_one_that_shrank() {
    let (short, long): (Pairs<'_>, Pairs<'_>) = (&[(b"", b"")], &[(b"", b""), (b"", b"")]);
    assert_eq!(compare((ValueType::List, short), (ValueType::List, long)), (ValueChange::Appended, [1, 0, 0, 1]));
    assert_eq!(compare((ValueType::List, long), (ValueType::List, short)), (ValueChange::Whole, [0, 0, 1, 1]));
}

#[test]
fn both_zeros_are_one_score() {
    let [zero, negative] = [0.0, -0.0].map(f64::to_le_bytes);
    assert_eq!(
        compare((ValueType::Zset, &[(b"a", &zero)]), (ValueType::Zset, &[(b"a", &negative)])).0,
        ValueChange::Same
    );
}

#[test]
fn a_bitmap_is_compared_with_a_string_by_its_bits_and_its_length() {
    let bits: Pairs<'_> = &[(&[0, 0, 0, 1], &[1]), (&[0, 0, 0, 9], &[0])];
    let against = |string: &[u8]| compare((ValueType::String, &[(b"", string)]), (ValueType::Bitmap, bits));
    assert_eq!(against(&[0x40, 0]), (ValueChange::Same, [0, 0, 0, 1]));
    assert_eq!(against(&[0x40]), (ValueChange::Whole, [0, 0, 0, 1]));
    assert_eq!(against(&[0x80, 0x40]), (ValueChange::Whole, [1, 0, 2, 0]));
}

#[test]
fn a_relative_ttl_is_renewed_and_any_other_must_match() {
    let (until, ttl) = (|millis| Some(Lifetime::Until(Moment(millis))), Some(Lifetime::For(Duration(5))));
    assert_eq!(ExpiryChange::of(until(1), ttl), ExpiryChange::Renewed);
    assert_eq!(ExpiryChange::of(until(1), until(1)), ExpiryChange::Same);
    for (old, new) in [(None, ttl), (until(1), None), (until(1), until(2))] {
        assert_eq!(ExpiryChange::of(old, new), ExpiryChange::Changed);
    }
}
