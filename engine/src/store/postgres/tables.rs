//! The [`Tables`] of all crawls in a database, which share the one table `crawl_tables`.
//!
//! That table is not part of the first schema. The first change creates it, and until then every table is empty.

use std::collections::HashMap;
use std::sync::atomic::Ordering;

use anyhow::Result;

use super::connection::get_u64;
use super::runs::SharedRuns;
use crate::store::tables::ROWS_PER_SCAN;
use crate::store::{Table, TableRows, Tables};

/// The lock keeps two workers from creating the table at once, which `IF NOT EXISTS` does not.
const CREATE_TABLE: &str = "
    DO $$ BEGIN
        PERFORM pg_advisory_xact_lock(hashtextextended('scrape_engine crawl_tables', 0));
        CREATE TABLE IF NOT EXISTS scrape_engine.crawl_tables (
            crawl text,
            name text,
            key bigint,
            value bytea NOT NULL,
            PRIMARY KEY (crawl, name, key)
        );
    END $$";

fn signed(keys: impl IntoIterator<Item = u64>) -> Vec<i64> {
    keys.into_iter().map(|key| key as i64).collect()
}

impl SharedRuns {
    fn has_crawl_tables(&self) -> Result<bool> {
        if !self.has_seen_crawl_tables.load(Ordering::Relaxed) {
            let sql = "SELECT 1 FROM pg_tables WHERE schemaname = 'scrape_engine' AND tablename = 'crawl_tables'";
            self.has_seen_crawl_tables.fetch_or(!self.query(sql, &[])?.is_empty(), Ordering::Relaxed);
        }
        Ok(self.has_seen_crawl_tables.load(Ordering::Relaxed))
    }
}

impl Tables for SharedRuns {
    fn get_bytes(&self, table: Table, keys: &[u64]) -> Result<Vec<Option<Vec<u8>>>> {
        if !self.has_crawl_tables()? {
            return Ok(vec![None; keys.len()]);
        }
        let sql = "SELECT key, value FROM crawl_tables WHERE crawl = $1 AND name = $2 AND key = ANY ($3)";
        let rows = self.query(sql, &[&self.crawl, &table.name(), &signed(keys.iter().copied())])?;
        let values: HashMap<u64, &[u8]> = rows.iter().map(|row| (get_u64(row, "key"), row.get("value"))).collect();
        Ok(keys.iter().map(|key| values.get(key).map(|value| value.to_vec())).collect())
    }

    fn put_bytes(&self, changes: &[TableRows]) -> Result<()> {
        if !self.has_crawl_tables()? {
            self.query(CREATE_TABLE, &[])?;
        }
        let mut names = Vec::new();
        let mut keys = Vec::new();
        let mut values = Vec::new();
        for TableRows { table, rows } in changes {
            names.extend(std::iter::repeat_n(table.name(), rows.len()));
            keys.extend(signed(rows.keys().copied()));
            values.extend(rows.values().map(Vec::as_slice));
        }
        let sql = "
            INSERT INTO crawl_tables
            SELECT $1, * FROM unnest($2::text[], $3::bigint[], $4::bytea[])
            ON CONFLICT (crawl, name, key) DO UPDATE SET value = excluded.value";
        self.query(sql, &[&self.crawl, &names, &keys, &values])?;
        Ok(())
    }

    fn remove(&self, table: Table, keys: &[u64]) -> Result<()> {
        if !keys.is_empty() && self.has_crawl_tables()? {
            let sql = "DELETE FROM crawl_tables WHERE crawl = $1 AND name = $2 AND key = ANY ($3)";
            self.query(sql, &[&self.crawl, &table.name(), &signed(keys.iter().copied())])?;
        }
        Ok(())
    }

    fn next_rows(&self, table: Table, from: i64) -> Result<Vec<(u64, Vec<u8>)>> {
        if !self.has_crawl_tables()? {
            return Ok(Vec::new());
        }
        let sql = "
            SELECT key, value FROM crawl_tables
            WHERE crawl = $1 AND name = $2 AND key >= $3
            ORDER BY key
            LIMIT $4";
        let rows = self.query(sql, &[&self.crawl, &table.name(), &from, &i64::from(ROWS_PER_SCAN)])?;
        Ok(rows.iter().map(|row| (get_u64(row, "key"), row.get("value"))).collect())
    }
}
