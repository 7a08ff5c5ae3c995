//! Which files a folder or a glob stands for, and which folders must not be read as plain files.

use super::choice::{Glob, ICEBERG, TABLE_LOGS, check_same_purpose, in_table, is_hidden, is_iceberg_log, too_many};
use crate::base::error::{Error, Result};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Takes each file, or `None` for standard input, with the number of the folder that stands for it.
pub type Found<'a> = dyn FnMut(Option<&Path>, Option<u32>) -> Result<()> + 'a;

/// Calls `found` for every file of `input`, in order. `memory` is what the names in one folder may take, and
/// `folders` is the next number for a folder.
pub fn walk(input: &Path, memory: u64, folders: &mut u32, found: &mut Found<'_>) -> Result<()> {
    let mut walk = Walk { found, memory, above: Vec::new(), checked: None, files: 0, folders, first_in_folder: None };
    if input == Path::new("-") {
        (walk.found)(None, None)
    } else if let Some(glob) = Glob::of(input)? {
        walk.expand(&glob, &glob.base, 0)?;
        if walk.files == 0 { Err(Glob::no_match(input)) } else { Ok(()) }
    } else {
        walk.add(input, None)
    }
}

struct Walk<'a, 'b> {
    found: &'a mut Found<'b>,
    memory: u64,
    /// The real paths of the folders that led here.
    above: Vec<PathBuf>,
    /// The last folder that was found to lie in no table, as it was named and as it really is.
    checked: Option<(PathBuf, PathBuf)>,
    files: u64,
    folders: &'a mut u32,
    /// The current folder's first file that is not empty.
    first_in_folder: Option<PathBuf>,
}

impl Walk<'_, '_> {
    /// Adds the matches below `path`. A folder that matches is added whole, so no file comes twice.
    fn expand(&mut self, glob: &Glob, path: &Path, depth: usize) -> Result<()> {
        self.each_entry(path, &|name| glob.allows(name, depth), &mut |walk, entry| {
            if glob.matches(entry) {
                walk.add(entry, None)
            } else if entry.is_dir() {
                walk.expand(glob, entry, depth + 1)
            } else {
                Ok(())
            }
        })
    }

    fn add(&mut self, path: &Path, mut folder: Option<u32>) -> Result<()> {
        let metadata = path.metadata().map_err(|cause| Error::io("read", path, cause))?;
        if metadata.is_dir() {
            if folder.is_none() {
                (folder, self.first_in_folder) = (Some(*self.folders), None);
                *self.folders += 1;
            }
            return self.each_entry(path, &|name| !is_hidden(name), &mut |walk, entry| walk.add(entry, folder));
        }
        if metadata.is_file() {
            self.check_in_no_table(path.parent().unwrap_or(path))?;
        }
        if folder.is_some() && metadata.len() > 0 {
            check_same_purpose(self.first_in_folder.get_or_insert_with(|| path.to_owned()), path)?;
        }
        self.files += 1;
        (self.found)(Some(path), folder)
    }

    /// Visits the entries of `folder` that `keep` accepts, in byte order of their names.
    fn each_entry(
        &mut self,
        folder: &Path,
        keep: &dyn Fn(&OsStr) -> bool,
        visit: &mut dyn FnMut(&mut Self, &Path) -> Result<()>,
    ) -> Result<()> {
        let failed = |cause| Error::io("read", folder, cause);
        let real = real_path(folder)?;
        if self.above.contains(&real) {
            return Err(Error::data(format!("{} is a link to a folder that holds it", folder.display()))
                .with_hint("remove the link"));
        }
        // One buffer takes half the memory of a string for each name, and goes back to the system.
        let mut buffer = Vec::new();
        for entry in real.read_dir().map_err(failed)? {
            let name = entry.map_err(failed)?.file_name();
            if keep(&name) {
                buffer.extend(name.as_bytes().iter().chain(b"/"));
            }
            if buffer.len() as u64 > self.memory {
                return Err(too_many(folder, self.memory));
            }
        }
        let mut names: Vec<_> = buffer.split(|&byte| byte == b'/').filter(|name| !name.is_empty()).collect();
        names.sort_unstable();
        self.above.push(real);
        names.into_iter().try_for_each(|name| visit(self, &folder.join(OsStr::from_bytes(name))))?;
        self.above.pop();
        Ok(())
    }

    /// Fails if `folder` is, or lies within, a table whose files hold rows that no longer count.
    fn check_in_no_table(&mut self, folder: &Path) -> Result<()> {
        if self.checked.as_ref().is_some_and(|(named, _)| named == folder) {
            return Ok(());
        }
        let real = real_path(folder)?;
        let is_new = |above: &&Path| !self.checked.as_ref().is_some_and(|(_, checked)| checked.starts_with(above));
        for above in real.ancestors().take_while(is_new) {
            if let Some(kind) = table_kind(above) {
                return Err(in_table(above, kind));
            }
        }
        self.checked = Some((folder.to_owned(), real));
        Ok(())
    }
}

/// The empty path, which is the parent of a bare name, is the current folder.
fn real_path(folder: &Path) -> Result<PathBuf> {
    Path::new(".").join(folder).canonicalize().map_err(|cause| Error::io("read", folder, cause))
}

fn table_kind(folder: &Path) -> Option<&'static str> {
    let has_iceberg_log =
        |log: std::fs::ReadDir| log.flatten().any(|entry| is_iceberg_log(&entry.file_name().to_string_lossy()));
    if folder.ends_with("data") && folder.with_file_name("metadata").read_dir().is_ok_and(has_iceberg_log) {
        return Some(ICEBERG);
    }
    TABLE_LOGS.iter().find(|(log, _)| folder.join(log).is_dir()).map(|(_, kind)| *kind)
}
