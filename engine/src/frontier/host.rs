//! One host: what it may do next, and what each attempt's ending changes.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use url::Url;

use super::budget::Allowance;
use super::job::{Attempts, Job, RobotsJob, RobotsReply};
use super::origin::{Origin, Permission};
use super::{Shared, Step};
use crate::config::Site;
use crate::console;
use crate::model::{Backlog, Cause, Failure, HostId, Lease, Priority, Ticket};
use crate::policy::outage::{Health, PATIENCE};
use crate::policy::rate::Bucket;
use crate::policy::retry::Signal;
use crate::policy::robots::Robots;

/// RFC 9309: past five redirects, robots.txt counts as absent.
const MAX_ROBOTS_REDIRECTS: u8 = 5;

pub struct Host {
    id: HostId,
    pub name: String,
    pub site: Arc<Site>,
    pub backlog: Backlog,
    /// Taken from the store and not yet tried, best priority first.
    fresh: VecDeque<Box<Job>>,
    retries: BTreeMap<(Instant, Ticket), Box<Job>>,
    /// Nothing else starts while robots.txt is being asked for.
    robots: RobotsProgress,
    in_flight: u32,
    /// The depth of each page that has started and whose links are not yet committed.
    unsettled: Vec<u32>,
    origins: Vec<Origin>,
    /// It answered before this process took it on, at an origin that is not known.
    answered_earlier: bool,
    pub bucket: Bucket,
    pub paused_until: Instant,
    pub health: Health,
    last_failure: Option<Failure>,
}

enum RobotsProgress {
    Settled,
    Waiting(Instant, Box<RobotsJob>),
    InFlight,
}

pub enum Poll {
    Step(Step),
    /// It would start a request now, but for the global rate.
    Gated,
    Until(Instant),
    /// It waits for a response or a commit.
    Blocked,
    Idle,
}

/// Where the job that is next in line is kept.
#[derive(Clone, Copy)]
enum Line {
    Fresh,
    Retries,
}

impl Host {
    pub fn new(lease: Lease, site: Arc<Site>, pause: Duration, now: Instant) -> Self {
        let mut bucket = Bucket::new(site.rate, now);
        bucket.slow_to(lease.memo.slowed_to.unwrap_or(f64::INFINITY));
        Self {
            id: lease.id,
            name: lease.name,
            site,
            backlog: lease.backlog,
            fresh: VecDeque::new(),
            retries: BTreeMap::new(),
            robots: RobotsProgress::Settled,
            in_flight: 0,
            unsettled: Vec::new(),
            origins: Vec::new(),
            answered_earlier: lease.has_answered,
            bucket,
            paused_until: now + pause,
            health: Health::default(),
            last_failure: None,
        }
    }

    /// Requests that have not been tried.
    pub fn untried(&self) -> u64 {
        self.backlog.count + self.fresh.len() as u64
    }

    /// Whether it would stand idle until a page that has just ended is committed.
    pub fn awaits_commit(&self, page_adds_requests: bool) -> bool {
        (page_adds_requests && self.untried() < self.site.host_concurrency.into()) || self.awaits_shallower_pages()
    }

    pub fn awaits_retries(&self) -> bool {
        !self.retries.is_empty() || matches!(self.robots, RobotsProgress::Waiting(..))
    }

    pub fn supply(&mut self, jobs: Vec<Job>, backlog: Backlog) {
        self.backlog = backlog;
        for job in jobs {
            let at = self.fresh.partition_point(|other| other.request.priority <= job.request.priority);
            self.fresh.insert(at, Box::new(job));
        }
    }

    pub fn settle(&mut self, depth: u32) {
        if let Some(at) = self.unsettled.iter().position(|&other| other == depth) {
            self.unsettled.swap_remove(at);
        }
    }

    pub fn poll(&mut self, shared: &mut Shared, now: Instant) -> Poll {
        if !matches!(self.robots, RobotsProgress::Settled) {
            return self.poll_robots(shared, now);
        }
        let site = Arc::clone(&self.site);
        let allowance = shared.budgets.allowance(&site.page_limits);
        let floor = if matches!(allowance, Allowance::Closed) { Priority::Begun } else { Priority::Low };
        let in_hand = self.fresh.front().map(|job| job.request.priority).filter(|&priority| priority <= floor);
        if let Some(stored) = self.backlog.best.filter(|&best| best <= floor && in_hand.is_none_or(|held| best < held))
        {
            let floor = if in_hand.is_some() { stored } else { floor };
            return Poll::Step(Step::Refill { host: self.id, count: shared.refill_size, floor });
        }
        if let (Allowance::Ask(limit), Some(_)) = (allowance, in_hand) {
            return Poll::Step(Step::Reserve(limit.clone()));
        }

        let fresh_is_ready = in_hand.is_some() && !self.awaits_shallower_pages();
        let retry_at = self.retries.first_key_value().map(|((at, _), _)| *at);
        let line = match retry_at {
            Some(_) if matches!(self.health, Health::GivenUp) => Line::Retries,
            Some(at) if at <= now && !(fresh_is_ready && self.health.is_in_doubt()) => Line::Retries,
            _ if fresh_is_ready => Line::Fresh,
            Some(at) => return Poll::Until(at),
            None if self.in_flight > 0 || !self.unsettled.is_empty() => return Poll::Blocked,
            None => return Poll::Idle,
        };
        self.poll_line(line, shared, now)
    }

    /// With `max_depth`, a page waits for shallower ones, so that each link is first seen at its least depth.
    fn awaits_shallower_pages(&self) -> bool {
        let (Some(max), Some(job)) = (self.site.filters.max_depth, self.fresh.front()) else { return false };
        job.request.depth < max && self.unsettled.iter().any(|&depth| depth < job.request.depth)
    }

    fn poll_line(&mut self, line: Line, shared: &mut Shared, now: Instant) -> Poll {
        let Some(mut job) = self.pop(line) else { return Poll::Blocked };
        let origin = self.origin_of(&job.1.url);
        let permission = match self.reason_to_give_up(&job.1.attempts, now) {
            Some(failure) => Permission::Denied(failure, 0),
            None if shared.reads_robots => self.origins[origin].permission(&job.1.url, now),
            None => Permission::Granted,
        };
        match permission {
            Permission::Denied(failure, attempts) => {
                job.1.attempts.count = job.1.attempts.count.max(attempts);
                Poll::Step(Step::Refuse(job.1, failure))
            }
            Permission::AskFirst => {
                let mut url = job.1.url.clone();
                url.set_path("/robots.txt");
                url.set_query(None);
                let robots = RobotsJob {
                    host: self.id,
                    first_url: url.clone(),
                    url,
                    attempts: Attempts::default(),
                    origin,
                    redirects: 0,
                };
                self.robots = RobotsProgress::Waiting(now, Box::new(robots));
                self.put_back(job);
                self.poll_robots(shared, now)
            }
            Permission::Granted => match self.start(now, shared, now) {
                Ok(()) => Poll::Step(Step::Visit(self.begin(job.1, shared, now))),
                Err(poll) => {
                    self.put_back(job);
                    poll
                }
            },
        }
    }

    /// The job at the head of a line, with the time of its retry if it is one.
    fn pop(&mut self, line: Line) -> Option<(Option<Instant>, Box<Job>)> {
        match line {
            Line::Fresh => self.fresh.pop_front().map(|job| (None, job)),
            Line::Retries => self.retries.pop_first().map(|((at, _), job)| (Some(at), job)),
        }
    }

    fn put_back(&mut self, (retry_at, job): (Option<Instant>, Box<Job>)) {
        match retry_at {
            None => self.fresh.push_front(job),
            Some(at) => _ = self.retries.insert((at, job.ticket), job),
        }
    }

    fn reason_to_give_up(&self, attempts: &Attempts, now: Instant) -> Option<Failure> {
        if matches!(self.health, Health::GivenUp) {
            let last = self.last_failure.as_ref()?;
            let detail = format!("{} was down for {}: {}", self.name, console::duration(PATIENCE), last.detail);
            return Some(Failure::new(last.cause, detail));
        }
        attempts.last_failure.clone().filter(|_| attempts.deadline.is_some_and(|deadline| now >= deadline))
    }

    fn poll_robots(&mut self, shared: &mut Shared, now: Instant) -> Poll {
        match std::mem::replace(&mut self.robots, RobotsProgress::InFlight) {
            RobotsProgress::Waiting(at, mut job) => match self.start(at, shared, now) {
                Ok(()) => {
                    job.attempts.begin(now, shared.retry.give_up_after);
                    Poll::Step(Step::Robots(job))
                }
                Err(poll) => {
                    self.robots = RobotsProgress::Waiting(at, job);
                    poll
                }
            },
            other => {
                self.robots = other;
                Poll::Blocked
            }
        }
    }

    /// The one gate that every request to this host passes.
    fn start(&mut self, not_before: Instant, shared: &mut Shared, now: Instant) -> Result<(), Poll> {
        let (slots, next_probe) = match self.health {
            Health::Down { next_probe, .. } => (1, next_probe),
            _ => (self.site.host_concurrency, now),
        };
        let due = not_before.max(self.bucket.ready_at()).max(self.paused_until).max(next_probe);
        if self.in_flight >= slots {
            Err(Poll::Blocked)
        } else if due > now {
            Err(Poll::Until(due))
        } else if shared.global.ready_at() > now {
            Err(Poll::Gated)
        } else {
            self.bucket.take(now);
            shared.global.take(now);
            self.in_flight += 1;
            Ok(())
        }
    }

    fn begin(&mut self, mut job: Box<Job>, shared: &mut Shared, now: Instant) -> Box<Job> {
        if job.attempts.count == 0 && job.request.needs_budget() {
            shared.budgets.spend(&self.site.page_limits);
            job.charged = true;
        }
        job.attempts.begin(now, shared.retry.give_up_after);
        self.unsettled.push(job.request.depth);
        job
    }

    fn origin_of(&mut self, url: &Url) -> usize {
        self.origins.iter().position(|origin| origin.serves(url)).unwrap_or_else(|| {
            self.origins.push(Origin::of(url));
            self.origins.len() - 1
        })
    }

    /// Returns the job if this was its last attempt.
    pub fn visited(
        &mut self,
        mut job: Box<Job>,
        signal: Signal,
        failure: Option<&Failure>,
        shared: &mut Shared,
        now: Instant,
    ) -> Option<Box<Job>> {
        let origin = self.origin_of(&job.url);
        self.observe(origin, signal, failure, job.attempts.count == 1, shared, now);
        if self.health.wants_a_witness() && signal.is_bad_gateway() {
            self.origins[origin].expire();
        }
        let Some(at) = self.next_attempt(origin, &mut job.attempts, signal, failure, shared, now) else {
            return Some(job);
        };
        self.settle(job.request.depth);
        self.put_back((Some(at), job));
        None
    }

    pub fn robots_replied(
        &mut self,
        mut job: Box<RobotsJob>,
        signal: Signal,
        reply: RobotsReply,
        shared: &mut Shared,
        now: Instant,
    ) {
        self.robots = RobotsProgress::Settled;
        let is_refresh = self.origins[job.origin].rules().is_some();
        let failure = if let RobotsReply::Failed(failure) = &reply { Some(failure) } else { None };
        if is_refresh || job.redirects > 0 {
            // Pages judge the host's health. A refresh is a witness to it, and a hop may be to another host.
            self.note_response(signal, shared, now);
        } else {
            self.observe(job.origin, signal, failure, false, shared, now);
        }
        match reply {
            RobotsReply::Redirect(url) if job.redirects < MAX_ROBOTS_REDIRECTS => {
                (job.url, job.redirects) = (url, job.redirects + 1);
                self.robots = RobotsProgress::Waiting(now, job);
            }
            RobotsReply::Redirect(_) => self.learn(job.origin, Robots::default(), now),
            RobotsReply::Rules(rules) => self.learn(job.origin, rules, now),
            RobotsReply::Failed(failure) => {
                // Nothing else can be asked until robots.txt is known, so on a resume it alone shows an outage.
                let is_silent_on_resume = self.answered_earlier && matches!(signal, Signal::Dropped { .. });
                if is_silent_on_resume || (signal.is_bad_gateway() && (is_refresh || self.answered_earlier)) {
                    self.health.go_down(signal.is_bad_gateway(), now, &shared.retry, &mut shared.rng);
                    self.last_failure = Some(failure.clone());
                }
                let again = self.next_attempt(job.origin, &mut job.attempts, signal, Some(&failure), shared, now);
                match again.filter(|_| !is_refresh) {
                    Some(at) => self.robots = RobotsProgress::Waiting(at, job),
                    None => self.origins[job.origin].fail(robots_failure(failure), job.attempts.count, now),
                }
            }
        }
    }

    fn learn(&mut self, origin: usize, rules: Robots, now: Instant) {
        self.answered_earlier = false;
        self.origins[origin].learn(rules, now);
        let longest = self.origins.iter().filter_map(|origin| origin.rules()?.crawl_delay).max();
        self.bucket.set_crawl_delay(longest);
    }

    fn note_response(&mut self, signal: Signal, shared: &mut Shared, now: Instant) {
        self.in_flight -= 1;
        let mut changed = self.bucket.observe(signal.is_strain(), now);
        if let Some(pause) = signal.pause() {
            self.paused_until = self.paused_until.max(now + pause);
            changed = true;
        }
        if changed {
            shared.changed.insert(self.id);
        }
        shared.observe_globally(signal, now);
    }

    fn observe(
        &mut self,
        origin: usize,
        signal: Signal,
        failure: Option<&Failure>,
        first: bool,
        shared: &mut Shared,
        now: Instant,
    ) {
        self.note_response(signal, shared, now);
        if signal.status().is_some() && !signal.is_bad_gateway() {
            self.origins[origin].has_answered = true;
            self.answered_earlier = false;
        }
        if self.has_answered(origin) {
            self.health.observe(signal, first, now, &shared.retry, &mut shared.rng);
        }
        if self.health.is_down() && failure.is_some() {
            self.last_failure = failure.cloned();
        }
        shared.network.observe(signal, self.health.is_down(), now);
    }

    fn has_answered(&self, origin: usize) -> bool {
        self.answered_earlier || self.origins[origin].has_answered
    }

    fn next_attempt(
        &self,
        origin: usize,
        attempts: &mut Attempts,
        signal: Signal,
        failure: Option<&Failure>,
        shared: &mut Shared,
        now: Instant,
    ) -> Option<Instant> {
        if !signal.is_transient() || matches!(self.health, Health::GivenUp) {
            return None;
        }
        let at = match self.health {
            Health::Down { next_probe, .. } if self.has_answered(origin) => next_probe,
            _ if matches!(signal, Signal::Unreachable { .. }) && shared.network.is_down(now) => {
                now + shared.retry.backoff(attempts.count - 1, &mut shared.rng)
            }
            _ => now + shared.retry.spend(signal, &mut attempts.used, &mut shared.rng)?,
        };
        (attempts.last_status, attempts.last_failure) = (signal.status(), failure.cloned());
        Some(at.max(self.paused_until)).filter(|&at| attempts.deadline.is_none_or(|deadline| at < deadline))
    }
}

/// What a page is told when robots.txt cannot be had.
fn robots_failure(failure: Failure) -> Failure {
    match failure.cause {
        Cause::Http => {
            Failure::new(Cause::Robots, format_args!("robots.txt gave {}, which bars the whole site", failure.detail))
        }
        Cause::Blocked => failure,
        cause => Failure::new(cause, format_args!("{} (asking for robots.txt)", failure.detail)),
    }
}
