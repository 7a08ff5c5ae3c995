//! From records in input order to whole keys in output order, within the memory cap.
//!
//! Records are scattered into partitions (`cuts`, `run`) and held in memory (`store`, `template`) or
//! spilled (`spill`). Then each partition is sorted (`order`, `sorter`) and its keys go to a [`Consumer`]
//! (`drain`). A partition too large for that is cut first (`split`), and so is a single key (`giant`).

mod arena;
mod cuts;
mod drain;
mod giant;
mod ladder;
mod order;
mod run;
mod sorter;
mod spill;
mod split;
mod store;
mod template;
#[cfg(test)]
mod tests;

pub use drain::{Totals, drain};
pub use store::{Feed, Filling, Store};

use crate::base::control::Control;
use crate::base::copy::Buffer;
use crate::base::error::Result;
use crate::base::workers::Turn;
use crate::data::record::{Form, Record};
use crate::data::shape::{Entry, Shape};

/// One key with its distinct entries. A key need not fit in memory.
pub struct Group<'a> {
    pub key: &'a [u8],
    pub shard: usize,
    pub slot: u16,
    pub shape: &'a Shape,
    /// All keys of one task that have this set differ only in their number of entries, as far as sizes
    /// go: their names, fields and values have one length each, and any integers are the same.
    pub is_alike: bool,
    entries: Entries<'a>,
}

enum Entries<'a> {
    Sorted { data: &'a [u8], form: Option<Form>, places: &'a [order::Place] },
    Stored { extent: &'a run::Extent<'a>, control: &'a Control },
}

impl Group<'_> {
    /// Calls `each` for every entry: a list's in input order, a bitmap's by offset, and the others in
    /// an order that depends on the fields alone. May be called again.
    #[inline(always)]
    pub fn each(&self, mut each: impl FnMut(Entry<'_>) -> Result<()>) -> Result<()> {
        match self.entries {
            Entries::Sorted { data, form: Some(form), places } => {
                for place in places {
                    each(sorter::entry(&form.read(&data[place.offset()..])))?;
                }
                Ok(())
            }
            Entries::Sorted { data, form: None, places } => {
                for place in places {
                    each(sorter::entry(&place.record(data)))?;
                }
                Ok(())
            }
            Entries::Stored { extent, control } => {
                let mut data = Buffer::default();
                for slice in &extent.0 {
                    control.check()?;
                    data.clear();
                    slice.append_to(&mut data)?;
                    for (_, record) in Record::all(&data) {
                        each(sorter::entry(&record))?;
                    }
                }
                Ok(())
            }
        }
    }

    /// Calls `each` with the bytes of a bitmap, in consecutive blocks of at most 64 KiB.
    pub fn each_bitmap_block(&self, mut each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        const BLOCK: u64 = 64 << 10;
        let len = self.shape.values.bytes;
        let (mut block, mut start) = (vec![0u8; len.min(BLOCK) as usize], 0);
        self.each(|entry| {
            let (offset, is_set) = entry.bit();
            let byte = u64::from(offset / 8);
            while byte >= start + BLOCK {
                each(&block)?;
                block.fill(0);
                start += BLOCK;
            }
            block[(byte - start) as usize] |= u8::from(is_set) << (7 - offset % 8);
            Ok(())
        })?;
        each(&block[..(len - start) as usize])
    }
}

/// Takes the keys of a job, on several threads at once.
///
/// Keys come in tasks, each a stretch of the output order. A thread calls [`group`](Self::group) for
/// each key of its task and then [`end_task`](Self::end_task). Whatever must happen in output order
/// happens after [`Turn::wait`]. After an error nothing more is called for that task, and no new task
/// starts. Where tasks begin and end depends on the memory cap, so output must not.
pub trait Consumer: Sync {
    /// What each thread keeps for itself.
    type State: Send;

    /// Whether tasks come in output order. If not, they alternate between shards.
    const ORDERED: bool = true;

    fn state(&self) -> Self::State;

    fn group(&self, state: &mut Self::State, group: &Group<'_>, turn: &Turn<'_>) -> Result<()>;

    fn end_task(&self, _state: &mut Self::State, _turn: &Turn<'_>) -> Result<()> {
        Ok(())
    }
}

/// Two consumers in one pass.
impl<A: Consumer, B: Consumer> Consumer for (&A, &B) {
    type State = (A::State, B::State);

    const ORDERED: bool = A::ORDERED || B::ORDERED;

    fn state(&self) -> Self::State {
        (self.0.state(), self.1.state())
    }

    #[inline(always)]
    fn group(&self, (a, b): &mut Self::State, group: &Group<'_>, turn: &Turn<'_>) -> Result<()> {
        self.0.group(a, group, turn)?;
        self.1.group(b, group, turn)
    }

    fn end_task(&self, (a, b): &mut Self::State, turn: &Turn<'_>) -> Result<()> {
        self.0.end_task(a, turn)?;
        self.1.end_task(b, turn)
    }
}
