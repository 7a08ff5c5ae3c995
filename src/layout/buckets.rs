//! Telling a layout whose keys are buckets of ids from one whose keys stand for something.

use super::filter::Filter;
use super::syntax::{Item, Layout, Part, Template};
use crate::data::batch::ColumnRef;

/// The entries that a layout appends to its buckets, for a reader to search.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PackedEntries {
    /// What each entry starts with. The rest is its value.
    pub id: Template,
    pub id_width: usize,
    /// Of a whole entry.
    pub width: usize,
}

impl Layout {
    /// Whether a part of an id picks the key and the id also gives the field, so that unrelated ids share keys.
    pub fn has_buckets(&self) -> bool {
        let gives_field = |id| {
            self.items
                .iter()
                .any(|item| matches!(item, Item::Entry { field, .. } if columns(field).any(|it| it.0 == id)))
        };
        self.cut_columns().any(gives_field) || self.packed_entries().is_some()
    }

    /// If it appends entries of one width, each of which starts with the id that picked the key.
    pub fn packed_entries(&self) -> Option<PackedEntries> {
        let ([Item::Entry { value, .. }], "APPEND") = (&self.items[..], self.command.name) else { return None };
        let id @ Part::Column { column, .. } = value.0.first()? else { return None };
        let (id_width, width) = (id.width()?, value.0.iter().map(Part::width).sum::<Option<_>>()?);
        let entries = PackedEntries { id: Template(vec![id.clone()]), id_width, width };
        (id_width > 0 && self.cut_columns().any(|cut| cut == column)).then_some(entries)
    }

    /// If it adds fingerprints to sets: the number of buckets that each id chooses among, and the bytes in one.
    pub fn fingerprints(&self) -> Option<(u64, usize)> {
        use Filter::{Int, Last, Mod, Sha256, Unhex};
        let ([Item::Entry { field, .. }], "SADD") = (&self.items[..], self.command.name) else { return None };
        let [Part::Column { column: id, filters }] = &field.0[..] else { return None };
        let [.., Sha256, Unhex, Last(bytes), Int] = filters[..] else { return None };
        columns(&self.key).find_map(|(column, filters)| match filters {
            [.., Mod(buckets)] if column == id => Some((*buckets, bytes)),
            _ => None,
        })
    }

    /// The columns of which the key has only a part.
    fn cut_columns(&self) -> impl Iterator<Item = &ColumnRef> {
        use Filter::{Div, Drop, First, Last, Mod, Skip};
        let cuts = |filter: &Filter| matches!(filter, First(_) | Last(_) | Skip(_) | Drop(_) | Div(_) | Mod(_));
        columns(&self.key).filter(move |(_, filters)| filters.iter().any(cuts)).map(|(column, _)| column)
    }
}

impl Part {
    /// The bytes that it always comes to, whatever the record, if its filters see to that.
    pub fn width(&self) -> Option<usize> {
        let after = |width: Option<usize>, filter: &Filter| match *filter {
            Filter::Width(n) | Filter::First(n) | Filter::Last(n) | Filter::Pack(n) => Some(n),
            Filter::Skip(n) | Filter::Drop(n) => width?.checked_sub(n),
            Filter::Lower | Filter::Upper | Filter::Canonical => width,
            Filter::Default(ref text) => width.filter(|&width| width == text.len()),
            Filter::Unhex | Filter::UnhexAny => Some(width? / 2),
            Filter::Hex => width?.checked_mul(2),
            Filter::Uuid => Some(16),
            Filter::Md5 => Some(32),
            Filter::Sha1 => Some(40),
            Filter::Sha256 => Some(64),
            _ => None,
        };
        match self {
            Self::Literal(bytes) => Some(bytes.len()),
            Self::Column { filters, .. } => filters.iter().fold(None, after),
        }
    }
}

fn columns(template: &Template) -> impl Iterator<Item = (&ColumnRef, &[Filter])> {
    template.0.iter().filter_map(|part| match part {
        Part::Column { column, filters } => Some((column, &filters[..])),
        Part::Literal(_) => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_can_be_searched_only_if_every_width_is_enforced() {
        for (layout, widths) in [
            ("APPEND #{1|width:32|unhex|last:6|uint|mod:256} {1|width:32|unhex|drop:1}", Some((15, 15))),
            ("APPEND #{1|mod:7} {1|div:7|pack:3}:{2|width:2|lower}", Some((3, 6))),
            ("APPEND #{1|unhex|last:1} {1|unhex|drop:1}", None),
            ("APPEND #{1|mod:7} {1|div:7|pack:3}{2}", None),
            ("APPEND #{1|mod:7} {1|div:7|pack:3}{2|width:2|default:x}", None),
            ("APPEND log:{1} {1|width:2}", None),
            ("APPEND #{1|mod:7} {2|width:2}", None),
            ("SET #{1|mod:7} {1|div:7|pack:3}", None),
        ] {
            let found = Layout::parse(layout).unwrap().packed_entries();
            assert_eq!(found.map(|entries| (entries.id_width, entries.width)), widths, "{layout}");
        }
    }
}
