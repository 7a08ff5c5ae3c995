//! The one way to open an input as bytes, whether it is a file, a pipe or an object on S3.

use crate::base::error::{Error, Result};
use crate::s3::Download;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::Path;

/// [`Error::io`] gives back the error of a failed read from S3 as it was.
pub enum ByteStream {
    File(File),
    Object(Box<Download>),
}

impl ByteStream {
    /// A file, or standard input for `None`.
    pub(super) fn local(path: Option<&Path>, name: &str) -> Result<Self> {
        path.map_or_else(stdin, File::open).map(Self::File).map_err(|cause| Error::io("read", name, cause))
    }

    /// `None` for an object.
    pub fn file(&self) -> Option<&File> {
        if let Self::File(file) = self { Some(file) } else { None }
    }
}

impl Read for ByteStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::File(file) => file.read(buffer),
            Self::Object(download) => download.read(buffer),
        }
    }
}

/// Standard input without the standard library's buffer in the way.
pub(super) fn stdin() -> io::Result<File> {
    io::stdin().as_fd().try_clone_to_owned().map(File::from)
}
