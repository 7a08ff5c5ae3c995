//! Reading an object in blocks, several of which are on their way while one is used.

use super::requests::get;
use super::task::{AT_ONCE, Task, in_order};
use super::transfer::Transfer;
use super::url::Object;
use crate::base::error::Result;
use std::io::{self, Cursor, Read};
use std::ops::Range;

const MIN_BLOCK: u64 = 1 << 20;
const MAX_BLOCK: u64 = 8 << 20;

type Blocks = Box<dyn Iterator<Item = Result<Vec<u8>>> + Send>;

/// The blocks on their way take a quarter of the transfer's memory. With little of it they are few, since a server
/// may read megabytes for the smallest range.
fn at_once(transfer: &Transfer) -> u64 {
    (transfer.memory / 4 / (MAX_BLOCK / 2)).clamp(2, AT_ONCE as u64)
}

fn block_size(transfer: &Transfer) -> u64 {
    (transfer.memory / 4 / at_once(transfer)).clamp(MIN_BLOCK, MAX_BLOCK)
}

fn cut(range: Range<u64>, size: u64) -> impl Iterator<Item = Range<u64>> {
    range.clone().step_by(size as usize).map(move |start| start..range.end.min(start + size))
}

fn fetch(object: &Object, blocks: impl Iterator<Item = Range<u64>> + Send + 'static, transfer: &Transfer) -> Blocks {
    let object = object.clone();
    Box::new(in_order(blocks.map(move |block| get(&object, block)), at_once(transfer) as usize, &transfer.control))
}

/// An object from its start to its end. A read that fails has the crate's error inside its own.
pub struct Download {
    opening: Option<Task<Vec<u8>>>,
    /// Nothing more is asked for until the opening has been read.
    rest: Blocks,
    block: Cursor<Vec<u8>>,
    transfer: Transfer,
}

impl Download {
    /// What is read first of a large object: enough to tell what it holds.
    pub const OPENING: u64 = 64 << 10;

    /// Asks for the opening, and does not wait.
    pub fn start(object: &Object, transfer: &Transfer) -> Self {
        let opening = if Self::takes_one_request(object, transfer) { object.size } else { Self::OPENING };
        Self {
            opening: (opening > 0).then(|| get(object, 0..opening)),
            rest: fetch(object, cut(opening..object.size, block_size(transfer)), transfer),
            block: Cursor::default(),
            transfer: transfer.clone(),
        }
    }

    /// Whether the object is so small that asking for parts of it would only take longer. Several such may be on
    /// their way at once.
    pub fn takes_one_request(object: &Object, transfer: &Transfer) -> bool {
        object.size <= (transfer.memory / 4 / AT_ONCE as u64).min(MIN_BLOCK)
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.block.position() == self.block.get_ref().len() as u64 {
            let next = self.opening.take().map(|task| task.wait(&self.transfer.control)).or_else(|| self.rest.next());
            self.block = Cursor::new(next.transpose().map_err(io::Error::other)?.unwrap_or_default());
        }
        self.block.read(buffer)
    }
}

/// Some ranges of an object, in the order of their places.
#[cfg(feature = "parquet")]
pub struct Ranges {
    places: std::iter::Peekable<std::vec::IntoIter<Range<u64>>>,
    blocks: Blocks,
}

#[cfg(feature = "parquet")]
impl Ranges {
    /// What lies past the end of the object is left out.
    pub fn new(object: &Object, mut ranges: Vec<Range<u64>>, transfer: &Transfer) -> Self {
        /// Reading this much that is not needed is cheaper than another request.
        const GAP: u64 = 64 << 10;
        ranges.retain(|range| !range.is_empty());
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, last| {
            let is_near = next.start <= last.end.saturating_add(GAP);
            last.end = if is_near { last.end.max(next.end) } else { last.end };
            is_near
        });
        let size = block_size(transfer);
        let places: Vec<_> = ranges.into_iter().flat_map(|it| cut(it.start..it.end.min(object.size), size)).collect();
        Self { blocks: fetch(object, places.clone().into_iter(), transfer), places: places.into_iter().peekable() }
    }

    /// The place and the bytes of the next block, if it starts before `end`.
    pub fn next_before(&mut self, end: u64) -> Result<Option<(u64, Vec<u8>)>> {
        let Some(place) = self.places.next_if(|place| place.start < end) else { return Ok(None) };
        Ok(Some((place.start, self.blocks.next().expect("a block for each place")?)))
    }
}
