//! Calling plugins from a thread that may not suit them.

use anyhow::{Context, Result};

/// Calls `work` on a thread of its own, inside the current `tracing` span, and waits for it. A plugin needs a large
/// stack, and must not run inside the caller's async runtime.
pub fn on_plugin_thread<T: Send>(name: &str, work: impl FnOnce() -> T + Send) -> Result<T> {
    let span = tracing::Span::current();
    std::thread::scope(|scope| {
        let thread = scrape_sandbox::thread_builder(name).spawn_scoped(scope, || span.in_scope(work));
        Ok(thread.context("cannot start a thread")?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
