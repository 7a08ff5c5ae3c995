//! The consumer that compares all of a job's keys with those of an old dump.

use super::changes::Changes;
use super::comparer::Comparer;
use super::describe;
use super::scope::Scope;
use crate::base::error::Result;
use crate::base::units::Moment;
use crate::base::workers::Turn;
use crate::data::consumer::Consumer;
use crate::data::key::Key;
use crate::job::resources::Resources;
use serde::Serialize;
use std::collections::BTreeMap;

/// What became of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum KeyChange {
    /// Only the new data has it.
    Added,
    /// Its value or expiry differs.
    Changed,
    /// Only the old data has it.
    Removed,
}

/// What is known of the keys so far.
#[derive(Default)]
pub struct Findings {
    pub changes: Changes,
    /// For each [`KeyChange`], the first keys by name and database, each with a description.
    pub examples: [BTreeMap<(Vec<u8>, u32), String>; 3],
}

pub struct Tallier<'a> {
    pub resources: &'a Resources,
    pub scope: Scope<'a>,
    /// How many to keep of each kind.
    pub examples: usize,
    /// Old keys that have expired by then do not count as removed.
    pub absent_at: Option<Moment>,
}

impl Tallier<'_> {
    /// Joins what the threads have found.
    pub fn total(&self, states: Vec<(Comparer, Findings)>) -> Findings {
        let mut total = Findings::default();
        for (_, findings) in states {
            total.changes.merge(&findings.changes);
            for (all, more) in total.examples.iter_mut().zip(findings.examples) {
                all.extend(more);
                *all = std::mem::take(all).into_iter().take(self.examples).collect();
            }
        }
        total
    }

    /// Keys come in the order of their hashes, so few of them ever displace an example and need describing.
    fn offer(
        &self,
        findings: &mut Findings,
        change: KeyChange,
        key: &Key<'_>,
        describe: impl FnOnce() -> Result<String>,
    ) -> Result<()> {
        let examples = &mut findings.examples[change as usize];
        if examples.len() == self.examples {
            match examples.last_entry() {
                Some(last) if (key.name, key.db) < (&last.key().0[..], last.key().1) => last.remove(),
                _ => return Ok(()),
            };
        }
        examples.insert((key.name.to_vec(), key.db), describe()?);
        Ok(())
    }
}

impl Consumer for Tallier<'_> {
    type State = (Comparer, Findings);

    const ORDERED: bool = false;

    fn state(&self) -> Self::State {
        (Comparer::new(self.resources), Findings::default())
    }

    fn take(&self, (_, findings): &mut Self::State, key: &Key<'_>, _: &Turn<'_>) -> Result<()> {
        findings.changes.count_added(key);
        self.offer(findings, KeyChange::Added, key, || Ok(describe::key(key)))
    }

    fn take_with_old(
        &self,
        (comparer, findings): &mut Self::State,
        old: &Key<'_>,
        new: Option<&Key<'_>>,
        _: &Turn<'_>,
    ) -> Result<()> {
        if old.expiry.zip(self.absent_at).is_some_and(|(expiry, moment)| expiry.is_over(moment)) {
            return Ok(());
        }
        let Some(new) = new else {
            self.scope.check_removal(old)?;
            findings.changes.count_removed(old);
            return self.offer(findings, KeyChange::Removed, old, || Ok(describe::key(old)));
        };
        let comparison = comparer.compare(old, new)?;
        findings.changes.count(&comparison);
        if comparison.is_same() {
            Ok(())
        } else {
            self.offer(findings, KeyChange::Changed, new, || comparison.describe())
        }
    }
}
