//! `--where`: which records a job uses.

use super::filter::Filter;
use super::numbers;
use super::output::Problem;
use super::syntax::{Part, Template};
use super::words::{Parser, Word};
use crate::base::error::Result;
use crate::data::batch::ColumnRef;
use std::cmp::Ordering::{self, Equal, Greater, Less};

const HINT: &str = "write it like --where 'status=active' or --where 'created|epoch>=2031-03-19'";

/// Each with the orderings for which it holds. One that begins another comes after it.
const OPERATORS: [(&str, &[Ordering]); 8] = [
    ("!=", &[Less, Greater]),
    ("<>", &[Less, Greater]),
    ("<=", &[Less, Equal]),
    (">=", &[Greater, Equal]),
    ("==", &[Equal]),
    ("=", &[Equal]),
    ("<", &[Less]),
    (">", &[Greater]),
];

/// Such as `price>=10`.
#[derive(Clone, Debug)]
pub struct Condition {
    /// A column with its filters.
    pub(super) subject: Part,
    pub(super) test: Test,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Test {
    holds_if: &'static [Ordering],
    operand: Vec<u8>,
    /// If the test is on numbers.
    number: Option<Number>,
}

/// Whole numbers compare exactly, however long they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Number {
    whole: Option<i128>,
    float_bits: u64,
}

impl Number {
    fn parse(text: &[u8]) -> Option<Self> {
        let whole = str::from_utf8(text).ok()?.parse::<i128>().ok();
        let float = whole.map_or_else(|| numbers::score(text).ok(), |whole| Some(whole as f64))?;
        Some(Self { whole, float_bits: float.to_bits() })
    }

    fn compare(self, other: Self) -> Option<Ordering> {
        let floats = || f64::from_bits(self.float_bits).partial_cmp(&f64::from_bits(other.float_bits));
        self.whole.zip(other.whole).map(|(a, b)| a.cmp(&b)).or_else(floats)
    }
}

impl Condition {
    pub fn parse(text: &str) -> Result<Self> {
        let parser = Parser::new(text)?.of("--where");
        // Braces around the column, which are not needed otherwise, let it contain an operator.
        let from = if text.trim_start().starts_with('{') { text.find('}').unwrap_or(0) } else { 0 };
        let operator_at = |at: usize| {
            Some((at, OPERATORS.iter().find(|(it, _)| text.get(at..).is_some_and(|rest| rest.starts_with(it)))?))
        };
        let Some((at, &(operator, holds_if))) = (from..text.len()).find_map(operator_at) else {
            return Err(parser.error(text.len(), "it needs one of =, !=, <, <=, > and >=", HINT));
        };
        let (left, right) = (text[..at].trim(), text[at + operator.len()..].trim());
        let subject = parser.column_with_filters(within(left, '{', '}').unwrap_or(left), usize::from(from > 0))?;
        if subject.list().is_some() {
            return Err(parser.error(0, "a condition is on one value, and not on each element of a list", HINT));
        }
        parser.template(Word { at: 0, template: Template(vec![subject.clone()]) })?;

        let right_at = text.trim_end().len() - right.len();
        let quoted = within(right, '\'', '\'').or(within(right, '"', '"'));
        let joins = [" and ", " or ", "&&", "||"].iter().any(|word| right.to_ascii_lowercase().contains(word));
        if joins && right.contains(['=', '<', '>']) && quoted.is_none_or(|text| text.contains(['\'', '"'])) {
            let hint = "repeat --where for conditions that must all hold; to compare with this text, put it in quotes";
            return Err(parser.error(right_at, "this looks like several conditions", hint));
        }
        if right.starts_with(['=', '<', '>']) && text[at + operator.len()..].starts_with(right) {
            let hint = "the operators are =, !=, <, <=, > and >=; to compare with this text, put it in quotes";
            return Err(parser.error(at, "this is not an operator", hint));
        }
        let operand = quoted.unwrap_or(right).as_bytes();
        let operand = as_unix_time(operand, &subject).unwrap_or_else(|| operand.to_vec());
        let is_ordered = holds_if.contains(&Less) != holds_if.contains(&Greater);
        let no_number = || parser.error(right_at, format!("{operator} compares numbers, and this is not one"), HINT);
        let number = is_ordered.then(|| Number::parse(&operand).ok_or_else(no_number)).transpose()?;
        Ok(Self { subject, test: Test { holds_if, operand, number } })
    }

    /// Whether it is plain that no record with this `cell` in the column `name` meets it.
    pub fn rules_out(&self, name: &str, cell: &str) -> bool {
        let is_on_it = matches!(&self.subject, Part::Column { column: ColumnRef::Name(own), filters } if own == name && filters.is_empty());
        is_on_it && matches!(self.test.holds(cell.as_bytes()), Ok(false))
    }
}

/// A date in the unit of `subject`, if that is a Unix time.
fn as_unix_time(date: &[u8], subject: &Part) -> Option<Vec<u8>> {
    let Part::Column { filters, .. } = subject else { return None };
    let per_unit = match filters.last()? {
        Filter::Epoch => 1000,
        Filter::EpochMs => 1,
        _ => return None,
    };
    let millis = numbers::unix_millis(date).ok().filter(|_| Number::parse(date).is_none())?;
    Some(millis.div_euclid(per_unit).to_string().into())
}

fn within(text: &str, opening: char, closing: char) -> Option<&str> {
    text.strip_prefix(opening)?.strip_suffix(closing)
}

impl Test {
    pub fn is_on_numbers(&self) -> bool {
        self.number.is_some()
    }

    #[inline]
    pub fn holds(&self, value: &[u8]) -> Result<bool, Problem> {
        let ordering = match self.number {
            None => value.cmp(&self.operand),
            Some(operand) => Number::parse(value).and_then(|number| number.compare(operand)).ok_or(Problem::Hinted(
                "is not a number, as --where needs",
                "to compare dates, write the column as in 'created|epoch>=2031-03-19'",
            ))?,
        };
        Ok(self.holds_if.contains(&ordering))
    }
}
