//! When the crawl commits, and what it does once a commit is durable.

use std::time::Instant;

use anyhow::Result;
use scrape_core::frontier::Level;

use super::Crawl;
use super::group_commit::FinishedCommit;
use crate::net::fetch::Fetcher;
use crate::store::{Outcome, Store};

impl<S: Store, F: Fetcher> Crawl<S, F> {
    /// Adds an outcome to the next commit. `fetched_level` is the page's level, or `None` if it had no request.
    pub(super) fn add_outcome(&mut self, mut outcome: Outcome, fetched_level: Option<Level>) {
        self.manual_pages.note_outcome(&mut outcome, &self.context.fingerprinter);
        let now = Instant::now();
        let adds_requests = !outcome.results.requests.is_empty();
        let is_awaited = self.frontier.awaits_commit(outcome.host, adds_requests);
        self.commits.add(outcome, fetched_level, now);
        if is_awaited {
            self.commits.flush_soon(now);
        }
    }

    /// Starts a commit if the batch has waited long enough, or if nothing else could join it.
    pub(super) fn commit_if_due(&mut self, now: Instant) {
        if !self.has_pages_in_progress() && (self.is_stopping() || self.frontier.is_drained()) {
            self.commits.flush_soon(now);
        }
        if self.commits.due_at().is_some_and(|due_at| due_at <= now) {
            self.commits.batch(now).cookies = self.fetcher.unsaved_cookies(false);
            self.commits.start(&self.store, now);
        }
    }

    /// Saves the cookies and the time that no page's commit has held.
    pub(super) async fn commit_last_batch(&mut self) -> Result<()> {
        let now = Instant::now();
        self.commits.batch(now).cookies = self.fetcher.unsaved_cookies(true);
        self.commits.start(&self.store, now);
        self.commits.finished().await.transpose()?;
        Ok(())
    }

    /// Passes what a commit has made durable to the frontier and the outputs.
    pub(super) fn on_commit(&mut self, commit: FinishedCommit) {
        let now = Instant::now();
        // A worker gets the counts of the whole run when it syncs with the others.
        if !S::IS_SHARED {
            self.stats.add(&commit.result.change);
        }
        if commit.result.has_new_hosts {
            self.may_lease = true;
        }
        for fingerprint in commit.result.seen {
            self.context.known_links.insert(fingerprint);
        }
        for (host, backlog) in commit.result.arrivals {
            self.frontier.supply(host, Vec::new(), backlog, now);
        }
        for page in commit.fetched_pages {
            self.frontier.mark_committed(page.host, page.level, now);
        }
        (self.channels.on_commit)();
    }
}
