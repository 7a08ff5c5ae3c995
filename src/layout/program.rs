//! A job's layouts as one list of operations, in which shared parts appear once.
//!
//! An operation yields a value for each row of a batch, or for each element of a list that the rows hold.
//! A *guard* is an operation whose value must not be empty for something to be written: an optional cell,
//! or a condition. A problem with a value makes a bad record only if something needs that value, with all
//! its guards met.

use super::condition::Test;
use super::filter::Filter;
use super::step::Step;
use crate::data::action::Action;
use crate::data::batch::Wanted;
use std::collections::{BTreeSet, HashMap};
use std::sync::OnceLock;

/// Index of an operation. Each works on operations before it.
pub type Node = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Operation {
    /// Index in [`Wanted::columns`].
    Column(usize),
    Literal(Vec<u8>),
    Join(Vec<Node>),
    Apply(Step, Node),
    /// Yields nothing of use, and only finds problems.
    Check(Check, Node),
    /// The elements of each row's value: its parts between separators, or else those of a JSON array.
    Expand(Option<Vec<u8>>, Node),
    /// Each row's value, for each element of `list`.
    Repeat {
        value: Node,
        list: Node,
    },
    /// `text` where the `cell` or the `value` that was made of it is empty, and otherwise that value.
    Default {
        text: Vec<u8>,
        cell: Node,
        value: Node,
    },
    Json(Node),
    /// Empty where the cell is null or missing.
    Present(Node),
    /// The frame of `value`, or that of no value where `present` is empty.
    Frame {
        present: Node,
        value: Node,
    },
    /// Empty unless the test holds.
    Test(Test, Node),
    /// A geo set's score.
    Place {
        longitude: Node,
        latitude: Node,
    },
    /// A stream's message; empty if it has no fields.
    Message {
        id: Node,
        items: Vec<Guarded<Entries>>,
        list: Option<Node>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Check {
    NotMissing,
    NotNull,
    NotEmpty,
    NotArray,
    KeyLength,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Guarded<T> {
    pub what: T,
    pub guards: Vec<Node>,
}

/// What one item of a layout writes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Entries {
    One { field: Node, value: Node },
    AllColumns { except: Vec<String> },
}

/// One layout's writes.
#[derive(Debug)]
pub(super) struct Compiled {
    pub action: Action,
    pub key: Node,
    /// The list for each element of which the command runs.
    pub list: Option<Node>,
    pub items: Vec<Guarded<Entries>>,
    pub expiry: Option<Guarded<Node>>,
}

/// When a value is needed: where the guards are met, for any element of the list if there is one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Need {
    pub guards: Vec<Node>,
    pub list: Option<Node>,
}

#[derive(Debug, Default)]
pub struct Program {
    pub(super) operations: Vec<Operation>,
    /// For each operation, the list whose elements it has values for.
    pub(super) lists: Vec<Option<Node>>,
    pub(super) needs: Vec<BTreeSet<Need>>,
    /// One for each layout.
    pub(super) layouts: Vec<Compiled>,
    /// The guards of `--where`.
    pub(super) conditions: Vec<Node>,
    /// The cells that are left out where they are empty.
    pub(super) optional: BTreeSet<Node>,
    pub(super) shard: Option<Node>,
    /// For each operation, the width that `unhex` found in the first good record; 0 if that did not need it.
    pub(super) widths: OnceLock<Vec<usize>>,
    pub(super) wanted: Wanted,
    has_unhex: bool,
    known: HashMap<Operation, Node>,
}

impl Program {
    pub fn wanted(&self) -> &Wanted {
        &self.wanted
    }

    /// See [`Wanted::allow_only`].
    pub fn allow_only(&mut self, known: &[String]) {
        self.wanted.allow_only(known);
    }

    /// For each layout, whether it sets several fields whose names are constant or come from the input's header.
    pub fn writes_rows(&self) -> impl Iterator<Item = bool> {
        let is_named = |item: &Guarded<Entries>| match item.what {
            Entries::One { field, .. } => matches!(self.operations[field], Operation::Literal(_)),
            Entries::AllColumns { .. } => true,
        };
        self.layouts.iter().map(move |Compiled { action, items, .. }| {
            let is_single = matches!(items[..], [Guarded { what: Entries::One { .. }, .. }]);
            *action == Action::ROW.on_entry() && items.iter().all(is_named) && !is_single
        })
    }

    /// Whether rows may be evaluated in any order. Until then they must come in input order, since
    /// the first good record sets the width of digests.
    pub fn is_primed(&self) -> bool {
        self.widths().is_some()
    }

    /// What the first good record has set, for [`prime`](Self::prime) in another process.
    pub fn widths(&self) -> Option<&[usize]> {
        if self.has_unhex { self.widths.get().map(Vec::as_slice) } else { Some(&[]) }
    }

    /// Takes the [`widths`](Self::widths) of the same program, which has seen the first good record.
    pub fn prime(&mut self, widths: Vec<usize>) {
        self.widths = widths.into();
    }

    /// The operation's node, which is new unless it is known. `list` is the one that its inputs are of.
    pub(super) fn intern(&mut self, operation: Operation, list: Option<Node>) -> Node {
        self.has_unhex |= matches!(operation, Operation::Apply(Step::Filter(Filter::Unhex), _));
        *self.known.entry(operation).or_insert_with_key(|operation| {
            let node = self.operations.len();
            self.lists.push(if matches!(operation, Operation::Expand(..)) { Some(node) } else { list });
            self.needs.push(BTreeSet::new());
            self.operations.push(operation.clone());
            node
        })
    }

    /// The node whose values are to blame for the problems of `node`.
    pub(super) fn blamed(&self, node: Node) -> Node {
        use Operation::*;
        match self.operations[node] {
            Apply(_, input) | Check(_, input) | Expand(_, input) | Json(input) | Test(_, input) => input,
            _ => node,
        }
    }

    /// How a message names the value of `node`.
    pub(super) fn describe(&self, node: Node) -> String {
        match &self.operations[node] {
            Operation::Column(index) => format!("column {}", self.wanted.columns[*index]),
            Operation::Expand(_, list) => format!("an element of {}", self.describe(*list)),
            Operation::Default { value, .. } | Operation::Repeat { value, .. } => self.describe(*value),
            Operation::Apply(Step::Filter(filter), input) => match self.operations[*input] {
                Operation::Column(_) | Operation::Expand(..) => format!("{} after {filter}", self.describe(*input)),
                _ => format!("{}|{filter}", self.describe(*input)),
            },
            _ => "the argument".to_owned(),
        }
    }
}
