//! The settings of a redis.conf or valkey.conf that change encodings, memory or the restore.

use super::Limits;
use crate::base::error::{Error, Result};
use crate::base::units::Size;
use std::io::Read;
use std::path::{Path, PathBuf};

/// How deep `include` lines may nest; only a loop gets there.
const MAX_INCLUDE_DEPTH: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Config {
    pub limits: Limits,
    pub list_compress_depth: u64,
    pub cluster_enabled: bool,
    pub append_only: bool,
    /// Zero for no limit.
    pub maxmemory: u64,
    /// Whether `maxmemory-policy` is one of the LRU or LFU kinds, which keep a clock in every value.
    pub policy_tracks_use: bool,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let mut config = Self::default();
        config.include(path, 0)?;
        Ok(config)
    }

    fn include(&mut self, path: &Path, depth: usize) -> Result<()> {
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| encoding_rs_io::DecodeReaderBytes::new(file).read_to_end(&mut bytes))
            .map_err(|cause| Error::io("read the server configuration", path, cause))?;
        for (index, line) in String::from_utf8_lossy(&bytes).lines().enumerate() {
            let Some((name, value)) = line.trim().split_once(char::is_whitespace) else { continue };
            let (name, value) = (name.to_ascii_lowercase(), value.trim().trim_matches(['"', '\'']));
            let wrong = |cause: String| Error::job(format!("{}:{}: {name}: {cause}", path.display(), index + 1));
            if name != "include" {
                self.set(&name, value).map_err(|expected| {
                    wrong(format!("{value:?} is not {expected}"))
                        .with_hint("the server would refuse this line too; correct it")
                })?;
            } else if depth == MAX_INCLUDE_DEPTH {
                return Err(wrong("the files include one another".into()).with_hint("remove the loop"));
            } else {
                for included in included_files(path, value).map_err(wrong)? {
                    self.include(&included, depth + 1)?;
                }
            }
        }
        Ok(())
    }

    /// Applies one setting, named in lower case, and passes over those that do not matter here.
    /// The error says what the value should have been.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), &'static str> {
        let number = || value.parse::<u64>().map_err(|_| "a whole number");
        let size = || value.parse::<Size>().map(|size| size.0).map_err(|_| "a size");
        let switch = || match value.to_ascii_lowercase().as_str() {
            "yes" => Ok(true),
            "no" => Ok(false),
            _ => Err("yes or no"),
        };
        match name.replace("ziplist", "listpack").as_str() {
            "hash-max-listpack-entries" => self.limits.hash.entries = number()?,
            "hash-max-listpack-value" => self.limits.hash.value = size()?,
            "set-max-listpack-entries" => self.limits.set.entries = number()?,
            "set-max-listpack-value" => self.limits.set.value = size()?,
            "zset-max-listpack-entries" => self.limits.zset.entries = number()?,
            "zset-max-listpack-value" => self.limits.zset.value = size()?,
            "set-max-intset-entries" => self.limits.intset_entries = number()?,
            "list-max-listpack-size" => self.limits.list_size = value.parse().map_err(|_| "a whole number")?,
            "list-compress-depth" => self.list_compress_depth = number()?,
            "cluster-enabled" => self.cluster_enabled = switch()?,
            "appendonly" => self.append_only = switch()?,
            "maxmemory" => self.maxmemory = size()?,
            "maxmemory-policy" => {
                self.policy_tracks_use = ["lru", "lfu"].iter().any(|kind| value.to_ascii_lowercase().ends_with(kind))
            }
            _ => {}
        }
        Ok(())
    }
}

/// The files that `include pattern` in `from` names. A relative path counts from `from`'s folder,
/// since the server's working directory is not known here.
fn included_files(from: &Path, pattern: &str) -> Result<Vec<PathBuf>, String> {
    let folder = from.parent().unwrap_or(Path::new(""));
    if !pattern.contains(['*', '?', '[']) {
        return Ok(vec![folder.join(pattern)]);
    }
    let pattern = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern);
    let paths = glob::glob(&pattern.to_string_lossy()).map_err(|cause| cause.to_string())?;
    paths.map(|path| path.map_err(|cause| cause.to_string())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_both_spellings_includes_and_windows_files() {
        let folder = tempfile::tempdir().unwrap();
        let main = folder.path().join("redis.conf");
        std::fs::write(folder.path().join("a.inc"), "set-max-intset-entries 9\nmaxmemory 1g\n").unwrap();
        let text = "\u{feff}HASH-MAX-ZIPLIST-ENTRIES 7\r\n# maxmemory x\r\nhash-max-listpack-value \"1kb\"\r\ninclude *.inc\r\nmaxmemory 2gb\r\n";
        std::fs::write(&main, text).unwrap();
        let config = Config::read(&main).unwrap();
        assert_eq!((config.limits.hash.entries, config.limits.hash.value), (7, 1024));
        assert_eq!((config.limits.intset_entries, config.maxmemory), (9, 2 << 30));

        std::fs::write(&main, "port 1\nzset-max-listpack-entries many\n").unwrap();
        assert!(Config::read(&main).unwrap_err().to_string().contains("redis.conf:2: zset-max-listpack-entries"));
        std::fs::write(&main, "include redis.conf\n").unwrap();
        assert!(Config::read(&main).unwrap_err().to_string().contains("include one another"));
    }
}
