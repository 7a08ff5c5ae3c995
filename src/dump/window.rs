//! A stretch of a dump that threads share: a mapped file, or what was read from a stream.

use crate::base::error::{Error, Result};
use crate::base::scratch::ScratchFile;
use memmap2::{Mmap, UncheckedAdvice};
use std::ops::Deref;

/// A page fault may map the whole aligned block of this size around it, pages that were released included.
const FAULT_BLOCK: usize = 2 << 20;

pub enum Window {
    Mapped(Mmap),
    Read(Vec<u8>),
}

impl Window {
    /// All of `file`, to which nothing more may be written.
    pub fn of_scratch(file: ScratchFile) -> Result<Self> {
        let (file, folder) = file.into_parts();
        // SAFETY: the file has no name, and this was the only handle on it, so its bytes cannot change.
        unsafe { Mmap::map(&file) }
            .map(Self::Mapped)
            .map_err(|cause| Error::io("map a temporary file in", folder, cause))
    }

    /// Says that `bytes`, if they are part of this window, will not be read again soon. Mapped pages count as
    /// resident until then.
    pub fn release(&self, bytes: &[u8]) {
        if let Self::Mapped(map) = self
            && map.as_ptr_range().contains(&bytes.as_ptr())
        {
            let at = bytes.as_ptr().addr() - map.as_ptr().addr();
            let (start, end) = (at - at % FAULT_BLOCK, (at + bytes.len()).next_multiple_of(FAULT_BLOCK).min(map.len()));
            // SAFETY: the mapping is shared and read-only, so a released page that is still borrowed is read
            // back from the file with the same contents.
            let _ = unsafe { map.unchecked_advise_range(UncheckedAdvice::DontNeed, start, end - start) };
        }
    }
}

impl Deref for Window {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(map) => map,
            Self::Read(bytes) => bytes,
        }
    }
}
