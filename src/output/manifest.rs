//! `manifest.json`: the report, the job and the checksums of an output folder. docs/outputs.md has the format.

use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::job::Job;
use crate::report::Report;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

pub const NAME: &str = "manifest.json";
const VERSION: u32 = 1;
/// A server adds its own files to this folder, and they must go with the base that they continue.
pub const AOF_FOLDER: &str = "appendonlydir";

/// One file of the folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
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

pub fn text(report: &Report, job: &Job, files: &[Listed]) -> String {
    #[derive(Serialize)]
    struct Manifest<'a> {
        manifest_version: u32,
        rdbforge: &'a str,
        #[serde(flatten)]
        report: &'a Report,
        job: Map<String, Value>,
        files: &'a [Listed],
    }
    let rdbforge = env!("CARGO_PKG_VERSION");
    let manifest = Manifest { manifest_version: VERSION, rdbforge, report, job: options(job), files };
    serde_json::to_string_pretty(&manifest).expect("a report is JSON") + "\n"
}

/// The options that the job gives, under their names in a job file. Those that only say how it runs
/// are left out, since they do not change the output.
pub fn options(job: &Job) -> Map<String, Value> {
    let mut job = Job { force: false, no_mmap: false, threads: None, memory: None, temp_dir: None, ..job.clone() };
    let Job { inputs, rejects, server_config, output, cluster_nodes, baseline, html, .. } = &mut job;
    for path in
        inputs.iter_mut().chain([rejects, server_config, output, cluster_nodes, baseline, html].into_iter().flatten())
    {
        *path = path.to_string_lossy().into_owned().into();
    }
    let as_map = |job: &Job| -> Map<_, _> {
        serde_json::to_value(job).and_then(serde_json::from_value).expect("a job whose paths are text is an object")
    };
    let (mut options, defaults) = (as_map(&job), as_map(&Job::default()));
    options.retain(|name, value| defaults.get(name) != Some(value));
    options
}

/// Fails unless everything in `folder` is part of an earlier output, and may therefore be deleted.
pub fn check_replaceable(folder: &Path, shown: &Path) -> Result<()> {
    #[derive(Deserialize)]
    struct Stored {
        manifest_version: u32,
        files: Vec<Listed>,
    }
    let stored = File::open(folder.join(NAME)).ok().and_then(|file| serde_json::from_reader(BufReader::new(file)).ok());
    let files = match stored {
        Some(Stored { manifest_version: VERSION, files }) => {
            files.into_iter().map(|file| PathBuf::from(file.path)).chain([NAME.into()]).collect()
        }
        Some(Stored { manifest_version, .. }) => {
            return Err(Error::job(format!("{} has a manifest of version {manifest_version}", shown.display()))
                .with_hint("upgrade rdbforge, or remove the folder yourself"));
        }
        None => Vec::new(),
    };
    let ours = files.iter().flat_map(|file| file.ancestors()).collect();
    match foreign_file(folder, Path::new(""), &ours).map_err(|cause| Error::io("read", shown, cause))? {
        None => Ok(()),
        Some(file) => Err(Error::job(format!(
            "{} holds {file:?}, which rdbforge did not write, and --force deletes no such file",
            shown.display()
        ))
        .with_hint("move it away, or choose another folder")),
    }
}

fn foreign_file(root: &Path, within: &Path, ours: &HashSet<&Path>) -> io::Result<Option<PathBuf>> {
    for entry in fs::read_dir(root.join(within))? {
        let entry = entry?;
        let path = within.join(entry.file_name());
        let continues_aof =
            within.ends_with(AOF_FOLDER) && entry.file_name().to_string_lossy().starts_with("appendonly.aof.");
        if !ours.contains(&*path) && !continues_aof {
            return Ok(Some(path));
        } else if entry.file_type()?.is_dir()
            && let Some(file) = foreign_file(root, &path, ours)?
        {
            return Ok(Some(file));
        }
    }
    Ok(None)
}
