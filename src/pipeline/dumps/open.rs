//! The dumps that a job names, and its options for them.

use super::inventory::Inventory;
use crate::base::error::{Error, Result};
use crate::base::units::Moment;
use crate::dump::{Decoder, Header};
use crate::input::OpenDumps;
use crate::job::Job;
use crate::job::dumps::{Feature, KeyFilter, OnConflict};
use crate::job::resources::Resources;
use crate::target::Target;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

/// A key names its dump in 16 bits, and one number stands for the job's layouts.
const MAX_DUMPS: usize = u16::MAX as usize;

const NO_LAYOUT: &str = "the job has no layout, and ";
const DUMP_HINT: &str = "name an RDB file, or a folder of them";

/// What a dump is to a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Input,
    Base,
    /// What `--since` names.
    Old,
}

/// One dump.
pub struct Origin {
    pub name: Arc<str>,
    pub role: Role,
    pub header: Header,
}

pub struct Dumps {
    /// The job's inputs, if they are dumps.
    pub inputs: Vec<PathBuf>,
    /// In the order in which they are read.
    pub(super) origins: Vec<Origin>,
    /// Those of each role, until they are read.
    pub(super) unread: Mutex<Vec<OpenDumps>>,
    pub(super) filter: KeyFilter,
    pub(super) from_db: Option<u32>,
    pub(super) on_conflict: OnConflict,
    pub(super) dropped: Vec<Feature>,
    pub(super) keeps_modules: bool,
    pub(super) inventory: OnceLock<Inventory>,
}

impl Dumps {
    /// Reads their headers. `None` if the job has no dumps, or only reads them as rows.
    pub fn of(job: &Job, resources: &Resources) -> Result<Option<Self>> {
        let inputs = if job.layouts.is_empty() && job.sources.is_empty() { job.inputs.clone() } else { Vec::new() };
        let (mut origins, mut unread) = (Vec::new(), Vec::new());
        for (role, paths) in
            [(Role::Input, &inputs[..]), (Role::Base, job.base.as_slice()), (Role::Old, job.since.as_slice())]
        {
            if !paths.is_empty() {
                let open = OpenDumps::new(paths, resources, !job.no_mmap, |name| not_a_dump(role, name))?;
                origins.extend(open.readers.iter().map(|it| Origin {
                    name: it.name.clone(),
                    role,
                    header: it.header.clone(),
                }));
                unread.push(open);
            }
        }
        if origins.len() > MAX_DUMPS {
            return Err(
                Error::job(format!("the job has more than {MAX_DUMPS} dumps")).with_hint("merge them in stages")
            );
        }
        check_options(job, !inputs.is_empty(), !origins.is_empty())?;
        Ok((!origins.is_empty()).then(|| Self {
            inputs,
            origins,
            unread: unread.into(),
            filter: job.key_filter(),
            from_db: job.from_db,
            on_conflict: job.on_conflict.unwrap_or_default(),
            dropped: job.drop.clone(),
            keeps_modules: job.keep_modules,
            inventory: OnceLock::new(),
        }))
    }

    /// The server that saved them, or the one with the latest format. That of `--since` is where the data goes.
    pub fn saved_by(&self) -> Target {
        let rank = |origin: &&Origin| (origin.role == Role::Old, origin.header.version, origin.header.target());
        self.origins.iter().max_by_key(rank).expect("there is a dump").header.target()
    }

    /// What they hold besides plain keys, once they have been read.
    pub fn inventory(&self) -> Option<&Inventory> {
        self.inventory.get()
    }

    /// Whether the job is compared with one of them.
    pub fn has_old(&self) -> bool {
        self.origins.iter().any(|origin| origin.role == Role::Old)
    }

    /// Whether any of them is not just for comparison.
    pub fn give_keys(&self) -> bool {
        self.origins.iter().any(|origin| origin.role != Role::Old)
    }

    /// Whether the job is one dump and nothing else, so that no two keys have to meet.
    pub fn is_one_input(&self) -> bool {
        matches!(self.origins[..], [Origin { role: Role::Input, .. }])
    }

    pub(super) fn drops(&self, feature: Feature) -> bool {
        self.dropped.contains(&feature)
    }

    pub(super) fn decoder(&self, now: Moment) -> Decoder {
        let mut decoder = Decoder::new(now);
        decoder.drops_field_ttls = self.drops(Feature::FieldTtls);
        decoder.drops_stream_extras = self.drops(Feature::StreamExtras);
        decoder
    }
}

/// For an input that had to be a dump, and was refused as one that lacks a layout.
pub fn without_layout_advice(error: Error) -> Error {
    match error.for_command_line().0.strip_prefix(NO_LAYOUT) {
        Some(rest) => Error::data(rest).with_hint(DUMP_HINT),
        None => error,
    }
}

fn not_a_dump(role: Role, name: &str) -> Error {
    match role {
        Role::Input => Error::job(format!("{NO_LAYOUT}{name} is not a dump"))
            .with_hint("give the command to run for each record, as in -l 'SET {1} {2}'"),
        Role::Base | Role::Old => Error::data(format!("{name} is not a dump")).with_hint(DUMP_HINT),
    }
}

/// Refuses the options that would have nothing to act on.
fn check_options(job: &Job, inputs_are_dumps: bool, has_dumps: bool) -> Result<()> {
    let for_dumps = [("--on-conflict", job.on_conflict.is_some()), ("--keep-modules", job.keep_modules)];
    if let Some((flag, _)) = for_dumps.iter().find(|(_, is_given)| *is_given && !has_dumps) {
        return Err(Error::job(format!("{flag} is for the keys of dumps, and the job takes none whole"))
            .with_hint("leave it out"));
    }
    let for_records = [
        ("--where", !job.r#where.is_empty()),
        ("--input-format", job.input_format.is_some()),
        ("--encoding", job.encoding.is_some()),
        ("--max-errors", job.max_errors.is_some()),
        ("--rejects", job.rejects.is_some()),
        ("an option for tables of text", job.clone().without_table_options() != *job),
    ];
    let refusal = match for_records.iter().find(|(_, is_given)| *is_given && inputs_are_dumps) {
        Some((flag, _)) => (
            format!("{flag} is for records, and the job takes the keys of a dump whole"),
            "choose keys with --match and --exclude, or add a layout to read the dump as rows",
        ),
        None if has_dumps && job.shard_by.is_some() => (
            "--shard-by places records, and a dump's keys have none".into(),
            "give --shards alone to split by slot, or build each server's part with --match",
        ),
        None if has_dumps && job.project.is_some() => (
            "--project cannot tell how the keys of a dump would grow".into(),
            "use --copies for several times as many keys",
        ),
        None => return Ok(()),
    };
    Err(Error::job(refusal.0).with_hint(refusal.1))
}
