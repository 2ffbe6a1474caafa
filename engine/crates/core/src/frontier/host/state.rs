//! A host at one moment, for whoever is watching.

use std::time::Instant;

use serde::Serialize;

use super::{Host, HostCheck};
use crate::frontier::Shared;
use crate::frontier::budget::Allowance;
use crate::policy::outage::Health;
use crate::policy::rate::RateSource;
use crate::text::duration;

#[derive(Clone, Serialize)]
pub struct HostState {
    pub host: String,
    /// Requests a second. None is unlimited.
    pub rate: Option<f64>,
    pub queued: u64,
    pub in_flight: u32,
    /// What its next request waits for.
    pub waiting: String,
}

impl Host {
    pub(in crate::frontier) fn state(&self, shared: &Shared, now: Instant) -> HostState {
        let (rate, setter) = self.bucket.rate();
        let pause = format!("Retry-After, for {} more", duration(self.paused_until.saturating_duration_since(now)));
        let waiting = match setter {
            _ if shared.suspended.contains_key(&self.id) => "Its plugin to be mended",
            _ if matches!(self.health, Health::GivenUp) => "Nothing: it was given up",
            _ if self.health.is_down() => "The site to come back up",
            _ if self.paused_until > now => &pause,
            _ if self.awaits_retries() => "The time to retry",
            _ if !matches!(self.host_check, HostCheck::None) => "robots.txt",
            _ if self.in_flight >= self.site.host_concurrency => "Responses (rate.host_concurrency)",
            _ if self.untried() == 0 => "More links",
            _ if matches!(shared.budgets.allowance(&self.site.page_limits), Allowance::Closed) => {
                "Nothing: max_pages is reached"
            }
            _ if self.awaits_shallower_pages() => "Shallower pages (max_depth)",
            _ if self.bucket.ready_at() <= now && shared.global.ready_at() > now => "rate.global",
            _ if self.bucket.ready_at() <= now => "A free slot",
            RateSource::Config => "Its rate",
            RateSource::Overload => "Its rate, lowered for strain",
            RateSource::CrawlDelay => "Its Crawl-delay",
        };
        HostState {
            host: self.name.clone(),
            rate: rate.is_finite().then_some(rate),
            queued: self.untried() + self.retries.len() as u64,
            in_flight: self.in_flight,
            waiting: waiting.to_owned(),
        }
    }
}
