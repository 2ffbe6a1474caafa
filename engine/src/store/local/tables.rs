//! A crawl's [`Tables`] in a state folder, which are an SQLite database. Unlike sled, other processes can read that.
//!
//! The database is created by the first change, so a crawl that needs no table has none.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior};

use crate::store::tables::ROWS_PER_SCAN;
use crate::store::{Table, TableRows, Tables};

/// How long a statement waits for another connection's transaction. None of those has more than a few megabytes.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

/// The tables in one file, which is opened on first use.
pub struct FolderTables {
    path: PathBuf,
    connection: Mutex<Option<Connection>>,
}

impl FolderTables {
    /// Names the database at `path`, which need not exist.
    pub fn new(path: PathBuf) -> Self {
        Self { path, connection: Mutex::default() }
    }

    fn in_transaction<T>(
        &self,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Transaction) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<T> {
        let mut slot = self.connection.lock();
        let connection = match &mut *slot {
            Some(connection) => connection,
            None => slot.insert(Connection::open(&self.path)?),
        };
        connection.busy_timeout(BUSY_TIMEOUT)?;

        let transaction = connection.transaction_with_behavior(behavior)?;
        let value = work(&transaction)?;
        transaction.commit()?;
        Ok(value)
    }

    /// Runs a query of one table. It returns `None` if nothing has ever been written to that table.
    fn read<T>(&self, table: Table, query: impl FnOnce(&Transaction) -> rusqlite::Result<T>) -> Result<Option<T>> {
        if !self.path.exists() {
            return Ok(None);
        }
        let result = self.in_transaction(TransactionBehavior::Deferred, |transaction| {
            let mut find_table = transaction.prepare_cached("SELECT 1 FROM sqlite_schema WHERE name = ?")?;
            if find_table.exists([table.name()])? { query(transaction).map(Some) } else { Ok(None) }
        });
        result.with_context(|| format!("cannot read {}", self.path.display()))
    }

    fn write(&self, change: impl FnOnce(&Transaction) -> rusqlite::Result<()>) -> Result<()> {
        let result = self.in_transaction(TransactionBehavior::Immediate, change);
        result.with_context(|| format!("cannot write {}", self.path.display()))
    }
}

fn create_if_missing(transaction: &Transaction, table: Table) -> rusqlite::Result<()> {
    let sql = format!("CREATE TABLE IF NOT EXISTS {} (key INTEGER PRIMARY KEY, value BLOB)", table.name());
    transaction.execute_batch(&sql)
}

impl Tables for FolderTables {
    fn get_bytes(&self, table: Table, keys: &[u64]) -> Result<Vec<Option<Vec<u8>>>> {
        let values = self.read(table, |transaction| {
            let mut select =
                transaction.prepare_cached(&format!("SELECT value FROM {} WHERE key = ?", table.name()))?;
            keys.iter().map(|&key| select.query_row([key as i64], |row| row.get(0)).optional()).collect()
        })?;
        Ok(values.unwrap_or_else(|| vec![None; keys.len()]))
    }

    fn put_bytes(&self, changes: &[TableRows]) -> Result<()> {
        self.write(|transaction| {
            for TableRows { table, rows } in changes {
                create_if_missing(transaction, *table)?;
                let mut replace =
                    transaction.prepare_cached(&format!("REPLACE INTO {} VALUES (?, ?)", table.name()))?;
                for (key, value) in rows {
                    replace.execute((*key as i64, value))?;
                }
            }
            Ok(())
        })
    }

    fn remove(&self, table: Table, keys: &[u64]) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        self.write(|transaction| {
            create_if_missing(transaction, table)?;
            let mut delete = transaction.prepare_cached(&format!("DELETE FROM {} WHERE key = ?", table.name()))?;
            for &key in keys {
                delete.execute([key as i64])?;
            }
            Ok(())
        })
    }

    fn next_rows(&self, table: Table, from: i64) -> Result<Vec<(u64, Vec<u8>)>> {
        let sql = format!("SELECT key, value FROM {} WHERE key >= ? ORDER BY key LIMIT {ROWS_PER_SCAN}", table.name());
        let rows = self.read(table, |transaction| {
            let mut select = transaction.prepare_cached(&sql)?;
            select.query_map([from], |row| Ok((row.get::<_, i64>(0)? as u64, row.get(1)?)))?.collect()
        })?;
        Ok(rows.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_that_are_put_together_are_all_stored_or_none_is() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("tables.sqlite");
        let tables: &dyn Tables = &FolderTables::new(path.clone());
        let put = |value: u8| {
            tables.put_together([Table::Pages, Table::Replaced].map(|table| TableRows::new(table, [(7, value)])))
        };
        put(1).unwrap();
        let refusal = "CREATE TRIGGER refuse BEFORE INSERT ON replaced BEGIN SELECT RAISE(ABORT, 'no'); END";
        Connection::open(&path).unwrap().execute_batch(refusal).unwrap();

        put(2).unwrap_err();

        assert_eq!(tables.get::<u8>(Table::Pages, &[7]).unwrap(), [Some(1)]);
        assert_eq!(tables.get::<u8>(Table::Replaced, &[7]).unwrap(), [Some(1)]);
    }
}
