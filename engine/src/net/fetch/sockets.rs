//! Keeps connections within the limit on open files. reqwest has no cap on idle connections, so each origin is given room
//! to keep its own only while there is some, and the others connect afresh for each request.

use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Semaphore;

pub const KEEP_IDLE: Duration = Duration::from_secs(15);
/// The pool looks for expired connections only once in each such time.
const SURELY_CLOSED: Duration = Duration::from_secs(2 * KEEP_IDLE.as_secs() + 1);
/// Each holds buffers, so memory sets a limit too.
const MAX_IDLE: usize = 4096;
/// How often a fetcher that has no room looks for origins whose connections have closed.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// The most name lookups that may run at once.
const MAX_LOOKUPS: usize = 256;

/// Raises the limit on open files as far as is allowed, and returns how many of them connections may use.
pub fn available() -> usize {
    /// For the state, the outputs and the runtime. An eighth more is for hosts that are tried at two addresses at once.
    const RESERVED: usize = 40;
    #[cfg(unix)]
    let limit = {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let limit = getrlimit(Resource::Nofile);
        // Where it cannot be raised, it is read again below.
        _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
        getrlimit(Resource::Nofile).current.and_then(|files| usize::try_from(files).ok())
    };
    #[cfg(not(unix))]
    let limit: Option<usize> = None;
    limit.map_or(usize::MAX, |limit| (limit - limit / 8).saturating_sub(RESERVED).max(1))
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
        Reservation { budget: Arc::clone(self), sockets }
    }

    /// Takes room for `count` idle connections, and returns whether there was any.
    fn try_keep_alive(&self, count: usize) -> bool {
        let mut usage = self.usage.lock();
        let limit = self.available.saturating_sub(usage.reserved).min(MAX_IDLE + usage.reserved);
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
    sockets: usize,
}

impl Reservation {
    /// Returns how many requests may be in flight at once.
    pub fn sockets(&self) -> usize {
        self.sockets
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.usage.lock().reserved -= self.sockets;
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
    pub fn admits(&mut self, origin: &str, connections: usize, now: Instant, ends_by: Instant) -> bool {
        let until = ends_by + SURELY_CLOSED;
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
        let mut ask = |origin, seconds| {
            let now = start + Duration::from_secs(seconds);
            kept.admits(origin, 2, now, now)
        };
        assert_eq!(
            [ask("a", 0), ask("b", 0), ask("c", 0), ask("a", 20), ask("c", 30)],
            [true, true, false, true, false]
        );
        assert_eq!([ask("c", 40), ask("b", 40), ask("a", 40)], [true, false, true]);
    }

    #[test]
    fn crawls_divide_the_sockets_and_give_them_back_when_they_end() {
        let now = Instant::now();
        let budget = ConnectionBudget::new(14);
        let first = budget.reserve(10);
        assert_eq!(budget.reserve(10).sockets(), 4);

        let mut first_kept = KeepAlive::new(Arc::clone(&budget), now);
        let mut second_kept = KeepAlive::new(Arc::clone(&budget), now);
        assert!(first_kept.admits("a", 4, now, now));
        assert!(!second_kept.admits("a", 4, now, now));

        drop(first_kept);
        assert!(second_kept.admits("a", 4, now, now));
        drop(first);
        assert_eq!(budget.reserve(10).sockets(), 10);
    }
}
