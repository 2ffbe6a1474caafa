//! Reading what runs have committed, from inside the process that is writing them or from outside it.

use std::io::{BufRead, Write};
use std::path::PathBuf;

use anyhow::Result;
use bincode::{Decode, Encode};

use super::{Run, Worker};
use scrape_core::model::{PageEntry, PageLinks, Record, Request, Stats};
use scrape_core::page::Download;

/// A place in a run, which only the store that made it can read. The default is the start.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub struct Cursor(pub Vec<u8>);

/// What to read besides the place that has been reached.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Records,
    Pages,
    Links,
    Queued,
    Counts,
    Retries,
}

/// A bounded number of commits.
#[derive(Default)]
pub struct Chunk {
    pub records: Vec<Record>,
    pub pages: Vec<PageEntry>,
    pub links: Vec<PageLinks>,
    pub queued: Vec<Request>,
    /// What each commit added.
    pub counts: Vec<Stats>,
    /// What `--retry-failed` would queue.
    pub retries: Vec<Request>,
    /// Whether the failures of earlier chunks have been queued again, so that their entries no longer stand.
    pub reopens: bool,
    pub next: Cursor,
}

/// Every method may block.
pub trait Runs: Send + Sync {
    /// The runs that are kept, oldest first.
    fn numbers(&self) -> Result<Vec<u32>>;

    fn run(&self, number: u32) -> Result<Option<Run>>;

    /// The run that was opened last, and whether a process has it open.
    fn latest(&self) -> Result<Option<(u32, bool)>>;

    /// Its WARC files on this machine, each with how much of it is known to be whole.
    fn archive(&self, run: u32) -> Result<Vec<(PathBuf, Option<u64>)>>;

    /// None unless the run is shared.
    fn workers(&self, _run: u32) -> Result<Vec<Worker>> {
        Ok(Vec::new())
    }

    /// What was committed after `from`. None at the end, or if the run is not kept.
    fn read(&self, run: u32, from: &Cursor, parts: &[Part]) -> Result<Option<Chunk>>;

    /// The archived response of the first page after `from` that is logged as `url`.
    fn response(&self, run: u32, from: &Cursor, url: &str) -> Result<Option<Download>>;

    /// False if commits up to the cursor have since been lost.
    fn holds(&self, run: u32, cursor: &Cursor) -> Result<bool>;

    /// Removes this machine's archives of runs that another worker has removed.
    fn remove_strays(&self) -> Result<()> {
        Ok(())
    }

    /// The hosts that still have requests queued.
    fn unfinished_hosts(&self, run: u32) -> Result<Vec<String>>;

    /// Something that has been worked out from a run, and is kept with it.
    fn attachment(&self, run: u32, name: &str) -> Result<Option<Box<dyn BufRead>>>;

    /// Replaces an attachment whole, or not at all.
    fn attach(&self, run: u32, name: &str, write: &mut dyn FnMut(&mut dyn Write) -> Result<()>) -> Result<()>;

    fn remove(&self, run: u32) -> Result<()>;
}

impl dyn Runs + '_ {
    pub fn each_chunk(&self, run: u32, parts: &[Part], mut visit: impl FnMut(Chunk) -> Result<()>) -> Result<()> {
        let mut cursor = Cursor::default();
        while let Some(mut chunk) = self.read(run, &cursor, parts)? {
            cursor = std::mem::take(&mut chunk.next);
            visit(chunk)?;
        }
        Ok(())
    }

    pub fn each_record(&self, run: u32, mut visit: impl FnMut(Record) -> Result<()>) -> Result<()> {
        self.each_chunk(run, &[Part::Records], |chunk| chunk.records.into_iter().try_for_each(&mut visit))
    }

    /// Visits the page log. A failure that was queued again is left out.
    pub fn each_page(&self, run: u32, mut visit: impl FnMut(PageEntry) -> Result<()>) -> Result<()> {
        let mut reopenings_left = 0_usize;
        self.each_chunk(run, &[], |chunk| {
            reopenings_left += usize::from(chunk.reopens);
            Ok(())
        })?;
        self.each_chunk(run, &[Part::Pages], |chunk| {
            reopenings_left = reopenings_left.saturating_sub(chunk.reopens.into());
            chunk.pages.into_iter().filter(|page| page.error.is_none() || reopenings_left == 0).try_for_each(&mut visit)
        })
    }

    /// The finished runs up to `number`, the newest first.
    pub fn finished(&self, number: u32) -> Result<impl Iterator<Item = Result<Run>>> {
        let numbers = self.numbers()?.into_iter().rev().filter(move |&other| other <= number);
        let runs = numbers.filter_map(|number| self.run(number).transpose());
        Ok(runs.filter(|run| !run.as_ref().is_ok_and(|run| run.finished.is_none())))
    }
}
