//! Each crawl's queue of pages for the extraction threads.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use scrape_core::frontier::{Level, Task};
use scrape_core::model::{Cause, Failure};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::pipeline::{self, Context, ExtractionPool, FetchResult, Work, outcome};
use crate::store::Outcome;

/// Pages that wait for a thread hold their bodies. Past this many bytes for each thread, their crawl starts no new
/// request.
const MAX_BACKLOG_BYTES_PER_THREAD: usize = 1 << 20;
/// Pages that are too large for that may still keep each thread busy, up to this many bytes in all.
const MAX_BACKLOG_BYTES_OF_LARGE_PAGES: usize = 16 << 20;
/// However small its pages are, a slow plugin must not have many waiting, or the crawl would run far ahead of what the
/// plugin finds.
const MAX_BACKLOG_PAGES_PER_THREAD: usize = 16;
/// A page's results can be far larger than the page. While this many bytes of them wait for room in a commit, their
/// crawl has no further page read.
const MAX_RESULT_BYTES: usize = 8 << 20;

/// One crawl's way into the pool, which lets crawls take turns.
///
/// A lane has at most one piece of work for each thread in the pool's queue. The rest waits here, and joins the end of
/// that queue as earlier work ends. So a crawl with a slow plugin delays another by one page, and not by its backlog.
#[derive(Clone)]
struct Lane {
    pool: ExtractionPool,
    state: Arc<Mutex<LaneState>>,
    /// The size of the results that the crawl has not yet taken.
    result_bytes: Arc<AtomicUsize>,
}

#[derive(Default)]
struct LaneState {
    /// How many pieces of work are running or in the pool's queue.
    in_pool: usize,
    waiting: VecDeque<Work>,
}

impl Lane {
    fn new(pool: ExtractionPool) -> Self {
        Self { pool, state: Arc::default(), result_bytes: Arc::default() }
    }

    fn submit(&self, work: Work) {
        self.state.lock().waiting.push_back(work);
        self.start_waiting_work();
    }

    /// Notes that the crawl has taken a result of this size.
    fn on_result_taken(&self, bytes: usize) {
        let bytes_before = self.result_bytes.fetch_sub(bytes, Ordering::SeqCst);
        if bytes_before >= MAX_RESULT_BYTES {
            self.start_waiting_work();
        }
    }

    /// Sends the pool as much of the waiting work as the lane has room for.
    fn start_waiting_work(&self) {
        while let Some(work) = self.claim_work() {
            let lane = self.clone();
            self.pool.spawn(move || {
                work();
                lane.state.lock().in_pool -= 1;
                lane.start_waiting_work();
            });
        }
    }

    fn claim_work(&self) -> Option<Work> {
        let mut state = self.state.lock();
        if state.in_pool == self.pool.thread_count() || self.result_bytes.load(Ordering::SeqCst) >= MAX_RESULT_BYTES {
            return None;
        }
        let work = state.waiting.pop_front()?;
        state.in_pool += 1;
        Some(work)
    }
}

/// The pages that one crawl has passed to the pool, and has not yet had back.
pub struct ExtractionQueue {
    lane: Lane,
    context: Arc<Context>,
    sender: UnboundedSender<ProcessedPage>,
    receiver: UnboundedReceiver<ProcessedPage>,
    backlog_bytes: usize,
    backlog_pages: usize,
}

/// A page that has been through stages 9 and 10.
pub struct ProcessedPage {
    /// What to commit for it.
    pub outcome: Outcome,
    /// Its level, or `None` if it had no request.
    pub fetched_level: Option<Level>,
    /// What it counted for in the backlog.
    size_bytes: usize,
    /// The size of its outcome.
    result_bytes: usize,
}

impl ExtractionQueue {
    /// Returns an empty queue.
    pub fn new(pool: ExtractionPool, context: Arc<Context>) -> Self {
        let (sender, receiver) = unbounded_channel();
        Self { lane: Lane::new(pool), context, sender, receiver, backlog_bytes: 0, backlog_pages: 0 }
    }

    /// Passes a page to the pool. [`Self::next`] returns its outcome.
    pub fn submit(&mut self, task: Box<Task>, result: FetchResult, fetched_level: Option<Level>) {
        let size_bytes = result.size_bytes();
        self.backlog_bytes += size_bytes;
        self.backlog_pages += 1;

        let context = Arc::clone(&self.context);
        let sender = self.sender.clone();
        let lane_result_bytes = Arc::clone(&self.lane.result_bytes);
        self.lane.submit(Box::new(move || {
            // A crawl that has ended in an error has no use for its pages, which are still queued in its store.
            if sender.is_closed() {
                return;
            }
            let outcome = process(&context, &task, result);
            // The crawl may end as soon as it has this page, and what the context holds should end with it.
            drop(context);
            let result_bytes = outcome.size_bytes();
            lane_result_bytes.fetch_add(result_bytes, Ordering::SeqCst);
            _ = sender.send(ProcessedPage { outcome, fetched_level, size_bytes, result_bytes });
        }));
    }

    /// Waits for the next page that is ready. With none submitted, it waits for ever.
    pub async fn next(&mut self) -> ProcessedPage {
        let page = self.receiver.recv().await.expect("the queue holds a sender");
        self.backlog_bytes -= page.size_bytes;
        self.backlog_pages -= 1;
        self.lane.on_result_taken(page.result_bytes);
        page
    }

    /// Returns whether the backlog is small enough for the crawl to start more requests.
    pub fn has_room(&self) -> bool {
        let threads = self.lane.pool.thread_count();
        if self.backlog_pages <= threads && self.backlog_bytes < MAX_BACKLOG_BYTES_OF_LARGE_PAGES {
            return true;
        }
        self.backlog_bytes < MAX_BACKLOG_BYTES_PER_THREAD * threads
            && self.backlog_pages < MAX_BACKLOG_PAGES_PER_THREAD * threads
            && !self.lane.pool.is_contended()
    }

    /// Returns whether every page has come back.
    pub fn is_idle(&self) -> bool {
        self.backlog_pages == 0
    }
}

/// Runs stages 9 and 10. A panic in them fails the page, and not the crawl.
fn process(context: &Context, task: &Task, result: FetchResult) -> Outcome {
    match catch_unwind(AssertUnwindSafe(|| pipeline::process(context, task, result))) {
        Ok(outcome) => outcome,
        Err(_) => {
            let detail = "the engine could not read this page, which is a bug in the engine";
            outcome::logged(task, &FetchResult::failed(Failure::new(Cause::Body, detail)))
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn a_lane_with_a_backlog_takes_turns_with_another() {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let pool = ExtractionPool::start(1, runtime.handle()).unwrap();
        let (open_gate, gate) = mpsc::channel();
        pool.spawn(move || gate.recv().unwrap());

        let (done, order) = mpsc::channel();
        for (name, count) in [("busy", 3), ("other", 2)] {
            let lane = Lane::new(pool.clone());
            for _ in 0..count {
                let done = done.clone();
                lane.submit(Box::new(move || done.send(name).unwrap()));
            }
        }
        drop(done);
        open_gate.send(()).unwrap();

        assert_eq!(order.iter().collect::<Vec<_>>(), ["busy", "other", "busy", "other", "busy"]);
    }

    #[test]
    fn a_lane_reads_no_page_while_large_results_wait() {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let lane = Lane::new(ExtractionPool::start(1, runtime.handle()).unwrap());
        lane.result_bytes.store(MAX_RESULT_BYTES, Ordering::SeqCst);
        let (done, has_run) = mpsc::channel();

        lane.submit(Box::new(move || done.send(()).unwrap()));
        assert_eq!(lane.state.lock().waiting.len(), 1);

        lane.on_result_taken(1);
        has_run.recv().unwrap();
    }
}
