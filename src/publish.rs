//! Outputs that are whole or absent.
//!
//! An output is written beside its final name as `.NAME.rdbforge-XXXXXX`, synced, and renamed. The
//! writer holds a lock on it meanwhile, so the next run can tell what a killed process left behind
//! from what a running one is still writing.

use crate::base::error::{Error, Result};
use crate::job::Job;
use std::ffi::OsString;
use std::fs::{self, File, Metadata, Permissions};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use tempfile::{NamedTempFile, TempDir};

/// A path that a job may write to.
#[derive(Clone, Debug)]
pub struct Destination {
    /// As the user gave it.
    pub shown: PathBuf,
    /// With symbolic links followed, so that a link keeps pointing at the output.
    pub path: PathBuf,
    /// What is there now, which `--force` allows to be replaced.
    pub existing: Option<Metadata>,
}

impl Destination {
    /// Checks, before any work, that writing `path` would lose nothing.
    pub fn new(path: &Path, job: &Job) -> Result<Self> {
        let real = path.canonicalize().unwrap_or_else(|_| path.components().collect());
        let destination = Self { shown: path.to_owned(), existing: fs::metadata(&real).ok(), path: real };
        if destination.existing.is_some() {
            if let Some(source) = job.sources().find(|source| destination.overlaps(source)) {
                let what = format!(
                    "the output {} would replace what this job reads from {}",
                    path.display(),
                    source.display()
                );
                return Err(Error::job(what).with_hint("choose another name for the output"));
            }
            if !job.force {
                return Err(
                    Error::job(format!("{} already exists", path.display())).with_hint("add --force to replace it")
                );
            }
        }
        Ok(destination)
    }

    /// As [`new`](Self::new), for a regular file, and also checks that its folder can be written.
    pub fn file(path: &Path, job: &Job) -> Result<Self> {
        if fs::metadata(path).is_ok_and(|existing| !existing.is_file())
            || path.as_os_str().as_encoded_bytes().ends_with(b"/")
        {
            return Err(
                Error::job(format!("{} is not a regular file", path.display())).with_hint("name the file to write")
            );
        }
        let destination = Self::new(path, job)?;
        destination.create_file()?;
        Ok(destination)
    }

    /// Whether the existing output is `source`, holds it, or would be read as a part of it.
    fn overlaps(&self, source: &Path) -> bool {
        let metadata = if source == Path::new("-") {
            std::io::stdin().as_fd().try_clone_to_owned().and_then(|stdin| File::from(stdin).metadata())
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
        // Short enough that the longest legal name still has a legal temporary name.
        let name: String = self.path.file_name().unwrap_or_default().to_string_lossy().chars().take(48).collect();
        let prefix = format!(".{name}.rdbforge-");
        for entry in fs::read_dir(self.folder()).into_iter().flatten().flatten() {
            let path = entry.path();
            if entry.file_name().to_string_lossy().starts_with(&prefix)
                && File::open(&path).is_ok_and(|left| left.try_lock().is_ok())
            {
                // What cannot be removed belongs to someone else, and does not hinder this job.
                let _ = if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
            }
        }
        prefix.into()
    }

    pub fn create_file(&self) -> Result<PendingFile> {
        // A replaced file keeps its mode: a dump that was private stays so.
        let mode = self.existing.as_ref().map_or(Permissions::from_mode(0o666), Metadata::permissions);
        let create = || {
            let temporary = tempfile::Builder::new().prefix(&self.sweep()).make_in(self.folder(), |path| {
                File::options().mode(mode.mode()).read(true).write(true).create_new(true).open(path)
            })?;
            // Without locks on this file system, no other run can take the file for a leftover either.
            let _ = temporary.as_file().try_lock();
            Ok(temporary)
        };
        let temporary = create().map_err(|cause| self.create_error(cause))?;
        Ok(PendingFile { destination: self.clone(), temporary })
    }

    pub fn create_folder(&self) -> Result<PendingFolder> {
        let mode = self.existing.as_ref().map_or(Permissions::from_mode(0o777), Metadata::permissions);
        let create = || {
            let temporary =
                tempfile::Builder::new().prefix(&self.sweep()).permissions(mode).tempdir_in(self.folder())?;
            let lock = File::open(temporary.path())?;
            let _ = lock.try_lock();
            Ok(PendingFolder { destination: self.clone(), temporary, _lock: lock })
        };
        create().map_err(|cause| self.create_error(cause))
    }

    fn create_error(&self, cause: std::io::Error) -> Error {
        Error::io("create", &self.shown, cause).with_hint("check that its folder exists and can be written")
    }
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
    pub fn write_error(&self, cause: std::io::Error) -> Error {
        Error::io("write", &self.destination.shown, cause)
    }

    /// Syncs the file and gives it its final name.
    pub fn publish(self) -> Result<()> {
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

    /// Gives the folder its final name, and removes the folder that had it. Whoever wrote the files in
    /// it has synced them.
    pub fn publish(mut self) -> Result<()> {
        let Destination { shown, path, existing } = &self.destination;
        sync(self.temporary.path())?;
        // Renaming onto an empty folder replaces it, and onto any other fails.
        let aside = existing.as_ref().map(|_| self.destination.create_folder()).transpose()?;
        let _lock = aside.as_ref().map(|_| File::open(path).inspect(|old| drop(old.try_lock())));
        if let Some(aside) = &aside {
            fs::rename(path, aside.path()).map_err(|cause| Error::io("replace", shown, cause))?;
        }
        if let Err(cause) = fs::rename(self.temporary.path(), path) {
            if let Some(mut aside) = aside {
                aside.temporary.disable_cleanup(true);
                fs::rename(aside.path(), path).map_err(|cause| Error::io("put back", aside.path(), cause))?;
            }
            return Err(Error::io("create", shown, cause));
        }
        self.temporary.disable_cleanup(true);
        sync(self.destination.folder())
    }
}

/// Makes a file's bytes, or a folder's names, durable.
pub fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).map_err(|cause| Error::io("sync", path, cause))
}

/// Refuses a job in which one output is, or lies within, another.
pub fn check_distinct(job: &Job) -> Result<()> {
    let real = |path: &Path| {
        let within_folder =
            |_| folder_of(path).canonicalize().map(|folder| folder.join(path.file_name().unwrap_or_default()));
        path.canonicalize().or_else(within_folder).or_else(|_| std::path::absolute(path)).unwrap_or_default()
    };
    let named = [("-o", &job.output), ("--rejects", &job.rejects), ("--html", &job.html)];
    let outputs: Vec<_> = named.iter().filter_map(|(flag, path)| Some((flag, real(path.as_ref()?)))).collect();
    for (flag, path) in &outputs {
        if let Some((other, _)) = outputs.iter().find(|(other, within)| other != flag && within.starts_with(path)) {
            return Err(Error::job(format!("{flag} and {other} both write to {}", path.display()))
                .with_hint("give each output a place of its own"));
        }
    }
    Ok(())
}
