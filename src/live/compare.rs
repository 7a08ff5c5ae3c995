//! Comparing a master's replies with what the job says it should hold.

use super::batch::{Batch, Filling, Item};
use super::contents::{judge_bytes, judge_counter, judge_entry, judge_hyperloglog};
use super::deployment::LiveDeployment;
use super::dispatch::Line;
use super::expiry::{Expiries, Expiry, is_running_out};
use super::fetch::{Fetcher, Found, NO_KEY, Window};
use super::held::Place;
use super::outcome::{DESCRIBED, Difference, Fault};
use super::query::{ExpectedReply, Queries, ReadBack};
use super::router::{Reply, Router};
use crate::base::error::{Result, excerpt};
use crate::base::units::{Count, Duration};
use crate::compare::{Comparer, Comparison, ValueChange};
use crate::data::key::Key;
use crate::data::record::Record;
use crate::data::value::ValueType;
use redis::Value;
use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;

type Finding = (Fault, String);

/// What one line has found so far.
pub struct Comparing<'a> {
    deployment: &'a LiveDeployment<'a>,
    queries: Queries,
    /// The first finding of each key that has further reads to come, by database and name. The last may show that it
    /// has expired meanwhile.
    differing: HashMap<(u32, Vec<u8>), Finding>,
    pub expiries: Expiries,
    pub checked: u64,
    /// Keys of which only the entries could be compared, or not even those.
    pub checked_in_part: u64,
    pub faults: BTreeMap<Fault, u64>,
    pub differences: Vec<Difference>,
}

/// A line that first tries to read each small key whole. One that is not small on the server, or differs, is then
/// read in parts, which also shows how it differs.
pub struct Verifying<'a> {
    pub comparing: Comparing<'a>,
    pub router: Router<'a>,
    fetcher: Fetcher<'a>,
    comparer: Comparer,
}

impl<'a> Verifying<'a> {
    pub fn new(
        router: Router<'a>,
        deployment: &'a LiveDeployment<'a>,
        queries: Queries,
        window: Window,
        min_ttl: Option<Duration>,
    ) -> Self {
        let (differing, faults, differences, checked, checked_in_part) = Default::default();
        let expiries = Expiries::new(min_ttl, deployment.setup.expiry.moment());
        let comparing =
            Comparing { deployment, queries, differing, expiries, checked, checked_in_part, faults, differences };
        let (fetcher, comparer) =
            (Fetcher::new(deployment, queries.clocks, window), Comparer::new(&deployment.setup.resources));
        Self { comparing, router, fetcher, comparer }
    }
}

impl Line for Verifying<'_> {
    type Detail = ReadBack;

    fn take(&mut self, batch: &Batch<ReadBack>) -> Result<()> {
        let Self { comparing, router, fetcher, comparer } = self;
        let (sized, mut in_doubt) = (comparing.read(router, batch)?, Vec::new());
        fetcher.fetch(router, batch, sized, |item, found, read_at| {
            let ExpectedReply::Whole(expiry) = item.detail.expected else { unreachable!("only these are sized") };
            let settled = match found {
                Found::Nothing => Some((NO_KEY, None)),
                Found::Unread => None,
                Found::Key(found, reply) => batch.with_held(item, |expected| {
                    let expected = Key { expiry: None, ..*expected };
                    let verdict = comparer.compare(found, &expected).and_then(judge_whole);
                    verdict.map(|verdict| verdict.map(|finding| (reply, finding)))
                })?,
            };
            match settled {
                Some((reply, finding)) => comparing.end_key(batch.place(item), finding, expiry, reply, read_at),
                None => in_doubt.push(item),
            }
            Ok(())
        })?;
        let (setup, queries) = (&comparing.deployment.setup, comparing.queries);
        Filling::new(setup, 2 * setup.deployment.sharding.shards()).relay(
            batch,
            in_doubt,
            |key, outbox| queries.write_in_parts(key, outbox),
            |batch| comparing.read(router, batch).map(drop),
        )
    }
}

/// `None` if reading the key in parts would say more.
fn judge_whole(comparison: Comparison<'_>) -> Result<Option<Option<Finding>>> {
    Ok(match comparison.value {
        ValueChange::Same => Some(None),
        _ if comparison.new.extras.is_none() => None,
        change => {
            let fault = if change == ValueChange::Type { Fault::Type } else { Fault::Contents };
            Some(Some((fault, format!("differs; from the server to the dump, {}", comparison.describe()?))))
        }
    })
}

impl Comparing<'_> {
    /// Sends a batch, and judges the replies. Returns those that begin to read a key whole.
    fn read<'b>(
        &mut self,
        router: &mut Router<'_>,
        batch: &'b Batch<ReadBack>,
    ) -> Result<Vec<(&'b Item<ReadBack>, Reply)>> {
        let mut sized = Vec::new();
        let sent = self.deployment.now();
        let replies = router.read(batch)?;
        let read_at = sent.0..=self.deployment.now().0;
        for (item, reply) in batch.items.iter().zip(replies) {
            let key = batch.key(item);
            let name = || (item.db, key.to_vec());
            let has_differed = !self.differing.is_empty() && self.differing.contains_key(&name());
            match (&item.detail.expected, reply) {
                (ExpectedReply::Whole(_), reply) => sized.push((item, reply)),
                (ExpectedReply::Unseen, reply) => self.checked_in_part += router.value::<u64>(key, reply)?,
                (&ExpectedReply::Expiry(expiry), Reply::Done(Value::Int(found))) => {
                    let finding = if has_differed { self.differing.remove(&name()) } else { None };
                    self.end_key(batch.place(item), finding, expiry, found, &read_at);
                }
                (&ExpectedReply::Gone(lifetime), Reply::Done(Value::Int(left))) => {
                    if left != NO_KEY && !is_running_out(lifetime, left, sent.0) {
                        let detail = "has expired in the input, and is still there".into();
                        self.count(self.describe(batch.place(item), (Fault::Stale, detail)));
                    }
                }
                (expected, _) if has_differed && !matches!(expected, ExpectedReply::Expiry(_)) => {}
                (_, reply) => {
                    let finding = self.judge(&item.detail, &batch.aside, &router.value(key, reply)?);
                    let finding = finding.ok_or_else(|| router.odd_reply(key))?;
                    self.differing.extend(finding.map(|finding| (name(), finding)));
                }
            }
        }
        Ok(sized)
    }

    /// Counts as missing the keys that are gone, unless a load in the second `loaded_at` explains that.
    pub fn settle(&mut self, loaded_at: Option<u64>) {
        let (lost, described) = self.expiries.settle(loaded_at);
        self.differences.extend(described);
        *self.faults.entry(Fault::Missing).or_default() += lost;
    }

    /// `None` if the reply is of the wrong kind.
    fn judge(&self, query: &ReadBack, aside: &[u8], reply: &Value) -> Option<Option<Finding>> {
        let detail = match (&query.expected, reply) {
            (ExpectedReply::Type, Value::SimpleString(found)) => return Some(judge_type(query.value_type, found)),
            (ExpectedReply::Entries { records, first }, Value::Array(found)) => {
                let mut found = found.iter();
                (*first..)
                    .zip(Record::all(&aside[records.clone()]))
                    .find_map(|(index, (_, record))| judge_entry(index, &record, found.next().unwrap_or(&Value::Nil)))
            }
            (ExpectedReply::Bytes { bytes, offset }, Value::BulkString(found)) => {
                judge_bytes(&aside[bytes.clone()], found, *offset)
            }
            (ExpectedReply::Registers(string), Value::BulkString(found)) => {
                judge_hyperloglog(&aside[string.clone()], found, self.queries.merged)
            }
            (ExpectedReply::Counter, Value::BulkString(found)) => judge_counter(found),
            (&ExpectedReply::Length(expected), &Value::Int(found)) => (found as u64 != expected).then(|| {
                let advice = match found as u64 > expected {
                    true if self.queries.matched => "; `rdbforge load --sync` removes the others",
                    true => "; after a partial update, add --merged",
                    false => "",
                };
                format!("has {} entries instead of {}{advice}", Count(found as u64), Count(expected))
            }),
            _ => return None,
        };
        Some(detail.map(|detail| (Fault::Contents, detail)))
    }

    /// Counts a key, once. `found` is the reply to its last read, `PEXPIRETIME` or `PTTL`.
    fn end_key(
        &mut self,
        place: Place<'_>,
        earlier: Option<Finding>,
        expiry: Expiry,
        found: i64,
        read_at: &RangeInclusive<u64>,
    ) {
        self.checked += 1;
        let difference = if found == NO_KEY {
            let missing = self.describe(place, missing());
            self.expiries.excuse(expiry.lifetime, *read_at.end(), missing)
        } else {
            let found = u64::try_from(found).ok();
            let finding = earlier.or_else(|| Some((Fault::Ttl, self.expiries.judge(expiry, found, read_at)?)));
            finding.map(|finding| self.describe(place, finding))
        };
        difference.into_iter().for_each(|difference| self.count(difference));
    }

    pub fn describe(&self, place: Place<'_>, (fault, detail): Finding) -> Difference {
        let has_several = self.deployment.setup.inventory().is_some_and(|all| all.databases.len() > 1);
        let detail = if has_several { format!("in database {} {detail}", place.db) } else { detail };
        Difference { key: excerpt(place.name), fault, detail }
    }

    pub fn count(&mut self, difference: Difference) {
        *self.faults.entry(difference.fault).or_default() += 1;
        self.differences.extend((self.differences.len() < DESCRIBED).then_some(difference));
    }
}

fn missing() -> Finding {
    (Fault::Missing, "is missing".into())
}

fn judge_type(value_type: ValueType, found: &str) -> Option<Finding> {
    let expected = match value_type {
        ValueType::Bitmap | ValueType::HyperLogLog => ValueType::String.name(),
        _ => value_type.name(),
    };
    match found {
        "none" => Some(missing()),
        _ if found == expected => None,
        _ => Some((Fault::Type, format!("is a {} instead of a {expected}", found.escape_debug()))),
    }
}
