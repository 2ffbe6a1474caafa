//! What an attempt's ending means, and when to try again.

use std::time::{Duration, SystemTime};

/// Attempts refused with 429 have a budget of their own: they say nothing against the URL.
const MAX_THROTTLED_RETRIES: u32 = 20;
const MAX_PAUSE: Duration = Duration::from_secs(3600);

/// How an attempt ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AttemptOutcome {
    Response {
        status: u16,
        retry_after: Option<Duration>,
    },
    /// No connection was made, so the URL is not to blame.
    Unreachable {
        timed_out: bool,
    },
    /// A connection was made, but no whole response came.
    Dropped {
        timed_out: bool,
    },
    /// A failure that another attempt would repeat, such as a bad certificate.
    Permanent,
}

impl AttemptOutcome {
    pub fn status(self) -> Option<u16> {
        match self {
            Self::Response { status, .. } => Some(status),
            _ => None,
        }
    }

    pub fn is_transient(self) -> bool {
        match self {
            Self::Response { status, .. } => matches!(status, 408 | 429 | 500..=599),
            Self::Unreachable { .. } | Self::Dropped { .. } => true,
            Self::Permanent => false,
        }
    }

    /// Whether no whole response came.
    pub fn is_no_response(self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Dropped { .. })
    }

    /// Whether the host seems overloaded.
    pub fn is_overload(self) -> bool {
        matches!(
            self,
            Self::Response { status: 429 | 503, .. }
                | Self::Unreachable { timed_out: true }
                | Self::Dropped { timed_out: true }
        )
    }

    /// Whether a proxy or CDN says that the site behind it is down.
    pub fn is_bad_gateway(self) -> bool {
        matches!(self.status(), Some(502..=504 | 520..=530))
    }

    /// How long the whole host asks to be left alone.
    pub fn pause(self) -> Option<Duration> {
        match self {
            Self::Response { retry_after, .. } if self.is_transient() => retry_after.map(|wait| wait.min(MAX_PAUSE)),
            _ => None,
        }
    }
}

/// Reads `Retry-After`. A date is measured from `now`, which should be the server's own clock if it sent one.
pub fn parse_retry_after(value: &str, now: SystemTime) -> Option<Duration> {
    match value.trim().parse::<f64>() {
        Ok(seconds) => (seconds >= 0.0).then(|| Duration::from_secs_f64(seconds.min(MAX_PAUSE.as_secs_f64()))),
        Err(_) => httpdate::parse_http_date(value.trim()).ok()?.duration_since(now).ok(),
    }
}

#[derive(Clone, Copy, Debug)]
pub struct RetryPolicy {
    pub max_retries: u32,
    pub initial_backoff: Duration,
    pub max_backoff: Duration,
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
    /// Spends a retry and returns the wait before it, or None if there should be none.
    pub fn spend(&self, outcome: AttemptOutcome, used: &mut RetriesUsed, rng: &mut fastrand::Rng) -> Option<Duration> {
        let (used, budget) = match outcome.status() {
            Some(429) => (&mut used.throttled, MAX_THROTTLED_RETRIES),
            _ => (&mut used.ordinary, self.max_retries),
        };
        if !outcome.is_transient() || *used >= budget {
            return None;
        }
        *used += 1;
        Some(self.backoff(*used - 1, rng))
    }

    /// Doubles with each earlier wait. Jitter takes off up to half, so `max_backoff` is never passed.
    pub fn backoff(&self, earlier_waits: u32, rng: &mut fastrand::Rng) -> Duration {
        let doubled = self.initial_backoff.saturating_mul(2_u32.saturating_pow(earlier_waits));
        doubled.min(self.max_backoff).mul_f64(1.0 - rng.f64() / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waits(outcome: AttemptOutcome, policy: RetryPolicy) -> Vec<f64> {
        let (mut used, mut rng) = (RetriesUsed::default(), fastrand::Rng::with_seed(4));
        std::iter::from_fn(|| policy.spend(outcome, &mut used, &mut rng)).map(|wait| wait.as_secs_f64()).collect()
    }

    fn status(status: u16) -> AttemptOutcome {
        AttemptOutcome::Response { status, retry_after: None }
    }

    #[test]
    fn only_transient_failures_are_retried_and_429_has_its_own_budget() {
        let retries = |outcome| waits(outcome, RetryPolicy::default()).len();
        assert_eq!(
            [200, 301, 403, 404, 408, 500, 503, 429].map(|code| retries(status(code))),
            [0, 0, 0, 0, 3, 3, 3, 20]
        );
        assert_eq!(
            [
                AttemptOutcome::Dropped { timed_out: true },
                AttemptOutcome::Unreachable { timed_out: false },
                AttemptOutcome::Permanent
            ]
            .map(retries),
            [3, 3, 0]
        );
    }

    #[test]
    fn backoff_doubles_up_to_its_ceiling_with_jitter() {
        let waits = waits(status(500), RetryPolicy { max_retries: 80, ..RetryPolicy::default() });
        for (wait, full) in waits.iter().zip([1.0, 2.0, 4.0, 8.0].into_iter().chain(std::iter::repeat(10.0))) {
            assert!((full / 2.0..=full).contains(wait), "{wait} for {full}");
        }
        assert!(waits[4..].iter().any(|&wait| wait < 6.0) && waits[4..].iter().any(|&wait| wait > 9.0));
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_and_an_hour_at_most() {
        let now = httpdate::parse_http_date("Tue, 01 Jan 2030 00:00:00 GMT").unwrap();
        let pause = |value| {
            AttemptOutcome::Response { status: 429, retry_after: parse_retry_after(value, now) }
                .pause()
                .map(|d| d.as_secs_f64())
        };
        assert_eq!(pause(" 1.5"), Some(1.5));
        assert_eq!(pause("Tue, 01 Jan 2030 00:02:00 GMT"), Some(120.0));
        assert_eq!(pause("99999999999999999999"), Some(3600.0));
        assert_eq!(pause("Wed, 02 Jan 2030 00:00:00 GMT"), Some(3600.0));
        assert_eq!(["soon", "-4", "NaN", "Mon, 31 Dec 2029 00:00:00 GMT"].map(pause), [None; 4]);
    }
}
