//! Watching and cancelling a running job from another thread.

use crate::base::error::{Error, Result};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// A handle on a running job. Clones share one state.
#[derive(Clone, Debug, Default)]
pub struct Control(Arc<State>);

#[derive(Debug, Default)]
struct State {
    cancelled: AtomicBool,
    stage: Mutex<(&'static str, Option<u64>)>,
    done: AtomicU64,
}

/// How far a job has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// What the job is doing, such as "reading"; empty before it starts.
    pub stage: &'static str,
    /// Bytes that this stage has dealt with.
    pub done: u64,
    /// Bytes that this stage has to deal with, where that is known.
    pub total: Option<u64>,
}

impl Control {
    /// Makes the job stop soon with [`ErrorKind::Interrupted`](crate::ErrorKind), publishing nothing.
    pub fn cancel(&self) {
        self.0.cancelled.store(true, Relaxed);
    }

    /// How far the job has come.
    pub fn progress(&self) -> Progress {
        let (stage, total) = *self.0.stage.lock().unwrap();
        Progress { stage, done: self.0.done.load(Relaxed), total }
    }

    /// Fails once the job is cancelled.
    pub(crate) fn check(&self) -> Result<()> {
        if self.0.cancelled.load(Relaxed) { Err(Error::interrupted()) } else { Ok(()) }
    }

    pub(crate) fn begin(&self, stage: &'static str, total: Option<u64>) {
        *self.0.stage.lock().unwrap() = (stage, total);
        self.0.done.store(0, Relaxed);
    }

    pub(crate) fn advance(&self, bytes: u64) {
        self.0.done.fetch_add(bytes, Relaxed);
    }
}
