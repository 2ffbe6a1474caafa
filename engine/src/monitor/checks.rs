//! Evaluates the config's `[[check]]` tables, and finds the sharp drops that are warned of without any config.
//!
//! Each site is judged on its own, so a healthy site cannot hide a broken one.

use std::collections::BTreeMap;
use std::fmt;

use scrape_core::config::Check;
use scrape_core::policy::domain::self_and_parents;
use scrape_core::text::{counted, grouped, record_noun};
use serde::{Deserialize, Serialize};

use super::run_stats::{KindStats, RunStats, SiteStats};

/// Keeps floating-point error from moving a value that is exactly at a limit to the wrong side of it.
const TOLERANCE: f64 = 1e-6;
/// A field that fewer records than this had, such as a sale price, comes and goes, so its drops are not reported.
const MIN_WATCHED_FILL_RATE: f64 = 0.5;

/// One limit of a check that one site did not meet.
#[derive(Clone, Serialize, Deserialize)]
pub struct CheckFailure {
    /// The site that failed.
    pub site: String,
    /// The kind of record that the check is limited to.
    pub kind: Option<String>,
    /// The limit: `min_records`, `max_records`, `max_failure_rate` or `fill_rate.FIELD`.
    pub check: String,
    /// A description for a person, with the figures.
    pub detail: String,
}

impl CheckFailure {
    /// Returns a value that stays the same from run to run for as long as the same thing is wrong.
    pub fn id(&self) -> CheckFailureId<'_> {
        CheckFailureId { site: &self.site, kind: self.kind.as_deref(), check: &self.check }
    }
}

/// A [`CheckFailure`] without its figures.
#[derive(PartialEq, Eq, Hash)]
pub struct CheckFailureId<'a> {
    site: &'a str,
    kind: Option<&'a str>,
    check: &'a str,
}

impl fmt::Display for CheckFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.site, self.detail)
    }
}

/// Returns every failure of every check. `previous` holds the counts of the baseline, and is empty if there is none.
pub fn evaluate(checks: &[Check], run_stats: &RunStats, previous: &RunStats) -> Vec<CheckFailure> {
    let mut failures = Vec::new();
    for check in checks {
        for site_check in site_checks(check, run_stats) {
            failures.extend(site_check.min_records());
            failures.extend(site_check.max_records());
            for (field, min_rate) in &check.fill_rates {
                failures.extend(site_check.fill_rate(field, *min_rate));
            }
            failures.extend(site_check.max_failure_rate());
            failures.extend(site_check.no_records_to_fill(previous));
        }
    }
    failures
}

/// Returns whether a check is aimed at a site: the one that it names, or else any at which the crawl starts.
fn is_target(check: &Check, run_stats: &RunStats, site_name: &str) -> bool {
    match &check.site {
        Some(named) => named == site_name,
        None => run_stats.sites.get(site_name).is_some_and(|site| site.is_start),
    }
}

/// Applies a check to each site that it covers, in the order of their names.
///
/// A subdomain that the crawl only reached through links is judged together with the site at which it started.
pub(super) fn site_checks<'a>(check: &'a Check, run_stats: &'a RunStats) -> Vec<SiteCheck<'a>> {
    let mut groups: BTreeMap<&str, Vec<&SiteStats>> = BTreeMap::new();
    // A site that the check names is judged even if the run has nothing from it.
    if let Some(named) = &check.site {
        groups.insert(named, Vec::new());
    }

    for (name, site) in &run_stats.sites {
        let group_name = match self_and_parents(name).find(|domain| is_target(check, run_stats, domain)) {
            Some(target) => target,
            None if check.site.is_none() => name,
            None => continue,
        };
        groups.entry(group_name).or_default().push(site);
    }
    groups.into_iter().map(|(name, sites)| SiteCheck { check, run_stats, name, sites }).collect()
}

/// One check, applied to one site and the subdomains that are judged with it. There is a method for each limit.
pub(super) struct SiteCheck<'a> {
    /// The check's table.
    pub check: &'a Check,
    /// The counts of all sites.
    pub run_stats: &'a RunStats,
    name: &'a str,
    sites: Vec<&'a SiteStats>,
}

impl SiteCheck<'_> {
    /// Fails a site that has too few records.
    pub fn min_records(&self) -> Option<CheckFailure> {
        let min = self.check.min_records?;
        // A site that the crawl only reached through links need not have any records.
        if self.record_count() >= min || !self.is_target() {
            return None;
        }
        Some(self.failure("min_records", format!("{}, and min_records is {}", self.describe_records(), grouped(min))))
    }

    /// Fails a site that has too many records.
    pub fn max_records(&self) -> Option<CheckFailure> {
        let max = self.check.max_records?;
        if self.record_count() <= max {
            return None;
        }
        Some(self.failure("max_records", format!("{}, and max_records is {}", self.describe_records(), grouped(max))))
    }

    /// Fails a site on which less than `min_rate` of the records have a value in `field`.
    pub fn fill_rate(&self, field: &str, min_rate: f64) -> Option<CheckFailure> {
        let records = self.record_count();
        let empty = self.empty_count(field);
        if (records - empty) as f64 + TOLERANCE >= min_rate * records as f64 {
            return None;
        }
        let requirement = if min_rate == 1.0 {
            "it is required".to_owned()
        } else {
            format!("its fill_rate is {}", percent(min_rate))
        };
        let detail =
            format!("`{field}` is empty in {} of {}, and {requirement}", grouped(empty), self.describe_records());
        Some(self.failure(&format!("fill_rate.{field}"), detail))
    }

    /// Fails a site on which too many of the pages have failed.
    pub fn max_failure_rate(&self) -> Option<CheckFailure> {
        let max_rate = self.check.max_failure_rate?;
        let pages: u64 = self.sites.iter().map(|site| site.pages).sum();
        let failed = self.failed_count();
        if failed as f64 > max_rate * pages as f64 + TOLERANCE {
            let pages = counted(pages, "page");
            let detail =
                format!("{} of {pages} failed, and max_failure_rate is {}", grouped(failed), percent(max_rate));
            return Some(self.failure("max_failure_rate", detail));
        }
        None
    }

    /// Fails a check of fill rates on a site that has no records. Such a site meets every fill rate, although its
    /// scraper is as broken as it can be. A check that sets `min_records` has said for itself what it expects.
    pub fn no_records_to_fill(&self, previous: &RunStats) -> Option<CheckFailure> {
        let (first_field, _) = self.check.fill_rates.first()?;
        if self.check.min_records.is_some() || !self.is_target() || self.kinds().next().is_some() {
            return None;
        }

        // A site that had no records before is excused, as long as some other site has them.
        let has_records = |site: &SiteStats| site.kinds.keys().any(|kind| self.covers_kind(kind));
        let had_records = previous.sites.get(self.name).is_some_and(has_records);
        if !had_records && self.run_stats.sites.values().any(has_records) {
            return None;
        }
        Some(self.failure("min_records", format!("there is no record to have `{first_field}`")))
    }

    fn is_target(&self) -> bool {
        is_target(self.check, self.run_stats, self.name)
    }

    fn covers_kind(&self, kind: &str) -> bool {
        match &self.check.kind {
            Some(wanted) => wanted == kind,
            None => self.check.skipped_kind != Some(kind),
        }
    }

    /// Returns each site's counts for each kind that the check covers.
    fn kinds(&self) -> impl Iterator<Item = (&String, &KindStats)> {
        self.sites.iter().flat_map(|site| &site.kinds).filter(|(kind, _)| self.covers_kind(kind))
    }

    /// Returns the number of records that the check covers.
    pub fn record_count(&self) -> u64 {
        self.kinds().map(|(_, stats)| stats.records).sum()
    }

    /// Returns how many of those records have no value in `field`.
    pub fn empty_count(&self, field: &str) -> u64 {
        let filled: u64 = self.kinds().map(|(kind, stats)| self.run_stats.filled_count(kind, stats, field)).sum();
        // A record whose JSON repeats a field is counted as filled twice.
        self.record_count().saturating_sub(filled)
    }

    /// Returns the number of pages that have failed.
    pub fn failed_count(&self) -> u64 {
        self.sites.iter().map(|site| site.failed).sum()
    }

    /// Returns the number of records with its noun, such as "12 product records".
    fn describe_records(&self) -> String {
        counted(self.record_count(), &record_noun(self.check.kind.as_deref().unwrap_or("record")))
    }

    fn failure(&self, limit: &str, detail: String) -> CheckFailure {
        CheckFailure { site: self.name.to_owned(), kind: self.check.kind.clone(), check: limit.to_owned(), detail }
    }
}

/// Returns a warning for each record count and fill rate that has fallen by more than half since run `baseline`.
pub fn sharp_drops(previous: &RunStats, current: &RunStats, baseline: u32) -> Vec<String> {
    let mut warnings = Vec::new();
    for (site, previous_site) in &previous.sites {
        for (kind, old_stats) in &previous_site.kinds {
            let noun = record_noun(kind);
            let new_stats = current.sites.get(site).and_then(|site| site.kinds.get(kind));
            let new_stats = match new_stats {
                Some(stats) if stats.records * 2 >= old_stats.records => stats,
                _ => {
                    let old_count = grouped(old_stats.records);
                    let new_count = grouped(new_stats.map_or(0, |stats| stats.records));
                    warnings.push(format!("{site}: {noun}s fell from {old_count} in run {baseline} to {new_count}"));
                    continue;
                }
            };

            let Some(fields) = previous.fields.get(kind) else { continue };
            for field in fields.keys() {
                let old_rate = previous.filled_count(kind, old_stats, field) as f64 / old_stats.records as f64;
                let new_rate = current.filled_count(kind, new_stats, field) as f64 / new_stats.records as f64;
                if old_rate >= MIN_WATCHED_FILL_RATE && new_rate * 2.0 < old_rate {
                    warnings.push(format!(
                        "{site}: `{field}` has a value in {} of {noun}s, down from {} in run {baseline}",
                        percent(new_rate),
                        percent(old_rate)
                    ));
                }
            }
        }
    }
    warnings
}

/// Formats a share with at most one decimal. It rounds down, so that a share just short of a limit never looks equal.
fn percent(share: f64) -> String {
    format!("{}%", (share * 1000.0 + TOLERANCE).floor() / 10.0)
}
