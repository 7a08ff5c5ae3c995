//! From keys to bytes, and from bytes to files.
//!
//! An `Encoder` turns one key into bytes on any thread. A `Writer` puts those bytes in order and
//! gives them to a [`Sink`], which does the bookkeeping of files, counts and checksums. A [`Folder`]
//! joins the files of shards, and [`delivery`] says how to get the result into a server.

mod advice;
pub mod commands;
mod delivery;
mod encode;
mod expiry;
mod export;
mod file;
mod folder;
mod frame;
mod manifest;
mod patch;
mod rdb;
mod replace;
mod restore;
mod stream;
mod stream_state;
mod upload;
mod write_back;
mod writer;

pub use advice::delivery;
pub use delivery::{Delivery, ShardFile, Summary};
pub use encode::write;
pub use expiry::{check_alive, check_alive_ahead};
pub use export::{Exporter, header as export_header};
pub use file::{DataFile, Stdout, Written};
pub use folder::Folder;
pub use frame::Frame;
pub use restore::RestoreEncoder;
pub use writer::{Counts, Sink};
