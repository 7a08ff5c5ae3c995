//! An output folder on S3, which cannot rename one. The folder counts as whole while it has its manifest.
//!
//! All files are sent before any appears, so a failure until then leaves an old folder as it was. What follows is a
//! small request for each file, during which a note lists them all, so that `--force` can clear up after a failure.

use super::manifest::{self, Listed};
use crate::base::error::{Error, Result};
use crate::publish::Remote;
use crate::s3::{self, Download, Object, Uploads};
use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::Path;

/// The note. Readers of a folder pass over names that start so.
const UNFINISHED: &str = "_unfinished.json";

/// Checks, before any work, that the folder can be written and that this would lose nothing.
pub fn check(remote: &Remote) -> Result<()> {
    old_files(remote)?;
    Uploads::check_allowed(&remote.url.join(manifest::NAME), &remote.transfer.control)
}

/// Publishes the files at `paths` in `staged`, and then its manifest.
pub fn publish(remote: &Remote, staged: &Path, paths: &[String]) -> Result<()> {
    let Remote { url, transfer, .. } = remote;
    let files: Vec<_> = paths.iter().map(|path| (staged.join(path), url.join(path))).collect();
    let uploads = Uploads::send(&files, transfer)?;
    let manifest = staged.join(manifest::NAME);
    let manifest = std::fs::read(&manifest).map_err(|cause| Error::io("read", &manifest, cause))?;
    let (old, new) = (old_files(remote)?, BTreeSet::from_iter(paths.iter().cloned()));
    let all = serde_json::to_vec(&(&old | &new)).expect("names are JSON");
    transfer.control.check()?;

    let put = |name, bytes| s3::put(&url.join(name), bytes).wait(&Default::default());
    let delete = |names: &BTreeSet<String>| s3::delete_all(names.iter().map(|name| url.join(name)));
    put(UNFINISHED, all)?;
    let switch = || {
        s3::delete_all((!old.is_empty()).then(|| url.join(manifest::NAME)))?;
        uploads.complete()?;
        delete(&(&old - &new))?;
        put(manifest::NAME, manifest)
    };
    switch().map_err(|error| {
        error.and_hint(&format!("{url} is not whole while it lacks {}; run the job again with --force", manifest::NAME))
    })?;
    // The output is whole, and a note that stays does no harm.
    _ = s3::delete_all([url.join(UNFINISHED)]);
    Ok(())
}

/// The files of an earlier output that the folder holds. Fails if it holds others, or must not be replaced.
fn old_files(remote: &Remote) -> Result<BTreeSet<String>> {
    let Remote { url, transfer, .. } = remote;
    let read = |name: &str| -> Result<Vec<u8>> {
        let mut text = Vec::new();
        if let Some(object) = s3::head(&url.join(name)).wait(&transfer.control)? {
            let read = Download::start(&object, transfer).read_to_end(&mut text);
            read.map_err(|cause| Error::io("read", object.url.to_path(), cause))?;
        }
        Ok(text)
    };
    let (mut found, mut ours) = (BTreeSet::new(), None::<BTreeMap<String, Option<u64>>>);
    s3::objects(url, &transfer.control, |Object { url: inner, size, .. }| {
        remote.check_replaceable()?;
        if ours.is_none() {
            ours = Some(known_files(&read(manifest::NAME)?, &read(UNFINISHED)?, &url.to_path())?);
        }
        let name = inner.within(url).unwrap_or(&inner.key);
        match ours.as_ref().and_then(|ours| ours.get(name)) {
            None => Err(manifest::unlisted(&url.to_string(), Path::new(name))),
            Some(Some(built)) if *built != size => {
                Err(Error::job(format!("{url} holds {name:?}, which has changed since the build"))
                    .with_hint("build into another folder, or remove this one yourself"))
            }
            Some(_) => {
                found.insert(name.to_owned());
                Ok(())
            }
        }
    })?;
    // A listing leaves out empty files, such as the commands for a shard without keys.
    let empty = ours.into_iter().flatten().filter(|(_, size)| *size == Some(0)).map(|(name, _)| name);
    Ok(found.into_iter().chain(empty).filter(|name| name != manifest::NAME && name != UNFINISHED).collect())
}

/// The files that a manifest and a note vouch for, and their sizes where those are known.
fn known_files(manifest: &[u8], note: &[u8], shown: &Path) -> Result<BTreeMap<String, Option<u64>>> {
    let listed = manifest::files_of(manifest, shown)?;
    let noted = serde_json::from_slice::<Vec<String>>(note).unwrap_or_default();
    let own = [(manifest::NAME, listed.len()), (UNFINISHED, noted.len())].into_iter().filter(|(_, files)| *files > 0);
    let without_sizes = noted.into_iter().chain(own.map(|(name, _)| name.to_owned())).map(|name| (name, None));
    Ok(without_sizes.chain(listed.into_iter().map(|Listed { path, bytes, .. }| (path, Some(bytes)))).collect())
}
