//! Lines whose columns are separated by runs of spaces and tabs.

use super::bytes::Stretch;
use super::scan::Separators;
use crate::batch::{BATCH_ROWS, Batch, Chunk, ColumnRef, Fault, Origin, Place, Rows, Span, Wanted};
use crate::error::{Error, Result};
use std::sync::Arc;

/// Where a file's lines have the wanted columns.
pub struct Columns {
    name: Arc<str>,
    indices: Vec<usize>,
    /// The fewest and the most columns in a good line.
    allowed: (usize, usize),
}

/// What comes before a file's first record.
pub struct Opening {
    bytes: usize,
    lines: u64,
}

impl Columns {
    pub fn of(name: &Arc<str>, head: &[u8], wanted: &Wanted, header: bool) -> Result<(Self, Opening)> {
        let (mut opening, mut first) = (Opening { bytes: 0, lines: 0 }, Vec::new());
        for line in head.split_inclusive(|&byte| byte == b'\n') {
            first = line.split(u8::is_ascii_whitespace).filter(|cell| !cell.is_empty()).collect();
            if header {
                opening = Opening { bytes: opening.bytes + line.len(), lines: opening.lines + 1 };
            }
            if !first.is_empty() {
                break;
            }
        }
        let index = |column: &ColumnRef| match column {
            ColumnRef::Number(number) => Ok(number - 1),
            ColumnRef::Name(wanted) => first
                .iter()
                .position(|cell| header && cell.eq_ignore_ascii_case(wanted.as_bytes()))
                .ok_or_else(|| Error::job(format!("{name} has no column {wanted}"))),
        };
        let indices = wanted.columns.iter().map(index).collect::<Result<Vec<_>>>()?;
        let needed = indices.iter().max().map_or(0, |last| last + 1);
        Ok((
            Self {
                name: Arc::clone(name),
                indices,
                allowed: (needed, if needed >= first.len() { needed } else { usize::MAX }),
            },
            opening,
        ))
    }
}

pub struct TextChunk {
    pub bytes: Stretch,
    pub columns: Arc<Columns>,
    /// For a file's first chunk.
    pub opening: Option<Opening>,
}

impl Chunk for TextChunk {
    fn place(&self) -> Place {
        Place { name: Arc::clone(&self.columns.name), lines_before: self.opening.as_ref().map(|opening| opening.lines) }
    }

    fn input_bytes(&self) -> u64 {
        self.bytes.len() as u64
    }

    fn read(&mut self, rows: &mut Rows, each: &mut dyn FnMut(Batch<'_>) -> Result<()>) -> Result<u64> {
        let data = &self.bytes[self.opening.as_ref().map_or(0, |opening| opening.bytes)..];
        let Columns { indices, allowed: (least, most), .. } = &*self.columns;
        let mut separators = Separators::new(data, [b' ', b'\t', b'\r', b'\n']);
        let mut cells = vec![Span::default(); *least];
        let (mut start, mut line) = (0, 0);
        rows.reset(indices.len());
        while start < data.len() {
            let (line_start, mut line_end, mut count) = (start, start, 0);
            loop {
                let end = separators.next().unwrap_or(data.len());
                if end > start {
                    if let Some(cell) = cells.get_mut(count) {
                        *cell = Span::new(start, end);
                    }
                    count += 1;
                    line_end = end;
                }
                start = end + 1;
                if data.get(end).is_none_or(|&byte| byte == b'\n') {
                    break;
                }
            }
            if count > 0 {
                if count < *least || count > *most {
                    rows.faults.push(Fault {
                        row: rows.len(),
                        cause: format!("the line has {count} columns, and the layout reads {least}"),
                        hint: None,
                        fatal: false,
                    });
                }
                rows.origins.push(Origin { line, raw: Span::new(line_start, line_end) });
                rows.columns.iter_mut().zip(indices).for_each(|(column, &index)| column.push(cells[index]));
            }
            line += 1;
            if rows.len() == BATCH_ROWS || start >= data.len() {
                each(Batch { rows, data, names: &[], raw: data })?;
                rows.reset(indices.len());
            }
        }
        Ok(line.into())
    }
}
