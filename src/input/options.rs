//! A job's input options, checked once, and the limits on input.

use super::bytes::FAULT_BLOCK;
use super::dump_rows::DumpOptions;
use super::presence::Presence;
use crate::base::error::{Error, Result, excerpt};
use crate::data::batch::{ColumnRef, Wanted};
use crate::job::{Dialect, InputFormat, Job};
use crate::s3::Transfer;
use encoding_rs::Encoding;
use std::sync::Arc;

/// The most columns in a table, and the most fields in a JSON object.
pub const MAX_COLUMNS: usize = 1 << 16;
/// A record may be this many chunks long, within the two bounds that follow.
const CHUNKS_PER_RECORD: usize = 16;
const MIN_RECORD_LIMIT: usize = 1 << 20;
pub const MAX_RECORD_LIMIT: usize = 64 << 20;

#[derive(Clone)]
pub struct Options {
    pub wanted: Wanted,
    /// What one reading of the input has found so far.
    pub(super) presence: Arc<Presence>,
    /// The columns that the folders above the file at hand add to it, for messages.
    pub(super) folders: Vec<String>,
    pub dumps: DumpOptions,
    pub format: Option<InputFormat>,
    pub dialect: Option<Dialect>,
    pub delimiter: Option<Delimiter>,
    pub quote: Option<u8>,
    pub comment: Option<u8>,
    /// `None` leaves them to the dialect.
    pub nulls: Option<Vec<Vec<u8>>>,
    pub skip_rows: Option<u64>,
    pub header: Option<bool>,
    pub has_several_inputs: bool,
    /// What messages call standard input, in place of `<stdin>`.
    pub stdin_name: Option<Arc<str>>,
    /// What `--encoding` names, unless that is `binary`.
    pub encoding: Option<&'static Encoding>,
    pub binary: bool,
    pub map: bool,
    pub transfer: Transfer,
    pub chunk_size: usize,
    /// Bytes in the longest record.
    pub record_limit: usize,
    /// What decoders may hold besides the chunks.
    #[cfg_attr(not(feature = "parquet"), expect(dead_code, reason = "decompressors go by the transfer's"))]
    pub memory: u64,
    /// Whether bad records are listed.
    #[cfg_attr(not(feature = "parquet"), expect(dead_code, reason = "text is its own raw form"))]
    pub keeps_raw: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delimiter {
    pub byte: u8,
    /// Whether spaces beside the delimiter belong to it.
    pub padded: bool,
}

impl Options {
    pub fn new(job: &Job, wanted: &Wanted, chunk_size: usize, transfer: Transfer) -> Result<Self> {
        let binary = job.encoding.as_ref().is_some_and(|name| name.eq_ignore_ascii_case("binary"));
        let options = Self {
            wanted: wanted.clone(),
            presence: Arc::new(Presence::new(wanted)),
            folders: Vec::new(),
            dumps: DumpOptions::of(job),
            format: job.input_format,
            delimiter: job.delimiter.as_deref().map(delimiter).transpose()?,
            dialect: job.dialect,
            quote: job.quote.map(|quote| mark("--quote", quote)).transpose()?,
            comment: job.comment.map(|comment| mark("--comment", comment)).transpose()?,
            nulls: (job.no_null || !job.null.is_empty())
                .then(|| job.null.iter().map(|null| null.clone().into()).collect()),
            skip_rows: job.skip_rows,
            header: job.header,
            has_several_inputs: job.inputs.len() > 1,
            stdin_name: None,
            encoding: job.encoding.as_deref().filter(|_| !binary).map(encoding).transpose()?,
            binary,
            // With smaller chunks, what a fault maps would dwarf the memory that they are meant to take.
            map: !job.no_mmap && chunk_size >= FAULT_BLOCK,
            chunk_size: chunk_size.max(1),
            record_limit: (CHUNKS_PER_RECORD * chunk_size).clamp(MIN_RECORD_LIMIT, MAX_RECORD_LIMIT),
            memory: transfer.memory,
            transfer,
            keeps_raw: job.rejects.is_some(),
        };
        if options.last_number() > MAX_COLUMNS {
            let message = format!("the layout reads column {}, and the limit is {MAX_COLUMNS}", options.last_number());
            return Err(Error::job(message).with_hint("columns are counted from 1"));
        }
        if options.format.is_some_and(|format| !format.is_table()) {
            options.refuse_table_options("JSON, Parquet or Arrow")?;
        }
        if job.no_null && !job.null.is_empty() {
            return Err(Error::job("--null and --no-null contradict each other").with_hint("give one of them"));
        }
        Ok(options)
    }

    /// The columns that the layout names.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.wanted.columns.iter().filter_map(|column| match column {
            ColumnRef::Name(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// Those of them that every file must have.
    pub fn required_names(&self) -> impl Iterator<Item = &str> {
        let is = |column: &ColumnRef, name: &str| matches!(column, ColumnRef::Name(it) if it == name);
        self.names().filter(move |name| !self.wanted.optional.iter().any(|column| is(column, name)))
    }

    /// Whether the layout has a column like `{2..}`.
    pub fn has_rest(&self) -> bool {
        self.wanted.columns.iter().any(|column| matches!(column, ColumnRef::Rest(_)))
    }

    /// Whether the options say all about a table, so that nothing is guessed, passed over or asked.
    pub fn is_settled(&self) -> bool {
        self.dialect.is_some() && self.header.is_some()
    }

    /// Fails if an option for tables of text was given for `input`, which is something else.
    pub fn refuse_table_options(&self, input: &str) -> Result<()> {
        let given = [
            ("--dialect", self.dialect.is_some()),
            ("--delimiter", self.delimiter.is_some()),
            ("--quote", self.quote.is_some()),
            ("--comment", self.comment.is_some()),
            (if self.nulls == Some(Vec::new()) { "--no-null" } else { "--null" }, self.nulls.is_some()),
            ("--skip-rows", self.skip_rows.is_some()),
            // Another input may be a table that needs it.
            ("--no-header", self.header == Some(false) && !self.has_several_inputs),
        ];
        given.iter().find(|(_, is_given)| *is_given).map_or(Ok(()), |(option, _)| {
            Err(Error::job(format!("{option} applies only to text and CSV, and not to {input}"))
                .with_hint("leave it out"))
        })
    }

    /// Fails if an option that no dump takes was given for the dump `name`.
    pub fn refuse_options_for_records(&self, name: &str) -> Result<()> {
        self.refuse_table_options(&format!("{name}, which is a dump"))?;
        let given = [
            ("--input-format", self.format.is_some()),
            // Another input may be text that needs them.
            ("--encoding", self.encoding.is_some() && !self.has_several_inputs),
            ("--header", self.header.is_some() && !self.has_several_inputs),
        ];
        given.iter().find(|(_, is_given)| *is_given).map_or(Ok(()), |(option, _)| {
            Err(Error::job(format!("{option} does not apply to {name}, which is a dump")).with_hint("leave it out"))
        })
    }

    pub fn has_names(&self) -> bool {
        self.names().next().is_some()
    }

    /// The highest column number in the layout, or 0.
    pub fn last_number(&self) -> usize {
        self.wanted.columns.iter().filter_map(ColumnRef::number).max().unwrap_or(0)
    }
}

fn delimiter(text: &str) -> Result<Delimiter> {
    let bare = text.trim_matches(' ');
    let code = |prefix, radix| u8::from_str_radix(bare.strip_prefix(prefix)?, radix).ok();
    let byte = match bare.to_ascii_lowercase().as_bytes() {
        b"" if !text.is_empty() => Some(b' '),
        b"space" | b"whitespace" => Some(b' '),
        b"tab" | b"\\t" | b"`t" => Some(b'\t'),
        b"comma" => Some(b','),
        b"semicolon" => Some(b';'),
        b"pipe" => Some(b'|'),
        b"^a" => Some(1),
        [_] => Some(bare.as_bytes()[0]),
        _ => code("\\x", 16).or(code("\\u", 16)).or(code("\\", 8)),
    };
    match byte.filter(|byte| byte.is_ascii() && !b"\"\r\n".contains(byte)) {
        Some(byte) => Ok(Delimiter { byte, padded: byte != b' ' && bare.len() < text.len() }),
        None => Err(Error::job(format!("--delimiter {} cannot separate columns", excerpt(text.as_bytes())))
            .with_hint(r"give one ASCII character other than a quote or a line end, such as ',', '\t' or '\x01'")),
    }
}

fn mark(option: &str, mark: char) -> Result<u8> {
    u8::try_from(mark).ok().filter(|byte| byte.is_ascii_graphic() && *byte != b'\\').ok_or_else(|| {
        Error::job(format!("{option} cannot be {mark:?}"))
            .with_hint("give one visible ASCII character other than a backslash")
    })
}

fn encoding(name: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| {
        Error::job(format!("--encoding {} is not known", excerpt(name.as_bytes())))
            .with_hint("give a name such as utf-8, utf-16le, windows-1252, latin1, shift_jis or gbk, or binary")
    })
}
