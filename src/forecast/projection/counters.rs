//! Numbers that count up from record to record, and so are longer in records that do not exist yet.

use crate::forecast::records::unpack;
use crate::format::integer;
use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// A number in a record.
struct Number {
    /// A hash of where it stands: its column, and the text that leads up to it.
    site: u64,
    /// Its place among the record's cells, and within that one.
    cell: usize,
    digits: Range<usize>,
    value: u64,
    /// Whether it is all of a cell or of a JSON member, and not a part of some text such as `user17`.
    is_whole: bool,
}

#[derive(Clone, Copy)]
struct Counter {
    first: u64,
    /// It has about one number for each record, which a draw from a larger range does not.
    is_dense: bool,
}

#[derive(Default)]
pub struct Counters {
    /// How many of a record's cells are columns that the layouts name. The names and values of `{*}` follow.
    columns: usize,
    by_site: HashMap<u64, Counter>,
}

impl Counters {
    /// `specimens` are drawn from so many `records`, packed, and in input order.
    pub fn find(specimens: &[&[u8]], columns: usize, records: u32) -> Self {
        let mut sites = HashMap::<u64, Vec<Number>>::new();
        for (index, record) in specimens.iter().enumerate() {
            for number in numbers(&Vec::from_iter(unpack(record)), columns) {
                if index == 0 || sites.contains_key(&number.site) {
                    sites.entry(number.site).or_default().push(number);
                }
            }
        }
        let counter = |(site, numbers): (u64, Vec<Number>)| {
            let mut values: Vec<_> = numbers.iter().map(|number| number.value).collect();
            let ascends = values.is_sorted();
            values.sort_unstable();
            values.dedup();
            let range = (values.last()? - values[0]) as f64 / f64::from(records);
            let is_dense = (0.5..2.0).contains(&range) && values.len() * 20 >= specimens.len() * 19;
            // Within text, dates ascend and prices are dense, and neither grows longer.
            let counts = match numbers.iter().all(|number| number.is_whole) {
                true => is_dense || (ascends && values.len() > 1),
                false => is_dense && ascends,
            };
            (counts && numbers.len() == specimens.len()).then_some((site, Counter { first: values[0], is_dense }))
        };
        Self { columns, by_site: sites.into_iter().filter_map(counter).collect() }
    }

    /// The cells of `record` if it stands for `stretch` records, of which this is the one at `fraction` of the way.
    /// Dense counters have counted on by then, and with `all_count` the others have too.
    pub fn later<'a>(&self, record: &'a [u8], stretch: f64, fraction: f64, all_count: bool) -> Vec<Cow<'a, [u8]>> {
        let cells = Vec::from_iter(unpack(record));
        let mut later: Vec<_> = cells.iter().copied().map(Cow::Borrowed).collect();
        if stretch == 1.0 || self.by_site.is_empty() {
            return later;
        }
        // From the end, so that a longer number does not move those that are still to come.
        for Number { site, cell, digits, value, .. } in numbers(&cells, self.columns).into_iter().rev() {
            if let Some(counter) = self.by_site.get(&site).filter(|counter| counter.is_dense || all_count) {
                let steps = (value - counter.first) as f64 + fraction;
                let value = counter.first.saturating_add((steps * stretch) as u64);
                later[cell].to_mut().splice(digits, value.to_string().into_bytes());
            }
        }
        later
    }
}

/// The first number of each value among `cells`, and of each member of one that is JSON. No two have one site.
fn numbers(cells: &[&[u8]], columns: usize) -> Vec<Number> {
    let named = (0..columns).map(|cell| (cell, cell as u64));
    let of_all = (columns + 1..cells.len()).step_by(2).map(|cell| (cell, xxh3_64(cells[cell - 1])));
    let (mut numbers, mut repeats) = (Vec::new(), HashMap::<u64, u64>::new());
    for (cell, column) in named.chain(of_all) {
        let mut offset = 0;
        for piece in cells[cell].split(|&byte| byte == b',') {
            let after_name = piece.windows(2).rposition(|pair| pair == b"\":").map(|at| at + 2);
            if let Some(from) = after_name.or((offset == 0).then_some(0))
                && let Some(start) = piece[from..].iter().position(u8::is_ascii_digit).map(|at| from + at)
                && let end = start + piece[start..].iter().take_while(|byte| byte.is_ascii_digit()).count()
                && let Some(value) = integer::canonical(&piece[start..end])
            {
                let lead = xxh3_64_with_seed(&piece[..start], column);
                let repeat = *repeats.entry(lead).and_modify(|count| *count += 1).or_default();
                let is_whole = match after_name {
                    Some(_) => piece[from..start].iter().chain(&piece[end..]).all(|byte| b" \"}]".contains(byte)),
                    None => end - start == cells[cell].len(),
                };
                let (site, digits) = (lead.wrapping_add(repeat), offset + start..offset + end);
                numbers.push(Number { site, cell, digits, value: value as u64, is_whole });
            }
            offset += piece.len() + 1;
        }
    }
    numbers
}
