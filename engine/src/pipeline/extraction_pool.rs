//! The threads that run plugins and resolve links, for all crawls of a process.
//!
//! A call to a plugin cannot be interrupted to let another run. So if one crawl's plugin spins on every thread, the
//! pool starts a spare thread for the work that waits, and the system divides the cores between them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context as _, Result};
use crossbeam_channel::{Receiver, Sender};
use scrape_sandbox::MAX_SPARE_THREADS;
use tokio::runtime::Handle;

/// A spare thread is started if work waits and none has begun for this long.
const STALL_TIME: Duration = Duration::from_millis(250);

/// Something to run on one of the threads.
pub type Work = Box<dyn FnOnce() + Send>;

/// The extraction threads of one process. They take work in the order of its arrival, and end with the last clone.
#[derive(Clone)]
pub struct ExtractionPool {
    queue: Sender<Work>,
    threads: Arc<Threads>,
}

/// What the threads share.
struct Threads {
    queue: Receiver<Work>,
    /// The runtime that they enter, which the timers of a plugin's WASI need.
    runtime: Handle,
    regular_count: usize,
    spare_count: AtomicUsize,
    /// How many pieces of work any thread has begun, and how many a regular thread has.
    begun: AtomicUsize,
    begun_by_regular: AtomicUsize,
    /// Whether a task is watching for a stall.
    is_watched: AtomicBool,
}

impl ExtractionPool {
    /// Starts the regular threads.
    pub fn start(thread_count: usize, runtime: &Handle) -> Result<Self> {
        let (queue, receiver) = crossbeam_channel::unbounded::<Work>();
        let threads = Arc::new(Threads {
            queue: receiver,
            runtime: runtime.clone(),
            regular_count: thread_count,
            spare_count: AtomicUsize::new(0),
            begun: AtomicUsize::new(0),
            begun_by_regular: AtomicUsize::new(0),
            is_watched: AtomicBool::new(false),
        });
        for _ in 0..thread_count {
            threads.start_thread(Threads::work_regularly)?;
        }
        Ok(Self { queue, threads })
    }

    /// Returns the number of regular threads.
    pub fn thread_count(&self) -> usize {
        self.threads.regular_count
    }

    /// Returns whether more work waits than one crawl alone can queue, so that every thread has its next page.
    pub fn is_contended(&self) -> bool {
        self.queue.len() > self.thread_count()
    }

    /// Runs `work` on one of the threads, inside the caller's `tracing` span.
    pub fn spawn(&self, work: impl FnOnce() + Send + 'static) {
        let span = tracing::Span::current();
        let work = Box::new(move || span.in_scope(work));
        self.queue.send(work).expect("the pool holds a receiver");
        if !self.threads.is_watched.swap(true, Ordering::SeqCst) {
            self.threads.runtime.spawn(Arc::clone(&self.threads).watch_for_stall());
        }
    }
}

impl Threads {
    fn start_thread(self: &Arc<Self>, take_work: fn(&Self)) -> Result<()> {
        let threads = Arc::clone(self);
        let run = move || {
            let _entered = threads.runtime.enter();
            take_work(&threads);
        };
        scrape_sandbox::thread_builder("extractor").spawn(run).context("cannot start a thread")?;
        Ok(())
    }

    fn run(&self, work: Work) {
        self.begun.fetch_add(1, Ordering::Relaxed);
        // The panic has been printed, and whoever waits for the result sees its channel close. The thread must go on,
        // since other crawls need it.
        _ = catch_unwind(AssertUnwindSafe(work));
    }

    fn work_regularly(&self) {
        for work in &self.queue {
            self.begun_by_regular.fetch_add(1, Ordering::Relaxed);
            self.run(work);
        }
    }

    /// Takes work until a regular thread does so again, or until there is none.
    fn work_as_spare(&self) {
        let begun_by_regular = self.begun_by_regular.load(Ordering::Relaxed);
        while self.begun_by_regular.load(Ordering::Relaxed) == begun_by_regular
            && let Ok(work) = self.queue.recv_timeout(STALL_TIME)
        {
            self.run(work);
        }
        self.spare_count.fetch_sub(1, Ordering::Relaxed);
    }

    /// Starts a spare thread whenever the others have stalled. It ends once no work waits, so an idle pool has no
    /// timer.
    async fn watch_for_stall(self: Arc<Self>) {
        loop {
            let begun = self.begun.load(Ordering::Relaxed);
            tokio::time::sleep(STALL_TIME).await;

            // Work that arrives after the flag is cleared starts another watch.
            self.is_watched.store(false, Ordering::SeqCst);
            if self.queue.is_empty() || self.is_watched.swap(true, Ordering::SeqCst) {
                return;
            }
            if self.begun.load(Ordering::Relaxed) == begun {
                self.start_spare_thread();
            }
        }
    }

    fn start_spare_thread(self: &Arc<Self>) {
        let has_room = self.spare_count.fetch_add(1, Ordering::Relaxed) < MAX_SPARE_THREADS;
        // Without the thread, the work only waits longer.
        if !has_room || self.start_thread(Self::work_as_spare).is_err() {
            self.spare_count.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn work_is_done_although_every_regular_thread_is_stuck() {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let pool = ExtractionPool::start(1, runtime.handle()).unwrap();
        let (release, released) = mpsc::channel::<()>();
        let (done, has_run) = mpsc::channel();

        pool.spawn(move || _ = released.recv());
        pool.spawn(move || done.send(()).unwrap());

        has_run.recv_timeout(Duration::from_secs(60)).unwrap();
        drop(release);
    }
}
