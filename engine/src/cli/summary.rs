//! The summary that is printed when a run ends. A section with nothing to say is left out.
//!
//! `engine status` and `engine changes` share its wording for counts and failures.

use std::cmp::Reverse;
use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use anyhow::Result;
use scrape_core::compare;
use scrape_core::config::{Config, OutputSpec, PluginLabels, Publish};
use scrape_core::model::{Cause, SiteStats, SkipReason, Stats};
use scrape_core::text::{clip, counted, duration, grouped};

use super::{ConfigArguments, advice, missing_rows};
use crate::monitor::{RunAnalysis, config_warnings, health};
use crate::store::{Cursor, FinishReason, Part, Run, Runs, open_history};
use crate::{Health, RunReport};

/// How many records are shown as samples.
const MAX_SAMPLES: usize = 3;
/// How many warnings are listed, and how many failed checks.
const MAX_LISTED: usize = 20;
/// The width that a sample record is clipped to.
const MAX_SAMPLE_WIDTH: usize = 200;
/// The width that other text from a site or a plugin is clipped to.
const MAX_EXAMPLE_WIDTH: usize = 300;

/// The summary of a run that has finished or stopped. `Display` gives its text.
pub struct Summary<'a> {
    report: &'a RunReport,
    config: &'a Config,
    run: &'a Run,
    /// The run's changes, warnings and failed checks, if it has finished.
    analysis: Option<&'a RunAnalysis>,
    /// How the user named the crawl, for the commands that the summary suggests.
    arguments: &'a ConfigArguments,
    /// The sites to list, with their counts.
    busiest_sites: &'a [(String, SiteStats)],
    /// How many sites there are, including those that are not listed.
    site_count: usize,
    /// The fields of the first few records, as JSON.
    samples: Vec<String>,
    /// The login page that a seed was redirected to, in a run with no records.
    login_page: Option<String>,
    /// The lines about the input rows that gave no record.
    missing_rows: Vec<String>,
}

impl<'a> Summary<'a> {
    /// Makes a run's summary. It reads from the run's state what the report does not hold.
    pub fn gather(report: &'a RunReport, arguments: &'a ConfigArguments) -> Result<Self> {
        let RunReport { config, run, busiest_sites, site_count, .. } = report;
        let runs = open_history(&config.state)?;
        let samples = read_samples(&*runs, run)?;

        let may_need_login = run.stats.records == 0 && config.logins.forms.is_empty();
        let mut login_page = None;
        if may_need_login && let Some(first_chunk) = runs.read(run.number, &Cursor::default(), &[Part::Pages])? {
            login_page = advice::login_page(&first_chunk.pages);
        }

        Ok(Self {
            report,
            config,
            run,
            analysis: report.analysis.as_ref(),
            arguments,
            busiest_sites,
            site_count: *site_count,
            samples,
            login_page,
            missing_rows: missing_rows::summary_lines(config, &*runs, run, arguments)?,
        })
    }

    /// Returns the warnings that `--quiet` prints in place of the summary.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = health::plugin_failures(&self.run.stats);
        warnings.extend(self.analysis_warnings());
        for failure in self.failed_checks() {
            warnings.push(format!("a check failed: {failure}"));
        }
        warnings.extend(self.repair_notes());
        warnings
    }

    /// Returns the repairs that are offered or in use. They are not clipped, since each ends in a command.
    fn repair_notes(&self) -> Vec<String> {
        let notes = self.analysis.iter().flat_map(|analysis| &analysis.repair_notes);
        notes.take(MAX_LISTED).map(|note| note.message.clone()).collect()
    }

    fn analysis_warnings(&self) -> Vec<String> {
        match self.analysis {
            Some(analysis) => first_few(&analysis.warnings),
            None => Vec::new(),
        }
    }

    fn failed_checks(&self) -> Vec<String> {
        match self.analysis {
            Some(analysis) => first_few(&analysis.failed_checks),
            None => Vec::new(),
        }
    }

    /// Writes how the run ended, and its totals.
    fn write_headline(&self, f: &mut Formatter) -> fmt::Result {
        let stats = &self.run.stats;
        let state = match self.run.finished {
            None => "stopped",
            Some((_, FinishReason::Complete)) => "finished",
            Some((_, FinishReason::MaxPages)) => "finished at max_pages",
            Some((_, FinishReason::MaxDuration)) => "finished at max_duration",
        };
        let time = duration(Duration::from_millis(stats.active_ms));
        let replay = if self.run.is_replay { ", a replay," } else { "" };
        writeln!(f, "\nRun {}{replay} {state} after {time}: {}.", self.run.number, counts(stats))?;
        match self.report.health() {
            None | Some(Health::Ok) => Ok(()),
            Some(health) => writeln!(f, "Its health is: {health}."),
        }
    }

    /// Writes the table of the busiest sites.
    fn write_sites(&self, f: &mut Formatter) -> fmt::Result {
        let Some(longest_host) = self.busiest_sites.iter().map(|(host, _)| host.len()).max() else { return Ok(()) };
        // The hosts are indented by two columns, and the heading, which has four letters, is not.
        let host_width = longest_host.max(2);
        let heading_width = host_width + 2;

        writeln!(f, "\n{:<heading_width$}  {:>9}  {:>9}  {:>9}", "Site", "fetched", "failed", "records")?;
        for (host, counts) in self.busiest_sites {
            let fetched = grouped(counts.fetched);
            let failed = grouped(counts.failed);
            let records = grouped(counts.records);
            writeln!(f, "  {host:<host_width$}  {fetched:>9}  {failed:>9}  {records:>9}")?;
        }

        let unlisted = self.site_count - self.busiest_sites.len();
        if unlisted > 0 {
            writeln!(f, "  and {} more", grouped(unlisted as u64))?;
        }
        Ok(())
    }

    /// Writes sample records and where the records went, or else why there are none.
    fn write_records(&self, f: &mut Formatter) -> fmt::Result {
        if self.run.stats.records == 0 {
            return write_section(f, "No records", &self.why_no_records());
        }

        let samples: Vec<_> = self.samples.iter().map(|sample| clip(sample, MAX_SAMPLE_WIDTH)).collect();
        write_section(f, "Sample records", &samples)?;

        let outputs: Vec<_> = self.config.outputs.iter().map(|output| self.describe_output(output)).collect();
        write_section(f, "Output", &outputs)
    }

    fn why_no_records(&self) -> Vec<String> {
        if let Some(url) = &self.login_page {
            let url = clip(url, MAX_EXAMPLE_WIDTH);
            return vec![format!("A seed redirects to {url}. To get past that, add a [[login]] table.")];
        }
        if !self.run.stats.fetched_any() {
            // The run ends in an error that says why nothing was fetched.
            return Vec::new();
        }
        advice::why_no_records(self.config, &self.run.stats)
    }

    /// Names an output, and points out if it has not been given the run, or if its `kind` matched no record.
    fn describe_output(&self, output: &OutputSpec) -> String {
        match self.report.health() {
            None if output.waits_for_whole_run() => {
                return format!("{} is unchanged until the run has finished", output.target);
            }
            Some(Health::Failing) if output.publish == Publish::Passed => {
                return format!("{} is unchanged, because the run is failing", output.target);
            }
            _ if output.only_changed => return format!("{} (only what was added or changed)", output.target),
            _ => {}
        }
        let Some(kind) = &output.kind else { return output.target.to_string() };

        let kinds = &self.run.stats.kinds;
        // The stats count only so many kinds, so a kind that is missing from a full list may still have records.
        if kinds.contains_key(kind) || kinds.len() == Stats::MAX_KINDS {
            return format!("{} (records of kind {kind})", output.target);
        }
        let names: Vec<&str> = kinds.keys().map(String::as_str).collect();
        let found = clip(&names.join(", "), MAX_EXAMPLE_WIDTH);
        format!("{} got nothing: no record is of kind {kind}, only of {found}", output.target)
    }

    /// Writes how many records have changed, if there is an earlier run to compare with.
    fn write_changes(&self, f: &mut Formatter) -> fmt::Result {
        let Some(analysis) = self.analysis else { return Ok(()) };
        let Some(baseline) = analysis.baseline else { return Ok(()) };

        let mut lines = vec![change_counts(analysis.changes, analysis.pending_removals, analysis.forgotten)];
        if analysis.changes.iter().any(|&count| count > 0) {
            lines.push(format!("See them: {}", self.arguments.command_line("changes")));
        }
        write_section(f, &format!("Changes since run {baseline}"), &lines)
    }

    /// Writes the analysis's warnings, and then likely mistakes in the config.
    fn write_warnings(&self, f: &mut Formatter) -> fmt::Result {
        let mut warnings = self.analysis_warnings();
        if let Some(analysis) = self.analysis {
            warnings.extend(config_warnings::likely_mistakes(&analysis.run_stats, self.config));
        }
        write_section(f, "Warnings", &warnings)
    }
}

impl Display for Summary<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.write_headline(f)?;
        self.write_sites(f)?;
        write_section(f, "Failures", &failures(&self.run.stats, &PluginLabels::new(&self.config.plugins)))?;
        write_section(f, "Links left out", &skipped_links(&self.run.stats))?;
        self.write_records(f)?;
        write_section(f, "Input rows", &self.missing_rows)?;
        self.write_changes(f)?;
        self.write_warnings(f)?;
        write_section(f, "Checks failed", &self.failed_checks())?;
        write_section(f, "Repairs", &self.repair_notes())?;
        write_section(f, "Next", &advice::next_steps(self.report, self.arguments))
    }
}

/// Reads a run's first few records, and returns the fields of each as JSON.
fn read_samples(runs: &dyn Runs, run: &Run) -> Result<Vec<String>> {
    let wanted = run.stats.records.min(MAX_SAMPLES as u64) as usize;
    let mut samples = Vec::new();
    let mut cursor = Cursor::default();
    while samples.len() < wanted {
        let Some(chunk) = runs.read(run.number, &cursor, &[Part::Records])? else { break };
        for record in chunk.records.iter().take(MAX_SAMPLES - samples.len()) {
            samples.push(compare::fields_json(&compare::row(record)));
        }
        cursor = chunk.next;
    }
    Ok(samples)
}

/// Returns a line for each of the first items, and one that counts the rest.
fn first_few(items: &[impl Display]) -> Vec<String> {
    let mut lines = Vec::new();
    for item in items.iter().take(MAX_LISTED) {
        lines.push(clip(&item.to_string(), MAX_EXAMPLE_WIDTH));
    }
    if items.len() > MAX_LISTED {
        let unlisted = grouped((items.len() - MAX_LISTED) as u64);
        lines.push(format!("and {unlisted} more, which `engine report` lists"));
    }
    lines
}

/// Describes how many records were added, changed and removed. `pending_removals` counts the records that were not
/// seen, but are not yet taken to be removed, and `forgotten` those that have not been seen for too long.
pub fn change_counts(changes: [u64; 3], pending_removals: u64, forgotten: u64) -> String {
    let [added, changed, removed] = changes;
    let mut text = format!("{} added, {} changed, {} removed.", grouped(added), grouped(changed), grouped(removed));
    if pending_removals > 0 {
        let records = counted(pending_removals, "record");
        text += &format!(" {records} not seen, which a failure, a limit or a sharp drop may explain.");
    }
    if forgotten > 0 {
        text += &format!(" {} forgotten after a long absence.", counted(forgotten, "record"));
    }
    text
}

/// Describes a run's totals, as in `12 pages fetched, 1 failed, 30 records`.
pub fn counts(stats: &Stats) -> String {
    let mut text = format!("{} fetched", counted(stats.fetched, "page"));
    if stats.rendered > 0 {
        text += &format!(" ({} rendered)", grouped(stats.rendered));
    }
    if stats.unchanged_files > 0 {
        text += &format!(" ({} unchanged)", counted(stats.unchanged_files, "file"));
    }
    text += &format!(", {} failed", grouped(stats.failed()));
    if stats.reused > 0 {
        text += &format!(", {} reused", grouped(stats.reused));
    }
    if stats.queued() > 0 {
        text += &format!(", {} still queued", grouped(stats.queued()));
    }
    text += &format!(", {}", counted(stats.records, "record"));
    text
}

/// Returns the lines of a table of failures by cause.
pub fn failures(stats: &Stats, labels: &PluginLabels) -> Vec<String> {
    let mut rows = Vec::new();
    for (cause, failures) in &stats.failures {
        // Each plugin gets a line of its own, in place of one line for all of them.
        if cause != <&str>::from(Cause::Plugin) {
            rows.push(TableRow { label: cause.clone(), count: failures.count, example: &failures.example });
        }
    }
    for (name, plugin) in &stats.plugins {
        let failures = &plugin.failures;
        rows.push(TableRow {
            label: format!("plugin {}", labels.get(name)),
            count: failures.count,
            example: &failures.example,
        });
    }
    format_table(rows)
}

/// Returns the lines of a table of the links that were not followed, by reason.
fn skipped_links(stats: &Stats) -> Vec<String> {
    let mut rows = Vec::new();
    for (reason, links) in &stats.skipped_links.0 {
        rows.push(TableRow { label: skip_label(*reason).to_owned(), count: links.count, example: &links.example });
    }
    format_table(rows)
}

fn skip_label(reason: SkipReason) -> &'static str {
    match reason {
        SkipReason::OffSite => "outside allowed_domains",
        SkipReason::Include => "not matching include",
        SkipReason::Exclude => "matching exclude",
        SkipReason::Depth => "past max_depth",
        SkipReason::Nofollow => "on a nofollow page",
        SkipReason::TooLong => "URL longer than 8KB",
        SkipReason::RepeatingPath => "trap: repeating path",
        SkipReason::GrowingUrl => "trap: ever-growing URL",
        SkipReason::SessionId => "trap: session id",
        SkipReason::Calendar => "trap: endless calendar",
        SkipReason::EndlessPaging => "trap: endless paging",
        SkipReason::Plugin => "dropped by a plugin",
        SkipReason::Login => "for logging in or out",
        SkipReason::EndlessChain => "trap: endless chain",
    }
}

/// One cause of failures, or one reason for skipping links.
struct TableRow<'a> {
    label: String,
    count: u64,
    example: &'a str,
}

/// Aligns each row's count, label and example, with the commonest row first. Rows with a count of zero are left out.
fn format_table(mut rows: Vec<TableRow>) -> Vec<String> {
    rows.retain(|row| row.count > 0);
    rows.sort_by_key(|row| Reverse(row.count));
    let Some(commonest) = rows.first() else { return Vec::new() };
    let count_width = grouped(commonest.count).len();
    let label_width = rows.iter().map(|row| row.label.chars().count()).max().unwrap_or(0);

    let mut lines = Vec::new();
    for row in rows {
        let label = row.label;
        let count = grouped(row.count);
        let prefix = if row.count > 1 { "e.g. " } else { "" };
        let example = clip(row.example, MAX_EXAMPLE_WIDTH);
        lines.push(format!("{count:>count_width$}  {label:<label_width$}  {prefix}{example}"));
    }
    lines
}

/// Writes a title with its lines indented below it, or nothing if there are no lines.
fn write_section(f: &mut Formatter, title: &str, lines: &[String]) -> fmt::Result {
    if lines.is_empty() {
        return Ok(());
    }
    writeln!(f, "\n{title}\n  {}", lines.join("\n  "))
}
