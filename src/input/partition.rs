//! Partition folders as columns: every row below `country=de/` has `de` in the column `country`.
//!
//! The readers know nothing of this. They are asked for the other columns, and each of their batches
//! is copied with the folders' values added.

use super::bytes::append;
use super::files::Input;
use super::names::likeness;
use super::notes::Notes;
use super::object::JsonObject;
use super::options::Options;
use crate::base::error::{Error, Result};
use crate::data::batch::{Batch, CellType, Chunk, Chunks, ColumnRef, Each, Fault, Place, Rows, Span, Wanted};
use crate::data::names::is_among;
use crate::format::json;
use percent_encoding::percent_decode;
use std::path::Path;
use std::sync::Arc;

/// The value that Hive, Spark and Arrow put in a folder's name for a null.
const NULL: &[u8] = b"__HIVE_DEFAULT_PARTITION__";

struct Partition {
    name: String,
    /// `None` for a null.
    value: Option<Vec<u8>>,
}

/// Where a wanted column comes from.
enum Provider {
    /// Its place among the columns that the file is asked for.
    File(usize),
    /// Its place among the partitions.
    Folder(usize),
}

/// The columns that the folders above one file add to its rows.
pub struct Partitions {
    partitions: Vec<Partition>,
    /// One for each wanted column.
    sources: Vec<Provider>,
    /// What is left for the file to give.
    from_file: Wanted,
}

impl Partitions {
    /// A column of the file's own, which `file_has` tells, comes before a folder of the same name.
    pub fn new(input: &Input, wanted: &Wanted, mut file_has: impl FnMut(&str) -> bool) -> Self {
        let mut partitions: Vec<Partition> = Vec::new();
        for folder in input.path.as_deref().and_then(Path::parent).into_iter().flatten() {
            let mut parts = folder.as_encoded_bytes().splitn(2, |&byte| byte == b'=');
            if let (Some(name @ [_, ..]), Some(value)) = (parts.next(), parts.next()) {
                let name = percent_decode(name).decode_utf8_lossy().into_owned();
                partitions.retain(|outer| outer.name != name);
                partitions.push(Partition { name, value: (value != NULL).then(|| percent_decode(value).collect()) });
            }
        }
        let mut from_file = Wanted { columns: Vec::new(), ..wanted.clone() };
        let source = |column: &ColumnRef| {
            if let ColumnRef::Name(name) = column
                && let Some((Some(_), place)) =
                    partitions.iter().zip(0..).map(|(it, place)| (likeness(it.name.as_bytes(), name), place)).max()
                && !file_has(name)
            {
                return Provider::Folder(place);
            }
            from_file.columns.push(column.clone());
            Provider::File(from_file.columns.len() - 1)
        };
        let sources = wanted.columns.iter().map(source).collect();
        Self { partitions, sources, from_file }
    }

    /// The options with which to read the file itself.
    pub fn for_file(&self, options: &Options) -> Options {
        let folders = self.partitions.iter().map(|partition| partition.name.clone()).collect();
        Options { wanted: self.from_file.clone(), folders, ..options.clone() }
    }

    /// The file's `chunks`, with the columns added. Unless the input is binary, their values must be UTF-8.
    pub fn add_to(self, chunks: Chunks, input: &Input, options: &Options, notes: &mut Notes) -> Result<Chunks> {
        let is_wanted =
            |place| self.sources.iter().any(|source| matches!(source, Provider::Folder(at) if *at == place));
        let mut used = Vec::new();
        for (place, Partition { name, value }) in self.partitions.iter().enumerate() {
            options.presence.saw_name(name.as_bytes(), |_| true);
            if self.from_file.reads_all() || is_wanted(place) {
                if !options.binary && value.as_ref().is_some_and(|value| str::from_utf8(value).is_err()) {
                    return Err(Error::data(format!("{}: the folder's {name} is not valid UTF-8", input.name))
                        .with_hint("rename the folder, or store its bytes as they are with --encoding binary"));
                }
                used.push(name.escape_debug().to_string());
            }
        }
        if used.is_empty() {
            return Ok(chunks);
        }
        notes.add(format!("Columns from the names of folders: {}.", used.join(", ")));
        let partitions = Arc::new(self);
        Ok(Box::new(chunks.map(move |chunk| Ok(Box::new(Partitioned(chunk?, Arc::clone(&partitions))) as _))))
    }

    /// Fills `rows`, `data` and `names` with `batch` and the folders' columns.
    fn copy(&self, batch: Batch<'_>, rows: &mut Rows, data: &mut Vec<u8>, names: &mut Vec<u8>) {
        let pair = |it: &Partition| Some((append(names, it.name.as_bytes()), append(data, it.value.as_ref()?)));
        let added: Vec<Option<(Span, Span)>> = self.partitions.iter().map(pair).collect();
        rows.faults.clone_from(&batch.rows.faults);
        for ((source, column), types) in self.sources.iter().zip(&mut rows.columns).zip(&mut rows.types) {
            match *source {
                Provider::File(place) => {
                    let cells = batch.rows.columns[place].iter().map(|cell| cell.of(batch.data));
                    types.clone_from(&batch.rows.types[place]);
                    let ColumnRef::Record { except } = &self.from_file.columns[place] else {
                        column.extend(cells.map(|cell| append(data, cell)));
                        continue;
                    };
                    for (row, object) in cells.enumerate() {
                        let extended = self.extend_object(object, except, data);
                        column.push(
                            extended.map_err(|fault| rows.faults.push(Fault { row, ..fault })).unwrap_or_default(),
                        );
                    }
                }
                Provider::Folder(place) => {
                    column.resize(batch.rows.len(), added[place].unwrap_or_default().1);
                    if added[place].is_none() {
                        types.resize(batch.rows.len(), CellType::Null);
                    }
                }
            }
        }
        rows.sort_faults();
        rows.origins.clone_from(&batch.rows.origins);
        rows.explain = batch.rows.explain;

        self.copy_nulls(batch, rows, names);

        // The previous row's names in the batch and in the copy, and the pairs that it gained.
        let (mut original, mut copied, mut gained) = (Vec::new(), Vec::new(), Vec::new());
        for row in (0..batch.rows.len()).filter(|_| self.from_file.all) {
            let pairs = batch.rows.pairs_of(row);
            if row == 0 || !pairs.iter().map(|(name, _)| name).eq(&original) {
                original = pairs.iter().map(|(name, _)| *name).collect();
                copied = original.iter().map(|name| append(names, name.of(batch.names))).collect();
                let file_has = |name| original.iter().any(|own| likeness(own.of(batch.names), name).is_some());
                let lacking = self.partitions.iter().zip(&added).filter(|(it, _)| !file_has(&it.name));
                gained = lacking.filter_map(|(_, pair)| *pair).collect();
            }
            let values = pairs.iter().map(|(_, value)| append(data, value.of(batch.data)));
            rows.pairs.extend(copied.iter().copied().zip(values));
            rows.pairs.extend_from_slice(&gained);
            rows.end_pairs();
        }
    }

    /// Notes the nulls that `{*}` passes over: the file's, and those of the folders.
    fn copy_nulls(&self, batch: Batch<'_>, rows: &mut Rows, names: &mut Vec<u8>) {
        let copy = |&(row, name): &(u32, Span)| (row, append(names, name.of(batch.names)));
        rows.null_pairs.extend(batch.rows.null_pairs.iter().map(copy));
        for Partition { name, .. } in self.partitions.iter().filter(|it| self.from_file.all && it.value.is_none()) {
            let is_it = |own: &Span| likeness(own.of(batch.names), name).is_some();
            let in_file = batch.rows.pairs.iter().any(|(own, _)| is_it(own))
                || batch.rows.null_pairs.iter().any(|(_, own)| is_it(own));
            let name = append(names, name.as_bytes());
            rows.null_pairs.extend((0..batch.rows.len() as u32).filter(|_| !in_file).map(|row| (row, name)));
        }
    }

    /// Appends the `object` of `{*|json}`, with the folders' columns that it neither has nor leaves out.
    fn extend_object(&self, object: &[u8], except: &[String], data: &mut Vec<u8>) -> Result<Span, Fault> {
        let mut extended = JsonObject::extending(object, data);
        for Partition { name, value } in &self.partitions {
            let is_own = || json::members(object).any(|(own, _)| likeness(&json::contents(own), name).is_some());
            if !is_among(name.as_bytes(), except) && !is_own() {
                extended.text(name.as_bytes(), value.as_deref())?;
            }
        }
        Ok(extended.finish())
    }
}

struct Partitioned(Box<dyn Chunk>, Arc<Partitions>);

impl Chunk for Partitioned {
    fn place(&self) -> Place {
        self.0.place()
    }

    fn input_bytes(&self) -> u64 {
        self.0.input_bytes()
    }

    fn read(&mut self, scratch: &mut Rows, each: &mut Each<'_>) -> Result<u64> {
        let Self(chunk, partitions) = self;
        let (mut rows, mut data, mut names) = (Rows::default(), Vec::new(), Vec::new());
        chunk.read(scratch, &mut |batch| {
            rows.reset(partitions.sources.len());
            data.clear();
            names.clear();
            partitions.copy(batch, &mut rows, &mut data, &mut names);
            each(Batch { rows: &rows, data: &data, names: &names, raw: batch.raw })
        })
    }
}
