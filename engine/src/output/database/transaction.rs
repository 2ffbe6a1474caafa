//! Brings a database's copy of one run up to date. Each transaction writes some rows and moves the cursor past them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use scrape_core::config::OutputSpec;
use scrape_core::model::{PageEntry, Record};
use scrape_core::text::hex;

use super::rows::{KEY_INDEX, PAGE_COLUMNS, RECORD_ID_COLUMNS, SITE_INDEX, page_row, record_row};
use super::schema::{Schema, SchemaVersion};
use super::sql::{Database, Value, quoted};
use crate::store::{Chunk, Cursor, Part, Run, Runs};

const MAX_CHUNKS_PER_TRANSACTION: usize = 8;
/// An upsert deletes the earlier rows of this many keys in each statement, which limits its number of parameters.
const KEYS_PER_DELETE: usize = 400;

/// A connection to a database, with the schema that was last read from it.
pub struct Session {
    database: Box<dyn Database>,
    cached_schema: Option<CachedSchema>,
}

/// A schema, with the version at which it was current. Another crawl may change the database between transactions.
struct CachedSchema {
    schema: Schema,
    version: SchemaVersion,
}

impl Session {
    /// Wraps a connection that has no open transaction.
    pub fn new(database: Box<dyn Database>) -> Self {
        Self { database, cached_schema: None }
    }

    /// Writes everything that the database lacks of `run`, in as many transactions as that takes.
    ///
    /// After an error the session must be dropped, which rolls its transaction back.
    pub fn catch_up(&mut self, runs: &dyn Runs, run: &Run, crawl_name: &str, spec: &OutputSpec) -> Result<()> {
        let database = &mut *self.database;
        loop {
            ensure!(database.is_intact(), "it has been removed");
            database.begin()?;
            let mut schema = match self.cached_schema.take() {
                Some(cached) if cached.version == SchemaVersion::read(database)? => cached.schema,
                _ => Schema::load(database)?,
            };

            let saved = RunRow::find_or_insert(database, &schema.quoted_runs_table, run, crawl_name)?;
            let mut transaction = Transaction::new(database, &mut schema, spec, &saved)?;
            let is_caught_up = transaction.advance(runs, run, &saved)?;

            let version = SchemaVersion::read(database)?;
            self.cached_schema = Some(CachedSchema { schema, version });
            database.execute("COMMIT")?;
            if is_caught_up {
                return Ok(());
            }
        }
    }
}

/// A run's row in the `runs` table, as text. A null is an empty string.
struct RunRow {
    /// The run's number in the database.
    run: String,
    /// The cursor up to which the run has been written, in hexadecimal.
    cursor: String,
    /// The kinds that have been written, as a JSON array. JSON's `null` stands for every kind.
    kinds: String,
    /// The name of the reason why the run finished.
    finish_reason: String,
}

impl RunRow {
    /// Returns the row of `run`, and inserts it first if there is none. `table` is the quoted name of `runs`.
    fn find_or_insert(database: &mut dyn Database, table: &str, run: &Run, crawl_name: &str) -> Result<Self> {
        if let Some(row) = Self::find(database, table, run)? {
            return Ok(row);
        }

        // The run keeps its own number unless another crawl's run already has that.
        let sql = format!(
            "INSERT INTO {table} (run, number, crawl, started_at, id, kinds)
             VALUES (
                 CASE WHEN $1 IN (SELECT run FROM {table}) THEN (SELECT max(run) + 1 FROM {table}) ELSE $1 END,
                 $1, $2, $3, $4, $5
             )"
        );
        let values = [
            u64::from(run.number).into(),
            crawl_name.into(),
            run.started_at.to_string().into(),
            run.id().into(),
            "[]".into(),
        ];
        database.query(&sql, &values)?;
        Self::find(database, table, run)?.with_context(|| unreadable_row(table))
    }

    fn find(database: &mut dyn Database, table: &str, run: &Run) -> Result<Option<Self>> {
        let sql = format!("SELECT run, cursor, kinds, ending FROM {table} WHERE id = $1");
        let Some(row) = database.query(&sql, &[run.id().into()])?.pop() else { return Ok(None) };
        let [run, cursor, kinds, finish_reason] = row.try_into().ok().with_context(|| unreadable_row(table))?;
        Ok(Some(Self { run, cursor, kinds, finish_reason }))
    }
}

fn unreadable_row(table: &str) -> String {
    format!("its row in {table} cannot be read")
}

/// Decodes pairs of hexadecimal digits, and skips any pair that is invalid.
fn decode_hex(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len() / 2);
    for start in (0..text.len()).step_by(2) {
        if let Some(digits) = text.get(start..start + 2)
            && let Ok(byte) = u8::from_str_radix(digits, 16)
        {
            bytes.push(byte);
        }
    }
    bytes
}

/// Writes part of one run inside an open transaction.
struct Transaction<'a> {
    database: &'a mut dyn Database,
    schema: &'a mut Schema,
    /// Whether a record replaces the rows that earlier runs wrote for its site and key.
    upsert: bool,
    /// The run's number in the database, which may differ from its number in the store.
    run_number: u64,
    /// The kinds to write, or `None` for every kind.
    kinds: Option<BTreeSet<String>>,
}

impl<'a> Transaction<'a> {
    fn new(database: &'a mut dyn Database, schema: &'a mut Schema, spec: &OutputSpec, saved: &RunRow) -> Result<Self> {
        let unreadable = || unreadable_row(&schema.quoted_runs_table);
        let run_number = saved.run.parse().with_context(unreadable)?;
        let mut kinds: Option<BTreeSet<String>> = serde_json::from_str(&saved.kinds).with_context(unreadable)?;

        // A run keeps the kinds that it has been written with, and gains those that this output asks for.
        if spec.kind.is_none() {
            kinds = None;
        }
        if let Some(kinds) = &mut kinds
            && let Some(kind) = &spec.kind
        {
            kinds.insert(kind.clone());
        }
        Ok(Self { database, schema, upsert: spec.upsert, run_number, kinds })
    }

    /// Writes the next few chunks, and updates the run's row. Returns whether the store has nothing more to write.
    fn advance(&mut self, runs: &dyn Runs, run: &Run, saved: &RunRow) -> Result<bool> {
        let mut cursor = Cursor(decode_hex(&saved.cursor));
        let kinds_json = serde_json::to_string(&self.kinds)?;
        let has_new_kinds = kinds_json != saved.kinds;

        // The run is written again from its start if it has gained a kind, or if the store has lost commits.
        if has_new_kinds || !runs.contains_cursor(run.number, &cursor)? {
            self.delete_run()?;
            cursor = Cursor::default();
        }

        let mut is_caught_up = false;
        for _ in 0..MAX_CHUNKS_PER_TRANSACTION {
            let Some(chunk) = runs.read(run.number, &cursor, &[Part::Records, Part::Pages])? else {
                is_caught_up = true;
                break;
            };
            self.write_chunk(&chunk)?;
            cursor = chunk.next;
        }

        // The database shows a run as finished only once it holds all of the run.
        let finished = if is_caught_up { run.finished } else { None };
        let finished_at = finished.map(|(time, _)| time.to_string());
        let finish_reason = finished.map(|(_, reason)| reason.name());
        let cursor_hex = hex(&cursor.0);

        if has_new_kinds || cursor_hex != saved.cursor || finish_reason.unwrap_or_default() != saved.finish_reason {
            let sql = format!(
                "UPDATE {}
                 SET cursor = $1, finished_at = $2, ending = $3, fetched = $4, failed = $5, records = $6, kinds = $7
                 WHERE run = $8",
                self.schema.quoted_runs_table
            );
            let values = [
                cursor_hex.into(),
                finished_at.into(),
                finish_reason.into(),
                run.stats.fetched.into(),
                run.stats.failed().into(),
                run.stats.records.into(),
                kinds_json.into(),
                self.run_number.into(),
            ];
            self.database.query(&sql, &values)?;
        }
        Ok(is_caught_up)
    }

    /// Deletes the run's records and pages, but not its row in `runs`.
    fn delete_run(&mut self) -> Result<()> {
        let run = [self.run_number.into()];
        for table in self.schema.record_tables.values() {
            self.database.query(&format!("DELETE FROM {} WHERE _run = $1", quoted(&table.name)), &run)?;
        }
        self.database.query(&format!("DELETE FROM {} WHERE run = $1", quoted(&self.schema.pages_table)), &run)?;
        Ok(())
    }

    fn write_chunk(&mut self, chunk: &Chunk) -> Result<()> {
        // The failed pages have been queued again, so their rows are obsolete.
        if chunk.reopens {
            let sql = format!("DELETE FROM {} WHERE run = $1 AND error IS NOT NULL", quoted(&self.schema.pages_table));
            self.database.query(&sql, &[self.run_number.into()])?;
        }
        if !chunk.pages.is_empty() {
            self.write_pages(&chunk.pages)?;
        }

        let mut records_by_table: BTreeMap<&str, Vec<&Record>> = BTreeMap::new();
        for record in &chunk.records {
            if self.kinds.as_ref().is_none_or(|kinds| kinds.contains(&record.kind)) {
                let table_kind = self.schema.ensure_table(self.database, &record.kind)?;
                records_by_table.entry(table_kind).or_default().push(record);
            }
        }
        for (table_kind, records) in records_by_table {
            self.write_records(table_kind, &records)?;
        }
        Ok(())
    }

    fn write_pages(&mut self, pages: &[PageEntry]) -> Result<()> {
        let rows: Vec<_> = pages.iter().map(|page| page_row(self.run_number, page)).collect::<Result<_>>()?;
        self.database.insert(&self.schema.pages_table, &PAGE_COLUMNS, &rows)
    }

    /// Inserts records into the table of `table_kind`, and adds the columns that they need.
    fn write_records(&mut self, table_kind: &str, records: &[&Record]) -> Result<()> {
        let table = self.schema.record_tables.get_mut(table_kind).context("a table has gone")?;
        let mut rows = Vec::with_capacity(records.len());
        for record in records {
            rows.push(record_row(self.database, table, self.run_number, record)?);
        }

        // A row has no values for the columns after its last field, some of which later records have only just added.
        let mut columns = RECORD_ID_COLUMNS.to_vec();
        columns.extend(table.columns.iter().map(|column| column.name.as_str()));
        for row in &mut rows {
            row.resize(columns.len(), Value::Null);
        }

        if self.upsert {
            for batch in rows.chunks(KEYS_PER_DELETE) {
                delete_replaced_rows(self.database, &table.name, self.run_number, batch)?;
            }
        }
        self.database.insert(&table.name, &columns, &rows)
    }
}

/// Deletes the rows of earlier runs that have the key and site of one of `new_rows`.
///
/// Rows of the same run are spared, so a key that is null or repeated overwrites nothing of its own run.
fn delete_replaced_rows(database: &mut dyn Database, table: &str, run: u64, new_rows: &[Vec<Value>]) -> Result<()> {
    let mut parameters = vec![Value::from(run)];
    let mut placeholders = Vec::with_capacity(new_rows.len());
    for row in new_rows {
        let key_parameter = parameters.len() + 1;
        let site_parameter = key_parameter + 1;
        placeholders.push(format!("(${key_parameter}, ${site_parameter})"));
        parameters.push(row[KEY_INDEX].clone());
        parameters.push(row[SITE_INDEX].clone());
    }

    let sql = format!(
        "DELETE FROM {}
         WHERE _run < $1 AND (_key, _site) IN (SELECT * FROM (VALUES {}) AS keys)",
        quoted(table),
        placeholders.join(", ")
    );
    database.query(&sql, &parameters)?;
    Ok(())
}
