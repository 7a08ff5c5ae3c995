//! From layouts to a [`Program`].

use super::command::{Argument, Command, ID, KEY, Role, SHARD, VALUE};
use super::condition::Condition;
use super::filter::Filter;
use super::program::{Check, Compiled, Entries, Guarded, Need, Node, Operation, Program};
use super::step::Step;
use super::syntax::{Item, Layout, Part, Template};
use crate::data::action::{Action, Fold};
use crate::data::batch::{ColumnRef, Wanted};
use crate::data::value::ValueType;

/// The operations behind some arguments, until it is known what else guards their use.
#[derive(Clone, Default)]
struct Uses {
    /// Each with the guards that concern it alone.
    nodes: Vec<Guarded<Node>>,
    /// The optional cells among them.
    guards: Vec<Node>,
    /// The list that they run over, and the operations that make it.
    list: Option<Node>,
    making_list: Vec<Guarded<Node>>,
}

impl Program {
    pub fn new(layouts: &[Layout], shard_by: Option<&Template>) -> Self {
        Self::with_conditions(layouts, &[], shard_by)
    }

    /// Only the records that meet all the `conditions` are good.
    pub fn with_conditions(layouts: &[Layout], conditions: &[Condition], shard_by: Option<&Template>) -> Self {
        Self::reading(&Wanted::default(), layouts, conditions, shard_by)
    }

    /// A program for the batches of another, which numbered its columns as in `wanted`.
    pub fn reading(wanted: &Wanted, layouts: &[Layout], conditions: &[Condition], shard_by: Option<&Template>) -> Self {
        let mut program = Self::default();
        program.wanted = wanted.clone();
        conditions.iter().for_each(|condition| program.add_condition(condition));
        layouts.iter().for_each(|layout| program.add_layout(layout));
        program.shard = shard_by.map(|template| program.add_alone(template, &SHARD));
        program
    }

    /// Has the program work out `template` as well, for [`Evaluated::column`](super::Evaluated::column).
    pub fn add_value(&mut self, template: &Template) -> Node {
        self.add_alone(template, &VALUE)
    }

    /// As [`add_value`](Self::add_value), and a row is bad if the result could not be a key.
    pub fn add_key(&mut self, template: &Template) -> Node {
        self.add_alone(template, &KEY)
    }

    /// Makes a row bad if its value of `key` is longer than a key may be.
    pub fn limit_key(&mut self, key: Node) {
        let mut uses = Uses::default();
        self.add(Operation::Check(Check::KeyLength, key), &mut uses);
        self.need(&uses);
    }

    /// As [`add_value`](Self::add_value), and a row is bad if `command` could not take the result as a field.
    pub fn add_field(&mut self, command: &Command, template: &Template) -> Node {
        self.add_alone(template, command.argument(Role::Field));
        self.add_value(template)
    }

    /// As [`add_value`](Self::add_value), and no row is bad on its account. Where it fails, its value means nothing.
    pub fn add_probe(&mut self, template: &Template) -> Node {
        self.argument(template, &VALUE, &mut Uses::default())
    }

    /// Whether the program takes the width of `digits` from its first good record, since they go on to `unhex`.
    pub fn learns_width_of(&mut self, digits: &Part) -> bool {
        let digits = self.add_probe(&Template(vec![digits.clone()]));
        self.operations.contains(&Operation::Apply(Step::Filter(Filter::Unhex), digits))
    }

    fn add_alone(&mut self, template: &Template, argument: &Argument) -> Node {
        let mut uses = Uses::default();
        let node = self.argument(template, argument, &mut uses);
        self.need(&uses);
        node
    }

    /// An empty cell meets no condition on numbers, and a null counts as empty.
    fn add_condition(&mut self, Condition { subject, test }: &Condition) {
        let Part::Column { column, filters } = subject else { unreachable!("a condition is on a column") };
        let mut uses = Uses::default();
        let has_default = filters.iter().any(Filter::is_default);
        let cells = self.column(column, has_default || filters.contains(&Filter::Optional));
        if !has_default && !filters.contains(&Filter::Optional) {
            self.add(Operation::Check(Check::NotMissing, cells), &mut uses);
            self.need(&std::mem::take(&mut uses));
        }
        let (cell, value) = self.filters(cells, filters, true, &mut uses);
        let holds = self.add(Operation::Test(test.clone(), value), &mut uses);
        uses.guards.extend((!has_default).then_some(cell));
        self.need(&uses);
        self.conditions.extend(uses.guards.iter().filter(|_| test.is_on_numbers()).chain([&holds]));
    }

    fn add_layout(&mut self, layout: &Layout) {
        let (command, mut shared) = (layout.command, Uses::default());
        // Whichever argument has the list, none is needed for a record without elements.
        if let Some(part) = layout.templates().flat_map(|template| &template.0).find(|part| part.list().is_some()) {
            let mut uses = Uses::default();
            self.part(part, &VALUE, &mut uses);
            shared.list = uses.list;
        }
        let takes_floats = |it: &Filter| matches!(it, Filter::Integer | Filter::F32 | Filter::Epoch | Filter::EpochMs);
        self.wanted.in_keys.extend(layout.key.0.iter().filter_map(|part| match part {
            Part::Column { column, filters } if !filters.iter().any(takes_floats) => Some(column.clone()),
            _ => None,
        }));
        let key = self.argument(&layout.key, &KEY, &mut shared);
        self.add(Operation::Check(Check::KeyLength, key), &mut shared);
        let id = layout.id.as_ref().map(|id| self.argument(id, &ID, &mut shared));
        let mut items: Vec<_> = layout.items.iter().map(|item| self.item(command, item, shared.clone())).collect();
        let mut expiry = layout.expiry.as_ref().map(|(unit, time)| {
            let mut uses = shared.clone();
            uses.guards.extend(items.iter().flat_map(|item| &item.guards));
            let what = self.argument(time, &command.time(*unit), &mut uses);
            self.need(&uses);
            Guarded { what, guards: uses.guards }
        });
        if let Some(id) = id {
            let field = self.intern(Operation::Literal(Vec::new()), None);
            let value = self.intern(Operation::Message { id, items, list: shared.list }, shared.list);
            self.needs[value].insert(Need { guards: self.conditions.clone(), list: None });
            items = vec![Guarded { what: Entries::One { field, value }, guards: vec![value] }];
        }
        // An EXPIRE travels with the write before it where it can. SET NX would drop it with its value.
        let is_one_time = expiry.as_ref().is_some_and(|time| self.lists[time.what].is_none());
        let takes_it = |last: &&mut Compiled| {
            let is_set_nx = last.action == Action::new(ValueType::String, Fold::First);
            items.is_empty()
                && is_one_time
                && (last.key, last.list, &last.expiry) == (key, shared.list, &None)
                && !is_set_nx
        };
        if let Some(last) = self.layouts.last_mut().filter(takes_it) {
            last.expiry = expiry.take();
        }
        self.layouts.push(Compiled { action: command.action(), key, list: shared.list, items, expiry });
    }

    fn item(&mut self, command: &Command, item: &Item, mut uses: Uses) -> Guarded<Entries> {
        let mut argument = |template, role| self.argument(template, command.argument(role), &mut uses);
        let what = match item {
            Item::Entry { field, value } => {
                Entries::One { field: argument(field, Role::Field), value: argument(value, Role::Value) }
            }
            Item::Place { longitude, latitude, member } => {
                let place = [argument(longitude, Role::Longitude), argument(latitude, Role::Latitude)];
                let field = argument(member, Role::Field);
                let [longitude, latitude] = place.map(|node| self.of_list(node, uses.list));
                Entries::One { field, value: self.intern(Operation::Place { longitude, latitude }, uses.list) }
            }
            Item::AllColumns { except } => {
                self.wanted.add_all(except);
                Entries::AllColumns { except: except.clone() }
            }
        };
        self.need(&uses);
        Guarded { what, guards: uses.guards }
    }

    /// Records that everything in `uses` is needed wherever all their guards are met.
    fn need(&mut self, uses: &Uses) {
        let of_rows: Vec<_> = uses.guards.iter().copied().filter(|&guard| self.lists[guard].is_none()).collect();
        for (nodes, guards, list) in [(&uses.nodes, &uses.guards, uses.list), (&uses.making_list, &of_rows, None)] {
            for Guarded { what: node, guards: own } in nodes {
                self.needs[*node].insert(Need { guards: [&self.conditions[..], guards, own].concat(), list });
            }
        }
    }

    fn add(&mut self, operation: Operation, uses: &mut Uses) -> Node {
        use Operation::*;
        let list = match operation {
            Apply(_, input) | Check(_, input) | Json(input) | Default { value: input, .. } => self.lists[input],
            Join(ref parts) => self.lists[parts[0]],
            _ => None,
        };
        let node = self.intern(operation, list);
        uses.nodes.push(Guarded { what: node, guards: Vec::new() });
        node
    }

    /// The same values for each element of `list`, if there is one.
    fn of_list(&mut self, value: Node, list: Option<Node>) -> Node {
        let lacking = list.filter(|_| self.lists[value].is_none());
        lacking.map_or(value, |list| self.intern(Operation::Repeat { value, list }, Some(list)))
    }

    fn argument(&mut self, template: &Template, argument: &Argument, uses: &mut Uses) -> Node {
        let parts: Vec<Node> = template.0.iter().map(|part| self.part(part, argument, uses)).collect();
        let text = match parts[..] {
            [] => self.intern(Operation::Literal(Vec::new()), None),
            [only] => only,
            _ => {
                let list = parts.iter().find_map(|&part| self.lists[part]);
                let parts = parts.iter().map(|&part| self.of_list(part, list)).collect();
                self.add(Operation::Join(parts), uses)
            }
        };
        argument.conversion.clone().map_or(text, |step| self.add(Operation::Apply(step, text), uses))
    }

    fn part(&mut self, part: &Part, argument: &Argument, uses: &mut Uses) -> Node {
        let (column, filters) = match part {
            Part::Literal(bytes) => return self.intern(Operation::Literal(bytes.clone()), None),
            // The reader makes the JSON of a whole record.
            Part::Column { column: column @ ColumnRef::Record { .. }, filters } => (column, &filters[1..]),
            Part::Column { column, filters } => match filters.split_last() {
                Some((Filter::Frame, before)) if may_be_absent(before) => return self.frame(column, before, uses),
                _ => (column, &filters[..]),
            },
        };
        let is_optional = filters.contains(&Filter::Optional);
        let has_default = |filters: &[Filter]| filters.iter().any(Filter::is_default);
        let may_lack = is_optional || has_default(filters);
        let (mut cells, mut filters, mut skips_empty) = (self.column(column, may_lack), filters, is_optional);
        if is_optional {
            self.optional.insert(cells);
        }
        if let Some(at) = filters.iter().position(Filter::expands) {
            let (mut making, separator) = (Uses::default(), filters[at].separator());
            let (cell, value) = self.filters(cells, &filters[..at], true, &mut making);
            making.nodes.iter_mut().filter(|_| !has_default(&filters[..at])).for_each(|node| node.guards.push(cell));
            if !may_lack {
                self.add(Operation::Check(Check::NotMissing, cells), &mut making);
            }
            cells = self.add(Operation::Expand(separator.map(<[u8]>::to_vec), value), &mut making);
            uses.making_list.append(&mut making.nodes);
            (uses.list, filters, skips_empty) = (Some(cells), &filters[at + 1..], is_optional || separator.is_some());
        }

        if !skips_empty && !has_default(filters) {
            self.add(Operation::Check(Check::NotMissing, cells), uses);
            if filters.first() != Some(&Filter::Json) {
                self.add(Operation::Check(Check::NotNull, cells), uses);
            }
        }
        let is_bare = filters.iter().all(Filter::is_mark) && !matches!(column, ColumnRef::Record { .. });
        if argument.is_ambiguous && is_bare && self.lists[cells].is_none() {
            self.add(Operation::Check(Check::NotArray, cells), uses);
        }
        let may_vary = may_lack || uses.list.is_some() || !uses.guards.is_empty();
        let (cell, value) = self.filters(cells, filters, may_vary, uses);
        if has_default(filters) {
            return value;
        } else if skips_empty {
            uses.guards.push(cell);
        } else if argument.is_required {
            self.add(Operation::Check(Check::NotEmpty, cell), uses);
        }
        value
    }

    /// The frame of a column after `filters`, which are passed over where it has no value.
    fn frame(&mut self, column: &ColumnRef, filters: &[Filter], uses: &mut Uses) -> Node {
        let (cells, first) = (self.column(column, true), uses.nodes.len());
        let (cell, value) = self.filters(cells, filters, true, uses);
        let present = if filters.contains(&Filter::Optional) {
            self.optional.insert(cells);
            cell
        } else {
            self.wanted.needs_whole_lines = true;
            self.intern(Operation::Present(cells), None)
        };
        uses.nodes[first..].iter_mut().for_each(|node| node.guards.push(present));
        self.add(Operation::Frame { present, value }, uses)
    }

    /// Returns the cell, which is what a leading `trim` leaves of it, and the result of all the filters.
    /// `may_vary` is for a value that the first good record need not have, and so cannot give a width.
    fn filters(&mut self, mut cell: Node, mut filters: &[Filter], may_vary: bool, uses: &mut Uses) -> (Node, Node) {
        let (mut value, first) = (cell, uses.nodes.len());
        while let Some((step, rest)) = Step::first_of(filters) {
            let is_trimming_cell = step == Step::Filter(Filter::Trim) && value == cell;
            let operation = match step {
                Step::Filter(Filter::Optional) => None,
                Step::Filter(Filter::Json) => {
                    self.wanted.needs_types = true;
                    Some(Operation::Json(value))
                }
                Step::Filter(Filter::Unhex) if may_vary => {
                    Some(Operation::Apply(Step::Filter(Filter::UnhexAny), value))
                }
                Step::Filter(Filter::Default(text)) => {
                    uses.nodes[first..].iter_mut().for_each(|node| node.guards.push(cell));
                    Some(Operation::Default { text, cell, value })
                }
                step => Some(Operation::Apply(step, value)),
            };
            (value, filters) = (operation.map_or(value, |operation| self.add(operation, uses)), rest);
            cell = if is_trimming_cell { value } else { cell };
        }
        (cell, value)
    }

    fn column(&mut self, column: &ColumnRef, is_optional: bool) -> Node {
        let index = self.wanted.add(column, is_optional);
        self.intern(Operation::Column(index), None)
    }
}

/// Whether these filters leave it to a `frame` after them what becomes of a cell without a value.
fn may_be_absent(filters: &[Filter]) -> bool {
    filters.first() != Some(&Filter::Json) && !filters.iter().any(|filter| filter.is_default() || filter.expands())
}
