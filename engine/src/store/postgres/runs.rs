//! Reads the runs of one crawl in the database. A cursor is the number of the last commit that was read.

use std::fs;
use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use scrape_core::config::DatabaseUrl;
use scrape_core::disk;
use scrape_core::model::Stats;
use scrape_core::page::Download;
use tokio_postgres::Row;

use super::attachment;
use super::connection::{Connection, Parameters, RUNTIME, get_u64};
use super::lease::{LEASE_TIMEOUT, WorkerLease, lease_expired};
use crate::store::commit::{Sections, from_bytes, to_bytes};
use crate::store::{Chunk, Cursor, LatestRun, Part, Run, Runs, Tables, Worker, WorkerState};

/// A chunk ends with the commit that brings it to this size.
const TARGET_CHUNK_BYTES: i64 = 1 << 20;

/// Selects the counts of each worker of run `$1`, and the run's active time.
const SELECT_WORKER_STATS: &str = "
    SELECT tally, active_ms
    FROM workers JOIN runs ON runs.id = workers.run
    WHERE workers.run = $1
    ORDER BY workers.id";

/// The runs of one crawl in the database. Clones share one connection.
#[derive(Clone)]
pub struct SharedRuns {
    address: DatabaseUrl,
    /// The crawl's name in the database.
    pub crawl: String,
    /// Whether the table of [`Tables`] is known to exist.
    pub has_seen_crawl_tables: Arc<AtomicBool>,
    /// The folder that holds this machine's archives.
    pub(super) folder: PathBuf,
    /// The connection is opened on first use, and again after a failure.
    connection: Arc<Mutex<Option<Arc<Connection>>>>,
    /// The lease of the worker that reads, if it is a worker. Its outputs get nothing more once the lease may have
    /// expired, since another worker may be writing them.
    worker_lease: Option<Arc<WorkerLease>>,
}

/// Opens the runs of a crawl for reading. It does not connect until they are used.
pub fn open_runs(address: &DatabaseUrl, crawl: &str, folder: &Path) -> Arc<dyn Runs> {
    Arc::new(SharedRuns::new(address, crawl, folder, None))
}

/// One connection through which the runs of many crawls in one database are read. It is opened when it is needed.
#[derive(Default)]
pub struct ReaderConnection(Arc<Mutex<Option<Arc<Connection>>>>);

impl ReaderConnection {
    /// Does what [`open_runs`] does. Every call must give the same `address`.
    pub fn open_runs(&self, address: &DatabaseUrl, crawl: &str, folder: &Path) -> Arc<dyn Runs> {
        Arc::new(SharedRuns { connection: Arc::clone(&self.0), ..SharedRuns::new(address, crawl, folder, None) })
    }
}

/// Reads the counts of a whole run.
pub async fn load_stats(connection: &Connection, run_id: i64) -> Result<Stats> {
    let rows = connection.query(SELECT_WORKER_STATS, &[&run_id]).await?;
    sum_worker_stats(&rows)
}

/// Adds up the rows of [`SELECT_WORKER_STATS`].
fn sum_worker_stats(rows: &[Row]) -> Result<Stats> {
    let mut total = Stats::default();
    for row in rows {
        if let Some(bytes) = row.get("tally") {
            total.add(&from_bytes(bytes)?);
        }
    }
    // Workers crawl at the same time, so the run's active time is not the sum of theirs.
    total.active_ms = rows.first().map_or(0, |row| get_u64(row, "active_ms"));
    Ok(total)
}

/// Decodes a cursor. Commits are numbered from 1, so the start of a run is 0.
fn commit_number(cursor: &Cursor) -> Result<i64> {
    if cursor.0.is_empty() { Ok(0) } else { from_bytes(&cursor.0) }
}

/// Lists a folder. A missing one counts as empty.
fn list_folder(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    if let Some(entries) = disk::if_present(fs::read_dir(folder))? {
        for entry in entries {
            paths.push(entry?.path());
        }
    }
    Ok(paths)
}

impl SharedRuns {
    /// Creates a reader. With a `worker_lease`, its queries fail while that lease is not valid.
    pub fn new(address: &DatabaseUrl, crawl: &str, folder: &Path, worker_lease: Option<Arc<WorkerLease>>) -> Self {
        Self {
            address: address.clone(),
            crawl: crawl.to_owned(),
            has_seen_crawl_tables: Arc::default(),
            folder: folder.to_owned(),
            connection: Arc::default(),
            worker_lease,
        }
    }

    /// Runs a statement and blocks for its rows. A database that has no schema yet gives none.
    pub fn query(&self, sql: &'static str, parameters: Parameters) -> Result<Vec<Row>> {
        let rows = RUNTIME.block_on(self.connect_and_query(sql, parameters))?;
        if let Some(lease) = &self.worker_lease
            && !lease.is_valid()
        {
            return Err(lease_expired().into());
        }
        Ok(rows)
    }

    async fn connect_and_query(&self, sql: &'static str, parameters: Parameters<'_>) -> Result<Vec<Row>> {
        let Some(connection) = self.connect().await? else { return Ok(Vec::new()) };
        let rows = connection.query(sql, parameters).await;
        if rows.is_err() {
            *self.connection.lock() = None;
        }
        rows
    }

    /// Returns the connection, and opens it if necessary. It returns `None` if the database has no schema yet.
    async fn connect(&self) -> Result<Option<Arc<Connection>>> {
        let existing = self.connection.lock().clone();
        if existing.is_some() {
            return Ok(existing);
        }
        let connection = Connection::open(&self.address).await?;
        if !connection.has_schema().await? {
            return Ok(None);
        }
        let connection = Arc::new(connection);
        *self.connection.lock() = Some(Arc::clone(&connection));
        Ok(Some(connection))
    }

    /// Returns the database id of a run, or `None` if the run is not kept. As a parameter, `None` matches no row.
    pub fn run_id(&self, number: u32) -> Result<Option<i64>> {
        let sql = "SELECT id FROM runs WHERE crawl = $1 AND number = $2";
        let rows = self.query(sql, &[&self.crawl, &i64::from(number)])?;
        Ok(rows.first().map(|row| row.get("id")))
    }

    /// Returns the folder on this machine that holds a run's archives, in one subfolder for each worker.
    pub fn archive_folder(&self, run: u32) -> PathBuf {
        self.folder.join(format!("archives/{run}"))
    }

    /// Selects the next commits after `from`. The sections that `parts` does not need come back empty.
    fn select_commits(&self, run: u32, from: &Cursor, parts: &[Part]) -> Result<Vec<Row>> {
        let sql = "
            SELECT number, active_ms,
                CASE WHEN $5 THEN queue ELSE '' END AS queue,
                tally,
                CASE WHEN $6 THEN pages ELSE '' END AS pages,
                CASE WHEN $7 THEN records ELSE '' END AS records,
                CASE WHEN $8 THEN links ELSE '' END AS links
            FROM (
                SELECT *, sum(size) OVER (ORDER BY number) - size AS size_before
                FROM commits
                WHERE run = (SELECT id FROM runs WHERE crawl = $1 AND number = $2)
                    AND number > $3 AND number <= $3 + 500
            ) next
            WHERE size_before < $4::bigint
            ORDER BY number";
        let needs_all = parts.contains(&Part::Visits);
        let needs_queue = needs_all || parts.contains(&Part::Queued);
        let needs_pages = needs_all || parts.contains(&Part::Pages) || parts.contains(&Part::Retries);
        let needs_records = needs_all || parts.contains(&Part::Records);
        let needs_links = needs_all || parts.contains(&Part::Links);
        self.query(
            sql,
            &[
                &self.crawl,
                &i64::from(run),
                &commit_number(from)?,
                &TARGET_CHUNK_BYTES,
                &needs_queue,
                &needs_pages,
                &needs_records,
                &needs_links,
            ],
        )
    }
}

impl Runs for SharedRuns {
    fn folder(&self) -> &Path {
        &self.folder
    }

    fn tables(&self) -> &dyn Tables {
        self
    }

    fn numbers(&self) -> Result<Vec<u32>> {
        let rows = self.query("SELECT number FROM runs WHERE crawl = $1 ORDER BY 1", &[&self.crawl])?;
        Ok(rows.iter().map(|row| get_u64(row, "number") as u32).collect())
    }

    fn run(&self, number: u32) -> Result<Option<Run>> {
        let sql = "SELECT id, run FROM runs WHERE crawl = $1 AND number = $2";
        let Some(row) = self.query(sql, &[&self.crawl, &i64::from(number)])?.pop() else { return Ok(None) };
        let run_id: i64 = row.get("id");
        let stats = sum_worker_stats(&self.query(SELECT_WORKER_STATS, &[&run_id])?)?;
        let run: Run = from_bytes(row.get("run"))?;
        Ok(Some(Run { stats, ..run }))
    }

    fn latest(&self) -> Result<Option<LatestRun>> {
        let sql = "
            SELECT number, EXISTS (
                SELECT FROM workers
                WHERE run = runs.id AND NOT is_retired AND renewed_at >= now() - make_interval(secs => $2)
            ) AS has_live_workers
            FROM runs
            WHERE crawl = $1
            ORDER BY opened_at DESC
            LIMIT 1";
        let rows = self.query(sql, &[&self.crawl, &LEASE_TIMEOUT.as_secs_f64()])?;
        let Some(row) = rows.first() else { return Ok(None) };
        Ok(Some(LatestRun { number: get_u64(row, "number") as u32, is_open: row.get("has_live_workers") }))
    }

    fn archive(&self, run: u32) -> Result<Vec<(PathBuf, Option<u64>)>> {
        let folder = self.archive_folder(run);
        let context = || format!("cannot read {}", folder.display());
        let mut files = Vec::new();
        for worker_folder in list_folder(&folder).with_context(context)? {
            files.extend(list_folder(&worker_folder).with_context(context)?);
        }
        files.sort();
        Ok(files.into_iter().map(|file| (file, None)).collect())
    }

    fn workers(&self, run: u32) -> Result<Vec<Worker>> {
        let sql = "
            SELECT name,
                has_died OR (NOT is_retired AND renewed_at < now() - make_interval(secs => $2)) AS is_lost,
                is_retired,
                lead IS NOT DISTINCT FROM workers.id AS is_leader,
                (
                    SELECT count(*) FROM hosts WHERE run = $1 AND worker = workers.id AND has_work AND NOT is_retired
                ) AS host_count,
                tally
            FROM workers JOIN runs ON runs.id = workers.run
            WHERE workers.run = $1
            ORDER BY is_retired, workers.id";
        let run_id = self.run_id(run)?;

        let mut workers = Vec::new();
        for row in self.query(sql, &[&run_id, &LEASE_TIMEOUT.as_secs_f64()])? {
            let stats = match row.get("tally") {
                Some(bytes) => from_bytes(bytes)?,
                None => Stats::default(),
            };
            let state = match (row.get("is_lost"), row.get("is_retired"), row.get("is_leader")) {
                (true, _, _) => WorkerState::Lost,
                (_, true, _) => WorkerState::Left,
                (_, _, true) => WorkerState::Leading,
                (false, false, false) => WorkerState::Working,
            };
            workers.push(Worker {
                name: row.get("name"),
                state,
                hosts: get_u64(&row, "host_count"),
                fetched: stats.fetched,
                failed: stats.failed(),
                records: stats.records,
            });
        }
        Ok(workers)
    }

    fn read(&self, run: u32, from: &Cursor, parts: &[Part]) -> Result<Option<Chunk>> {
        let mut chunk = Chunk::default();
        let mut last_commit: Option<i64> = None;
        for row in self.select_commits(run, from, parts)? {
            let sections =
                Sections([row.get("queue"), row.get("tally"), row.get("pages"), row.get("records"), row.get("links")]);
            // A commit that queues the failures again must be the first of its chunk.
            if last_commit.is_some() && sections.reopens() {
                break;
            }
            sections.add_to(&mut chunk, parts, self)?;
            // The section holds the worker's active time, and the column holds what the commit added to the run's.
            if let Some(counts) = chunk.counts.last_mut() {
                counts.active_ms = get_u64(&row, "active_ms");
            }
            last_commit = Some(row.get("number"));
            if chunk.has_enough_reused() {
                break;
            }
        }

        let Some(last_commit) = last_commit else { return Ok(None) };
        chunk.next = Cursor(to_bytes(&last_commit));
        Ok(Some(chunk))
    }

    /// Finds nothing. Each worker has its own archive, so the store cannot say where a page is.
    fn response(&self, _run: u32, _from: &Cursor, _url: &str) -> Result<Option<Download>> {
        Ok(None)
    }

    fn contains_cursor(&self, run: u32, cursor: &Cursor) -> Result<bool> {
        let run_id = self.run_id(run)?;
        let commit = commit_number(cursor)?;
        let rows = self.query("SELECT 1 FROM runs WHERE id = $1 AND commits >= $2", &[&run_id, &commit])?;
        Ok(!rows.is_empty())
    }

    fn unfinished_hosts(&self, run: u32) -> Result<Vec<String>> {
        let run_id = self.run_id(run)?;
        let rows = self.query("SELECT name FROM hosts WHERE run = $1 AND has_work", &[&run_id])?;
        Ok(rows.iter().map(|row| row.get("name")).collect())
    }

    fn attachment(&self, run: u32, name: &str) -> Result<Option<Box<dyn BufRead>>> {
        attachment::open(self, run, name)
    }

    fn write_attachment(
        &self,
        run: u32,
        name: &str,
        write: &mut dyn FnMut(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        attachment::replace(self, run, name, write)
    }

    fn remove_orphaned_archives(&self) -> Result<()> {
        self.delete_orphaned_archives()
    }

    fn remove(&self, run: u32) -> Result<()> {
        self.delete_run(run)
    }
}
