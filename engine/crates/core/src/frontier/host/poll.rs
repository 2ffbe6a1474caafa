//! Decides what a host does next. Every request that the frontier hands out passes [`Host::try_start`], which applies
//! all the limits on rate and concurrency.

use std::sync::Arc;
use std::time::Instant;

use super::{Host, HostCheck};
use crate::frontier::budget::BudgetStatus;
use crate::frontier::origin::Permission;
use crate::frontier::task::{Attempts, RobotsTask, Task};
use crate::frontier::{HostSettings, Shared, Step};
use crate::model::{Cause, Failure, Priority};
use crate::policy::domain::host_of;
use crate::policy::outage::{Health, OUTAGE_TIMEOUT};
use crate::text;

/// What a host can do at the moment.
pub enum Poll {
    /// The host has something for the crawl to do.
    Step(Step),
    /// The host would start a request, but for the global rate.
    GloballyLimited,
    /// The host can do nothing before this time.
    Until(Instant),
    /// The host waits for an event, such as a response or a commit.
    Blocked,
    /// The host has nothing to request.
    Idle,
    /// The host is ready to go to another worker.
    Leave,
}

/// One of a host's two queues.
#[derive(Clone, Copy)]
enum QueueKind {
    Fresh,
    Retries,
}

/// A task that has been taken off a queue, with what is needed to put it back.
struct Dequeued {
    task: Box<Task>,
    /// When the retry is due, or `None` if the task came from the fresh queue.
    retry_at: Option<Instant>,
}

impl Host {
    /// Returns what the host can do. A request that is returned counts as started.
    pub fn poll(&mut self, shared: &mut Shared, now: Instant) -> Poll {
        // The host may have asked another crawl for a pause.
        self.paused_until = self.paused_until.max(self.share.paused_until());

        if shared.suspended.contains_key(&self.id) {
            self.stop_binding_others();
            return Poll::Blocked;
        }
        if self.is_leaving {
            return if self.is_idle() { Poll::Leave } else { Poll::Blocked };
        }
        if !matches!(self.host_check, HostCheck::None) {
            return self.poll_host_check(shared, now);
        }
        self.poll_pages(shared, now)
    }

    fn poll_pages(&mut self, shared: &mut Shared, now: Instant) -> Poll {
        let site = Arc::clone(&self.site);
        let budget = shared.budgets.status(&site.page_limits);
        let min_priority = match budget {
            BudgetStatus::Exhausted => Priority::Continuation,
            BudgetStatus::Available | BudgetStatus::NeedsGrant(_) => shared.settings.min_priority,
        };

        if let Some(min_priority) = self.refill_priority(min_priority) {
            return Poll::Step(Step::Refill { host: self.id, count: shared.refill_size, min_priority });
        }
        let has_fresh_task = self.fresh_priority(min_priority).is_some();
        if has_fresh_task && let BudgetStatus::NeedsGrant(limit) = budget {
            return Poll::Step(Step::Reserve(limit.clone()));
        }

        let fresh_is_ready = has_fresh_task && !self.awaits_sitemaps() && !self.awaits_shallower_pages();
        if fresh_is_ready && let Some(task) = self.fresh.pop_front_if(|task| task.is_known) {
            self.uncommitted.add(task.level());
            return Poll::Step(Step::Reuse(task));
        }
        if let Some(queue) = self.choose_queue(fresh_is_ready, now) {
            return self.poll_queue(queue, shared, now);
        }
        if let Some(due_at) = self.next_retry_at() {
            return Poll::Until(due_at);
        }
        if self.in_flight > 0 || self.uncommitted.least().is_some() {
            return Poll::Blocked;
        }
        self.stop_binding_others();
        Poll::Idle
    }

    /// Stops this crawl's limits from applying to other crawls of the host, until it next has a request to start.
    pub fn stop_binding_others(&self) {
        self.share.set_idle();
    }

    /// Returns the priority of the next fresh task, if it is at least as urgent as `min_priority`.
    fn fresh_priority(&self, min_priority: Priority) -> Option<Priority> {
        let priority = self.fresh.front()?.request.priority;
        if priority <= min_priority { Some(priority) } else { None }
    }

    /// Returns the least urgent priority to take from the store, if the store holds a request that should go before
    /// those in memory. A more urgent priority compares as less.
    fn refill_priority(&self, min_priority: Priority) -> Option<Priority> {
        let stored = self.backlog.top_priority?;
        if stored > min_priority {
            return None;
        }
        match self.fresh_priority(min_priority) {
            None => Some(min_priority),
            Some(buffered) if stored < buffered => Some(stored),
            Some(_) => None,
        }
    }

    fn next_retry_at(&self) -> Option<Instant> {
        self.retries.first_key_value().map(|(key, _)| key.due_at)
    }

    /// Returns the queue whose first task goes next, if either has one ready.
    fn choose_queue(&self, fresh_is_ready: bool, now: Instant) -> Option<QueueKind> {
        if let Some(due_at) = self.next_retry_at() {
            // These retries will fail without a request, so they need not wait.
            if matches!(self.health, Health::GivenUp) || self.abandoned.is_some() {
                return Some(QueueKind::Retries);
            }
            // An untried URL reveals more about a suspect host than a retry does.
            let prefers_fresh = fresh_is_ready && self.health.is_suspect();
            if due_at <= now && !prefers_fresh {
                return Some(QueueKind::Retries);
            }
        }
        fresh_is_ready.then_some(QueueKind::Fresh)
    }

    /// Starts or refuses the first task of a queue. If it must wait, it stays first.
    fn poll_queue(&mut self, queue: QueueKind, shared: &mut Shared, now: Instant) -> Poll {
        let Some(next) = self.dequeue(queue) else { return Poll::Blocked };
        let origin_index = self.origin_index(&next.task.url);

        match self.permission(&next.task, origin_index, shared, now) {
            Permission::Denied { failure, attempts } => {
                let mut task = next.task;
                // The crawl reports no commit for a refused page, so one that had started is counted off here.
                if task.attempts.count > 0 {
                    self.mark_committed(task.level());
                }
                task.attempts.count = task.attempts.count.max(attempts);
                Poll::Step(Step::Refuse(task, failure))
            }
            Permission::NeedsRobots => {
                let task = Box::new(RobotsTask::new(self.id, &next.task.url, origin_index));
                self.host_check = HostCheck::Robots { not_before: now, task };
                self.put_back(next);
                self.poll_host_check(shared, now)
            }
            Permission::Granted => {
                if let Err(poll) = self.try_start(now, shared, now) {
                    self.put_back(next);
                    return poll;
                }
                let mut task = next.task;
                self.begin_attempt(&mut task, shared, now);
                Poll::Step(Step::Fetch(task))
            }
        }
    }

    fn dequeue(&mut self, queue: QueueKind) -> Option<Dequeued> {
        match queue {
            QueueKind::Fresh => {
                let task = self.fresh.pop_front()?;
                Some(Dequeued { task, retry_at: None })
            }
            QueueKind::Retries => {
                let (key, task) = self.retries.pop_first()?;
                Some(Dequeued { task, retry_at: Some(key.due_at) })
            }
        }
    }

    fn put_back(&mut self, dequeued: Dequeued) {
        match dequeued.retry_at {
            None => self.fresh.push_front(dequeued.task),
            Some(due_at) => self.queue_retry(dequeued.task, due_at),
        }
    }

    fn permission(&self, task: &Task, origin_index: usize, shared: &Shared, now: Instant) -> Permission {
        if let Some(failure) = self.reason_to_give_up(&task.attempts, shared, now) {
            return Permission::Denied { failure, attempts: 0 };
        }
        if !shared.settings.reads_robots {
            return Permission::Granted;
        }
        self.origins[origin_index].permission(&task.url, now)
    }

    /// Returns why a task should fail without another attempt, if it should.
    fn reason_to_give_up(&self, attempts: &Attempts, shared: &Shared, now: Instant) -> Option<Failure> {
        if let Some(failure) = &self.abandoned {
            return Some(failure.clone());
        }
        if matches!(self.health, Health::GivenUp) {
            let last = self.last_failure.as_ref()?;
            let detail = format!("{} was down for {}: {}", self.name, text::duration(OUTAGE_TIMEOUT), last.detail);
            return Some(Failure::new(last.cause, detail));
        }

        let pause_is_too_long = shared.settings.retry.give_up_after.is_some_and(|limit| self.pause_left(now) > limit);
        if attempts.count == 0 && pause_is_too_long {
            let detail = format_args!("{} asked for a pause that is longer than `give_up_after`", self.name);
            return Some(Failure::new(Cause::Timeout, detail));
        }
        if attempts.is_past_deadline(now) { attempts.last_failure.clone() } else { None }
    }

    /// Starts the waiting robots.txt request or health probe, if the limits allow it.
    fn poll_host_check(&mut self, shared: &mut Shared, now: Instant) -> Poll {
        let mut not_before = match &self.host_check {
            HostCheck::Robots { not_before, .. } => *not_before,
            HostCheck::HealthProbe(_) => now,
            HostCheck::None | HostCheck::InFlight => return Poll::Blocked,
        };

        // A redirect to another host keeps to that host's rate as well.
        let other_host = self.robots_redirect_host();
        if let Some(host) = &other_host {
            not_before = not_before.max(shared.robots_redirect_bucket(host, now).ready_at());
        }
        if let Err(poll) = self.try_start(not_before, shared, now) {
            return poll;
        }
        if let Some(host) = &other_host {
            shared.robots_redirect_bucket(host, now).take(now);
        }

        match std::mem::replace(&mut self.host_check, HostCheck::InFlight) {
            HostCheck::Robots { mut task, .. } => {
                task.attempts.begin(now, shared.settings.retry.give_up_after);
                Poll::Step(Step::Robots(task))
            }
            HostCheck::HealthProbe(url) => Poll::Step(Step::HealthProbe(self.id, url)),
            HostCheck::None | HostCheck::InFlight => Poll::Blocked,
        }
    }

    /// Returns the host that the waiting robots.txt request goes to, if that is not this host.
    fn robots_redirect_host(&self) -> Option<String> {
        let HostCheck::Robots { task, .. } = &self.host_check else { return None };
        let host = host_of(&task.url);
        if host == self.name { None } else { Some(host.to_owned()) }
    }

    /// Counts a request as started if every limit allows it, and otherwise returns what it must wait for.
    fn try_start(&mut self, not_before: Instant, shared: &mut Shared, now: Instant) -> Result<(), Poll> {
        let mut max_in_flight = self.site.host_concurrency;
        let mut due_at = not_before.max(self.bucket.ready_at()).max(self.paused_until);
        if let Health::Down { next_probe, .. } = self.health {
            max_in_flight = 1;
            due_at = due_at.max(next_probe);
        }

        if self.in_flight >= max_in_flight {
            return Err(Poll::Blocked);
        }
        if due_at > now {
            return Err(Poll::Until(due_at));
        }
        if shared.global_bucket.ready_at() > now {
            return Err(Poll::GloballyLimited);
        }
        // This check comes last, because passing it counts the request against the other crawls' limits.
        let settings = HostSettings { rate: self.bucket.current_limits(), concurrency: self.site.host_concurrency };
        self.share.try_start(settings, now).map_err(Poll::Until)?;

        self.bucket.take(now);
        shared.global_bucket.take(now);
        self.in_flight += 1;
        Ok(())
    }

    /// Counts an attempt on a page. The first one also counts the page against `max_pages`.
    fn begin_attempt(&mut self, task: &mut Task, shared: &mut Shared, now: Instant) {
        if task.attempts.count == 0 {
            task.counts_against_budget = task.request.needs_budget();
            if task.counts_against_budget {
                shared.budgets.spend(&self.site.page_limits);
            }
            self.uncommitted.add(task.level());
        }
        task.attempts.begin(now, shared.settings.retry.give_up_after);
    }
}
