//! Commands in the Redis protocol.
//!
//! ```text
//! command = "*" count CRLF word...
//! word    = "$" length CRLF bytes CRLF        count and length are decimal; length counts bytes
//! ```

use crate::base::copy::Buffer;

/// Starts a command.
pub const COMMAND: u8 = b'*';
/// Starts a word.
pub const WORD: u8 = b'$';
pub const CRLF: &[u8] = b"\r\n";

/// Writes [`COMMAND`] with a count, or [`WORD`] with a length.
#[inline(always)]
pub fn write_header(out: &mut Buffer, marker: u8, number: u64) {
    out.put_byte(marker);
    out.put(itoa::Buffer::new().format(number).as_bytes());
    out.put(CRLF);
}

/// Changes the number in the header that starts at `at`, and moves what follows it to fit.
pub fn correct_header(out: &mut Buffer, at: usize, number: u64) {
    let mut digits = itoa::Buffer::new();
    let digits = digits.format(number).as_bytes();
    let rest = at + memchr::memchr(CRLF[0], &out[at..]).expect("a header")..out.len();
    let moved_to = at + 1 + digits.len();
    out.extend(moved_to.saturating_sub(rest.start));
    out.copy_within(rest.clone(), moved_to);
    out.truncate(moved_to + rest.len());
    out[at + 1..moved_to].copy_from_slice(digits);
}

#[inline(always)]
pub fn write_word(out: &mut Buffer, bytes: &[u8]) {
    write_header(out, WORD, bytes.len() as u64);
    out.put(bytes);
    out.put(CRLF);
}

#[inline]
pub fn write_number(out: &mut Buffer, number: impl itoa::Integer) {
    write_word(out, itoa::Buffer::new().format(number).as_bytes());
}

/// Writes the first `words` of a command that has `more` after them.
#[inline]
pub fn begin_command(out: &mut Buffer, words: &[&[u8]], more: u64) {
    write_header(out, COMMAND, words.len() as u64 + more);
    words.iter().for_each(|word| write_word(out, word));
}

#[inline]
pub fn write_command(out: &mut Buffer, words: &[&[u8]]) {
    begin_command(out, words, 0);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_corrected_header_may_grow_or_shrink() {
        for (before, after) in [(1, 1000), (1000, 1), (12, 34)] {
            let mut out = Buffer::default();
            out.put(b"\r\n");
            begin_command(&mut out, &["é\r".as_bytes()], before - 1);
            correct_header(&mut out, 2, after);
            assert_eq!(&*out, format!("\r\n*{after}\r\n$3\r\né\r\r\n").as_bytes());
        }
    }
}
