//! From groups to bytes, and from bytes to files.
//!
//! An [`Encoder`] turns one key into bytes on any thread. A [`Writer`] puts those bytes in order and
//! gives them to a [`Sink`], which does the bookkeeping of files, counts and checksums.

mod rdb;
mod rdb_file;
mod writer;

pub use rdb::RdbEncoder;
pub use rdb_file::RdbFile;
pub use writer::{Blocks, Encoder, Sink, Writer};
