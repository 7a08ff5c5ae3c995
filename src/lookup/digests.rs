//! Giving each bare `unhex` the width that a build takes from its first good record.

use super::address::{Locator, value_of};
use crate::base::control::Control;
use crate::base::error::{Error, Result};
use crate::data::batch::{ColumnRef, Rows};
use crate::job::{Checks, Deployment, Job, Output};
use crate::layout::{Evaluator, Filter, Item, Part, Program, Template};
use crate::pipeline::Setup;
use std::path::{Path, PathBuf};

/// The address with the widths of the job's first good record, or else of the `given` one. Also returns a
/// warning if one that matters stays open.
pub(super) fn pinned(job: &Job, address: Locator, given: Option<&[Vec<u8>]>) -> Result<(Locator, Option<String>)> {
    let open = open_digests(&address);
    let Some(digits) = open.first() else { return Ok((address, None)) };
    let first = first_record(job, &address.columns);
    let Some(record) = first.as_deref().ok().or(given) else {
        let warning = format!(
            "the code takes {} of any length, and a build only the first record's, which is not known here ({}); \
             write width:N before unhex, or give the columns of one real record",
            Template(vec![digits.clone()]),
            first.err().map(|cause| cause.to_string()).unwrap_or_default()
        );
        return Ok((address, Some(warning)));
    };
    let (mut layouts, mut shard_by) = (address.layouts.clone(), address.shard_by.clone());
    for digits in &open {
        let Ok(value) = value_of(&Template(vec![digits.clone()]), &address.columns, record) else { continue };
        for layout in &mut layouts {
            insert_width(&mut layout.key, digits, value.len());
            for item in &mut layout.items {
                if let Item::Entry { field, value: stored } = item {
                    [field, stored].into_iter().for_each(|template| insert_width(template, digits, value.len()));
                } else if let Item::Place { member, .. } = item {
                    insert_width(member, digits, value.len());
                }
            }
        }
        shard_by.iter_mut().for_each(|template| insert_width(template, digits, value.len()));
    }
    Ok((Locator::new(job, layouts, shard_by)?, None))
}

/// What goes into each `unhex` that leaves its width to the first record, longest chain of filters first. Of a
/// column that is only stored, the width matters only to the search of a bucket.
fn open_digests(address: &Locator) -> Vec<Part> {
    let mut program = Program::new(&address.layouts, address.shard_by.as_ref());
    let mut open: Vec<Part> = Vec::new();
    let of_layouts = address.layouts.iter().flat_map(|it| it.templates().map(|template| (template, it.command.name)));
    for (template, command) in of_layouts.chain(address.shard_by.iter().map(|template| (template, ""))) {
        for part in &template.0 {
            let Part::Column { column, filters } = part else { continue };
            for at in (0..filters.len()).filter(|&at| filters[at] == Filter::Unhex) {
                let digits = Part::Column { column: column.clone(), filters: filters[..at].to_vec() };
                let matters = address.needs(column) || command == "APPEND";
                if matters && digits.width().is_none() && program.learns_width_of(&digits) && !open.contains(&digits) {
                    open.push(digits);
                }
            }
        }
    }
    open.sort_by_key(|digits| std::cmp::Reverse(digits.filters().len()));
    open
}

fn insert_width(template: &mut Template, digits: &Part, width: usize) {
    let Part::Column { column: wanted, filters: before } = digits else { return };
    for part in &mut template.0 {
        if let Part::Column { column, filters } = part
            && column == wanted
            && matches!(filters.strip_prefix(&before[..]), Some([Filter::Unhex, ..]))
        {
            filters.insert(before.len(), Filter::Width(width));
        }
    }
}

/// The cells of the first good record. Only local files are read, so that a lookup never waits or takes from a pipe.
fn first_record(job: &Job, columns: &[ColumnRef]) -> Result<Vec<Vec<u8>>> {
    let is_local = |path: &PathBuf| match path.metadata() {
        _ if path == Path::new("-") => false,
        Ok(found) => found.is_file() || found.is_dir(),
        Err(_) => !path.to_string_lossy().contains("://"),
    };
    if job.inputs.is_empty() || !job.inputs.iter().all(is_local) {
        return Err(Error::job("the job names no local input"));
    }
    let job = Job { expire_at: None, ..job.clone() };
    let (output, checks) = (Output::without_files(&job)?, Checks::of_records(&job));
    let setup = Setup::with_parts(&job, Deployment::of(&job)?, output, checks, &Control::default())?;
    let (program, mut source, mut record) = (&setup.source().program, setup.open()?, None);
    let places: Vec<_> =
        columns.iter().flat_map(|it| program.wanted().columns.iter().position(|at| at == it)).collect();
    while let Some(mut chunk) = source.next_chunk()? {
        chunk.read(&mut Rows::default(), &mut |batch| {
            if record.is_none() {
                let cells =
                    |row: usize| places.iter().map(|&at| batch.rows.columns[at][row].of(batch.data).to_vec()).collect();
                record = Evaluator::new(program).run(batch).good_rows().next().map(cells);
            }
            Ok(())
        })?;
        if let Some(record) = record {
            return Ok(record);
        }
    }
    Err(Error::data("the input has no good record"))
}
