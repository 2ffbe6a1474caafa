//! A run's records, its changes, and one record's history. Nothing is cached: each request reads the store.

use std::collections::BTreeMap;

use anyhow::Result;
use scrape_core::compare::{Row, parse_normalised};
use scrape_core::config::ChangeFields;
use scrape_core::model::{Key, Record};
use scrape_core::policy::domain::site_of;
use scrape_core::text::clip;
use serde_json::{Value, json};

use super::query::Query;
use crate::monitor::{self, Event, RunAnalysis, RunStats};
use crate::store::StoredRun;

const RECORDS_PER_PAGE: usize = 50;
/// How many changes are listed, and how many notes.
const MAX_CHANGES_SHOWN: usize = 200;
/// How many of the latest runs a record's history covers.
const MAX_HISTORY_RUNS: usize = 100;
/// A value whose text is longer than this is clipped to [`CLIPPED_VALUE_CHARS`].
const MAX_VALUE_BYTES: usize = 2000;
const CLIPPED_VALUE_CHARS: usize = 500;

/// Returns the `/api/records` response: the records of one `kind` that match `q`, starting at `offset`.
pub fn table(stored: &StoredRun, query: &Query) -> Result<Value> {
    let run_stats = load_run_stats(stored)?;
    let counts_by_kind: BTreeMap<&str, _> =
        run_stats.fields.keys().map(|kind| (&**kind, run_stats.record_count(kind))).collect();
    let kind = match query.get("kind") {
        Some(kind) if counts_by_kind.contains_key(kind) => kind,
        _ => counts_by_kind.keys().next().copied().unwrap_or_default(),
    };
    let search = query.search()?;
    let offset: usize = query.number("offset")?.unwrap_or(0);

    let mut rows = Vec::new();
    let mut total = 0;
    stored.runs().each_record(stored.run().number, |record| {
        if record.kind == kind && search.is_match(&record.json) {
            if total >= offset && rows.len() < RECORDS_PER_PAGE {
                rows.push(table_row(record)?);
            }
            total += 1;
        }
        Ok(())
    })?;

    Ok(json!({
        "kinds": counts_by_kind,
        "kind": kind,
        "fields": run_stats.fill_rates(kind),
        "rows": rows,
        "total": total,
    }))
}

/// Returns the stored statistics of a finished run, or else computes them from the run's records.
fn load_run_stats(stored: &StoredRun) -> Result<RunStats> {
    let runs = stored.runs();
    let run = stored.run();
    match RunAnalysis::load(&*runs, run.number)? {
        Some(analysis) if run.finished.is_some() => Ok(analysis.run_stats),
        _ => RunStats::from_run(&*runs, run.number),
    }
}

/// Returns a record, with the site, kind and key by which the browser can ask for its history.
fn table_row(record: Record) -> Result<Value> {
    let row = parse_normalised(&record.json)?;
    let url = row.get("_url").and_then(Value::as_str).unwrap_or_default().to_owned();
    let key = match &record.key {
        Key::Text(key) => key.clone(),
        _ => record.substitute_key(&url),
    };
    Ok(json!({ "site": site_of(&url), "kind": record.kind, "key": key, "record": clip_long_values(row) }))
}

/// Returns the `/api/changes` response: the run's changed records that match `q`, its failed checks and its warnings.
pub fn changes(stored: &StoredRun, change_fields: &ChangeFields, query: &Query) -> Result<Value> {
    let runs = stored.runs();
    let run = stored.run().number;
    let search = query.search()?;
    let Some(analysis) = RunAnalysis::load(&*runs, run)? else {
        return Ok(json!({ "rows": [], "total": 0, "notes": [] }));
    };

    let mut rows = Vec::new();
    let mut total = 0;
    for event in monitor::events(&*runs, run)? {
        let Event::Record(change) = event? else { continue };
        if !change.is_significant(change_fields) {
            continue;
        }
        let label = change.label();
        let summary = change.summary(change_fields);
        let is_match = search.is_match(&label) || search.is_match(&summary) || search.is_match(&change.site);
        if !is_match {
            continue;
        }

        total += 1;
        if rows.len() < MAX_CHANGES_SHOWN {
            rows.push(json!({
                "change": change.change,
                "site": change.site,
                "kind": change.kind,
                "key": change.key,
                "label": label,
                "summary": summary,
            }));
        }
    }

    let failed_checks = analysis.failed_checks.iter().map(|failure| format!("A check failed on {failure}"));
    let notes: Vec<String> = failed_checks.chain(analysis.warnings).take(MAX_CHANGES_SHOWN).collect();
    Ok(json!({ "is_reviewed": true, "baseline": analysis.baseline, "rows": rows, "total": total, "notes": notes }))
}

/// Returns the `/api/history` response: each recent run's version of the record with this `site`, `kind` and `key`.
pub fn history(stored: &StoredRun, query: &Query) -> Result<Value> {
    let wanted_site = query.get("site").unwrap_or_default();
    let wanted_kind = query.get("kind").unwrap_or_default();
    let wanted_key = query.get("key").unwrap_or_default();

    let runs = stored.runs();
    let all_runs = runs.numbers()?;
    let recent_runs = &all_runs[all_runs.len().saturating_sub(MAX_HISTORY_RUNS)..];
    let histories = monitor::history::load(&*runs, recent_runs, |kind, key, url| {
        site_of(url) == wanted_site && kind == wanted_kind && key == wanted_key
    })?;

    let mut versions = Vec::new();
    for (run, record) in histories.into_values().flatten() {
        versions.push(json!({ "run": run, "record": clip_long_values(record) }));
    }
    Ok(json!({ "sightings": versions }))
}

/// Replaces each very long value with the start of its text.
fn clip_long_values(mut row: Row) -> Row {
    for value in row.values_mut() {
        let text = match value.as_str() {
            Some(text) => text.to_owned(),
            None => value.to_string(),
        };
        if text.len() > MAX_VALUE_BYTES {
            *value = clip(&text, CLIPPED_VALUE_CHARS).into();
        }
    }
    row
}
