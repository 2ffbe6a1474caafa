//! Runs a hook on an extraction thread for an async task, which must not run a plugin on its own thread.

use scrape_core::model::{Cause, Failure};
use tokio::sync::{Semaphore, oneshot};

use super::ExtractionPool;

/// One crawl's way to the extraction threads for the hooks that a request waits for.
pub struct HookRunner {
    pool: ExtractionPool,
    /// A crawl has at most one call for each thread in the pool, so its slow hooks cannot crowd out another crawl.
    permits: Semaphore,
}

impl HookRunner {
    /// Returns a runner that uses these threads.
    pub fn new(pool: ExtractionPool) -> Self {
        Self { permits: Semaphore::new(pool.thread_count()), pool }
    }

    /// Runs `work`, and returns its result. It fails only if `work` panics.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T, Failure> {
        let _permit = self.permits.acquire().await;
        let (sender, receiver) = oneshot::channel();
        // The request may have been cancelled, in which case nobody is waiting.
        self.pool.spawn(move || _ = sender.send(work()));
        let detail = "the engine could not call a hook, which is a bug in the engine";
        receiver.await.map_err(|_| Failure::new(Cause::Body, detail))
    }
}
