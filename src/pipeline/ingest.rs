//! The first half of a job: chunks of input, through the layouts, into a partitioned store.

use super::dataset::{Dataset, Drained};
use super::emit::Emitter;
use super::intake::Intake;
use super::known::unknown_column;
use super::rejects::{Reject, Rejects};
use super::sequence::in_source;
use super::setup::{Setup, SourceSetup};
use crate::base::error::Result;
use crate::base::workers::Turn;
use crate::data::action::Fold;
use crate::data::batch::{Batch, Chunk, Rows, Source, WARNING};
use crate::data::consumer::Consumer;
use crate::data::row::FieldLists;
use crate::group::{Compactor, Store, StoreBuilder};
use crate::layout::{Evaluator, Layout, Program};
use crate::shard::Lanes;
use std::sync::Mutex;

/// The bad records that a task may hold before it must wait for its turn and report them.
const REJECTS_HELD: usize = 4096;

impl Setup {
    /// Reads all of `source` through the layouts, and the job's dumps.
    pub fn ingest(&self, source: &mut dyn Source) -> Result<Dataset<'_>> {
        let lanes = Lanes::new(&self.deployment.sharding);
        if self.dumps.is_none() {
            let (store, intake) = self.ingest_records(source, &lanes)?;
            return Ok(Dataset { setup: self, intake, lanes, store, whole: None });
        }
        let (written, intake) =
            (!self.sources.is_empty()).then(|| self.ingest_records(source, &lanes)).transpose()?.unzip();
        let reading = self.reading().expect("the job has dumps");
        let (store, whole) = reading.sort(self.grouping(), &lanes, written)?;
        let intake = reading.dumps.intake(intake, self.checks.min_records)?;
        Ok(Dataset { setup: self, intake, lanes, store, whole: Some(whole) })
    }

    /// In place of [`ingest`](Self::ingest) and a drain, if the job [is one dump](Self::is_one_dump): hands its keys
    /// to `consumer` as they are read, in little memory.
    pub fn stream_dump<C: Consumer>(&self, consumer: &C) -> Result<(Intake, Drained<C>)> {
        let reading = self.reading().expect("the job is one dump");
        let drained = reading.stream(consumer)?;
        Ok((reading.dumps.intake(None, self.checks.min_records)?, drained))
    }

    fn ingest_records(&self, source: &mut dyn Source, lanes: &Lanes) -> Result<(Store, Intake)> {
        let builder = StoreBuilder::new(self.grouping(), 0..lanes.count(), source.input_bytes());
        let counts =
            |layout: &Layout| matches!(layout.command.fold, Fold::Sum | Fold::Greatest | Fold::Least | Fold::Expire);
        let compactor = Compactor::new(self.grouping(), lanes, self.layouts().all(counts));
        ingest(self, Some(&self.field_lists), lanes, (builder, compactor), source)
    }

    /// As [`ingest`](Self::ingest), for records that another process will group: they are single entries,
    /// and stay in input order.
    pub fn ingest_in_order(&self, source: &mut dyn Source, allowance: u64) -> Result<(Store, Intake)> {
        let (grouping, lanes) = (self.grouping(), &Lanes::new(&self.deployment.sharding));
        let store = (StoreBuilder::in_order(grouping, allowance), Compactor::new(grouping, lanes, false));
        ingest(self, None, lanes, store, source)
    }
}

/// Without `field_lists`, no write travels as a row.
fn ingest<'a>(
    setup: &Setup,
    field_lists: Option<&FieldLists>,
    lanes: &Lanes,
    (mut builder, mut compactor): (StoreBuilder<'a>, Compactor<'a>),
    source: &mut dyn Source,
) -> Result<(Store, Intake)> {
    let (resources, mut parts) = (&setup.resources, Vec::new());
    let shared = IngestShared { setup, rejects: Mutex::new(Rejects::new(setup)?) };
    setup.control().begin("reading", source.input_bytes());
    for SourceSetup { program, .. } in &setup.sources {
        let (mut intake, mut is_done, rejected) = (Intake::default(), false, shared.rejected());
        while !is_done {
            let emitter = || Emitter::new(program, field_lists, resources.unit, lanes, builder.feed());
            let mut readers =
                resources.workers.states(|| (Rows::default(), Ingester::new(&shared, program, emitter())));
            let chunks = std::iter::from_fn(|| {
                let next = (!compactor.is_due(&builder)).then(|| source.next_chunk().transpose())?;
                is_done = next.is_none();
                next
            });
            resources
                .workers
                .run(chunks, &mut readers, |(rows, reader), mut chunk, turn| reader.chunk(&mut *chunk, rows, turn))?;
            for (_, reader) in readers {
                let Emitter { entries: writes, merged: merged_writes, .. } = reader.emitter;
                intake.add(&Intake { writes, merged_writes, ..reader.intake });
            }
            if !is_done {
                builder = compactor.compact(builder)?;
            }
        }
        parts.push(Intake { rejected: shared.rejected() - rejected, ..intake });
        source.next_source()?;
    }
    let mut intake = Intake { notes: source.finish()?, ..Intake::default() };
    intake.notes.extend(setup.warnings().map(|warning| format!("{WARNING}{warning}.")));
    parts.iter().for_each(|part| intake.add(part));
    shared.rejects.into_inner().unwrap().finish()?;
    // An empty export must not pass because another source has records.
    for (index, part) in parts.iter().enumerate().filter(|_| parts.len() > 1 && setup.checks.min_records.is_none()) {
        part.check_enough(None).map_err(in_source(index))?;
    }
    intake.check_enough(setup.checks.min_records)?;
    Ok((builder.finish()?, intake))
}

struct IngestShared<'a> {
    setup: &'a Setup,
    rejects: Mutex<Rejects>,
}

impl IngestShared<'_> {
    fn rejected(&self) -> u64 {
        self.rejects.lock().unwrap().count
    }
}

/// One thread's share of the reading.
struct Ingester<'a> {
    shared: &'a IngestShared<'a>,
    program: &'a Program,
    evaluator: Evaluator<'a>,
    emitter: Emitter<'a>,
    rejects: Vec<Reject>,
    intake: Intake,
}

impl<'a> Ingester<'a> {
    fn new(shared: &'a IngestShared<'a>, program: &'a Program, emitter: Emitter<'a>) -> Self {
        Self {
            shared,
            program,
            evaluator: Evaluator::new(program),
            emitter,
            rejects: Vec::new(),
            intake: Intake::default(),
        }
    }

    fn chunk(&mut self, chunk: &mut dyn Chunk, rows: &mut Rows, turn: &Turn<'_>) -> Result<()> {
        let shared = self.shared;
        if !self.program.is_primed() {
            turn.wait()?;
        }
        let place = chunk.place();
        // A line's number is known only once every earlier chunk has been counted.
        let report = |rejects: &mut Vec<Reject>| {
            turn.wait().and_then(|()| shared.rejects.lock().unwrap().add(&place, rejects.drain(..)))
        };
        let lines = chunk.read(rows, &mut |batch| {
            shared.setup.control().check()?;
            self.batch(batch, turn)?;
            if self.rejects.len() >= REJECTS_HELD { report(&mut self.rejects) } else { Ok(()) }
        });
        // A bad record comes before whatever stopped the chunk after it.
        let lines = lines.or_else(|error| report(&mut self.rejects).and(Err(error)))?;
        shared.setup.control().advance(chunk.input_bytes());
        self.emitter.feed.end_task(turn, || {
            report(&mut self.rejects)?;
            shared.rejects.lock().unwrap().end_chunk(&place, lines);
            Ok(())
        })
    }

    fn batch(&mut self, batch: Batch<'_>, turn: &Turn<'_>) -> Result<()> {
        let evaluated = self.evaluator.run(batch);
        self.rejects.extend(evaluated.faults.iter().map(|fault| Reject::new(fault, &batch)));
        let known = &self.program.wanted().known;
        if !known.is_empty() {
            let fault = unknown_column(known, batch, evaluated.good_rows());
            self.rejects.extend(fault.map(|fault| Reject::new(&fault, &batch)));
        }
        self.intake.records += (evaluated.rows - evaluated.faults.len() - evaluated.filtered) as u64;
        self.intake.filtered += evaluated.filtered as u64;
        self.intake.cells_left_out += evaluated.cells_left_out() as u64;
        self.emitter.emit(&evaluated, turn)
    }
}
