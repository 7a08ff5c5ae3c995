//! One RDB file: entries first, and then the header and checksum that depend on them.

use super::Sink;
use crate::error::Result;
use crate::format::{crc64::Crc64, rdb};
use crate::publish::PendingFile;
use std::fs::File;
use std::os::unix::fs::FileExt;

/// Bytes that may be written before the kernel is asked to start putting them on disk.
const WRITE_BACK: u64 = 8 << 20;

pub struct RdbFile {
    file: PendingFile,
    len: u64,
    written_back: u64,
    keys: u64,
    checksum: Crc64,
}

impl RdbFile {
    pub fn new(file: PendingFile) -> Self {
        Self { file, len: rdb::HEADER_SIZE as u64, written_back: 0, keys: 0, checksum: Crc64::default() }
    }

    /// Completes the file, and returns it with its size.
    pub fn finish(mut self, version: u16, keys_expire: bool) -> Result<(PendingFile, u64)> {
        self.write(0, &[rdb::EOF], 0)?;
        let header = rdb::header(version, self.keys, if keys_expire { self.keys } else { 0 });
        let trailer = self.checksum.after(&header).to_le_bytes();
        let file = self.file.file();
        file.write_all_at(&header, 0)
            .and_then(|()| file.write_all_at(&trailer, self.len))
            .map_err(|cause| self.file.write_error(cause))?;
        Ok((self.file, self.len + trailer.len() as u64))
    }
}

impl Sink for RdbFile {
    fn write(&mut self, _shard: usize, bytes: &[u8], keys: u64) -> Result<()> {
        self.checksum.update(bytes);
        self.file.file().write_all_at(bytes, self.len).map_err(|cause| self.file.write_error(cause))?;
        self.len += bytes.len() as u64;
        self.keys += keys;
        if self.len - self.written_back >= WRITE_BACK {
            start_write_back(self.file.file(), self.written_back, WRITE_BACK);
            self.written_back += WRITE_BACK;
        }
        Ok(())
    }
}

/// Lets the disk work while the next keys are encoded, so that the final sync has little left to do.
/// Only a hint: that sync reports any failure.
#[cfg(target_os = "linux")]
fn start_write_back(file: &File, offset: u64, len: u64) {
    use std::os::fd::AsRawFd;
    // SAFETY: the call takes no pointers, and `file` keeps the descriptor open.
    unsafe { libc::sync_file_range(file.as_raw_fd(), offset as _, len as _, libc::SYNC_FILE_RANGE_WRITE) };
}

#[cfg(not(target_os = "linux"))]
fn start_write_back(_: &File, _: u64, _: u64) {}
