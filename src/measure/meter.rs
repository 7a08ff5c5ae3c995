//! Taking the measure of a job's keys as they pass.

use super::assemble::assemble;
use super::gate::Gate;
use super::gather::Gathered;
use super::key_list::KeyList;
use super::prefix::Templates;
use super::tally::Tally;
use crate::base::error::{Error, Result};
use crate::base::units::{Count, Size};
use crate::base::workers::Turn;
use crate::data::batch::Source;
use crate::data::consumer::Consumer;
use crate::data::key::Key;
use crate::forecast::{Servers, Survey};
use crate::group::Totals;
use crate::job::Checks;
use crate::model::Load;
use crate::pipeline::{Dataset, Intake, Setup};
use crate::publish::Destination;
use crate::report::Report;
use crate::shard::Sharding;
use crate::target::Server;
use std::sync::Mutex;

/// What a shard takes in the tally and the report, besides its census.
const SHARD_BYTES: usize = 2048;
/// A thread hands over what it has of a dump once that takes more bytes than this, and looks after so many keys.
const MOST_GATHERED: usize = 2 << 20;
const CHECK_EVERY: usize = 2048;

/// Reads all of `source` into the job and reports on its keys.
pub fn measure<'a>(setup: &'a Setup, source: &mut dyn Source) -> Result<(Dataset<'a>, Report)> {
    let mut meter = Meter::new(setup)?;
    let dataset = meter.ingest(source)?;
    meter.measure(&dataset).map(|report| (dataset, report))
}

/// As [`measure`], for a job that has no other use for its keys.
pub fn report_on(setup: &Setup, source: &mut dyn Source) -> Result<Report> {
    let mut meter = Meter::with_key_list(setup)?;
    let is_whole = setup.deployment.sharding == Sharding::Single;
    // How shards alternate in a dump that is streamed depends on its batches, which must not show in a list.
    let report = if setup.is_one_dump() && (is_whole || meter.key_list.is_none()) {
        let is_loaded_as_saved = is_whole && meter.servers.load == Load::Rdb;
        meter.servers.as_saved = setup.deployment.server.saved_by.filter(|_| is_loaded_as_saved);
        let (intake, drained) = setup.stream_dump(&meter)?;
        meter.report(&intake, &meter.tally(&intake, drained))?
    } else {
        let dataset = meter.ingest(source)?;
        meter.measure(&dataset)?
    };
    meter.publish_keys(&report).map(|()| report)
}

/// The consumer behind a report, for a job that has more to do with its keys than [`measure`] does.
pub struct Meter<'a> {
    servers: Servers<'a>,
    gate: Gate,
    survey: Option<Survey>,
    /// `None` if keys come from dumps, so that their patterns have to be found.
    templates: Option<Templates>,
    key_list: Option<KeyList>,
    /// Whether all keys come from one template and none is listed, which leaves the least to do for each.
    is_plain: bool,
    /// Takes each thread's shard when it moves on, so that memory does not grow with threads times shards.
    done: Mutex<Tally>,
    /// The memory that the shards may take.
    room: Size,
}

impl<'a> Meter<'a> {
    /// Reads the baseline and checks the memory cap, before any work.
    pub fn new(setup: &'a Setup) -> Result<Self> {
        Self::for_server(setup, &setup.deployment.server, &setup.checks)
    }

    /// For the memory that the job's keys need on another `server`, judged by these `checks`.
    pub fn for_server(setup: &'a Setup, server: &'a Server, checks: &Checks) -> Result<Self> {
        let templates = (!setup.takes_whole_keys()).then(|| Templates::new(setup.layouts()));
        let meter = Self {
            servers: Servers::like(setup, server),
            gate: Gate::new(checks, server)?,
            survey: None,
            is_plain: templates.as_ref().is_some_and(|templates| templates.patterns().len() == 1),
            templates,
            key_list: None,
            done: Mutex::new(Tally::new(&server.config.limits)),
            room: Size(setup.resources.decoding),
        };
        meter.check_room().map(|()| meter)
    }

    /// As [`new`](Self::new), for a command that takes `--keys`. It ends with [`publish_keys`](Self::publish_keys).
    pub fn with_key_list(setup: &'a Setup) -> Result<Self> {
        let meter = Self::new(setup)?;
        let Some(path) = &setup.output.keys else { return Ok(meter) };
        let file = Destination::file(path, &setup.output.overwrite)?.create_file()?;
        Ok(Self { key_list: Some(KeyList::new(file, &meter.servers.targets)?), is_plain: false, ..meter })
    }

    /// Like the data, the list of `--keys` is not published if a check has failed.
    pub fn publish_keys(self, report: &Report) -> Result<()> {
        self.key_list.filter(|_| report.failed_checks.is_empty()).map_or(Ok(()), KeyList::publish)
    }

    /// Fails if the shards that have been handed over break the memory cap.
    fn check_room(&self) -> Result<()> {
        let (shards, room) = (self.servers.shards(), self.room);
        if (shards * SHARD_BYTES + self.done.lock().unwrap().census_bytes) as u64 <= room.0 {
            return Ok(());
        }
        Err(Error::job(format!(
            "the report on {} shards takes more than {room}, which is the limit",
            Count(shards as u64)
        ))
        .with_hint("more --memory raises the limit, by an eighth of what is added"))
    }

    /// As [`Setup::ingest`], and also notes how keys fill, which `--project` and `--html` need. Several
    /// sources have no one number of records to grow by.
    pub fn ingest(&mut self, source: &mut dyn Source) -> Result<Dataset<'a>> {
        let setup = self.servers.setup;
        if setup.checks.project.is_none() && setup.output.html.is_none()
            || setup.sources.len() > 1
            || setup.dumps.is_some()
        {
            return setup.ingest(source);
        }
        let (dataset, survey) = Survey::take(setup, source)?;
        self.survey = Some(survey);
        Ok(dataset)
    }

    /// Makes a pass over the keys for the report alone.
    pub fn measure(&self, dataset: &Dataset<'_>) -> Result<Report> {
        let drained = match self.key_list {
            Some(_) => dataset.drain("measuring", &InOrder(self)),
            None => dataset.drain("measuring", self),
        };
        self.report(&dataset.intake, &self.tally(&dataset.intake, drained?))
    }

    /// Everything that this meter has been given, out of the writes of `intake`. Tallies from several processes can be merged.
    pub fn tally(&self, intake: &Intake, (totals, states): (Totals, Vec<Gathered<'_>>)) -> Tally {
        for mut state in states {
            self.move_on(&mut state, 0);
            self.done.lock().unwrap().merge(state.tally);
        }
        let tally = std::mem::replace(&mut *self.done.lock().unwrap(), Tally::new(&self.servers.config.limits));
        let kept_writes = totals.entries + totals.expired_entries - totals.merged_entries;
        // A counter that has expired and begun again looks like a value that was set, so this can be negative.
        let duplicates = (intake.writes - intake.merged_writes).saturating_sub(kept_writes);
        Tally { expired: totals.expired, replaced: totals.replaced, duplicates, ..tally }
    }

    /// The report for all of a job's keys, with its checks.
    pub fn report(&self, intake: &Intake, tally: &Tally) -> Result<Report> {
        let setup = self.servers.setup;
        let mut report = assemble(&self.servers, intake, tally, self.templates.as_ref(), self.survey.as_ref())?;
        if report.keys == 0 && !setup.sources.is_empty() && setup.checks.min_records != Some(Count(0)) {
            return Err(no_keys(&report));
        }
        self.gate.judge(&mut report, setup.layouts());
        Ok(report)
    }

    #[inline(always)]
    fn take_made(&self, state: &mut Gathered<'_>, key: &Key<'_>, template: usize) -> Result<()> {
        if key.shard != state.shard {
            self.move_on(state, key.shard);
            self.check_room()?;
        }
        state.add_made(&self.servers, key, template)
    }

    #[cold]
    fn move_on(&self, state: &mut Gathered<'_>, next: usize) {
        let (shard, keyspace) = state.move_on(&self.servers, next);
        self.done.lock().unwrap().add_keyspace(shard, self.servers.setup.deployment.db.unwrap_or(0), keyspace);
    }

    #[inline(never)]
    fn take_any(&self, state: &mut Gathered<'_>, key: &Key<'_>, turn: &Turn<'_>) -> Result<()> {
        let price = if let Some(templates) = &self.templates {
            self.take_made(state, key, templates.find(key))?;
            self.key_list.as_ref().map(|_| state.prices.of_key(key)).transpose()?
        } else {
            state.unchecked += 1;
            if state.unchecked == CHECK_EVERY {
                self.hand_over_if_large(state)?;
            }
            state.add_any(&self.servers, key)?
        };
        self.key_list.as_ref().map_or(Ok(()), |list| list.add(&mut state.rows, key, price.as_ref(), turn))
    }

    #[cold]
    fn hand_over_if_large(&self, state: &mut Gathered<'_>) -> Result<()> {
        state.unchecked = 0;
        if state.tally.size() > MOST_GATHERED {
            let tally = std::mem::replace(&mut state.tally, Tally::new(&self.servers.config.limits));
            self.done.lock().unwrap().merge(tally);
        }
        self.check_room()
    }
}

/// For records that leave as little as an empty input does.
fn no_keys(report: &Report) -> Error {
    let (cause, remedy) = match report.expired {
        0 => (
            "no record writes a key, as their optional cells and lists are all empty".into(),
            "check that the layouts name the right columns",
        ),
        expired => (
            format!("every key has expired already, {} in all", Count(expired)),
            "check the times: EX and EXPIRE count seconds from now, and EXAT and EXPIREAT seconds from 1970",
        ),
    };
    Error::data(cause).with_hint(format!("{remedy}; if an empty database is really wanted, add --min-records 0"))
}

impl<'a> Consumer for Meter<'a> {
    type State = Gathered<'a>;

    const ORDERED: bool = false;

    fn state(&self) -> Gathered<'a> {
        Gathered::new(&self.servers, self.templates.as_ref().map_or(0, |templates| templates.patterns().len()))
    }

    #[inline(always)]
    fn take(&self, state: &mut Gathered<'a>, key: &Key<'_>, turn: &Turn<'_>) -> Result<()> {
        if self.is_plain { self.take_made(state, key, 0) } else { self.take_any(state, key, turn) }
    }

    fn end_task(&self, state: &mut Gathered<'a>, turn: &Turn<'_>) -> Result<()> {
        self.key_list.as_ref().map_or(Ok(()), |list| list.write(&mut state.rows, turn))
    }
}

/// A meter with a list, when no writer beside it asks for the output's order.
struct InOrder<'m, 'a>(&'m Meter<'a>);

impl<'a> Consumer for InOrder<'_, 'a> {
    type State = Gathered<'a>;

    fn state(&self) -> Gathered<'a> {
        self.0.state()
    }

    fn take(&self, state: &mut Gathered<'a>, key: &Key<'_>, turn: &Turn<'_>) -> Result<()> {
        self.0.take_any(state, key, turn)
    }

    fn end_task(&self, state: &mut Gathered<'a>, turn: &Turn<'_>) -> Result<()> {
        self.0.end_task(state, turn)
    }
}
