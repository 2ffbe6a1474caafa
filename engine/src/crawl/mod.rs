//! The crawl loop.
//!
//! ```text
//! frontier -> visit -> plugins and links -> commit -> outputs
//!     ^                                       |
//!     +---------------------------------------+
//! ```
//!
//! One task owns the frontier and decides everything; visits, extraction and commits run beside it and report back.
//! `may_start_more` is the only backpressure, and `is_finished` the only way out.

mod access;
mod admit;
mod context;
mod controls;
mod dispatch;
mod extractors;
mod group_commit;
mod listing;
mod outcome;
mod plugin_results;
mod replies;
mod revalidate;
mod robots_file;
mod seeding;
pub mod single;
mod visit;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
pub use context::Context;
pub use controls::{Controls, ManualRequest};
use extractors::{Extracted, Extractors};
use group_commit::{GroupCommit, Visited};
pub use plugin_results::PluginResults;
use tokio::sync::watch;
use tokio::task::JoinSet;
use url::Url;
use visit::Visit;

use crate::net::fetch::Fetcher;
use crate::store::{CommitResult, FinishReason, Outcome, Store, WorkerUpdate};
use scrape_core::frontier::{Eta, Frontier, HostState, RobotsReply, RobotsTask, Task};
use scrape_core::model::{Failure, HostId, Stats};
use scrape_core::policy::retry::AttemptOutcome;

const CONFER_EVERY: Duration = Duration::from_millis(400);
const SNAPSHOT_EVERY: Duration = Duration::from_millis(250);

/// Why the crawl is asked to stop before its end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    Interrupt,
    Terminate,
    /// An output failed, or its reader has gone.
    Output,
}

/// The crawl at one moment, for whoever is watching.
#[derive(Clone)]
pub struct Snapshot {
    pub stats: Stats,
    /// Queued requests that `max_pages` leaves room for.
    pub remaining: u64,
    pub in_flight: usize,
    pub eta: Eta,
    /// The busiest.
    pub hosts: Vec<HostState>,
}

/// How the crawl is stopped and watched. It knows nothing of who is at the other end.
pub struct Wires {
    pub stop: watch::Receiver<Option<Stop>>,
    pub controls: watch::Sender<Controls>,
    pub snapshots: watch::Sender<Option<Snapshot>>,
    pub on_commit: Box<dyn Fn() + Send + Sync>,
}

enum Reply {
    Visit(Box<Task>, Result<Visit>),
    /// None if the crawl was stopped first, so that the site stays queued.
    Surveyed(Option<(Box<Task>, Visit)>),
    Robots(Box<RobotsTask>, AttemptOutcome, RobotsReply),
    HealthProbe(HostId, Url, AttemptOutcome, Option<Failure>),
}

struct Crawl<S, F> {
    context: Arc<Context>,
    store: Arc<S>,
    fetcher: Arc<F>,
    wires: Wires,
    frontier: Frontier,
    requests: JoinSet<Reply>,
    extractors: Extractors,
    commits: GroupCommit,
    stats: Stats,
    /// Whether the store may have hosts that the frontier does not hold.
    may_lease: bool,
    /// When `max_duration` runs out, and whether it has.
    deadline: Option<Instant>,
    out_of_time: bool,
    is_paused: bool,
    /// Set once the workers have agreed that the run is over.
    finish_reason: Option<FinishReason>,
}

/// Crawls until the run is finished, or returns None if it was stopped first. `tally` is the run's counts so far.
pub async fn crawl(
    context: Context,
    store: Arc<impl Store>,
    fetcher: Arc<impl Fetcher>,
    mut stats: Stats,
    wires: Wires,
) -> Result<Option<FinishReason>> {
    let (context, start) = (Arc::new(context), Instant::now());
    seeding::commit_seeds(&context, &*store, &wires.stop, &mut stats).await?;
    let crawl = Crawl {
        frontier: Frontier::new(
            (&*context.config).into(),
            Default::default(),
            Arc::new(|| ()),
            fastrand::Rng::new(),
            Instant::now(),
        ),
        requests: JoinSet::new(),
        extractors: Extractors::start(&context)?,
        commits: GroupCommit::new(start),
        deadline: context.config.crawl.max_duration.map(|limit| start + limit),
        out_of_time: false,
        is_paused: false,
        finish_reason: None,
        may_lease: true,
        fetcher,
        context,
        store,
        wires,
        stats,
    };
    crawl.run().await
}

impl<S: Store, F: Fetcher> Crawl<S, F> {
    fn is_stopping(&self) -> bool {
        self.out_of_time || self.finish_reason.is_some() || self.wires.stop.borrow().is_some()
    }

    fn may_start_more(&self) -> bool {
        !self.is_stopping()
            && !self.is_paused
            && self.store.may_fetch()
            && self.requests.len() < self.context.config.http.concurrency
            && self.extractors.has_room()
            && self.commits.has_room()
    }

    fn is_working(&self) -> bool {
        !self.requests.is_empty() || !self.extractors.is_idle()
    }

    fn is_finished(&self) -> bool {
        !self.is_working()
            && self.commits.is_idle()
            && (self.is_stopping() || (self.frontier.is_drained() && !self.may_lease))
    }

    async fn run(mut self) -> Result<Option<FinishReason>> {
        let (mut next_snapshot, mut conferred_at) = (Instant::now(), Instant::now());
        if S::IS_SHARED {
            self.frontier.drain_global_rate();
            self.sync_workers(false).await?;
        }
        let alarm = tokio::time::sleep_until(next_snapshot.into());
        tokio::pin!(alarm);
        let mut controls = self.wires.controls.subscribe();
        self.obey();
        loop {
            let next_due = self.start_what_is_due().await?;
            let is_idle = self.is_finished();
            if is_idle && !self.is_stopping() && self.frontier.has_suspended_hosts() {
                // They have waited until now for their plugin to be mended.
                self.take_up_mended_sites(Instant::now());
                if self.frontier.is_drained() {
                    self.frontier.abandon_suspended_hosts(Instant::now());
                }
                continue;
            }
            if is_idle && (self.is_stopping() || !S::IS_SHARED) {
                break;
            }
            let next_conference =
                S::IS_SHARED.then(|| conferred_at + if is_idle { CONFER_EVERY / 3 } else { CONFER_EVERY });
            if next_conference.is_some_and(|at| at <= Instant::now()) {
                self.sync_workers(is_idle).await?;
                conferred_at = Instant::now();
                continue;
            }
            let now = Instant::now();
            self.commit_if_due(now);
            if now >= next_snapshot {
                self.publish_snapshot(now);
                self.take_up_mended_sites(now);
                next_snapshot = now + SNAPSHOT_EVERY;
            }
            let deadline = self.deadline.filter(|_| !self.out_of_time);
            let wake = [next_due, self.commits.due(), deadline, next_conference]
                .into_iter()
                .flatten()
                .fold(next_snapshot, Instant::min)
                .into();
            if alarm.deadline() != wake {
                alarm.as_mut().reset(wake);
            }
            tokio::select! {
                biased;
                Ok(()) = controls.changed() => self.obey(),
                Some(commit) = self.commits.finished() => commit.map(|(receipt, visited)| self.on_commit(receipt, visited))?,
                Some(Extracted { outcome, depth, .. }) = self.extractors.next() => self.on_extracted(outcome, depth),
                Some(reply) = self.requests.join_next() => self.on_reply(reply.context("a request ended in a panic")?)?,
                () = &mut alarm => {}
            }
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                // What is in flight stays queued. Waiting for it would let one slow page stretch the limit.
                (self.out_of_time, self.requests) = (true, JoinSet::new());
            }
        }
        self.commit_the_rest().await?;
        Ok(match self.stats.queued() {
            _ if self.wires.stop.borrow().is_some() => None,
            _ if self.finish_reason.is_some() => self.finish_reason,
            0 if !S::IS_SHARED => Some(FinishReason::Complete),
            _ if self.out_of_time => Some(FinishReason::MaxDuration),
            _ => Some(FinishReason::MaxPages),
        })
    }

    async fn sync_workers(&mut self, is_idle: bool) -> Result<()> {
        let (WorkerUpdate { stats, arrivals, surplus, rate_share, finish_reason }, now) =
            (self.store.sync_workers(is_idle).await?, Instant::now());
        (self.stats, self.finish_reason, self.may_lease) = (stats, finish_reason, true);
        arrivals.into_iter().for_each(|(host, backlog)| self.frontier.supply(host, Vec::new(), backlog, now));
        self.frontier.share(surplus, rate_share, is_idle, now);
        self.adopt().await?;
        (self.wires.on_commit)();
        Ok(())
    }

    /// Another worker's seed may have redirected to a host, and brought it into scope.
    async fn adopt(&self) -> Result<()> {
        self.store.adoptions().await?.iter().for_each(|host| _ = self.context.scope.adopt(host));
        Ok(())
    }

    fn obey(&mut self) {
        let now = Instant::now();
        self.wires.controls.send_if_modified(|controls| {
            self.is_paused = controls.is_paused;
            self.frontier.set_rates(&controls.rates, now);
            for manual_id in controls.manual_requests.drain(..) {
                self.commits.batch(now).seeds.push(manual_id.into());
                self.commits.hurry(now);
            }
            false
        });
    }

    fn add(&mut self, outcome: Outcome, visited_depth: Option<u32>) {
        let now = Instant::now();
        let is_awaited = self.frontier.awaits_commit(outcome.host, !outcome.results.requests.is_empty());
        self.commits.add(outcome, visited_depth, now);
        if is_awaited {
            self.commits.hurry(now);
        }
    }

    fn commit_if_due(&mut self, now: Instant) {
        if !self.is_working() && (self.is_stopping() || self.frontier.is_drained()) {
            self.commits.hurry(now);
        }
        if self.commits.due().is_some_and(|due| due <= now) {
            self.commits.batch(now).cookies = self.fetcher.unsaved_cookies(false);
            self.commits.start(&self.store, now);
        }
    }

    /// Saves the cookies and the time that no page's commit has.
    async fn commit_the_rest(&mut self) -> Result<()> {
        let now = Instant::now();
        self.commits.batch(now).cookies = self.fetcher.unsaved_cookies(true);
        self.commits.start(&self.store, now);
        self.commits.finished().await.transpose().map(drop)
    }

    fn on_commit(&mut self, receipt: CommitResult, visited: Visited) {
        let now = Instant::now();
        if !S::IS_SHARED {
            self.stats.add(&receipt.change);
        }
        self.may_lease |= receipt.new_hosts;
        receipt.seen.into_iter().for_each(|fingerprint| self.context.known.insert(fingerprint));
        receipt.arrivals.into_iter().for_each(|(host, backlog)| self.frontier.supply(host, Vec::new(), backlog, now));
        visited.into_iter().for_each(|(host, depth)| self.frontier.mark_committed(host, depth, now));
        (self.wires.on_commit)();
    }

    fn publish_snapshot(&self, now: Instant) {
        if !self.wires.snapshots.is_closed() {
            let queued = self.stats.queued();
            self.wires.snapshots.send_replace(Some(Snapshot {
                stats: self.stats.clone(),
                remaining: self.frontier.within_budget(queued),
                in_flight: self.requests.len(),
                eta: self.frontier.eta(queued, now),
                hosts: self.frontier.busiest_hosts(now),
            }));
        }
    }
}
