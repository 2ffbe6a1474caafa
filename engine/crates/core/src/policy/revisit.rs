//! Decides when a page that an earlier run has read is due to be fetched again.

use std::time::Duration;

use bincode::{Decode, Encode};

/// With `after = "auto"`, no page goes unfetched for longer than this.
const MAX_AUTO_INTERVAL: Duration = Duration::from_secs(90 * 24 * 3600);
/// Past this many changes, a history is halved, so that the estimate follows a page whose habits change.
const MAX_REMEMBERED_CHANGES: f32 = 8.0;
/// Is added to the changes that were seen. A page that has never changed is thus expected to last as long again, twice.
const ASSUMED_CHANGES: f32 = 0.5;

/// The `after` of a `[[revisit]]` table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum After {
    /// A page is due once it is this old.
    Fixed(Duration),
    /// A page is never due.
    Never,
    /// A page is due sooner the more often it has changed.
    Auto,
}

/// How often a page has been seen to change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Encode, Decode)]
pub struct ChangeHistory {
    /// The time that the fetches have covered.
    watched_seconds: f32,
    /// How many of the fetches found the page changed.
    changes: f32,
}

impl ChangeHistory {
    /// Returns the history after one more fetch, which came `interval` after the one before.
    #[must_use]
    pub fn after_fetch(self, interval: Duration, has_changed: bool) -> Self {
        let watched_seconds = self.watched_seconds + interval.as_secs_f32();
        let changes = self.changes + f32::from(u8::from(has_changed));
        let weight = if changes > MAX_REMEMBERED_CHANGES { 0.5 } else { 1.0 };
        Self { watched_seconds: watched_seconds * weight, changes: changes * weight }
    }

    /// Returns how long to leave the page: the geometric mean of the time between its changes and that between runs.
    ///
    /// A change waits half an interval on average. For a given number of requests, the sum of those waits is least when
    /// each page's interval is proportional to the square root of the time between its changes.
    fn interval(self, run_interval: Duration) -> Duration {
        let seconds_between_changes = self.watched_seconds / (self.changes + ASSUMED_CHANGES);
        let seconds = (seconds_between_changes * run_interval.as_secs_f32()).sqrt();
        Duration::try_from_secs_f32(seconds).unwrap_or_default().min(MAX_AUTO_INTERVAL)
    }
}

impl After {
    /// Returns whether a page that was fetched `age` ago is due. `run_interval` is the usual time between two runs.
    pub fn is_due(self, age: Duration, history: ChangeHistory, run_interval: Duration) -> bool {
        match self {
            Self::Fixed(interval) => age >= interval,
            Self::Never => false,
            // The page goes to the run that is nearest to the end of its interval.
            Self::Auto => age + run_interval / 2 >= history.interval(run_interval),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);
    /// The simulated crawl runs every hour for 120 days.
    const RUNS: u32 = 120 * 24;
    /// The mean hours between the changes of each kind of page, and how many such pages there are.
    const PAGES: [(f64, usize); 5] =
        [(2.0, 10), (24.0, 40), (24.0 * 7.0, 100), (24.0 * 30.0, 150), (24.0 * 365.0, 200)];

    /// Returns the hours at which each page changes. Changes come at random, at a steady rate.
    fn random_changes(seed: u64) -> Vec<Vec<f64>> {
        let mut rng = fastrand::Rng::with_seed(seed);
        let means = PAGES.into_iter().flat_map(|(mean, count)| std::iter::repeat_n(mean, count));
        let changes_of_page = |mean: f64| {
            let next_change = |time: &f64| Some(time - mean * (1.0 - rng.f64()).ln());
            std::iter::successors(Some(0.0), next_change).skip(1).take_while(|&time| time < f64::from(RUNS)).collect()
        };
        means.map(changes_of_page).collect()
    }

    /// Crawls the pages in simulated time. It returns the number of requests, and the mean hours until a change is
    /// seen.
    fn crawl(after: After, pages: &[Vec<f64>]) -> (u64, f64) {
        let mut requests = 0;
        let mut delays = Vec::new();
        for changes in pages {
            let mut unseen = changes.iter().peekable();
            let mut history = ChangeHistory::default();
            let mut fetched_in = 0;
            for run in 1..=RUNS {
                let age = HOUR * (run - fetched_in);
                // Everything is fetched in the last run, so that every change is counted.
                if run < RUNS && !after.is_due(age, history, HOUR) {
                    continue;
                }
                let seen_before = delays.len();
                while let Some(time) = unseen.next_if(|&&time| time <= f64::from(run)) {
                    delays.push(f64::from(run) - time);
                }
                history = history.after_fetch(age, delays.len() > seen_before);
                fetched_in = run;
                requests += 1;
            }
        }
        (requests, delays.iter().sum::<f64>() / delays.len() as f64)
    }

    #[test]
    fn auto_sees_changes_sooner_than_a_fixed_interval_that_makes_as_many_requests() {
        for seed in 1..=3 {
            let pages = random_changes(seed);
            let (auto_requests, auto_delay) = crawl(After::Auto, &pages);

            // Rounding the interval down gives the fixed schedule at least as many requests.
            let hours = u64::from(RUNS) * pages.len() as u64 / auto_requests;
            let (fixed_requests, fixed_delay) = crawl(After::Fixed(HOUR * hours as u32), &pages);

            println!(
                "auto: {auto_requests} requests, {auto_delay:.2} h; {hours}h: {fixed_requests}, {fixed_delay:.2} h"
            );
            assert!(fixed_requests >= auto_requests);
            assert!(auto_delay < fixed_delay / 2.0, "{auto_delay} against {fixed_delay}");
        }
    }

    #[test]
    fn auto_fetches_a_page_that_always_changes_in_every_run_and_soon_notices_that_a_quiet_page_has_woken() {
        let mut history = ChangeHistory::default();
        for _ in 0..50 {
            assert!(After::Auto.is_due(HOUR, history, HOUR));
            history = history.after_fetch(HOUR, true);
        }

        history = history.after_fetch(HOUR * 24 * 365, false);
        assert!(!After::Auto.is_due(HOUR * 24, history, HOUR));
        for _ in 0..30 {
            history = history.after_fetch(history.interval(HOUR), true);
        }
        assert!(After::Auto.is_due(HOUR * 6, history, HOUR));
    }
}
