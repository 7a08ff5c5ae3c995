//! Commands for what only a key that a server saved can hold. They follow the key's entries.
//!
//! ```text
//! field TTLs   HPEXPIREAT k time FIELDS n ...
//! a stream     XSETID k ...
//!              XGROUP CREATE k g ...  XGROUP CREATECONSUMER k g c  XCLAIM k g c ...      for each group
//!              XDEL k ...  XSETID k ...                                                  if it had stand-ins
//!              PEXPIREAT k
//! ```
//!
//! A message can be pending although it has been deleted, but `XCLAIM` takes only one that exists. So a
//! *stand-in* is added in its place, claimed, and deleted.

use super::deadline::Deadline;
use super::mode::Commands;
use super::scripts;
use super::series::Series;
use super::step::Steps;
use crate::base::copy::Buffer;
use crate::base::error::Result;
use crate::data::action::Fold;
use crate::data::extras::FieldExpiries;
use crate::data::key::{EntrySource, Key};
use crate::data::value::Entry;
use crate::format::resp;
use crate::format::stream::{self, Id, Message};
use crate::format::stream_state::{Group, StreamState};
use crate::target::steps::COMMAND_ENTRIES;
use std::collections::BTreeSet;

/// The group that is created and destroyed again to make a stream without messages.
const PASSING_GROUP: &[u8] = b"rdbforge:empty";

/// Neighbouring fields that expire at the same time share a command.
pub fn write_field_expiries(
    key: &[u8],
    expiries: FieldExpiries<'_>,
    series: &mut Series<'_, impl Steps>,
) -> Result<()> {
    let (mut fields, mut shared_end) = (Vec::<Vec<u8>>::new(), 0);
    let mut write = |fields: &mut Vec<Vec<u8>>, end: u64| {
        let (end, count) = (end.to_string(), fields.len().to_string());
        let head = [b"HPEXPIREAT", key, end.as_bytes(), b"FIELDS", count.as_bytes()];
        let written = series.command(&Vec::from_iter(head.into_iter().chain(fields.iter().map(Vec::as_slice))));
        fields.clear();
        written
    };
    expiries.fields.each(&mut |entry, end| {
        let Some(end) = end else { return Ok(()) };
        if !fields.is_empty() && (end.0 != shared_end || fields.len() as u64 == COMMAND_ENTRIES) {
            write(&mut fields, shared_end)?;
        }
        shared_end = end.0;
        fields.push(entry.field.to_vec());
        Ok(())
    })?;
    write(&mut fields, shared_end)
}

/// A stream that a server saved. As an [`EntrySource`], it gives its messages with the stand-ins among them.
pub struct SavedStream<'a> {
    key: &'a Key<'a>,
    state: &'a StreamState,
    stand_ins: BTreeSet<Id>,
}

impl<'a> SavedStream<'a> {
    pub fn new(key: &'a Key<'a>, state: &'a StreamState) -> Result<Self> {
        let mut stand_ins: BTreeSet<_> = state.groups.iter().flat_map(|group| &group.pending).map(|it| it.id).collect();
        if !stand_ins.is_empty() {
            key.each(|entry| {
                stand_ins.remove(&Message::read(entry.value).id);
                Ok(())
            })?;
        }
        Ok(Self { key, state, stand_ins })
    }

    /// Its messages and stand-ins.
    pub fn length(&self) -> u64 {
        self.key.shape.entries + self.stand_ins.len() as u64
    }

    /// Writes all that follows the messages. The expiry comes last, as the other commands fail once it has passed.
    pub fn write_state(&self, options: Commands, series: &mut Series<'_, impl Steps>) -> Result<()> {
        let key = self.key.name;
        if self.length() == 0 {
            if options.replace {
                series.command(&[b"UNLINK", key])?;
            }
            series.command(&[b"XGROUP", b"CREATE", key, PASSING_GROUP, b"0", b"MKSTREAM"])?;
            series.command(&[b"XGROUP", b"DESTROY", key, PASSING_GROUP])?;
        }
        self.write_ids(options, self.length(), series)?;
        self.state.groups.iter().try_for_each(|group| self.write_group(options, group, series))?;
        if !self.stand_ins.is_empty() {
            // A step that claims them cannot be repeated once they are gone.
            series.cut()?;
            for id in &self.stand_ins {
                series.entry(&[b"XDEL", key], |out| {
                    resp::write_word(out, id.to_string().as_bytes());
                    1
                })?;
            }
            self.write_ids(options, self.key.shape.entries, series)?;
        }
        let (Some(deadline), mut digits) = (Deadline::of(self.key), itoa::Buffer::new()) else { return Ok(()) };
        match deadline.words(&mut digits) {
            [name, time] if options.replace || options.interactive => series.command(&[name, key, time]),
            [name, time] => series.command(&[b"EVAL", scripts::EXPIRE, b"1", key, b"XLEN", name, time]),
        }
    }

    /// A server refuses to believe that a stream of this `length` was ever given fewer messages.
    fn write_ids(&self, options: Commands, length: u64, series: &mut Series<'_, impl Steps>) -> Result<()> {
        let StreamState { last_id, max_deleted_id, entries_added, .. } = *self.state;
        let (last, added, deleted) =
            (last_id.to_string(), entries_added.max(length).to_string(), max_deleted_id.to_string());
        let mut words = vec![b"XSETID", self.key.name, last.as_bytes()];
        if options.target.counts_stream_entries() {
            words.extend([b"ENTRIESADDED", added.as_bytes(), b"MAXDELETEDID", deleted.as_bytes()]);
        }
        series.command(&words)
    }

    fn write_group(&self, options: Commands, group: &Group, series: &mut Series<'_, impl Steps>) -> Result<()> {
        let (key, name) = (self.key.name, &group.name[..]);
        if options.replace && options.interactive {
            // The step may be sent again if its reply is lost.
            series.command(&[b"XGROUP", b"DESTROY", key, name])?;
        }
        let (last, read) = (group.last_delivered.to_string(), group.entries_read.map(|read| read.to_string()));
        let mut words = vec![b"XGROUP", &b"CREATE"[..], key, name, last.as_bytes()];
        if let Some(read) = read.as_ref().filter(|_| options.target.counts_stream_entries()) {
            words.extend([b"ENTRIESREAD", read.as_bytes()]);
        }
        series.command(&words)?;
        for consumer in &group.consumers {
            series.command(&[b"XGROUP", b"CREATECONSUMER", key, name, &consumer.name])?;
            let place = |id: &Id| group.pending.binary_search_by_key(id, |pending| pending.id).ok();
            for pending in consumer.pending.iter().filter_map(place).map(|place| &group.pending[place]) {
                let (id, time, count) =
                    (pending.id.to_string(), pending.delivered_at.to_string(), pending.deliveries.to_string());
                let claim: [&[u8]; 6] = [b"XCLAIM", key, name, &consumer.name, b"0", id.as_bytes()];
                let details = [b"TIME", time.as_bytes(), b"RETRYCOUNT", count.as_bytes(), b"FORCE", b"JUSTID"];
                series.command([claim, details].as_flattened())?;
            }
        }
        Ok(())
    }
}

impl EntrySource for SavedStream<'_> {
    fn each(&self, backwards: bool, each: &mut dyn FnMut(Fold, Entry<'_>) -> Result<()>) -> Result<()> {
        assert!(!backwards, "only lists are read backwards");
        let mut give = |value: &[u8]| each(Fold::Append, Entry { field: &[], value });
        let mut stand_ins = self.stand_ins.iter().peekable();
        self.key.each(|entry| {
            let id = Message::read(entry.value).id;
            while let Some(&earlier) = stand_ins.next_if(|&&stand_in| stand_in < id) {
                give(&stand_in(earlier))?;
            }
            give(entry.value)
        })?;
        stand_ins.try_for_each(|&id| give(&stand_in(id)))
    }
}

fn stand_in(id: Id) -> Buffer {
    let mut message = Buffer::default();
    message.put(&id.pack(false));
    stream::put_field(&mut message, b"", b"");
    message
}
