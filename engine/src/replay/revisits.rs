//! Gives each `revisit` record of a deduplicated archive the body that it stands for.
//!
//! The original may be anywhere in any of the files. So at the first revisit, the files are read twice more: to learn
//! which originals are wanted, and to copy those into a temporary database.

use std::path::PathBuf;

use anyhow::Result;
use scrape_core::archive::records::Record;
use scrape_core::archive::revisit::{keys_of_response, keys_of_revisit};
use scrape_core::archive::{Archive, Exchange};
use scrape_core::text::counted;

use crate::store::scratch::Scratch;

const SCHEMA: &str = "
    CREATE TABLE wanted (key TEXT PRIMARY KEY, original INTEGER) WITHOUT ROWID;
    CREATE TABLE originals (id INTEGER PRIMARY KEY, block BLOB, is_oversize INTEGER)";

/// The revisits of one replay.
pub struct Revisits<'a> {
    files: &'a [(PathBuf, Option<u64>)],
    max_body: usize,
    /// This is `None` until the first revisit.
    originals: Option<Scratch>,
    unresolved_count: u64,
}

impl<'a> Revisits<'a> {
    /// Returns the state at the start of a replay of `files`.
    pub fn new(files: &'a [(PathBuf, Option<u64>)], max_body: usize) -> Self {
        Self { files, max_body, originals: None, unresolved_count: 0 }
    }

    /// Completes an exchange if it is a revisit whose original is in the files.
    pub fn resolve(&mut self, exchange: &mut Exchange) -> Result<()> {
        if exchange.original_keys.is_empty() {
            return Ok(());
        }
        let originals = match &self.originals {
            Some(originals) => originals,
            None => self.originals.insert(self.collect_originals()?),
        };

        let query = "SELECT block, is_oversize FROM wanted JOIN originals ON id = original WHERE key = ?";
        for key in std::mem::take(&mut exchange.original_keys) {
            if let Some((block, is_oversize)) = originals.first_row(query, [key])? {
                exchange.complete_from(&Record::from_block(block, is_oversize), self.max_body);
                return Ok(());
            }
        }
        self.unresolved_count += 1;
        Ok(())
    }

    /// Warns of the revisits whose originals were not found.
    pub fn warn_of_unresolved(&self) {
        if self.unresolved_count > 0 {
            let revisits = counted(self.unresolved_count, "revisit record");
            tracing::warn!("{revisits} could not be resolved; also name the WARC files of the earlier crawls");
        }
    }

    fn collect_originals(&self) -> Result<Scratch> {
        let scratch = Scratch::open(SCHEMA)?;
        self.for_each_record("revisit", |revisit| {
            for key in keys_of_revisit(revisit) {
                scratch.execute("INSERT OR IGNORE INTO wanted (key) VALUES (?)", [key])?;
            }
            Ok(())
        })?;

        let mut next_id = 0_i64;
        self.for_each_record("response", |response| {
            if response.field("warc-truncated").is_some() {
                return Ok(());
            }
            let mut newly_found = 0;
            for key in keys_of_response(response) {
                let claim = "UPDATE wanted SET original = ? WHERE key = ? AND original IS NULL";
                newly_found += scratch.execute(claim, (next_id, key))?;
            }
            if newly_found > 0 {
                let values = (next_id, &response.block, response.is_oversize);
                scratch.execute("INSERT INTO originals VALUES (?, ?, ?)", values)?;
                next_id += 1;
            }
            Ok(())
        })?;
        Ok(scratch)
    }

    /// Calls `visit` with each record of one type. A pipe is left out, since it cannot be read again.
    fn for_each_record(&self, warc_type: &str, mut visit: impl FnMut(&Record) -> Result<()>) -> Result<()> {
        for (path, length) in self.files.iter().filter(|(path, _)| path.is_file()) {
            let archive = Archive::open(path, *length, self.max_body)?;
            archive.for_each_record(|record| {
                if record.field("warc-type") == Some(warc_type) { visit(record) } else { Ok(()) }
            })?;
        }
        Ok(())
    }
}
