//! Whether two keys hold the same data, and what must change if they do not. `diff`, `--since`, `--sync` and
//! `verify` all ask here.
//!
//! Only data counts: not the order in which entries were saved, nor their encoding. The cheapest test comes
//! first: equal saved bytes, then equal digests, and only then a match of entry against entry.
//!
//! Entries are compared by their XXH3 hashes, 128 bits for a field and 64 for the value under it, so neither
//! key is held in memory. What grows with a key is one bit for each entry.

mod changes;
mod comparer;
mod comparison;
mod describe;
mod entries;
mod marks;
mod scope;
mod sequence;
mod stream_state;
mod string;
mod tally;
#[cfg(test)]
mod tests;

pub use changes::{Changes, EntryCounts};
pub use comparer::Comparer;
pub use comparison::{Comparison, ExpiryChange, ValueChange};
pub use scope::Scope;
pub use tally::{Findings, KeyChange, Tallier};
