//! Bytes that are kept for later, in a temporary file once there are many.

use crate::base::copy::Buffer;
use crate::base::error::Result;
use crate::base::scratch::ScratchFile;
use crate::data::record::Record;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

/// A temporary file that any thread can add blocks to. It is created for the first of them.
pub struct BlockFile {
    folder: PathBuf,
    file: OnceLock<Result<ScratchFile>>,
    end: AtomicU64,
}

impl BlockFile {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), file: OnceLock::new(), end: AtomicU64::new(0) }
    }

    fn file(&self) -> Result<&ScratchFile> {
        self.file.get_or_init(|| ScratchFile::new(&self.folder)).as_ref().map_err(Clone::clone)
    }

    /// Returns where the block is.
    pub fn add(&self, block: &[u8]) -> Result<Range<u64>> {
        let start = self.end.fetch_add(block.len() as u64, Relaxed);
        self.file()?.write(block, start).map(|()| start..start + block.len() as u64)
    }

    /// Appends the block at `place` to `out`.
    pub fn read(&self, place: &Range<u64>, out: &mut Buffer) -> Result<()> {
        self.file()?.read(out.extend((place.end - place.start) as usize), place.start)
    }
}

/// Any number of records, of which one block is in memory.
pub struct Spool {
    file: Arc<BlockFile>,
    block_size: usize,
    blocks: Vec<Range<u64>>,
    last: Buffer,
}

impl Spool {
    pub fn new(file: Arc<BlockFile>, block_size: usize) -> Self {
        Self { file, block_size, blocks: Vec::new(), last: Buffer::default() }
    }

    #[inline]
    pub fn put(&mut self, record: Record<'_>) -> Result<()> {
        if self.last.len() >= self.block_size {
            self.blocks.push(self.file.add(&self.last)?);
            self.last.clear();
        }
        record.put(&mut self.last);
        Ok(())
    }

    /// The bytes that it has in memory.
    pub fn resident(&self) -> usize {
        self.last.len()
    }

    /// Gives the records in the order in which they were put, a block at a time.
    pub fn each_block(&self, mut each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut block = Buffer::default();
        for place in &self.blocks {
            block.clear();
            self.file.read(place, &mut block)?;
            each(&block)?;
        }
        each(&self.last)
    }
}
