//! Applies the config's `[[check]]` tables to the pages on which a new version of a plugin is tried.
//!
//! Checks are written for a whole run. A failure on a sample counts only if the current version passes on the same
//! pages, and if the sample is evidence of what the run would do.

use std::sync::Arc;

use anyhow::{Result, bail};
use scrape_core::config::{Check, Config};
use scrape_core::model::{SampleCheck, SamplePage};
use scrape_core::text::counted;

use super::checks::{SiteCheck, site_checks};
use super::{CheckFailure, RunStats};

/// It takes this many records or pages to show that a share has changed, or that a site's records are gone.
const MIN_EVIDENCE: u64 = 3;

/// Returns the test that a swap must pass, or `None` if the config has no checks.
pub fn sample_check(config: &Arc<Config>) -> Option<SampleCheck> {
    if config.checks.is_empty() {
        return None;
    }
    let config = Arc::clone(config);
    Some(Box::new(move |before, after| compare(&config.checks, before, after)))
}

/// Fails if a check that passes on the pages `before` a change does not pass on the same pages `after` it.
fn compare(checks: &[Check], before: &[SamplePage], after: &[SamplePage]) -> Result<()> {
    let old_stats = RunStats::from_sample(before)?;
    let new_stats = RunStats::from_sample(after)?;
    for check in checks {
        // The pages are the same, so both lists have the same sites in the same order.
        for (old, new) in site_checks(check, &old_stats).iter().zip(&site_checks(check, &new_stats)) {
            if let Some(failure) = regression(old, new) {
                let pages = counted(after.len() as u64, "recent page");
                bail!("on {pages} it fails a [[check]] that the current version passes ({failure})");
            }
        }
    }
    Ok(())
}

fn regression(old: &SiteCheck, new: &SiteCheck) -> Option<CheckFailure> {
    lost_records(old, new)
        .or_else(|| too_many_records(old, new))
        .or_else(|| lower_fill_rate(old, new))
        .or_else(|| more_failures(old, new))
}

/// Other pages may make up for a sample that has few records, so only the loss of all of them counts.
fn lost_records(old: &SiteCheck, new: &SiteCheck) -> Option<CheckFailure> {
    if new.record_count() > 0 || old.record_count() < MIN_EVIDENCE {
        return None;
    }
    new.min_records().or_else(|| new.no_records_to_fill(old.run_stats))
}

/// A run has at least as many records as a sample of it.
fn too_many_records(old: &SiteCheck, new: &SiteCheck) -> Option<CheckFailure> {
    if old.max_records().is_some() { None } else { new.max_records() }
}

fn lower_fill_rate(old: &SiteCheck, new: &SiteCheck) -> Option<CheckFailure> {
    // A version that gives no records does not pass, so any version that gives some is an improvement.
    if old.record_count() == 0 {
        return None;
    }
    for (field, min_rate) in &new.check.fill_rates {
        if old.fill_rate(field, *min_rate).is_some() {
            continue;
        }
        let Some(failure) = new.fill_rate(field, *min_rate) else { continue };

        // One empty record fails a required field, whatever the other pages give.
        let is_required = *min_rate == 1.0;
        let empty_at_old_rate = old.empty_count(field) * new.record_count() / old.record_count();
        if is_required || new.empty_count(field) >= empty_at_old_rate + MIN_EVIDENCE {
            return Some(failure);
        }
    }
    None
}

fn more_failures(old: &SiteCheck, new: &SiteCheck) -> Option<CheckFailure> {
    if old.max_failure_rate().is_some() {
        return None;
    }
    let allows_none = new.check.max_failure_rate == Some(0.0);
    if allows_none || new.failed_count() >= old.failed_count() + MIN_EVIDENCE { new.max_failure_rate() } else { None }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use scrape_core::config::{RawConfig, ResolveOptions};
    use scrape_core::model::{Key, Record};
    use serde_json::{Value, json};

    use super::*;

    const URL: &str = "https://www.shop.example/";

    /// Returns the record of a page that is written as a letter: `p` is a product with a price, `e` is one without, and
    /// `o` is a record of another kind. `-` is a page with no record, and `!` is one that failed.
    fn record(letter: char) -> Option<Record> {
        let (kind, price) = match letter {
            'p' => ("product", json!(1)),
            'e' => ("product", json!(null)),
            'o' => ("other", json!(null)),
            _ => return None,
        };
        let json = json!({ "price": price, "_url": URL }).to_string();
        Some(Record { kind: kind.to_owned(), json, key: Key::Unset, position: 1 })
    }

    fn pages<'a>(letters: &str, records: &'a [Option<Record>]) -> Vec<SamplePage<'a>> {
        let page = |(letter, record): (char, &'a Option<Record>)| SamplePage {
            url: URL,
            has_failed: letter == '!',
            records: record.iter().collect(),
        };
        letters.chars().zip(records).map(page).collect()
    }

    fn refusal(check: &Value, before: &str, after: &str) -> Option<String> {
        let raw = RawConfig::from_json(Path::new(""), &json!({ "check": [check] }), &[]).unwrap();
        let (config, _) = raw.resolve(ResolveOptions::new(|_, _| Err("no database is used".to_owned())));
        let old_records: Vec<_> = before.chars().map(record).collect();
        let new_records: Vec<_> = after.chars().map(record).collect();

        let result = compare(&config.checks, &pages(before, &old_records), &pages(after, &new_records));
        result.err().map(|error| error.to_string())
    }

    #[test]
    fn a_change_that_would_fail_the_run_is_refused_with_the_limit() {
        for (check, before, after, reason) in [
            (json!({ "required": ["price"] }), "pppp", "pppe", "shop.example: `price` is empty in 1 of 4 records"),
            (json!({ "required": ["price"] }), "pp--", "ppo-", "it is required"),
            (json!({ "required": ["price"], "site": "shop.example" }), "p", "e", "it is required"),
            (json!({ "required": ["price"], "kind": "product" }), "ppp", "ooo", "no record to have `price`"),
            (json!({ "fill_rate": { "price": 0.8 } }), "pppppe", "ppeeee", "its fill_rate is 80%"),
            (json!({ "min_records": 500, "kind": "product" }), "ppp", "ooo", "min_records is 500"),
            (json!({ "max_records": 2 }), "pp-", "ppp", "max_records is 2"),
            (json!({ "max_failure_rate": 0.1 }), "p---", "p!!!", "3 of 4 pages failed"),
            (json!({ "max_failure_rate": 0 }), "p---", "p--!", "1 of 4 pages failed"),
        ] {
            let refusal = refusal(&check, before, after).unwrap_or_default();
            assert!(refusal.contains(reason), "{check}, {before} to {after}: {refusal}");
        }
    }

    #[test]
    fn a_change_is_accepted_on_little_evidence_or_if_the_current_version_fails_too() {
        for (check, before, after) in [
            (json!({ "required": ["price"] }), "eeee", "pppe"),
            (json!({ "required": ["price"] }), "----", "pppe"),
            (json!({ "required": ["price"], "kind": "product" }), "pp--", "ppoo"),
            (json!({ "required": ["price"], "site": "other.example" }), "pppp", "eeee"),
            (json!({ "fill_rate": { "price": 0.8 } }), "pppppe", "pppeee"),
            (json!({ "fill_rate": { "price": 0.5 } }), "pppppp", "pppeee"),
            (json!({ "min_records": 4 }), "pppp", "p---"),
            (json!({ "min_records": 4, "kind": "product" }), "ppoo", "oooo"),
            (json!({ "min_records": 0, "kind": "product" }), "pppp", "oooo"),
            (json!({ "max_records": 2 }), "ppp-", "pppp"),
            (json!({ "max_failure_rate": 0.1 }), "p---", "p-!!"),
            (json!({ "max_failure_rate": 0.1 }), "!---", "!!!!"),
        ] {
            assert_eq!(refusal(&check, before, after), None, "{check}, {before} to {after}");
        }
    }
}
