//! Which columns of a DataFrame have to be converted and sent.

use crate::base::error::Result;
use crate::data::batch::{ColumnRef, Wanted};
use crate::data::names::is_among;
use crate::job::Job;
use crate::layout::{Condition, Layout, Program, Template};

/// The places among a table's column `names` that `job` needs, and those of them whose values it never reads.
pub fn needed_columns(job: &Job, names: &[String]) -> Result<(Vec<usize>, Vec<usize>)> {
    let layouts = job.layouts.iter().map(|text| Layout::parse(text)).collect::<Result<Vec<_>>>()?;
    let conditions = job.r#where.iter().map(|text| Condition::parse(text)).collect::<Result<Vec<_>>>()?;
    let shard_by = job.shard_by.as_deref().map(Template::parse).transpose()?;
    let mut program = Program::with_conditions(&layouts, &conditions, shard_by.as_ref());
    program.allow_only(&job.known_column);
    let needed = needed(program.wanted(), names);
    let unread = needed.iter().copied().filter(|&at| !may_read(program.wanted(), at, &names[at])).collect();
    Ok((needed, unread))
}

/// Whether `column` may stand for the table's column of this place and name, or for something within it.
fn may_mean(column: &ColumnRef, at: usize, name: &str) -> bool {
    let folded = |name: &str| name.trim().to_lowercase() + ".";
    match column {
        // Numbers count nested fields too, so the column is among the first so many.
        ColumnRef::Number(number) | ColumnRef::Rest(number) => at < *number,
        ColumnRef::Record { .. } => true,
        ColumnRef::Name(wanted) => folded(wanted).starts_with(&folded(name)),
    }
}

/// A column that is not read may still be needed for its name, since a name after `except` must exist.
fn may_read(wanted: &Wanted, at: usize, name: &str) -> bool {
    let reads = |column: &ColumnRef| match column {
        ColumnRef::Record { except } => !is_among(name.as_bytes(), except),
        _ => may_mean(column, at, name),
    };
    wanted.all && !wanted.leaves_out(name.as_bytes()) || wanted.columns.iter().any(reads)
}

/// The places in `names` of every column that a layout might mean. The Arrow reader decides among
/// them, so too many do no harm. If a name has no candidate, all are kept for its message to list.
pub fn needed(wanted: &Wanted, names: &[String]) -> Vec<usize> {
    let mut keep = vec![wanted.all; names.len()];
    for column in &wanted.columns {
        let candidates: Vec<_> = (0..names.len()).filter(|&at| may_mean(column, at, &names[at])).collect();
        if candidates.is_empty() {
            keep.fill(true);
        }
        candidates.into_iter().for_each(|at| keep[at] = true);
    }
    // Without a column, there would be no rows either.
    let none = !keep.contains(&true);
    (0..names.len()).filter(|&at| keep[at] || none && at == 0).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_what_a_layout_can_mean() {
        let names = ["a", "ID", "user", "users", "user.id"].map(String::from);
        let kept = |layout| needed(Program::new(&[Layout::parse(layout).unwrap()], None).wanted(), &names);
        assert_eq!(kept("SET {id} {users}"), [1, 3]);
        assert_eq!(kept("SET {user.id} 1"), [2, 4]);
        assert_eq!(kept("SET {2} {users}"), [0, 1, 3]);
        assert_eq!(kept("SET k v"), [0]);
        assert_eq!(kept("SET {nothing} v"), [0, 1, 2, 3, 4]);
        assert_eq!(kept("HSET {a} {*}"), [0, 1, 2, 3, 4]);
    }
}
