//! Doing what the frontier says is due: requests, and its dealings with the store.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context as _, Result};
use url::Url;

use super::visit::{self, Visit};
use super::{Crawl, Reply, access, outcome, robots_file};
use crate::fetch::Fetcher;
use crate::frontier::{Job, Step};
use crate::model::{Cause, Failure, HostId, Priority, Timestamp};
use crate::store::Store;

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
                Step::Visit(job) => {
                    let (context, fetcher) = (Arc::clone(&self.context), Arc::clone(&self.fetcher));
                    self.requests.spawn(async move {
                        let visit = access::visit(&context, &*fetcher, &job).await;
                        Reply::Visit(job, visit)
                    });
                }
                Step::Robots(job) => {
                    let (context, fetcher) = (Arc::clone(&self.context), Arc::clone(&self.fetcher));
                    self.requests.spawn(async move {
                        let (signal, reply) = robots_file::fetch(
                            context.site(&job.first_url),
                            &*fetcher,
                            &job.url,
                            job.attempts.deadline,
                        )
                        .await;
                        Reply::Robots(job, signal, reply)
                    });
                }
                Step::Witness(host, url) => {
                    let (context, fetcher) = (Arc::clone(&self.context), Arc::clone(&self.fetcher));
                    self.requests.spawn(async move {
                        let (signal, failure) = visit::witness(&context, &*fetcher, &url).await;
                        Reply::Witness(host, url, signal, failure)
                    });
                }
                Step::Refuse(job, failure) => {
                    let visit = Visit { status: job.attempts.last_status, ..Visit::none(Some(failure)) };
                    match self.context.survey_of(&job.request) {
                        Some(_) => self.look_up(job, visit),
                        None => self.add(outcome::logged(&job, &visit), None),
                    }
                }
                Step::Refill { host, count, floor } => self.refill(host, count, floor).await?,
                Step::Reserve(limit) => {
                    let pages = self.store.reserve_pages(limit.domain.as_deref(), limit.pages).await?;
                    self.frontier.grant(limit, pages);
                }
                Step::Release(host, handover) => {
                    self.store.release(host, handover).await?;
                    self.may_lease = true;
                }
                Step::Starved { .. } if self.may_lease => self.lease().await?,
                Step::Starved { until } => return Ok(until),
                Step::Throttled { until } => return Ok(Some(until)),
            }
        }
        Ok(None)
    }

    async fn lease(&mut self) -> Result<()> {
        let leases = self.store.lease(HOSTS_A_LEASE, self.frontier.floor()).await?;
        self.may_lease = !leases.is_empty();
        if self.may_lease {
            self.adopt().await?;
        }
        let (now, wall_clock) = (Instant::now(), Timestamp::now());
        leases.into_iter().for_each(|lease| self.frontier.hold(lease, now, wall_clock));
        Ok(())
    }

    async fn refill(&mut self, host: HostId, count: usize, floor: Priority) -> Result<()> {
        let (taken, backlog) = self.store.take(host, count, floor).await?;
        let mut jobs = Vec::with_capacity(taken.len());
        for queued in taken {
            let url = Url::parse(&queued.request.url)
                .with_context(|| format!("the queue holds a bad URL: {}", queued.request.url))?;
            let job = Job::new(host, queued.ticket, url, queued.request);
            // A demand goes on only to pages that the crawl itself does not have.
            let is_spillover =
                job.request.source.is_asked() && job.request.depth > 0 && job.request.redirects.is_empty();
            match self.context.check_request(&job.url, &job.request) {
                Ok(())
                    if is_spillover
                        && self.store.has_seen(Some(host), self.context.identity.of_link(&job.url)).await? =>
                {
                    self.add(outcome::bare(&job), None)
                }
                Ok(()) if queued.is_lethal => {
                    let failure = Failure::new(
                        Cause::Body,
                        "workers have died three times with this page in hand, so it is set aside",
                    );
                    self.add(outcome::logged(&job, &Visit::none(Some(failure))), None);
                }
                Ok(()) => jobs.push(job),
                Err(rule) => self.add(outcome::dropped(&job, rule), None),
            }
        }
        self.frontier.supply(host, jobs, backlog, Instant::now());
        Ok(())
    }
}
