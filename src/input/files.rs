//! The files that a job's inputs stand for, and whether they stayed as they were.

use crate::base::error::{Error, Result};
use std::fs::{File, Metadata};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

/// Folders that mark a table whose data files include deleted and outdated rows.
const TABLE_LOGS: [(&str, &str); 2] = [("_delta_log", "Delta Lake"), (".hoodie", "Hudi")];

pub struct Input {
    /// For messages.
    pub name: Arc<str>,
    /// `None` for standard input.
    path: Option<PathBuf>,
    /// `None` for anything but a regular file.
    stamp: Option<Stamp>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    size: u64,
    modified: Option<SystemTime>,
}

impl Stamp {
    fn of(metadata: &Metadata) -> Option<Self> {
        metadata.is_file().then(|| Self { size: metadata.len(), modified: metadata.modified().ok() })
    }
}

/// Every file to read, in order. Fails if one is missing or unreadable.
pub fn list(paths: &[PathBuf]) -> Result<Vec<Input>> {
    if paths.is_empty() {
        return Err(Error::job("the job has no input").with_hint("name a file, or - for standard input"));
    }
    let mut inputs = Vec::new();
    for path in paths {
        if path == Path::new("-") {
            let metadata = stdin().and_then(|file| file.metadata());
            inputs.push(Input {
                name: "<stdin>".into(),
                path: None,
                stamp: metadata.ok().as_ref().and_then(Stamp::of),
            });
        } else {
            add(path, &mut Vec::new(), &mut inputs)?;
        }
    }
    Ok(inputs)
}

/// `above` holds the real paths of the folders that led here.
fn add(path: &Path, above: &mut Vec<PathBuf>, inputs: &mut Vec<Input>) -> Result<()> {
    let name = printable(path);
    let failed = |cause| Error::io("read", &name, cause);
    let metadata = path.metadata().map_err(failed)?;
    if !metadata.is_dir() {
        // Opening a named pipe just to check it would take its writer away.
        if metadata.is_file() {
            File::open(path).map_err(failed)?;
        }
        inputs.push(Input { name: name.into(), path: Some(path.to_owned()), stamp: Stamp::of(&metadata) });
        return Ok(());
    }
    let real = path.canonicalize().map_err(failed)?;
    if above.contains(&real) {
        return Err(Error::data(format!("{name} is a link to a folder that holds it")).with_hint("remove the link"));
    }
    if let Some((_, kind)) = TABLE_LOGS.iter().find(|(log, _)| path.join(log).is_dir()) {
        return Err(Error::data(format!("{name} is a {kind} table, whose files may hold deleted and outdated rows"))
            .with_hint("export the table as plain Parquet files first"));
    }
    let entries = path.read_dir().map_err(failed)?.map(|entry| entry.map(|entry| entry.file_name()));
    let mut entries = entries.collect::<Result<Vec<_>, _>>().map_err(failed)?;
    entries.retain(|entry| !matches!(entry.as_encoded_bytes().first(), Some(b'_' | b'.')));
    entries.sort();
    above.push(real);
    entries.iter().try_for_each(|entry| add(&path.join(entry), above, inputs))?;
    above.pop();
    Ok(())
}

/// The path with its control characters escaped, so that a terminal shows it as text.
fn printable(path: &Path) -> String {
    let shown = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    path.to_string_lossy().chars().map(shown).collect()
}

/// Standard input without the standard library's buffer in the way.
fn stdin() -> std::io::Result<File> {
    std::io::stdin().as_fd().try_clone_to_owned().map(File::from)
}

impl Input {
    pub fn open(&self) -> Result<File> {
        self.path.as_ref().map_or_else(stdin, File::open).map_err(|cause| Error::io("read", &*self.name, cause))
    }

    /// `None` for a pipe or a device.
    pub fn size(&self) -> Option<u64> {
        self.stamp.map(|stamp| stamp.size)
    }

    pub fn check_unchanged(&self) -> Result<()> {
        let Some(before) = self.stamp else { return Ok(()) };
        let metadata = self.path.as_ref().map_or_else(|| stdin()?.metadata(), |path| path.metadata());
        let change = match metadata.ok().as_ref().and_then(Stamp::of) {
            Some(now) if now == before => return Ok(()),
            Some(now) if now.size > before.size => "it grew",
            Some(now) if now.size < before.size => "it shrank",
            Some(_) => "it was written to",
            None => "it was removed",
        };
        Err(Error::data(format!("{} changed while it was being read: {change}", self.name))
            .with_hint("run the job again once the file is complete"))
    }
}
