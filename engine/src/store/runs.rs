//! The interface for reading what runs have committed, from the process that is writing them or from any other.

use std::io::{BufRead, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use bincode::{Decode, Encode};
use scrape_core::model::{PageEntry, PageLinks, Record, Request, Stats};
use scrape_core::page::Download;

use super::{Run, Tables, Visit, Worker};

/// A chunk ends with the commit that brings its reused records and links to this size.
const TARGET_REUSED_BYTES: usize = 1 << 20;

/// A position in a run, which only the store that made it can interpret. The default is the start of the run.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub struct Cursor(pub Vec<u8>);

/// A kind of data that a reader can ask for. The lists in a [`Chunk`] that were not asked for stay empty.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    /// Fills [`Chunk::records`].
    Records,
    /// Fills [`Chunk::pages`].
    Pages,
    /// Fills [`Chunk::links`].
    Links,
    /// Fills [`Chunk::queued`].
    Queued,
    /// Fills [`Chunk::counts`].
    Counts,
    /// Fills [`Chunk::retries`].
    Retries,
    /// Fills [`Chunk::visits`].
    Visits,
    /// Fills [`Chunk::reused_versions`] and [`Chunk::input_rows`].
    References,
}

/// The contents of a bounded number of consecutive commits.
#[derive(Default)]
pub struct Chunk {
    /// The extracted records.
    pub records: Vec<Record>,
    /// The entries of the page log.
    pub pages: Vec<PageEntry>,
    /// The links of each page.
    pub links: Vec<PageLinks>,
    /// The requests that were added to the queue.
    pub queued: Vec<Request>,
    /// What each commit added to the run's counts.
    pub counts: Vec<Stats>,
    /// The requests that `--retry-failed` would queue.
    pub retries: Vec<Request>,
    /// Each page that was fetched, together with what it gave.
    pub visits: Vec<Visit>,
    /// The keys of the records and links that were reused from earlier runs.
    pub reused_versions: Vec<u64>,
    /// The ids of the input rows that gave records. One may occur several times.
    pub input_rows: Vec<u64>,
    /// The size of the reused records and links that have been read for this chunk.
    pub reused_bytes: usize,
    /// Whether the failures of earlier chunks have been queued again, which supersedes their page log entries. A commit
    /// that does this is always the first of its chunk.
    pub reopens: bool,
    /// The position after these commits.
    pub next: Cursor,
}

impl Chunk {
    /// Returns whether the chunk should end, though the commits themselves are small.
    pub(super) fn has_enough_reused(&self) -> bool {
        self.reused_bytes >= TARGET_REUSED_BYTES
    }
}

/// The run of a crawl that was opened last.
#[derive(Clone, Copy)]
pub struct LatestRun {
    /// The run's number.
    pub number: u32,
    /// Whether a process has it open.
    pub is_open: bool,
}

/// The stored runs of one crawl. Every method may block.
pub trait Runs: Send + Sync {
    /// Returns the crawl's state folder on this machine, which need not exist.
    fn folder(&self) -> &Path;

    /// Returns the crawl's tables.
    fn tables(&self) -> &dyn Tables;

    /// Returns the numbers of the runs that are kept, oldest first.
    fn numbers(&self) -> Result<Vec<u32>>;

    /// Returns a run with its current counts, or `None` if it is not kept.
    fn run(&self, number: u32) -> Result<Option<Run>>;

    /// Returns the run that was opened last.
    fn latest(&self) -> Result<Option<LatestRun>>;

    /// Returns the run's WARC files on this machine. A file has a length if only that much is known to be complete.
    fn archive(&self, run: u32) -> Result<Vec<(PathBuf, Option<u64>)>>;

    /// Returns the workers that have joined the run. There are none unless the run is shared.
    fn workers(&self, _run: u32) -> Result<Vec<Worker>> {
        Ok(Vec::new())
    }

    /// Reads the next commits after `from`. It returns `None` at the end, or if the run is not kept.
    fn read(&self, run: u32, from: &Cursor, parts: &[Part]) -> Result<Option<Chunk>>;

    /// Returns the archived response of the first page after `from` that is logged as `url`.
    fn response(&self, run: u32, from: &Cursor, url: &str) -> Result<Option<Download>>;

    /// Returns whether the run still has the commits up to `cursor`. Damage to the store can lose them.
    fn contains_cursor(&self, run: u32, cursor: &Cursor) -> Result<bool>;

    /// Removes this machine's archives of runs that another worker has removed.
    fn remove_orphaned_archives(&self) -> Result<()> {
        Ok(())
    }

    /// Returns the hosts that still have requests queued.
    fn unfinished_hosts(&self, run: u32) -> Result<Vec<String>>;

    /// Opens an attachment, which is a named file that was computed from a run and is kept with it.
    fn attachment(&self, run: u32, name: &str) -> Result<Option<Box<dyn BufRead>>>;

    /// Replaces an attachment atomically with what `write` produces.
    fn write_attachment(&self, run: u32, name: &str, write: &mut dyn FnMut(&mut dyn Write) -> Result<()>)
    -> Result<()>;

    /// Removes a run, with its attachments and its archive on this machine.
    fn remove(&self, run: u32) -> Result<()>;
}

impl dyn Runs + '_ {
    /// Returns the chunks of a run after `from`, in order. Each is read when it is asked for, and an error is the last.
    pub fn chunks(&self, run: u32, from: Cursor, parts: &[Part]) -> impl Iterator<Item = Result<Chunk>> {
        let mut cursor = Some(from);
        std::iter::from_fn(move || {
            let chunk = self.read(run, &cursor.take()?, parts).transpose()?;
            cursor = chunk.as_ref().ok().map(|chunk| chunk.next.clone());
            Some(chunk)
        })
    }

    /// Calls `visit` with each chunk of a run, in order.
    pub fn each_chunk(&self, run: u32, parts: &[Part], mut visit: impl FnMut(Chunk) -> Result<()>) -> Result<()> {
        self.chunks(run, Cursor::default(), parts).try_for_each(|chunk| visit(chunk?))
    }

    /// Calls `visit` with each record of a run, in order.
    pub fn each_record(&self, run: u32, mut visit: impl FnMut(Record) -> Result<()>) -> Result<()> {
        self.each_chunk(run, &[Part::Records], |chunk| {
            for record in chunk.records {
                visit(record)?;
            }
            Ok(())
        })
    }

    /// Calls `visit` with each entry of the page log. A failure that was queued again is left out.
    pub fn each_page(&self, run: u32, mut visit: impl FnMut(PageEntry) -> Result<()>) -> Result<()> {
        // Only the failures after the last reopening count, so a first pass finds out how many reopenings there are.
        let mut reopenings_ahead = 0_usize;
        self.each_chunk(run, &[], |chunk| {
            if chunk.reopens {
                reopenings_ahead += 1;
            }
            Ok(())
        })?;

        self.each_chunk(run, &[Part::Pages], |chunk| {
            if chunk.reopens {
                reopenings_ahead = reopenings_ahead.saturating_sub(1);
            }
            for page in chunk.pages {
                if page.error.is_none() || reopenings_ahead == 0 {
                    visit(page)?;
                }
            }
            Ok(())
        })
    }

    /// Returns the newest run that has finished.
    pub fn last_finished(&self) -> Result<Option<Run>> {
        self.finished(u32::MAX)?.next().transpose()
    }

    /// Returns the finished runs whose numbers are at most `max_number`, newest first.
    pub fn finished(&self, max_number: u32) -> Result<impl Iterator<Item = Result<Run>>> {
        let numbers = self.numbers()?.into_iter().rev().filter(move |&number| number <= max_number);
        Ok(numbers.filter_map(|number| match self.run(number) {
            Ok(Some(run)) if run.finished.is_some() => Some(Ok(run)),
            Ok(_) => None,
            Err(error) => Some(Err(error)),
        }))
    }
}
