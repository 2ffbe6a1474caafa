//! Inserts pages and records, so that a row which the database refuses is neither lost nor in the way of the others.
//!
//! A refused batch is split until the rows at fault are alone. Each such record is tried again in another layout. What
//! is refused even then goes to the table `_rejected`, as JSON.

use std::collections::HashSet;
use std::ops::Range;

use anyhow::{Context, Result};
use scrape_core::config::OutputSpec;
use scrape_core::model::{PageEntry, Record};
use scrape_core::text::{clip, printable};

use super::builtin::{PAGES, REJECTED};
use super::replaced::ReplacedRows;
use super::rows::{Fallback, KEY_INDEX, SITE_INDEX, page_row, record_row};
use super::schema::{OVERFLOW_KIND, Schema};
use super::sql::{Database, Outcome, Value, attempt, quoted};
use super::table::{RECORD_ID_COLUMNS, Table};

/// An upsert deletes the earlier rows of this many keys in each statement, which limits its number of parameters.
const KEYS_PER_DELETE: usize = 400;
/// How many parts a refused batch is split into. With many parts, a batch in which every row is at fault takes little
/// more than one attempt for each row.
const PARTS_PER_SPLIT: usize = 16;
/// The database's reason may quote a whole value, so a warning shows only its start.
const MAX_SHOWN_REASON_CHARS: usize = 300;
const NO_ROOM: &str = "the table has no column for one of the fields, and refuses a new one";

/// The warnings that a connection has given, so that it gives each only once.
#[derive(Default)]
pub struct Warnings {
    given: HashSet<String>,
}

impl Warnings {
    /// Warns that a table has a problem, which is worded to follow its name. `reason` is the database's own message.
    pub fn warn_once(&mut self, spec: &OutputSpec, table: &str, problem: &str, reason: &str) {
        let message = format!("in {}, the table {} {problem}", spec.target, printable(table));
        if !self.given.contains(&message) {
            tracing::warn!("{message}: {}", printable(&clip(reason, MAX_SHOWN_REASON_CHARS)));
            self.given.insert(message);
        }
    }
}

/// A row that the database has refused.
struct RefusedRow {
    /// Its index in the batch.
    index: usize,
    reason: String,
}

/// Inserts rows of one run, inside an open transaction.
pub struct Inserter<'a> {
    /// The connection.
    pub database: &'a mut dyn Database,
    /// The database's tables, to which it adds.
    pub schema: &'a mut Schema,
    /// The output that is being written.
    pub spec: &'a OutputSpec,
    /// The warnings that the user has had.
    pub warnings: &'a mut Warnings,
    /// The run's number in the database.
    pub run: u64,
    /// Where the rows that the run replaces are kept, if they are.
    pub replaced_rows: Option<&'a mut ReplacedRows>,
}

impl Inserter<'_> {
    /// Inserts entries of the page log.
    pub fn insert_pages(&mut self, pages: &[PageEntry]) -> Result<()> {
        let rows: Vec<_> = pages.iter().map(|page| page_row(self.run, page)).collect::<Result<_>>()?;
        let table = self.schema.pages_table.clone();
        let columns = PAGES.column_names();
        let refused_rows = write_all(self.database, &rows, |database, batch| database.insert(&table, &columns, batch))?;

        for refused in refused_rows {
            self.reject(&table, None, &serde_json::to_string(&pages[refused.index])?, &refused.reason)?;
        }
        Ok(())
    }

    /// Inserts records of one kind, and adds the table and the columns that they need.
    pub fn insert_records(&mut self, kind: &str, records: &[&Record]) -> Result<()> {
        let shares_table = self.schema.table_kind(kind) == OVERFLOW_KIND;
        let (table_name, refused_rows) = match self.schema.ensure_table(self.database, kind)? {
            Ok(table) => {
                let mut writer = RecordWriter {
                    copy_statement: None,
                    table,
                    spec: self.spec,
                    warnings: self.warnings,
                    run: self.run,
                    kind_in_shared_table: shares_table.then_some(kind),
                };
                let refused_rows = writer.write(self.database, records, self.replaced_rows.as_deref_mut())?;
                (table.name.clone(), refused_rows)
            }
            Err(reason) => {
                let refused_rows = (0..records.len()).map(|index| RefusedRow { index, reason: reason.clone() });
                (kind.to_owned(), refused_rows.collect())
            }
        };

        for refused in refused_rows {
            self.reject(&table_name, Some(kind), &records[refused.index].json, &refused.reason)?;
        }
        Ok(())
    }

    /// Keeps in `_rejected` a row that `table` has refused. A page has no `kind`.
    fn reject(&mut self, table: &str, kind: Option<&str>, json: &str, reason: &str) -> Result<()> {
        let mut rejected_table = self.schema.ensure_rejected_table(self.database).with_context(|| reason.to_owned())?;
        let columns = REJECTED.column_names();
        let row = [vec![self.run.into(), kind.into(), reason.into(), json.into()]];
        if !attempt(self.database, |database| database.insert(&rejected_table, &columns, &row))?.is_done() {
            // A database whose encoding is not UTF-8 still takes ASCII.
            let kind = kind.map(escape_non_ascii);
            let row =
                [vec![self.run.into(), kind.into(), escape_non_ascii(reason).into(), escape_non_ascii(json).into()]];
            let outcome = attempt(self.database, |database| database.insert(&rejected_table, &columns, &row))?;
            if let Outcome::Refused(reason) = outcome {
                rejected_table = self.schema.replace_rejected_table(self.database, &rejected_table, &reason)?;
                self.database.insert(&rejected_table, &columns, &row)?;
            }
        }

        let problem = format!("refuses some rows, which are kept in the table {rejected_table}");
        self.warnings.warn_once(self.spec, table, &problem, reason);
        Ok(())
    }
}

/// Writes records of one kind to their table.
struct RecordWriter<'a> {
    table: &'a mut Table,
    spec: &'a OutputSpec,
    warnings: &'a mut Warnings,
    run: u64,
    /// The records' kind, if the table also holds other kinds.
    kind_in_shared_table: Option<&'a str>,
    /// The start of the statement that copies rows before they are replaced, if they are kept.
    copy_statement: Option<String>,
}

impl RecordWriter<'_> {
    /// Writes every record that the table takes in some layout, and returns the others.
    fn write(
        &mut self,
        database: &mut dyn Database,
        records: &[&Record],
        replaced_rows: Option<&mut ReplacedRows>,
    ) -> Result<Vec<RefusedRow>> {
        let mut refused_records = Vec::new();
        let mut rows = Vec::with_capacity(records.len());
        let mut record_indexes = Vec::with_capacity(records.len());
        for (index, record) in records.iter().enumerate() {
            if let Some(row) = record_row(database, self.table, self.run, record, None)? {
                rows.push(row);
                record_indexes.push(index);
            } else {
                refused_records.push(RefusedRow { index, reason: NO_ROOM.to_owned() });
            }
        }
        for row in &mut rows {
            self.pad(row);
        }
        if let Some(replaced_rows) = replaced_rows {
            self.copy_statement = replaced_rows.copy_statement(database, &self.table.name)?;
        }

        for refused in write_all(database, &rows, |database, batch| self.write_rows(database, batch))? {
            let index = record_indexes[refused.index];
            if self.write_in_other_layout(database, records[index], &rows[refused.index])? {
                let problem = "refuses some values, which are kept in FIELD_text columns or in the column _extra";
                self.warnings.warn_once(self.spec, &self.table.name, problem, &refused.reason);
            } else {
                refused_records.push(RefusedRow { index, reason: refused.reason });
            }
        }
        Ok(refused_records)
    }

    /// Tries a record again, with each value that its column refuses in a text column, and with no more values than
    /// always fit in a row. Returns whether that worked.
    fn write_in_other_layout(
        &mut self,
        database: &mut dyn Database,
        record: &Record,
        refused_row: &[Value],
    ) -> Result<bool> {
        let unfit_columns = self.table.unfit_columns(database, &refused_row[RECORD_ID_COLUMNS.len()..])?;
        let fallback = Fallback { unfit_columns };
        let Some(mut row) = record_row(database, self.table, self.run, record, Some(&fallback))? else {
            return Ok(false);
        };
        self.pad(&mut row);
        if row == refused_row {
            return Ok(false);
        }
        Ok(attempt(database, |database| self.write_rows(database, &[row]))?.is_done())
    }

    /// Gives a row nulls for the columns after its last field, some of which later records have only just added.
    fn pad(&self, row: &mut Vec<Value>) {
        row.resize(RECORD_ID_COLUMNS.len() + self.table.columns.len(), Value::Null);
    }

    /// Inserts rows, after deleting those that they replace. If a row is refused, the one that it would replace stays.
    fn write_rows(&self, database: &mut dyn Database, rows: &[Vec<Value>]) -> Result<()> {
        if self.spec.upsert {
            for batch in rows.chunks(KEYS_PER_DELETE) {
                self.delete_replaced_rows(database, batch)?;
            }
        }
        let mut columns = RECORD_ID_COLUMNS.to_vec();
        columns.extend(self.table.columns.iter().map(|column| column.name.as_str()));
        database.insert(&self.table.name, &columns, rows)
    }

    /// Deletes the rows of earlier runs that have the kind, key and site of one of `new_rows`.
    ///
    /// Rows of the same run are spared, so a key that is null or repeated overwrites nothing of its own run.
    fn delete_replaced_rows(&self, database: &mut dyn Database, new_rows: &[Vec<Value>]) -> Result<()> {
        let mut parameters = vec![Value::from(self.run)];
        // The cast keeps the database from using the index on `_run`, and so from reading every earlier run.
        let mut condition = "CAST(_run AS numeric) < $1".to_owned();
        if let Some(kind) = self.kind_in_shared_table
            && let Some(column) = self.table.column_of("_kind")
        {
            parameters.push(kind.into());
            condition += &format!(" AND {} = $2", quoted(column));
        }

        let mut placeholders = Vec::with_capacity(new_rows.len());
        for row in new_rows {
            let key_parameter = parameters.len() + 1;
            let site_parameter = key_parameter + 1;
            placeholders.push(format!("(${key_parameter}, ${site_parameter})"));
            parameters.push(row[KEY_INDEX].clone());
            parameters.push(row[SITE_INDEX].clone());
        }

        condition += &format!(" AND (_key, _site) IN (SELECT * FROM (VALUES {}) AS keys)", placeholders.join(", "));
        if let Some(copy) = &self.copy_statement {
            database.query(&format!("{copy} WHERE {condition}"), &parameters)?;
        }
        database.query(&format!("DELETE FROM {} WHERE {condition}", quoted(&self.table.name)), &parameters)?;
        Ok(())
    }
}

/// Calls `write` with all the rows, and then with smaller and smaller parts of any that the database refuses. Returns
/// the rows that it refuses by themselves. The others are written in order.
fn write_all(
    database: &mut dyn Database,
    rows: &[Vec<Value>],
    write: impl Fn(&mut dyn Database, &[Vec<Value>]) -> Result<()>,
) -> Result<Vec<RefusedRow>> {
    let mut refused_rows = Vec::new();
    // This is a stack, with the next batch on top.
    let mut batches: Vec<Range<usize>> = Vec::new();
    if !rows.is_empty() {
        batches.push(0..rows.len());
    }

    while let Some(batch) = batches.pop() {
        let outcome = attempt(database, |database| write(database, &rows[batch.clone()]))?;
        let Outcome::Refused(reason) = outcome else { continue };
        if batch.len() == 1 {
            refused_rows.push(RefusedRow { index: batch.start, reason });
            continue;
        }
        let part_length = batch.len().div_ceil(PARTS_PER_SPLIT);
        for start in batch.clone().step_by(part_length).rev() {
            batches.push(start..batch.end.min(start + part_length));
        }
    }
    Ok(refused_rows)
}

/// Writes each character outside ASCII as JSON's escape for it, which leaves the meaning of JSON unchanged.
fn escape_non_ascii(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for unit in text.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => escaped.push(char::from(byte)),
            _ => escaped += &format!("\\u{unit:04x}"),
        }
    }
    escaped
}
