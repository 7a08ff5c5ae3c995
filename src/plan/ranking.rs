//! From the choices for each layout to candidates for the whole job.

use super::choices::{Choices, Conditional, RATES_TO_MENTION, is_worth};
use super::price::heaviest;
use super::result::{Candidate, DeployedLayout, Footprint, LargestKey, Withheld};
use super::search::Draft;
use crate::forecast::{Granularity, Servers};
use crate::job::Job;
use crate::report::Report;
use crate::shard::Sharding;
use crate::target::Target;
use std::collections::BTreeMap;

/// The most alternatives that are listed for each layout.
const LISTED: usize = 5;

/// One draft for each of a job's [`Choices`].
pub type Selection<'a> = Vec<&'a Draft>;

/// A line of the plan's table.
pub struct Row<'a> {
    pub selection: Selection<'a>,
    pub condition: Option<&'a Conditional>,
    pub candidate: Candidate,
}

pub struct Ranking<'a> {
    pub job: &'a Job,
    pub servers: &'a Servers<'a>,
    /// The estimate of the job as given.
    pub given: &'a Report,
    pub choices: &'a [Choices],
}

pub fn used_bytes(report: &Report) -> BTreeMap<Target, u64> {
    report.memory.iter().map(|(target, memory)| (*target, memory.usage.used_bytes)).collect()
}

impl<'a> Ranking<'a> {
    pub fn as_given(&self) -> Selection<'a> {
        self.choices.iter().map(|choices| &choices.given).collect()
    }

    pub fn best(&self) -> Selection<'a> {
        self.choices.iter().map(Choices::best).collect()
    }

    fn best_but(&self, at: usize, draft: &'a Draft) -> Selection<'a> {
        let mut selection = self.best();
        selection[at] = draft;
        selection
    }

    /// The best for every layout, and then those that differ from it in one, smallest first. None is
    /// the job as given.
    pub fn selections(&self) -> Vec<Selection<'a>> {
        let mut others = Vec::new();
        for (at, choices) in self.choices.iter().enumerate() {
            let is_smaller = |draft: &&Draft| is_worth(draft.price.bytes(), choices.given.price.bytes());
            let smaller = choices.others.iter().filter(|draft| is_smaller(draft) || choices.is_outgrown());
            // Keeping the user's keys has merits of its own, however many layouts are smaller.
            let listed = smaller.enumerate().filter(|(rank, draft)| *rank < LISTED || draft.keeps_keys);
            let listed = listed.filter(|(_, draft)| draft.layout != choices.best().layout);
            others.extend(listed.map(|(_, draft)| self.best_but(at, draft)));
        }
        others.sort_by_cached_key(|selection| self.bytes(selection));
        [self.best()].into_iter().filter(|best| !self.is_given(best)).chain(others).collect()
    }

    pub fn conditional(&self) -> Vec<Row<'a>> {
        let offers = (0..).zip(self.choices).flat_map(|(at, all)| all.conditional.iter().map(move |one| (at, one)));
        offers.map(|(at, offer)| self.row(self.best_but(at, &offer.draft), Some(offer), None)).collect()
    }

    /// What `--false-positives` would save against the `recommended` selection, for each rate that saves more.
    pub fn withheld(&self, recommended: &Selection<'a>) -> Vec<Withheld> {
        let (mut offers, mut to_beat) = (Vec::new(), self.bytes(recommended));
        for rate in RATES_TO_MENTION {
            let allowed = |(choices, exact): (&'a Choices, &&'a Draft)| {
                choices.withheld.iter().find(|draft| draft.false_positive_rate() <= rate).unwrap_or(exact)
            };
            let selection = self.choices.iter().zip(recommended).map(allowed).collect();
            let (_, memory) = self.candidate(&selection, None).heaviest();
            if is_worth(memory.used_bytes, to_beat) {
                offers.push(Withheld { false_positives: rate, memory });
                to_beat = memory.used_bytes;
            }
        }
        offers
    }

    /// One for each layout that `plan` wrote.
    pub fn deployed(&self, recommended: &Selection<'_>) -> Vec<DeployedLayout> {
        let deployed = self.choices.iter().zip(recommended).filter(|(choices, _)| choices.is_deployed);
        let verdict = |(choices, draft): (&Choices, &&Draft)| DeployedLayout {
            layout: self.job.layouts[choices.index].clone(),
            keep: draft.layout == choices.given.layout,
            overflow_records: self.overflow_records([&choices.given]),
            largest_id: choices.given.largest_id,
            outgrown: choices.is_outgrown(),
        };
        deployed.map(verdict).collect()
    }

    /// Whether it keeps just those deployed layouts that should stay.
    pub fn may_recommend(&self, selection: &Selection<'_>) -> bool {
        let agrees = |(choices, draft): (&Choices, &&Draft)| {
            (draft.layout == choices.given.layout) == (choices.best().layout == choices.given.layout)
        };
        self.choices.iter().zip(selection).filter(|(choices, _)| choices.is_deployed).all(agrees)
    }

    /// The drafts that differ from the job as given, each with the index of the layout that it replaces.
    fn changed<'s>(&'s self, selection: &'s Selection<'_>) -> impl Iterator<Item = (usize, &'s Draft)> {
        let changed = selection.iter().zip(self.choices).filter(|(draft, all)| draft.layout != all.given.layout);
        changed.map(|(draft, all)| (all.index, *draft))
    }

    fn is_given(&self, selection: &Selection<'_>) -> bool {
        self.changed(selection).next().is_none()
    }

    pub fn layouts(&self, selection: &Selection<'_>) -> Vec<String> {
        let mut layouts = self.job.layouts.clone();
        self.changed(selection).for_each(|(index, draft)| layouts[index] = draft.layout.to_string());
        layouts
    }

    /// The job's known columns, and those that `{*}` stood for where the selection replaces it.
    pub fn known_columns(&self, selection: &Selection<'_>) -> Vec<String> {
        let changed = selection.iter().zip(self.choices).filter(|(draft, all)| draft.layout != all.given.layout);
        let mut known = self.job.known_column.clone();
        for name in changed.flat_map(|(_, all)| &all.known_columns) {
            if !known.contains(name) {
                known.push(name.clone());
            }
        }
        known
    }

    /// The expected memory on the target that needs the most.
    pub fn bytes(&self, selection: &Selection<'_>) -> u64 {
        heaviest(&self.expected(selection)).1
    }

    /// On each target that every draft was priced for, with the layouts that have no choices.
    fn expected(&self, selection: &Selection<'_>) -> BTreeMap<Target, u64> {
        let sum =
            |selection: &Selection<'_>, target| selection.iter().map(|draft| draft.price.used_bytes.get(&target)).sum();
        let total = |(target, given): (Target, u64)| {
            let (planned, was): (Option<u64>, Option<u64>) = (sum(selection, target), sum(&self.as_given(), target));
            let rest = if self.choices.len() < self.servers.setup.source().layouts.len() {
                given.saturating_sub(was?)
            } else {
                0
            };
            Some((target, planned? + rest))
        };
        used_bytes(self.given).into_iter().filter_map(total).collect()
    }

    /// The budget, if the job leaves the number of shards to the plan.
    pub fn open_budget(&self) -> Option<u64> {
        self.job.budget.filter(|_| self.servers.setup.deployment.sharding == Sharding::Single).map(|budget| budget.0)
    }

    /// The fewest cluster masters among which the selection is expected to fit that budget, if it takes several.
    pub fn shards_for(&self, selection: &Selection<'_>) -> Option<usize> {
        let prices = || selection.iter().map(|draft| &draft.price);
        let rest = self.bytes(selection).saturating_sub(prices().map(|price| price.bytes()).sum());
        let keys = if selection.is_empty() { self.given.keys as f64 } else { prices().map(|price| price.keys).sum() };
        let needed =
            Granularity::of_equal(keys.max(1.0)).shards_needed(self.servers, self.open_budget()?, |shards, share| {
                share * (rest + prices().map(|price| price.bytes_in(self.servers, shards)).sum::<u64>()) as f64
            });
        needed.filter(|&shards| shards > 1)
    }

    /// `report` is the selection's own estimate, if it has one.
    pub fn row(
        &self,
        selection: Selection<'a>,
        condition: Option<&'a Conditional>,
        report: Option<&Report>,
    ) -> Row<'a> {
        let mut candidate = self.candidate(&selection, report);
        if let Some(condition) = condition {
            (candidate.config_lines, candidate.oldest_target) =
                (condition.config_lines.clone(), condition.oldest_target);
        }
        Row { selection, condition, candidate }
    }

    /// The records at which the first of `drafts` overflows.
    fn overflow_records<'d>(&self, drafts: impl IntoIterator<Item = &'d Draft>) -> Option<u64> {
        let headroom = drafts.into_iter().filter_map(|draft| draft.headroom).reduce(f64::min);
        headroom.map(|factor| super::search::round((factor * self.given.priced_records() as f64) as u64))
    }

    fn candidate(&self, selection: &Selection<'_>, report: Option<&Report>) -> Candidate {
        let (job, given) = (self.job, self.is_given(selection));
        let records = self.given.priced_records();
        let report = report.filter(|report| !report.memory.is_empty());
        let used = report.map_or_else(|| self.expected(selection), used_bytes);
        let (target, bytes) = heaviest(&used);
        let was = used_bytes(self.given).into_iter().filter(|(target, _)| used.contains_key(target)).collect();
        let footprint = |target: Target, used_bytes: u64| {
            let range_bytes = report.and_then(|report| report.memory[&target].usage.range_bytes);
            let counted = self.given.used_of(records).max(1.0) * f64::from(self.servers.copies);
            Footprint { used_bytes, range_bytes, bytes_per_record: used_bytes as f64 / counted }
        };

        let expected = selection.iter().map(|draft| draft.price.largest_key);
        let measured = report
            .filter(|_| job.project.is_none() || selection.is_empty())
            .and_then(|report| report.largest_keys.first());
        let measured = measured.map(|key| LargestKey { entries: key.entries, bytes: key.bytes[&target] });
        let (ideas, losses): (Vec<_>, Vec<_>) =
            self.changed(selection).map(|(_, draft)| (&draft.idea[..], &draft.gives_up[..])).unzip();
        let mut gives_up = losses.concat();
        let mut said = std::collections::HashSet::new();
        gives_up.retain(|loss| said.insert(loss.clone()));
        Candidate {
            layout: self.layouts(selection),
            idea: if given { "your layout".into() } else { ideas.join("; ") },
            given,
            exact: report.is_some(),
            saving: if bytes == 0 { 0.0 } else { 1.0 - bytes as f64 / heaviest(&was).1 as f64 },
            memory: used.into_iter().map(|(target, bytes)| (target, footprint(target, bytes))).collect(),
            largest_key: measured.or(expected.max_by_key(|key| key.bytes)).unwrap_or_default(),
            read_cost: selection.iter().map(|draft| draft.price.read_cost).max_by(|a, b| a.miss.total_cmp(&b.miss)),
            overflow_records: self.overflow_records(selection.iter().copied()),
            largest_id: selection.iter().filter_map(|draft| draft.largest_id).min(),
            false_positive_rate: selection.iter().map(|draft| draft.false_positive_rate()).fold(0.0, f64::max),
            searched_by_client: selection.iter().any(|draft| draft.is_appended()),
            gives_up,
            config_lines: Vec::new(),
            oldest_target: None,
        }
    }
}
