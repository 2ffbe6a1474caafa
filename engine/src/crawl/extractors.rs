//! The threads that run plugins and resolve links: one for each core.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError, mpsc};

use anyhow::{Context as _, Result};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::context::Context;
use super::outcome;
use super::visit::Visit;
use crate::store::Outcome;
use scrape_core::frontier::Task;
use scrape_core::model::{Cause, Failure};

/// Pages that wait here hold their bodies. Past this, no new request starts.
const MAX_BACKLOG_BYTES: usize = 16 << 20;
/// However small they are, a slow plugin must not have many waiting, or the crawl would run far ahead of what it finds.
const MAX_BACKLOG_PAGES_A_THREAD: usize = 32;

pub struct Extractors {
    tasks: mpsc::Sender<(Box<Task>, Visit)>,
    results: UnboundedReceiver<Extracted>,
    backlog_bytes: usize,
    backlog_pages: usize,
    max_backlog_pages: usize,
}

pub struct Extracted {
    pub outcome: Outcome,
    pub depth: u32,
    size_bytes: usize,
}

impl Extractors {
    pub fn start(context: &Arc<Context>) -> Result<Self> {
        let (tasks, queue) = mpsc::channel::<(Box<Task>, Visit)>();
        let (sender, results) = unbounded_channel();
        let queue = Arc::new(Mutex::new(queue));
        for _ in 0..context.plugins.sandbox.thread_count() {
            let (context, queue, sender, runtime) =
                (Arc::clone(context), Arc::clone(&queue), sender.clone(), tokio::runtime::Handle::current());
            let work = move || {
                // WASI's timers need a runtime.
                let _entered = runtime.enter();
                let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).recv();
                while let Ok((task, visit)) = next() {
                    let size_bytes = visit.size_bytes();
                    let outcome = catch_unwind(AssertUnwindSafe(|| outcome::extracted(&context, &task, visit)))
                        .unwrap_or_else(|_| {
                            let failure = Failure::new(
                                Cause::Body,
                                "the engine could not read this page, which is a bug in the engine",
                            );
                            outcome::logged(&task, &Visit::none(Some(failure)))
                        });
                    if sender.send(Extracted { outcome, depth: task.request.depth, size_bytes }).is_err() {
                        break;
                    }
                }
            };
            scrape_sandbox::thread("extractor").spawn(work).context("cannot start a thread")?;
        }
        let max_backlog_pages = MAX_BACKLOG_PAGES_A_THREAD * context.plugins.sandbox.thread_count();
        Ok(Self { tasks, results, backlog_bytes: 0, backlog_pages: 0, max_backlog_pages })
    }

    pub fn submit(&mut self, task: Box<Task>, visit: Visit) -> Result<()> {
        self.backlog_bytes += visit.size_bytes();
        self.backlog_pages += 1;
        self.tasks.send((task, visit)).ok().context("the extraction threads have stopped")
    }

    pub async fn next(&mut self) -> Option<Extracted> {
        self.results.recv().await.inspect(|done| {
            self.backlog_bytes -= done.size_bytes;
            self.backlog_pages -= 1;
        })
    }

    pub fn has_room(&self) -> bool {
        self.backlog_bytes < MAX_BACKLOG_BYTES && self.backlog_pages < self.max_backlog_pages
    }

    pub fn is_idle(&self) -> bool {
        self.backlog_pages == 0
    }
}
