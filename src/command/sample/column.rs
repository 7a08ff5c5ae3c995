//! The kinds of column that a sample can have: how each is written down, and how its cells are made.

use crate::base::copy::Buffer;
use crate::base::error::{Error, Result};
use std::io::Write;
use std::str::FromStr;
use xxhash_rust::xxh3::xxh3_64_with_seed;

const KINDS: &str = "the kinds are seq, seq:1000, int:18-90, decimal:0.00-99.99, text:5-20, hex:32, uuid, email, time \
    and choice:free|pro";
const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyz";
const HEX: &[u8] = b"0123456789abcdef";
const DOMAINS: [&str; 3] = ["@example.com", "@example.org", "@mail.example.net"];
const LONGEST_TEXT: i64 = 16 << 20;
const MOST_DECIMALS: usize = 9;
/// Times fall within the year 2030.
const YEAR: Range = Range { least: 1_893_456_000, most: 1_924_991_999 };

/// Whole numbers, both ends included.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    least: i64,
    most: i64,
}

#[derive(Clone, Debug)]
pub enum Column {
    /// Counts up from this number.
    Sequence(i64),
    /// In units of the last decimal.
    Number {
        range: Range,
        decimals: usize,
    },
    Text {
        alphabet: &'static [u8],
        length: Range,
    },
    Uuid,
    Email,
    Time,
    Choice(Vec<String>),
}

/// The message of an error completes "the column X ...".
impl FromStr for Column {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (kind, argument) = text.split_once(':').map_or((text, None), |(kind, argument)| (kind, Some(argument)));
        let needs = |what: &str| Error::job(format!("needs {what}"));
        let numbers = argument.and_then(read_range);
        let text_of = |alphabet| match numbers {
            Some((length, 0)) if length.least >= 0 && length.most <= LONGEST_TEXT => {
                Ok(Self::Text { alphabet, length })
            }
            _ => Err(needs(&format!("a length of up to {LONGEST_TEXT}, such as {kind}:32 or {kind}:5-20"))),
        };
        match (kind, argument) {
            ("seq", None) => Ok(Self::Sequence(1)),
            ("seq", Some(start)) => start.parse().map(Self::Sequence).map_err(|_| needs("a start, such as seq:1000")),
            ("int", _) => match numbers {
                Some((range, 0)) if range.least < range.most => Ok(Self::Number { range, decimals: 0 }),
                _ => Err(needs("two whole numbers, the smaller first, such as int:18-90")),
            },
            ("decimal", _) => match numbers {
                Some((range, decimals @ 1..)) if range.least < range.most => Ok(Self::Number { range, decimals }),
                _ => Err(needs("two numbers with their decimals, the smaller first, such as decimal:0.00-99.99")),
            },
            ("text", _) => text_of(LETTERS),
            ("hex", _) => text_of(HEX),
            ("choice", None | Some("")) => Err(needs("values, such as choice:free|pro")),
            ("choice", Some(values)) => Ok(Self::Choice(values.split('|').map(String::from).collect())),
            ("uuid", None) => Ok(Self::Uuid),
            ("email", None) => Ok(Self::Email),
            ("time", None) => Ok(Self::Time),
            ("uuid" | "email" | "time", Some(_)) => Err(Error::job(format!("takes nothing after {kind}"))),
            _ => Err(Error::job("is of no known kind").with_hint(KINDS)),
        }
    }
}

/// Reads `5`, `5-20` or `-1.5-1.5`, in units of the last decimal. Also returns the number of decimals.
fn read_range(text: &str) -> Option<(Range, usize)> {
    // A dash in the first place is a sign.
    let dash = text.bytes().skip(1).position(|byte| byte == b'-');
    let ends = dash.map_or([text; 2], |at| [&text[..=at], &text[at + 2..]]);
    let ends = ends.map(|end| end.split_once('.').unwrap_or((end, "")));
    let decimals = ends[0].1.len().max(ends[1].1.len());
    let [least, most] = ends.map(|(whole, fraction)| format!("{whole}{fraction:0<decimals$}").parse().ok());
    let range = Range { least: least?, most: most? };
    let has_digits = ends.iter().all(|(whole, _)| whole.ends_with(|c: char| c.is_ascii_digit()));
    (has_digits && range.least <= range.most && decimals <= MOST_DECIMALS).then_some((range, decimals))
}

impl Column {
    /// No cell has more bytes.
    pub fn longest(&self) -> u64 {
        match self {
            Self::Text { length, .. } => length.most as u64,
            Self::Choice(values) => values.iter().map(|value| value.len() as u64).max().unwrap_or(0),
            _ => 40,
        }
    }

    /// Appends the cell of the record with this `number`, counted from 1.
    pub fn write(&self, number: u64, mut dice: Dice, out: &mut Buffer) {
        let mut decimal = itoa::Buffer::new();
        match self {
            Self::Sequence(start) => out.put(decimal.format(i128::from(*start) + i128::from(number) - 1).as_bytes()),
            Self::Number { range, decimals: 0 } => out.put(decimal.format(dice.within(*range)).as_bytes()),
            Self::Number { range, decimals } => {
                let (value, unit) = (dice.within(*range), 10u64.pow(*decimals as u32));
                if value < 0 {
                    out.put_byte(b'-');
                }
                out.put(decimal.format(value.unsigned_abs() / unit).as_bytes());
                out.put_byte(b'.');
                // The added 1 keeps the fraction's leading zeros.
                out.put(&decimal.format(unit + value.unsigned_abs() % unit).as_bytes()[1..]);
            }
            Self::Text { alphabet, length } => dice.write_text(alphabet, *length, out),
            Self::Uuid => {
                let uuid = out.extend(36);
                dice.fill(HEX, uuid);
                [8, 13, 18, 23].into_iter().for_each(|at| uuid[at] = b'-');
                (uuid[14], uuid[19]) = (b'4', *dice.pick(b"89ab"));
            }
            Self::Email => {
                dice.write_text(LETTERS, Range { least: 4, most: 7 }, out);
                out.put_byte(b'.');
                dice.write_text(LETTERS, Range { least: 7, most: 10 }, out);
                out.put(dice.pick(&DOMAINS).as_bytes());
            }
            Self::Time => {
                let time = jiff::Timestamp::from_second(dice.within(YEAR)).expect("a time in 2030");
                write!(out, "{time}").expect("a buffer takes anything");
            }
            Self::Choice(values) => out.put(dice.pick(values).as_bytes()),
        }
    }
}

/// The random numbers of one cell: hashes of a counter.
pub struct Dice {
    seed: u64,
    throws: u64,
}

impl Dice {
    pub fn new(column_seed: u64, record: u64) -> Self {
        Self { seed: xxh3_64_with_seed(&record.to_le_bytes(), column_seed), throws: 0 }
    }

    fn throw(&mut self) -> u64 {
        self.throws += 1;
        xxh3_64_with_seed(&self.throws.to_le_bytes(), self.seed)
    }

    fn within(&mut self, Range { least, most }: Range) -> i64 {
        let count = u128::from(most.abs_diff(least)) + 1;
        least.wrapping_add_unsigned(((u128::from(self.throw()) * count) >> 64) as u64)
    }

    fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.within(Range { least: 0, most: choices.len() as i64 - 1 }) as usize]
    }

    /// One throw gives ten characters: its first digits as a fraction in the base of the alphabet.
    fn fill(&mut self, alphabet: &[u8], text: &mut [u8]) {
        for characters in text.chunks_mut(10) {
            let mut fraction = self.throw();
            for character in characters {
                let shifted = u128::from(fraction) * alphabet.len() as u128;
                (*character, fraction) = (alphabet[(shifted >> 64) as usize], shifted as u64);
            }
        }
    }

    fn write_text(&mut self, alphabet: &[u8], length: Range, out: &mut Buffer) {
        let length = self.within(length) as usize;
        self.fill(alphabet, out.extend(length));
    }
}
