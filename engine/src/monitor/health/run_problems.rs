//! Finds the problems of a run that has finished, from its counts and its analysis.

use std::fmt::Display;

use scrape_core::config::Config;
use scrape_core::model::Stats;
use scrape_core::text::{counted, grouped};

use super::{Cause, Problem};
use crate::monitor::{RunAnalysis, config_warnings};
use crate::store::{FinishReason, Run};

/// How many problems of one cause are listed. A last one counts the rest.
const MAX_PER_CAUSE: usize = 20;

/// Returns a finished run's problems, the worst first.
///
/// `config` is the one that the run used. It is `None` for a run that an earlier release stored with no health.
pub fn of_finished_run(run: &Run, analysis: &RunAnalysis, config: Option<&Config>) -> Vec<Problem> {
    let mut problems = Vec::new();
    if !run.stats.fetched_any() {
        problems.push(Problem::new(Cause::NoPages, format_args!("not one page was fetched: {}", why_no_pages(run))));
    }
    problems.extend(first_few(Cause::Check, &analysis.failed_checks));

    let mut warnings = analysis.warnings.clone();
    if let Some(config) = config {
        warnings.extend(config_warnings::likely_mistakes(&analysis.run_stats, config));
    }
    // A sharp drop is warned of only once, but a crawl that stays empty must not look healthy again.
    if run.stats.records == 0 && run.stats.fetched_any() && config.is_some_and(|config| !config.plugins.is_empty()) {
        warnings.push("the plugins gave no records".to_owned());
    }
    problems.extend(first_few(Cause::Records, &warnings));
    problems.extend(first_few(Cause::Repair, &analysis.repair_notes.iter().map(|it| &it.message).collect::<Vec<_>>()));
    problems.extend(first_few(Cause::Plugin, &plugin_failures(&run.stats)));
    problems
}

fn first_few(cause: Cause, messages: &[impl Display]) -> Vec<Problem> {
    let mut problems = Vec::new();
    for message in messages.iter().take(MAX_PER_CAUSE) {
        problems.push(Problem::new(cause, message));
    }
    if messages.len() > MAX_PER_CAUSE {
        let unlisted = grouped((messages.len() - MAX_PER_CAUSE) as u64);
        problems.push(Problem::new(cause, format_args!("and {unlisted} more, which `engine report` lists")));
    }
    problems
}

/// Returns a run's problems with nothing left out: the line that counts the rest of a cause is replaced by that rest.
pub fn unabridged(problems: &[Problem], analysis: &RunAnalysis) -> Vec<Problem> {
    let mut all = Vec::new();
    for same_cause in problems.chunk_by(|a, b| a.cause == b.cause) {
        match same_cause[0].cause {
            Cause::Check => all.extend(analysis.failed_checks.iter().map(|check| Problem::new(Cause::Check, check))),
            Cause::Records if analysis.warnings.len() > MAX_PER_CAUSE => {
                all.extend(analysis.warnings.iter().map(|warning| Problem::new(Cause::Records, warning)));
            }
            Cause::Repair => {
                all.extend(analysis.repair_notes.iter().map(|it| Problem::new(Cause::Repair, &it.message)))
            }
            _ => all.extend_from_slice(same_cause),
        }
    }
    all
}

/// Returns a sentence about each plugin that has failed on any page.
pub fn plugin_failures(stats: &Stats) -> Vec<String> {
    let mut sentences = Vec::new();
    for plugin in stats.plugins.values() {
        let failures = &plugin.failures;
        if failures.count > 0 {
            sentences.push(format!("{} failed, such as {}", counted(failures.count, "page"), failures.example));
        }
    }
    sentences
}

/// Returns the likeliest reason why a run has fetched no page.
pub fn why_no_pages(run: &Run) -> String {
    let has_skipped_links = !run.stats.skipped_links.0.is_empty();

    if let Some(commonest) = run.stats.failures.values().max_by_key(|failures| failures.count) {
        let mut reason = commonest.example.clone();
        if has_skipped_links {
            reason += "; the other URLs were left out by `allowed_domains`, `include` or `exclude`";
        }
        return reason;
    }

    let reason = if run.is_replay {
        "the archive holds no response"
    } else if matches!(run.finished, Some((_, FinishReason::MaxDuration))) {
        "`max_duration` ran out first"
    } else if has_skipped_links {
        "every URL was left out by `allowed_domains`, `include` or `exclude`"
    } else {
        "the sitemaps list no page"
    };
    reason.to_owned()
}
