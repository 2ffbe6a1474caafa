//! A token bucket whose rate adapts to signs of overload in the responses. In any span of time it lets through no more
//! than `burst + rate × span` requests.

use std::time::{Duration, Instant};

/// How many responses are counted before the rate is adjusted.
const RESPONSES_PER_WINDOW: u32 = 20;
/// The rate is halved if more of a window's responses than this show overload.
const SLOW_DOWN_THRESHOLD: u32 = RESPONSES_PER_WINDOW / 5;
/// The rate is raised if fewer of a window's responses than this show overload.
const SPEED_UP_THRESHOLD: u32 = RESPONSES_PER_WINDOW / 10;
const SPEED_UP_FACTOR: f64 = 1.15;
/// Halving stops here, or at the configured rate if that is lower.
const MIN_RATE: f64 = 0.1;
/// A share is never zero, so that there is always a time at which the bucket will be ready.
const MIN_SHARE: f64 = 1e-4;
/// A window is taken to last at least this long, so that the rate measured over it is finite.
const MIN_WINDOW_SECONDS: f64 = 0.001;

/// The configured limits of a bucket.
#[derive(Clone, Copy, Debug)]
pub struct RateLimits {
    /// The rate in requests per second. `None` is unlimited.
    pub rate: Option<f64>,
    /// How far the adaptive rate may climb, if that is above `rate`.
    pub ceiling: Option<f64>,
    /// How many requests may start at once after an idle time.
    pub burst: u32,
    /// Whether the rate adapts to overload.
    pub adaptive: bool,
}

impl RateLimits {
    fn rate_or_infinity(&self) -> f64 {
        self.rate.unwrap_or(f64::INFINITY)
    }
}

/// What sets a bucket's rate at the moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RateSource {
    /// The configured rate applies.
    Config,
    /// Signs of overload have lowered the rate.
    Overload,
    /// The `Crawl-delay` of robots.txt is stricter than the rate.
    CrawlDelay,
}

/// A token bucket. Each request takes one token, and tokens are earned at the current rate.
#[derive(Debug)]
pub struct Bucket {
    limits: RateLimits,
    /// The rate as adapted to overload. It is infinite when unlimited.
    adapted_rate: f64,
    crawl_delay: Option<Duration>,
    /// The fraction of the rate that this process may use.
    share: f64,
    /// When the last token was taken.
    taken_at: Instant,
    /// How many tokens were left at `taken_at`.
    tokens: f64,
    window: Window,
}

/// The responses since the rate was last reconsidered.
#[derive(Debug)]
struct Window {
    since: Instant,
    responses: u32,
    overloads: u32,
}

impl Window {
    fn new(now: Instant) -> Self {
        Self { since: now, responses: 0, overloads: 0 }
    }
}

impl Bucket {
    /// Returns a full bucket.
    pub fn new(limits: RateLimits, now: Instant) -> Self {
        Self {
            limits,
            adapted_rate: limits.rate_or_infinity(),
            crawl_delay: None,
            share: 1.0,
            taken_at: now,
            tokens: f64::from(limits.burst),
            window: Window::new(now),
        }
    }

    /// Returns the rate in force, in requests per second. It may be infinite.
    pub fn rate(&self) -> f64 {
        self.binding_crawl_delay_rate().unwrap_or(self.adapted_rate * self.share)
    }

    /// Returns the rate in force, or `None` if it is unlimited.
    pub fn finite_rate(&self) -> Option<f64> {
        let rate = self.rate();
        rate.is_finite().then_some(rate)
    }

    /// Returns what has set the rate in force.
    pub fn rate_source(&self) -> RateSource {
        if self.binding_crawl_delay_rate().is_some() {
            RateSource::CrawlDelay
        } else if self.slowed_to().is_some() {
            RateSource::Overload
        } else {
            RateSource::Config
        }
    }

    /// Returns the rate that `Crawl-delay` allows, if that is below the adapted rate.
    fn binding_crawl_delay_rate(&self) -> Option<f64> {
        let rate = 1.0 / self.crawl_delay?.as_secs_f64();
        if rate < self.adapted_rate { Some(rate) } else { None }
    }

    /// Returns the adapted rate, if overload has brought it below the configured one.
    pub fn slowed_to(&self) -> Option<f64> {
        if self.adapted_rate < self.limits.rate_or_infinity() { Some(self.adapted_rate) } else { None }
    }

    /// Returns the rate and burst that are in force at the moment, whatever has set them, as fixed limits.
    pub fn current_limits(&self) -> RateLimits {
        RateLimits { rate: self.finite_rate(), ceiling: None, burst: self.burst() as u32, adaptive: false }
    }

    /// Replaces the limits, and keeps the tokens that the bucket holds.
    pub fn set_limits(&mut self, limits: RateLimits) {
        self.limits = limits;
        self.adapted_rate = limits.rate_or_infinity();
    }

    /// Restores a rate that [`Self::slowed_to`] returned earlier.
    pub fn slow_to(&mut self, rate: f64) {
        if self.limits.adaptive {
            self.adapted_rate = self.adapted_rate.min(rate);
        }
    }

    /// Replaces the configured rate, along with its ceiling and any adaptation. The same rate changes nothing.
    pub fn set_rate(&mut self, rate: Option<f64>) {
        if self.limits.rate != rate {
            self.set_limits(RateLimits { rate, ceiling: None, ..self.limits });
        }
    }

    /// Returns to the configured rate, and forgets the signs of overload that have been seen.
    pub fn end_slowdown(&mut self, now: Instant) {
        self.adapted_rate = self.limits.rate_or_infinity();
        self.window = Window::new(now);
    }

    /// Sets the fraction of the rate that this process may use.
    pub fn set_share(&mut self, share: f64, now: Instant) {
        // Taking a token and returning it credits what has been earned so far at the old share.
        self.take(now);
        self.tokens += 1.0;
        self.share = share.max(MIN_SHARE);
    }

    /// Empties the bucket, for when another process may just have used the same tokens.
    pub fn drain(&mut self) {
        self.tokens = self.tokens.min(0.0);
    }

    /// Sets the `Crawl-delay`. A delay allows no burst, and counts from the request that has just been made.
    pub fn set_crawl_delay(&mut self, delay: Option<Duration>) {
        self.crawl_delay = delay;
        if delay.is_some() {
            self.drain();
        }
    }

    /// Returns when the next request may start.
    pub fn ready_at(&self) -> Instant {
        self.time_to_reach(1.0)
    }

    /// Returns when the bucket will be full. From then on, a new bucket would behave the same.
    pub fn full_at(&self) -> Instant {
        self.time_to_reach(self.burst())
    }

    fn time_to_reach(&self, tokens: f64) -> Instant {
        let missing = (tokens - self.tokens).max(0.0);
        self.taken_at + Duration::from_secs_f64(missing / self.rate())
    }

    fn burst(&self) -> f64 {
        if self.crawl_delay.is_some() { 1.0 } else { f64::from(self.limits.burst) }
    }

    /// Takes a token for a request. The caller checks [`Self::ready_at`] first.
    pub fn take(&mut self, now: Instant) {
        let earned = match self.finite_rate() {
            Some(rate) => (now - self.taken_at).as_secs_f64() * rate,
            None => f64::INFINITY,
        };
        self.tokens = (self.tokens + earned).min(self.burst()) - 1.0;
        self.taken_at = now;
    }

    /// Records one response, and returns whether the rate changed.
    pub fn observe(&mut self, is_overload: bool, now: Instant) -> bool {
        self.window.responses += 1;
        if is_overload {
            self.window.overloads += 1;
        }
        if !self.limits.adaptive || self.window.responses < RESPONSES_PER_WINDOW {
            return false;
        }

        let window = std::mem::replace(&mut self.window, Window::new(now));
        let previous_rate = self.adapted_rate;
        if window.overloads > SLOW_DOWN_THRESHOLD {
            self.slow_down(now - window.since);
        } else if window.overloads < SPEED_UP_THRESHOLD {
            self.speed_up();
        }
        self.adapted_rate != previous_rate
    }

    fn slow_down(&mut self, window_length: Duration) {
        let configured = self.limits.rate_or_infinity();
        let mut current = self.rate() / self.share;
        if !configured.is_finite() {
            // An unlimited rate is halved from the rate at which requests were really sent.
            let measured = f64::from(RESPONSES_PER_WINDOW) / window_length.as_secs_f64().max(MIN_WINDOW_SECONDS);
            current = current.min(measured);
        }
        self.adapted_rate = (current / 2.0).max(MIN_RATE.min(configured));
    }

    fn speed_up(&mut self) {
        let configured = self.limits.rate_or_infinity();
        let ceiling = self.limits.ceiling.unwrap_or(configured).max(configured);
        self.adapted_rate = (self.adapted_rate * SPEED_UP_FACTOR).min(ceiling);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits(rate: f64, burst: u32) -> RateLimits {
        RateLimits { rate: Some(rate), ceiling: None, burst, adaptive: true }
    }

    /// Returns the rate after each window, given how many of its responses show overload. A window takes one second.
    fn rates(limits: RateLimits, overloads_by_window: &[u32]) -> Vec<f64> {
        let mut now = Instant::now();
        let mut bucket = Bucket::new(limits, now);
        let mut rates = Vec::new();
        for &overloads in overloads_by_window {
            now += Duration::from_secs(1);
            for response in 0..RESPONSES_PER_WINDOW {
                bucket.observe(response < overloads, now);
            }
            rates.push((bucket.rate() * 100.0).round() / 100.0);
        }
        rates
    }

    #[test]
    fn the_rate_is_never_exceeded_in_any_span() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..100 {
            let rate = 0.2 + rng.f64() * 50.0;
            let burst = rng.u32(1..9);
            let mut now = Instant::now();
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
                    let allowed = f64::from(burst) + rate * (*end - *start).as_secs_f64();
                    assert!((others + 1) as f64 <= allowed + 1e-4);
                }
            }
        }
    }

    #[test]
    fn overload_halves_the_rate_and_recovery_brings_it_back_to_its_ceiling() {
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
