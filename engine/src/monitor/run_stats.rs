//! How many pages and records each site gave in a run, and how often each field had a value.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::store::Runs;
use scrape_core::model::{Cause, Key, Source, fields};
use scrape_core::policy::domain::site_of;

/// Past this, a plugin is using data as names.
const MAX_FIELDS: usize = 500;

#[derive(Default, Serialize, Deserialize)]
pub struct RunStats {
    pub sites: BTreeMap<String, Site>,
    /// For each kind, the number of each of its fields.
    pub fields: BTreeMap<String, BTreeMap<String, usize>>,
    #[serde(skip)]
    pub has_keys: bool,
    /// Whether a page gave several records of a kind with no `key`.
    #[serde(skip)]
    pub has_unkeyed_lists: bool,
    /// The fields that have held a number.
    #[serde(skip)]
    pub numeric: BTreeSet<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Site {
    /// Whether the crawl starts there, or a seed leads there.
    pub is_start: bool,
    pub pages: u64,
    pub failed: u64,
    pub kinds: BTreeMap<String, KindStats>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct KindStats {
    pub records: u64,
    /// By field number, how many records have a value.
    filled: Vec<u64>,
}

fn entry<'a, T>(map: &'a mut BTreeMap<String, T>, key: &str, new: impl FnOnce() -> T) -> &'a mut T {
    if !map.contains_key(key) {
        map.insert(key.to_owned(), new());
    }
    map.get_mut(key).expect("it is there")
}

impl RunStats {
    pub fn take(runs: &dyn Runs, run: u32) -> Result<Self> {
        let mut run_stats = Self::default();
        runs.each_page(run, |page| {
            let is_dead_start = page.source == Source::Sitemap && page.parent.is_none() && page.error.is_some();
            // What robots.txt disallows was never tried, and has not failed.
            let is_disallowed = page.error == Some(Cause::Robots) && page.attempts == 0;
            if is_dead_start || !(page.source.is_sitemap() || page.source == Source::Check) {
                let site = entry(&mut run_stats.sites, site_of(&page.final_url), Site::default);
                site.is_start |= is_dead_start || matches!(page.source, Source::Seed | Source::Listed);
                site.pages += u64::from(!is_disallowed);
                site.failed += u64::from(page.error.is_some() && !is_disallowed);
            }
            Ok(())
        })?;
        runs.each_record(run, |record| {
            let (fields, numbers) =
                (fields::of(&record.json)?, entry(&mut run_stats.fields, &record.kind, BTreeMap::new));
            let site = entry(&mut run_stats.sites, site_of(&fields::url_in(&fields)), Site::default);
            let counts = entry(&mut site.kinds, &record.kind, KindStats::default);
            counts.records += 1;
            run_stats.has_keys |= record.key != Key::Unset;
            run_stats.has_unkeyed_lists |= record.key == Key::Unset && record.place > 1;
            for (name, cell) in fields.iter().filter(|(name, _)| !name.starts_with('_')) {
                let next = numbers.len();
                if next < MAX_FIELDS || numbers.contains_key(&**name) {
                    let number = *entry(numbers, name, || next);
                    counts.filled.resize(counts.filled.len().max(number + 1), 0);
                    counts.filled[number] += u64::from(!matches!(cell.0, "null" | "\"\"" | "[]" | "{}"));
                    if cell.0.starts_with(|c: char| c.is_ascii_digit() || c == '-')
                        && !run_stats.numeric.contains(&**name)
                    {
                        run_stats.numeric.insert(name.to_string());
                    }
                }
            }
            Ok(())
        })?;
        Ok(run_stats)
    }

    fn yields<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a KindStats> {
        self.sites.values().filter_map(move |site| site.kinds.get(kind))
    }

    pub fn records(&self, kind: &str) -> u64 {
        self.yields(kind).map(|counts| counts.records).sum()
    }

    /// Over all sites, in the order in which the fields first came.
    pub fn fill_rates(&self, kind: &str) -> Vec<(&str, f64)> {
        let mut fields: Vec<_> = self.fields.get(kind).into_iter().flatten().collect();
        fields.sort_by_key(|(_, number)| **number);
        let filled = |field| self.yields(kind).map(|counts| self.filled(kind, counts, field)).sum::<u64>();
        fields.into_iter().map(|(field, _)| (&**field, filled(field) as f64 / self.records(kind) as f64)).collect()
    }

    /// Whether any record has a value in it; `None` if none has the field.
    pub fn has_value(&self, field: &str) -> Option<bool> {
        let kinds = self.fields.iter().filter(|(_, fields)| fields.contains_key(field));
        kinds.map(|(kind, _)| self.yields(kind).any(|counts| self.filled(kind, counts, field) > 0)).max()
    }

    pub fn filled(&self, kind: &str, counts: &KindStats, field: &str) -> u64 {
        let number = self.fields.get(kind).and_then(|numbers| numbers.get(field));
        number.and_then(|&number| counts.filled.get(number)).copied().unwrap_or(0)
    }
}
