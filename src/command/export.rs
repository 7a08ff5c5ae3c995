//! `export`: the keys of dumps as rows in a file.

use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::base::quote;
use crate::input::dump_rows::Omissions;
use crate::job::{ExportFormat, Job};
use crate::output::{DataFile, Exporter, Frame, Sink, Stdout, export_header};
use crate::pipeline::{Setup, without_layout_advice};
use crate::publish::Destination;
use crate::report::Exported;
use std::path::Path;
use std::sync::Mutex;

/// Writes the dumps that are the job's `inputs` to its `output`, with one row for each entry.
///
/// A file is written whole or not at all. An `output` of `-` is standard output, which gets rows as they are read.
/// Without a `format`, the output's name tells it. Of the other options it takes `force`, `match`, `exclude`,
/// `from_db`, `on_conflict`, `drop`, `no_mmap`, `threads`, `memory` and `temp_dir`.
pub fn export(job: &Job, format: Option<ExportFormat>, control: &Control) -> Result<Exported> {
    if job.inputs.is_empty() || !job.layouts.is_empty() || !job.sources.is_empty() {
        return Err(Error::job("an export takes dumps as its inputs, and no layout")
            .with_hint("to export a job's keys, build it first"));
    }
    let Some(path) = job.output.as_deref() else {
        return Err(Error::job("the export has no output").with_hint("add -o rows.jsonl, -o rows.csv or -o -"));
    };
    let (format, Job { inputs, output, force, .. }) = (format_for(path, format)?, job.clone());
    let setup = Setup::new(&Job { inputs, output, force, ..job.only_for_dumps() }, control);
    let (setup, frame) = (setup.map_err(without_layout_advice)?, Frame::with_header(export_header(format)));
    if path == Path::new("-") {
        let (stdout, exported) = write(&setup, format, Stdout::begin(frame)?)?;
        return Ok(Exported { path: quote::path(path), bytes: stdout.written.bytes, ..exported });
    }
    let pending = Destination::file(path, &setup.output.overwrite)?.create_file()?;
    let file = pending.file().try_clone().map_err(|cause| pending.write_error(cause))?;
    let (file, exported) = write(&setup, format, DataFile::new(file, path.to_owned(), frame))?;
    let bytes = file.finish()?.bytes;
    pending.publish()?;
    Ok(Exported { path: quote::path(path), bytes, ..exported })
}

fn format_for(path: &Path, given: Option<ExportFormat>) -> Result<ExportFormat> {
    let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let named = match &*ending {
        "jsonl" | "ndjson" | "json" => Some(ExportFormat::Jsonl),
        "csv" => Some(ExportFormat::Csv),
        "gz" | "zst" | "parquet" | "rdb" => {
            return Err(Error::job(format!("export writes plain JSON Lines or CSV, and not a .{ending} file"))
                .with_hint("end the name in .jsonl or .csv, or pipe -o - into another program"));
        }
        _ => (path == Path::new("-")).then_some(ExportFormat::Jsonl),
    };
    given.or(named).ok_or_else(|| {
        Error::job(format!("the name {} does not say which format to write", quote::path(path)))
            .with_hint("end it in .jsonl or .csv, or add --format jsonl or --format csv")
    })
}

/// The result lacks the path and size of the output.
fn write<S: Sink>(setup: &Setup, format: ExportFormat, sink: S) -> Result<(S, Exported)> {
    let sink = Mutex::new(sink);
    let exporter = Exporter::new(setup, format, &sink);
    // Several dumps are sorted together, so that a key which is in two of them is found.
    let (intake, (totals, threads)) = if setup.is_one_dump() {
        setup.stream_dump(&exporter)?
    } else {
        let dataset = setup.ingest(&mut *setup.open()?)?;
        (dataset.intake.clone(), dataset.drain("writing", &exporter)?)
    };
    let (inventory, mut omissions) = (setup.inventory().expect("the dumps have been read"), Omissions::default());
    omissions.note_libraries(&inventory.libraries);
    omissions.has_module_data = inventory.holds_loose_module_data();
    let (mut keys, mut rows, mut rows_with_hex) = (0, 0, 0);
    for thread in threads {
        (keys, rows, rows_with_hex) = (keys + thread.keys, rows + thread.rows, rows_with_hex + thread.rows_with_hex);
        omissions.merge(thread.omissions);
    }
    let exported = Exported {
        path: String::new(),
        format,
        bytes: 0,
        keys,
        rows,
        rows_with_hex,
        filtered: intake.filtered,
        expired: totals.expired,
        // What the job drops never reaches a consumer.
        not_exported: omissions.phrases(&[])?,
        input_notes: intake.notes,
    };
    Ok((sink.into_inner().unwrap(), exported))
}
