//! Stage 11: gathering outcomes into batches, and committing one batch at a time while the next fills.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use scrape_core::frontier::Level;
use scrape_core::model::HostId;
use tokio::task::JoinHandle;
use tracing::Instrument;

use crate::store::{Batch, CommitResult, Outcome, Store};

/// The longest that a finished page waits for its commit to start.
const MAX_WAIT: Duration = Duration::from_millis(80);
/// A batch this large is committed at once, and no new request starts until it has been.
const MAX_BATCH_BYTES: usize = 8 << 20;

/// A page for which a request was made. The frontier counts it as in progress until it is committed.
pub struct FetchedPage {
    /// The page's host.
    pub host: HostId,
    /// The page's level.
    pub level: Level,
}

/// A commit that has become durable.
pub struct FinishedCommit {
    /// What the store has made of the batch.
    pub result: CommitResult,
    /// The batch's pages that had a request.
    pub fetched_pages: Vec<FetchedPage>,
}

struct RunningCommit {
    task: JoinHandle<Result<CommitResult>>,
    fetched_pages: Vec<FetchedPage>,
}

/// The batch that is filling, and the commit that is running.
pub struct GroupCommit {
    batch: Batch,
    batch_bytes: usize,
    fetched_pages: Vec<FetchedPage>,
    /// When the batch should be committed. It is `None` while the batch is empty.
    due_at: Option<Instant>,
    running: Option<RunningCommit>,
    last_started_at: Instant,
}

impl GroupCommit {
    /// Returns an empty batch. The run's active time counts from `now`.
    pub fn new(now: Instant) -> Self {
        Self {
            batch: Batch::default(),
            batch_bytes: 0,
            fetched_pages: Vec::new(),
            due_at: None,
            running: None,
            last_started_at: now,
        }
    }

    /// Returns the batch that is filling, which from now on needs a commit.
    pub fn batch(&mut self, now: Instant) -> &mut Batch {
        self.due_at.get_or_insert(now + MAX_WAIT);
        &mut self.batch
    }

    /// Adds a request's outcome. `fetched_level` is the page's level, or `None` if no request was made for it.
    pub fn add(&mut self, outcome: Outcome, fetched_level: Option<Level>, now: Instant) {
        self.batch_bytes += outcome.size_bytes();
        if let Some(level) = fetched_level {
            self.fetched_pages.push(FetchedPage { host: outcome.host, level });
        }
        self.batch(now).outcomes.push(outcome);
        if !self.has_room() {
            self.flush_soon(now);
        }
    }

    /// Makes the batch due at once, unless it is empty, because something is waiting for it.
    pub fn flush_soon(&mut self, now: Instant) {
        if let Some(due_at) = &mut self.due_at {
            *due_at = now.min(*due_at);
        }
    }

    /// Returns whether the batch is small enough for the crawl to start more requests.
    pub fn has_room(&self) -> bool {
        self.batch_bytes < MAX_BATCH_BYTES
    }

    /// Returns whether everything that has been added is committed.
    pub fn is_idle(&self) -> bool {
        self.due_at.is_none() && self.running.is_none()
    }

    /// Returns when the next commit should start. It is `None` while the batch is empty or a commit is running.
    pub fn due_at(&self) -> Option<Instant> {
        if self.running.is_some() { None } else { self.due_at }
    }

    /// Starts to commit the batch, and begins a new one. No other commit may be running.
    pub fn start<S: Store>(&mut self, store: &Arc<S>, now: Instant) {
        let mut batch = std::mem::take(&mut self.batch);
        batch.active_time = now - self.last_started_at;
        self.last_started_at = now;
        self.batch_bytes = 0;
        self.due_at = None;

        let store = Arc::clone(store);
        let task = tokio::spawn(async move { store.commit(batch).await }.in_current_span());
        self.running = Some(RunningCommit { task, fetched_pages: std::mem::take(&mut self.fetched_pages) });
    }

    /// Waits for the running commit, or returns `None` if none is running. Cancelling the wait loses nothing.
    pub async fn finished(&mut self) -> Option<Result<FinishedCommit>> {
        let running = self.running.as_mut()?;
        let joined = (&mut running.task).await;
        let fetched_pages = self.running.take()?.fetched_pages;
        Some(match joined {
            Ok(Ok(result)) => Ok(FinishedCommit { result, fetched_pages }),
            Ok(Err(error)) => Err(error),
            Err(panic) => Err(panic.into()),
        })
    }
}
