//! A whole key as the value of one record. To grouping it is an element of a list, so that all the keys of one
//! name come out together, from whichever dump or database.
//!
//! ```text
//! | origin: u16 | type: u8 | flags: u8 | database: u32 | expiry: u64 | offset: u64 | the value, or its length: u64 |
//! ```
//!
//! A dump's value is as it was saved. One that layouts wrote is packed records, one for each entry. A large value
//! stays in its mapped dump, or goes to the [`Shelf`].

use crate::base::copy::Buffer;
use crate::base::error::Result;
use crate::base::scratch::ScratchFile;
use crate::data::action::{Action, Fold};
use crate::data::lifetime::Lifetime;
use crate::data::record;
use crate::data::value::ValueType;
use crate::dump::Window;
use std::path::Path;
use std::sync::Mutex;
use std::sync::{Arc, atomic::AtomicU64, atomic::Ordering::Relaxed};

/// The origin of the keys that the job's layouts wrote.
pub const FROM_LAYOUTS: u16 = u16::MAX;
/// The largest value that travels in its record.
pub const MAX_INLINE: usize = 16 << 10;

const HEAD_SIZE: usize = 24;
const EXPIRES: u8 = 1;
const IN_DUMP: u8 = 2;
const ON_SHELF: u8 = 4;

#[derive(Clone, Copy)]
pub struct Whole<'a> {
    pub origin: u16,
    /// The id of its type in the dump, or a [`ValueType`].
    pub type_id: u8,
    pub db: u32,
    pub expiry: Option<Lifetime>,
    /// Of the value in its dump.
    pub offset: u64,
    pub value: Place<'a>,
}

#[derive(Clone, Copy)]
pub enum Place<'a> {
    Inline(&'a [u8]),
    InDump { len: u64 },
    OnShelf { at: u64, len: u64 },
}

impl<'a> Whole<'a> {
    /// Appends the record of the key `name`.
    #[inline(always)]
    pub fn put(&self, out: &mut Buffer, lane: u32, name: &[u8]) {
        let numbers;
        let (place, tail) = match self.value {
            Place::Inline(bytes) => (0, bytes),
            Place::InDump { len } => {
                numbers = [0, len].map(u64::to_le_bytes);
                (IN_DUMP, numbers.as_flattened())
            }
            Place::OnShelf { at, len } => {
                numbers = [at, len].map(u64::to_le_bytes);
                (ON_SHELF, numbers.as_flattened())
            }
        };
        let flags = place | if self.expiry.is_some() { EXPIRES } else { 0 };
        let first =
            u64::from(self.origin) | u64::from(self.type_id) << 16 | u64::from(flags) << 24 | u64::from(self.db) << 32;
        let head = [first.to_le_bytes(), self.expiry.map_or([0; 8], Lifetime::pack), self.offset.to_le_bytes()];
        let action = Action::new(ValueType::List, Fold::Append);
        let room = record::begin(out, lane, action, &[], [name.len(), 0, HEAD_SIZE + tail.len()]);
        let (for_name, room) = room.split_at_mut(name.len());
        crate::base::copy::copy(for_name, name);
        room[..HEAD_SIZE].copy_from_slice(head.as_flattened());
        crate::base::copy::copy(&mut room[HEAD_SIZE..], tail);
    }

    /// From the value of a record.
    #[inline(always)]
    pub fn read(packed: &'a [u8]) -> Self {
        let word = |index: usize| u64::from_le_bytes(packed.as_chunks().0[index]);
        let [_, _, type_id, flags, ..] = word(0).to_le_bytes();
        let value = match flags & !EXPIRES {
            IN_DUMP => Place::InDump { len: word(4) },
            ON_SHELF => Place::OnShelf { at: word(3), len: word(4) },
            _ => Place::Inline(&packed[HEAD_SIZE..]),
        };
        let expiry = Lifetime::unpack(&packed[8..]).filter(|_| flags & EXPIRES != 0);
        Self { origin: word(0) as u16, type_id, db: (word(0) >> 32) as u32, expiry, offset: word(2), value }
    }
}

/// A temporary file for the large values that are in no mapped dump. It is made when the first comes.
pub struct Shelf<'a> {
    folder: &'a Path,
    file: Mutex<Option<Arc<ScratchFile>>>,
    len: AtomicU64,
}

impl<'a> Shelf<'a> {
    pub fn new(folder: &'a Path) -> Self {
        Self { folder, file: Mutex::default(), len: AtomicU64::new(0) }
    }

    /// Stores the `len` bytes that `write` gives in parts.
    pub fn store(
        &self,
        len: u64,
        write: impl FnOnce(&mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>,
    ) -> Result<Place<'static>> {
        let file = match &mut *self.file.lock().unwrap() {
            Some(file) => Arc::clone(file),
            none => Arc::clone(none.insert(Arc::new(ScratchFile::new(self.folder)?))),
        };
        let at = self.len.fetch_add(len, Relaxed);
        let mut end = at;
        write(&mut |part| file.write(part, end).map(|()| end += part.len() as u64))?;
        Ok(Place::OnShelf { at, len })
    }

    pub fn finish(self) -> Result<Window> {
        self.file
            .into_inner()
            .unwrap()
            .and_then(Arc::into_inner)
            .map_or(Ok(Window::Read(Vec::new())), Window::of_scratch)
    }
}
