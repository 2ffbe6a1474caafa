//! The crawl loop, which carries many requests at once through the stages in `pipeline/`.
//!
//! One task owns the frontier and makes every decision. Requests, extraction and commits run beside it and report back.
//! [`Crawl::may_start_more`] is the only test for backpressure, and [`Crawl::is_idle`] the only test for completion.

mod channels;
mod commits;
mod dispatch;
mod extraction;
mod group_commit;
mod known_pages;
mod manual;
mod ramp;
mod replies;
mod seeding;
mod workers;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
pub use channels::{Controls, CrawlChannels, ManualRequest, Snapshot, StopReason};
use extraction::ExtractionQueue;
use group_commit::GroupCommit;
use manual::ManualPages;
use ramp::Ramp;
use replies::Reply;
use scrape_core::frontier::{Frontier, FrontierSettings, HostLimits, Task};
use scrape_core::model::{Priority, Stats};
use tokio::sync::Notify;
use tokio::task::{JoinError, JoinSet};

use crate::net::fetch::Fetcher;
use crate::net::fetch::sockets::Reservation;
use crate::pipeline::{Context, ExtractionPool};
use crate::store::{FinishReason, Store};

/// How often the crawl publishes a snapshot, and looks for hosts that it can resume and sockets that it can take.
const SNAPSHOT_INTERVAL: Duration = Duration::from_millis(250);

/// What a crawl works with.
pub struct CrawlParts<S, F> {
    /// What the stages read.
    pub context: Context,
    /// The open run.
    pub store: Arc<S>,
    /// What sends the requests.
    pub fetcher: Arc<F>,
    /// The run's number.
    pub run: u32,
    /// The run's counts so far.
    pub stats: Stats,
    /// Why the run had finished, if it has been reopened for manual requests.
    pub reopens_after: Option<FinishReason>,
    /// The sockets for its requests in flight, which are `http.concurrency` unless the process is short of them.
    pub sockets: Arc<Reservation>,
    /// The limits on each host, which all crawls in the process share.
    pub host_limits: HostLimits,
    /// The threads that run plugins, which all crawls in the process share.
    pub extraction_pool: ExtractionPool,
    /// How the crawl is steered and watched.
    pub channels: CrawlChannels,
}

/// Crawls until the run is finished, and returns why it is. It returns `None` if the crawl was stopped first.
pub async fn crawl<S: Store, F: Fetcher>(parts: CrawlParts<S, F>) -> Result<Option<FinishReason>> {
    let CrawlParts { store, fetcher, mut stats, sockets, host_limits, extraction_pool, channels, .. } = parts;
    let context = Arc::new(parts.context);
    let start = Instant::now();
    seeding::commit_seeds(&context, &*store, &channels.stop, &mut stats).await?;
    seeding::commit_start_hooks(&context, &*store, &mut stats).await?;

    let host_freed = Arc::new(Notify::new());
    let notifier = Arc::clone(&host_freed);
    let waker = Arc::new(move || notifier.notify_one());
    let manual_pages = ManualPages::new(parts.run, parts.reopens_after);
    let mut settings = FrontierSettings::from(&*context.config);
    let mut deadline = context.config.crawl.max_duration.map(|limit| start + limit);
    if manual_pages.are_all_that_is_left() {
        settings.min_priority = Priority::Continuation;
        deadline = None;
    }
    let crawl = Crawl {
        frontier: Frontier::new(settings, host_limits, waker, fastrand::Rng::new(), Instant::now()),
        host_freed,
        requests: JoinSet::new(),
        pages_to_reuse: Vec::new(),
        sockets,
        ramp: Ramp::new(start),
        extraction: ExtractionQueue::new(extraction_pool, Arc::clone(&context)),
        commits: GroupCommit::new(start),
        stats,
        may_lease: true,
        manual_pages,
        deadline,
        is_out_of_time: false,
        is_paused: false,
        synced_at: Instant::now(),
        agreed_finish: None,
        context,
        store,
        fetcher,
        channels,
    };
    crawl.run().await
}

struct Crawl<S, F> {
    context: Arc<Context>,
    store: Arc<S>,
    fetcher: Arc<F>,
    channels: CrawlChannels,
    frontier: Frontier,
    /// Is notified when another crawl has made room on a host that the frontier is waiting for.
    host_freed: Arc<Notify>,
    /// The requests and look-ups that are in flight.
    requests: JoinSet<Reply>,
    /// The known pages that the frontier has handed out in this turn of the loop.
    pages_to_reuse: Vec<Task>,
    sockets: Arc<Reservation>,
    ramp: Ramp,
    extraction: ExtractionQueue,
    commits: GroupCommit,
    stats: Stats,
    /// Whether the store may have hosts that the frontier does not hold.
    may_lease: bool,
    manual_pages: ManualPages,
    /// When `max_duration` runs out. It is `None` once that has happened.
    deadline: Option<Instant>,
    is_out_of_time: bool,
    is_paused: bool,
    /// When this worker last exchanged news with the others, in a shared run.
    synced_at: Instant,
    /// Set once the workers of a shared run have agreed that it is over.
    agreed_finish: Option<FinishReason>,
}

impl<S: Store, F: Fetcher> Crawl<S, F> {
    async fn run(mut self) -> Result<Option<FinishReason>> {
        if S::IS_SHARED {
            self.frontier.drain_global_rate();
            self.sync_workers(false).await?;
        }
        let mut next_snapshot = Instant::now();
        let mut timer = std::pin::pin!(tokio::time::sleep_until(next_snapshot.into()));
        let mut controls = self.channels.controls.subscribe();
        self.apply_controls();

        loop {
            // A page that has arrived must count toward the backlog before another request takes its place.
            let reply = self.requests.try_join_next();
            self.on_replies(reply)?;
            let next_request = self.start_what_is_due().await?;
            self.start_reusing();
            let is_idle = self.is_idle();
            if is_idle && !self.is_stopping() && self.frontier.has_suspended_hosts() {
                self.resume_or_abandon_suspended_hosts();
                continue;
            }
            if is_idle && self.manual_pages.are_all_that_is_left() {
                self.is_out_of_time = true;
            }
            // An idle worker of a shared run waits, since the others may yet find work for it.
            if is_idle && (self.is_stopping() || !S::IS_SHARED) {
                break;
            }
            let next_sync = self.next_sync(is_idle);
            if next_sync.is_some_and(|time| time <= Instant::now()) {
                self.sync_workers(is_idle).await?;
                continue;
            }

            let now = Instant::now();
            self.commit_if_due(now);
            if now >= next_snapshot {
                self.publish_snapshot(now);
                self.resume_recovered_hosts(now);
                next_snapshot = now + SNAPSHOT_INTERVAL;
            }

            let other_times = [next_request, self.commits.due_at(), self.deadline, next_sync];
            let wake_at = other_times.into_iter().flatten().fold(next_snapshot, Instant::min);
            if timer.deadline() != wake_at.into() {
                timer.as_mut().reset(wake_at.into());
            }
            tokio::select! {
                biased;
                Ok(()) = controls.changed() => self.apply_controls(),
                Some(commit) = self.commits.finished() => self.on_commit(commit?),
                page = self.extraction.next(), if self.commits.has_room() => self.on_processed(page),
                Some(reply) = self.requests.join_next() => self.on_replies(Some(reply))?,
                () = &mut timer => {}
                () = self.host_freed.notified() => {}
            }
            self.check_deadline();
        }

        self.commit_last_batch().await?;
        Ok(self.finish_reason())
    }

    /// Handles `first`, and then every other reply that is ready.
    fn on_replies(&mut self, first: Option<Result<Reply, JoinError>>) -> Result<()> {
        let mut next = first;
        while let Some(reply) = next {
            self.on_reply(reply.context("a request ended in a panic")?)?;
            self.ramp.on_replies(self.requests.len());
            next = self.requests.try_join_next();
        }
        Ok(())
    }

    fn is_stopping(&self) -> bool {
        self.is_out_of_time || self.agreed_finish.is_some() || self.channels.stop.borrow().is_some()
    }

    /// Returns whether every later stage has room for another request.
    fn may_start_more(&self) -> bool {
        !self.is_stopping()
            && !self.is_paused
            && self.store.may_fetch()
            && self.requests.len() < self.sockets.sockets()
            && self.extraction.has_room()
            && self.commits.has_room()
    }

    /// Returns whether any page is between the frontier and its commit.
    fn has_pages_in_progress(&self) -> bool {
        !self.requests.is_empty() || !self.extraction.is_idle()
    }

    /// Returns whether all that has been started is committed, and there is nothing more to start.
    fn is_idle(&self) -> bool {
        let has_nothing_to_start = self.is_stopping() || (self.frontier.is_drained() && !self.may_lease);
        !self.has_pages_in_progress() && self.commits.is_idle() && has_nothing_to_start
    }

    fn check_deadline(&mut self) {
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            self.deadline = None;
            self.is_out_of_time = true;
            // What is in flight is cancelled, and stays queued. Waiting would let one slow page stretch the limit.
            self.requests = JoinSet::new();
        }
    }

    /// Returns why the run is finished once the loop has ended, or `None` if it was only stopped.
    fn finish_reason(&self) -> Option<FinishReason> {
        if self.channels.stop.borrow().is_some() {
            return None;
        }
        if self.agreed_finish.is_some() {
            return self.agreed_finish;
        }
        if self.stats.queued() == 0 && !S::IS_SHARED {
            Some(FinishReason::Complete)
        } else if self.is_out_of_time {
            Some(FinishReason::MaxDuration)
        } else {
            Some(FinishReason::MaxPages)
        }
    }

    /// Takes up the pause, the rates and the manual requests that the user has set.
    fn apply_controls(&mut self) {
        let now = Instant::now();
        self.channels.controls.send_if_modified(|controls| {
            self.is_paused = controls.is_paused;
            if self.is_paused {
                self.frontier.note_paused();
            }
            self.frontier.set_rates(&controls.rates, now);
            for host in std::mem::take(&mut controls.newly_set_rates) {
                self.frontier.end_slowdown(&host, now);
            }
            for request in controls.manual_requests.drain(..) {
                self.commits.batch(now).seeds.push(request.into());
                self.commits.flush_soon(now);
            }
            // Taking the requests out is no change that anyone needs to be woken for.
            false
        });
    }

    fn publish_snapshot(&self, now: Instant) {
        let queued = self.stats.queued();
        (self.channels.on_snapshot)(Snapshot {
            stats: self.stats.clone(),
            remaining: self.frontier.within_budget(queued),
            in_flight: self.requests.len(),
            concurrency: self.sockets.sockets(),
            eta: self.frontier.eta(queued, now),
            hosts: self.frontier.busiest_hosts(now),
            plugins: self.context.extractor.plugins().states(),
        });
    }
}
