//! The SQLite output. A database that the engine creates is in WAL mode, so that it can be read while it is written.
//! A user's own database only gains tables, and keeps its settings.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, Row, ToSql, params_from_iter};
use scrape_core::disk;
use scrape_core::model::fields::Type;

use super::sql::{
    ActualColumn, Database, Refusal, RolledBack, Value, add_column_sql, parse_columns, quoted, quoted_list,
};

/// Marks a database as one that the engine created.
const APPLICATION_ID: [u8; 4] = *b"scrp";
/// Where a database file has its application id.
const APPLICATION_ID_OFFSET: usize = 68;
/// What every database file starts with.
const FILE_SIGNATURE: &[u8] = b"SQLite format 3\0";
/// How long a statement waits for another connection's lock.
const BUSY_TIMEOUT: Duration = Duration::from_secs(1);

/// Opens or creates the database. A file that is no database, or a damaged one of the engine's, is moved aside first.
pub fn open(path: &Path) -> Result<Box<dyn Database>> {
    disk::create_parent_dir(path)?;
    if is_unreadable(path)? && !is_users_database(path)? {
        move_aside(path)?;
    }

    let connection = connect(path)?;
    let page_count: i64 = connection.query_row("PRAGMA page_count", [], |row| row.get(0))?;
    if page_count == 0 {
        let id = i32::from_be_bytes(APPLICATION_ID);
        connection.execute_batch(&format!("PRAGMA journal_mode = WAL; PRAGMA application_id = {id}"))?;
    }
    // This is SQLite's own default. A deferred foreign key would fail the commit, without saying for which row.
    connection.execute_batch("PRAGMA foreign_keys = OFF")?;
    Ok(Box::new(Sqlite { connection, path: path.to_owned(), rollbacks: Rollbacks::default() }))
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    // Without the leading `./`, a relative name could be taken for a `file:` URI.
    let connection = Connection::open(Path::new(".").join(path))?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    Ok(connection)
}

/// Returns whether the file is a damaged database, or no database at all.
fn is_unreadable(path: &Path) -> rusqlite::Result<bool> {
    match connect(path)?.query_row("SELECT count(*) FROM sqlite_schema", [], |_| Ok(())) {
        Ok(()) => Ok(false),
        Err(error) => match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => Ok(true),
            _ => Err(error),
        },
    }
}

/// Returns whether the file's header is that of a database which the engine did not create.
fn is_users_database(path: &Path) -> Result<bool> {
    let header = disk::read_up_to(path, APPLICATION_ID_OFFSET + APPLICATION_ID.len())?;
    Ok(header.starts_with(FILE_SIGNATURE) && !header.ends_with(&APPLICATION_ID))
}

/// Renames a database together with the files that SQLite keeps beside it.
fn move_aside(path: &Path) -> Result<()> {
    let new_path = disk::move_aside(path, "kept")?;
    for suffix in ["-wal", "-shm", "-journal"] {
        disk::if_present(disk::rename(&disk::with_suffix(path, suffix), &disk::with_suffix(&new_path, suffix)))?;
    }
    tracing::warn!("{} held something else, which is now in {}", path.display(), new_path.display());
    Ok(())
}

struct Sqlite {
    connection: Connection,
    path: PathBuf,
    rollbacks: Rollbacks,
}

/// The statements that have undone a transaction, through a user's `RAISE(ROLLBACK)` or `ON CONFLICT ROLLBACK`.
/// No savepoint contains that, so such a statement is refused without being sent again.
#[derive(Default)]
struct Rollbacks {
    /// The error messages, by the text of the statement and its parameters.
    reasons: HashMap<String, String>,
}

impl Rollbacks {
    /// Calls `send` unless this statement has undone a transaction before, and gives any error its type.
    fn guard<T>(
        &mut self,
        connection: &Connection,
        sql: &str,
        parameters: &[Value],
        send: impl FnOnce() -> rusqlite::Result<T>,
    ) -> Result<T> {
        let key = || format!("{sql} {parameters:?}");
        if !self.reasons.is_empty()
            && let Some(reason) = self.reasons.get(&key())
        {
            return Err(Refusal(reason.clone()).into());
        }

        match send() {
            Ok(value) => Ok(value),
            Err(error) if connection.is_autocommit() && is_violation(&error) => {
                self.reasons.insert(key(), error.to_string());
                Err(RolledBack.into())
            }
            Err(error) => Err(classify(error)),
        }
    }
}

fn is_violation(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::ConstraintViolation)
}

/// Converts the driver's error, to a [`Refusal`] if it is one.
fn classify(error: rusqlite::Error) -> anyhow::Error {
    let code = match &error {
        rusqlite::Error::SqlInputError { error, .. } => Some(error.code),
        other => other.sqlite_error_code(),
    };
    match code {
        // `Unknown` is the code of any SQL that cannot be run, such as a trigger that uses a missing table.
        Some(ErrorCode::ConstraintViolation | ErrorCode::TypeMismatch | ErrorCode::TooBig | ErrorCode::Unknown) => {
            Refusal(error.to_string()).into()
        }
        _ => error.into(),
    }
}

impl Database for Sqlite {
    fn begin(&mut self) -> Result<()> {
        self.execute("BEGIN IMMEDIATE")
    }

    fn query(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Vec<String>>> {
        let mut statement = self.connection.prepare_cached(sql).map_err(classify)?;
        let column_count = statement.column_count();
        self.rollbacks.guard(&self.connection, sql, parameters, || {
            statement.query_map(params_from_iter(parameters), |row| row_as_text(row, column_count))?.collect()
        })
    }

    fn insert(&mut self, table: &str, columns: &[&str], rows: &[Vec<Value>]) -> Result<()> {
        let placeholders = vec!["?"; columns.len()].join(", ");
        let sql = format!("INSERT INTO {} ({}) VALUES ({placeholders})", quoted(table), quoted_list(columns));
        let mut statement = self.connection.prepare_cached(&sql).map_err(classify)?;
        for row in rows {
            self.rollbacks.guard(&self.connection, &sql, row, || statement.execute(params_from_iter(row)))?;
        }
        Ok(())
    }

    fn used_names(&mut self) -> Result<Vec<String>> {
        Ok(self.query("SELECT name FROM sqlite_schema", &[])?.concat())
    }

    fn columns(&mut self, table: &str) -> Result<Vec<ActualColumn>> {
        // A virtual table has no root page. It may need an extension even to list its columns.
        let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0 AND name = $1";
        if self.query(sql, &[table.into()])?.is_empty() {
            return Ok(Vec::new());
        }
        let sql = "
            SELECT name, type, hidden = 0, cid IN (
                SELECT part.cid FROM pragma_index_list($1) AS list, pragma_index_info(list.name) AS part
                WHERE part.seqno = 0 AND NOT list.partial
            )
            FROM pragma_table_xinfo($1)";
        Ok(parse_columns(self.query(sql, &[table.into()])?))
    }

    fn schema_version(&mut self, _: &[&str]) -> Result<String> {
        Ok(self.query("PRAGMA schema_version", &[])?.concat().concat())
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
        self.execute(&format!("ALTER TABLE {} DROP COLUMN {}", quoted(table), quoted(column)))?;
        self.execute(&add_column_sql(table, column, self.type_name(value_type)))
    }

    /// Outside a `STRICT` table, a column of any type takes any value.
    fn check_value(&mut self, _: &str, _: &Value) -> Result<()> {
        Ok(())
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
