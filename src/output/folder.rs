//! An output that is a folder: a file for each shard, what a server needs beside it, and the manifest.

use super::advice::delivery;
use super::delivery::{ShardFile, Summary};
use super::expiry::check_alive;
use super::file::{DataFile, Written};
use super::frame::Frame;
use super::manifest::{self, Listed};
use super::replace::OldFolder;
use super::upload;
use super::write_back::WriteBack;
use super::writer::{Counts, Sink};
use crate::base::error::{Error, Result};
use crate::format::words;
use crate::job::OutputFormat;
use crate::pipeline::Setup;
use crate::publish::{self, Destination, PendingFolder};
use crate::shard::{NewCluster, Sharding};
use crate::target::Files;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// A folder that a job may write.
pub struct Folder<'a> {
    setup: &'a Setup,
    destination: Destination,
    new_cluster: Option<NewCluster>,
}

impl<'a> Folder<'a> {
    /// Whether the job's output is a folder.
    pub fn is_needed(setup: &Setup) -> bool {
        setup.deployment.sharding != Sharding::Single || setup.output.format == OutputFormat::Aof
    }

    /// Checks, before any work, that the folder can be written and that this would lose nothing.
    pub fn new(setup: &'a Setup, path: &Path) -> Result<Self> {
        if fs::metadata(path).is_ok_and(|existing| !existing.is_dir()) {
            return Err(Error::job(format!("{} is not a folder, and this job writes one", path.display()))
                .with_hint("choose another name for the output"));
        }
        let destination = Destination::new(path, &setup.output.overwrite)?;
        destination.remote.iter().try_for_each(upload::check)?;
        if let Some(existing) = &destination.existing {
            OldFolder::check(&destination, setup.control())?;
            if fs::metadata(destination.folder()).is_ok_and(|parent| parent.dev() != existing.dev()) {
                return Err(Error::job(format!("{} is a mount point, which cannot be replaced whole", path.display()))
                    .with_hint("name a folder inside it"));
            }
        }
        let trial = destination.create_folder()?;
        destination.existing.iter().try_for_each(|_| trial.copy_access(&destination.path, Path::new("")))?;
        let masters = &setup.deployment.new_cluster;
        let new_cluster = (!masters.is_empty()).then(|| NewCluster::new(masters)).transpose()?;
        Ok(Self { setup, destination, new_cluster })
    }

    /// The sink that writes each shard's file into a temporary folder.
    pub fn create(&self) -> Result<ShardFiles<'_>> {
        let pending = self.destination.create_folder()?;
        Ok(ShardFiles { folder: self, pending, open: None, written: Vec::new() })
    }

    /// The path of a shard's keys, relative to the folder.
    pub fn data_path(&self, shard: usize) -> String {
        let Files { dump, aof_folder, aof, .. } = &self.setup.deployment.server.config.files;
        let name = match self.setup.output.format {
            OutputFormat::Rdb => dump,
            OutputFormat::Aof if self.has_aof_folder() => &format!("{aof_folder}/{aof}.1.base.rdb"),
            OutputFormat::Aof => aof,
            OutputFormat::Resp | OutputFormat::Restore => "data.resp",
        };
        self.path_in(shard, name)
    }

    fn path_in(&self, shard: usize, name: &str) -> String {
        if self.setup.deployment.sharding == Sharding::Single {
            name.to_owned()
        } else {
            format!("shard-{shard}/{name}")
        }
    }

    fn has_aof_folder(&self) -> bool {
        self.setup.output.format == OutputFormat::Aof && self.setup.deployment.server.file_target().has_aof_folder()
    }

    /// The path and text of each file that a server needs beside a shard's keys.
    fn companions(&self, shard: usize) -> impl Iterator<Item = (String, String)> {
        let Files { aof_folder, aof, nodes, .. } = &self.setup.deployment.server.config.files;
        let base = words::config(format!("{aof}.1.base.rdb").as_bytes());
        let aof = (format!("{aof_folder}/{aof}.manifest"), format!("file {base} seq 1 type b\n"));
        let nodes = self.new_cluster.as_ref().map(|cluster| (nodes.clone(), cluster.nodes_conf(shard)));
        let all = self.has_aof_folder().then_some(aof).into_iter().chain(nodes);
        all.map(move |(name, text)| (self.path_in(shard, &name), text))
    }

    /// Completes and publishes `pending`, which holds every shard's keys at its
    /// [`data_path`](Self::data_path), and adds what was written to `report`.
    pub fn assemble(&self, pending: PendingFolder, shards: &[Written], report: &mut impl Summary) -> Result<()> {
        let Self { setup, destination, .. } = self;
        let mut paths = Vec::new();
        for shard in 0..shards.len() {
            paths.push(self.data_path(shard));
            for (path, text) in self.companions(shard) {
                self.write_text(&pending, &path, &text)?;
                paths.push(path);
            }
        }
        setup.control().begin("checking", Some(shards.iter().map(|shard| shard.bytes).sum()));
        let files = list(setup, pending.path(), &paths)?;

        let shard_file = |(shard, written): (usize, &Written)| ShardFile {
            path: self.data_path(shard),
            bytes: written.bytes,
            commands: (!setup.output.format.is_dump()).then_some(written.counts.commands),
            master: setup.deployment.sharding.master(shard).map(ToString::to_string),
        };
        let delivery = delivery(setup, report, &destination.shown, shards, self.new_cluster.as_ref());
        report.set_output(delivery, shards.iter().enumerate().map(shard_file).collect());
        manifest::write(pending.path(), report, &setup.output.stated, &files)
            .map_err(|cause| Error::io("write", destination.shown.join(manifest::NAME), cause))?;

        // A server may have been started there since the job began.
        if destination.existing.is_some() && destination.path.exists() {
            let paths = paths.iter().map(String::as_str).chain([manifest::NAME]);
            OldFolder::check(destination, setup.control())?.pass_on_access(&pending, paths)?;
        }
        check_alive(setup, shards)?;
        match &destination.remote {
            Some(remote) => upload::publish(remote, pending.path(), &paths),
            None => pending.publish(),
        }
    }

    fn write_text(&self, pending: &PendingFolder, path: &str, text: &str) -> Result<()> {
        fs::write(pending.path().join(path), text)
            .map_err(|cause| Error::io("write", self.destination.shown.join(path), cause))
    }
}

/// Sums and syncs the files at `paths` in parallel, and syncs the folders that they are in.
fn list(setup: &Setup, root: &Path, paths: &[String]) -> Result<Vec<Listed>> {
    let workers = &setup.resources.workers;
    let mut lists = workers.states(Vec::new);
    workers.run(paths.iter().enumerate().map(Ok), &mut lists, |list, (index, path), _| {
        list.push((index, Listed::of(root, path, setup.control())?));
        Ok(())
    })?;
    let folders: BTreeSet<_> = paths.iter().flat_map(|path| Path::new(path).ancestors().skip(1)).collect();
    folders.iter().try_for_each(|folder| publish::sync(&root.join(folder)))?;
    let mut files = lists.concat();
    files.sort_by_key(|(index, _)| *index);
    Ok(files.into_iter().map(|(_, file)| file).collect())
}

/// Writes one shard's file after another, so only one is open at a time.
pub struct ShardFiles<'a> {
    folder: &'a Folder<'a>,
    pending: PendingFolder,
    /// The file of the shard after those in `written`.
    open: Option<DataFile>,
    written: Vec<Written>,
}

impl ShardFiles<'_> {
    /// Completes the files, those of empty shards too.
    pub fn finish(mut self) -> Result<(PendingFolder, Vec<Written>)> {
        self.finish_before(self.folder.setup.deployment.sharding.shards())?;
        Ok((self.pending, self.written))
    }

    fn finish_before(&mut self, shard: usize) -> Result<()> {
        while self.written.len() < shard {
            let file = self.take_open()?;
            self.written.push(file.finish()?);
        }
        Ok(())
    }

    fn take_open(&mut self) -> Result<DataFile> {
        if let Some(file) = self.open.take() {
            return Ok(file);
        }
        let name = self.folder.data_path(self.written.len());
        let (path, shown) = (self.pending.path().join(&name), self.folder.destination.shown.join(&name));
        let file = fs::create_dir_all(publish::folder_of(&path)).and_then(|()| File::create_new(&path));
        let file = file.map_err(|cause| Error::io("create", &shown, cause))?;
        Ok(DataFile::new(file, shown, Frame::of(self.folder.setup)))
    }
}

impl Sink for ShardFiles<'_> {
    fn write(&mut self, shard: usize, bytes: &[u8], counts: Counts) -> Result<()> {
        assert!(shard >= self.written.len(), "shards come in order");
        self.finish_before(shard)?;
        let file = self.take_open()?;
        self.open.insert(file).write(shard, bytes, counts)
    }

    fn write_back(&mut self) -> Option<WriteBack> {
        self.open.as_mut()?.write_back()
    }
}
