//! Running a [`Program`] over a batch, one operation at a time for all rows.

use super::elements;
use super::faults::Found;
use super::filter::Filter;
use super::frame;
use super::join::join;
use super::output::{MAX_COLUMN_BYTES, MAX_KEY, Output, Problem, Run, TOO_MUCH};
use super::program::{Check, Entries, Guarded, Node, Operation, Program};
use super::step::Step;
use super::writes::{Evaluated, Items, Values, Writes, positions};
use crate::data::batch::{Batch, CellType, Fault, Span};
use crate::data::column::{Column, Even};
use crate::format::{geohash, stream};

/// One thread's working space for a program.
pub struct Evaluator<'p> {
    program: &'p Program,
    outputs: Vec<Output>,
    problems: Vec<(usize, Problem)>,
    found: Vec<Found>,
    faults: Vec<Fault>,
    is_out: Vec<bool>,
}

impl<'p> Evaluator<'p> {
    pub fn new(program: &'p Program) -> Self {
        let outputs = program.operations.iter().map(|_| Output::default()).collect();
        Self { program, outputs, problems: Vec::new(), found: Vec::new(), faults: Vec::new(), is_out: Vec::new() }
    }

    pub fn run<'a>(&'a mut self, batch: Batch<'a>) -> Evaluated<'a> {
        let program = self.program;
        if !program.is_primed() {
            let trial = self.run_once(batch);
            if let Some(row) = trial.good_rows().next() {
                let width =
                    |values: &Values<'_>| if values.starts.is_none() { 2 * values.column.get(row).len() } else { 0 };
                program.widths.get_or_init(|| trial.values.iter().map(width).collect());
            }
        }
        self.run_once(batch)
    }

    fn run_once<'a>(&'a mut self, batch: Batch<'a>) -> Evaluated<'a> {
        let Self { program, outputs, problems, found, faults, is_out } = self;
        let (rows, mut values) = (batch.rows.len(), Vec::with_capacity(outputs.len()));
        for (node, out) in outputs.iter_mut().enumerate() {
            out.data.clear();
            out.spans.clear();
            values.push(operate(program, node, &values, batch, out, problems));
            found.extend(problems.drain(..).map(|(index, problem)| Found { node, index, problem }));
        }

        faults.clone_from(&batch.rows.faults);
        is_out.clear();
        is_out.resize(rows, false);
        faults.iter().for_each(|fault| is_out[fault.row] = true);
        let mut put_out = |row: usize| !std::mem::replace(&mut is_out[row], true);
        found.sort_by_key(|found| found.order(program));
        for found in found.drain(..) {
            if let Some(row) = found.needed_row(program, &values).filter(|&row| put_out(row)) {
                faults.push(found.fault(row, program, &values, batch));
            }
        }
        let mut filtered = 0;
        for &condition in &program.conditions {
            values[condition].column.each(|row, value| filtered += usize::from(value.is_empty() && put_out(row)));
        }
        let writes: Vec<_> = program.layouts.iter().map(|layout| Writes::new(layout, &values, batch)).collect();
        for writes in writes.iter().filter(|_| program.wanted.all) {
            let bare = (0..rows).filter(|&row| writes.lacks_pairs(row) && put_out(row));
            faults.extend(bare.map(|row| Fault::new(row, "every column is null, so {*} has nothing to store")));
        }
        faults.sort_by_key(|fault| fault.row);
        Evaluated { rows, faults, filtered, writes, is_out, values, program, batch }
    }
}

/// Runs one operation on the `values` of those before it.
fn operate<'a>(
    program: &'a Program,
    node: Node,
    values: &[Values<'a>],
    batch: Batch<'a>,
    out: &'a mut Output,
    bad: &mut Vec<(usize, Problem)>,
) -> Values<'a> {
    let starts = program.lists[node].and_then(|list| values.get(list)?.starts);
    let count = starts.map_or(batch.rows.len(), |starts| starts[starts.len() - 1] as usize);
    let (of, mut types) = (|node: &Node| values[*node].column, &[][..]);
    let column = match &program.operations[node] {
        Operation::Column(index) => {
            types = &batch.rows.types[*index];
            Column::new(batch.data, &batch.rows.columns[*index])
        }
        Operation::Literal(bytes) => Column::Even(Even::constant(bytes, count)),
        Operation::Join(parts) if parts.iter().map(|part| of(part).bytes()).sum::<usize>() > MAX_COLUMN_BYTES => {
            bad.extend((0..count).map(|index| (index, TOO_MUCH)));
            Column::Even(Even::constant(&[], count))
        }
        Operation::Join(parts) => join(parts.iter().map(of), count, out),
        Operation::Apply(step, input) => {
            let widths = program.widths.get().filter(|_| *step == Step::Filter(Filter::Unhex));
            step.apply(of(input), widths.map(|widths| widths[node]).filter(|&width| width > 0), out, bad)
        }
        Operation::Check(kind, input) => check(*kind, values[*input], Run { input: of(input), out, bad }),
        Operation::Expand(separator, input) => {
            let (column, types, starts) = elements::expand(of(input), separator.as_deref(), out, bad);
            return Values { column, types, starts: Some(starts) };
        }
        Operation::Repeat { value, .. } => elements::repeat(of(value), starts.unwrap_or(&[0]), out),
        Operation::Default { text, cell, value } => {
            types = if cell == value { values[*cell].types } else { types };
            Run { input: of(value), out, bad }.map_each(|index, value, out| {
                out.put(if value.is_empty() || of(cell).get(index).is_empty() { text } else { value });
                Ok(())
            })
        }
        Operation::Json(input) => Run { input: of(input), out, bad }.map_each(|index, value, out| {
            elements::put_json(value, values[*input].types.get(index).copied().unwrap_or_default(), out)
        }),
        Operation::Present(cells) if values[*cells].types.is_empty() => Column::Even(Even::constant(b"1", count)),
        Operation::Present(cells) => Run { input: of(cells), out, bad }.map_each(|index, _, out| {
            if !matches!(values[*cells].types.get(index), Some(CellType::Null | CellType::Missing)) {
                out.put_byte(b'1');
            }
            Ok(())
        }),
        Operation::Frame { present, value } => {
            let present = Some(of(present)).filter(|present| present.any_length(|len| len == 0));
            Run { input: of(value), out, bad }.map_each(|index, value, out| {
                match present.is_some_and(|present| present.get(index).is_empty()) {
                    true => out.put_byte(frame::ABSENT),
                    false => frame::put(value, out),
                }
                Ok(())
            })
        }
        Operation::Test(test, input) => Run { input: of(input), out, bad }
            .map(|value, out| test.holds(value).map(|holds| out.put(&b"1"[..holds.into()]))),
        Operation::Place { longitude, latitude } => {
            Run { input: of(longitude), out, bad }.map_each(|index, first, out| {
                let degrees = |bytes: &[u8]| bytes.try_into().map_or(0.0, f64::from_le_bytes);
                out.put(&geohash::score(degrees(first), degrees(of(latitude).get(index))).to_le_bytes());
                Ok(())
            })
        }
        Operation::Message { id, items, .. } => messages(values[*id], items, values, batch, starts, out, bad),
    };
    Values { column, types, starts }
}

fn check<'a>(check: Check, values: Values<'a>, run: Run<'a, '_>) -> Column<'a> {
    let (refused, problem) = match check {
        Check::NotMissing => (CellType::Missing, Problem::Missing),
        Check::NotNull => (CellType::Null, "is null".into()),
        Check::NotArray => (CellType::Array, Problem::Array),
        Check::NotEmpty if run.input.any_length(|len| len == 0) => {
            let problem = "is empty, and a key, field or member needs it".into();
            return run.check(|value| if value.is_empty() { Err(problem) } else { Ok(()) });
        }
        Check::KeyLength if run.input.any_length(|len| len > MAX_KEY) => {
            return run.check(|key| if key.len() > MAX_KEY { Err(Problem::LongKey(key.len())) } else { Ok(()) });
        }
        Check::NotEmpty | Check::KeyLength => return run.input,
    };
    let indices = values.types.iter().enumerate().filter(|(_, cell_type)| **cell_type == refused);
    run.bad.extend(indices.map(|(index, _)| (index, problem)));
    run.input
}

fn messages<'a>(
    ids: Values<'a>,
    items: &[Guarded<Entries>],
    values: &[Values<'a>],
    batch: Batch<'a>,
    starts: Option<&[u32]>,
    Output { data, spans, .. }: &'a mut Output,
    bad: &mut Vec<(usize, Problem)>,
) -> Column<'a> {
    let items = Items::new(items, values, batch);
    for at in (0..batch.rows.len()).flat_map(|row| positions(starts, row)) {
        let start = data.len();
        if start <= MAX_COLUMN_BYTES {
            _ = items.each(at, |_, field, value| {
                if data.len() == start {
                    data.put(ids.get(at));
                }
                stream::put_field(data, field.bytes(), value.bytes());
                Ok(())
            });
        } else {
            bad.push((spans.len(), TOO_MUCH));
        }
        spans.push(Span::new(start, data.len()));
    }
    Column::new(data, spans)
}
