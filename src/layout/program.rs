//! A job's layouts, compiled into one list of operations in which shared parts appear once.

use super::step::Step;
use super::{Filter, Item, Layout, Part, Template};
use crate::data::batch::{ColumnRef, Wanted};
use crate::data::record::Kind;
use std::collections::HashMap;
use std::sync::OnceLock;

/// Index of an operation. Each yields one value for every row, from operations before it.
pub(super) type Node = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Operation {
    /// Index in [`Wanted::columns`].
    Column(usize),
    Literal(Vec<u8>),
    Join(Vec<Node>),
    Apply(Step, Node),
}

/// One command's writes, for each row.
#[derive(Debug)]
pub(super) struct Command {
    pub kind: Kind,
    pub key: Node,
    /// Field and value; `None` for `{*}`.
    pub items: Vec<Option<(Node, Node)>>,
}

#[derive(Debug, Default)]
pub struct Program {
    pub(super) operations: Vec<Operation>,
    pub(super) commands: Vec<Command>,
    /// The nodes of columns that a key, field or member needs, and that therefore cannot be empty.
    pub(super) required: Vec<Node>,
    pub(super) shard: Option<Node>,
    /// For each operation, the width that `unhex` found in the first good record.
    pub(super) widths: OnceLock<Vec<usize>>,
    wanted: Wanted,
    known: HashMap<Operation, Node>,
}

impl Program {
    pub fn new(layouts: &[Layout], shard_by: Option<&Template>) -> Self {
        Self::reading(&Wanted::default(), layouts, shard_by)
    }

    /// A program for the batches of another, which numbered its columns as in `wanted`.
    pub fn reading(wanted: &Wanted, layouts: &[Layout], shard_by: Option<&Template>) -> Self {
        let mut program = Self { wanted: wanted.clone(), ..Self::default() };
        for layout in layouts {
            let key = program.template(&layout.key, true);
            let items = layout.items.iter().map(|item| program.item(layout.kind, item)).collect();
            program.commands.push(Command { kind: layout.kind, key, items });
        }
        if let Some(template) = shard_by {
            let decimal = program.template(template, true);
            program.shard = Some(program.add(Operation::Apply(Step::ShardValue, decimal)));
        }
        program.required.sort_unstable();
        program.required.dedup();
        if !program
            .operations
            .iter()
            .any(|operation| matches!(operation, Operation::Apply(Step::Filter(Filter::Unhex), _)))
        {
            program.widths.get_or_init(Vec::new);
        }
        program
    }

    pub fn wanted(&self) -> &Wanted {
        &self.wanted
    }

    /// Whether rows may be evaluated in any order. Until then they must come in input order, since
    /// the first good record sets the width of digests.
    pub fn is_primed(&self) -> bool {
        self.widths.get().is_some()
    }

    /// What the first good record has set, for [`prime`](Self::prime) in another process.
    pub fn widths(&self) -> Option<&[usize]> {
        self.widths.get().map(Vec::as_slice)
    }

    /// Takes the [`widths`](Self::widths) of the same program, which has seen the first good record.
    pub fn prime(&mut self, widths: Vec<usize>) {
        self.widths = widths.into();
    }

    fn add(&mut self, operation: Operation) -> Node {
        *self.known.entry(operation).or_insert_with_key(|operation| {
            self.operations.push(operation.clone());
            self.operations.len() - 1
        })
    }

    fn item(&mut self, kind: Kind, item: &Item) -> Option<(Node, Node)> {
        let Item::Entry { field, value } = item else {
            self.wanted.all = true;
            return None;
        };
        let (field, value) = (self.template(field, true), self.template(value, false));
        Some(match kind {
            Kind::Zset => (field, self.add(Operation::Apply(Step::Score, value))),
            Kind::Bitmap => {
                (self.add(Operation::Apply(Step::Offset, field)), self.add(Operation::Apply(Step::Bit, value)))
            }
            _ => (field, value),
        })
    }

    fn template(&mut self, template: &Template, required: bool) -> Node {
        let parts: Vec<Node> = template.0.iter().map(|part| self.part(part, required)).collect();
        match parts[..] {
            [] => self.add(Operation::Literal(Vec::new())),
            [only] => only,
            _ => self.add(Operation::Join(parts)),
        }
    }

    fn part(&mut self, part: &Part, required: bool) -> Node {
        match part {
            Part::Literal(bytes) => self.add(Operation::Literal(bytes.clone())),
            Part::Column { column, filters } => {
                let (mut node, mut filters) = (self.column(column), &filters[..]);
                self.required.extend(required.then_some(node));
                while let Some((step, rest)) = Step::first_of(filters) {
                    (node, filters) = (self.add(Operation::Apply(step, node)), rest);
                }
                node
            }
        }
    }

    fn column(&mut self, column: &ColumnRef) -> Node {
        let columns = &mut self.wanted.columns;
        let index = columns.iter().position(|known| known == column).unwrap_or_else(|| {
            columns.push(column.clone());
            columns.len() - 1
        });
        self.add(Operation::Column(index))
    }

    /// How a message names the value of `node`.
    pub(super) fn describe(&self, node: Node) -> String {
        match &self.operations[node] {
            Operation::Column(index) => format!("column {}", self.wanted.columns[*index]),
            Operation::Apply(Step::Filter(filter), input) => match self.operations[*input] {
                Operation::Column(_) => format!("{} after {filter}", self.describe(*input)),
                _ => format!("{}|{filter}", self.describe(*input)),
            },
            _ => "the argument".to_owned(),
        }
    }
}
