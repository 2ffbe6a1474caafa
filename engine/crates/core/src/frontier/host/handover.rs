//! Passing a host to another worker, which then keeps to the same rate and need not ask for robots.txt again.

use std::time::{Duration, Instant};

use super::{Host, HostCheck};
use crate::frontier::origin::{KnownRules, Origin};

/// How long until the next request may go, and what is known of robots.txt.
type Handover = (Duration, Vec<KnownRules>);

impl Host {
    /// Whether it is worth passing on, and nothing would be lost.
    pub fn can_leave(&self) -> bool {
        !self.is_leaving
            && self.untried() > 0
            && self.retries.is_empty()
            && !self.health.is_suspect()
            && self.abandoned.is_none()
    }

    /// Whether all that it has started is committed. A page that awaits a retry stays queued for the next holder.
    pub(super) fn is_at_rest(&self) -> bool {
        self.in_flight == 0
            && self.uncommitted.len() <= self.retries.len()
            && !matches!(self.host_check, HostCheck::InFlight)
    }

    pub fn hand_over(&self, now: Instant) -> Vec<u8> {
        let wait = self.paused_until.max(self.bucket.ready_at()).saturating_duration_since(now);
        let handover: Handover = (wait, self.origins.iter().filter_map(|origin| origin.known_rules(now)).collect());
        bincode::encode_to_vec(handover, bincode::config::standard()).expect("writing to memory cannot fail")
    }

    /// A worker that died has left nothing, so all that is known is that it may just have made a request.
    pub fn take_over(&mut self, handover: &[u8], now: Instant) {
        let (wait, rules): Handover =
            bincode::decode_from_slice(handover, bincode::config::standard()).unwrap_or_default().0;
        self.paused_until = self.paused_until.max(now + wait);
        self.bucket.set_crawl_delay(rules.iter().filter_map(|(_, rules, _)| rules.crawl_delay).max());
        self.bucket.drain();
        self.origins = rules.into_iter().map(|rules| Origin::with_rules(rules, now)).collect();
    }
}
