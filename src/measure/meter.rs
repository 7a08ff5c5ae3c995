//! Taking the measure of a job's keys as they pass.

use super::assemble::assemble;
use super::gate::Gate;
use super::tally::{Shard, Tally};
use crate::base::error::{Error, Result};
use crate::base::units::{Count, Size};
use crate::base::workers::Turn;
use crate::data::batch::Source;
use crate::data::consumer::Consumer;
use crate::data::key::Key;
use crate::forecast::{Servers, Survey};
use crate::group::Totals;
use crate::model::Cohort;
use crate::pipeline::{Dataset, Intake, Setup};
use crate::report::Report;
use std::sync::Mutex;

/// What a shard takes in the tally and the report, besides its census.
const SHARD_BYTES: usize = 2048;
/// How many cohorts a thread keeps open.
const OPEN_COHORTS: usize = 256;

/// Reads all of `source` into the job and reports on its keys.
pub fn measure<'a>(setup: &'a Setup, source: &mut dyn Source) -> Result<(Dataset<'a>, Report)> {
    let mut meter = Meter::new(setup)?;
    let dataset = meter.ingest(source)?;
    meter.measure(&dataset).map(|report| (dataset, report))
}

/// As [`measure`], for a job that has no other use for its keys.
pub fn report_on(setup: &Setup, source: &mut dyn Source) -> Result<Report> {
    if !setup.is_one_dump() {
        return measure(setup, source).map(|(_, report)| report);
    }
    let meter = Meter::new(setup)?;
    let (intake, drained) = setup.stream_dump(&meter)?;
    meter.report(&intake, &meter.tally(&intake, drained))
}

/// The consumer behind a report, for a job that has more to do with its keys than [`measure`] does.
pub struct Meter<'a> {
    servers: Servers<'a>,
    gate: Gate,
    survey: Option<Survey>,
    /// Takes each thread's shard when it moves on, so that memory does not grow with threads times shards.
    done: Mutex<Tally>,
    /// The memory that the shards may take.
    room: Size,
}

/// What one thread has gathered and not yet handed over.
pub struct Gathered {
    index: usize,
    shard: Shard,
    tally: Tally,
    /// Keys of `shard` that are not yet in its census. Most jobs make a few shapes over and over, and
    /// comparing a shape takes a fraction of the time of counting it.
    open: Box<[Option<Cohort>; OPEN_COHORTS]>,
}

impl<'a> Meter<'a> {
    /// Reads the baseline and checks the memory cap, before any work.
    pub fn new(setup: &'a Setup) -> Result<Self> {
        let meter = Self {
            servers: Servers::new(setup),
            gate: Gate::new(&setup.checks, &setup.deployment.server)?,
            survey: None,
            done: Mutex::new(Tally::new(&setup.deployment.server.config.limits)),
            room: Size(setup.resources.decoding),
        };
        meter.check_room().map(|()| meter)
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
        self.report(&dataset.intake, &self.tally(&dataset.intake, dataset.drain("measuring", self)?))
    }

    /// Everything that this meter has been given, out of the writes of `intake`. Tallies from several processes can be merged.
    pub fn tally(&self, intake: &Intake, (totals, states): (Totals, Vec<Gathered>)) -> Tally {
        for mut state in states {
            self.move_on(&mut state, 0);
            self.done.lock().unwrap().merge(state.tally);
        }
        let tally = std::mem::replace(&mut *self.done.lock().unwrap(), Tally::new(&self.servers.config.limits));
        let kept_writes = totals.entries + totals.expired_entries - totals.merged_entries;
        // A counter that has expired and begun again looks like a value that was set, so this can be negative.
        let duplicates = (intake.writes - intake.merged_writes).saturating_sub(kept_writes);
        Tally { expired: totals.expired, duplicates, ..tally }
    }

    /// The report for all of a job's keys, with its checks.
    pub fn report(&self, intake: &Intake, tally: &Tally) -> Result<Report> {
        let setup = self.servers.setup;
        let mut report = assemble(&self.servers, intake, tally, self.survey.as_ref())?;
        if report.keys == 0 && !setup.sources.is_empty() && setup.checks.min_records != Some(Count(0)) {
            return Err(no_keys(&report));
        }
        self.gate.judge(&mut report);
        Ok(report)
    }

    /// For a key that does not belong to the cohort that is open in its `place`.
    #[inline(never)]
    fn add_other(&self, state: &mut Gathered, key: &Key<'_>, place: usize) -> Result<()> {
        if !state.shard.census.is_decided_by(key.shape) {
            state.tally.profile.add(&self.servers, &Cohort::of(key));
            return state.shard.census.add_key(key);
        }
        self.close(state, place);
        state.open[place] = Some(Cohort::of(key));
        Ok(())
    }

    #[inline]
    fn close(&self, state: &mut Gathered, place: usize) {
        if let Some(cohort) = &state.open[place] {
            state.shard.census.add(cohort);
            state.tally.profile.add(&self.servers, cohort);
        }
        state.open[place] = None;
    }

    #[cold]
    fn move_on(&self, state: &mut Gathered, index: usize) {
        (0..OPEN_COHORTS).for_each(|place| self.close(state, place));
        let shard = std::mem::replace(&mut state.shard, Shard::new(self.servers.census()));
        self.done.lock().unwrap().add_shard(std::mem::replace(&mut state.index, index), shard);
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

impl Consumer for Meter<'_> {
    type State = Gathered;

    const ORDERED: bool = false;

    fn state(&self) -> Gathered {
        let (shard, tally) = (Shard::new(self.servers.census()), Tally::new(&self.servers.config.limits));
        Gathered { index: 0, shard, tally, open: Box::new([None; OPEN_COHORTS]) }
    }

    #[inline(always)]
    fn take(&self, state: &mut Gathered, key: &Key<'_>, _: &Turn<'_>) -> Result<()> {
        if key.shard != state.index {
            self.move_on(state, key.shard);
            self.check_room()?;
        }
        state.shard.keys += 1;
        state.shard.entries += key.shape.entries;
        state.shard.census.add_slot(key);
        state.tally.largest.add(key);
        // Numbered buckets have names of two or three lengths, so each length gets a third of the places.
        let place = (key.shape.entries as usize + key.name.len() * (OPEN_COHORTS / 3)) % OPEN_COHORTS;
        if let Some(cohort) = &mut state.open[place]
            && cohort.admit(key)
        {
            return Ok(());
        }
        self.add_other(state, key, place)
    }
}
