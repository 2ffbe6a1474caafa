//! The runs of one crawl in the database. A cursor is the number of a commit.

use std::fs;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use tokio_postgres::Row;

use super::connection::{Link, Parameters, RUNTIME};
use super::{Disconnected, LEASE, Tenure, lapsed};
use crate::store::commit::{Sections, from_bytes, to_bytes};
use crate::store::{Chunk, Cursor, Part, Run, Runs, Worker};
use scrape_core::config::DatabaseUrl;
use scrape_core::disk;
use scrape_core::model::Stats;
use scrape_core::page::Download;

const READ_AT_ONCE: i64 = 1 << 20;
const PART_BYTES: usize = 1 << 20;
/// So that no statement takes long.
const HOSTS_EMPTIED_AT_ONCE: usize = 100;

#[derive(Clone)]
pub struct SharedRuns {
    address: DatabaseUrl,
    crawl: String,
    folder: PathBuf,
    /// Made on first use, and again after a failure.
    link: Arc<Mutex<Option<Arc<Link>>>>,
    /// A worker's outputs get nothing more once its lease is in doubt, since another may be writing them.
    tenure: Option<Arc<Tenure>>,
}

pub fn runs(address: &DatabaseUrl, crawl: &str, folder: &Path) -> Arc<dyn Runs> {
    Arc::new(SharedRuns::new(address, crawl, folder, None))
}

fn sum(rows: &[Row]) -> Result<Stats> {
    let mut total = Stats::default();
    for bytes in rows.iter().filter_map(|row| row.get(0)) {
        total.add(&from_bytes(bytes)?);
    }
    Ok(Stats { active_ms: rows.first().map_or(0, |row| row.get::<_, i64>(1) as u64), ..total })
}

const TALLIES: &str = "SELECT tally, active_ms FROM workers JOIN runs ON runs.id = workers.run WHERE workers.run = $1 ORDER BY workers.id";

pub async fn stats_of(link: &Link, run: i64) -> Result<Stats> {
    sum(&link.rows(TALLIES, &[&run]).await?)
}

fn place(cursor: &Cursor) -> Result<i64> {
    if cursor.0.is_empty() { Ok(0) } else { Ok(from_bytes(&cursor.0)?) }
}

impl SharedRuns {
    pub(super) fn new(address: &DatabaseUrl, crawl: &str, folder: &Path, tenure: Option<Arc<Tenure>>) -> Self {
        Self {
            address: address.clone(),
            crawl: crawl.to_owned(),
            folder: folder.to_owned(),
            link: Arc::default(),
            tenure,
        }
    }

    /// A database that has no schema yet gives no rows.
    fn rows(&self, sql: &'static str, parameters: Parameters) -> Result<Vec<Row>> {
        let slot = || self.link.lock().unwrap_or_else(PoisonError::into_inner);
        let known = slot().clone();
        let rows = RUNTIME.block_on(async {
            let link = match known {
                Some(link) => link,
                None => match Link::open(&self.address).await? {
                    link if link.has_schema().await? => Arc::clone(slot().insert(Arc::new(link))),
                    _ => return Ok(Vec::new()),
                },
            };
            link.rows(sql, parameters).await.inspect_err(|_| *slot() = None)
        })?;
        if self.tenure.as_ref().is_some_and(|tenure| !tenure.is_sure()) { Err(lapsed().into()) } else { Ok(rows) }
    }

    /// None if the run is not kept.
    fn id(&self, number: u32) -> Result<Option<i64>> {
        Ok(self
            .rows("SELECT id FROM runs WHERE crawl = $1 AND number = $2", &[&self.crawl, &i64::from(number)])?
            .first()
            .map(|row| row.get(0)))
    }

    pub(super) fn archive_folder(&self, run: u32) -> PathBuf {
        self.folder.join(format!("archives/{run}"))
    }

    /// The queue and fingerprints of a run that can no longer be resumed are of no use.
    fn empty_queue(&self, id: i64) -> Result<()> {
        let hosts: Vec<i64> = self
            .rows("SELECT id FROM hosts WHERE run = $1 UNION ALL SELECT -$1", &[&id])?
            .iter()
            .map(|row| row.get(0))
            .collect();
        for some in hosts.chunks(HOSTS_EMPTIED_AT_ONCE) {
            let sql = "WITH a AS (DELETE FROM queue WHERE (host, priority, ticket) IN (SELECT host, priority, ticket FROM queue WHERE host = ANY ($1) LIMIT 200000) RETURNING 1),
                b AS (DELETE FROM seen WHERE (host, fingerprint) IN (SELECT host, fingerprint FROM seen WHERE host = ANY ($1) LIMIT 200000) RETURNING 1)
                SELECT 1 WHERE (SELECT count(*) FROM a) + (SELECT count(*) FROM b) >= 200000";
            while !self.rows(sql, &[&some])?.is_empty() {}
        }
        Ok(())
    }

    pub(super) fn empty_queues_before(&self, number: u32) -> Result<()> {
        let sql = "SELECT id FROM runs WHERE crawl = $1 AND number < $2 AND number >= (
            SELECT coalesce(max(number), 0) FROM runs WHERE crawl = $1 AND number < $2 AND NOT is_replay)";
        self.rows(sql, &[&self.crawl, &i64::from(number)])?.iter().try_for_each(|row| self.empty_queue(row.get(0)))
    }
}

/// An attachment, a part at a time.
struct Parts {
    runs: SharedRuns,
    run: Option<i64>,
    name: String,
    next: i64,
    current: io::Cursor<Vec<u8>>,
}

impl Parts {
    fn new(runs: &SharedRuns, run: u32, name: String) -> Result<Self> {
        Ok(Self { runs: runs.clone(), run: runs.id(run)?, name, next: 0, current: io::Cursor::default() })
    }

    fn advance(&mut self) -> Result<bool> {
        let row = self
            .runs
            .rows(
                "SELECT bytes FROM attachments WHERE (run, name, part) = ($1, $2, $3)",
                &[&self.run, &self.name, &self.next],
            )?
            .pop();
        (self.next, self.current) = (self.next + 1, io::Cursor::new(row.as_ref().map_or(Vec::new(), |row| row.get(0))));
        Ok(row.is_some())
    }
}

/// `Lost::is_behind` can still see through it.
fn as_io_error(error: anyhow::Error) -> io::Error {
    error.downcast::<Disconnected>().map_or_else(io::Error::other, io::Error::other)
}

impl Read for Parts {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.fill_buf()?.is_empty() && self.advance().map_err(as_io_error)? {}
        self.current.read(buffer)
    }
}

impl Write for Parts {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self
            .runs
            .rows("INSERT INTO attachments VALUES ($1, $2, $3, $4)", &[&self.run, &self.name, &self.next, &bytes]);
        written.map_err(as_io_error)?;
        self.next += 1;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Runs for SharedRuns {
    fn numbers(&self) -> Result<Vec<u32>> {
        Ok(self
            .rows("SELECT number FROM runs WHERE crawl = $1 ORDER BY 1", &[&self.crawl])?
            .iter()
            .map(|row| row.get::<_, i64>(0) as u32)
            .collect())
    }

    fn run(&self, number: u32) -> Result<Option<Run>> {
        let row = self
            .rows("SELECT id, run FROM runs WHERE crawl = $1 AND number = $2", &[&self.crawl, &i64::from(number)])?
            .pop();
        row.map(|row| {
            Ok(Run { stats: sum(&self.rows(TALLIES, &[&row.get::<_, i64>(0)])?)?, ..from_bytes(row.get(1))? })
        })
        .transpose()
    }

    fn latest(&self) -> Result<Option<(u32, bool)>> {
        let sql = "SELECT number, EXISTS (SELECT FROM workers WHERE run = runs.id AND NOT is_retired AND renewed_at >= now() - make_interval(secs => $2))
            FROM runs WHERE crawl = $1 ORDER BY opened_at DESC LIMIT 1";
        Ok(self
            .rows(sql, &[&self.crawl, &LEASE.as_secs_f64()])?
            .first()
            .map(|row| (row.get::<_, i64>(0) as u32, row.get(1))))
    }

    fn archive(&self, run: u32) -> Result<Vec<(PathBuf, Option<u64>)>> {
        let inside = |folder: PathBuf| -> io::Result<Vec<PathBuf>> {
            disk::if_present(fs::read_dir(folder))?.into_iter().flatten().map(|entry| Ok(entry?.path())).collect()
        };
        let files = inside(self.archive_folder(run))
            .and_then(|workers| workers.into_iter().map(inside).collect::<io::Result<Vec<_>>>());
        let mut files = files.with_context(|| format!("cannot read {}", self.archive_folder(run).display()))?.concat();
        files.sort();
        Ok(files.into_iter().map(|file| (file, None)).collect())
    }

    fn workers(&self, run: u32) -> Result<Vec<Worker>> {
        let sql = "SELECT name, CASE WHEN has_died OR (NOT is_retired AND renewed_at < now() - make_interval(secs => $2)) THEN 'lost'
                    WHEN is_retired THEN 'left' WHEN lead = workers.id THEN 'leading' ELSE 'working' END,
                (SELECT count(*) FROM hosts WHERE run = $1 AND worker = workers.id AND has_work AND NOT is_retired), tally
            FROM workers JOIN runs ON runs.id = workers.run WHERE workers.run = $1 ORDER BY is_retired, workers.id";
        let worker = |row: &Row| {
            let stats: Stats = row.get::<_, Option<&[u8]>>(3).map(from_bytes).transpose()?.unwrap_or_default();
            let hosts = row.get::<_, i64>(2) as u64;
            Ok(Worker {
                name: row.get(0),
                state: row.get(1),
                hosts,
                fetched: stats.fetched,
                failed: stats.failed(),
                records: stats.records,
            })
        };
        self.rows(sql, &[&self.id(run)?, &LEASE.as_secs_f64()])?.iter().map(worker).collect()
    }

    fn read(&self, run: u32, from: &Cursor, parts: &[Part]) -> Result<Option<Chunk>> {
        let sql = "SELECT number, active_ms, CASE WHEN $5 THEN queue ELSE '' END, tally, CASE WHEN $6 THEN pages ELSE '' END,
                CASE WHEN $7 THEN records ELSE '' END, CASE WHEN $8 THEN links ELSE '' END
            FROM (SELECT *, sum(size) OVER (ORDER BY number) - size AS before FROM commits
                WHERE run = (SELECT id FROM runs WHERE crawl = $1 AND number = $2) AND number > $3 AND number <= $3 + 500) next
            WHERE before < $4::bigint ORDER BY number";
        let [queue, pages, records, links] =
            [&[Part::Queued][..], &[Part::Pages, Part::Retries], &[Part::Records], &[Part::Links]]
                .map(|needs| parts.iter().any(|part| needs.contains(part)));
        let (mut chunk, mut reached) = (Chunk::default(), None::<i64>);
        for row in self.rows(
            sql,
            &[&self.crawl, &i64::from(run), &place(from)?, &READ_AT_ONCE, &queue, &pages, &records, &links],
        )? {
            let sections = Sections([2, 3, 4, 5, 6].map(|at| row.get(at)));
            if reached.is_some() && sections.reopens() {
                break;
            }
            sections.add_to(&mut chunk, parts)?;
            chunk.counts.last_mut().into_iter().for_each(|counts| counts.active_ms = row.get::<_, i64>(1) as u64);
            reached = Some(row.get(0));
        }
        Ok(reached.map(|reached| Chunk { next: Cursor(to_bytes(&reached)), ..chunk }))
    }

    /// Each worker has its own archive, so the store cannot say where a page is.
    fn response(&self, _: u32, _: &Cursor, _: &str) -> Result<Option<Download>> {
        Ok(None)
    }

    fn holds(&self, run: u32, cursor: &Cursor) -> Result<bool> {
        Ok(!self
            .rows("SELECT 1 FROM runs WHERE id = $1 AND commits >= $2", &[&self.id(run)?, &place(cursor)?])?
            .is_empty())
    }

    fn unfinished_hosts(&self, run: u32) -> Result<Vec<String>> {
        Ok(self
            .rows("SELECT name FROM hosts WHERE run = $1 AND has_work", &[&self.id(run)?])?
            .iter()
            .map(|row| row.get(0))
            .collect())
    }

    fn attachment(&self, run: u32, name: &str) -> Result<Option<Box<dyn BufRead>>> {
        let mut parts = Parts::new(self, run, name.to_owned())?;
        Ok(parts.advance()?.then(|| Box::new(BufReader::new(parts)) as _))
    }

    fn attach(&self, run: u32, name: &str, write: &mut dyn FnMut(&mut dyn Write) -> Result<()>) -> Result<()> {
        let draft = Parts::new(self, run, format!("{name}.new"))?;
        let (id, draft_name, mut into) = (draft.run, draft.name.clone(), BufWriter::with_capacity(PART_BYTES, draft));
        self.rows("DELETE FROM attachments WHERE run = $1 AND name = $2", &[&id, &draft_name])?;
        write(&mut into).and_then(|()| Ok(into.flush()?))?;
        // The subquery makes the old parts go first.
        let sql = "WITH old AS (DELETE FROM attachments WHERE run = $1 AND name = $2 RETURNING 1)
            UPDATE attachments SET name = $2 WHERE run = $1 AND name = $3 AND (SELECT count(*) FROM old) >= 0";
        self.rows(sql, &[&id, &name, &draft_name]).map(drop)
    }

    fn remove_strays(&self) -> Result<()> {
        let kept = self.numbers()?;
        for entry in disk::if_present(fs::read_dir(self.folder.join("archives")))?.into_iter().flatten() {
            let number = entry?.file_name().to_str().and_then(|name| name.parse::<u32>().ok());
            if let Some(number) = number.filter(|number| !kept.contains(number) && kept.last() > Some(number)) {
                disk::if_present(fs::remove_dir_all(self.archive_folder(number)))?;
            }
        }
        Ok(())
    }

    /// Its row goes last, so that a removal which is cut short is taken up again.
    fn remove(&self, run: u32) -> Result<()> {
        let Some(id) = self.id(run)? else { return Ok(()) };
        self.empty_queue(id)?;
        let sql = "DELETE FROM commits WHERE run = $1 AND number > (SELECT max(number) - 1000 FROM commits WHERE run = $1) RETURNING 1";
        while !self.rows(sql, &[&id])?.is_empty() {}
        self.rows("WITH hosts AS (DELETE FROM hosts WHERE run = $1) DELETE FROM runs WHERE id = $1", &[&id])?;
        let folder = self.archive_folder(run);
        disk::if_present(fs::remove_dir_all(&folder))
            .map(drop)
            .with_context(|| format!("cannot remove {}", folder.display()))
    }
}
