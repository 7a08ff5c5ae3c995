//! `--known-column`: a layout that names its columns would drop one that the input has gained.

use crate::base::error::excerpt;
use crate::data::batch::{Batch, Fault, Span};
use crate::data::names::is_among;

const HINT: &str = "plan again from the layout with {*}, as in `rdbforge plan --job FILE -l 'HSET user:{id} {*}'`; \
                    or, to leave the column out, add it to known-column";

/// The fault of the first of the `good` rows that has a value in a column which is not `known`.
pub(super) fn unknown_column(known: &[String], batch: Batch<'_>, good: impl Iterator<Item = usize>) -> Option<Fault> {
    // A row's names are nearly always those of the row before.
    let mut checked: Vec<Span> = Vec::new();
    for row in good {
        for (place, &(span, _)) in batch.rows.pairs_of(row).iter().enumerate() {
            if checked.get(place) == Some(&span) {
                continue;
            }
            let name = span.of(batch.names);
            if !is_among(name, known) {
                let cause = format!("the column {} is new: it is not among the job's known columns", excerpt(name));
                return Some(Fault::new(row, cause).with_hint(HINT).fatal());
            }
            checked.truncate(place);
            checked.push(span);
        }
    }
    None
}
