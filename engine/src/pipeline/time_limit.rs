//! The time limit of one attempt, which all of its steps share.

use std::time::{Duration, Instant};

use scrape_core::response::FetchError;

/// When an attempt must end.
#[derive(Clone, Copy)]
pub struct TimeLimit {
    start: Instant,
    limit: Duration,
    /// Whether `give_up_after` leaves the attempt less time than `http.timeout` would.
    is_shortened: bool,
}

impl TimeLimit {
    /// Starts the clock. `deadline` is when the request's `give_up_after` runs out.
    pub fn new(timeout: Duration, deadline: Option<Instant>) -> Self {
        let start = Instant::now();
        let limit = match deadline {
            Some(deadline) => timeout.min(deadline.saturating_duration_since(start)),
            None => timeout,
        };
        Self { start, limit, is_shortened: limit < timeout }
    }

    /// Returns how long the attempt has taken so far.
    pub fn elapsed(self) -> Duration {
        self.start.elapsed()
    }

    /// Runs one step of the attempt, and fails it if the time runs out first.
    pub async fn run<T>(self, step: impl Future<Output = Result<T, FetchError>>) -> Result<T, FetchError> {
        let end = self.start + self.limit;
        if let Ok(result) = tokio::time::timeout_at(end.into(), step).await {
            return result;
        }
        let mut error = FetchError::timeout(self.limit);
        if self.is_shortened {
            error.failure.detail += ", when `give_up_after` ran out";
        }
        Err(error)
    }
}
