//! What a run has come to.

use std::fmt;
use std::sync::Arc;

use scrape_core::config::Config;
use scrape_core::model::{SiteStats, Stats};

use crate::monitor::RunAnalysis;
use crate::monitor::health::{Health, Problem};
use crate::store::Run;

/// How many pages and records a run has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Pages that were fetched and read with no error.
    pub fetched: u64,
    /// Pages that have failed for good.
    pub failed: u64,
    /// Requests that are still queued.
    pub queued: u64,
    /// Records that plugins have emitted.
    pub records: u64,
    /// Pages that were taken from an earlier run, under a `[[revisit]]` table. They do not count as fetched.
    pub reused: u64,
}

impl Counts {
    pub(super) fn from_stats(stats: &Stats) -> Self {
        Self {
            fetched: stats.fetched,
            failed: stats.failed(),
            queued: stats.queued(),
            records: stats.records,
            reused: stats.reused,
        }
    }
}

/// How a run's records differ from those of an earlier run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Changes {
    /// The number of the earlier run.
    pub since_run: u32,
    /// Records that the earlier run did not have.
    pub added: u64,
    /// Records with another value in a field that counts as a change.
    pub changed: u64,
    /// Records that are gone.
    pub removed: u64,
}

/// The result of a run that has finished, or has been stopped.
pub struct RunReport {
    pub(crate) config: Arc<Config>,
    pub(crate) run: Run,
    /// The comparison and the checks, if the run has finished.
    pub(crate) analysis: Option<RunAnalysis>,
    /// What is wrong with the run, if it has finished.
    pub(super) problems: Vec<Problem>,
    /// The counts of the sites with the most pages.
    pub(crate) busiest_sites: Vec<(String, SiteStats)>,
    /// How many sites the run has in all.
    pub(crate) site_count: usize,
    pub(super) undelivered: Vec<String>,
    pub(super) skipped_alerts: Vec<String>,
    pub(super) pruning_error: Option<String>,
}

impl RunReport {
    /// Returns the run's number. A job's runs are numbered from 1.
    pub fn run(&self) -> u32 {
        self.run.number
    }

    /// Returns whether the run has finished, by emptying its queue or by reaching `max_pages` or `max_duration`.
    /// If it has not, it was stopped and can be resumed.
    pub fn is_finished(&self) -> bool {
        self.run.finished.is_some()
    }

    /// Returns the run's health. It is `None` for a run that has not finished.
    pub fn health(&self) -> Option<Health> {
        self.is_finished().then(|| Health::from_problems(&self.problems))
    }

    /// Returns what is wrong with a finished run, the worst first. The list is empty if its health is [`Health::Ok`].
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// Returns the run's counts, including what it did before it was resumed.
    pub fn counts(&self) -> Counts {
        Counts::from_stats(&self.run.stats)
    }

    /// Returns how the records have changed. It is `None` for a first run, and for one that has not finished.
    pub fn changes(&self) -> Option<Changes> {
        let analysis = self.analysis.as_ref()?;
        let [added, changed, removed] = analysis.changes;
        Some(Changes { since_run: analysis.baseline?, added, changed, removed })
    }

    /// Returns a sentence about each failure of a `[[check]]`.
    pub fn failed_checks(&self) -> Vec<String> {
        let Some(analysis) = &self.analysis else { return Vec::new() };
        analysis.failed_checks.iter().map(ToString::to_string).collect()
    }

    /// Returns why each database output or destination of alerts is behind. The next run delivers the rest.
    pub fn undelivered(&self) -> &[String] {
        &self.undelivered
    }

    /// Returns a sentence about each group of alerts that was refused or has waited too long, and is not sent again.
    pub fn skipped_alerts(&self) -> &[String] {
        &self.skipped_alerts
    }

    /// Returns why the runs beyond `keep_runs` could not be removed, if they could not. This run is whole anyway.
    pub fn pruning_error(&self) -> Option<&str> {
        self.pruning_error.as_deref()
    }
}

/// The config is left out, since it may hold credentials.
impl fmt::Debug for RunReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunReport")
            .field("run", &self.run())
            .field("is_finished", &self.is_finished())
            .field("problems", &self.problems)
            .field("counts", &self.counts())
            .field("changes", &self.changes())
            .field("failed_checks", &self.failed_checks())
            .field("undelivered", &self.undelivered)
            .field("skipped_alerts", &self.skipped_alerts)
            .field("pruning_error", &self.pruning_error)
            .finish()
    }
}
