//! Cutting the text of a layout into words, each a template of literal bytes and placeholders.

use super::filter::Filter;
use super::syntax::{Part, Template};
use crate::base::error::{Error, Result};
use crate::data::batch::ColumnRef;
use crate::format::words;

/// The longest layout, in bytes, and the most filters on one column. Both bound the work per record.
const MAX_LENGTH: usize = 64 << 10;
const MAX_FILTERS: usize = 16;

pub(super) struct Word {
    /// Where it starts in the text.
    pub at: usize,
    pub template: Template,
}

impl Word {
    fn push(&mut self, byte: u8) {
        match self.template.0.last_mut() {
            Some(Part::Literal(bytes)) => bytes.push(byte),
            _ => self.template.0.push(Part::Literal(vec![byte])),
        }
    }
}

pub(super) struct Parser<'a> {
    pub text: &'a str,
    at: usize,
    /// What messages call the text.
    name: &'static str,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        if text.len() > MAX_LENGTH {
            return Err(Error::job(format!("a layout of {} bytes is over the limit of {MAX_LENGTH}", text.len()))
                .with_hint("put long values in the input"));
        }
        Ok(Self { text, at: 0, name: "layout" })
    }

    pub fn of(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    pub fn error(&self, at: usize, cause: impl AsRef<str>, hint: impl Into<String>) -> Error {
        let shown = self.text.replace(char::is_control, " ");
        let indent = " ".repeat(self.text.char_indices().take_while(|(index, _)| *index < at).count());
        Error::job(format!("bad {}: {}\n  {shown}\n  {indent}^", self.name, cause.as_ref())).with_hint(hint)
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    pub fn words(&mut self) -> Result<Vec<Word>> {
        let mut words = Vec::new();
        while let Some(next) = self.rest().first() {
            if next.is_ascii_whitespace() {
                self.at += 1;
            } else {
                words.push(self.word()?);
            }
        }
        Ok(words)
    }

    fn word(&mut self) -> Result<Word> {
        let mut word = Word { at: self.at, template: Template::default() };
        // The opening quote and its position, while inside quotes.
        let mut quote: Option<(u8, usize)> = None;
        loop {
            let length = match (self.rest(), quote) {
                ([], Some((_, at))) => {
                    return Err(self.error(
                        at,
                        "this quote is never closed",
                        "close it, or write a quote inside the other kind of quotes",
                    ));
                }
                ([], None) => return Ok(word),
                ([space, ..], None) if space.is_ascii_whitespace() => return Ok(word),
                ([brace @ b'{', b'{', ..] | [brace @ b'}', b'}', ..], _) => {
                    word.push(*brace);
                    2
                }
                ([b'{', ..], _) => {
                    let (part, length) = self.placeholder()?;
                    word.template.0.push(part);
                    length
                }
                ([b'}', ..], _) => {
                    return Err(self.error(
                        self.at,
                        "this } closes nothing",
                        "write }} for a literal brace; a hash tag around column 1 is {{{1}}}",
                    ));
                }
                ([opening @ (b'"' | b'\''), ..], None) => {
                    quote = Some((*opening, self.at));
                    1
                }
                ([closing, after @ ..], Some((opening, _))) if *closing == opening => {
                    if after.first().is_some_and(|next| !next.is_ascii_whitespace()) {
                        return Err(self.error(
                            self.at + 1,
                            "a space must follow a closing quote",
                            "put the whole argument inside the quotes",
                        ));
                    }
                    quote = None;
                    1
                }
                ([b'\\', escape @ ..], Some((opening, _))) if opening == b'"' || escape.starts_with(b"'") => {
                    let malformed = || {
                        self.error(
                            self.at,
                            "this escape is incomplete",
                            r"write a byte as \x and two hex digits, and a backslash as \\",
                        )
                    };
                    let (byte, length) = words::unescape(escape).ok_or_else(malformed)?;
                    word.push(byte);
                    1 + length
                }
                // redis-cli would store these four characters, which is seldom what was meant.
                ([b'\\', b'x', high, low, ..], None) if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                    let hint = r#"put the argument in double quotes, where "\x00" is one byte and "\\x00" is four"#;
                    return Err(self.error(self.at, r"\x works only inside double quotes", hint));
                }
                ([byte, ..], _) => {
                    word.push(*byte);
                    1
                }
            };
            self.at += length;
        }
    }

    /// The placeholder that opens here, and its length.
    fn placeholder(&self) -> Result<(Part, usize)> {
        let inside = &self.text[self.at + 1..];
        let end = inside.find(['{', '}']).filter(|&end| inside[end..].starts_with('}'));
        let inside = &inside[..end.ok_or_else(|| {
            self.error(self.at, "this { is never closed", "close it with }, or write {{ for a literal brace")
        })?];
        Ok((self.column_with_filters(inside, self.at + 1)?, inside.len() + 2))
    }

    /// Reads `text`, such as `2|unhex`, which starts at `at`.
    pub fn column_with_filters(&self, text: &str, mut at: usize) -> Result<Part> {
        let mut pieces = text.split('|');
        let name = pieces.next().unwrap_or_default();
        let (mut column, mut filters) = column(name.trim()).ok_or_else(|| {
            let hint =
                "number columns from 1, as in {1} or {2..}, or name them, as in {email}; {{ and }} are literal braces";
            self.error(at, "this is not a column", hint)
        })?;
        at += name.len() + 1;
        for piece in pieces {
            let names = piece.split_once(':').filter(|(name, _)| name.trim().eq_ignore_ascii_case("except"));
            if let (ColumnRef::Record { except }, Some((_, names))) = (&mut column, names) {
                except.extend(names.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned));
            } else if filters.last() == Some(&Filter::Frame) {
                return Err(self.error(at, "frame must be the last filter", "move this one before it"));
            } else if filters.len() == MAX_FILTERS {
                let cause = format!("a column takes at most {MAX_FILTERS} filters");
                return Err(self.error(at, cause, "prepare this column in the input"));
            } else {
                let hint =
                    "filters apply left to right, as in {2|unhex|first:3}, and ? or [] follows the column's name";
                filters.push(Filter::parse(piece).map_err(|cause| self.error(at, cause, hint))?);
            }
            at += piece.len() + 1;
        }
        Ok(Part::Column { column, filters })
    }
}

/// `2`, `2..`, `*`, or a name with or without quotes; and the marks `[]` and `?` that follow it.
fn column(text: &str) -> Option<(ColumnRef, Vec<Filter>)> {
    let marks: [(&str, &[Filter]); 5] = [
        ("[]?", &[Filter::Elements, Filter::Optional]),
        ("?[]", &[Filter::Elements, Filter::Optional]),
        ("[]", &[Filter::Elements]),
        ("?", &[Filter::Optional]),
        ("", &[]),
    ];
    let (name, marks) =
        marks.iter().find_map(|(mark, filters)| Some((text.strip_suffix(mark)?.trim_end(), filters)))?;
    let digits = name.strip_suffix("..").unwrap_or(name);
    let column = if let Some(quoted) = name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        ColumnRef::Name(quoted.to_owned())
    } else if name == "*" {
        ColumnRef::Record { except: Vec::new() }
    } else if digits.bytes().all(|byte| byte.is_ascii_digit()) {
        let number = digits.parse().ok().filter(|&number| number > 0)?;
        if digits == name { ColumnRef::Number(number) } else { ColumnRef::Rest(number) }
    } else {
        ColumnRef::Name(name.to_owned())
    };
    Some((column, marks.to_vec()))
}
