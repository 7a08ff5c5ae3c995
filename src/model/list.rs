//! Where servers cut a list into nodes.

use super::bin::{Bins, PackedSizes, Part, Parts, Storage, length};
use super::contents::{Contents, ListItem};
use crate::base::error::Result;
use crate::data::packing::{ZIPLIST_OVERHEAD, successor_share};
use crate::format::listpack;
use crate::target::steps::COMMAND_ENTRIES;

/// What a server adds to an element's length when it guesses whether that fits a listpack node.
const GUESSED_FRAMING: u64 = 8;

/// The most that a node takes.
#[derive(Clone, Copy)]
pub struct NodeLimit {
    bytes: u64,
    elements: u64,
}

impl NodeLimit {
    /// From `list-max-listpack-size`.
    pub fn new(setting: i64) -> Self {
        match setting {
            0.. => Self { bytes: 8192, elements: setting.max(1) as u64 },
            _ => Self { bytes: 2048 << setting.unsigned_abs().min(5), elements: u64::MAX },
        }
    }

    /// Whether every server keeps a list of at most this size in one node.
    #[inline]
    pub fn surely_holds(self, elements: u64, size: u64) -> bool {
        // A guess exceeds the truth by most for the longest integer.
        elements <= self.elements && size + 20 + GUESSED_FRAMING <= self.bytes
    }

    /// Counts the nodes of `weight` such lists, and returns how they are stored.
    pub fn cut(self, list: &impl Contents, bins: &mut impl Parts, weight: f64) -> Result<Storage> {
        let mut cutters = [Way::Ziplist, Way::Listpack, Way::Commands].map(|way| NodeFiller::new(way, self));
        let mut parts = Bins::default();
        list.items(|item, count| {
            if item.len > self.bytes {
                parts.add(Storage::List, Part::LoneElement(length(item.len)), item.len, 0, count as f64);
            }
            cutters.iter_mut().for_each(|cutter| cutter.push(item, count, &mut parts));
        })?;
        let [_, restored, pushed] = cutters.map(|cutter| cutter.finish(&mut parts));
        let storage = match (restored, pushed) {
            (true, true) => Storage::SmallList,
            (true, false) => Storage::SmallIfRestored,
            (false, true) => Storage::SmallIfPushed,
            (false, false) => Storage::List,
        };
        bins.merge_as(storage, &parts, weight);
        Ok(storage)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Ziplist,
    Listpack,
    /// A list starts as a bare listpack, and takes a whole command if the text alone would fit.
    Commands,
}

#[derive(Clone, Copy, Default)]
struct ListNode {
    elements: u64,
    /// Without the node's header.
    size: u64,
    text: u64,
    last_len: u64,
}

struct NodeFiller {
    way: Way,
    limit: NodeLimit,
    node: ListNode,
    has_closed: bool,
    /// While a list that commands build is bare: the current command's elements, and their totals.
    command: Option<(Vec<(ListItem, u64)>, ListNode)>,
}

impl NodeFiller {
    fn new(way: Way, limit: NodeLimit) -> Self {
        let command = (way == Way::Commands).then(Default::default);
        Self { way, limit, node: ListNode::default(), has_closed: false, command }
    }

    fn push(&mut self, item: ListItem, mut count: u64, parts: &mut Bins) {
        let held = self.size();
        while count > 0
            && let Some((items, command)) = &mut self.command
        {
            let taken = count.min(COMMAND_ENTRIES - command.elements);
            count -= taken;
            items.push((item, taken));
            command.append(item, item.packed, taken);
            if held + command.text > self.limit.bytes || self.node.elements + command.elements > self.limit.elements {
                let items = std::mem::take(items);
                self.command = None;
                items.into_iter().for_each(|(item, count)| self.fill(item, count, parts));
            } else if command.elements == COMMAND_ENTRIES {
                self.end_command();
                return self.push(item, count, parts);
            }
        }
        self.fill(item, count, parts);
    }

    fn end_command(&mut self) {
        if let Some((items, command)) = &mut self.command {
            items.drain(..).for_each(|(item, count)| self.node.append(item, item.packed, count));
            *command = ListNode::default();
        }
    }

    fn fill(&mut self, item: ListItem, mut count: u64, parts: &mut Bins) {
        let size = if self.way == Way::Ziplist { item.zipped } else { item.packed };
        while count > 0 {
            let room = self.room(item, size);
            if room == 0 {
                self.close(parts, 1);
                if item.len > self.limit.bytes {
                    return;
                }
                // An empty node takes one element whatever its size.
                let full = self.room(item, size).max(1);
                let nodes = (count - 1) / full;
                if nodes > 0 {
                    self.node.append(item, size, full);
                    self.close(parts, nodes);
                }
                return self.node.append(item, size, count - nodes * full);
            }
            self.node.append(item, size, room.min(count));
            count -= room.min(count);
        }
    }

    /// How many more such elements the node takes.
    fn room(&self, item: ListItem, size: u64) -> u64 {
        let framing = match (self.way, item.len) {
            (Way::Ziplist, 0..64) => 2,
            (Way::Ziplist, 64..254) => 3,
            (Way::Ziplist, 254..16_384) => 7,
            (Way::Ziplist, _) => 10,
            _ => GUESSED_FRAMING,
        };
        let by_size =
            self.limit.bytes.checked_sub(self.size() + item.len + framing).map_or(0, |spare| spare / size + 1);
        by_size.min(self.limit.elements - self.node.elements)
    }

    fn size(&self) -> u64 {
        match self.way {
            Way::Ziplist => ZIPLIST_OVERHEAD + self.node.size - successor_share(self.node.last_len),
            Way::Listpack | Way::Commands => listpack::OVERHEAD + self.node.size,
        }
    }

    /// Counts the node `times` and starts another.
    fn close(&mut self, parts: &mut Bins, times: u64) {
        if self.node.elements > 0 {
            let [ziplist, listpack, variant] =
                [Way::Ziplist, Way::Listpack, Way::Commands].map(|way| if way == self.way { self.size() } else { 0 });
            let payload = self.node.text.min(self.node.size - self.node.elements);
            let part = Part::Packed(PackedSizes::new(ziplist, listpack, variant));
            parts.add(Storage::List, part, payload, self.size() - payload, times as f64);
        }
        self.has_closed = true;
        self.node = ListNode::default();
    }

    /// Whether the list ends as a bare listpack, where servers have those.
    fn finish(mut self, parts: &mut Bins) -> bool {
        self.end_command();
        let bare = if self.way == Way::Commands { self.command.is_some() } else { !self.has_closed };
        self.close(parts, 1);
        bare
    }
}

impl ListNode {
    fn append(&mut self, item: ListItem, size: u64, count: u64) {
        self.elements += count;
        self.size += size * count;
        self.text += item.len * count;
        self.last_len = item.len;
    }
}
