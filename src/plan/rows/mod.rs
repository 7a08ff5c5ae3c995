//! Smaller layouts for a hash that holds a whole row.
//!
//! The `row` is written with short field names, as one string of frames, or as a few parts that each fit a compact
//! hash. The last two ask for a value by id like any other layout, so the usual search puts them in buckets.

mod row;

use super::choices::{Choices, is_worth};
use super::price::{FEW_RECORDS, Lengths, Price};
use super::question::Question;
use super::search::Draft;
use super::survey::Ids;
use super::trial::Trial;
use crate::base::error::Result;
use crate::data::value::ValueType;
use crate::forecast::Servers;
use crate::forecast::records::unpack;
use crate::layout::{Item, Layout, Template};
use crate::report::{Report, Topic};
use row::{Row, has_all_columns, is_row};
use std::collections::BTreeMap;

const PACKED: &str = "reading, changing or indexing one column on the server; generated code decodes the row";
const NAMES: &str = "field names, which generated code restores";
const NEW_COLUMNS: &str = "columns that the input gains later, which are refused until you plan again";
const NEW_NULLS: &str = "nulls in columns that have none now, which are refused";
const REPEATS: &str = "ids may repeat and cells may have no value, and a hash merges such records where a packed row \
                       keeps only the last";

/// As [`Question::of_all`], and a row is also asked about if it has `{*}` or an expiry. What that question
/// stores means nothing: it is there to have the ids surveyed.
pub fn questions(layouts: &[Layout]) -> Vec<Result<Question, &'static str>> {
    let question = |(index, usual): (usize, Result<Question, _>)| {
        if usual.is_ok() || !is_row(&layouts[index]) {
            return usual;
        }
        let nothing = Item::Entry { field: Template::default(), value: Template::default() };
        let mut rivals = vec![Layout::plain(ValueType::String, layouts[index].key.clone(), vec![nothing])];
        let others = (0..).zip(layouts).filter(|(at, other)| *at != index && !other.only_expires());
        rivals.extend(others.map(|(_, other)| other.clone()));
        Question::of_all(&rivals).swap_remove(0)
    };
    Question::of_all(layouts).into_iter().enumerate().map(question).collect()
}

/// Notes that name the columns which keep a job's rows out of the compact encoding, from its `report`.
pub fn too_long(layouts: &[Layout], report: &Report) -> Vec<String> {
    let advice = report.advice.iter().filter(|advice| matches!(advice.topic, Topic::LongValues | Topic::PastThreshold));
    advice.filter(|_| layouts.iter().any(is_row)).map(|advice| format!("In your layout: {}", advice.message)).collect()
}

/// As [`Choices::find`] for one of those questions, with the layouts for rows among the choices.
pub fn choices(
    servers: &Servers<'_>,
    report: &Report,
    index: usize,
    question: &Question,
    found: &Ids,
) -> Result<Option<Choices>> {
    let layouts = &servers.setup.source().layouts;
    let (layout, usual) = (&layouts[index], || Choices::find(servers, report, index, question, found));
    if !is_row(layout) {
        return usual();
    }
    let records: Vec<_> = found.sample.iter().map(|(_, record)| unpack(record).collect()).collect();
    let columns = &servers.setup.source().program.wanted().columns;
    let trial = Trial { columns, records: &records, repeats: 1.0, shard_by: None };
    let ids = if layouts.len() == 1 { report.keys as f64 } else { found.sample.distinct().min(report.records as f64) };
    let keys = ids * report.priced_records() as f64 / (report.records + report.filtered) as f64;
    let search = RowSearch { servers, report, index, layout, found, trial, keys };

    let is_stand_in = question.layout != *layout;
    let given = || Some(Choices::new(index, search.same_keys(layout.clone(), "your layout", &[])?, Vec::new()));
    let Some(mut choices) = (if is_stand_in { given() } else { usual()? }) else { return Ok(None) };
    for item in &layout.items {
        if let Item::AllColumns { except } = item {
            choices.known_columns.extend(found.names.all().into_iter().chain(except.iter().cloned()));
        }
    }
    let reason = match Row::of(layout, &found.names) {
        Ok(row) if row.has_gaps && search.may_repeat(&row) => Some(REPEATS),
        Ok(row) => search.add_to(&mut choices, &row).map(|()| None)?,
        Err(reason) => Some(reason),
    };
    let note = reason.map(|reason| format!("The rows of {} are not packed, because {reason}.", layout.key));
    choices.note = choices.note.or(note.filter(|_| is_stand_in || reason == Some(REPEATS)));
    Ok(Some(choices))
}

struct RowSearch<'a> {
    servers: &'a Servers<'a>,
    report: &'a Report,
    index: usize,
    /// The user's.
    layout: &'a Layout,
    found: &'a Ids,
    trial: Trial<'a>,
    /// How many rows to plan for.
    keys: f64,
}

impl RowSearch<'_> {
    /// `false` if every record has an id of its own.
    fn may_repeat(&self, row: &Row) -> bool {
        match self.servers.setup.source().layouts.len() {
            1 => self.report.keys < self.report.records,
            _ => self.report.duplicates > 0 || !row.has_certain_field,
        }
    }

    fn add_to(&self, choices: &mut Choices, row: &Row) -> Result<()> {
        let layouts = &self.servers.setup.source().layouts;
        let may_expire = layouts.iter().any(|other| other.only_expires() && other.may_share_keys(self.layout));
        let short = row.with_short_names();
        if row.cells.len() > 1 && short != *self.layout {
            let losses = if has_all_columns(self.layout) { &[NAMES, NEW_NULLS][..] } else { &[NAMES] };
            choices.others.extend(self.same_keys(short, "hashes with short field names", losses));
        }
        // A SET would clear the expiry that an earlier record gave.
        if !(may_expire && self.may_repeat(row)) {
            choices.others.extend(self.same_keys(row.as_string(), "one packed string for each row", &[PACKED]));
        }
        if !may_expire {
            let limit = self.servers.config.limits.hash.value;
            let longest = self.longest_frames(row);
            let (whole, parts) = (Some(row.as_string()), row.in_parts(&longest, limit));
            let (mut buckets, mut conditional) = (Vec::new(), Vec::new());
            for packed in whole.into_iter().chain(parts) {
                let Ok(question) = Question::of_all(&[packed]).swap_remove(0) else { continue };
                let Some(found) = Choices::find(self.servers, self.report, self.index, &question, self.found)? else {
                    continue;
                };
                buckets.extend(found.others.into_iter().find(|draft| !draft.keeps_keys));
                conditional.extend(found.conditional);
                choices.note = choices.note.take().or(found.note);
            }
            let best = buckets.into_iter().min_by_key(|draft| draft.price.bytes()).map(|draft| self.in_buckets(draft));
            let to_beat = choices.others.iter().map(|draft| draft.price.bytes()).min().unwrap_or(u64::MAX);
            let best = best.filter(|draft| is_worth(draft.price.bytes(), to_beat));
            let too_long = row.cells.iter().zip(longest).filter(|(_, length)| *length > limit);
            let too_long: Vec<_> = too_long.map(|(cell, _)| format!("{:?}", cell.column().to_string())).collect();
            if best.is_some() && !too_long.is_empty() {
                choices.note.get_or_insert(format!(
                    "Values of {} are past hash-max-listpack-value {limit}, so each bucket of packed rows with such \
                     a value is a hash table. The figures count that.",
                    too_long.join(" and ")
                ));
            }
            choices.others.extend(best);
            if let Some(mut offer) = conditional.into_iter().min_by_key(|offer| offer.draft.price.bytes()) {
                offer.draft = self.in_buckets(offer.draft);
                choices.conditional.push(offer);
            }
        }
        choices.others.sort_by_key(|draft| draft.price.bytes());
        let smallest = choices.others.first().unwrap_or(&choices.given).price.bytes();
        choices.conditional.retain(|offer| is_worth(offer.draft.price.bytes(), smallest));
        Ok(())
    }

    /// A layout with one key for each row, which gives up these `losses`.
    fn same_keys(&self, layout: Layout, idea: &str, losses: &[&str]) -> Option<Draft> {
        let (fields, limits) = (layout.items.len() as u64, &self.servers.config.limits);
        let lengths = Lengths::of(&layout, &self.trial, 8 * FEW_RECORDS, limits)?;
        let price = Price::of(self.servers, &lengths, &BTreeMap::from([(1, self.keys)]), fields);
        let gives_up = if losses.is_empty() { Vec::new() } else { self.gives_up(losses) };
        Some(Draft { idea: idea.into(), gives_up, keeps_keys: true, ..Draft::new(layout, price, lengths, fields) })
    }

    /// Describes a draft that the usual search made of a packed row.
    fn in_buckets(&self, mut draft: Draft) -> Draft {
        draft.gives_up.retain(|loss| !loss.contains("HGETALL"));
        let gives_up = [self.gives_up(&[PACKED]), draft.gives_up].concat();
        Draft { idea: format!("packed rows in {}", draft.idea), gives_up, ..draft }
    }

    fn gives_up(&self, losses: &[&str]) -> Vec<String> {
        losses.iter().copied().chain(has_all_columns(self.layout).then_some(NEW_COLUMNS)).map(String::from).collect()
    }

    /// For each cell, in the sample.
    fn longest_frames(&self, row: &Row) -> Vec<u64> {
        let item = |cell: &row::Cell| Item::Entry { field: Template::default(), value: Template(vec![cell.frame()]) };
        let frames = Layout::plain(ValueType::List, self.layout.key.clone(), row.cells.iter().map(item).collect());
        let mut longest = vec![0; row.cells.len()];
        let mut cells = (0..longest.len()).cycle();
        self.trial.run(&frames, usize::MAX, |_, _, _, entry| {
            let at = cells.next().expect("a row has a cell");
            longest[at] = longest[at].max(entry.value.len() as u64);
        });
        longest
    }
}
