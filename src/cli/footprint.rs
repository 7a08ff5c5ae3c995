//! Keeping the C library's allocator, and the program's own code, within a small `--memory`.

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
        #[cfg(target_os = "linux")]
        release_code();
    }
}

/// Starting up has made some megabytes of code resident, most of which no job runs again.
#[cfg(target_os = "linux")]
fn release_code() {
    // The linker puts these at the start of the program and at the end of its code.
    unsafe extern "C" {
        static __executable_start: u8;
        static etext: u8;
    }
    const LARGEST_PAGE: usize = 64 << 10;
    let start = &raw const __executable_start;
    let len = ((&raw const etext).addr() - start.addr()) / LARGEST_PAGE * LARGEST_PAGE;
    // SAFETY: the range is mapped read-only from the program's file, so pages that are needed again come back
    // with the same contents.
    unsafe { libc::madvise(start.cast_mut().cast(), len, libc::MADV_DONTNEED) };
}
