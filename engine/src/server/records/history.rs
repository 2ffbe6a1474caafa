//! `/api/history`: one record in each of the runs around the one that is shown.

use anyhow::Result;
use scrape_core::policy::domain::site_of;
use serde_json::{Value, json};

use super::for_display;
use crate::monitor::history::{self, RecordRef};
use crate::server::query::Query;
use crate::store::StoredRun;

/// How many runs a history covers. They are the latest, unless the run that is shown is older than those.
const MAX_RUNS: usize = 100;

/// Returns the versions of the record that `kind`, `key`, `url` and `digest` refer to.
pub fn respond(stored: &StoredRun, query: &Query) -> Result<Value> {
    let text = |name| query.get(name).unwrap_or_default().to_owned();
    let digest = query.number("digest")?.unwrap_or_default();
    let record = RecordRef { kind: text("kind"), key: text("key"), url: text("url"), digest };
    let site = site_of(&record.url).to_owned();

    let runs = stored.runs();
    let all_runs = runs.numbers()?;
    // A record that was removed in the run that is shown was last in the run before.
    let before_shown = all_runs.partition_point(|&number| number < stored.run().number).saturating_sub(1);
    let start = all_runs.len().saturating_sub(MAX_RUNS).min(before_shown);
    let covered = &all_runs[start..all_runs.len().min(start + MAX_RUNS)];
    let history = history::load_referenced(&*runs, covered, &[record])?.pop();

    let has_shared_key = history.as_ref().is_some_and(|history| history.has_shared_key);
    let mut versions = Vec::new();
    for (run, record) in history.into_iter().flat_map(|history| history.versions) {
        versions.push(json!({ "run": run, "record": for_display(record) }));
    }
    Ok(json!({ "site": site, "has_shared_key": has_shared_key, "versions": versions }))
}
