//! The part of a config that scheduling depends on.

use crate::config::{Config, Sites};
use crate::model::Priority;
use crate::policy::rate::RateLimits;
use crate::policy::retry::RetryPolicy;

/// What the frontier needs to know of a crawl's config.
pub struct FrontierSettings {
    /// Each host's rate, concurrency and page limits.
    pub sites: Sites,
    /// The rate over all hosts together.
    pub global_rate: RateLimits,
    /// When a failed request is tried again.
    pub retry: RetryPolicy,
    /// Whether each origin's robots.txt is fetched before its first page.
    pub reads_robots: bool,
    /// Requests that are less urgent than this stay in the queue.
    pub min_priority: Priority,
}

impl From<&Config> for FrontierSettings {
    fn from(config: &Config) -> Self {
        Self {
            sites: config.sites.clone(),
            global_rate: config.global_rate,
            retry: config.retry,
            // With `robots = false`, the file is still read for the sitemaps that it lists.
            reads_robots: config.crawl.robots || config.crawl.discover_sitemaps,
            min_priority: Priority::Low,
        }
    }
}
