//! A run's counts. Each commit stores the change that it makes, and the totals are the sum of those.

use std::collections::BTreeMap;
use std::time::Duration;

use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};

use super::{Cause, PageEntry, Record};

/// The label of pages that were not requested because their host was suspended. It is stored, and shown by `--json`.
const SUSPENDED_LABEL: &str = "plugin, set aside";
/// How much of a skipped link is kept as an example.
const MAX_EXAMPLE_CHARS: usize = 200;
/// How many versions of one plugin are counted.
const MAX_VERSIONS: usize = 20;

/// The counts of a whole run, or the change that one commit makes to them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stats {
    /// The number of pages with no error. Sitemaps are not pages.
    pub fetched: u64,
    /// The number of records extracted.
    pub records: u64,
    /// The number of requests added to the queue.
    pub enqueued: u64,
    /// The number of requests that have left the queue.
    pub dequeued: u64,
    /// The number of page log entries that got a response, of any status.
    pub responses: u64,
    /// The total time that those responses took, in milliseconds.
    pub response_ms: u64,
    /// The time spent crawling, over every resume, in milliseconds.
    pub active_ms: u64,
    /// The failed pages by cause, with the status for `http`: `timeout`, `http 404`.
    pub failures: BTreeMap<String, Occurrences>,
    /// The links that were not queued.
    #[serde(rename = "left_out")]
    pub skipped_links: SkippedLinks,
    /// The pages that gave nothing and are mostly script, and so may need rendering.
    #[serde(rename = "shells")]
    pub script_only_pages: Occurrences,
    /// The counts of each plugin, by name.
    pub plugins: BTreeMap<String, PluginStats>,
    /// The number of records by kind, for the first [`Self::MAX_KINDS`] kinds.
    pub kinds: BTreeMap<String, u64>,
    /// The number of pages that were taken from an earlier run. They do not count as fetched.
    #[serde(default)]
    pub reused: u64,
    /// The number of pages that were rendered in a browser.
    #[serde(default)]
    pub rendered: u64,
    /// The number of files that were not downloaded again, because their server said that they had not changed.
    #[serde(default)]
    pub unchanged_files: u64,
}

/// How often something happened, and its first example.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode, Serialize, Deserialize)]
pub struct Occurrences {
    /// How often it happened.
    pub count: u64,
    /// A description of the first time.
    pub example: String,
}

/// The counts of one plugin.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode, Serialize, Deserialize)]
pub struct PluginStats {
    /// The number of pages that the plugin was run on.
    pub pages: u64,
    /// The pages that the plugin failed on.
    pub failures: Occurrences,
    /// The plugin's total running time, in microseconds.
    pub micros: u64,
    /// The hashes of the latest few versions, each with the number of pages that it was run on. The version that was
    /// used last comes last.
    pub versions: Vec<(String, u64)>,
}

/// The counts of one site.
#[derive(Clone, Copy, Debug, Default, PartialEq, Encode, Decode)]
pub struct SiteStats {
    /// The number of pages with no error.
    pub fetched: u64,
    /// The number of pages that failed.
    pub failed: u64,
    /// The number of records extracted.
    pub records: u64,
    /// The number of pages counted against `max_pages`.
    pub started: u64,
}

/// A reason not to queue a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SkipReason {
    /// The link's host is outside the crawl's scope.
    OffSite,
    /// The link matches no `include` pattern.
    Include,
    /// The link matches an `exclude` pattern.
    Exclude,
    /// The link is deeper than `max_depth`.
    Depth,
    /// The link's page is marked `nofollow`.
    Nofollow,
    /// The URL or its host name is too long.
    TooLong,
    /// One segment occurs too often in the path.
    RepeatingPath,
    /// The URLs keep getting longer, or one pair occurs too often in the query.
    GrowingUrl,
    /// The same page keeps coming back with a new session id.
    SessionId,
    /// The link leads too far into a calendar's past or future.
    Calendar,
    /// The link continues a numbered series whose pages have stopped changing.
    EndlessPaging,
    /// The link ends a chain that is too long to be real.
    EndlessChain,
    /// The link is for logging in or out.
    Login,
    /// A plugin's `filterLink` has dropped the link.
    Plugin,
}

impl SkipReason {
    /// Returns the name that the reason has in JSON, such as `off_site`.
    pub fn name(self) -> String {
        let json = serde_json::to_value(self).unwrap_or_default();
        json.as_str().unwrap_or_default().to_owned()
    }
}

/// Links that were not queued, counted once for each page that has them.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode, Serialize, Deserialize)]
pub struct SkippedLinks(pub BTreeMap<SkipReason, Occurrences>);

impl Occurrences {
    /// Counts one occurrence. `example` is called only for the first.
    pub fn record(&mut self, example: impl FnOnce() -> String) {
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
    /// Counts a link that was skipped by `rule`.
    pub fn record(&mut self, rule: SkipReason, url: &str) {
        let example = || url.chars().take(MAX_EXAMPLE_CHARS).collect();
        self.0.entry(rule).or_default().record(example);
    }

    /// Adds the counts of `other` to these.
    pub fn add(&mut self, other: &Self) {
        for (rule, occurrences) in &other.0 {
            self.0.entry(*rule).or_default().add(occurrences);
        }
    }
}

impl PluginStats {
    /// Adds pages to a version's count, and forgets the oldest versions if there are too many.
    fn count_version(&mut self, hash: &str, pages: u64) {
        match self.versions.iter().position(|(known, _)| known == hash) {
            Some(index) => {
                self.versions[index].1 += pages;
                self.versions[index..].rotate_left(1);
            }
            None => self.versions.push((hash.to_owned(), pages)),
        }
        let excess = self.versions.len().saturating_sub(MAX_VERSIONS);
        self.versions.drain(..excess);
    }

    fn add(&mut self, other: &Self) {
        self.pages += other.pages;
        self.micros += other.micros;
        self.failures.add(&other.failures);
        for (hash, pages) in &other.versions {
            self.count_version(hash, *pages);
        }
    }
}

impl SiteStats {
    /// Adds the counts of `other` to these.
    pub fn add(&mut self, other: &Self) {
        self.fetched += other.fetched;
        self.failed += other.failed;
        self.records += other.records;
        self.started += other.started;
    }
}

impl Stats {
    /// How many kinds of record are counted separately.
    pub const MAX_KINDS: usize = 100;

    /// Returns the number of pages that failed, for any cause.
    pub fn failed(&self) -> u64 {
        self.failures.values().map(|failures| failures.count).sum()
    }

    /// Returns the number of requests in the queue.
    pub fn queued(&self) -> u64 {
        self.enqueued.saturating_sub(self.dequeued)
    }

    /// Returns the number of pages that arrived or were reused, including those on which a plugin then failed.
    pub fn pages_arrived(&self) -> u64 {
        let plugin_failures = self.failures.get(<&str>::from(Cause::Plugin));
        self.fetched + self.reused + plugin_failures.map_or(0, |failures| failures.count)
    }

    /// Returns whether any page [arrived](Self::pages_arrived).
    pub fn fetched_any(&self) -> bool {
        self.pages_arrived() > 0
    }

    /// Counts a finished page, both here and in its site's counts.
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
            (Some(Cause::Plugin), None) => SUSPENDED_LABEL.to_owned(),
            (Some(cause), _) => cause.to_string(),
        };

        site.failed += 1;
        let example = || format!("{}: {}", page.url, page.detail.as_deref().unwrap_or_default());
        self.failures.entry(label).or_default().record(example);
    }

    /// Counts one run of a plugin on a page, with its records and any failure.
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
        if let Some(example) = failure {
            plugin.failures.record(|| example);
        }

        self.records += records.len() as u64;
        for same_kind in records.chunk_by(|a, b| a.kind == b.kind) {
            self.count_kind(&same_kind[0].kind, same_kind.len() as u64);
        }
    }

    /// Counts a page that was taken from an earlier run, with the number of its records of each kind.
    pub fn count_reused_page(&mut self, kinds: &[(String, u64)], site: &mut SiteStats) {
        self.reused += 1;
        for (kind, records) in kinds {
            self.count_kind(kind, *records);
            self.records += records;
            site.records += records;
        }
    }

    fn count_kind(&mut self, kind: &str, records: u64) {
        if let Some(count) = self.kinds.get_mut(kind) {
            *count += records;
        } else if self.kinds.len() < Self::MAX_KINDS {
            self.kinds.insert(kind.to_owned(), records);
        }
    }

    /// Clears the failure counts, for when the failed pages have been queued again.
    pub fn forget_failures(&mut self) {
        self.failures.clear();
        for plugin in self.plugins.values_mut() {
            plugin.failures = Occurrences::default();
        }
    }

    /// Adds the counts of `other` to these.
    pub fn add(&mut self, other: &Self) {
        self.fetched += other.fetched;
        self.records += other.records;
        self.enqueued += other.enqueued;
        self.dequeued += other.dequeued;
        self.responses += other.responses;
        self.response_ms += other.response_ms;
        self.active_ms += other.active_ms;
        self.reused += other.reused;
        self.rendered += other.rendered;
        self.unchanged_files += other.unchanged_files;
        self.skipped_links.add(&other.skipped_links);
        self.script_only_pages.add(&other.script_only_pages);

        for (label, failures) in &other.failures {
            self.failures.entry(label.clone()).or_default().add(failures);
        }
        for (name, plugin) in &other.plugins {
            self.plugins.entry(name.clone()).or_default().add(plugin);
        }
        for (kind, records) in &other.kinds {
            self.count_kind(kind, *records);
        }
    }
}
