//! Splitting text into records and cells.

use super::dialect::{Delimited, Dialect, Quoting};
use super::scan::Separators;
use crate::data::batch::{Origin, Span};

/// What is known of a record besides its cells.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    pub origin: Origin,
    /// The number of cells.
    pub count: usize,
    /// The number of cells up to the last that is not empty.
    pub filled: usize,
    pub flaw: Option<Flaw>,
}

/// What is wrong with a record's quotes, the worst last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    /// Text follows a closing quote.
    Trailing,
    /// See [`Quoting::Doubtful`].
    Doubtful,
    /// Text follows a closing quote on a later line, so records may have been swallowed.
    Runaway,
    Unclosed,
}

/// Each of the methods that read a record puts as many cells in `cells` as fit.
pub struct Splitter<'a> {
    text: &'a [u8],
    separators: Separators<'a>,
    /// Where the next record starts; past the end after a last line without a line end.
    pub at: usize,
    /// Lines that have been read.
    pub line: u32,
}

impl<'a> Splitter<'a> {
    #[inline(always)]
    pub fn new(text: &'a [u8], dialect: Dialect) -> Self {
        let [first, second] = match dialect {
            Dialect::Spaces => [b' ', b'\t'],
            Dialect::Checksums => [b'\n'; 2],
            Dialect::Delimited(Delimited { delimiter, quoting: Quoting::Off, .. }) => [delimiter; 2],
            Dialect::Delimited(Delimited { delimiter, .. }) => [delimiter, b'"'],
        };
        Self { text, separators: Separators::new(text, [first, second, b'\r', b'\n']), at: 0, line: 0 }
    }

    #[inline(always)]
    pub fn is_done(&self) -> bool {
        self.at >= self.text.len()
    }

    /// Whether the text that has been read is known to be ASCII.
    #[inline(always)]
    pub fn all_ascii(&self) -> bool {
        self.separators.all_ascii
    }

    /// Moves past `lines` ASCII lines of `len` bytes each.
    #[inline(always)]
    pub fn skip(&mut self, lines: usize, len: usize) {
        self.at += lines * len;
        self.line += lines as u32;
        self.separators.seek(self.at);
    }

    /// Reads a record, and adds to `escaped` its cells that need [`unescape`].
    #[inline(always)]
    pub fn record(&mut self, dialect: Dialect, cells: &mut [Span], escaped: &mut Vec<Span>) -> Record {
        match dialect {
            Dialect::Spaces => self.words(cells),
            Dialect::Checksums => self.checksum(cells, escaped),
            Dialect::Delimited(dialect) => self.delimited(dialect, cells, escaped),
        }
    }

    /// The next separator and its place. The end of the text counts as a line end.
    #[inline(always)]
    fn separator(&mut self) -> (usize, u8) {
        let at = self.separators.next().unwrap_or(self.text.len());
        (at, self.text.get(at).copied().unwrap_or(b'\n'))
    }

    /// Moves past the line end `byte` at `end`, for a record that began on `line`.
    #[inline(always)]
    fn end_record(&mut self, line: u32, end: usize, byte: u8) -> Origin {
        let raw = Span::new(self.at, end);
        self.at = end + 1;
        self.line += 1;
        if byte == b'\r' && self.text.get(self.at) == Some(&b'\n') {
            self.separators.next();
            self.at += 1;
        }
        Origin { line, raw }
    }

    #[inline(always)]
    fn words(&mut self, cells: &mut [Span]) -> Record {
        let (mut start, mut count) = (self.at, 0);
        loop {
            let (end, byte) = self.separator();
            if end > start {
                put(cells, count, Span::new(start, end));
                count += 1;
            }
            if byte == b'\n' || byte == b'\r' {
                return Record { origin: self.end_record(self.line, end, byte), count, filled: count, flaw: None };
            }
            start = end + 1;
        }
    }

    /// `digest  name` or `digest *name`. A backslash before the digest says that the name is escaped.
    #[inline(always)]
    fn checksum(&mut self, cells: &mut [Span], escaped: &mut Vec<Span>) -> Record {
        let (start, (end, byte)) = (self.at, self.separator());
        let line = &self.text[start..end];
        let mark = usize::from(line.starts_with(b"\\"));
        let gap = memchr::memchr2(b' ', b'\t', line).unwrap_or(line.len());
        let name = (gap + 1 + usize::from(matches!(line.get(gap + 1), Some(b' ' | b'*')))).min(line.len());
        let name = Span::new(start + name, end);
        put(cells, 0, Span::new(start + mark, start + gap));
        put(cells, 1, name);
        if mark > 0 {
            escaped.push(name);
        }
        let count = if line.trim_ascii().is_empty() { 0 } else { 1 + usize::from(name.len() > 0) };
        Record { origin: self.end_record(self.line, end, byte), count, filled: count, flaw: None }
    }

    #[inline(always)]
    fn delimited(&mut self, dialect: Delimited, cells: &mut [Span], escaped: &mut Vec<Span>) -> Record {
        let (line, mut start, mut count, mut filled, mut flaw) = (self.line, self.at, 0, 0, None);
        loop {
            let (mut end, mut byte) = self.separator();
            let mut cell = if dialect.padded { trim(self.text, start, end) } else { Span::new(start, end) };
            if byte == b'"' {
                let quoted = (cell.len() == 0).then(|| self.quoted(end + 1, escaped));
                while byte == b'"' {
                    (end, byte) = self.separator();
                }
                cell = match quoted {
                    Some(inner) => {
                        if end != inner.end as usize + 1 || dialect.quoting == Quoting::Doubtful {
                            flaw = flaw.max(quoting_flaw(self.text, inner, end, dialect.quoting));
                        }
                        inner
                    }
                    None if dialect.padded => trim(self.text, start, end),
                    None => Span::new(start, end),
                };
            }
            put(cells, count, cell);
            count += 1;
            if cell.len() > 0 {
                filled = count;
            }
            if byte != dialect.delimiter {
                return Record { origin: self.end_record(line, end, byte), count, filled, flaw };
            }
            start = end + 1;
        }
    }

    /// What lies between an opening quote, just before `start`, and its closing one.
    #[inline(always)]
    fn quoted(&mut self, start: usize, escaped: &mut Vec<Span>) -> Span {
        let mut doubled = false;
        let end = loop {
            let Some(at) = self.separators.next() else { break self.text.len() };
            match (self.text[at], self.text.get(at + 1)) {
                (b'"', Some(b'"')) => {
                    self.separators.next();
                    doubled = true;
                }
                (b'"', _) => break at,
                (b'\r', Some(b'\n')) => {}
                (b'\r' | b'\n', _) => self.line += 1,
                _ => {}
            }
        };
        if doubled {
            escaped.push(Span::new(start, end));
        }
        Span::new(start, end)
    }
}

#[inline(always)]
fn put(cells: &mut [Span], index: usize, cell: Span) {
    if let Some(place) = cells.get_mut(index) {
        *place = cell;
    }
}

fn trim(text: &[u8], start: usize, end: usize) -> Span {
    let start = start + text[start..end].iter().take_while(|&&byte| byte == b' ').count();
    Span::new(start, end - text[start..end].iter().rev().take_while(|&&byte| byte == b' ').count())
}

/// For a quoted cell with the contents `inner` that is followed by a separator at `end`.
#[cold]
fn quoting_flaw(text: &[u8], inner: Span, end: usize, quoting: Quoting) -> Option<Flaw> {
    let has = |bytes: &[u8]| inner.of(text).iter().any(|byte| bytes.contains(byte));
    let Some(after) = text.get(inner.end as usize + 1..end) else { return Some(Flaw::Unclosed) };
    let trailing = after.iter().any(|&byte| byte != b' ');
    if quoting == Quoting::Doubtful && (!after.is_empty() || !has(b"\"\t\r\n,;") || has(b"\t") && has(b"\r\n")) {
        return Some(Flaw::Doubtful);
    }
    trailing.then(|| if has(b"\r\n") { Flaw::Runaway } else { Flaw::Trailing })
}

/// Whether `cell` stood in quotes.
pub fn is_quoted(text: &[u8], cell: Span) -> bool {
    text[..cell.start as usize].ends_with(b"\"")
}

/// Appends the value of a cell that the splitter listed as escaped.
pub fn unescape(dialect: Dialect, cell: &[u8], out: &mut Vec<u8>) {
    let (mark, mut rest) = (if dialect == Dialect::Checksums { b'\\' } else { b'"' }, cell);
    while let Some(at) = memchr::memchr(mark, rest) {
        out.extend_from_slice(&rest[..at]);
        let (byte, len) = match rest.get(at + 1) {
            Some(b'n') => (b'\n', 2),
            Some(b'r') => (b'\r', 2),
            next => (mark, 1 + usize::from(next == Some(&mark))),
        };
        out.push(byte);
        rest = &rest[at + len..];
    }
    out.extend_from_slice(rest);
}
