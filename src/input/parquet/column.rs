//! One column of a row group, decoded and turned into bytes some rows at a time.

use super::strings::{self, Strings};
use crate::data::batch::Fault;
use crate::input::columnar::column::{Cells, Column, Decoded, LeafValues, write_values};
use crate::input::columnar::form::Value;
use crate::input::columnar::select::Leaf;
use parquet::column::page::PageReader;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{self as types, DataType};
use parquet::file::metadata::ColumnChunkMetaData;
use std::ops::Range;

/// Turns what the library has decoded into values.
trait View<T> {
    /// Called after each decoding.
    fn catch_up(&mut self) {}

    fn of<'v>(&'v self, decoded: &'v T) -> Value<'v>;
}

impl<T, F: Fn(&T) -> Value<'_>> View<T> for F {
    #[inline(always)]
    fn of<'v>(&'v self, decoded: &'v T) -> Value<'v> {
        self(decoded)
    }
}

impl View<i64> for Strings {
    fn catch_up(&mut self) {
        Strings::catch_up(self);
    }

    #[inline(always)]
    fn of<'v>(&'v self, place: &'v i64) -> Value<'v> {
        Value::Bytes(self.get(*place))
    }
}

pub fn open<'a>(
    pages: impl PageReader + 'static,
    stored: &ColumnChunkMetaData,
    leaf: &'a Leaf,
) -> Box<dyn LeafValues + 'a> {
    fn typed<'a, T: DataType>(
        reader: ColumnReaderImpl<T>,
        leaf: &'a Leaf,
        view: impl Fn(&T::T) -> Value<'_> + 'a,
    ) -> Box<dyn LeafValues + 'a> {
        Box::new(Typed::new(reader, leaf, view))
    }
    if strings::are_whole(stored) {
        let (places, strings) = strings::by_place(pages, stored);
        let reader = ColumnReaderImpl::<types::Int64Type>::new(stored.column_descr_ptr(), Box::new(places));
        return Box::new(Typed::new(reader, leaf, strings));
    }
    use ColumnReader::*;
    match get_column_reader(stored.column_descr_ptr(), Box::new(pages)) {
        BoolColumnReader(reader) => typed(reader, leaf, |value| Value::Boolean(*value)),
        Int32ColumnReader(reader) => typed(reader, leaf, |value| Value::Integer((*value).into())),
        Int64ColumnReader(reader) => typed(reader, leaf, |value| Value::Integer(*value)),
        Int96ColumnReader(reader) => typed::<types::Int96Type>(reader, leaf, |value| {
            let words = value.data();
            Value::Julian { day: words[2] as i32, nanoseconds: i64::from(words[1]) << 32 | i64::from(words[0]) }
        }),
        FloatColumnReader(reader) => typed(reader, leaf, |value| Value::Float(*value)),
        DoubleColumnReader(reader) => typed(reader, leaf, |value| Value::Double(*value)),
        ByteArrayColumnReader(reader) => typed(reader, leaf, |value| Value::Bytes(value.data())),
        FixedLenByteArrayColumnReader(reader) => typed(reader, leaf, |value| Value::Bytes(value.data())),
    }
}

struct Typed<'a, T: DataType, V> {
    reader: ColumnReaderImpl<T>,
    leaf: &'a Leaf,
    view: V,
    /// One for each decoded row, or element of a list; none if the column cannot be null.
    levels: Vec<i16>,
    /// The repetition levels, if it lies in a list.
    depths: Vec<i16>,
    /// Those that are not null, and how many of them have been written.
    values: Vec<T::T>,
    written: usize,
}

impl<'a, T: DataType, V> Typed<'a, T, V> {
    fn new(reader: ColumnReaderImpl<T>, leaf: &'a Leaf, view: V) -> Self {
        Self { reader, leaf, view, levels: Vec::new(), depths: Vec::new(), values: Vec::new(), written: 0 }
    }
}

impl<T: DataType, V: View<T::T>> LeafValues for Typed<'_, T, V> {
    fn levels(&self) -> (&[i16], &[i16]) {
        (&self.levels, &self.depths)
    }

    fn value(&self, index: usize) -> Option<Value<'_>> {
        self.values.get(index).map(|decoded| self.view.of(decoded))
    }
}

impl<T: DataType, V: View<T::T>> Column for Typed<'_, T, V> {
    fn decode(&mut self, skip: usize, rows: usize) -> Decoded {
        self.levels.clear();
        self.depths.clear();
        self.values.clear();
        self.written = 0;
        let skipped = self.reader.skip_records(skip)?;
        let (read, ..) =
            self.reader.read_records(rows, Some(&mut self.levels), Some(&mut self.depths), &mut self.values)?;
        if (skipped, read) != (skip, rows) {
            return Err("a column has fewer rows than its group".into());
        }
        self.view.catch_up();
        let len = |value| if let Value::Bytes(bytes) = self.view.of(value) { bytes.len() } else { 0 };
        Ok(self.values.iter().map(len).max().unwrap_or(0))
    }

    fn write(&mut self, rows: Range<usize>, data: &mut Vec<u8>, cells: &mut Cells, faults: &mut Vec<Fault>) {
        let mut values = self.values[self.written..].iter();
        let next = || values.next().map(|decoded| self.view.of(decoded));
        write_values(self.leaf, &self.levels, next, rows, data, cells, faults);
        self.written = self.values.len() - values.len();
    }
}
