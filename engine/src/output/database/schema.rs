//! Tracks which table holds each kind of record, and creates the tables.
//!
//! The database stores this mapping itself, in the table `_columns`. Anything else in it is a user's, and is left alone.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};

use super::builtin::{PAGES, REJECTED, RUNS};
use super::declared::DeclaredTable;
use super::mapping::{BUILTIN_KIND, Mapping, Mappings};
use super::names::new_name;
use super::sql::{Database, Outcome, Value, attempt, quoted};
use super::table::Table;

const MAX_RECORD_TABLES: usize = 200;
/// The kind whose table takes the records of every new kind once there are too many tables.
pub const OVERFLOW_KIND: &str = "other";

/// A value that changes whenever a user or another crawl changes what a [`Schema`] describes.
pub struct SchemaVersion {
    tables: String,
    mapping_counts: Vec<String>,
}

impl SchemaVersion {
    /// Reads the version that the database has now.
    pub fn read(database: &mut dyn Database, schema: &Schema) -> Result<Self> {
        let tables = database.schema_version(&schema.table_names())?;
        Ok(Self { tables, mapping_counts: schema.mappings.counts(database)? })
    }

    /// Returns whether the database still has this version.
    pub fn is_current(&self, database: &mut dyn Database, schema: &Schema) -> Result<bool> {
        // The tables are compared first, since `_columns` may be one that has gone.
        Ok(self.tables == database.schema_version(&schema.table_names())?
            && self.mapping_counts == schema.mappings.counts(database)?)
    }
}

/// The tables that the engine has created in a database. Their names are unquoted.
pub struct Schema {
    /// The table of runs.
    pub runs_table: String,
    /// The table of pages.
    pub pages_table: String,
    /// The table of each kind of record.
    pub record_tables: HashMap<String, Table>,
    /// The table of rejected rows, which does not exist until there is one.
    rejected_table: Option<String>,
    mappings: Mappings,
}

impl Schema {
    /// Reads the schema, and creates the built-in and declared tables that are missing. It needs a transaction.
    pub fn load(database: &mut dyn Database, declared_tables: &[DeclaredTable]) -> Result<Self> {
        let mappings = Mappings::open(database)?;
        let mut rows = mappings.read(database)?;
        let found_runs = RUNS.find(database, &mappings, &rows)?;
        let found_pages = PAGES.find(database, &mappings, &rows)?;
        // If the engine's tables are there and none is listed, a user has dropped or emptied `_columns`.
        if rows.is_empty() && (found_runs.is_some() || found_pages.is_some()) {
            for name in database.used_names()? {
                Table::adopt(database, &mappings, &name)?;
            }
            rows = mappings.read(database)?;
        }

        let runs_table = match found_runs {
            Some(name) => name,
            None => RUNS.create(database, &mappings)?,
        };
        let pages_table = match found_pages {
            Some(name) => name,
            None => create_pages_table(database, &mappings)?,
        };
        let rejected_table = REJECTED.find(database, &mappings, &rows)?;
        let record_tables = load_record_tables(database, &mappings, &rows)?;

        let mut schema = Self { runs_table, pages_table, record_tables, rejected_table, mappings };
        for declared in declared_tables {
            // If the database refuses the table, that is reported with the first record that needs it.
            let Ok(table) = schema.ensure_table(database, declared.kind)? else { continue };
            for (field, value_type) in declared.all_fields() {
                table.declare_column(database, field, value_type)?;
            }
        }
        Ok(schema)
    }

    fn table_names(&self) -> Vec<&str> {
        let mut names = vec![self.mappings.name.as_str(), &self.runs_table, &self.pages_table];
        names.extend(self.rejected_table.as_deref());
        names.extend(self.record_tables.values().map(|table| table.name.as_str()));
        names
    }

    /// Returns the name of each table that holds the rows of runs, with the column that says which run's a row is.
    pub fn tables_by_run(&self) -> Vec<(String, &'static str)> {
        let mut tables = vec![(self.pages_table.clone(), "run")];
        tables.extend(self.rejected_table.iter().map(|name| (name.clone(), "_run")));
        tables.extend(self.record_tables.values().map(|table| (table.name.clone(), "_run")));
        tables
    }

    /// Returns the kind whose table takes these records: `kind` itself, unless the limit on tables has been reached.
    pub fn table_kind<'a>(&self, kind: &'a str) -> &'a str {
        let has_room = self.record_tables.len() < MAX_RECORD_TABLES || self.record_tables.contains_key(kind);
        if has_room { kind } else { OVERFLOW_KIND }
    }

    /// Returns the table for records of this kind, and creates it if there is none. The inner error is why the database
    /// refuses to.
    pub fn ensure_table(&mut self, database: &mut dyn Database, kind: &str) -> Result<Result<&mut Table, String>> {
        match self.record_tables.entry(self.table_kind(kind).to_owned()) {
            Entry::Occupied(entry) => Ok(Ok(entry.into_mut())),
            Entry::Vacant(entry) => {
                let created = Table::create(database, &self.mappings, entry.key())?;
                Ok(created.map(|table| entry.insert(table)))
            }
        }
    }

    /// Runs the statement that `sql` makes from the quoted name of `runs`.
    ///
    /// Nothing can be written without that table. If it refuses the statement, a copy of it takes its place.
    pub fn write_to_runs(
        &mut self,
        database: &mut dyn Database,
        sql: impl Fn(&str) -> String,
        values: &[Value],
    ) -> Result<()> {
        let old = quoted(&self.runs_table);
        let outcome = attempt(database, |database| database.query(&sql(&old), values).map(drop))?;
        let Outcome::Refused(reason) = outcome else { return Ok(()) };

        let replaced = RUNS.replace(database, &self.mappings, &self.runs_table, &reason);
        self.runs_table = replaced.with_context(|| reason.clone())?;
        let new = quoted(&self.runs_table);
        let columns = RUNS.column_names().join(", ");
        database.execute(&format!("INSERT INTO {new} ({columns}) SELECT {columns} FROM {old}"))?;
        database.query(&sql(&new), values)?;
        Ok(())
    }

    /// Returns the name of the table of rejected rows, and creates the table if there is none.
    pub fn ensure_rejected_table(&mut self, database: &mut dyn Database) -> Result<String> {
        let name = match self.rejected_table.take() {
            Some(name) => name,
            None => REJECTED.create(database, &self.mappings)?,
        };
        self.rejected_table = Some(name.clone());
        Ok(name)
    }

    /// Creates a table of rejected rows in place of `old`, which has refused one, and returns its name.
    pub fn replace_rejected_table(&mut self, database: &mut dyn Database, old: &str, reason: &str) -> Result<String> {
        let name = REJECTED.replace(database, &self.mappings, old, reason)?;
        self.rejected_table = Some(name.clone());
        Ok(name)
    }
}

/// Creates the table of pages and the view of the pages that failed, and returns the table's name.
fn create_pages_table(database: &mut dyn Database, mappings: &Mappings) -> Result<String> {
    let table = PAGES.create(database, mappings)?;
    let view = quoted(&new_name(database, "failures")?);
    database.execute(&format!("CREATE VIEW {view} AS SELECT * FROM {} WHERE error IS NOT NULL", quoted(&table)))?;
    Ok(table)
}

/// Returns the tables of records that `rows` list and that still exist, by kind.
fn load_record_tables(
    database: &mut dyn Database,
    mappings: &Mappings,
    rows: &[Mapping],
) -> Result<HashMap<String, Table>> {
    let mut rows_by_table: BTreeMap<(&str, &str), Vec<&Mapping>> = BTreeMap::new();
    for row in rows.iter().filter(|row| row.kind != BUILTIN_KIND) {
        rows_by_table.entry((&row.kind, &row.table)).or_default().push(row);
    }

    let mut tables = HashMap::new();
    for ((kind, _), rows) in rows_by_table {
        if let Some(table) = Table::load(database, mappings, &rows)? {
            tables.insert(kind.to_owned(), table);
        }
    }
    Ok(tables)
}
