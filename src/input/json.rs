//! JSON Lines: one object on each line. Numbers, objects and arrays keep the text that they were written with.

use super::Notes;
use super::lines::{Head, Parser, split_line};
use super::names::{Likeness, likeness};
use super::options::{MAX_COLUMNS, Options};
use super::text::{BOM, Validity};
use crate::base::error::{Error, Result, excerpt};
use crate::data::batch::{Batch, Each, Fault, Origin, Rows, Span};
use crate::job::InputFormat;
use serde::Deserializer;
use serde::de::{self, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::sync::Arc;

/// The deepest nesting of objects and arrays.
const MAX_DEPTH: usize = 128;
/// The lines that are tried, in case the first are bad records.
const TRIED_LINES: usize = 8;

/// Whether the file is JSON Lines. Fails for the other shapes of JSON, which would pass for CSV.
pub fn is_json(name: &str, head: &Head<'_>, options: &Options) -> Result<bool> {
    if options.delimiter.is_some() || options.format.is_some_and(|format| format != InputFormat::Jsonl) {
        return Ok(false);
    }
    let parses = |line: &[u8], open| {
        line.trim_ascii_start().first() == Some(&open) && serde_json::from_slice::<IgnoredAny>(line).is_ok()
    };
    let first = head.lines().next().unwrap_or_default().trim_ascii();
    let opening: Vec<u8> = head.bytes.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).take(3).collect();
    let shape = match (&opening[..], first) {
        (b"[{\"" | b"[{}" | b"[]", _) | (_, b"[") => Some(("holds a JSON array", "jq -c '.[]' FILE")),
        _ if parses(first, b'[') && first.contains(&b',') => {
            Some(("holds JSON arrays", "jq -c '{a: .[0], b: .[1]}' FILE"))
        }
        (_, b"{") => Some(("holds JSON that is spread over several lines", "jq -c . FILE")),
        _ => None,
    };
    if let Some((shape, command)) = shape {
        return Err(Error::data(format!("{name} {shape}, and JSON Lines has one object on each line"))
            .with_hint(format!("convert it, as with: {command}")));
    }
    let objects: Vec<bool> = head.lines().take(TRIED_LINES).map(|line| parses(line, b'{')).collect();
    let mostly = 2 * objects.iter().filter(|&&object| object).count() > objects.len();
    Ok(options.format.is_some()
        || mostly
        || opening.starts_with(b"{\"") && (options.has_names() || parses(first, b'{')))
}

pub fn open(name: &str, validity: Validity, options: &Options, notes: &mut Notes) -> Result<Arc<dyn Parser>> {
    if options.last_number() > 0 {
        return Err(Error::job(format!("{name} is JSON Lines, whose fields have names and no numbers"))
            .with_hint("name the field, as in {id} or {user.id}"));
    }
    if options.format.is_none() {
        notes.add("Read as JSON Lines.");
    }
    let paths = options.names().map(str::to_owned).collect();
    Ok(Arc::new(JsonLines { paths, all: options.wanted.all, validity }))
}

struct JsonLines {
    paths: Vec<String>,
    all: bool,
    validity: Validity,
}

/// A field's name, unescaped, and its value as written.
type Member<'a> = (Cow<'a, [u8]>, &'a [u8]);

impl Parser for JsonLines {
    fn parse(&self, text: &[u8], rows: &mut Rows, each: &mut Each<'_>) -> Result<u64> {
        let (mut rest, mut line, mut data, mut members) = (text, 0, Vec::new(), Vec::new());
        rows.reset(self.paths.len());
        while !rest.is_empty() {
            let (start, (record, after)) = (text.len() - rest.len(), split_line(rest));
            let origin = Origin { line, raw: Span::new(start, start + record.len()) };
            (rest, line) = (after, line + 1);
            // Files that were joined end to end keep their byte-order marks.
            let record = record.strip_prefix(BOM).unwrap_or(record);
            if !record.trim_ascii().is_empty() {
                match self.record(record, &mut members, &mut data, rows) {
                    Ok(()) => rows.origins.push(origin),
                    Err(fault) => rows.push_bad(origin, fault),
                }
            }
            if rows.is_full() || rest.is_empty() {
                each(Batch { rows, data: &data, names: &data, raw: text })?;
                rows.reset(self.paths.len());
                data.clear();
            }
        }
        Ok(line.into())
    }
}

impl JsonLines {
    fn record<'a>(
        &self,
        record: &'a [u8],
        members: &mut Vec<Member<'a>>,
        data: &mut Vec<u8>,
        rows: &mut Rows,
    ) -> Result<(), Fault> {
        if is_too_deep(record) {
            return Err(Fault::new(0, format!("the JSON is nested more than {MAX_DEPTH} deep, which is the limit")));
        }
        read_members(record, members)?;
        let mut store = |name: &[u8], value: &[u8]| {
            if !self.validity.allows(value) {
                return Err(self.validity.fault(0, name.escape_ascii(), value));
            }
            data.extend_from_slice(value);
            Ok(Span::new(data.len() - value.len(), data.len()))
        };
        for (path, column) in self.paths.iter().zip(&mut rows.columns) {
            match find(members, path)? {
                None => return Err(missing(path, members)),
                Some(b"null") => return Err(Fault::new(0, format!("column {path} is null"))),
                Some(value) => column.push(store(path.as_bytes(), &unquoted(value)?)?),
            }
        }
        if self.all {
            for (name, value) in members.iter().filter(|(_, value)| *value != b"null") {
                rows.pairs.push((store(name, name)?, store(name, &unquoted(value)?)?));
            }
            rows.end_pairs();
        }
        Ok(())
    }
}

/// The value at `path`. A field whose own name has dots comes before a nested one.
fn find<'a>(members: &[Member<'a>], path: &str) -> Result<Option<&'a [u8]>, Fault> {
    if let Some(value) = field(members, path)? {
        return Ok(Some(value));
    }
    for (dot, _) in path.match_indices('.') {
        if let Some(parent) = field(members, &path[..dot])? {
            let mut inner = Vec::new();
            match parent {
                b"null" => return Ok(Some(parent)),
                [b'{', ..] => read_members(parent, &mut inner)?,
                _ => continue,
            }
            if let Some(value) = find(&inner, &path[dot + 1..])? {
                return Ok(Some(value));
            }
        }
    }
    Ok(None)
}

fn field<'a>(members: &[Member<'a>], name: &str) -> Result<Option<&'a [u8]>, Fault> {
    let only = |matches: &mut dyn Iterator<Item = &Member<'a>>| match (matches.next(), matches.next()) {
        (_, Some(_)) => Err(Fault::new(0, format!("the object has the field {name} twice"))),
        (first, None) => Ok(first.map(|(_, value)| *value)),
    };
    match only(&mut members.iter().filter(|(found, _)| **found == *name.as_bytes()))? {
        None => only(&mut members.iter().filter(|(found, _)| likeness(found, name) == Some(Likeness::Loose))),
        exact => Ok(exact),
    }
}

fn missing(path: &str, members: &[Member<'_>]) -> Fault {
    let mut names: Vec<_> = members.iter().take(20).map(|(name, _)| excerpt(name)).collect();
    names.extend((members.len() > names.len()).then(|| "...".to_owned()));
    Fault::new(0, format!("column {path} is missing; the record has [{}]", names.join(", ")))
}

/// Checks `object`, and replaces `members` with its fields.
fn read_members<'a>(object: &'a [u8], members: &mut Vec<Member<'a>>) -> Result<(), Fault> {
    // The parser wants UTF-8 throughout, but only stored values must be that. A stand-in of the same
    // length has its fields in the same places.
    let text = str::from_utf8(object).map_or_else(
        |_| object.iter().map(|&byte| if byte.is_ascii() { char::from(byte) } else { '?' }).collect(),
        Cow::Borrowed,
    );
    members.clear();
    let mut parser = serde_json::Deserializer::from_str(&text);
    parser.deserialize_map(Members { object, text: &text, members }).and_then(|()| parser.end()).map_err(invalid)
}

fn invalid(cause: serde_json::Error) -> Fault {
    let wording = cause.to_string();
    let wording = wording.rsplit_once(" at line ").map_or(&*wording, |(what, _)| what);
    // A wrong type is quoted in the parser's wording, at any length.
    match wording.starts_with("invalid type") {
        true => Fault::new(0, "the line is not a JSON object"),
        false => Fault::new(0, format!("the line is not valid JSON: {wording} at byte {}", cause.column())),
    }
}

struct Members<'a, 'b> {
    object: &'a [u8],
    /// What is parsed in place of `object`.
    text: &'b str,
    members: &'b mut Vec<Member<'a>>,
}

impl<'de> Visitor<'de> for Members<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let original = |part: &RawValue| {
            &self.object[part.get().as_ptr().addr() - self.text.as_ptr().addr()..][..part.get().len()]
        };
        while let Some((name, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            if self.members.len() == MAX_COLUMNS {
                return Err(de::Error::custom(format!("more than the limit of {MAX_COLUMNS} fields")));
            }
            let name = unquoted(original(name)).map_err(|fault| de::Error::custom(fault.cause))?;
            self.members.push((name, original(value)));
        }
        Ok(())
    }
}

/// A string's contents, and any other value as written. Half a surrogate pair gives invalid UTF-8.
fn unquoted(value: &[u8]) -> Result<Cow<'_, [u8]>, Fault> {
    struct Contents;
    impl Visitor<'_> for Contents {
        type Value = Vec<u8>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
            Ok(bytes.to_vec())
        }
    }
    match value {
        [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => Ok(inner.into()),
        [b'"', ..] => {
            serde_json::Deserializer::from_slice(value).deserialize_bytes(Contents).map(Cow::Owned).map_err(invalid)
        }
        _ => Ok(value.into()),
    }
}

fn is_too_deep(record: &[u8]) -> bool {
    if record.len() <= MAX_DEPTH || memchr::memchr2_iter(b'{', b'[', record).nth(MAX_DEPTH).is_none() {
        return false;
    }
    let (mut depth, mut in_string, mut bytes) = (0usize, false, record.iter());
    while depth <= MAX_DEPTH {
        match (bytes.next(), in_string) {
            (None, _) => return false,
            (Some(b'"'), _) => in_string = !in_string,
            (Some(b'\\'), true) => _ = bytes.next(),
            (Some(b'{' | b'['), false) => depth += 1,
            (Some(b'}' | b']'), false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    true
}
