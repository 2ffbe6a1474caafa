//! Estimates how long the queue will take, and what limits the crawl. The estimate is a lower bound: it counts only
//! rates and pauses, and only the requests that are queued.

use std::time::{Duration, Instant};

use super::Frontier;
use super::host::Host;
use crate::policy::rate::RateSource;

/// An estimate of the time until the queue is empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Eta {
    /// The least time that the queue will take.
    pub time_left: Duration,
    /// What makes it take that long.
    pub bottleneck: Bottleneck,
}

/// The factor that limits a crawl's speed.
#[derive(Clone, Debug, PartialEq)]
pub enum Bottleneck {
    /// One host's rate is the limit.
    Rate {
        /// The host's name.
        host: String,
        /// The rate in requests per second.
        rate: f64,
        /// What has set that rate.
        source: RateSource,
    },
    /// A host has asked for a pause.
    RetryAfter {
        /// The host's name.
        host: String,
    },
    /// A host is down.
    Outage {
        /// The host's name.
        host: String,
    },
    /// A host can start nothing until a retry is due.
    Backoff {
        /// The host's name.
        host: String,
    },
    /// The global rate, in requests per second, is the limit.
    GlobalRate(f64),
    /// No rate applies, so the crawl goes as fast as responses arrive.
    Responses,
}

impl Frontier {
    /// Returns how many of `queued` requests `max_pages` leaves room for.
    pub fn within_budget(&self, queued: u64) -> u64 {
        let limits = &self.shared.settings.sites.default().page_limits;
        self.shared.budgets.cap(queued, limits)
    }

    /// Estimates the time that `queued` requests will take, by the slowest host or by the global rate.
    pub fn eta(&self, queued: u64, now: Instant) -> Eta {
        let global_eta = self.global_eta(queued);

        // A host that is down counts as slower than any other.
        let slowest_host = self
            .hosts
            .values()
            .map(|entry| &entry.host)
            .filter(|host| host.untried() > 0 || host.awaits_retries())
            .max_by_key(|host| (host.health.is_down(), self.time_left_on(host, now)));
        let Some(host) = slowest_host else { return global_eta };

        let time_left = self.time_left_on(host, now);
        if host.health.is_down() || time_left >= global_eta.time_left {
            Eta { time_left, bottleneck: bottleneck_on(host, now) }
        } else {
            global_eta
        }
    }

    fn global_eta(&self, queued: u64) -> Eta {
        let rate = self.shared.global_bucket.rate();
        let time_left = Duration::from_secs_f64(self.within_budget(queued) as f64 / rate);
        let bottleneck = if rate.is_finite() { Bottleneck::GlobalRate(rate) } else { Bottleneck::Responses };
        Eta { time_left, bottleneck }
    }

    fn time_left_on(&self, host: &Host, now: Instant) -> Duration {
        let pages = self.shared.budgets.cap(host.untried(), &host.site.page_limits);
        host.pause_left(now) + Duration::from_secs_f64(pages as f64 / host.bucket.rate())
    }
}

fn bottleneck_on(host: &Host, now: Instant) -> Bottleneck {
    let name = host.name.clone();
    if host.health.is_down() {
        Bottleneck::Outage { host: name }
    } else if host.paused_until > now {
        Bottleneck::RetryAfter { host: name }
    } else if host.awaits_retries() {
        Bottleneck::Backoff { host: name }
    } else if let Some(rate) = host.bucket.finite_rate() {
        Bottleneck::Rate { host: name, rate, source: host.bucket.rate_source() }
    } else {
        Bottleneck::Responses
    }
}
