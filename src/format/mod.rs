//! Byte formats. Each file knows one format and nothing about layouts, files or threads.

pub mod bitmap;
pub mod crc64;
pub mod geohash;
pub mod glob;
pub mod hyperloglog;
pub mod integer;
pub mod intset;
pub mod json;
pub mod listpack;
pub mod lzf;
pub mod rdb;
pub mod resp;
pub mod slot;
pub mod stream;
pub mod stream_node;
pub mod stream_state;
pub mod words;
