//! From files to chunks of whole records, and from chunks to columns.
//!
//! `files` lists the inputs, from `folders` on a disk and `objects` on S3, by the rules in `choice`. `stream` opens
//! one, `unwrap` takes off compression and text encoding, and `bytes` hands out what is left in stretches. `table`,
//! `json`, `parquet` and `arrow` each read one family of formats, the last two through `columnar`; `dump_rows` reads
//! dumps, and `partition` adds the columns that folders name. `object` writes a record as JSON, and `presence` checks
//! the names that only the whole input can vouch for.

#[cfg(feature = "arrow")]
mod arrow;
mod bytes;
mod choice;
#[cfg(feature = "parquet")]
mod columnar;
pub mod dump_rows;
mod dumps;
mod files;
mod folders;
mod json;
mod lines;
mod names;
mod notes;
mod object;
mod objects;
mod options;
#[cfg(feature = "parquet")]
mod parquet;
mod partition;
mod presence;
mod stream;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod unwrap;

use crate::base::error::Result;
use crate::data::batch::{Chunk, Chunks, ColumnRef, Source, Wanted};
use bytes::Spares;
use dump_rows::DumpRows;
pub use dumps::OpenDumps;
use notes::Notes;
pub use object::JsonObject;
pub use options::Options;
use partition::Partitions;
use presence::Presence;
use std::sync::Arc;
use unwrap::Contents;

/// The records of these files and folders.
pub fn open(paths: &[std::path::PathBuf], options: Options) -> Result<Box<dyn Source>> {
    let options = Options { presence: Arc::new(Presence::new(&options.wanted)), ..options };
    let of_dumps = dump_rows::suit(&options.wanted).then(|| dumps::in_place_of_folders(paths, &options.transfer));
    Ok(Box::new(Inputs {
        list: files::List::new(of_dumps.transpose()?.as_deref().unwrap_or(paths), &options.transfer)?,
        options,
        #[cfg(feature = "parquet")]
        budget: Default::default(),
        current: None,
        spares: Spares::default(),
        tables: table::Tables::default(),
        dump_rows: DumpRows::default(),
        notes: Notes::default(),
    }))
}

struct Inputs {
    options: Options,
    list: files::List,
    #[cfg(feature = "parquet")]
    budget: columnar::limits::Budget,
    current: Option<Chunks>,
    spares: Spares,
    tables: table::Tables,
    dump_rows: DumpRows,
    notes: Notes,
}

impl Inputs {
    /// `None` for a file without records.
    fn open_file(&mut self, input: &files::Input) -> Result<Option<Chunks>> {
        let Self { options, notes, .. } = self;
        let (partitions, chunks);
        match unwrap::open(input, options, &self.spares, notes)? {
            #[cfg(feature = "parquet")]
            Contents::Parquet(file) => {
                options.refuse_table_options(&format!("{}, which is Parquet", input.name))?;
                let file = parquet::File::open(file, input, options)?;
                partitions = Partitions::new(input, &options.wanted, |name| file.has_column(name));
                chunks = file.chunks(partitions.for_file(options), self.budget.clone(), notes)?;
            }
            #[cfg(feature = "arrow")]
            Contents::Arrow(bytes) => {
                options.refuse_table_options(&format!("{}, which is Arrow", input.name))?;
                let stream = arrow::Stream::open(bytes, self.budget.clone(), options)?;
                partitions = Partitions::new(input, &options.wanted, |name| stream.has_column(name));
                chunks = stream.chunks(partitions.for_file(options), notes)?;
            }
            Contents::Dump(unwrapped) => {
                options.refuse_options_for_records(&input.name)?;
                let reader =
                    dumps::reader(input, unwrapped, options.map, options.chunk_size, &options.transfer.temp_dir)?;
                partitions = Partitions::new(input, &options.wanted, |name| names::has(&dump_rows::NAMES, name));
                let Options { wanted, presence, dumps, record_limit, .. } = &partitions.for_file(options);
                chunks = self.dump_rows.chunks(reader, (wanted, presence), dumps, *record_limit)?;
            }
            Contents::Text(mut bytes, validity) => {
                let skipped = lines::skip(&mut bytes, options)?;
                let head = lines::Head::of(&mut bytes, skipped, options)?;
                text::check_head(&input.name, head.bytes, options)?;
                if let Some(framing) = json::framing(&input.name, &head, options)? {
                    options.refuse_table_options(&format!("{}, which is JSON", input.name))?;
                    partitions = Partitions::new(input, &options.wanted, |name| json::has_field(&head, name));
                    chunks = json::open(bytes, framing, validity, &partitions.for_file(options), notes)?;
                } else {
                    // A table has a column if it can be opened for that column alone.
                    partitions = Partitions::new(input, &options.wanted, |name| {
                        let wanted = Wanted { columns: vec![ColumnRef::Name(name.into())], ..Wanted::default() };
                        let options = Options { presence: Arc::new(Presence::new(&wanted)), wanted, ..options.clone() };
                        table::Tables::default()
                            .open(input, &head, validity, &options, &mut Notes::default())
                            .is_ok_and(|opened| opened.is_some())
                    });
                    let options = partitions.for_file(options);
                    let opened = self.tables.open(input, &head, validity, &options, notes)?;
                    let Some((parser, start)) = opened else { return Ok(None) };
                    chunks = lines::chunks(bytes, parser, start, &options);
                }
            }
        }
        partitions.add_to(chunks, input, options, notes).map(Some)
    }
}

impl Source for Inputs {
    fn next_chunk(&mut self) -> Result<Option<Box<dyn Chunk>>> {
        loop {
            if let Some(chunk) = self.current.as_mut().and_then(Iterator::next) {
                return chunk.map(|chunk| Some(self.options.presence.watch(chunk)));
            }
            self.current = None;
            let Some(mut input) = self.list.next_input()? else { return Ok(None) };
            if let (None, Some(name)) = (&input.path, &self.options.stdin_name) {
                input.name = Arc::clone(name);
            }
            self.current = self.open_file(&input)?;
            if self.list.is_done() {
                self.options.presence.check_opened()?;
                self.options.dumps.check_used()?;
            }
        }
    }

    fn input_bytes(&self) -> Option<u64> {
        self.list.size
    }

    fn finish(&mut self) -> Result<Vec<String>> {
        self.list.check_unchanged()?;
        let (unread, of_dumps) = (self.options.presence.check_read()?, self.dump_rows.finish()?);
        Ok([self.notes.0.clone(), self.tables.passed_over.sentences(), of_dumps, unread].concat())
    }
}
