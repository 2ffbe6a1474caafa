//! A temporary database, in which millions of rows can be sorted and joined in bounded memory.

use anyhow::{Context, Result};
use rusqlite::Connection;

const CACHED_STATEMENTS: usize = 32;

/// Creates a database with the given schema, which lasts until the connection is dropped. SQLite keeps it in its
/// temporary folder, in a file that has no name.
pub fn open(schema: &str) -> Result<Connection> {
    create(schema).context("cannot make a temporary database; SQLITE_TMPDIR names the folder for it")
}

fn create(schema: &str) -> rusqlite::Result<Connection> {
    let connection = Connection::open("")?;
    // Nothing needs to survive, so there is no journal and the one transaction is never committed.
    connection.execute_batch(&format!("PRAGMA journal_mode = OFF; PRAGMA cache_size = -8000; BEGIN; {schema}"))?;
    connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
    Ok(connection)
}
