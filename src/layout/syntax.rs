//! A parsed layout, and its text.

use super::command::{Command, Role};
use super::filter::Filter;
use super::numbers::TimeUnit;
use crate::data::action::Fold;
use crate::data::batch::ColumnRef;
use crate::data::value::ValueType;
use crate::format::words;
use std::fmt;

/// One command, such as `HSET user:{id} name {name}`. Prints as text that parses back to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub command: &'static Command,
    pub key: Template,
    /// The id in `XADD`.
    pub id: Option<Template>,
    /// None if the command only sets an expiry. Otherwise one, or more if it repeats.
    pub items: Vec<Item>,
    pub expiry: Option<(TimeUnit, Template)>,
}

/// One thing that a command writes to its key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    /// As in a record, the [`ValueType`] says what the two mean, and the one that it does not use is empty.
    /// Scores, offsets and bits are still text here.
    Entry { field: Template, value: Template },
    /// A member of a geo set.
    Place { longitude: Template, latitude: Template, member: Template },
    /// `{*}` in `HSET` or `XADD`.
    AllColumns { except: Vec<String> },
}

/// One argument of a command.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Template(pub Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Literal(Vec<u8>),
    Column { column: ColumnRef, filters: Vec<Filter> },
}

impl Layout {
    /// A layout with the usual command for the type.
    pub fn plain(value_type: ValueType, key: Template, items: Vec<Item>) -> Self {
        Self { command: Command::plain(value_type), key, id: None, items, expiry: None }
    }

    /// `APPEND key value`.
    pub fn appending(key: Template, value: Template) -> Self {
        let items = vec![Item::Entry { field: Template::default(), value }];
        Self { command: Command::append(), ..Self::plain(ValueType::String, key, items) }
    }

    pub fn value_type(&self) -> ValueType {
        self.command.value_type
    }

    /// Whether this is `EXPIRE` or its like, which suits a key of any type and writes nothing.
    pub fn only_expires(&self) -> bool {
        self.command.fold == Fold::Expire
    }

    /// Whether a record just sets its entries: no option, sum, order, list or expiry comes into it.
    pub fn is_plain(&self) -> bool {
        self.command.fold == Fold::Last && self.expiry.is_none() && !self.has_list()
    }

    /// Whether its entries could be divided among other keys and still answer the same reads.
    pub fn suits_buckets(&self) -> bool {
        self.is_plain()
            && matches!(self.value_type(), ValueType::String | ValueType::Hash | ValueType::Set | ValueType::Bitmap)
    }

    /// Whether the command runs for each element of a list.
    pub fn has_list(&self) -> bool {
        self.templates().flat_map(|template| &template.0).any(|part| part.list().is_some())
    }

    /// `false` if their keys begin with different text, and so are never the same.
    pub fn may_share_keys(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(Self::key_start);
        ours.starts_with(theirs) || theirs.starts_with(ours)
    }

    /// The text that all its keys begin with, which may be empty.
    pub fn key_start(&self) -> &[u8] {
        if let Some(Part::Literal(start)) = self.key.0.first() { start } else { &[] }
    }

    /// All its arguments.
    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        let items = self.items.iter().flat_map(|item| self.command.arguments.iter().filter_map(|it| item.get(it.role)));
        [&self.key].into_iter().chain(&self.id).chain(items).chain(self.expiry.iter().map(|(_, time)| time))
    }
}

impl Item {
    pub(super) fn get(&self, role: Role) -> Option<&Template> {
        match (self, role) {
            (Self::Entry { field, .. } | Self::Place { member: field, .. }, Role::Field) => Some(field),
            (Self::Entry { value, .. }, Role::Value) => Some(value),
            (Self::Place { longitude, .. }, Role::Longitude) => Some(longitude),
            (Self::Place { latitude, .. }, Role::Latitude) => Some(latitude),
            _ => None,
        }
    }
}

impl Part {
    /// None for a literal.
    pub fn filters(&self) -> &[Filter] {
        if let Self::Column { filters, .. } = self { filters } else { &[] }
    }

    /// If it stands for each element of a list: its column, and its filters as far as the one that makes the list.
    pub fn list(&self) -> Option<(&ColumnRef, &[Filter])> {
        let Self::Column { column, filters } = self else { return None };
        Some((column, &filters[..=filters.iter().position(Filter::expands)?]))
    }
}

impl Template {
    /// Its bytes, if it uses no column.
    pub fn constant(&self) -> Option<&[u8]> {
        match &self.0[..] {
            [] => Some(&[]),
            [Part::Literal(bytes)] => Some(bytes),
            _ => None,
        }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.command.name, self.key)?;
        let Self { command, .. } = self;
        let option = command.option.map(|option| format!(" {option}")).unwrap_or_default();
        let (first, last) = if command.has_options_last() { ("", &*option) } else { (&*option, "") };
        f.write_str(first)?;
        self.id.iter().try_for_each(|id| write!(f, " {id}"))?;
        for item in &self.items {
            if let Item::AllColumns { except } = item {
                write!(f, " {{{}}}", ColumnRef::Record { except: except.clone() })?;
            }
            command.arguments.iter().filter_map(|it| item.get(it.role)).try_for_each(|word| write!(f, " {word}"))?;
        }
        f.write_str(last)?;
        match &self.expiry {
            Some((_, time)) if self.only_expires() => write!(f, " {time}"),
            Some((unit, time)) => write!(f, " {} {time}", unit.option()),
            None => Ok(()),
        }
    }
}

/// Whether a column's name would be read as something else between bare braces.
fn needs_quotes_as_name(name: &str) -> bool {
    let is_number = name.strip_suffix("..").unwrap_or(name).bytes().all(|byte| byte.is_ascii_digit());
    is_number
        || name == "*"
        || name.ends_with('?')
        || name.ends_with("[]")
        || name.starts_with('"')
        || name.trim() != name
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut text, mut needs_quotes) = (String::new(), self.0.is_empty());
        for part in &self.0 {
            match part {
                Part::Literal(bytes) => {
                    let escaped = words::escape(bytes);
                    needs_quotes |= escaped.is_empty() || escaped.contains([' ', '\\']);
                    text += &escaped.replace('{', "{{").replace('}', "}}");
                }
                Part::Column { column, filters } => {
                    let bar = |filter: &Filter| if filter.is_mark() { "" } else { "|" };
                    let filters: String = filters.iter().map(|filter| format!("{}{filter}", bar(filter))).collect();
                    let quote =
                        if matches!(column, ColumnRef::Name(name) if needs_quotes_as_name(name)) { "\"" } else { "" };
                    text += &format!("{{{quote}{column}{quote}{filters}}}");
                }
            }
        }
        if needs_quotes || TimeUnit::of_option(&text).is_some() { write!(f, "\"{text}\"") } else { f.write_str(&text) }
    }
}
