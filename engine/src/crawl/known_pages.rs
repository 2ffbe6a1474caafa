//! Passes the pages that earlier runs have read to [`reuse`], in batches and off the loop's thread.

use std::sync::Arc;

use anyhow::Result;
use scrape_core::frontier::Task;
use tokio::task::spawn_blocking;

use super::Crawl;
use super::replies::Reply;
use crate::net::fetch::Fetcher;
use crate::pipeline::reuse;
use crate::store::Store;

/// How many known pages are read from the crawl's tables at once.
const PAGES_PER_BATCH: usize = 256;

impl<S: Store, F: Fetcher> Crawl<S, F> {
    /// Finds out which of the tasks that have just been taken from the store need no request.
    pub(super) async fn mark_known_pages(&self, mut tasks: Vec<Task>) -> Result<Vec<Task>> {
        if self.context.known_pages.is_none() {
            reuse::mark_known(&self.context, &mut tasks)?;
            return Ok(tasks);
        }
        let context = Arc::clone(&self.context);
        spawn_blocking(move || reuse::mark_known(&context, &mut tasks).map(|()| tasks)).await?
    }

    /// Adds a known page to the next batch.
    pub(super) fn reuse(&mut self, task: Task) {
        self.pages_to_reuse.push(task);
        if self.pages_to_reuse.len() == PAGES_PER_BATCH {
            self.start_reusing();
        }
    }

    /// Starts on the batch of known pages, unless it is empty. It holds a slot, as a request does.
    pub(super) fn start_reusing(&mut self) {
        if self.pages_to_reuse.is_empty() {
            return;
        }
        let tasks = std::mem::take(&mut self.pages_to_reuse);
        let context = Arc::clone(&self.context);
        self.requests.spawn_blocking(move || {
            let levels = tasks.iter().map(Task::level);
            Reply::Reused(reuse::reuse(&context, &tasks).map(|outcomes| outcomes.into_iter().zip(levels).collect()))
        });
    }
}
