//! A run's records, its changes, and one record's history. Each is read from the store when it is asked for.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

use super::http::Query;
use crate::monitor::{self, Event, RunAnalysis, RunStats};
use crate::store::StoredRun;
use scrape_core::compare::{Row, normalised};
use scrape_core::config::ChangeFields;
use scrape_core::model::Key;
use scrape_core::policy::domain::site_of;
use scrape_core::text::clip;

const ROWS_SHOWN: usize = 50;
const CHANGES_SHOWN: usize = 200;
const RUNS_CHARTED: usize = 100;

fn shortened(mut row: Row) -> Row {
    for value in row.values_mut() {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        if text.len() > 2000 {
            *value = clip(&text, 500).into();
        }
    }
    row
}

pub fn table(stored: &StoredRun, query: &Query) -> Result<Value> {
    let (runs, run) = (stored.runs(), stored.run());
    let run_stats = match RunAnalysis::stored(&*runs, run.number)?.filter(|_| run.finished.is_some()) {
        Some(analysis) => analysis.run_stats,
        None => RunStats::take(&*runs, run.number)?,
    };
    let kinds: BTreeMap<_, _> = run_stats.fields.keys().map(|kind| (&**kind, run_stats.records(kind))).collect();
    let kind =
        query.get("kind").filter(|kind| kinds.contains_key(kind)).or(kinds.keys().next().copied()).unwrap_or_default();
    let (search, first) = (query.search()?, query.number("offset")?.unwrap_or(0_usize));
    let (mut rows, mut total) = (Vec::new(), 0);
    runs.each_record(run.number, |record| {
        if record.kind == kind && search.is_match(&record.json) {
            if total >= first && rows.len() < ROWS_SHOWN {
                let row = normalised(&record.json)?;
                let url = row.get("_url").and_then(Value::as_str).unwrap_or_default().to_owned();
                let key = if let Key::Text(key) = record.key { key } else { Key::from_position(&url, record.place) };
                rows.push(json!({ "site": site_of(&url), "kind": kind, "key": key, "record": shortened(row) }));
            }
            total += 1;
        }
        Ok(())
    })?;
    Ok(json!({ "kinds": kinds, "kind": kind, "fields": run_stats.fill_rates(kind), "rows": rows, "total": total }))
}

pub fn changes(stored: &StoredRun, change_fields: &ChangeFields, query: &Query) -> Result<Value> {
    let (runs, run, search) = (stored.runs(), stored.run().number, query.search()?);
    let Some(analysis) = RunAnalysis::stored(&*runs, run)? else {
        return Ok(json!({ "rows": [], "total": 0, "notes": [] }));
    };
    let (mut rows, mut total) = (Vec::new(), 0);
    for event in monitor::events(&*runs, run)? {
        let Event::Record(change) = event? else { continue };
        let (label, summary) = (change.label(), change.summary(change_fields));
        if change.counts(change_fields) && [&label, &summary, &change.site].iter().any(|text| search.is_match(text)) {
            total += 1;
            let row = json!({ "change": change.change, "site": change.site, "kind": change.kind, "key": change.key, "label": label, "summary": summary });
            rows.extend((rows.len() < CHANGES_SHOWN).then_some(row));
        }
    }
    let failed_checks = analysis.failed_checks.iter().map(|breach| format!("A check failed on {breach}"));
    let notes: Vec<String> = failed_checks.chain(analysis.warnings).take(CHANGES_SHOWN).collect();
    Ok(json!({ "is_reviewed": true, "baseline": analysis.baseline, "rows": rows, "total": total, "notes": notes }))
}

pub fn history(stored: &StoredRun, query: &Query) -> Result<Value> {
    let (runs, wanted) = (stored.runs(), ["site", "kind", "key"].map(|name| query.get(name).unwrap_or_default()));
    let numbers = runs.numbers()?;
    let numbers = &numbers[numbers.len().saturating_sub(RUNS_CHARTED)..];
    let histories = monitor::history::of(&*runs, numbers, |kind, key, url| [site_of(url), kind, key] == wanted)?;
    let sightings =
        histories.into_values().flatten().map(|(run, record)| json!({ "run": run, "record": shortened(record) }));
    Ok(json!({ "sightings": sightings.collect::<Value>() }))
}
