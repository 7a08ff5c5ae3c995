//! Temporary files. They have no name, so they vanish however the process ends.

use crate::base::error::{Error, Result};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// Where they go when nothing else says. `/tmp` may be RAM, which would defeat the memory cap.
pub fn usual_folder() -> PathBuf {
    std::env::var_os("TMPDIR").map_or("/var/tmp".into(), PathBuf::from)
}

pub struct ScratchFile {
    file: File,
    /// For messages.
    folder: PathBuf,
}

impl ScratchFile {
    pub fn new(folder: &Path) -> Result<Self> {
        let file = tempfile::tempfile_in(folder).map_err(|cause| {
            Error::io("create a temporary file in", folder, cause).with_hint("choose another place with --temp-dir")
        })?;
        Ok(Self { file, folder: folder.to_owned() })
    }

    /// The file, and the folder that it is in.
    pub fn into_parts(self) -> (File, PathBuf) {
        (self.file, self.folder)
    }

    pub fn read(&self, to: &mut [u8], offset: u64) -> Result<()> {
        self.file.read_exact_at(to, offset).map_err(|cause| Error::io("read a temporary file in", &self.folder, cause))
    }

    pub fn write(&self, bytes: &[u8], offset: u64) -> Result<()> {
        self.file
            .write_all_at(bytes, offset)
            .map_err(|cause| Error::io("write a temporary file in", &self.folder, cause))
    }
}
