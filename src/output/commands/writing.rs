//! Cutting one key's entries into commands, and the commands into steps.

use super::deadline::Deadline;
use super::entry::{self, Verb};
use super::mode::Commands;
use super::scripts;
use super::step::{Effect, Increments, StepInfo, Steps, length_command};
use crate::base::copy::Buffer;
use crate::base::error::Result;
use crate::data::action::{Action, Fold, Folds};
use crate::data::key::Key;
use crate::data::record::Record;
use crate::data::shape::Shape;
use crate::data::value::{Entry, ValueType};
use crate::format::resp;
use crate::target::steps::{COMMAND_ENTRIES, STEP_BYTES, STEP_ENTRIES};

/// How long a staging key outlives a stream that was cut short, in milliseconds.
const STAGING_LIFE: &[u8] = b"3600000";

/// One key on its way into steps.
pub struct Writing<'a> {
    options: Commands,
    key: &'a [u8],
    shape: &'a Shape,
    folds: Folds,
    deadline: Option<Deadline>,
    staging: Option<&'a [u8]>,
    /// Entries in the steps that have ended.
    done: u64,
    /// Of a bitmap, the bits so far that are 1.
    set_bits: u64,
    step: StepInfo,
    wrapping: Wrapping,
    /// The most entries that the step takes.
    step_entries: u64,
    step_bytes: u64,
    command: OpenCommand,
}

/// What is put around the commands of a step.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Wrapping {
    Nothing,
    Transaction,
    /// Each command is run by [`scripts::WRITE_AND_EXPIRE`].
    Script,
}

/// The command that entries are being added to.
struct OpenCommand {
    fold: Fold,
    start: usize,
    /// What its header says.
    words: u64,
    entry_words: u64,
    /// Entries that the header counts and that have not come yet.
    room: u64,
}

impl<'a> Writing<'a> {
    #[inline]
    pub fn new(options: Commands, key: &'a Key<'_>, deadline: Option<Deadline>, staging: Option<&'a [u8]>) -> Self {
        Self {
            options,
            key: key.name,
            shape: key.shape,
            folds: key.folds,
            deadline,
            staging,
            done: 0,
            set_bits: 0,
            step: StepInfo::default(),
            wrapping: Wrapping::Nothing,
            step_entries: 0,
            step_bytes: 0,
            command: OpenCommand { fold: Fold::Last, start: 0, words: 0, entry_words: 0, room: 0 },
        }
    }

    /// The key that entries are written to.
    fn written(&self) -> &'a [u8] {
        self.staging.unwrap_or(self.key)
    }

    /// Whether the key grows by each step, so that its steps must keep their order.
    fn appends(&self) -> bool {
        !self.options.replace && (self.folds.contains(Fold::Append) || self.folds.contains(Fold::Prepend))
    }

    #[inline(always)]
    pub fn add(&mut self, fold: Fold, entry: Entry<'_>, out: &mut impl Steps) -> Result<()> {
        let value_type = self.shape.value_type;
        if self.command.room == 0 || fold != self.command.fold {
            self.begin_command(fold, entry, out);
        }
        self.step_bytes += entry::write(value_type, entry, out.bytes()) as u64;
        self.set_bits += u64::from(value_type == ValueType::Bitmap && entry.bit().1);
        self.command.room -= 1;
        self.step.entries += 1;
        self.step.ends_key = self.done + self.step.entries == self.shape.entries;
        if self.step.ends_key || self.step.entries == self.step_entries || self.step_bytes > STEP_BYTES {
            self.end_step(out.bytes());
            (self.done, self.step_bytes) = (self.done + self.step.entries, 0);
            out.end_step(std::mem::take(&mut self.step))?;
        }
        Ok(())
    }

    /// The wrapping of the next step, and the most entries that it takes.
    fn plan_step(&self) -> (Wrapping, u64) {
        let (Commands { replace, interactive, .. }, Shape { value_type, entries, .. }) = (self.options, *self.shape);
        let expires = self.deadline.is_some();
        // Each step of a list waits for the one before, so larger steps save round trips.
        if replace || interactive && value_type == ValueType::List && entries > COMMAND_ENTRIES {
            return (Wrapping::Transaction, STEP_ENTRIES);
        }
        // A sum can fail on what the key holds, and so can a stream's first id. In a file's transaction
        // nobody would see that.
        let wrapping = match value_type {
            ValueType::Stream if expires && !interactive && self.done == 0 => return (Wrapping::Script, 1),
            _ if expires && !interactive && self.folds.contains(Fold::Sum) => Wrapping::Script,
            _ if expires || interactive && entries > 1 && !Verb::takes_all(value_type, self.folds) => {
                Wrapping::Transaction
            }
            _ => Wrapping::Nothing,
        };
        (wrapping, COMMAND_ENTRIES)
    }

    fn begin_step(&mut self, out: &mut Buffer) {
        let Commands { replace, interactive, .. } = self.options;
        let (value_type, is_first) = (self.shape.value_type, self.done == 0);
        (self.wrapping, self.step_entries) = self.plan_step();
        self.step.effect = match value_type {
            _ if is_first || !replace => Effect::Repeatable,
            ValueType::Bitmap => Effect::Stages(self.shape.values.bytes),
            _ => Effect::Stages(self.done),
        };
        // `redis-cli --pipe` does not see an error inside EXEC, but it sees the probe's.
        let checks_type = is_first && !replace && self.deadline.is_some() && self.wrapping == Wrapping::Transaction;
        if checks_type || interactive && (self.appends() || self.step.effect != Effect::Repeatable) {
            let start = out.len();
            resp::write_command(out, &[length_command(value_type), self.written()]);
            self.step.probe = out.len() - start;
        }
        if self.wrapping == Wrapping::Transaction {
            self.write_command(out, &[b"MULTI"]);
        }
        if replace && is_first {
            self.write_command(out, &[b"UNLINK", self.written()]);
        }
    }

    /// Writes all that comes before `entry`, which is the first of its command.
    fn begin_command(&mut self, fold: Fold, entry: Entry<'_>, out: &mut impl Steps) {
        self.end_command(out.bytes());
        if self.step.entries == 0 {
            self.begin_step(out.bytes());
        }
        if let (Fold::Sum, Some(aside)) = (fold, out.aside()) {
            self.note_increment(entry, aside);
        }
        let (out, value_type, before) = (out.bytes(), self.shape.value_type, self.done + self.step.entries);
        let (verb, entry_words) = (Verb::of(value_type, fold), entry::words(value_type, entry));
        let room = if verb.repeats { (self.shape.entries - before).min(COMMAND_ENTRIES) } else { 1 };
        // A string that grows bit by bit is given spare room. Adding 0 to its last bit sizes it exactly.
        let sizes_bitmap = value_type == ValueType::Bitmap && before == 0;
        let more = u64::from(verb.option.is_some()) + (u64::from(sizes_bitmap) + room) * entry_words;
        let mut digits = itoa::Buffer::new();
        let head: &[&[u8]] = match self.deadline.filter(|_| self.wrapping == Wrapping::Script) {
            Some(deadline) => {
                let [expire, time] = deadline.words(&mut digits);
                &[b"EVAL", scripts::WRITE_AND_EXPIRE, b"1", self.key, expire, time, verb.name.as_bytes()]
            }
            None => &[verb.name.as_bytes(), self.written()],
        };
        self.command = OpenCommand { fold, start: out.len(), words: head.len() as u64 + more, entry_words, room };
        self.step.commands += 1;
        resp::begin_command(out, head, more);
        verb.option.iter().for_each(|option| resp::write_word(out, option.as_bytes()));
        if sizes_bitmap {
            entry::write_bit(out, b"INCRBY", self.shape.values.bytes * 8 - 1, false);
        }
    }

    fn note_increment(&mut self, entry: Entry<'_>, aside: &mut Buffer) {
        let value_type = self.shape.value_type;
        let start = if let Effect::Adds(earlier) = self.step.effect { earlier.start } else { aside.len() };
        Record::of_entry(Action::new(value_type, Fold::Sum), entry).put(aside);
        self.step.effect = Effect::Adds(Increments { value_type, start, end: aside.len() });
    }

    fn end_command(&mut self, out: &mut Buffer) {
        let OpenCommand { start, words, entry_words, .. } = self.command;
        if let room @ 1.. = std::mem::take(&mut self.command.room) {
            resp::correct_header(out, start, words - room * entry_words);
        }
    }

    fn end_step(&mut self, out: &mut Buffer) {
        self.end_command(out);
        let Commands { replace, interactive, .. } = self.options;
        let (key, value_type, ends_key, mut digits) =
            (self.key, self.shape.value_type, self.step.ends_key, itoa::Buffer::new());
        // The command that gives the key its expiry, without the key.
        let expiry: &[&[u8]] = match self.deadline {
            Some(deadline) => &deadline.words(&mut digits),
            None => &[b"PERSIST"],
        };
        match (self.staging, expiry) {
            _ if self.wrapping == Wrapping::Script => {}
            (Some(staging), _) if ends_key && interactive => {
                // RENAME alone would free the old value while every client waits.
                self.write_command(out, &[b"UNLINK", key]);
                self.write_command(out, &[b"RENAME", staging, key]);
                self.write_command(out, &[&[expiry[0], key], &expiry[1..]].concat());
                if let Effect::Stages(length) = self.step.effect {
                    self.step.effect = Effect::Swaps(length);
                }
            }
            (Some(staging), _) => self.write_command(out, &[b"PEXPIRE", staging, STAGING_LIFE]),
            (None, &[name, time]) if replace || interactive => self.write_command(out, &[name, key, time]),
            (None, &[name, time]) => {
                self.write_command(out, &[b"EVAL", scripts::EXPIRE, b"1", key, length_command(value_type), name, time]);
            }
            (None, _) => {}
        }
        if self.wrapping == Wrapping::Transaction {
            self.write_command(out, &[b"EXEC"]);
        }
        // Outside the transaction, where `redis-cli --pipe` sees its error.
        if let Some(staging) = self.staging.filter(|_| ends_key && !interactive) {
            let (counter, count): (&[u8], _) = match value_type {
                ValueType::Bitmap => (b"BITCOUNT", self.set_bits.to_string()),
                _ => (length_command(value_type), self.shape.entries.to_string()),
            };
            let words: &[&[u8]] = &[b"EVAL", scripts::SWAP, b"2", staging, key, counter, count.as_bytes()];
            self.write_command(out, &[words, expiry].concat());
        }
        if self.appends() {
            let growth = if value_type == ValueType::String { self.step_bytes } else { self.step.entries };
            self.step.effect = Effect::Appends(growth);
        }
        self.step.holds_next = !ends_key && (self.staging.is_some() || self.appends());
    }

    fn write_command(&mut self, out: &mut Buffer, words: &[&[u8]]) {
        resp::write_command(out, words);
        self.step.commands += 1;
    }
}
