//! Which columns of a DataFrame have to be converted and sent.

use crate::base::error::Result;
use crate::data::batch::{ColumnRef, Wanted};
use crate::job::Job;
use crate::layout::{Condition, Layout, Program, Template};

/// The places among a table's column `names` that `job` may read.
pub fn needed_columns(job: &Job, names: &[String]) -> Result<Vec<usize>> {
    let layouts = job.layouts.iter().map(|text| Layout::parse(text)).collect::<Result<Vec<_>>>()?;
    let conditions = job.r#where.iter().map(|text| Condition::parse(text)).collect::<Result<Vec<_>>>()?;
    let shard_by = job.shard_by.as_deref().map(Template::parse).transpose()?;
    let mut program = Program::with_conditions(&layouts, &conditions, shard_by.as_ref());
    program.allow_only(&job.known_column);
    Ok(needed(program.wanted(), names))
}

/// The places in `names` of every column that a layout might mean. The Arrow reader decides among
/// them, so too many do no harm. If a name has no candidate, all are kept for its message to list.
pub fn needed(wanted: &Wanted, names: &[String]) -> Vec<usize> {
    let folded = |name: &str| name.trim().to_lowercase() + ".";
    let names: Vec<_> = names.iter().map(|name| folded(name)).collect();
    let mut keep = vec![wanted.all; names.len()];
    for column in &wanted.columns {
        let candidates: Vec<_> = match column {
            // Numbers count nested fields too, so the column is among the first so many.
            ColumnRef::Number(number) | ColumnRef::Rest(number) => (0..names.len().min(*number)).collect(),
            ColumnRef::Record { .. } => (0..names.len()).collect(),
            ColumnRef::Name(name) => {
                let name = folded(name);
                (0..names.len()).filter(|&at| name.starts_with(&names[at])).collect()
            }
        };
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
