//! Arrow IPC streams: record batches are cut out in order, and their wanted columns are decoded in parallel.
//!
//! `messages` cuts the stream, `schema` says what its columns hold, and `column` reads one. The rest is shared with
//! Parquet, in `columnar`.

mod column;
mod messages;
mod schema;

use super::bytes::Bytes;
use super::columnar::batches::{MIN_VALUE_BYTES, Selection, Stretch};
use super::columnar::limits::{Budget, Subject};
use super::columnar::select;
use super::notes::Notes;
use super::options::Options;
use crate::base::error::{Error, Result};
use crate::data::batch::{Chunk, Chunks, Each, Place, Rows};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::Buffer;
use arrow_ipc::{convert, reader, root_as_message};
use arrow_schema::ArrowError;
use messages::{Message, Messages};
use schema::Columns;
use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

type Dictionaries = HashMap<i64, ArrayRef>;

/// A stream whose schema has been read.
pub struct Stream {
    subject: Subject,
    messages: Messages,
    columns: Columns,
}

impl Stream {
    pub fn open(bytes: Bytes, budget: Budget, options: &Options) -> Result<Self> {
        let subject = Subject { name: Arc::clone(&bytes.name), format: "an Arrow stream" };
        let mut messages = Messages::new(bytes, subject.clone(), budget);
        let first = messages.next(1, options)?.pop();
        let schema = first.as_ref().and_then(|first| header(first).header_as_schema());
        let schema = schema.ok_or_else(|| subject.damaged("it does not start with a schema"))?;
        if !schema.endianness().equals_to_target_endianness() {
            return Err(subject.damaged("it has the byte order of another kind of processor"));
        }
        let columns = Columns::of(&subject.guarded(|| convert::try_fb_to_schema(schema))?);
        Ok(Self { subject, messages, columns })
    }

    pub fn has_column(&self, name: &str) -> bool {
        select::has_column(&self.columns.roots, name)
    }

    pub fn chunks(self, options: Options, notes: &mut Notes) -> Result<Chunks> {
        let Self { subject, messages, columns } = self;
        let describe = |index: usize| columns.leaves[index].about.clone();
        let selection = Selection::new(subject, &columns.roots, describe, options, notes)?;
        let mut decoded: Vec<_> = selection.leaves().map(|leaf| columns.leaves[leaf.index].route[0]).collect();
        decoded.sort_unstable();
        decoded.dedup();
        let table = Arc::new(StreamColumns { columns, selection, decoded });
        let (dictionaries, waiting, before) = Default::default();
        let mut cutter = Cutter { table, messages, dictionaries, waiting, before };
        Ok(Box::new(std::iter::from_fn(move || cutter.next_chunk().transpose())))
    }
}

fn header(message: &Message) -> arrow_ipc::Message<'_> {
    root_as_message(&message.header).expect("it was checked when the message was cut out")
}

/// What a job reads of a stream.
struct StreamColumns {
    columns: Columns,
    selection: Selection,
    /// The places of the stream's columns that are decoded, in order.
    decoded: Vec<usize>,
}

/// A record batch, which the first chunk that has rows of it decodes.
struct Encoded {
    message: Message,
    dictionaries: Arc<Dictionaries>,
    decoded: OnceLock<Result<RecordBatch>>,
    /// Going by the average row: what one takes once decoded, and how many bytes of the input it stands for.
    row_bytes: usize,
    row_input: f64,
}

impl Encoded {
    fn decode(&self, table: &StreamColumns) -> Result<&RecordBatch> {
        let decode = || {
            let (header, schema) = (header(&self.message), Arc::clone(&table.columns.as_stored));
            let batch = header.header_as_record_batch().expect("only a record batch is kept");
            let places = Some(&table.decoded[..]);
            reader::read_record_batch(&self.message.body, batch, schema, &self.dictionaries, places, &header.version())
        };
        self.decoded.get_or_init(|| table.selection.subject.guarded(decode)).as_ref().map_err(Error::clone)
    }
}

type Slice = (Arc<Encoded>, Range<usize>);

/// Makes chunks of equal size from batches of any size.
struct Cutter {
    table: Arc<StreamColumns>,
    messages: Messages,
    dictionaries: Arc<Dictionaries>,
    waiting: VecDeque<Slice>,
    /// Rows in the chunks so far.
    before: u64,
}

impl Cutter {
    fn next_chunk(&mut self) -> Result<Option<Box<dyn Chunk>>> {
        let table = Arc::clone(&self.table);
        let options = &table.selection.options;
        while self.waiting.is_empty() {
            let messages = self.messages.next(options.chunk_size, options)?;
            if messages.is_empty() {
                return Ok(None);
            }
            let len = |message: &Message| (message.header.len() + message.body.len()) as f64;
            let share = self.messages.bytes.progress() as f64 / messages.iter().map(len).sum::<f64>();
            messages.into_iter().try_for_each(|message| self.take(share * len(&message), message))?;
        }
        let (mut slices, mut room, before) = (Vec::new(), options.chunk_size, self.before);
        while room > 0
            && let Some((batch, rows)) = self.waiting.pop_front()
        {
            let cut = rows.start + rows.len().min(room.div_ceil(batch.row_bytes));
            if cut < rows.end {
                self.waiting.push_front((Arc::clone(&batch), cut..rows.end));
            }
            room = room.saturating_sub((cut - rows.start) * batch.row_bytes);
            self.before += (cut - rows.start) as u64;
            slices.push((batch, rows.start..cut));
        }
        let input_bytes = slices.iter().map(|(batch, rows)| batch.row_input * rows.len() as f64).sum::<f64>() as u64;
        Ok(Some(Box::new(Slices { table, slices, before, input_bytes })))
    }

    /// `input` is how many bytes of the input `message` stands for.
    fn take(&mut self, input: f64, message: Message) -> Result<()> {
        let StreamColumns { columns, selection: selection @ Selection { subject, options, .. }, .. } = &*self.table;
        let (header, dictionary) = (header(&message), header(&message).header_as_dictionary_batch());
        let batch = dictionary.map_or(header.header_as_record_batch(), |dictionary| dictionary.data());
        let batch = batch.ok_or_else(|| subject.damaged("a message is neither a record batch nor a dictionary"))?;
        if batch.compression().is_some() {
            return Err(Error::data(format!("{} is an Arrow stream with compressed buffers", subject.name))
                .with_hint("write it without that option; gzip or zstd may compress it as a whole"));
        }
        if let Some(dictionary) = dictionary {
            // A copy, so that the dictionary does not keep the batches around it in memory.
            let (body, known) = (Buffer::from(&message.body[..]), Arc::make_mut(&mut self.dictionaries));
            subject
                .guarded(|| reader::read_dictionary(&body, dictionary, &columns.as_stored, known, &header.version()))?;
            let bytes = |values: &ArrayRef| values.to_data().get_slice_memory_size();
            let bytes = subject.guarded(|| known.values().map(bytes).sum::<Result<usize, ArrowError>>())?;
            return subject.check_fits("dictionaries", bytes as u64, options);
        }
        let rows = usize::try_from(batch.length()).map_err(|cause| subject.damaged(cause))?;
        if let Some(average) = message.body.len().checked_div(rows) {
            let row_bytes = average.max(MIN_VALUE_BYTES as usize * selection.leaves().count().max(1));
            let (dictionaries, row_input) = (Arc::clone(&self.dictionaries), input / rows as f64);
            let batch = Encoded { message, dictionaries, decoded: OnceLock::new(), row_bytes, row_input };
            self.waiting.push_back((Arc::new(batch), 0..rows));
        }
        Ok(())
    }
}

/// Some rows of a large batch, or several small ones.
struct Slices {
    table: Arc<StreamColumns>,
    slices: Vec<Slice>,
    before: u64,
    input_bytes: u64,
}

impl Chunk for Slices {
    fn place(&self) -> Place {
        Place { name: Arc::clone(&self.table.selection.subject.name), lines_before: Some(self.before) }
    }

    fn input_bytes(&self) -> u64 {
        self.input_bytes
    }

    fn read(&mut self, rows: &mut Rows, each: &mut Each<'_>) -> Result<u64> {
        let (table @ StreamColumns { columns, selection, decoded }, mut line) = (&*self.table, 0);
        for (encoded, range) in self.slices.drain(..) {
            let batch = encoded.decode(table)?;
            let readers = selection.leaves().map(|leaf| {
                let route = &columns.leaves[leaf.index].route;
                let array = batch.column(decoded.partition_point(|&place| place < route[0]));
                column::open(array, &route[1..], leaf, selection.options.memory)
            });
            let (most, len) = (selection.options.chunk_size / encoded.row_bytes, range.len());
            selection.read(readers.collect(), Stretch { range, line, most }, rows, each)?;
            line += len;
        }
        Ok(line as u64)
    }
}
