//! The recommendation as something to run: a `build` command and a job file.

use crate::base::error::{Error, Result};
use crate::base::units::{Count, Size};
use crate::job::deployment::named_database;
use crate::job::{Job, NEEDS_CONFIG, OutputFormat};
use crate::publish::{Destination, folder_of};
use std::io::Write;
use std::path::{Component, Path, PathBuf};

const ABOUT_BUCKETS: &str = "\
# Each key is a bucket that holds many ids. --replace swaps whole keys, so on a part of the data
# it deletes the other ids of each bucket. Load an update without it.
# Keep the layout as it is once it is deployed: another number of buckets changes every key.
";

/// Takes out of `job` the options that would mean something else with its new layouts than with those
/// of `given`, and says why, one sentence each. `keeps_keys` is whether it has one key for each of theirs.
pub fn leave_out_changed(job: &mut Job, given: &Job, keeps_keys: bool) -> Vec<String> {
    let mut notes = Vec::new();
    let swaps = "swaps whole keys, and a key now holds other ids than in your layout, which an update would delete";
    if !keeps_keys && std::mem::take(&mut job.replace) {
        notes.push(format!("--replace is left out: it {swaps}. Add it only to load all of the data."));
    }
    if !keeps_keys && job.format == Some(OutputFormat::Restore) {
        job.format = Some(OutputFormat::Resp);
        notes.push(format!("--format restore becomes --format resp: RESTORE {swaps}."));
    }
    if (job.layouts != given.layouts || job.project.is_some()) && job.baseline.take().is_some() {
        job.max_growth = None;
        notes.push(
            "--baseline and --max-growth are left out: the baseline was made for another layout or number of \
             records than the build has. Make a new one for it."
                .into(),
        );
    }
    notes
}

/// The job that builds the data, without what belongs to one run of `plan`.
pub fn build_job(planned: &Job) -> Job {
    let is_sharded = planned.shards.is_some() || planned.cluster_nodes.is_some() || !planned.new_cluster.is_empty();
    let output = match planned.format.unwrap_or_default() {
        format if is_sharded || format == OutputFormat::Aof => "dump",
        OutputFormat::Resp | OutputFormat::Restore => "dump.resp",
        _ => "dump.rdb",
    };
    // A dump that is read as rows is likely to have the usual name itself.
    let is_input = planned.inputs.iter().any(|input| input.file_name().is_some_and(|name| name == output));
    let output = if is_input { output.replacen("dump", "planned", 1) } else { output.into() };
    // TOML has no larger number, and this one is as good as no limit.
    let storable = |limit: u64| limit.min(i64::MAX as u64);
    Job {
        output: planned.output.clone().or(Some(output.into())),
        force: false,
        rejects: None,
        project: None,
        pick: None,
        max_errors: planned.max_errors.map(|limit| Count(storable(limit.0))),
        budget: planned.budget.map(|limit| Size(storable(limit.0))),
        memory: planned.memory.map(|limit| Size(storable(limit.0))),
        html: None,
        markdown: None,
        keys: None,
        baseline: planned.baseline.clone().filter(|_| planned.max_growth.is_some()),
        db: named_database(planned),
        url: None,
        needed_config: Vec::new(),
        ..planned.clone()
    }
}

/// Writes `job` as a job file, whose relative paths count from its own folder. Its servers need `config_lines`.
pub fn write_job(job: &Job, has_buckets: bool, config_lines: &[String], destination: &Destination) -> Result<()> {
    let located = |path: &Path| path.canonicalize().map_err(|cause| Error::io("find", path, cause));
    let (here, there) = (located(Path::new("."))?, located(folder_of(&destination.shown))?);
    let shared = here.components().zip(there.components()).take_while(|(a, b)| a == b).count();
    let up = there.components().skip(shared).map(|_| Component::ParentDir);
    let way_back: PathBuf = up.chain(here.components().skip(shared)).collect();

    let job = job.clone().within(&way_back);
    let file = destination.create_file()?;
    let needs: String = config_lines.iter().map(|line| format!("{NEEDS_CONFIG}{line}\n")).collect();
    let text = format!("{}{needs}{}", if has_buckets { ABOUT_BUCKETS } else { "" }, job.to_toml()?);
    file.file().write_all(text.as_bytes()).map_err(|cause| file.write_error(cause))?;
    file.publish()
}
