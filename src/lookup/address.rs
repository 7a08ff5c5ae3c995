//! The part of a job that says where a record is: keys, fields and the shard, without the values.

use crate::base::error::{Error, Result, excerpt};
use crate::data::batch::ColumnRef;
use crate::data::held::HeldBatch;
use crate::data::value::ValueType;
use crate::job::{InputFormat, Job};
use crate::layout::{Evaluator, Filter, Item, Layout, PackedEntries, Part, Program, Template};

/// How one layout's data is read back.
pub(super) struct Read {
    pub layout: Layout,
    pub command: &'static str,
    /// The key, then the fields, members or offset to ask for. A list's column stands for one element.
    pub arguments: Vec<Template>,
    /// For each of those fields, which of the layout's items it is from.
    pub items: Vec<usize>,
    /// What else the job makes of the arguments' columns, and so may refuse a record for.
    pub checks: Vec<Template>,
    /// If the reply is a bucket that must be searched.
    pub entries: Option<PackedEntries>,
    /// What follows them in the command.
    pub rest: &'static [&'static str],
    /// The columns of the arguments that are split, each with what no element of it can hold.
    pub separators: Vec<(ColumnRef, Vec<u8>)>,
}

impl Read {
    /// One for the entries that every record has, and one for each whose field is optional.
    fn of(layout: &Layout) -> Vec<Self> {
        let field = |(index, item): (usize, &Item)| match item {
            Item::Entry { field, .. } | Item::Place { member: field, .. } => Some((index, field.clone())),
            Item::AllColumns { .. } => None,
        };
        let fields: Vec<_> = match layout.value_type() {
            ValueType::String | ValueType::List | ValueType::HyperLogLog | ValueType::Stream => Vec::new(),
            _ => layout.items.iter().enumerate().map(field).collect::<Option<_>>().unwrap_or_default(),
        };
        let (optional, usual): (Vec<_>, Vec<_>) =
            fields.into_iter().partition(|(_, field)| field.0.iter().any(is_optional));
        let usual = (optional.is_empty() || !usual.is_empty()).then_some(usual);
        let groups = usual.into_iter().chain(optional.into_iter().map(|field| vec![field]));
        groups.map(|fields| Self::of_fields(layout, &fields)).collect()
    }

    fn of_fields(layout: &Layout, fields: &[(usize, Template)]) -> Self {
        let (command, rest): (_, &[&str]) = match (layout.value_type(), fields.len()) {
            _ if layout.only_expires() => ("TTL", &[]),
            _ if matches!(layout.items[0], Item::Place { .. }) => ("GEOPOS", &[]),
            (ValueType::String, _) => ("GET", &[]),
            (ValueType::Hash, 0) => ("HGETALL", &[]),
            (ValueType::Hash, 1) => ("HGET", &[]),
            (ValueType::Hash, _) => ("HMGET", &[]),
            (ValueType::Set, 1) => ("SISMEMBER", &[]),
            (ValueType::Set, _) => ("SMISMEMBER", &[]),
            (ValueType::Zset, 1) => ("ZSCORE", &[]),
            (ValueType::Zset, _) => ("ZMSCORE", &[]),
            (ValueType::List, _) => ("LRANGE", &["0", "-1"]),
            (ValueType::Bitmap, _) => ("GETBIT", &[]),
            (ValueType::HyperLogLog, _) => ("PFCOUNT", &[]),
            (ValueType::Stream, _) => ("XRANGE", &["-", "+"]),
        };
        let arguments: Vec<_> =
            [&layout.key].into_iter().chain(fields.iter().map(|(_, field)| field)).cloned().collect();
        let separator = |part: &Part| match (part, part.filters().iter().find(|filter| filter.expands())) {
            (Part::Column { column, .. }, Some(Filter::Split(separator))) => Some((column.clone(), separator.clone())),
            _ => None,
        };
        let separators = arguments.iter().flat_map(|template| &template.0).filter_map(separator).collect();
        let (items, entries) = (fields.iter().map(|(index, _)| *index).collect(), layout.packed_entries());
        let entries = entries.filter(|_| !layout.has_list());
        Self { layout: layout.clone(), command, arguments, items, checks: Vec::new(), entries, rest, separators }
    }

    /// Takes those of the `demands` that are on a cell which it needs, unless it meets them anyway.
    fn add_checks(&mut self, demands: &[Part]) {
        for demand in demands {
            let Part::Column { column: wanted, filters: steps } = demand else { continue };
            let own = self.arguments.iter().chain(&self.checks).flat_map(|template| &template.0);
            let mut own =
                own.filter(|part| matches!(part, Part::Column { column, .. } if column == wanted) && is_firm(part));
            if own.clone().next().is_some() && !own.any(|part| part.filters().starts_with(steps)) {
                self.checks.push(Template(vec![demand.clone()]));
            }
        }
    }

    /// The bytes of its arguments; `None` if the record lacks an optional cell that they need.
    fn locate(&self, columns: &[ColumnRef], record: &[Vec<u8>]) -> Result<Option<Vec<Vec<u8>>>> {
        for (split, separator) in &self.separators {
            let mut values = columns.iter().zip(record).filter(|(column, _)| *column == split);
            if let Some((_, list)) = values.find(|(_, value)| value.windows(separator.len()).any(|it| it == separator))
            {
                let cause = format!("{} is a list, which the layout splits at {}", excerpt(list), excerpt(separator));
                return Err(Error::data(cause).with_hint("look up one element at a time"));
            }
        }
        let mut program = Program::default();
        let optional = self.arguments.iter().flat_map(|template| &template.0).filter(|part| is_optional(part));
        let cells: Vec<_> = optional.map(|part| program.add_probe(&Template(vec![cell_of(part)]))).collect();
        let mut nodes = vec![program.add_key(&self.arguments[0])];
        program.limit_key(nodes[0]);
        nodes.extend(self.arguments[1..].iter().map(|field| program.add_field(self.layout.command, field)));
        self.checks.iter().for_each(|check| _ = program.add_value(check));

        let (held, mut evaluator) = (HeldBatch::new(program.wanted(), columns, [record]), Evaluator::new(&program));
        let evaluated = evaluator.run(held.batch());
        if cells.iter().any(|&cell| evaluated.column(cell).get(0).is_empty()) {
            return Ok(None);
        }
        evaluated.faults.first().map_or(Ok(()), |fault| Err(refused(&fault.cause)))?;
        Ok(Some(nodes.iter().map(|&node| evaluated.column(node).get(0).to_vec()).collect()))
    }
}

/// What `template` makes of a record that has one value for each of `columns`.
pub(super) fn value_of(template: &Template, columns: &[ColumnRef], record: &[Vec<u8>]) -> Result<Vec<u8>> {
    let mut program = Program::default();
    let node = program.add_key(template);
    let (held, mut evaluator) = (HeldBatch::new(program.wanted(), columns, [record]), Evaluator::new(&program));
    let evaluated = evaluator.run(held.batch());
    evaluated.faults.first().map_or(Ok(evaluated.column(node).get(0).to_vec()), |fault| Err(refused(&fault.cause)))
}

/// Whether every record must have its cell, and the cell's bytes alone decide its value.
fn is_firm(part: &Part) -> bool {
    !part.filters().iter().any(|it| matches!(it, Filter::Optional | Filter::Json) || it.is_default() || it.expands())
}

/// The parts that every record goes through, each as far as its last filter that can refuse a value. Longest first.
fn demands(layouts: &[Layout]) -> Vec<Part> {
    use Filter::{Base64, Crc32, Frame, Hex, Lower, Md5, Sha1, Sha256, Trim, Upper};
    let may_refuse =
        |it: &Filter| !matches!(it, Lower | Upper | Trim | Hex | Base64 | Md5 | Sha1 | Sha256 | Crc32 | Frame);
    let is_certain = |templates: &&[&Template]| !templates.iter().flat_map(|it| &it.0).any(is_optional);
    let mut demands = Vec::new();
    for layout in layouts.iter().filter(|layout| !layout.has_list()) {
        for item in &layout.items {
            let templates = match item {
                Item::Entry { field, value } => vec![&layout.key, field, value],
                Item::Place { longitude, latitude, member } => vec![&layout.key, longitude, latitude, member],
                Item::AllColumns { .. } => vec![&layout.key],
            };
            let parts = Some(&templates[..]).filter(is_certain).into_iter().flatten().flat_map(|template| &template.0);
            for part in parts.filter(|part| is_firm(part)) {
                if let (Part::Column { column, filters }, Some(last)) =
                    (part, part.filters().iter().rposition(may_refuse))
                {
                    demands.push(Part::Column { column: column.clone(), filters: filters[..=last].to_vec() });
                }
            }
        }
    }
    demands.sort_by_key(|part| std::cmp::Reverse(part.filters().len()));
    demands
}

fn refused(cause: &str) -> Error {
    Error::data(cause).with_hint("the layout refuses such a record, so no data that was built with it holds one")
}

fn is_optional(part: &Part) -> bool {
    part.filters().contains(&Filter::Optional) && !part.filters().iter().any(Filter::is_default)
}

/// A column's cell, which is what a leading `trim` leaves of it.
fn cell_of(part: &Part) -> Part {
    let Part::Column { column, filters } = part else { return part.clone() };
    let leading = filters.iter().take_while(|filter| matches!(filter, Filter::Optional | Filter::Trim));
    Part::Column { column: column.clone(), filters: leading.cloned().collect() }
}

/// Makes a list's part one that takes a single element. Of the filters that act on the whole cell, a change
/// of case stays, since it does the same to each element.
fn take_one_element(part: &mut Part) {
    if let Part::Column { filters, .. } = part
        && let Some(at) = filters.iter().position(Filter::expands)
    {
        let after = filters.split_off(at + 1);
        filters.retain(|filter| matches!(filter, Filter::Optional | Filter::Lower | Filter::Upper));
        filters.extend(after);
    }
}

/// Whether its value depends on the type of its cell, which a value to look up does not have.
pub(super) fn is_typed(part: &Part) -> bool {
    part.filters().iter().find(|filter| **filter != Filter::Optional && !filter.is_default()) == Some(&Filter::Json)
}

pub(super) struct Locator {
    pub layouts: Vec<Layout>,
    /// At least one for each layout.
    pub reads: Vec<Read>,
    pub shard_by: Option<Template>,
    /// Every column that the job uses, in order of first use.
    pub columns: Vec<ColumnRef>,
    /// Whether the job says that its input has only text cells.
    is_text: bool,
}

/// Where one record is.
pub(super) struct Located {
    /// For each read, the bytes of its arguments, unless the record lacks an optional cell that they need.
    pub arguments: Vec<Option<Vec<Vec<u8>>>>,
    pub shard_value: Option<u64>,
}

impl Locator {
    pub fn of(job: &Job) -> Result<Self> {
        if job.layouts.is_empty() {
            return Err(Error::job("there is no layout to look the record up in")
                .with_hint("give the layout that the data was built with, with -l or --job"));
        }
        let layouts = job.layouts.iter().map(|text| Layout::parse(text)).collect::<Result<Vec<_>>>()?;
        Self::new(job, layouts, job.shard_by.as_deref().map(Template::parse).transpose()?)
    }

    /// With these in place of the job's own.
    pub fn new(job: &Job, layouts: Vec<Layout>, shard_by: Option<Template>) -> Result<Self> {
        let columns = Program::new(&layouts, shard_by.as_ref()).wanted().columns.clone();
        let is_text = job.dialect.is_some() || matches!(job.input_format, Some(InputFormat::Text | InputFormat::Csv));
        let (mut reads, demands): (Vec<_>, _) = (layouts.iter().flat_map(Read::of).collect(), demands(&layouts));
        reads.iter_mut().for_each(|read| read.add_checks(&demands));
        let mut locator = Self { layouts, reads, shard_by, columns, is_text };
        locator.check_columns()?;
        let parts = locator.reads.iter_mut().flat_map(|read| &mut read.arguments).flat_map(|template| &mut template.0);
        parts.for_each(take_one_element);
        Ok(locator)
    }

    /// Fails unless one value can stand for each column.
    fn check_columns(&self) -> Result<()> {
        let one_by_one = "look up one layout at a time, with -l";
        for part in self.parts() {
            let Part::Column { column, .. } = part else { continue };
            let is_of_column = |other: &&Part| matches!(other, Part::Column { column: same, .. } if same == column);
            if matches!(column, ColumnRef::Record { .. }) {
                return Err(Error::job("a key or field is made of {*|json}, which a lookup cannot put together")
                    .with_hint("write a column such as {1} in its place, and give the record's JSON as the value"));
            } else if part.list().is_some() && self.parts().filter(is_of_column).any(|other| other.list().is_none()) {
                let name = column.to_string();
                let cause = format!("column {} is used both whole and by element", name.escape_debug());
                return Err(Error::job(cause + ", and one value cannot be both").with_hint(one_by_one));
            }
        }
        Ok(())
    }

    /// The templates whose columns a record must have to be found.
    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        self.reads.iter().flat_map(|read| &read.arguments).chain(&self.shard_by)
    }

    fn parts(&self) -> impl Iterator<Item = &Part> {
        self.templates().flat_map(|template| &template.0)
    }

    pub fn needs(&self, column: &ColumnRef) -> bool {
        uses(self.templates(), column)
    }

    /// Whether a value must be given for it. One with a default must too, lest a slip finds another key.
    pub fn requires(&self, wanted: &ColumnRef) -> bool {
        self.parts().any(|part| matches!(part, Part::Column { column, .. } if column == wanted) && !is_optional(part))
    }

    /// Fails if `json` would make different things of a value as text and as a typed cell.
    pub fn check_types(&self, record: &[Vec<u8>]) -> Result<()> {
        let is_open = |(wanted, value): &(&ColumnRef, &Vec<u8>)| {
            self.parts().any(|part| matches!(part, Part::Column { column, .. } if column == *wanted) && is_typed(part))
                && serde_json::from_slice::<serde_json::Value>(value).is_ok_and(|value| !value.is_string())
        };
        let Some((_, value)) = self.columns.iter().zip(record).filter(|_| !self.is_text).find(is_open) else {
            return Ok(());
        };
        Err(Error::job(format!("json puts {} in quotes if its cell is text, and not if it is typed", excerpt(value)))
            .with_hint("for a text cell, look it up with |skip:0|json; for a typed one, leave |json out"))
    }

    /// `record` has one value for each of [`columns`](Self::columns).
    pub fn locate(&self, record: &[Vec<u8>]) -> Result<Located> {
        let arguments = self.reads.iter().map(|read| read.locate(&self.columns, record)).collect::<Result<Vec<_>>>()?;
        if arguments.iter().all(Option::is_none) {
            return Err(Error::data("no layout writes anything for this record, as an optional cell is empty")
                .with_hint("give a value for the column that is marked with ?"));
        }
        let program = Program::new(&[], self.shard_by.as_ref());
        let (held, mut evaluator) =
            (HeldBatch::new(program.wanted(), &self.columns, [record]), Evaluator::new(&program));
        let evaluated = evaluator.run(held.batch());
        evaluated.faults.first().map_or(Ok(()), |fault| Err(refused(&fault.cause)))?;
        Ok(Located { arguments, shard_value: evaluated.shard_value(0) })
    }
}

pub(super) fn uses<'a>(templates: impl IntoIterator<Item = &'a Template>, wanted: &ColumnRef) -> bool {
    let mut parts = templates.into_iter().flat_map(|template| &template.0);
    parts.any(|part| matches!(part, Part::Column { column, .. } if column == wanted))
}
