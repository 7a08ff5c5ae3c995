//! Finding where the last whole record ends in text with quoted cells, without parsing all of it.
//!
//! Counting quotes is unsafe, since a bare one, as in `1,5" disk`, opens nothing. But after an odd
//! run of quotes that follows an ordinary byte, the text is outside quotes whatever came before:
//! the run either closed a cell or was part of a bare one. Scanning starts at such an *anchor*.

use super::dialect::Delimited;
use crate::input::lines::last_line_end;
use memchr::{memchr, memrchr};

/// How far before the last quote the search for an anchor first starts.
const FIRST_REACH: usize = 512;

/// `text` starts with a record.
pub fn last_end(text: &[u8], dialect: Delimited) -> Option<usize> {
    let Some(last_quote) = memrchr(b'"', text) else { return last_line_end(text) };
    let mut reach = FIRST_REACH;
    while reach < last_quote {
        let anchor = anchor(&text[..=last_quote], last_quote - reach, dialect);
        if let Some(end) = anchor.and_then(|anchor| scan(text, anchor, dialect)) {
            return Some(end);
        }
        reach *= 16;
    }
    scan(text, 0, dialect)
}

/// Whether a quote at `at` would open a cell, if the text there is outside quotes.
fn starts_cell(text: &[u8], at: usize, dialect: Delimited) -> bool {
    let before = text[..at].iter().rfind(|&&byte| byte != b' ' || !dialect.padded);
    before.is_none_or(|byte| [dialect.delimiter, b'\n', b'\r'].contains(byte))
}

fn run_of_quotes(text: &[u8]) -> usize {
    text.iter().take_while(|&&byte| byte == b'"').count()
}

/// The first anchor after `at`. A run at the very end of `text` may be cut short, but then no line
/// end follows it either.
fn anchor(text: &[u8], mut at: usize, dialect: Delimited) -> Option<usize> {
    at += run_of_quotes(&text[at..]);
    loop {
        let start = at + memchr(b'"', &text[at..])?;
        at = start + run_of_quotes(&text[start..]);
        if (at - start) % 2 == 1 && !starts_cell(text, start, dialect) {
            return Some(at);
        }
    }
}

/// The last line end outside quotes from `at` on, which is itself outside.
fn scan(text: &[u8], mut at: usize, dialect: Delimited) -> Option<usize> {
    let mut end = None;
    loop {
        let quote = memchr(b'"', &text[at..]).map_or(text.len(), |quote| at + quote);
        end = last_line_end(&text[at..quote]).map(|len| at + len).or(end);
        if quote == text.len() {
            return end;
        }
        at = quote + 1;
        let mut open = starts_cell(text, quote, dialect);
        while open {
            let Some(len) = memchr(b'"', &text[at..]) else { return end };
            let run = run_of_quotes(&text[at + len..]);
            (at, open) = (at + len + run, run.is_multiple_of(2));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::dialect::{Dialect, Quoting};
    use super::super::split::Splitter;
    use super::*;
    use xxhash_rust::xxh3::xxh3_64_with_seed;

    #[test]
    fn agrees_with_splitting_from_the_start() {
        for seed in 0..600u64 {
            let bytes: &[u8] =
                [&b"aa,\"\n"[..], b"a,\"\"\"\n ", b"aaaaaaaaaaaaaaaaaaaaaa,,,,\n\n\""][seed as usize % 3];
            let pick = |n: u64| bytes[xxh3_64_with_seed(&n.to_le_bytes(), seed) as usize % bytes.len()];
            let text: Vec<u8> = (0..seed * 5).map(pick).collect();
            let dialect = Delimited { delimiter: b',', padded: seed % 2 == 0, quoting: Quoting::On, nulls: false };
            let (mut splitter, mut expected) = (Splitter::new(&text, Dialect::Delimited(dialect)), None);
            while !splitter.is_done() {
                splitter.record(Dialect::Delimited(dialect), &mut [], &mut Vec::new());
                expected = Some(splitter.at).filter(|&end| end <= text.len()).or(expected);
            }
            assert_eq!(last_end(&text, dialect), expected, "seed {seed}");
        }
    }
}
