//! What a run ends by telling the user.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use anyhow::Result;

use super::{ConfigArguments, advice};
use crate::compare;
use crate::config::Config;
use crate::model::{Cause, Rule, SiteTally, Tally};
use crate::monitor::{Review, slips};
use crate::store::{Cursor, Ending, Part, Run, Runs};
use crate::text::{clip, counted, duration, grouped};

const SAMPLES_SHOWN: usize = 3;
const EXAMPLE_WIDTH: usize = 300;

pub struct Summary<'a> {
    config: &'a Config,
    run: &'a Run,
    review: Option<&'a Review>,
    arguments: &'a ConfigArguments,
    sites: Vec<(String, SiteTally)>,
    site_count: usize,
    samples: Vec<String>,
    /// The login page that a seed was sent to, in a run with no records.
    login_page: Option<String>,
}

impl<'a> Summary<'a> {
    pub const SITES_SHOWN: usize = 50;

    /// `sites` are the busiest, and how many there are.
    pub fn gather(
        runs: &dyn Runs,
        (sites, site_count): (Vec<(String, SiteTally)>, usize),
        config: &'a Config,
        run: &'a Run,
        review: Option<&'a Review>,
        arguments: &'a ConfigArguments,
    ) -> Result<Self> {
        let (mut samples, mut cursor) = (Vec::new(), Cursor::default());
        while (samples.len() as u64) < run.tally.records.min(SAMPLES_SHOWN as u64)
            && let Some(chunk) = runs.read(run.number, &cursor, &[Part::Records])?
        {
            let some = chunk.records.iter().take(SAMPLES_SHOWN - samples.len());
            samples.extend(some.map(|record| compare::own_fields(&compare::row(record))));
            cursor = chunk.next;
        }
        let is_fruitless = run.tally.records == 0 && config.logins.forms.is_empty();
        let first = if is_fruitless { runs.read(run.number, &Cursor::default(), &[Part::Pages])? } else { None };
        let login_page = first.and_then(|chunk| advice::login_page(&chunk.pages));
        Ok(Self { config, run, review, arguments, sites, site_count, samples, login_page })
    }

    /// What `--quiet` still says.
    pub fn warnings(&self) -> Vec<String> {
        let failing = self.run.tally.plugins.values().filter(|plugin| plugin.failures.count > 0);
        let failing = failing.map(|plugin| {
            format!("{} failed, such as {}", counted(plugin.failures.count, "page"), plugin.failures.example)
        });
        let breaches = self.breaches().into_iter().map(|breach| format!("a check failed: {breach}"));
        failing.chain(self.doubts()).chain(breaches).collect()
    }

    fn doubts(&self) -> Vec<String> {
        first_few(self.review.map_or(&[], |review| &review.warnings))
    }

    fn breaches(&self) -> Vec<String> {
        first_few(self.review.map_or(&[], |review| &review.breaches))
    }

    fn changes(&self, f: &mut Formatter) -> fmt::Result {
        let Some((review, baseline)) = self.review.and_then(|review| Some((review, review.baseline?))) else {
            return Ok(());
        };
        let mut lines = vec![change_counts(review.changes, review.carried)];
        lines.extend((review.changes != [0; 3]).then(|| format!("See them: {}", self.arguments.command("changes"))));
        section(f, &format!("Changes since run {baseline}"), lines)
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
            let reasons = match &self.login_page {
                Some(url) => vec![format!(
                    "A seed redirects to {}. To get past that, add a [[login]] table.",
                    clip(url, EXAMPLE_WIDTH)
                )],
                None if self.run.tally.fetched_any() => advice::why_no_records(self.config, &self.run.tally),
                None => Vec::new(),
            };
            return section(f, "No records", reasons);
        }
        section(f, "Sample records", self.samples.iter().map(|sample| clip(sample, 200)).collect())?;

        let kinds = &self.run.tally.kinds;
        let outputs = self.config.outputs.iter().map(|output| match &output.kind {
            Some(kind) if kinds.contains_key(kind) || kinds.len() == Tally::MAX_KINDS => {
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
        self.changes(f)?;
        let likely = self.review.map(|review| slips::likely(&review.census, self.config)).unwrap_or_default();
        section(f, "Warnings", [self.doubts(), likely].concat())?;
        section(f, "Checks failed", self.breaches())?;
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
        Rule::Login => "for logging in or out",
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
