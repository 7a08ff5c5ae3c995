//! What could be done with each layout of a job, on its servers as they are and with changes to them.

use super::pattern::Pattern;
use super::price::Lengths;
use super::question::{Answer, Question, Variable};
use super::search::{Draft, Search};
use super::survey::Ids;
use super::trial::Trial;
use crate::base::error::Result;
use crate::forecast::Servers;
use crate::forecast::records::unpack;
use crate::report::Report;
use crate::target::{Limits, Target, Threshold};

/// A change is offered only if it saves at least this share.
pub const WORTH_A_CHANGE: f64 = 0.03;
/// The same for giving up a deployed layout that has not overflowed.
const WORTH_NEW_KEYS: f64 = 0.2;
/// The rates for which a plan without `--false-positives` says what they would save. The last is the highest.
pub const RATES_TO_MENTION: [f64; 2] = [1e-15, 1e-6];
/// Raised thresholds: past these, reads slow down for almost no gain.
const RAISED_ENTRIES: u64 = 1024;
const RAISED_VALUE: u64 = 1024;

pub struct Choices {
    /// Which of the job's layouts this is about.
    pub index: usize,
    pub given: Draft,
    /// Best first.
    pub others: Vec<Draft>,
    pub conditional: Vec<Conditional>,
    /// Layouts with fingerprints, smallest first, if the job does not allow them.
    pub withheld: Vec<Draft>,
    /// Whether `given` is a layout that `plan` wrote.
    pub is_deployed: bool,
    /// The input's columns, if `given` has `{*}` and the others name them.
    pub known_columns: Vec<String>,
    pub note: Option<String>,
}

/// A layout that is smaller still if the servers are not as the job says, or if the application searches it.
pub struct Conditional {
    pub draft: Draft,
    pub config_lines: Vec<String>,
    pub oldest_target: Option<Target>,
}

impl Choices {
    pub fn new(index: usize, given: Draft, others: Vec<Draft>) -> Self {
        let (conditional, withheld, known_columns) = Default::default();
        Self { index, given, others, conditional, withheld, is_deployed: false, known_columns, note: None }
    }

    /// `report` is the estimate of the job as given. `None` if there is nothing to go on.
    pub fn find(
        servers: &Servers<'_>,
        report: &Report,
        index: usize,
        question: &Question,
        found: &Ids,
    ) -> Result<Option<Self>> {
        let setup = servers.setup;
        let records: Vec<_> = found.sample.iter().map(|(_, record)| unpack(record).collect()).collect();
        let shard_by =
            setup.source().shard_by.clone().map(|template| (template, setup.deployment.sharding.shards() as u64));
        let ids = match setup.source().layouts.len() {
            1 if question.deployed.is_none() && question.field.constant().is_some() => report.keys as f64,
            // What is appended again does not count as a duplicate.
            1 if setup.source().layouts[0].packed_entries().is_none() => {
                report.records.saturating_sub(report.duplicates / question.entries()) as f64
            }
            _ => found.sample.distinct().min(report.records as f64),
        };
        let repeats = report.records as f64 / ids;
        let trial = Trial { columns: &setup.source().program.wanted().columns, records: &records, repeats, shard_by };
        let growth = report.priced_records() as f64 / (report.records + report.filtered) as f64;
        let rate = (records.len() as f64 / (ids * growth)).min(1.0);
        let search = Search { question, trial: &trial, rate, growth };

        let Some((mut given, (subject, pattern))) = search.given(servers).zip(search.subject(&found.patterns)) else {
            return Ok(None);
        };
        let mut others = search.drafts(subject, pattern, servers)?;
        let exact_bytes = others.iter().chain([&given]).map(|draft| draft.price.bytes()).min().unwrap_or(0);
        let is_smaller = |draft: &Draft| is_worth(draft.price.bytes(), exact_bytes);
        // Against a layout of its own sort, another number of buckets is on offer whatever it saves.
        let mut appended = search.appended(subject, pattern, &found.value_widths, servers);
        if let Some(draft) = appended.take_if(|_| given.is_appended()) {
            others.insert(others.partition_point(|other| other.price.bytes() < draft.price.bytes()), draft);
        }
        let allowed = setup.checks.false_positives;
        let mut fingerprints = search.fingerprints(subject, pattern, allowed.unwrap_or(RATES_TO_MENTION[1]), servers);
        let no_fingerprints = allowed.and_then(|_| why_no_fingerprints(question, &fingerprints, is_smaller));
        fingerprints.retain(|draft| given.fingerprint.is_some() || is_smaller(draft));
        let withheld = if allowed.is_some() { Vec::new() } else { std::mem::take(&mut fingerprints) };
        for draft in fingerprints {
            others.insert(others.partition_point(|other| other.price.bytes() < draft.price.bytes()), draft);
        }
        others.retain(|other| other.layout != given.layout);
        for draft in others.iter_mut().chain(&mut appended).chain([&mut given]) {
            search.limit_by_ids(draft, subject, pattern);
        }

        let mut conditional = Vec::new();
        let mut offer = |changed: Servers<'_>, oldest_target: Option<Target>| -> Result<()> {
            let on_these = |draft: &Draft| changed.targets.iter().map(|target| draft.price.used_bytes[target]).max();
            let to_beat = others.iter().take(1).chain([&given]).filter_map(on_these).min().unwrap_or(0);
            let best = search.drafts(subject, pattern, &changed)?.into_iter().next();
            if let Some(draft) = best.filter(|draft| is_worth(draft.price.bytes(), to_beat)) {
                let limits = &setup.deployment.server.config.limits;
                let longest = Lengths::of(&draft.layout, &trial, usize::MAX, limits).unwrap_or(draft.lengths).longest();
                // The records outside the sample may be a little longer still.
                let spare = if rate < 1.0 && longest > limits.hash.value { longest / 8 } else { 0 };
                let config_lines = config_lines(&draft, longest + spare, limits, changed.targets[0]);
                if oldest_target.is_some() || !config_lines.is_empty() {
                    conditional.push(Conditional { draft, config_lines, oldest_target });
                }
            }
            Ok(())
        };
        if setup.deployment.server.target.is_none() {
            let targets = Target::all().filter(|target| target.has_compact_sets()).collect();
            offer(Servers { targets, ..servers.clone() }, Some(Target::FIRST_WITH_COMPACT_SETS))?;
        }
        let mut raised = servers.clone();
        raise(&mut raised.config.limits);
        offer(raised, None)?;
        let searched = |draft| Conditional { draft, config_lines: Vec::new(), oldest_target: None };
        conditional.extend(appended.filter(is_smaller).map(searched));

        let has_both_cases =
            pattern.number().is_none() && pattern.hex().or(pattern.uuid()).is_some_and(|hex| hex.has_both_cases());
        let note = has_both_cases.then(|| {
            let name = subject.column.to_string();
            format!("Column {} is hex in both letter cases, so it stays text.", name.escape_debug())
                + " If case does not matter, add |lower to it and plan again."
        });
        let note = nearly_all_hex(&trial, subject, pattern).filter(|_| question.deployed.is_none()).or(note);
        let note = no_fingerprints.filter(|_| given.fingerprint.is_none()).map(String::from).or(note);
        let is_deployed = question.deployed.is_some();
        Ok(Some(Self { conditional, withheld, is_deployed, note, ..Self::new(index, given, others) }))
    }

    /// The best of the others, if it is worth changing to.
    pub fn best(&self) -> &Draft {
        let (width, was) =
            (|draft: &Draft| draft.fingerprint.map_or(usize::MAX, |it| it.bytes), self.given.price.bytes());
        let is_better = |best: &&Draft| match (self.is_deployed, best.price.bytes()) {
            (false, bytes) => is_worth(bytes, was),
            // Its spare buckets may be meant for growth, so only shorter fingerprints than it has are a reason.
            (true, bytes) => {
                self.is_outgrown()
                    || width(best) < width(&self.given) && (bytes as f64) < was as f64 * (1.0 - WORTH_NEW_KEYS)
            }
        };
        self.others.first().filter(is_better).unwrap_or(&self.given)
    }

    /// Whether the layout is deployed, and its buckets have overflowed.
    pub fn is_outgrown(&self) -> bool {
        self.is_deployed && self.given.headroom.is_some_and(|factor| factor < 1.0)
    }
}

/// A note if only a few odd ids keep the others from being stored as bytes of one width.
fn nearly_all_hex(trial: &Trial<'_>, subject: &Variable, pattern: &Pattern) -> Option<String> {
    if pattern.number().is_some() || pattern.hex().and(pattern.width()).is_some() {
        return None;
    }
    let ids = trial.values(&subject.template());
    let mut widths: Vec<_> = ids.iter().filter(|id| id.iter().all(u8::is_ascii_hexdigit)).map(Vec::len).collect();
    widths.sort_unstable();
    let width = widths.get(widths.len() / 2).copied().filter(|&width| width >= 8 && width.is_multiple_of(2))?;
    let alike = widths.iter().filter(|&&other| other == width).count();
    (100 * alike >= 99 * ids.len()).then(|| {
        format!(
            "All but a few ids in column {} are {width} hex digits. If the others are mistakes, add \
             |width:{width}|unhex to it, leave them out with --max-errors N, and plan again.",
            subject.column.to_string().escape_debug()
        )
    })
}

fn why_no_fingerprints(
    question: &Question,
    drafts: &[Draft],
    is_smaller: impl Fn(&Draft) -> bool,
) -> Option<&'static str> {
    match drafts {
        _ if !matches!(question.answer, Answer::Membership) => {
            Some("--false-positives changes nothing for a layout with values: fingerprints only say if an id is there.")
        }
        [] => {
            Some("No fingerprints are offered: 64 bits cannot keep to that rate, or the key has no place for a bucket.")
        }
        _ => (!drafts.iter().any(is_smaller)).then_some("At that rate, fingerprints are no smaller than the ids."),
    }
}

pub fn is_worth(new_bytes: u64, old_bytes: u64) -> bool {
    (new_bytes as f64) < old_bytes as f64 * (1.0 - WORTH_A_CHANGE)
}

fn raise(limits: &mut Limits) {
    for threshold in [&mut limits.hash, &mut limits.set] {
        threshold.entries = threshold.entries.max(RAISED_ENTRIES);
        threshold.value = threshold.value.max(RAISED_VALUE);
    }
    limits.intset_entries = limits.intset_entries.max(RAISED_ENTRIES);
}

/// The settings that `draft` needs above `limits` for entries up to `longest`, under names that `oldest` knows.
fn config_lines(draft: &Draft, longest: u64, limits: &Limits, oldest: Target) -> Vec<String> {
    let needed = Threshold { entries: draft.capacity, value: longest.next_power_of_two().min(RAISED_VALUE) };
    let too_low = draft.lengths.compact().into_iter().flat_map(|compact| compact.too_low(limits, needed, oldest));
    too_low.map(|(name, _, needed)| format!("{name} {needed}")).collect()
}
