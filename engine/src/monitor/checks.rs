//! `[[check]]`, and the collapses that are warned of with no config. Each site is judged on its own.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::run_stats::{RunStats, Site};
use scrape_core::config::Check;
use scrape_core::policy::domain::self_and_parents;
use scrape_core::text::{counted, grouped, record_of};

#[derive(Clone, Serialize, Deserialize)]
pub struct CheckFailure {
    pub site: String,
    pub kind: Option<String>,
    /// `min_records`, `max_records`, `max_failure_rate` or `fill_rate.FIELD`
    pub check: String,
    pub detail: String,
}

impl CheckFailure {
    /// What stays the same for as long as the same thing is wrong.
    pub fn subject(&self) -> (&str, Option<&str>, &str) {
        (&self.site, self.kind.as_deref(), &self.check)
    }
}

impl std::fmt::Display for CheckFailure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.site, self.detail)
    }
}

/// Rounded down, so that what is short of a limit never looks like it.
fn percent(share: f64) -> String {
    format!("{}%", (share * 1000.0 + 1e-6).floor() / 10.0)
}

/// `before` is the census of the last run.
pub fn judge(checks: &[Check], run_stats: &RunStats, before: &RunStats) -> Vec<CheckFailure> {
    let mut failed_checks = Vec::new();
    for check in checks {
        // A subdomain that the crawl only wandered into is judged with the site that it started at.
        let is_judged = |name: &&str| match &check.site {
            Some(only) => only == name,
            None => run_stats.sites.get(*name).is_some_and(|site| site.is_start),
        };
        let mut families: BTreeMap<&str, Vec<&Site>> = check.site.iter().map(|only| (&**only, Vec::new())).collect();
        for (name, site) in &run_stats.sites {
            let head = self_and_parents(name).find(is_judged).or(check.site.is_none().then_some(name));
            head.into_iter().for_each(|head| families.entry(head).or_default().push(site));
        }
        for (name, family) in families {
            let mut found = judge_site(check, run_stats, &family, is_judged(&name));
            // With no record at all, every field is filled; but that is a scraper at its most broken.
            let has_some =
                |site: &Site| site.kinds.keys().any(|kind| check.kind.as_ref().is_none_or(|wanted| wanted == kind));
            let should_have = before.sites.get(name).is_some_and(has_some) || !run_stats.sites.values().any(has_some);
            if !check.fill_rates.is_empty()
                && check.min_records.is_none()
                && is_judged(&name)
                && should_have
                && !family.iter().any(|site| has_some(site))
            {
                found.push((
                    "min_records".to_owned(),
                    format!("there is no record to have `{}`", check.fill_rates[0].0),
                ));
            }
            failed_checks.extend(found.into_iter().map(|(label, detail)| CheckFailure {
                site: name.to_owned(),
                kind: check.kind.clone(),
                check: label,
                detail,
            }));
        }
    }
    failed_checks
}

fn judge_site(check: &Check, run_stats: &RunStats, family: &[&Site], must_yield: bool) -> Vec<(String, String)> {
    let yields = || {
        family
            .iter()
            .flat_map(|site| &site.kinds)
            .filter(|(kind, _)| check.kind.as_ref().is_none_or(|wanted| wanted == *kind))
    };
    let records: u64 = yields().map(|(_, counts)| counts.records).sum();
    let these = counted(records, &record_of(check.kind.as_deref().unwrap_or("record")));
    let mut found = Vec::new();
    if let Some(least) = check.min_records.filter(|&least| records < least && must_yield) {
        found.push(("min_records".to_owned(), format!("{these}, and min_records is {}", grouped(least))));
    }
    if let Some(most) = check.max_records.filter(|&most| records > most) {
        found.push(("max_records".to_owned(), format!("{these}, and max_records is {}", grouped(most))));
    }
    for (field, least) in &check.fill_rates {
        let filled: u64 = yields().map(|(kind, counts)| run_stats.filled(kind, counts, field)).sum();
        if (filled as f64) + 1e-6 < least * records as f64 {
            let need = if *least == 1.0 {
                "it is required".to_owned()
            } else {
                format!("its fill_rate is {}", percent(*least))
            };
            found.push((
                format!("fill_rate.{field}"),
                format!("`{field}` is empty in {} of {these}, and {need}", grouped(records - filled)),
            ));
        }
    }
    let (pages, failed) =
        family.iter().fold((0, 0), |(pages, failed), site| (pages + site.pages, failed + site.failed));
    if let Some(most) = check.max_failure_rate.filter(|most| failed as f64 > most * pages as f64 + 1e-6) {
        let detail = format!(
            "{} of {} failed, and max_failure_rate is {}",
            grouped(failed),
            counted(pages, "page"),
            percent(most)
        );
        found.push(("max_failure_rate".to_owned(), detail));
    }
    found
}

/// Counts and fill rates that have fallen by more than half since run `number`.
pub fn collapses(before: &RunStats, now: &RunStats, number: u32) -> Vec<String> {
    let mut warnings = Vec::new();
    for (site, (kind, then)) in
        before.sites.iter().flat_map(|(name, site)| site.kinds.iter().map(move |kind| (name, kind)))
    {
        let (counts, noun) = (now.sites.get(site).and_then(|site| site.kinds.get(kind)), record_of(kind));
        let Some(counts) = counts.filter(|counts| counts.records * 2 >= then.records) else {
            let [then, now] = [then.records, counts.map_or(0, |counts| counts.records)].map(grouped);
            warnings.push(format!("{site}: {noun}s fell from {then} in run {number} to {now}"));
            continue;
        };
        for field in before.fields.get(kind).into_iter().flat_map(BTreeMap::keys) {
            let [was, is] = [(before, then), (now, counts)]
                .map(|(run_stats, counts)| run_stats.filled(kind, counts, field) as f64 / counts.records as f64);
            // A field that few records ever have, such as a sale price, comes and goes.
            if was >= 0.5 && is * 2.0 < was {
                warnings.push(format!(
                    "{site}: `{field}` has a value in {} of {noun}s, down from {} in run {number}",
                    percent(is),
                    percent(was)
                ));
            }
        }
    }
    warnings
}
