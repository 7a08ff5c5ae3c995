//! Whether bytes are sound text.

use super::options::Options;
use crate::base::error::{Error, Result, excerpt};
use crate::data::batch::Fault;
use encoding_rs::Encoding;
use std::fmt::Display;

pub const BOM: &[u8] = "\u{feff}".as_bytes();
const REPLACEMENT: &[u8] = "\u{fffd}".as_bytes();

/// What a stored value must be.
#[derive(Clone, Copy)]
pub enum Validity {
    Any,
    Utf8,
    /// Free of U+FFFD, which the decoder puts for bytes that the encoding does not have.
    Decoded(&'static Encoding),
}

impl Validity {
    #[inline]
    pub fn allows(self, bytes: &[u8]) -> bool {
        let is_utf8 = || Encoding::utf8_valid_up_to(bytes) == bytes.len();
        match self {
            Self::Any => true,
            Self::Utf8 => is_utf8(),
            Self::Decoded(_) => is_utf8() && memchr::memmem::find(bytes, REPLACEMENT).is_none(),
        }
    }

    /// For a `value` that is not allowed.
    #[cold]
    pub fn fault(self, row: usize, column: impl Display, value: &[u8]) -> Fault {
        let encoding = if let Self::Decoded(encoding) = self { encoding.name() } else { "UTF-8" };
        Fault::new(row, format!("column {column} is not valid {encoding}: {}", excerpt(value))).with_hint(
            "name the file's encoding, as in --encoding windows-1252, or store its bytes as they are with --encoding binary",
        )
    }
}

/// Refuses a file whose opening is full of NUL bytes. They are valid UTF-8, so nothing else would.
pub fn check_head(name: &str, head: &[u8], options: &Options) -> Result<()> {
    let nuls = memchr::memchr_iter(0, head).count();
    let beside_nul = |at: usize| head.get(at + 1) == Some(&0) || head[..at].last() == Some(&0);
    let widened = nuls > 2 && memchr::memchr_iter(b'\n', head).all(beside_nul);
    if !options.binary && (widened || 3 * nuls > head.len()) {
        return Err(Error::data(format!("{name} is full of NUL bytes, as UTF-16, UTF-32 and binary files are"))
            .with_hint(
                "name its encoding, as in --encoding utf-16le, or save it as UTF-8; --encoding binary keeps the bytes",
            ));
    }
    Ok(())
}
