//! The instructions that the frontier gives the crawl. The frontier does no I/O, so each one names some for the crawl
//! to do, or says how long to wait.

use std::time::Instant;

use url::Url;

use super::{RobotsTask, Task};
use crate::config::PageLimit;
use crate::model::{Failure, HostId, Priority};

/// What the crawl should do next.
#[derive(Debug)]
pub enum Step {
    /// Fetch a page, and report to [`Frontier::fetch_finished`](super::Frontier::fetch_finished).
    Fetch(Box<Task>),
    /// Take a known page from an earlier run. Once it is committed, call
    /// [`Frontier::mark_committed`](super::Frontier::mark_committed).
    Reuse(Box<Task>),
    /// Fetch a robots.txt, and report to [`Frontier::robots_finished`](super::Frontier::robots_finished).
    Robots(Box<RobotsTask>),
    /// Send HEAD for a page that worked earlier, to learn whether the host is down.
    HealthProbe(HostId, Url),
    /// Log the page as failed, without a request.
    Refuse(Box<Task>, Failure),
    /// Take requests from the store, and pass them to [`Frontier::supply`](super::Frontier::supply).
    Refill {
        /// The host whose requests are wanted.
        host: HostId,
        /// The most requests to take.
        count: usize,
        /// The least urgent priority to take.
        min_priority: Priority,
    },
    /// Ask the store for a share of this limit, and pass it to [`Frontier::grant`](super::Frontier::grant).
    Reserve(PageLimit),
    /// Give back the lease of a host that the frontier has dropped, with this handover for its next holder.
    Release(HostId, Vec<u8>),
    /// Wait, or lease more hosts, because no host is due.
    NoHostReady {
        /// When the next host is due, if any is waiting for a time.
        until: Option<Instant>,
    },
    /// Wait, because the global rate allows no request yet.
    Throttled {
        /// When the global rate allows the next request.
        until: Instant,
    },
}
