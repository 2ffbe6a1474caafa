//! Limits how quickly the number of requests in flight may grow.
//!
//! A fast site answers sooner than the crawl can read its pages. If the crawl started all its requests at once, it
//! would hold all of their bodies, and a buffer for each connection, before it noticed the backlog. So the limit grows
//! only with the requests that are really waiting for the network. A slow site loses almost nothing by this: 64 requests
//! are in flight after 45 ms, and 10,000 after 150 ms.

use std::time::{Duration, Instant};

/// How often the limit is set again.
const INTERVAL: Duration = Duration::from_millis(15);
/// The lowest limit. To this is added twice the fewest requests that were in flight during the last interval.
const BASE_LIMIT: usize = 8;

/// The current limit on requests in flight. It does no I/O and reads no clock.
pub struct Ramp {
    limit: usize,
    /// The fewest requests in flight since the limit was set.
    fewest_in_flight: usize,
    next_change: Instant,
}

impl Ramp {
    /// Returns the ramp of a crawl that has no request in flight.
    pub fn new(now: Instant) -> Self {
        Self { limit: 0, fewest_in_flight: 0, next_change: now }
    }

    /// Notes how many requests are in flight just after some have ended.
    pub fn on_replies(&mut self, in_flight: usize) {
        self.fewest_in_flight = self.fewest_in_flight.min(in_flight);
    }

    /// If no further request may start now, returns when one may.
    pub fn blocked_until(&mut self, in_flight: usize, now: Instant) -> Option<Instant> {
        if now >= self.next_change {
            self.limit = BASE_LIMIT + 2 * self.fewest_in_flight.min(in_flight);
            self.fewest_in_flight = usize::MAX;
            self.next_change = now + INTERVAL;
        }
        (in_flight >= self.limit).then_some(self.next_change)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Starts requests that never end as soon as the ramp allows, and returns how long it takes to start `count`.
    fn time_to_start(count: usize) -> Duration {
        let start = Instant::now();
        let mut now = start;
        let mut ramp = Ramp::new(now);
        for in_flight in 0..count {
            while let Some(later) = ramp.blocked_until(in_flight, now) {
                now = later;
            }
        }
        now - start
    }

    #[test]
    fn slow_requests_soon_reach_any_concurrency() {
        assert_eq!(time_to_start(BASE_LIMIT), Duration::ZERO);
        assert_eq!(time_to_start(64), Duration::from_millis(45));
        assert_eq!(time_to_start(10_000), Duration::from_millis(150));
    }

    #[test]
    fn the_limit_stays_low_while_requests_end_as_fast_as_they_start() {
        let mut now = Instant::now();
        let mut ramp = Ramp::new(now);

        for _ in 0..10 {
            assert_eq!(ramp.blocked_until(BASE_LIMIT - 1, now), None);
            assert_eq!(ramp.blocked_until(BASE_LIMIT, now), Some(now + INTERVAL));
            ramp.on_replies(0);
            now += INTERVAL;
        }
    }
}
