//! Commands for one key that are made one by one, where it is not known ahead which is the last.

use super::mode::Commands;
use super::step::{StepInfo, Steps};
use crate::base::copy::Buffer;
use crate::base::error::Result;
use crate::format::resp;
use crate::target::steps::{COMMAND_ENTRIES, STEP_BYTES, STEP_ENTRIES};

/// How the commands of a [`Series`] become steps. Each step must be safe to apply twice in a row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Each command is a step, and they have the same result in any order.
    Any,
    /// Each command is a step, which is applied before the next is sent.
    OneByOne,
    /// The same, but many commands share a step. For `load` that is a transaction.
    Together,
}

/// One key's commands on their way into steps. A step ends when the next begins, or with [`end`](Self::end).
pub struct Series<'a, S> {
    out: &'a mut S,
    order: Order,
    is_transaction: bool,
    step: StepInfo,
    /// The command that takes further entries.
    open: Option<OpenCommand>,
}

struct OpenCommand {
    start: usize,
    words: u64,
    entries: u64,
}

impl<'a, S: Steps> Series<'a, S> {
    pub fn new(options: Commands, order: Order, out: &'a mut S) -> Self {
        let is_transaction = options.interactive && order == Order::Together;
        Self { out, order, is_transaction, step: StepInfo::default(), open: None }
    }

    pub fn command(&mut self, words: &[&[u8]]) -> Result<()> {
        self.begin_command()?;
        self.step.entries += 1;
        resp::write_command(self.out.bytes(), words);
        Ok(())
    }

    /// Adds an entry, whose words `write` writes and counts, to the open command. If there is none, or it is
    /// full, one is begun with `head`.
    #[inline]
    pub fn entry(&mut self, head: &[&[u8]], write: impl FnOnce(&mut Buffer) -> u64) -> Result<()> {
        if !self.has_room() {
            self.begin_command()?;
            self.open = Some(OpenCommand { start: self.out.bytes().len(), words: head.len() as u64, entries: 0 });
            resp::begin_command(self.out.bytes(), head, 0);
        }
        let open = self.open.as_mut().expect("a command has just been begun");
        open.words += write(self.out.bytes());
        open.entries += 1;
        self.step.entries += 1;
        Ok(())
    }

    fn has_room(&mut self) -> bool {
        let end = self.out.bytes().len();
        self.open
            .as_ref()
            .is_some_and(|open| open.entries < COMMAND_ENTRIES && ((end - open.start) as u64) < STEP_BYTES)
    }

    /// Makes the next entry begin a command.
    pub fn end_command(&mut self) {
        if let Some(OpenCommand { start, words, .. }) = self.open.take() {
            resp::correct_header(self.out.bytes(), start, words);
        }
    }

    /// Makes the next command, of which there must be one, begin a step.
    pub fn cut(&mut self) -> Result<()> {
        self.end_command();
        if self.step.commands > 0 { self.end_step(false) } else { Ok(()) }
    }

    fn begin_command(&mut self) -> Result<()> {
        self.end_command();
        if !self.is_transaction || self.step.entries >= STEP_ENTRIES {
            self.cut()?;
        }
        if self.step.commands == 0 {
            self.frame(b"MULTI");
        }
        self.step.commands += 1;
        Ok(())
    }

    fn frame(&mut self, command: &[u8]) {
        if self.is_transaction {
            resp::write_command(self.out.bytes(), &[command]);
            self.step.commands += 1;
        }
    }

    fn end_step(&mut self, ends_key: bool) -> Result<()> {
        self.frame(b"EXEC");
        let holds_next = !ends_key && self.order != Order::Any;
        self.out.end_step(StepInfo { ends_key, holds_next, ..std::mem::take(&mut self.step) })
    }

    /// Ends the key, unless there was no command.
    pub fn end(mut self) -> Result<()> {
        self.end_command();
        if self.step.commands > 0 { self.end_step(true) } else { Ok(()) }
    }
}

/// Takes steps that would end their key, when a [`Series`] is still to follow them.
pub struct Continued<'a, S>(pub &'a mut S);

impl<S: Steps> Steps for Continued<'_, S> {
    fn bytes(&mut self) -> &mut Buffer {
        self.0.bytes()
    }

    fn aside(&mut self) -> Option<&mut Buffer> {
        self.0.aside()
    }

    fn end_step(&mut self, step: StepInfo) -> Result<()> {
        self.0.end_step(StepInfo { ends_key: false, holds_next: step.holds_next || step.ends_key, ..step })
    }
}
