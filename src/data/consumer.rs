//! What takes the keys of a job.

use crate::base::error::Result;
use crate::base::workers::Turn;
use crate::data::key::Key;

/// Takes the keys of a job, on several threads at once.
///
/// Keys come in tasks, each a stretch of the output order. A thread calls [`take`](Self::take) for
/// each key of its task and then [`end_task`](Self::end_task). Whatever must happen in output order
/// happens after [`Turn::wait`]. After an error nothing more is called for that task, and no new task
/// starts. Where tasks begin and end depends on the memory cap, so output must not.
pub trait Consumer: Sync {
    /// What each thread keeps for itself.
    type State: Send;

    /// Whether tasks come in output order. If not, they alternate between shards.
    const ORDERED: bool = true;

    fn state(&self) -> Self::State;

    fn take(&self, state: &mut Self::State, key: &Key<'_>, turn: &Turn<'_>) -> Result<()>;

    /// Takes, in its place among the others, a key that the job leaves out because its time has passed.
    fn take_expired(&self, _state: &mut Self::State, _key: &Key<'_>, _turn: &Turn<'_>) -> Result<()> {
        Ok(())
    }

    /// Takes, in place of [`take`](Self::take), a key of the dump that the job is compared with, and the
    /// job's key of the same name and database if there is one. Only without that may the old key have expired.
    fn take_with_old(
        &self,
        state: &mut Self::State,
        _old: &Key<'_>,
        new: Option<&Key<'_>>,
        turn: &Turn<'_>,
    ) -> Result<()> {
        new.map_or(Ok(()), |key| self.take(state, key, turn))
    }

    fn end_task(&self, _state: &mut Self::State, _turn: &Turn<'_>) -> Result<()> {
        Ok(())
    }
}

/// Two consumers in one pass.
impl<A: Consumer, B: Consumer> Consumer for (&A, &B) {
    type State = (A::State, B::State);

    const ORDERED: bool = A::ORDERED || B::ORDERED;

    fn state(&self) -> Self::State {
        (self.0.state(), self.1.state())
    }

    #[inline(always)]
    fn take(&self, (a, b): &mut Self::State, key: &Key<'_>, turn: &Turn<'_>) -> Result<()> {
        self.0.take(a, key, turn)?;
        self.1.take(b, key, turn)
    }

    fn take_expired(&self, (a, b): &mut Self::State, key: &Key<'_>, turn: &Turn<'_>) -> Result<()> {
        self.0.take_expired(a, key, turn)?;
        self.1.take_expired(b, key, turn)
    }

    fn take_with_old(
        &self,
        (a, b): &mut Self::State,
        old: &Key<'_>,
        new: Option<&Key<'_>>,
        turn: &Turn<'_>,
    ) -> Result<()> {
        self.0.take_with_old(a, old, new, turn)?;
        self.1.take_with_old(b, old, new, turn)
    }

    fn end_task(&self, (a, b): &mut Self::State, turn: &Turn<'_>) -> Result<()> {
        self.0.end_task(a, turn)?;
        self.1.end_task(b, turn)
    }
}
