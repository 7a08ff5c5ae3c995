//! The part of a report that says what was written and how to get it into a server.

use crate::base::units::{Moment, Size};
use crate::format::words::shell;
use serde::Serialize;
use std::fmt;

const WIDTH: usize = 100;

/// What a build wrote.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Delivery {
    /// The file or folder, or `-` for standard output.
    pub path: String,
    /// The size of its keys' files.
    pub bytes: u64,
    /// The commands in it, which `redis-cli --pipe` counts as replies. `None` for a dump.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commands: Option<u64>,
    /// The moment after which it restores empty.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub empty_after: Option<Moment>,
    /// What the server's configuration shows will go wrong.
    pub warnings: Vec<String>,
    /// How to get it into a server. A step's commands follow it on lines of their own.
    pub next_steps: Vec<String>,
}

/// One shard's file.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ShardFile {
    /// Relative to the output folder.
    pub path: String,
    /// Its size.
    pub bytes: u64,
    /// The commands in it. `None` for a dump.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commands: Option<u64>,
    /// `HOST:PORT` of the master that it is for, if the job names one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub master: Option<String>,
}

impl fmt::Display for Delivery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = if self.path == "-" { "standard output".to_owned() } else { shell(self.path.as_bytes()) };
        writeln!(f, "Wrote {path} ({})", Size(self.bytes))?;
        if let Some(moment) = self.empty_after {
            writeln!(f, "It restores empty after {moment}.")?;
        }
        writeln!(f, "\nNext steps")?;
        self.warnings.iter().try_for_each(|warning| write_item(f, "!", &format!("Warning: {warning}.")))?;
        (1..).zip(&self.next_steps).try_for_each(|(number, step)| write_item(f, &format!("{number}."), step))
    }
}

/// Wraps the first line of `text`. The others are commands, which must stay whole to be pasted.
fn write_item(f: &mut fmt::Formatter<'_>, label: &str, text: &str) -> fmt::Result {
    let (mut lines, mut line) = (text.lines(), format!("  {label:2}"));
    for word in lines.next().unwrap_or_default().split(' ') {
        if line.len() + 1 + word.len() > WIDTH {
            writeln!(f, "{}", std::mem::replace(&mut line, " ".repeat(4)))?;
        }
        line.extend([" ", word]);
    }
    writeln!(f, "{line}")?;
    lines.try_for_each(|command| writeln!(f, "     {command}"))
}
