//! What the reply to a read means, and the expression that says so.

use super::expression::Expressions;
use super::grammar::Answer;
use crate::data::action::Fold;
use crate::data::batch::ColumnRef;
use crate::data::value::ValueType;
use crate::layout::{Filter, Item, Part, Template};
use crate::lookup::address::Read;
use std::collections::HashSet;

/// The columns of a row that one stored value holds.
enum Cells {
    Plain(Vec<u8>),
    Framed(Vec<Vec<u8>>),
}

impl Cells {
    /// A value that is no one column, nor only frames, goes by its field's name.
    fn of(field: &Template, value: &Template) -> Option<Self> {
        let name = |part: &Part| match part {
            Part::Column { column, .. } => Some(column.to_string().into_bytes()),
            Part::Literal(_) => None,
        };
        match &value.0[..] {
            parts @ [_, ..] if parts.iter().all(|part| part.filters().last() == Some(&Filter::Frame)) => {
                Some(Self::Framed(parts.iter().filter_map(name).collect()))
            }
            [part @ Part::Column { .. }] => name(part).map(Self::Plain),
            _ => field.constant().map(|name| Self::Plain(name.to_vec())),
        }
    }

    fn names(&self) -> &[Vec<u8>] {
        match self {
            Self::Plain(name) => std::slice::from_ref(name),
            Self::Framed(names) => names,
        }
    }
}

/// The type of the answer, and its expression in `reply` and the `given` columns. `None` for places and
/// messages, which every client already gives in a type of its own.
pub(super) fn answer(read: &Read, given: &[&ColumnRef], write: &Expressions<'_>) -> Option<(Answer, String)> {
    let (grammar, fold) = (write.grammar, read.layout.command.fold);
    let of_reply = |answer, helper| Some((answer, grammar.call(helper, "reply")));
    let holds = |value| Some((Answer::Flag, grammar.call("holds", &format!("reply, {}", grammar.bytes(value)))));
    if let Some(entries) = &read.entries {
        let found = grammar.call("search", &format!("reply, {}, {}", write.template(&entries.id), entries.width));
        let has_value = entries.width > entries.id_width;
        return Some(if has_value { (Answer::Value, found) } else { (Answer::Flag, grammar.call("found", &found)) });
    }
    match read.command {
        "SISMEMBER" | "GETBIT" => holds(b"1"),
        "SMISMEMBER" => of_reply(Answer::Flags, "flags"),
        "ZSCORE" => of_reply(Answer::Score, "score"),
        "ZMSCORE" => of_reply(Answer::Scores, "scores"),
        "TTL" | "PFCOUNT" => of_reply(Answer::Integer, "count"),
        "LRANGE" => of_reply(Answer::Values, "values"),
        "GET" | "HGET" if fold == Fold::Sum => of_reply(Answer::Integer, "count"),
        "GET" if fold == Fold::Append => of_reply(Answer::Value, "stored"),
        "GET" | "HGET" | "HMGET" => match (row(read, given, write), &stored(read)[..]) {
            (Some(row), _) => Some((Answer::Row, row)),
            (None, [(_, value)]) => value.constant().map_or_else(|| of_reply(Answer::Value, "stored"), holds),
            (None, _) => Some((Answer::Values, grammar.call("values", &replies(read, write)))),
        },
        "HGETALL" => {
            let is_left_out = |name: &[u8]| {
                let has_it = |except: &[String]| except.iter().any(|it| it.as_bytes() == name);
                read.layout.items.iter().any(|item| matches!(item, Item::AllColumns { except } if has_it(except)))
            };
            Some((Answer::Row, grammar.call("completed", &format!("reply, {}", known(given, is_left_out, write)))))
        }
        _ => None,
    }
}

/// The fields that a string's or hash's read asks for, with their values.
fn stored(read: &Read) -> Vec<(&Template, &Template)> {
    let is_string = read.layout.value_type() == ValueType::String;
    let entry = |&index: &usize| match &read.layout.items[index] {
        Item::Entry { field, value } => Some((field, value)),
        _ => None,
    };
    if is_string { &[0][..] } else { &read.items }.iter().filter_map(entry).collect()
}

/// The reply as a list with an item for each value that the read asks for.
fn replies(read: &Read, write: &Expressions<'_>) -> String {
    let fields: String = read.arguments[1..].iter().map(|field| format!(", {}", write.template(field))).collect();
    match read.command {
        "HMGET" => write.grammar.call("fields", &format!("reply{fields}")),
        _ => write.grammar.call("single", "reply"),
    }
}

/// If the read gets frames or several values, and each has a name of its own.
fn row(read: &Read, given: &[&ColumnRef], write: &Expressions<'_>) -> Option<String> {
    let grammar = write.grammar;
    let cells = stored(read).into_iter().map(|(field, value)| Cells::of(field, value)).collect::<Option<Vec<_>>>()?;
    let mut names = HashSet::new();
    if matches!(cells[..], [Cells::Plain(_)]) || !cells.iter().flat_map(Cells::names).all(|it| names.insert(&it[..])) {
        return None;
    }
    let reader = |cells: &Cells| {
        let names: Vec<_> = cells.names().iter().map(|name| grammar.bytes(name)).collect();
        grammar.call(if matches!(cells, Cells::Plain(_)) { "plain" } else { "framed" }, &names.join(", "))
    };
    let known = known(given, |name| !names.contains(name), write);
    let arguments: Vec<_> = [replies(read, write), known].into_iter().chain(cells.iter().map(reader)).collect();
    Some(grammar.call_on_lines("row", &arguments))
}

/// The caller's own columns that the server does not hold, which complete the row.
fn known(given: &[&ColumnRef], is_left_out: impl Fn(&[u8]) -> bool, write: &Expressions<'_>) -> String {
    let grammar = write.grammar;
    let pair = |column: &&ColumnRef| {
        let (name, cell) = (column.to_string().into_bytes(), grammar.call("cell", &write.parameter(column)));
        is_left_out(&name).then(|| format!("{}, {cell}", grammar.bytes(&name)))
    };
    grammar.call("known", &given.iter().filter_map(pair).collect::<Vec<_>>().join(", "))
}
