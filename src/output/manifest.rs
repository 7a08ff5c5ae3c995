//! `manifest.json`: the report, the job and the checksums of an output folder. docs/outputs.md has the format.

use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::base::quote;
use crate::job::Stated;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

pub const NAME: &str = "manifest.json";
const VERSION: u32 = 1;

/// One file of the folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listed {
    /// Relative to the folder.
    pub path: String,
    pub bytes: u64,
    pub sha256: String,
}

impl Listed {
    /// Reads the finished file back, and syncs it.
    pub fn of(folder: &Path, path: &str, control: &Control) -> Result<Self> {
        let failed = |cause| Error::io("complete", folder.join(path), cause);
        let mut file = BufReader::with_capacity(128 << 10, File::open(folder.join(path)).map_err(failed)?);
        let (mut digest, mut bytes) = (Sha256::new(), 0);
        while let block @ [_, ..] = file.fill_buf().map_err(failed)? {
            let len = block.len();
            digest.update(block);
            file.consume(len);
            bytes += len as u64;
            control.advance(len as u64);
            control.check()?;
        }
        file.get_ref().sync_all().map_err(failed)?;
        let sha256 = hex_simd::encode_to_string(digest.finalize(), hex_simd::AsciiCase::Lower);
        Ok(Self { path: path.to_owned(), bytes, sha256 })
    }
}

/// Writes and syncs the manifest of `folder`.
pub fn write(folder: &Path, report: &impl Serialize, job: &Stated, files: &[Listed]) -> io::Result<()> {
    #[derive(Serialize)]
    struct Manifest<'a, R> {
        manifest_version: u32,
        rdbforge: &'a str,
        #[serde(flatten)]
        report: &'a R,
        job: Map<String, Value>,
        files: &'a [Listed],
    }
    let rdbforge = env!("CARGO_PKG_VERSION");
    let manifest = Manifest { manifest_version: VERSION, rdbforge, report, job: job.for_manifest(), files };
    let file = File::create_new(folder.join(NAME))?;
    quote::write_json(&file, &manifest)?;
    file.sync_all()
}

/// The files that the manifest of `folder` lists. There are none if it has no manifest of ours.
pub fn read_files(folder: &Path, shown: &Path) -> Result<Vec<Listed>> {
    // Opening a named pipe would wait for its writer.
    let file = Some(folder.join(NAME)).filter(|path| path.is_file()).and_then(|path| File::open(path).ok());
    file.map_or(Ok(Vec::new()), |file| files_of(BufReader::new(file), shown))
}

/// The error for a file of the folder `shown` that its manifest does not list.
pub fn unlisted(shown: &str, file: &Path) -> Error {
    Error::job(format!("{shown} holds {file:?}, which rdbforge did not write, and --force deletes no such file"))
        .with_hint("move it away, or choose another folder")
}

/// As [`read_files`], from the manifest's text.
pub fn files_of(text: impl io::Read, shown: &Path) -> Result<Vec<Listed>> {
    #[derive(Deserialize)]
    struct Stored {
        manifest_version: u32,
        files: Vec<Listed>,
    }
    match serde_json::from_reader(text).ok() {
        Some(Stored { manifest_version: VERSION, files }) => Ok(files),
        Some(Stored { manifest_version, .. }) => {
            Err(Error::job(format!("{} has a manifest of version {manifest_version}", quote::path(shown)))
                .with_hint("upgrade rdbforge, or remove the folder yourself"))
        }
        None => Ok(Vec::new()),
    }
}
