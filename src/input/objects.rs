//! Which objects an `s3://` URL stands for. The rules and the order are those of `folders`.

use super::choice::{Glob, ICEBERG, TABLE_LOGS, check_same_purpose, in_table, is_hidden, is_iceberg_log, too_many};
use crate::base::error::{Error, ErrorKind, Result};
use crate::s3::{self, Entry, Object, Transfer, Url};
use std::collections::HashSet;
use std::ffi::OsStr;

/// About what an object takes in a list, besides its key.
const ENTRY_BYTES: usize = 160;

/// Takes each object, with the number of the folder that stands for it.
pub type Found<'a> = dyn FnMut(Object, Option<u32>) -> Result<()> + 'a;

/// Calls `found` for every object of `url`, in order. `folders` is the next number for a folder.
pub fn walk(url: &Url, transfer: &Transfer, folders: &mut u32, found: &mut Found<'_>) -> Result<()> {
    let mut walk = Walk { found, transfer, folders, checked: HashSet::new(), objects: 0 };
    // A policy may allow a listing and refuse this, or the other way round.
    let named = if url.key.is_empty() { Ok(None) } else { s3::head(url).wait(&transfer.control) };
    match &named {
        Ok(Some(object)) if object.size > 0 => return walk.add(object.clone(), None),
        Err(error) if !s3::is_denied(error) => return Err(error.clone()),
        _ => {}
    }
    walk.add_all(url, None)?;
    let wild = url.key.find(['*', '?', '[']).filter(|_| walk.objects == 0);
    if let Some(base) = wild.and_then(|at| url.with_key(&url.key[..=at]).parent()) {
        let rest = url.within(&base).expect("it lies in its own folder");
        walk.expand(&Glob::new(&url.to_path(), base.to_path(), rest)?, &base, 0)?;
    }
    match named {
        _ if walk.objects > 0 => Ok(()),
        _ if wild.is_some() => Err(Glob::no_match(&url.to_path())),
        Ok(Some(empty)) => walk.add(empty, None),
        Ok(None) => Err(Error::new(ErrorKind::Io, format!("cannot read {url}: no such object or folder"))
            .with_hint("a folder's name must be whole; for names that only start so, add * and quote the URL")),
        Err(denied) => Err(denied),
    }
}

struct Walk<'a, 'b> {
    found: &'a mut Found<'b>,
    transfer: &'a Transfer,
    folders: &'a mut u32,
    /// The folders that are known to be no table.
    checked: HashSet<Url>,
    objects: u64,
}

impl Walk<'_, '_> {
    /// Adds the matches in `folder`, which lies `depth` folders below the glob's base.
    fn expand(&mut self, glob: &Glob, folder: &Url, depth: usize) -> Result<()> {
        let Some(start) = glob.start_of_names(depth) else { return self.add_all(folder, Some((glob, depth))) };
        let (mut entries, mut room) = (Vec::new(), self.room(folder));
        s3::entries(folder, start, &self.transfer.control, |entry| {
            if glob.allows(OsStr::new(entry.url().name()), depth) {
                room(entry.url())?;
                entries.push(entry);
            }
            Ok(())
        })?;
        entries.sort_by(|a, b| a.url().key.cmp(&b.url().key));
        entries.into_iter().try_for_each(|entry| match (glob.matches(&entry.url().to_path()), entry) {
            (true, Entry::Object(object)) => self.add(object, None),
            (true, Entry::Folder(inner)) => self.add_all(&inner, None),
            (false, Entry::Folder(inner)) => self.expand(glob, &inner, depth + 1),
            (false, Entry::Object(_)) => Ok(()),
        })
    }

    /// Adds the objects at any depth below `root`, or those that a glob chooses. One listing has them all, since
    /// a request for each of many partitions would take long.
    fn add_all(&mut self, root: &Url, glob: Option<(&Glob, usize)>) -> Result<()> {
        let (mut chosen, mut tables, mut room) = (Vec::new(), Vec::new(), self.room(root));
        s3::objects(root, &self.transfer.control, |object| {
            let Some(rest) = object.url.within(root) else { return Ok(()) };
            tables.extend(table_of_log(&object.url).filter(|table| tables.last() != Some(table)));
            if let Some(through) = chosen_through(root, rest, glob) {
                room(&object.url)?;
                chosen.push((object, through));
            }
            Ok(())
        })?;
        chosen.sort_by(|(a, _), (b, _)| a.url.key.split('/').cmp(b.url.key.split('/')));
        for (table, kind) in tables {
            if chosen.iter().any(|(object, _)| object.url.within(&table).is_some()) {
                return Err(in_table(&table.to_path(), kind));
            }
        }
        if !chosen.is_empty() {
            self.check_in_no_table(root)?;
        }
        for together in chosen.chunk_by(|(a, a_len), (b, b_len)| a.url.key[..*a_len] == b.url.key[..*b_len]) {
            let (first, through) = &together[0];
            let folder = (*through < first.url.key.len()).then_some(*self.folders);
            *self.folders += u32::from(folder.is_some());
            for (object, _) in together {
                check_same_purpose(&first.url.to_path(), &object.url.to_path())?;
                self.objects += 1;
                (self.found)(object.clone(), folder)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, object: Object, folder: Option<u32>) -> Result<()> {
        object.url.parent().iter().try_for_each(|parent| self.check_in_no_table(parent))?;
        self.objects += 1;
        (self.found)(object, folder)
    }

    /// What fails once the keys that it is given, which are held for `folder`, take too much memory.
    fn room(&self, folder: &Url) -> impl FnMut(&Url) -> Result<()> + use<> {
        let (folder, memory, mut used) = (folder.to_path(), self.transfer.memory, 0);
        move |url| {
            used += (ENTRY_BYTES + url.key.len()) as u64;
            if used > memory { Err(too_many(&folder, memory)) } else { Ok(()) }
        }
    }

    /// Fails if `folder` is, or lies within, a table. Folders that the credentials may not list are passed over.
    fn check_in_no_table(&mut self, folder: &Url) -> Result<()> {
        let mut logs = Vec::new();
        for above in std::iter::successors(Some(folder.clone()), Url::parent) {
            if self.checked.insert(above.clone()) {
                logs.extend(TABLE_LOGS.iter().map(|(log, _)| above.join(log)));
                logs.extend(above.parent().filter(|_| above.name() == "data").map(|table| table.join("metadata")));
            }
        }
        for listed in s3::first_objects(&logs, &self.transfer.control) {
            let objects = listed.or_else(|error| if s3::is_denied(&error) { Ok(Vec::new()) } else { Err(error) })?;
            if let Some((table, kind)) = objects.iter().find_map(|object| table_of_log(&object.url)) {
                return Err(in_table(&table.to_path(), kind));
            }
        }
        Ok(())
    }
}

/// The folder of a table's data, and the table's kind, if `url` is a part of its log.
fn table_of_log(url: &Url) -> Option<(Url, &'static str)> {
    let folder = url.parent()?;
    if folder.name() == "metadata" && is_iceberg_log(url.name()) {
        return Some((folder.parent()?.join("data"), ICEBERG));
    }
    std::iter::successors(Some(folder), Url::parent).find_map(|above| {
        let (_, kind) = TABLE_LOGS.iter().find(|(log, _)| *log == above.name())?;
        Some((above.parent()?, *kind))
    })
}

/// If the object at `rest` below `root` is input, the length of the key that makes it so: the root's, or that of the
/// first folder on the way to it that the glob matches, or its own.
fn chosen_through(root: &Url, rest: &str, glob: Option<(&Glob, usize)>) -> Option<usize> {
    let (mut names, mut reached) = (rest.split('/').map(OsStr::new), root.clone());
    if let Some((glob, depth)) = glob {
        for depth in depth.. {
            let name = names.next().filter(|name| glob.allows(name, depth))?;
            reached = reached.join(name.to_str()?);
            if glob.matches(&reached.to_path()) {
                break;
            }
        }
    }
    (!names.any(is_hidden)).then_some(reached.key.len())
}
