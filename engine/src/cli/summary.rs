//! What a run ends by telling the user.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use anyhow::Result;

use super::{ConfigArguments, advice};
use crate::compare;
use crate::config::{Config, Target};
use crate::console::{clip, counted, duration, grouped};
use crate::model::{Cause, Rule, SiteTally, Tally};
use crate::store::{Cursor, Ending, Run, Store};

const SITES_SHOWN: usize = 50;
const SAMPLES_SHOWN: usize = 3;
const EXAMPLE_WIDTH: usize = 300;

pub struct Summary<'a> {
    config: &'a Config,
    run: &'a Run,
    arguments: &'a ConfigArguments,
    sites: Vec<(String, SiteTally)>,
    site_count: usize,
    samples: Vec<String>,
}

impl<'a> Summary<'a> {
    pub async fn gather(
        store: &impl Store,
        config: &'a Config,
        run: &'a Run,
        arguments: &'a ConfigArguments,
    ) -> Result<Self> {
        let (sites, site_count) = store.busiest_sites(SITES_SHOWN).await?;
        let (mut samples, mut cursor) = (Vec::new(), Cursor::default());
        while (samples.len() as u64) < run.tally.records.min(SAMPLES_SHOWN as u64)
            && let Some((records, next)) = store.records(run.number, &cursor).await?
        {
            samples.extend(
                records
                    .iter()
                    .take(SAMPLES_SHOWN - samples.len())
                    .map(|record| compare::own_fields(&compare::row(record))),
            );
            cursor = next;
        }
        Ok(Self { config, run, arguments, sites, site_count, samples })
    }

    /// What `--quiet` still says.
    pub fn warnings(&self) -> Vec<String> {
        let failing = self.run.tally.plugins.values().filter(|plugin| plugin.failures.count > 0);
        failing
            .map(|plugin| {
                format!("{} failed, such as {}", counted(plugin.failures.count, "page"), plugin.failures.example)
            })
            .collect()
    }

    fn sites(&self, f: &mut Formatter) -> fmt::Result {
        if self.sites.is_empty() {
            return Ok(());
        }
        let width = self.sites.iter().map(|(host, _)| host.len()).max().unwrap_or(0).max(2);
        writeln!(f, "\nSite{:1$}  {2:>9}  {3:>9}  {4:>9}", "", width - 2, "fetched", "failed", "records")?;
        for (host, counts) in &self.sites {
            let [fetched, failed, records] = [counts.fetched, counts.failed, counts.records].map(grouped);
            writeln!(f, "  {host:<width$}  {fetched:>9}  {failed:>9}  {records:>9}")?;
        }
        match self.site_count - self.sites.len() {
            0 => Ok(()),
            more => writeln!(f, "  and {} more", grouped(more as u64)),
        }
    }

    fn records(&self, f: &mut Formatter) -> fmt::Result {
        if self.run.tally.records == 0 {
            let reasons = if self.run.tally.fetched_any() {
                advice::why_no_records(self.config, &self.run.tally)
            } else {
                Vec::new()
            };
            return section(f, "No records", reasons);
        }
        section(f, "Sample records", self.samples.iter().map(|sample| clip(sample, 200)).collect())?;
        let place = |target: &Target| match target {
            Target::Stdout => "stdout".to_owned(),
            Target::JsonLines(path) => path.display().to_string(),
        };
        let kinds = &self.run.tally.kinds;
        let outputs = self.config.outputs.iter().map(|output| match &output.kind {
            Some(kind) if kinds.contains_key(kind) || kinds.len() == Tally::MAX_KINDS => {
                format!("{} (records of kind {kind})", place(&output.target))
            }
            Some(kind) => {
                let found = clip(&kinds.keys().cloned().collect::<Vec<_>>().join(", "), EXAMPLE_WIDTH);
                format!("{} got nothing: no record is of kind {kind}, only of {found}", place(&output.target))
            }
            None => place(&output.target),
        });
        section(f, "Output", outputs.collect())
    }
}

impl Display for Summary<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let tally = &self.run.tally;
        let state = match self.run.finished {
            None => "stopped",
            Some((_, Ending::Complete)) => "finished",
            Some((_, Ending::MaxPages)) => "finished at max_pages",
            Some((_, Ending::MaxDuration)) => "finished at max_duration",
        };
        let time = duration(Duration::from_millis(tally.active_ms));
        let replay = if self.run.is_replay { ", a replay," } else { "" };
        writeln!(f, "\nRun {}{replay} {state} after {time}: {}.", self.run.number, counts(tally))?;
        self.sites(f)?;
        section(f, "Failures", failures(tally))?;
        section(f, "Links left out", left_out(tally))?;
        self.records(f)?;
        section(f, "Next", advice::next_steps(self.config, self.run, self.arguments))
    }
}

pub fn counts(tally: &Tally) -> String {
    let queued = if tally.queued() > 0 { format!(", {} still queued", grouped(tally.queued())) } else { String::new() };
    format!(
        "{} fetched, {} failed{queued}, {}",
        counted(tally.fetched, "page"),
        grouped(tally.failed()),
        counted(tally.records, "record")
    )
}

pub fn failures(tally: &Tally) -> Vec<String> {
    // Each plugin gets a line of its own in place of the line for all of them.
    let by_cause = tally.failures.iter().filter(|(label, _)| label.as_str() != <&str>::from(Cause::Plugin));
    let by_plugin = tally.plugins.iter().map(|(name, plugin)| (format!("plugin {name}"), &plugin.failures));
    let all = by_cause.map(|(label, failures)| (label.clone(), failures)).chain(by_plugin);
    table(all.map(|(label, failures)| (failures.count, label, failures.example.as_str())).collect())
}

fn left_out(tally: &Tally) -> Vec<String> {
    let label = |rule: Rule| match rule {
        Rule::OffSite => "outside allowed_domains",
        Rule::Include => "not matching include",
        Rule::Exclude => "matching exclude",
        Rule::Depth => "past max_depth",
        Rule::Nofollow => "on a nofollow page",
        Rule::TooLong => "URL longer than 8KB",
        Rule::RepeatingPath => "trap cut: repeating path",
        Rule::GrowingUrl => "trap cut: ever-growing URL",
        Rule::SessionId => "trap cut: session id",
        Rule::Calendar => "trap cut: endless calendar",
        Rule::EndlessPaging => "trap cut: endless paging",
        Rule::EndlessChain => "trap cut: endless chain",
    };
    table(
        tally
            .left_out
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
