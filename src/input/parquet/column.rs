//! One column of a row group, decoded some rows at a time.

use super::form::Value;
use bytes::Bytes;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{self as types, DataType};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

/// Enough for most page headers.
const HEADER_BUFFER: usize = 1024;

/// A file that several threads read at once. The library's own reader would share one position.
pub struct SharedFile {
    file: Arc<File>,
    len: u64,
}

pub struct ReadAt(Arc<File>, u64);

impl SharedFile {
    pub fn new(file: File) -> io::Result<Self> {
        Ok(Self { len: file.metadata()?.len(), file: Arc::new(file) })
    }
}

impl Read for ReadAt {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read_at(buffer, self.1).inspect(|&len| self.1 += len as u64)
    }
}

impl Length for SharedFile {
    fn len(&self) -> u64 {
        self.len
    }
}

impl ChunkReader for SharedFile {
    type T = BufReader<ReadAt>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(BufReader::with_capacity(HEADER_BUFFER, ReadAt(Arc::clone(&self.file), start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        if length as u64 > self.len.saturating_sub(start) {
            return Err(ParquetError::EOF("a page lies past the end of the file".into()));
        }
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, start)?;
        Ok(bytes.into())
    }
}

/// A reader of any physical type, with the values that it decoded last.
trait Decoder {
    fn skip(&mut self, rows: usize) -> Result<usize>;
    /// Returns the number of rows that there were.
    fn decode(&mut self, rows: usize, levels: &mut Vec<i16>) -> Result<usize>;
    fn value(&self, index: usize) -> Option<Value<'_>>;
}

struct Typed<T: DataType> {
    reader: ColumnReaderImpl<T>,
    values: Vec<T::T>,
    view: fn(&T::T) -> Value<'_>,
}

impl<T: DataType> Decoder for Typed<T> {
    fn skip(&mut self, rows: usize) -> Result<usize> {
        self.reader.skip_records(rows)
    }

    fn decode(&mut self, rows: usize, levels: &mut Vec<i16>) -> Result<usize> {
        self.values.clear();
        Ok(self.reader.read_records(rows, Some(levels), None, &mut self.values)?.0)
    }

    fn value(&self, index: usize) -> Option<Value<'_>> {
        self.values.get(index).map(self.view)
    }
}

fn decoder(reader: ColumnReader) -> Box<dyn Decoder> {
    fn typed<T: DataType>(reader: ColumnReaderImpl<T>, view: fn(&T::T) -> Value<'_>) -> Box<dyn Decoder> {
        Box::new(Typed { reader, values: Vec::new(), view })
    }
    match reader {
        ColumnReader::BoolColumnReader(reader) => typed(reader, |value| Value::Boolean(*value)),
        ColumnReader::Int32ColumnReader(reader) => typed(reader, |value| Value::Integer((*value).into())),
        ColumnReader::Int64ColumnReader(reader) => typed(reader, |value| Value::Integer(*value)),
        ColumnReader::Int96ColumnReader(reader) => typed::<types::Int96Type>(reader, |value| {
            let words = value.data();
            Value::Julian { day: words[2] as i32, nanoseconds: i64::from(words[1]) << 32 | i64::from(words[0]) }
        }),
        ColumnReader::FloatColumnReader(reader) => typed(reader, |value| Value::Float(*value)),
        ColumnReader::DoubleColumnReader(reader) => typed(reader, |value| Value::Double(*value)),
        ColumnReader::ByteArrayColumnReader(reader) => typed(reader, |value| Value::Bytes(value.data())),
        ColumnReader::FixedLenByteArrayColumnReader(reader) => typed(reader, |value| Value::Bytes(value.data())),
    }
}

pub struct Column {
    decoder: Box<dyn Decoder>,
    /// One for each decoded row; none if the column cannot be null.
    levels: Vec<i16>,
    /// The level of a row that has a value.
    present: i16,
    next_row: usize,
    next_value: usize,
}

impl Column {
    /// Column `index` of `group`, from row `first` on.
    pub fn open(file: &Arc<SharedFile>, group: &RowGroupMetaData, index: usize, first: usize) -> Result<Self> {
        let about = group.column(index);
        let pages = SerializedPageReader::new(Arc::clone(file), about, group.num_rows() as usize, None)?;
        let mut decoder = decoder(get_column_reader(about.column_descr_ptr(), Box::new(pages)));
        check_count(decoder.skip(first)?, first)?;
        Ok(Self {
            decoder,
            levels: Vec::new(),
            present: about.column_descr().max_def_level(),
            next_row: 0,
            next_value: 0,
        })
    }

    /// Makes the next `rows` values ready to be taken.
    pub fn decode(&mut self, rows: usize) -> Result<()> {
        self.levels.clear();
        (self.next_row, self.next_value) = (0, 0);
        check_count(self.decoder.decode(rows, &mut self.levels)?, rows)
    }

    /// The next row's value; `None` for a null.
    #[inline]
    pub fn take(&mut self) -> Option<Value<'_>> {
        self.next_row += 1;
        if self.levels.get(self.next_row - 1).is_some_and(|&level| level != self.present) {
            return None;
        }
        self.next_value += 1;
        self.decoder.value(self.next_value - 1)
    }
}

fn check_count(found: usize, expected: usize) -> Result<()> {
    if found == expected { Ok(()) } else { Err(ParquetError::General("a column has fewer rows than its group".into())) }
}
