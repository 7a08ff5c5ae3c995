//! Source code that turns a record into its key and fields.
//!
//! This file decides what the code does. A [`Grammar`] says it in one language, and that language's
//! file of helpers has one function for each filter.

mod grammar;
mod java;
mod javascript;
mod python;
mod vectors;

use super::address::{Locator, is_typed, uses};
use super::values;
use crate::base::error::{Error, Result};
use crate::data::batch::ColumnRef;
use crate::job::{Job, deployment};
use crate::layout::{Filter, Part, Template};
use grammar::{Function, Grammar, Returns};
use serde::{Deserialize, Serialize};
use std::fmt;

/// The languages that [`code`] writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Language {
    /// Python 3.9 or later.
    Python,
    /// A CommonJS module for Node.js.
    Javascript,
    /// Java 17 or later.
    Java,
}

/// A source file that needs only its language's standard library. Running it checks its test vectors.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Code {
    /// Its language.
    pub language: Language,
    /// Its text, which is all ASCII.
    pub code: String,
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.code)
    }
}

/// Writes a function for each of the job's layouts, and one for `shard_by`.
///
/// `values` may be empty. Otherwise they are a record, as for [`lookup`](super::lookup), that becomes
/// the first test vector.
pub fn code(job: &Job, language: Language, values: &[impl AsRef<[u8]>]) -> Result<Code> {
    let grammar: &dyn Grammar = match language {
        Language::Python => &python::Python,
        Language::Javascript => &javascript::Javascript,
        Language::Java => &java::Java,
    };
    let [job] = &job.each_source()?[..] else {
        return Err(Error::job("the job has several sources, and code is written for the columns of one")
            .with_hint("choose one, as with `rdbforge lookup --from-source 1`"));
    };
    let (address, shards) = (Locator::of(job)?, deployment::sharding(job)?.shards() as u64);
    let given = (!values.is_empty()).then(|| values::record(&address, values)).transpose()?;
    let vectors = vectors::vectors(&address, given)?;
    let writer = Generator { grammar, columns: &address.columns, separators: &[] };

    let mut functions = Vec::new();
    for (index, read) in address.reads.iter().enumerate() {
        let name = if address.reads.len() == 1 { "locate".into() } else { format!("locate{}", index + 1) };
        let writer = Generator { separators: &read.separators, ..writer };
        let rest: String = read.rest.iter().map(|word| format!(" {word}")).collect();
        let fields = " field".repeat(read.arguments.len() - 1);
        let mut comment = vec![
            format!("Layout: {}", grammar.string(read.layout.to_string().as_bytes())),
            format!(
                "Returns [key{}] for {} key{fields}{rest}. Pass them on as bytes, never as text.",
                fields.replace(' ', ", "),
                read.command
            ),
        ];
        if read.layout.has_list() {
            comment.push("Give one element for a column that is a list.".into());
        }
        if read.arguments.iter().flat_map(|template| &template.0).any(is_typed) {
            comment.push("The json filter takes its column for text, and so puts a number in quotes.".into());
        }
        let body = Returns::List(read.arguments.iter().map(|template| writer.template(template)).collect());
        let results = vectors.iter().filter_map(|(record, located)| {
            let hex = |bytes| hex_simd::encode_to_string(bytes, hex_simd::AsciiCase::Lower);
            let arguments: Vec<_> = located.arguments[index].as_ref()?.iter().map(hex).collect();
            Some((&record[..], format!("\"{}\"", arguments.join(" "))))
        });
        functions.push(writer.function(name, comment, &read.arguments, body, results));
    }
    if let Some(template) = &address.shard_by {
        let comment = vec![format!("Returns the server that holds the record, from 0 to {}.", shards - 1)];
        let body = Returns::Number(writer.filter(writer.template(template), &Filter::Mod(shards)));
        let results = vectors
            .iter()
            .filter_map(|(record, located)| Some((&record[..], (located.shard_value? % shards).to_string())));
        functions.push(writer.function("shard".into(), comment, std::slice::from_ref(template), body, results));
    }
    Ok(Code { language, code: grammar.file(&functions, &|code| needed_helpers(grammar.helpers(), code)) })
}

struct Generator<'a> {
    grammar: &'a dyn Grammar,
    columns: &'a [ColumnRef],
    separators: &'a [(ColumnRef, Vec<u8>)],
}

impl Generator<'_> {
    fn function<'r>(
        &self,
        name: String,
        comment: Vec<String>,
        templates: &[Template],
        body: Returns,
        results: impl Iterator<Item = (&'r [Vec<u8>], String)>,
    ) -> Function {
        let mut used: Vec<usize> = (0..self.columns.len()).filter(|&at| uses(templates, &self.columns[at])).collect();
        used.sort_by_key(|&at| self.columns[at].number());
        let arguments = |record: &[Vec<u8>]| used.iter().map(|&at| self.grammar.bytes(&record[at])).collect::<Vec<_>>();
        let mut vectors: Vec<_> = results.map(|(record, result)| (arguments(record).join(", "), result)).collect();
        vectors.dedup();
        let parameters = used.iter().map(|&at| self.parameter(&self.columns[at])).collect();
        Function { name, comment, parameters, body, vectors }
    }

    /// An identifier that is no keyword, helper or other column's name.
    fn parameter(&self, column: &ColumnRef) -> String {
        let plain = |column: &ColumnRef| column.to_string().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let mut earlier = self.columns.iter().take_while(|other| *other != column);
        let place = earlier.clone().count() + 1;
        match column {
            ColumnRef::Number(number) => format!("col{number}"),
            ColumnRef::Rest(number) => format!("from_col{number}"),
            _ if earlier.any(|other| plain(other) == plain(column)) => format!("col{place}_{}", plain(column)),
            _ => format!("col_{}", plain(column)),
        }
    }

    fn template(&self, template: &Template) -> String {
        let part = |part: &Part| match part {
            Part::Literal(bytes) => self.grammar.bytes(bytes),
            Part::Column { column, filters } => self.column(column, filters),
        };
        match &template.0[..] {
            [] => self.grammar.bytes(b""),
            [only] => part(only),
            parts => self.grammar.call("concat", &parts.iter().map(part).collect::<Vec<_>>().join(", ")),
        }
    }

    /// The cell is what a leading `trim` leaves. If that is empty, there must be a default.
    fn column(&self, column: &ColumnRef, filters: &[Filter]) -> String {
        let call = |helper, argument: &str| self.grammar.call(helper, argument);
        let leading = filters.iter().take_while(|filter| matches!(filter, Filter::Optional | Filter::Trim)).count();
        let (is_trimmed, filters) = (filters[..leading].contains(&Filter::Trim), &filters[leading..]);
        let has_default = filters.iter().any(Filter::is_default);
        let separators = self.separators.iter().filter(|(split, _)| split == column);
        let given = separators.fold(self.parameter(column), |value, (_, separator)| {
            call("element", &format!("{}, {}", call("cell", &value), self.grammar.bytes(separator)))
        });
        let cell = match (given, is_trimmed) {
            (name, true) => call("trim", &call("cell", &name)),
            (name, false) if has_default => call("cell", &name),
            (name, false) => name,
        };
        let first = if has_default { cell.clone() } else { call("column", &cell) };
        filters.iter().fold(first, |value, filter| match filter {
            Filter::Default(text) => {
                let value = if value == cell { value } else { self.grammar.unless_empty(&cell, &value) };
                call("fallback", &format!("{value}, {}", self.grammar.bytes(text)))
            }
            _ => self.filter(value, filter),
        })
    }

    fn filter(&self, value: String, filter: &Filter) -> String {
        use Filter::*;
        let name = filter.to_string();
        let arguments = match *filter {
            Optional => return value,
            Int => return self.grammar.call("signed", &value),
            First(n) | Last(n) | Skip(n) | Drop(n) | Width(n) | Pack(n) => format!("{value}, {n}"),
            Div(n) | Mod(n) => format!("{value}, {}", self.grammar.wide(n)),
            Lower | Upper | Unhex | UnhexAny | Hex | Base64 | Uuid | Md5 | Sha1 | Sha256 | Crc32 | Uint => value,
            Canonical | Trim | Integer | Epoch | EpochMs | Json | F32 => value,
            Elements | Split(_) | Default(_) | Frame => unreachable!("{filter} is dealt with before"),
        };
        self.grammar.call(name.split(':').next().unwrap_or_default(), &arguments)
    }
}

/// The imports, which are the helpers of one line, and the other helpers that `code` needs.
fn needed_helpers(library: &str, code: &str) -> [String; 2] {
    let mentions = |text: &str, name: &str| {
        text.match_indices(name).any(|(at, _)| !text[..at].ends_with(|c: char| c.is_alphanumeric() || "_.".contains(c)))
    };
    let mut needed: Vec<&str> = Vec::new();
    for (names, helper) in library.rsplit("@@ ").filter_map(|section| section.split_once('\n')) {
        if names.split(' ').any(|name| mentions(code, name) || needed.iter().any(|other| mentions(other, name))) {
            needed.push(helper.trim_end());
        }
    }
    let (imports, functions): (Vec<&str>, Vec<&str>) = needed.iter().rev().partition(|helper| !helper.contains('\n'));
    [imports.iter().map(|line| format!("{line}\n")).collect(), functions.join("\n\n")]
}
