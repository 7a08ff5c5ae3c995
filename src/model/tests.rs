//! What needs no server. tests/accuracy compares the figures with real ones.

use super::bin::Bins;
use super::contents::{Contents, ListItem};
use super::keyspace::Slots;
use super::list::NodeLimit;
use super::{Census, Cohort, Conditions, EncodingReport, Load};
use crate::base::copy::Buffer;
use crate::base::error::Result;
use crate::base::units::Duration;
use crate::data::action::{Action, Fold, Folds};
use crate::data::key::{Entries, Key};
use crate::data::lifetime::Lifetime;
use crate::data::record::Record;
use crate::data::shape::Shape;
use crate::data::value::Entry;
use crate::data::value::ValueType;
use crate::format::slot::slot;
use crate::format::stream::{Id, put_field};
use crate::target::{Allocator, Config, Target};

fn shape(kind: ValueType, field: usize, value: &[u8], entries: u64) -> Shape {
    let mut shape = Shape::new(kind);
    shape.add(Entry { field: &vec![b'f'; field], value });
    shape.resized(entries)
}

fn conditions(target: Target, config: &Config) -> Conditions<'_> {
    Conditions {
        target,
        allocator: Allocator::Jemalloc,
        config,
        cluster: None,
        load: Load::Rdb,
        replaces: false,
        as_saved: false,
    }
}

fn mixed(config: &Config, weight: f64) -> Census {
    expiring(config, weight, 0.0)
}

fn expiring(config: &Config, weight: f64, ttl_share: f64) -> Census {
    let mut census = Census::new(&config.limits);
    for size in [1, 7, 50, 129, 600, 70_000] {
        let (text, score) = (vec![b'v'; size], 0.1f64.to_le_bytes());
        census.add(&Cohort::new(size, shape(ValueType::String, 0, &text, 1), weight, ttl_share));
        for (kind, value) in
            [(ValueType::Hash, &text[..]), (ValueType::Set, &[]), (ValueType::Zset, &score), (ValueType::List, &text)]
        {
            census.add(&Cohort::new(12, shape(kind, 9, value, size as u64), weight, ttl_share));
        }
    }
    census
}

#[test]
fn every_view_of_the_memory_has_the_same_total_and_expiry_follows_the_keys_that_have_one() {
    let config = Config::default();
    let censuses = [0.0, 0.25, 1.0].map(|ttl_share| expiring(&config, 1000.0, ttl_share));
    assert_eq!(censuses.each_ref().map(Census::keys_with_ttl), [0.0, 7500.0, 30_000.0]);
    for target in Target::all() {
        for (cluster, load) in [(None, Load::Rdb), (Some(5461), Load::Rdb), (Some(16_384), Load::Resp)] {
            let conditions = Conditions { cluster, load, ..conditions(target, &config) };
            let memories = censuses.each_ref().map(|census| census.price(&conditions));
            let [none, some, all] = memories.each_ref().map(|memory| {
                let (sum, [.., expiry, _]) =
                    (|part: fn(&EncodingReport) -> u64| memory.encodings.iter().map(part).sum::<u64>(), memory.parts);
                assert_eq!(sum(|encoded| encoded.keys), 30_000, "{target}");
                assert!(sum(|encoded| encoded.bytes).abs_diff(memory.used_bytes) < 20, "{target}");
                assert!((memory.used_bytes - expiry).abs_diff(memories[0].used_bytes) < 5, "{target}");
                expiry
            });
            assert!(none == 0 && (all / 8..all).contains(&some), "{target}: {some} of {all}");
        }
    }
}

#[test]
fn a_census_is_the_same_merged_scaled_or_sent() {
    let config = Config::default();
    let mut merged = mixed(&config, 1.0);
    merged.merge(&mixed(&config, 2.0));
    assert_eq!(merged, mixed(&config, 3.0));
    assert_eq!(merged, mixed(&config, 1.0).scaled(3.0));
    assert_eq!(merged, serde_json::from_str(&serde_json::to_string(&merged).unwrap()).unwrap());
}

#[test]
fn the_sample_of_keys_does_not_depend_on_how_they_were_divided() {
    let keys: Vec<_> = (0..5000u32).map(|number| ((number % 97) as u16, format!("key:{}", number * number))).collect();
    let gathered = |part: usize| {
        let mut all = Slots::new(1000);
        for keys in keys.rchunks(part) {
            let mut slots = Slots::new(1000);
            keys.iter().for_each(|(slot, key)| slots.add(*slot, key.as_bytes(), slot % 3 == 0));
            all.merge(&slots);
        }
        all
    };
    let whole = gathered(keys.len());
    assert!([1, 40, 1700].into_iter().all(|part| gathered(part) == whole));
    assert_eq!(whole, serde_json::from_str(&serde_json::to_string(&whole).unwrap()).unwrap());
}

/// The totals are those of real servers that restored 100 million records.
#[test]
fn expected_buckets_take_what_real_ones_do() {
    let (config, buckets) = (Config::default(), f64::from(1 << 24));
    let (mut census, mean) = (Census::new(&config.limits), 1e8 / buckets);
    let mut chance = (-mean).exp();
    for fields in 1..40 {
        chance *= mean / fields as f64;
        census.add(&Cohort::new(9, shape(ValueType::Hash, 13, b"1", fields), chance * buckets, 0.0));
    }
    for (target, measured) in [(Target::Redis74, 2995e6), (Target::Redis88, 2692e6), (Target::Valkey91, 2741e6)] {
        let predicted = census.price(&conditions(target, &config)).used_bytes as f64;
        assert!((predicted / measured - 1.0).abs() < 0.002, "{target}: {predicted}");
    }
}

/// The totals are those of real servers, alone and as the one node of a cluster, after these `SET`s and
/// once the background job has been round every slot.
#[test]
fn keys_with_and_without_a_ttl_take_what_real_ones_do() {
    let (config, shape) = (Config::default(), shape(ValueType::String, 0, &[b'v'; 25], 1));
    let (mut census, unread) = (Census::of_node(&config.limits, 1), &b""[..]);
    for number in 0..200_000 {
        let name = format!("key:{number:06}").into_bytes();
        let expiry = (number % 4 == 0).then_some(Lifetime::For(Duration(9_999_000)));
        let key = Key {
            db: 0,
            extras: None,
            folds: Folds::of(Fold::Last),
            name: &name,
            shard: 0,
            slot: slot(&name),
            expiry,
            shape: &shape,
            entries: Entries::Elsewhere(&unread),
        };
        census.add_slot(&key);
        census.add_key(&key).unwrap();
    }
    for (target, measured) in [
        (Target::Redis74, [21_432_528.0, 23_703_072.0]),
        (Target::Redis88, [17_431_744.0, 20_106_416.0]),
        (Target::Valkey91, [14_948_208.0, 18_793_024.0]),
    ] {
        for (cluster, measured) in [None, Some(16_384)].into_iter().zip(measured) {
            let memory = census.price(&Conditions { cluster, load: Load::Resp, ..conditions(target, &config) });
            let miss = memory.used_bytes as f64 / measured - 1.0;
            assert!(miss.abs() < 0.01, "{target} in {cluster:?} slots: {miss}");
        }
    }
}

#[test]
fn a_stream_is_priced_from_its_shape_much_as_from_its_messages() {
    let random = |number: u64, salt: u64| xxhash_rust::xxh3::xxh3_64_with_seed(&number.to_le_bytes(), salt);
    let mut unlimited = Config::default();
    (unlimited.limits.stream_node.bytes, unlimited.limits.stream_node.messages) = (0, 0);
    // Streams, messages in each, milliseconds between them, the longest value, and how often a field is left out.
    let cases = [
        (500, 3, 60_000, 30, 0),
        (30, 250, 40, 30, 0),
        (1, 50_000, 0, 9, 0),
        (4, 5000, 3, 200, 0),
        (4, 5000, 900, 20, 4),
        (2, 3000, 5, 3000, 0),
    ];
    for (config, (streams, messages, gap, longest, rarity)) in
        cases.map(|case| (Config::default(), case)).into_iter().chain([(unlimited, cases[2])])
    {
        let [mut real, mut typical] = [(); 2].map(|()| Census::new(&config.limits));
        for first in (0..streams).map(|stream| stream * messages) {
            let (mut records, mut shape, mut id) =
                (Buffer::default(), Shape::new(ValueType::Stream), Id { millis: 1 << 40, sequence: 0 });
            for number in first..first + messages {
                id = Id { millis: id.millis + random(number, 0) % (2 * gap + 1), sequence: 0 }
                    .max(Id { sequence: id.sequence + 1, ..id });
                let mut message = Buffer::default();
                message.put(&id.pack(false));
                put_field(&mut message, b"page", &vec![b'x'; (random(number, 1) % longest) as usize]);
                if rarity == 0 || random(number, 2) % rarity > 0 {
                    put_field(&mut message, b"user", b"123456");
                }
                let entry = Entry { field: &[], value: &message };
                shape.add(entry);
                Record::of_entry(Action::new(ValueType::Stream, Fold::Append), entry).put(&mut records);
            }
            let (folds, entries) = (Folds::of(Fold::Append), Entries::Elsewhere(&&records[..]));
            let key = Key {
                name: b"events",
                shard: 0,
                slot: 0,
                db: 0,
                expiry: None,
                shape: &shape,
                folds,
                entries,
                extras: None,
            };
            real.add_key(&key).unwrap();
            typical.add(&Cohort::of(&key));
        }
        let [real, typical] =
            [real, typical].map(|census| census.price(&conditions(Target::Redis88, &config)).used_bytes);
        assert!((typical as f64 / real as f64 - 1.0).abs() < 0.02, "{streams} of {messages}: {typical}, not {real}");
    }
}

/// A list that hands over its elements one at a time.
struct OneByOne(Shape);

impl Contents for OneByOne {
    fn shape(&self) -> &Shape {
        &self.0
    }

    fn items(&self, mut each: impl FnMut(ListItem, u64)) -> Result<()> {
        self.0.items(|item, count| (0..count).for_each(|_| each(item, 1)))
    }
}

#[test]
fn runs_of_elements_are_cut_like_single_ones() {
    for limit in [-5, -2, -1, 0, 3, 128, 5000].map(NodeLimit::new) {
        for (len, entries) in [(0, 9000), (1, 2500), (7, 1001), (70, 999), (300, 333), (4090, 5), (9000, 3)] {
            let list = shape(ValueType::List, 0, &vec![b'v'; len], entries);
            let (mut runs, mut singles) = (Bins::default(), Bins::default());
            let storage = limit.cut(&list, &mut runs, 1.0).unwrap();
            assert_eq!(storage, limit.cut(&OneByOne(list), &mut singles, 1.0).unwrap());
            assert_eq!(runs.sorted(), singles.sorted(), "{entries} of {len} bytes");
        }
    }
}

#[test]
fn what_cannot_be_priced_is_named() {
    let caveats = |config: &Config, target, cluster| {
        mixed(config, 1.0).price(&Conditions { cluster, ..conditions(target, config) }).caveats.join("\n")
    };
    let (plain, compressed) = (Config::default(), Config { list_compress_depth: 1, ..Config::default() });
    assert_eq!(caveats(&plain, Target::Redis74, Some(16_384)), "");
    assert!(caveats(&compressed, Target::Redis74, None).contains("list-compress-depth"));
    assert!(caveats(&plain, Target::Redis62, Some(16_384)).contains("Redis 6.2"));
}
