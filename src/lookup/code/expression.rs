//! Templates as expressions, with one call of a helper for each filter.

use super::grammar::Grammar;
use crate::data::batch::ColumnRef;
use crate::layout::{Filter, Part, Template};

pub(super) struct Expressions<'a> {
    pub grammar: &'a dyn Grammar,
    /// All that the job uses.
    pub columns: &'a [ColumnRef],
    /// The columns that are given as one element, each with what that cannot hold.
    pub separators: &'a [(ColumnRef, Vec<u8>)],
}

impl Expressions<'_> {
    /// An identifier that is no keyword, helper or other column's name.
    pub fn parameter(&self, column: &ColumnRef) -> String {
        let plain = |column: &ColumnRef| column.to_string().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let mut earlier = self.columns.iter().take_while(|other| *other != column);
        let place = earlier.clone().count() + 1;
        match column {
            ColumnRef::Number(number) => format!("col{number}"),
            ColumnRef::Rest(number) => format!("from_col{number}"),
            _ if earlier.any(|other| plain(other) == plain(column)) => format!("col{place}_{}", plain(column)),
            _ => format!("col_{}", plain(column)),
        }
    }

    pub fn template(&self, template: &Template) -> String {
        let part = |part: &Part| match part {
            Part::Literal(bytes) => self.grammar.bytes(bytes),
            Part::Column { column, filters } => self.column(column, filters),
        };
        match &template.0[..] {
            [] => self.grammar.bytes(b""),
            [only] => part(only),
            parts => self.grammar.call("concat", &parts.iter().map(part).collect::<Vec<_>>().join(", ")),
        }
    }

    /// The cell is what a leading `trim` leaves. If that is empty, there must be a default.
    fn column(&self, column: &ColumnRef, filters: &[Filter]) -> String {
        let call = |helper, argument: &str| self.grammar.call(helper, argument);
        let leading = filters.iter().take_while(|filter| matches!(filter, Filter::Optional | Filter::Trim)).count();
        let (is_trimmed, filters) = (filters[..leading].contains(&Filter::Trim), &filters[leading..]);
        let has_default = filters.iter().any(Filter::is_default);
        let separators = self.separators.iter().filter(|(split, _)| split == column);
        let given = separators.fold(self.parameter(column), |value, (_, separator)| {
            call("element", &format!("{}, {}", call("cell", &value), self.grammar.bytes(separator)))
        });
        let cell = match (given, is_trimmed) {
            (name, true) => call("trim", &call("cell", &name)),
            (name, false) if has_default => call("cell", &name),
            (name, false) => name,
        };
        let first = if has_default { cell.clone() } else { call("column", &cell) };
        filters.iter().fold(first, |value, filter| match filter {
            Filter::Default(text) => {
                let value = if value == cell { value } else { self.grammar.unless_empty(&cell, &value) };
                call("fallback", &format!("{value}, {}", self.grammar.bytes(text)))
            }
            _ => self.filter(value, filter),
        })
    }

    pub fn filter(&self, value: String, filter: &Filter) -> String {
        use Filter::*;
        let name = filter.to_string();
        let arguments = match *filter {
            Optional => return value,
            Int => return self.grammar.call("signed", &value),
            First(n) | Last(n) | Skip(n) | Drop(n) | Width(n) | Pack(n) => format!("{value}, {n}"),
            Div(n) | Mod(n) => format!("{value}, {}", self.grammar.wide(n)),
            Lower | Upper | Unhex | UnhexAny | Hex | Base64 | Uuid | Md5 | Sha1 | Sha256 | Crc32 | Uint => value,
            Canonical | Trim | Integer | Epoch | EpochMs | Json | F32 => value,
            Elements | Split(_) | Default(_) | Frame => unreachable!("{filter} is dealt with before"),
        };
        self.grammar.call(name.split(':').next().unwrap_or_default(), &arguments)
    }
}
