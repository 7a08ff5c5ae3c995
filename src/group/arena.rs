//! Memory for records, cut from slabs that the kernel may back with huge pages.
//!
//! Faulting in gigabytes 4 KiB at a time costs more than sorting them. Slabs also go straight back
//! to the system when freed, which an allocator does not promise and the memory cap needs. While a store
//! spills, the slabs that it has written out are filled again, so that it asks for no fresh pages.

use crate::base::error::{Error, ErrorKind, Result};
use memmap2::{MmapMut, MmapRaw, UncheckedAdvice};
use std::sync::{Arc, Mutex, Weak};

const HUGE_PAGE: usize = 2 << 20;

/// The slabs of one store that hold no block. They are unmapped with this.
#[derive(Default)]
pub struct Spares(Arc<Mutex<Vec<MmapRaw>>>);

struct Slab {
    /// Always there until it is dropped.
    map: Option<MmapRaw>,
    spares: Weak<Mutex<Vec<MmapRaw>>>,
}

impl Slab {
    #[inline(always)]
    fn map(&self) -> &MmapRaw {
        self.map.as_ref().expect("a slab has a mapping")
    }
}

impl Drop for Slab {
    fn drop(&mut self) {
        self.spares.upgrade().inspect(|spares| spares.lock().unwrap().extend(self.map.take()));
    }
}

/// One thread's source of blocks.
pub struct Arena {
    slab_size: usize,
    spares: Weak<Mutex<Vec<MmapRaw>>>,
    slab: Option<Arc<Slab>>,
    used: usize,
}

/// Bytes that belong to this value alone. A slab is given up with its last block.
pub struct Block {
    slab: Arc<Slab>,
    start: usize,
    len: usize,
}

impl Arena {
    pub fn new(slab_size: usize, spares: &Spares) -> Self {
        Self { slab_size, spares: Arc::downgrade(&spares.0), slab: None, used: 0 }
    }

    pub fn allocate(&mut self, len: usize) -> Result<Block> {
        let slab = match self.slab.take() {
            Some(slab) if self.used + len <= slab.map().len() => slab,
            full => {
                let spare = self.spares.upgrade().and_then(|spares| spares.lock().unwrap().pop());
                if let Some(full) = full {
                    release_from(full.map(), self.used);
                }
                self.used = 0;
                let map = spare.filter(|spare| len <= spare.len()).map_or_else(|| map(len.max(self.slab_size)), Ok)?;
                Arc::new(Slab { map: Some(map), spares: self.spares.clone() })
            }
        };
        let block = Block { slab: Arc::clone(&slab), start: self.used, len };
        self.slab = Some(slab);
        self.used += len;
        Ok(block)
    }
}

/// Gives back what is left of the huge page in which the slab's last block ends.
fn release_from(slab: &MmapRaw, used: usize) {
    const LARGEST_PAGE: usize = 64 << 10;
    let start = used.next_multiple_of(LARGEST_PAGE);
    if start < slab.len() {
        // SAFETY: no block lies in this range, and none will, so nothing reads what is discarded.
        let _ = unsafe { slab.unchecked_advise_range(UncheckedAdvice::DontNeed, start, slab.len() - start) };
    }
}

fn map(len: usize) -> Result<MmapRaw> {
    // Linux aligns a mapping for huge pages only if its length is a multiple of their size.
    let len = if len >= HUGE_PAGE { len.next_multiple_of(HUGE_PAGE) } else { len };
    let slab = MmapMut::map_anon(len).map_err(|cause| {
        Error::new(ErrorKind::Io, format!("cannot get memory for records: {cause}"))
            .with_hint("lower --memory, so that records spill to disk sooner")
    })?;
    // Only advice: a kernel without huge pages refuses it, and all works as before.
    #[cfg(target_os = "linux")]
    let _ = slab.advise(memmap2::Advice::HugePage);
    Ok(slab.into())
}

impl Block {
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the range lies inside the slab, which `self` keeps mapped and whose bytes are all initialised.
        // `Arena::allocate` gives each range to one block only, and a block cannot be cloned.
        unsafe { std::slice::from_raw_parts(self.slab.map().as_ptr().add(self.start), self.len) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`; `&mut self` rules out any other borrow of this range.
        unsafe { std::slice::from_raw_parts_mut(self.slab.map().as_mut_ptr().add(self.start), self.len) }
    }
}
