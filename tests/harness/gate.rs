//! Holds requests in a site's handler, so that a test can act while they are in flight.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::{Condvar, Mutex};

/// A barrier that starts closed and stays open once it is opened. Its clones are the same gate.
#[derive(Clone, Default)]
pub struct Gate {
    state: Arc<GateState>,
}

#[derive(Default)]
struct GateState {
    is_open: Mutex<bool>,
    opened: Condvar,
    arrivals: AtomicUsize,
}

impl Gate {
    /// Counts an arrival, and blocks until the gate is open.
    pub fn wait(&self) {
        self.state.arrivals.fetch_add(1, Ordering::SeqCst);

        let mut is_open = self.state.is_open.lock();
        while !*is_open {
            self.state.opened.wait(&mut is_open);
        }
    }

    /// Returns how many times [`Gate::wait`] has been called, including the calls that have returned.
    pub fn arrivals(&self) -> usize {
        self.state.arrivals.load(Ordering::SeqCst)
    }

    /// Releases every waiting thread, and lets later ones pass at once.
    pub fn open(&self) {
        *self.state.is_open.lock() = true;
        self.state.opened.notify_all();
    }
}
