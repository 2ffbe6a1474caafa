//! Keeps connections within the limit on open files. reqwest has no overall limit on idle connections, so an origin may
//! keep its connections open only while the budget has room. Other origins get a new connection for each request.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use tokio::sync::Semaphore;

/// How long the HTTP client's pool keeps a connection that is not in use.
pub(super) const IDLE_TIMEOUT: Duration = Duration::from_secs(15);
/// The time after which an idle connection has certainly been closed. The pool looks for expired connections only once
/// in each `IDLE_TIMEOUT`, so it may take twice that long.
const MAX_IDLE_LIFETIME: Duration = Duration::from_secs(2 * IDLE_TIMEOUT.as_secs() + 1);
/// Each idle connection holds buffers, so memory limits their number even where open files do not.
const MAX_IDLE_CONNECTIONS: usize = 4096;
/// How often a fetcher that has no room looks for origins whose connections have closed.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// The most name lookups that may run at once.
const MAX_LOOKUPS: usize = 256;
/// The open files that are left for the state, the outputs and the runtime.
const RESERVED_FILES: usize = 40;
/// The open files that are left for the state and the outputs of each run after the first.
const FILES_PER_RUN: usize = 12;

/// Raises the limit on open files as far as is allowed, and returns how many of them connections may use.
pub fn available() -> usize {
    let Some(limit) = raise_open_file_limit() else { return usize::MAX };
    // A host may be tried at two addresses at once, which briefly takes a second socket.
    let second_sockets = limit / 8;
    (limit - second_sockets).saturating_sub(RESERVED_FILES).max(1)
}

/// Raises the soft limit on open files to the hard limit. Returns the limit in force, or `None` if there is no limit.
#[cfg(unix)]
fn raise_open_file_limit() -> Option<usize> {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    /// macOS has no hard limit, but refuses a soft limit above its `OPEN_MAX`.
    const MACOS_OPEN_MAX: u64 = 10_240;

    let limit = getrlimit(Resource::Nofile);
    let is_raised = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).is_ok();
    if !is_raised && limit.current.is_some_and(|current| current < MACOS_OPEN_MAX) {
        // A failure leaves the old limit in force, and the next line reads whichever applies.
        _ = setrlimit(Resource::Nofile, Rlimit { current: Some(MACOS_OPEN_MAX), ..limit });
    }
    let max_files = getrlimit(Resource::Nofile).current?;
    usize::try_from(max_files).ok()
}

#[cfg(not(unix))]
fn raise_open_file_limit() -> Option<usize> {
    None
}

/// The sockets of one process, which its crawls divide between them.
pub struct ConnectionBudget {
    /// How many sockets the limit on open files allows.
    available: usize,
    usage: Mutex<Usage>,
    /// A lookup holds a blocking thread until it ends, even if its request has timed out. Commits need one of the
    /// runtime's same 512 threads, so lookups may take only half of them.
    pub(super) lookup_slots: Arc<Semaphore>,
}

#[derive(Default)]
struct Usage {
    /// The share of each running crawl.
    shares: Vec<Arc<Share>>,
    /// Files that running crawls have reserved, mostly for their requests in flight.
    reserved: usize,
    /// Sockets that origins may be keeping open between requests.
    kept_alive: usize,
}

/// One run's part of the sockets.
struct Share {
    wanted: usize,
    /// It changes only while the budget's usage is locked.
    sockets: AtomicUsize,
}

impl Usage {
    /// Gives every run an equal share, and divides what one does not want among the others. Each gets at least one.
    fn divide(&mut self, available: usize) {
        self.shares.sort_by_key(|share| share.wanted);
        self.reserved = FILES_PER_RUN * self.shares.len().saturating_sub(1);
        for (index, share) in self.shares.iter().enumerate() {
            let equal_share = available.saturating_sub(self.reserved) / (self.shares.len() - index);
            let sockets = share.wanted.min(equal_share).max(1);
            share.sockets.store(sockets, Ordering::Relaxed);
            self.reserved += sockets;
        }
    }
}

impl ConnectionBudget {
    /// Returns a budget of `available` sockets, which usually comes from [`available`].
    pub fn new(available: usize) -> Arc<Self> {
        Arc::new(Self { available, usage: Mutex::default(), lookup_slots: Arc::new(Semaphore::new(MAX_LOOKUPS)) })
    }

    /// Reserves sockets for up to `wanted` requests in flight. If there are too few, other runs give up some of theirs.
    pub fn reserve(self: &Arc<Self>, wanted: usize) -> Reservation {
        let share = Arc::new(Share { wanted, sockets: AtomicUsize::new(0) });
        let mut usage = self.usage.lock();
        usage.shares.push(Arc::clone(&share));
        usage.divide(self.available);
        Reservation { budget: Arc::clone(self), share }
    }

    /// Takes room for `count` idle connections, and returns whether there was any.
    fn try_keep_alive(&self, count: usize) -> bool {
        let mut usage = self.usage.lock();
        let limit = self.available.saturating_sub(usage.reserved).min(MAX_IDLE_CONNECTIONS + usage.reserved);
        let has_room = usage.kept_alive + count <= limit;
        if has_room {
            usage.kept_alive += count;
        }
        has_room
    }

    fn release_kept_alive(&self, count: usize) {
        self.usage.lock().kept_alive -= count;
    }
}

/// The sockets that one run may use for its requests in flight. Dropping it gives them back.
pub struct Reservation {
    budget: Arc<ConnectionBudget>,
    share: Arc<Share>,
}

impl Reservation {
    /// Returns how many requests may be in flight at once. That changes as other runs start and end.
    pub fn sockets(&self) -> usize {
        self.share.sockets.load(Ordering::Relaxed)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut usage = self.budget.usage.lock();
        usage.shares.retain(|share| !Arc::ptr_eq(share, &self.share));
        usage.divide(self.budget.available);
    }
}

/// The origins that one fetcher lets keep connections open. Dropping it gives their room back to the budget.
pub struct KeepAlive {
    budget: Arc<ConnectionBudget>,
    origins: HashMap<String, KeptConnections>,
    next_sweep: Instant,
}

/// How many connections an origin may be holding, and until when.
struct KeptConnections {
    count: usize,
    until: Instant,
}

impl KeepAlive {
    /// Returns a list with no origin in it.
    pub fn new(budget: Arc<ConnectionBudget>, now: Instant) -> Self {
        Self { budget, origins: HashMap::new(), next_sweep: now }
    }

    /// Returns whether a request that will be over by `ends_by` may leave its connection open. `connections` is the
    /// most that the origin may have at once.
    pub fn try_admit(&mut self, origin: &str, connections: usize, now: Instant, ends_by: Instant) -> bool {
        let until = ends_by + MAX_IDLE_LIFETIME;
        if let Some(kept) = self.origins.get_mut(origin) {
            kept.until = until;
            return true;
        }

        let mut has_room = self.budget.try_keep_alive(connections);
        if !has_room && now >= self.next_sweep {
            self.forget_closed(now);
            has_room = self.budget.try_keep_alive(connections);
        }
        if has_room {
            self.origins.insert(origin.to_owned(), KeptConnections { count: connections, until });
        }
        has_room
    }

    fn forget_closed(&mut self, now: Instant) {
        let closed = self.origins.extract_if(|_, kept| kept.until <= now);
        self.budget.release_kept_alive(closed.map(|(_, kept)| kept.count).sum());
        self.next_sweep = now + SWEEP_INTERVAL;
    }
}

impl Drop for KeepAlive {
    fn drop(&mut self) {
        self.budget.release_kept_alive(self.origins.values().map(|kept| kept.count).sum());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn room_passes_to_another_origin_once_the_first_ones_connections_have_closed() {
        let start = Instant::now();
        let budget = ConnectionBudget::new(14);
        let _in_flight = budget.reserve(10);
        let mut kept = KeepAlive::new(budget, start);
        let mut admits_at = |origin, seconds| {
            let now = start + Duration::from_secs(seconds);
            kept.try_admit(origin, 2, now, now)
        };

        // The four sockets that are not reserved are enough for two origins.
        assert!(admits_at("a", 0));
        assert!(admits_at("b", 0));
        assert!(!admits_at("c", 0));

        assert!(admits_at("a", 20));
        assert!(!admits_at("c", 30));

        // By this time the connections to `b` have closed.
        assert!(admits_at("c", 40));
        assert!(!admits_at("b", 40));
        assert!(admits_at("a", 40));
    }

    #[test]
    fn crawls_get_equal_shares_of_the_sockets_whichever_started_first() {
        let budget = ConnectionBudget::new(100 + 2 * FILES_PER_RUN);
        let first = budget.reserve(90);
        assert_eq!(first.sockets(), 90);

        let second = budget.reserve(90);
        let small = budget.reserve(10);
        assert_eq!([first.sockets(), second.sockets(), small.sockets()], [45, 45, 10]);

        drop(first);
        assert_eq!([second.sockets(), small.sockets()], [90, 10]);
    }

    #[test]
    fn a_crawl_that_ends_gives_back_its_room_for_idle_connections() {
        let now = Instant::now();
        let budget = ConnectionBudget::new(14);
        let _in_flight = budget.reserve(10);
        let mut first_kept = KeepAlive::new(Arc::clone(&budget), now);
        let mut second_kept = KeepAlive::new(Arc::clone(&budget), now);
        assert!(first_kept.try_admit("a", 4, now, now));
        assert!(!second_kept.try_admit("a", 4, now, now));

        drop(first_kept);
        assert!(second_kept.try_admit("a", 4, now, now));
    }
}
