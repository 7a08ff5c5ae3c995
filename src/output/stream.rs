//! A stream as an RDB value.
//!
//! ```text
//! | nodes | for each: its first id as a string, its listpack as a string | its state |
//! ```
//!
//! A stream from layouts has the oldest form of state, which every server loads. The later ones add what follows from it in a
//! stream from which nothing was deleted: the first id, and how many messages were ever added.

use super::stream_state;
use super::writer::Blocks;
use crate::base::copy::Buffer;
use crate::base::error::{Error, Result, excerpt};
use crate::base::units::Count;
use crate::data::key::Key;
use crate::format::listpack::{self, BackLengths};
use crate::format::rdb;
use crate::format::stream::{Id, Message};
use crate::format::stream_node::{Cutter, Node, NodeLimit};
use crate::format::stream_state::StreamState;
use std::collections::VecDeque;

/// A stream or a node up to this size is held until it is complete. A larger one takes a first pass for its totals.
const HELD_BYTES: u64 = 256 << 10;
/// The most that a message adds to its fields and values, even in a node of its own.
const MOST_FRAMING: u64 = 80;

/// `back_lengths` is `None` if the server is not known.
#[inline(never)]
pub fn write(
    key: &Key<'_>,
    limit: NodeLimit,
    back_lengths: Option<BackLengths>,
    version: u8,
    out: &mut Blocks<'_>,
) -> Result<()> {
    let last_id = if key.shape.entries == 0 {
        rdb::write_length(out.bytes(), 0);
        Id::default()
    } else {
        write_messages(key, limit, back_lengths, out)?
    };
    let written = StreamState { last_id, ..StreamState::default() };
    let state = key.extras.and_then(|extras| extras.stream).unwrap_or(&written);
    stream_state::write(state, key.shape.entries, version, out)
}

/// Returns the id of the last.
fn write_messages(
    key: &Key<'_>,
    limit: NodeLimit,
    back_lengths: Option<BackLengths>,
    out: &mut Blocks<'_>,
) -> Result<Id> {
    let back_lengths = back_lengths.map_or_else(|| check_portable(key).map(|()| BackLengths::Exact), Ok)?;
    let cutter = || Cutter::new(limit, back_lengths);
    if key.shape.listpack_size() + MOST_FRAMING * key.shape.entries <= HELD_BYTES {
        let start = out.bytes().len();
        let (nodes, last) = write_nodes(key, cutter(), VecDeque::new(), &mut out.held())?;
        prepend(out.bytes(), start, |out| rdb::write_length(out, nodes));
        return Ok(last);
    }
    let (nodes, large) = count_nodes(key, cutter())?;
    rdb::write_length(out.bytes(), nodes);
    write_nodes(key, cutter(), large, out).map(|(_, last)| last)
}

/// Returns how many there were, and the last id.
fn write_nodes(
    key: &Key<'_>,
    mut cutter: Cutter,
    mut large: VecDeque<Node>,
    out: &mut Blocks<'_>,
) -> Result<(u64, Id)> {
    let (mut nodes, mut held_from, mut last) = (0, None, Id::default());
    key.each(|entry| {
        let message = Message::read(entry.value);
        if let Some((full, _)) = cutter.push(message) {
            end_node(&full, held_from, out.bytes());
            out.make_room()?;
        }
        if cutter.node.messages == 1 {
            nodes += 1;
            held_from = Some(out.bytes().len());
            if large.front().is_some_and(|node| node.first == message.id) {
                write_head(&large.pop_front().expect("a front"), out.bytes());
                held_from = None;
            }
        }
        cutter.write(message, out.bytes());
        last = message.id;
        if held_from.is_none() { out.make_room() } else { Ok(()) }
    })?;
    end_node(&cutter.node, held_from, out.bytes());
    Ok((nodes, last))
}

/// How many nodes there are, and those that are too large to hold.
fn count_nodes(key: &Key<'_>, mut cutter: Cutter) -> Result<(u64, VecDeque<Node>)> {
    let (mut nodes, mut large) = (0, VecDeque::new());
    let mut count = |node: Node| {
        nodes += 1;
        large.extend((node.size() > HELD_BYTES).then_some(node));
    };
    key.each(|entry| {
        cutter.push(Message::read(entry.value)).into_iter().for_each(|(full, _)| count(full));
        Ok(())
    })?;
    count(cutter.node);
    Ok((nodes, large))
}

fn write_head(node: &Node, out: &mut Buffer) {
    rdb::write_string(out, &node.first.to_bits().to_be_bytes());
    rdb::write_length(out, node.size());
    node.write_head(out);
}

/// A node that was held from some place in `out` gets its head there.
fn end_node(node: &Node, held_from: Option<usize>, out: &mut Buffer) {
    out.put_byte(listpack::END);
    if let Some(start) = held_from {
        prepend(out, start, |out| write_head(node, out));
    }
}

/// Puts what `write` appends at `start` instead.
fn prepend(out: &mut Buffer, start: usize, write: impl FnOnce(&mut Buffer)) {
    let end = out.len();
    write(out);
    let written = out.len() - end;
    out[start..].rotate_right(written);
}

/// A stream has no plain form, and a server that loads the other kind of back-length crashes when it reads it.
fn check_portable(key: &Key<'_>) -> Result<()> {
    if key.shape.fields.longest.max(key.shape.values.longest) <= listpack::MAX_PORTABLE_STRING {
        return Ok(());
    }
    key.each(|entry| {
        let message = Message::read(entry.value);
        let mut strings = message.fields().flat_map(<[_; 2]>::from);
        strings.find(|string| !listpack::Element::of(string).is_portable()).map_or(Ok(()), |string| {
            let (key, id, len) = (excerpt(key.name), message.id, Count(string.len() as u64));
            Err(Error::data(format!(
                "the message {id} of the stream {key} has a string of {len} bytes, which releases store in different ways"
            ))
            .with_hint("name the server with --target, or use --format resp"))
        })
    })
}
