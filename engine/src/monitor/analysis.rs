//! Analyses a run whose crawling is over, and attaches the results to it. Repeating this gives the same results.

use std::collections::HashSet;

use anyhow::Result;
use scrape_core::config::{ChangeFields, Config};
use serde::{Deserialize, Serialize};

use super::attachments::{self, ANALYSIS, write_line};
use super::repair_notes::{self, RepairNote};
use super::{CheckFailure, Diff, DiffRules, Event, Finding, RunStats, checks, config_warnings};
use crate::store::{Run, Runs};

/// The summary of what was found out about a finished run.
#[derive(Default, Serialize, Deserialize)]
pub struct RunAnalysis {
    /// The number of the run that this one was compared with.
    pub baseline: Option<u32>,
    /// The run's counts of pages, records and filled fields.
    #[serde(rename = "census")]
    pub run_stats: RunStats,
    /// Every check that the run failed.
    #[serde(rename = "breaches")]
    pub failed_checks: Vec<CheckFailure>,
    /// The failed checks that had not already failed in the baseline. Webhooks are notified of these.
    #[serde(rename = "new_breaches")]
    pub new_failed_checks: Vec<CheckFailure>,
    /// Warnings about sharp drops, mistakes in the config, and keys that are null or repeated.
    pub warnings: Vec<String>,
    /// The numbers of added, changed and removed records, judged by the fields that counted at the time.
    pub changes: [u64; 3],
    /// The number of records that are missing, but may not be gone.
    #[serde(rename = "carried")]
    pub pending_removals: u64,
    /// The number of records that have been missing for so long that this run has forgotten them.
    #[serde(default)]
    pub forgotten: u64,
    /// Whether the failed checks cause alerts even if there is no baseline. It is false only if the first release made
    /// the analysis.
    #[serde(default)]
    pub alerts_without_baseline: bool,
    /// The repairs that are offered, and those that are in use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repair_notes: Vec<RepairNote>,
}

impl RunAnalysis {
    /// Returns the analysis that is attached to a run, if the run has been analysed.
    pub fn load(runs: &dyn Runs, run: u32) -> Result<Option<Self>> {
        attachments::read(runs, run, ANALYSIS)?.next().transpose()
    }

    /// Analyses a run whose crawling is over, and attaches the results to it.
    ///
    /// `warns_of_sharp_drops` says whether a site whose records have fallen by more than half gets a warning.
    pub fn analyse(
        runs: &dyn Runs,
        run: &Run,
        config: &Config,
        rules: DiffRules,
        warns_of_sharp_drops: bool,
    ) -> Result<Self> {
        let run_stats = RunStats::from_run(runs, run.number)?;
        let baseline = find_earlier(runs, run, |_| Ok(true))?;
        let previous = match baseline {
            Some(number) => Self::load(runs, number)?.unwrap_or_default(),
            None => Self::default(),
        };

        let failed_checks = checks::evaluate(&config.checks, &run_stats, &previous.run_stats);
        let new_failed_checks = new_failures(&failed_checks, &previous);

        let mut warnings = Vec::new();
        if warns_of_sharp_drops && let Some(number) = baseline {
            warnings.extend(sharp_drops(runs, run, &run_stats, number, &previous)?);
        }
        warnings.extend(config_warnings::definite(&run_stats, config));

        let mut analysis = Self { baseline, run_stats, failed_checks, new_failed_checks, warnings, ..Self::default() };
        analysis.alerts_without_baseline = true;
        analysis.repair_notes = repair_notes::in_use(runs, baseline, config)?;
        let has_fallen = !analysis.warnings.is_empty() || !analysis.failed_checks.is_empty() || run.stats.records == 0;
        if has_fallen {
            // The offers are only hints, so an old run that cannot be read must not keep this one from finishing.
            match repair_notes::offers(runs, run.number, &analysis.run_stats, config) {
                Ok(offers) => analysis.repair_notes.extend(offers),
                Err(error) => tracing::warn!("cannot tell whether a repair would help: {error:#}"),
            }
        }

        // If the run is being analysed again and its baseline has since been removed, the first comparison stands.
        if baseline.is_none()
            && let Some(first) = Self::load(runs, run.number)?
        {
            analysis.baseline = first.baseline;
            analysis.changes = first.changes;
            analysis.pending_removals = first.pending_removals;
            analysis.forgotten = first.forgotten;
        }

        // With no baseline, the records are loaded only to check their keys.
        if baseline.is_some() || analysis.run_stats.has_keys {
            let diff = Diff::load(runs, baseline, run, &config.change_fields, rules)?;
            analysis.warnings.extend(diff.key_warnings()?);
            if baseline.is_some() {
                analysis.attach_differences(runs, run.number, &diff, &config.change_fields)?;
            }
        }

        runs.write_attachment(run.number, ANALYSIS, &mut |writer| write_line(writer, &analysis))?;
        Ok(analysis)
    }

    /// Attaches what the comparison finds to the run, and counts it.
    fn attach_differences(
        &mut self,
        runs: &dyn Runs,
        run: u32,
        diff: &Diff,
        change_fields: &ChangeFields,
    ) -> Result<()> {
        attachments::write_comparison(runs, run, |files| {
            diff.pages(&mut |event| write_line(files.events, &event))?;
            diff.records(&mut |finding| match finding {
                Finding::Change(change) => {
                    if change.is_significant(change_fields) {
                        self.changes[change.change as usize] += 1;
                    }
                    write_line(files.events, &Event::Record(Box::new(change)))
                }
                Finding::Pending(pending) => {
                    self.pending_removals += 1;
                    write_line(files.pending_removals, &pending)
                }
                Finding::Forgotten => {
                    self.forgotten += 1;
                    Ok(())
                }
                Finding::LastValues(values) => write_line(files.last_values, &values),
            })
        })
    }
}

/// Returns the number of the last run that `run` can be compared with, and that `accepts` accepts. That is a finished
/// crawl from the same seeds or, for a replay, a finished run of any sort.
pub(super) fn find_earlier(runs: &dyn Runs, run: &Run, accepts: impl Fn(&Run) -> Result<bool>) -> Result<Option<u32>> {
    for earlier in runs.finished(run.number - 1)? {
        let earlier = earlier?;
        let is_same_crawl = !earlier.is_replay && earlier.seed_flags == run.seed_flags;
        if (run.is_replay || is_same_crawl) && accepts(&earlier)? {
            return Ok(Some(earlier.number));
        }
    }
    Ok(None)
}

/// Returns the warnings about counts that have dropped sharply since the last run that fetched any page. A site that
/// was down may well come back redesigned. That run is usually the `baseline`, whose analysis is `previous`.
fn sharp_drops(
    runs: &dyn Runs,
    run: &Run,
    run_stats: &RunStats,
    baseline: u32,
    previous: &RunAnalysis,
) -> Result<Vec<String>> {
    let Some(number) = find_earlier(runs, run, |earlier| Ok(earlier.stats.fetched_any()))? else {
        return Ok(Vec::new());
    };
    if number == baseline {
        return Ok(checks::sharp_drops(&previous.run_stats, run_stats, number));
    }
    let earlier = RunAnalysis::load(runs, number)?.unwrap_or_default();
    Ok(checks::sharp_drops(&earlier.run_stats, run_stats, number))
}

/// Returns the failures that webhooks have not already been notified of for the previous run.
fn new_failures(failures: &[CheckFailure], previous: &RunAnalysis) -> Vec<CheckFailure> {
    // The first release sent no alerts after a first run, so the failures of such a run are still new in the second.
    if previous.baseline.is_none() && !previous.alerts_without_baseline {
        return failures.to_vec();
    }
    let known: HashSet<_> = previous.failed_checks.iter().map(CheckFailure::id).collect();
    failures.iter().filter(|failure| !known.contains(&failure.id())).cloned().collect()
}
