//! From the bytes of a dump to keys.
//!
//! One thread finds where each key lies (`reader`, `item`, `skim`) without decoding it, and hands out batches.
//! Any thread then turns a value into a shape and entries (`decoder`, `entries`, `packed`, `stream`). No length is
//! used before it is checked against the bytes that are left (`cursor`).

mod cursor;
mod decoder;
mod entries;
mod fault;
mod form;
mod header;
mod item;
mod packed;
mod reader;
mod skim;
mod stream;
#[cfg(test)]
mod tests;
mod window;

pub use cursor::RELEASE_STEP;
pub use decoder::{Decoded, Decoder, Value};
pub use fault::Fault;
pub use form::Form;
pub use header::Header;
pub use item::{Library, ModuleData};
pub use reader::{Batch, Bytes, Found, HOW_TO_GET_A_DUMP, Reader};
pub use window::Window;
