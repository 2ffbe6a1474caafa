//! Decides which host is due, and what its next request is.
//!
//! Hosts are scheduled, not URLs: a request is handed out only when it may start, so no request sleeps while holding a
//! connection slot. The frontier does no I/O and reads no clock. It tells the crawl what to do, one [`Step`] at a time.

mod budget;
mod eta;
mod host;
mod host_limits;
mod origin;
mod settings;
mod shared;
#[cfg(test)]
mod simulation;
mod step;
mod suspended;
mod task;
mod workers;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use eta::{Bottleneck, Eta};
use host::{Host, Poll, Reply};
pub use host::{HostState, MAX_ROBOTS_REDIRECTS};
pub use host_limits::{HostLimits, HostSettings, HostShare, Waker};
use parking_lot::Mutex;
pub use settings::FrontierSettings;
use shared::Shared;
pub use step::Step;
pub use task::{Level, RobotsReply, RobotsTask, Task};
use url::Url;

use crate::config::PageLimit;
use crate::model::{Backlog, Failure, HostId, HostThrottle, Lease, Priority, Timestamp};
use crate::policy::outage::Health;
use crate::policy::retry::AttemptOutcome;

/// How long a host with nothing to do is kept, with its robots.txt, in case more links to it are found.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
/// About how many requests are held in memory, over all hosts. The others stay in the store.
const MAX_BUFFERED_REQUESTS: usize = 20_000;
/// The most requests that one host takes from the store at once.
const MAX_REFILL_SIZE: usize = 64;
/// The most hosts that [`Frontier::busiest_hosts`] returns.
const MAX_HOSTS_SHOWN: usize = 100;

/// The scheduler of one crawl, over the hosts that it has leased from the store.
///
/// A host is in `due`, in `idle`, or in neither. In the last case it is blocked until an event updates it.
pub struct Frontier {
    hosts: HashMap<HostId, Entry>,
    /// The hosts with work, by when to poll them again.
    due: BTreeMap<Slot, HostId>,
    /// The hosts with no work, by when to release them.
    idle: BTreeMap<Slot, HostId>,
    /// The sequence number of the latest slot.
    last_sequence: u64,
    shared: Shared,
    /// The limits that this crawl shares with the others in the process.
    host_limits: HostLimits,
    /// The hosts that another crawl has made room on since the last step.
    woken: Arc<Mutex<Vec<HostId>>>,
    /// Tells the crawl that `woken` has a new entry.
    waker: Waker,
}

/// A host's position in `due` or `idle`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Slot {
    time: Instant,
    /// Makes each slot unique, and serves hosts with equal times in turn.
    sequence: u64,
}

struct Entry {
    host: Host,
    /// The host's key in `due` or `idle`, or `None` while it is blocked.
    slot: Option<Slot>,
}

impl Frontier {
    /// Returns a frontier that holds no host. `waker` is called, from any thread, when another crawl has made room on
    /// a host that this one is waiting for; the caller should then ask for the next step.
    pub fn new(
        settings: FrontierSettings,
        host_limits: HostLimits,
        waker: Waker,
        rng: fastrand::Rng,
        now: Instant,
    ) -> Self {
        Self {
            hosts: HashMap::new(),
            due: BTreeMap::new(),
            idle: BTreeMap::new(),
            last_sequence: 0,
            shared: Shared::new(settings, rng, now),
            host_limits,
            woken: Arc::default(),
            waker,
        }
    }

    /// Returns what the crawl should do next. A request that is returned counts as started.
    pub fn next(&mut self, now: Instant) -> Step {
        let woken = std::mem::take(&mut *self.woken.lock());
        for id in woken {
            self.ensure_due(id, now);
        }

        if let Some((slot, &id)) = self.idle.first_key_value()
            && slot.time <= now
        {
            return self.release(id, now);
        }

        self.shared.refill_size = (MAX_BUFFERED_REQUESTS / self.hosts.len().max(1)).clamp(1, MAX_REFILL_SIZE);
        while let Some((slot, &id)) = self.due.first_key_value() {
            if slot.time > now {
                return Step::NoHostReady { until: Some(slot.time) };
            }
            if let Some(step) = self.poll_host(id, now) {
                return step;
            }
        }
        Step::NoHostReady { until: None }
    }

    /// Polls a host that is due, and reschedules it. Returns `None` if the next host should be polled instead.
    fn poll_host(&mut self, id: HostId, now: Instant) -> Option<Step> {
        let host = &mut self.hosts.get_mut(&id).expect("a scheduled host is held").host;
        match host.poll(&mut self.shared, now) {
            Poll::Step(step) => {
                self.schedule(id, now);
                return Some(step);
            }
            Poll::GloballyLimited => return Some(Step::Throttled { until: self.shared.global_bucket.ready_at() }),
            Poll::Leave => return Some(self.release(id, now)),
            Poll::Until(time) => self.schedule(id, time),
            Poll::Blocked => self.set_slot(id, None),
            // A host that was given up, or that `max_pages` left with a queue, would only be leased again if released.
            Poll::Idle if host.untried() > 0 || matches!(host.health, Health::GivenUp) => self.set_slot(id, None),
            Poll::Idle => {
                let release_at = (now + IDLE_TIMEOUT).max(host.paused_until).max(host.bucket.full_at());
                self.schedule_release(id, release_at);
            }
        }
        None
    }

    /// Returns whether no held host has anything left to start. A host that waits for a response or a commit does not
    /// count, since that event schedules it again.
    pub fn is_drained(&self) -> bool {
        self.due.is_empty()
    }

    /// Returns whether the host would stand idle until a page that has just finished is committed.
    pub fn awaits_commit(&self, id: HostId, page_adds_requests: bool) -> bool {
        self.hosts.get(&id).is_some_and(|entry| entry.host.awaits_commit(page_adds_requests))
    }

    /// Returns the least urgent priority that can still be started on any host.
    pub fn min_priority(&self) -> Priority {
        let limits = &self.shared.settings.sites.default().page_limits;
        if limits.iter().any(|limit| self.shared.budgets.is_exhausted(limit)) {
            Priority::Continuation
        } else {
            self.shared.settings.min_priority
        }
    }

    /// Returns the number of hosts that the frontier holds.
    pub fn host_count(&self) -> usize {
        self.hosts.len()
    }

    /// Adds a leased host. `wall_clock` is the same moment as `now`, and is needed to restore a stored pause.
    pub fn add_host(&mut self, lease: Lease, now: Instant, wall_clock: Timestamp) {
        let id = lease.id;
        let site = Arc::clone(self.shared.settings.sites.for_host(&lease.name));
        let pause = lease.throttle.paused_until.since(wall_clock);
        let share = self.host_limits.join(&lease.name, self.waker_for(id), now);

        let mut host = Host::new(lease, site, share, pause, now);
        if let Some(&rate) = self.shared.rate_overrides.get(&host.name) {
            host.bucket.set_rate(rate);
        }
        if self.shared.ended_slowdowns.remove(&host.name) {
            host.bucket.end_slowdown(now);
            self.shared.changed_throttles.insert(id);
        }
        self.hosts.insert(id, Entry { host, slot: None });
        self.schedule(id, now);
    }

    /// Returns the function that other crawls call when they have made room on this host.
    fn waker_for(&self, id: HostId) -> Waker {
        let woken = Arc::clone(&self.woken);
        let waker = Arc::clone(&self.waker);
        Arc::new(move || {
            woken.lock().push(id);
            waker();
        })
    }

    /// Overrides the rates of these hosts, whether they are held already or later. `None` is unlimited.
    pub fn set_rates(&mut self, rates: &BTreeMap<String, Option<f64>>, now: Instant) {
        self.shared.rate_overrides.clone_from(rates);

        let mut affected = Vec::new();
        for (&id, entry) in &mut self.hosts {
            if let Some(&rate) = rates.get(&entry.host.name) {
                entry.host.bucket.set_rate(rate);
                affected.push(id);
            }
        }
        for id in affected {
            self.ensure_due(id, now);
        }
    }

    /// Lets a host that overload has slowed return to its full rate, whether it is held already or later.
    pub fn end_slowdown(&mut self, name: &str, now: Instant) {
        let Some((&id, _)) = self.hosts.iter().find(|(_, entry)| entry.host.name == name) else {
            self.shared.ended_slowdowns.insert(name.to_owned());
            return;
        };
        self.update(id, now, |host, shared| {
            host.bucket.end_slowdown(now);
            shared.changed_throttles.insert(id);
        });
    }

    /// Returns the state of the hosts with the longest queues, in no particular order.
    pub fn busiest_hosts(&self, now: Instant) -> Vec<HostState> {
        let mut hosts: Vec<&Host> = self.hosts.values().map(|entry| &entry.host).collect();
        if hosts.len() > MAX_HOSTS_SHOWN {
            hosts.select_nth_unstable_by_key(MAX_HOSTS_SHOWN, |host| Reverse(host.untried()));
            hosts.truncate(MAX_HOSTS_SHOWN);
        }
        hosts.iter().map(|host| host.state(&self.shared, now)).collect()
    }

    /// Gives a host the tasks from a [`Step::Refill`], or no tasks when only its backlog has changed.
    pub fn supply(&mut self, id: HostId, tasks: Vec<Task>, backlog: Backlog, now: Instant) {
        self.update(id, now, |host, _| host.supply(tasks, backlog));
    }

    /// Records the store's answer to a [`Step::Reserve`]. Zero pages means that the limit is reached.
    pub fn grant(&mut self, limit: PageLimit, pages: u64) {
        self.shared.budgets.grant(limit, pages);
    }

    /// Records the end of a [`Step::Fetch`]. Returns the task unless it will be tried again; the caller then commits
    /// the page and calls [`Self::mark_committed`].
    pub fn fetch_finished(
        &mut self,
        task: Box<Task>,
        outcome: AttemptOutcome,
        failure: Option<&Failure>,
        now: Instant,
    ) -> Option<Box<Task>> {
        let reply = Reply { outcome, failure, now };
        self.update(task.host, now, |host, shared| host.fetch_finished(task, reply, shared)).flatten()
    }

    /// Records the end of a [`Step::HealthProbe`].
    pub fn health_probe_finished(
        &mut self,
        id: HostId,
        url: &Url,
        outcome: AttemptOutcome,
        failure: Option<&Failure>,
        now: Instant,
    ) {
        let reply = Reply { outcome, failure, now };
        self.update(id, now, |host, shared| host.health_probe_finished(url, reply, shared));
    }

    /// Records the end of a [`Step::Robots`].
    pub fn robots_finished(
        &mut self,
        task: Box<RobotsTask>,
        outcome: AttemptOutcome,
        reply: RobotsReply,
        now: Instant,
    ) {
        let id = task.host;
        let updated = self.update(id, now, |host, shared| host.robots_finished(task, outcome, reply, shared, now));
        if updated.is_some() {
            // The host's first page goes while the connection is open, and not after every other host's robots.txt.
            self.schedule_first(id, now);
        }
    }

    /// Records that a fetched page of this level has been committed.
    pub fn mark_committed(&mut self, id: HostId, level: Level, now: Instant) {
        self.update(id, now, |host, _| host.mark_committed(level));
    }

    /// Returns the throttles that have changed since the last call, for the store to save.
    pub fn take_throttles(&mut self, now: Instant, wall_clock: Timestamp) -> Vec<(HostId, HostThrottle)> {
        let mut throttles = Vec::new();
        for id in self.shared.changed_throttles.drain() {
            if let Some(entry) = self.hosts.get(&id) {
                throttles.push((id, entry.host.throttle(now, wall_clock)));
            }
        }
        throttles
    }

    /// Applies a change to a host, and makes sure that it is polled again. Returns `None` if the host is not held.
    fn update<T>(&mut self, id: HostId, now: Instant, change: impl FnOnce(&mut Host, &mut Shared) -> T) -> Option<T> {
        let entry = self.hosts.get_mut(&id)?;
        let result = change(&mut entry.host, &mut self.shared);
        self.ensure_due(id, now);
        Some(result)
    }

    /// Makes a held host due. One that is due already keeps its position.
    fn ensure_due(&mut self, id: HostId, now: Instant) {
        let Some(entry) = self.hosts.get(&id) else { return };
        let is_due = entry.slot.is_some_and(|slot| slot.time <= now && self.due.contains_key(&slot));
        if !is_due {
            self.schedule(id, now);
        }
    }

    /// Schedules a host to be polled at `time`, after the hosts that are already scheduled for then.
    fn schedule(&mut self, id: HostId, time: Instant) {
        let slot = self.new_slot(time);
        self.set_slot(id, Some(slot));
        self.due.insert(slot, id);
    }

    /// Schedules a host ahead of all the others.
    fn schedule_first(&mut self, id: HostId, now: Instant) {
        let earliest = match self.due.first_key_value() {
            Some((slot, _)) => slot.time.min(now),
            None => now,
        };
        let just_before = earliest.checked_sub(Duration::from_nanos(1)).unwrap_or(earliest);
        self.schedule(id, just_before);
    }

    /// Schedules an idle host to be released at `time`, unless it is updated before then.
    fn schedule_release(&mut self, id: HostId, time: Instant) {
        let slot = self.new_slot(time);
        self.set_slot(id, Some(slot));
        self.idle.insert(slot, id);
    }

    fn new_slot(&mut self, time: Instant) -> Slot {
        self.last_sequence += 1;
        Slot { time, sequence: self.last_sequence }
    }

    /// Takes a host out of `due` or `idle`, and records its new slot.
    fn set_slot(&mut self, id: HostId, slot: Option<Slot>) {
        let Some(entry) = self.hosts.get_mut(&id) else { return };
        let Some(old_slot) = std::mem::replace(&mut entry.slot, slot) else { return };
        if self.due.remove(&old_slot).is_none() {
            self.idle.remove(&old_slot);
        }
    }

    /// Drops a host, and returns the step that gives its lease back.
    fn release(&mut self, id: HostId, now: Instant) -> Step {
        self.set_slot(id, None);
        let handover = match self.hosts.remove(&id) {
            Some(entry) => entry.host.hand_over(now),
            None => Vec::new(),
        };
        Step::Release(id, handover)
    }
}
