//! Tells a host that is down from URLs that are bad. While a host is down it is probed one request at a time, and no
//! URL is charged for failing.

use std::time::{Duration, Instant};

use super::retry::{AttemptOutcome, RetryPolicy};

pub const OUTAGE_TIMEOUT: Duration = Duration::from_secs(600);
const STREAK: u32 = 3;

#[derive(Debug)]
pub enum Health {
    Up {
        /// Different URLs in a row that got no whole response.
        silences: u32,
        /// Attempts in a row that got none, or a 502 or the like.
        doubts: u32,
    },
    Down {
        since: Instant,
        probes: u32,
        next_probe: Instant,
        /// The host answers, but only to say that the site behind it is down.
        behind_gateway: bool,
    },
    GivenUp,
}

impl Default for Health {
    fn default() -> Self {
        Self::Up { silences: 0, doubts: 0 }
    }
}

impl Health {
    pub fn is_down(&self) -> bool {
        matches!(self, Self::Down { .. })
    }

    /// Whether a URL that has not been tried would say more about the host than a retry.
    pub fn is_suspect(&self) -> bool {
        !matches!(self, Self::Up { silences: 0, .. })
    }

    /// Notes an attempt on a server that has answered before. `first_attempt` keeps one bad URL from counting twice.
    ///
    /// Returns true once in each streak of failures that leaves the matter open: time to ask for something that used to work.
    pub fn observe(
        &mut self,
        outcome: AttemptOutcome,
        first_attempt: bool,
        now: Instant,
        retry: &RetryPolicy,
        rng: &mut fastrand::Rng,
    ) -> bool {
        let silent = outcome.is_no_response();
        match self {
            Self::GivenUp => {}
            _ if outcome == AttemptOutcome::Permanent => {}
            Self::Up { silences, doubts } if silent => {
                (*silences, *doubts) = (*silences + u32::from(first_attempt), *doubts + 1);
                if *silences >= STREAK || matches!(outcome, AttemptOutcome::Unreachable { .. }) {
                    self.go_down(false, now, retry, rng);
                }
            }
            Self::Up { doubts, .. } if outcome.is_bad_gateway() => {
                *self = Self::Up { silences: 0, doubts: *doubts + 1 };
            }
            Self::Down { since, probes, next_probe, behind_gateway }
                if silent || (*behind_gateway && outcome.is_bad_gateway()) =>
            {
                if now - *since >= OUTAGE_TIMEOUT {
                    *self = Self::GivenUp;
                } else if now >= *next_probe {
                    *probes += 1;
                    *next_probe = now + retry.backoff(*probes, rng);
                }
            }
            _ => *self = Self::default(),
        }
        outcome != AttemptOutcome::Permanent && matches!(self, Self::Up { doubts: STREAK, .. })
    }

    pub fn go_down(&mut self, behind_gateway: bool, now: Instant, retry: &RetryPolicy, rng: &mut fastrand::Rng) {
        if matches!(self, Self::Up { .. }) {
            *self = Self::Down { since: now, probes: 0, next_probe: now + retry.backoff(0, rng), behind_gateway };
        }
    }
}

/// Whether the crawler's own network is down: a host that used to answer has stopped, and no host has answered since.
/// Hosts that are first tried at such a time are not judged by it.
#[derive(Debug, Default)]
pub struct Network {
    silent_since: Option<Instant>,
}

impl Network {
    pub fn observe(&mut self, outcome: AttemptOutcome, host_is_down: bool, now: Instant) {
        match outcome {
            AttemptOutcome::Response { .. } => self.silent_since = None,
            AttemptOutcome::Unreachable { .. } if host_is_down => _ = self.silent_since.get_or_insert(now),
            _ => {}
        }
    }

    pub fn is_down(&self, now: Instant) -> bool {
        self.silent_since.is_some_and(|since| now - since < OUTAGE_TIMEOUT)
    }
}
