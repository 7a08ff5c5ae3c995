//! Judging when keys expire, and whether a key that is gone has merely expired.
//!
//! A relative expiry counts from the load, and nothing records when that was. But each key that is still there
//! shows it, as its TTL less the time that it has left. Another client may have changed that time, so only a
//! date on which most keys agree is believed.

use super::outcome::{DESCRIBED, Difference};
use crate::base::units::{Duration, Moment};
use crate::data::lifetime::Lifetime;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// Milliseconds by which a moment may be off when it is worked out from the time that is left.
pub const CLOCK_SLACK: u64 = 1000;
/// The longest pause between two writes of one load, in seconds.
const LONGEST_PAUSE: u64 = 10;
/// The most seconds that are told apart. A key in any further one is no evidence, and has no excuse.
const MOST_SECONDS: usize = 1 << 20;

/// Keys, counted by a second since 1970.
#[derive(Default)]
struct Dates {
    keys: u64,
    by_second: BTreeMap<u64, u64>,
}

impl Dates {
    fn add(&mut self, second: u64) {
        self.keys += 1;
        if self.by_second.len() < MOST_SECONDS || self.by_second.contains_key(&second) {
            *self.by_second.entry(second).or_default() += 1;
        }
    }
}

/// The second in which the load began, if more than half of the keys with a relative expiry, and more than
/// one, were written in one stretch of time.
pub fn date_load<'a>(masters: impl Iterator<Item = &'a Expiries>) -> Option<u64> {
    let (mut keys, mut dates) = (0, Vec::new());
    for Expiries { written, .. } in masters {
        keys += written.keys;
        dates.extend(written.by_second.iter().map(|(&second, &keys)| (second, keys)));
    }
    dates.sort_unstable();
    let mut stretches = dates.chunk_by(|(earlier, _), (later, _)| later - earlier <= LONGEST_PAUSE);
    let agreed = stretches.find(|stretch| stretch.iter().map(|(_, keys)| keys).sum::<u64>() > (keys / 2).max(1))?;
    Some(agreed[0].0)
}

/// Whether a key that has expired in the input and has `left` milliseconds at `now` ends when it should, as
/// with jitter or on a server whose clock is behind.
pub fn is_running_out(lifetime: Option<Lifetime>, left: i64, now: u64) -> bool {
    matches!((lifetime, u64::try_from(left)), (Some(Lifetime::Until(end)), Ok(left)) if now + left <= end.0 + CLOCK_SLACK)
}

/// What the job says about one key's expiry.
#[derive(Clone, Copy)]
pub struct Expiry {
    pub lifetime: Option<Lifetime>,
    /// Whether the key may have kept the expiry that it had before a merge.
    pub may_be_older: bool,
    /// Whether the server is asked for the moment of expiry, and not for the time that is left.
    pub is_exact: bool,
}

/// What one master has shown about expiry.
#[derive(Default)]
pub struct Expiries {
    min_ttl: Option<Duration>,
    /// The job's `--expire-at`.
    end_of_job: Option<Moment>,
    /// The least time that any key has left.
    pub least_ttl: Option<u64>,
    /// Whether a moment of expiry was checked only to within [`CLOCK_SLACK`].
    pub is_approximate: bool,
    /// When the keys with a relative expiry were written, going by the time that they have left.
    written: Dates,
    /// Keys that are gone because their time is up.
    pub expired: u64,
    /// Keys with a relative expiry that are gone, by the latest load after which they would have expired.
    doubtful: Dates,
    /// Those of them that need the earliest load, in that order.
    described: Vec<(u64, Difference)>,
}

impl Expiries {
    pub fn new(min_ttl: Option<Duration>, end_of_job: Option<Moment>) -> Self {
        Self { min_ttl, end_of_job, ..Self::default() }
    }

    /// What is wrong with the expiry of a key that exists. `found` is `None` if it never expires.
    pub fn judge(&mut self, expected: Expiry, found: Option<u64>, read_at: &RangeInclusive<u64>) -> Option<String> {
        let left = found.map(|found| if expected.is_exact { found.saturating_sub(*read_at.end()) } else { found });
        self.least_ttl = self.least_ttl.into_iter().chain(left).min();
        let wrong = match (expected.lifetime, found) {
            _ if expected.may_be_older => None,
            (None, None) => None,
            (None, Some(left)) => Some(format!("expires in {}, and the job gives it no expiry", Duration(left))),
            (Some(_), None) => Some("has no TTL".into()),
            // Only `--min-ttl` can say that a TTL is too short.
            (Some(Lifetime::For(ttl)), Some(left)) if left <= ttl.0 => {
                self.written.add(read_at.start().saturating_sub(ttl.0 - left) / 1000);
                None
            }
            (Some(Lifetime::For(ttl)), Some(left)) => {
                Some(format!("expires in {}, later than in {ttl}", Duration(left)))
            }
            (Some(Lifetime::Until(end)), Some(found)) => {
                self.is_approximate |= !expected.is_exact;
                let (earliest, latest, slack) = match expected.is_exact {
                    true => (found, found, 0),
                    false => (read_at.start() + found, read_at.end() + found, CLOCK_SLACK),
                };
                (!(earliest.saturating_sub(slack)..=latest + slack).contains(&end.0))
                    .then(|| format!("expires at {} instead of {end}", Moment(earliest)))
            }
        };
        wrong.or_else(|| {
            let (left, least) = left.zip(self.min_ttl).filter(|(left, least)| *left < least.0)?;
            Some(format!("expires in {}, sooner than --min-ttl {least}", Duration(left)))
        })
    }

    /// Takes a key that was gone at `now`, and gives it back if it cannot have expired.
    pub fn excuse(&mut self, lifetime: Option<Lifetime>, now: u64, missing: Difference) -> Option<Difference> {
        // Nobody wants a job's keys to expire before `--min-ttl`, or all at once before they are checked.
        let may_expire = self.min_ttl.is_none() && self.end_of_job.is_none_or(|end| end.0 > now);
        match lifetime.filter(|_| may_expire) {
            Some(Lifetime::Until(end)) if end.0 <= now + CLOCK_SLACK => self.expired += 1,
            Some(Lifetime::For(ttl)) => {
                let latest_load = (now + CLOCK_SLACK).saturating_sub(ttl.0) / 1000;
                self.doubtful.add(latest_load);
                let place = self.described.partition_point(|&(other, _)| other <= latest_load);
                if place < DESCRIBED {
                    let detail = format!("{}; it may have expired, if it was loaded over {ttl} ago", missing.detail);
                    self.described.insert(place, (latest_load, Difference { detail, ..missing }));
                    self.described.truncate(DESCRIBED);
                }
            }
            _ => return Some(missing),
        }
        None
    }

    /// How many of the keys that are gone would have expired after a load in the second `loaded_at`.
    pub fn explained_by(&self, loaded_at: Option<u64>) -> u64 {
        loaded_at.map_or(0, |second| self.doubtful.by_second.range(second..).map(|(_, keys)| keys).sum())
    }

    /// Counts those as expired. Returns how many others there are, and describes some.
    pub fn settle(&mut self, loaded_at: Option<u64>) -> (u64, Vec<Difference>) {
        let expired = self.explained_by(loaded_at);
        self.expired += expired;
        let lost = self.described.drain(..).filter(|&(latest, _)| loaded_at.is_none_or(|second| second > latest));
        (self.doubtful.keys - expired, lost.map(|(_, missing)| missing).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::live::outcome::Fault;

    const NOW: u64 = 1_000_000;

    fn lifetime(seconds: u64) -> Option<Lifetime> {
        Some(Lifetime::For(Duration(seconds * 1000)))
    }

    /// With keys that seem to have been written so many seconds ago.
    fn surviving(ages: &[u64]) -> Expiries {
        let mut expiries = Expiries::default();
        let expected = Expiry { lifetime: lifetime(1000), may_be_older: false, is_exact: false };
        ages.iter().for_each(|age| assert_eq!(expiries.judge(expected, Some((1000 - age) * 1000), &(NOW..=NOW)), None));
        expiries
    }

    #[test]
    fn the_load_is_dated_by_the_stretch_that_holds_most_keys() {
        let age = |ages: &[u64]| date_load([&surviving(ages)].into_iter()).map(|second| NOW / 1000 - second);
        assert_eq!([age(&[]), age(&[900]), age(&[900, 60]), age(&[900, 900, 60, 60])], [None; 4]);
        assert_eq!([age(&[60, 60]), age(&[900, 60, 52, 44, 1])], [Some(60); 2]);
    }

    #[test]
    fn only_keys_whose_ttl_has_passed_since_the_load_have_expired() {
        let mut expiries = surviving(&[60, 60, 900]);
        let missing = |key: &str| Difference { key: key.into(), fault: Fault::Missing, detail: String::new() };
        for (key, ttl) in [("expired", 50); 20].into_iter().chain([("lost", 70), ("just expired", 60)]) {
            assert!(expiries.excuse(lifetime(ttl), NOW, missing(key)).is_none());
        }
        assert!(expiries.excuse(None, NOW, missing("permanent")).is_some());
        let (lost, described) = expiries.settle(date_load([&expiries].into_iter()));
        assert_eq!((lost, described.len(), &described[0].key[..], expiries.expired), (1, 1, "lost", 21));
    }
}
