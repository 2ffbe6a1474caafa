//! The tables whose columns are fixed: `runs`, `pages` and `_rejected`. It creates them, and restores what a user has
//! dropped. SQLite keeps the text of each `CREATE` statement, so those statements are sent without line breaks.

use anyhow::Result;
use scrape_core::model::fields::Type;

use self::SqlType::{Key, Like, Plain};
use super::mapping::{BUILTIN_KIND, Mapping, Mappings};
use super::names::new_name;
use super::sql::{ActualColumn, Database, Outcome, add_column_sql, attempt, find_writable, quoted};

/// The type of a column of a built-in table.
#[derive(Clone, Copy)]
enum SqlType {
    /// A type that both databases have.
    Plain(&'static str),
    /// A type and a constraint, for a column without which the rows cannot be told apart.
    Key(&'static str),
    /// The database's type for such values.
    Like(Type),
}

/// The definition of a built-in table.
pub struct BuiltinTable {
    /// The name that the table has if that is free. `_columns` lists it under this name in any case.
    pub name: &'static str,
    columns: &'static [(&'static str, SqlType)],
    /// The column that refers to a run, and that is indexed.
    run_column: Option<&'static str>,
}

/// The table with one row for each run.
pub const RUNS: BuiltinTable = BuiltinTable {
    name: "runs",
    columns: &[
        ("run", Key("bigint PRIMARY KEY")),
        ("crawl", Plain("text")),
        ("number", Plain("bigint")),
        ("started_at", Like(Type::Timestamp)),
        ("finished_at", Like(Type::Timestamp)),
        ("ending", Plain("text")),
        ("fetched", Plain("bigint")),
        ("failed", Plain("bigint")),
        ("records", Plain("bigint")),
        ("id", Key("text UNIQUE")),
        ("kinds", Plain("text")),
        ("cursor", Plain("text")),
    ],
    run_column: None,
};

/// The page log.
pub const PAGES: BuiltinTable = BuiltinTable {
    name: "pages",
    columns: &[
        ("run", Plain("bigint")),
        ("url", Plain("text")),
        ("final_url", Plain("text")),
        ("status", Plain("integer")),
        ("depth", Plain("bigint")),
        ("parent", Plain("text")),
        ("attempts", Plain("bigint")),
        ("redirects", Like(Type::Json)),
        ("content_type", Plain("text")),
        ("bytes", Plain("bigint")),
        ("elapsed_ms", Plain("bigint")),
        ("fetched_at", Like(Type::Timestamp)),
        ("error", Plain("text")),
        ("detail", Plain("text")),
    ],
    run_column: Some("run"),
};

/// The records and pages that their own tables have refused. `data` is text, since `jsonb` refuses some JSON.
pub const REJECTED: BuiltinTable = BuiltinTable {
    name: "_rejected",
    columns: &[("_run", Plain("bigint")), ("kind", Plain("text")), ("reason", Plain("text")), ("data", Plain("text"))],
    run_column: Some("_run"),
};

impl SqlType {
    fn sql(self, database: &dyn Database) -> &'static str {
        match self {
            Plain(sql) | Key(sql) => sql,
            Like(value_type) => database.type_name(value_type),
        }
    }
}

impl BuiltinTable {
    /// Returns the names of the columns, in order.
    pub fn column_names(&self) -> Vec<&'static str> {
        self.columns.iter().map(|(name, _)| *name).collect()
    }

    /// Returns the name of the existing table, after restoring any columns and the index that it has lost.
    ///
    /// If `_columns` has no usable entry for it, a table with the usual name and all the columns is taken to be it.
    pub fn find(&self, database: &mut dyn Database, mappings: &Mappings, rows: &[Mapping]) -> Result<Option<String>> {
        if let Some(row) = rows.iter().find(|row| row.kind == BUILTIN_KIND && row.field == self.name) {
            if self.restore(database, &row.table)? {
                return Ok(Some(row.table.clone()));
            }
            mappings.remove_table(database, &row.table)?;
            return Ok(None);
        }

        let actual = database.columns(self.name)?;
        if !self.columns.iter().all(|(name, _)| find_writable(&actual, name).is_some()) {
            return Ok(None);
        }
        self.register(database, mappings, self.name)?;
        self.ensure_index(database, self.name, &actual)?;
        Ok(Some(self.name.to_owned()))
    }

    /// Creates a new table, and returns its name.
    pub fn create(&self, database: &mut dyn Database, mappings: &Mappings) -> Result<String> {
        let table = new_name(database, self.name)?;
        let definitions: Vec<String> =
            self.columns.iter().map(|(name, sql_type)| format!("{name} {}", sql_type.sql(database))).collect();
        database.execute(&format!("CREATE TABLE {} ({})", quoted(&table), definitions.join(", ")))?;
        self.register(database, mappings, &table)?;
        self.ensure_index(database, &table, &[])?;
        Ok(table)
    }

    /// Leaves a table that refuses the engine's rows to the user, and returns the name of a new one.
    pub fn replace(&self, database: &mut dyn Database, mappings: &Mappings, old: &str, reason: &str) -> Result<String> {
        mappings.remove_table(database, old)?;
        let new = self.create(database, mappings)?;
        tracing::warn!("the table {old} refuses the engine's rows, which go to {new} from now on: {reason}");
        Ok(new)
    }

    /// Adds the columns that the table lacks. Returns false if it has gone, or cannot be used any more.
    fn restore(&self, database: &mut dyn Database, table: &str) -> Result<bool> {
        let actual = database.columns(table)?;
        let mut missing = Vec::new();
        for &(name, sql_type) in self.columns {
            if find_writable(&actual, name).is_none() {
                if actual.is_empty() || matches!(sql_type, Key(_)) {
                    return Ok(false);
                }
                missing.push((name, sql_type.sql(database)));
            }
        }
        if !add_columns(database, table, &missing)? {
            return Ok(false);
        }
        self.ensure_index(database, table, &actual)?;
        Ok(true)
    }

    fn ensure_index(&self, database: &mut dyn Database, table: &str, actual: &[ActualColumn]) -> Result<()> {
        match self.run_column {
            Some(column) => ensure_index(database, table, actual, "by_run", &[column]),
            None => Ok(()),
        }
    }

    /// Stores in `_columns` the name that the table has.
    fn register(&self, database: &mut dyn Database, mappings: &Mappings, table: &str) -> Result<()> {
        let mapping = Mapping {
            kind: BUILTIN_KIND.to_owned(),
            field: self.name.to_owned(),
            table: table.to_owned(),
            column: String::new(),
            value_type: None,
        };
        mappings.insert(database, &mapping)
    }
}

/// Adds columns, each of which is given as a name and an SQL type. Returns false if the database refuses one.
pub fn add_columns(database: &mut dyn Database, table: &str, columns: &[(&str, &str)]) -> Result<bool> {
    for (name, sql_type) in columns {
        if !attempt(database, |database| database.execute(&add_column_sql(table, name, sql_type)))?.is_done() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Creates the index `TABLE_suffix` on `columns`, unless `actual` shows an index that starts with the first of them.
pub fn ensure_index(
    database: &mut dyn Database,
    table: &str,
    actual: &[ActualColumn],
    suffix: &str,
    columns: &[&str],
) -> Result<()> {
    if actual.iter().any(|column| column.starts_index && columns.first() == Some(&column.name.as_str())) {
        return Ok(());
    }
    let index = quoted(&new_name(database, &format!("{table}_{suffix}"))?);
    let sql = format!("CREATE INDEX {index} ON {} ({})", quoted(table), columns.join(", "));
    if let Outcome::Refused(reason) = attempt(database, |database| database.query_slow(&sql, &[]).map(drop))? {
        tracing::warn!("writing to a database will be slower, since it refuses `{sql}`: {reason}");
    }
    Ok(())
}
