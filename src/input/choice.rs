//! The rules that choose the files of a folder or a glob, on a disk or on S3.

use crate::base::error::{Error, Result};
use crate::base::units::Size;
use glob::{MatchOptions, Pattern};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The logs of tables in which only the log knows which files and rows count.
pub const TABLE_LOGS: [(&str, &str); 3] = [
    ("_delta_log", "a Delta Lake table"),
    (".hoodie", "a Hudi table"),
    ("_spark_metadata", "the output of a Spark stream"),
];
pub const ICEBERG: &str = "an Iceberg table";

/// Iceberg keeps its log beside the folder `data`, in files such as `metadata/v1.metadata.json`.
pub fn is_iceberg_log(name: &str) -> bool {
    name.contains(".metadata.json")
}

pub fn in_table(folder: &Path, kind: &str) -> Error {
    let folder = folder.display();
    Error::data(format!("{folder} belongs to {kind}, whose files may hold deleted, outdated or uncommitted rows"))
        .with_hint("export the table as plain Parquet files first, or read it with rdbforge.spark")
}

pub fn too_many(folder: &Path, memory: u64) -> Error {
    Error::data(format!("the names in {} take more than {}, which is the limit", folder.display(), Size(memory)))
        .with_hint("more --memory raises the limit")
}

/// A path with wildcards.
pub struct Glob {
    /// The part of the path that exists as it is written.
    pub base: PathBuf,
    /// The rest, whole and name by name.
    whole: Pattern,
    names: Vec<Pattern>,
}

impl Glob {
    /// `None` if the path exists, since then it means itself, or if it has no wildcard.
    pub fn of(path: &Path) -> Result<Option<Self>> {
        let base = path.ancestors().find(|base| base.symlink_metadata().is_ok()).unwrap_or(Path::new(""));
        let rest = path.strip_prefix(base).ok().and_then(Path::to_str).filter(|rest| rest.contains(['*', '?', '[']));
        rest.map(|rest| Self::new(path, base.to_owned(), rest)).transpose()
    }

    /// `path` is `base` and then `rest`.
    pub fn new(path: &Path, base: PathBuf, rest: &str) -> Result<Self> {
        let pattern = |text| {
            Pattern::new(text).map_err(|cause| {
                Error::job(format!("{} is neither a file nor a valid glob: {}", path.display(), cause.msg))
            })
        };
        let names = rest.split('/').map(pattern).collect::<Result<_>>()?;
        Ok(Self { base, whole: pattern(rest)?, names })
    }

    pub fn no_match(path: &Path) -> Error {
        Error::job(format!("no file matches {}", path.display()))
            .with_hint("* and ? stay within one name, and ** stands for any number of folders")
    }

    /// What the names that it allows `depth` folders below the base start with. `None` at a `**`.
    pub fn start_of_names(&self, depth: usize) -> Option<&str> {
        let pattern = self.names.get(depth).map(Pattern::as_str).filter(|&pattern| pattern != "**")?;
        pattern.split(['*', '?', '[']).next()
    }

    /// Whether the name, `depth` folders below the base, may lead to a match.
    pub fn allows(&self, name: &OsStr, depth: usize) -> bool {
        let text = name.to_string_lossy();
        let spells_it_out = |pattern: &Pattern| !pattern.as_str().starts_with('*') && pattern.matches(&text);
        let deep = self.names.iter().take(depth + 1).any(|pattern| pattern.as_str() == "**");
        (deep || self.names.get(depth).is_some_and(|pattern| pattern.matches(&text)))
            && (!is_hidden(name) || self.names.iter().any(spells_it_out))
    }

    pub fn matches(&self, path: &Path) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        path.strip_prefix(&self.base).is_ok_and(|rest| self.whole.matches_with(&rest.to_string_lossy(), options))
    }
}

/// Whether Spark passes the name over: a marker such as `_SUCCESS`, or a copy that Hadoop has not finished.
pub fn is_hidden(name: &OsStr) -> bool {
    let name = name.as_bytes();
    name.starts_with(b".") || name.starts_with(b"_") && !name.contains(&b'=') || name.ends_with(b"._COPYING_")
}

/// What a file is, if its name says that it only accompanies an export.
fn side_file(path: &Path) -> Option<&'static str> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    match name.rsplit_once('.').unwrap_or((&name, "")) {
        (_, "md5" | "sha1" | "sha256" | "sha512" | "md5sum" | "sha256sum" | "crc")
        | ("md5sums" | "sha1sums" | "sha256sums" | "sha512sums" | "checksums", "" | "txt") => Some("a checksum"),
        (_, "md" | "rst" | "pdf" | "html") | ("readme" | "license" | "licence" | "notice", "" | "txt") => {
            Some("documentation")
        }
        (_, "sig" | "asc") => Some("a signature"),
        (_, "sql" | "sh" | "py") => Some("a script"),
        (_, "yaml" | "yml" | "toml" | "ini" | "manifest") | ("manifest" | "schema", _) => Some("metadata"),
        (_, "bak" | "tmp" | "crdownload") => Some("a backup or an unfinished copy"),
        _ => name.ends_with('~').then_some("a backup or an unfinished copy"),
    }
}

/// Fails if one of two files in a folder only accompanies the other. Checksums alone may well be data.
pub fn check_same_purpose(first: &Path, other: &Path) -> Result<()> {
    let (side, kind, data) = match (side_file(first), side_file(other)) {
        (one, another) if one == another => return Ok(()),
        (_, Some(kind)) => (other, kind, first),
        (kind, None) => (first, kind.unwrap_or_default(), other),
    };
    let message =
        format!("{} is named as {kind}, but would be read as records like {}", side.display(), data.display());
    Err(Error::data(message).with_hint(NAME_THE_FILES))
}

/// The remedy for a folder that holds more than the data.
pub const NAME_THE_FILES: &str = "name the files that hold the data with a quoted glob, as in 'export/**/*.csv'";
