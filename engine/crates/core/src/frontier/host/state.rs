//! A snapshot of a host, for display. Taking one changes nothing.

use std::time::Instant;

use serde::Serialize;

use super::{Host, HostCheck};
use crate::frontier::Shared;
use crate::frontier::budget::BudgetStatus;
use crate::policy::outage::Health;
use crate::policy::rate::RateSource;
use crate::text;

/// A host at one moment.
#[derive(Clone, Serialize)]
pub struct HostState {
    /// The host's name or address.
    pub host: String,
    /// The rate in requests per second. `None` is unlimited.
    pub rate: Option<f64>,
    /// The number of requests that wait for a first attempt or a retry.
    pub queued: u64,
    /// The number of requests that have started and not ended.
    pub in_flight: u32,
    /// What the next request waits for, in words for the user.
    pub waiting: String,
}

impl Host {
    /// Returns a snapshot of the host.
    pub(in crate::frontier) fn state(&self, shared: &Shared, now: Instant) -> HostState {
        HostState {
            host: self.name.clone(),
            rate: self.bucket.finite_rate(),
            queued: self.untried() + self.retries.len() as u64,
            in_flight: self.in_flight,
            waiting: self.describe_wait(shared, now),
        }
    }

    /// Names the first of the things that keep the next request from starting.
    fn describe_wait(&self, shared: &Shared, now: Instant) -> String {
        let reason = if shared.suspended.contains_key(&self.id) {
            "Its plugin to be fixed"
        } else if matches!(self.health, Health::GivenUp) {
            "Nothing: it was given up"
        } else if self.health.is_down() {
            "The site to come back up"
        } else if self.paused_until > now {
            return format!("Retry-After, for {} more", text::duration(self.pause_left(now)));
        } else if self.awaits_retries() {
            "The time to retry"
        } else if !matches!(self.host_check, HostCheck::None) {
            "robots.txt"
        } else if self.in_flight >= self.site.host_concurrency {
            "Responses (rate.host_concurrency)"
        } else if self.untried() == 0 {
            "More links"
        } else if matches!(shared.budgets.status(&self.site.page_limits), BudgetStatus::Exhausted) {
            "Nothing: max_pages is reached"
        } else if self.awaits_shallower_pages() {
            "Shallower pages (max_depth)"
        } else if self.bucket.ready_at() > now {
            match self.bucket.rate_source() {
                RateSource::Config => "Its rate",
                RateSource::Overload => "Its rate, lowered for overload",
                RateSource::CrawlDelay => "Its Crawl-delay",
            }
        } else if shared.global_bucket.ready_at() > now {
            "rate.global"
        } else {
            "A free slot"
        };
        reason.to_owned()
    }
}
