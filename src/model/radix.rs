//! The radix tree in which a Redis 6.2 cluster node keeps each key again, behind its slot's two bytes.
//!
//! ```text
//! node = | header: 4 | bytes | padding to 8 | pointers |
//! ```
//!
//! A node is a branch, with a pointer for each byte, or a run of bytes with one pointer. The tree's size
//! depends on the prefixes that keys share, so it is built for a sample of whole slots.

use crate::data::bottom_k::BottomK;
use crate::target::Allocator;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// The most memory for one node's sample, and for those of a whole cluster.
const NODE_BYTES: usize = 512 << 10;
const CLUSTER_BYTES: usize = 8 << 20;
/// Fewer keys than this give a mean that may be off by a percent of the server's memory.
const CLOSE_SAMPLE: usize = 500;
/// A key's share of the branches among random keys, with the allocator's rounding.
const TYPICAL_BRANCHING: f64 = 16.0;
/// A key's rank is its slot, above this many bits of its hash.
const HASH_BITS: u32 = 48;

/// The keys of some slots.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeySample(BottomK);

impl KeySample {
    /// For one of a cluster's `nodes`.
    pub fn new(nodes: usize) -> Self {
        Self(BottomK::new(usize::MAX, NODE_BYTES.min(CLUSTER_BYTES / nodes.max(1))))
    }

    #[inline]
    pub fn add(&mut self, slot: u16, key: &[u8]) {
        // With their bits reversed, any range of slots has its share of the first.
        let first_rank = u64::from(slot.reverse_bits()) << HASH_BITS;
        if self.0.takes(first_rank) {
            self.0.offer(first_rank | xxh3_64(key) >> (u64::BITS - HASH_BITS), key);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.0.merge(&other.0);
    }

    /// The tree of `keys` like the sample's in `slots` slots, and whether the sample supports the figure.
    pub fn tree_bytes(&self, keys: f64, key_bytes: f64, slots: f64, allocator: Allocator) -> (f64, bool) {
        let slot_of = |rank: u64| (rank >> HASH_BITS) as u16;
        let mut sample: Vec<_> = self.0.iter().map(|(rank, key)| (slot_of(rank), key)).collect();
        // The last slot is incomplete. It counts only if the others hold less of the sample than it does.
        let whole = sample.partition_point(|(slot, _)| self.0.end().is_none_or(|end| *slot < slot_of(end)));
        let is_close = self.0.end().is_none() && !sample.is_empty() || whole >= CLOSE_SAMPLE;
        if whole >= CLOSE_SAMPLE.min(sample.len() - whole) {
            sample.truncate(whole);
        }
        sample.sort_unstable();

        let tree = Tree(allocator);
        let per_key = if sample.is_empty() {
            (tree.node((key_bytes / keys) as usize, 1) + tree.node(0, 0)) as f64 + TYPICAL_BRANCHING - key_bytes / keys
        } else {
            let built: u64 = sample.chunk_by(|a, b| a.0 == b.0).map(|slot| tree.below_slot(slot)).sum();
            let lengths: usize = sample.iter().map(|(_, key)| key.len()).sum();
            (built as f64 - lengths as f64) / sample.len() as f64
        };
        // The two levels of slot bytes have a byte and a pointer for each slot.
        (key_bytes + keys * per_key + 9.0 * slots, is_close)
    }
}

/// The size of a node, here and in the tree of a stream.
pub fn node_size(bytes: usize, pointers: usize) -> u64 {
    ((4 + bytes).next_multiple_of(8) + 8 * pointers) as u64
}

struct Tree(Allocator);

impl Tree {
    fn node(&self, bytes: usize, pointers: usize) -> u64 {
        self.0.grant(node_size(bytes, pointers))
    }

    /// The nodes for one slot's sorted keys.
    fn below_slot(&self, keys: &[(u16, &[u8])]) -> u64 {
        let mut bytes = 0;
        each_node(keys, |(_, key)| key, false, |size| bytes += self.0.grant(size));
        bytes
    }
}

/// Calls `each` with the size of every node in the tree of `items`, whose keys are sorted and distinct.
pub fn each_node<T>(items: &[T], key: impl Fn(&T) -> &[u8], has_values: bool, mut each: impl FnMut(u64)) {
    let mut subtrees = vec![(items, 0)];
    while let Some((items, depth)) = subtrees.pop() {
        // A key that ends here is only a flag in this node, and a pointer to its value.
        let ending = items.iter().take_while(|item| key(item).len() == depth).count();
        let (items, value) = (&items[ending..], usize::from(ending > 0 && has_values));
        let (Some(first), Some(last)) = (items.first(), items.last()) else {
            each(node_size(0, value));
            continue;
        };
        let run = key(first)[depth..].iter().zip(&key(last)[depth..]).take_while(|(a, b)| a == b).count();
        if run > 0 {
            each(node_size(run, 1 + value));
            subtrees.push((items, depth + run));
        } else {
            let before = subtrees.len();
            subtrees.extend(items.chunk_by(|a, b| key(a)[depth] == key(b)[depth]).map(|items| (items, depth + 1)));
            each(node_size(subtrees.len() - before, subtrees.len() - before + value));
        }
    }
}
