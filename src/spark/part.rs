//! One reducer's file in the shared folder or on S3, and how the driver makes an output of such files.

use super::message::garbled;
use super::spec::unshared;
use crate::base::error::{Error, Result};
use crate::data::consumer::Consumer;
use crate::output::{self, Counts, DataFile, Frame, Sink, Written};
use crate::pipeline::{Dataset, Drained, Setup};
use crate::publish;
use crate::s3::{self, Download, Uploads, Url};
use serde::{Deserialize, Serialize};
use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

const COPY_BYTES: usize = 128 << 10;

#[derive(Serialize, Deserialize)]
pub struct OutputPart {
    path: PathBuf,
    bytes: u64,
    counts: Counts,
}

impl OutputPart {
    /// Writes the keys of `dataset` to a new file or object in `work`, and hands them to `also`.
    pub fn write<C: Consumer>(
        dataset: &Dataset<'_>,
        also: &C,
        work: &Path,
        framed: bool,
    ) -> Result<(Self, Drained<C>)> {
        let (remote, transfer) = (Url::of(work)?, dataset.setup.resources.transfer());
        let (folder, mode) = if remote.is_some() { (&*transfer.temp_dir, 0o600) } else { (work, 0o666) };
        // On S3, only its length keeps the name apart from that of every other attempt.
        let mut attempt = tempfile::Builder::new();
        let attempt =
            attempt.prefix("part-").rand_bytes(20).permissions(Permissions::from_mode(mode)).tempfile_in(folder);
        let (file, path) = attempt.map(tempfile::NamedTempFile::into_parts).map_err(|cause| {
            Error::io("create a file in", folder, cause).with_hint("let the executors' user write there")
        })?;
        let frame = if framed { Frame::of(dataset.setup) } else { Frame::default() };
        let file = Mutex::new(DataFile::new(file, path.to_path_buf(), frame));
        let drained = output::write(dataset, &file, also)?;
        let Written { bytes, counts } = file.into_inner().unwrap().finish()?;
        if let Some(work) = remote {
            let url = work.join(&path.file_name().unwrap_or_default().to_string_lossy());
            Uploads::send(&[(path.to_path_buf(), url.clone())], &transfer)?.complete()?;
            return Ok((Self { path: url.to_path(), bytes, counts }, drained));
        }
        publish::sync(&path)?;
        let path = path.keep().map_err(|failure| Error::io("keep", &failure.path, failure.error))?;
        Ok((Self { path, bytes, counts }, drained))
    }

    /// Opens the part, which must be just as long as its reducer left it.
    fn open(&self, setup: &Setup) -> Result<Box<dyn Read>> {
        let shown = self.path.display();
        let unread = |cause| unshared(format!("the driver cannot read back {shown}, which an executor wrote: {cause}"));
        let (bytes, part): (_, Box<dyn Read>) = if let Some(url) = Url::of(&self.path)? {
            let object = s3::head(&url).wait(setup.control())?.ok_or_else(|| {
                unread(io::ErrorKind::NotFound.into())
                    .with_hint("give the driver and all executors the same AWS_ENDPOINT_URL")
            })?;
            (object.size, Box::new(Download::start(&object, &setup.resources.transfer())))
        } else {
            let file = File::open(&self.path).map_err(unread)?;
            (file.metadata().map_err(unread)?.len(), Box::new(file))
        };
        if bytes != self.bytes {
            return Err(garbled(format!("{shown} has {bytes} bytes, and its executor wrote {}", self.bytes)));
        }
        Ok(part)
    }

    /// Moves a framed part, which is never on S3, to `path`.
    pub fn rename(&self, setup: &Setup, path: &Path) -> Result<Written> {
        self.open(setup)?;
        fs::rename(&self.path, path).map_err(|cause| Error::io("move", &self.path, cause))?;
        Ok(Written { bytes: self.bytes, counts: self.counts })
    }

    /// Copies unframed parts into `file`, which is empty. One on a disk is removed once it is copied, so that
    /// the output does not need twice its space.
    pub fn join(parts: &[Self], setup: &Setup, file: File, shown: PathBuf) -> Result<Written> {
        let mut file = DataFile::new(file, shown, Frame::of(setup));
        for part in parts {
            let failed = |cause| Error::io("move", &part.path, cause);
            let mut body = BufReader::with_capacity(COPY_BYTES, part.open(setup)?);
            while let block @ [_, ..] = body.fill_buf().map_err(failed)? {
                let len = block.len();
                file.write(0, block, Counts::default())?;
                body.consume(len);
                setup.control().check()?;
            }
            file.write(0, &[], part.counts)?;
            if !s3::is_url(&part.path) {
                fs::remove_file(&part.path).map_err(failed)?;
            }
        }
        file.finish()
    }
}
