//! A few records held in memory, in the form that a layout is evaluated on.

use crate::data::batch::{Batch, CellType, ColumnRef, Origin, Rows, Span, Wanted};

#[derive(Default)]
pub struct HeldBatch {
    rows: Rows,
    data: Vec<u8>,
}

impl HeldBatch {
    /// Each record has one value for each of `columns`. Any further values are the names and values of `{*}`,
    /// in turn, which give the other columns that are `wanted`. An odd one at the end has a byte for the
    /// [`CellType`] of each of `columns`, which are otherwise text.
    pub fn new<V: AsRef<[u8]>>(
        wanted: &Wanted,
        columns: &[ColumnRef],
        records: impl IntoIterator<Item = impl AsRef<[V]>>,
    ) -> Self {
        let place =
            |column: &ColumnRef| columns.iter().position(|known| known == column).ok_or_else(|| column.to_string());
        let places: Vec<Result<usize, String>> = wanted.columns.iter().map(place).collect();
        let Self { mut rows, mut data } = Self::default();
        rows.reset(places.len());
        for record in records {
            rows.origins.push(Origin::default());
            let mut hold = |value: &V| {
                let start = data.len();
                data.extend(value.as_ref());
                Span::new(start, data.len())
            };
            let (values, pairs) = record.as_ref().split_at(columns.len());
            let types = pairs.chunks_exact(2).remainder().first().map_or(&[][..], AsRef::as_ref);
            let type_at = |place: usize| types.get(place).map_or(CellType::Text, |&it| CellType::ALL[usize::from(it)]);
            for (index, place) in places.iter().enumerate() {
                let (span, cell_type) = match place {
                    Ok(place) => (hold(&values[*place]), type_at(*place)),
                    Err(name) => match pairs.chunks_exact(2).find(|pair| pair[0].as_ref() == name.as_bytes()) {
                        Some(pair) => (hold(&pair[1]), CellType::Text),
                        None => (Span::default(), CellType::Missing),
                    },
                };
                rows.columns[index].push(span);
                rows.set_type(index, rows.len() - 1, cell_type);
            }
            rows.pairs.extend(pairs.chunks_exact(2).map(|pair| (hold(&pair[0]), hold(&pair[1]))));
            rows.end_pairs();
        }
        Self { rows, data }
    }

    pub fn batch(&self) -> Batch<'_> {
        Batch { rows: &self.rows, data: &self.data, names: &self.data, raw: &[] }
    }
}
