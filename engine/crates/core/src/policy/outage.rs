//! Distinguishes a host that is down from URLs that are bad. While a host is down it is probed one request at a time,
//! and a failure does not use up any URL's retries.

use std::time::{Duration, Instant};

use super::retry::{AttemptOutcome, RetryPolicy};

/// How long an outage may last before the crawl stops waiting for it to end.
pub const OUTAGE_TIMEOUT: Duration = Duration::from_secs(600);
/// How many failures in a row suggest an outage.
const FAILURE_STREAK: u32 = 3;

/// Whether a host is believed to be working.
#[derive(Debug)]
pub enum Health {
    /// The host is crawled normally.
    Up {
        /// The number of different URLs in a row that got no complete response.
        failed_urls: u32,
        /// The number of attempts in a row that got no complete response, or a gateway error such as 502.
        failed_attempts: u32,
    },
    /// The host has stopped working, and is probed with a growing backoff.
    Down {
        /// When the outage was noticed.
        since: Instant,
        /// The number of probes that have failed.
        probes: u32,
        /// The earliest time of the next request.
        next_probe: Instant,
        /// Whether a gateway still answers, but only to say that the site behind it is down.
        behind_gateway: bool,
    },
    /// The host was down for [`OUTAGE_TIMEOUT`], so the rest of its queue fails without a request.
    GivenUp,
}

impl Default for Health {
    fn default() -> Self {
        Self::Up { failed_urls: 0, failed_attempts: 0 }
    }
}

impl Health {
    /// Returns whether the host is in an outage that may still end.
    pub fn is_down(&self) -> bool {
        matches!(self, Self::Down { .. })
    }

    /// Returns whether the host may be down. An untried URL then reveals more about it than a retry does.
    pub fn is_suspect(&self) -> bool {
        !matches!(self, Self::Up { failed_urls: 0, .. })
    }

    /// Records an attempt on a server that has answered before. `first_attempt` keeps a bad URL from counting twice.
    ///
    /// Returns true when a health probe is due, which is once in each streak of failures that does not itself prove an
    /// outage.
    pub fn observe(
        &mut self,
        outcome: AttemptOutcome,
        first_attempt: bool,
        now: Instant,
        retry: &RetryPolicy,
        rng: &mut fastrand::Rng,
    ) -> bool {
        if outcome == AttemptOutcome::Permanent {
            return false;
        }

        match self {
            Self::GivenUp => {}
            Self::Up { failed_urls, failed_attempts } if outcome.is_no_response() => {
                *failed_attempts += 1;
                if first_attempt {
                    *failed_urls += 1;
                }
                if *failed_urls >= FAILURE_STREAK || matches!(outcome, AttemptOutcome::Unreachable { .. }) {
                    self.mark_down(false, now, retry, rng);
                }
            }
            Self::Up { failed_urls, failed_attempts } if outcome.is_bad_gateway() => {
                *failed_urls = 0;
                *failed_attempts += 1;
            }
            Self::Down { since, probes, next_probe, behind_gateway }
                if outcome.is_no_response() || (*behind_gateway && outcome.is_bad_gateway()) =>
            {
                if now - *since >= OUTAGE_TIMEOUT {
                    *self = Self::GivenUp;
                } else if now >= *next_probe {
                    *probes += 1;
                    *next_probe = now + retry.backoff(*probes, rng);
                }
            }
            Self::Up { .. } | Self::Down { .. } => *self = Self::default(),
        }

        matches!(self, Self::Up { failed_attempts: FAILURE_STREAK, .. })
    }

    /// Starts an outage, unless the host is already down or given up.
    pub fn mark_down(&mut self, behind_gateway: bool, now: Instant, retry: &RetryPolicy, rng: &mut fastrand::Rng) {
        if matches!(self, Self::Up { .. }) {
            let next_probe = now + retry.backoff(0, rng);
            *self = Self::Down { since: now, probes: 0, next_probe, behind_gateway };
        }
    }
}

/// Tracks whether the crawler's own network seems down: a working host has become unreachable, and no host has
/// answered since. A host that is first tried at such a time is not blamed for being unreachable.
#[derive(Debug, Default)]
pub struct NetworkHealth {
    down_since: Option<Instant>,
}

impl NetworkHealth {
    /// Records an attempt on any host.
    pub fn observe(&mut self, outcome: AttemptOutcome, host_is_down: bool, now: Instant) {
        match outcome {
            AttemptOutcome::Response { .. } => self.down_since = None,
            AttemptOutcome::Unreachable { .. } if host_is_down && self.down_since.is_none() => {
                self.down_since = Some(now);
            }
            _ => {}
        }
    }

    /// Returns whether the network seems down, and has seemed so for less than [`OUTAGE_TIMEOUT`].
    pub fn is_down(&self, now: Instant) -> bool {
        self.down_since.is_some_and(|since| now - since < OUTAGE_TIMEOUT)
    }
}
