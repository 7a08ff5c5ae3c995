//! Showing text that came from outside: paths, options, data and servers' replies.
//!
//! Two things hold for whatever a message quotes. Credentials are masked as `***`, and characters that a
//! terminal would obey or hide are escaped as `redis-cli` reads them, such as `\x1b`. Every
//! [`Error`](crate::Error) passes through [`message`], so a message is safe however it was put together.
//! [`value`] and [`path`] are more exact, since they know where the quoted text ends.

use memchr::memmem;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

const MASK: &[u8] = b"***";
/// A URL's parameter is a credential if its name contains one of these.
const SECRET_PARAMETERS: [&str; 5] = ["pass", "secret", "token", "signature", "credential"];
/// In a line of redis.conf or sentinel.conf, a password follows these.
const SECRET_SETTINGS: [&str; 6] =
    ["requirepass", "masterauth", "primaryauth", "file-pass", "auth-pass", "sentinel-pass"];
/// The most bytes that an excerpt shows.
const EXCERPT_BYTES: usize = 80;
/// How far an excerpt looks for the end of a credential that starts within what it shows.
const CREDENTIAL_BYTES: usize = 4096;

/// One whole value, such as an argument, without credentials and on one line.
pub fn value(bytes: &[u8]) -> String {
    escape(&mask(bytes), |_| false)
}

/// A path, as [`value`] shows it.
pub fn path(path: &Path) -> String {
    value(path.as_os_str().as_encoded_bytes())
}

/// Users' bytes in double quotes, cut short. UTF-8 reads as text, and anything else as escaped bytes.
pub fn excerpt(bytes: &[u8]) -> String {
    let bytes = mask(&bytes[..bytes.len().min(CREDENTIAL_BYTES)]);
    let cut = &bytes[..bytes.len().min(EXCERPT_BYTES)];
    let more = if cut.len() < bytes.len() { "..." } else { "" };
    let text = match str::from_utf8(cut) {
        Ok(_) => cut,
        // Only the cut has split a character.
        Err(cause) if cause.error_len().is_none() && !more.is_empty() => &cut[..cause.valid_up_to()],
        Err(_) => return format!("\"{}\"{more}", cut.escape_ascii()),
    };
    format!("\"{}\"{more}", escape(text, |c| matches!(c, '"' | '\\')))
}

/// All of `bytes` as text on one line, from which undoing the escapes gives them back. Nothing is masked.
pub(crate) fn reversible(bytes: &[u8]) -> String {
    escape(bytes, |c| c == '\\')
}

/// Sentences that may quote anything. Only an indented line continues a message, so that a line break in
/// a file's name cannot start what looks like another.
pub fn message(text: &str) -> String {
    let line = |line: &str| line.split(' ').map(|word| value(word.as_bytes())).collect::<Vec<_>>().join(" ");
    text.split("\n ").map(line).collect::<Vec<_>>().join("\n ")
}

/// A report for a terminal. Nothing is masked here, and tabs stay, since the commands and code in it must
/// run as they are printed.
pub fn lines(text: &str) -> String {
    let line =
        |line: &str| line.split('\t').map(|run| escape(run.as_bytes(), |_| false)).collect::<Vec<_>>().join("\t");
    text.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

/// Writes `data` as indented JSON that is safe for a terminal and reads back unchanged.
pub fn write_json(out: impl Write, data: &impl serde::Serialize) -> io::Result<()> {
    let mut out = io::BufWriter::new(out);
    serde_json::to_writer_pretty(JsonEscapes(&mut out), data)?;
    out.write_all(b"\n")?;
    out.flush()
}

/// Appends `data` to `out` as one line of such JSON.
pub(crate) fn push_json_line(out: &mut Vec<u8>, data: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer(JsonEscapes(&mut *out), data)?;
    out.write_all(b"\n")
}

/// JSON itself escapes only the characters below a space. This takes its output, which comes in whole
/// characters, and escapes the other hidden ones.
struct JsonEscapes<W>(W);

impl<W: Write> Write for JsonEscapes<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut rest = str::from_utf8(bytes).map_err(io::Error::other)?;
        while let Some((at, hidden)) = rest.char_indices().find(|&(_, c)| c > ' ' && is_hidden(c)) {
            write!(self.0, "{}\\u{:04x}", &rest[..at], u32::from(hidden))?;
            rest = &rest[at + hidden.len_utf8()..];
        }
        self.0.write_all(rest.as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Controls, spaces other than the plain one, characters without width, and changes of text direction.
fn is_hidden(c: char) -> bool {
    c.is_control()
        || (c.is_whitespace() && c != ' ')
        || matches!(c, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}')
}

/// Escapes what is hidden or not UTF-8, and the characters that `also` picks.
fn escape(bytes: &[u8], also: impl Fn(char) -> bool) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            if is_hidden(c) || also(c) {
                text += &c.encode_utf8(&mut [0; 4]).as_bytes().escape_ascii().to_string();
            } else {
                text.push(c);
            }
        }
        text += &chunk.invalid().escape_ascii().to_string();
    }
    text
}

fn mask(bytes: &[u8]) -> Vec<u8> {
    let mut masked = bytes.to_vec();
    for find in [user_and_password, secret_parameters, secret_setting] {
        if let Some(secret) = find(&masked.to_ascii_lowercase()) {
            masked.splice(secret, MASK.iter().copied());
        }
    }
    masked
}

/// What stands between `://` and `@`. People type passwords without percent-encoding, so one may hold
/// `/` or `@` itself.
fn user_and_password(text: &[u8]) -> Option<Range<usize>> {
    let start = memmem::find(text, b"://")? + 3;
    let len = memchr::memrchr(b'@', &text[start..])?;
    let first_separator = text[start..].iter().find(|byte| b":@/".contains(byte))?;
    // In https://example.test/@ann the @ is part of the path.
    (*first_separator != b'/').then_some(start..start + len)
}

/// A URL's query, from the value of its first credential on.
fn secret_parameters(text: &[u8]) -> Option<Range<usize>> {
    let url = memmem::find(text, b"://")?;
    let mut start = url + memchr::memchr(b'?', &text[url..])?;
    for parameter in text[start..].split_inclusive(|&byte| byte == b'&') {
        if let Some(len) = memchr::memchr(b'=', parameter)
            && SECRET_PARAMETERS.iter().any(|word| memmem::find(&parameter[..len], word.as_bytes()).is_some())
        {
            return Some(start + len + 1..text.len());
        }
        start += parameter.len();
    }
    None
}

/// The rest of a line of a server's configuration or ACL file, from its password on.
fn secret_setting(text: &[u8]) -> Option<Range<usize>> {
    let after = |word: &str| memmem::find(text, word.as_bytes()).map(|at| at + word.len());
    let settings = SECRET_SETTINGS.into_iter().filter_map(after);
    let values = settings.filter(|&end| text.get(end).is_some_and(u8::is_ascii_whitespace)).map(|end| end + 1);
    let acl_rules = [" >", " #"].into_iter().filter(|_| text.trim_ascii_start().starts_with(b"user "));
    Some(values.chain(acl_rules.filter_map(after)).min()?..text.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn credentials_are_masked_and_the_rest_is_kept() {
        for (given, shown) in [
            ("redis://ann:pw@host:6379/0", "redis://***@host:6379/0"),
            ("jobs/rediss://:p/w @d@host", "jobs/rediss://***@host"),
            ("redis://pw@host", "redis://***@host"),
            ("unix:///run/redis.sock?db=1&Pass=p&w", "unix:///run/redis.sock?db=1&Pass=***"),
            ("# RequirePass\t\"p w\"", "# RequirePass\\t***"),
            ("user ann on >pw ~* +@all", "user ann on >***"),
        ] {
            assert_eq!(value(given.as_bytes()), shown);
        }
        for plain in ["redis://host:6379", "https://example.test/@ann?page=2", "user:ann@example.test", "requirepass"] {
            assert_eq!(value(plain.as_bytes()), plain);
        }
        assert_eq!(message("redis://:pw@a:1 or redis://b:2 for x@y"), "redis://***@a:1 or redis://b:2 for x@y");
        assert_eq!(excerpt(format!("redis://:{}@host", "w".repeat(200)).as_bytes()), "\"redis://***@host\"");
    }

    #[test]
    fn text_is_readable_and_other_bytes_are_escaped() {
        assert_eq!(excerpt("太郎 O'Hara हिन्दी".as_bytes()), "\"太郎 O'Hara हिन्दी\"");
        assert_eq!(excerpt("\"\\\t\u{1b}\u{9b}\u{202e}".as_bytes()), r#""\"\\\t\x1b\xc2\x9b\xe2\x80\xae""#);
        assert_eq!(excerpt(b"\xc4\x8a\xe5"), r#""\xc4\x8a\xe5""#);
        assert_eq!(excerpt("太".repeat(27).as_bytes()), format!("\"{}\"...", "太".repeat(26)));
        assert_eq!(message("a\nerror: b\n  c"), "a\\nerror: b\n  c");
    }

    proptest! {
        #[test]
        fn nothing_hidden_gets_through_and_json_reads_back(chars in prop::collection::vec(any::<char>(), 0..99)) {
            let (text, mut json) = (String::from_iter(chars), Vec::new());
            write_json(&mut json, &text).unwrap();
            prop_assert_eq!(&serde_json::from_slice::<String>(&json).unwrap(), &text);
            for shown in [excerpt(text.as_bytes()), message(&text), lines(&text).replace('\t', " "), String::from_utf8(json).unwrap()] {
                prop_assert!(!shown.contains(|c| c != '\n' && is_hidden(c)), "{shown:?}");
            }
            prop_assert_eq!(message(&message(&text)), message(&text));
        }
    }
}
