//! Choosing a file's dialect from its opening rows, or declining to.

use super::dialect::{CONTROL_A, Delimited, Dialect, Quoting};
use super::sample::{Row, SAMPLE_ROWS, Sample, usual_width};
use super::split::Flaw;
use crate::base::error::{Error, Result};
use crate::input::lines::Head;
use crate::input::options::{Delimiter, Options};
use crate::job::InputFormat;

const DELIMITERS: [u8; 5] = [CONTROL_A, b'\t', b',', b';', b'|'];
/// The percentage of rows that counts as all but a few bad ones.
const NEARLY_ALL: usize = 90;
/// The lead in agreement, in points, by which one flawed reading beats another.
const CLEAR_LEAD: usize = 25;
/// Hex digits in the digests of `md5sum`, `sha1sum`, the SHA-2 tools and `b2sum`.
const DIGEST_WIDTHS: [usize; 6] = [32, 40, 56, 64, 96, 128];

pub struct Inference<'a> {
    pub name: &'a str,
    pub head: &'a Head<'a>,
    pub options: &'a Options,
    /// The dialect of the file before, which settles a doubt.
    pub previous: Option<Dialect>,
}

/// How well one dialect explains the opening.
struct Reading<'a> {
    /// From the header on, where the layout's names find one.
    sample: Sample<'a>,
    has_names: bool,
    width: usize,
    /// Percentage of the rows that have several cells.
    divided: usize,
    /// Percentage of the rows that have the usual number of them.
    agreement: usize,
}

impl<'a> Inference<'a> {
    /// `stated` is the delimiter that an option or the file itself gives.
    pub fn dialect(&self, stated: Option<Delimiter>) -> Result<Dialect> {
        match stated {
            Some(Delimiter { byte: b' ', .. }) if self.options.format != Some(InputFormat::Csv) => Ok(Dialect::Spaces),
            Some(delimiter) => Ok(self.delimited(delimiter)),
            None if self.is_checksum_list() => Ok(Dialect::Checksums),
            None => self.choose(),
        }
    }

    fn delimited(&self, delimiter: Delimiter) -> Dialect {
        let mut dialect = Delimited::new(delimiter, self.options.format);
        if delimiter.byte == b'\t' && self.options.format.is_none() {
            // Spreadsheets quote every cell that has a quote in it; databases and scripts quote none.
            let sample = Sample::new(self.head, Dialect::Delimited(dialect));
            let quoted = sample.rows.iter().filter(|row| row.has_quoted && row.record.flaw.is_none()).count();
            let raw = sample.rows.iter().filter(|row| row.has_stray || row.record.flaw.is_some()).count();
            dialect.quoting = match (quoted, raw) {
                (0, 0) => Quoting::Doubtful,
                _ if quoted > raw => Quoting::On,
                _ => Quoting::Off,
            };
        }
        Dialect::Delimited(dialect)
    }

    fn is_checksum_list(&self) -> bool {
        let options = self.options;
        if options.format == Some(InputFormat::Csv) || options.has_names() || options.last_number() > 2 {
            return false;
        }
        let lines: Vec<_> = self.head.lines().take(SAMPLE_ROWS).collect();
        let names: Vec<_> = lines.iter().filter_map(|line| checksum_name(line)).collect();
        // Columns that are lined up with spaces look much the same.
        let lined_up = names.iter().any(|name| name.starts_with(b" "))
            || names.iter().all(|name| name.ends_with(b" ") || name.windows(2).any(|pair| pair == b"  "));
        2 * names.len() >= lines.len() && !lined_up
    }

    fn reading(&self, dialect: Dialect) -> Reading<'a> {
        let mut sample = Sample::new(self.head, dialect);
        let header = sample.named_header(self.options).filter(|&header| sample.rows[header].record.count > 1);
        sample.rows.drain(..header.unwrap_or(0));
        let width = header.map(|_| sample.rows[0].record.count).or(usual_width(&sample.rows, 2)).unwrap_or(1);
        let divided = sample.percent(|row| row.record.count > 1);
        Reading {
            has_names: header.is_some(),
            width,
            divided,
            agreement: sample.percent(|row| row.spans(width)),
            sample,
        }
    }

    /// The reading with `byte` as the delimiter, padded if a space follows it wherever a cell does.
    fn delimited_reading(&self, byte: u8) -> Reading<'a> {
        let plain = self.reading(self.delimited(Delimiter { byte, padded: false }));
        let pads = |row: &&Row<'_>| row.cells.iter().take(row.record.filled).skip(1).all(|cell| cell.starts_with(b" "));
        let rows: Vec<_> = plain.sample.rows.iter().filter(|row| row.record.filled > 1).collect();
        // Quotes hide delimiters or stand in place of the padding, so their rows say little.
        let may_pad = |row: &&Row<'_>| pads(row) || row.has_quoted || row.has_stray && row.cells[1].starts_with(b" ");
        match byte.is_ascii_punctuation()
            && rows.len() > 1
            && pads(&rows[0])
            && !rows[0].has_quoted
            && rows.iter().all(may_pad)
        {
            true => self.reading(self.delimited(Delimiter { byte, padded: true })),
            false => plain,
        }
    }

    fn choose(&self) -> Result<Dialect> {
        let format = self.options.format;
        let possible = |byte: &u8| {
            (format != Some(InputFormat::Text) || !byte.is_ascii_punctuation()) && self.head.bytes.contains(byte)
        };
        let mut readings: Vec<_> =
            DELIMITERS.into_iter().filter(possible).map(|byte| self.delimited_reading(byte)).collect();
        if let Some(empty) = readings.iter().find(|reading| reading.sample.rows.is_empty()) {
            return Ok(empty.sample.dialect);
        }
        let spaces = self.reading(Dialect::Spaces);
        let spaces_fit = format != Some(InputFormat::Csv) && spaces.divided >= 50;
        if readings.iter().any(|reading| reading.has_names) {
            readings.retain(|reading| reading.has_names);
        } else if spaces_fit && spaces.has_names && spaces.agreement >= 50 {
            return self.spaces(&spaces);
        } else if spaces_fit || self.options.last_number() < 2 || readings.iter().any(|reading| reading.divided >= 50) {
            readings.retain(|reading| reading.divided >= 50);
        }
        readings.retain(|reading| reading.divided > 0);
        match self.best(readings)? {
            Some(best) if spaces_fit && self.spaces_beat(&best, &spaces)? => self.spaces(&spaces),
            Some(best) => Ok(best.sample.dialect),
            None => self.single_column(&spaces).map_or_else(|| self.spaces(&spaces), Ok),
        }
    }

    /// The best of several delimiters.
    fn best(&self, mut readings: Vec<Reading<'a>>) -> Result<Option<Reading<'a>>> {
        let mut prefer = |test: &dyn Fn(&Reading<'_>, usize) -> bool| {
            let top = readings.iter().map(|reading| reading.agreement).max().unwrap_or(0);
            if readings.iter().any(|reading| test(reading, top)) {
                readings.retain(|reading| test(reading, top));
            }
        };
        let is = |reading: &Reading<'_>, byte| reading.sample.dialect.delimiter() == Some(byte);
        // Values seldom hold control characters, and often hold punctuation.
        prefer(&|reading, _| is(reading, CONTROL_A) && reading.divided >= NEARLY_ALL);
        prefer(&|reading, _| is(reading, b'\t') && reading.divided >= NEARLY_ALL && !self.has_extension("csv"));
        prefer(&|reading, top| reading.agreement == top || top < 100 && reading.agreement + CLEAR_LEAD > top);
        prefer(&|reading, _| reading.sample.percent(|row| row.has_stray) < 50);
        prefer(&|reading, _| reading.width >= self.options.last_number());
        prefer(&|reading, _| {
            self.previous.is_some_and(|previous| previous.delimiter() == reading.sample.dialect.delimiter())
        });
        match &readings[..] {
            [first, second, ..] => Err(self.doubt(first.sample.dialect, second.sample.dialect)),
            _ => Ok(readings.pop()),
        }
    }

    /// Whether the rows, which both readings divide, are plain words rather than delimited.
    fn spaces_beat(&self, best: &Reading<'_>, spaces: &Reading<'_>) -> Result<bool> {
        let needed = self.options.last_number();
        let only_spaces_suffice = best.width < needed && spaces.width >= needed;
        if best.sample.dialect.delimiter() == Some(b'\t') {
            let words_line_up = spaces.agreement == 100 && spaces.has_names == best.has_names;
            return Ok(words_line_up && (best.agreement < 100 || only_spaces_suffice));
        }
        // A key seldom holds a separator, so the one that ends the first cell is the likelier.
        let space_first = best.sample.percent(|row| row.cells[0].trim_ascii().iter().any(|byte| b" \t".contains(byte)));
        let quotes = best.sample.percent(|row| row.has_quoted && row.record.flaw.is_none());
        let headed = best.agreement == 100 && spaces.sample.rows[0].record.count == 1;
        let tidier = spaces.agreement < NEARLY_ALL && best.agreement > spaces.agreement;
        if best.has_names || best.sample.dialect.delimiter() == Some(CONTROL_A) || space_first < 50 {
            Ok(false)
        } else if only_spaces_suffice || best.sample.percent(|row| row.has_stray) > 50 {
            Ok(true)
        } else if quotes > 0 || headed || tidier || self.has_extension("csv") {
            Ok(false)
        } else if best.divided < NEARLY_ALL && spaces.agreement > best.agreement {
            Ok(true)
        } else {
            let both = [best.sample.dialect, Dialect::Spaces];
            let settled =
                self.previous.filter(|previous| both.iter().any(|one| one.delimiter() == previous.delimiter()));
            settled.map(|previous| previous.delimiter().is_none()).ok_or_else(|| self.doubt(both[0], both[1]))
        }
    }

    /// The dialect of a file that no delimiter divides, if it is one column of CSV rather than words.
    fn single_column(&self, spaces: &Reading<'_>) -> Option<Dialect> {
        let options = self.options;
        let byte = if self.has_extension("tsv") { b'\t' } else { b',' };
        let dialect = self.delimited(Delimiter { byte, padded: false });
        if let Some(format) = options.format {
            return (format == InputFormat::Csv).then_some(dialect);
        }
        let sample = Sample::new(self.head, dialect);
        let quoted = |row: &Row<'_>| row.has_quoted && row.record.flaw.is_none();
        let has_words = spaces.sample.rows.iter().any(|row| row.record.count > 1);
        let lone_header =
            options.has_names() || options.header == Some(true) && spaces.sample.rows.first()?.record.count == 1;
        let is_csv = self.has_extension("csv")
            || self.has_extension("tsv")
            || sample.percent(quoted) >= 50
            || lone_header && (has_words || sample.rows.iter().any(quoted)) && !spaces.has_names
            || options.has_names() && sample.named_header(options).is_some() && spaces.agreement < 50 && has_words;
        let one_is_enough = options.last_number() < 2 && options.names().count() < 2;
        let is_absent = options.has_names() && sample.named_header(options).is_none();
        (is_csv && one_is_enough && !is_absent).then_some(dialect)
    }

    /// Plain words, unless quotes join some of those that the layout reads.
    fn spaces(&self, spaces: &Reading<'_>) -> Result<Dialect> {
        let read = if self.options.has_names() { usize::MAX } else { self.options.last_number() };
        let quoted = Delimited::new(Delimiter { byte: b' ', padded: false }, Some(InputFormat::Csv));
        let joins = |row: &Row<'_>| {
            !matches!(row.record.flaw, Some(Flaw::Unclosed | Flaw::Runaway))
                && row.cells.iter().take(read).any(|cell| cell.contains(&b' '))
        };
        if self.options.format.is_none()
            && spaces.sample.rows.iter().any(|row| row.has_stray)
            && let Some(row) = Sample::new(self.head, Dialect::Delimited(quoted)).rows.into_iter().find(joins)
        {
            let line = row.record.origin.line + 1;
            return Err(Error::data(format!(
                "{}:{line}: cannot tell whether quotes join words into one column",
                self.name
            ))
            .with_hint("if they do, add --input-format csv --delimiter space; if not, --input-format text"));
        }
        Ok(Dialect::Spaces)
    }

    fn has_extension(&self, extension: &str) -> bool {
        let name = self.name.to_ascii_lowercase();
        let name = [".gz", ".zst"].iter().find_map(|packed| name.strip_suffix(packed)).unwrap_or(&name);
        name.rsplit_once('.').is_some_and(|(_, found)| found == extension)
    }

    fn doubt(&self, first: Dialect, second: Dialect) -> Error {
        Error::data(format!("{}: cannot tell what separates the columns: it may be {first}, or {second}", self.name))
            .with_hint(format!("add --delimiter {} or --delimiter {}", first.option(), second.option()))
    }
}

/// The name in a line that `md5sum` could have written.
fn checksum_name(line: &[u8]) -> Option<&[u8]> {
    let line = line.strip_prefix(b"\\").unwrap_or(line);
    let (digest, rest) = line.split_at(line.iter().take_while(|byte| byte.is_ascii_hexdigit()).count());
    let name = rest.strip_prefix(b"  ").or(rest.strip_prefix(b" *"))?;
    (DIGEST_WIDTHS.contains(&digest.len()) && !name.is_empty()).then_some(name)
}
