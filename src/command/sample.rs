//! `sample`: seeded test data in the form of the two reference jobs.

use crate::base::control::Control;
use crate::base::copy::Buffer;
use crate::base::error::{Error, Result};
use crate::base::workers::Workers;
use hex_simd::{AsOut, AsciiCase};
use md5::{Digest, Md5};
use std::io::Write;
use std::sync::Mutex;
use xxhash_rust::xxh3::xxh3_64_with_seed;

const FIRST_APPID: u64 = 100_001;
/// Keeps every appid at six digits.
const MAX_APPIDS: u64 = 899_999;
const LINES_PER_TASK: u64 = 16_384;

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
        let workers = Workers::new(std::thread::available_parallelism().map_or(1, usize::from), control.clone())?;
        let (out, failed) = (Mutex::new(out), |cause| Error::io("write", "the sample", cause));
        let tasks = (0..self.records).step_by(LINES_PER_TASK as usize).map(Ok);
        workers.run(tasks, &mut workers.states(Buffer::default), |lines, start, turn| {
            lines.clear();
            (start..self.records.min(start.saturating_add(LINES_PER_TASK)))
                .for_each(|index| self.line(index + 1, lines));
            turn.wait()?;
            out.lock().unwrap().write_all(lines).map_err(failed)
        })?;
        out.into_inner().unwrap().flush().map_err(failed)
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
        out.put_byte(b'\n');
    }
}
