use super::{Group, Path, Tree, apportion};
use crate::data::shape::Shape;
use crate::data::value::{Entry, ValueType};
use crate::format::glob;
use crate::model::{Cohort, Conditions, Load, PriceList};
use crate::target::{Allocator, Config, Target};
use proptest::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

/// Of strings that all cost the same.
fn tree(names: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Tree {
    let (config, mut shape) = (Config::default(), Shape::new(ValueType::String));
    shape.add(Entry { field: &[], value: b"value" });
    let (target, allocator, load) = (Target::Redis74, Allocator::Jemalloc, Load::Rdb);
    let server =
        Conditions { target, allocator, config: &config, cluster: None, load, replaces: false, as_saved: false };
    let cohort = Cohort::new(10, shape, 1.0, 0.0);
    let price = PriceList::new(vec![server], &config.limits).of(&cohort);
    let (mut tree, mut path) = (Tree::default(), Path::default());
    for name in names {
        path.set(name.as_ref());
        tree.group(&path).add(&cohort, &price);
    }
    tree
}

fn counts(tree: Tree) -> Vec<String> {
    tree.patterns().iter().map(|(pattern, group)| format!("{pattern} {}", group.keys())).collect()
}

/// Letters that no rule takes for an id.
fn word(seed: u64) -> String {
    xxh3_64(&seed.to_le_bytes()).to_le_bytes().iter().map(|byte| char::from(b'g' + byte % 20)).collect()
}

#[test]
fn ids_are_known_by_their_look() {
    let cases: [(&[u8], &str); 22] = [
        (b"user:17", "user:*"),
        (b"user:17:cart", "user:*:cart"),
        (b"{user:17}:cart", "{user:*}:cart"),
        (b"session:3f2a9c0e-aaaa-4bcd-beef-abcdefabcdef", "session:*"),
        (b"blob/d41d8cd98f00b204e9800998ecf8427e.png", "blob/*.png"),
        (b"login:ann.lee@example.test:tries", "login:*:tries"),
        (b"ann.lee@example.test", "*"),
        (b"visits:2031-03-17:v2", "visits:*:v2"),
        (b"seen:2031-03-17T10:20:30Z", "seen:*:*:*"),
        (b"rate:192.0.2.7", "rate:*"),
        (b"feed_17_items", "feed_*_items"),
        (b"user17", "user*"),
        (b":1:i18n.cache.9c0e3f2a77", ":*:i18n.cache.*"),
        (b"token:eyJhbGciOiJIUzI1NiJ9", "token:*"),
        (b"offset:-40", "offset:*"),
        (b"find?q[]=7", r"find\?q\[]=*"),
        ("заказ:17".as_bytes(), "заказ:*"),
        (b"pw:\x93ab:c\0", "pw:*"),
        (b"\xffab:c", "*"),
        (b"1:2:3:4:5:6:7:8:nine", "*:*:*:*:*:*:*:*"),
        (b"settings", "settings"),
        (b"", ""),
    ];
    for (name, pattern) in cases {
        assert_eq!(counts(tree([name])), [format!("{pattern} 1")]);
    }
}

#[test]
fn words_are_ids_where_there_are_many() {
    let slugs = (0..3000).flat_map(|n| [format!("user:{}:cart", word(n)), format!("user:{}:feed", word(n))]);
    let strays = (0..3000).flat_map(|n| [word(n), format!("post_{}", word(n)), format!("order:{n}")]);
    let few = (0..100).map(|n| format!("team:{}", word(n)));
    let kinds = (0..900).map(|n| format!("queue:{}:{n}", ["mail", "push"][n % 2]));
    assert_eq!(
        counts(tree(slugs.chain(strays).chain(few).chain(kinds).chain(["order:face".into()]))),
        [
            "* 3000",
            "order:* 3001",
            "post_* 3000",
            "queue:mail:* 450",
            "queue:push:* 450",
            "team:* 100",
            "user:*:cart 3000",
            "user:*:feed 3000"
        ]
    );
}

#[test]
fn neither_order_nor_division_changes_the_patterns() {
    // Few enough words in each place that room decides what collapses, and outlines of many kinds.
    let name = |n: u64| {
        let random = xxh3_64(&n.to_le_bytes()).to_le_bytes().map(u64::from);
        let segment = |at: usize| match random[at] % 7 {
            0 => format!(":{n}"),
            1 => format!("/{}", word(random[at] % 3)),
            _ => format!(":{}", word(random[at] % (3 + random[0] % 5 * 20))),
        };
        word(random[0] % 40) + &String::from_iter((2..3 + random[1] as usize % 6).map(segment))
    };
    let whole = tree((0..30_000).map(name));
    assert!(whole.nodes() < 60_000, "{}", whole.nodes());
    let expected = whole.patterns();
    assert_eq!((expected.len(), expected.iter().map(|(_, group)| group.keys()).sum()), (200, 30_000));
    assert!(tree((0..30_000).rev().map(name)).patterns() == expected);
    let mut merged = Tree::default();
    for part in [0..20, 9000..30_000, 20..9000] {
        let sent = serde_json::to_string(&tree(part.map(name))).unwrap();
        merged.merge(serde_json::from_str(&sent).unwrap());
    }
    assert!(merged.patterns() == expected);
}

proptest! {
    #[test]
    fn a_key_matches_its_pattern(pieces in prop::collection::vec(r"[a-z]{1,9}|[0-9]{1,3}|[-_.:/{}@*?\[\\é\x00]|x{90}", 0..24)) {
        let name = pieces.concat();
        let [(pattern, _)]: [(String, Group); 1] = tree([&name]).patterns().try_into().unwrap();
        prop_assert!(glob::matches(pattern.as_bytes(), name.as_bytes()), "{pattern}");
    }

    #[test]
    fn shares_add_up(bytes in 0..2000u64, claims in prop::collection::vec(0.0..100.0, 1..20)) {
        prop_assert_eq!(apportion(bytes, &claims).iter().map(|share| share.used_bytes).sum::<u64>(), bytes);
    }
}
