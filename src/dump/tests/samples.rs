//! A small value in every form, and what it holds.

use super::bytes::Part::{Length, Raw};
use super::bytes::{Element, Part, compressed, millis, packed, raw_id, text};
use crate::dump::form::Packing::{Intset, Listpack, Ziplist, Zipmap};

/// One of each width, in listpacks and in ziplists.
const INTEGERS: &str = "0 12 13 -1 128 -4097 32768 -8388609 2147483648 -9223372036854775808";
/// The id of a module whose type is `AAAAAAAAB`.
const MODULE: u64 = 1 << 10;

#[derive(Clone)]
pub struct Sample {
    pub type_id: u8,
    pub is_valkey: bool,
    pub value: Vec<Part>,
    /// As [`super::read`] describes it.
    pub holds: String,
}

impl Sample {
    /// A dump without a checksum, in which this is the key `k`, after the records `before`.
    pub fn in_dump(&self, before: Vec<Part>) -> Vec<Part> {
        let magic = Raw(if self.is_valkey { b"VALKEY080" } else { b"REDIS0014" }.into());
        let end = Raw(b"\xff\0\0\0\0\0\0\0\0".into());
        [vec![magic], before, vec![Raw(vec![self.type_id]), text("k")], self.value.clone(), vec![end]].concat()
    }
}

pub fn samples() -> Vec<Sample> {
    let sample = |type_id, value, holds: &str| Sample { type_id, is_valkey: false, value, holds: holds.into() };
    let long = "x".repeat(300);
    let (list, pairs) = (format!("a {long} {INTEGERS}"), format!("a 1 {long} b 7 {long}"));
    let (in_list, in_hash) = (format!("list {list}"), format!("hash a=1 {long}=b 7={long}"));
    let (scores, in_zset) = ("a -inf b 0.1 7 3 c inf", "zset a=-inf b=0.1 7=3 c=inf");
    let plain = |count, words: &str| [Length(count)].into_iter().chain(words.split(' ').map(text)).collect();
    let score = |score: f64| Raw(score.to_le_bytes().into());
    // The present is the moment 1000.
    let (expiring, alive) = ("gone 1 1000 soon 2 5000 kept 3 0", "hash soon=2@5000 kept=3");
    let expiries_first = |gone, soon| {
        let fields = [(gone, "gone", "1"), (soon, "soon", "2"), (0, "kept", "3")];
        let fields = fields.into_iter().flat_map(|(expiry, field, value)| [Length(expiry), text(field), text(value)]);
        Vec::from_iter([Length(3)].into_iter().chain(fields))
    };
    let expiries_last = [("gone", "1", 1000), ("soon", "2", 5000), ("kept", "3", -1)]
        .map(|(field, value, expiry)| [text(field), text(value), millis(expiry)]);
    let text_scores = [("a", &b"\xff"[..]), ("b", b"\x030.1"), ("7", b"\x013"), ("c", b"\xfe")]
        .map(|(member, score)| [text(member), Raw(score.into())]);
    let mut samples = vec![
        sample(0, vec![text("word")], "string word"),
        sample(0, vec![text("-70000")], "string -70000"),
        sample(0, vec![compressed(text(&long))], &format!("string {long}")),
        sample(0, vec![compressed(text("1111111"))], "string 1111111"),
        sample(1, plain(12, &list), &in_list),
        sample(2, plain(3, "a -7 300"), "set a -7 300"),
        sample(3, [&[Length(4)], text_scores.as_flattened()].concat(), in_zset),
        sample(4, plain(3, &pairs), &in_hash),
        sample(5, vec![Length(2), text("a"), score(f64::INFINITY), text("7"), score(-0.5)], "zset a=inf 7=-0.5"),
        sample(7, [vec![Length(MODULE)], module_data()].concat(), "AAAAAAAAB"),
        sample(9, vec![packed(Zipmap, &pairs)], &in_hash),
        sample(10, vec![packed(Ziplist, &list)], &in_list),
        sample(11, vec![packed(Intset, "-2 1 3")], "set -2 1 3"),
        sample(11, vec![packed(Intset, "-70000 1")], "set -70000 1"),
        sample(11, vec![compressed(packed(Intset, "1 5000000000"))], "set 1 5000000000"),
        sample(12, vec![packed(Ziplist, scores)], in_zset),
        sample(13, vec![compressed(packed(Ziplist, &pairs))], &in_hash),
        sample(
            14,
            vec![Length(2), packed(Ziplist, "z 1"), compressed(packed(Ziplist, &list))],
            &format!("list z 1 {list}"),
        ),
        sample(16, vec![packed(Listpack, &pairs)], &in_hash),
        sample(17, vec![packed(Listpack, scores)], in_zset),
        sample(
            18,
            vec![Length(2), Length(1), text("z"), Length(2), packed(Listpack, &list)],
            &format!("list z {list}"),
        ),
        sample(20, vec![compressed(packed(Listpack, &list))], &format!("set {list}")),
        sample(20, vec![packed(Listpack, "")], "nothing"),
        sample(22, expiries_first(1000, 5000), alive),
        sample(23, vec![packed(Listpack, expiring)], alive),
        sample(24, [vec![millis(1000)], expiries_first(1, 4001)].concat(), alive),
        sample(25, vec![millis(0), packed(Listpack, expiring)], alive),
        sample(25, vec![millis(7), packed(Listpack, "gone 1 7")], "nothing"),
        sample(28, [lengths(&[2, 1, 9, 4, 1]), vec![millis(5)], lengths(&[9, 3]), vec![text("a")]].concat(), "array"),
        Sample { is_valkey: true, ..sample(22, [&[Length(3)], expiries_last.as_flattened()].concat(), alive) },
    ];
    for (type_id, version) in [15, 19, 21, 26, 27].into_iter().zip(1..) {
        // The first version has no counters, so they are worked out from the messages.
        let counters = if version == 1 { "added 2, read Some(1)" } else { "added 3, read Some(2)" };
        let holds = format!("stream 5-1(a=1,b=two) 7-0(c=3), last 7-0, {counters}, readers/ann [5-1]");
        samples.push(sample(type_id, stream(version), &holds));
    }
    samples
}

fn lengths(numbers: &[u64]) -> Vec<Part> {
    numbers.iter().copied().map(Length).collect()
}

/// An item with each tag.
fn module_data() -> Vec<Part> {
    [lengths(&[1, 5, 2, 6, 3]), vec![Raw(vec![0; 4]), Length(4), millis(0), Length(5), text("state"), Length(0)]]
        .concat()
}

/// Three messages, of which the second is deleted and the third has names of its own.
fn stream(version: u8) -> Vec<Part> {
    let since = |first: u8, parts: Vec<Part>| if version >= first { parts } else { Vec::new() };
    let node = packed(Listpack, "2 1 2 a b 0   2 0 0 1 two 5   3 1 -1 x y 5   0 2 -1 1 c 3 6");
    [
        // The length is wrong, as old servers could save it.
        vec![Length(1), Part::Text(Element::String(raw_id(5, 1))), node, Length(9), Length(7), Length(0)],
        since(2, lengths(&[5, 1, 6, 0, 3])),
        vec![Length(1), text("readers"), Length(5), Length(1)],
        since(2, vec![Length(2)]),
        vec![Length(1), Raw(raw_id(5, 1)), millis(900), Length(1), Length(1), text("ann"), millis(900)],
        since(3, vec![millis(900)]),
        vec![Length(1), Raw(raw_id(5, 1))],
        since(5, vec![Length(0)]),
        since(4, [lengths(&[100, 100, 1]), vec![text("p"), Length(1), text("r")], lengths(&[5, 1, 1, 0])].concat()),
    ]
    .concat()
}

/// Records that may come before a key. Only the first three say anything about its data.
pub fn preludes(is_valkey: bool) -> Vec<Vec<Part>> {
    let record = |opcode, parts: Vec<Part>| [vec![Raw(vec![opcode])], parts].concat();
    vec![
        record(254, vec![Length(3)]),
        record(253, vec![Raw(7i32.to_le_bytes().into())]),
        record(252, vec![millis(4_102_444_800_000)]),
        record(251, lengths(&[1, 0])),
        record(250, vec![text("redis-ver"), compressed(text("7.4.7777777"))]),
        record(249, vec![Raw(vec![5])]),
        record(248, vec![Length(70_000)]),
        record(247, [lengths(&[MODULE, 2, 2]), module_data()].concat()),
        record(245, vec![text("#!lua name=tools\nreturn")]),
        record(244, lengths(&[3300, 1, 0])),
        match is_valkey {
            true => record(243, vec![text("import"), Length(1), Length(0), Length(99)]),
            false => record(243, [vec![Length(1), Raw(vec![1; 4])], module_data()].concat()),
        },
    ]
}
