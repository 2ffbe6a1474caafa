//! Classifies how an attempt ended, and decides whether and when to try again. Every wait has an upper bound.

use std::time::{Duration, SystemTime};

/// How often a URL is retried after being throttled. These retries are counted apart, since the URL is not at fault.
const MAX_THROTTLED_RETRIES: u32 = 20;
/// A longer `Retry-After` is shortened to this.
const MAX_PAUSE: Duration = Duration::from_secs(3600);

/// How an attempt ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AttemptOutcome {
    /// A response arrived.
    Response {
        /// The HTTP status code.
        status: u16,
        /// The wait that the `Retry-After` header asks for.
        retry_after: Option<Duration>,
    },
    /// A response arrived, but a plugin has found that it is not the page yet, as with a notice that asks to wait.
    NotReady {
        /// The HTTP status code.
        status: u16,
        /// The wait that the `Retry-After` header asks for.
        retry_after: Option<Duration>,
    },
    /// No connection was made, so the URL is not to blame.
    Unreachable {
        /// Whether the attempt ran out of time.
        timed_out: bool,
    },
    /// A connection was made, but no complete response arrived.
    Dropped {
        /// Whether the attempt ran out of time.
        timed_out: bool,
    },
    /// The attempt failed in a way that another would repeat, such as on a bad certificate.
    Permanent,
}

impl AttemptOutcome {
    /// Returns the HTTP status code, if a response arrived.
    pub fn status(self) -> Option<u16> {
        match self {
            Self::Response { status, .. } | Self::NotReady { status, .. } => Some(status),
            _ => None,
        }
    }

    /// Returns whether the attempt failed and another might succeed.
    pub fn is_transient(self) -> bool {
        match self {
            Self::Response { status, .. } => matches!(status, 408 | 500..=599) || self.is_throttled(),
            Self::NotReady { .. } | Self::Unreachable { .. } | Self::Dropped { .. } => true,
            Self::Permanent => false,
        }
    }

    /// Returns whether the host says that it gets too many requests. Some APIs say so with a 403 and `Retry-After`.
    fn is_throttled(self) -> bool {
        self.status() == Some(429) || matches!(self, Self::Response { status: 403, retry_after: Some(_) })
    }

    /// Returns whether the connection failed before a complete response arrived.
    pub fn is_no_response(self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Dropped { .. })
    }

    /// Returns whether the host seems overloaded.
    pub fn is_overload(self) -> bool {
        match self {
            Self::Response { status, .. } => status == 503 || self.is_throttled(),
            Self::Unreachable { timed_out } | Self::Dropped { timed_out } => timed_out,
            Self::NotReady { .. } | Self::Permanent => false,
        }
    }

    /// Returns whether a proxy or CDN says that the site behind it is down.
    pub fn is_bad_gateway(self) -> bool {
        matches!(self.status(), Some(502..=504 | 520..=530))
    }

    /// Returns how long the host asks that no request at all be sent to it.
    pub fn pause(self) -> Option<Duration> {
        match self {
            Self::Response { retry_after, .. } | Self::NotReady { retry_after, .. } if self.is_transient() => {
                retry_after.map(|wait| wait.min(MAX_PAUSE))
            }
            _ => None,
        }
    }
}

/// Parses a `Retry-After` value. A date is measured from `now`, which should be the server's own time if it sent one.
pub fn parse_retry_after(value: &str, now: SystemTime) -> Option<Duration> {
    let value = value.trim();
    match value.parse::<f64>() {
        Ok(seconds) if seconds >= 0.0 => Some(Duration::from_secs_f64(seconds.min(MAX_PAUSE.as_secs_f64()))),
        Ok(_) => None,
        Err(_) => {
            let date = httpdate::parse_http_date(value).ok()?;
            Some(date.duration_since(now).unwrap_or_default())
        }
    }
}

/// How often, and how soon, a failed request is tried again.
#[derive(Clone, Copy, Debug)]
pub struct RetryPolicy {
    /// The most retries for one URL, not counting those after being throttled.
    pub max_retries: u32,
    /// The wait before the first retry.
    pub initial_backoff: Duration,
    /// The longest wait between two attempts.
    pub max_backoff: Duration,
    /// The time limit for all of one URL's attempts together.
    pub give_up_after: Option<Duration>,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self {
            max_retries: 3,
            initial_backoff: Duration::from_secs(1),
            max_backoff: Duration::from_secs(10),
            give_up_after: None,
        }
    }
}

/// The retries that one URL has used.
#[derive(Clone, Copy, Debug, Default)]
pub struct RetriesUsed {
    ordinary: u32,
    throttled: u32,
}

impl RetryPolicy {
    /// Uses up a retry and returns the wait before it, or returns `None` if the URL is not to be retried.
    pub fn spend(&self, outcome: AttemptOutcome, used: &mut RetriesUsed, rng: &mut fastrand::Rng) -> Option<Duration> {
        if !outcome.is_transient() {
            return None;
        }

        let is_throttled = outcome.is_throttled();
        let max_retries = if is_throttled { MAX_THROTTLED_RETRIES } else { self.max_retries };
        let retries = if is_throttled { &mut used.throttled } else { &mut used.ordinary };
        if *retries >= max_retries {
            return None;
        }

        let wait = self.backoff(*retries, rng);
        *retries += 1;
        Some(wait)
    }

    /// Returns a wait that doubles with each earlier one. Jitter takes off up to half, so `max_backoff` is never
    /// exceeded.
    pub fn backoff(&self, earlier_waits: u32, rng: &mut fastrand::Rng) -> Duration {
        let doubled = self.initial_backoff.saturating_mul(2_u32.saturating_pow(earlier_waits));
        let jitter = 1.0 - rng.f64() / 2.0;
        doubled.min(self.max_backoff).mul_f64(jitter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waits(outcome: AttemptOutcome, policy: RetryPolicy) -> Vec<f64> {
        let mut used = RetriesUsed::default();
        let mut rng = fastrand::Rng::with_seed(4);
        std::iter::from_fn(|| policy.spend(outcome, &mut used, &mut rng)).map(|wait| wait.as_secs_f64()).collect()
    }

    fn status(status: u16) -> AttemptOutcome {
        AttemptOutcome::Response { status, retry_after: None }
    }

    #[test]
    fn only_transient_failures_are_retried_and_429_has_its_own_budget() {
        let retries = |outcome| waits(outcome, RetryPolicy::default()).len();
        for code in [200, 301, 403, 404] {
            assert_eq!(retries(status(code)), 0, "{code}");
        }
        for code in [408, 500, 503] {
            assert_eq!(retries(status(code)), 3, "{code}");
        }
        assert_eq!(retries(status(429)), 20);
        assert_eq!(retries(AttemptOutcome::Response { status: 403, retry_after: Some(Duration::ZERO) }), 20);
        assert_eq!(retries(AttemptOutcome::Response { status: 404, retry_after: Some(Duration::ZERO) }), 0);
        assert_eq!(retries(AttemptOutcome::Dropped { timed_out: true }), 3);
        assert_eq!(retries(AttemptOutcome::Unreachable { timed_out: false }), 3);
        assert_eq!(retries(AttemptOutcome::Permanent), 0);
    }

    #[test]
    fn backoff_doubles_up_to_its_ceiling_with_jitter() {
        let waits = waits(status(500), RetryPolicy { max_retries: 80, ..RetryPolicy::default() });
        for (wait, full) in waits.iter().zip([1.0, 2.0, 4.0, 8.0].into_iter().chain(std::iter::repeat(10.0))) {
            assert!((full / 2.0..=full).contains(wait), "{wait} for {full}");
        }
        assert!(waits[4..].iter().any(|&wait| wait < 6.0));
        assert!(waits[4..].iter().any(|&wait| wait > 9.0));
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_and_an_hour_at_most() {
        let now = httpdate::parse_http_date("Tue, 01 Jan 2030 00:00:00 GMT").unwrap();
        let pause = |value| {
            let outcome = AttemptOutcome::Response { status: 429, retry_after: parse_retry_after(value, now) };
            outcome.pause().map(|pause| pause.as_secs_f64())
        };
        assert_eq!(pause(" 1.5"), Some(1.5));
        assert_eq!(pause("Tue, 01 Jan 2030 00:02:00 GMT"), Some(120.0));
        assert_eq!(pause("99999999999999999999"), Some(3600.0));
        assert_eq!(pause("Wed, 02 Jan 2030 00:00:00 GMT"), Some(3600.0));
        assert_eq!(pause("Mon, 31 Dec 2029 00:00:00 GMT"), Some(0.0));
        for value in ["soon", "-4", "NaN"] {
            assert_eq!(pause(value), None, "{value}");
        }
    }
}
