//! Sorting one key that is too large for one thread, or for memory.
//!
//! Its ranges are sorted in parallel and stored end to end. Every format needs the count before the
//! entries, and after this the entries can be read any number of times without a merge.

use super::cuts::{Giant, Partitioner};
use super::run::Extent;
use super::sorter::{Sorter, two_types};
use super::split::split;
use super::store::{Feed, Filling, Store};
use crate::base::error::Result;
use crate::data::record::{Kind, Record};
use crate::data::shape::Shape;
use crate::job::resources::Resources;
use std::sync::Mutex;

/// The giant's shape, and its distinct entries in output order as the only partition of a store.
pub(super) fn settle(resources: &Resources, giant: &Giant, from: &Store) -> Result<(Shape, Store)> {
    let allowance = from.spare / 2;
    Settling::collect(resources, giant, allowance, |settling| match giant.kind {
        Kind::List => settling.sort_each(&from.extent(giant.partitions.clone()).pieces(resources.piece())),
        _ => settling.add_ranges(&from.extents(giant.partitions.clone()), allowance),
    })
}

struct Settling<'a> {
    resources: &'a Resources,
    giant: &'a Giant,
    shape: &'a Mutex<Shape>,
    feeds: Vec<Feed<'a>>,
}

impl Settling<'_> {
    /// The shape and the store of whatever `add` appends.
    fn collect(
        resources: &Resources,
        giant: &Giant,
        allowance: u64,
        add: impl FnOnce(&mut Settling<'_>) -> Result<()>,
    ) -> Result<(Shape, Store)> {
        let (shape, entries) =
            (Mutex::new(Shape::new(giant.kind)), Filling::partitioned(resources, Partitioner::single(), allowance));
        add(&mut Settling { resources, giant, shape: &shape, feeds: resources.workers.states(|| entries.feed()) })?;
        Ok((shape.into_inner().unwrap(), entries.finish()?))
    }

    /// Appends consecutive ranges of ranks.
    fn add_ranges(&mut self, ranges: &[Extent<'_>], allowance: u64) -> Result<()> {
        let piece = self.resources.piece();
        ranges.chunk_by(|a, b| a.bytes() <= piece && b.bytes() <= piece).try_for_each(|ranges| match ranges {
            [range] if range.bytes() > piece => self.add_large_range(range, allowance),
            _ => self.sort_each(ranges),
        })
    }

    /// A range is large when fields repeat, which no cut can help, or when the key is so large that one
    /// round of cuts was not enough. So drop the repeats within each piece, and then cut again.
    fn add_large_range(&mut self, range: &Extent<'_>, allowance: u64) -> Result<()> {
        let piece = self.resources.piece();
        let (_, thinned) =
            Self::collect(self.resources, self.giant, allowance, |thinning| thinning.sort_each(&range.pieces(piece)))?;
        if thinned.bytes() <= piece {
            return self.sort_each(&thinned.extents(0..1));
        }
        let store = split(self.resources, &thinned.extent(0..1), thinned.spare)?;
        let ranges = store.extents(0..store.sizes.len());
        // What neither step shrinks is a few records that are each about as large as a piece.
        if store.sizes.contains(&range.bytes()) {
            self.sort_each(&ranges)
        } else {
            self.add_ranges(&ranges, store.spare)
        }
    }

    /// Sorts each piece on its own and appends the results.
    fn sort_each(&mut self, pieces: &[Extent<'_>]) -> Result<()> {
        let Self { resources, giant, shape, .. } = *self;
        let mut states: Vec<_> = self.feeds.iter_mut().map(|feed| (Sorter::default(), feed)).collect();
        resources.workers.run(pieces.iter().map(Ok), &mut states, |(sorter, feed), piece, turn| {
            sorter.each_key(piece, |sorted| {
                if sorted.shape.kind != giant.kind {
                    return Err(two_types(&giant.key, giant.kind, sorted.shape.kind));
                }
                shape.lock().unwrap().merge(sorted.shape);
                // The key is known, so it is not stored with every entry again.
                for place in sorted.places {
                    feed.push(&Record { key: &[], ..place.record(sorted.data) }, turn)?;
                }
                Ok(())
            })?;
            feed.end_task(turn, || Ok(()))
        })
    }
}
