//! Reading files through [`open`](super::open), in every way that must give the same rows.

mod cells;
mod containers;
mod dialects;
mod folders;
mod json;
mod json_fuzz;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(feature = "parquet")]
mod parquet_nested;
mod properties;
mod tables;

use crate::base::error::Result;
use crate::data::batch::{CellType, ColumnRef, Rows, Source, Wanted};
use crate::job::resources::Resources;
use crate::job::{InputFormat, Job};
use std::path::Path;

/// The number in an environment variable that lengthens a fuzz test, or 0.
fn setting(name: &str) -> u64 {
    std::env::var(name).map_or(0, |text| text.parse().unwrap())
}

/// `columns` are numbers, names, `*` or `*json`, separated by commas. `?` makes one optional, `*-a-b` leaves names
/// out, and `+` asks for types.
fn wanted(columns: &str) -> Wanted {
    let mut wanted = Wanted::default();
    for text in columns.split(',') {
        let except = || text.split('-').skip(1).map(str::to_owned).collect::<Vec<_>>();
        let column = match text.trim_end_matches('?') {
            "+" => {
                wanted.needs_types = true;
                continue;
            }
            _ if text.starts_with("*json") => ColumnRef::Record { except: except() },
            _ if text.starts_with('*') => {
                wanted.add_all(&except());
                continue;
            }
            name => match name.strip_suffix("..") {
                Some(number) => ColumnRef::Rest(number.parse().unwrap()),
                None => name.parse().map_or_else(|_| ColumnRef::Name(name.into()), ColumnRef::Number),
            },
        };
        wanted.add(&column, text.ends_with('?'));
    }
    wanted
}

/// Each row as `value|value|name=value`, or as `!line: cause / hint` if it is bad. A fatal one is the last.
/// A value that is not text has its type in front, as in `<Null>`.
fn drain(source: &mut dyn Source) -> Result<Vec<String>> {
    let (mut found, mut rows, mut before, mut fatal) = (Vec::new(), Rows::default(), 0, false);
    while !fatal && let Some(mut chunk) = source.next_chunk()? {
        before = chunk.place().lines_before.unwrap_or(before);
        before += chunk.read(&mut rows, &mut |batch| {
            for (row, origin) in batch.rows.origins.iter().enumerate() {
                if fatal {
                    break;
                }
                let show = |bytes: &[u8]| str::from_utf8(bytes).map_or(bytes.escape_ascii().to_string(), str::to_owned);
                let mut values: Vec<_> =
                    batch.rows.columns.iter().map(|column| show(column[row].of(batch.data))).collect();
                for (value, types) in values.iter_mut().zip(&batch.rows.types) {
                    if let Some(cell_type) = types.get(row).filter(|it| **it != CellType::Text) {
                        value.insert_str(0, &format!("<{cell_type:?}>"));
                    }
                }
                assert!(origin.raw.end as usize <= batch.raw.len());
                if let Some(fault) = batch.rows.faults.iter().find(|fault| fault.row == row) {
                    let line = before + u64::from(origin.line) + 1;
                    values = vec![format!("!{line}: {} / {}", fault.cause, fault.hint.as_deref().unwrap_or(""))];
                    fatal = fault.fatal;
                } else if batch.rows.pair_ends.len() == batch.rows.len() {
                    let pairs = batch.rows.pairs_of(row).iter();
                    values.extend(
                        pairs.map(|(name, value)| show(name.of(batch.names)) + "=" + &show(value.of(batch.data))),
                    );
                }
                found.push(values.join("|"));
            }
            Ok(())
        })?;
    }
    source.finish().map(|_| found)
}

fn open(job: &Job, wanted: &Wanted, chunk_size: usize) -> Result<Box<dyn Source>> {
    let resources = Resources::new(Some(1), job.memory, std::env::temp_dir(), &Default::default())?;
    super::open(&job.inputs, super::Options::new(job, wanted, chunk_size, resources.transfer())?)
}

fn failure(error: &crate::Error) -> String {
    let (message, hint) = error.for_command_line();
    format!("?{message} / {}", hint.unwrap_or(""))
}

/// The rows, or one line `?message / hint` for an error. They must not depend on how the file is read.
fn read_path(path: &Path, columns: &str, job: &Job) -> Vec<String> {
    let [first, others @ ..] =
        [(2 << 20, false), (1 << 20, true), (7, true), (61, true)].map(|(chunk_size, no_mmap)| {
            let job = Job { inputs: vec![path.to_owned()], no_mmap, ..job.clone() };
            let rows = open(&job, &wanted(columns), chunk_size).and_then(|mut source| drain(&mut *source));
            rows.unwrap_or_else(|error| vec![failure(&error)])
        });
    for other in others {
        assert!(
            first.iter().any(|row| row.contains("the limit for a record")) || first == other,
            "{first:?}\n{other:?}"
        );
    }
    first
}

/// `options` holds `header`, `no-header`, `text`, `csv`, `d=DELIMITER`, `e=ENCODING` a file's name, or
/// `KEY:=VALUE` as in a job file.
fn read(contents: impl AsRef<[u8]>, columns: &str, options: &str) -> Vec<String> {
    let (folder, mut name, mut job) = (tempfile::tempdir().unwrap(), "in", Job::default());
    for option in options.split_whitespace() {
        match (option, option.split_once('=')) {
            ("header" | "no-header", _) => job.header = Some(option == "header"),
            ("text", _) => job.input_format = Some(InputFormat::Text),
            ("csv", _) => job.input_format = Some(InputFormat::Csv),
            (_, Some((key, value))) if key.ends_with(':') => {
                let mut fields = serde_json::to_value(&job).unwrap();
                fields[key.trim_end_matches(':')] = serde_json::from_str(value).unwrap_or(value.into());
                job = serde_json::from_value(fields).unwrap();
            }
            (_, Some(("d", delimiter))) => job.delimiter = Some(delimiter.into()),
            (_, Some(("e", encoding))) => job.encoding = Some(encoding.into()),
            _ => name = option,
        }
    }
    std::fs::write(folder.path().join(name), contents).unwrap();
    read_path(&folder.path().join(name), columns, &job)
}

/// An expected bad row or error starts with `!line:` or `?`, and goes on with a part of its message.
fn agree(found: &[String], expected: &[&str]) -> bool {
    let one = |(found, expected): (&String, &&str)| match expected.split_once(' ') {
        Some((mark, part)) if mark.starts_with(['!', '?']) => found.starts_with(mark) && found.contains(part),
        _ => found == expected,
    };
    found.len() == expected.len() && found.iter().zip(expected).all(one)
}

/// Each case is a file's contents, the wanted columns, options as for [`read`], and the rows.
#[track_caller]
fn check<T: AsRef<[u8]>>(cases: &[(T, &str, &str, &[&str])]) {
    let mut failures = Vec::new();
    for (contents, columns, options, expected) in cases {
        let found = read(contents, columns, options);
        if !agree(&found, expected) {
            let shown = crate::base::error::excerpt(contents.as_ref());
            failures.push(format!("{shown} with {columns} {options}: {found:?} instead of {expected:?}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
