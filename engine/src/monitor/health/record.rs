//! Stores a run's health, and finds the health that a crawl has now.
//!
//! Health changes only when a run finishes or cannot work. Until then, a run has the health of the run before it. Each
//! record also holds the alerts that are still to be sent, so a change of health and its alert are stored together.

use anyhow::Result;
use scrape_core::model::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Health, HealthAlert, HealthEvent, Problem, of_finished_run};
use crate::monitor::RunAnalysis;
use crate::monitor::attachments::{self, write_line};
use crate::store::{Run, Runs, failure_file};

/// The attachment whose one line is the run's [`HealthRecord`].
const ATTACHMENT: &str = "health.jsonl";
/// How many undelivered alerts are kept. The oldest give way, since the newest says what is true now.
const MAX_UNSENT_ALERTS: usize = 10;

/// The health of a run, or of an attempt to start one. The default is that of a crawl of which nothing is known yet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HealthRecord {
    /// The run that the problems were found in. It is `None` if no run could be opened.
    pub run: Option<u32>,
    /// What is wrong, the worst first.
    pub problems: Vec<Problem>,
    /// When the problems were found.
    pub found_at: Option<Timestamp>,
    /// When the crawl came to have this health.
    pub since: Option<Timestamp>,
    /// The alerts that have not reached every destination, the oldest first.
    pub unsent_alerts: Vec<HealthAlert>,
}

impl HealthRecord {
    /// Returns the health that the problems come to.
    pub fn health(&self) -> Health {
        Health::from_problems(&self.problems)
    }

    /// Returns whether the run could not work at all.
    pub fn could_not_work(&self) -> bool {
        self.problems.iter().any(|problem| problem.cause.prevents_work())
    }

    /// Says where the health comes from, unless it was found in the numbered run or nothing is known yet.
    pub fn source_unless(&self, shown_run: u32) -> Option<String> {
        match self.run {
            Some(run) if run == shown_run => None,
            Some(run) => Some(format!("as of run {run}")),
            None if self.problems.is_empty() => None,
            None => Some("because a run could not be started".to_owned()),
        }
    }

    /// Returns the record that follows this one when `problems` are found. It has an alert for `destinations` if the
    /// change calls for one.
    pub fn followed_by(&self, run: Option<u32>, problems: Vec<Problem>, destinations: &[String]) -> Self {
        let now = Timestamp::now();
        let mut unsent_alerts = self.unsent_alerts.clone();
        // A destination may have been removed from the config.
        for alert in &mut unsent_alerts {
            alert.destinations.retain(|name| destinations.contains(name));
        }
        if let Some(event) = HealthEvent::between(&self.problems, &problems) {
            unsent_alerts.push(HealthAlert { event, run, at: now, destinations: destinations.to_vec() });
        }
        unsent_alerts.retain(|alert| !alert.destinations.is_empty());
        unsent_alerts.drain(..unsent_alerts.len().saturating_sub(MAX_UNSENT_ALERTS));

        let is_unchanged = Health::from_problems(&problems) == self.health();
        let since = if is_unchanged { self.since.or(Some(now)) } else { Some(now) };
        Self { run, problems, found_at: Some(now), since, unsent_alerts }
    }

    /// Returns the record that was stored with a run. An earlier release stored none, so the record of one of its
    /// finished runs is worked out from the run's analysis.
    pub fn load(runs: &dyn Runs, run: &Run) -> Result<Option<Self>> {
        if let Some(record) = attachments::read(runs, run.number, ATTACHMENT)?.next() {
            return record.map(Some);
        }
        let Some((finished_at, _)) = run.finished else { return Ok(None) };

        let analysis = RunAnalysis::load(runs, run.number)?.unwrap_or_default();
        let problems = of_finished_run(run, &analysis, None);
        let found_at = Some(finished_at);
        Ok(Some(Self { run: Some(run.number), problems, found_at, since: found_at, unsent_alerts: Vec::new() }))
    }

    /// Returns whether a run has finished and is not failing.
    pub fn has_passed(runs: &dyn Runs, run: &Run) -> Result<bool> {
        if run.finished.is_none() {
            return Ok(false);
        }
        Ok(Self::load(runs, run)?.is_some_and(|record| record.health() != Health::Failing))
    }

    /// Returns the record that describes a run: its own, or else that of the last crawl from the same seeds that has
    /// one. For the latest run, a later failure that could not be stored with a run counts instead.
    pub fn current(runs: &dyn Runs, run: &Run) -> Result<Self> {
        let stored = Self::own_or_earlier(runs, run)?;
        if let Some(failure) = Self::load_from_failure_file(runs)?
            && failure.found_at >= stored.found_at
            && runs.latest()?.is_some_and(|latest| latest.number == run.number)
        {
            return Ok(failure);
        }
        Ok(stored)
    }

    /// Does what [`Self::current`] does, but ignores a failure that could not be stored with a run.
    pub fn own_or_earlier(runs: &dyn Runs, run: &Run) -> Result<Self> {
        if let Some(record) = Self::load(runs, run)? {
            return Ok(record);
        }
        for number in runs.numbers()?.into_iter().rev() {
            if number < run.number
                && let Some(earlier) = runs.run(number)?
                && !earlier.is_replay
                && earlier.seed_flags == run.seed_flags
                && let Some(record) = Self::load(runs, &earlier)?
            {
                return Ok(record);
            }
        }
        Ok(Self::default())
    }

    /// Returns the record of a failure that could not be stored with a run, if there is one.
    pub fn load_from_failure_file(runs: &dyn Runs) -> Result<Option<Self>> {
        let Some(text) = failure_file::read(runs.folder())? else { return Ok(None) };
        // A crash can leave the file half written. If the failure lasts, the next attempt finds it again.
        Ok(serde_json::from_str(&text).ok())
    }

    /// Stores the record with its run or, if it has none, in the state folder's file for such failures.
    pub fn save(&self, runs: &dyn Runs) -> Result<()> {
        let Some(run) = self.run else { return self.save_in_failure_file(runs) };
        runs.write_attachment(run, ATTACHMENT, &mut |writer| write_line(writer, self))
    }

    /// Stores the record in the state folder's file for failures, which has room even on a full disk.
    pub fn save_in_failure_file(&self, runs: &dyn Runs) -> Result<()> {
        failure_file::write(runs.folder(), &serde_json::to_string(self)?)
    }

    /// Forgets the failure that could not be stored with a run, if there is one.
    pub fn clear_failure_file(runs: &dyn Runs) -> Result<()> {
        match failure_file::read(runs.folder())? {
            Some(_) => failure_file::write(runs.folder(), ""),
            None => Ok(()),
        }
    }
}
