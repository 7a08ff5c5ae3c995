//! The checks that let a job pass or fail: `--budget`, `--false-positives`, and `--baseline` with `--max-growth`.

use super::false_positives;
use crate::base::error::{Error, Result};
use crate::base::units::{Count, Percent, Size};
use crate::job::{Checks, HOW_TO_MAKE_BASELINE};
use crate::layout::Layout;
use crate::report::{Change, PrefixChange, Report, VERSION, counted, percent};
use crate::target::{Allocator, Server, Target};
use serde::Deserialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::BufReader;
use std::path::{Path, PathBuf};

pub(super) struct Gate {
    budget: Option<Size>,
    false_positives: Option<f64>,
    growth: Option<(Baseline, Option<Percent>)>,
}

/// The fields of a report, or of a manifest, that a later run compares with.
#[derive(Deserialize)]
struct Baseline {
    version: Option<u32>,
    allocator: Option<Allocator>,
    copies: Option<u32>,
    projection: Option<Projected>,
    /// By name, since a later release may know more targets.
    memory: BTreeMap<String, Used>,
    #[serde(default)]
    prefixes: Vec<BaselinePrefix>,
}

#[derive(Deserialize)]
struct BaselinePrefix {
    prefix: String,
    keys: u64,
    memory: BTreeMap<String, Used>,
}

#[derive(Deserialize)]
struct Projected {
    records: u64,
}

#[derive(Deserialize)]
struct Used {
    used_bytes: u64,
}

impl Gate {
    /// Reads the baseline, so that a bad one stops the job before any work.
    pub fn new(checks: &Checks, server: &Server) -> Result<Self> {
        let read = |(path, limit): &(PathBuf, Option<Percent>)| {
            Baseline::read(path, checks, server).map(|baseline| (baseline, *limit))
        };
        let growth = checks.growth.as_ref().map(read).transpose()?;
        Ok(Self { budget: checks.budget, false_positives: checks.false_positives, growth })
    }

    /// Adds a line for each check to the report. A projection without figures fails, and nothing else is judged.
    pub fn judge<'a>(&self, report: &mut Report, layouts: impl Iterator<Item = &'a Layout>) {
        if report.memory.is_empty() {
            return report.failed_checks.extend(report.projection_note());
        }
        let budget = self.budget.map(|budget| check_budget(report, budget));
        report.baseline = self.growth.as_ref().map(|(baseline, _)| baseline.change(report));
        let growth = report.baseline.as_ref().zip(self.growth.as_ref());
        let growth = growth.and_then(|(change, (_, limit))| Some(check_growth(change, (*limit)?)));
        let of_memory = [budget, growth].into_iter().flatten();
        let mut verdicts: Vec<_> = of_memory.map(|it| it.and_then(|line| check_all_priced(report, line))).collect();
        verdicts.extend(layouts.filter_map(|layout| false_positives::check(report, layout, self.false_positives?)));
        for verdict in verdicts {
            match verdict {
                Ok(line) => report.passed_checks.push(line),
                Err(line) => report.failed_checks.push(line),
            }
        }
    }
}

/// A line that says by how much a check passed or failed.
type CheckResult = std::result::Result<String, String>;

fn check_budget(report: &Report, budget: Size) -> CheckResult {
    let (target, shard, usage) = report.neediest().expect("a target");
    let needed = usage.at_most();
    let facts = format!(
        "{} needs {}{} on {target}, and the budget is {budget}",
        shard.map_or("the data".into(), |shard| format!("shard {shard}")),
        if usage.range_bytes.is_some() { "up to " } else { "" },
        Size(needed),
    );
    let gap = needed.abs_diff(budget.0);
    let by = format!("{} ({})", Size(gap), percent(gap, budget.0));
    if needed <= budget.0 {
        Ok(format!("within budget by {by}: {facts}"))
    } else {
        Err(format!("over budget by {by}: {facts}"))
    }
}

fn check_growth(change: &Change, limit: Percent) -> CheckResult {
    let Change { target, baseline_bytes: before, used_bytes: now, .. } = *change;
    let change = percent(now.abs_diff(before), before);
    let facts = format!("{target} needs {}, and the baseline has {}", Size(now), Size(before));
    if now < before {
        Ok(format!("memory shrank by {change}: {facts}"))
    } else if 100.0 * (now - before) as f64 <= limit.0 * before as f64 {
        Ok(format!("memory grew by {change}, within the limit of {limit}: {facts}"))
    } else {
        Err(format!("memory grew by {change}, over the limit of {limit}: {facts}"))
    }
}

/// A check that `passed` on a figure which leaves keys out has shown nothing.
fn check_all_priced(report: &Report, passed: String) -> CheckResult {
    if report.unpriced.is_empty() {
        return Ok(passed);
    }
    let has = |arrays: bool| report.unpriced.iter().any(|unpriced| (unpriced.kind == "array") == arrays);
    let flags = [(false, "--drop modules"), (true, "--drop arrays")].into_iter().filter(|(arrays, _)| has(*arrays));
    Err(format!(
        "not checked, as the memory of {} is unknown; add {} to judge the rest, which gives: {passed}",
        match report.unpriced.iter().map(|unpriced| unpriced.keys).sum() {
            0 => "what modules saved".into(),
            keys => counted(keys, "key"),
        },
        Vec::from_iter(flags.map(|(_, flag)| flag)).join(" "),
    ))
}

impl Baseline {
    fn read(path: &Path, checks: &Checks, server: &Server) -> Result<Self> {
        let wrong = |what: String| {
            Error::job(format!("the baseline {} {what}", path.display())).with_hint(HOW_TO_MAKE_BASELINE)
        };
        let file = std::fs::File::open(path)
            .map_err(|cause| Error::io("read the baseline", path, cause).with_hint(HOW_TO_MAKE_BASELINE))?;
        let text = encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(file);
        let baseline: Self = serde_json::from_reader(BufReader::new(text))
            .map_err(|cause| wrong(format!("is not a JSON report: {cause}")))?;

        if let Some(version) = baseline.version.filter(|version| *version > VERSION) {
            return Err(wrong(format!("has version {version}, and this release reads up to {VERSION}"))
                .with_hint("upgrade rdbforge"));
        }
        let is_missing = |target: &Target| !baseline.memory.contains_key(target.name());
        // A job for any server also covers the targets that came after its baseline.
        let judged = server.target.or(server.saved_by);
        let known: Vec<_> = Target::all().filter(|target| !is_missing(target)).collect();
        let missing = match judged {
            Some(target) => Some(target).filter(is_missing),
            None => Target::all().find(is_missing).filter(|_| known.len() < 2),
        };
        if let Some(target) = missing {
            let names: Vec<_> = baseline.memory.keys().collect();
            let needs = match (server.target, judged) {
                (Some(_), _) => format!("not {target}"),
                (None, Some(_)) => format!("the dump is judged on its own server, {target}"),
                (None, None) => "this job is for any server".into(),
            };
            let error = wrong(format!("was made for another target: it has {names:?}, but {needs}"));
            return Err(match known[..] {
                [only] if server.target.is_none() => error.with_hint(format!("add --target {only}")),
                _ => error,
            });
        }
        if baseline.allocator.unwrap_or_default() != server.allocator {
            return Err(wrong("was made for another --allocator".into()));
        }
        if baseline.copies.unwrap_or(1) != checks.copies {
            return Err(wrong(format!("was made with --copies {}", baseline.copies.unwrap_or(1))));
        }
        match baseline.projection.as_ref().map(|projection| Count(projection.records)) {
            records if records == checks.project => Ok(baseline),
            Some(records) => Err(wrong(format!("was made with --project {}", records.0))),
            None => Err(wrong("was made without --project".into())),
        }
    }

    /// On the target that has grown the most.
    fn change(&self, report: &Report) -> Change {
        let pairs = report.judged().filter_map(|(target, now)| {
            Some((target, self.memory.get(target.name())?.used_bytes, now.usage.used_bytes))
        });
        let ratio = |&(_, before, now): &(Target, u64, u64)| now as f64 / before.max(1) as f64;
        let (target, baseline_bytes, used_bytes) =
            pairs.max_by(|a, b| ratio(a).total_cmp(&ratio(b))).expect("a target in common");
        let prefixes = if self.prefixes.is_empty() { Vec::new() } else { self.change_by_prefix(report, target) };
        Change { target, baseline_bytes, used_bytes, prefixes }
    }

    fn change_by_prefix(&self, report: &Report, target: Target) -> Vec<PrefixChange> {
        // Keys and bytes, before and now.
        let mut both = BTreeMap::<&str, [(u64, u64); 2]>::new();
        for old in &self.prefixes {
            let bytes = old.memory.get(target.name()).map_or(0, |used| used.used_bytes);
            both.entry(&old.prefix).or_default()[0] = (old.keys, bytes);
        }
        for new in &report.prefixes {
            both.entry(&new.prefix).or_default()[1] = (new.keys, new.memory[&target].used_bytes);
        }
        let change = |(prefix, [(baseline_keys, baseline_bytes), (keys, used_bytes)]): (&str, [_; 2])| PrefixChange {
            prefix: prefix.into(),
            baseline_keys,
            keys,
            baseline_bytes,
            used_bytes,
        };
        let mut changes: Vec<_> = both.into_iter().map(change).collect();
        changes.sort_by_key(|change| Reverse(i128::from(change.used_bytes) - i128::from(change.baseline_bytes)));
        changes
    }
}
