//! Which of a file's columns a job reads.

use super::form::Form;
use super::nest::{Holds, Nest};
use crate::base::error::{Error, Result};
use crate::data::batch::{CellType, ColumnRef, WARNING};
use crate::data::names::is_among;
use crate::input::options::{MAX_COLUMNS, Options};
use crate::input::presence::Mention;
use crate::input::text::Validity;
use crate::input::{names, notes::Notes};

/// A stored column, as its format describes it.
#[derive(Clone)]
pub struct Stored {
    /// Its dotted name.
    pub path: String,
    /// The error names what it holds.
    pub form: Result<Form, &'static str>,
    /// Whether its values are strings of bytes.
    pub is_bytes: bool,
    pub is_float: bool,
    /// The definition level of an entry that has a value.
    pub present: i16,
}

/// A stored column that is read.
pub struct Leaf {
    /// Among the file's stored columns.
    pub index: usize,
    pub name: String,
    pub form: Form,
    pub validity: Validity,
    /// The definition level of an entry that has a value.
    pub present: i16,
    /// Whether it holds numbers or booleans.
    is_unquoted: bool,
}

impl Leaf {
    /// Whether the `text` of one of its values is JSON as it stands. `NaN` and `inf` are not.
    #[inline]
    pub fn is_json(&self, text: &[u8]) -> bool {
        self.is_unquoted && !matches!(text.last(), Some(b'N' | b'f'))
    }
}

/// What gives one cell of each row: a stored column, or several that are put together as JSON.
pub struct ReadColumn {
    pub name: String,
    pub nest: Nest,
    pub leaves: Vec<Leaf>,
    /// Whether `{*}` stands for it.
    pub in_all: bool,
}

impl ReadColumn {
    /// Its stored column, unless it is nested.
    pub fn scalar(&self) -> Option<&Leaf> {
        matches!(self.nest.holds, Holds::Leaf(_)).then(|| &self.leaves[0])
    }

    pub fn cell_type(&self, cell: Option<&[u8]>) -> CellType {
        match (cell, &self.nest.holds) {
            (None, _) => CellType::Null,
            (Some(text), Holds::Leaf(_)) if !self.leaves[0].is_json(text) => CellType::Text,
            (_, Holds::List { is_map: false, .. }) => CellType::Array,
            _ => CellType::Json,
        }
    }
}

/// What a layout can name, by dotted paths. What lies inside a list or a map has no name.
#[derive(Default)]
struct Paths<'a> {
    /// First the columns, which are what numbers count and `{*}` stands for, and then the structs that hold them.
    names: Vec<String>,
    nests: Vec<&'a Nest>,
    /// For each column, the structs that it lies in.
    within: Vec<Vec<String>>,
}

impl<'a> Paths<'a> {
    fn of(roots: &'a [Nest]) -> Self {
        let (mut paths, mut structs) = (Self::default(), Vec::new());
        paths.add(roots, &[], &mut structs);
        // A column whose own name has dots comes before a struct.
        structs.retain(|(name, _)| !paths.names.contains(name));
        for (name, nest) in structs {
            paths.names.push(name);
            paths.nests.push(nest);
        }
        paths
    }

    fn add(&mut self, fields: &'a [Nest], within: &[String], structs: &mut Vec<(String, &'a Nest)>) {
        for field in fields {
            let name = within.last().map_or_else(|| field.name.clone(), |outer| format!("{outer}.{}", field.name));
            if let Holds::Struct(inner) = &field.holds {
                self.add(inner, &[within, std::slice::from_ref(&name)].concat(), structs);
                structs.push((name, field));
            } else {
                self.names.push(name);
                self.nests.push(field);
                self.within.push(within.to_vec());
            }
        }
    }

    fn columns(&self) -> &[String] {
        &self.names[..self.within.len()]
    }

    /// The place of a wanted column; `None` for `{*|json}`, and for an optional one that the file lacks.
    fn place(&self, file: &str, folders: &[String], column: &ColumnRef, is_optional: bool) -> Result<Option<usize>> {
        let count = self.within.len();
        match column {
            ColumnRef::Name(name) if names::has(&self.names, name) => {
                names::find(file, &self.names, folders, name).map(Some)
            }
            ColumnRef::Number(number) if *number <= count => Ok(Some(number - 1)),
            ColumnRef::Rest(_) => Err(column.needs_lines(file)),
            ColumnRef::Name(name) if !is_optional => Err(names::missing(file, self.columns(), folders, name)),
            ColumnRef::Number(number) if !is_optional => {
                Err(Error::job(format!("{file} has no column {number}; it has {count}")))
            }
            _ => Ok(None),
        }
    }

    /// Tells `presence` the names that the file has. `except` can take only top-level fields out of `{*|json}`, and a
    /// struct out of `{*}` only if it need not be read for another.
    fn declare(&self, file: &str, roots: &[Nest], Options { presence, wanted, folders, .. }: &Options) {
        presence.saw_columns(file, self.columns(), folders);
        roots.iter().for_each(|root| presence.saw_name(root.name.as_bytes(), |it| it == Mention::ExceptRecord));
        for (place, name) in self.names.iter().map(String::as_bytes).enumerate() {
            presence.saw_name(name, |mention| match mention {
                Mention::Optional(_) => true,
                Mention::ExceptPairs => place < self.within.len() || wanted.leaves_out(name),
                Mention::ExceptRecord => false,
            });
        }
    }
}

/// pandas gives such a name to an index that has none.
fn is_row_index(name: &str) -> bool {
    name.starts_with("__index_level_")
}

/// Whether a layout can use `name` for one of `roots`, or for something within them.
pub fn has_column(roots: &[Nest], name: &str) -> bool {
    names::has(&Paths::of(roots).names, name)
}

/// The columns to read, and for each wanted column its place among them, if the file has it. `describe` takes
/// the index of a leaf of `roots`.
pub fn select(
    file: &str,
    roots: &[Nest],
    describe: impl Fn(usize) -> Stored,
    options: &Options,
    notes: &mut Notes,
) -> Result<(Vec<ReadColumn>, Vec<Option<usize>>)> {
    let wanted = &options.wanted;
    if roots.iter().map(|root| root.width).sum::<usize>() > MAX_COLUMNS {
        return Err(Error::data(format!("{file} has more than {MAX_COLUMNS} columns, which is the limit")));
    }
    let paths = Paths::of(roots);
    paths.declare(file, roots, options);
    let place = |column| paths.place(file, &options.folders, column, wanted.optional.contains(column));
    let places = wanted.columns.iter().map(place).collect::<Result<Vec<_>>>()?;
    if wanted.reads_all() {
        names::check_distinct(file, paths.columns())?;
        if let Some(index) = paths.columns().iter().find(|name| is_row_index(name)) {
            notes.add(format!("Left pandas' row index, {}, out of {{*}}.", index.escape_debug()));
        }
    }
    let in_all = |place: usize| {
        let (name, is_left_out) = (&paths.names[place], |name: &String| wanted.leaves_out(name.as_bytes()));
        let is_kept = |within: &Vec<String>| !within.iter().chain([name]).any(is_left_out);
        wanted.all && !is_row_index(name) && paths.within.get(place).is_some_and(is_kept)
    };
    let column = |name: &str, nest: Nest, in_all| {
        let refusal = |name: &str, kind| {
            Error::data(format!("{file}: column {name:?} holds {kind}, which have no obvious form as bytes"))
                .with_hint("leave the column out of the layout, as with {*|except:NAME}, or export it as a string")
        };
        let leaf = |index| {
            let Stored { path, form, is_bytes, present, .. } = describe(index);
            let name = if matches!(nest.holds, Holds::Leaf(_)) { name.to_owned() } else { path };
            let form = form.map_err(|kind| refusal(&name, kind))?;
            let validity = if form == Form::Text && !options.binary { Validity::Utf8 } else { Validity::Any };
            let is_unquoted =
                matches!(form, Form::Unsigned { .. } | Form::Decimal { .. }) || form == Form::Plain && !is_bytes;
            Ok(Leaf { index, name, form, validity, present, is_unquoted })
        };
        let indices = nest.leaves().map_err(|name| refusal(name, "variants or other compound values"))?;
        let leaves = indices.into_iter().map(leaf).collect::<Result<_>>()?;
        Ok(ReadColumn { name: name.to_owned(), nest, leaves, in_all })
    };

    let read: Vec<_> = (0..paths.names.len()).filter(|&at| in_all(at) || places.contains(&Some(at))).collect();
    let columns = read.iter().map(|&at| column(&paths.names[at], paths.nests[at].clone(), in_all(at)));
    let mut columns = columns.collect::<Result<Vec<_>>>()?;
    let mut places: Vec<_> =
        places.into_iter().map(|place| place.map(|at| read.partition_point(|&it| it < at))).collect();
    for (column, place) in wanted.columns.iter().zip(&places).filter(|(column, _)| wanted.in_keys.contains(column)) {
        if place.is_some_and(|at| matches!(&columns[at].leaves[..], [leaf] if describe(leaf.index).is_float)) {
            let column = column.to_string();
            notes.add(format!(
                "{WARNING}A key is made from column {0}, which holds floats, so 1 is written as 1.0 and NaN as NaN. \
                 If they are whole numbers, add the filter integer, as in {{{0}|integer}}.",
                column.escape_debug()
            ));
        }
    }
    for (place, except) in wanted.records() {
        let kept = roots.iter().filter(|root| !is_row_index(&root.name) && !is_among(root.name.as_bytes(), except));
        places[place] = Some(columns.len());
        columns.push(column("*", Nest::record(kept.cloned().collect()), false)?);
    }
    Ok((columns, places))
}
