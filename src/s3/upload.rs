//! Writing files to S3 so that none is seen until all have arrived.
//!
//! Each goes up in parts. A server shows an object only once its upload is completed, which is a small request.

use super::requests::{abort_upload, begin_upload, complete_upload, delete, put_part};
use super::task::{AT_ONCE, Task, in_order};
use super::transfer::Transfer;
use super::url::Url;
use crate::base::control::Control;
use crate::base::error::{Error, Result};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const PART: u64 = 8 << 20;
/// The most that S3 takes for one object.
const MAX_PARTS: u64 = 10_000;

struct Upload {
    url: Url,
    id: String,
    /// Of the parts that have arrived.
    tags: Vec<String>,
}

/// Files that have arrived and cannot be seen yet. Dropping them has the server discard them.
pub struct Uploads(Vec<Upload>);

impl Uploads {
    /// Fails unless `url` may be written, and leaves nothing there.
    pub fn check_allowed(url: &Url, control: &Control) -> Result<()> {
        Self::begin([url].into_iter(), control).map(drop)
    }

    fn begin<'a>(urls: impl Iterator<Item = &'a Url> + Clone, control: &Control) -> Result<Self> {
        let mut uploads = Self(Vec::new());
        for (id, url) in in_order(urls.clone().map(begin_upload), AT_ONCE, control).zip(urls) {
            uploads.0.push(Upload { url: url.clone(), id: id?, tags: Vec::new() });
        }
        Ok(uploads)
    }

    /// Sends each file to its URL.
    pub fn send(files: &[(PathBuf, Url)], Transfer { memory, control, .. }: &Transfer) -> Result<Self> {
        // Each part's file, its index there, and its bytes.
        let mut parts = Vec::new();
        for (file, (path, _)) in files.iter().enumerate() {
            let size = path.metadata().map_err(|cause| Error::io("read", path, cause))?.len();
            let step = PART.max(size.div_ceil(MAX_PARTS));
            let ranges = (0..size.max(1)).step_by(step as usize).map(|start| start..size.min(start + step));
            parts.extend(ranges.enumerate().map(|(index, range)| (file, index, range)));
        }
        let sizes = parts.iter().map(|(.., range)| range.end - range.start);
        let at_once = (memory / sizes.clone().max().unwrap_or(0).max(1)).clamp(1, AT_ONCE as u64) as usize;
        control.begin("uploading", Some(sizes.sum()));

        let mut uploads = Self::begin(files.iter().map(|(_, url)| url), control)?;
        let ids: Vec<_> = uploads.0.iter().map(|upload| upload.id.clone()).collect();
        let tasks = parts.iter().map(|&(file, index, ref range)| {
            let (path, url) = &files[file];
            read(path, range).map_or_else(Task::failed, |bytes| put_part(url, ids[file].clone(), index, bytes))
        });
        for (tag, (file, _, range)) in in_order(tasks, at_once, control).zip(&parts) {
            uploads.0[*file].tags.push(tag?);
            control.advance(range.end - range.start);
        }
        Ok(uploads)
    }

    /// Makes the objects appear. This is not cancelled, since a request that is given up may still take effect.
    pub fn complete(mut self) -> Result<()> {
        let tasks = self.0.iter().map(|upload| complete_upload(&upload.url, upload.id.clone(), upload.tags.clone()));
        in_order(tasks, AT_ONCE, &Control::default()).collect::<Result<()>>()?;
        self.0.clear();
        Ok(())
    }
}

impl Drop for Uploads {
    /// Parts that cannot be discarded stay out of sight, until a rule of the bucket removes them.
    fn drop(&mut self) {
        let tasks = self.0.iter().rev().map(|upload| abort_upload(&upload.url, upload.id.clone()));
        _ = in_order(tasks, AT_ONCE, &Control::default()).collect::<Result<()>>();
    }
}

fn read(path: &Path, range: &Range<u64>) -> Result<Vec<u8>> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    let read = File::open(path).and_then(|file| file.read_exact_at(&mut bytes, range.start));
    read.map(|()| bytes).map_err(|cause| Error::io("read", path, cause))
}

/// Removes those of the objects that exist, whether or not the job is cancelled.
pub fn delete_all(urls: impl IntoIterator<Item = Url>) -> Result<()> {
    in_order(urls.into_iter().map(|url| delete(&url)), AT_ONCE, &Control::default()).collect()
}
