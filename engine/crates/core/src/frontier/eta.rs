//! How long the queue will take at the least, and what makes it so.

use std::time::{Duration, Instant};

use super::Frontier;
use super::host::Host;
use crate::policy::rate::RateSource;

#[derive(Clone, Debug, PartialEq)]
pub struct Eta {
    pub time_left: Duration,
    pub bottleneck: Bottleneck,
}

/// The thing that holds the crawl back. Each names its host.
#[derive(Clone, Debug, PartialEq)]
pub enum Bottleneck {
    Rate {
        host: String,
        rate: f64,
        setter: RateSource,
    },
    RetryAfter {
        host: String,
    },
    Outage {
        host: String,
    },
    Backoff {
        host: String,
    },
    GlobalRate(f64),
    /// No rate binds: the crawl goes as fast as responses come.
    Responses,
}

impl Frontier {
    /// How many of `queued` requests `max_pages` leaves room for.
    pub fn within_budget(&self, queued: u64) -> u64 {
        self.shared
            .budgets
            .left(&self.shared.settings.sites.default().page_limits)
            .map_or(queued, |left| left.min(queued))
    }

    pub fn eta(&self, queued: u64, now: Instant) -> Eta {
        let (global_rate, _) = self.shared.global.rate();
        let overall = Eta {
            time_left: Duration::from_secs_f64(self.within_budget(queued) as f64 / global_rate),
            bottleneck: if global_rate.is_finite() {
                Bottleneck::GlobalRate(global_rate)
            } else {
                Bottleneck::Responses
            },
        };
        let hosts =
            self.hosts.values().map(|entry| &entry.host).filter(|host| host.untried() > 0 || host.awaits_retries());
        let slowest = hosts
            .map(|host| (self.time_for(host, now), host.health.is_down(), host))
            .max_by_key(|(time, down, _)| (*down, *time));
        match slowest {
            Some((time_left, is_down, host)) if is_down || time_left >= overall.time_left => {
                Eta { time_left, bottleneck: bottleneck(host, now) }
            }
            _ => overall,
        }
    }

    fn time_for(&self, host: &Host, now: Instant) -> Duration {
        let pages = self.shared.budgets.left(&host.site.page_limits).unwrap_or(u64::MAX).min(host.untried());
        host.paused_until.saturating_duration_since(now) + Duration::from_secs_f64(pages as f64 / host.bucket.rate().0)
    }
}

fn bottleneck(held: &Host, now: Instant) -> Bottleneck {
    let (host, (rate, setter)) = (held.name.clone(), held.bucket.rate());
    if held.health.is_down() {
        Bottleneck::Outage { host }
    } else if held.paused_until > now {
        Bottleneck::RetryAfter { host }
    } else if held.awaits_retries() {
        Bottleneck::Backoff { host }
    } else if rate.is_finite() {
        Bottleneck::Rate { host, rate, setter }
    } else {
        Bottleneck::Responses
    }
}
