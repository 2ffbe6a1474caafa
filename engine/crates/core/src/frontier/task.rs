//! The units of work that the frontier hands out and takes back. They live only in memory, so a restart counts a
//! request's attempts from zero.

use std::time::{Duration, Instant};

use url::Url;

use crate::model::{Failure, HostId, Request, RequestId};
use crate::policy::retry::RetriesUsed;
use crate::policy::robots::Robots;

/// After this many attempts, progress earns no more retries. A file that keeps changing would otherwise never fail.
const MAX_ATTEMPTS_WITH_PROGRESS: u32 = 100;

/// A request from the queue, with the history of its attempts in this process.
#[derive(Debug)]
pub struct Task {
    /// The host whose queue the request is in.
    pub host: HostId,
    /// The store's id for the request.
    pub request_id: RequestId,
    /// The request's URL, parsed.
    pub url: Url,
    /// The request as it is stored.
    pub request: Request,
    /// The attempts so far.
    pub attempts: Attempts,
    /// Whether the task has used up one of `max_pages`.
    pub counts_against_budget: bool,
    /// Whether an earlier run has the page, so that the task needs no request.
    pub is_known: bool,
}

impl Task {
    /// Returns a task that has not been tried.
    pub fn new(host: HostId, request_id: RequestId, url: Url, request: Request) -> Self {
        Self {
            host,
            request_id,
            url,
            request,
            attempts: Attempts::default(),
            counts_against_budget: false,
            is_known: false,
        }
    }

    /// Returns the task's level in the crawl.
    pub fn level(&self) -> Level {
        if self.request.source.is_sitemap() { Level::Sitemap } else { Level::Page { depth: self.request.depth } }
    }
}

/// How near a request is to the start of a crawl. Some requests wait until those of a lower level are committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// A sitemap or a feed.
    Sitemap,
    /// Any other request.
    Page {
        /// The number of links between a seed and the page.
        depth: u32,
    },
}

impl Level {
    /// Returns the request's depth, which is 0 for a sitemap.
    pub(super) fn depth(self) -> u32 {
        match self {
            Self::Sitemap => 0,
            Self::Page { depth } => depth,
        }
    }
}

/// A request for robots.txt, or for where it redirected.
#[derive(Debug)]
pub struct RobotsTask {
    /// The host whose pages wait for the file.
    pub host: HostId,
    /// The URL of the origin's robots.txt.
    pub first_url: Url,
    /// The URL to fetch next. After a redirect, this is its target.
    pub url: Url,
    /// The attempts so far, over all redirects.
    pub attempts: Attempts,
    /// The position of the file's origin among its host's origins.
    pub(super) origin_index: usize,
    /// The number of redirects that have been followed.
    pub(super) redirects: u8,
}

impl RobotsTask {
    /// Returns the request for the robots.txt that governs `page`.
    pub(super) fn new(host: HostId, page: &Url, origin_index: usize) -> Self {
        let mut url = page.clone();
        url.set_path("/robots.txt");
        url.set_query(None);
        url.set_fragment(None);
        Self { host, first_url: url.clone(), url, attempts: Attempts::default(), origin_index, redirects: 0 }
    }
}

/// The history of one task's attempts.
#[derive(Debug, Default)]
pub struct Attempts {
    /// The number of attempts that have started.
    pub count: u32,
    /// When `give_up_after` runs out.
    pub deadline: Option<Instant>,
    /// The status of the last attempt, if the task is waiting for another.
    pub last_status: Option<u16>,
    /// The failure of the last attempt, which is logged if the deadline comes before another.
    pub(super) last_failure: Option<Failure>,
    /// The retries that count against the retry limits.
    pub(super) retries_used: RetriesUsed,
}

impl Attempts {
    /// Counts an attempt. The first one sets the deadline.
    pub(super) fn begin(&mut self, now: Instant, give_up_after: Option<Duration>) {
        self.count += 1;
        if self.deadline.is_none() {
            self.deadline = give_up_after.map(|limit| now + limit);
        }
    }

    /// Gives the task its retries back, because its last attempt has brought it nearer to its end.
    pub fn note_progress(&mut self) {
        if self.count < MAX_ATTEMPTS_WITH_PROGRESS {
            self.retries_used = RetriesUsed::default();
        }
    }

    /// Returns whether `give_up_after` has run out by `time`.
    pub(super) fn is_past_deadline(&self, time: Instant) -> bool {
        self.deadline.is_some_and(|deadline| time >= deadline)
    }
}

/// The result of one attempt on robots.txt.
#[derive(Debug)]
pub enum RobotsReply {
    /// The file's rules, which are empty if the site has no such file.
    Rules(Robots),
    /// The file is at this other URL.
    Redirect(Url),
    /// The file could not be fetched.
    Failed(Failure),
}

impl RobotsReply {
    /// Returns why the attempt failed, if it did.
    pub(super) fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Failed(failure) => Some(failure),
            Self::Rules(_) | Self::Redirect(_) => None,
        }
    }
}
