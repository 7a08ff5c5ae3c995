//! What each command does, from a [`Job`](crate::Job) to its result.

pub mod build;
pub mod columns;
pub mod diff;
pub mod estimate;
pub mod export;
pub mod sample;
pub mod table;
