//! One host, and what it may do next.

mod handover;
mod replies;
mod state;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use replies::{MAX_ROBOTS_REDIRECTS, Reply};
pub use state::HostState;
use url::Url;

use super::budget::Allowance;
use super::origin::{Origin, Permission};
use super::task::{Attempts, RobotsTask, Task};
use super::{HostSettings, HostShare, Shared, Step};
use crate::config::Site;
use crate::model::{Backlog, Cause, Failure, HostId, Lease, Priority, RequestId};
use crate::policy::domain::host_of;
use crate::policy::outage::{Health, OUTAGE_TIMEOUT};
use crate::policy::rate::Bucket;
use crate::text;

pub struct Host {
    id: HostId,
    pub name: String,
    pub site: Arc<Site>,
    pub backlog: Backlog,
    /// Taken from the store and not yet tried, best priority first.
    fresh: VecDeque<Box<Task>>,
    retries: BTreeMap<(Instant, RequestId), Box<Task>>,
    host_check: HostCheck,
    in_flight: u32,
    /// The depth of each page that has started and whose links are not yet committed.
    uncommitted: Vec<u32>,
    origins: Vec<Origin>,
    /// The ports on which it answered before this process took it on.
    answered_on: Vec<u16>,
    /// The last page that it served.
    good_page: Option<Url>,
    pub bucket: Bucket,
    /// This crawl's part in the limits that all crawls in the process keep to on this host.
    share: HostShare,
    pub paused_until: Instant,
    pub health: Health,
    last_failure: Option<Failure>,
    /// Why the rest of its queue fails with no request, after it was set aside.
    pub abandoned: Option<Failure>,
    /// It starts nothing more, and goes to another worker once it is at rest.
    pub is_leaving: bool,
}

/// A question about the host itself. No page starts until it is answered.
enum HostCheck {
    None,
    Robots(Instant, Box<RobotsTask>),
    HealthProbe(Url),
    InFlight,
}

pub enum Poll {
    Step(Step),
    /// It would start a request now, but for the global rate.
    GloballyLimited,
    Until(Instant),
    /// It waits for a response or a commit.
    Blocked,
    Idle,
    Leave,
}

/// Where the job that is next in line is kept.
#[derive(Clone, Copy)]
enum Line {
    Fresh,
    Retries,
}

impl Host {
    pub fn new(lease: Lease, site: Arc<Site>, share: HostShare, pause: Duration, now: Instant) -> Self {
        let mut bucket = Bucket::new(site.rate, now);
        bucket.slow_to(lease.throttle.slowed_to.unwrap_or(f64::INFINITY));
        let mut host = Self {
            id: lease.id,
            name: lease.name,
            site,
            backlog: lease.backlog,
            fresh: VecDeque::new(),
            retries: BTreeMap::new(),
            host_check: HostCheck::None,
            in_flight: 0,
            uncommitted: Vec::new(),
            origins: Vec::new(),
            answered_on: lease.answered_on,
            good_page: None,
            bucket,
            share,
            paused_until: now + pause,
            health: Health::default(),
            last_failure: None,
            abandoned: None,
            is_leaving: false,
        };
        lease.handover.iter().for_each(|handover| host.take_over(handover, now));
        host
    }

    /// Requests that have not been tried.
    pub fn untried(&self) -> u64 {
        self.backlog.count + self.fresh.len() as u64
    }

    /// Whether it would stand idle until a page that has just ended is committed.
    pub fn awaits_commit(&self, page_adds_requests: bool) -> bool {
        (page_adds_requests && self.untried() < self.site.host_concurrency.into()) || self.awaits_shallower_pages()
    }

    /// Whether nothing can start but a retry.
    pub fn awaits_retries(&self) -> bool {
        (self.untried() == 0 && !self.retries.is_empty())
            || matches!(&self.host_check, HostCheck::Robots(_, task) if task.attempts.last_failure.is_some())
    }

    pub fn supply(&mut self, tasks: Vec<Task>, backlog: Backlog) {
        self.backlog = backlog;
        for task in tasks {
            let at = self.fresh.partition_point(|other| other.request.priority <= task.request.priority);
            self.fresh.insert(at, Box::new(task));
        }
    }

    pub fn mark_committed(&mut self, depth: u32) {
        if let Some(at) = self.uncommitted.iter().position(|&other| other == depth) {
            self.uncommitted.swap_remove(at);
        }
    }

    pub fn poll(&mut self, shared: &mut Shared, now: Instant) -> Poll {
        // The host may have asked another crawl for a pause.
        self.paused_until = self.paused_until.max(self.share.paused_until());

        if shared.suspended.contains_key(&self.id) {
            return Poll::Blocked;
        }
        if self.is_leaving {
            return if self.is_at_rest() { Poll::Leave } else { Poll::Blocked };
        }
        if !matches!(self.host_check, HostCheck::None) {
            return self.poll_host_check(shared, now);
        }
        let site = Arc::clone(&self.site);
        let allowance = shared.budgets.allowance(&site.page_limits);
        let min_priority = if matches!(allowance, Allowance::Closed) { Priority::Continuation } else { Priority::Low };
        let in_hand = self.fresh.front().map(|task| task.request.priority).filter(|&priority| priority <= min_priority);
        if let Some(stored) =
            self.backlog.best.filter(|&best| best <= min_priority && in_hand.is_none_or(|held| best < held))
        {
            let min_priority = if in_hand.is_some() { stored } else { min_priority };
            return Poll::Step(Step::Refill { host: self.id, count: shared.refill_size, min_priority });
        }
        if let (Allowance::Ask(limit), Some(_)) = (allowance, in_hand) {
            return Poll::Step(Step::Reserve(limit.clone()));
        }

        let fresh_is_ready = in_hand.is_some() && !self.awaits_shallower_pages();
        let retry_at = self.retries.first_key_value().map(|((at, _), _)| *at);
        let line = match retry_at {
            Some(_) if matches!(self.health, Health::GivenUp) || self.abandoned.is_some() => Line::Retries,
            Some(at) if at <= now && !(fresh_is_ready && self.health.is_suspect()) => Line::Retries,
            _ if fresh_is_ready => Line::Fresh,
            Some(at) => return Poll::Until(at),
            None if self.in_flight > 0 || !self.uncommitted.is_empty() => return Poll::Blocked,
            None => {
                self.share.set_idle();
                return Poll::Idle;
            }
        };
        self.poll_line(line, shared, now)
    }

    /// With `max_depth`, a page waits for shallower ones, so that each link is first seen at its least depth.
    fn awaits_shallower_pages(&self) -> bool {
        let (Some(max), Some(task)) = (self.site.filters.max_depth, self.fresh.front()) else { return false };
        // Only a page that has not been tried can show whether a host is really down.
        task.request.depth < max
            && !self.health.is_down()
            && self.uncommitted.iter().any(|&depth| depth < task.request.depth)
    }

    fn poll_line(&mut self, line: Line, shared: &mut Shared, now: Instant) -> Poll {
        let Some(mut task) = self.pop(line) else { return Poll::Blocked };
        let origin = self.origin_of(&task.1.url);
        let permission = match self.reason_to_give_up(&task.1.attempts, shared, now) {
            Some(failure) => Permission::Denied(failure, 0),
            None if shared.settings.reads_robots => self.origins[origin].permission(&task.1.url, now),
            None => Permission::Granted,
        };
        match permission {
            Permission::Denied(failure, attempts) => {
                if task.1.attempts.count > 0 {
                    self.mark_committed(task.1.request.depth);
                }
                task.1.attempts.count = task.1.attempts.count.max(attempts);
                Poll::Step(Step::Refuse(task.1, failure))
            }
            Permission::AskFirst => {
                let mut url = task.1.url.clone();
                url.set_path("/robots.txt");
                url.set_query(None);
                let robots = RobotsTask {
                    host: self.id,
                    first_url: url.clone(),
                    url,
                    attempts: Attempts::default(),
                    origin,
                    redirects: 0,
                };
                self.host_check = HostCheck::Robots(now, Box::new(robots));
                self.put_back(task);
                self.poll_host_check(shared, now)
            }
            Permission::Granted => match self.start(now, shared, now) {
                Ok(()) => Poll::Step(Step::Fetch(self.begin(task.1, shared, now))),
                Err(poll) => {
                    self.put_back(task);
                    poll
                }
            },
        }
    }

    /// The job at the head of a line, with the time of its retry if it is one.
    fn pop(&mut self, line: Line) -> Option<(Option<Instant>, Box<Task>)> {
        match line {
            Line::Fresh => self.fresh.pop_front().map(|task| (None, task)),
            Line::Retries => self.retries.pop_first().map(|((at, _), task)| (Some(at), task)),
        }
    }

    fn put_back(&mut self, (retry_at, task): (Option<Instant>, Box<Task>)) {
        match retry_at {
            None => self.fresh.push_front(task),
            Some(at) => _ = self.retries.insert((at, task.request_id), task),
        }
    }

    fn reason_to_give_up(&self, attempts: &Attempts, shared: &Shared, now: Instant) -> Option<Failure> {
        if self.abandoned.is_some() {
            return self.abandoned.clone();
        }
        if matches!(self.health, Health::GivenUp) {
            let last = self.last_failure.as_ref()?;
            let detail = format!("{} was down for {}: {}", self.name, text::duration(OUTAGE_TIMEOUT), last.detail);
            return Some(Failure::new(last.cause, detail));
        }
        let pause = self.paused_until.saturating_duration_since(now);
        if attempts.count == 0 && shared.settings.retry.give_up_after.is_some_and(|limit| pause > limit) {
            let detail = format_args!("{} asked for a pause that is longer than `give_up_after`", self.name);
            return Some(Failure::new(Cause::Timeout, detail));
        }
        attempts.last_failure.clone().filter(|_| attempts.deadline.is_some_and(|deadline| now >= deadline))
    }

    fn poll_host_check(&mut self, shared: &mut Shared, now: Instant) -> Poll {
        let (at, elsewhere) = match &self.host_check {
            HostCheck::Robots(at, task) => {
                (*at, Some(host_of(&task.url)).filter(|&host| host != self.name).map(str::to_owned))
            }
            HostCheck::HealthProbe(_) => (now, None),
            HostCheck::None | HostCheck::InFlight => return Poll::Blocked,
        };
        let at = elsewhere.as_ref().map_or(at, |host| at.max(shared.robots_hop_bucket(host, now).ready_at()));
        if let Err(poll) = self.start(at, shared, now) {
            return poll;
        }
        if let Some(host) = elsewhere {
            shared.robots_hop_bucket(&host, now).take(now);
        }
        match std::mem::replace(&mut self.host_check, HostCheck::InFlight) {
            HostCheck::Robots(_, mut task) => {
                task.attempts.begin(now, shared.settings.retry.give_up_after);
                Poll::Step(Step::Robots(task))
            }
            HostCheck::HealthProbe(url) => Poll::Step(Step::HealthProbe(self.id, url)),
            HostCheck::None | HostCheck::InFlight => Poll::Blocked,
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
            Err(Poll::GloballyLimited)
        } else {
            let settings = HostSettings { rate: self.bucket.current_limits(), concurrency: self.site.host_concurrency };
            self.share.try_start(settings, now).map_err(Poll::Until)?;
            self.bucket.take(now);
            shared.global.take(now);
            self.in_flight += 1;
            Ok(())
        }
    }

    fn begin(&mut self, mut task: Box<Task>, shared: &mut Shared, now: Instant) -> Box<Task> {
        if task.attempts.count == 0 {
            task.charged = task.request.needs_budget();
            if task.charged {
                shared.budgets.spend(&self.site.page_limits);
            }
            self.uncommitted.push(task.request.depth);
        }
        task.attempts.begin(now, shared.settings.retry.give_up_after);
        task
    }

    fn answered_earlier_at(&self, url: &Url) -> bool {
        url.port_or_known_default().is_some_and(|port| self.answered_on.contains(&port))
    }

    fn origin_of(&mut self, url: &Url) -> usize {
        self.origins.iter().position(|origin| origin.serves(url)).unwrap_or_else(|| {
            self.origins.push(Origin::of(url, self.answered_earlier_at(url)));
            self.origins.len() - 1
        })
    }
}
