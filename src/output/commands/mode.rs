//! How keys are to be written, and for whom.

use crate::target::Target;

#[derive(Clone, Copy)]
pub struct Commands {
    pub replace: bool,
    /// Whether the sender reads replies, and wants a probe before each step that it cannot repeat.
    pub interactive: bool,
    /// Decides the options that commands may have.
    pub target: Target,
}
