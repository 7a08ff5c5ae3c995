//! A stream's consumer groups.
//!
//! ```text
//! stream -> tree of groups -> group -> tree of pending ids -> pending message
//!                                   -> tree of consumers -> consumer -> tree of its own pending ids
//! ```

use super::bin::{Extra, Part, Parts, Storage, length};
use super::radix::each_node;
use crate::format::stream::Id;
use crate::format::stream_state::Group;

/// A list of the groups in which one message is pending, and a link in it.
const LIST: u64 = 48;
const LINK: u64 = 24;
const TREE_HEADER: u64 = 32;

/// Counts the parts of the groups of `weight` such streams.
pub fn add(groups: &[Group], parts: &mut impl Parts, weight: f64) {
    if groups.is_empty() {
        return;
    }
    let mut add = |extra, size: u64, count: usize| {
        parts.add(Storage::Stream, Part::Extra(extra, size as u32), 0, 0, weight * count as f64);
    };
    let mut all_pending = Vec::new();
    add_tree(groups.iter().map(|group| &group.name), &mut add);
    for group in groups {
        add(Extra::Group, 0, 1);
        add(Extra::Pending, 0, group.pending.len());
        let pending = group.pending.iter().map(|pending| id_bytes(&pending.id));
        all_pending.extend(pending.clone());
        add_tree(pending, &mut add);
        add_tree(group.consumers.iter().map(|consumer| &consumer.name), &mut add);
        for consumer in &group.consumers {
            add(Extra::Consumer, length(consumer.name.len() as u64).into(), 1);
            add_tree(consumer.pending.iter().map(id_bytes), &mut add);
        }
    }
    if !all_pending.is_empty() {
        add(Extra::Reference, LINK, all_pending.len());
        all_pending.sort_unstable();
        all_pending.dedup();
        add(Extra::Reference, LIST, all_pending.len());
        add(Extra::Reference, TREE_HEADER, 1);
        each_node(&all_pending, |id| id, true, |size| add(Extra::Reference, size, 1));
    }
}

fn id_bytes(id: &Id) -> [u8; 16] {
    id.to_bits().to_be_bytes()
}

fn add_tree<K: AsRef<[u8]> + Ord>(keys: impl Iterator<Item = K>, add: &mut impl FnMut(Extra, u64, usize)) {
    let mut keys = Vec::from_iter(keys);
    keys.sort_unstable();
    add(Extra::Tree, 0, 1);
    each_node(&keys, K::as_ref, true, |size| add(Extra::Node, size, 1));
}
