//! The reads that check one key. Each is small, so that none blocks the server.

use super::batch::Outbox;
use super::expiry::Expiry;
use super::fetch::{Clocks, ask_for_size};
use super::held::has_extras;
use crate::base::error::Result;
use crate::data::action::{Action, Fold};
use crate::data::key::Key;
use crate::data::lifetime::Lifetime;
use crate::data::record::Record;
use crate::data::shape::Shape;
use crate::data::value::{Entry, ValueType};
use crate::format::resp;
use crate::format::stream::Message;
use crate::output::commands::length_command;
use crate::target::steps::{COMMAND_ENTRIES, STEP_BYTES, fits_one_step};
use std::ops::Range;

/// More bytes than any HyperLogLog has.
const HYPERLOGLOG_BYTES: i64 = 64 << 10;
/// More bytes than any 64-bit integer has.
const COUNTER_BYTES: i64 = 32;

/// One read, and what its reply should show.
pub struct ReadBack {
    pub value_type: ValueType,
    pub expected: ExpectedReply,
}

pub enum ExpectedReply {
    /// The size of a key that is then read whole, if it is small. The batch has a copy of the job's.
    Whole(Expiry),
    Type,
    /// The records at this place aside, the first of which is the key's entry number `first`.
    Entries {
        records: Range<usize>,
        first: u64,
    },
    /// The bytes at this place aside, which start at `offset` in the string.
    Bytes {
        bytes: Range<usize>,
        offset: u64,
    },
    /// The registers of the HyperLogLog at this place aside.
    Registers(Range<usize>),
    /// Any whole number.
    Counter,
    Length(u64),
    /// Any reply. The key has field TTLs, groups or a module's value, which these reads do not show.
    Unseen,
    /// Always a key's last read.
    Expiry(Expiry),
    /// The only read of a key whose time has passed: the time that it has left.
    Gone(Option<Lifetime>),
}

#[derive(Clone, Copy)]
pub struct Queries {
    /// Whether keys may hold more than the job's entries.
    pub merged: bool,
    /// Whether the keys that match are to be exactly the job's.
    pub matched: bool,
    pub clocks: Clocks,
}

impl Queries {
    pub fn write(self, key: &Key<'_>, out: &mut Outbox<'_, ReadBack>) -> Result<()> {
        let is_small = fits_one_step(key.shape) && (key.shape.entries <= COMMAND_ENTRIES || has_extras(key));
        if self.merged || !is_small {
            return self.write_in_parts(key, out);
        }
        let expected = ExpectedReply::Whole(self.expiry(key, false));
        ask_for_size(key, out, ReadBack { value_type: key.shape.value_type, expected })
    }

    fn expiry(self, key: &Key<'_>, may_be_older: bool) -> Expiry {
        Expiry { lifetime: key.expiry, may_be_older, is_exact: self.clocks.is_exact(key.expiry) }
    }

    /// Reads what the job has, and so takes no longer if the server's key is large.
    pub fn write_in_parts(self, key: &Key<'_>, out: &mut Outbox<'_, ReadBack>) -> Result<()> {
        let mut asking = Asking { key, out, merged: self.merged };
        if has_extras(key) {
            asking.about_key(b"EXISTS", ExpectedReply::Unseen)?;
        }
        let is_opaque = key.extras.is_some_and(|extras| extras.opaque.is_some());
        let may_be_untouched = !is_opaque && self.write_contents(&mut asking)?;
        let expiry = self.expiry(key, may_be_untouched || self.merged && key.expiry.is_none());
        asking.about_key(self.clocks.command(key.expiry), ExpectedReply::Expiry(expiry))
    }

    /// Returns whether a merge may have left the key as it was.
    fn write_contents(self, asking: &mut Asking<'_, '_>) -> Result<bool> {
        let key = asking.key;
        asking.about_key(b"TYPE", ExpectedReply::Type)?;
        let (value_type, mut offset) = (key.shape.value_type, 0);
        let merged_by = |fold| self.merged && key.folds.contains(fold);
        // `SET NX` leaves a key that exists as it is.
        let may_be_untouched = value_type == ValueType::String && merged_by(Fold::First);
        match value_type {
            _ if may_be_untouched => {}
            ValueType::String if merged_by(Fold::Sum) => {
                asking.range(b"GETRANGE", 0, COUNTER_BYTES);
                asking.push(ExpectedReply::Counter, 1)?;
            }
            ValueType::String if merged_by(Fold::Append) => key.each(|entry| asking.ending(entry.value))?,
            ValueType::String => key.each(|entry| {
                let mut blocks =
                    entry.value.chunks(STEP_BYTES as usize).chain(entry.value.is_empty().then_some(entry.value));
                blocks.try_for_each(|block| asking.bytes(block, &mut offset))
            })?,
            ValueType::HyperLogLog => key.each(|entry| {
                asking.range(b"GETRANGE", 0, HYPERLOGLOG_BYTES);
                let string = asking.put_aside(entry.value);
                asking.push(ExpectedReply::Registers(string), 1)
            })?,
            ValueType::Bitmap if !self.merged => key.each_bitmap_block(|block| asking.bytes(block, &mut offset))?,
            _ => {
                asking.entries()?;
                if !self.merged {
                    asking.about_key(length_command(value_type), ExpectedReply::Length(key.shape.entries))?;
                }
            }
        }
        Ok(may_be_untouched)
    }

    pub fn write_expired(self, key: &Key<'_>, out: &mut Outbox<'_, ReadBack>) -> Result<()> {
        Asking { key, out, merged: self.merged }.about_key(b"PTTL", ExpectedReply::Gone(key.expiry))
    }
}

struct Asking<'a, 'o> {
    key: &'a Key<'a>,
    out: &'a mut Outbox<'o, ReadBack>,
    merged: bool,
}

impl Asking<'_, '_> {
    fn push(&mut self, expected: ExpectedReply, entries: u64) -> Result<()> {
        self.out.push(ReadBack { value_type: self.key.shape.value_type, expected }, entries)
    }

    fn about_key(&mut self, name: &[u8], expected: ExpectedReply) -> Result<()> {
        resp::write_command(&mut self.out.batch().bytes, &[name, self.key.name]);
        self.push(expected, 0)
    }

    fn range(&mut self, name: &[u8], first: i64, last: i64) {
        let out = &mut self.out.batch().bytes;
        resp::begin_command(out, &[name, self.key.name], 2);
        resp::write_number(out, first);
        resp::write_number(out, last);
    }

    /// Asks for the next block of a string. After the last block it asks for a byte that should not exist.
    fn bytes(&mut self, block: &[u8], offset: &mut u64) -> Result<()> {
        let (start, end) = (*offset, *offset + block.len() as u64);
        *offset = end;
        self.range(b"GETRANGE", start as i64, end as i64 - i64::from(end < self.key.shape.values.bytes));
        let bytes = self.put_aside(block);
        self.push(ExpectedReply::Bytes { bytes, offset: start }, 1)
    }

    /// Asks for as many bytes at the end of a string as `ending` has.
    fn ending(&mut self, ending: &[u8]) -> Result<()> {
        for (offset, block) in (0..).step_by(STEP_BYTES as usize).zip(ending.chunks(STEP_BYTES as usize)) {
            let start = offset as i64 - ending.len() as i64;
            self.range(b"GETRANGE", start, start + block.len() as i64 - 1);
            let bytes = self.put_aside(block);
            self.push(ExpectedReply::Bytes { bytes, offset }, 1)?;
        }
        Ok(())
    }

    fn put_aside(&mut self, bytes: &[u8]) -> Range<usize> {
        let aside = &mut self.out.batch().aside;
        aside.put(bytes);
        aside.len() - bytes.len()..aside.len()
    }

    fn entries(&mut self) -> Result<()> {
        let (key, merged, mut done, mut count, mut size) = (self.key, self.merged, 0, 0, 0);
        let Shape { value_type, entries, .. } = *key.shape;
        // A merge leaves a list's older elements between those that were pushed at the two ends.
        let mut from_the_left = if merged { 0 } else { entries };
        if merged && key.folds.contains(Fold::Prepend) {
            key.each_write(|fold, _| {
                from_the_left += u64::from(fold == Fold::Prepend);
                Ok(())
            })?;
        }
        let mut add = |fold, entry: Entry<'_>| {
            let record = Record::of_entry(Action::new(value_type, if merged { fold } else { Fold::Last }), entry);
            let aside = &mut self.out.batch().aside;
            record.put(aside);
            (count, size) = (count + 1, size + record.size());
            if count == COMMAND_ENTRIES
                || size as u64 > STEP_BYTES
                || [from_the_left, entries].contains(&(done + count))
            {
                let records = aside.len() - size..aside.len();
                let index = done as i64 - if done < from_the_left { 0 } else { entries as i64 };
                self.look_up(records.clone(), index, count);
                self.push(ExpectedReply::Entries { records, first: done }, count)?;
                (done, count, size) = (done + count, 0, 0);
            }
            Ok(())
        };
        if value_type == ValueType::List { key.each(|entry| add(Fold::Last, entry)) } else { key.each_write(add) }
    }

    /// Asks for the `count` entries at this place aside. In a list, the first of them is at `index`.
    fn look_up(&mut self, records: Range<usize>, index: i64, count: u64) {
        let (key, value_type) = (self.key.name, self.key.shape.value_type);
        if value_type == ValueType::List {
            return self.range(b"LRANGE", index, index + count as i64 - 1);
        }
        let batch = self.out.batch();
        let (entries, out) = (Record::all(&batch.aside[records]).map(|(_, record)| record.entry()), &mut batch.bytes);
        match value_type {
            ValueType::Stream => {
                let first = entries.map(|entry| Message::read(entry.value).id).next().unwrap_or_default().to_string();
                resp::begin_command(out, &[b"XRANGE", key, first.as_bytes(), b"+", b"COUNT"], 1);
                resp::write_number(out, count);
            }
            ValueType::Bitmap => {
                resp::begin_command(out, &[b"BITFIELD_RO", key], 3 * count);
                for entry in entries {
                    resp::write_word(out, b"GET");
                    resp::write_word(out, b"u1");
                    resp::write_number(out, entry.bit().0);
                }
            }
            _ => {
                let name: &[u8] = match value_type {
                    ValueType::Set => b"SMISMEMBER",
                    ValueType::Zset => b"ZMSCORE",
                    _ => b"HMGET",
                };
                resp::begin_command(out, &[name, key], count);
                entries.for_each(|entry| resp::write_word(out, entry.field));
            }
        }
    }
}
