//! What follows a stream's nodes in an RDB, in each version of the form.

use super::writer::Blocks;
use crate::base::copy::Buffer;
use crate::base::error::Result;
use crate::format::rdb::{write_length, write_string};
use crate::format::stream::Id;
use crate::format::stream_state::{Group, Idempotency, StreamState};

pub fn write(state: &StreamState, messages: u64, version: u8, out: &mut Blocks<'_>) -> Result<()> {
    write_length(out.bytes(), messages);
    write_id(out.bytes(), state.last_id);
    if version >= 2 {
        write_id(out.bytes(), state.first_id);
        write_id(out.bytes(), state.max_deleted_id);
        write_length(out.bytes(), state.entries_added);
    }
    write_length(out.bytes(), state.groups.len() as u64);
    for group in &state.groups {
        write_group(out.bytes(), group, version);
        out.make_room()?;
    }
    if let Some(idempotency) = state.idempotency.as_ref().filter(|_| version >= 4) {
        write_idempotency(out.bytes(), idempotency);
    }
    Ok(())
}

fn write_id(out: &mut Buffer, id: Id) {
    write_length(out, id.millis);
    write_length(out, id.sequence);
}

fn write_raw_id(out: &mut Buffer, id: &Id) {
    out.put(&id.to_bits().to_be_bytes());
}

fn write_list<T>(out: &mut Buffer, items: &[T], write: impl Fn(&mut Buffer, &T)) {
    write_length(out, items.len() as u64);
    items.iter().for_each(|item| write(out, item));
}

fn write_group(out: &mut Buffer, group: &Group, version: u8) {
    write_string(out, &group.name);
    write_id(out, group.last_delivered);
    if version >= 2 {
        write_length(out, group.entries_read.unwrap_or(u64::MAX));
    }
    write_list(out, &group.pending, |out, pending| {
        write_raw_id(out, &pending.id);
        out.put(&pending.delivered_at.to_le_bytes());
        write_length(out, pending.deliveries);
    });
    write_list(out, &group.consumers, |out, consumer| {
        write_string(out, &consumer.name);
        out.put(&consumer.seen_at.to_le_bytes());
        if version >= 3 {
            out.put(&consumer.active_at.to_le_bytes());
        }
        write_list(out, &consumer.pending, write_raw_id);
    });
    if version >= 5 {
        write_list(out, &group.released, write_raw_id);
    }
}

fn write_idempotency(out: &mut Buffer, Idempotency { seconds, max_size, producers, added, duplicates }: &Idempotency) {
    write_length(out, *seconds);
    write_length(out, *max_size);
    write_list(out, producers, |out, producer| {
        write_string(out, &producer.name);
        write_list(out, &producer.requests, |out, (request, id)| {
            write_string(out, request);
            write_id(out, *id);
        });
    });
    write_length(out, *added);
    write_length(out, *duplicates);
}
