//! Any consumer as one type, at the cost of an indirect call for each key. What drives it is then compiled once, and
//! not for every consumer.

use crate::base::error::Result;
use crate::base::workers::Turn;
use crate::data::consumer::Consumer;
use crate::data::key::Key;
use std::sync::Mutex;

/// A consumer together with one thread's state.
pub trait Taker: Send {
    fn take(&mut self, key: &Key<'_>, turn: &Turn<'_>) -> Result<()>;
    fn take_expired(&mut self, key: &Key<'_>, turn: &Turn<'_>) -> Result<()>;
    fn take_with_old(&mut self, old: &Key<'_>, new: Option<&Key<'_>>, turn: &Turn<'_>) -> Result<()>;
    fn end_task(&mut self, turn: &Turn<'_>) -> Result<()>;
}

impl<C: Consumer> Taker for (&C, C::State) {
    fn take(&mut self, key: &Key<'_>, turn: &Turn<'_>) -> Result<()> {
        self.0.take(&mut self.1, key, turn)
    }

    fn take_expired(&mut self, key: &Key<'_>, turn: &Turn<'_>) -> Result<()> {
        self.0.take_expired(&mut self.1, key, turn)
    }

    fn take_with_old(&mut self, old: &Key<'_>, new: Option<&Key<'_>>, turn: &Turn<'_>) -> Result<()> {
        self.0.take_with_old(&mut self.1, old, new, turn)
    }

    fn end_task(&mut self, turn: &Turn<'_>) -> Result<()> {
        self.0.end_task(&mut self.1, turn)
    }
}

/// Lends one taker to each thread.
pub struct Erased<'a, const ORDERED: bool>(Mutex<Vec<&'a mut dyn Taker>>);

impl<'a, const ORDERED: bool> Erased<'a, ORDERED> {
    pub fn new(takers: &'a mut [impl Taker]) -> Self {
        Self(Mutex::new(takers.iter_mut().map(|taker| taker as &mut dyn Taker).collect()))
    }
}

impl<'a, const ORDERED: bool> Consumer for Erased<'a, ORDERED> {
    type State = &'a mut dyn Taker;

    const ORDERED: bool = ORDERED;

    fn state(&self) -> Self::State {
        self.0.lock().unwrap().pop().expect("a taker for each thread")
    }

    fn take(&self, taker: &mut Self::State, key: &Key<'_>, turn: &Turn<'_>) -> Result<()> {
        taker.take(key, turn)
    }

    fn take_expired(&self, taker: &mut Self::State, key: &Key<'_>, turn: &Turn<'_>) -> Result<()> {
        taker.take_expired(key, turn)
    }

    fn take_with_old(
        &self,
        taker: &mut Self::State,
        old: &Key<'_>,
        new: Option<&Key<'_>>,
        turn: &Turn<'_>,
    ) -> Result<()> {
        taker.take_with_old(old, new, turn)
    }

    fn end_task(&self, taker: &mut Self::State, turn: &Turn<'_>) -> Result<()> {
        taker.end_task(turn)
    }
}
