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

    let limit = getrlimit(Resource::Nofile);
    // A failure leaves the old limit in force, and the next line reads whichever applies.
    _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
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
    /// Sockets that running crawls have reserved for their requests in flight.
    reserved: usize,
    /// Sockets that origins may be keeping open between requests.
    kept_alive: usize,
}

impl ConnectionBudget {
    /// Returns a budget of `available` sockets, which usually comes from [`available`].
    pub fn new(available: usize) -> Arc<Self> {
        Arc::new(Self { available, usage: Mutex::default(), lookup_slots: Arc::new(Semaphore::new(MAX_LOOKUPS)) })
    }

    /// Reserves sockets for up to `wanted` requests in flight. A crawl always gets at least one, so that it can go on.
    pub fn reserve(self: &Arc<Self>, wanted: usize) -> Reservation {
        let mut usage = self.usage.lock();
        let unreserved = self.available.saturating_sub(usage.reserved);
        let sockets = wanted.min(unreserved).max(1);
        usage.reserved += sockets;
        Reservation { budget: Arc::clone(self), wanted, sockets: AtomicUsize::new(sockets) }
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
    wanted: usize,
    /// It changes only while the budget's usage is locked.
    sockets: AtomicUsize,
}

impl Reservation {
    /// Returns how many requests may be in flight at once.
    pub fn sockets(&self) -> usize {
        self.sockets.load(Ordering::Relaxed)
    }

    /// Takes more sockets if it got fewer than were wanted, and other runs have since given theirs back.
    pub fn grow(&self) {
        let mut usage = self.budget.usage.lock();
        let unreserved = self.budget.available.saturating_sub(usage.reserved);
        let added = self.wanted.saturating_sub(self.sockets()).min(unreserved);
        usage.reserved += added;
        self.sockets.fetch_add(added, Ordering::Relaxed);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.usage.lock().reserved -= self.sockets();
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
    fn crawls_divide_the_sockets_and_give_them_back_when_they_end() {
        let now = Instant::now();
        let budget = ConnectionBudget::new(14);
        let first = budget.reserve(10);
        assert_eq!(budget.reserve(10).sockets(), 4);

        let mut first_kept = KeepAlive::new(Arc::clone(&budget), now);
        let mut second_kept = KeepAlive::new(Arc::clone(&budget), now);
        assert!(first_kept.try_admit("a", 4, now, now));
        assert!(!second_kept.try_admit("a", 4, now, now));

        drop(first_kept);
        assert!(second_kept.try_admit("a", 4, now, now));
        let second = budget.reserve(10);
        drop(first);
        second.grow();
        assert_eq!(second.sockets(), 10);
    }
}
