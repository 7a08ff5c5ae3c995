//! Making a build's output from its parts.

use super::part::OutputPart;
use super::spec::Spec;
use crate::base::error::{Error, Result};
use crate::command::build::OutputPlace;
use crate::output::{self, Folder};
use crate::pipeline::Setup;
use crate::publish::{self, Destination, PendingFolder};
use crate::report::Report;
use crate::s3::{self, Url};
use std::collections::BTreeMap;
use std::fs::{self, File, Metadata, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// Where a build goes, and the folder beside it for parts. Dropping it removes what attempts left there.
pub struct Assembler<'a> {
    setup: &'a Setup,
    place: OutputPlace<'a>,
    destination: Destination,
    work: PendingFolder,
    /// For an output on S3, the folder of the same name as `work` that takes the parts in its place.
    remote_work: Option<Url>,
}

impl Drop for Assembler<'_> {
    /// What cannot be removed is hidden, and hinders no other job.
    fn drop(&mut self) {
        let Some(work) = &self.remote_work else { return };
        let mut parts = Vec::new();
        _ = s3::each_key(work, &Default::default(), |url| parts.push(url));
        _ = s3::delete_all(parts);
    }
}

impl<'a> Assembler<'a> {
    pub fn new(setup: &'a Setup, path: &Path) -> Result<Self> {
        let (place, destination) = (OutputPlace::of(setup)?, Destination::new(path, &setup.output.overwrite)?);
        if destination.remote.as_ref().is_some_and(|remote| remote.url.key.is_empty()) {
            return Err(Error::job(
                "Spark keeps its parts beside the output, which therefore cannot be a whole bucket",
            )
            .with_hint("name a folder in it"));
        }
        let work = destination.create_folder()?;
        // Parts are as private as the output that they replace. Whoever may read that may enter here.
        if let Some(mode) = destination.existing.as_ref().map(Metadata::mode) {
            fs::set_permissions(work.path(), Permissions::from_mode(mode | (mode & 0o044) >> 2 | 0o700))
                .map_err(|cause| Error::io("create", work.path(), cause))?;
        }
        let name = work.path().file_name().unwrap_or_default().to_string_lossy();
        let remote_work = destination.remote.as_ref().and_then(|remote| Some(remote.url.parent()?.join(&name)));
        if let Some(work) = &remote_work {
            s3::Uploads::check_allowed(&work.join("part"), setup.control())?;
        }
        Ok(Self { setup, place, destination, work, remote_work })
    }

    pub fn work(&self) -> Result<PathBuf> {
        if let Some(work) = &self.remote_work {
            return Ok(work.to_path());
        }
        std::path::absolute(self.work.path()).map_err(|cause| Error::io("find", self.work.path(), cause))
    }

    /// `parts` are in output order.
    pub fn publish(&self, parts: &[OutputPart], spec: &Spec, report: &mut Report) -> Result<()> {
        match &self.place {
            OutputPlace::Folder(folder) => self.publish_folder(folder, parts, spec, report),
            _ => self.publish_file(parts, report),
        }
    }

    fn publish_file(&self, parts: &[OutputPart], report: &mut Report) -> Result<()> {
        let Self { setup, destination, .. } = self;
        let pending = destination.create_file()?;
        let file = pending.file().try_clone().map_err(|cause| pending.write_error(cause))?;
        let written = OutputPart::join(parts, setup, file, destination.shown.clone())?;
        report.output = Some(output::delivery(setup, report, &destination.shown, &[written], None));
        output::check_alive(setup, &[written])?;
        pending.publish()
    }

    fn publish_folder(
        &self,
        folder: &Folder<'_>,
        parts: &[OutputPart],
        spec: &Spec,
        report: &mut Report,
    ) -> Result<()> {
        let Self { setup, destination, .. } = self;
        let (pending, workers) = (destination.create_folder()?, &setup.resources.workers);
        let mut written = workers.states(Vec::new);
        workers.run((0..setup.deployment.sharding.shards()).map(Ok), &mut written, |written, shard, _| {
            let name = folder.data_path(shard);
            let (path, shown) = (pending.path().join(&name), destination.shown.join(&name));
            let failed = |cause| Error::io("create", &shown, cause);
            fs::create_dir_all(publish::folder_of(&path)).map_err(failed)?;
            let file = match parts.chunks(spec.parts).nth(shard).unwrap_or_default() {
                [whole] if spec.framed => whole.rename(setup, &path),
                parts => OutputPart::join(parts, setup, File::create_new(&path).map_err(failed)?, shown.clone()),
            };
            written.push((shard, file?));
            Ok(())
        })?;
        let written: BTreeMap<_, _> = written.into_iter().flatten().collect();
        folder.assemble(pending, &written.into_values().collect::<Vec<_>>(), report)
    }
}
