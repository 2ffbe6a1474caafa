//! The report's sections about what `builtin:seo` and a survey have found. A section with nothing to list is left out.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use scrape_core::text::grouped;
use serde::Deserialize;

use super::MAX_ROWS_PER_TABLE;
use super::markup::{Html, LineBudget, MAX_LINES_PER_CELL, link, section, table, text};
use crate::monitor::RunStats;
use crate::store::Runs;

/// The kinds of record that these sections are made from.
const KINDS: [&str; 3] = ["seo", "finding", "technology"];
/// Further names are ignored, which bounds the memory that a section takes.
const MAX_NAMES: usize = 3 * MAX_ROWS_PER_TABLE;
/// Once a section holds this many URLs, it keeps only the first few for each name.
const MAX_URLS: usize = 200_000;
const MIN_URLS_PER_NAME: usize = 5;

/// The fields that are read from a record of one of the [`KINDS`].
#[derive(Deserialize)]
struct FindingFields {
    #[serde(rename = "_url")]
    url: String,
    /// The findings of an `seo` record.
    #[serde(default)]
    findings: Vec<String>,
    /// The one finding of a `finding` record.
    finding: Option<String>,
    /// The name in a `technology` record.
    name: Option<String>,
}

/// Returns the sections "Findings" and "Technologies".
pub fn sections(runs: &dyn Runs, run: u32, run_stats: &RunStats) -> Result<Html> {
    if !KINDS.iter().any(|kind| run_stats.fields.contains_key(*kind)) {
        return Ok(Html::default());
    }

    let mut findings = PageIndex::default();
    let mut technologies = PageIndex::default();
    runs.each_record(run, |record| {
        if !KINDS.contains(&record.kind.as_str()) {
            return Ok(());
        }
        // Any plugin may use these kinds, so a record of another shape is skipped.
        let Ok(fields) = serde_json::from_str::<FindingFields>(&record.json) else { return Ok(()) };

        for finding in fields.findings {
            findings.add(finding, &fields.url);
        }
        if let Some(finding) = fields.finding {
            findings.add(finding, &fields.url);
        }
        if record.kind == "technology"
            && let Some(name) = fields.name
        {
            technologies.add(name, &fields.url);
        }
        Ok(())
    })?;
    Ok(Html::from([findings.into_section("Findings"), technologies.into_section("Technologies")]))
}

/// The pages that have one finding or technology.
#[derive(Default)]
struct Pages {
    count: u64,
    /// The first ones, which the report lists.
    first_urls: Vec<String>,
    last_url: String,
}

/// Maps the name of each finding or technology to the pages that have it.
#[derive(Default)]
struct PageIndex {
    pages_by_name: BTreeMap<String, Pages>,
    url_count: usize,
}

impl PageIndex {
    fn add(&mut self, name: String, url: &str) {
        if self.pages_by_name.len() >= MAX_NAMES && !self.pages_by_name.contains_key(&name) {
            return;
        }

        // A page's records are consecutive, so comparing with the last URL is enough to count each page once.
        let pages = self.pages_by_name.entry(name).or_default();
        if pages.last_url == url {
            return;
        }
        pages.count += 1;
        pages.last_url = url.to_owned();
        let max_urls = if self.url_count < MAX_URLS { MAX_LINES_PER_CELL } else { MIN_URLS_PER_NAME };
        if pages.first_urls.len() < max_urls {
            self.url_count += 1;
            pages.first_urls.push(url.to_owned());
        }
    }

    fn into_section(self, title: &str) -> Html {
        if self.pages_by_name.is_empty() {
            return Html::default();
        }

        let mut entries: Vec<(String, Pages)> = self.pages_by_name.into_iter().collect();
        entries.sort_by_key(|(_, pages)| Reverse(pages.count));

        let mut budget = LineBudget::default();
        let mut rows = Vec::new();
        for (name, pages) in entries.iter().take(MAX_ROWS_PER_TABLE) {
            let links = pages.first_urls.iter().map(|url| link(url)).collect();
            rows.push(vec![text(name), text(grouped(pages.count)), budget.list(links, pages.count)]);
        }
        section(title, "The commonest come first.", table(&["What", "Pages", "Where"], rows, entries.len() as u64, ""))
    }
}
