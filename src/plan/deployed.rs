//! Recognising a layout that `plan` wrote, and taking its buckets away again.
//!
//! This undoes `recipe`. It goes by the layout alone, so a pasted command is recognised as a job file is.

use super::fingerprint;
use crate::data::batch::ColumnRef;
use crate::data::value::ValueType;
use crate::layout::{Filter, Item, Layout, Part, Template};

/// A layout with buckets, which servers and their readers may be using.
#[derive(Clone, Debug)]
pub struct Deployed {
    pub layout: Layout,
    /// The same without the bucket's number in its key.
    pub undivided: Layout,
    pub division: Division,
    /// 1 if its buckets follow a bare `#`, and N after `#vN:`.
    version: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Division {
    /// So many buckets, which hold the ids.
    Buckets(u64),
    /// So many buckets, which hold fingerprints of so many bytes.
    Fingerprints(u64, usize),
    /// Blocks of so many consecutive numbers.
    Blocks(u64),
}

impl Deployed {
    /// What follows the `#` in the keys of a layout that replaces this one, so that the two share no key.
    pub fn next_version(&self) -> Part {
        Part::Literal(format!("v{}:", self.version.wrapping_add(1)).into_bytes())
    }

    /// Also returns a layout without buckets that answers the same question.
    pub fn recognise(layout: &Layout) -> Option<(Self, Layout)> {
        (1..layout.key.0.len()).find_map(|at| Self::with_bucket_at(layout, at))
    }

    fn with_bucket_at(layout: &Layout, at: usize) -> Option<(Self, Layout)> {
        let (Part::Column { column, filters }, Item::Entry { field, value }) =
            (&layout.key.0[at], layout.items.first()?)
        else {
            return None;
        };
        let (before_mark, version) = without_mark(&layout.key.0[at - 1])?;
        let is_appended = layout.packed_entries().is_some();
        let (remainder, after) = if is_appended { value } else { field }.0.split_first()?;
        let (id, division) = id_of(column, filters, remainder)?;

        let mut key = layout.key.0.clone();
        key[at] = id.clone();
        key[at - 1] = before_mark;
        key.retain(|part| *part != Part::Literal(Vec::new()));
        let field = Template([&[id][..], if is_appended { &[] } else { after }].concat());
        let plain = match &layout.items[..] {
            [_] if is_appended => {
                let kind = if after.is_empty() { ValueType::Set } else { ValueType::Hash };
                let item = Item::Entry { field, value: Template(after.to_vec()) };
                Layout { expiry: layout.expiry.clone(), ..Layout::plain(kind, Template(key), vec![item]) }
            }
            [_] => {
                let item = Item::Entry { field, value: value.clone() };
                Layout { key: Template(key), items: vec![item], ..layout.clone() }
            }
            items => {
                let (shared, items) = without_shared_start(items)?;
                key.extend_from_slice(&shared[1..]);
                Layout { key: Template(key), items, ..layout.clone() }
            }
        };
        let mut undivided = layout.clone();
        undivided.key.0.remove(at);
        Some((Self { layout: layout.clone(), undivided, division, version }, plain))
    }
}

/// The text before the `#` or `#vN:` that `part` ends with, and the version that this stands for.
fn without_mark(part: &Part) -> Option<(Part, u32)> {
    let Part::Literal(text) = part else { return None };
    let mark = text.iter().rposition(|&byte| byte == b'#')?;
    let version = match &text[mark + 1..] {
        [] => 1,
        [b'v', digits @ .., b':'] => str::from_utf8(digits).ok()?.parse().ok()?,
        _ => return None,
    };
    Some((Part::Literal(text[..mark].to_vec()), version))
}

/// The id that a key's `bucket` filters and an entry's `remainder` are the two halves of.
fn id_of(column: &ColumnRef, bucket: &[Filter], remainder: &Part) -> Option<(Part, Division)> {
    use Filter::{Canonical, Crc32, Div, Drop, Int, Last, Mod, Pack, Uint, Width};
    let after = |id: &[Filter]| match remainder {
        Part::Column { column: same, filters } if same == column => filters.strip_prefix(id),
        _ => None,
    };
    let as_number = |id: &[Filter]| match id.last() {
        Some(Canonical | Width(_)) => id.to_vec(),
        _ => [id, &[Div(1)]].concat(),
    };
    let (filters, division) = match (bucket.split_last()?, remainder.filters()) {
        ((&Mod(n), start), &[.., Last(bytes), Int]) => {
            let id = start.strip_suffix(&fingerprint::TO_BUCKET)?;
            (after(id)? == fingerprint::to_member(bytes)).then(|| (id.to_vec(), Division::Fingerprints(n, bytes)))?
        }
        ((&Mod(n), [id @ .., Last(_), Uint] | [id @ .., Crc32]), _) => match after(id)? {
            [] => (id.to_vec(), Division::Buckets(n)),
            [Drop(bytes)] if *bytes <= n.trailing_zeros() as usize / 8 => (id.to_vec(), Division::Buckets(n)),
            _ => return None,
        },
        ((&Mod(n), id), _) => matches!(after(id)?, [Div(by)] | [Div(by), Pack(_)] if *by == n)
            .then(|| (as_number(id), Division::Buckets(n)))?,
        ((&Div(n), id), _) => (after(id)? == [Mod(n)]).then(|| (as_number(id), Division::Blocks(n)))?,
        _ => return None,
    };
    Some((Part::Column { column: column.clone(), filters }, division))
}

/// Takes fields of the form `start:name` apart, if they all have the same start.
fn without_shared_start(items: &[Item]) -> Option<(Vec<Part>, Vec<Item>)> {
    let (mut shared, mut named) = (None, Vec::new());
    for item in items {
        let Item::Entry { field, value } = item else { return None };
        let (Part::Literal(end), before) = field.0.split_last()? else { return None };
        let colon = end.iter().rposition(|&byte| byte == b':')?;
        let mut start = before.to_vec();
        start.extend((colon > 0).then(|| Part::Literal(end[..colon].to_vec())));
        if *shared.get_or_insert_with(|| start.clone()) != start {
            return None;
        }
        named.push(Item::Entry {
            field: Template(vec![Part::Literal(end[colon + 1..].to_vec())]),
            value: value.clone(),
        });
    }
    Some((shared?, named))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bucket_and_an_entry_that_make_up_the_id_are_recognised() {
        for (layout, expected) in [
            ("SADD {1}#{2|unhex|last:6|uint|mod:512} {2|unhex|drop:1}", Some("SADD {1}{2|unhex} {2|unhex}")),
            ("SADD s#{1|sha256|unhex|first:6|uint|mod:7} {1|sha256|unhex|last:4|int}", Some("SADD s{1} {1}")),
            ("SETBIT s#{1|div:9} {1|mod:9} 1", Some("SETBIT s{1|div:1} {1|div:1} 1")),
            ("HSET u:#{1|crc32|mod:7} {1}:a {2} {1}:b {3}", Some("HSET u:{1} a {2} b {3}")),
            (
                "APPEND #{1|canonical|mod:7} {1|canonical|div:7|pack:2}{2|width:1}",
                Some("HSET {1|canonical} {1|canonical} {2|width:1}"),
            ),
            ("SADD s#{1|unhex|last:6|uint|mod:100} {1|unhex|drop:1}", None),
            ("SADD s#v2:{1|crc32|mod:7} {1}", Some("SADD s{1} {1}")),
            ("SADD s#{1|mod:7} {1|div:8}", None),
            ("SADD s#{1|crc32|mod:7} {2}", None),
            ("SADD s:{1|crc32|mod:7} {1}", None),
            ("SET s#{1|mod:7} {1|div:7}", None),
        ] {
            let plain = Deployed::recognise(&Layout::parse(layout).unwrap()).map(|(_, plain)| plain.to_string());
            assert_eq!(plain.as_deref(), expected, "{layout}");
        }
    }
}
