//! Opening the dumps that paths stand for: files, pipes, globs, AOF folders, and folders that hold dumps.

use super::bytes::{self, read_error};
use super::files::{Input, List};
use super::unwrap::{self, Unwrapped};
use crate::base::error::{Error, Result};
use crate::dump::{self, HOW_TO_GET_A_DUMP, Header, Window};
use crate::job::resources::Resources;
use crate::s3::{self, Entry, Transfer, Url};
use std::collections::HashSet;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Larger batches gain nothing, and every thread keeps one resident.
const MAX_BATCH: usize = 2 << 20;
/// How dumps are named in a folder that may hold other files too.
const ENDINGS: [&str; 3] = [".rdb", ".rdb.gz", ".rdb.zst"];
const RECORD_ENDINGS: [&str; 8] = ["csv", "tsv", "txt", "json", "jsonl", "ndjson", "parquet", "arrow"];
/// In a folder of shards that a build wrote.
const OUR_MANIFEST: &str = "manifest.json";
/// Enough for the shards of an output, each with an AOF folder.
const MAX_DEPTH: usize = 3;

/// Dumps whose headers have been read.
pub struct OpenDumps {
    pub readers: Vec<dump::Reader>,
    list: List,
}

impl OpenDumps {
    /// `not_a_dump` makes the error for an input that is something else.
    pub fn new(
        paths: &[PathBuf],
        resources: &Resources,
        map: bool,
        not_a_dump: impl Fn(&str) -> Error,
    ) -> Result<Self> {
        let (mut files, transfer) = (Vec::new(), resources.transfer());
        for path in paths {
            let found =
                if is_folder(path, &transfer)? { in_folder(path, MAX_DEPTH, &transfer)? } else { vec![path.clone()] };
            if found.is_empty() {
                return Err(not_a_dump(&path.to_string_lossy()));
            }
            files.extend(found);
        }
        let (mut list, mut readers) = (List::new(&files, &transfer)?, Vec::new());
        while let Some(input) = list.next_input()? {
            let unwrapped = unwrap::decompress(&input, &transfer)?;
            if !Header::is_at_start_of(&unwrapped.head) {
                return Err(refusal(&input.name, &unwrapped.head)
                    .or_else(|| unwrap::refusal(&input.name, &unwrapped.head))
                    .unwrap_or_else(|| not_a_dump(&input.name)));
            }
            readers.push(reader(&input, unwrapped, map, resources.unit, &resources.temp_dir)?);
        }
        Ok(Self { readers, list })
    }

    /// Of all the files; `None` if one is a pipe.
    pub fn size(&self) -> Option<u64> {
        self.readers.iter().all(|reader| reader.whole().is_some()).then_some(self.list.size).flatten()
    }

    pub fn check_unchanged(&mut self) -> Result<()> {
        self.list.check_unchanged()
    }
}

/// The reader of an input that starts as a dump does.
pub(super) fn reader(
    input: &Input,
    unwrapped: Unwrapped,
    map: bool,
    unit: usize,
    temp_dir: &Path,
) -> Result<dump::Reader> {
    let bytes = match unwrapped.in_place.as_ref().filter(|_| map).and_then(bytes::map) {
        Some(map) => dump::Bytes::Whole(Arc::new(Window::Mapped(map))),
        None => {
            let (mut stream, name) = (unwrap::rejoin(unwrapped.head, unwrapped.rest), Arc::clone(&input.name));
            dump::Bytes::Stream(Box::new(move |to, len| {
                (&mut stream).take(len as u64).read_to_end(to).map(drop).map_err(|cause| read_error(&name, cause))
            }))
        }
    };
    dump::Reader::new(Arc::clone(&input.name), bytes, unit.min(MAX_BATCH), temp_dir.to_owned())
}

/// For what was probably meant as a dump.
fn refusal(name: &str, head: &[u8]) -> Option<Error> {
    let is_named_so = name == "<stdin>" && head.is_empty() || ENDINGS.iter().any(|ending| name.ends_with(ending));
    if name.ends_with(".aof.manifest") {
        return Some(
            Error::job(format!("{name} only lists the parts of an AOF")).with_hint("name the folder that it is in"),
        );
    }
    let state = match head {
        [b'*', b'1'..=b'9', b'\r', b'\n', ..] => "holds commands, as an AOF does, and is not a dump",
        _ if !is_named_so => return None,
        [] => "is empty",
        _ if b"REDIS000".starts_with(head) || b"VALKEY08".starts_with(head) => "is cut off at offset 0, before any key",
        _ => "is damaged at offset 0, before any key: it does not start with REDIS or VALKEY and a version",
    };
    Some(Error::data(format!("{name} {state}")).with_hint(HOW_TO_GET_A_DUMP))
}

/// `paths`, with its dumps in place of each folder that holds some and no file of records.
pub(super) fn in_place_of_folders(paths: &[PathBuf], transfer: &Transfer) -> Result<Vec<PathBuf>> {
    let mut all = Vec::new();
    for path in paths {
        let may_hold_dumps = is_folder(path, transfer)? && !holds_records(path, MAX_DEPTH, transfer)?;
        let dumps = if may_hold_dumps { in_folder(path, MAX_DEPTH, transfer)? } else { Vec::new() };
        all.extend(if dumps.is_empty() { vec![path.clone()] } else { dumps });
    }
    Ok(all)
}

/// Whether any file in or below `folder` is named as records are.
fn holds_records(folder: &Path, depth: usize, transfer: &Transfer) -> Result<bool> {
    for (path, is_folder) in entries(folder, transfer)? {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let has_ending = name.split('.').skip(1).any(|ending| RECORD_ENDINGS.contains(&ending));
        let is_found = match is_folder {
            true => depth > 0 && holds_records(&path, depth - 1, transfer)?,
            false => has_ending && name != OUR_MANIFEST || name.starts_with("part-") && !name.contains(".rdb"),
        };
        if is_found {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A URL that cannot be listed is taken for an object, and reading that says what is wrong.
fn is_folder(path: &Path, transfer: &Transfer) -> Result<bool> {
    let Some(url) = Url::of(path)? else { return Ok(path.is_dir()) };
    match s3::first_objects(&[url], &transfer.control).remove(0) {
        Err(error) if s3::is_denied(&error) => Ok(false),
        listed => Ok(!listed?.is_empty()),
    }
}

/// What lies directly in `folder`, and whether each is a folder too.
fn entries(folder: &Path, transfer: &Transfer) -> Result<Vec<(PathBuf, bool)>> {
    let Some(url) = Url::of(folder)? else {
        let entry = |entry: fs::DirEntry| (entry.path(), entry.path().is_dir());
        let entries = fs::read_dir(folder).and_then(|entries| entries.map(|it| it.map(entry)).collect());
        return entries.map_err(|cause| Error::io("read", folder, cause));
    };
    let mut found = Vec::new();
    s3::entries(&url, "", &transfer.control, |entry| {
        found.push((entry.url().to_path(), matches!(entry, Entry::Folder(_))));
        Ok(())
    })?;
    Ok(found)
}

/// The dumps in `folder`, in the order of their names.
pub(super) fn in_folder(folder: &Path, depth: usize, transfer: &Transfer) -> Result<Vec<PathBuf>> {
    let mut paths = entries(folder, transfer)?;
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    // A server writes temp-PID.rdb until a save is complete.
    paths.retain(|(path, _)| !name(path).starts_with('.') && !name(path).starts_with("temp-"));
    paths.sort();
    if let Some((manifest, _)) = paths.iter().find(|(path, _)| name(path).ends_with(".manifest")) {
        return aof_base(folder, manifest, transfer).map(Vec::from_iter);
    }
    let manifest = paths.iter().find(|(path, _)| name(path) == OUR_MANIFEST).map(|(path, _)| path.clone());
    let mut found = Vec::new();
    for (path, is_folder) in paths {
        if is_folder && depth > 0 {
            found.extend(in_folder(&path, depth - 1, transfer)?);
        } else if ENDINGS.iter().any(|ending| name(&path).ends_with(ending)) {
            found.push(path);
        }
    }
    manifest.map_or(Ok(()), |manifest| check_no_shard_is_missing(folder, &manifest, &found, transfer)).map(|()| found)
}

/// For a folder that a build wrote. Servers may have saved into it since, so only the places of its dumps are checked.
fn check_no_shard_is_missing(folder: &Path, manifest: &Path, found: &[PathBuf], transfer: &Transfer) -> Result<()> {
    let manifest: serde_json::Value = serde_json::from_str(&text_of(manifest, transfer)?).unwrap_or_default();
    let listed = manifest["shards"].as_array().into_iter().flatten().filter(|shard| shard["commands"].is_null());
    let places: HashSet<_> = found.iter().filter_map(|path| path.strip_prefix(folder).ok()?.iter().next()).collect();
    let is_missing = |path: &&Path| path.iter().next().is_some_and(|shard| !places.contains(shard));
    match listed.filter_map(|shard| shard["path"].as_str()).map(Path::new).find(is_missing) {
        None => Ok(()),
        Some(path) => {
            Err(Error::data(format!("{} is missing, and the folder's manifest lists it", folder.join(path).display()))
                .with_hint("copy the folder again; to read only some shards, name each of them"))
        }
    }
}

fn text_of(path: &Path, transfer: &Transfer) -> Result<String> {
    let mut text = String::new();
    if let Some(input) = List::new(&[path.to_owned()], transfer)?.next_input()? {
        input.open(transfer)?.read_to_string(&mut text).map_err(|cause| Error::io("read", path, cause))?;
    }
    Ok(text)
}

/// Each line of an AOF's manifest reads `file NAME seq N type T`, and perhaps more such pairs.
fn aof_base(folder: &Path, manifest: &Path, transfer: &Transfer) -> Result<Option<PathBuf>> {
    let (text, mut base) = (text_of(manifest, transfer)?, None);
    for (name, rest) in text.lines().filter_map(|line| line.strip_prefix("file ")?.rsplit_once(" seq ")) {
        let path = folder.join(name.trim_matches('"'));
        match rest.split_whitespace().skip_while(|word| *word != "type").nth(1) {
            Some("b") => base = Some(path),
            Some("i") if List::new(std::slice::from_ref(&path), transfer)?.size != Some(0) => {
                let (folder, path) = (folder.display(), path.display());
                return Err(Error::data(format!("{folder} is an AOF with commands after its dump, in {path}"))
                    .with_hint(HOW_TO_GET_A_DUMP));
            }
            _ => {}
        }
    }
    Ok(base)
}
