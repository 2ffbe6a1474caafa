//! A database that lasts for one piece of work, so that millions of rows can be sorted and joined in bounded memory.

use anyhow::{Context, Result};
use rusqlite::Connection;

/// SQLite keeps it in its temporary folder, in a file that has no name.
pub fn open(schema: &str) -> Result<Connection> {
    let open = || -> rusqlite::Result<Connection> {
        let connection = Connection::open("")?;
        connection.execute_batch(&format!("PRAGMA journal_mode = OFF; PRAGMA cache_size = -8000; BEGIN; {schema}"))?;
        connection.set_prepared_statement_cache_capacity(32);
        Ok(connection)
    };
    open().context("cannot make a temporary database; SQLITE_TMPDIR names the folder for it")
}
