//! A file's text, looked at and then taken in stretches: mapped where possible, and otherwise read.

use crate::base::error::{Error, Result};
use crate::data::batch::Span;
use memmap2::{Mmap, UncheckedAdvice};
use std::fs::File;
use std::io::{self, Read};
use std::ops::{Deref, Range};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// A page fault may map the whole aligned block of this size around it, pages that were released included.
pub const FAULT_BLOCK: usize = 2 << 20;

pub type Reader = Box<dyn Read + Send>;

/// Read buffers that are not in use. Fresh ones would cost a page fault for every page of input.
#[derive(Clone, Default)]
pub struct Spares(Arc<Mutex<Vec<Vec<u8>>>>);

impl Spares {
    fn take(&self) -> Vec<u8> {
        self.0.lock().unwrap().pop().unwrap_or_default()
    }

    /// Keeps `buffer` unless a long record has stretched it.
    fn give(&self, buffer: Vec<u8>, usual: usize) {
        if buffer.len() <= usual {
            self.0.lock().unwrap().push(buffer);
        }
    }
}

/// Counts the bytes of a file that have been read, beneath any decompression.
#[derive(Clone, Default)]
pub struct Meter(Arc<AtomicU64>);

impl Meter {
    pub fn around(&self, reader: impl Read + Send + 'static) -> Reader {
        struct Metered<R>(R, Meter);
        impl<R: Read> Read for Metered<R> {
            fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
                self.0.read(buffer).inspect(|&len| self.1.add(len))
            }
        }
        Box::new(Metered(reader, self.clone()))
    }

    fn add(&self, len: usize) {
        self.0.fetch_add(len as u64, Relaxed);
    }
}

pub struct Bytes {
    pub name: Arc<str>,
    from: From,
    meter: Meter,
}

enum From {
    Map { map: Arc<Mmap>, at: usize },
    Stream { reader: Reader, buffer: Buffer, ended: bool },
}

/// The first `len` of `bytes` are input. Returns to the spares when dropped.
pub struct Buffer {
    bytes: Vec<u8>,
    len: usize,
    spares: Spares,
    usual: usize,
}

pub enum Stretch {
    Mapped(Arc<Mmap>, Range<usize>),
    Read(Buffer),
}

impl Bytes {
    /// The file from byte `at` on. `None` if its file system cannot map it.
    pub fn mapped(name: &Arc<str>, file: &File, at: usize) -> Option<Self> {
        let map = map(file).filter(|map| map.len() > at)?;
        let meter = Meter::default();
        meter.add(at);
        Some(Self { name: Arc::clone(name), from: From::Map { map: Arc::new(map), at }, meter })
    }

    /// `usual` is the size of the buffers that are worth keeping.
    pub fn streamed(name: &Arc<str>, reader: Reader, meter: Meter, spares: &Spares, usual: usize) -> Self {
        let buffer = Buffer { bytes: spares.take(), len: 0, spares: spares.clone(), usual };
        Self { name: Arc::clone(name), from: From::Stream { reader, buffer, ended: false }, meter }
    }

    /// The next `size` bytes. Fewer than that are all that is left.
    pub fn peek(&mut self, size: usize) -> Result<&[u8]> {
        let bytes = match &mut self.from {
            From::Map { map, at } => &map[*at..],
            From::Stream { reader, buffer, ended } => {
                while buffer.len < size && !*ended {
                    match reader.read(buffer.room(size)) {
                        Ok(0) => *ended = true,
                        Ok(len) => buffer.len += len,
                        Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                        Err(cause) => return Err(read_error(&self.name, cause)),
                    }
                }
                &buffer.bytes[..buffer.len]
            }
        };
        Ok(&bytes[..size.min(bytes.len())])
    }

    /// Takes the next `len` bytes, which have been peeked at.
    pub fn take(&mut self, len: usize) -> Stretch {
        match &mut self.from {
            From::Map { map, at } => {
                *at += len;
                self.meter.add(len);
                Stretch::Mapped(Arc::clone(map), *at - len..*at)
            }
            From::Stream { buffer, .. } => Stretch::Read(buffer.split_to(len)),
        }
    }

    /// Bytes of the file itself that have been consumed since the last call.
    pub fn progress(&self) -> u64 {
        self.meter.0.swap(0, Relaxed)
    }
}

/// `None` if the file system cannot map it.
pub fn map(file: &File) -> Option<Mmap> {
    // SAFETY: the bytes must not change while they are mapped, and nothing can stop another process
    // from writing to the file or cutting it short. As with any mapped file, that is undefined
    // behaviour. We accept it for speed: in practice the readers see other bytes or get SIGBUS, and
    // the job fails since the file's size or time has changed. `--no-mmap` avoids the risk.
    unsafe { Mmap::map(file) }.ok()
}

/// Adds `bytes` to `buffer`, and says where they are.
#[inline]
pub fn append(buffer: &mut Vec<u8>, bytes: &[u8]) -> Span {
    buffer.extend_from_slice(bytes);
    Span::new(buffer.len() - bytes.len(), buffer.len())
}

/// Only a decompressor makes errors that come neither from the system nor from S3.
pub fn read_error(name: &str, cause: io::Error) -> Error {
    if cause.raw_os_error().is_some() || cause.get_ref().is_some_and(|inner| inner.is::<Error>()) {
        return Error::io("read", name, cause);
    }
    // The library gives no code for this error, only its text.
    if cause.to_string().contains("requires too much memory") {
        return Error::data(format!("{name} was compressed with a zstd window that does not fit in --memory"))
            .with_hint(
                "give --memory eight times the window, or pipe it in: `zstd -dc --long=31 FILE | rdbforge ... -`",
            );
    }
    let state = if cause.kind() == io::ErrorKind::UnexpectedEof { "cut off" } else { "damaged" };
    Error::data(format!("{name}: the compressed data is {state}: {cause}"))
        .with_hint("copy or export the file again; gzip -t and zstd -t check one")
}

impl Buffer {
    /// The free space up to `size`.
    fn room(&mut self, size: usize) -> &mut [u8] {
        if self.bytes.len() < size {
            // Unlike `resize`, this leaves the pages that a short input never reaches untouched.
            let mut larger = vec![0; size];
            larger[..self.len].copy_from_slice(&self.bytes[..self.len]);
            self.bytes = larger;
        }
        &mut self.bytes[self.len..size]
    }

    /// Returns the first `len` bytes in place, and moves the rest to another buffer.
    fn split_to(&mut self, len: usize) -> Self {
        let mut rest = Self { bytes: self.spares.take(), len: 0, spares: self.spares.clone(), usual: self.usual };
        rest.room(self.len - len).copy_from_slice(&self.bytes[len..self.len]);
        (rest.len, self.len) = (self.len - len, len);
        std::mem::replace(self, rest)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.spares.give(std::mem::take(&mut self.bytes), self.usual);
    }
}

impl Deref for Stretch {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(map, range) => &map[range.clone()],
            Self::Read(buffer) => &buffer.bytes[..buffer.len],
        }
    }
}

impl Drop for Stretch {
    /// Mapped pages count as resident until they are released.
    fn drop(&mut self) {
        if let Self::Mapped(map, range) = self {
            let start = range.start - range.start % FAULT_BLOCK;
            let end = range.end.next_multiple_of(FAULT_BLOCK).min(map.len());
            // SAFETY: the mapping is shared and read-only, so a released page that a neighbouring
            // stretch still borrows is read back from the file with the same contents.
            let _ = unsafe { map.unchecked_advise_range(UncheckedAdvice::DontNeed, start, end - start) };
        }
    }
}
