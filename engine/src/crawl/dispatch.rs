//! Doing what the frontier says is due: starting requests, and moving hosts and requests between it and the store.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context as _, Result};
use scrape_core::frontier::{RobotsTask, Step, Task};
use scrape_core::model::{Cause, Failure, HostId, Priority, Timestamp};
use tracing::Instrument;
use url::Url;

use super::Crawl;
use super::replies::Reply;
use crate::net::fetch::Fetcher;
use crate::pipeline::{self, FetchResult, NextStage, outcome, robots};
use crate::store::Store;

/// How many hosts are taken from the store at once.
const HOSTS_PER_LEASE: usize = 4096;

impl<S: Store, F: Fetcher> Crawl<S, F> {
    /// Takes the frontier's steps until none is due or there is no room. It returns when the next is due, if it knows.
    pub(super) async fn start_what_is_due(&mut self) -> Result<Option<Instant>> {
        // New hosts join the busy ones at once. Past this many, they wait until the frontier has none that is ready.
        if self.may_lease && self.frontier.host_count() < HOSTS_PER_LEASE {
            self.lease_hosts().await?;
        }
        while self.may_start_more() {
            let now = Instant::now();
            if let Some(until) = self.ramp.blocked_until(self.requests.len(), now) {
                return Ok(Some(until));
            }
            match self.frontier.next(now) {
                Step::Fetch(task) => self.start_page(task),
                Step::Reuse(task) => self.reuse(*task),
                Step::Robots(task) => self.start_robots(task),
                Step::HealthProbe(host, url) => self.start_health_probe(host, url),
                Step::Refuse(task, failure) => self.refuse(task, failure),
                Step::Refill { host, count, min_priority } => self.refill(host, count, min_priority).await?,
                Step::Reserve(limit) => {
                    let pages = self.store.reserve_pages(limit.domain.as_deref(), limit.pages).await?;
                    self.frontier.grant(limit, pages);
                }
                Step::Release(host, handover) => {
                    self.store.release(host, handover).await?;
                    self.may_lease = true;
                }
                Step::NoHostReady { .. } if self.may_lease => self.lease_hosts().await?,
                Step::NoHostReady { until } => return Ok(until),
                Step::Throttled { until } => return Ok(Some(until)),
            }
        }
        Ok(None)
    }

    /// Runs `work` beside the loop, in one of the crawl's slots for requests.
    pub(super) fn spawn(&mut self, work: impl Future<Output = Reply> + Send + 'static) {
        self.requests.spawn(work.in_current_span());
    }

    fn start_page(&mut self, task: Box<Task>) {
        let context = Arc::clone(&self.context);
        let fetcher = Arc::clone(&self.fetcher);
        let is_file = context.is_download(&task.request);
        let attempt = async move {
            let result = pipeline::attempt(&context, &*fetcher, task.as_ref().into()).await;
            Reply::Page { task, result }
        };
        // A file may take hours, and the next start goes on from what has arrived.
        if is_file { self.spawn_until_stop(attempt) } else { self.spawn(attempt) }
    }

    fn start_robots(&mut self, task: Box<RobotsTask>) {
        let context = Arc::clone(&self.context);
        let fetcher = Arc::clone(&self.fetcher);
        self.spawn(async move {
            let site = context.site(&task.first_url);
            let (outcome, reply) = robots::fetch(site, &*fetcher, &task.url, task.attempts.deadline).await;
            Reply::Robots { task, outcome, reply }
        });
    }

    fn start_health_probe(&mut self, host: HostId, url: Url) {
        let context = Arc::clone(&self.context);
        let fetcher = Arc::clone(&self.fetcher);
        self.spawn(async move {
            let (outcome, failure) = pipeline::probe_health(&context, &*fetcher, &url).await;
            Reply::HealthProbe { host, url, outcome, failure }
        });
    }

    /// Fails a page that the frontier will make no further request for.
    fn refuse(&mut self, task: Box<Task>, failure: Failure) {
        let mut result = FetchResult::failed(failure);
        result.status = task.attempts.last_status;
        let classified = pipeline::classify(&self.context, &task, result);
        self.advance(task, classified.next, None);
    }

    async fn lease_hosts(&mut self) -> Result<()> {
        let leases = self.store.lease(HOSTS_PER_LEASE, self.frontier.min_priority()).await?;
        self.may_lease = !leases.is_empty();
        if leases.is_empty() {
            return Ok(());
        }
        // A new host may be in scope only because another worker's seed has redirected to it.
        self.adopt_hosts().await?;

        let now = Instant::now();
        let wall_clock = Timestamp::now();
        for lease in leases {
            self.frontier.add_host(lease, now, wall_clock);
        }
        Ok(())
    }

    /// Moves a host's next requests from the store to the frontier.
    async fn refill(&mut self, host: HostId, count: usize, min_priority: Priority) -> Result<()> {
        let (taken, backlog) = self.store.take(host, count, min_priority).await?;
        let mut tasks = Vec::with_capacity(taken.len());
        for queued in taken {
            // A request that is not handed to the frontier stays in the stored queue.
            if self.manual_pages.are_all_that_is_left() && !queued.request.source.is_manual() {
                continue;
            }
            let url = Url::parse(&queued.request.url)
                .with_context(|| format!("the queue holds a bad URL: {}", queued.request.url))?;
            let task = Task::new(host, queued.request_id, url, queued.request);
            match self.stage_without_request(&task, queued.is_poison).await? {
                Some(next) => self.advance(Box::new(task), next, None),
                None => tasks.push(task),
            }
        }
        let tasks = self.mark_known_pages(tasks).await?;
        self.frontier.supply(host, tasks, backlog, Instant::now());
        Ok(())
    }

    /// Returns the next stage of a queued request that should not be made after all, or `None` if it should.
    async fn stage_without_request(&mut self, task: &Task, is_poison: bool) -> Result<Option<NextStage>> {
        // The config may have been edited since the request was queued.
        if let Err(reason) = self.context.check_request(&task.url, &task.request) {
            return Ok(Some(pipeline::classify_barred(&self.context, task, reason)));
        }

        if task.request.source.is_manual() && !self.is_manual_request_needed(task).await? {
            return Ok(Some(NextStage::Commit(Box::new(outcome::unlogged(task)))));
        }

        if is_poison {
            let detail = "workers have died three times while processing this page, so it is not tried again";
            let result = FetchResult::failed(Failure::new(Cause::Body, detail));
            return Ok(Some(NextStage::Commit(Box::new(outcome::logged(task, &result)))));
        }
        Ok(None)
    }
}
