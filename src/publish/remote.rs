//! An output on S3. It is written to the temporary folder first, since a dump's header is known only at its end.

use crate::base::error::{Error, Result};
use crate::s3::{self, Download, Object, Transfer, Uploads, Url};
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub struct Remote {
    pub url: Url,
    pub transfer: Transfer,
    pub(super) may_replace: bool,
    /// One of the job's inputs that is this output, holds it, or lies within it.
    overlapped: Option<Url>,
}

impl Remote {
    pub(super) fn new(url: Url, force: bool, protected: &[PathBuf], transfer: &Transfer) -> Self {
        let overlaps = |source: &Url| *source == url || source.within(&url).or(url.within(source)).is_some();
        let overlapped = protected.iter().filter_map(|path| Url::of(path).ok()?).find(overlaps);
        Self { url, transfer: transfer.clone(), may_replace: force, overlapped }
    }

    /// For an output that exists: fails unless it may be replaced.
    pub fn check_replaceable(&self) -> Result<()> {
        let source = self.overlapped.as_ref().map(Url::to_path);
        super::replacing::check(&self.url.to_string(), source.as_deref(), self.may_replace)
    }

    /// The object that is there, unless that makes no difference.
    pub(super) fn obstacle(&self) -> Result<Option<Object>> {
        if self.check_replaceable().is_ok() { Ok(None) } else { s3::head(&self.url).wait(&self.transfer.control) }
    }

    /// The first lines of `object`, which are enough to tell what it is.
    pub(super) fn opening(&self, object: &Object) -> Result<File> {
        let copy = || {
            let (mut file, mut text) = (tempfile::tempfile_in(&self.transfer.temp_dir)?, Vec::new());
            Download::start(object, &self.transfer).take(Download::OPENING).read_to_end(&mut text)?;
            let last_line_end = memchr::memrchr(b'\n', &text).filter(|&at| at > 0 && object.size > Download::OPENING);
            file.write_all(&text[..last_line_end.unwrap_or(text.len())])?;
            file.rewind().map(|()| file)
        };
        copy().map_err(|cause| Error::io("write a temporary file in", &self.transfer.temp_dir, cause))
    }

    pub(super) fn publish_file(&self, staged: &Path) -> Result<()> {
        let uploads = Uploads::send(&[(staged.to_owned(), self.url.clone())], &self.transfer)?;
        // Another job may have written it since this one began.
        self.obstacle()?.map_or(Ok(()), |_| self.check_replaceable())?;
        self.transfer.control.check()?;
        uploads.complete()
    }
}
