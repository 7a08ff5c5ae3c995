//! Whether a row looks like a header or like the records below it.

use super::sample::Row;
use crate::error::excerpt;

/// Words that head columns far more often than they fill them.
const HEADINGS: &str = "account address age amount appid category city code comment count country customer data date \
    description device digest email field hash id ip item key label mail md5 member name note number phone price product \
    score segment sha1 sha256 sku status tag text time timestamp title token type uid url user userid username uuid val value word";

/// Something that all the values of a column may have in common.
struct Trait {
    /// Completes "the rows below hold".
    plural: &'static str,
    /// The fewest rows in which it is no coincidence.
    least: usize,
    test: fn(&[u8]) -> bool,
}

const TRAITS: [Trait; 6] = [
    Trait { plural: "numbers or dates", least: 1, test: is_numeric },
    Trait { plural: "hexadecimal digits", least: 1, test: is_digest },
    Trait {
        plural: "addresses",
        least: 1,
        test: |cell| cell.contains(&b'@') || cell.windows(3).any(|part| part == b"://"),
    },
    Trait {
        plural: "true or false",
        least: 2,
        test: |cell| cell.eq_ignore_ascii_case(b"true") || cell.eq_ignore_ascii_case(b"false"),
    },
    Trait { plural: "values with digits", least: 3, test: |cell| cell.iter().any(u8::is_ascii_digit) },
    Trait { plural: "capitalised values", least: 8, test: |cell| !cell[0].is_ascii_lowercase() },
];
/// The traits, at the start of the list, that no column name has.
const DATA_TRAITS: usize = 4;
/// The fewest rows in which equal lengths are no coincidence.
const LEAST_FOR_LENGTH: usize = 8;

pub enum Looks {
    /// With the reason.
    Header(String),
    Record,
    Unclear,
}

pub fn looks(row: &Row<'_>, below: &[Row<'_>]) -> Looks {
    // Exports that were joined end to end repeat their header.
    let below: Vec<_> = below.iter().filter(|other| !other.raw.ends_with(row.raw)).collect();
    if row.raw.starts_with(b"#")
        && !below.is_empty()
        && !below[below.len() / 2..].iter().any(|row| row.raw.starts_with(b"#"))
    {
        return Looks::Header("it starts with #".to_owned());
    }
    let (mut unlike, mut alike) = (None, false);
    for (index, cell) in row.cells.iter().map(|cell| cell.trim_ascii()).enumerate().filter(|(_, cell)| is_value(cell)) {
        let values = below.iter().filter_map(|row| row.cells.get(index)).map(|cell| cell.trim_ascii());
        let values: Vec<_> = values.filter(|cell| is_value(cell)).collect();
        let is_data = TRAITS[..DATA_TRAITS].iter().any(|kind| (kind.test)(cell));
        if is_data || values.contains(&cell) {
            // Years head columns too, after a first column of labels.
            alike |= !(unlike.is_some() && matches!(cell, [b'1' | b'2', b'9' | b'0', _, _, ..]));
        } else if let Some(plural) = difference(cell, &values).filter(|_| unlike.is_none() && is_label(cell)) {
            unlike = Some(format!("column {} is {} where the rows below hold {plural}", index + 1, excerpt(cell)));
        }
    }
    match unlike {
        _ if alike => Looks::Record,
        Some(reason) => Looks::Header(reason),
        None if has_headings(row) && !below.iter().any(|row| has_headings(row)) => {
            Looks::Header(format!("{} reads like column names", excerpt(row.raw)))
        }
        None => Looks::Unclear,
    }
}

/// Whether most cells are well-known column names.
pub fn has_headings(row: &Row<'_>) -> bool {
    let is_heading = |cell: &&Vec<u8>| {
        let last_word = cell.trim_ascii().rsplit(|byte| b" _-.".contains(byte)).next().unwrap_or_default();
        HEADINGS.split(' ').any(|heading| last_word.eq_ignore_ascii_case(heading.as_bytes()))
    };
    2 * row.cells.iter().filter(is_heading).count() > row.record.filled
}

/// What nearly all `values` are and `cell` is not.
fn difference(cell: &[u8], values: &[&[u8]]) -> Option<&'static str> {
    let nearly_all = |least: usize, test: &dyn Fn(&[u8]) -> bool| {
        let count = values.iter().filter(|value| test(value)).count();
        count >= least && 4 * count >= 3 * values.len() && (least == 1 || 20 * count >= 19 * values.len())
    };
    let by_trait = TRAITS.iter().find(|kind| !(kind.test)(cell) && nearly_all(kind.least, &kind.test));
    let len = values.first()?.len();
    let by_length = len != cell.len() && nearly_all(LEAST_FOR_LENGTH, &|value| value.len() == len);
    by_trait.map(|kind| kind.plural).or(by_length.then_some("values of one other length"))
}

fn is_value(cell: &[u8]) -> bool {
    !cell.is_empty() && cell != b"\\N"
}

/// Whether `cell` could name a column, unlike a damaged number or digest.
fn is_label(cell: &[u8]) -> bool {
    let digits = cell.iter().filter(|byte| byte.is_ascii_digit()).count();
    let letters = cell.iter().filter(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii()).count();
    letters > 0
        && digits <= 4
        && digits <= letters
        && !cell[0].is_ascii_digit()
        && !(cell.len() >= 32 && cell.iter().all(u8::is_ascii_alphanumeric))
}

fn is_numeric(cell: &[u8]) -> bool {
    let cell = cell.strip_prefix(b"-").or(cell.strip_prefix(b"+")).or(cell.strip_prefix(b"$")).unwrap_or(cell);
    matches!(cell, [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..])
        && cell.iter().all(|byte| byte.is_ascii_digit() || b"+-.,:/% eETZ".contains(byte))
}

fn is_digest(cell: &[u8]) -> bool {
    cell.len() >= 8 && cell.iter().all(|byte| byte.is_ascii_hexdigit() || *byte == b'-')
}
