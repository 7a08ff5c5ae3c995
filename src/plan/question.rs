//! What a layout lets its reader ask: whether an id is there, or what its value is.

use super::deployed::Deployed;
use crate::data::action::Fold;
use crate::data::batch::ColumnRef;
use crate::data::value::ValueType;
use crate::layout::{Filter, Item, Layout, Part, Template};

/// The most columns in one id, and fields in one record, that a plan deals with.
const MAX_VARIABLES: usize = 8;
const MAX_FIELDS: usize = 64;

/// A column after some filters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    pub column: ColumnRef,
    pub filters: Vec<Filter>,
}

impl Variable {
    pub fn then(&self, more: &[Filter]) -> Self {
        Self { column: self.column.clone(), filters: [&self.filters, more].concat() }
    }

    /// The same, but refusing a value of another width.
    pub fn of_width(&self, width: usize) -> Self {
        if self.part().width() == Some(width) { self.clone() } else { self.then(&[Filter::Width(width)]) }
    }

    pub fn part(&self) -> Part {
        Part::Column { column: self.column.clone(), filters: self.filters.clone() }
    }

    pub fn template(&self) -> Template {
        Template(vec![self.part()])
    }

    /// Whether this variable's value decides that of `part`.
    pub fn decides(&self, part: &Part) -> bool {
        let Part::Column { column, filters } = part else { return false };
        let as_number =
            |text: &[Filter]| matches!(filters.strip_prefix(text), Some([Filter::Div(_) | Filter::Mod(_), ..]));
        // A default stands in for an empty cell, which the filters before it need not show.
        let defaults = |filters: &[Filter]| filters.iter().filter(|filter| filter.is_default()).count();
        *column == self.column
            && (defaults(&self.filters) == 0 || defaults(&self.filters) == defaults(filters))
            && (filters.starts_with(&self.filters)
                || self.filters.strip_suffix(&[Filter::Div(1)]).is_some_and(as_number))
    }

    /// The variable that this one and `other` are the two halves of.
    fn joined(&self, other: &Self) -> Option<Self> {
        let ((ours, whole), (theirs, same)) = (self.filters.split_last()?, other.filters.split_last()?);
        let whole = (self.column == other.column && whole == same)
            .then(|| Self { column: self.column.clone(), filters: whole.to_vec() })?;
        match (ours, theirs) {
            (Filter::First(a), Filter::Skip(b)) | (Filter::Last(a), Filter::Drop(b)) if a >= b => Some(whole),
            (Filter::Div(a), Filter::Mod(b)) if a == b => Some(whole.then(&[Filter::Div(1)])),
            _ => None,
        }
    }
}

/// What is stored for each id.
#[derive(Clone, Debug)]
pub enum Answer {
    /// Nothing, or always the same.
    Membership,
    Value(Template),
    /// Values under constant names, which have no colon.
    Fields(Vec<(Vec<u8>, Template)>),
}

#[derive(Clone, Debug)]
pub struct Question {
    /// The user's, or what that would be without its buckets if it is `deployed`.
    pub layout: Layout,
    pub deployed: Option<Deployed>,
    /// The field, member or offset, which with the key makes the id. Empty if there is none.
    pub field: Template,
    pub answer: Answer,
    /// Between them they decide the id, and the id decides each of them.
    pub variables: Vec<Variable>,
}

impl Question {
    /// One for each layout. The error completes "This layout stays as it is, because ...".
    pub fn of_all(layouts: &[Layout]) -> Vec<Result<Self, &'static str>> {
        let question = |(index, layout): (usize, &Layout)| {
            let is_apart = |other: &Layout| prefix(layout).iter().zip(prefix(other)).any(|(a, b)| a != b);
            let mut near = (0..).zip(layouts).filter(|(at, other)| *at != index && !is_apart(other));
            let question = Self::of(layout)?;
            if near.clone().any(|(_, other)| other.only_expires()) {
                return Err("another layout may give its keys an expiry, and a bucket has one for all its ids");
            }
            near.next().map_or(Ok(question), |_| Err("no key prefix sets it apart from the job's other layouts"))
        };
        layouts.iter().enumerate().map(question).collect()
    }

    fn of(layout: &Layout) -> Result<Self, &'static str> {
        let unbucketed = Deployed::recognise(layout)
            .and_then(|(deployed, plain)| Some(Self { deployed: Some(deployed), ..Self::as_written(&plain).ok()? }));
        unbucketed.map_or_else(|| Self::as_written(layout), Ok)
    }

    fn as_written(layout: &Layout) -> Result<Self, &'static str> {
        let (field, answer) = match (layout.value_type(), &layout.items[..]) {
            _ if layout.only_expires() => return Err("it only sets an expiry"),
            (ValueType::HyperLogLog, _) => return Err("a HyperLogLog holds no ids that buckets could divide"),
            (_, [Item::Place { .. }, ..]) => return Err("a search by place reads only one key"),
            (ValueType::Stream, _) => return Err("only a stream can be read by ranges of ids and by consumer groups"),
            (ValueType::Zset | ValueType::List, _) => {
                return Err("buckets would lose the order of its entries");
            }
            _ if !layout.is_plain() => return Err(why_not_plain(layout)),
            (ValueType::Bitmap, [Item::Entry { value, .. }]) if value.constant() != Some(b"1") => {
                return Err("it also clears bits");
            }
            (_, [Item::Entry { field, value }]) if value.constant().is_some() => (field.clone(), Answer::Membership),
            (_, [Item::Entry { field, value }]) => (field.clone(), Answer::Value(value.clone())),
            (ValueType::Hash, items) => (Template::default(), Answer::Fields(named_fields(items)?)),
            _ => return Err("it adds several members for each record"),
        };
        let variables = variables(layout.key.0.iter().chain(&field.0))?;
        let has = |filter| layout.key.0.iter().chain(&field.0).any(|part| part.filters().contains(&filter));
        if has(Filter::Optional) {
            return Err("some records lack the id that it goes by; leave those out with --where to have it planned");
        } else if has(Filter::Json) {
            return Err("its ids are JSON, which depends on the type of a cell as well as its bytes");
        }
        Ok(Self { layout: layout.clone(), deployed: None, field, answer, variables })
    }

    /// The columns of its value, if it has one value that every record writes.
    pub fn value_columns(&self) -> Vec<Variable> {
        let Answer::Value(value) = &self.answer else { return Vec::new() };
        let may_vary =
            |part: &Part| part.filters().iter().any(|it| matches!(it, Filter::Optional | Filter::Json | Filter::Frame));
        let variable = |part: &Part| match part {
            Part::Column { column, filters } => Some(Variable { column: column.clone(), filters: filters.clone() }),
            Part::Literal(_) => None,
        };
        if value.0.iter().any(may_vary) { Vec::new() } else { value.0.iter().filter_map(variable).collect() }
    }

    /// The same question with a value that refuses other `widths` of its [columns](Self::value_columns). `None`
    /// unless it asks for membership or has such a value.
    pub fn with_value_of(&self, mut widths: impl Iterator<Item = Option<usize>>) -> Option<Self> {
        let mut columns = self.value_columns().into_iter();
        let fixed = |part: &Part| match part {
            Part::Literal(_) => Some(part.clone()),
            Part::Column { .. } => Some(columns.next()?.of_width(widths.next()??).part()),
        };
        let answer = match &self.answer {
            Answer::Membership => Answer::Membership,
            Answer::Value(value) => Answer::Value(Template(value.0.iter().map(fixed).collect::<Option<_>>()?)),
            _ => return None,
        };
        Some(Self { answer, ..self.clone() })
    }

    /// Entries for each id.
    pub fn entries(&self) -> u64 {
        self.layout.items.len() as u64
    }
}

fn why_not_plain(layout: &Layout) -> &'static str {
    match layout.command.fold {
        _ if layout.expiry.is_some() => "each key has an expiry of its own, and a bucket has one for all its ids",
        _ if layout.has_list() => "it runs for each element of a list",
        Fold::Sum => "it counts, and the layouts that plan tries only set values",
        Fold::Append => "it appends, and the layouts that plan tries keep one value for an id",
        _ => "it keeps the first value of an id, and the layouts that plan tries keep the last",
    }
}

/// The constant text that all of a layout's keys start with.
fn prefix(layout: &Layout) -> &[u8] {
    if let Some(Part::Literal(bytes)) = layout.key.0.first() { bytes } else { &[] }
}

fn named_fields(items: &[Item]) -> Result<Vec<(Vec<u8>, Template)>, &'static str> {
    if items.len() > MAX_FIELDS {
        return Err("its hashes have too many fields to share a key");
    }
    let named = |item: &Item| match item {
        Item::Place { .. } | Item::AllColumns { .. } => {
            Err("the fields of {*} can differ from record to record; name them to have it planned")
        }
        Item::Entry { field, value } => match field.constant() {
            Some(name) if !name.contains(&b':') => Ok((name.to_vec(), value.clone())),
            _ => Err("its several fields are not all constant names without a colon"),
        },
    };
    items.iter().map(named).collect()
}

fn variables<'a>(parts: impl Iterator<Item = &'a Part>) -> Result<Vec<Variable>, &'static str> {
    let mut variables: Vec<Variable> = Vec::new();
    for part in parts {
        let Part::Column { column, filters } = part else { continue };
        let mut new = Variable { column: column.clone(), filters: filters.clone() };
        if variables.iter().any(|known| known.decides(part)) {
            continue;
        }
        if let Some(whole) = variables.iter().find_map(|known| known.joined(&new).or_else(|| new.joined(known))) {
            new = whole;
        }
        variables.retain(|known| !new.decides(&known.part()));
        variables.push(new);
        if variables.len() > MAX_VARIABLES {
            return Err("its ids are made of more than eight columns");
        }
    }
    if variables.is_empty() { Err("it writes every record to the same place") } else { Ok(variables) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_reduced_to_what_tells_records_apart() {
        for (layout, expected) in [
            ("SET {1}{2} 1", "{1}{2}"),
            ("SADD u:{1|lower|last:3} {1|lower}", "{1|lower}"),
            ("HSET {1}{2|unhex|first:3} {2|unhex|skip:3} 1", "{1}{2|unhex}"),
            ("HSET {1|div:100} {1|mod:100} {2}", "{1|div:1}"),
            ("SADD {1|first:2} {1|skip:3}", "{1|first:2}{1|skip:3}"),
            ("SADD {1|div:100} {1|mod:10}", "{1|div:100}{1|mod:10}"),
        ] {
            let question = Question::of(&Layout::parse(layout).unwrap()).unwrap();
            assert_eq!(Template(question.variables.iter().map(Variable::part).collect()).to_string(), expected);
        }
    }
}
