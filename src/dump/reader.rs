//! Cutting a dump into batches of whole keys, and checking its checksum.
//!
//! A stream is read into windows of about one batch. A key that outgrows a few of those goes to a temporary file,
//! so memory does not follow the largest key.

use super::cursor::{Cursor, RELEASE_STEP};
use super::decoder::Value;
use super::fault::{self, Fault};
use super::header::Header;
use super::item::{self, Item, KeyItem, Library, ModuleData};
use super::window::Window;
use crate::base::copy::Buffer;
use crate::base::error::{Error, Result};
use crate::base::scratch::ScratchFile;
use crate::base::units::Moment;
use crate::data::extras::Saved;
use crate::format::crc64::Crc64;
use crate::format::rdb::MAGIC_SIZE;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

/// Enough for the header and the notes that servers put after it.
const HEAD_BYTES: usize = 4096;
/// A batch of very small keys ends at one key for every so many bytes of its size.
const BYTES_PER_KEY: usize = 64;
/// The batches that a window in memory may be as large as.
const WINDOW_BATCHES: usize = 4;

/// Appends so many bytes, or all that are left.
pub type Fill = dyn FnMut(&mut Vec<u8>, usize) -> Result<()> + Send;

/// Where a dump comes from.
pub enum Bytes {
    Whole(Arc<Window>),
    Stream(Box<Fill>),
}

pub struct Reader {
    pub name: Arc<str>,
    pub header: Header,
    /// What it holds outside its keys; complete once the batches have run out.
    pub libraries: Vec<Library>,
    pub module_data: Vec<ModuleData>,
    /// `None` once there is no more to read.
    fill: Option<Box<Fill>>,
    window: Arc<Window>,
    /// The offset in the dump of the window, and the place in the window of the next record.
    base: u64,
    at: usize,
    db: u32,
    checksum: Crc64,
    /// The name of the latest key, as it was saved.
    latest: Option<Vec<u8>>,
    has_ended: bool,
    batch_size: usize,
    temp_dir: PathBuf,
}

/// Consecutive keys of one dump.
pub struct Batch {
    pub name: Arc<str>,
    is_valkey: bool,
    window: Arc<Window>,
    base: u64,
    range: Range<usize>,
    keys: Vec<Located>,
    /// The name of the key before these, as it was saved.
    previous: Option<Vec<u8>>,
}

struct Located {
    item: KeyItem,
    db: u32,
    /// Its place in the window.
    record: Range<usize>,
}

/// A key that has not been decoded.
pub struct Found<'a> {
    pub name: &'a [u8],
    pub db: u32,
    pub expiry: Option<Moment>,
    /// Whether it says how long ago, or how often, it was used.
    pub has_history: bool,
    /// Whether a module has attached data to it.
    pub has_metadata: bool,
    pub value: Value<'a>,
    /// Where in the dump its value starts.
    pub offset: u64,
}

impl Reader {
    /// `bytes` starts as [`Header::is_at_start_of`] requires.
    pub fn new(name: Arc<str>, bytes: Bytes, batch_size: usize, temp_dir: PathBuf) -> Result<Self> {
        let (window, fill) = match bytes {
            Bytes::Whole(window) => (window, None),
            Bytes::Stream(mut fill) => {
                let mut head = Vec::new();
                fill(&mut head, HEAD_BYTES)?;
                (Arc::new(Window::Read(head)), Some(fill))
            }
        };
        let head = &window[..window.len().min(HEAD_BYTES)];
        let (header, mut checksum) = (Header::read(&name, head)?, Crc64::default());
        checksum.update(&head[..MAGIC_SIZE]);
        window.release(head);
        let (libraries, module_data, base, db, latest, has_ended) = Default::default();
        let at = MAGIC_SIZE;
        Ok(Self {
            name,
            header,
            libraries,
            module_data,
            fill,
            window,
            base,
            at,
            db,
            checksum,
            latest,
            has_ended,
            batch_size,
            temp_dir,
        })
    }

    /// The whole dump, if it is mapped. Asked before the first batch.
    pub fn whole(&self) -> Option<Arc<Window>> {
        self.fill.is_none().then(|| Arc::clone(&self.window))
    }

    /// `None` once the dump has ended, and its checksum was right.
    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        while !self.has_ended {
            let (window, start, previous, mut keys) =
                (Arc::clone(&self.window), self.at, self.latest.clone(), Vec::new());
            let skimmed = self.skim(&window, &mut keys);
            for block in window[start..self.at].chunks(RELEASE_STEP) {
                self.checksum.update(block);
                if self.at - start > RELEASE_STEP {
                    window.release(block);
                }
            }
            self.latest = keys.last().map(|key| key.saved_name(&window).to_vec()).or(self.latest.take());
            let (name, is_valkey, base, range) =
                (Arc::clone(&self.name), self.header.is_valkey(), self.base, start..self.at);
            let batch = Batch { name, is_valkey, window, base, range, keys, previous };
            match skimmed {
                Ok(()) if self.has_ended => self.check_end().map_err(|fault| self.error(fault))?,
                Ok(()) => {}
                // The next call meets the fault again, after these keys have had the chance to show an earlier one.
                Err(_) if !batch.keys.is_empty() => {}
                Err(Fault::CutOff) if self.read_on()? => {}
                Err(fault) => return Err(self.error(fault)),
            }
            if !batch.keys.is_empty() {
                return Ok(Some(batch));
            }
        }
        Ok(None)
    }

    /// Moves over whole records, until they make a batch.
    fn skim(&mut self, window: &Window, keys: &mut Vec<Located>) -> fault::Result<()> {
        let (mut cursor, end) = (Cursor::new(&window[self.at..], Some(window)), self.at + self.batch_size);
        let (is_valkey, most_keys) = (self.header.is_valkey(), self.batch_size.div_ceil(BYTES_PER_KEY));
        while self.at < end && keys.len() < most_keys && !self.has_ended {
            let item = item::read(&mut cursor, is_valkey)?;
            if matches!(item, Item::End) && !keys.is_empty() {
                // These keys may show where the damage is, which a wrong checksum cannot.
                break;
            }
            let record = self.at..window.len() - cursor.rest.len();
            self.at = record.end;
            match item {
                Item::Key(item) => keys.push(Located { item, db: self.db, record }),
                Item::Select(db) => self.db = db,
                Item::Library(library) => self.libraries.push(library),
                Item::ModuleData(data) => self.module_data.push(data),
                Item::Aux { .. } | Item::Hint => {}
                Item::End => self.has_ended = true,
            }
        }
        Ok(())
    }

    /// Moves to a window with what is left of this one and at least as much again. False if the dump has no more.
    fn read_on(&mut self) -> Result<bool> {
        let Some(fill) = &mut self.fill else { return Ok(false) };
        let kept = &self.window[self.at..];
        let wanted = kept.len().max(self.batch_size);
        let window = if kept.len() + wanted <= WINDOW_BATCHES * self.batch_size {
            let mut bytes = Vec::with_capacity(kept.len() + wanted);
            bytes.extend_from_slice(kept);
            fill(&mut bytes, wanted)?;
            Window::Read(bytes)
        } else {
            let (file, mut block, mut len) = (ScratchFile::new(&self.temp_dir)?, Vec::new(), 0);
            for part in kept.chunks(RELEASE_STEP) {
                file.write(part, len as u64)?;
                self.window.release(part);
                len += part.len();
            }
            for _ in 0..wanted.div_ceil(self.batch_size) {
                block.clear();
                fill(&mut block, self.batch_size)?;
                file.write(&block, len as u64)?;
                len += block.len();
            }
            Window::of_scratch(file)?
        };
        let has_grown = window.len() > kept.len();
        if window.len() < kept.len() + wanted {
            self.fill = None;
        }
        (self.window, self.base, self.at) = (Arc::new(window), self.base + self.at as u64, 0);
        Ok(has_grown)
    }

    /// Servers pass over whatever follows the checksum, and so does this, unless it is data.
    fn check_end(&mut self) -> fault::Result<()> {
        while self.window.len() - self.at < 8 + MAGIC_SIZE && self.read_on()? {}
        let mut cursor = Cursor::new(&self.window[self.at..], None);
        if self.header.has_checksum() && ![0, self.checksum.value()].contains(&u64::from_le_bytes(cursor.array()?)) {
            return Err(Fault::Damaged("its checksum is wrong, so some earlier byte has changed"));
        }
        let (what, hint) = match cursor.rest {
            [b'*', b'1'..=b'9', ..] | [b'#', b'T', b'S', ..] => {
                ("is an AOF with commands after its dump", HOW_TO_GET_A_DUMP)
            }
            rest if Header::is_at_start_of(rest) => {
                ("holds one dump after another", "name each dump as an input of its own")
            }
            _ => return Ok(()),
        };
        Err(Error::data(format!("{} {what}", self.name)).with_hint(hint).into())
    }

    fn error(&self, fault: Fault) -> Error {
        fault.at(&self.name, self.base + self.at as u64, None, self.latest.as_deref().and_then(plain_name).as_deref())
    }
}

/// For data that only a server can turn into a dump.
pub const HOW_TO_GET_A_DUMP: &str = "take a dump from the server with `redis-cli --rdb dump.rdb` or BGSAVE, or start a server on a copy of the AOF and run SAVE";

fn plain_name(saved: &[u8]) -> Option<Vec<u8>> {
    Cursor::new(saved, None).text().and_then(|name| name.to_vec()).ok()
}

impl Located {
    #[inline(always)]
    fn saved_name<'a>(&self, window: &'a [u8]) -> &'a [u8] {
        let at_value = self.record.end - self.item.value_size;
        &window[at_value - self.item.name_size..at_value]
    }
}

impl Batch {
    /// Bytes of the dump that it covers.
    pub fn size(&self) -> u64 {
        self.range.len() as u64
    }

    pub fn keys(&self) -> usize {
        self.keys.len()
    }

    /// Calls `take` with the key at `index`, and says where any fault in it lies. `room` is for its name.
    #[inline(always)]
    pub fn with_key<T>(
        &self,
        index: usize,
        room: &mut Buffer,
        take: impl FnOnce(&Found<'_>) -> fault::Result<T>,
    ) -> Result<T> {
        let (key @ Located { item, db, record }, window) = (&self.keys[index], &**self.window);
        let at_value = record.end - item.value_size;
        let saved = Saved { type_id: item.type_id, is_valkey: self.is_valkey, bytes: &window[at_value..record.end] };
        let (value, offset) = (Value { saved, window: Some(&self.window) }, self.base + at_value as u64);
        let KeyItem { expiry, has_history, has_metadata, .. } = *item;
        let name = Cursor::new(key.saved_name(window), None).text().and_then(|name| name.bytes(room));
        name.and_then(|name| take(&Found { name, db: *db, expiry, has_history, has_metadata, value, offset }))
            .map_err(|fault| self.error(index, fault))
    }

    #[cold]
    fn error(&self, index: usize, fault: Fault) -> Error {
        let name_of = |index: usize| plain_name(self.keys[index].saved_name(&self.window));
        let before = index.checked_sub(1).map_or_else(|| self.previous.as_deref().and_then(plain_name), name_of);
        let offset = self.base + self.keys[index].record.start as u64;
        fault.at(&self.name, offset, name_of(index).as_deref(), before.as_deref())
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        self.window.release(&self.window[self.range.clone()]);
    }
}
