//! Reading whole keys from a master with `DUMP`, which costs it less than any other way.
//!
//! `DUMP` keeps every client waiting for as long as the key is large, and the job's key says nothing about the
//! size of the server's. So `MEMORY USAGE`, which samples, is asked first.

use super::batch::{Batch, Item, Outbox};
use super::connection::Connection;
use super::deployment::{LiveDeployment, free_memory};
use super::router::{Reply, Router};
use crate::base::error::Result;
use crate::data::key::Key;
use crate::data::lifetime::Lifetime;
use crate::dump::{self, Decoder};
use crate::format::resp;
use crate::target::Target;
use redis::{InfoDict, Value};
use std::ops::RangeInclusive;

/// The most memory that a key may take if it is read in one command.
const DUMPED_BYTES: u64 = 512 << 10;
/// A line's replies take at most one part in this many of a master's free memory.
const SHARE_OF_FREE: u64 = 16;
/// What `PTTL` and `PEXPIRETIME` give for a key that does not exist, and for one that never expires.
pub const NO_KEY: i64 = -2;
const NO_EXPIRY: i64 = -1;

/// How the servers are asked when a key expires.
#[derive(Clone, Copy)]
pub struct Clocks {
    /// Whether they can give the moment, and not only the time that is left.
    tell_moments: bool,
    /// Whether any of their keys has an expiry. If none has, there is no need to ask.
    are_set: bool,
}

impl Clocks {
    pub fn of(deployment: &LiveDeployment<'_>) -> Result<Self> {
        let mut are_set = deployment.topology.is_partial();
        for mut router in deployment.routers() {
            let has_expiries = |line: Option<String>| line.is_some_and(|line| !line.contains(",expires=0,"));
            are_set |= router.links[0]
                .with(Connection::info)?
                .is_none_or(|info| info.keys().any(|name| name.starts_with("db") && has_expiries(info.get(name))));
        }
        let tell_moments =
            deployment.facts.iter().all(|facts| facts.target.is_some_and(Target::tells_moment_of_expiry));
        Ok(Self { tell_moments, are_set })
    }

    /// Whether a key that should have this expiry is asked for its moment.
    pub fn is_exact(self, expected: Option<Lifetime>) -> bool {
        self.tell_moments && matches!(expected, Some(Lifetime::Until(_)))
    }

    pub fn command(self, expected: Option<Lifetime>) -> &'static [u8] {
        if self.is_exact(expected) { b"PEXPIRETIME" } else { b"PTTL" }
    }
}

/// How much a line may ask for at once. Replies wait in the server's memory, where they count towards `maxmemory`,
/// so too many would make it evict keys.
#[derive(Clone, Copy)]
pub struct Window {
    pub bytes: u64,
    /// The shard with the least free memory among those that evict, and that memory.
    pub tightest: Option<(usize, u64)>,
}

impl Window {
    pub fn of(deployment: &LiveDeployment<'_>) -> Result<Self> {
        let mut evicting = Vec::new();
        for (shard, mut router) in deployment.routers().enumerate() {
            let info = router.links[0].with(Connection::info)?;
            let evicts = |info: &InfoDict| info.get::<String>("maxmemory_policy").as_deref() != Some("noeviction");
            evicting.extend(info.filter(evicts).as_ref().and_then(free_memory).map(|free| (shard, free)));
        }
        let tightest = evicting.into_iter().min_by_key(|&(_, free)| free);
        Ok(Self { bytes: tightest.map_or(DUMPED_BYTES, |(_, free)| DUMPED_BYTES.min(free / SHARE_OF_FREE)), tightest })
    }
}

/// What a master holds under the name of one of the job's keys.
pub enum Found<'a> {
    Nothing,
    /// The key, without its expiry; and the reply to [`Clocks::command`].
    Key(&'a Key<'a>, i64),
    /// A key that is large or cannot be decoded, or a server that refuses these commands.
    Unread,
}

/// Begins to fetch a key. The reply to this item is for [`Fetcher::fetch`].
#[inline]
pub fn ask_for_size<T>(key: &Key<'_>, out: &mut Outbox<'_, T>, detail: T) -> Result<()> {
    out.hold(key)?;
    resp::write_command(&mut out.batch().bytes, &[b"MEMORY", b"USAGE", key.name]);
    out.push(detail, key.shape.entries)
}

pub struct Fetcher<'a> {
    deployment: &'a LiveDeployment<'a>,
    pub clocks: Clocks,
    pub window: Window,
    decoder: Decoder,
    questions: Batch<()>,
}

impl<'a> Fetcher<'a> {
    pub fn new(deployment: &'a LiveDeployment<'a>, clocks: Clocks, window: Window) -> Self {
        Self { deployment, clocks, window, decoder: Decoder::new(deployment.now()), questions: Batch::default() }
    }

    /// Takes items with their replies to [`ask_for_size`]. Calls `each` for every one, with what was found and
    /// between which moments it was read.
    pub fn fetch<'b, T: 'b>(
        &mut self,
        router: &mut Router<'_>,
        batch: &Batch<T>,
        sized: impl IntoIterator<Item = (&'b Item<T>, Reply)>,
        mut each: impl FnMut(&'b Item<T>, Found<'_>, &RangeInclusive<u64>) -> Result<()>,
    ) -> Result<()> {
        let (now, mut small, mut bytes) = (self.deployment.now().0, Vec::new(), 0);
        for (item, size) in sized {
            match size {
                Reply::Done(Value::Nil) => each(item, Found::Nothing, &(now..=now))?,
                Reply::Done(Value::Int(size)) if size as u64 <= self.window.bytes => {
                    if bytes + size as u64 > self.window.bytes {
                        self.dump(router, batch, &std::mem::take(&mut small), &mut each)?;
                        bytes = 0;
                    }
                    small.push(item);
                    bytes += size as u64;
                }
                _ => each(item, Found::Unread, &(now..=now))?,
            }
        }
        self.dump(router, batch, &small, &mut each)
    }

    fn dump<'b, T: 'b>(
        &mut self,
        router: &mut Router<'_>,
        batch: &Batch<T>,
        items: &[&'b Item<T>],
        each: &mut impl FnMut(&'b Item<T>, Found<'_>, &RangeInclusive<u64>) -> Result<()>,
    ) -> Result<()> {
        self.questions.clear();
        for item in items {
            let place = batch.place(item);
            self.questions.ask(place, &[b"DUMP", place.name], ());
            if self.clocks.are_set {
                self.questions.ask(place, &[self.clocks.command(batch.held(item).expiry), place.name], ());
            }
        }
        let sent = self.deployment.now();
        let mut replies = router.read(&self.questions)?.into_iter();
        let read_at = sent.0..=self.deployment.now().0;
        for &item in items {
            let payload = replies.next();
            let expiry = if self.clocks.are_set { replies.next() } else { Some(Reply::Done(Value::Int(NO_EXPIRY))) };
            match (payload, expiry) {
                (Some(Reply::Done(Value::Nil)), _) | (_, Some(Reply::Done(Value::Int(NO_KEY)))) => {
                    each(item, Found::Nothing, &read_at)?;
                }
                (Some(Reply::Done(Value::BulkString(payload))), Some(Reply::Done(Value::Int(expiry)))) => {
                    let (place, shard) = (batch.place(item), batch.held(item).shard);
                    let taken = dump::Value::of_payload(&payload).and_then(|value| {
                        self.decoder.decode(value, |decoded| {
                            let key =
                                decoded.map(|decoded| decoded.key(place.name, (shard, place.slot), place.db, None));
                            Ok(each(item, key.as_ref().map_or(Found::Nothing, |key| Found::Key(key, expiry)), &read_at))
                        })
                    });
                    taken.unwrap_or_else(|_| each(item, Found::Unread, &read_at))?;
                }
                _ => each(item, Found::Unread, &read_at)?,
            }
        }
        Ok(())
    }
}
