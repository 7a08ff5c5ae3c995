//! Making lines on all threads, and writing them in order.

use crate::base::control::Control;
use crate::base::copy::Buffer;
use crate::base::error::{Error, Result};
use crate::base::workers::Workers;
use std::io::Write;
use std::sync::Mutex;

/// The most that one thread holds, unless a single line is longer.
const TASK_BYTES: u64 = 640 << 10;

/// Lines of at most `longest` bytes, numbered from 1, after a `header`.
pub struct Lines<'a> {
    pub header: &'a str,
    pub count: u64,
    pub longest: u64,
}

impl Lines<'_> {
    /// `line` appends the line with a given number, without its line break.
    pub fn write(
        &self,
        mut out: impl Write + Send,
        control: &Control,
        line: impl Fn(u64, &mut Buffer) + Sync,
    ) -> Result<()> {
        let workers = Workers::new(std::thread::available_parallelism().map_or(1, usize::from), control.clone())?;
        let failed = |cause| Error::io("write", "the sample", cause);
        out.write_all(self.header.as_bytes()).map_err(failed)?;
        let (out, per_task) = (Mutex::new(out), TASK_BYTES.div_ceil(self.longest));
        let tasks = (0..self.count).step_by(per_task as usize).map(Ok);
        workers.run(tasks, &mut workers.states(Buffer::default), |lines, start, turn| {
            lines.clear();
            for index in start..self.count.min(start.saturating_add(per_task)) {
                line(index + 1, lines);
                lines.put_byte(b'\n');
            }
            turn.wait()?;
            out.lock().unwrap().write_all(lines).map_err(failed)
        })?;
        out.into_inner().unwrap().flush().map_err(failed)
    }
}
