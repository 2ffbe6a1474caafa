//! The units of work that the frontier hands out and takes back.

use std::time::{Duration, Instant};

use url::Url;

use crate::model::{Failure, HostId, Request, RequestId};
use crate::policy::retry::RetriesUsed;
use crate::policy::robots::Robots;

/// A request from the queue, with the history of its attempts in this process.
#[derive(Debug)]
pub struct Task {
    pub host: HostId,
    pub request_id: RequestId,
    pub url: Url,
    pub request: Request,
    pub attempts: Attempts,
    /// Whether it has used up one of `max_pages`.
    pub charged: bool,
}

impl Task {
    pub fn new(host: HostId, request_id: RequestId, url: Url, request: Request) -> Self {
        Self { host, request_id, url, request, attempts: Attempts::default(), charged: false }
    }
}

/// A request for robots.txt, or for where it redirected.
#[derive(Debug)]
pub struct RobotsTask {
    pub host: HostId,
    pub first_url: Url,
    pub url: Url,
    pub attempts: Attempts,
    pub(super) origin: usize,
    pub(super) redirects: u8,
}

#[derive(Debug, Default)]
pub struct Attempts {
    pub count: u32,
    /// When `give_up_after` runs out.
    pub deadline: Option<Instant>,
    /// How the last attempt ended, if it is waiting for another.
    pub last_status: Option<u16>,
    pub(super) last_failure: Option<Failure>,
    pub(super) used: RetriesUsed,
}

impl Attempts {
    pub(super) fn begin(&mut self, now: Instant, give_up_after: Option<Duration>) {
        self.count += 1;
        self.deadline = self.deadline.or(give_up_after.map(|limit| now + limit));
    }
}

#[derive(Debug)]
pub enum RobotsReply {
    /// The file, or no rules if there is none.
    Rules(Robots),
    Redirect(Url),
    Failed(Failure),
}
