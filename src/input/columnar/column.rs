//! One column, decoded and turned into bytes some rows at a time.

use super::form::Value;
use super::select::Leaf;
use crate::data::batch::{Fault, Span};
use std::ops::Range;

/// The length of the longest string that was decoded, or what is wrong with the data.
pub type Decoded = Result<usize, Box<dyn std::error::Error>>;

/// A reader of any physical type, or of something nested.
pub trait Column {
    /// Passes over `skip` rows and decodes the next `rows`.
    fn decode(&mut self, skip: usize, rows: usize) -> Decoded;

    /// Appends the next of the decoded rows to `data`, and to `cells` where each is, or `None` for a null.
    /// Faults are counted from the first of them.
    fn write(&mut self, rows: Range<usize>, data: &mut Vec<u8>, cells: &mut Cells, faults: &mut Vec<Fault>);
}

pub type Cells = Vec<Option<Span>>;

/// A stored column, which can also be a part of something nested.
pub trait LeafValues: Column {
    /// The definition and repetition levels of the decoded entries. Either is empty if all are 0.
    fn levels(&self) -> (&[i16], &[i16]);

    /// One of the decoded values that are not null.
    fn value(&self, index: usize) -> Option<Value<'_>>;
}

/// [`Column::write`] for a leaf with these definition `levels`. `next` gives its values that are not null.
#[inline(always)]
pub fn write_values<'v>(
    leaf: &Leaf,
    levels: &[i16],
    mut next: impl FnMut() -> Option<Value<'v>>,
    rows: Range<usize>,
    data: &mut Vec<u8>,
    cells: &mut Cells,
    faults: &mut Vec<Fault>,
) {
    let Leaf { ref name, form, present, validity, .. } = *leaf;
    let (first_byte, first_cell) = (data.len(), cells.len());
    cells.extend(rows.clone().map(|row| {
        if levels.get(row).is_some_and(|&level| level != present) {
            return None;
        }
        let start = data.len();
        if let Err(flaw) = form.write(next()?, data) {
            faults.push(flaw.fault(row - rows.start, name));
        }
        // With a byte between them, all the values are valid text only if each one is.
        data.push(b'\t');
        Some(Span::new(start, data.len() - 1))
    }));
    if !validity.allows(&data[first_byte..]) {
        let texts = cells[first_cell..].iter().map(|cell| cell.unwrap_or_default().of(data)).enumerate();
        let invalid = texts.filter(|(_, text)| !validity.allows(text));
        faults.extend(invalid.map(|(row, text)| validity.fault(row, name.escape_debug(), text)));
    }
}
