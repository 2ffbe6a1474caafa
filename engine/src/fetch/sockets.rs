//! Keeps connections within the limit on open files. reqwest has no cap on idle connections, so each origin is given room
//! to keep its own only while there is some, and the others connect afresh for each request.

use std::collections::HashMap;
use std::time::{Duration, Instant};

pub const KEEP_IDLE: Duration = Duration::from_secs(15);
/// The pool looks for expired connections only once in each such time.
const SURELY_CLOSED: Duration = Duration::from_secs(2 * KEEP_IDLE.as_secs() + 1);
/// Each holds buffers, so memory sets a limit too.
const MAX_IDLE: usize = 4096;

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

pub struct KeepAlive {
    room: usize,
    /// For each origin, how many connections it may be holding, and until when.
    holders: HashMap<String, (usize, Instant)>,
    next_sweep: Instant,
}

impl KeepAlive {
    pub fn new(available: usize, in_flight: usize, now: Instant) -> Self {
        Self {
            room: available.saturating_sub(in_flight).min(MAX_IDLE + in_flight),
            holders: HashMap::new(),
            next_sweep: now,
        }
    }

    /// Whether a request that will be over by `ends_by` may leave its connection open. The origin may have `connections`.
    pub fn admits(&mut self, origin: &str, connections: usize, now: Instant, ends_by: Instant) -> bool {
        if let Some((_, until)) = self.holders.get_mut(origin) {
            *until = ends_by + SURELY_CLOSED;
            return true;
        }
        if self.room < connections && now >= self.next_sweep {
            self.room +=
                self.holders.extract_if(|_, (_, until)| *until <= now).map(|(_, (held, _))| held).sum::<usize>();
            self.next_sweep = now + Duration::from_secs(1);
        }
        let Some(room) = self.room.checked_sub(connections) else { return false };
        self.room = room;
        self.holders.insert(origin.to_owned(), (connections, ends_by + SURELY_CLOSED));
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn room_passes_to_another_origin_once_the_first_ones_connections_have_closed() {
        let start = Instant::now();
        let mut kept = KeepAlive::new(14, 10, start);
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
}
