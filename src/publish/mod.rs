//! Outputs that are whole or absent.
//!
//! An output is written beside its final name as `.NAME.rdbforge-XXXXXX`, synced, and renamed. The
//! writer holds a lock on it meanwhile, so the next run can tell what a killed process left behind
//! from what a running one is still writing. One for S3 is written in the same way in the temporary
//! folder, and uploaded in place of the renaming.

mod access;
mod remote;
mod replacing;

pub use remote::Remote;

use crate::base::error::{Error, NOT_A_URL, Result};
use crate::base::quote;
use crate::s3::{Transfer, Uploads, Url};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;
use std::ffi::OsString;
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use tempfile::{NamedTempFile, TempDir};

/// As many symbolic links in a row as Linux follows.
const MAX_LINKS: usize = 40;

/// Which existing files a job's outputs may replace.
#[derive(Default)]
pub struct Overwrite {
    /// Whether any may be.
    pub force: bool,
    /// What the job reads, which never is.
    pub protected: Vec<PathBuf>,
    /// What an output on S3 may use.
    pub transfer: Transfer,
}

/// A path that a job may write to.
#[derive(Clone, Debug)]
pub struct Destination {
    /// As the user gave it.
    pub shown: PathBuf,
    /// With symbolic links followed, so that a link keeps pointing at the output.
    pub path: PathBuf,
    /// What is there now, which `--force` allows to be replaced.
    pub existing: Option<Metadata>,
    /// For an output on S3, whose `path` is in the temporary folder and never exists.
    pub remote: Option<Remote>,
}

impl Destination {
    /// Checks, before any work, that writing `path` would lose nothing. On S3, only the caller knows whether
    /// to look for an object or a folder.
    pub fn new(path: &Path, overwrite: &Overwrite) -> Result<Self> {
        Self::checked(path, overwrite, overwrite.force)
    }

    fn checked(path: &Path, overwrite: &Overwrite, may_replace: bool) -> Result<Self> {
        let name = quote::path(path);
        if let Some(url) = Url::of(path)? {
            let staged = overwrite.transfer.temp_dir.join(url.local_name());
            let remote = Remote::new(url, may_replace, &overwrite.protected, &overwrite.transfer);
            return Ok(Self { shown: path.to_owned(), path: staged, existing: None, remote: Some(remote) });
        }
        if name.contains("://") {
            return Err(Error::job(format!("cannot write to {name}, which is a URL")).with_hint(NOT_A_URL));
        }
        let real = resolve(path).map_err(|cause| create_error(path, cause))?;
        let destination = Self { shown: path.to_owned(), existing: fs::metadata(&real).ok(), path: real, remote: None };
        if destination.existing.is_some() {
            let source = overwrite.protected.iter().find(|source| destination.overlaps(source));
            replacing::check(&name, source.map(PathBuf::as_path), may_replace)?;
        }
        Ok(destination)
    }

    /// As [`new`](Self::new), for a regular file, and also checks that its folder can be written.
    pub fn file(path: &Path, overwrite: &Overwrite) -> Result<Self> {
        Self::side_file(path, overwrite, |_| false)
    }

    /// As [`file`](Self::file), for one that is written even if the job then fails. So that the job can
    /// be run again, an existing file needs no `--force` if `is_from_earlier_run` recognises it.
    pub fn side_file(path: &Path, overwrite: &Overwrite, is_from_earlier_run: impl Fn(File) -> bool) -> Result<Self> {
        if fs::metadata(path).is_ok_and(|existing| !existing.is_file())
            || path.as_os_str().as_encoded_bytes().ends_with(b"/")
            || Url::of(path)?.is_some_and(|url| url.key.is_empty())
        {
            return Err(
                Error::job(format!("{} is not a regular file", quote::path(path))).with_hint("name the file to write")
            );
        }
        let mut destination =
            Self::checked(path, overwrite, overwrite.force || File::open(path).is_ok_and(&is_from_earlier_run))?;
        if let Some(remote) = &mut destination.remote {
            if let Some(object) = remote.obstacle()? {
                remote.may_replace |= is_from_earlier_run(remote.opening(&object)?);
                remote.check_replaceable()?;
            }
            Uploads::check_allowed(&remote.url, &remote.transfer.control)?;
        }
        destination.create_file()?;
        Ok(destination)
    }

    /// Whether the existing output is `source`, holds it, or would be read as a part of it.
    fn overlaps(&self, source: &Path) -> bool {
        let metadata = if source == Path::new("-") {
            io::stdin().as_fd().try_clone_to_owned().and_then(|stdin| File::from(stdin).metadata())
        } else {
            fs::metadata(source)
        };
        let identity = |metadata: &Metadata| (metadata.dev(), metadata.ino());
        metadata.is_ok_and(|metadata| self.existing.as_ref().map(identity) == Some(identity(&metadata)))
            || source
                .canonicalize()
                .is_ok_and(|source| source.starts_with(&self.path) || self.path.starts_with(&source))
    }

    pub fn folder(&self) -> &Path {
        folder_of(&self.path)
    }

    /// The start of this output's temporary names. Also removes those that no process holds.
    pub fn sweep(&self) -> OsString {
        let prefix = format!(".{}.rdbforge-", short_name(&self.path));
        for entry in fs::read_dir(self.folder()).into_iter().flatten().flatten() {
            let path = entry.path();
            // Opening a named pipe would wait for its writer, and no job leaves one, or a link.
            if entry.file_name().to_string_lossy().starts_with(&prefix)
                && entry.file_type().is_ok_and(|kind| kind.is_file() || kind.is_dir())
                && File::open(&path).is_ok_and(|left| left.try_lock().is_ok())
            {
                // What cannot be removed belongs to someone else, and does not hinder this job.
                let _ = if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
            }
        }
        prefix.into()
    }

    /// What replaces something is private until it is given that one's owner and mode. What is for S3 stays so.
    fn starts_private(&self) -> bool {
        self.existing.is_some() || self.remote.is_some()
    }

    /// What a message names if the temporary file or folder cannot be written.
    fn written(&self) -> &Path {
        if self.remote.is_some() { &self.path } else { &self.shown }
    }

    pub fn create_file(&self) -> Result<PendingFile> {
        let mode = if self.starts_private() { 0o600 } else { 0o666 };
        let create = || {
            let temporary = tempfile::Builder::new().prefix(&self.sweep()).make_in(self.folder(), |path| {
                File::options().mode(mode).read(true).write(true).create_new(true).open(path)
            })?;
            // Without locks on this file system, no other run can take the file for a leftover either.
            let _ = temporary.as_file().try_lock();
            Ok(temporary)
        };
        let temporary = create().map_err(|cause| create_error(self.written(), cause))?;
        if self.existing.is_some() {
            access::copy(&self.path, temporary.as_file()).map_err(|cause| access_error(&self.shown, cause))?;
        }
        Ok(PendingFile { destination: self.clone(), temporary })
    }

    pub fn create_folder(&self) -> Result<PendingFolder> {
        let mode = Permissions::from_mode(if self.starts_private() { 0o700 } else { 0o777 });
        let create = || {
            let temporary =
                tempfile::Builder::new().prefix(&self.sweep()).permissions(mode).tempdir_in(self.folder())?;
            let lock = File::open(temporary.path())?;
            let _ = lock.try_lock();
            Ok(PendingFolder { destination: self.clone(), temporary, _lock: lock })
        };
        create().map_err(|cause| create_error(self.written(), cause))
    }
}

fn create_error(path: &Path, cause: io::Error) -> Error {
    Error::io("create", path, cause).with_hint("check that its folder exists and can be written")
}

fn access_error(path: &Path, cause: io::Error) -> Error {
    Error::io("keep the owner and mode of", path, cause)
        .with_hint("run as its owner or as root, or remove it first if it may change hands")
}

/// The absolute path that writing to `path` reaches. A link is followed even if its target is yet to be made.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut path: PathBuf = path.components().collect();
    for _ in 0..MAX_LINKS {
        match (fs::read_link(&path), path.file_name()) {
            (Ok(target), _) => path = folder_of(&path).join(target).components().collect(),
            (Err(_), Some(name)) => return Ok(folder_of(&path).canonicalize()?.join(name)),
            (Err(_), None) => return path.canonicalize(),
        }
    }
    Err(Errno::LOOP.into())
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A file under its temporary name. Dropping it removes it.
pub struct PendingFile {
    destination: Destination,
    temporary: NamedTempFile,
}

impl PendingFile {
    pub fn file(&self) -> &File {
        self.temporary.as_file()
    }

    /// The error for a failed write to this file.
    pub fn write_error(&self, cause: io::Error) -> Error {
        Error::io("write", self.destination.written(), cause)
    }

    /// Syncs the file and gives it its final name.
    pub fn publish(self) -> Result<()> {
        if let Some(remote) = &self.destination.remote {
            return remote.publish_file(self.temporary.path());
        }
        self.file().sync_all().map_err(|cause| self.write_error(cause))?;
        let Self { destination, temporary } = self;
        let renamed = if destination.existing.is_some() {
            temporary.persist(&destination.path)
        } else {
            temporary.persist_noclobber(&destination.path)
        };
        renamed.map_err(|failure| Error::io("create", &destination.shown, failure.error))?;
        sync(destination.folder())
    }
}

/// A folder under its temporary name. Dropping it removes it.
pub struct PendingFolder {
    destination: Destination,
    temporary: TempDir,
    _lock: File,
}

impl PendingFolder {
    pub fn path(&self) -> &Path {
        self.temporary.path()
    }

    /// Gives `name` in this folder, or the folder itself if `name` is empty, the owner and mode of `old`.
    pub fn copy_access(&self, old: &Path, name: &Path) -> Result<()> {
        File::open(self.path().join(name))
            .and_then(|file| access::copy(old, &file))
            .map_err(|cause| access_error(&self.destination.shown.join(name), cause))
    }

    /// Gives the folder its final name, and removes the folder that had it. Whoever wrote the files in
    /// it has synced them.
    pub fn publish(mut self) -> Result<()> {
        let Destination { shown, path, existing, remote } = &self.destination;
        assert!(remote.is_none(), "a folder for S3 is uploaded");
        let replaces = existing.is_some() && path.exists();
        if replaces {
            self.copy_access(path, Path::new(""))?;
        }
        sync(self.path())?;
        if replaces {
            // The old folder takes the temporary name, and is removed with it.
            exchange(self.path(), path).map_err(|cause| Error::io("replace", shown, cause))?;
        } else {
            fs::rename(self.path(), path).map_err(|cause| Error::io("create", shown, cause))?;
            self.temporary.disable_cleanup(true);
        }
        sync(self.destination.folder())
    }
}

/// Swaps the names of two folders in one step.
///
/// Network file systems cannot. There the old folder waits as `NAME.previous-XXXXXX`, which no job takes
/// for a leftover, so it survives a kill between the steps.
fn exchange(new: &Path, old: &Path) -> io::Result<()> {
    match renameat_with(CWD, new, CWD, old, RenameFlags::EXCHANGE) {
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {}
        result => return Ok(result?),
    }
    let prefix = format!("{}.previous-", short_name(old));
    let mut builder = tempfile::Builder::new();
    let aside =
        builder.prefix(&prefix).disable_cleanup(true).make_in(folder_of(old), |aside| fs::rename(old, aside))?;
    fs::rename(new, old).or_else(|cause| fs::rename(aside.path(), old).and(Err(cause)))?;
    fs::rename(aside.path(), new)
}

/// The start of a file's name: short enough that the longest legal name still has a legal temporary name.
fn short_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().chars().take(48).collect()
}

/// Makes a file's bytes, or a folder's names, durable.
pub fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).map_err(|cause| Error::io("sync", path, cause))
}

/// Refuses a job in which one output is, or lies within, another. Each comes with its flag.
pub fn check_distinct(named: &[(&str, &Option<PathBuf>)]) -> Result<()> {
    let real = |path: &Path| resolve(path).or_else(|_| std::path::absolute(path)).unwrap_or_default();
    let outputs: Vec<_> = named.iter().filter_map(|(flag, path)| Some((flag, path.as_ref()?))).collect();
    for (flag, path) in &outputs {
        let lies_within = |(other, within): &&(_, &PathBuf)| other != flag && real(within).starts_with(real(path));
        if let Some((other, _)) = outputs.iter().find(lies_within) {
            return Err(Error::job(format!("{flag} and {other} both write to {}", quote::path(path)))
                .with_hint("give each output a place of its own"));
        }
    }
    Ok(())
}
