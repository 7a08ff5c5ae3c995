//! Reading a key that is too large for one command, a page at a time, into a temporary file.

use crate::base::copy::Buffer;
use crate::base::error::{Error, Result, excerpt};
use crate::data::action::{Action, Fold};
use crate::data::record::Record;
use crate::data::shape::Shape;
use crate::data::value::{Entry, ValueType};
use crate::format::stream::{self, Id};
use crate::format::stream_state::StreamState;
use crate::live::held::{HeldExtras, HeldKey, Place};
use crate::live::router::Router;
use crate::live::spool::Spool;
use crate::output::commands::length_command;
use crate::target::steps::COMMAND_ENTRIES;
use redis::{FromRedisValue, ToRedisArgs, Value};
use std::collections::HashMap;
use std::path::Path;

/// How often a key is read before it is taken to be changing all the time.
const TRIES: u32 = 5;
/// The entries of the first page, when their size is not known yet.
const FIRST_PAGE: u64 = 2;
/// No arguments after the key.
const NOTHING: Option<u8> = None;

/// The type of a reply to `TYPE`. `None` for a module's.
pub fn type_named(name: &str) -> Option<ValueType> {
    ValueType::ALL.into_iter().find(|value_type| value_type.name() == name)
}

/// `None` if the key does not exist. It comes without its expiry, the TTLs of its fields and its consumer groups.
pub fn read(router: &mut Router<'_>, place: Place<'_>, page_bytes: u64, temp_dir: &Path) -> Result<Option<HeldKey>> {
    for _ in 0..TRIES {
        let name: String = router.ask(place, ("TYPE", place.name))?;
        let (shape, entries) = (Shape::new(type_named(&name).unwrap_or(ValueType::String)), HeldKey::spool(temp_dir));
        if type_named(&name).is_none() {
            let extras = HeldExtras { opaque: Some(name.clone()), ..HeldExtras::default() };
            return Ok((name != "none").then(|| HeldKey::of_spool(shape, entries, Some(extras))));
        }
        let mut pages = Pages { link: router.last_link, has_moved: false, router, place, page_bytes, shape, entries };
        let length: u64 = pages.ask(length_command(shape.value_type), NOTHING)?;
        let extras = pages.read_all(length)?;
        // A scan gives some entries twice if the table shrinks, and its cursor means nothing on another master.
        let read = if shape.value_type == ValueType::String { pages.shape.values.bytes } else { pages.shape.entries };
        if read == length && !pages.has_moved {
            return Ok(Some(HeldKey::of_spool(pages.shape, pages.entries, extras)));
        }
    }
    Err(Error::server(format!(
        "the key {} on {} keeps changing while it is read",
        excerpt(place.name),
        router.master()
    ))
    .with_hint("try again when no other client writes to it"))
}

struct Pages<'a, 'r> {
    router: &'a mut Router<'r>,
    place: Place<'a>,
    /// The link to the master that had the key at first.
    link: usize,
    has_moved: bool,
    page_bytes: u64,
    shape: Shape,
    entries: Spool,
}

impl Pages<'_, '_> {
    fn ask<T: FromRedisValue>(&mut self, command: impl ToRedisArgs, arguments: impl ToRedisArgs) -> Result<T> {
        let reply = self.router.ask(self.place, (command, self.place.name, arguments));
        self.has_moved |= self.router.last_link != self.link;
        reply
    }

    fn add(&mut self, field: &[u8], value: &[u8]) -> Result<()> {
        let entry = Entry { field, value };
        self.shape.add(entry);
        self.entries.put(Record::of_entry(Action::new(self.shape.value_type, Fold::Last), entry))
    }

    /// The entries to ask for next, going by the size of those so far.
    fn page(&self) -> u64 {
        let Shape { entries, fields, values, .. } = self.shape;
        let fitting = entries * self.page_bytes / (fields.bytes + values.bytes).max(1);
        if entries == 0 { FIRST_PAGE } else { fitting.clamp(1, COMMAND_ENTRIES) }
    }

    fn read_all(&mut self, length: u64) -> Result<Option<HeldExtras>> {
        match self.shape.value_type {
            ValueType::Stream => return self.stream(length).map(Some),
            ValueType::Set => self.scan("SSCAN", |pages, member: Vec<u8>| pages.add(&member, &[])),
            ValueType::Hash => {
                self.scan("HSCAN", |pages, (field, value): (Vec<u8>, Vec<u8>)| pages.add(&field, &value))
            }
            ValueType::Zset => {
                self.scan("ZSCAN", |pages, (member, score): (Vec<u8>, f64)| pages.add(&member, &score.to_le_bytes()))
            }
            ValueType::List => self.list(length),
            _ => self.string(length),
        }
        .map(|()| None)
    }

    fn scan<T: FromRedisValue>(&mut self, command: &str, add: impl Fn(&mut Self, T) -> Result<()>) -> Result<()> {
        let mut cursor = 0u64;
        loop {
            let page: Vec<T>;
            (cursor, page) = self.ask(command, (cursor, "COUNT", self.page()))?;
            page.into_iter().try_for_each(|entry| add(self, entry))?;
            if cursor == 0 || self.has_moved {
                return Ok(());
            }
        }
    }

    fn list(&mut self, length: u64) -> Result<()> {
        while let start = self.shape.entries
            && start < length
            && let page @ [_, ..] = &self.ask::<Vec<Vec<u8>>>("LRANGE", (start, start + self.page() - 1))?[..]
        {
            page.iter().try_for_each(|element| self.add(&[], element))?;
        }
        Ok(())
    }

    fn string(&mut self, length: u64) -> Result<()> {
        let mut string = Vec::new();
        for start in (0..length).step_by(self.page_bytes as usize) {
            string.extend(self.ask::<Vec<u8>>("GETRANGE", (start, start + self.page_bytes - 1))?);
        }
        self.add(&[], &string)
    }

    fn stream(&mut self, length: u64) -> Result<HeldExtras> {
        let (mut from, mut message) = ("-".to_owned(), Buffer::default());
        while self.shape.entries < length
            && let Value::Array(page) = self.ask("XRANGE", (&from, "+", "COUNT", self.page()))?
            && !page.is_empty()
        {
            for reply in page {
                let (id, words): (String, Vec<Vec<u8>>) =
                    redis::from_redis_value(reply).map_err(|_| self.odd_reply())?;
                message.clear();
                message.put(&parse_id(&id).ok_or_else(|| self.odd_reply())?.pack(false));
                words.chunks_exact(2).for_each(|pair| stream::put_field(&mut message, &pair[0], &pair[1]));
                self.add(&[], &message)?;
                from = format!("({id}");
            }
        }
        let info: HashMap<String, Value> = self.ask(("XINFO", "STREAM"), NOTHING)?;
        let last_id =
            info.get("last-generated-id").and_then(|id| parse_id(&redis::from_redis_value_ref::<String>(id).ok()?));
        let state = StreamState { last_id: last_id.ok_or_else(|| self.odd_reply())?, ..StreamState::default() };
        Ok(HeldExtras { stream: Some(state), ..HeldExtras::default() })
    }

    fn odd_reply(&self) -> Error {
        self.router.odd_reply(self.place.name)
    }
}

fn parse_id(text: &str) -> Option<Id> {
    let (millis, sequence) = text.split_once('-')?;
    Some(Id { millis: millis.parse().ok()?, sequence: sequence.parse().ok()? })
}
