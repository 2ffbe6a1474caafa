//! The state that all of one frontier's hosts have in common. It is kept apart from the hosts so that one host and
//! this state can be borrowed together.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Instant;

use super::FrontierSettings;
use super::budget::Budgets;
use crate::model::{Failure, HostId};
use crate::policy::outage::NetworkHealth;
use crate::policy::rate::Bucket;
use crate::policy::retry::AttemptOutcome;

/// The settings and limits that span hosts.
pub struct Shared {
    /// The crawl's config.
    pub settings: FrontierSettings,
    /// The rate over all hosts together.
    pub global_bucket: Bucket,
    /// The rates of hosts that robots.txt files redirect to, which may not be held, or be part of the crawl at all.
    robots_redirect_buckets: HashMap<String, Bucket>,
    /// What is left of each `max_pages`.
    pub budgets: Budgets,
    /// Whether the crawler's own network seems down.
    pub network: NetworkHealth,
    /// How many requests a host takes from the store at once.
    pub refill_size: usize,
    /// The source of jitter for backoffs.
    pub rng: fastrand::Rng,
    /// The hosts whose stored throttle is out of date.
    pub changed_throttles: HashSet<HostId>,
    /// The suspended hosts, each with the reason.
    pub suspended: HashMap<HostId, Failure>,
    /// The rates that a user has set during the crawl, by host name. `None` is unlimited.
    pub rate_overrides: BTreeMap<String, Option<f64>>,
    /// The hosts whose rates were set while they were not held. Their stored slowdowns no longer apply.
    pub ended_slowdowns: HashSet<String>,
}

impl Shared {
    /// Returns the state of a crawl that has made no request.
    pub fn new(settings: FrontierSettings, rng: fastrand::Rng, now: Instant) -> Self {
        Self {
            global_bucket: Bucket::new(settings.global_rate, now),
            robots_redirect_buckets: HashMap::new(),
            budgets: Budgets::default(),
            network: NetworkHealth::default(),
            refill_size: 1,
            rng,
            changed_throttles: HashSet::new(),
            suspended: HashMap::new(),
            rate_overrides: BTreeMap::new(),
            ended_slowdowns: HashSet::new(),
            settings,
        }
    }

    /// Returns the bucket for a host that another host's robots.txt redirects to.
    pub fn robots_redirect_bucket(&mut self, host: &str, now: Instant) -> &mut Bucket {
        let buckets = &mut self.robots_redirect_buckets;
        // A full bucket is the same as a new one, so full ones are dropped before the table would grow.
        if buckets.len() == buckets.capacity() {
            buckets.retain(|_, bucket| bucket.full_at() > now);
        }
        buckets.entry(host.to_owned()).or_insert_with(|| Bucket::new(self.settings.sites.for_host(host).rate, now))
    }

    /// Lets the global rate adapt to an attempt's outcome, if a global rate is configured.
    pub fn observe_globally(&mut self, outcome: AttemptOutcome, now: Instant) {
        if self.settings.global_rate.rate.is_some() {
            self.global_bucket.observe(outcome.is_overload(), now);
        }
    }
}
