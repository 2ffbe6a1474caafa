//! A SQLite file in WAL mode, so that it can be read while it is written.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, ToSql, params_from_iter};

use super::sql::{Database, Value, quoted};
use scrape_core::disk;
use scrape_core::model::fields::Type;

/// "scrp"
const APPLICATION_ID: i64 = 0x7363_7270;

pub struct Sqlite(Connection, PathBuf);

impl ToSql for Value<'_> {
    fn to_sql(&self, place: Assign) -> rusqlite::Result<()> {
        let value = match self {
            Self::Null => ValueRef::Null,
            Self::Boolean(truth) => ValueRef::Integer((*truth).into()),
            Self::Integer(number) => ValueRef::Integer(*number),
            Self::Real(number) => ValueRef::Real(*number),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
        };
        value.to_sql(place)
    }
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    // A relative name could be taken for a `file:` URI.
    Connection::open(Path::new(".").join(path))
        .and_then(|connection| connection.busy_timeout(Duration::from_secs(1)).map(|()| connection))
}

fn is_foreign(connection: &Connection) -> rusqlite::Result<bool> {
    let sql = "SELECT (SELECT * FROM pragma_application_id) <> ?1 AND EXISTS (SELECT * FROM sqlite_schema)";
    match connection.query_row(sql, [APPLICATION_ID], |row| row.get(0)) {
        Err(error)
            if matches!(error.sqlite_error_code(), Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt)) =>
        {
            Ok(true)
        }
        answer => answer,
    }
}

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        if is_foreign(&connect(path)?)? {
            let aside = disk::move_aside(path, "kept")?;
            for part in ["-wal", "-shm", "-journal"] {
                disk::if_present(fs::rename(disk::with_suffix(path, part), disk::with_suffix(&aside, part)))?;
            }
            tracing::warn!("{} held something else, which is now in {}", path.display(), aside.display());
        }
        let connection = connect(path)?;
        connection.execute_batch(&format!("PRAGMA journal_mode = WAL; PRAGMA application_id = {APPLICATION_ID}"))?;
        Ok(Self(connection, path.to_owned()))
    }
}

impl Database for Sqlite {
    fn begin(&mut self) -> Result<()> {
        self.execute("BEGIN IMMEDIATE")
    }

    fn query(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Vec<String>>> {
        let mut statement = self.0.prepare_cached(sql)?;
        let width = statement.column_count();
        let text = |value: ValueRef| match value {
            ValueRef::Integer(number) => number.to_string(),
            other => other.as_str().unwrap_or_default().to_owned(),
        };
        let rows = statement
            .query_map(params_from_iter(parameters), |row| (0..width).map(|at| row.get_ref(at).map(text)).collect())?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    fn insert(&mut self, table: &str, columns: &[&str], rows: &[Vec<Value>]) -> Result<()> {
        let names: Vec<String> = columns.iter().map(|name| quoted(name)).collect();
        let sql = format!(
            "INSERT INTO {} ({}) VALUES ({})",
            quoted(table),
            names.join(", "),
            vec!["?"; names.len()].join(", ")
        );
        let mut statement = self.0.prepare_cached(&sql)?;
        Ok(rows.iter().try_for_each(|row| statement.execute(params_from_iter(row)).map(drop))?)
    }

    fn names(&mut self) -> Result<Vec<String>> {
        Ok(self.query("SELECT name FROM sqlite_schema", &[])?.concat())
    }

    fn type_name(&self, kind: Type) -> &'static str {
        match kind {
            Type::Null => "",
            Type::Boolean => "BOOLEAN",
            Type::Integer => "INTEGER",
            Type::Real => "REAL",
            Type::Text | Type::Json | Type::Timestamp => "TEXT",
        }
    }

    /// A user's view or index may stop the column from being dropped. With no type, it can hold any value.
    fn retype(&mut self, table: &str, column: &str, kind: Type) -> Result<()> {
        let (table, column) = (quoted(table), quoted(column));
        match self.execute(&format!("ALTER TABLE {table} DROP COLUMN {column}")) {
            Ok(()) => self.execute(&format!("ALTER TABLE {table} ADD COLUMN {column} {}", self.type_name(kind))),
            Err(_) if !self.0.is_autocommit() => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn is_intact(&self) -> bool {
        self.1.exists()
    }
}
