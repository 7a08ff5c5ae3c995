//! The columns that a layout stores under one key, and the other ways to write them.

use crate::data::batch::ColumnRef;
use crate::data::value::ValueType;
use crate::layout::{Filter, Item, Layout, Part, Template};
use crate::plan::names::Names;
use crate::plan::question::Variable;
use std::collections::HashSet;

/// One stored column.
pub struct Cell {
    variable: Variable,
    /// Whether every record has a value for it.
    is_certain: bool,
    /// Whether it comes from `{*}`, which leaves out a null and stores an empty cell.
    is_of_all: bool,
}

pub struct Row {
    key: Template,
    /// Without those that the key has whole, since whoever asks for the row knows them.
    pub cells: Vec<Cell>,
    /// Whether a record may leave out a column, so that an earlier one with its id shows through.
    pub has_gaps: bool,
    /// Whether some field is written by every record.
    pub has_certain_field: bool,
}

pub fn has_all_columns(layout: &Layout) -> bool {
    layout.items.iter().any(|item| matches!(item, Item::AllColumns { .. }))
}

/// Whether each record sets several fields, with constant names or `{*}`, of a hash of its own.
pub fn is_row(layout: &Layout) -> bool {
    let is_named = |item: &Item| !matches!(item, Item::Entry { field, .. } if field.constant().is_none());
    layout.value_type() == ValueType::Hash
        && layout.is_plain()
        && layout.items.iter().all(is_named)
        && (layout.items.len() > 1 || has_all_columns(layout))
}

impl Cell {
    pub fn column(&self) -> &ColumnRef {
        &self.variable.column
    }

    pub fn frame(&self) -> Part {
        match self.variable.filters.last() {
            Some(Filter::Frame) => self.variable.part(),
            _ => self.variable.then(&[Filter::Frame]).part(),
        }
    }

    /// As the value of a field. No mark leaves out a null and keeps an empty cell, so that takes a frame.
    fn value(&self) -> Part {
        if self.is_of_all && !self.is_certain { self.frame() } else { self.variable.part() }
    }
}

impl Row {
    /// Of a layout that [`is_row`]. The error completes "This layout stays as it is, because ...".
    pub fn of(layout: &Layout, names: &Names) -> Result<Self, &'static str> {
        let (mut cells, mut fields) = (Vec::new(), Vec::new());
        for item in &layout.items {
            match item {
                Item::AllColumns { except } => {
                    for (column, is_certain) in names.columns(except)? {
                        fields.push(column.to_string().into_bytes());
                        cells.push(Cell {
                            variable: Variable { column, filters: Vec::new() },
                            is_certain,
                            is_of_all: true,
                        });
                    }
                }
                Item::Entry { field, value } if let [Part::Column { column, filters }] = &value.0[..] => {
                    fields.extend(field.constant().map(<[u8]>::to_vec));
                    let variable = Variable { column: column.clone(), filters: filters.clone() };
                    cells.push(Cell { variable, is_certain: !filters.contains(&Filter::Optional), is_of_all: false });
                }
                _ => return Err("a row is read back by column, and one of its values is not a single column"),
            }
        }
        let columns: HashSet<&ColumnRef> = cells.iter().map(|cell| &cell.variable.column).collect();
        if columns.len() < cells.len() || fields.iter().collect::<HashSet<_>>().len() < cells.len() {
            return Err("it has one column or field twice");
        }
        let has_certain_field = cells.iter().any(|cell| cell.is_certain);
        cells.retain(|cell| !(cell.variable.filters.is_empty() && layout.key.0.contains(&cell.variable.part())));
        let has_gaps = cells.iter().any(|cell| !cell.is_certain);
        let row = Self { key: layout.key.clone(), cells, has_gaps, has_certain_field };
        let string = row.as_string();
        match Layout::parse(&string.to_string()) {
            _ if row.cells.is_empty() => Err("it stores nothing but its id"),
            Ok(parsed) if parsed == string => Ok(row),
            _ => Err("a layout cannot name each of its columns"),
        }
    }

    /// A hash with numbers for its fields' names, which a compact hash holds in the least room.
    pub fn with_short_names(&self) -> Layout {
        self.hash(self.cells.iter().map(|cell| Template(vec![cell.value()])))
    }

    pub fn as_string(&self) -> Layout {
        let value = Template(self.cells.iter().map(Cell::frame).collect());
        Layout::plain(ValueType::String, self.key.clone(), vec![Item::Entry { field: Template::default(), value }])
    }

    /// A hash with the fewest fields, two at least, among which frames of these `lengths` can be shared so that
    /// none is longer than `limit`. They come out about equal, which leaves each some room.
    pub fn in_parts(&self, lengths: &[u64], limit: u64) -> Option<Layout> {
        let mut longest_first: Vec<usize> = (0..lengths.len()).collect();
        longest_first.sort_by_key(|&at| std::cmp::Reverse(lengths[at]));
        (2..=lengths.len()).find_map(|count| {
            let mut parts = vec![(0, Vec::new()); count];
            for &at in &longest_first {
                let (length, cells) = parts.iter_mut().min_by_key(|(length, _)| *length)?;
                *length += lengths[at];
                cells.insert(cells.partition_point(|&other| other < at), at);
            }
            parts.sort_by_key(|(_, cells)| cells.first().copied());
            let value =
                |(_, cells): &(u64, Vec<usize>)| Template(cells.iter().map(|&at| self.cells[at].frame()).collect());
            parts.iter().all(|(length, _)| *length <= limit).then(|| self.hash(parts.iter().map(value)))
        })
    }

    fn hash(&self, values: impl Iterator<Item = Template>) -> Layout {
        let item = |(number, value): (u32, _)| Item::Entry {
            field: Template(vec![Part::Literal(number.to_string().into_bytes())]),
            value,
        };
        Layout::plain(ValueType::Hash, self.key.clone(), (1..).zip(values).map(item).collect())
    }
}
