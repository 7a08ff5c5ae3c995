//! Records that do not fit in memory.
//!
//! A spill file has no name, so it vanishes however the process ends. It is a series of *segments*,
//! each several runs merged partition by partition: spilling runs singly would mean millions of tiny
//! reads later. It holds packed records and nothing else; the index stays in memory.

use super::run::{Home, Run};
use crate::base::copy::Buffer;
use crate::base::error::{Error, Result};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) struct SpillFile {
    file: File,
    folder: PathBuf,
}

impl SpillFile {
    pub fn read(&self, to: &mut [u8], offset: u64) -> Result<()> {
        self.file.read_exact_at(to, offset).map_err(|cause| Error::io("read a temporary file in", &self.folder, cause))
    }

    fn write(&self, bytes: &[u8], offset: u64) -> Result<()> {
        self.file
            .write_all_at(bytes, offset)
            .map_err(|cause| Error::io("write a temporary file in", &self.folder, cause))
    }
}

/// The segments written so far.
#[derive(Default)]
pub(super) struct Spill {
    file: Option<Arc<SpillFile>>,
    len: u64,
    buffer: Buffer,
    pub segments: Vec<Run>,
}

impl Spill {
    /// Appends consecutive `runs`, of under 4 GiB in all, as one segment, in writes of about `block` bytes.
    pub fn append(&mut self, runs: &[Run], folder: &Path, block: usize) -> Result<()> {
        let Some(first) = runs.first() else { return Ok(()) };
        let file = match &self.file {
            Some(file) => file,
            None => {
                let refused = |cause| {
                    Error::io("create a temporary file in", folder, cause)
                        .with_hint("choose another place with --temp-dir, or raise --memory")
                };
                self.file.insert(Arc::new(SpillFile {
                    file: tempfile::tempfile_in(folder).map_err(refused)?,
                    folder: folder.to_owned(),
                }))
            }
        };
        let (mut bounds, mut cuts, mut written) = (vec![0], Vec::new(), 0);
        self.buffer.clear();
        for partition in 0..first.bounds.len() - 1 {
            for slice in runs.iter().flat_map(|run| run.slices(partition..partition + 1)) {
                slice.append_to(&mut self.buffer)?;
                if self.buffer.len() >= block {
                    file.write(&self.buffer, self.len + u64::from(written))?;
                    written += self.buffer.len() as u32;
                    cuts.push(written);
                    self.buffer.clear();
                }
            }
            bounds.push(written + self.buffer.len() as u32);
        }
        file.write(&self.buffer, self.len + u64::from(written))?;
        self.segments.push(Run { bounds, cuts, home: Home::Disk { file: Arc::clone(file), offset: self.len } });
        self.len += u64::from(written) + self.buffer.len() as u64;
        Ok(())
    }
}
