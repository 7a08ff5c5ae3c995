//! What a sender is told about each step, so that it can have it applied exactly once.

use crate::base::copy::Buffer;
use crate::base::error::Result;
use crate::data::value::ValueType;

/// The command that gives the length of a key of this kind, and fails on a key of another type.
pub fn length_command(value_type: ValueType) -> &'static [u8] {
    match value_type {
        ValueType::String | ValueType::Bitmap | ValueType::HyperLogLog => b"STRLEN",
        ValueType::Hash => b"HLEN",
        ValueType::Set => b"SCARD",
        ValueType::Zset => b"ZCARD",
        ValueType::List => b"LLEN",
        ValueType::Stream => b"XLEN",
    }
}

/// Describes the bytes of one step.
#[derive(Clone, Copy, Debug, Default)]
pub struct StepInfo {
    /// Bytes at the start that are a *probe*: a [`length_command`] on the key about to be written.
    pub probe: usize,
    /// Commands after the probe.
    pub commands: u32,
    pub entries: u64,
    pub effect: Effect,
    pub ends_key: bool,
    /// Whether it removes a key that has expired or is gone, which does not count among the job's keys.
    pub deletes: bool,
    /// Whether the key's next step may be sent only once this one has been applied.
    pub holds_next: bool,
}

/// How to tell from its key whether a step has been applied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Effect {
    /// It does not matter: applying the step twice is the same as applying it once.
    #[default]
    Repeatable,
    /// The length of the list, stream or string grows by this much.
    Appends(u64),
    /// Counters grow. No length shows that, so the sender reads the counters in place of the probe.
    Adds(Increments),
    /// The staging key has this length, and grows by the step's entries.
    Stages(u64),
    /// The staging key has this length, and is gone afterwards.
    Swaps(u64),
}

/// Where in [`Steps::aside`] a step's increments are, as a record for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Increments {
    pub value_type: ValueType,
    pub start: usize,
    pub end: usize,
}

/// Takes steps as they are encoded.
pub trait Steps {
    fn bytes(&mut self) -> &mut Buffer;

    /// Bytes that stay with the step and are not sent. `None` if nobody reads the replies.
    fn aside(&mut self) -> Option<&mut Buffer>;

    /// The bytes since the last call are `step`.
    fn end_step(&mut self, step: StepInfo) -> Result<()>;
}
