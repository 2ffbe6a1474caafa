//! Passing on what has come back: to the frontier for a retry, or to the request's next stage.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use scrape_core::frontier::{Level, RobotsReply, RobotsTask, Task};
use scrape_core::model::{Failure, HostId, Timestamp};
use scrape_core::policy::retry::AttemptOutcome;
use scrape_core::policy::robots::Robots;
use url::Url;

use super::extraction::ProcessedPage;
use super::{Crawl, seeding};
use crate::net::fetch::Fetcher;
use crate::pipeline::{self, FetchResult, NextStage};
use crate::store::{Outcome, Store};

/// How long a stop waits for look-ups and downloads, which can take much longer than a page.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

/// The end of something that the crawl has spawned.
pub enum Reply {
    /// One attempt at a page or a sitemap. An error stops the run.
    Page { task: Box<Task>, result: Result<FetchResult> },
    /// One attempt at a robots.txt.
    Robots { task: Box<RobotsTask>, outcome: AttemptOutcome, reply: RobotsReply },
    /// A request that shows whether a host is down.
    HealthProbe { host: HostId, url: Url, outcome: AttemptOutcome, failure: Option<Failure> },
    /// The look-ups of stage 8.
    Enriched { task: Box<Task>, next: NextStage },
    /// The outcomes of a batch of known pages, each with its page's level. An error stops the run.
    Reused(Result<Vec<(Outcome, Level)>>),
    /// Look-ups or a download that were cancelled because the crawl is stopping. The request stays queued.
    Cancelled,
}

impl<S: Store, F: Fetcher> Crawl<S, F> {
    /// Handles the end of a request or of a site's look-ups.
    pub(super) fn on_reply(&mut self, reply: Reply) -> Result<()> {
        let now = Instant::now();
        match reply {
            Reply::Page { task, result } => self.on_attempt(task, result?, now),
            Reply::Robots { task, outcome, reply } => self.on_robots(task, outcome, reply, now),
            Reply::HealthProbe { host, url, outcome, failure } => {
                self.frontier.health_probe_finished(host, &url, outcome, failure.as_ref(), now);
            }
            Reply::Enriched { task, next } => {
                let level = task.level();
                self.advance(task, next, Some(level));
            }
            Reply::Reused(outcomes) => {
                for (outcome, level) in outcomes? {
                    self.add_outcome(outcome, Some(level));
                }
            }
            Reply::Cancelled => {}
        }

        // A host's pause and lowered rate are stored, so that a restart keeps to them.
        let throttles = self.frontier.take_throttles(now, Timestamp::now());
        if !throttles.is_empty() {
            self.commits.batch(now).throttles.extend(throttles);
        }
        Ok(())
    }

    /// Runs stage 7.
    fn on_attempt(&mut self, mut task: Box<Task>, result: FetchResult, now: Instant) {
        if result.has_made_progress {
            task.attempts.note_progress();
        }
        // The frontier keeps a task that it will try again.
        let Some(task) = self.frontier.fetch_finished(task, result.outcome, result.failure.as_ref(), now) else {
            return;
        };

        let classified = pipeline::classify(&self.context, &task, result);
        if let Some(host) = classified.adopted_host {
            self.commits.batch(now).adopted.push(host);
        }
        let level = task.level();
        self.advance(task, classified.next, Some(level));
    }

    /// Sends a request to its next stage. `fetched_level` is the page's level, or `None` if it had no request.
    pub(super) fn advance(&mut self, task: Box<Task>, next: NextStage, fetched_level: Option<Level>) {
        match next {
            NextStage::Enrich(result) => self.start_look_ups(task, result),
            NextStage::Process(result) => self.extraction.submit(task, result, fetched_level),
            NextStage::Commit(outcome) => self.add_outcome(*outcome, fetched_level),
        }
    }

    /// Starts stage 8. A site's look-ups hold a slot, as a request does.
    fn start_look_ups(&mut self, task: Box<Task>, result: FetchResult) {
        let context = Arc::clone(&self.context);
        self.spawn_until_stop(async move {
            let next = pipeline::enrich(&context, &task, result).await;
            Reply::Enriched { task, next }
        });
    }

    /// Runs `work` in one of the crawl's slots, and cancels it if it goes on for long after a stop.
    pub(super) fn spawn_until_stop(&mut self, work: impl Future<Output = Reply> + Send + 'static) {
        let mut stop = self.channels.stop.clone();
        let give_up = async move {
            // A closed channel means that the run is over, which is as good as a stop.
            _ = stop.wait_for(Option::is_some).await;
            tokio::time::sleep(STOP_TIMEOUT).await;
        };
        self.spawn(async move {
            tokio::select! {
                reply = work => reply,
                () = give_up => Reply::Cancelled,
            }
        });
    }

    fn on_robots(&mut self, task: Box<RobotsTask>, outcome: AttemptOutcome, mut reply: RobotsReply, now: Instant) {
        if let RobotsReply::Rules(rules) = &mut reply {
            let listed = std::mem::take(&mut rules.sitemaps);
            let sitemaps = seeding::discovered_sitemaps(&self.context, &task.first_url, &listed);
            if !sitemaps.is_empty() {
                self.commits.batch(now).seeds.extend(sitemaps);
                self.commits.flush_soon(now);
            }
        }
        // With `robots = false` the file is read only for its sitemaps.
        if !self.context.config.crawl.robots && !matches!(reply, RobotsReply::Redirect(_)) {
            reply = RobotsReply::Rules(Robots::default());
        }
        self.frontier.robots_finished(task, outcome, reply, now);
    }

    /// Adds a page that has been read to the next commit, and suspends its host if a plugin keeps failing there.
    pub(super) fn on_processed(&mut self, page: ProcessedPage) {
        let plugins = self.context.extractor.plugins();
        let has_plugin_failure = page.outcome.results.plugin_results.iter().any(|result| result.failure.is_some());
        if has_plugin_failure
            && let Some(reason) = self.frontier.suspend_if(page.outcome.host, |host| plugins.suspension_reason(host))
        {
            tracing::warn!(
                "{}, so that site is suspended and the others go on. Fix the plugin, or raise its `max_failures`.",
                reason.detail
            );
        }
        self.add_outcome(page.outcome, page.fetched_level);
    }

    /// Resumes each suspended host whose failing plugin has been replaced.
    pub(super) fn resume_recovered_hosts(&mut self, now: Instant) {
        let plugins = self.context.extractor.plugins();
        for host in self.frontier.resume_if(|host| plugins.suspension_reason(host).is_none(), now) {
            tracing::info!("{host} is resumed.");
        }
    }

    /// Handles suspended hosts when nothing else is left to crawl. They have waited until now for a fixed plugin.
    pub(super) fn resume_or_abandon_suspended_hosts(&mut self) {
        self.resume_recovered_hosts(Instant::now());
        if self.frontier.is_drained() {
            self.frontier.abandon_suspended_hosts(Instant::now());
        }
    }
}
