//! The tables of keys and values that belong to a crawl and not to one of its runs, and so outlast `keep_runs`.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use bincode::{Decode, Encode};

use super::commit::{from_bytes, to_bytes};

/// How many rows [`Tables::next_rows`] returns at most.
pub(super) const ROWS_PER_SCAN: u32 = 1000;

/// One of a crawl's tables.
#[derive(Clone, Copy)]
pub enum Table {
    /// What is known of each page under a `[[revisit]]` table, by a hash of its request.
    Pages,
    /// The keys in [`Self::Pages`] of other GET requests for a URL than a link to it, by the hash of that link.
    Aliases,
    /// The records of each version of such a page. Runs that have reused the page refer to them.
    Records,
    /// Each version's part of the link graph.
    Graph,
    /// The URL of each link of those pages, by its hash.
    Links,
    /// The versions that a later one has replaced. They are removed once no run refers to them.
    Replaced,
    /// The runs whose pages have been added to these tables, by number.
    Runs,
    /// The files that have been downloaded, by a hash of their URL and destination.
    Downloads,
    /// The files that folder outputs have written, by a hash of their path.
    FolderFiles,
    /// The repairs that the engine has applied by itself, in one row.
    Repairs,
}

impl Table {
    /// Returns the name under which the table is stored.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Pages => "pages",
            Self::Aliases => "aliases",
            Self::Records => "records",
            Self::Graph => "graph",
            Self::Links => "links",
            Self::Replaced => "replaced",
            Self::Runs => "runs",
            Self::Downloads => "downloads",
            Self::FolderFiles => "folder_files",
            Self::Repairs => "repairs",
        }
    }
}

/// Encoded rows that are to be put in one table.
pub struct TableRows {
    pub(super) table: Table,
    /// They are in the order of their keys, so that two writers cannot wait for each other's locks.
    pub(super) rows: BTreeMap<u64, Vec<u8>>,
}

impl TableRows {
    /// Encodes rows. Of two with one key, the later counts.
    pub fn new<T: Encode>(table: Table, rows: impl IntoIterator<Item = (u64, T)>) -> Self {
        Self { table, rows: rows.into_iter().map(|(key, value)| (key, to_bytes(&value))).collect() }
    }
}

/// A crawl's tables. Every method may block, and a change is durable when it returns.
///
/// Keys are hashes or counters, which the databases store as signed numbers.
pub trait Tables: Send + Sync {
    /// Returns the value of each key, in the order of the keys.
    fn get_bytes(&self, table: Table, keys: &[u64]) -> Result<Vec<Option<Vec<u8>>>>;

    /// Adds or replaces the rows of one or more tables, all at once. No table occurs twice.
    fn put_bytes(&self, changes: &[TableRows]) -> Result<()>;

    /// Removes the rows that have these keys.
    fn remove(&self, table: Table, keys: &[u64]) -> Result<()>;

    /// Returns the first rows whose keys, as signed numbers, are at least `from`, in that order.
    fn next_rows(&self, table: Table, from: i64) -> Result<Vec<(u64, Vec<u8>)>>;
}

impl dyn Tables + '_ {
    /// Returns the decoded value of each key, in the order of the keys. A type may decode only the start of a value.
    pub fn get<T: Decode<()>>(&self, table: Table, keys: &[u64]) -> Result<Vec<Option<T>>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let values = self.get_bytes(table, keys)?;
        values.into_iter().map(|bytes| bytes.map(|bytes| decode_value(table, &bytes)).transpose()).collect()
    }

    /// Adds or replaces rows, all at once. Of two with one key, the later counts.
    pub fn put<T: Encode>(&self, table: Table, rows: impl IntoIterator<Item = (u64, T)>) -> Result<()> {
        self.put_together([TableRows::new(table, rows)])
    }

    /// Adds or replaces rows in several tables. After a crash, either all of them are stored or none is.
    pub fn put_together(&self, changes: impl IntoIterator<Item = TableRows>) -> Result<()> {
        let changes: Vec<TableRows> = changes.into_iter().filter(|change| !change.rows.is_empty()).collect();
        if changes.is_empty() {
            return Ok(());
        }
        self.put_bytes(&changes)
    }

    /// Calls `visit` with all the rows of a table, a bounded number at a time. It may change the table.
    pub fn scan<T: Decode<()>>(&self, table: Table, mut visit: impl FnMut(Vec<(u64, T)>) -> Result<()>) -> Result<()> {
        let mut next_key = Some(i64::MIN);
        while let Some(from) = next_key {
            let rows = self.next_rows(table, from)?;
            let Some(&(last_key, _)) = rows.last() else { break };
            next_key = (last_key as i64).checked_add(1);

            let decoded = rows.into_iter().map(|(key, bytes)| Ok((key, decode_value(table, &bytes)?)));
            visit(decoded.collect::<Result<_>>()?)?;
        }
        Ok(())
    }
}

fn decode_value<T: Decode<()>>(table: Table, bytes: &[u8]) -> Result<T> {
    from_bytes(bytes).with_context(|| format!("a row of the crawl's table `{}` is damaged", table.name()))
}
