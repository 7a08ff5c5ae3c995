//! Which shard a key belongs to, and the order of keys that follows from it.

use crate::error::{Error, Result};
use crate::format::slot::SLOTS;
use crate::job::Job;

/// The most shards in a job: a cluster cannot have more masters than slots.
pub const MAX_SHARDS: usize = SLOTS;

/// How a job's keys are spread over servers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sharding {
    /// One server takes everything.
    Single,
    /// The masters of a cluster, by slot.
    Cluster(SlotMap),
    /// This many standalone servers, by the value of `--shard-by`.
    ByValue(usize),
}

impl Sharding {
    pub fn of(job: &Job) -> Result<Self> {
        match (job.shards, &job.shard_by) {
            (None, None) => Ok(Self::Single),
            (None, Some(_)) => {
                Err(Error::job("--shard-by does not say how many shards there are").with_hint("add --shards N"))
            }
            (Some(count), _) if !(1..=MAX_SHARDS).contains(&count) => {
                Err(Error::job(format!("--shards {count} is not between 1 and {MAX_SHARDS}")))
            }
            (Some(count), Some(_)) => Ok(Self::ByValue(count)),
            (Some(count), None) => Ok(Self::Cluster(SlotMap::even(count))),
        }
    }

    pub fn shards(&self) -> usize {
        match self {
            Self::Single => 1,
            Self::Cluster(map) => map.shards,
            Self::ByValue(count) => *count,
        }
    }
}

/// The owner of every slot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SlotMap {
    pub shards: usize,
    /// A shard's number for each of the 16,384 slots.
    pub owners: Vec<u16>,
}

impl SlotMap {
    /// The ranges that `redis-cli --cluster create` gives `shards` masters. It works them out in
    /// 32-bit floats, so this must too.
    pub fn even(shards: usize) -> Self {
        let share = SLOTS as f32 / shards as f32;
        let (mut owners, mut cursor) = (Vec::with_capacity(SLOTS), 0f32);
        for shard in 0..shards {
            let end = if shard + 1 == shards { SLOTS } else { (cursor + share - 1.0).round() as usize + 1 };
            owners.resize(end.max(owners.len() + 1).min(SLOTS), shard as u16);
            cursor += share;
        }
        Self { shards, owners }
    }
}

/// Numbers every pair of shard and slot in output order: by shard, then by slot. That number is a
/// record's *lane*.
#[derive(Debug)]
pub struct Lanes {
    of_slot: Vec<u16>,
    /// The shard and slot of each of the first 16,384 lanes.
    places: Vec<(u16, u16)>,
    /// With `--shard-by`, every shard has all slots, and the lanes repeat for each.
    repeats: usize,
}

impl Lanes {
    pub fn new(sharding: &Sharding) -> Self {
        let owner = |slot: u16| if let Sharding::Cluster(map) = sharding { map.owners[usize::from(slot)] } else { 0 };
        let mut places: Vec<_> = (0..SLOTS as u16).map(|slot| (owner(slot), slot)).collect();
        places.sort_unstable();
        let mut of_slot = vec![0; SLOTS];
        for (lane, (_, slot)) in places.iter().enumerate() {
            of_slot[usize::from(*slot)] = lane as u16;
        }
        Self { of_slot, places, repeats: if let Sharding::ByValue(count) = sharding { *count } else { 1 } }
    }

    pub fn count(&self) -> u32 {
        (self.repeats * SLOTS) as u32
    }

    /// `shard_value` is the record's value of `--shard-by`, if the job has that option.
    #[inline(always)]
    pub fn lane(&self, slot: u16, shard_value: Option<u64>) -> u32 {
        let repeat = shard_value.map_or(0, |value| value % self.repeats as u64) as u32;
        repeat * SLOTS as u32 + u32::from(self.of_slot[usize::from(slot)])
    }

    /// The shard and slot of a lane.
    #[inline(always)]
    pub fn place(&self, lane: u32) -> (usize, u16) {
        let (shard, slot) = self.places[lane as usize % SLOTS];
        (lane as usize / SLOTS + usize::from(shard), slot)
    }
}
