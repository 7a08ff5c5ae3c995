//! Running a [`Program`] over a batch, one operation at a time for all rows.

use super::Filter;
use super::program::{Node, Operation, Program};
use super::step::{Output, Problem, Step};
use crate::base::copy::copy;
use crate::base::error::{Result, excerpt};
use crate::data::batch::{Batch, Fault, Span};
use crate::data::column::{Column, Even};
use crate::data::record::{EvenWrites, Kind};

/// The most that one argument may come to over a batch, which is also the most that a server takes in one.
const MAX_JOINED: usize = 512 << 20;
const TOO_MUCH: &str = "comes to over 512 MiB for this record and its neighbours";

/// One thread's working space for a program.
pub struct Evaluator<'p> {
    program: &'p Program,
    outputs: Vec<Output>,
    problems: Vec<(usize, Problem)>,
    faults: Vec<Fault>,
    is_bad: Vec<bool>,
}

/// The result for one batch.
pub struct Evaluated<'a> {
    program: &'a Program,
    batch: Batch<'a>,
    values: Vec<Column<'a>>,
    /// The bad rows in order, each with the first thing wrong with it.
    pub faults: &'a [Fault],
}

/// One entry that a row writes. [`Kind`] says what `field` and `value` mean.
#[derive(Clone, Copy, Debug)]
pub struct Write<'a> {
    pub kind: Kind,
    pub key: &'a [u8],
    pub field: &'a [u8],
    pub value: &'a [u8],
}

impl<'p> Evaluator<'p> {
    pub fn new(program: &'p Program) -> Self {
        let outputs = program.operations.iter().map(|_| Output::default()).collect();
        Self { program, outputs, problems: Vec::new(), faults: Vec::new(), is_bad: Vec::new() }
    }

    pub fn run<'a>(&'a mut self, batch: Batch<'a>) -> Evaluated<'a> {
        let program = self.program;
        if !program.is_primed() {
            let trial = self.run_once(batch);
            let first_good =
                (0..batch.rows.len()).find(|&row| trial.faults.get(row).is_none_or(|fault| fault.row != row));
            if let Some(row) = first_good {
                program.widths.get_or_init(|| trial.values.iter().map(|values| 2 * values.get(row).len()).collect());
            }
        }
        self.run_once(batch)
    }

    fn run_once<'a>(&'a mut self, batch: Batch<'a>) -> Evaluated<'a> {
        let Self { program, outputs, problems, faults, is_bad } = self;
        let rows = batch.rows.len();
        faults.clone_from(&batch.rows.faults);
        is_bad.clear();
        is_bad.resize(rows, false);
        faults.iter().for_each(|fault| is_bad[fault.row] = true);

        let mut values: Vec<Column<'a>> = Vec::with_capacity(outputs.len());
        for (node, (operation, out)) in program.operations.iter().zip(outputs).enumerate() {
            out.data.clear();
            out.spans.clear();
            // The node whose values are to blame for this operation's problems.
            let mut blamed = node;
            let made = match operation {
                Operation::Column(index) => {
                    let column = Column::new(batch.data, &batch.rows.columns[*index]);
                    if program.required.contains(&node) && column.any_length(|len| len == 0) {
                        let empty = (0..rows).filter(|&row| column.get(row).is_empty());
                        problems.extend(empty.map(|row| (row, "is empty, and a key, field or member needs it".into())));
                    }
                    column
                }
                Operation::Literal(bytes) => Column::Even(Even::constant(bytes, rows)),
                Operation::Join(parts) => {
                    let parts = parts.iter().map(|&part| values[part]);
                    if parts.clone().map(Column::bytes).sum::<usize>() <= MAX_JOINED {
                        join(parts, rows, out)
                    } else {
                        problems.extend((0..rows).map(|row| (row, TOO_MUCH.into())));
                        Column::Even(Even::constant(&[], rows))
                    }
                }
                Operation::Apply(step, input) => {
                    let width = program
                        .widths
                        .get()
                        .filter(|_| *step == Step::Filter(Filter::Unhex))
                        .map(|widths| widths[node]);
                    blamed = *input;
                    step.apply(values[*input], width, out, problems)
                }
            };
            values.push(made);
            for (row, problem) in problems.drain(..) {
                if !std::mem::replace(&mut is_bad[row], true) {
                    faults.push(fault(program, blamed, row, values[blamed].get(row), problem));
                }
            }
        }
        if program.commands.iter().any(|command| command.items.iter().all(Option::is_none)) {
            let bare = (0..rows).filter(|&row| !is_bad[row] && batch.rows.pairs_of(row).is_empty());
            faults.extend(bare.map(|row| Fault::new(row, "every column is null, so {*} has nothing to store")));
        }
        faults.sort_by_key(|fault| fault.row);
        Evaluated { program, batch, values, faults }
    }
}

/// Concatenates each row's parts. Going part by part keeps the length of each copy predictable.
fn join<'a>(parts: impl Iterator<Item = Column<'a>> + Clone, rows: usize, out: &'a mut Output) -> Column<'a> {
    if let Some(width) = parts.clone().map(|part| Some(part.as_even()?.width)).sum::<Option<usize>>() {
        let data = out.data.extend(rows * width);
        parts.filter_map(Column::as_even).fold(0, |at, part| {
            part.copy_to(&mut data[at.min(rows * width)..], width);
            at + part.width
        });
        return Column::Even(Even::packed(data, width, rows));
    }
    let spans = &mut out.spans;
    spans.resize(rows, Span::default());
    parts.clone().for_each(|part| part.each(|row, value| spans[row].end += value.len() as u32));
    let mut total = 0;
    for joined in spans.iter_mut() {
        let len = joined.end as usize;
        *joined = Span::new(total, total);
        total += len;
    }
    let data = out.data.extend(total);
    for part in parts {
        part.each(|row, value| {
            copy(&mut data[spans[row].end as usize..], value);
            spans[row].end += value.len() as u32;
        });
    }
    Column::new(data, spans)
}

fn fault(program: &Program, node: Node, row: usize, value: &[u8], problem: Problem) -> Fault {
    let (cause, hint) = match problem {
        Problem::Unfit(cause) => (cause.to_owned(), None),
        Problem::Shorter(n) => (format!("is shorter than the {n} bytes that the layout cuts from it"), None),
        Problem::Length(n) => (format!("is not {n} bytes long"), None),
        Problem::Width(width) => (
            format!("has {} hex digits, but the first record has {width}", value.len()),
            Some("look for a cut-off line or another kind of digest; if widths really vary, write unhex:any".into()),
        ),
    };
    let shown = if value.is_empty() { String::new() } else { format!(": {}", excerpt(value)) };
    Fault { row, cause: format!("{} {cause}{shown}", program.describe(node)), hint, fatal: false }
}

impl<'a> Evaluated<'a> {
    /// The rows that are not bad, in order.
    #[inline]
    pub fn good_rows(&self) -> impl Iterator<Item = usize> + use<'a> {
        let mut faults = self.faults.iter().map(|fault| fault.row).peekable();
        (0..self.batch.rows.len()).filter(move |row| faults.next_if_eq(row).is_none())
    }

    /// Every row's key in the layout with this index.
    pub fn keys(&self, layout: usize) -> Column<'a> {
        self.values[self.program.commands[layout].key]
    }

    /// A good row's value of `--shard-by`.
    #[inline(always)]
    pub fn shard_value(&self, row: usize) -> Option<u64> {
        self.program.shard.and_then(|node| self.values[node].get(row).try_into().ok()).map(u64::from_le_bytes)
    }

    /// What every row writes, as columns, if every row is good and writes as much as the others.
    pub fn even_writes(&self) -> Option<Vec<EvenWrites<'a>>> {
        let items =
            self.program.commands.iter().flat_map(|command| command.items.iter().map(move |item| (command, *item)));
        let even = |node: Node| self.values[node].as_even();
        let writes = items.map(|(command, item)| {
            Some(EvenWrites {
                kind: command.kind,
                key: even(command.key)?,
                field: even(item?.0)?,
                value: even(item?.1)?,
            })
        });
        if self.faults.is_empty() && self.batch.rows.len() > 0 { writes.collect() } else { None }
    }

    /// Calls `each` for everything that a good row writes, in the order of the layouts.
    #[inline(always)]
    pub fn each_write(&self, row: usize, mut each: impl FnMut(Write<'a>) -> Result<()>) -> Result<()> {
        for command in &self.program.commands {
            let (kind, key) = (command.kind, self.values[command.key].get(row));
            for item in &command.items {
                match *item {
                    Some((field, value)) => each(Write {
                        kind,
                        key,
                        field: self.values[field].get(row),
                        value: self.values[value].get(row),
                    })?,
                    None => {
                        for (name, value) in self.batch.rows.pairs_of(row) {
                            each(Write {
                                kind,
                                key,
                                field: name.of(self.batch.names),
                                value: value.of(self.batch.data),
                            })?;
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::batch::{Origin, Rows};
    use crate::layout::Layout;

    /// What `{1|filters}` makes of each value, or the cause of its fault.
    fn filtered(filters: &str, values: &[&str]) -> Vec<Result<Vec<u8>, String>> {
        let program = Program::new(&[Layout::parse(&format!("SET k {{1|{filters}}}")).unwrap()], None);
        let (mut rows, mut data) = (Rows::default(), Vec::new());
        rows.reset(1);
        for value in values {
            rows.origins.push(Origin::default());
            rows.columns[0].push(Span::new(data.len(), data.len() + value.len()));
            data.extend(value.bytes());
        }
        let mut evaluator = Evaluator::new(&program);
        let evaluated = evaluator.run(Batch { rows: &rows, data: &data, names: &[], raw: &[] });
        let mut results = vec![Ok(Vec::new()); values.len()];
        evaluated.faults.iter().for_each(|fault| results[fault.row] = Err(fault.cause.clone()));
        for row in evaluated.good_rows() {
            let keep = |write: Write<'_>| {
                results[row] = Ok(write.value.to_vec());
                Ok(())
            };
            evaluated.each_write(row, keep).unwrap();
        }
        results
    }

    #[test]
    fn every_filter_gives_its_documented_result() {
        let cases: &[(&str, &str, &[u8])] = &[
            ("lower", "AbÉ", "abÉ".as_bytes()),
            ("upper", "aBé", "ABé".as_bytes()),
            ("first:2", "abcde", b"ab"),
            ("last:2", "abcde", b"de"),
            ("skip:2", "abcde", b"cde"),
            ("drop:5", "abcde", b""),
            ("unhex", "00fFa1", b"\x00\xff\xa1"),
            ("hex", "\x01z", b"017a"),
            ("base64", "ab", b"YWI="),
            ("uuid|hex", "123E4567-e89b-12d3-a456-426614174000", b"123e4567e89b12d3a456426614174000"),
            ("uuid|hex", "123e4567e89b12d3a456426614174000", b"123e4567e89b12d3a456426614174000"),
            ("md5", "1", b"c4ca4238a0b923820dcc509a6f75849b"),
            ("sha1", "abc", b"a9993e364706816aba3e25717850c26c9cd0d89d"),
            ("sha256|first:16", "abc", b"ba7816bf8f01cfea"),
            ("crc32", "123456789", b"3421780262"),
            ("div:1000", "18446744073709551615", b"18446744073709551"),
            ("mod:100", "007", b"7"),
            ("unhex|uint", "0100", b"256"),
            ("canonical|width:1", "0", b"0"),
            ("unhex|uint|mod:100", "0100", b"56"),
            ("crc32|mod:1000|div:2", "123456789", b"131"),
            ("pack:3", "258", b"\x00\x01\x02"),
        ];
        for (filters, value, expected) in cases {
            assert_eq!(filtered(filters, &[value, value]), [Ok(expected.to_vec()), Ok(expected.to_vec())], "{filters}");
        }
    }

    #[test]
    fn a_value_that_does_not_fit_names_the_cause() {
        for (filters, value, cause) in [
            ("unhex", "0g", "column 1 is not hexadecimal: \"0g\""),
            ("unhex", "abc", "odd number"),
            ("unhex|first:2", "ab", "column 1 after unhex is shorter than the 2 bytes"),
            ("uuid", "123e4567-e89b-12d3-a456_426614174000", "not a UUID"),
            ("div:2", "18446744073709551616", "not a whole number"),
            ("mod:2", "-1", "not a whole number"),
            ("mod:2", "", "not a whole number"),
            ("uint", "123456789", "1 to 8 bytes"),
            ("pack:1", "256", "too large"),
            ("canonical", "007", "leading zero"),
            ("width:2", "abc", "not 2 bytes long"),
        ] {
            let result = filtered(filters, &[value]).remove(0);
            assert!(result.as_ref().is_err_and(|found| found.contains(cause)), "{filters}: {result:?}");
        }
    }

    #[test]
    fn the_first_good_record_sets_the_width_of_digests() {
        let good =
            |filters| filtered(filters, &["zz", "abcd", "ab", "0123"]).iter().map(Result::is_ok).collect::<Vec<_>>();
        assert_eq!(good("unhex"), [false, true, false, true]);
        assert_eq!(good("unhex:any"), [false, true, true, true]);
    }
}
