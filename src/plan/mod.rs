//! Finding a smaller layout for the same data.
//!
//! Each layout is read as a `question`. While the job as given is estimated, a `survey` notes the
//! `pattern` of every id and keeps a sample. The `search` tunes each `recipe` on that sample and gives
//! it a `price`. The best of the `ranking` then goes through the estimator, on every record. A layout
//! that is `deployed` already is first read back into the question that it answers.

mod choices;
mod deployed;
mod describe;
mod filling;
mod fingerprint;
mod handover;
mod join;
mod judge;
mod names;
mod pattern;
mod price;
mod question;
mod ranking;
mod read_cost;
mod recipe;
mod result;
mod rows;
mod search;
mod sizes;
mod spelling;
mod spool;
mod survey;
mod text;
mod trial;

pub use read_cost::ReadCost;
pub use result::{Candidate, DeployedLayout, Footprint, LargestKey, Plan, Withheld};

use crate::base::control::Control;
use crate::base::error::{Error, ErrorKind, Result};
use crate::forecast::{Servers, observe};
use crate::job::{Job, Output, Stated};
use crate::measure::measure;
use crate::pipeline::Setup;
use crate::publish::Destination;
use crate::report::{ChartedCandidate, Page, Report};
use choices::Choices;
use deployed::Deployed;
use judge::{Judge, Judged, shards_needed, with_room_for_samples};
use question::Question;
use ranking::{Ranking, Row};
use spool::Spool;
use std::path::Path;
use std::sync::Arc;
use survey::IdSurvey;

/// Ranks layouts that answer the same questions as the job's, and writes the recommended job, or the one
/// that the job [picks](Job::pick), to `job_file` if that is given.
///
/// The input is read twice as a rule. A pipe is read once, and copied to the temporary folder.
pub fn plan(job: &Job, job_file: Option<&Path>, control: &Control) -> Result<Plan> {
    job.refuse_sources("plan compares layouts for one input", "plan each source as a job of its own")?;
    let picked = job.pick.unwrap_or(1);
    if picked == 0 {
        return Err(Error::job("--pick 0 names no row").with_hint("rows count from 1, the recommendation"));
    }
    let setup = with_room_for_samples(job, Output::of(job)?, &[], control)?;
    if setup.dumps.is_some() {
        return Err(Error::job("plan compares layouts, and the keys of a dump that are taken whole have none")
            .with_hint("read the dump as rows, as in --match 'user:*' -l 'SET {key} {value}', and leave --base out"));
    }
    let page = Page::new(&setup.output)?;
    let job_file = job_file.map(|path| job_destination(path, &setup.output)).transpose()?;
    let spool = Spool::for_input_of(&setup)?;
    let servers = Servers::new(&setup);
    let (given, choices, mut notes) =
        explore(job, &servers, spool.clone()).map_err(|error| hint_afresh(error, &setup))?;

    let ranking = Ranking { job, servers: &servers, given: &given, choices: &choices };
    let judge = Judge { ranking: &ranking, spool };
    let (mut rows, mut winner) = table(&judge)?;
    let (deployed, withheld) = (ranking.deployed(&winner.selection), ranking.withheld(&winner.selection));
    if picked > 1 {
        winner = pick(&judge, &mut rows, picked)?;
    }
    let mut config_lines = rows[picked - 1].candidate.config_lines.clone();
    if winner.job.layouts == job.layouts {
        config_lines.clone_from(&job.needed_config);
    }
    let first_conditional = rows.partition_point(|row| row.condition.is_none());
    let mut candidates: Vec<_> = rows.into_iter().map(|row| row.candidate).collect();
    let conditional = candidates.split_off(first_conditional);
    let memory = ranking.row(ranking.as_given(), None, Some(&given)).candidate.memory;

    notes.extend(winner.notes);
    let build = Job { known_column: ranking.known_columns(&winner.selection), ..handover::build_job(&winner.job) };
    let has_fingerprints = winner.selection.iter().any(|draft| draft.fingerprint.is_some());
    let has_buckets =
        winner.selection.iter().any(|draft| !draft.keeps_keys) || setup.layouts().any(|layout| layout.has_buckets());
    page.publish(&winner.report, &(0..).zip(&candidates).map(charted).collect::<Vec<_>>())?;
    job_file.iter().try_for_each(|destination| handover::write_job(&build, has_buckets, &config_lines, destination))?;
    Ok(Plan {
        records: given.records,
        rejected: given.rejected,
        filtered: given.filtered,
        cells_left_out: given.cells_left_out,
        duplicates: given.duplicates,
        expired: given.expired,
        keys: given.keys,
        input_notes: given.input_notes.clone(),
        planned_records: given.priced_records(),
        copies: given.copies,
        memory,
        candidates,
        conditional,
        picked,
        deployed,
        withheld,
        shard_count: job.budget.and_then(|budget| shards_needed(&servers, &winner.report, budget.0)),
        notes,
        command: Stated::of(&build).command_line("build", |name| {
            (has_fingerprints || name != "false-positives")
                && (setup.has_dump() || !["match", "exclude"].contains(&name))
        }),
        job: build,
        passed_checks: winner.report.passed_checks,
        failed_checks: winner.report.failed_checks,
    })
}

/// Adds what to do if a deployed layout has refused a record, since it cannot be planned from then.
fn hint_afresh(error: Error, setup: &Setup) -> Error {
    let is_deployed = setup.layouts().any(|layout| Deployed::recognise(layout).is_some());
    if !is_deployed || error.kind() != ErrorKind::Data || error.location().is_none() {
        return error;
    }
    error.and_hint(
        "if the data has outgrown the deployed layout, plan afresh: add -l with the layout that you first planned \
         from, under another key prefix so that the new keys do not meet the old",
    )
}

/// The plan's table, of which the first row is the recommendation and the conditional ones come last.
fn table<'a>(judge: &Judge<'a>) -> Result<(Vec<Row<'a>>, Judged<'a>)> {
    let (ranking, mut rows) = (judge.ranking, Vec::new());
    let winner = judge.winner(&mut rows)?;
    let best = ranking.row(winner.selection.clone(), None, Some(&winner.report));
    rows.push(ranking.row(ranking.as_given(), None, Some(ranking.given)));
    rows.retain(|other| other.candidate.layout != best.candidate.layout);
    rows.sort_by_key(|row| row.candidate.heaviest().1.used_bytes);
    rows.insert(0, best);
    rows.extend(ranking.conditional());
    Ok((rows, winner))
}

/// Puts row `number` through the estimator, and gives it those figures.
fn pick<'a>(judge: &Judge<'a>, rows: &mut [Row<'a>], number: usize) -> Result<Judged<'a>> {
    let count = rows.len();
    let row = rows.get_mut(number - 1).ok_or_else(|| {
        Error::job(format!("--pick {number} names no row: the plan has {count}"))
            .with_hint("plan without it to see the rows")
    })?;
    let judged = judge.judge(row.selection.clone(), row.condition)?;
    *row = judge.ranking.row(judged.selection.clone(), row.condition, Some(&judged.report));
    Ok(judged)
}

fn job_destination(path: &Path, output: &Output) -> Result<Destination> {
    let absolute = |path: &Path| std::path::absolute(path).ok();
    if [&output.html, &output.markdown, &output.rejects, &output.path]
        .into_iter()
        .flatten()
        .any(|other| absolute(other) == absolute(path))
    {
        return Err(Error::job(format!("--write-job {} is also another output of this job", path.display()))
            .with_hint("choose another name for the job file"));
    }
    Destination::file(path, &output.overwrite)
}

/// Estimates the job as given, and finds the choices for its layouts. Also returns notes for the user.
fn explore(job: &Job, servers: &Servers<'_>, spool: Option<Arc<Spool>>) -> Result<(Report, Vec<Choices>, Vec<String>)> {
    let (setup, mut questions, mut notes) = (servers.setup, Vec::new(), Vec::new());
    for (index, question) in rows::questions(&setup.source().layouts).into_iter().enumerate() {
        let which = if setup.source().layouts.len() > 1 {
            format!("The job's layout number {}", index + 1)
        } else {
            "Your layout".into()
        };
        match question {
            Ok(question) => questions.push((index, question)),
            Err(reason) => notes.push(format!("{which} stays as it is, because {reason}.")),
        }
    }
    let survey = IdSurvey::new(setup, &questions, spool)?;
    let (given, survey) = observe(&mut *setup.open()?, survey, |source| Ok(measure(setup, source)?.1))?;
    if given.memory.is_empty() {
        return Err(
            Error::data(given.failed_checks.join("\n")).with_hint("plan with a larger sample, or without --project")
        );
    }
    notes.extend(rows::too_long(&setup.source().layouts, &given));
    let findings = survey.finish();
    let choose = |servers: &Servers<'_>| {
        let find = |((index, question), found): (&(usize, Question), _)| {
            rows::choices(servers, &given, *index, question, found).transpose()
        };
        questions.iter().zip(&findings).filter_map(find).collect::<Result<Vec<_>>>()
    };
    let mut choices = choose(servers)?;
    // A key costs more in a cluster, which may change what is best.
    let ranking = Ranking { job, servers, given: &given, choices: &choices };
    if let Some(shards) = ranking.shards_for(&ranking.best()) {
        choices = choose(&servers.as_cluster(shards))?;
    }
    notes.extend(choices.iter().filter_map(|choices| choices.note.clone()));
    Ok((given, choices, notes))
}

fn charted((rank, candidate): (usize, &Candidate)) -> ChartedCandidate {
    let false_positives = format!("false positives {:.1e}", candidate.false_positive_rate);
    let labels = [
        (rank == 0, "recommended"),
        (candidate.given, "as given"),
        (candidate.false_positive_rate > 0.0, &false_positives),
    ];
    ChartedCandidate {
        layouts: candidate.layout.clone(),
        used_bytes: candidate.heaviest().1.used_bytes,
        read_cost: candidate.read_cost.map_or(1.0, |cost| cost.hit),
        label: labels.iter().filter(|(applies, _)| *applies).map(|(_, label)| *label).collect::<Vec<_>>().join(", "),
    }
}
