//! An allocator that serves a plugin's first allocations from a static buffer, and the rest from the standard allocator.
//!
//! The standard allocator grows the module's memory at its first use. The engine must then change the protection of
//! that memory, and change it back for the next instance, which can cost more than all else that a small call does.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, UnsafeCell};

const ARENA_BYTES: usize = 256 << 10;

#[global_allocator]
static ALLOCATOR: Arena = Arena { bytes: UnsafeCell::new([0; ARENA_BYTES]), used: Cell::new(0) };

/// A buffer that is handed out from its start to its end. Only the latest allocation can be freed or resized in place.
struct Arena {
    bytes: UnsafeCell<[u8; ARENA_BYTES]>,
    used: Cell<usize>,
}

// SAFETY: A plugin has only one thread.
unsafe impl Sync for Arena {}

impl Arena {
    fn start(&self) -> *mut u8 {
        self.bytes.get().cast()
    }

    /// Returns where `pointer` is in the buffer, or `None` if it came from the standard allocator.
    fn offset_of(&self, pointer: *mut u8) -> Option<usize> {
        pointer.addr().checked_sub(self.start().addr()).filter(|&offset| offset < ARENA_BYTES)
    }

    /// Makes the latest allocation the `size` bytes at `offset`, and returns whether those are in the buffer.
    fn extend_to(&self, offset: usize, size: usize) -> bool {
        let fits = offset.saturating_add(size) <= ARENA_BYTES;
        if fits {
            self.used.set(offset + size);
        }
        fits
    }
}

// SAFETY: Each allocation in the buffer is aligned, is not empty, and lies after all that are still in use. Every other
// pointer comes from the standard allocator, and is given back to it.
unsafe impl GlobalAlloc for Arena {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let start = self.start();
        let offset = (start.addr() + self.used.get()).next_multiple_of(layout.align()) - start.addr();
        if self.extend_to(offset, layout.size()) {
            return start.wrapping_add(offset);
        }
        // SAFETY: The caller's guarantees are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        match self.offset_of(pointer) {
            Some(offset) if offset + layout.size() == self.used.get() => self.used.set(offset),
            Some(_) => {}
            // SAFETY: The pointer came from the standard allocator, with this layout.
            None => unsafe { System.dealloc(pointer, layout) },
        }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        let Some(offset) = self.offset_of(pointer) else {
            // SAFETY: The pointer came from the standard allocator, with this layout.
            return unsafe { System.realloc(pointer, layout, new_size) };
        };
        let is_latest = offset + layout.size() == self.used.get();
        if (is_latest && self.extend_to(offset, new_size)) || new_size <= layout.size() {
            return pointer;
        }

        // SAFETY: The caller guarantees that the new layout is valid. The new allocation is larger than the old one,
        // and does not overlap it.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(new_size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(pointer, layout.size());
                self.dealloc(pointer, layout);
            }
            moved
        }
    }
}
