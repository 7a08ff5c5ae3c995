//! Memory for records, cut from slabs that the kernel may back with huge pages.
//!
//! Faulting in gigabytes 4 KiB at a time costs more than sorting them. Slabs also go straight back
//! to the system when freed, which an allocator does not promise and the memory cap needs.

use crate::base::error::{Error, ErrorKind, Result};
use memmap2::{MmapMut, MmapRaw, UncheckedAdvice};
use std::sync::Arc;

const HUGE_PAGE: usize = 2 << 20;

/// One thread's source of blocks.
pub struct Arena {
    slab_size: usize,
    slab: Option<Arc<MmapRaw>>,
    used: usize,
}

/// Bytes that belong to this value alone. A slab is unmapped with its last block.
pub struct Block {
    slab: Arc<MmapRaw>,
    start: usize,
    len: usize,
}

impl Arena {
    pub fn new(slab_size: usize) -> Self {
        Self { slab_size, slab: None, used: 0 }
    }

    pub fn allocate(&mut self, len: usize) -> Result<Block> {
        let slab = match self.slab.take() {
            Some(slab) if self.used + len <= slab.len() => slab,
            full => {
                full.inspect(|slab| release_from(slab, self.used));
                self.used = 0;
                Arc::new(map(len.max(self.slab_size))?)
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
        // SAFETY: the range lies inside the slab, which `self` keeps mapped and the kernel has zeroed.
        // `Arena::allocate` gives each range to one block only, and a block cannot be cloned.
        unsafe { std::slice::from_raw_parts(self.slab.as_ptr().add(self.start), self.len) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`; `&mut self` rules out any other borrow of this range.
        unsafe { std::slice::from_raw_parts_mut(self.slab.as_mut_ptr().add(self.start), self.len) }
    }
}
