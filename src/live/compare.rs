//! Comparing a master's replies with what the job says it should hold.

use super::batch::Batch;
use super::contents::{judge_bytes, judge_counter, judge_entry, judge_hyperloglog};
use super::deployment::LiveDeployment;
use super::dispatch::Line;
use super::expiry::{Expiries, Expiry, is_running_out};
use super::outcome::{DESCRIBED, Difference, Fault};
use super::query::{ExpectedReply, ReadBack};
use super::router::{Reply, Router};
use crate::base::error::{Error, Result, excerpt};
use crate::base::units::{Count, Duration};
use crate::data::record::Record;
use crate::data::value::ValueType;
use redis::Value;
use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;

/// What `PTTL` and `PEXPIRETIME` give for a key that does not exist.
const NO_KEY: i64 = -2;

type Finding = (Fault, String);

/// The line of one master.
pub struct Comparing<'a> {
    pub router: Router<'a>,
    deployment: &'a LiveDeployment<'a>,
    is_merged: bool,
    /// The first finding of each key that has further reads to come. The last may show that it has expired meanwhile.
    differing: HashMap<Vec<u8>, Finding>,
    pub expiries: Expiries,
    pub checked: u64,
    pub faults: BTreeMap<Fault, u64>,
    pub differences: Vec<Difference>,
}

impl Line for Comparing<'_> {
    type Detail = ReadBack;

    fn take(&mut self, batch: &Batch<ReadBack>) -> Result<()> {
        let sent = self.deployment.now();
        let replies = self.router.read(batch)?;
        let read_at = sent.0..=self.deployment.now().0;
        for (item, reply) in batch.items.iter().zip(replies) {
            let key = batch.key(item);
            match (&item.detail.expected, reply) {
                (&ExpectedReply::Expiry(expiry), Reply::Done(Value::Int(found))) => {
                    self.end_key(key, expiry, found, &read_at);
                }
                (&ExpectedReply::Gone(lifetime), Reply::Done(Value::Int(left))) => {
                    if left != NO_KEY && !is_running_out(lifetime, left, sent.0) {
                        let detail = "has expired in the input, and is still there".into();
                        self.count(Difference { key: excerpt(key), fault: Fault::Stale, detail });
                    }
                }
                (expected, _) if self.differing.contains_key(key) && !matches!(expected, ExpectedReply::Expiry(_)) => {}
                (_, Reply::Done(value)) => {
                    let finding = self.judge(key, &item.detail, &batch.aside, &value)?;
                    self.differing.extend(finding.map(|finding| (key.to_vec(), finding)));
                }
                (_, Reply::Refused(error)) => return Err(self.router.refusal(key, &error)),
                (_, Reply::Unsent | Reply::Lost) => unreachable!("a repeatable request is sent until it has a reply"),
            }
        }
        Ok(())
    }
}

impl<'a> Comparing<'a> {
    pub fn new(
        router: Router<'a>,
        deployment: &'a LiveDeployment<'a>,
        is_merged: bool,
        min_ttl: Option<Duration>,
    ) -> Self {
        let (differing, faults, differences) = Default::default();
        let expiries = Expiries::new(min_ttl, deployment.setup.expiry.moment());
        Self { router, deployment, is_merged, differing, expiries, checked: 0, faults, differences }
    }

    /// Counts as missing the keys that are gone, unless a load in the second `loaded_at` explains that.
    pub fn settle(&mut self, loaded_at: Option<u64>) {
        let (lost, described) = self.expiries.settle(loaded_at);
        self.differences.extend(described);
        *self.faults.entry(Fault::Missing).or_default() += lost;
    }

    fn judge(&self, key: &[u8], query: &ReadBack, aside: &[u8], reply: &Value) -> Result<Option<Finding>> {
        let detail = match (&query.expected, reply) {
            (ExpectedReply::Type, Value::SimpleString(found)) => return Ok(judge_type(query.value_type, found)),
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
                judge_hyperloglog(&aside[string.clone()], found, self.is_merged)
            }
            (ExpectedReply::Counter, Value::BulkString(found)) => judge_counter(found),
            (&ExpectedReply::Length(expected), &Value::Int(found)) => (found as u64 != expected).then(|| {
                let advice = if found as u64 > expected { "; after a partial update, add --merged" } else { "" };
                format!("has {} entries instead of {}{advice}", Count(found as u64), Count(expected))
            }),
            _ => {
                let (master, key) = (self.router.master(), excerpt(key));
                return Err(Error::server(format!("{master} gave a reply of the wrong kind about the key {key}")));
            }
        };
        Ok(detail.map(|detail| (Fault::Contents, detail)))
    }

    /// Counts a key, once. `found` is the reply to its last read, `PEXPIRETIME` or `PTTL`.
    fn end_key(&mut self, key: &[u8], expiry: Expiry, found: i64, read_at: &RangeInclusive<u64>) {
        self.checked += 1;
        let describe = |(fault, detail)| Difference { key: excerpt(key), fault, detail };
        let earlier = if self.differing.is_empty() { None } else { self.differing.remove(key) };
        let difference = if found == NO_KEY {
            self.expiries.excuse(expiry.lifetime, *read_at.end(), describe(missing()))
        } else {
            let found = u64::try_from(found).ok();
            let finding = earlier.or_else(|| Some((Fault::Ttl, self.expiries.judge(expiry, found, read_at)?)));
            finding.map(describe)
        };
        difference.into_iter().for_each(|difference| self.count(difference));
    }

    fn count(&mut self, difference: Difference) {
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
