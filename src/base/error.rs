//! The one error type: what went wrong, where, and what to do next.

use super::{quote, wording};
use std::{fmt, io, path::Path};

pub(crate) use quote::excerpt;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The hint for a URL that stands where a path belongs.
pub(crate) const NOT_A_URL: &str =
    "give a path here, or s3://BUCKET/KEY; a server's URL goes in --url of `rdbforge load` or `verify`";

/// Which part of a job is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The options or a layout are wrong.
    Job,
    /// The input is wrong.
    Data,
    /// A file could not be read or written.
    Io,
    /// A server refused something or could not be reached.
    Server,
    /// The job was cancelled.
    Interrupted,
}

/// A failure, with a message that says where and what, and usually a hint that says what next.
/// Both name options by their fields, as in `max_errors`.
/// Neither holds a password or a control character, other than the breaks between their lines.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    location: Option<(String, u64)>,
    with_flags: Wording,
    with_fields: Wording,
}

#[derive(Clone, Debug, Default)]
struct Wording {
    message: String,
    hint: Option<String>,
}

impl Error {
    /// Messages and hints are written with flags. Another program's flags go in backticks.
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let (with_flags, with_fields) = Default::default();
        Self(Box::new(Details { kind, location: None, with_flags, with_fields })).amend(|_| message.into())
    }

    pub(crate) fn job(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Job, message)
    }

    pub(crate) fn data(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Data, message)
    }

    pub(crate) fn server(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Server, message)
    }

    pub(crate) fn interrupted() -> Self {
        Self::new(ErrorKind::Interrupted, "interrupted before the job was done")
    }

    /// Reads as "cannot `action` `path`: cause", unless the cause only carries one of these errors through a reader.
    pub(crate) fn io(action: &str, path: impl AsRef<Path>, cause: io::Error) -> Self {
        let cause = match cause.downcast() {
            Ok(carried) => return carried,
            Err(cause) => cause,
        };
        let path = quote::path(path.as_ref());
        let error = Self::new(ErrorKind::Io, format!("cannot {action} {path}: {cause}"));
        match cause.kind() {
            io::ErrorKind::NotFound if path.starts_with("s3://") => {
                error.with_hint("only data and outputs may be on S3; copy this file to the machine first")
            }
            io::ErrorKind::NotFound if path.contains("://") => error.with_hint(NOT_A_URL),
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge => {
                error.with_hint("free some space there, or choose another place with -o or --temp-dir")
            }
            io::ErrorKind::BrokenPipe => error.with_hint("the reader stopped early, so it has only part of the data"),
            _ => error,
        }
    }

    /// Changes the message. `Display` is of no use for that, as its text has lost the flags.
    pub(crate) fn amend(mut self, change: impl FnOnce(&str) -> String) -> Self {
        self.0.with_flags.message = quote::message(&change(&self.0.with_flags.message));
        self.0.with_fields.message = wording::with_fields(&self.0.with_flags.message);
        self
    }

    /// Reads as "`file`:`line`: message".
    pub(crate) fn at(mut self, file: impl fmt::Display, line: impl Into<u64>) -> Self {
        let line = line.into();
        self.0.location = Some((quote::message(&file.to_string()), line));
        self.amend(|message| format!("{file}:{line}: {message}"))
    }

    pub(crate) fn with_hint(mut self, hint: impl Into<String>) -> Self {
        let hint = hint.into().lines().map(quote::message).collect::<Vec<_>>().join("\n");
        (self.0.with_fields.hint, self.0.with_flags.hint) = (Some(wording::with_fields(&hint)), Some(hint));
        self
    }

    /// Adds a line to the hint.
    pub(crate) fn and_hint(mut self, line: &str) -> Self {
        let earlier = self.0.with_flags.hint.take().map_or(String::new(), |hint| hint + "\n");
        self.with_hint(earlier + line)
    }

    /// Which part of the job is at fault.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What to do next, where there is something to say.
    pub fn hint(&self) -> Option<&str> {
        self.0.with_fields.hint.as_deref()
    }

    /// The file and line, counted from 1, of a bad record, header or setting.
    pub fn location(&self) -> Option<(&str, u64)> {
        self.0.location.as_ref().map(|(file, line)| (file.as_str(), *line))
    }

    /// The message and hint for a user of the command, which name flags, as in `--max-errors`.
    pub fn for_command_line(&self) -> (&str, Option<&str>) {
        (&self.0.with_flags.message, self.0.with_flags.hint.as_deref())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.with_fields.message)
    }
}

impl std::error::Error for Error {}
