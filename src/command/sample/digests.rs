//! Lines in the form of the two reference jobs.

use super::lines::Lines;
use crate::base::control::Control;
use crate::base::copy::Buffer;
use crate::base::error::{Error, Result};
use hex_simd::{AsOut, AsciiCase};
use md5::{Digest, Md5};
use std::io::Write;
use xxhash_rust::xxh3::xxh3_64_with_seed;

const FIRST_APPID: u64 = 100_001;
/// Keeps every appid at six digits.
const MAX_APPIDS: u64 = 899_999;
const LONGEST_LINE: u64 = 40;

/// Lines that end in a distinct MD5 each. With seed 0, line `n` has the digest of the decimal `n`.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// The number of lines.
    pub records: u64,
    /// If given, each line starts with one of this many appids, all equally likely, and a space.
    pub appids: Option<u64>,
    /// Different seeds share no digest.
    pub seed: u64,
}

impl Sample {
    /// Writes the lines to `out`.
    pub fn write(&self, out: impl Write + Send, control: &Control) -> Result<()> {
        if let Some(appids) = self.appids.filter(|appids| !(1..=MAX_APPIDS).contains(appids)) {
            return Err(Error::job(format!("--appids {appids} is not between 1 and {MAX_APPIDS}")));
        }
        let lines = Lines { header: "", count: self.records, longest: LONGEST_LINE };
        lines.write(out, control, |number, out| self.line(number, out))
    }

    fn line(&self, number: u64, out: &mut Buffer) {
        let mut decimal = itoa::Buffer::new();
        if let Some(appids) = self.appids {
            out.put(
                decimal.format(FIRST_APPID + xxh3_64_with_seed(&number.to_le_bytes(), self.seed) % appids).as_bytes(),
            );
            out.put_byte(b' ');
        }
        let mut md5 = Md5::new();
        if self.seed != 0 {
            md5.update(decimal.format(self.seed));
            md5.update(":");
        }
        md5.update(decimal.format(number));
        let _ = hex_simd::encode(&md5.finalize(), out.extend(32).as_out(), AsciiCase::Lower);
    }
}
