//! The executable's allocator on Linux with glibc. Small blocks come from mimalloc, and large ones from glibc.
//!
//! mimalloc is the faster of the two, but it keeps blocks of each size apart. Pages come in every size, so with mimalloc
//! alone, a crawl of large pages holds twice the memory that it uses. glibc joins free blocks, and reuses them at any
//! size.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::c_int;
use std::time::Duration;

use mimalloc::MiMalloc;

/// The size of the largest block that mimalloc supplies.
const MAX_SMALL_BYTES: usize = 8 << 10;
/// glibc takes a block of at least this size straight from the kernel, and gives it back as soon as it is freed.
const MIN_MAPPED_BYTES: c_int = 2 << 20;
/// glibc keeps up to this much free memory at the end of a heap. Its default is so low that each large page would be
/// written to memory that the kernel has to clear first.
const MAX_KEPT_BYTES: c_int = 16 << 20;
/// Threads share one of glibc's heaps for this many cores. Each heap grows to its own peak, and large blocks are too few
/// for threads to wait long for each other.
const CORES_PER_HEAP: usize = 4;
/// How often free memory is given back to the kernel, so that an idle process does not stay as large as at its peak.
const TRIM_INTERVAL: Duration = Duration::from_secs(10);

#[global_allocator]
static ALLOCATOR: BySize = BySize;

/// Chooses an allocator by the size of each block.
struct BySize;

fn is_small(size: usize) -> bool {
    size <= MAX_SMALL_BYTES
}

// SAFETY: A block is always freed or resized with the layout that it was allocated with. Its size therefore leads to
// the allocator that supplied it, and that allocator gets the guarantees that this one's caller has given.
unsafe impl GlobalAlloc for BySize {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: See above.
        unsafe { if is_small(layout.size()) { MiMalloc.alloc(layout) } else { System.alloc(layout) } }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: See above.
        unsafe { if is_small(layout.size()) { MiMalloc.alloc_zeroed(layout) } else { System.alloc_zeroed(layout) } }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: See above.
        unsafe { if is_small(layout.size()) { MiMalloc.dealloc(block, layout) } else { System.dealloc(block, layout) } }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: See above. The caller also guarantees that `new_size` makes a valid layout. A block that changes
        // allocators is copied to a new one, which cannot overlap it, and is freed only if that has succeeded.
        unsafe {
            match (is_small(layout.size()), is_small(new_size)) {
                (true, true) => MiMalloc.realloc(block, layout, new_size),
                (false, false) => System.realloc(block, layout, new_size),
                _ => {
                    let new_block = self.alloc(Layout::from_size_align_unchecked(new_size, layout.align()));
                    if !new_block.is_null() {
                        new_block.copy_from_nonoverlapping(block, layout.size().min(new_size));
                        self.dealloc(block, layout);
                    }
                    new_block
                }
            }
        }
    }
}

/// Tunes glibc's allocator, and starts the thread that gives free memory back. It must be called before other threads.
pub fn set_up() {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    // SAFETY: Setting an option is unsafe only while other threads run, and there are none yet.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, cores.div_ceil(CORES_PER_HEAP) as c_int);
        libc::mallopt(libc::M_MMAP_THRESHOLD, MIN_MAPPED_BYTES);
        libc::mallopt(libc::M_TRIM_THRESHOLD, MAX_KEPT_BYTES);
        // If the heap grew by more than is asked for, `calloc` would write zeros to memory that may never be used.
        libc::mallopt(libc::M_TOP_PAD, 0);
    }
    // Without this thread, the process only holds on to more memory.
    _ = std::thread::Builder::new().name("memory".to_owned()).spawn(trim_for_ever);
}

fn trim_for_ever() {
    loop {
        std::thread::sleep(TRIM_INTERVAL);
        // SAFETY: Both functions may be called from any thread at any time, and touch only memory that is free.
        unsafe {
            libmimalloc_sys::mi_collect(true);
            libc::malloc_trim(0);
        }
    }
}
