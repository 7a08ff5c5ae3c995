//! A file's bytes in stretches of whole lines: mapped where possible, and otherwise read.

use crate::error::{Error, Result};
use memmap2::{Mmap, UncheckedAdvice};
use std::fs::File;
use std::io::Read;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

pub struct Lines {
    pub name: Arc<str>,
    from: From,
}

enum From {
    Map { map: Arc<Mmap>, at: usize },
    Stream { reader: Box<dyn Read + Send>, rest: Vec<u8> },
}

pub enum Stretch {
    Mapped(Arc<Mmap>, Range<usize>),
    Read(Vec<u8>),
}

impl Lines {
    pub fn open(path: &Path, map: bool) -> Result<Self> {
        let stream = |reader| From::Stream { reader, rest: Vec::new() };
        if path == Path::new("-") {
            return Ok(Self { name: "<stdin>".into(), from: stream(Box::new(std::io::stdin())) });
        }
        let failed = |cause| Error::io("read", path, cause);
        let file = File::open(path).map_err(failed)?;
        let metadata = file.metadata().map_err(failed)?;
        let from = if map && metadata.is_file() && metadata.len() > 0 {
            // SAFETY: sound only while no other process changes the file, which cannot be enforced.
            // Its bytes are never trusted for more than checked indexing.
            From::Map { map: Arc::new(unsafe { Mmap::map(&file) }.map_err(failed)?), at: 0 }
        } else {
            stream(Box::new(file))
        };
        Ok(Self { name: path.to_string_lossy().into(), from })
    }

    /// About `size` bytes, ending at the end of a line.
    pub fn next(&mut self, size: usize) -> Result<Option<Stretch>> {
        match &mut self.from {
            From::Map { map, at } => {
                let (start, least) = (*at, (*at + size).min(map.len()));
                *at = memchr::memchr(b'\n', &map[least..]).map_or(map.len(), |end| least + end + 1);
                Ok((start < *at).then(|| Stretch::Mapped(Arc::clone(map), start..*at)))
            }
            From::Stream { reader, rest } => {
                let mut bytes = std::mem::take(rest);
                loop {
                    bytes.reserve(size);
                    let read = reader
                        .take(size as u64)
                        .read_to_end(&mut bytes)
                        .map_err(|cause| Error::io("read", &*self.name, cause))?;
                    if read < size {
                        break;
                    } else if let Some(end) = memchr::memrchr(b'\n', &bytes) {
                        *rest = bytes.split_off(end + 1);
                        break;
                    }
                }
                Ok((!bytes.is_empty()).then_some(Stretch::Read(bytes)))
            }
        }
    }
}

impl Deref for Stretch {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(map, range) => &map[range.clone()],
            Self::Read(bytes) => bytes,
        }
    }
}

impl Drop for Stretch {
    /// Mapped pages count as resident until they are released.
    fn drop(&mut self) {
        if let Self::Mapped(map, range) = self {
            // SAFETY: the mapping is shared and read-only, so a released page that a neighbouring
            // stretch still borrows is read back from the file with the same contents.
            let _ = unsafe { map.unchecked_advise_range(UncheckedAdvice::DontNeed, range.start, range.len()) };
        }
    }
}
