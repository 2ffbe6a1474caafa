//! How often each field of a `builtin:select` plugin has had a value in earlier runs. That shows which fields have gone
//! empty, and which run still has their values.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use scrape_core::config::PluginSpec;
use serde_json::Value;

use super::{RunAnalysis, RunStats};
use crate::store::Runs;

/// No more earlier runs than this are looked at.
const MAX_RUNS: usize = 100;
/// A field that never had this many values cannot be said to have gone empty.
const MIN_FILLED: u64 = 3;
/// A run that is under way is judged by its fill rates once a site has this many records.
const MIN_EARLY_RECORDS: u64 = 8;
/// It is judged to have no records once its pages would usually have given this many. The first pages of a crawl are
/// often lists that give none.
const MIN_EARLY_EXPECTED_RECORDS: f64 = 50.0;

/// Shares of the values that a field has had.
const MOST: f64 = 0.5;
const NEARLY_ALL: f64 = 0.9;

/// The counts of one field on one site in one run.
#[derive(Clone, Copy)]
struct Fill {
    run: u32,
    /// The pages that were fetched.
    pages: u64,
    records: u64,
    /// The records that have a value in the field.
    filled: u64,
}

impl Fill {
    fn per_page(self) -> f64 {
        self.filled as f64 / self.pages as f64
    }
}

/// The history of one plugin's fields.
pub struct FillHistory {
    kind: String,
    /// The names of the fields, in the config's order.
    fields: Vec<String>,
    /// Whether the plugin has `next`. If that breaks, there are fewer pages, and each is as full as ever.
    follows_next: bool,
    /// For each site and field, the counts of each run, the newest first.
    sites: BTreeMap<String, BTreeMap<String, Vec<Fill>>>,
}

impl FillHistory {
    /// Reads the counts of the finished runs whose numbers are at most `max_number`.
    pub fn load(runs: &dyn Runs, spec: &PluginSpec, max_number: u32) -> Result<Self> {
        let config: Value = serde_json::from_str(&spec.config)?;
        let tables = [&config["fields"], &config["detail"]["fields"]];
        let mut history = Self {
            kind: config["kind"].as_str().unwrap_or("record").to_owned(),
            fields: tables.into_iter().filter_map(Value::as_object).flat_map(|table| table.keys().cloned()).collect(),
            follows_next: config.get("next").is_some(),
            sites: BTreeMap::new(),
        };
        for run in runs.finished(max_number)?.take(MAX_RUNS) {
            let number = run?.number;
            let Some(RunAnalysis { run_stats, .. }) = RunAnalysis::load(runs, number)? else { continue };
            for site in run_stats.sites.keys() {
                for field in &history.fields {
                    if let Some(fill) = history.fill_in(&run_stats, number, site, field).filter(|it| it.filled > 0) {
                        history.sites.entry(site.clone()).or_default().entry(field.clone()).or_default().push(fill);
                    }
                }
            }
        }
        Ok(history)
    }

    /// Returns the counts of a field, unless the site was down or not crawled.
    fn fill_in(&self, stats: &RunStats, run: u32, site: &str, field: &str) -> Option<Fill> {
        let site_stats = stats.sites.get(site).filter(|it| 2 * it.failed < it.pages)?;
        let kind_stats = site_stats.kinds.get(&self.kind);
        Some(Fill {
            run,
            pages: site_stats.pages - site_stats.failed,
            records: kind_stats.map_or(0, |it| it.records),
            filled: kind_stats.map_or(0, |it| stats.filled_count(&self.kind, it, field)),
        })
    }

    /// Returns the sites that have given the plugin records.
    pub fn sites(&self) -> impl Iterator<Item = &str> {
        self.sites.keys().map(String::as_str)
    }

    /// Returns the newest run in which a field had more than this share of the values that it had at its best.
    fn last_above(&self, share: f64, fills: &[Fill]) -> Option<Fill> {
        let measure = |fill: &Fill| if self.follows_next { fill.filled as f64 } else { fill.per_page() };
        let best = fills.iter().map(measure).fold(0.0, f64::max);
        fills.iter().find(|fill| measure(fill) > share * best).copied()
    }

    /// Returns the runs that last had most of the values of a site's fields, and those that last had nearly all, each
    /// with those fields. The two differ if a redesign has reached the site's pages by degrees.
    pub fn last_good_runs(&self, site: &str) -> BTreeMap<u32, Vec<String>> {
        let mut runs: BTreeMap<u32, Vec<String>> = BTreeMap::new();
        for (field, fills) in self.sites.get(site).into_iter().flatten() {
            let good_fills = [MOST, NEARLY_ALL].into_iter().filter_map(|share| self.last_above(share, fills));
            for run in good_fills.map(|fill| fill.run).collect::<BTreeSet<u32>>() {
                runs.entry(run).or_default().push(field.clone());
            }
        }
        runs
    }

    /// Returns the runs in which a site gave records, the newest first.
    pub fn runs_of(&self, site: &str) -> Vec<u32> {
        let fills = self.sites.get(site).into_iter().flat_map(BTreeMap::values).flatten();
        fills.map(|fill| fill.run).collect::<BTreeSet<u32>>().into_iter().rev().collect()
    }

    /// Returns the sites on which a later run, whose counts are `stats`, has a field in markedly fewer of its records.
    pub fn thinned(&self, stats: &RunStats) -> impl Iterator<Item = &str> {
        let has_thinned = |site: &str, field: &str, before: &Fill| {
            self.fill_in(stats, 0, site, field).is_some_and(|now| {
                let expected = (now.records * before.filled) as f64 / before.records as f64;
                (now.filled as f64) < NEARLY_ALL * expected && (now.filled + MIN_FILLED) as f64 <= expected
            })
        };
        let is_affected = move |site: &&str| {
            self.sites[*site].iter().any(|(field, fills)| fills.first().is_some_and(|it| has_thinned(site, field, it)))
        };
        self.sites().filter(is_affected)
    }

    /// Returns each site on which fields have gone empty in a later run, with those fields. `stats` are that run's
    /// counts so far.
    pub fn emptied(&self, stats: &RunStats, is_finished: bool) -> BTreeMap<&str, Vec<&str>> {
        let mut emptied: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for (site, fills_by_field) in &self.sites {
            for field in &self.fields {
                if let Some(good) = fills_by_field.get(field).and_then(|fills| self.last_above(MOST, fills))
                    && let Some(now) = self.fill_in(stats, 0, site, field)
                    && self.has_emptied(good, now, is_finished)
                {
                    emptied.entry(site).or_default().push(field);
                }
            }
        }
        emptied
    }

    fn has_emptied(&self, good: Fill, now: Fill, is_finished: bool) -> bool {
        if good.filled < MIN_FILLED {
            false
        } else if is_finished {
            2.0 * now.per_page() < good.per_page() || (self.follows_next && 2 * now.filled <= good.filled)
        } else if now.records == 0 {
            good.per_page() * now.pages as f64 >= MIN_EARLY_EXPECTED_RECORDS
        } else {
            // A field that is often empty may be so in all the first records.
            let was_usual = 2 * good.filled > good.records;
            was_usual && now.records >= MIN_EARLY_RECORDS && 4 * now.filled * good.records < good.filled * now.records
        }
    }
}
