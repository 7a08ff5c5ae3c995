//! Looking at the id of every record on its way to the estimator.

use super::names::Names;
use super::pattern::Pattern;
use super::question::{Question, Variable};
use super::spool::Spool;
use crate::base::copy::{Buffer, same};
use crate::base::error::Result;
use crate::data::batch::Batch;
use crate::data::bottom_k::BottomK;
use crate::data::column::Column;
use crate::forecast::Observer;
use crate::forecast::records::pack_row;
use crate::layout::{Evaluator, Node, Program};
use crate::pipeline::Setup;
use std::sync::{Arc, Mutex};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The most memory that the samples of all layouts take together.
pub const SAMPLE_BYTES: usize = 3 << 20;
const SAMPLE_RECORDS: usize = 16_384;

/// What was found for one question.
pub struct Ids {
    /// One for each variable; none if there were no records.
    pub patterns: Vec<Pattern>,
    /// The fewest and the most bytes in each of the question's value columns.
    pub value_widths: Vec<(usize, usize)>,
    /// The columns of one record for each id, ranked by the id's hash.
    pub sample: BottomK,
    /// The columns of `{*}`.
    pub names: Names,
}

pub struct IdSurvey {
    program: Program,
    /// For each question, its variables and what they have been so far.
    questions: Vec<(Vec<Node>, Mutex<Ids>)>,
    /// For each question, the columns of its value.
    values: Vec<Vec<Node>>,
    /// Columns are cut to this even length in a sample, lest they crowd out the other records. Such a
    /// value is far too long for a compact encoding either way.
    longest_column: usize,
    spool: Option<Arc<Spool>>,
}

impl IdSurvey {
    pub fn new(setup: &Setup, questions: &[(usize, Question)], spool: Option<Arc<Spool>>) -> Result<Self> {
        // The job's own layouts say which records are bad. Unless some may be, the first one ends the job.
        let mut program = Program::reading(setup.source().program.wanted(), &[], &setup.source().conditions, None);
        if setup.checks.max_errors > 0 {
            program = Program::reading(
                setup.source().program.wanted(),
                &setup.source().layouts,
                &setup.source().conditions,
                setup.source().shard_by.as_ref(),
            );
        }
        let bytes = SAMPLE_BYTES / questions.len().max(1);
        let mut probe = |column: &Variable| program.add_probe(&column.template());
        let values =
            questions.iter().map(|(_, question)| question.value_columns().iter().map(&mut probe).collect()).collect();
        let mut add = |variable: &Variable| program.add_key(&variable.template());
        let ids = || {
            Mutex::new(Ids {
                patterns: Vec::new(),
                value_widths: Vec::new(),
                sample: BottomK::new(SAMPLE_RECORDS, bytes),
                names: Names::default(),
            })
        };
        let questions =
            questions.iter().map(|(_, question)| (question.variables.iter().map(&mut add).collect(), ids())).collect();
        Ok(Self { program, questions, values, longest_column: bytes / 128 * 2, spool })
    }

    /// One for each question.
    pub fn finish(self) -> Vec<Ids> {
        self.questions.into_iter().map(|(_, ids)| ids.into_inner().unwrap()).collect()
    }

    /// Takes in the `good` rows of a batch, of which there is at least one.
    fn note<'a>(
        &self,
        ids: &Mutex<Ids>,
        variables: impl Iterator<Item = Column<'a>>,
        batch: Batch<'_>,
        good: &[usize],
    ) {
        let (mut hashes, mut patterns, mut scratch) = (vec![0; good.len()], Vec::new(), Buffer::default());
        for column in variables {
            let mut values: Vec<&[u8]> = good.iter().map(|&row| column.get(row)).collect();
            hashes.iter_mut().zip(&values).for_each(|(hash, value)| *hash = xxh3_64_with_seed(value, *hash));
            values.dedup_by(|a, b| same(a, b));
            let mut pattern = Pattern::like(values[0]);
            pattern.add(&values, &mut scratch);
            patterns.push(pattern);
        }
        let names = self.program.wanted().all.then(|| Names::of(batch, good));
        let ids = &mut *ids.lock().unwrap();
        ids.names.merge(names.unwrap_or_default());
        if ids.patterns.is_empty() {
            ids.patterns = patterns;
        } else {
            ids.patterns.iter_mut().zip(&patterns).for_each(|(all, new)| all.merge(new));
        }
        for (hash, &row) in hashes.into_iter().zip(good) {
            if ids.sample.takes(hash) {
                ids.sample.offer(hash, &pack_row(batch, row, true, self.longest_column));
            }
        }
    }
}

fn note_widths<'a>(ids: &Mutex<Ids>, columns: impl Iterator<Item = Column<'a>>, good: &[usize]) {
    const NONE: (usize, usize) = (usize::MAX, 0);
    let widen = |(least, most): (usize, usize), other: (usize, usize)| (least.min(other.0), most.max(other.1));
    let range = |column: Column<'_>| good.iter().map(|&row| column.get(row).len()).map(|n| (n, n)).fold(NONE, widen);
    let found: Vec<_> = columns.map(range).collect();
    let widths = &mut ids.lock().unwrap().value_widths;
    widths.resize(found.len(), NONE);
    widths.iter_mut().zip(found).for_each(|(all, new)| *all = widen(*all, new));
}

impl Observer for IdSurvey {
    fn see(&self, chunk: u64, batch: Batch<'_>) -> Result<()> {
        let mut evaluator = Evaluator::new(&self.program);
        let evaluated = evaluator.run(batch);
        let good: Vec<usize> = evaluated.good_rows().collect();
        for ((variables, ids), values) in self.questions.iter().zip(&self.values).filter(|_| !good.is_empty()) {
            note_widths(ids, values.iter().map(|&node| evaluated.column(node)), &good);
            self.note(ids, variables.iter().map(|&node| evaluated.column(node)), batch, &good);
        }
        // Filtered records count towards --project.
        let kept = || (0..evaluated.rows).filter(|&row| !evaluated.is_bad(row)).collect::<Vec<_>>();
        self.spool.as_ref().map_or(Ok(()), |spool| spool.add(chunk, batch, &kept()))
    }
}
