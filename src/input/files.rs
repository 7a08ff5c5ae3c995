//! The files that a job's inputs stand for, and whether they stayed as they were.

use super::stream::{ByteStream, stdin};
use super::{folders, objects};
use crate::base::error::{Error, Result};
use crate::s3::{Download, Object, Transfer, Url};
use byteorder::{NativeEndian, ReadBytesExt, WriteBytesExt};
use std::cell::Cell;
use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::Metadata;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::os::unix::{ffi::OsStringExt, fs::MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tempfile::SpooledTempFile;

/// A list of more bytes than this moves to a temporary file.
const LIST_IN_MEMORY: usize = 256 << 10;
/// The objects whose first request is under way before their turn, so that many small ones do not each cost a wait.
const OBJECTS_AHEAD: usize = 8;

pub struct Input {
    /// For messages.
    pub name: Arc<str>,
    /// `None` for standard input.
    pub path: Option<PathBuf>,
    /// The same for all the files that one folder stands for. `None` for a file that was named or matched itself.
    pub folder: Option<u32>,
    /// `None` for anything but a regular file.
    stamp: Option<Stamp>,
    /// What `path` names, if it is on S3.
    pub object: Option<Object>,
    started: Cell<Option<Download>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    size: u64,
    /// Nanoseconds since 1970.
    modified: i128,
}

impl Stamp {
    fn of(metadata: &Metadata) -> Option<Self> {
        let modified = i128::from(metadata.mtime()) * 1_000_000_000 + i128::from(metadata.mtime_nsec());
        metadata.is_file().then_some(Self { size: metadata.len(), modified })
    }
}

/// Every file to read, in order. It takes the same memory however many there are.
pub struct List {
    entries: BufReader<SpooledTempFile>,
    ahead: VecDeque<Input>,
    transfer: Transfer,
    /// Of all the files; `None` if one is a pipe or a device.
    pub size: Option<u64>,
}

impl List {
    /// Fails if a file is missing or unreadable. The names in one folder may take the memory of `transfer`.
    pub fn new(paths: &[PathBuf], transfer: &Transfer) -> Result<Self> {
        if paths.is_empty() {
            return Err(Error::job("the job has no input").with_hint("name a file, or - for standard input"));
        }
        let failed = |cause| Error::io("keep the list of input files in", &transfer.temp_dir, cause);
        let mut entries = BufWriter::new(tempfile::spooled_tempfile_in(LIST_IN_MEMORY, &transfer.temp_dir));
        let (mut size, mut folders) = (Some(0), 0);
        let mut add = |input: Input| {
            size = size.zip(input.size()).map(|(sum, size)| sum + size);
            input.write(&mut entries).map_err(failed)
        };
        for path in paths {
            if let Some(url) = Url::of(path)? {
                objects::walk(&url, transfer, &mut folders, &mut |object, folder| add(Input::of(object, folder)))?;
                continue;
            }
            folders::walk(path, transfer.memory, &mut folders, &mut |path, folder| {
                let mut input = Input::new(path.map(Path::to_owned), folder, None);
                input.stamp = input.stamp_now();
                // Opening a named pipe just to check it would take its writer away.
                if input.stamp.is_some() {
                    input.open(transfer)?;
                }
                add(input)
            })?;
        }
        let mut entries = entries.into_inner().map_err(|cause| failed(cause.into_error()))?;
        entries.rewind().map_err(failed)?;
        Ok(Self { entries: BufReader::new(entries), ahead: VecDeque::new(), transfer: transfer.clone(), size })
    }

    pub fn next_input(&mut self) -> Result<Option<Input>> {
        while self.ahead.len() < OBJECTS_AHEAD
            && let Some(input) = self.read_entry()?
        {
            input.started.set(input.object.as_ref().map(|object| Download::start(object, &self.transfer)));
            self.ahead.push_back(input);
        }
        Ok(self.ahead.pop_front())
    }

    fn read_entry(&mut self) -> Result<Option<Input>> {
        Input::read(&mut self.entries).map_err(|cause| self.unreadable(cause))
    }

    /// Whether every input has been handed out.
    pub fn is_done(&mut self) -> bool {
        self.ahead.is_empty() && self.entries.fill_buf().is_ok_and(<[u8]>::is_empty)
    }

    /// Goes through the list again, and fails if a file is no longer as it was listed. An object is checked by
    /// each read.
    pub fn check_unchanged(&mut self) -> Result<()> {
        self.entries.rewind().map_err(|cause| self.unreadable(cause))?;
        while let Some(input) = self.read_entry()? {
            input.check_unchanged()?;
        }
        Ok(())
    }

    fn unreadable(&self, cause: io::Error) -> Error {
        Error::io("read the list of input files in", &self.transfer.temp_dir, cause)
    }
}

impl Input {
    fn new(path: Option<PathBuf>, folder: Option<u32>, stamp: Option<Stamp>) -> Self {
        let name = path.as_ref().map_or("<stdin>".into(), |path| path.to_string_lossy().into());
        Self { name, path, folder, stamp, object: None, started: Cell::new(None) }
    }

    fn of(object: Object, folder: Option<u32>) -> Self {
        let input = Self::new(Some(object.url.to_path()), folder, None);
        Self { object: Some(object), ..input }
    }

    pub fn open(&self, transfer: &Transfer) -> Result<ByteStream> {
        let Some(object) = &self.object else { return ByteStream::local(self.path.as_deref(), &self.name) };
        Ok(ByteStream::Object(Box::new(self.started.take().unwrap_or_else(|| Download::start(object, transfer)))))
    }

    /// `None` for a pipe or a device.
    pub fn size(&self) -> Option<u64> {
        self.stamp.map(|stamp| stamp.size).or(self.object.as_ref().map(|object| object.size))
    }

    fn stamp_now(&self) -> Option<Stamp> {
        Stamp::of(&self.path.as_ref().map_or_else(|| stdin()?.metadata(), |path| path.metadata()).ok()?)
    }

    fn check_unchanged(&self) -> Result<()> {
        let Some(before) = self.stamp else { return Ok(()) };
        let change = match self.stamp_now() {
            Some(now) if now == before => return Ok(()),
            Some(now) if now.size > before.size => "it grew",
            Some(now) if now.size < before.size => "it shrank",
            Some(_) => "it was written to",
            None => "it was removed",
        };
        Err(Error::data(format!("{} changed while it was being read: {change}", self.name))
            .with_hint("run the job again once the file is complete"))
    }

    /// An entry of the list: the path and an object's tag, each with a NUL; the folder; and the stamp. An empty path
    /// and the greatest number stand for `None`.
    fn write(&self, list: &mut impl Write) -> io::Result<()> {
        let path = self.path.as_ref().map_or(&[][..], |path| path.as_os_str().as_encoded_bytes());
        for text in [path, self.object.as_ref().map_or(&[], |object| object.tag.as_bytes())] {
            list.write_all(text)?;
            list.write_u8(0)?;
        }
        list.write_u32::<NativeEndian>(self.folder.unwrap_or(u32::MAX))?;
        list.write_u64::<NativeEndian>(self.size().unwrap_or(u64::MAX))?;
        list.write_i128::<NativeEndian>(self.stamp.map_or(0, |stamp| stamp.modified))
    }

    fn read(list: &mut BufReader<impl Read>) -> io::Result<Option<Self>> {
        let mut texts = list.by_ref().split(0);
        let Some((path, tag)) = texts.next().transpose()?.zip(texts.next().transpose()?) else { return Ok(None) };
        let path: Option<PathBuf> = (!path.is_empty()).then(|| OsString::from_vec(path).into());
        let folder = Some(list.read_u32::<NativeEndian>()?).filter(|&folder| folder != u32::MAX);
        let stamp = Stamp { size: list.read_u64::<NativeEndian>()?, modified: list.read_i128::<NativeEndian>()? };
        Ok(Some(match path.as_deref().map_or(Ok(None), Url::of).map_err(io::Error::other)? {
            Some(url) => Self::of(Object { url, size: stamp.size, tag: String::from_utf8_lossy(&tag).into() }, folder),
            None => Self::new(path, folder, (stamp.size != u64::MAX).then_some(stamp)),
        }))
    }
}
