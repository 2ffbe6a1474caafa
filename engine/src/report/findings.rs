//! The report's sections about what `builtin:seo` and a survey have found.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;

use super::MAX_ROWS;
use super::markup::{Html, PAGES_SHOWN, first_of, link, section, table, text};
use crate::monitor::RunStats;
use crate::store::Runs;
use scrape_core::text::grouped;

/// Any plugin may use these kinds, so a record of another shape is passed over.
#[derive(Deserialize)]
struct Found {
    #[serde(rename = "_url")]
    url: String,
    #[serde(default)]
    findings: Vec<String>,
    finding: Option<String>,
    name: Option<String>,
}

#[derive(Default)]
struct Pages {
    count: u64,
    first: Vec<String>,
    last: String,
}

/// The pages that have each name.
#[derive(Default)]
struct Index(BTreeMap<String, Pages>);

impl Index {
    /// A page's records come together, so each page counts once.
    fn note(&mut self, name: String, url: &str) {
        if self.0.len() < 10 * MAX_ROWS || self.0.contains_key(&name) {
            let pages = self.0.entry(name).or_default();
            if pages.last != url {
                (pages.count, pages.last) = (pages.count + 1, url.to_owned());
                pages.first.extend((pages.first.len() < PAGES_SHOWN).then(|| url.to_owned()));
            }
        }
    }

    fn section(self, title: &str) -> Html {
        let (total, mut all) = (self.0.len() as u64, Vec::from_iter(self.0));
        all.sort_by_key(|(_, pages)| std::cmp::Reverse(pages.count));
        let row = |(name, pages): &(String, Pages)| {
            vec![text(name), text(grouped(pages.count)), first_of(pages.count, pages.first.iter().map(|url| link(url)))]
        };
        let listed = table(&["What", "Pages", "Where"], all.iter().take(MAX_ROWS).map(row).collect(), total, "");
        if total == 0 { Html::default() } else { section(title, "The commonest come first.", listed) }
    }
}

pub fn sections(runs: &dyn Runs, run: u32, run_stats: &RunStats) -> Result<Html> {
    const KINDS: [&str; 3] = ["seo", "finding", "technology"];
    let (mut findings, mut technologies) = (Index::default(), Index::default());
    if KINDS.iter().any(|kind| run_stats.fields.contains_key(*kind)) {
        runs.each_record(run, |record| {
            if KINDS.contains(&&*record.kind)
                && let Ok(found) = serde_json::from_str::<Found>(&record.json)
            {
                found.findings.into_iter().chain(found.finding).for_each(|name| findings.note(name, &found.url));
                let technology = found.name.filter(|_| record.kind == "technology");
                technology.into_iter().for_each(|name| technologies.note(name, &found.url));
            }
            Ok(())
        })?;
    }
    Ok([findings.section("Findings"), technologies.section("Technologies")].into())
}
