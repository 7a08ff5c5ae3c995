//! One file of keys. An RDB's entries come first, and then the header and checksum that depend on them.

use super::write_back::WriteBack;
use super::writer::{Counts, Sink};
use crate::base::copy::Buffer;
use crate::base::error::{Error, Result};
use crate::format::{crc64::Crc64, rdb, resp};
use crate::pipeline::Setup;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

/// Bytes that may be written before the kernel is asked to start putting them on disk.
const WRITE_BACK: u64 = 8 << 20;

/// What surrounds the keys in a file.
#[derive(Clone, Copy, Debug)]
pub enum Frame {
    Bare,
    /// A `SELECT` of this database comes first.
    Select(u32),
    Rdb {
        version: u16,
        database: u32,
    },
}

impl Frame {
    /// The frame of a job's files.
    pub fn of(setup: &Setup) -> Self {
        let version = setup.deployment.server.file_target().rdb_version();
        if setup.output.format.is_dump() {
            Self::Rdb { version, database: setup.deployment.db.unwrap_or(0) }
        } else {
            setup.deployment.db.map_or(Self::Bare, Self::Select)
        }
    }

    /// The database that is selected where the keys begin.
    pub(super) fn database(self) -> u32 {
        match self {
            Self::Bare => 0,
            Self::Select(database) | Self::Rdb { database, .. } => database,
        }
    }

    /// What comes before the keys. Its length does not depend on their number.
    fn header(self, counts: Counts) -> Vec<u8> {
        match self {
            Self::Bare => Vec::new(),
            Self::Select(database) => {
                let mut out = Buffer::default();
                resp::write_command(&mut out, &[b"SELECT", database.to_string().as_bytes()]);
                out.to_vec()
            }
            Self::Rdb { version, database } => rdb::header(version, database, counts.keys, counts.expiring),
        }
    }

    fn header_counts(self) -> Counts {
        Counts { commands: u64::from(matches!(self, Self::Select(_))), ..Counts::default() }
    }
}

/// What a finished file holds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Written {
    pub bytes: u64,
    pub counts: Counts,
}

impl Written {
    fn add(&mut self, bytes: &[u8], counts: Counts) {
        self.bytes += bytes.len() as u64;
        self.counts.merge(counts);
    }
}

pub struct DataFile {
    file: Arc<File>,
    /// The name for messages.
    shown: PathBuf,
    frame: Frame,
    written: Written,
    written_back: u64,
    checksum: Crc64,
}

impl DataFile {
    /// `file` is empty.
    pub fn new(file: File, shown: PathBuf, frame: Frame) -> Self {
        let written = Written { bytes: frame.header(Counts::default()).len() as u64, counts: frame.header_counts() };
        Self { file: file.into(), shown, frame, written, written_back: 0, checksum: Crc64::default() }
    }

    /// Completes the file, without syncing it.
    pub fn finish(mut self) -> Result<Written> {
        let header = self.frame.header(self.written.counts);
        self.write_at(&header, 0)?;
        if let Frame::Rdb { .. } = self.frame {
            self.write(0, &[rdb::EOF], Counts::default())?;
            self.write(0, &self.checksum.after(&header).to_le_bytes(), Counts::default())?;
        }
        Ok(self.written)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> Result<()> {
        self.file.write_all_at(bytes, offset).map_err(|cause| Error::io("write", &self.shown, cause))
    }
}

impl Sink for DataFile {
    fn write(&mut self, _shard: usize, bytes: &[u8], counts: Counts) -> Result<()> {
        if let Frame::Rdb { .. } = self.frame {
            self.checksum.update(bytes);
        }
        self.write_at(bytes, self.written.bytes)?;
        self.written.add(bytes, counts);
        Ok(())
    }

    fn write_back(&mut self) -> Option<WriteBack> {
        let range = self.written_back..self.written.bytes / WRITE_BACK * WRITE_BACK;
        self.written_back = range.end;
        (!range.is_empty()).then(|| WriteBack { file: Arc::clone(&self.file), range })
    }
}

/// The sink of `-o -`.
pub struct Stdout(pub Written);

impl Stdout {
    /// Writes the header of `frame`, which is that of commands.
    pub fn begin(frame: Frame) -> Result<Self> {
        let mut stdout = Self(Written::default());
        stdout.write(0, &frame.header(Counts::default()), frame.header_counts())?;
        Ok(stdout)
    }
}

impl Sink for Stdout {
    fn write(&mut self, _shard: usize, bytes: &[u8], counts: Counts) -> Result<()> {
        self.0.add(bytes, counts);
        let mut out = std::io::stdout().lock();
        out.write_all(bytes).and_then(|()| out.flush()).map_err(|cause| Error::io("write", "standard output", cause))
    }
}
