//! What passes between stages: batches and columns from the input to the layout, records and rows from
//! the layout to grouping, and keys with their shapes from there to whatever writes, prices or loads them.

pub mod action;
pub mod batch;
pub mod bottom_k;
pub mod column;
pub mod consumer;
pub mod erased;
pub mod examples;
pub mod extras;
pub mod held;
pub mod key;
pub mod lifetime;
pub mod messages;
pub mod names;
pub mod order;
pub mod packing;
pub mod record;
pub mod row;
pub mod shape;
pub mod value;
