//! What each command does, from a [`Job`](crate::Job) to its result.

pub mod build;
pub mod estimate;
pub mod live;
pub mod lookup;
pub mod plan;
pub mod sample;
pub mod spark;
pub mod table;
