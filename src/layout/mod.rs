//! Layouts: the command that a user would have run for each record, and its evaluation.
//!
//! `parse` turns text into a [`Layout`], by the table in `command`. `compile` turns a job's layouts into
//! one `program` of operations, `evaluate` runs that over batches of rows, and `writes` reads the result.

mod buckets;
mod command;
mod compile;
mod condition;
mod elements;
mod evaluate;
mod faults;
mod filter;
mod frame;
mod join;
mod numbers;
mod output;
mod parse;
mod program;
mod step;
mod syntax;
#[cfg(test)]
mod tests;
mod words;
mod writes;

pub use buckets::PackedEntries;
pub use condition::Condition;
pub use evaluate::Evaluator;
pub use filter::Filter;
pub use program::{Node, Program};
pub use syntax::{Item, Layout, Part, Template};
pub use writes::{Evaluated, PlainWrite, Position, Writes};
