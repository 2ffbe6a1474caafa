//! What is made of a run once it has ended: how it differs from the last, whether it passes its checks, and who is told.
//!
//! The results are attached to the run. They include the records that were missing but may not be gone, so a review
//! reads only its own run and the one before, however long the history is.

mod missing_records;
mod change;
mod checks;
pub mod config_warnings;
mod diff;
pub mod history;
mod message;
pub mod notify;
mod rules;
mod run_stats;

use std::io::BufRead;

use anyhow::{Context, Result};
pub use change::{Change, ChangeKind, Event};
pub use checks::CheckFailure;
pub use diff::Diff;
pub use rules::DiffRules;
pub use run_stats::RunStats;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::store::{Run, Runs};
use scrape_core::config::Config;

const REVIEW: &str = "review.jsonl";
/// Changes to any field, since which fields count may be chosen later.
const EVENTS: &str = "events.jsonl";
const CARRIED: &str = "carried.jsonl";

#[derive(Default, Serialize, Deserialize)]
pub struct RunAnalysis {
    /// The run that it was compared with.
    pub baseline: Option<u32>,
    #[serde(rename = "census")]
    pub run_stats: RunStats,
    #[serde(rename = "breaches")]
    pub failed_checks: Vec<CheckFailure>,
    /// Those of the breaches that the baseline did not have.
    #[serde(rename = "new_breaches")]
    pub new_failed_checks: Vec<CheckFailure>,
    pub warnings: Vec<String>,
    /// Added, changed and removed, by the fields that counted then.
    pub changes: [u64; 3],
    /// Records that are missing, but may not be gone.
    pub carried: u64,
}

fn attached<T: DeserializeOwned>(runs: &dyn Runs, run: u32, name: &str) -> Result<impl Iterator<Item = Result<T>>> {
    let lines = runs.attachment(run, name)?.into_iter().flat_map(BufRead::lines);
    let parse = |line: std::io::Result<String>| -> Result<T> { Ok(serde_json::from_str(&line?)?) };
    Ok(lines.map(move |line| parse(line).with_context(|| format!("cannot read {name} of run {run}"))))
}

fn write_line(into: &mut dyn std::io::Write, value: &impl Serialize) -> Result<()> {
    serde_json::to_writer(&mut *into, value).map_err(std::io::Error::from)?;
    Ok(into.write_all(b"\n")?)
}

pub fn events(runs: &dyn Runs, run: u32) -> Result<impl Iterator<Item = Result<Event>>> {
    attached(runs, run, EVENTS)
}

/// The last finished crawl from the same seeds. For a replay, the last finished run.
fn baseline_of(runs: &dyn Runs, run: &Run) -> Result<Option<Run>> {
    let is_comparable = |other: &Run| run.is_replay || (!other.is_replay && other.seed_flags == run.seed_flags);
    runs.finished(run.number - 1)?.find(|other| other.as_ref().map_or(true, is_comparable)).transpose()
}

impl RunAnalysis {
    pub fn stored(runs: &dyn Runs, run: u32) -> Result<Option<Self>> {
        attached(runs, run, REVIEW)?.next().transpose()
    }

    /// Reviews a run whose crawling is over. Doing so again gives the same results.
    ///
    /// `warns_of_sharp_drops` says whether a site whose records have fallen by half gets a warning.
    pub fn make(
        runs: &dyn Runs,
        run: &Run,
        config: &Config,
        rules: DiffRules,
        warns_of_sharp_drops: bool,
    ) -> Result<Self> {
        let (run_stats, baseline) =
            (RunStats::take(runs, run.number)?, baseline_of(runs, run)?.map(|other| other.number));
        let earlier = baseline.map(|number| Self::stored(runs, number)).transpose()?.flatten().unwrap_or_default();
        let failed_checks = checks::judge(&config.checks, &run_stats, &earlier.run_stats);
        // Nobody is told of a first run, so its breaches are still news.
        let told = earlier.failed_checks.iter().filter(|_| earlier.baseline.is_some());
        let known: std::collections::HashSet<_> = told.map(CheckFailure::subject).collect();
        let new_failed_checks =
            failed_checks.iter().filter(|breach| !known.contains(&breach.subject())).cloned().collect();
        let comparable = baseline.filter(|_| warns_of_sharp_drops);
        let warnings =
            comparable.map(|number| checks::collapses(&earlier.run_stats, &run_stats, number)).unwrap_or_default();
        let mut analysis = Self { baseline, run_stats, failed_checks, new_failed_checks, warnings, ..Self::default() };
        analysis.warnings.extend(config_warnings::in_config(&analysis.run_stats, config));
        // A run whose baseline has since been removed is being reviewed again, and what was found then stands.
        if baseline.is_none()
            && let Some(first) = Self::stored(runs, run.number)?
        {
            (analysis.baseline, analysis.changes, analysis.carried) = (first.baseline, first.changes, first.carried);
        }
        if baseline.is_some() || analysis.run_stats.has_keys {
            let diff = Diff::load(runs, baseline, run, &config.change_fields, rules)?;
            analysis.warnings.extend(diff.key_warnings()?);
            if baseline.is_some() {
                analysis.attach_differences(runs, run.number, &diff, config)?;
            }
        }
        runs.attach(run.number, REVIEW, &mut |into| write_line(into, &analysis))?;
        Ok(analysis)
    }

    fn attach_differences(&mut self, runs: &dyn Runs, run: u32, diff: &Diff, config: &Config) -> Result<()> {
        runs.attach(run, EVENTS, &mut |events| {
            runs.attach(run, CARRIED, &mut |carried| {
                let mut note = |event: Event| {
                    if let Event::Record(change) = &event
                        && change.counts(&config.change_fields)
                    {
                        self.changes[change.change as usize] += 1;
                    }
                    write_line(events, &event)
                };
                diff.pages(&mut note)?;
                diff.records(&mut note, &mut |record| {
                    self.carried += 1;
                    write_line(carried, record)
                })
            })
        })
    }
}

/// Removes all but the newest `count` runs. The baseline of the next crawl, and a crawl that can be resumed, stay.
pub fn prune(runs: &dyn Runs, count: usize, latest: &Run) -> Result<()> {
    let mut older = runs.numbers()?.into_iter().rev().filter(|&number| number < latest.number).enumerate();
    let mut has_baseline = !latest.is_replay && latest.seed_flags.is_empty();
    older.try_for_each(|(newer, number)| {
        let other = runs.run(number)?.filter(|other| !other.is_replay && other.seed_flags.is_empty());
        let is_needed = !has_baseline && other.is_some();
        has_baseline |= other.is_some_and(|other| other.finished.is_some());
        if newer + 1 < count || is_needed { Ok(()) } else { runs.remove(number) }
    })
}
