//! One file of keys. An RDB's entries come first, and then the header and checksum that depend on them.

use super::frame::Frame;
use super::write_back::WriteBack;
use super::writer::{Counts, Sink};
use crate::base::error::{Error, Result};
use crate::format::crc64::{self, Crc64};
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

/// Bytes that may be written before the kernel is asked to start putting them on disk.
const WRITE_BACK: u64 = 8 << 20;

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
    /// Never empty.
    sections: Vec<Section>,
}

/// The keys of one database, and the room before them for what selects it.
struct Section {
    database: Option<u32>,
    start: u64,
    counts: Counts,
    /// Of the keys.
    checksum: Crc64,
}

impl DataFile {
    /// `file` is empty.
    pub fn new(file: File, shown: PathBuf, frame: Frame) -> Self {
        let (mut written, first) = (Written::default(), frame.first_database);
        written.add(&frame.opening, Counts { commands: frame.opening_commands, ..Counts::default() });
        let mut file = Self { file: file.into(), shown, frame, written, written_back: 0, sections: Vec::new() };
        file.begin_section(first);
        file
    }

    fn begin_section(&mut self, database: Option<u32>) {
        let (counts, checksum) = Default::default();
        self.sections.push(Section { database, start: self.written.bytes, counts, checksum });
        if let Some(database) = database {
            let commands = u64::from(!self.frame.is_dump);
            self.written.add(&self.frame.select(database, counts), Counts { commands, ..counts });
        }
    }

    /// Completes the file, without syncing it.
    pub fn finish(mut self) -> Result<Written> {
        self.write(0, &self.frame.closing.clone(), Counts::default())?;
        self.write_at(&self.frame.opening, 0)?;
        let mut checksum = crc64::checksum(&self.frame.opening);
        for Section { database, start, counts, checksum: of_keys } in &self.sections {
            let (select, mut of_select) =
                (database.map_or(Vec::new(), |db| self.frame.select(db, *counts)), Crc64::default());
            self.write_at(&select, *start)?;
            if self.frame.is_dump {
                of_select.update(&select);
                checksum = of_keys.after(of_select.after(checksum));
            }
        }
        if self.frame.is_dump {
            self.write(0, &checksum.to_le_bytes(), Counts::default())?;
        }
        Ok(self.written)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> Result<()> {
        self.file.write_all_at(bytes, offset).map_err(|cause| Error::io("write", &self.shown, cause))
    }
}

impl Sink for DataFile {
    fn write(&mut self, _shard: usize, bytes: &[u8], counts: Counts) -> Result<()> {
        if let Some(database) = self.frame.switch(self.sections.last().and_then(|last| last.database), counts) {
            self.begin_section(Some(database));
        }
        let section = self.sections.last_mut().expect("a section");
        section.counts.merge(counts);
        if self.frame.is_dump {
            section.checksum.update(bytes);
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
pub struct Stdout {
    pub written: Written,
    frame: Frame,
    database: Option<u32>,
}

impl Stdout {
    /// Writes the opening of `frame`, which is that of commands.
    pub fn begin(frame: Frame) -> Result<Self> {
        let (opening, commands, database) = (frame.opening.clone(), frame.opening_commands, frame.first_database);
        let mut stdout = Self { written: Written::default(), frame, database: None };
        stdout.put(&opening, Counts { commands, ..Counts::default() })?;
        stdout.select(database).map(|()| stdout)
    }

    fn select(&mut self, database: Option<u32>) -> Result<()> {
        let (Some(database), counts) = (database, Counts { commands: 1, ..Counts::default() }) else { return Ok(()) };
        self.database = Some(database);
        self.put(&self.frame.select(database, counts), counts)
    }

    fn put(&mut self, bytes: &[u8], counts: Counts) -> Result<()> {
        self.written.add(bytes, counts);
        let mut out = std::io::stdout().lock();
        out.write_all(bytes).and_then(|()| out.flush()).map_err(|cause| Error::io("write", "standard output", cause))
    }
}

impl Sink for Stdout {
    fn write(&mut self, _shard: usize, bytes: &[u8], counts: Counts) -> Result<()> {
        self.select(self.frame.switch(self.database, counts))?;
        self.put(bytes, counts)
    }
}
