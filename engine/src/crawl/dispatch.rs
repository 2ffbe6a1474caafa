//! Doing what the frontier says is due: requests, and its dealings with the store.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context as _, Result};
use url::Url;

use super::visit::{self, Visit};
use super::{Crawl, Reply, access, outcome, robots_file};
use crate::net::fetch::Fetcher;
use crate::store::Store;
use scrape_core::frontier::{Step, Task};
use scrape_core::model::{Cause, Failure, HostId, Priority, Timestamp};

const HOSTS_A_LEASE: usize = 4096;

impl<S: Store, F: Fetcher> Crawl<S, F> {
    /// Returns when something will next be due, if that is known.
    pub(super) async fn start_what_is_due(&mut self) -> Result<Option<Instant>> {
        // New hosts join the busy ones at once. Past this many, they wait until there is room to serve them.
        if self.may_lease && self.frontier.held() < HOSTS_A_LEASE {
            self.lease().await?;
        }
        while self.may_start_more() {
            match self.frontier.next(Instant::now()) {
                Step::Fetch(task) => {
                    let (context, fetcher) = (Arc::clone(&self.context), Arc::clone(&self.fetcher));
                    self.requests.spawn(async move {
                        let visit = access::visit(&context, &*fetcher, &task).await;
                        Reply::Visit(task, visit)
                    });
                }
                Step::Robots(task) => {
                    let (context, fetcher) = (Arc::clone(&self.context), Arc::clone(&self.fetcher));
                    self.requests.spawn(async move {
                        let (outcome, reply) = robots_file::fetch(
                            context.site(&task.first_url),
                            &*fetcher,
                            &task.url,
                            task.attempts.deadline,
                        )
                        .await;
                        Reply::Robots(task, outcome, reply)
                    });
                }
                Step::HealthProbe(host, url) => {
                    let (context, fetcher) = (Arc::clone(&self.context), Arc::clone(&self.fetcher));
                    self.requests.spawn(async move {
                        let (outcome, failure) = visit::witness(&context, &*fetcher, &url).await;
                        Reply::HealthProbe(host, url, outcome, failure)
                    });
                }
                Step::Refuse(task, failure) => {
                    let visit = Visit { status: task.attempts.last_status, ..Visit::none(Some(failure)) };
                    match self.context.survey_of(&task.request) {
                        Some(_) => self.look_up(task, visit),
                        None => self.add(outcome::logged(&task, &visit), None),
                    }
                }
                Step::Refill { host, count, min_priority } => self.refill(host, count, min_priority).await?,
                Step::Reserve(limit) => {
                    let pages = self.store.reserve_pages(limit.domain.as_deref(), limit.pages).await?;
                    self.frontier.grant(limit, pages);
                }
                Step::Release(host, handover) => {
                    self.store.release(host, handover).await?;
                    self.may_lease = true;
                }
                Step::NoHostReady { .. } if self.may_lease => self.lease().await?,
                Step::NoHostReady { until } => return Ok(until),
                Step::Throttled { until } => return Ok(Some(until)),
            }
        }
        Ok(None)
    }

    async fn lease(&mut self) -> Result<()> {
        let leases = self.store.lease(HOSTS_A_LEASE, self.frontier.min_priority()).await?;
        self.may_lease = !leases.is_empty();
        if self.may_lease {
            self.adopt().await?;
        }
        let (now, wall_clock) = (Instant::now(), Timestamp::now());
        leases.into_iter().for_each(|lease| self.frontier.hold(lease, now, wall_clock));
        Ok(())
    }

    async fn refill(&mut self, host: HostId, count: usize, min_priority: Priority) -> Result<()> {
        let (taken, backlog) = self.store.take(host, count, min_priority).await?;
        let mut tasks = Vec::with_capacity(taken.len());
        for queued in taken {
            let url = Url::parse(&queued.request.url)
                .with_context(|| format!("the queue holds a bad URL: {}", queued.request.url))?;
            let task = Task::new(host, queued.request_id, url, queued.request);
            // A demand goes on only to pages that the crawl itself does not have.
            let is_manual_link =
                task.request.source.is_manual() && task.request.depth > 0 && task.request.redirects.is_empty();
            match self.context.check_request(&task.url, &task.request) {
                Ok(())
                    if is_manual_link
                        && self.store.has_seen(Some(host), self.context.fingerprinter.for_link(&task.url)).await? =>
                {
                    self.add(outcome::bare(&task), None)
                }
                Ok(()) if queued.is_poison => {
                    let failure = Failure::new(
                        Cause::Body,
                        "workers have died three times with this page in hand, so it is set aside",
                    );
                    self.add(outcome::logged(&task, &Visit::none(Some(failure))), None);
                }
                Ok(()) => tasks.push(task),
                Err(rule) => self.add(outcome::dropped(&task, rule), None),
            }
        }
        self.frontier.supply(host, tasks, backlog, Instant::now());
        Ok(())
    }
}
