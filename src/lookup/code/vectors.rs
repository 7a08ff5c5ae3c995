//! Records for generated code to test itself on, with the places that our own evaluator gives them.

use crate::base::error::{Error, Result};
use crate::data::batch::ColumnRef;
use crate::data::held::HeldBatch;
use crate::layout::{Evaluator, Filter, Part, Program, Template};
use crate::lookup::address::{Located, Locator};

/// What goes wrong across languages: bytes that are not text, letters outside ASCII, and numbers
/// past 2^53 and 2^63. Later ones are for layouts that refuse the earlier.
const SEEDS: [&[u8]; 7] = [
    "Zoë-世界@Example.com".as_bytes(),
    b"\xff\x00\x80\xc4\xca\x42\x38\xa0\xb9\x23\x82\x0d\xcc\x50\x9a\x6f",
    b"18446744073709551615",
    b"9007199254740993",
    b"100001",
    b"255",
    b"7",
];
/// With and without a zone, and before 1970, where rounding down is not rounding towards zero.
const TIMES: [&str; 5] =
    ["2031-03-19", "2031-03-19T08:00:00.25+05:30", "1969-12-31T23:59:59.5Z", "2028-02-29 23:59:59", "20310319T0800-08"];
const MADE_UP: usize = 4;
/// The longest value that is made up.
const MAX_LENGTH: usize = 1024;

type Cells = Vec<Vec<u8>>;

/// `given` first, then made-up records that the layouts accept.
pub(super) fn vectors(address: &Locator, given: Option<Cells>) -> Result<Vec<(Cells, Located)>> {
    let locate = |record: Cells| address.locate(&record).map(|located| (record, located));
    let mut vectors: Vec<_> = given.map(locate).transpose()?.into_iter().collect();
    let choices: Vec<_> = address.columns.iter().map(|column| accepted_values(address, column)).collect();
    let rounds = choices.iter().map(Vec::len).max().unwrap_or(1);
    let record = |round: usize| choices.iter().map(|values| values.iter().cycle().nth(round).cloned()).collect();
    vectors.extend((0..rounds).filter_map(record).flat_map(locate).take(MADE_UP));
    if vectors.is_empty() {
        return Err(Error::job("no record could be made up to test this layout with")
            .with_hint("give the columns of one real record after the options"));
    }
    Ok(vectors)
}

fn accepted_values(address: &Locator, wanted: &ColumnRef) -> Vec<Vec<u8>> {
    let chains = address
        .templates()
        .chain(address.reads.iter().flat_map(|read| &read.checks))
        .flat_map(|template| &template.0)
        .filter_map(|part| match part {
            Part::Column { column, filters } if column == wanted => Some((part.clone(), &filters[..])),
            _ => None,
        });
    let (parts, chains): (Vec<Part>, Vec<&[Filter]>) = chains.unzip();
    if parts.is_empty() {
        return vec![Vec::new()];
    }
    let template = Template(parts);
    let is_accepted = |value: &Vec<u8>| {
        let mut program = Program::default();
        program.add_key(&template);
        let held = HeldBatch::new(program.wanted(), std::slice::from_ref(wanted), [[value]]);
        Evaluator::new(&program).run(held.batch()).faults.is_empty()
    };
    let accepted = |seed: &[u8]| {
        chains.iter().filter_map(|chain| chain.iter().rev().try_fold(seed.to_vec(), undo)).find(is_accepted)
    };
    let mut values: Vec<_> = SEEDS.into_iter().filter_map(accepted).collect();
    if chains.iter().all(|chain| chain.iter().any(Filter::is_default)) && is_accepted(&Vec::new()) {
        values.insert(values.len().min(1), Vec::new());
    }
    values
}

/// A value that `filter` accepts and, where it can be undone, turns into `value`.
fn undo(value: Vec<u8>, filter: &Filter) -> Option<Vec<u8>> {
    let resized = |len: usize| (len <= MAX_LENGTH).then(|| value.iter().cycle().take(len).copied().collect::<Vec<_>>());
    let hex = |bytes: &[u8]| hex_simd::encode_to_string(bytes, hex_simd::AsciiCase::Upper);
    let before = match *filter {
        Filter::First(n) | Filter::Last(n) => resized(n.max(value.len()))?,
        Filter::Skip(n) => [resized(n)?, value].concat(),
        Filter::Drop(n) => [value.clone(), resized(n)?].concat(),
        Filter::Width(n) => resized(n)?,
        Filter::Uint | Filter::Int => resized(value.len().min(8))?,
        Filter::Unhex | Filter::UnhexAny => hex(&value).into_bytes(),
        Filter::Trim if str::from_utf8(&value).is_ok() => ["\u{a0}\t".as_bytes(), &value, "\u{85}".as_bytes()].concat(),
        Filter::Trim => [b" ", &value[..], b"\r\n"].concat(),
        Filter::Integer => [&value[..], b".00"].concat(),
        Filter::Json => [&value[..], b"\"\n\x1f"].concat(),
        Filter::Epoch | Filter::EpochMs => TIMES[value.len() % TIMES.len()].into(),
        Filter::F32 => format!("[0.1, -{}e-3, 16777217]", value.len()).into_bytes(),
        Filter::Uuid => {
            let digits = resized(16).filter(|bytes| bytes.len() == 16).map(|bytes| hex(&bytes))?;
            [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]).join("-").into_bytes()
        }
        _ => value,
    };
    (before.len() <= MAX_LENGTH).then_some(before)
}
