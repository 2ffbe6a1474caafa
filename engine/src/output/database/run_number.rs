//! Chooses the number under which a database holds a run.
//!
//! Writing a run starts by deleting the rows that have its number. A user who drops `runs`, or deletes from it, leaves
//! rows whose number looks free. Such a number is therefore used again only for the run that those rows came from.

use anyhow::{Context, Result};
use scrape_core::config::{OutputSpec, Publish};
use scrape_core::model::fields;

use super::schema::Schema;
use super::sql::{Database, Value, quoted};
use crate::store::{Cursor, Part, Run, Runs};

/// Returns the number for a run that has no row in `runs`. That is its own number, unless another run has taken it.
pub fn choose(
    database: &mut dyn Database,
    schema: &Schema,
    runs: &dyn Runs,
    run: &Run,
    spec: &OutputSpec,
) -> Result<u64> {
    let listed = [(schema.runs_table.clone(), "run")];
    let tables = schema.tables_by_run();

    let mut wanted = u64::from(run.number);
    let highest_listed = highest(database, &listed)?;
    // Runs that were held back leave gaps. A later run that filled one would look older than those that it replaces.
    let must_be_highest = spec.upsert || spec.publish == Publish::Passed;
    if is_used(database, &listed, wanted)? || (must_be_highest && wanted < highest_listed) {
        wanted = highest_listed + 1;
    }
    if !is_used(database, &tables, wanted)? {
        return Ok(wanted);
    }

    if let Some(number) = find_earlier_rows(database, schema, runs, run)? {
        return Ok(number);
    }
    Ok(highest_listed.max(highest(database, &tables)?) + 1)
}

/// Returns whether one of `tables` has a row of this run. Each is given with its column for the run.
fn is_used(database: &mut dyn Database, tables: &[(String, &str)], number: u64) -> Result<bool> {
    for (table, column) in tables {
        let sql = format!("SELECT 1 FROM {} WHERE {column} = $1 LIMIT 1", quoted(table));
        if !database.query(&sql, &[number.into()])?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Returns the highest number of a run in `tables`, or 0 if they are empty.
fn highest(database: &mut dyn Database, tables: &[(String, &str)]) -> Result<u64> {
    let mut highest = 0;
    for (table, column) in tables {
        let sql = format!("SELECT coalesce(max(CAST({column} AS bigint)), 0) FROM {}", quoted(table));
        highest = highest.max(query_number(database, &sql, &[])?.unwrap_or(0));
    }
    Ok(highest)
}

/// Returns the number under which the run was written before, if its first page or its first record is still there.
fn find_earlier_rows(database: &mut dyn Database, schema: &Schema, runs: &dyn Runs, run: &Run) -> Result<Option<u64>> {
    let mut search = Search { database, runs_table: &schema.runs_table };
    let mut has_tried_page = false;
    for chunk in runs.chunks(run.number, Cursor::default(), &[Part::Records, Part::Pages]) {
        let chunk = chunk?;
        if !has_tried_page && let Some(page) = chunk.pages.first() {
            has_tried_page = true;
            let values = [page.url.as_str().into(), page.fetched_at.to_string().into()];
            if let Some(number) = search.find(&schema.pages_table, ["run", "url", "fetched_at"], &values)? {
                return Ok(Some(number));
            }
        }

        if let Some(record) = chunk.records.first() {
            let Some(table) = schema.record_tables.get(schema.table_kind(&record.kind)) else { break };
            let Some(url_column) = table.column_of("_url") else { break };
            let Some(time_column) = table.column_of("_fetched_at") else { break };
            let fields = fields::parse(&record.json)?;
            let Some((_, time)) = fields.iter().find(|(name, _)| name == "_fetched_at") else { break };
            let values = [Value::Text(fields::record_url(&fields)), Value::Text(time.text())];
            return search.find(&table.name, ["_run", url_column, time_column], &values);
        }
    }
    Ok(None)
}

/// A search among the rows whose run is not listed in `runs`.
struct Search<'a> {
    database: &'a mut dyn Database,
    runs_table: &'a str,
}

impl Search<'_> {
    /// Returns the first run that has a row with this URL and time. `columns` hold the run, the URL and the time.
    fn find(&mut self, table: &str, columns: [&str; 3], url_and_time: &[Value]) -> Result<Option<u64>> {
        let [run, url, time] = columns.map(quoted);
        let sql = format!(
            "SELECT min(CAST({run} AS bigint)) FROM {}
             WHERE {url} = $1 AND {time} = $2 AND CAST({run} AS bigint) NOT IN (SELECT CAST(run AS bigint) FROM {})",
            quoted(table),
            quoted(self.runs_table)
        );
        query_number(self.database, &sql, url_and_time)
    }
}

/// Runs a query that gives one number, or null.
fn query_number(database: &mut dyn Database, sql: &str, parameters: &[Value]) -> Result<Option<u64>> {
    let text = database.query_slow(sql, parameters)?.concat().concat();
    if text.is_empty() {
        return Ok(None);
    }
    Ok(Some(text.parse().with_context(|| format!("`{text}` is not the number of a run"))?))
}
