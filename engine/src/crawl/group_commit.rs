//! Gathers outcomes into batches, and commits one batch at a time while the next fills.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::task::JoinHandle;

use crate::store::{Batch, CommitResult, Outcome, Store};
use scrape_core::model::HostId;

/// The longest that a finished page waits for its commit to start.
const LONGEST_WAIT: Duration = Duration::from_millis(80);
/// A batch this large is committed at once, and no new request starts until it has been.
const MAX_BATCH_BYTES: usize = 8 << 20;

/// The host and depth of each page in a batch that had a request.
pub type Visited = Vec<(HostId, u32)>;

pub struct GroupCommit {
    batch: Batch,
    bytes: usize,
    due: Option<Instant>,
    visited: Visited,
    running: Option<(JoinHandle<Result<CommitResult>>, Visited)>,
    last_started: Instant,
}

impl GroupCommit {
    pub fn new(now: Instant) -> Self {
        Self { batch: Batch::default(), bytes: 0, due: None, visited: Vec::new(), running: None, last_started: now }
    }

    /// The batch that is filling, which from now on needs a commit.
    pub fn batch(&mut self, now: Instant) -> &mut Batch {
        self.due.get_or_insert(now + LONGEST_WAIT);
        &mut self.batch
    }

    /// `visited_depth` is None for a page that had no request.
    pub fn add(&mut self, outcome: Outcome, visited_depth: Option<u32>, now: Instant) {
        self.bytes += outcome.size_bytes();
        self.visited.extend(visited_depth.map(|depth| (outcome.host, depth)));
        self.batch(now).outcomes.push(outcome);
        if !self.has_room() {
            self.hurry(now);
        }
    }

    /// Something is waiting for this batch.
    pub fn hurry(&mut self, now: Instant) {
        self.due = self.due.map(|due| due.min(now));
    }

    pub fn has_room(&self) -> bool {
        self.bytes < MAX_BATCH_BYTES
    }

    pub fn is_idle(&self) -> bool {
        self.due.is_none() && self.running.is_none()
    }

    /// When the next commit should start, unless one is running.
    pub fn due(&self) -> Option<Instant> {
        self.due.filter(|_| self.running.is_none())
    }

    pub fn start<S: Store>(&mut self, store: &Arc<S>, now: Instant) {
        let mut batch = std::mem::take(&mut self.batch);
        batch.active = now - std::mem::replace(&mut self.last_started, now);
        let store = Arc::clone(store);
        self.running =
            Some((tokio::spawn(async move { store.commit(batch).await }), std::mem::take(&mut self.visited)));
        (self.bytes, self.due) = (0, None);
    }

    /// Waits for the running commit, and returns it with the pages that were visited for it. None if none is running.
    pub async fn finished(&mut self) -> Option<Result<(CommitResult, Visited)>> {
        let result = (&mut self.running.as_mut()?.0).await;
        let (_, visited) = self.running.take()?;
        Some(result.map_err(Into::into).and_then(|receipt| Ok((receipt?, visited))))
    }
}
