//! Which host is due, and its next request.
//!
//! Hosts are scheduled, not URLs: a request is handed out only when its host may be asked, so nothing sleeps on a slot.
//! The frontier does no I/O and reads no clock. It tells the crawl what to do, one [`Step`] at a time.

mod budget;
mod eta;
mod host;
mod host_limits;
mod origin;
mod settings;
#[cfg(test)]
mod simulation;
mod suspended;
mod task;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use budget::Budgets;
pub use eta::{Bottleneck, Eta};
use host::{Host, Poll, Reply};
pub use host::{HostState, MAX_ROBOTS_REDIRECTS};
pub use task::{RobotsReply, RobotsTask, Task};
use url::Url;

use crate::config::PageLimit;
use crate::model::{Backlog, Failure, HostId, HostThrottle, Lease, Priority, Timestamp};
use crate::policy::outage::{Health, Network};
use crate::policy::rate::Bucket;
use crate::policy::retry::AttemptOutcome;
pub use host_limits::{HostLimits, HostSettings, HostShare, Waker};
use parking_lot::Mutex;
pub use settings::FrontierSettings;

/// How long a host with nothing to do is kept, with its robots.txt, in case more links to it turn up.
const LINGER: Duration = Duration::from_secs(60);
/// About how many requests are held in memory, over all hosts. The rest stay in the store.
const BUFFERED: usize = 20_000;

#[derive(Debug)]
pub enum Step {
    Fetch(Box<Task>),
    Robots(Box<RobotsTask>),
    /// Ask with HEAD for a page that used to work, to learn whether the host is down.
    HealthProbe(HostId, Url),
    /// The page fails with no request.
    Refuse(Box<Task>, Failure),
    /// Take requests of at least this priority from the store, and [`Frontier::supply`] them.
    Refill {
        host: HostId,
        count: usize,
        min_priority: Priority,
    },
    /// Ask the store for a share of this limit, and [`Frontier::grant`] it.
    Reserve(PageLimit),
    /// The host has been forgotten: give its lease back, with this for its next holder.
    Release(HostId, Vec<u8>),
    /// No host is due. More hosts would help.
    NoHostReady {
        until: Option<Instant>,
    },
    /// The global rate allows nothing yet.
    Throttled {
        until: Instant,
    },
}

pub struct Frontier {
    hosts: HashMap<HostId, Entry>,
    /// Hosts with work, by when to look at them again. Equal times are served in turn.
    due: BTreeMap<Slot, HostId>,
    /// Hosts with none, by when to forget them.
    idle: BTreeMap<Slot, HostId>,
    turn: u64,
    shared: Shared,
    /// The limits that this crawl shares with the others in the process.
    host_limits: HostLimits,
    /// The hosts that another crawl has made room on since the last step.
    woken: Arc<Mutex<Vec<HostId>>>,
    /// Tells the crawl that `woken` has a new entry.
    waker: Waker,
}

type Slot = (Instant, u64);

struct Entry {
    host: Host,
    slot: Option<Slot>,
}

/// What hosts have in common.
struct Shared {
    settings: FrontierSettings,
    global: Bucket,
    /// For hosts that robots.txt files redirect to, which may not be held, or be part of the crawl at all.
    robots_hops: HashMap<String, Bucket>,
    budgets: Budgets,
    network: Network,

    refill_size: usize,
    rng: fastrand::Rng,
    /// Hosts whose memo is out of date.
    changed: HashSet<HostId>,
    suspended: HashMap<HostId, Failure>,
    /// Those that a user has set during the crawl.
    rates: BTreeMap<String, Option<f64>>,
}

impl Shared {
    fn robots_hop_bucket(&mut self, host: &str, now: Instant) -> &mut Bucket {
        if self.robots_hops.len() == self.robots_hops.capacity() {
            self.robots_hops.retain(|_, bucket| bucket.full_at() > now);
        }
        self.robots_hops
            .entry(host.to_owned())
            .or_insert_with(|| Bucket::new(self.settings.sites.for_host(host).rate, now))
    }

    fn observe_globally(&mut self, outcome: AttemptOutcome, now: Instant) {
        if self.settings.global_rate.rate.is_some() {
            self.global.observe(outcome.is_overload(), now);
        }
    }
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
        let shared = Shared {
            global: Bucket::new(settings.global_rate, now),
            robots_hops: HashMap::new(),
            budgets: Budgets::default(),
            network: Network::default(),

            refill_size: 1,
            rng,
            changed: HashSet::new(),
            suspended: HashMap::new(),
            rates: BTreeMap::new(),
            settings,
        };
        Self {
            hosts: HashMap::new(),
            due: BTreeMap::new(),
            idle: BTreeMap::new(),
            turn: 0,
            shared,
            host_limits,
            woken: Arc::default(),
            waker,
        }
    }

    pub fn next(&mut self, now: Instant) -> Step {
        let woken = std::mem::take(&mut *self.woken.lock());
        for id in woken {
            self.update(id, now, |_, _| ());
        }

        if let Some((_, &id)) = self.idle.first_key_value().filter(|((at, _), _)| *at <= now) {
            return self.forget(id, now);
        }
        self.shared.refill_size = (BUFFERED / self.hosts.len().max(1)).clamp(1, 64);
        while let Some((&(at, _), &id)) = self.due.first_key_value() {
            if at > now {
                return Step::NoHostReady { until: Some(at) };
            }
            let Entry { host, .. } = self.hosts.get_mut(&id).expect("a scheduled host is held");
            match host.poll(&mut self.shared, now) {
                Poll::Step(step) => {
                    self.wake(id, now);
                    return step;
                }
                Poll::GloballyLimited => return Step::Throttled { until: self.shared.global.ready_at() },
                Poll::Until(at) => self.wake(id, at),
                Poll::Leave => return self.forget(id, now),
                Poll::Blocked => self.place(id, None),
                // A host that was given up, or that `max_pages` left with a queue, would only be handed out again.
                Poll::Idle if host.untried() > 0 || matches!(host.health, Health::GivenUp) => self.place(id, None),
                Poll::Idle => {
                    let forget_at = (now + LINGER).max(host.paused_until).max(host.bucket.full_at());
                    let slot = self.new_slot(forget_at);
                    self.place(id, Some(slot));
                    self.idle.insert(slot, id);
                }
            }
        }
        Step::NoHostReady { until: None }
    }

    /// Whether no held host has anything left to start. One that waits for a response or a commit is woken by it.
    pub fn is_drained(&self) -> bool {
        self.due.is_empty()
    }

    pub fn awaits_commit(&self, id: HostId, page_adds_requests: bool) -> bool {
        self.hosts.get(&id).is_some_and(|entry| entry.host.awaits_commit(page_adds_requests))
    }

    /// The least priority that can still be started on any host.
    pub fn min_priority(&self) -> Priority {
        let limits = &self.shared.settings.sites.default().page_limits;
        if limits.iter().any(|limit| self.shared.budgets.is_exhausted(limit)) {
            Priority::Continuation
        } else {
            Priority::Low
        }
    }

    pub fn held(&self) -> usize {
        self.hosts.len()
    }

    pub fn hold(&mut self, lease: Lease, now: Instant, wall_clock: Timestamp) {
        let (id, site) = (lease.id, Arc::clone(self.shared.settings.sites.for_host(&lease.name)));
        let pause = lease.throttle.paused_until.since(wall_clock);
        let share = self.host_limits.join(&lease.name, self.waker_for(id), now);
        let mut host = Host::new(lease, site, share, pause, now);
        self.shared.rates.get(&host.name).into_iter().for_each(|&rate| host.bucket.set_rate(rate));
        self.hosts.insert(id, Entry { host, slot: None });
        self.wake(id, now);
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

    pub fn set_rates(&mut self, rates: &BTreeMap<String, Option<f64>>, now: Instant) {
        self.shared.rates.clone_from(rates);
        let held: Vec<_> =
            self.hosts.iter().filter_map(|(id, entry)| Some((*id, *rates.get(&entry.host.name)?))).collect();
        held.into_iter().for_each(|(id, rate)| _ = self.update(id, now, |host, _| host.bucket.set_rate(rate)));
    }

    /// Makes way for other workers. `is_idle` is as it was told to them.
    pub fn share(&mut self, surplus: usize, rate_share: f64, is_idle: bool, now: Instant) {
        if self.shared.settings.global_rate.rate.is_some() {
            self.shared.global.set_share(rate_share, now);
        }
        let hosts = || {
            self.hosts
                .iter()
                .filter(|(id, _)| !self.shared.suspended.contains_key(id))
                .map(|(id, entry)| (*id, &entry.host))
        };
        let surplus = surplus.saturating_sub(hosts().filter(|(_, host)| host.is_leaving).count());
        let leaving: Vec<HostId> =
            hosts().filter(|(_, host)| host.can_leave()).take(surplus).map(|(id, _)| id).collect();
        leaving.into_iter().for_each(|id| _ = self.update(id, now, |host, _| host.is_leaving = true));
        if self.shared.budgets.reopen(is_idle) {
            let stuck: Vec<HostId> =
                self.hosts.iter().filter(|(_, entry)| entry.slot.is_none()).map(|(id, _)| *id).collect();
            stuck.into_iter().for_each(|id| self.wake(id, now));
        }
    }

    /// Other workers may have used the global rate's first request.
    pub fn drain_global_rate(&mut self) {
        self.shared.global.drain();
    }

    pub fn busiest_hosts(&self, now: Instant) -> Vec<HostState> {
        const SHOWN: usize = 100;
        let mut hosts: Vec<&Host> = self.hosts.values().map(|entry| &entry.host).collect();
        if hosts.len() > SHOWN {
            hosts.select_nth_unstable_by_key(SHOWN, |host| std::cmp::Reverse(host.untried()));
        }
        hosts.iter().take(SHOWN).map(|host| host.state(&self.shared, now)).collect()
    }

    /// Takes jobs from a refill, or none when only the backlog has changed.
    pub fn supply(&mut self, id: HostId, tasks: Vec<Task>, backlog: Backlog, now: Instant) {
        self.update(id, now, |host, _| host.supply(tasks, backlog));
    }

    pub fn grant(&mut self, limit: PageLimit, pages: u64) {
        self.shared.budgets.grant(limit, pages);
    }

    /// Ends an attempt. Returns the job unless it will be tried again; call [`Self::mark_committed`] once it is committed.
    pub fn visited(
        &mut self,
        task: Box<Task>,
        outcome: AttemptOutcome,
        failure: Option<&Failure>,
        now: Instant,
    ) -> Option<Box<Task>> {
        self.update(task.host, now, |host, shared| host.visited(task, Reply { outcome, failure, now }, shared))
            .flatten()
    }

    pub fn health_probe_finished(
        &mut self,
        id: HostId,
        url: &Url,
        outcome: AttemptOutcome,
        failure: Option<&Failure>,
        now: Instant,
    ) {
        self.update(id, now, |host, shared| host.health_probe_finished(url, Reply { outcome, failure, now }, shared));
    }

    pub fn robots_replied(&mut self, task: Box<RobotsTask>, outcome: AttemptOutcome, reply: RobotsReply, now: Instant) {
        let id = task.host;
        if self.update(id, now, |host, shared| host.robots_replied(task, outcome, reply, shared, now)).is_some() {
            // Its first page goes next, while the connection is open, and not after every other host's robots.txt.
            let first = self.due.first_key_value().map_or(now, |((at, _), _)| now.min(*at));
            self.wake(id, first.checked_sub(Duration::from_nanos(1)).unwrap_or(first));
        }
    }

    /// A visited page of this depth has been committed.
    pub fn mark_committed(&mut self, id: HostId, depth: u32, now: Instant) {
        self.update(id, now, |host, _| host.mark_committed(depth));
    }

    /// The memos that have changed since the last call.
    pub fn take_throttles(&mut self, now: Instant, wall_clock: Timestamp) -> Vec<(HostId, HostThrottle)> {
        let throttle = |host: &Host| HostThrottle {
            paused_until: wall_clock.after(host.paused_until.saturating_duration_since(now)),
            slowed_to: host.bucket.slowed_to(),
        };
        self.shared.changed.drain().filter_map(|id| Some((id, throttle(&self.hosts.get(&id)?.host)))).collect()
    }

    fn update<T>(&mut self, id: HostId, now: Instant, change: impl FnOnce(&mut Host, &mut Shared) -> T) -> Option<T> {
        let entry = self.hosts.get_mut(&id)?;
        let result = change(&mut entry.host, &mut self.shared);
        // A host that is already due keeps its place in the line.
        if !entry.slot.is_some_and(|slot| slot.0 <= now && self.due.contains_key(&slot)) {
            self.wake(id, now);
        }
        Some(result)
    }

    fn wake(&mut self, id: HostId, at: Instant) {
        let slot = self.new_slot(at);
        self.place(id, Some(slot));
        self.due.insert(slot, id);
    }

    fn new_slot(&mut self, at: Instant) -> Slot {
        self.turn += 1;
        (at, self.turn)
    }

    /// Takes a host out of whichever line it is in, and notes its new slot.
    fn place(&mut self, id: HostId, slot: Option<Slot>) {
        if let Some(old) = self.hosts.get_mut(&id).and_then(|entry| std::mem::replace(&mut entry.slot, slot)) {
            self.due.remove(&old).or_else(|| self.idle.remove(&old));
        }
    }

    fn forget(&mut self, id: HostId, now: Instant) -> Step {
        self.place(id, None);
        Step::Release(id, self.hosts.remove(&id).map_or(Vec::new(), |entry| entry.host.hand_over(now)))
    }
}
