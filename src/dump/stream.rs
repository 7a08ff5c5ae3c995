//! Reading a stream. `format/stream_node.rs` has the diagram of a node.
//!
//! ```text
//! | n× (raw id, listpack) | length | last id | v2: first id, greatest deleted id, ever added | n× group | v4: idempotency |
//!
//! group    = | name | last delivered id | v2: read | n× (raw id, time, deliveries) | n× consumer | v5: n× raw id |
//! consumer = | name | time seen | v3: time active | n× raw id |
//! ```
//!
//! An id is two lengths, and a raw id two big-endian `u64`.

use super::cursor::{Cursor, Text};
use super::fault::{Fault, Result};
use super::form::Packing;
use super::packed::{Elements, integer_in};
use crate::base::copy::Buffer;
use crate::format::stream::{self, Id};
use crate::format::stream_state::{Group, GroupConsumer, Idempotency, Pending, Producer, StreamState};

const DELETED: i64 = 1;
const HAS_FIRST_NAMES: i64 = 2;

/// Reads the nodes, and calls `each` with every message that is not deleted, as [`stream::Message`] reads it.
pub fn each_message(cursor: &mut Cursor<'_>, mut each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let [mut node_room, mut field_room, mut value_room, mut message] = <[Buffer; 4]>::default();
    let mut latest = None;
    cursor.repeat(|cursor| {
        let first = cursor.text()?.bytes(&mut field_room)?.try_into();
        let first = id_from(first.map_err(|_| Fault::Damaged("a stream's node has no id"))?);
        let mut node = Elements::new(Packing::Listpack, cursor.text()?.bytes(&mut node_room)?)?;
        let (_live, _deleted) = (node.integer()?, node.integer()?);
        let names = (0..node.integer()?).map(|_| node.element()).collect::<Result<Vec<_>>>()?;
        node.integer()?;
        while let Some(flags) = node.next()? {
            let flags = integer_in(flags)?;
            let millis = first.millis.wrapping_add_signed(node.integer()?);
            let id = Id { millis, sequence: first.sequence.wrapping_add_signed(node.integer()?) };
            let has_first_names = flags & HAS_FIRST_NAMES != 0;
            let pairs = if has_first_names { names.len() as i64 } else { node.integer()? };
            message.clear();
            message.put(&id.pack(false));
            for index in 0..pairs {
                let field = Text::Element(if has_first_names { names[index as usize] } else { node.element()? });
                let value = Text::Element(node.element()?);
                stream::put_field(&mut message, field.bytes(&mut field_room)?, value.bytes(&mut value_room)?);
            }
            node.integer()?;
            if flags & DELETED == 0 {
                if pairs < 1 || latest.replace(id) >= Some(id) {
                    return Err(Fault::Damaged("a stream's message is empty or out of order"));
                }
                each(&message)?;
            }
        }
        Ok(())
    })
}

fn id_from(big_endian: [u8; 16]) -> Id {
    let bits = u128::from_be_bytes(big_endian);
    Id { millis: (bits >> 64) as u64, sequence: bits as u64 }
}

fn raw_id(cursor: &mut Cursor<'_>) -> Result<Id> {
    cursor.array().map(id_from)
}

fn id(cursor: &mut Cursor<'_>) -> Result<Id> {
    Ok(Id { millis: cursor.length()?, sequence: cursor.length()? })
}

/// Reads what follows the nodes. [`complete`] finishes it.
pub fn state(cursor: &mut Cursor<'_>, version: u8) -> Result<StreamState> {
    // Old servers could save a wrong length, so the messages are counted instead.
    cursor.length()?;
    let mut state = StreamState { saved_version: version, last_id: id(cursor)?, ..StreamState::default() };
    if version >= 2 {
        (state.first_id, state.max_deleted_id, state.entries_added) = (id(cursor)?, id(cursor)?, cursor.length()?);
    }
    state.groups = cursor.list(|cursor| group(cursor, version))?;
    if version >= 4 {
        let (seconds, max_size) = (cursor.length()?, cursor.length()?);
        let producers = cursor.list(|cursor| {
            let name = cursor.text()?.to_vec()?;
            Ok(Producer { name, requests: cursor.list(|cursor| Ok((cursor.text()?.to_vec()?, id(cursor)?)))? })
        })?;
        let (added, duplicates) = (cursor.length()?, cursor.length()?);
        state.idempotency = Some(Idempotency { seconds, max_size, producers, added, duplicates });
    }
    Ok(state)
}

fn group(cursor: &mut Cursor<'_>, version: u8) -> Result<Group> {
    let (name, last_delivered) = (cursor.text()?.to_vec()?, id(cursor)?);
    let entries_read = if version >= 2 { Some(cursor.length()?).filter(|read| *read != u64::MAX) } else { None };
    let pending = cursor.list(|cursor| {
        Ok(Pending { id: raw_id(cursor)?, delivered_at: cursor.millis()?, deliveries: cursor.length()? })
    })?;
    let consumers = cursor.list(|cursor| {
        let (name, seen_at) = (cursor.text()?.to_vec()?, cursor.millis()?);
        let active_at = if version >= 3 { cursor.millis()? } else { seen_at };
        Ok(GroupConsumer { name, seen_at, active_at, pending: cursor.list(raw_id)? })
    })?;
    let released = if version >= 5 { cursor.list(raw_id)? } else { Vec::new() };
    Ok(Group { name, last_delivered, entries_read, pending, consumers, released })
}

/// Fills in what the first version lacks, for a stream of so many `messages` from the id `first` on.
pub fn complete(state: &mut StreamState, first: Id, messages: u64) {
    if state.saved_version > 1 {
        return;
    }
    (state.first_id, state.entries_added) = (first, messages);
    for group in &mut state.groups {
        // Without a record of deletions, only a place at either end can be counted.
        group.entries_read = match group.last_delivered {
            _ if messages == 0 => Some(0),
            id if id == state.last_id => Some(messages),
            id if id <= first => Some(u64::from(id == first)),
            _ => None,
        };
    }
}
