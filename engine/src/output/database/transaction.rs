//! Brings a database's copy of one run up to date. Each transaction writes some rows and moves the cursor past them.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, ensure};
use scrape_core::config::{OutputSpec, Publish};
use scrape_core::model::Record;
use scrape_core::text::hex;

use super::declared::DeclaredTable;
use super::insert::{Inserter, Warnings};
use super::replaced::ReplacedRows;
use super::run_number;
use super::schema::{Schema, SchemaVersion};
use super::sql::{Database, Outcome, RolledBack, Value, attempt, quoted};
use crate::store::{Chunk, Cursor, Part, Run, Runs};

const MAX_CHUNKS_PER_TRANSACTION: usize = 8;

/// A connection to a database, with the schema that was last read from it.
pub struct Session {
    database: Box<dyn Database>,
    cached_schema: Option<CachedSchema>,
    /// The tables to create before they have rows.
    declared_tables: Vec<DeclaredTable>,
    warnings: Warnings,
}

/// A run that is to be written, and how.
#[derive(Clone, Copy)]
pub struct Delivery<'a> {
    /// The store that holds the run.
    pub runs: &'a dyn Runs,
    /// The run.
    pub run: &'a Run,
    /// The name of its crawl.
    pub crawl_name: &'a str,
    /// The output that it is written to.
    pub spec: &'a OutputSpec,
    /// Whether the rows that it replaces are kept, so that [`Session::restore_replaced_rows`] can put them back.
    pub keeps_replaced_rows: bool,
}

/// A schema, with the version at which it was current. A user or another crawl may change it between transactions.
struct CachedSchema {
    schema: Schema,
    version: SchemaVersion,
}

impl Session {
    /// Wraps a connection that has no open transaction.
    pub fn new(database: Box<dyn Database>, declared_tables: Vec<DeclaredTable>) -> Self {
        Self { database, cached_schema: None, declared_tables, warnings: Warnings::default() }
    }

    /// Writes everything that the database lacks of a run, in as many transactions as that takes.
    ///
    /// After an error the session must be dropped, which rolls its transaction back.
    pub fn catch_up(&mut self, delivery: Delivery) -> Result<()> {
        loop {
            let mut schema = self.begin()?;
            let database = &mut *self.database;
            let advanced = RunRow::find_or_insert(database, &mut schema, delivery).and_then(|saved| {
                Transaction::new(database, &mut schema, delivery, &saved, &mut self.warnings)?.advance(delivery, &saved)
            });
            let is_caught_up = match advanced {
                Err(error) if error.is::<RolledBack>() => continue,
                other => other?,
            };

            self.commit(schema)?;
            if is_caught_up {
                return Ok(());
            }
        }
    }

    /// Returns whether the database has a row for the run that has this id.
    pub fn has_run(&mut self, run_id: &str) -> Result<bool> {
        let schema = self.begin()?;
        let row = RunRow::find(&mut *self.database, &schema.runs_table, run_id)?;
        self.commit(schema)?;
        Ok(row.is_some())
    }

    /// Takes back the records of an unfinished run, and puts back the rows that they replaced, if those were kept. The
    /// run is written from its start if it is resumed.
    pub fn restore_replaced_rows(&mut self, run_id: &str) -> Result<()> {
        let mut schema = self.begin()?;
        let database = &mut *self.database;
        if let Some(row) = RunRow::find(database, &schema.runs_table, run_id)?
            && let Ok(number) = row.run.parse()
            && let Some(replaced_rows) = ReplacedRows::find(database, number)?
        {
            replaced_rows.restore(database)?;
            let sql = |table: &str| {
                format!(
                    "UPDATE {table} SET cursor = NULL, finished_at = NULL, ending = NULL, records = 0 WHERE run = $1"
                )
            };
            schema.write_to_runs(database, sql, &[number.into()])?;
        }
        self.commit(schema)
    }

    /// Drops the rows that were kept for any run of a crawl, which includes a run that was abandoned.
    pub fn discard_replaced_rows(&mut self, crawl_name: &str) -> Result<()> {
        let schema = self.begin()?;
        let database = &mut *self.database;
        let sql = format!("SELECT 1 FROM {} WHERE run = $1 AND crawl <> $2", quoted(&schema.runs_table));
        for number in ReplacedRows::runs(database)? {
            let is_other_crawls = !database.query(&sql, &[number.into(), crawl_name.into()])?.is_empty();
            if !is_other_crawls && let Some(replaced_rows) = ReplacedRows::find(database, number)? {
                replaced_rows.discard(database)?;
            }
        }
        self.commit(schema)
    }

    fn begin(&mut self) -> Result<Schema> {
        let database = &mut *self.database;
        ensure!(database.is_intact(), "it has been removed");
        database.begin()?;
        match self.cached_schema.take() {
            Some(cached) if cached.version.is_current(database, &cached.schema)? => Ok(cached.schema),
            _ => Schema::load(database, &self.declared_tables),
        }
    }

    fn commit(&mut self, schema: Schema) -> Result<()> {
        let version = SchemaVersion::read(&mut *self.database, &schema)?;
        self.cached_schema = Some(CachedSchema { schema, version });
        self.database.execute("COMMIT")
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
    /// Returns the row of `run`, and inserts it first if there is none.
    fn find_or_insert(database: &mut dyn Database, schema: &mut Schema, delivery: Delivery) -> Result<Self> {
        let Delivery { runs, run, crawl_name, spec, .. } = delivery;
        if let Some(row) = Self::find(database, &schema.runs_table, &run.id())? {
            return Ok(row);
        }

        let values = [
            run_number::choose(database, schema, runs, run, spec)?.into(),
            u64::from(run.number).into(),
            crawl_name.into(),
            run.started_at.to_string().into(),
            run.id().into(),
        ];
        let sql = |table: &str| {
            format!("INSERT INTO {table} (run, number, crawl, started_at, id, kinds) VALUES ($1, $2, $3, $4, $5, '[]')")
        };
        schema.write_to_runs(database, sql, &values)?;
        Self::find(database, &schema.runs_table, &run.id())?.with_context(|| unreadable_row(&schema.runs_table))
    }

    /// A row that has lost its `kinds` counts as having been written with none.
    fn find(database: &mut dyn Database, table: &str, run_id: &str) -> Result<Option<Self>> {
        let sql = format!(
            "SELECT CAST(run AS text), cursor, coalesce(CAST(kinds AS text), '[]'), CAST(ending AS text)
             FROM {} WHERE id = $1",
            quoted(table)
        );
        let Some(row) = database.query(&sql, &[run_id.into()])?.pop() else { return Ok(None) };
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
    spec: &'a OutputSpec,
    warnings: &'a mut Warnings,
    /// The run's number in the database, which may differ from its number in the store.
    run_number: u64,
    /// The kinds to write, or `None` for every kind.
    kinds: Option<BTreeSet<String>>,
    replaced_rows: Option<ReplacedRows>,
}

impl<'a> Transaction<'a> {
    fn new(
        database: &'a mut dyn Database,
        schema: &'a mut Schema,
        delivery: Delivery<'a>,
        saved: &RunRow,
        warnings: &'a mut Warnings,
    ) -> Result<Self> {
        let spec = delivery.spec;
        let unreadable = || unreadable_row(&schema.runs_table);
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

        let mut replaced_rows = None;
        if delivery.keeps_replaced_rows {
            replaced_rows = ReplacedRows::find(database, run_number)?;
            if replaced_rows.is_none() && saved.cursor.is_empty() {
                replaced_rows = ReplacedRows::create(database, run_number)?;
            }
        }
        Ok(Self { database, schema, spec, warnings, run_number, kinds, replaced_rows })
    }

    /// Writes the next few chunks, and updates the run's row. Returns whether the store has nothing more to write.
    fn advance(&mut self, delivery: Delivery, saved: &RunRow) -> Result<bool> {
        let Delivery { runs, run, .. } = delivery;
        let mut cursor = Cursor(decode_hex(&saved.cursor));
        let kinds_json = serde_json::to_string(&self.kinds)?;
        let has_new_kinds = kinds_json != saved.kinds;

        // The run is written again from its start if it has gained a kind, or if either side has lost its place.
        if has_new_kinds || saved.cursor.is_empty() || !runs.contains_cursor(run.number, &cursor)? {
            // A worker that was frozen may wake to find that the run is no longer kept. Its rows must stay.
            if runs.run(run.number)?.is_none() {
                return Ok(true);
            }
            self.delete_run()?;
            cursor = Cursor::default();
        }

        // Readers must see all of a published run or none of it.
        let max_chunks = if self.spec.publish == Publish::Passed { usize::MAX } else { MAX_CHUNKS_PER_TRANSACTION };
        let mut is_caught_up = false;
        for _ in 0..max_chunks {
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
            let sql = |table: &str| {
                format!(
                    "UPDATE {table}
                     SET cursor = $1, finished_at = $2, ending = $3, fetched = $4, failed = $5, records = $6, kinds = $7
                     WHERE run = $8"
                )
            };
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
            self.schema.write_to_runs(self.database, sql, &values)?;
        }
        Ok(is_caught_up)
    }

    /// Deletes the run's records and pages, but not its row in `runs`.
    fn delete_run(&mut self) -> Result<()> {
        for (table, run_column) in self.schema.tables_by_run() {
            self.delete_rows(&table, &format!("{run_column} = $1"))?;
        }
        Ok(())
    }

    /// Deletes the rows that meet `condition`, in which `$1` is the run. A user's foreign key or trigger may keep them.
    fn delete_rows(&mut self, table: &str, condition: &str) -> Result<()> {
        let sql = format!("DELETE FROM {} WHERE {condition}", quoted(table));
        let run = [Value::from(self.run_number)];
        if let Outcome::Refused(reason) = attempt(self.database, |database| database.query_slow(&sql, &run).map(drop))?
        {
            let problem = "refuses to delete a run's outdated rows, so it may hold rows twice";
            self.warnings.warn_once(self.spec, table, problem, &reason);
        }
        Ok(())
    }

    fn write_chunk(&mut self, chunk: &Chunk) -> Result<()> {
        // The failed pages have been queued again, so their rows are obsolete.
        if chunk.reopens {
            self.delete_rows(&self.schema.pages_table.clone(), "run = $1 AND error IS NOT NULL")?;
        }

        // The kinds keep their order, since the first to want a table's name gets it.
        let mut records_by_kind: Vec<Vec<&Record>> = Vec::new();
        let mut kind_indexes: HashMap<&str, usize> = HashMap::new();
        for record in &chunk.records {
            if self.kinds.as_ref().is_none_or(|kinds| kinds.contains(&record.kind)) {
                let index = *kind_indexes.entry(&record.kind).or_insert(records_by_kind.len());
                if index == records_by_kind.len() {
                    records_by_kind.push(Vec::new());
                }
                records_by_kind[index].push(record);
            }
        }

        let mut inserter = Inserter {
            database: self.database,
            schema: self.schema,
            spec: self.spec,
            warnings: self.warnings,
            run: self.run_number,
            replaced_rows: self.replaced_rows.as_mut(),
        };
        inserter.insert_pages(&chunk.pages)?;
        for records in records_by_kind {
            inserter.insert_records(&records[0].kind, &records)?;
        }
        Ok(())
    }
}
