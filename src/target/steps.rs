//! How much a server is given at once. Writers cut keys by these limits, and the memory model follows
//! the cuts, because a command's length decides how a new table is sized.

use crate::data::shape::Shape;

/// Entries in one command. A server takes about 0.15 ms for that many.
pub const COMMAND_ENTRIES: u64 = 1000;
/// Entries in one transaction.
pub const STEP_ENTRIES: u64 = 10 * COMMAND_ENTRIES;
/// A step ends with the entry that takes it past this many bytes.
pub const STEP_BYTES: u64 = 1 << 20;

/// Whether a key is small enough to be replaced in one step without stalling the server.
pub fn fits_one_step(shape: &Shape) -> bool {
    shape.entries <= STEP_ENTRIES && shape.fields.bytes + shape.values.bytes <= STEP_BYTES
}
