//! A dump as rows, one for each entry of each key.
//!
//! `row` says what the rows of a key are, and `omissions` what is in none; `export` uses both too. For layouts,
//! `chunk` turns keys into columns, and `tally` judges what was read.

mod chunk;
mod omissions;
mod options;
mod row;
mod tally;

pub use omissions::Omissions;
pub use options::DumpOptions;
pub use row::{NAMES, Row, each_row, is_infinite};

use super::names;
use super::presence::Presence;
use crate::base::error::{Error, Result};
use crate::data::batch::{Chunk, Chunks, ColumnRef, Wanted};
use crate::data::names::is_among;
use crate::dump::Reader;
use chunk::{DumpChunk, Pick, Shared};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// Whether a job that reads these columns may be meant for a dump: it names some, and a dump has them all.
pub fn suit(wanted: &Wanted) -> bool {
    let has = |column: &ColumnRef| match column {
        ColumnRef::Name(name) => names::has(&NAMES, name),
        _ => column.number().is_none(),
    };
    !wanted.columns.is_empty() && wanted.columns.iter().all(has)
}

/// The dumps among one source's inputs.
#[derive(Default)]
pub struct DumpRows(Option<Arc<Shared>>);

impl DumpRows {
    pub fn chunks(
        &mut self,
        mut reader: Reader,
        (wanted, presence): (&Wanted, &Presence),
        options: &DumpOptions,
        record_limit: usize,
    ) -> Result<Chunks> {
        options.has_dump.store(true, Relaxed);
        NAMES.iter().for_each(|name| presence.saw_name(name.as_bytes(), |_| true));
        presence.saw_columns(&reader.name, &NAMES, &[]);
        let shared = match &self.0 {
            Some(shared) => Arc::clone(shared),
            None => Arc::clone(self.0.insert(Arc::new(share(&reader.name, wanted, options, record_limit)?))),
        };
        Ok(Box::new(std::iter::from_fn(move || {
            let Some(batch) = reader.next_batch().transpose() else {
                let omissions = &mut shared.tally.lock().unwrap().omissions;
                omissions.note_libraries(&reader.libraries);
                omissions.has_module_data |= !reader.module_data.is_empty();
                return None;
            };
            Some(batch.map(|batch| Box::new(DumpChunk { batch, shared: Arc::clone(&shared) }) as Box<dyn Chunk>))
        })))
    }

    /// For when every chunk has been read: the sentences for the summary.
    pub fn finish(&self) -> Result<Vec<String>> {
        let Some(Shared { tally, options, is_read, .. }) = self.0.as_deref() else { return Ok(Vec::new()) };
        tally.lock().unwrap().conclude(options, |column| is_read[column as usize])
    }
}

fn share(dump: &str, wanted: &Wanted, options: &DumpOptions, record_limit: usize) -> Result<Shared> {
    let mut is_read = [false; NAMES.len()];
    let mut read = |is_left_out: &dyn Fn(&[u8]) -> bool| {
        let columns = (0..NAMES.len()).filter(|&column| !is_left_out(NAMES[column].as_bytes()));
        Vec::from_iter(columns.inspect(|&column| is_read[column] = true))
    };
    let pairs = wanted.all.then(|| read(&|name| wanted.leaves_out(name)));
    let pick = |column: &ColumnRef| match column {
        ColumnRef::Record { except } => Ok(Pick::Object(read(&|name| is_among(name, except)))),
        ColumnRef::Name(name) if names::has(&NAMES, name) => {
            Ok(Pick::Cell(read(&|known| names::likeness(known, name).is_none())[0]))
        }
        ColumnRef::Name(_) if wanted.optional.contains(column) => Ok(Pick::Absent),
        _ => Err(Error::job(format!("{dump} is a dump, which has no column {column}"))
            .with_hint(format!("its rows have {}, as in -l 'SET {{key}} {{value}}'", NAMES.join(", ")))
            .and_hint("to take its keys as they are, leave the layout out")),
    };
    let picks = wanted.columns.iter().map(pick).collect::<Result<_>>()?;
    Ok(Shared { options: options.clone(), picks, pairs, is_read, record_limit, tally: Default::default() })
}
