//! The limits that all crawls in one process keep to on a host: its rate, its requests in flight and its
//! `Retry-After` pause.
//!
//! Each crawl first applies its own limits, which it adapts and stores with its run. A request that passes those then
//! needs a turn here, where the strictest settings of the crawls that are at work on the host apply to all of them
//! together. The table outlives a run, so a run that begins straight after another gets no new burst. Like the rest
//! of the frontier, this module reads no clock.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::policy::rate::{Bucket, RateLimits};

/// How long a free turn is kept for the crawl that has waited longest. That crawl may have been paused meanwhile.
const TURN_TIMEOUT: Duration = Duration::from_millis(50);
/// When a crawl that waits for another's request to end should ask again, if it has not been woken before.
const RECHECK_INTERVAL: Duration = Duration::from_secs(1);
/// Unused hosts are not looked for until the table holds this many.
const MIN_SWEEP_SIZE: usize = 1024;

const UNLIMITED: RateLimits = RateLimits { rate: None, ceiling: None, burst: u32::MAX, adaptive: false };

/// Tells a waiting crawl that it should ask again. It is called from any thread, and must not block.
pub type Waker = Arc<dyn Fn() + Send + Sync>;

/// The limits that one crawl wants on a host.
#[derive(Clone, Copy)]
pub struct HostSettings {
    /// The rate and the burst.
    pub rate: RateLimits,
    /// The most requests in flight at once.
    pub concurrency: u32,
}

/// The table of shared limits, by host name. Its clones are the same table.
#[derive(Clone, Default)]
pub struct HostLimits(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    hosts: HashMap<String, Arc<Mutex<SharedHost>>>,
    /// The size at which unused hosts are next removed. It doubles with the table, so sweeping takes linear time.
    sweep_size: usize,
}

impl HostLimits {
    /// Registers a crawl as a user of `host`, until the share is dropped.
    pub fn join(&self, host: &str, waker: Waker, now: Instant) -> HostShare {
        let mut table = self.0.lock();
        if table.hosts.len() >= table.sweep_size.max(MIN_SWEEP_SIZE) {
            table.hosts.retain(|_, host| host.lock().is_needed(now));
            table.sweep_size = table.hosts.len() * 2;
        }

        let host = table.hosts.entry(host.to_owned()).or_insert_with(|| Arc::new(Mutex::new(SharedHost::new(now))));
        let user = host.lock().add_user(waker);
        HostShare { host: Arc::clone(host), user }
    }
}

/// One crawl's use of one host. Dropping it frees the slots of any requests that were still in flight.
pub struct HostShare {
    host: Arc<Mutex<SharedHost>>,
    user: UserId,
}

impl HostShare {
    /// Counts a request as started, or returns the time at which to ask again.
    pub fn try_start(&self, settings: HostSettings, now: Instant) -> Result<(), Instant> {
        self.host.lock().try_start(self.user, settings, now)
    }

    /// Counts a request as ended. No crawl starts another before `paused_until`.
    pub fn finish(&self, paused_until: Instant) {
        let mut host = self.host.lock();
        host.user_mut(self.user).in_flight -= 1;
        host.paused_until = host.paused_until.max(paused_until);
        host.wake_next(self.user);
    }

    /// Returns the end of the longest pause that the host has asked of any crawl.
    pub fn paused_until(&self) -> Instant {
        self.host.lock().paused_until
    }

    /// Notes that the crawl has nothing to request, so that its settings stop binding the others until it has again.
    pub fn set_idle(&self) {
        let mut host = self.host.lock();
        host.user_mut(self.user).settings = None;
        host.stop_waiting(self.user);
        host.wake_next(self.user);
    }
}

impl Drop for HostShare {
    fn drop(&mut self) {
        let mut host = self.host.lock();
        host.users.retain(|user| user.id != self.user);
        host.stop_waiting(self.user);
        host.wake_next(self.user);
    }
}

#[derive(Clone, Copy, PartialEq)]
struct UserId(u64);

/// A crawl, as one host knows it.
struct User {
    id: UserId,
    /// `None` while the crawl has nothing to request.
    settings: Option<HostSettings>,
    in_flight: u32,
    waker: Waker,
}

struct SharedHost {
    users: Vec<User>,
    users_added: u64,
    bucket: Bucket,
    paused_until: Instant,
    /// The users that have been refused a turn, the earliest first.
    waiting: VecDeque<UserId>,
    /// When the first waiting user loses its turn, if a free turn is being kept for it.
    turn_expires_at: Option<Instant>,
}

impl SharedHost {
    fn new(now: Instant) -> Self {
        Self {
            // Most hosts have one user, and a broad crawl holds thousands of hosts.
            users: Vec::with_capacity(1),
            users_added: 0,
            bucket: Bucket::new(UNLIMITED, now),
            paused_until: now,
            waiting: VecDeque::new(),
            turn_expires_at: None,
        }
    }

    /// Returns whether the entry is in use, or still remembers something that a new entry would not.
    fn is_needed(&self, now: Instant) -> bool {
        !self.users.is_empty() || self.paused_until > now || self.bucket.full_at() > now
    }

    fn add_user(&mut self, waker: Waker) -> UserId {
        let id = UserId(self.users_added);
        self.users_added += 1;
        self.users.push(User { id, settings: None, in_flight: 0, waker });
        id
    }

    fn user_mut(&mut self, id: UserId) -> &mut User {
        self.users.iter_mut().find(|user| user.id == id).expect("a user stays until its share is dropped")
    }

    fn try_start(&mut self, id: UserId, settings: HostSettings, now: Instant) -> Result<(), Instant> {
        self.user_mut(id).settings = Some(settings);
        if let Err(ask_again_at) = self.check_limits(now).and_then(|()| self.check_turn(id, now)) {
            if !self.waiting.contains(&id) {
                self.waiting.push_back(id);
            }
            return Err(ask_again_at);
        }

        self.stop_waiting(id);
        self.bucket.take(now);
        self.user_mut(id).in_flight += 1;
        // There may be room for the next user too.
        self.wake_next(id);
        Ok(())
    }

    /// Checks that the strictest settings allow one more request now.
    fn check_limits(&mut self, now: Instant) -> Result<(), Instant> {
        let strictest = self.strictest_settings();
        self.bucket.set_limits(strictest.rate);

        let in_flight: u32 = self.users.iter().map(|user| user.in_flight).sum();
        if in_flight >= strictest.concurrency {
            return Err(now + RECHECK_INTERVAL);
        }
        let ready_at = self.bucket.ready_at().max(self.paused_until);
        if ready_at > now { Err(ready_at) } else { Ok(()) }
    }

    fn strictest_settings(&self) -> HostSettings {
        let mut strictest = HostSettings { rate: UNLIMITED, concurrency: u32::MAX };
        for settings in self.users.iter().filter_map(|user| user.settings) {
            strictest.concurrency = strictest.concurrency.min(settings.concurrency);
            // A burst means nothing without a rate.
            if let Some(rate) = settings.rate.rate {
                strictest.rate.rate = Some(rate.min(strictest.rate.rate.unwrap_or(f64::INFINITY)));
                strictest.rate.burst = strictest.rate.burst.min(settings.rate.burst);
            }
        }
        strictest
    }

    /// Checks that no other user has waited longer. Otherwise the crawl whose request has just ended would always be
    /// first to ask again, and would keep the host to itself.
    fn check_turn(&mut self, id: UserId, now: Instant) -> Result<(), Instant> {
        while let Some(&first) = self.waiting.front()
            && first != id
        {
            let expires_at = *self.turn_expires_at.get_or_insert(now + TURN_TIMEOUT);
            if now < expires_at {
                return Err(expires_at);
            }
            self.stop_waiting(first);
        }
        Ok(())
    }

    fn stop_waiting(&mut self, id: UserId) {
        if self.waiting.front() == Some(&id) {
            self.turn_expires_at = None;
        }
        self.waiting.retain(|&waiting| waiting != id);
    }

    /// Wakes the user that has waited longest, unless that is `caller`, who is awake.
    fn wake_next(&mut self, caller: UserId) {
        if let Some(&first) = self.waiting.front()
            && first != caller
        {
            (self.user_mut(first).waker)();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    fn settings(rate: Option<f64>, concurrency: u32) -> HostSettings {
        HostSettings { rate: RateLimits { rate, ceiling: None, burst: 1, adaptive: false }, concurrency }
    }

    /// Returns a share of `host`, and the number of times that it has been woken.
    fn join(limits: &HostLimits, host: &str, now: Instant) -> (HostShare, Arc<AtomicU32>) {
        let wakes = Arc::new(AtomicU32::new(0));
        let counter = Arc::clone(&wakes);
        let waker = Arc::new(move || {
            counter.fetch_add(1, Ordering::Relaxed);
        });
        (limits.join(host, waker, now), wakes)
    }

    #[test]
    fn the_strictest_rate_binds_every_crawl_until_its_crawl_is_idle() {
        let limits = HostLimits::default();
        let start = Instant::now();
        let (slow, _) = join(&limits, "shop.example", start);
        let (fast, _) = join(&limits, "shop.example", start);
        let (elsewhere, _) = join(&limits, "news.example", start);

        assert_eq!(slow.try_start(settings(Some(1.0), 10), start), Ok(()));
        assert_eq!(fast.try_start(settings(None, 10), start), Err(start + Duration::from_secs(1)));
        assert_eq!(elsewhere.try_start(settings(None, 10), start), Ok(()));

        slow.finish(start);
        slow.set_idle();
        assert_eq!(fast.try_start(settings(None, 10), start), Ok(()));
    }

    #[test]
    fn a_freed_slot_wakes_the_crawl_that_waits_and_is_kept_for_it() {
        let limits = HostLimits::default();
        let now = Instant::now();
        let (first, _) = join(&limits, "shop.example", now);
        let (second, wakes) = join(&limits, "shop.example", now);
        assert!(first.try_start(settings(None, 1), now).is_ok());
        assert!(second.try_start(settings(None, 8), now).is_err());

        first.finish(now);
        assert_eq!(wakes.load(Ordering::Relaxed), 1);
        assert!(first.try_start(settings(None, 1), now).is_err());
        assert!(second.try_start(settings(None, 8), now).is_ok());
    }

    #[test]
    fn a_crawl_that_does_not_take_its_turn_loses_it() {
        let limits = HostLimits::default();
        let now = Instant::now();
        let (working, _) = join(&limits, "shop.example", now);
        let (paused, _) = join(&limits, "shop.example", now);
        assert!(working.try_start(settings(None, 1), now).is_ok());
        assert!(paused.try_start(settings(None, 1), now).is_err());
        working.finish(now);

        assert_eq!(working.try_start(settings(None, 1), now), Err(now + TURN_TIMEOUT));
        assert_eq!(working.try_start(settings(None, 1), now + TURN_TIMEOUT), Ok(()));
    }

    #[test]
    fn a_crawl_that_ends_frees_its_slots_but_its_pause_holds() {
        let limits = HostLimits::default();
        let now = Instant::now();
        let pause_end = now + Duration::from_secs(30);
        let (ended, _) = join(&limits, "shop.example", now);
        assert!(ended.try_start(settings(None, 2), now).is_ok());
        assert!(ended.try_start(settings(None, 2), now).is_ok());
        ended.finish(pause_end);
        drop(ended);

        let (later, _) = join(&limits, "shop.example", now);
        assert_eq!(later.try_start(settings(None, 1), now), Err(pause_end));
        assert_eq!(later.try_start(settings(None, 1), pause_end), Ok(()));
    }

    #[test]
    fn hosts_that_no_crawl_uses_are_forgotten() {
        let limits = HostLimits::default();
        let now = Instant::now();
        let _kept = join(&limits, "kept.example", now);
        for number in 0..10 * MIN_SWEEP_SIZE {
            join(&limits, &format!("{number}.example"), now);
        }
        let table = limits.0.lock();
        assert!(table.hosts.len() <= MIN_SWEEP_SIZE);
        assert!(table.hosts.contains_key("kept.example"));
    }
}
