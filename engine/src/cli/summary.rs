//! What a run ends by telling the user.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use anyhow::Result;

use super::{ConfigArguments, advice};
use crate::RunReport;
use crate::monitor::{RunAnalysis, config_warnings};
use crate::store::{Cursor, FinishReason, Part, Run, open_history};
use scrape_core::compare;
use scrape_core::config::Config;
use scrape_core::model::{Cause, SiteStats, SkipReason, Stats};
use scrape_core::text::{clip, counted, duration, grouped};

const SAMPLES_SHOWN: usize = 3;
const EXAMPLE_WIDTH: usize = 300;

pub struct Summary<'a> {
    config: &'a Config,
    run: &'a Run,
    analysis: Option<&'a RunAnalysis>,
    arguments: &'a ConfigArguments,
    sites: &'a [(String, SiteStats)],
    site_count: usize,
    samples: Vec<String>,
    /// The login page that a seed was sent to, in a run with no records.
    login_page: Option<String>,
}

impl<'a> Summary<'a> {
    /// Reads what the summary needs from the run's state, besides its report.
    pub fn gather(report: &'a RunReport, arguments: &'a ConfigArguments) -> Result<Self> {
        let RunReport { config, run, busiest_sites, site_count, .. } = report;
        let analysis = report.analysis.as_ref();
        let runs = open_history(&config.state)?;
        let (mut samples, mut cursor) = (Vec::new(), Cursor::default());
        while (samples.len() as u64) < run.stats.records.min(SAMPLES_SHOWN as u64)
            && let Some(chunk) = runs.read(run.number, &cursor, &[Part::Records])?
        {
            let some = chunk.records.iter().take(SAMPLES_SHOWN - samples.len());
            samples.extend(some.map(|record| compare::own_fields(&compare::row(record))));
            cursor = chunk.next;
        }
        let is_fruitless = run.stats.records == 0 && config.logins.forms.is_empty();
        let first = if is_fruitless { runs.read(run.number, &Cursor::default(), &[Part::Pages])? } else { None };
        let login_page = first.and_then(|chunk| advice::login_page(&chunk.pages));
        Ok(Self {
            config,
            run,
            analysis,
            arguments,
            sites: busiest_sites,
            site_count: *site_count,
            samples,
            login_page,
        })
    }

    /// What `--quiet` still says.
    pub fn warnings(&self) -> Vec<String> {
        let failing = self.run.stats.plugins.values().filter(|plugin| plugin.failures.count > 0);
        let failing = failing.map(|plugin| {
            format!("{} failed, such as {}", counted(plugin.failures.count, "page"), plugin.failures.example)
        });
        let failed_checks = self.failed_checks().into_iter().map(|breach| format!("a check failed: {breach}"));
        failing.chain(self.doubts()).chain(failed_checks).collect()
    }

    fn doubts(&self) -> Vec<String> {
        first_few(self.analysis.map_or(&[], |analysis| &analysis.warnings))
    }

    fn failed_checks(&self) -> Vec<String> {
        first_few(self.analysis.map_or(&[], |analysis| &analysis.failed_checks))
    }

    fn changes(&self, f: &mut Formatter) -> fmt::Result {
        let Some((analysis, baseline)) = self.analysis.and_then(|analysis| Some((analysis, analysis.baseline?))) else {
            return Ok(());
        };
        let mut lines = vec![change_counts(analysis.changes, analysis.carried)];
        lines.extend((analysis.changes != [0; 3]).then(|| format!("See them: {}", self.arguments.command("changes"))));
        section(f, &format!("Changes since run {baseline}"), lines)
    }

    fn sites(&self, f: &mut Formatter) -> fmt::Result {
        if self.sites.is_empty() {
            return Ok(());
        }
        let width = self.sites.iter().map(|(host, _)| host.len()).max().unwrap_or(0).max(2);
        writeln!(f, "\nSite{:1$}  {2:>9}  {3:>9}  {4:>9}", "", width - 2, "fetched", "failed", "records")?;
        for (host, counts) in self.sites {
            let [fetched, failed, records] = [counts.fetched, counts.failed, counts.records].map(grouped);
            writeln!(f, "  {host:<width$}  {fetched:>9}  {failed:>9}  {records:>9}")?;
        }
        match self.site_count - self.sites.len() {
            0 => Ok(()),
            more => writeln!(f, "  and {} more", grouped(more as u64)),
        }
    }

    fn records(&self, f: &mut Formatter) -> fmt::Result {
        if self.run.stats.records == 0 {
            let reasons = match &self.login_page {
                Some(url) => vec![format!(
                    "A seed redirects to {}. To get past that, add a [[login]] table.",
                    clip(url, EXAMPLE_WIDTH)
                )],
                None if self.run.stats.fetched_any() => advice::why_no_records(self.config, &self.run.stats),
                None => Vec::new(),
            };
            return section(f, "No records", reasons);
        }
        section(f, "Sample records", self.samples.iter().map(|sample| clip(sample, 200)).collect())?;

        let kinds = &self.run.stats.kinds;
        let outputs = self.config.outputs.iter().map(|output| match &output.kind {
            Some(kind) if kinds.contains_key(kind) || kinds.len() == Stats::MAX_KINDS => {
                format!("{} (records of kind {kind})", output.target)
            }
            Some(kind) => {
                let found = clip(&kinds.keys().cloned().collect::<Vec<_>>().join(", "), EXAMPLE_WIDTH);
                format!("{} got nothing: no record is of kind {kind}, only of {found}", output.target)
            }
            None => output.target.to_string(),
        });
        section(f, "Output", outputs.collect())
    }
}

impl Display for Summary<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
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
        self.sites(f)?;
        section(f, "Failures", failures(stats))?;
        section(f, "Links left out", skipped_links(stats))?;
        self.records(f)?;
        self.changes(f)?;
        let likely =
            self.analysis.map(|analysis| config_warnings::likely(&analysis.run_stats, self.config)).unwrap_or_default();
        section(f, "Warnings", [self.doubts(), likely].concat())?;
        section(f, "Checks failed", self.failed_checks())?;
        section(f, "Next", advice::next_steps(self.config, self.run, self.arguments))
    }
}

fn first_few(all: &[impl Display]) -> Vec<String> {
    const SHOWN: usize = 20;
    let more = (all.len() > SHOWN)
        .then(|| format!("and {} more, which `engine report` lists", grouped((all.len() - SHOWN) as u64)));
    all.iter().take(SHOWN).map(|line| clip(&line.to_string(), EXAMPLE_WIDTH)).chain(more).collect()
}

pub fn change_counts(changes: [u64; 3], carried: u64) -> String {
    let [added, changed, removed] = changes.map(grouped);
    let doubt =
        format!(" {} not seen, which a failure, a limit or a collapse may explain.", counted(carried, "record"));
    format!("{added} added, {changed} changed, {removed} removed.{}", if carried > 0 { &doubt } else { "" })
}

pub fn counts(stats: &Stats) -> String {
    let queued = if stats.queued() > 0 { format!(", {} still queued", grouped(stats.queued())) } else { String::new() };
    format!(
        "{} fetched, {} failed{queued}, {}",
        counted(stats.fetched, "page"),
        grouped(stats.failed()),
        counted(stats.records, "record")
    )
}

pub fn failures(stats: &Stats) -> Vec<String> {
    // Each plugin gets a line of its own in place of the line for all of them.
    let by_cause = stats.failures.iter().filter(|(label, _)| label.as_str() != <&str>::from(Cause::Plugin));
    let by_plugin = stats.plugins.iter().map(|(name, plugin)| (format!("plugin {name}"), &plugin.failures));
    let all = by_cause.map(|(label, failures)| (label.clone(), failures)).chain(by_plugin);
    table(all.map(|(label, failures)| (failures.count, label, failures.example.as_str())).collect())
}

fn skipped_links(stats: &Stats) -> Vec<String> {
    let label = |rule: SkipReason| match rule {
        SkipReason::OffSite => "outside allowed_domains",
        SkipReason::Include => "not matching include",
        SkipReason::Exclude => "matching exclude",
        SkipReason::Depth => "past max_depth",
        SkipReason::Nofollow => "on a nofollow page",
        SkipReason::TooLong => "URL longer than 8KB",
        SkipReason::RepeatingPath => "trap cut: repeating path",
        SkipReason::GrowingUrl => "trap cut: ever-growing URL",
        SkipReason::SessionId => "trap cut: session id",
        SkipReason::Calendar => "trap cut: endless calendar",
        SkipReason::EndlessPaging => "trap cut: endless paging",
        SkipReason::Login => "for logging in or out",
        SkipReason::EndlessChain => "trap cut: endless chain",
    };
    table(
        stats
            .skipped_links
            .0
            .iter()
            .map(|(rule, links)| (links.count, label(*rule).to_owned(), links.example.as_str()))
            .collect(),
    )
}

/// Rows of a count, a label and an example, the commonest first.
fn table(mut rows: Vec<(u64, String, &str)>) -> Vec<String> {
    rows.retain(|(count, ..)| *count > 0);
    rows.sort_by_key(|(count, ..)| std::cmp::Reverse(*count));
    let count_width = rows.first().map_or(0, |(count, ..)| grouped(*count).len());
    let label_width = rows.iter().map(|(_, label, _)| label.chars().count()).max().unwrap_or(0);
    let line = |(count, label, example): &(u64, String, &str)| {
        format!(
            "{:>count_width$}  {label:<label_width$}  {}{}",
            grouped(*count),
            if *count > 1 { "e.g. " } else { "" },
            clip(example, EXAMPLE_WIDTH)
        )
    };
    rows.iter().map(line).collect()
}

fn section(f: &mut Formatter, title: &str, lines: Vec<String>) -> fmt::Result {
    if lines.is_empty() { Ok(()) } else { writeln!(f, "\n{title}\n  {}", lines.join("\n  ")) }
}
