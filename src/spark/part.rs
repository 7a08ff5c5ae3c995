//! One reducer's file in the shared folder, and how the driver makes an output of such files.

use super::message::garbled;
use super::spec::unshared;
use crate::base::error::{Error, Result};
use crate::data::consumer::Consumer;
use crate::group::Totals;
use crate::output::{self, Counts, DataFile, Frame, Sink, Written};
use crate::pipeline::{Dataset, Setup};
use crate::publish;
use serde::{Deserialize, Serialize};
use std::fs::{self, File, Permissions};
use std::io::{BufRead, BufReader};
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

type Drained<C> = (Totals, Vec<<C as Consumer>::State>);

impl OutputPart {
    /// Writes the keys of `dataset` to a new file in `work`, and hands them to `also`.
    pub fn write<C: Consumer>(
        dataset: &Dataset<'_>,
        also: &C,
        work: &Path,
        framed: bool,
    ) -> Result<(Self, Drained<C>)> {
        let attempt =
            tempfile::Builder::new().prefix("part-").permissions(Permissions::from_mode(0o666)).tempfile_in(work);
        let (file, path) = attempt.map(tempfile::NamedTempFile::into_parts).map_err(|cause| {
            Error::io("create a file in", work, cause).with_hint("let the executors' user write to the output's folder")
        })?;
        let frame = if framed { Frame::of(dataset.setup) } else { Frame::default() };
        let file = Mutex::new(DataFile::new(file, path.to_path_buf(), frame));
        let drained = output::write(dataset, &file, also)?;
        let Written { bytes, counts } = file.into_inner().unwrap().finish()?;
        publish::sync(&path)?;
        let path = path.keep().map_err(|failure| Error::io("keep", &failure.path, failure.error))?;
        Ok((Self { path, bytes, counts }, drained))
    }

    /// Opens the file, which must be just as long as its reducer left it.
    fn open(&self) -> Result<File> {
        let shown = self.path.display();
        let unread = |cause| unshared(format!("the driver cannot read back {shown}, which an executor wrote: {cause}"));
        let file = File::open(&self.path).map_err(unread)?;
        match file.metadata().map_err(unread)?.len() {
            bytes if bytes == self.bytes => Ok(file),
            bytes => Err(garbled(format!("{shown} has {bytes} bytes, and its executor wrote {}", self.bytes))),
        }
    }

    /// Moves a framed part to `path`.
    pub fn rename(&self, path: &Path) -> Result<Written> {
        self.open()?;
        fs::rename(&self.path, path).map_err(|cause| Error::io("move", &self.path, cause))?;
        Ok(Written { bytes: self.bytes, counts: self.counts })
    }

    /// Copies unframed parts into `file`, which is empty. Each is removed once it is copied, so that
    /// the output does not need twice its space.
    pub fn join(parts: &[Self], setup: &Setup, file: File, shown: PathBuf) -> Result<Written> {
        let mut file = DataFile::new(file, shown, Frame::of(setup));
        for part in parts {
            let failed = |cause| Error::io("move", &part.path, cause);
            let mut body = BufReader::with_capacity(COPY_BYTES, part.open()?);
            while let block @ [_, ..] = body.fill_buf().map_err(failed)? {
                let len = block.len();
                file.write(0, block, Counts::default())?;
                body.consume(len);
                setup.control().check()?;
            }
            file.write(0, &[], part.counts)?;
            fs::remove_file(&part.path).map_err(failed)?;
        }
        file.finish()
    }
}
