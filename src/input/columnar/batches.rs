//! From the readers of a file's leaves to batches of rows.

use super::column::{Column, Decoded, LeafValues};
use super::limits::Subject;
use super::nest::Nest;
use super::nested::Nested;
use super::select::{Leaf, ReadColumn, Stored, select};
use crate::base::error::Result;
use crate::base::units::Size;
use crate::data::batch::{BATCH_PAIRS, BATCH_ROWS, Batch, CellType, Each, Fault, Origin, Rows, Span};
use crate::input::bytes::append;
use crate::input::notes::Notes;
use crate::input::options::Options;
use std::ops::Range;

/// What a value is taken to need once decoded, however well it is encoded.
pub const MIN_VALUE_BYTES: i64 = 8;

/// What a job reads of a file.
pub struct Selection {
    pub subject: Subject,
    pub options: Options,
    columns: Vec<ReadColumn>,
    /// For each wanted column, its place in `columns`, if the file has it.
    wanted: Vec<Option<usize>>,
}

/// Rows that one set of readers gives.
pub struct Stretch {
    /// Counted from where the readers start.
    pub range: Range<usize>,
    /// The rows of the chunk that come before them.
    pub line: usize,
    /// The most to decode at once.
    pub most: usize,
}

impl Selection {
    /// `describe` takes the index of a leaf of `roots`.
    pub fn new(
        subject: Subject,
        roots: &[Nest],
        describe: impl Fn(usize) -> Stored,
        options: Options,
        notes: &mut Notes,
    ) -> Result<Self> {
        let (columns, wanted) = select(&subject.name, roots, describe, &options, notes)?;
        Ok(Self { subject, options, columns, wanted })
    }

    pub fn leaves(&self) -> impl Iterator<Item = &Leaf> {
        self.columns.iter().flat_map(|column| &column.leaves)
    }

    /// Calls `each` for the batches of `stretch`. There is one of `readers` for each of [`Self::leaves`].
    pub fn read<'a>(
        &'a self,
        readers: Vec<Box<dyn LeafValues + 'a>>,
        Stretch { range, line, most }: Stretch,
        rows: &mut Rows,
        each: &mut Each<'_>,
    ) -> Result<()> {
        let (options, mut leaves) = (&self.options, readers.into_iter().zip(self.leaves()));
        let mut columns: Vec<Box<dyn Column>> = Vec::new();
        for column in &self.columns {
            columns.push(match column.scalar() {
                Some(_) => leaves.next().expect("each leaf has a reader").0,
                None => {
                    Box::new(Nested::new(&column.nest, leaves.by_ref().take(column.leaves.len()), options.record_limit))
                }
            });
        }
        let (mut data, mut cells, mut names, mut raw) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let name_spans: Vec<_> = self.columns.iter().map(|it| append(&mut names, it.name.as_bytes())).collect();

        let step = most.min(BATCH_PAIRS / columns.len().max(1)).clamp(1, BATCH_ROWS);
        for start in (0..range.len()).step_by(step) {
            let (skip, decoded) = (if start == 0 { range.start } else { 0 }, step.min(range.len() - start));
            let longest: usize = self
                .subject
                .guarded(|| columns.iter_mut().map(|column| column.decode(skip, decoded)).sum::<Decoded>())?;
            // A dictionary can repeat a long value in every row, so fewer rows than were decoded may fill a batch.
            let most = (options.chunk_size / longest.max(1)).max(1);
            for part in (0..decoded).step_by(most).map(|first| first..decoded.min(first + most)) {
                rows.reset(self.wanted.len());
                columns
                    .iter_mut()
                    .for_each(|column| column.write(part.clone(), &mut data, &mut cells, &mut rows.faults));
                if part.len() == 1 && data.len() > options.record_limit + columns.len() {
                    let limit = Size(options.record_limit as u64);
                    rows.faults.push(Fault::new(0, format!("the row is longer than {limit}, the limit for a record")));
                }
                self.fill(line + start + part.start..line + start + part.end, &cells, &data, &name_spans, rows);
                for (row, origin) in rows.origins.iter_mut().enumerate().filter(|_| options.keeps_raw) {
                    let texts = cells
                        .iter()
                        .skip(row)
                        .step_by(part.len())
                        .map(|cell| cell.map_or(&b"\\N"[..], |it| it.of(&data)));
                    origin.raw = append(&mut raw, &texts.collect::<Vec<_>>().join(&b'\t'));
                }
                each(Batch { rows, data: &data, names: &names, raw: &raw })?;
                data.clear();
                cells.clear();
                raw.clear();
            }
        }
        Ok(())
    }

    /// Fills `rows`, which has the faults so far. `cells` has one column after another.
    fn fill(&self, lines: Range<usize>, cells: &[Option<Span>], data: &[u8], names: &[Span], rows: &mut Rows) {
        let count = lines.len();
        rows.origins.extend(lines.map(|line| Origin { line: line as u32, raw: Span::default() }));
        for ((place, spans), types) in self.wanted.iter().zip(&mut rows.columns).zip(&mut rows.types) {
            let Some(place) = *place else {
                spans.resize(count, Span::default());
                types.resize(count, CellType::Missing);
                continue;
            };
            let (column, cells) = (&self.columns[place], &cells[place * count..][..count]);
            let mut has_types = self.options.wanted.needs_types || column.scalar().is_none();
            spans.extend(cells.iter().map(|cell| {
                has_types |= cell.is_none();
                cell.unwrap_or_default()
            }));
            if has_types {
                types.extend(cells.iter().map(|cell| column.cell_type(cell.map(|cell| cell.of(data)))));
            }
        }
        rows.sort_faults();
        let all: Vec<_> =
            (0..names.len()).filter(|&at| self.columns[at].in_all).map(|at| (names[at], at * count)).collect();
        for row in (0..count).filter(|_| self.options.wanted.all) {
            rows.pairs.extend(all.iter().filter_map(|&(name, first)| Some((name, cells[first + row]?))));
            rows.end_pairs();
        }
        for &(name, first) in all.iter().filter(|_| rows.pairs.len() < count * all.len()) {
            let nulls = cells[first..][..count].iter().zip(0..).filter(|(cell, _)| cell.is_none());
            rows.null_pairs.extend(nulls.map(|(_, row)| (row, name)));
        }
    }
}
