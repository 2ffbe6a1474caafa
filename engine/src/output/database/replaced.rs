//! Keeps a copy of each row that an unfinished run replaces, so that the rows can be put back if the run fails.
//!
//! The table `_replaced_N` lists the copies of run N, of which there is one table for each table of records. It is
//! created before the run's first row is written, or not at all, so the copies are never incomplete.

use std::collections::BTreeMap;

use anyhow::Result;

use super::names::new_name;
use super::sql::{Database, Outcome, attempt, find_writable, quoted};

const NAME_PREFIX: &str = "_replaced_";
const LIST_COLUMNS: [&str; 2] = ["table_name", "copy_name"];

/// The rows that one run has replaced.
pub struct ReplacedRows {
    /// The run's number in the database.
    run: u64,
    /// The name of the table of copies for each table of records.
    copy_names: BTreeMap<String, String>,
}

impl ReplacedRows {
    /// Starts to keep the rows that a run replaces. It returns `None` if the database refuses.
    pub fn create(database: &mut dyn Database, run: u64) -> Result<Option<Self>> {
        let sql = format!("CREATE TABLE {} (table_name text, copy_name text)", list_name(run));
        if let Outcome::Refused(reason) = attempt(database, |database| database.execute(&sql))? {
            tracing::warn!("the rows that this run replaces cannot be restored if it fails: {reason}");
            return Ok(None);
        }
        Ok(Some(Self { run, copy_names: BTreeMap::new() }))
    }

    /// Returns the rows that a run has replaced, if they are being kept.
    pub fn find(database: &mut dyn Database, run: u64) -> Result<Option<Self>> {
        let columns = database.columns(&list_name(run))?;
        if !columns.iter().map(|column| column.name.as_str()).eq(LIST_COLUMNS) {
            return Ok(None);
        }

        let mut copy_names = BTreeMap::new();
        for row in database.query(&format!("SELECT table_name, copy_name FROM {}", list_name(run)), &[])? {
            if let Ok([table, copy]) = <[String; 2]>::try_from(row) {
                copy_names.insert(table, copy);
            }
        }
        Ok(Some(Self { run, copy_names }))
    }

    /// Returns the numbers of the runs whose replaced rows may be kept.
    pub fn runs(database: &mut dyn Database) -> Result<Vec<u64>> {
        let names = database.used_names()?;
        Ok(names.iter().filter_map(|name| name.strip_prefix(NAME_PREFIX)?.parse().ok()).collect())
    }

    /// Returns a statement that copies rows of `table`, to which the caller adds a `WHERE` clause. It returns `None` if
    /// a user has dropped the table of copies.
    pub fn copy_statement(&mut self, database: &mut dyn Database, table: &str) -> Result<Option<String>> {
        if !self.copy_names.contains_key(table) {
            let copy = self.create_copy_table(database, table)?;
            self.copy_names.insert(table.to_owned(), copy);
        }
        insert_statement(database, table, &self.copy_names[table])
    }

    fn create_copy_table(&self, database: &mut dyn Database, table: &str) -> Result<String> {
        let list = list_name(self.run);
        let copy = new_name(database, &format!("{list}_{table}"))?;
        let mut definitions = Vec::new();
        for column in database.columns(table)? {
            if column.is_writable {
                definitions.push(format!("{} {}", quoted(&column.name), column.sql_type));
            }
        }
        database.execute(&format!("CREATE TABLE {} ({})", quoted(&copy), definitions.join(", ")))?;
        database.insert(&list, &LIST_COLUMNS, &[vec![table.into(), copy.as_str().into()]])?;
        Ok(copy)
    }

    /// Deletes the run's records, and puts back the rows that they replaced.
    pub fn restore(self, database: &mut dyn Database) -> Result<()> {
        let run = [self.run.into()];
        for (table, copy) in &self.copy_names {
            let Some(insert) = insert_statement(database, copy, table)? else { continue };
            let table = quoted(table);
            let copy = quoted(copy);
            database.query_slow(&format!("DELETE FROM {table} WHERE _run = $1"), &run)?;

            // Another crawl may have written a newer row in the meantime.
            let sql = format!(
                "{insert} WHERE NOT EXISTS (
                     SELECT 1 FROM {table} WHERE (_key, _site) = ({copy}._key, {copy}._site) AND _run > $1
                 )"
            );
            database.query_slow(&sql, &run)?;
        }
        self.discard(database)
    }

    /// Drops the copies.
    pub fn discard(self, database: &mut dyn Database) -> Result<()> {
        for copy in self.copy_names.values() {
            database.execute(&format!("DROP TABLE IF EXISTS {}", quoted(copy)))?;
        }
        database.execute(&format!("DROP TABLE {}", list_name(self.run)))
    }
}

fn list_name(run: u64) -> String {
    format!("{NAME_PREFIX}{run}")
}

/// Returns a statement that inserts the columns which two tables share, or `None` if either table has gone.
fn insert_statement(database: &mut dyn Database, from: &str, to: &str) -> Result<Option<String>> {
    let target_columns = database.columns(to)?;
    let mut names = Vec::new();
    let mut values = Vec::new();
    for source in database.columns(from)? {
        let Some(target) = find_writable(&target_columns, &source.name) else { continue };
        let name = quoted(&source.name);
        // A column that held only nulls when it was copied may have been given a type since.
        let needs_cast = target.sql_type != source.sql_type && !target.sql_type.is_empty();
        values.push(if needs_cast { format!("CAST({name} AS {})", target.sql_type) } else { name.clone() });
        names.push(name);
    }

    if names.is_empty() {
        return Ok(None);
    }
    Ok(Some(format!(
        "INSERT INTO {} ({}) SELECT {} FROM {}",
        quoted(to),
        names.join(", "),
        values.join(", "),
        quoted(from)
    )))
}
