//! A token bucket whose rate follows the strain that responses show. In any span of time it lets through no more than
//! `burst + rate × span` requests.

use std::time::{Duration, Instant};

const WINDOW: u32 = 20;
/// Halving stops here, or at the configured rate if that is lower.
const SLOWEST: f64 = 0.1;

#[derive(Clone, Copy, Debug)]
pub struct RateLimits {
    /// Requests a second. None is unlimited.
    pub rate: Option<f64>,
    /// How far the adaptive rate may climb, if above `rate`.
    pub ceiling: Option<f64>,
    pub burst: u32,
    pub adaptive: bool,
}

/// What sets a bucket's rate at the moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RateSource {
    Config,
    Overload,
    CrawlDelay,
}

#[derive(Debug)]
pub struct Bucket {
    limits: RateLimits,
    /// Infinite when unlimited.
    rate: f64,
    crawl_delay: Option<Duration>,
    /// The part of the rate that this process may use.
    share: f64,
    /// When the last token was taken, and how many were left.
    taken_at: Instant,
    tokens: f64,
    window: Window,
}

#[derive(Debug)]
struct Window {
    since: Instant,
    responses: u32,
    strained: u32,
}

impl Bucket {
    pub fn new(limits: RateLimits, now: Instant) -> Self {
        Self {
            limits,
            rate: limits.rate.unwrap_or(f64::INFINITY),
            crawl_delay: None,
            share: 1.0,
            taken_at: now,
            tokens: f64::from(limits.burst),
            window: Window { since: now, responses: 0, strained: 0 },
        }
    }

    /// Requests a second, which may be infinite, and what set that.
    pub fn rate(&self) -> (f64, RateSource) {
        match self.crawl_delay.map(|delay| 1.0 / delay.as_secs_f64()) {
            Some(rate) if rate < self.rate => (rate, RateSource::CrawlDelay),
            _ if self.slowed_to().is_some() => (self.rate * self.share, RateSource::Overload),
            _ => (self.rate * self.share, RateSource::Config),
        }
    }

    /// The rate, if strain has brought it below the configured one.
    pub fn slowed_to(&self) -> Option<f64> {
        Some(self.rate).filter(|&rate| rate < self.limits.rate.unwrap_or(f64::INFINITY))
    }

    /// Returns the rate and burst that are in force at the moment, whatever has set them, as fixed limits.
    pub fn current_limits(&self) -> RateLimits {
        let (rate, _) = self.rate();
        let rate = if rate.is_finite() { Some(rate) } else { None };
        RateLimits { rate, ceiling: None, burst: self.burst() as u32, adaptive: false }
    }

    /// Replaces the limits, and keeps the tokens that the bucket holds.
    pub fn set_limits(&mut self, limits: RateLimits) {
        self.limits = limits;
        self.rate = limits.rate.unwrap_or(f64::INFINITY);
    }

    /// Picks up from an earlier `slowed_to`.
    pub fn slow_to(&mut self, rate: f64) {
        if self.limits.adaptive {
            self.rate = self.rate.min(rate);
        }
    }

    /// Takes the place of the configured rate, and of what strain has made of that.
    pub fn set_rate(&mut self, rate: Option<f64>) {
        if self.limits.rate != rate {
            (self.limits.rate, self.limits.ceiling, self.rate) = (rate, None, rate.unwrap_or(f64::INFINITY));
        }
    }

    /// What has been earned so far is counted at the old share.
    pub fn set_share(&mut self, share: f64, now: Instant) {
        /// So that there is always a time at which it will be ready.
        const LEAST: f64 = 1e-4;
        self.take(now);
        (self.tokens, self.share) = (self.tokens + 1.0, share.max(LEAST));
    }

    /// Someone else may just have used what it holds.
    pub fn drain(&mut self) {
        self.tokens = self.tokens.min(0.0);
    }

    /// A delay allows no burst, and counts from the request that has just been made.
    pub fn set_crawl_delay(&mut self, delay: Option<Duration>) {
        self.crawl_delay = delay;
        if delay.is_some() {
            self.drain();
        }
    }

    pub fn ready_at(&self) -> Instant {
        self.time_with(1.0)
    }

    /// From then on, a new bucket would behave the same.
    pub fn full_at(&self) -> Instant {
        self.time_with(self.burst())
    }

    fn time_with(&self, tokens: f64) -> Instant {
        self.taken_at + Duration::from_secs_f64((tokens - self.tokens).max(0.0) / self.rate().0)
    }

    fn burst(&self) -> f64 {
        if self.crawl_delay.is_some() { 1.0 } else { f64::from(self.limits.burst) }
    }

    pub fn take(&mut self, now: Instant) {
        let (rate, _) = self.rate();
        let earned = if rate.is_finite() { (now - self.taken_at).as_secs_f64() * rate } else { rate };
        self.tokens = (self.tokens + earned).min(self.burst()) - 1.0;
        self.taken_at = now;
    }

    /// Notes one response. Returns whether the rate changed.
    pub fn observe(&mut self, strained: bool, now: Instant) -> bool {
        self.window.responses += 1;
        self.window.strained += u32::from(strained);
        if !self.limits.adaptive || self.window.responses < WINDOW {
            return false;
        }
        let window = std::mem::replace(&mut self.window, Window { since: now, responses: 0, strained: 0 });
        let configured = self.limits.rate.unwrap_or(f64::INFINITY);
        let before = self.rate;
        if window.strained * 5 > WINDOW {
            // Half of "unlimited" is half of what was being sent.
            let sent = f64::from(WINDOW) / (now - window.since).as_secs_f64().max(0.001);
            let current = self.rate().0 / self.share;
            let current = if configured.is_finite() { current } else { current.min(sent) };
            self.rate = (current / 2.0).max(SLOWEST.min(configured));
        } else if window.strained * 10 < WINDOW {
            self.rate = (self.rate * 1.15).min(self.limits.ceiling.unwrap_or(configured).max(configured));
        }
        self.rate != before
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits(rate: f64, burst: u32) -> RateLimits {
        RateLimits { rate: Some(rate), ceiling: None, burst, adaptive: true }
    }

    /// The rate after each window, given how many of its responses were strained. A window takes one second.
    fn rates(limits: RateLimits, windows: &[u32]) -> Vec<f64> {
        let mut now = Instant::now();
        let mut bucket = Bucket::new(limits, now);
        let after = |&strained: &u32| {
            now += Duration::from_secs(1);
            (0..WINDOW).for_each(|response| _ = bucket.observe(response < strained, now));
            (bucket.rate().0 * 100.0).round() / 100.0
        };
        windows.iter().map(after).collect()
    }

    #[test]
    fn the_rate_is_never_exceeded_in_any_span() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..100 {
            let (rate, burst, mut now) = (0.2 + rng.f64() * 50.0, rng.u32(1..9), Instant::now());
            let mut bucket = Bucket::new(limits(rate, burst), now);
            let mut times = Vec::new();
            for _ in 0..150 {
                let idle = if rng.u8(..10) == 0 { rng.u64(..5000) } else { 0 };
                now = bucket.ready_at().max(now + Duration::from_millis(idle));
                bucket.take(now);
                bucket.observe(rng.u8(..6) == 0, now);
                times.push(now);
            }
            for (first, start) in times.iter().enumerate() {
                for (others, end) in times[first..].iter().enumerate() {
                    assert!((others + 1) as f64 <= f64::from(burst) + rate * (*end - *start).as_secs_f64() + 1e-4);
                }
            }
        }
    }

    #[test]
    fn strain_halves_the_rate_and_calm_brings_it_back_to_its_ceiling() {
        assert_eq!(rates(limits(8.0, 1), &[0, 5, 4, 2, 1, 0]), [8.0, 4.0, 4.0, 4.0, 4.6, 5.29]);
        assert_eq!(rates(RateLimits { ceiling: Some(10.0), ..limits(8.0, 1) }, &[0, 0, 0]), [9.2, 10.0, 10.0]);
        assert_eq!(rates(RateLimits { adaptive: false, ..limits(8.0, 1) }, &[20]), [8.0]);
        assert_eq!(rates(limits(0.3, 1), &[20, 20, 20]), [0.15, 0.1, 0.1]);
    }

    #[test]
    fn an_unlimited_rate_halves_from_what_was_being_sent() {
        assert_eq!(rates(RateLimits { rate: None, ..limits(1.0, 1) }, &[0, 10]), [f64::INFINITY, 10.0]);
    }
}
