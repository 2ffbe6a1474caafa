//! Tracks which table holds each kind of record, and creates the tables.
//!
//! The database stores this mapping itself, in the table `_columns`. A name that cannot be used as it is gets a
//! substitute. SQLite keeps the text of each `CREATE` statement, so those statements are sent without line breaks.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use scrape_core::model::fields::Type;

use super::sql::{Database, quoted};
use super::table::{ColumnMapping, Table, parse_type, unused_name};

const MAX_RECORD_TABLES: usize = 200;
/// The kind whose table takes the records of every new kind once there are too many tables.
const OVERFLOW_KIND: &str = "other";
/// The kind under which `_columns` lists the `runs` and `pages` tables. No record can have it.
const BUILTIN_KIND: &str = "";

/// A value that changes whenever a column is added or receives its type.
#[derive(PartialEq)]
pub struct SchemaVersion(Vec<Vec<String>>);

impl SchemaVersion {
    /// Counts the rows of `_columns`, and those of them that have a type.
    pub fn read(database: &mut dyn Database) -> Result<Self> {
        let counts = database.query("SELECT count(*), count(nullif(type, 'null')) FROM _columns", &[])?;
        Ok(Self(counts))
    }
}

/// The tables that the engine has created in a database.
pub struct Schema {
    /// The quoted name of the table of runs.
    pub quoted_runs_table: String,
    /// The unquoted name of the table of pages.
    pub pages_table: String,
    /// The table of each kind of record.
    pub record_tables: HashMap<String, Table>,
    /// Every name in the database. They are in lower case, since SQLite ignores the case of names.
    used_names: HashSet<String>,
}

impl Schema {
    /// Reads the schema, and creates the built-in tables that are missing. It must be called in a transaction.
    pub fn load(database: &mut dyn Database) -> Result<Self> {
        database.execute(
            "CREATE TABLE IF NOT EXISTS _columns (kind text, field text, table_name text, column_name text, type text)",
        )?;
        let mut schema = Self {
            quoted_runs_table: String::new(),
            pages_table: String::new(),
            record_tables: HashMap::new(),
            used_names: database.used_names()?.iter().map(|name| name.to_lowercase()).collect(),
        };

        // A field's text column can hold any value, so it must be the last of the field's columns to be tried.
        let sql = "SELECT kind, field, table_name, column_name, type FROM _columns ORDER BY type = 'text'";
        for row in database.query(sql, &[])? {
            let [kind_json, field_json, table, column, type_label] = row.as_slice() else { continue };
            let kind: String = serde_json::from_str(kind_json)?;
            let field: String = serde_json::from_str(field_json)?;

            if schema.used_names.contains(&table.to_lowercase()) {
                schema.add_mapping(&ColumnMapping { kind: &kind, field: &field, table, column, type_label });
            } else {
                // A user has dropped the table.
                database.query("DELETE FROM _columns WHERE table_name = $1", &[table.as_str().into()])?;
            }
        }

        if schema.quoted_runs_table.is_empty() {
            schema.create_runs_table(database)?;
        }
        if schema.pages_table.is_empty() {
            schema.create_pages_table(database)?;
        }
        Ok(schema)
    }

    /// Adds a row that was read from `_columns`.
    fn add_mapping(&mut self, mapping: &ColumnMapping) {
        match (mapping.kind, mapping.field) {
            (BUILTIN_KIND, "runs") => self.quoted_runs_table = quoted(mapping.table),
            (BUILTIN_KIND, "pages") => self.pages_table = mapping.table.to_owned(),
            (kind, field) => {
                let new_table = || Table::new(kind, mapping.table.to_owned());
                let table = self.record_tables.entry(kind.to_owned()).or_insert_with(new_table);
                table.push_column(field, mapping.column.to_owned(), parse_type(mapping.type_label));
            }
        }
    }

    /// Returns an unused name that is as close to `wanted` as possible, and marks it as used.
    fn reserve_name(&mut self, wanted: &str) -> String {
        let name = unused_name(wanted, |name| self.used_names.contains(name));
        self.used_names.insert(name.to_lowercase());
        name
    }

    fn create_runs_table(&mut self, database: &mut dyn Database) -> Result<()> {
        let name = self.reserve_name("runs");
        let table = quoted(&name);
        let timestamp = database.type_name(Type::Timestamp);
        database.execute(&format!(
            "CREATE TABLE {table} (\
                run bigint PRIMARY KEY, \
                crawl text, \
                number bigint, \
                started_at {timestamp}, \
                finished_at {timestamp}, \
                ending text, \
                fetched bigint, \
                failed bigint, \
                records bigint, \
                id text UNIQUE, \
                kinds text, \
                cursor text\
            )"
        ))?;

        self.quoted_runs_table = table;
        register_builtin_table(database, "runs", &name)
    }

    /// Creates the table of pages, with its index and the view of the pages that failed.
    fn create_pages_table(&mut self, database: &mut dyn Database) -> Result<()> {
        self.pages_table = self.reserve_name("pages");
        let table = quoted(&self.pages_table);
        let index = quoted(&self.reserve_name("pages_by_run"));
        let view = quoted(&self.reserve_name("failures"));
        let timestamp = database.type_name(Type::Timestamp);
        let json = database.type_name(Type::Json);

        database.execute(&format!(
            "CREATE TABLE {table} (\
                run bigint, \
                url text, \
                final_url text, \
                status integer, \
                depth bigint, \
                parent text, \
                attempts bigint, \
                redirects {json}, \
                content_type text, \
                bytes bigint, \
                elapsed_ms bigint, \
                fetched_at {timestamp}, \
                error text, \
                detail text\
            )"
        ))?;
        database.execute(&format!("CREATE INDEX {index} ON {table} (run)"))?;
        database.execute(&format!("CREATE VIEW {view} AS SELECT * FROM {table} WHERE error IS NOT NULL"))?;
        register_builtin_table(database, "pages", &self.pages_table)
    }

    /// Makes sure that a table can take records of this kind, and returns that table's key in `record_tables`.
    /// The key is `kind` itself, unless the limit on tables has been reached.
    pub fn ensure_table<'a>(&mut self, database: &mut dyn Database, kind: &'a str) -> Result<&'a str> {
        let has_room = self.record_tables.len() < MAX_RECORD_TABLES || self.record_tables.contains_key(kind);
        let table_kind = if has_room { kind } else { OVERFLOW_KIND };
        if !self.record_tables.contains_key(table_kind) {
            self.create_record_table(database, table_kind)?;
        }
        Ok(table_kind)
    }

    fn create_record_table(&mut self, database: &mut dyn Database, kind: &str) -> Result<()> {
        let name = self.reserve_name(kind);
        let table = quoted(&name);
        let index = quoted(&self.reserve_name(&format!("{name}_by_key")));
        database.execute(&format!("CREATE TABLE {table} (_run bigint, _site text, _key text)"))?;
        database.execute(&format!("CREATE INDEX {index} ON {table} (_key, _site, _run)"))?;
        self.record_tables.insert(kind.to_owned(), Table::new(kind, name));
        Ok(())
    }
}

/// Stores in `_columns` the name that was given to the `runs` or the `pages` table.
fn register_builtin_table(database: &mut dyn Database, role: &str, table: &str) -> Result<()> {
    ColumnMapping { kind: BUILTIN_KIND, field: role, table, column: "", type_label: "" }.insert(database)
}
