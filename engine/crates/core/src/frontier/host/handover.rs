//! Passes a host to another worker, which then keeps to the same rate and need not fetch robots.txt again.

use std::time::{Duration, Instant};

use bincode::{Decode, Encode};

use super::{Host, HostCheck};
use crate::frontier::origin::{KnownRules, Origin};

/// What a host's next holder needs to know. The order of the fields is part of the stored format.
#[derive(Default, Encode, Decode)]
struct Handover {
    /// How long until the next request may start.
    wait: Duration,
    /// The robots.txt of each origin that has a current one.
    rules: Vec<KnownRules>,
}

impl Host {
    /// Returns whether the host has work for another worker, and no state that a handover would lose.
    pub fn can_leave(&self) -> bool {
        !self.is_leaving
            && self.untried() > 0
            && self.retries.is_empty()
            && !self.health.is_suspect()
            && self.abandoned.is_none()
    }

    /// Returns whether every started page is committed. A page that awaits a retry stays queued for the next holder.
    pub(super) fn is_idle(&self) -> bool {
        self.in_flight == 0
            && self.uncommitted.count() <= self.retries.len()
            && !matches!(self.host_check, HostCheck::InFlight)
    }

    /// Encodes the host's state for [`Self::take_over`].
    pub fn hand_over(&self, now: Instant) -> Vec<u8> {
        let next_request_at = self.paused_until.max(self.bucket.ready_at());
        let handover = Handover {
            wait: next_request_at.saturating_duration_since(now),
            rules: self.origins.iter().filter_map(|origin| origin.known_rules(now)).collect(),
        };
        bincode::encode_to_vec(handover, bincode::config::standard()).expect("writing to memory cannot fail")
    }

    /// Continues from the state that the host's previous holder left.
    pub(super) fn take_over(&mut self, encoded: &[u8], now: Instant) {
        let handover = match bincode::decode_from_slice(encoded, bincode::config::standard()) {
            Ok((handover, _length)) => handover,
            // A worker that crashed has left nothing.
            Err(_) => Handover::default(),
        };

        self.paused_until = self.paused_until.max(now + handover.wait);
        self.origins = handover.rules.into_iter().map(|rules| Origin::from_known_rules(rules, now)).collect();
        self.apply_crawl_delay();
        // The previous holder may just have made a request.
        self.bucket.drain();
    }
}
