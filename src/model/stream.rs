//! A stream's nodes, and the radix tree that finds them by their first ids.

use super::allocator::class;
use super::bin::{Bins, Part, Parts, Storage};
use super::radix::node_size;
use crate::data::messages::Messages;
use crate::data::shape::Shape;
use crate::format::stream::Id;
use crate::format::stream_node::{End, Node, NodeLimit, Outline};
use crate::target::steps::fits_one_step;
use xxhash_rust::xxh3::xxh3_64;

const ID_BYTES: usize = 16;
/// Of a stream that is only expected, this many nodes stand for all.
const SAMPLED_NODES: u64 = 400;
/// Past this many messages in such a node, they are added several at a time.
const SINGLE_MESSAGES: u64 = 128;
/// More than the integers of a message take.
const MOST_FRAMING: u64 = 40;

/// Counts the parts of one stream as its nodes come.
pub struct StreamParts<'a, P> {
    bins: &'a mut P,
    /// Whether the key is too large for one `RESTORE`.
    is_large: bool,
    /// The weight of the latest node.
    times: f64,
    latest: Option<Id>,
    /// Along the path to the latest id, how many ways there are so far at each byte. Zero for only one.
    branches: [usize; ID_BYTES],
}

impl<'a, P: Parts> StreamParts<'a, P> {
    pub fn new(bins: &'a mut P, shape: &Shape) -> Self {
        Self { bins, is_large: !fits_one_step(shape), times: 0.0, latest: None, branches: [0; ID_BYTES] }
    }

    /// Counts the next node `times`. The last one completes the tree.
    pub fn add(&mut self, node: &Node, end: End, times: f64) {
        let part = Part::StreamNode { class: class(node.size()) as u32, end, is_large: self.is_large };
        self.bins.add(Storage::Stream, part, node.payload, node.size() - node.payload, times);
        if let Some(latest) = self.latest.replace(node.first) {
            let fork = (latest.to_bits() ^ node.first.to_bits()).leading_zeros() as usize / 8;
            self.close_from(fork + 1);
            self.branches[fork] = self.branches[fork].max(1) + 1;
        }
        self.times = times;
        if end == End::Stream {
            self.close_from(0);
        }
    }

    /// Counts the path to the latest id from the byte at `depth` on, which no later id shares.
    fn close_from(&mut self, depth: usize) {
        let mut add = |bytes, pointers| {
            self.bins.add(Storage::Stream, Part::TreeNode(node_size(bytes, pointers) as u16), 0, 0, self.times)
        };
        // The leaf points to the listpack.
        add(0, 1);
        for stretch in self.branches[depth..].chunk_by(|a, b| a + b == 0) {
            if stretch[0] == 0 { add(stretch.len(), 1) } else { add(stretch[0], stretch[0]) }
        }
        self.branches[depth..].fill(0);
    }
}

/// Counts the parts of `weight` streams that are typical of `shape`, by filling one with made-up messages.
pub fn add_typical(shape: &Shape, limit: NodeLimit, bins: &mut impl Parts, weight: f64) {
    let (mut typical, mut sample) = (Typical::new(shape), Bins::default());
    let (mut parts, mut node, mut nodes) = (StreamParts::new(&mut sample, shape), Node::default(), 0);
    let mut counted = 0;
    while typical.done < shape.entries && nodes < SAMPLED_NODES {
        let message = typical.next();
        if let Some((full, end)) = node.push(message, limit) {
            nodes += 1;
            counted += full.messages;
            parts.add(&full, if nodes == SAMPLED_NODES { End::Stream } else { end }, 1.0);
        }
        // Where nodes may be very large, the work must not grow with them.
        let room = limit.most_bytes().saturating_sub(node.size()) / (message.names + message.values + MOST_FRAMING);
        let more = (node.messages / SINGLE_MESSAGES).min(room).min(limit.most_messages() - node.messages);
        node.add(&message, typical.repeat(&message, more));
    }
    if nodes < SAMPLED_NODES {
        counted += node.messages;
        parts.add(&node, End::Stream, 1.0);
    }
    bins.merge(&sample, weight * shape.entries as f64 / counted as f64);
}

/// Messages that add up to a shape. They are the same in every run.
struct Typical<'a> {
    shape: &'a Shape,
    messages: Messages,
    done: u64,
    /// Bytes of listpack elements that are still to be given out.
    names: u64,
    values: u64,
    /// How far the sizes of the values spread, as a share of their mean.
    spread: f64,
    likeness: f64,
    last: Option<Id>,
}

impl<'a> Typical<'a> {
    fn new(shape: &'a Shape) -> Self {
        let Shape { fields, values, entries, .. } = *shape;
        let messages = shape.messages.expect("a stream has messages");
        let [bytes, packed] = [fields.bytes + values.bytes, values.packed].map(|total| total as f64 / entries as f64);
        let (spread, likeness) = (messages.byte_spread(bytes) / packed, messages.likeness());
        Self { shape, messages, done: 0, names: fields.packed, values: values.packed, spread, likeness, last: None }
    }

    fn next(&mut self) -> Outline {
        let Shape { fields, values, entries, .. } = self.shape;
        let (left, random) = (entries - self.done, xxh3_64(&(entries.rotate_left(32) ^ self.done).to_le_bytes()));
        let [size, kind] = [random >> 32, random & u64::from(u32::MAX)].map(|bits| (bits as f64 + 0.5) / 2f64.powi(32));
        // Evenly around the mean, or else as many small ones and a few large ones, with the same spread.
        let factor = match self.spread * 3f64.sqrt() {
            _ if left == 1 => 1.0,
            reach @ ..1.0 => 1.0 + reach * (2.0 * size - 1.0),
            _ => {
                let power = self.spread * (self.spread + self.spread.hypot(1.0));
                (power + 1.0) * size.powf(power)
            }
        };
        let packed = ((self.values as f64 / left as f64 * factor + kind * 1e3 % 1.0) as u64).min(self.values);
        let names = self.names / left;
        let framing = ((fields.packed + values.packed) as f64 - (fields.bytes + values.bytes) as f64) / *entries as f64;
        let outline = Outline {
            id: self.next_id(),
            pairs: self.messages.pairs().round() as u64,
            text: ((names + packed) as f64 - framing).round() as u64,
            names,
            values: packed,
            has_first_names: kind < self.likeness,
        };
        (self.names, self.values, self.done) = (self.names - names, self.values - packed, self.done + 1);
        outline
    }

    /// Ids advance evenly. Sequences that span less than the messages count within each millisecond.
    fn next_id(&mut self) -> Id {
        let Messages { millis, sequences, seen, .. } = self.messages;
        let steps = u128::from(self.shape.entries.max(2) - 1);
        let along = |[first, last]: [u64; 2]| first + (u128::from(last - first) * u128::from(self.done) / steps) as u64;
        let counts_on = sequences[1] - sequences[0] >= seen / 2;
        let id = Id { millis: along(millis), sequence: if counts_on { along(sequences) } else { sequences[0] } };
        let follower = self.last.map(|last| Id { sequence: last.sequence.saturating_add(1), ..last });
        *self.last.insert(follower.map_or(id, |follower| follower.max(id)))
    }

    /// Gives out up to `count` more like `message`, and says how many. The last one takes what is left.
    fn repeat(&mut self, message: &Outline, count: u64) -> u64 {
        let left = (self.shape.entries - self.done).saturating_sub(1);
        let count = count.min(left / 2).min(self.values / message.values.max(1));
        self.names -= message.names * count;
        self.values -= message.values * count;
        self.done += count;
        count
    }
}
