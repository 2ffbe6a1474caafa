//! A run's counts. Each commit stores the change that it makes, and the totals are the sum of those.

use std::collections::BTreeMap;
use std::time::Duration;

use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};

use super::{Cause, PageEntry, Record};

#[derive(Clone, Debug, Default, PartialEq, Encode, Decode, Serialize, Deserialize)]
pub struct Stats {
    /// Pages with no error. Sitemaps are not pages.
    pub fetched: u64,
    pub records: u64,
    pub enqueued: u64,
    pub dequeued: u64,
    pub responses: u64,
    pub response_ms: u64,
    /// Time spent crawling, over every resume.
    pub active_ms: u64,
    /// By cause, with the status for `http`: `timeout`, `http 404`.
    pub failures: BTreeMap<String, Occurrences>,
    #[serde(rename = "left_out")]
    pub skipped_links: SkippedLinks,
    /// Pages that gave nothing, and are mostly script.
    pub shells: Occurrences,
    pub plugins: BTreeMap<String, PluginStats>,
    /// Records by kind, for the first [`Self::MAX_KINDS`] kinds.
    pub kinds: BTreeMap<String, u64>,
}

/// How often something happened, and its first example.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode, Serialize, Deserialize)]
pub struct Occurrences {
    pub count: u64,
    pub example: String,
}

#[derive(Clone, Debug, Default, PartialEq, Encode, Decode, Serialize, Deserialize)]
pub struct PluginStats {
    pub pages: u64,
    pub failures: Occurrences,
    pub micros: u64,
    /// The latest few, oldest first, each with the pages that it has read.
    pub versions: Vec<(String, u64)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Encode, Decode)]
pub struct SiteStats {
    pub fetched: u64,
    pub failed: u64,
    pub records: u64,
    /// Pages counted against `max_pages`.
    pub begun: u64,
}

/// A reason not to queue a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SkipReason {
    OffSite,
    Include,
    Exclude,
    Depth,
    Nofollow,
    TooLong,
    RepeatingPath,
    GrowingUrl,
    SessionId,
    Calendar,
    EndlessPaging,
    EndlessChain,
    Login,
}

/// Links that were not queued, counted once for each page that has them.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode, Serialize, Deserialize)]
pub struct SkippedLinks(pub BTreeMap<SkipReason, Occurrences>);

impl Occurrences {
    pub fn note(&mut self, example: impl FnOnce() -> String) {
        if self.count == 0 {
            self.example = example();
        }
        self.count += 1;
    }

    fn add(&mut self, other: &Self) {
        if self.count == 0 {
            self.example.clone_from(&other.example);
        }
        self.count += other.count;
    }
}

impl SkippedLinks {
    pub fn note(&mut self, rule: SkipReason, url: &str) {
        const EXAMPLE_LENGTH: usize = 200;
        self.0.entry(rule).or_default().note(|| url.chars().take(EXAMPLE_LENGTH).collect());
    }

    pub fn add(&mut self, other: &Self) {
        for (rule, occurrences) in &other.0 {
            self.0.entry(*rule).or_default().add(occurrences);
        }
    }
}

impl PluginStats {
    fn count_version(&mut self, hash: &str, pages: u64) {
        const MAX_VERSIONS: usize = 20;
        match self.versions.iter_mut().find(|(known, _)| known == hash) {
            Some((_, total)) => *total += pages,
            None => self.versions.push((hash.to_owned(), pages)),
        }
        self.versions.drain(..self.versions.len().saturating_sub(MAX_VERSIONS));
    }
}

impl SiteStats {
    pub fn add(&mut self, other: &Self) {
        self.fetched += other.fetched;
        self.failed += other.failed;
        self.records += other.records;
        self.begun += other.begun;
    }
}

impl Stats {
    pub const MAX_KINDS: usize = 100;

    pub fn failed(&self) -> u64 {
        self.failures.values().map(|failures| failures.count).sum()
    }

    pub fn queued(&self) -> u64 {
        self.enqueued.saturating_sub(self.dequeued)
    }

    /// Whether any page arrived, even if a plugin then failed on it.
    pub fn fetched_any(&self) -> bool {
        self.fetched > 0 || self.failures.contains_key(<&str>::from(Cause::Plugin))
    }

    pub fn count_page(&mut self, page: &PageEntry, site: &mut SiteStats) {
        if page.status.is_some() {
            self.responses += 1;
            self.response_ms += page.elapsed_ms;
        }
        let label = match (page.error, page.status) {
            (None, _) if page.source.is_sitemap() => return,
            (None, _) => {
                self.fetched += 1;
                site.fetched += 1;
                return;
            }
            (Some(Cause::Http), Some(status)) => format!("http {status}"),
            (Some(Cause::Plugin), None) => "plugin, set aside".to_owned(),
            (Some(cause), _) => cause.to_string(),
        };
        site.failed += 1;
        let example = || format!("{}: {}", page.url, page.detail.as_deref().unwrap_or_default());
        self.failures.entry(label).or_default().note(example);
    }

    pub fn count_plugin_result(
        &mut self,
        plugin: String,
        version: &str,
        time: Duration,
        records: &[Record],
        failure: Option<String>,
    ) {
        let plugin = self.plugins.entry(plugin).or_default();
        plugin.pages += 1;
        plugin.micros += time.as_micros() as u64;
        plugin.count_version(version, 1);
        failure.into_iter().for_each(|example| plugin.failures.note(|| example));
        self.records += records.len() as u64;
        for same_kind in records.chunk_by(|a, b| a.kind == b.kind) {
            self.count_kind(&same_kind[0].kind, same_kind.len() as u64);
        }
    }

    fn count_kind(&mut self, kind: &str, records: u64) {
        if self.kinds.len() < Self::MAX_KINDS || self.kinds.contains_key(kind) {
            *self.kinds.entry(kind.to_owned()).or_default() += records;
        }
    }

    /// The failures have gone back into the queue.
    pub fn forget_failures(&mut self) {
        self.failures.clear();
        self.plugins.values_mut().for_each(|plugin| plugin.failures = Occurrences::default());
    }

    pub fn add(&mut self, other: &Self) {
        self.fetched += other.fetched;
        self.records += other.records;
        self.enqueued += other.enqueued;
        self.dequeued += other.dequeued;
        self.responses += other.responses;
        self.response_ms += other.response_ms;
        self.active_ms += other.active_ms;
        self.skipped_links.add(&other.skipped_links);
        self.shells.add(&other.shells);
        for (label, failures) in &other.failures {
            self.failures.entry(label.clone()).or_default().add(failures);
        }
        for (name, plugin) in &other.plugins {
            let total = self.plugins.entry(name.clone()).or_default();
            total.pages += plugin.pages;
            total.micros += plugin.micros;
            plugin.versions.iter().for_each(|(hash, pages)| total.count_version(hash, *pages));
            total.failures.add(&plugin.failures);
        }
        other.kinds.iter().for_each(|(kind, records)| self.count_kind(kind, *records));
    }
}
