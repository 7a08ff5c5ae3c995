//! Lists, maps, structs and whole records, put together from their leaves as compact JSON.

use super::column::{Cells, Column, Decoded, LeafValues};
use super::form::{Flaw, Form, Value};
use super::nest::{Holds, Nest};
use super::select::Leaf;
use crate::base::units::Size;
use crate::data::batch::{Fault, Span};
use crate::format::json;
use crate::input::object::not_text;
use std::ops::Range;

/// About the most that a value other than a string takes, with its name.
const VALUE_BYTES: usize = 32;
/// 7.038531e-26, the one float whose shortest text gives its neighbour when it is read as a double and narrowed.
const NARROWS_WRONGLY: u32 = 0x15ae_43fd;

pub struct Nested<'a> {
    nest: &'a Nest,
    cursors: Vec<Cursor<'a>>,
    /// Bytes in the longest record.
    limit: usize,
}

/// One leaf's decoded entries, and how many of them and of their values have been written.
struct Cursor<'a> {
    leaf: &'a Leaf,
    values: Box<dyn LeafValues + 'a>,
    entry: usize,
    value: usize,
}

impl Cursor<'_> {
    /// The next entry's definition level.
    fn defined(&self) -> i16 {
        self.values.levels().0.get(self.entry).copied().unwrap_or(0)
    }

    /// The next entry's repetition level, which is 0 at the start of a row.
    fn depth(&self) -> i16 {
        self.values.levels().1.get(self.entry).copied().unwrap_or(0)
    }

    /// Takes an entry, and returns its value if it has one.
    fn take(&mut self) -> Option<Value<'_>> {
        let has_value = self.defined() == self.leaf.present;
        self.entry += 1;
        self.value += usize::from(has_value);
        has_value.then(|| self.values.value(self.value - 1))?
    }
}

impl<'a> Nested<'a> {
    pub fn new(
        nest: &'a Nest,
        leaves: impl Iterator<Item = (Box<dyn LeafValues + 'a>, &'a Leaf)>,
        limit: usize,
    ) -> Self {
        Self {
            nest,
            cursors: leaves.map(|(values, leaf)| Cursor { leaf, values, entry: 0, value: 0 }).collect(),
            limit,
        }
    }
}

impl Column for Nested<'_> {
    fn decode(&mut self, skip: usize, rows: usize) -> Decoded {
        let mut lengths = vec![0; rows];
        for cursor in &mut self.cursors {
            cursor.values.decode(skip, rows)?;
            (cursor.entry, cursor.value) = (0, 0);
            for length in &mut lengths {
                loop {
                    *length +=
                        VALUE_BYTES + if let Some(Value::Bytes(bytes)) = cursor.take() { bytes.len() } else { 0 };
                    if cursor.depth() == 0 {
                        break;
                    }
                }
            }
            (cursor.entry, cursor.value) = (0, 0);
        }
        Ok(lengths.into_iter().max().unwrap_or(0))
    }

    fn write(&mut self, rows: Range<usize>, data: &mut Vec<u8>, cells: &mut Cells, faults: &mut Vec<Fault>) {
        let mut text = Vec::new();
        for row in 0..rows.len() {
            let start = data.len();
            let mut writer = JsonWriter { out: data, text: &mut text, start, limit: self.limit, fault: None };
            writer.nest(self.nest, &mut self.cursors);
            faults.extend(writer.fault.map(|fault| Fault { row, ..fault }));
            cells.push(Some(Span::new(start, data.len())).filter(|cell| cell.of(data) != b"null"));
        }
    }
}

/// Writes one row's value. After a fault it still takes the row's entries, so that the next row finds its own.
struct JsonWriter<'a> {
    out: &'a mut Vec<u8>,
    /// One leaf's value, before it is quoted.
    text: &'a mut Vec<u8>,
    start: usize,
    limit: usize,
    fault: Option<Fault>,
}

impl JsonWriter<'_> {
    /// `cursors` are those of the leaves of `nest`.
    fn nest(&mut self, nest: &Nest, cursors: &mut [Cursor<'_>]) {
        // A dictionary can make a small page stand for a row of any size.
        if self.out.len() > self.start + self.limit {
            let cause = || format!("the row is longer than {}, the limit for a record", Size(self.limit as u64));
            self.fault.get_or_insert_with(|| Fault::new(0, cause()));
            self.out.truncate(self.start);
        }
        let defined = cursors.first().map_or(0, Cursor::defined);
        match &nest.holds {
            _ if defined < nest.present => self.nothing(b"null", cursors),
            Holds::Leaf(_) => self.leaf(&mut cursors[0], false),
            Holds::Struct(fields) => {
                let mut first = 0;
                self.out.push(b'{');
                for field in fields {
                    self.out.extend((first > 0).then_some(b','));
                    json::put_string(&field.name, self.out);
                    self.out.push(b':');
                    self.nest(field, &mut cursors[first..first + field.width]);
                    first += field.width;
                }
                self.out.push(b'}');
            }
            Holds::List { is_map, .. } if defined == nest.present => {
                self.nothing(if *is_map { b"{}" } else { b"[]" }, cursors);
            }
            Holds::List { element, depth, is_map } => {
                self.out.push(if *is_map { b'{' } else { b'[' });
                loop {
                    if let (true, Holds::Struct(parts)) = (is_map, &element.holds) {
                        self.leaf(&mut cursors[0], true);
                        self.out.push(b':');
                        self.nest(&parts[1], &mut cursors[1..]);
                    } else {
                        self.nest(element, cursors);
                    }
                    if cursors[0].depth() < *depth {
                        break;
                    }
                    self.out.push(b',');
                }
                self.out.push(if *is_map { b'}' } else { b']' });
            }
            Holds::Opaque => unreachable!("an opaque column is refused before it is read"),
        }
    }

    /// A null or an empty list has one entry in each of its leaves.
    fn nothing(&mut self, text: &[u8], cursors: &mut [Cursor<'_>]) {
        cursors.iter_mut().for_each(|cursor| _ = cursor.take());
        self.out.extend_from_slice(text);
    }

    fn leaf(&mut self, cursor: &mut Cursor<'_>, is_key: bool) {
        let (leaf, value) = (cursor.leaf, cursor.take());
        if self.fault.is_none() {
            self.fault = self.value(leaf, value, is_key).err();
        }
    }

    fn value(&mut self, leaf: &Leaf, value: Option<Value<'_>>, is_key: bool) -> Result<(), Fault> {
        self.text.clear();
        let written = match value {
            Some(Value::Float(n)) if n.abs().to_bits() == NARROWS_WRONGLY => {
                Form::Plain.write(Value::Double(n.into()), self.text)
            }
            Some(value) => leaf.form.write(value, self.text),
            None => Err(Flaw::OutOfRange),
        };
        written.map_err(|flaw| flaw.fault(0, &leaf.name))?;
        if !is_key && leaf.is_json(self.text) {
            self.out.extend_from_slice(self.text);
        } else {
            let binary = |_| not_text(leaf.name.as_bytes(), self.text).with_hint("export it as text, or leave it out");
            json::put_string(str::from_utf8(self.text).map_err(binary)?, self.out);
        }
        Ok(())
    }
}
