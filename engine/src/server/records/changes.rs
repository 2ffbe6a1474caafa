//! `/api/changes`: the records that differ from those of the run before. Each request reads them from the store.

use std::collections::BTreeMap;

use anyhow::Result;
use scrape_core::config::ChangeFields;
use scrape_core::model::fields;
use serde_json::{Value, json};

use super::{PAGE_SIZE, reference_to_json};
use crate::monitor::history::RecordRef;
use crate::monitor::{self, Change, RunAnalysis};
use crate::selection::{Least, Search, SortKey};
use crate::server::query::{Query, within_list};
use crate::store::StoredRun;

/// How many failed checks and warnings are listed.
const MAX_NOTES: usize = 200;

/// Returns one `page` of the changes that match `q`, with the run's failed checks and warnings.
///
/// `only` is `fell`, `rose`, `changed`, `added` or `removed`. `order` is `share` or `amount`, for the largest first.
pub fn respond(stored: &StoredRun, change_fields: &ChangeFields, query: &Query) -> Result<Value> {
    let runs = stored.runs();
    let run = stored.run().number;
    let Some(analysis) = RunAnalysis::load(&*runs, run)? else {
        return Ok(json!({ "rows": [], "total": 0, "offset": 0, "counts": {}, "notes": [] }));
    };
    let search = query.search();
    let offset = query.offset(PAGE_SIZE)?;

    let mut first = Least::new(offset + PAGE_SIZE);
    let mut total = 0;
    let mut has_changes = false;
    let mut counts: BTreeMap<&str, u64> = BTreeMap::new();
    for change in monitor::significant_changes(&*runs, run, change_fields)? {
        let change = change?;
        has_changes = true;
        if !is_match(&change, &search, change_fields)? {
            continue;
        }

        let movement = change.movement(change_fields);
        let direction = movement.map(|movement| if movement.amount < 0.0 { "fell" } else { "rose" });
        let groups = [Some(change.change.name()), direction];
        for group in groups.into_iter().flatten() {
            *counts.entry(group).or_default() += 1;
        }
        if query.get("only").is_some_and(|only| !groups.contains(&Some(only))) {
            continue;
        }

        let size = match query.get("order") {
            Some("share") => movement.map(|movement| movement.share.abs()),
            Some("amount") => movement.map(|movement| movement.amount.abs()),
            _ => None,
        };
        first.offer((SortKey::greatest_first(size), total), || change_row(&change, direction, change_fields));
        total += 1;
    }

    let offset = within_list(offset, total, PAGE_SIZE);
    let rows: Vec<&Value> = first.sorted().skip(offset).map(|(_, row)| row).collect();
    let failed_checks = analysis.failed_checks.iter().map(|failure| format!("A check failed on {failure}"));
    let notes: Vec<String> = failed_checks.chain(analysis.warnings).take(MAX_NOTES).collect();
    Ok(json!({
        "is_reviewed": true,
        "baseline": analysis.baseline,
        "has_changes": has_changes,
        "counts": counts,
        "rows": rows,
        "offset": offset,
        "total": total,
        "notes": notes,
    }))
}

/// Returns whether the search finds what the list shows of a change, or the record itself.
fn is_match(change: &Change, search: &Search, change_fields: &ChangeFields) -> Result<bool> {
    if search.is_empty() || search.is_in([&*change.label(), &change.summary(change_fields), &change.site]) {
        return Ok(true);
    }
    Ok(search.is_in_record(&fields::parse(&serde_json::to_string(&change.latest())?)?))
}

fn change_row(change: &Change, direction: Option<&str>, change_fields: &ChangeFields) -> Value {
    let reference = change.latest().map(|record| RecordRef::new(&change.kind, &change.key, record));
    json!({
        "change": direction.unwrap_or(change.change.name()),
        "site": change.site,
        "label": change.label(),
        "summary": change.summary(change_fields),
        "reference": reference.map(reference_to_json),
    })
}
