//! Reading a file's footer and pages within the memory cap. Their sizes are the writer's choice.

use bytes::Bytes;
use parquet::column::page::PageReader;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex};

/// Enough for most page headers.
const HEADER_BUFFER: usize = 1024;
/// More than any writer puts before its footer without saying so there.
const UNLISTED_BYTES: u64 = 1 << 20;

/// The first `len` bytes of a file that several threads read at once. The library's own reader would
/// share one position.
#[derive(Clone)]
pub struct SharedFile {
    pub file: Arc<File>,
    pub len: u64,
    /// If set, gains the place of each page header that is read.
    pub headers: Option<Arc<Mutex<Vec<u64>>>>,
}

pub struct ReadAt(Arc<File>, u64);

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
        self.headers.iter().for_each(|headers| headers.lock().unwrap().push(start));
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

impl SharedFile {
    /// The bytes from the start of the footer on.
    pub fn footer_len(&self) -> Result<u64> {
        match self.get_bytes(self.len.saturating_sub(8), 8)?[..] {
            [a, b, c, d, b'P', b'A', b'R', b'1'] => Ok(self.len.min(u64::from(u32::from_le_bytes([a, b, c, d])) + 8)),
            _ => Err(ParquetError::General("it does not end with PAR1".into())),
        }
    }

    /// The file that `metadata` describes starts here, or earlier by as much as its footer does not account for.
    pub fn latest_start(&self, metadata: &ParquetMetaData) -> Result<u64> {
        let end = |column: &ColumnChunkMetaData| {
            let (start, len) = column.byte_range();
            let extras = [column.column_index_offset(), column.offset_index_offset(), column.bloom_filter_offset()];
            extras.into_iter().flatten().map(|offset| offset as u64).fold(start + len, u64::max)
        };
        let listed = metadata.row_groups().iter().flat_map(RowGroupMetaData::columns).map(end).max().unwrap_or(4);
        Ok((self.len - self.footer_len()?).saturating_sub(listed))
    }

    /// Whether another Parquet file comes before the one that `metadata` describes. Its offsets would
    /// then lead into the wrong file.
    pub fn is_concatenated(&self, metadata: &ParquetMetaData) -> Result<bool> {
        let latest = self.latest_start(metadata)?;
        let from = latest.saturating_sub(UNLISTED_BYTES);
        let near = self.get_bytes(from, (latest + 4 - from) as usize)?;
        let ends_a_file = |at: usize| {
            ParquetMetaDataReader::new().parse_and_finish(&Self { len: from + at as u64 + 4, ..self.clone() }).is_ok()
        };
        Ok(memchr::memmem::find_iter(&near, b"PAR1PAR1").any(ends_a_file))
    }

    pub fn pages(&self, group: &RowGroupMetaData, column: usize) -> Result<SerializedPageReader<Self>> {
        SerializedPageReader::new(Arc::new(self.clone()), group.column(column), group.num_rows() as usize, None)
    }

    /// About the most memory that reading `columns` together takes: a dictionary and a page of each, and
    /// one more page before and after its decompression.
    pub fn memory_for(&self, group: &RowGroupMetaData, columns: impl Iterator<Item = usize>) -> Result<u64> {
        let (mut held, mut largest) = (0, 0);
        for column in columns {
            let headers = Arc::default();
            let mut pages = Self { headers: Some(Arc::clone(&headers)), ..self.clone() }.pages(group, column)?;
            while pages.peek_next_page()?.is_some() {
                pages.skip_next_page()?;
            }
            // The library does not tell a page's size. In Thrift's compact form, a header opens with a tag,
            // the page's type, a tag, and twice the size once decompressed, at seven bits to a byte.
            let mut page = 0;
            for &start in headers.lock().unwrap().iter() {
                let header = self.get_bytes(start, 8)?;
                let last = header[3..].iter().position(|byte| byte & 0x80 == 0).unwrap_or(4);
                let size = header[3..=3 + last].iter().rfold(0, |size, byte| size << 7 | u64::from(byte & 0x7f)) / 2;
                const DICTIONARY: u8 = 4;
                // A dictionary is held both as it was read and as it is decoded.
                if header[1] == DICTIONARY { held += 2 * size } else { page = page.max(size) }
            }
            (held, largest) = (held + page, largest.max(page));
        }
        Ok(held + 2 * largest)
    }
}
