//! Keeping a library's decoders within their memory, and their failures in words.

use crate::base::error::{Error, Result};
use crate::base::units::Size;
use crate::input::options::Options;
use std::fmt::Display;
use std::sync::{Arc, Condvar, Mutex};

/// An input and its format, for messages.
#[derive(Clone)]
pub struct Subject {
    pub name: Arc<str>,
    /// As in "cannot be read as".
    pub format: &'static str,
}

impl Subject {
    /// Fails if decoding its `what` takes more than the decoders may hold.
    pub fn check_fits(&self, what: &str, bytes: u64, options: &Options) -> Result<()> {
        if bytes <= options.memory {
            return Ok(());
        }
        let (name, need, share) = (&self.name, Size(bytes), Size(options.memory));
        Err(Error::data(format!("{name}: decoding its {what} takes {need}, and --memory leaves {share} for that"))
            .with_hint(format!("give --memory {}MiB or more", bytes.div_ceil(1 << 17))))
    }

    pub fn damaged(&self, cause: impl Display) -> Error {
        let cause = cause.to_string();
        let cause = cause.trim_start_matches("Parquet error: ").escape_debug();
        Error::data(format!("{} cannot be read as {}: {cause}", self.name, self.format))
            .with_hint("the file may be cut off, damaged or encrypted; copy or export it again")
    }

    /// Runs the library's decoders, which panic on some damaged files.
    pub fn guarded<T, E: Display>(&self, decode: impl FnOnce() -> Result<T, E>) -> Result<T> {
        match std::panic::catch_unwind(std::panic::AssertUnwindSafe(decode)) {
            Ok(result) => result.map_err(|cause| self.damaged(cause)),
            Err(_) => Err(self.damaged("its data is inconsistent")),
        }
    }
}

/// The bytes that chunks have reserved for their decoders, across all files.
#[derive(Clone, Default)]
pub struct Budget(Arc<(Mutex<u64>, Condvar)>);

/// Gives its bytes back when dropped.
pub struct Reservation(Budget, u64);

impl Budget {
    /// Waits until `bytes` more stay within `limit`. Chunks reserve in order, so none waits for a later one.
    pub fn reserve(&self, bytes: u64, limit: u64) -> Reservation {
        let (used, freed) = &*self.0;
        *freed.wait_while(used.lock().unwrap(), |used| *used + bytes > limit).unwrap() += bytes;
        Reservation(self.clone(), bytes)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let (used, freed) = &*self.0.0;
        *used.lock().unwrap() -= self.1;
        freed.notify_all();
    }
}
