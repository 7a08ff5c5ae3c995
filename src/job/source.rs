//! `[[source]]`: some input with layouts of its own.

use super::dialect::Dialect;
use super::formats::InputFormat;
use crate::base::error::Error;
use serde::{Deserialize, Deserializer, Serialize};
use std::path::PathBuf;
use std::str::FromStr;

/// One of a job's [`sources`](crate::Job::sources). Each field is that of [`Job`](crate::Job) with the same name, and
/// an input option that is not given here is taken from the job.
///
/// Write one as `JobSource { inputs, layouts, ..JobSource::default() }`, since later releases add fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct JobSource {
    /// Files, folders, or `-` for standard input.
    #[serde(alias = "input", deserialize_with = "one_or_many")]
    pub inputs: Vec<PathBuf>,
    /// The commands to run for each record.
    #[serde(alias = "layout", deserialize_with = "one_or_many")]
    pub layouts: Vec<String>,
    /// Conditions that a record must meet, besides the job's.
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    pub r#where: Vec<String>,
    /// How to read the input. JSON, Parquet and Arrow take none of the job's options for tables.
    pub input_format: Option<InputFormat>,
    /// The producer whose rules the text follows.
    pub dialect: Option<Dialect>,
    /// What separates columns.
    pub delimiter: Option<String>,
    /// The character that encloses values.
    pub quote: Option<char>,
    /// The texts that stand for a null in a cell without quotes.
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    pub null: Vec<String>,
    /// No text stands for a null.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_null: bool,
    /// The character that starts a line which is not a record.
    pub comment: Option<char>,
    /// Lines to pass over at the start of each file.
    pub skip_rows: Option<u64>,
    /// Whether the first row names the columns.
    pub header: Option<bool>,
    /// The text encoding of the input, or `binary`.
    pub encoding: Option<String>,
}

/// Reads an inline TOML table, as `--source` takes it.
impl FromStr for JobSource {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        toml::de::ValueDeserializer::parse(text).and_then(Self::deserialize).map_err(|cause| {
            Error::job(format!(
                r#"{}; write it like {{ inputs = "a.csv", layouts = "SET {{1}} {{2}}" }}"#,
                cause.message()
            ))
        })
    }
}

/// Lets `layout = "..."` stand for a list of one.
pub(super) fn one_or_many<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Vec<T>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a string or a list of strings")]
    enum Listed<T> {
        One(T),
        Many(Vec<T>),
    }
    Ok(match Listed::deserialize(from)? {
        Listed::One(one) => vec![one],
        Listed::Many(many) => many,
    })
}
