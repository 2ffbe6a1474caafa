//! One host's queues, rate and health. Each request that has been taken from the store is in exactly one place: the
//! fresh queue, the retry queue, or with the crawl.

mod handover;
mod levels;
mod poll;
mod replies;
mod state;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use levels::Levels;
pub use poll::Poll;
pub use replies::{MAX_ROBOTS_REDIRECTS, Reply};
pub use state::HostState;
use url::Url;

use super::HostShare;
use super::origin::Origin;
use super::task::{Level, RobotsTask, Task};
use crate::config::Site;
use crate::model::{Backlog, Failure, HostId, HostThrottle, Lease, RequestId, Timestamp};
use crate::policy::outage::Health;
use crate::policy::rate::Bucket;

/// A host that the frontier holds.
pub struct Host {
    id: HostId,
    /// The host's name or address.
    pub name: String,
    /// The config that applies to the host.
    pub site: Arc<Site>,
    /// The host's requests that are still in the store.
    backlog: Backlog,
    /// The tasks that have been taken from the store and not yet tried, the most urgent first.
    fresh: VecDeque<Box<Task>>,
    /// The tasks that wait for another attempt, the earliest first.
    retries: BTreeMap<RetryKey, Box<Task>>,
    host_check: HostCheck,
    in_flight: u32,
    /// The level of each page that has started and whose links are not yet committed.
    uncommitted: Levels,
    origins: Vec<Origin>,
    /// The ports on which the host answered before this process leased it.
    answered_on: Vec<u16>,
    /// The last page that the host served, which is what a health probe requests.
    last_good_page: Option<Url>,
    /// This crawl's rate on the host.
    pub bucket: Bucket,
    /// This crawl's part in the limits that all crawls in the process keep to on this host.
    share: HostShare,
    /// No request starts before this time.
    pub paused_until: Instant,
    /// Whether the host is up.
    pub health: Health,
    /// The latest failure that suggested an outage.
    last_failure: Option<Failure>,
    /// Why the rest of the queue fails without a request, if the host was suspended and never resumed.
    pub abandoned: Option<Failure>,
    /// Whether the host starts nothing more, and goes to another worker once its started pages are committed.
    pub is_leaving: bool,
}

/// Orders the retry queue by time. The request id makes each key unique.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RetryKey {
    due_at: Instant,
    request_id: RequestId,
}

/// A request about the host itself. No page starts until it is answered.
enum HostCheck {
    None,
    /// A request for robots.txt is waiting to start.
    Robots {
        not_before: Instant,
        task: Box<RobotsTask>,
    },
    /// A health probe of this URL is waiting to start.
    HealthProbe(Url),
    /// One of the above has started.
    InFlight,
}

impl Host {
    /// Returns a newly leased host, whose first request waits for `pause`.
    pub fn new(lease: Lease, site: Arc<Site>, share: HostShare, pause: Duration, now: Instant) -> Self {
        let mut bucket = Bucket::new(site.rate, now);
        if let Some(rate) = lease.throttle.slowed_to {
            bucket.slow_to(rate);
        }

        let mut host = Self {
            id: lease.id,
            name: lease.name,
            site,
            backlog: lease.backlog,
            fresh: VecDeque::new(),
            retries: BTreeMap::new(),
            host_check: HostCheck::None,
            in_flight: 0,
            uncommitted: Levels::default(),
            origins: Vec::new(),
            answered_on: lease.answered_on,
            last_good_page: None,
            bucket,
            share,
            paused_until: now + pause,
            health: Health::default(),
            last_failure: None,
            abandoned: None,
            is_leaving: false,
        };
        if let Some(handover) = &lease.handover {
            host.take_over(handover, now);
        }
        host
    }

    /// Returns the number of requests that have not been tried, in memory and in the store.
    pub fn untried(&self) -> u64 {
        self.backlog.count + self.fresh.len() as u64
    }

    /// Returns how much longer the host is paused.
    pub fn pause_left(&self, now: Instant) -> Duration {
        self.paused_until.saturating_duration_since(now)
    }

    /// Returns the pause and the lowered rate, as they are stored. `wall_clock` is the same moment as `now`.
    pub fn throttle(&self, now: Instant, wall_clock: Timestamp) -> HostThrottle {
        HostThrottle { paused_until: wall_clock.after(self.pause_left(now)), slowed_to: self.bucket.slowed_to() }
    }

    /// Returns whether the host would stand idle until a page that has just finished is committed.
    pub fn awaits_commit(&self, page_adds_requests: bool) -> bool {
        let is_short_of_requests = self.untried() < u64::from(self.site.host_concurrency);
        (page_adds_requests && is_short_of_requests) || self.awaits_shallower_pages() || self.awaits_sitemaps()
    }

    /// Returns whether nothing can start but a retry, of a page or of robots.txt.
    pub fn awaits_retries(&self) -> bool {
        if let HostCheck::Robots { task, .. } = &self.host_check
            && task.attempts.last_failure.is_some()
        {
            return true;
        }
        self.untried() == 0 && !self.retries.is_empty()
    }

    /// Returns whether the next fresh page must wait. With `max_depth`, a page waits for shallower ones, so that each
    /// link is first seen at its least depth.
    fn awaits_shallower_pages(&self) -> bool {
        let Some(max_depth) = self.site.filters.max_depth else { return false };
        let Some(task) = self.fresh.front() else { return false };
        // Only a page that has not been tried can show whether a host is really down.
        if self.health.is_down() {
            return false;
        }
        task.request.depth < max_depth && self.uncommitted.least().is_some_and(|it| it.depth() < task.request.depth)
    }

    /// Returns whether the next fresh page is a known one, while a sitemap may still say that it has changed.
    fn awaits_sitemaps(&self) -> bool {
        self.uncommitted.least() == Some(Level::Sitemap) && self.fresh.front().is_some_and(|task| task.is_known)
    }

    /// Adds tasks from the store, each after those of its priority. `backlog` is what the store still holds.
    pub fn supply(&mut self, tasks: Vec<Task>, backlog: Backlog) {
        self.backlog = backlog;
        for task in tasks {
            let index = self.fresh.partition_point(|other| other.request.priority <= task.request.priority);
            self.fresh.insert(index, Box::new(task));
        }
    }

    /// Records that a started page of this level no longer awaits a commit.
    pub fn mark_committed(&mut self, level: Level) {
        self.uncommitted.remove(level);
    }

    fn queue_retry(&mut self, task: Box<Task>, due_at: Instant) {
        self.retries.insert(RetryKey { due_at, request_id: task.request_id }, task);
    }

    /// Applies the longest `Crawl-delay` of the host's origins to the whole host.
    fn apply_crawl_delay(&mut self) {
        let longest = self.origins.iter().filter_map(|origin| origin.rules()?.crawl_delay).max();
        self.bucket.set_crawl_delay(longest);
    }

    /// Returns whether the port of `url` answered before this process leased the host.
    fn answered_before_lease(&self, url: &Url) -> bool {
        url.port_or_known_default().is_some_and(|port| self.answered_on.contains(&port))
    }

    /// Returns the index in `origins` of the URL's origin, which is added if it is new.
    fn origin_index(&mut self, url: &Url) -> usize {
        if let Some(index) = self.origins.iter().position(|origin| origin.serves(url)) {
            return index;
        }
        self.origins.push(Origin::new(url, self.answered_before_lease(url)));
        self.origins.len() - 1
    }
}
