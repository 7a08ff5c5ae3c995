//! Source code that turns a record into its key and fields, and a reply into the answer.
//!
//! This file decides what the code does. A [`Grammar`] says it in one language, and that language's
//! file of helpers has one function for each filter.

mod answer;
mod expression;
mod go;
mod grammar;
mod java;
mod javascript;
mod python;
mod vectors;

use super::address::{Locator, Read, is_typed, uses};
use super::{digests, values};
use crate::base::error::{Error, Result};
use crate::data::value::ValueType;
use crate::job::{Job, deployment};
use crate::layout::{Filter, Template};
use expression::Expressions;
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
    /// Go 1.18 or later.
    Go,
}

/// A source file that needs only its language's standard library. Running it checks its test vectors.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Code {
    /// Its language.
    pub language: Language,
    /// Its text, which is all ASCII.
    pub code: String,
    /// What the code accepts although a build may not, and how to change that.
    pub warnings: Vec<String>,
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.code)
    }
}

/// Writes two functions for each of the job's layouts, for the query and for its reply, and one for `shard_by`.
///
/// `values` may be empty. Otherwise they are a record, as for [`lookup`](super::lookup), that becomes
/// the first test vector, and gives digests their width if the job's input is not at hand.
pub fn code(job: &Job, language: Language, values: &[impl AsRef<[u8]>]) -> Result<Code> {
    let grammar: &dyn Grammar = match language {
        Language::Python => &python::Python,
        Language::Javascript => &javascript::Javascript,
        Language::Java => &java::Java,
        Language::Go => &go::Go,
    };
    let [job] = &job.each_source()?[..] else {
        return Err(Error::job("the job has several sources, and code is written for the columns of one")
            .with_hint("choose one, as with `rdbforge lookup --from-source 1`"));
    };
    let (address, shards) = (Locator::of(job)?, deployment::sharding(job)?.shards() as u64);
    let given = (!values.is_empty()).then(|| values::record(&address, values)).transpose()?;
    let (address, warning) = digests::pinned(job, address, given.as_deref())?;
    let vectors = vectors::vectors(&address, given)?;
    let write = Expressions { grammar, columns: &address.columns, separators: &[] };

    let mut functions = Vec::new();
    for (index, read) in address.reads.iter().enumerate() {
        let number = if address.reads.len() == 1 { String::new() } else { (index + 1).to_string() };
        let write = Expressions { separators: &read.separators, ..write };
        let results = vectors.iter().filter_map(|(record, located)| {
            let hex = |bytes| hex_simd::encode_to_string(bytes, hex_simd::AsciiCase::Lower);
            let arguments: Vec<_> = located.arguments[index].as_ref()?.iter().map(hex).collect();
            Some((&record[..], format!("\"{}\"", arguments.join(" "))))
        });
        let (comment, body) = (about(read, grammar), Returns::List(arguments(read, &write)));
        functions.push(function(&write, format!("locate{number}"), comment, &read.arguments, body, results));

        let given: Vec<_> = used(&write, &read.arguments).into_iter().map(|at| &address.columns[at]).collect();
        if let Some((answer, value)) = answer::answer(read, &given, &write) {
            let comment = vec![
                format!("Takes the client's reply to that {}, and the same columns.", read.command),
                format!("Returns {}.", answer.meaning()),
            ];
            let (name, body) = (format!("answer{number}"), Returns::Answer(answer, value));
            functions.push(function(&write, name, comment, &read.arguments, body, std::iter::empty()));
        }
    }
    if let Some(template) = &address.shard_by {
        let comment = vec![format!("Returns the server that holds the record, from 0 to {}.", shards - 1)];
        let body = Returns::Number(write.filter(write.template(template), &Filter::Mod(shards)));
        let results = vectors
            .iter()
            .filter_map(|(record, located)| Some((&record[..], (located.shard_value? % shards).to_string())));
        functions.push(function(&write, "shard".into(), comment, std::slice::from_ref(template), body, results));
    }
    let code = grammar.file(&functions, &|code| needed_helpers(grammar.helpers(), code));
    Ok(Code { language, code, warnings: warning.into_iter().collect() })
}

/// The comment on a read's `locate`.
fn about(read: &Read, grammar: &dyn Grammar) -> Vec<String> {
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
    comment
}

/// The key, which takes the read's checks along, and the fields.
fn arguments(read: &Read, write: &Expressions<'_>) -> Vec<String> {
    let key: Vec<_> = read.arguments[..1].iter().chain(&read.checks).map(|template| write.template(template)).collect();
    let field = |field: &Template| match read.layout.value_type() {
        ValueType::Bitmap => write.grammar.call("offset", &write.template(field)),
        _ => write.template(field),
    };
    [write.grammar.call("key", &key.join(", "))].into_iter().chain(read.arguments[1..].iter().map(field)).collect()
}

/// The places of the columns in `templates`, in the order of a function's parameters.
fn used(write: &Expressions<'_>, templates: &[Template]) -> Vec<usize> {
    let mut used: Vec<usize> = (0..write.columns.len()).filter(|&at| uses(templates, &write.columns[at])).collect();
    used.sort_by_key(|&at| write.columns[at].number());
    used
}

fn function<'r>(
    write: &Expressions<'_>,
    name: String,
    comment: Vec<String>,
    templates: &[Template],
    body: Returns,
    results: impl Iterator<Item = (&'r [Vec<u8>], String)>,
) -> Function {
    let used = used(write, templates);
    let arguments = |record: &[Vec<u8>]| used.iter().map(|&at| write.grammar.bytes(&record[at])).collect::<Vec<_>>();
    let mut vectors: Vec<_> = results.map(|(record, result)| (arguments(record).join(", "), result)).collect();
    vectors.dedup();
    let parameters = used.iter().map(|&at| write.parameter(&write.columns[at])).collect();
    Function { name, comment, parameters, body, vectors }
}

/// `code` without comments and the contents of strings, which hold users' text. Go refuses an idle import.
fn without_text(code: &str) -> String {
    let mut kept = String::new();
    let mut letters = code.lines().filter(|line| !line.starts_with(['/', '#'])).flat_map(|it| it.chars().chain(['\n']));
    let mut is_quoted = false;
    while let Some(letter) = letters.next() {
        match letter {
            '"' => is_quoted = !is_quoted,
            '\\' => drop(letters.next()),
            _ if is_quoted => {}
            _ => kept.push(letter),
        }
    }
    kept
}

/// The imports, which are the helpers of one line, and the other helpers that `code` needs.
fn needed_helpers(library: &str, code: &str) -> [String; 2] {
    let mentions = |text: &str, name: &str| {
        text.match_indices(name).any(|(at, _)| !text[..at].ends_with(|c: char| c.is_alphanumeric() || "_.".contains(c)))
    };
    let (code, mut needed) = (&without_text(code), Vec::<&str>::new());
    for (names, helper) in library.rsplit("@@ ").filter_map(|section| section.split_once('\n')) {
        if names.split(' ').any(|name| mentions(code, name) || needed.iter().any(|other| mentions(other, name))) {
            needed.push(helper.trim_end());
        }
    }
    let (imports, functions): (Vec<&str>, Vec<&str>) = needed.iter().rev().partition(|helper| !helper.contains('\n'));
    [imports.iter().map(|line| format!("{line}\n")).collect(), functions.join("\n\n")]
}
