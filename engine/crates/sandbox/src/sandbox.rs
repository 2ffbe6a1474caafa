//! The handle through which a process shares one WebAssembly runtime, and the threads on which plugins can run.

use std::num::NonZeroUsize;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::runtime::Runtime;

/// The stack size of a thread that runs plugins. It holds a plugin's own stack, and is enough to match selectors on
/// the deepest DOM that is allowed.
const STACK_BYTES: usize = 32 << 20;
/// How many calls may run besides one on each extraction thread. They check a plugin that is being loaded, or try one
/// before it is swapped in.
const SPARE_CALLS: usize = 2;
/// How many more threads may run plugins while the regular ones are held up by slow calls.
pub const MAX_SPARE_THREADS: usize = 16;

/// Returns the builder of a thread whose stack is large enough to run plugins.
pub fn thread_builder(name: &str) -> std::thread::Builder {
    std::thread::Builder::new().name(name.to_owned()).stack_size(STACK_BYTES)
}

/// A handle to the WebAssembly runtime, which all crawls of a process share. Its clones are the same sandbox.
///
/// The runtime starts when a plugin is loaded, and ends with the last plugin. So a process that has no plugin loaded,
/// as between two runs, keeps no instance pool and no timer thread.
#[derive(Clone)]
pub struct Sandbox {
    thread_count: usize,
    runtime: Arc<Mutex<Weak<Runtime>>>,
}

impl Default for Sandbox {
    /// Returns a sandbox for one thread on each core.
    fn default() -> Self {
        Self::new(std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN))
    }
}

impl Sandbox {
    /// Returns a sandbox in which this many threads can read pages at once.
    pub fn new(thread_count: NonZeroUsize) -> Self {
        Self { thread_count: thread_count.get(), runtime: Arc::default() }
    }

    /// Returns how many threads can read pages at once.
    pub fn thread_count(&self) -> usize {
        self.thread_count
    }

    /// Returns the runtime, and starts it if it is not running. The error is a message for the user.
    pub(super) fn runtime(&self) -> Result<Arc<Runtime>, String> {
        let mut current = self.runtime.lock();
        if let Some(runtime) = current.upgrade() {
            return Ok(runtime);
        }

        let usual_calls = self.thread_count + SPARE_CALLS;
        let runtime = Runtime::start(usual_calls, usual_calls + MAX_SPARE_THREADS)
            .map_err(|error| format!("cannot start the plugin sandbox: {error:#}"))?;
        *current = Arc::downgrade(&runtime);
        Ok(runtime)
    }
}
