//! The SQLite output. The file is in WAL mode, so that it can be read while it is written.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, Row, ToSql, params_from_iter};
use scrape_core::disk;
use scrape_core::model::fields::Type;

use super::sql::{Database, Value, quoted, quoted_list};

/// Marks a database as the engine's. It spells "scrp" in ASCII.
const APPLICATION_ID: i64 = 0x7363_7270;
/// How long a statement waits for another connection's lock.
const BUSY_TIMEOUT: Duration = Duration::from_secs(1);

/// Opens or creates the database. A file that holds anything but the engine's output is moved aside first.
pub fn open(path: &Path) -> Result<Box<dyn Database>> {
    disk::create_parent_dir(path)?;
    if is_foreign(path)? {
        move_aside(path)?;
    }

    let connection = connect(path)?;
    connection.execute_batch(&format!("PRAGMA journal_mode = WAL; PRAGMA application_id = {APPLICATION_ID}"))?;
    Ok(Box::new(Sqlite { connection, path: path.to_owned() }))
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    // Without the leading `./`, a relative name could be taken for a `file:` URI.
    let connection = Connection::open(Path::new(".").join(path))?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    Ok(connection)
}

/// Returns whether the file is another program's database, a corrupt one, or no database at all.
fn is_foreign(path: &Path) -> rusqlite::Result<bool> {
    let sql = "SELECT (SELECT * FROM pragma_application_id) <> ?1 AND EXISTS (SELECT * FROM sqlite_schema)";
    let connection = connect(path)?;
    match connection.query_row(sql, [APPLICATION_ID], |row| row.get(0)) {
        Ok(is_foreign) => Ok(is_foreign),
        Err(error) => match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => Ok(true),
            _ => Err(error),
        },
    }
}

/// Renames a database together with the files that SQLite keeps beside it.
fn move_aside(path: &Path) -> Result<()> {
    let new_path = disk::move_aside(path, "kept")?;
    for suffix in ["-wal", "-shm", "-journal"] {
        disk::if_present(fs::rename(disk::with_suffix(path, suffix), disk::with_suffix(&new_path, suffix)))?;
    }
    tracing::warn!("{} held something else, which is now in {}", path.display(), new_path.display());
    Ok(())
}

struct Sqlite {
    connection: Connection,
    path: PathBuf,
}

impl Database for Sqlite {
    fn begin(&mut self) -> Result<()> {
        self.execute("BEGIN IMMEDIATE")
    }

    fn query(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Vec<String>>> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let column_count = statement.column_count();
        let rows = statement.query_map(params_from_iter(parameters), |row| row_as_text(row, column_count))?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    fn insert(&mut self, table: &str, columns: &[&str], rows: &[Vec<Value>]) -> Result<()> {
        let placeholders = vec!["?"; columns.len()].join(", ");
        let sql = format!("INSERT INTO {} ({}) VALUES ({placeholders})", quoted(table), quoted_list(columns));
        let mut statement = self.connection.prepare_cached(&sql)?;
        for row in rows {
            statement.execute(params_from_iter(row))?;
        }
        Ok(())
    }

    fn used_names(&mut self) -> Result<Vec<String>> {
        Ok(self.query("SELECT name FROM sqlite_schema", &[])?.concat())
    }

    fn type_name(&self, value_type: Type) -> &'static str {
        match value_type {
            Type::Null => "",
            Type::Boolean => "BOOLEAN",
            Type::Integer => "INTEGER",
            Type::Real => "REAL",
            Type::Text | Type::Json | Type::Timestamp => "TEXT",
        }
    }

    /// SQLite cannot change a column's type, so the column is dropped and added again.
    fn set_column_type(&mut self, table: &str, column: &str, value_type: Type) -> Result<()> {
        let table = quoted(table);
        let column = quoted(column);
        match self.execute(&format!("ALTER TABLE {table} DROP COLUMN {column}")) {
            Ok(()) => self.execute(&format!("ALTER TABLE {table} ADD COLUMN {column} {}", self.type_name(value_type))),
            // A user's view or index may prevent the drop. If the transaction has survived, the column stays without a
            // type, and so can hold any value.
            Err(_) if !self.connection.is_autocommit() => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn is_intact(&self) -> bool {
        self.path.exists()
    }
}

/// Converts integers and text to strings. Any other value becomes an empty string.
fn row_as_text(row: &Row, column_count: usize) -> rusqlite::Result<Vec<String>> {
    let mut values = Vec::with_capacity(column_count);
    for index in 0..column_count {
        let text = match row.get_ref(index)? {
            ValueRef::Integer(number) => number.to_string(),
            other => other.as_str().unwrap_or_default().to_owned(),
        };
        values.push(text);
    }
    Ok(values)
}

impl ToSql for Value<'_> {
    fn to_sql(&self, destination: Assign) -> rusqlite::Result<()> {
        let value = match self {
            Self::Null => ValueRef::Null,
            Self::Boolean(boolean) => ValueRef::Integer(i64::from(*boolean)),
            Self::Integer(number) => ValueRef::Integer(*number),
            Self::Real(number) => ValueRef::Real(*number),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
        };
        value.to_sql(destination)
    }
}
