//! The ways in which a line of text is divided into cells.

use crate::input::options::Delimiter;
use crate::job::InputFormat;
use std::fmt;

/// Hive's delimiter.
pub const CONTROL_A: u8 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Runs of spaces and tabs separate cells, and nothing is quoted.
    Spaces,
    /// The output of `md5sum` and its kin: a digest, and a file's name.
    Checksums,
    Delimited(Delimited),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delimited {
    pub delimiter: u8,
    /// Whether spaces around a cell are left out.
    pub padded: bool,
    pub quoting: Quoting,
    /// Whether a bare `\N` is null.
    pub nulls: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quoting {
    Off,
    /// A quote at the start of a cell opens it, and two quotes inside stand for one.
    On,
    /// Tab-separated text that opens without any quote. A later cell is read as quoted if a
    /// spreadsheet would have had to quote it, and is an error if it could as well be raw text.
    Doubtful,
}

impl Delimited {
    pub fn new(Delimiter { byte, padded }: Delimiter, format: Option<InputFormat>) -> Self {
        let quoted = format.map_or(byte != CONTROL_A, |format| format == InputFormat::Csv);
        let nulls = byte == CONTROL_A || byte == b'\t' && format != Some(InputFormat::Csv);
        Self { delimiter: byte, padded, quoting: if quoted { Quoting::On } else { Quoting::Off }, nulls }
    }
}

impl Dialect {
    /// `None` where any space or tab separates.
    pub fn delimiter(self) -> Option<u8> {
        if let Self::Delimited(dialect) = self { Some(dialect.delimiter) } else { None }
    }

    /// The `--delimiter` that asks for this.
    pub fn option(self) -> String {
        self.delimiter().map_or("space".to_owned(), |byte| format!("'{}'", byte.escape_ascii()))
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dialect = match self {
            Self::Spaces => return f.write_str("text separated by spaces or tabs"),
            Self::Checksums => return f.write_str("a checksum list, with a digest and a name on each line"),
            Self::Delimited(dialect) => dialect,
        };
        f.write_str(if dialect.quoting == Quoting::On { "CSV separated by " } else { "text separated by " })?;
        match dialect.delimiter {
            b',' => f.write_str("commas"),
            b';' => f.write_str("semicolons"),
            b'\t' => f.write_str("tabs"),
            _ => f.write_str(&self.option()),
        }?;
        f.write_str(if dialect.padded { " with spaces around them" } else { "" })
    }
}
