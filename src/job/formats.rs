//! The formats that a job reads and writes.

use serde::{Deserialize, Serialize};

/// The formats of input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum InputFormat {
    /// Lines without quoting.
    Text,
    /// Delimited values with quoting.
    Csv,
    /// One JSON object on each line.
    Jsonl,
    /// Apache Parquet.
    Parquet,
    /// An Apache Arrow IPC stream.
    Arrow,
}

impl InputFormat {
    /// Whether it takes the options for tables of text.
    pub(crate) fn is_table(self) -> bool {
        matches!(self, Self::Text | Self::Csv)
    }
}

/// The formats of output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum OutputFormat {
    /// A dump that a server restores at start-up.
    #[default]
    Rdb,
    /// A folder that a server with `appendonly yes` starts from.
    Aof,
    /// Plain commands for `redis-cli --pipe`.
    Resp,
    /// `RESTORE` commands for `redis-cli --pipe`.
    Restore,
}

/// The formats of an export.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ExportFormat {
    /// One JSON object on each line, without its nulls.
    Jsonl,
    /// RFC 4180 with a header. Strings are in quotes, and a null is empty.
    Csv,
}

impl OutputFormat {
    /// Whether a server reads this format when it starts, and not from a client.
    pub(crate) fn is_dump(self) -> bool {
        match self {
            Self::Rdb | Self::Aof => true,
            Self::Resp | Self::Restore => false,
        }
    }
}
