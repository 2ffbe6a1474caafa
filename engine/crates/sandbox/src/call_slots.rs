//! The limit on plugin calls that run at once.
//!
//! wasmtime's instance pool fails a call when it is full. A call waits here instead, before its time limit starts.

use parking_lot::{Condvar, Mutex};

/// A counting semaphore for threads that may block.
pub struct CallSlots {
    /// The number of free slots.
    free: Mutex<usize>,
    /// This is notified each time a slot is freed.
    freed: Condvar,
}

/// The right to run one call. Dropping it frees the slot.
pub struct CallSlot<'a>(&'a CallSlots);

impl CallSlots {
    /// Returns `count` free slots.
    pub fn new(count: usize) -> Self {
        Self { free: Mutex::new(count), freed: Condvar::new() }
    }

    /// Blocks until a slot is free, and takes it.
    pub fn acquire(&self) -> CallSlot<'_> {
        let mut free = self.free.lock();
        self.freed.wait_while(&mut free, |free| *free == 0);
        *free -= 1;
        CallSlot(self)
    }
}

impl Drop for CallSlot<'_> {
    fn drop(&mut self) {
        *self.0.free.lock() += 1;
        self.0.freed.notify_one();
    }
}
