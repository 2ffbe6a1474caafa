//! Deletes runs and their queues, in steps that are small enough for no statement to take long.

use std::fs;

use anyhow::{Context, Result};
use scrape_core::disk;

use super::connection::Parameters;
use super::runs::SharedRuns;
use crate::store::Runs;

/// How many hosts' queues one statement deletes from.
const HOSTS_PER_DELETE: usize = 100;
/// How many requests, and how many fingerprints, one statement deletes.
const ROWS_PER_DELETE: i64 = 200_000;

impl SharedRuns {
    /// Deletes this machine's archives of runs that another worker has removed.
    pub fn delete_orphaned_archives(&self) -> Result<()> {
        let kept = self.numbers()?;
        let Some(entries) = disk::if_present(fs::read_dir(self.folder.join("archives")))? else { return Ok(()) };
        for entry in entries {
            let name = entry?.file_name();
            let Some(number) = name.to_str().and_then(|name| name.parse::<u32>().ok()) else { continue };
            // A higher number may belong to a run that has begun since the list was read.
            let is_older = kept.last().is_some_and(|&newest| number < newest);
            if is_older && !kept.contains(&number) {
                disk::if_present(fs::remove_dir_all(self.archive_folder(number)))?;
            }
        }
        Ok(())
    }

    /// Deletes a run. Its own row goes last, so that an interrupted removal is tried again.
    pub fn delete_run(&self, run: u32) -> Result<()> {
        let Some(run_id) = self.run_id(run)? else { return Ok(()) };
        self.delete_queue(run_id)?;

        let sql = "
            DELETE FROM commits
            WHERE run = $1 AND number > (SELECT max(number) - 1000 FROM commits WHERE run = $1)
            RETURNING 1";
        self.delete_in_steps(sql, &[&run_id])?;
        self.query("WITH hosts AS (DELETE FROM hosts WHERE run = $1) DELETE FROM runs WHERE id = $1", &[&run_id])?;

        let folder = self.archive_folder(run);
        disk::if_present(fs::remove_dir_all(&folder)).with_context(|| format!("cannot remove {}", folder.display()))?;
        Ok(())
    }

    /// Deletes a run's queue and fingerprints, which are of no use once it can no longer be resumed.
    fn delete_queue(&self, run_id: i64) -> Result<()> {
        // The negated run id is the placeholder host of fingerprints that have no host.
        let rows = self.query("SELECT id FROM hosts WHERE run = $1 UNION ALL SELECT -$1", &[&run_id])?;
        let host_ids: Vec<i64> = rows.iter().map(|row| row.get("id")).collect();

        // The statement returns a row if it may have left something behind.
        let sql = "
            WITH deleted_requests AS (
                DELETE FROM queue
                WHERE (host, priority, ticket) IN (
                    SELECT host, priority, ticket FROM queue WHERE host = ANY ($1) LIMIT $2
                )
                RETURNING 1
            ), deleted_fingerprints AS (
                DELETE FROM seen
                WHERE (host, fingerprint) IN (
                    SELECT host, fingerprint FROM seen WHERE host = ANY ($1) LIMIT $2
                )
                RETURNING 1
            )
            SELECT 1
            WHERE (SELECT count(*) FROM deleted_requests) + (SELECT count(*) FROM deleted_fingerprints) >= $2";
        for group in host_ids.chunks(HOSTS_PER_DELETE) {
            self.delete_in_steps(sql, &[&group, &ROWS_PER_DELETE])?;
        }
        Ok(())
    }

    /// Deletes the queues that the new run `number` supersedes: those of the previous crawl and of any replay since.
    pub fn delete_superseded_queues(&self, number: u32) -> Result<()> {
        let sql = "
            SELECT id FROM runs
            WHERE crawl = $1 AND number < $2 AND number >= (
                SELECT coalesce(max(number), 0) FROM runs WHERE crawl = $1 AND number < $2 AND NOT is_replay
            )";
        for row in self.query(sql, &[&self.crawl, &i64::from(number)])? {
            self.delete_queue(row.get("id"))?;
        }
        Ok(())
    }

    /// Repeats a statement that deletes a bounded number of rows, until it returns no row.
    fn delete_in_steps(&self, sql: &'static str, parameters: Parameters) -> Result<()> {
        loop {
            if self.query(sql, parameters)?.is_empty() {
                return Ok(());
            }
        }
    }
}
