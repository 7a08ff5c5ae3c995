//! Requests that are under way.

use crate::base::control::Control;
use crate::base::error::{Error, Result};
use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

/// The most requests that are under way for one purpose. One connection alone gets about 90 MB/s from S3.
pub const AT_ONCE: usize = 8;
/// How soon a wait notices that its job is cancelled.
const GLANCE: Duration = Duration::from_millis(50);

/// In the message of a request that the credentials do not allow.
const DENIED: &str = "the server says 403";

pub fn is_denied(error: &Error) -> bool {
    error.to_string().contains(DENIED)
}

/// One request. Dropping it gives the request up.
#[must_use]
pub struct Task<T> {
    outcome: Receiver<Result<T>>,
    give_up: Box<dyn Fn() + Send>,
}

impl<T> Task<T> {
    #[cfg_attr(not(feature = "s3"), expect(dead_code, reason = "nothing is sent"))]
    pub fn new(outcome: Receiver<Result<T>>, give_up: impl Fn() + Send + 'static) -> Self {
        Self { outcome, give_up: Box::new(give_up) }
    }

    /// One that could not start.
    pub fn failed(error: Error) -> Self {
        let (sender, outcome) = std::sync::mpsc::channel();
        sender.send(Err(error)).expect("the receiver is at hand");
        Self { outcome, give_up: Box::new(|| ()) }
    }

    pub fn wait(self, control: &Control) -> Result<T> {
        loop {
            control.check()?;
            match self.outcome.recv_timeout(GLANCE) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(Error::server("the S3 client stopped in a request")),
            }
        }
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        (self.give_up)();
    }
}

/// The outcomes of `tasks` in order. Up to `at_once` are started, from the first call of `next` on.
pub fn in_order<T, I: Iterator<Item = Task<T>>>(
    mut tasks: I,
    at_once: usize,
    control: &Control,
) -> impl Iterator<Item = Result<T>> + use<T, I> {
    let (mut started, control) = (VecDeque::new(), control.clone());
    std::iter::from_fn(move || {
        started.extend(tasks.by_ref().take(at_once - started.len()));
        Some(started.pop_front()?.wait(&control))
    })
}
