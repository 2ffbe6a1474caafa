//! Counts each site's pages and records in a run, and how often each field had a value.
//!
//! The counts are stored with the run's analysis, so the next run is checked against them without reading this one.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use scrape_core::model::{Key, PageEntry, Record, SamplePage, Source, fields};
use scrape_core::policy::domain::site_of;
use serde::{Deserialize, Serialize};

use crate::store::Runs;

/// Further fields are not counted. A plugin that has this many is using data as field names.
const MAX_FIELDS_PER_KIND: usize = 500;

/// The counts of one run.
#[derive(Default, Serialize, Deserialize)]
pub struct RunStats {
    /// The counts of each site, by name.
    pub sites: BTreeMap<String, SiteStats>,
    /// For each kind, the index of each of its fields. Fields are numbered in the order in which they first appear.
    pub fields: BTreeMap<String, BTreeMap<String, usize>>,
    /// Whether any record came from a plugin that gives keys. It is not stored.
    #[serde(skip)]
    pub has_keys: bool,
    /// Whether any page gave several records of a kind that has no `key`. It is not stored.
    #[serde(skip)]
    pub has_unkeyed_lists: bool,
    /// The fields that have held a number. They are not stored.
    #[serde(skip)]
    pub numeric_fields: BTreeSet<String>,
}

/// The counts of one site in one run.
#[derive(Default, Serialize, Deserialize)]
pub struct SiteStats {
    /// Whether the crawl starts at this site, or a seed redirects to it.
    pub is_start: bool,
    /// The number of pages that were tried, including those that failed.
    pub pages: u64,
    /// The number of pages that failed.
    pub failed: u64,
    /// The counts of each kind of record that the site gave.
    pub kinds: BTreeMap<String, KindStats>,
}

/// The counts of one site's records of one kind.
#[derive(Default, Serialize, Deserialize)]
pub struct KindStats {
    /// The number of records.
    pub records: u64,
    /// The number of records that have a value in each field, by the field's index in [`RunStats::fields`].
    filled: Vec<u64>,
}

impl RunStats {
    /// Counts the pages and records that a run has committed.
    pub fn from_run(runs: &dyn Runs, run: u32) -> Result<Self> {
        let mut run_stats = Self::default();
        runs.each_page(run, |page| {
            run_stats.add_page(&page);
            Ok(())
        })?;
        runs.each_record(run, |record| run_stats.add_record(&record))?;
        Ok(run_stats)
    }

    /// Counts a few pages of a run. A sample does not show where the crawl started, so each site is taken as a start.
    pub(super) fn from_sample(pages: &[SamplePage]) -> Result<Self> {
        let mut run_stats = Self::default();
        for page in pages {
            let site = get_or_insert(&mut run_stats.sites, site_of(page.url), SiteStats::default);
            site.is_start = true;
            site.pages += 1;
            site.failed += u64::from(page.has_failed);
            for record in &page.records {
                run_stats.add_record(record)?;
            }
        }
        Ok(run_stats)
    }

    fn add_page(&mut self, page: &PageEntry) {
        // Sitemaps and checked links are not pages. A starting sitemap that fails counts as one, though, since its site
        // would otherwise go unnoticed.
        let is_failed_start = page.source == Source::Sitemap && page.parent.is_none() && page.error.is_some();
        let is_page = !page.source.is_sitemap() && page.source != Source::Check;
        if !is_page && !is_failed_start {
            return;
        }

        let site = get_or_insert(&mut self.sites, site_of(&page.final_url), SiteStats::default);
        if is_failed_start || page.source.is_seed() || page.source == Source::Listed {
            site.is_start = true;
        }

        // A page that robots.txt disallows was never tried, and so has not failed.
        if page.is_disallowed() {
            return;
        }
        site.pages += 1;
        if page.error.is_some() {
            site.failed += 1;
        }
    }

    /// Counts one more record.
    pub fn add_record(&mut self, record: &Record) -> Result<()> {
        let fields = fields::parse(&record.json)?;
        let field_indexes = get_or_insert(&mut self.fields, &record.kind, BTreeMap::new);
        let site = get_or_insert(&mut self.sites, site_of(&fields::record_url(&fields)), SiteStats::default);
        let kind_stats = get_or_insert(&mut site.kinds, &record.kind, KindStats::default);

        kind_stats.records += 1;
        if record.key != Key::Unset {
            self.has_keys = true;
        } else if record.position > 1 {
            self.has_unkeyed_lists = true;
        }

        for (name, cell) in &fields {
            let name: &str = name;
            let field_count = field_indexes.len();
            let is_over_limit = field_count >= MAX_FIELDS_PER_KIND && !field_indexes.contains_key(name);
            if name.starts_with('_') || is_over_limit {
                continue;
            }

            let index = *get_or_insert(field_indexes, name, || field_count);
            kind_stats.add_value(index, cell.0);

            let is_number = cell.0.starts_with(|first: char| first.is_ascii_digit() || first == '-');
            if is_number && !self.numeric_fields.contains(name) {
                self.numeric_fields.insert(name.to_owned());
            }
        }
        Ok(())
    }

    /// Returns the number of records of a kind, over all sites.
    pub fn record_count(&self, kind: &str) -> u64 {
        self.kind_stats(kind).map(|stats| stats.records).sum()
    }

    /// Returns each field of a kind, with the share of that kind's records that have a value in it, over all sites.
    /// The fields are in the order in which they first appeared.
    pub fn fill_rates(&self, kind: &str) -> Vec<(&str, f64)> {
        let Some(field_indexes) = self.fields.get(kind) else { return Vec::new() };
        let mut fields: Vec<_> = field_indexes.iter().collect();
        fields.sort_by_key(|(_, index)| **index);

        let record_count = self.record_count(kind);
        let mut rates = Vec::with_capacity(fields.len());
        for (field, _) in fields {
            let filled: u64 = self.kind_stats(kind).map(|stats| self.filled_count(kind, stats, field)).sum();
            rates.push((field.as_str(), filled as f64 / record_count as f64));
        }
        rates
    }

    /// Returns whether any record has a value in this field.
    pub fn has_value(&self, field: &str) -> bool {
        self.fields.keys().any(|kind| self.kind_stats(kind).any(|stats| self.filled_count(kind, stats, field) > 0))
    }

    /// Returns whether some records have this field, but none has a value in it.
    pub fn is_always_empty(&self, field: &str) -> bool {
        let exists = self.fields.values().any(|field_indexes| field_indexes.contains_key(field));
        exists && !self.has_value(field)
    }

    /// Returns how many of the records that `stats` counts have a value in `field`. They must be of this `kind`.
    pub fn filled_count(&self, kind: &str, stats: &KindStats, field: &str) -> u64 {
        let Some(field_indexes) = self.fields.get(kind) else { return 0 };
        let Some(&index) = field_indexes.get(field) else { return 0 };
        stats.filled.get(index).copied().unwrap_or(0)
    }

    /// Returns the counts for a kind from each site that has it.
    fn kind_stats<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a KindStats> {
        self.sites.values().filter_map(move |site| site.kinds.get(kind))
    }
}

impl KindStats {
    /// Counts one record's value of a field. Null and an empty string, array or object do not fill the field.
    fn add_value(&mut self, field_index: usize, json: &str) {
        if self.filled.len() <= field_index {
            self.filled.resize(field_index + 1, 0);
        }
        if !matches!(json, "null" | "\"\"" | "[]" | "{}") {
            self.filled[field_index] += 1;
        }
    }
}

/// Works like `entry(key).or_insert_with(new)`, but allocates the key only when it is new.
fn get_or_insert<'a, T>(map: &'a mut BTreeMap<String, T>, key: &str, new: impl FnOnce() -> T) -> &'a mut T {
    if !map.contains_key(key) {
        map.insert(key.to_owned(), new());
    }
    map.get_mut(key).expect("the key was present or has just been inserted")
}
