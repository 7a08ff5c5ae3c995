//! JSON's syntax (RFC 8259): where each part ends, if it is well formed. Nothing is converted, so
//! numbers keep their text, and text need not be UTF-8 unless it is stored.
//!
//! What is rare is left to serde_json: undoing escapes, and saying what is wrong.

use crate::base::copy::Buffer;
use serde::Deserializer;
use serde::de::{IgnoredAny, Visitor};
use std::borrow::Cow;

/// The deepest nesting of objects and arrays.
pub const MAX_DEPTH: usize = 128;

/// What follows an object's start, or one of its values.
pub enum Next<'a> {
    /// A field: its name as written, and where its value starts.
    Field(&'a [u8], usize),
    /// The object ends before this place.
    End(usize),
}

#[inline]
pub fn skip_space(text: &[u8], mut at: usize) -> usize {
    while let Some(b' ' | b'\n' | b'\r' | b'\t') = text.get(at) {
        at += 1;
    }
    at
}

/// Reads on from `at`, where an object starts if `first`, and otherwise one of its values ends.
#[inline]
pub fn next_field(text: &[u8], at: usize, first: bool) -> Option<Next<'_>> {
    let mark = skip_space(text, at);
    let name = skip_space(text, mark + 1);
    match (first, text.get(mark)?, text.get(name)) {
        (true, b'{', Some(b'}')) => Some(Next::End(name + 1)),
        (false, b'}', _) => Some(Next::End(mark + 1)),
        (true, b'{', Some(b'"')) | (false, b',', Some(b'"')) => {
            let (end, _) = string(text, name)?;
            let colon = skip_space(text, end);
            (*text.get(colon)? == b':').then(|| Next::Field(&text[name..end], skip_space(text, colon + 1)))
        }
        _ => None,
    }
}

/// The end of the value that starts at `at`, `depth` levels down, and whether it is plain: neither a
/// string with escapes, nor an object or an array.
#[inline(always)]
pub fn value(text: &[u8], at: usize, depth: usize) -> Option<(usize, bool)> {
    let word = |word: &[u8]| text[at..].starts_with(word).then_some((at + word.len(), true));
    match text.get(at)? {
        b'"' => string(text, at),
        b'-' => Some((number(text, at + 1)?, true)),
        b'0'..=b'9' => Some((number(text, at)?, true)),
        b't' => word(b"true"),
        b'f' => word(b"false"),
        b'n' => word(b"null"),
        b'{' if depth < MAX_DEPTH => Some((object(text, at, depth + 1)?, false)),
        b'[' if depth < MAX_DEPTH => Some((array(text, at, depth + 1)?, false)),
        _ => None,
    }
}

fn object(text: &[u8], start: usize, depth: usize) -> Option<usize> {
    let mut at = start;
    loop {
        match next_field(text, at, at == start)? {
            Next::Field(_, next) => (at, _) = value(text, next, depth)?,
            Next::End(end) => return Some(end),
        }
    }
}

fn array(text: &[u8], start: usize, depth: usize) -> Option<usize> {
    let mut at = skip_space(text, start + 1);
    if *text.get(at)? == b']' {
        return Some(at + 1);
    }
    loop {
        at = skip_space(text, value(text, at, depth)?.0);
        match text.get(at)? {
            b',' => at = skip_space(text, at + 1),
            b']' => return Some(at + 1),
            _ => return None,
        }
    }
}

/// The word in which every byte is `byte`.
const fn every(byte: u8) -> u64 {
    u64::from_ne_bytes([byte; 8])
}

/// The place of the first byte from `at` on whose top bit `marks` sets. It is given eight bytes at a
/// time, and must mark NUL, which stands for whatever lies past the end.
#[inline(always)]
fn find(text: &[u8], mut at: usize, marks: impl Fn(u64) -> u64) -> usize {
    loop {
        let rest = &text[at..];
        let word = match rest.first_chunk() {
            Some(bytes) => u64::from_le_bytes(*bytes),
            None => rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        match marks(word) & every(0x80) {
            0 => at += 8,
            found => return at + found.trailing_zeros() as usize / 8,
        }
    }
}

/// Sets the top bit of the first byte that is less than `limit`, and of none before it.
#[inline(always)]
fn below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(every(limit)) & !word
}

/// Marks the first byte that a string has to escape.
#[inline(always)]
fn special(word: u64) -> u64 {
    below(word ^ every(b'"'), 1) | below(word ^ every(b'\\'), 1) | below(word, b' ')
}

/// The end of the string whose quote is at `at`, and whether it is free of escapes.
#[inline(always)]
fn string(text: &[u8], at: usize) -> Option<(usize, bool)> {
    let (mut at, mut plain) = (at + 1, true);
    loop {
        at = find(text, at, special);
        at += match &text[at..] {
            [b'"', ..] => return Some((at + 1, plain)),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'\\', b'u', code @ ..] if code.get(..4)?.iter().all(u8::is_ascii_hexdigit) => 6,
            _ => return None,
        };
        plain = false;
    }
}

/// The end of the number whose first digit should be at `at`.
#[inline(always)]
fn number(text: &[u8], at: usize) -> Option<usize> {
    // A digit becomes 0 to 9, and adding 118 carries anything greater into the top bit.
    let no_digit = |word: u64| (word ^ every(b'0')).wrapping_add(every(118)) | word;
    let digits = |at| Some(find(text, at, no_digit)).filter(|&end| end > at);
    let mut end = digits(at).filter(|&end| end == at + 1 || text[at] != b'0')?;
    if text.get(end) == Some(&b'.') {
        end = digits(end + 1)?;
    }
    match &text[end..] {
        [b'e' | b'E', b'+' | b'-', ..] => digits(end + 2),
        [b'e' | b'E', ..] => digits(end + 1),
        _ => Some(end),
    }
}

/// The names and values, as written, of the object that `text` starts with, as far as it is well formed.
pub fn members(text: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let Next::Field(name, start) = next_field(text, at, at == 0)? else { return None };
        (at, _) = value(text, start, 0)?;
        Some((name, &text[start..at]))
    })
}

/// Calls `each` with every element, as written, of the array that is all of `text`, or fails with `no_array`.
#[inline]
pub fn each_element<E: Copy>(text: &[u8], no_array: E, mut each: impl FnMut(&[u8]) -> Result<(), E>) -> Result<(), E> {
    let [b'[', inside @ .., b']'] = text.trim_ascii() else { return Err(no_array) };
    let mut at = skip_space(inside, 0);
    while at < inside.len() {
        let (end, _) = value(inside, at, 1).ok_or(no_array)?;
        each(&inside[at..end])?;
        at = skip_space(inside, end);
        if at < inside.len() {
            at = Some(skip_space(inside, at + 1))
                .filter(|&next| inside[at] == b',' && next < inside.len())
                .ok_or(no_array)?;
        }
    }
    Ok(())
}

/// Appends `text` as a JSON string.
#[inline]
pub fn put_string(text: &str, out: &mut impl std::io::Write) {
    serde_json::to_writer(out, text).expect("a buffer takes any bytes");
}

/// Whether `text` is ASCII that a string holds without escapes.
#[inline(always)]
pub fn is_plain(text: &[u8]) -> bool {
    let marks = |word: u64| special(word) | word;
    // Short text is made up to a word by repeating some of it.
    let found = match (text.last_chunk(), text.first_chunk::<4>().zip(text.last_chunk::<4>()), text) {
        (Some(last), ..) => {
            let words = text.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
            words.fold(marks(u64::from_le_bytes(*last)), |found, word| found | marks(word))
        }
        (_, Some((low, high)), _) => {
            marks(u64::from(u32::from_le_bytes(*low)) << 32 | u64::from(u32::from_le_bytes(*high)))
        }
        (.., []) => 0,
        _ => marks(every(text[0]) << 16 | u64::from(text[text.len() / 2]) << 8 | u64::from(text[text.len() - 1])),
    };
    found & every(0x80) == 0
}

/// Appends `text` as it stands between the quotes of a string. It need not be whole characters, or UTF-8 at all.
pub fn put_escaped(text: &[u8], out: &mut Buffer) {
    let mut at = 0;
    loop {
        let end = find(text, at, special);
        out.put(&text[at..end]);
        match text.get(end) {
            None => return,
            Some(&mark @ (b'"' | b'\\')) => out.put(&[b'\\', mark]),
            Some(b'\n') => out.put(br"\n"),
            Some(b'\r') => out.put(br"\r"),
            Some(b'\t') => out.put(br"\t"),
            Some(&byte) => {
                out.put(&[b'\\', b'u', b'0', b'0', b'0' + byte / 16, b"0123456789abcdef"[usize::from(byte % 16)]])
            }
        }
        at = end + 1;
    }
}

/// Appends a well-formed value without the white space between its parts.
pub fn put_compact(value: &[u8], out: &mut Vec<u8>) {
    if !matches!(value, [b'{' | b'[', ..]) {
        return out.extend_from_slice(value);
    }
    let mut at = 0;
    while let Some(&byte) = value.get(at) {
        let end = if byte == b'"' { string(value, at).map_or(value.len(), |(end, _)| end) } else { at + 1 };
        out.extend_from_slice(&value[at..end]);
        at = skip_space(value, end);
    }
}

/// What a well-formed value stores: a string's contents, and anything else as written, except that
/// one which spans lines loses its indentation. Half a surrogate pair gives invalid UTF-8.
pub fn contents(value: &[u8]) -> Cow<'_, [u8]> {
    struct Unescaped;
    impl Visitor<'_> for Unescaped {
        type Value = Vec<u8>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
            Ok(bytes.to_vec())
        }
    }
    match value {
        [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => inner.into(),
        [b'"', ..] => {
            let unescaped = serde_json::Deserializer::from_slice(value).deserialize_bytes(Unescaped);
            unescaped.expect("the string is well formed").into()
        }
        _ if memchr::memchr2(b'\n', b'\r', value).is_some() => {
            let mut compact = Vec::new();
            put_compact(value, &mut compact);
            compact.into()
        }
        _ => value.into(),
    }
}

/// What is wrong with `record`, which could not be read as an object.
#[cold]
pub fn flaw(record: &[u8]) -> String {
    match serde_json::from_slice::<IgnoredAny>(record) {
        Err(cause) => format!("the record is not valid JSON: {}", wording(&cause)),
        Ok(_) if !record.trim_ascii_start().starts_with(b"{") => "the record is not a JSON object".into(),
        Ok(_) => format!("the JSON is nested more than {MAX_DEPTH} deep, which is the limit"),
    }
}

/// serde_json's message, with its place counted within the record.
pub fn wording(cause: &serde_json::Error) -> String {
    let text = cause.to_string();
    let what = text.rsplit_once(" at line ").map_or(&*text, |(what, _)| what);
    match cause.line() {
        1 => format!("{what} at byte {}", cause.column()),
        line => format!("{what} in its line {line}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_in_every_place_is_escaped_as_it_must_be() {
        for (len, at) in (1..20).flat_map(|len| (0..len).map(move |at| (len, at))) {
            for byte in 0..=u8::MAX {
                let (mut text, mut out) = (vec![b'a'; len], Buffer::default());
                text[at] = byte;
                put_escaped(&text, &mut out);
                let quoted = [b"\"", &out[..], b"\""].concat();
                assert_eq!((string(&quoted, 0).unwrap().0, &*contents(&quoted)), (quoted.len(), &text[..]));
                assert_eq!(is_plain(&text), byte.is_ascii() && *out == text, "{text:?}");
            }
        }
    }
}
