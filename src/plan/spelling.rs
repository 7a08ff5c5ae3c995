//! The shortest way to write a variable, given what all of its values have in common.
//!
//! Every filter here either keeps all that it is given or refuses the record, with two exceptions
//! that are stated: `unhex` and `uuid` forget letter case.

use super::join::{Piece, Width};
use super::pattern::{Number, Pattern};
use super::question::Variable;
use crate::layout::Filter;

/// A common prefix or suffix of text is stored once for each bucket if it is at least this long.
const MIN_SHARED: usize = 3;

pub struct Spelling {
    /// Ends that the values share. They are kept, since an id to come may differ there.
    pub head: Option<Piece>,
    pub tail: Option<Piece>,
    /// The rest: bytes, or a decimal if `number` is set.
    pub body: Variable,
    /// The same with a check of its width, if it has one.
    pub checked: Option<Variable>,
    /// The fewest bytes in a body.
    pub shortest: usize,
    pub number: Option<Number>,
    /// "binary ids", or the like; `None` for text that stays as it is.
    pub idea: Option<&'static str>,
    pub gives_up: Vec<String>,
}

impl Spelling {
    pub fn of(variable: &Variable, pattern: &Pattern) -> Self {
        let name = variable.column.to_string().escape_debug().to_string();
        let has_one_case = |hex: &super::pattern::Hex| !hex.has_both_cases();
        if let Some(number) = pattern.number() {
            let mut spelling = Self::trimmed(variable, pattern, number.head, 0);
            let is_canonical = number.head == 0
                && matches!(
                    variable.filters.last(),
                    Some(Filter::Div(_) | Filter::Mod(_) | Filter::Uint | Filter::Crc32 | Filter::Canonical)
                );
            if number.has_leading_zeros {
                spelling.body = spelling.body.of_width(spelling.shortest);
                let digits = spelling.shortest;
                spelling.gives_up.push(format!("ids in column {name} without {digits} digits, which are refused"));
            } else if !is_canonical {
                spelling.body = spelling.body.then(&[Filter::Canonical]);
                spelling.gives_up.push(format!("ids in column {name} such as 007 or -7, which are refused"));
            }
            Self { number: Some(number), idea: Some("packed integers"), ..spelling }
        } else if let Some(uuid) = pattern.uuid().filter(has_one_case) {
            let spelling = Self::trimmed(variable, pattern, uuid.head, 0);
            let body = without_case(spelling.body).then(&[Filter::Uuid]);
            let gives_up = vec![format!("letter case and dashes in column {name}; what is not a UUID is refused")];
            Self { checked: Some(body.clone()), body, shortest: 16, idea: Some("binary UUIDs"), gives_up, ..spelling }
        } else if let Some(hex) = pattern.hex().filter(has_one_case) {
            let spelling = Self::trimmed(variable, pattern, hex.head, 0);
            let has_no_case = matches!(
                variable.filters.last(),
                Some(Filter::Lower | Filter::Upper | Filter::Md5 | Filter::Sha1 | Filter::Sha256 | Filter::Hex)
            );
            let refused = match pattern.width() {
                Some(_) => format!("{} hex digits", spelling.shortest),
                None => "pairs of hex digits".into(),
            };
            let gives_up = vec![if has_no_case {
                format!("ids in column {name} that are not {refused}, which are refused")
            } else {
                format!("hex letter case in column {name}; what is not {refused} is refused")
            }];
            let text = without_case(spelling.body);
            // The layout states the width, so that code which reads it can refuse another kind of digest.
            let checked = pattern.width().map(|_| text.of_width(spelling.shortest).then(&[Filter::Unhex]));
            let shortest = spelling.shortest / 2;
            let body = checked.clone().unwrap_or_else(|| text.then(&[Filter::UnhexAny]));
            Self { body, checked, shortest, idea: Some("binary ids"), gives_up, ..spelling }
        } else {
            let shared = |len: usize, room: usize| Some(len.min(room)).filter(|&len| len >= MIN_SHARED).unwrap_or(0);
            let head = shared(pattern.prefix.len(), pattern.shortest.saturating_sub(1));
            let tail = shared(pattern.suffix.len(), pattern.shortest.saturating_sub(head + 1));
            let mut spelling = Self::trimmed(variable, pattern, head, tail);
            if variable.filters.last() == Some(&Filter::Unhex) {
                spelling.body = spelling.checked.clone().unwrap_or(spelling.body);
            }
            if head + tail > 0 {
                spelling.gives_up.push(format!("ids in column {name} under {} bytes, which are refused", head + tail));
            }
            spelling
        }
    }

    /// The values as they are. A last `unhex` gets the width that it would otherwise take from the first record.
    pub fn verbatim(variable: &Variable, pattern: &Pattern) -> Self {
        let mut digits = variable.clone();
        match digits.filters.pop_if(|last| *last == Filter::Unhex).and(pattern.width()) {
            Some(bytes) => Self::trimmed(&digits.of_width(2 * bytes).then(&[Filter::Unhex]), pattern, 0, 0),
            None => Self::trimmed(variable, pattern, 0, 0),
        }
    }

    fn trimmed(variable: &Variable, pattern: &Pattern, head: usize, tail: usize) -> Self {
        let end = |len, filter| (len > 0).then(|| Piece::new(variable.then(&[filter]).part(), Width::Fixed));
        let cuts = [(head > 0).then_some(Filter::Skip(head)), (tail > 0).then_some(Filter::Drop(tail))];
        let body = variable.then(&cuts.into_iter().flatten().collect::<Vec<_>>());
        let shortest = pattern.shortest - head - tail;
        Self {
            head: end(head, Filter::First(head)),
            tail: end(tail, Filter::Last(tail)),
            checked: pattern.width().map(|_| body.of_width(shortest)),
            body,
            shortest,
            number: None,
            idea: None,
            gives_up: Vec::new(),
        }
    }

    /// The number as a layout would compute with it.
    pub fn arithmetic(&self, filter: Filter) -> Variable {
        let mut number = self.body.clone();
        number.filters.pop_if(|last| *last == Filter::Div(1));
        number.then(&[filter])
    }
}

fn without_case(mut variable: Variable) -> Variable {
    variable.filters.pop_if(|last| matches!(last, Filter::Lower | Filter::Upper));
    variable
}
