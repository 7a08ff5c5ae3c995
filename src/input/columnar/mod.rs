//! What Parquet and Arrow share: typed columns, which may nest, become the same bytes from either.
//!
//! A format describes its schema as a `nest` of leaves, and reads each leaf as a `column` of values and levels.
//! `select` chooses the leaves, `form` spells each value, `nested` makes JSON of what nests, and `batches` hands on
//! the rows. `limits` keeps decoders within their memory, and their failures in words.

pub mod batches;
pub mod column;
pub mod form;
pub mod limits;
pub mod nest;
mod nested;
pub mod select;
