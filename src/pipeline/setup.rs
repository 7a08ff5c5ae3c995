//! A job, resolved once into its parts.

use super::dumps::{Dumps, Inventory, Reading};
use super::sequence::{Sequence, in_source};
use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::base::units::Moment;
use crate::data::batch::Source;
use crate::data::row::FieldLists;
use crate::data::value::ValueType;
use crate::group::{Grouping, Rules};
use crate::input;
use crate::job::expiry::Expiry;
use crate::job::resources::Resources;
use crate::job::{Checks, Deployment, Job, Output};
use crate::layout::{Condition, Layout, Program, Template};
use crate::shard::{self, Sharding};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Some input, how to read it, and what its records write. No other part depends on any of these.
pub struct SourceSetup {
    pub paths: Vec<PathBuf>,
    pub options: input::Options,
    pub layouts: Vec<Layout>,
    pub conditions: Vec<Condition>,
    pub shard_by: Option<Template>,
    /// `layouts`, `conditions` and `shard_by`, compiled.
    pub program: Program,
}

impl SourceSetup {
    pub fn of(job: &Job, sharding: &Sharding, resources: &Resources) -> Result<Self> {
        if job.layouts.is_empty() {
            return Err(Error::job("the job has no layout")
                .with_hint("give the command to run for each record, as in -l 'SET {1} {2}'"));
        }
        let layouts = job.layouts.iter().map(|text| Layout::parse(text)).collect::<Result<Vec<_>>>()?;
        let conditions = job.r#where.iter().map(|text| Condition::parse(text)).collect::<Result<Vec<_>>>()?;
        let shard_by = job.shard_by.as_deref().map(Template::parse).transpose()?;
        if let Some(template) = &shard_by {
            shard::check_follows_keys(template, sharding.shards(), &layouts)?;
        }
        let mut program = Program::with_conditions(&layouts, &conditions, shard_by.as_ref());
        program.allow_only(&job.known_column);
        let mut options = input::Options::new(job, program.wanted(), resources.unit, resources.transfer())?;
        options.dumps.skip_types(&conditions);
        Ok(Self { paths: job.inputs.clone(), options, layouts, conditions, shard_by, program })
    }

    /// Whether a layout gives keys an expiry of their own.
    pub fn sets_expiry(&self) -> bool {
        self.layouts.iter().any(|layout| layout.expiry.is_some())
    }

    fn open(&self) -> Result<Box<dyn Source>> {
        input::open(&self.paths, self.options.clone())
    }
}

/// A job whose options have been checked and resolved. It does not change once it is made.
pub struct Setup {
    /// In the order in which they are read. Empty only if the job's inputs are dumps.
    pub sources: Vec<SourceSetup>,
    /// Those whose keys the job takes whole, or is compared with.
    pub dumps: Option<Dumps>,
    pub expiry: Expiry,
    pub deployment: Deployment,
    pub output: Output,
    pub checks: Checks,
    pub resources: Resources,
    /// Filled as rows are read.
    pub field_lists: FieldLists,
}

impl Setup {
    /// With every part as the job states it.
    pub fn new(job: &Job, control: &Control) -> Result<Self> {
        let (deployment, output, checks) = (Deployment::of(job)?, Output::of(job)?, Checks::of(job)?);
        Self::within(Resources::of(job, &output, &checks, control)?, job, deployment, output, checks)
    }

    /// For a command that takes only some of the job's options, or finds the servers itself. Its patterns
    /// may be for those servers.
    pub fn with_parts(
        job: &Job,
        deployment: Deployment,
        output: Output,
        checks: Checks,
        control: &Control,
    ) -> Result<Self> {
        let resources = Resources::of(job, &output, &checks, control)?;
        Self::within(resources, &Job { patterns_may_be_unused: true, ..job.clone() }, deployment, output, checks)
    }

    /// As [`new`](Self::new), for a command that shares out the machine in its own way.
    pub fn within(
        mut resources: Resources,
        job: &Job,
        mut deployment: Deployment,
        mut output: Output,
        checks: Checks,
    ) -> Result<Self> {
        output.overwrite.transfer = resources.transfer();
        if checks.project.is_some() {
            job.refuse_sources(
                "--project cannot tell how each would grow",
                "project each source as a job of its own, or estimate the whole input",
            )?;
        }
        let dumps = Dumps::of(job, &resources)?;
        let inputs_are_dumps = dumps.as_ref().is_some_and(|dumps| !dumps.inputs.is_empty());
        if inputs_are_dumps && !job.known_column.is_empty() {
            return Err(Error::job("--known-column is for records, and keys that are taken whole have no columns")
                .with_hint("leave it out"));
        }
        if let Some(dumps) = &dumps {
            deployment.server = deployment.server.with_dumps_of(dumps.saved_by(), output.path.is_some());
            // The records and the whole keys that they become are held at the same time.
            resources.allowance /= if inputs_are_dumps { 1 } else { 2 };
        }
        let source = |(index, own): (usize, &Job)| {
            let setup = SourceSetup::of(own, &deployment.sharding, &resources);
            if job.sources.is_empty() { setup } else { setup.map_err(in_source(index)) }
        };
        let jobs = if inputs_are_dumps { Vec::new() } else { job.each_source()? };
        let mut sources = jobs.iter().enumerate().map(source).collect::<Result<Vec<_>>>()?;
        watch_for_dumps(&mut sources, job, dumps.is_some())?;
        if !inputs_are_dumps && sources.iter().flat_map(|source| &source.layouts).all(Layout::only_expires) {
            return Err(Error::job("the job's layouts set expiries and write no keys")
                .with_hint("put the layout that writes the key first, as in -l 'HSET user:{id} {*}'"));
        }
        let expiry = Expiry::of(job, inputs_are_dumps || sources.iter().any(SourceSetup::sets_expiry), Moment::now())?;
        Ok(Self { sources, dumps, expiry, deployment, output, checks, resources, field_lists: FieldLists::default() })
    }

    /// The source of a job that is known to have just one.
    pub fn source(&self) -> &SourceSetup {
        assert_eq!(self.sources.len(), 1, "what needs a single source refuses several");
        &self.sources[0]
    }

    /// What looks like a slip in the layouts, although a server would run them.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let is_idle = |&(index, expire): &(usize, &Layout)| {
            let writes_its_keys = |layout: &Layout| !layout.only_expires() && layout.may_share_keys(expire);
            expire.only_expires() && !self.layouts().take(index).any(writes_its_keys)
        };
        self.layouts().enumerate().filter(is_idle).map(|(_, layout)| {
            format!("no layout before '{layout}' writes its key, and a key that does not exist yet gets no expiry")
        })
    }

    /// The layouts of all sources, in order.
    pub fn layouts(&self) -> impl Iterator<Item = &Layout> {
        self.sources.iter().flat_map(|source| &source.layouts)
    }

    /// The inputs of all sources, in order.
    pub fn paths(&self) -> Vec<PathBuf> {
        let of_sources = self.sources.iter().flat_map(|source| &source.paths);
        of_sources.chain(self.dumps.iter().flat_map(|dumps| &dumps.inputs)).cloned().collect()
    }

    /// Whether the job is one dump and nothing else.
    pub fn is_one_dump(&self) -> bool {
        self.dumps.as_ref().is_some_and(Dumps::is_one_input)
    }

    /// Whether some of the job's keys are those of a dump.
    pub fn takes_whole_keys(&self) -> bool {
        self.dumps.as_ref().is_some_and(Dumps::give_keys)
    }

    /// Whether the job has a dump, whole or as rows, once its input has been read.
    pub fn has_dump(&self) -> bool {
        self.dumps.is_some() || self.has_rows_of_dump()
    }

    fn has_rows_of_dump(&self) -> bool {
        self.sources.iter().any(|source| source.options.dumps.has_dump.load(Relaxed))
    }

    /// What the job's dumps hold besides plain keys, once they have been read.
    pub fn inventory(&self) -> Option<&Inventory> {
        self.dumps.as_ref()?.inventory()
    }

    pub(super) fn reading(&self) -> Option<Reading<'_>> {
        let Self { deployment, expiry, resources, .. } = self;
        let filters_base = !self.sources.is_empty() && !self.has_rows_of_dump();
        self.dumps.as_ref().map(|dumps| Reading { dumps, deployment, expiry, resources, filters_base })
    }

    /// Opens the input of every source, so that a missing file shows before any work.
    pub fn open(&self) -> Result<Box<dyn Source>> {
        let mut inputs = self.sources.iter().map(SourceSetup::open).collect::<Result<Vec<_>>>()?;
        Ok(if inputs.len() == 1 { inputs.remove(0) } else { Box::new(Sequence::new(inputs)) })
    }

    /// Whether any key may have an expiry.
    pub fn keys_may_expire(&self) -> bool {
        self.expiry.lifetime.is_some() || self.dumps.is_some() || self.sources.iter().any(SourceSetup::sets_expiry)
    }

    pub fn control(&self) -> &Control {
        &self.resources.workers.control
    }

    pub(super) fn grouping(&self) -> Grouping<'_> {
        let writes = |value_type| self.layouts().any(|layout| layout.value_type() == value_type);
        let divisible = !(self.sources.iter().flat_map(|source| source.program.writes_rows()).any(|is_row| is_row)
            || self.sources.iter().any(SourceSetup::sets_expiry)
            || writes(ValueType::String) && writes(ValueType::Bitmap));
        let sparse_bytes = self.deployment.server.config.limits.sparse_bytes;
        let rules = Rules { field_lists: &self.field_lists, now: self.expiry.started, sparse_bytes };
        Grouping { resources: &self.resources, rules, db: self.deployment.db.unwrap_or(0), divisible }
    }
}

/// Has the job's options for dumps refused if it meets none. That shows only as the last input is opened.
fn watch_for_dumps(sources: &mut [SourceSetup], job: &Job, has_whole_dumps: bool) -> Result<()> {
    let has_dump = Arc::new(AtomicBool::new(false));
    sources.iter_mut().for_each(|source| source.options.dumps.has_dump = Arc::clone(&has_dump));
    let Some(SourceSetup { paths, options, .. }) = sources.last_mut() else { return Ok(()) };
    options.dumps.flag_that_needs_one = job.flag_for_dumps().filter(|_| !has_whole_dumps);
    if paths.is_empty() { options.dumps.check_used() } else { Ok(()) }
}
