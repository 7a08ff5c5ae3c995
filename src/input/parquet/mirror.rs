//! Reading only the needed parts of a Parquet file on S3.
//!
//! The decoders make many small reads. So the footer and the wanted columns are fetched in large ranges, to their own
//! places in an unlinked file whose other bytes are holes, and are read from there as any file is.

use crate::base::error::{Error, Result};
use crate::s3::{Object, Ranges, Transfer};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

pub struct Mirror {
    pub file: Arc<File>,
    object: Object,
    transfer: Transfer,
    coming: Ranges,
}

impl Mirror {
    pub fn new(object: &Object, transfer: &Transfer) -> Result<Self> {
        let file = tempfile::tempfile_in(&transfer.temp_dir).and_then(|file| file.set_len(object.size).map(|()| file));
        let file = Arc::new(file.map_err(|cause| unwritten(transfer, cause))?);
        let coming = Ranges::new(object, Vec::new(), transfer);
        Ok(Self { file, object: object.clone(), transfer: transfer.clone(), coming })
    }

    /// Names what [`Self::fill_to`] is to fetch from now on.
    pub fn expect(&mut self, ranges: impl IntoIterator<Item = Range<u64>>) {
        self.coming = Ranges::new(&self.object, ranges.into_iter().collect(), &self.transfer);
    }

    /// Waits until the file has all that is expected before `end`.
    pub fn fill_to(&mut self, end: u64) -> Result<()> {
        while let Some((place, bytes)) = self.coming.next_before(end)? {
            self.file.write_all_at(&bytes, place).map_err(|cause| unwritten(&self.transfer, cause))?;
        }
        Ok(())
    }
}

fn unwritten(transfer: &Transfer, cause: std::io::Error) -> Error {
    Error::io("write a temporary file in", &transfer.temp_dir, cause)
}
