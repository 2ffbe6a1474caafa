//! Watches a version of a plugin that has just been swapped in. A page that it fails on goes to the previous version,
//! and a few such pages roll it back.

use std::borrow::Borrow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use scrape_core::model::{Cause, Failure};
use url::Url;

use super::Plugin;

/// The canary period lasts until the new version has processed this many pages and [`MIN_DURATION`] has passed.
const MIN_PAGES: u32 = 200;
const MIN_DURATION: Duration = Duration::from_secs(60);
/// The new version is rolled back when it has failed on this many pages that the previous one does not fail on.
const MAX_FAILURES: u32 = 3;

/// The state of a new version's canary period, during which it can be rolled back.
pub struct Canary {
    /// The version that was replaced. A plugin that has been added has none.
    previous: Option<Arc<Plugin>>,
    started: Instant,
    pages: AtomicU32,
    failures: AtomicU32,
    /// How many of the failures were on pages that the previous version then read.
    covered_failures: AtomicU32,
}

impl Canary {
    /// Starts the canary period.
    pub fn new(previous: Option<Arc<Plugin>>) -> Self {
        Self {
            previous,
            started: Instant::now(),
            pages: AtomicU32::new(0),
            failures: AtomicU32::new(0),
            covered_failures: AtomicU32::new(0),
        }
    }

    /// Returns the version that was replaced, if there was one.
    pub fn previous(&self) -> Option<&Arc<Plugin>> {
        self.previous.as_ref()
    }

    /// Returns whether the new version has failed too often to be used.
    pub fn is_rolled_back(&self) -> bool {
        self.failures.load(Ordering::Relaxed) >= MAX_FAILURES
    }

    /// Returns on how many pages the new version has failed and the previous one has stood in.
    pub fn covered_failures(&self) -> u32 {
        self.covered_failures.load(Ordering::Relaxed)
    }

    /// Calls the new version, and the previous one if that fails during the canary period. Returns the result and the
    /// version that gave it. `applies` says whether a version has a use for the call, which is about `url`.
    pub fn call_with_fallback<'a, T, E: Borrow<Failure>>(
        &'a self,
        newest: &'a Arc<Plugin>,
        url: &Url,
        applies: impl Fn(&Plugin) -> bool,
        call: impl Fn(&Plugin) -> Result<T, E>,
    ) -> (&'a Arc<Plugin>, Result<T, E>) {
        let result = call(newest);
        let earlier_pages = self.pages.fetch_add(1, Ordering::Relaxed);
        let has_ended = has_ended(earlier_pages, self.started.elapsed());
        let error = match result {
            Err(error) if error.borrow().cause == Cause::Plugin && !has_ended => error,
            result => return (newest, result),
        };
        let failure: &Failure = error.borrow();

        let previous = match &self.previous {
            Some(previous) if applies(previous) => previous,
            _ => {
                self.count_failure(newest, url, failure);
                return (newest, Err(error));
            }
        };
        // A page that both versions fail on does not count against the new one.
        let Ok(value) = call(previous) else {
            return (newest, Err(error));
        };

        self.covered_failures.fetch_add(1, Ordering::Relaxed);
        if self.count_failure(newest, url, failure) < MAX_FAILURES {
            let detail = &failure.detail;
            tracing::warn!(
                topic = "swap",
                plugin = newest.name(),
                "at {url}, {detail}; its previous version has read the page"
            );
        }
        (previous, Ok(value))
    }

    /// Counts a failure of the new version, and warns if this one causes the rollback. Returns the new count.
    fn count_failure(&self, newest: &Plugin, url: &Url, failure: &Failure) -> u32 {
        let failures = self.failures.fetch_add(1, Ordering::Relaxed) + 1;
        if failures == MAX_FAILURES {
            let label = newest.label();
            let action = match &self.previous {
                Some(previous) => format!("rolled back to {}", previous.hash()),
                None => "taken out again".to_owned(),
            };
            tracing::warn!(
                topic = "swap",
                plugin = newest.name(),
                "plugin `{label}` is {action}, after failing on {MAX_FAILURES} pages. At {url}, {}",
                failure.detail
            );
        }
        failures
    }
}

/// Returns whether a canary period is over after this many pages and this much time.
fn has_ended(pages: u32, elapsed: Duration) -> bool {
    pages >= MIN_PAGES && elapsed >= MIN_DURATION
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_canary_period_lasts_for_200_pages_and_a_minute() {
        assert!(!has_ended(199, Duration::from_secs(3600)));
        assert!(!has_ended(10_000, Duration::from_secs(59)));
        assert!(has_ended(200, Duration::from_secs(60)));
    }
}
