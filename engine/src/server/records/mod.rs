//! The Records view: a run's records, their download, the run's changes, and one record's history.

pub mod changes;
pub mod download;
pub mod history;
mod matches;

use std::collections::BTreeMap;

use anyhow::Result;
use scrape_core::compare::Row;
use scrape_core::text::clip;
use serde_json::{Value, json};

use self::matches::Matches;
use super::query::Query;
use super::recently_used::RecentlyUsed;
use crate::monitor::history::RecordRef;
use crate::monitor::{RunAnalysis, RunStats};
use crate::selection::{Filter, Selection, SortField, UnknownField};
use crate::store::{Cursor, Part, StoredRun};

/// How many records or changes one page has.
const PAGE_SIZE: usize = 50;
/// A value whose text is longer than this is clipped to [`CLIPPED_VALUE_CHARS`].
const MAX_VALUE_BYTES: usize = 2000;
const CLIPPED_VALUE_CHARS: usize = 500;
/// A browser would round a whole number that is greater than this.
const MAX_EXACT_INTEGER: u128 = 1 << f64::MANTISSA_DIGITS;

/// Answers `/api/records`. It keeps what it has read, so that a repeated request reads only the run's new records.
#[derive(Default)]
pub struct RecordTables {
    counts: RecentlyUsed<CountedRun>,
    matches: RecentlyUsed<Matches>,
}

/// The counts of an unfinished run's records, up to a cursor.
struct CountedRun {
    run_id: String,
    cursor: Cursor,
    run_stats: RunStats,
}

impl RecordTables {
    /// Returns one `page` of the records of one `kind` that the query [selects](selection).
    pub fn table(&self, stored: &StoredRun, query: &Query) -> Result<Value> {
        let run = stored.run();
        if run.finished.is_some()
            && let Some(analysis) = RunAnalysis::load(&*stored.runs(), run.number)?
        {
            return self.table_with_counts(stored, query, &analysis.run_stats);
        }

        let new = || CountedRun { run_id: run.id(), cursor: Cursor::default(), run_stats: RunStats::default() };
        self.counts.with(
            |counted| counted.run_id == run.id(),
            new,
            |counted| {
                for chunk in stored.runs().chunks(run.number, counted.cursor.clone(), &[Part::Records]) {
                    let chunk = chunk?;
                    for record in &chunk.records {
                        counted.run_stats.add_record(record)?;
                    }
                    counted.cursor = chunk.next;
                }
                self.table_with_counts(stored, query, &counted.run_stats)
            },
        )
    }

    fn table_with_counts(&self, stored: &StoredRun, query: &Query, run_stats: &RunStats) -> Result<Value> {
        let counts_by_kind: BTreeMap<&str, _> =
            run_stats.fields.keys().map(|kind| (&**kind, run_stats.record_count(kind))).collect();
        let kind = match query.get("kind") {
            Some(kind) if counts_by_kind.contains_key(kind) => kind,
            _ => counts_by_kind.keys().next().copied().unwrap_or_default(),
        };
        let fields = run_stats.fill_rates(kind);
        let field_names: Vec<&str> = fields.iter().map(|(name, _)| *name).collect();

        let mut table = match selection(query).and_then(|selection| check_filters(selection, &field_names)) {
            Ok(selection) => {
                let offset = query.offset(PAGE_SIZE)?;
                let is_wanted = |matches: &Matches| matches.is_for(stored, kind, &selection);
                let new = || Matches::new(stored, kind, selection.clone());
                self.matches.with(is_wanted, new, |matches| matches.page(stored, offset))?
            }
            // The browser still needs the kinds and the fields, so that the user can put the condition right.
            Err(problem) => json!({ "problem": problem, "rows": [], "total": 0, "offset": 0 }),
        };
        table["kinds"] = json!(counts_by_kind);
        table["kind"] = kind.into();
        table["fields"] = json!(fields);
        Ok(table)
    }
}

/// Returns the selection that a query has in `q`, `where`, and `sort` with `descending`.
fn selection(query: &Query) -> Result<Selection, String> {
    let conditions = query.get("where").filter(|text| !text.trim().is_empty());
    let is_descending = query.get("descending").is_some();
    Ok(Selection {
        filters: Vec::from_iter(conditions.map(Filter::parse).transpose()?),
        search: query.search(),
        order: Vec::from_iter(query.get("sort").map(|name| SortField { name: name.to_owned(), is_descending })),
        ..Selection::default()
    })
}

/// Fails if there are records, and a condition names a field that is neither among theirs nor the engine's.
fn check_filters(selection: Selection, fields: &[&str]) -> Result<Selection, String> {
    let is_known = |name: &str| {
        let is_in_field =
            |field: &&str| name.strip_prefix(*field).is_some_and(|it| it.is_empty() || it.starts_with('.'));
        fields.is_empty() || name.starts_with('_') || fields.iter().any(is_in_field)
    };
    if let Some(name) = selection.filters.iter().flat_map(Filter::fields).find(|name| !is_known(name)) {
        let unknown = UnknownField::new(name, fields);
        return Err(format!("{unknown}; {}", unknown.advice));
    }
    Ok(selection)
}

/// Returns the parameters with which the browser can ask for a record's history.
fn reference_to_json(record: RecordRef) -> Value {
    json!({ "kind": record.kind, "key": record.key, "url": record.url, "digest": record.digest.to_string() })
}

/// Prepares a record for a browser. A very long value is cut short, and a very long whole number becomes text.
pub fn for_display(mut row: Row) -> Row {
    for (name, value) in &mut row {
        let is_inexact =
            value.as_number().and_then(|it| it.as_i128()).is_some_and(|it| it.unsigned_abs() > MAX_EXACT_INTEGER);
        let text = match value.as_str() {
            Some(text) => text.to_owned(),
            None => value.to_string(),
        };
        if is_inexact || (text.len() > MAX_VALUE_BYTES && name != "_url") {
            *value = clip(&text, CLIPPED_VALUE_CHARS).into();
        }
    }
    row
}
