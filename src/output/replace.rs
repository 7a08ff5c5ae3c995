//! Replacing an earlier output folder: whether that would lose anything, and who may read the new one.

use super::manifest::{self, Listed};
use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::base::quote;
use crate::publish::{Destination, PendingFolder, folder_of};
use std::collections::{BTreeSet, HashSet};
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const KEEP_THE_DATA: &str =
    "build into another folder; to discard what this one holds, stop its server and remove it yourself";

/// A folder that holds an earlier output and nothing else, and may therefore be deleted.
pub struct OldFolder<'a> {
    root: &'a Path,
    files: Vec<Listed>,
}

impl<'a> OldFolder<'a> {
    /// Fails if a server runs in the existing folder, or if a file in it is not as a build left it.
    pub fn check(destination: &'a Destination, control: &Control) -> Result<Self> {
        let (root, shown) = (&*destination.path, quote::path(&destination.shown));
        let old = Self { root, files: manifest::read_files(root, &destination.shown)? };
        let listed = old.files.iter().map(|file| Path::new(&file.path)).chain([Path::new(manifest::NAME)]);
        let ours: HashSet<_> = listed.flat_map(Path::ancestors).collect();
        if let Some(pid) = server_in(ours.iter().map(|path| root.join(path))) {
            return Err(Error::job(format!("a server (process {pid}) runs in {shown}, and would lose its writes"))
                .with_hint(KEEP_THE_DATA));
        }
        if let Some(file) = old.changed_file(control)? {
            return Err(Error::job(format!(
                "{shown} holds {:?}, which has changed since the build, as when a server has run there",
                file.path
            ))
            .with_hint(KEEP_THE_DATA));
        }
        let unlisted = old.unlisted_file(Path::new(""), &ours);
        match unlisted.map_err(|cause| Error::io("read", &destination.shown, cause))? {
            None => Ok(old),
            Some(file) => Err(manifest::unlisted(&shown, &file)),
        }
    }

    /// The first listed file that holds something other than what was built. One that is missing or
    /// empty has nothing to lose.
    fn changed_file(&self, control: &Control) -> Result<Option<&Listed>> {
        let built = fs::metadata(self.root.join(manifest::NAME)).and_then(|manifest| manifest.modified()).ok();
        for file in &self.files {
            let Ok(now) = fs::metadata(self.root.join(&file.path)) else { continue };
            // The manifest is written last, so only a file that is not older needs to be read.
            let may_be_rewritten = now.modified().ok() >= built;
            if now.len() > 0
                && (now.len() != file.bytes || may_be_rewritten && Listed::of(self.root, &file.path, control)? != *file)
            {
                return Ok(Some(file));
            }
        }
        Ok(None)
    }

    fn unlisted_file(&self, within: &Path, ours: &HashSet<&Path>) -> io::Result<Option<PathBuf>> {
        for entry in fs::read_dir(self.root.join(within))? {
            let entry = entry?;
            let path = within.join(entry.file_name());
            if !ours.contains(&*path) || (self.files.is_empty() && path == Path::new(manifest::NAME)) {
                return Ok(Some(path));
            } else if entry.file_type()?.is_dir()
                && let Some(file) = self.unlisted_file(&path, ours)?
            {
                return Ok(Some(file));
            }
        }
        Ok(None)
    }

    /// Gives the new files at `paths`, and their folders, the owner and mode of those that they replace.
    /// One that replaces nothing, such as a further shard, follows the first old shard.
    pub fn pass_on_access<'p>(&self, new: &PendingFolder, paths: impl Iterator<Item = &'p str>) -> Result<()> {
        let Some(first) = self.files.first().map(|file| self.root.join(&file.path)) else { return Ok(()) };
        let all: BTreeSet<_> = paths.flat_map(|path| Path::new(path).ancestors()).collect();
        for path in all.into_iter().rev().filter(|path| !path.as_os_str().is_empty()) {
            let same = self.root.join(path);
            let similar = if new.path().join(path).is_dir() { folder_of(&first) } else { &first };
            new.copy_access(if same.exists() { &same } else { similar }, path)?;
        }
        Ok(())
    }
}

/// The process id of a Redis or Valkey server whose `dir`, which is its working directory, is one of
/// `folders`. Linux shows this only to root and to the server's own user.
fn server_in(folders: impl Iterator<Item = PathBuf>) -> Option<u32> {
    let identity = |folder: Metadata| (folder.dev(), folder.ino());
    let folders: HashSet<_> = folders.flat_map(fs::metadata).map(identity).collect();
    let processes = fs::read_dir("/proc").ok()?.flatten();
    processes.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).find(|pid: &u32| {
        fs::metadata(format!("/proc/{pid}/cwd")).is_ok_and(|dir| folders.contains(&identity(dir)))
            && fs::read_to_string(format!("/proc/{pid}/comm"))
                .is_ok_and(|name| name.starts_with("redis-server") || name.starts_with("valkey-server"))
    })
}
