//! Keeping the C library's allocator within a small `--memory`.

use rdbforge::Size;

/// Under a larger cap, what the allocator holds back is small beside the room that a job leaves.
const SMALL_CAP: u64 = 128 << 20;

/// Once glibc has freed one large block, it serves blocks of that size from heaps that seldom shrink,
/// which adds some ten megabytes. A fixed threshold makes it return each of them to the system.
pub fn suit(cap: Option<Size>) {
    if cap.is_some_and(|cap| cap.0 <= SMALL_CAP) {
        // SAFETY: the call takes no pointers, and no other thread has been started yet.
        #[cfg(target_env = "gnu")]
        unsafe {
            libc::mallopt(libc::M_MMAP_THRESHOLD, 256 << 10)
        };
    }
}
