//! Doing tasks in parallel while their effects stay in order.
//!
//! Each thread takes the next task, does the heavy part, and then waits for its [`Turn`] to do the
//! part that must be in order. A thread holds one task at a time, which is what bounds memory.

use crate::base::control::Control;
use crate::base::error::{Error, Result};
use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Condvar, Mutex};

/// A private pool of threads.
pub struct Workers {
    pool: rayon::ThreadPool,
    pub control: Control,
}

impl Workers {
    pub fn new(threads: usize, control: Control) -> Result<Self> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool.map_err(|cause| {
            Error::job(format!("cannot start {threads} threads: {cause}")).with_hint("lower --threads")
        })?;
        Ok(Self { pool, control })
    }

    pub fn threads(&self) -> usize {
        self.pool.current_num_threads()
    }

    /// One state for each thread, for [`run`](Self::run).
    pub fn states<S>(&self, make: impl FnMut() -> S) -> Vec<S> {
        std::iter::repeat_with(make).take(self.threads()).collect()
    }

    /// Calls `work` for every task. After a failure no further task starts, and the error returned is
    /// that of the earliest task. `work` must not call `run` itself: its threads are all taken.
    pub fn run<T, S: Send>(
        &self,
        tasks: impl Iterator<Item = Result<T>> + Send,
        states: &mut [S],
        work: impl Fn(&mut S, T, &Turn<'_>) -> Result<()> + Sync,
    ) -> Result<()> {
        let tasks = Mutex::new(tasks.fuse().enumerate());
        let queue = Queue::default();
        let next_task = || {
            let mut tasks = tasks.lock().ok()?;
            let task = if queue.closed.load(Relaxed) { None } else { tasks.next() }?;
            queue.closed.fetch_or(task.1.is_err(), Relaxed);
            Some(task)
        };
        self.pool.scope(|scope| {
            for state in states {
                scope.spawn(|_| {
                    while let Some((number, task)) = next_task() {
                        let turn = Turn { queue: &queue, number, passed: Cell::new(false) };
                        if let Err(error) = self.control.check().and(task).and_then(|task| work(state, task, &turn)) {
                            turn.fail(error);
                        }
                    }
                });
            }
        });
        queue.state.into_inner().unwrap().error.map_or(Ok(()), Err)
    }
}

#[derive(Default)]
struct Queue {
    state: Mutex<TurnState>,
    changed: Condvar,
    /// No further task may start.
    closed: AtomicBool,
}

#[derive(Default)]
struct TurnState {
    /// The task whose turn it is.
    current: usize,
    /// Later tasks that ended without needing their turn.
    ended: BTreeSet<usize>,
    error: Option<Error>,
}

/// A task's place in the order. It passes to the next task when the task ends.
pub struct Turn<'a> {
    queue: &'a Queue,
    number: usize,
    passed: Cell<bool>,
}

impl Turn<'_> {
    /// Blocks until every earlier task has passed its turn. Fails if one of them failed.
    pub fn wait(&self) -> Result<()> {
        let waiting = |state: &mut TurnState| state.current < self.number && state.error.is_none();
        let state = self.queue.changed.wait_while(self.queue.state.lock().unwrap(), waiting).unwrap();
        state.error.clone().map_or(Ok(()), Err)
    }

    /// Lets the next task have its turn while this one goes on.
    pub fn pass(&self) {
        if !self.passed.replace(true) {
            let state = &mut *self.queue.state.lock().unwrap();
            state.ended.insert(self.number);
            while state.ended.remove(&state.current) {
                state.current += 1;
            }
            self.queue.changed.notify_all();
        }
    }

    fn fail(&self, error: Error) {
        self.queue.closed.store(true, Relaxed);
        if self.wait().is_ok() {
            self.queue.state.lock().unwrap().error.get_or_insert(error);
            self.queue.changed.notify_all();
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.fail(Error::interrupted());
        }
        self.pass();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn effects_are_in_order_and_the_earliest_error_wins() {
        let workers = Workers::new(4, Control::default()).unwrap();
        let seen = Mutex::new(Vec::new());
        let result = workers.run((0..1000u64).map(Ok), &mut workers.states(|| ()), |(), task, turn| {
            std::thread::sleep(std::time::Duration::from_micros(if task == 200 { 5000 } else { task * 7 % 50 }));
            if task >= 200 {
                return Err(Error::data(task.to_string()));
            }
            if task % 2 == 0 {
                turn.wait()?;
                seen.lock().unwrap().push(task);
            }
            Ok(())
        });
        assert_eq!(result.unwrap_err().to_string(), "200");
        assert_eq!(seen.into_inner().unwrap(), (0..200).step_by(2).collect::<Vec<_>>());
    }
}
