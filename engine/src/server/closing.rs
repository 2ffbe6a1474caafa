//! Keeps the process alive for a moment after its last run, so that an open dashboard can show how that run ended.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A browser that is showing the dashboard asks for the state at least this often.
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(2);
/// A browser that has been told of the end asks for everything once more. It has done so once it is quiet for this long.
const QUIET_TIME: Duration = Duration::from_millis(300);
const MAX_WAIT: Duration = Duration::from_secs(4);
const CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// What the browsers have been asking.
#[derive(Default)]
pub struct Closing(Mutex<Activity>);

#[derive(Default)]
struct Activity {
    is_closing: bool,
    /// Whether a browser has been told that the process is about to end.
    has_told: bool,
    polled_at: Option<Instant>,
    answered_at: Option<Instant>,
    open_requests: usize,
}

/// Counts as an open request until it is dropped.
pub struct OpenRequest<'a>(&'a Closing);

impl Drop for OpenRequest<'_> {
    fn drop(&mut self) {
        let mut activity = self.0.0.lock();
        activity.open_requests -= 1;
        activity.answered_at = Some(Instant::now());
    }
}

impl Closing {
    /// Notes that a request is being answered.
    pub fn open_request(&self) -> OpenRequest<'_> {
        self.0.lock().open_requests += 1;
        OpenRequest(self)
    }

    /// Notes that a browser has asked for the state, and returns whether the process is about to end.
    pub fn note_poll(&self) -> bool {
        let mut activity = self.0.lock();
        activity.polled_at = Some(Instant::now());
        activity.has_told = activity.is_closing;
        activity.is_closing
    }

    /// Blocks until a browser that is watching has read the final state. With none, it returns at once.
    pub fn wait_for_browser(&self) {
        let start = Instant::now();
        self.0.lock().is_closing = true;
        while start.elapsed() < MAX_WAIT && self.0.lock().is_worth_waiting() {
            std::thread::sleep(CHECK_INTERVAL);
        }
    }
}

impl Activity {
    fn is_worth_waiting(&self) -> bool {
        if self.has_told {
            self.open_requests > 0 || self.answered_at.is_some_and(|time| time.elapsed() < QUIET_TIME)
        } else {
            self.polled_at.is_some_and(|time| time.elapsed() < MAX_POLL_INTERVAL)
        }
    }
}
