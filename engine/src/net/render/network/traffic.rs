//! The record of one page's requests, which the network keeps and the driver reads.

use std::time::{Duration, Instant};

use scrape_core::policy::retry::AttemptOutcome;
use scrape_core::response::FetchError;
use url::{Position, Url};

/// How far rendering has got, which decides what becomes of an attempt to leave the page.
#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    /// The page is loading. The attempt is a redirect.
    Loading,
    /// The page's steps are running. The browser may go to another page of the site.
    Steps,
    /// The page is being scrolled, clicked and read. The attempt is ignored.
    Reading,
}

/// What a page has requested so far.
pub struct Traffic {
    /// Whether the browser has been given the page itself. Any later document in the main frame is a navigation.
    pub(super) has_served_page: bool,
    /// How far rendering has got.
    pub phase: Phase,
    /// Where the page first tried to send the browser while it was loading.
    pub redirect: Option<Url>,
    pub(super) total_requests: usize,
    /// The requests that are queued or in flight.
    pub(super) pending_requests: usize,
    /// When a request last began or ended.
    pub last_activity: Instant,
    /// The URL and text of each JSON response that the page's scripts have loaded.
    pub json_responses: Vec<(String, String)>,
    pub(super) json_bytes: usize,
    /// The scripts and data of the page's own site that failed to load, but may load on another attempt.
    pub failed_requests: Vec<FailedRequest>,
    /// The pages that steps have led to, and that are still being fetched.
    pub(super) pending_navigations: usize,
    /// How many redirects in a row the latest navigation has had.
    pub(super) navigation_redirects: usize,
    /// Why a page that a step led to was not shown.
    pub(super) navigation_error: Option<FetchError>,
    /// Whether a step has begun to type.
    pub has_typed: bool,
    /// Whether the site has given a final answer to some request other than a `GET` since a step last typed.
    pub has_answered_input: bool,
    /// The origin to which a login was first not allowed to send data.
    pub blocked_origin: Option<String>,
}

impl Traffic {
    pub(super) fn new(phase: Phase) -> Self {
        Self {
            has_served_page: false,
            phase,
            redirect: None,
            total_requests: 0,
            pending_requests: 0,
            last_activity: Instant::now(),
            json_responses: Vec::new(),
            json_bytes: 0,
            failed_requests: Vec::new(),
            pending_navigations: 0,
            navigation_redirects: 0,
            navigation_error: None,
            has_typed: false,
            has_answered_input: false,
            blocked_origin: None,
        }
    }

    /// Counts a request as pending.
    pub(super) fn begin_request(&mut self) {
        self.total_requests += 1;
        self.pending_requests += 1;
        self.last_activity = Instant::now();
    }

    /// Counts a request as ended.
    pub(super) fn end_request(&mut self) {
        self.pending_requests -= 1;
        self.last_activity = Instant::now();
    }

    /// Notes that a step is about to type.
    pub fn begin_typing(&mut self) {
        self.has_typed = true;
        self.has_answered_input = false;
    }

    /// Returns whether a page that a step has led to is still being fetched.
    pub fn is_navigating(&self) -> bool {
        self.pending_navigations > 0
    }

    /// Fails if a step has led to a page that could not be shown.
    pub fn check_navigation(&mut self) -> Result<(), FetchError> {
        self.navigation_error.take().map_or(Ok(()), Err)
    }

    /// Returns whether no request has been pending for `time`.
    pub fn is_idle_for(&self, time: Duration) -> bool {
        self.pending_requests == 0 && self.last_activity.elapsed() >= time
    }
}

/// A request from a page that failed in a transient way.
pub struct FailedRequest {
    pub(super) url: Url,
    /// Whether its method was `GET`.
    pub is_get: bool,
    pub(super) error: FetchError,
}

impl FailedRequest {
    /// Returns the error with which the whole page fails for lack of this response.
    pub fn into_page_error(self) -> FetchError {
        let mut error = self.error;
        error.failure.detail += &format!(" (for {}, which the page loads)", &self.url[..Position::AfterPath]);
        // The page's own host has answered, so it must not be counted as unreachable.
        if let AttemptOutcome::Unreachable { timed_out } = error.outcome {
            error.outcome = AttemptOutcome::Dropped { timed_out };
        }
        error
    }
}
