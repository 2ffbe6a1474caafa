//! Reads a run from outside the process that may be writing it. sled admits one process, so this uses the manifest and
//! the log alone.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::draft::{LoggedPage, TallyChange};
use super::folder::{Checkpoint, Folder};
use super::log::{Frame, Frames, Section};
use crate::model::{PageEntry, Record, Request};
use crate::store::Run;

pub struct StoredRun {
    folder: Folder,
    checkpoint: Checkpoint,
    pub is_running: bool,
}

/// A crawl that has been resumed since a replay is later than it.
fn latest_opened(folder: &Folder, highest: u32) -> u32 {
    let runs = [folder.crawl_up_to(highest), folder.read_manifest(highest)].into_iter().flatten().flatten();
    runs.map(|checkpoint| checkpoint.run).max_by_key(|run| run.opened_at).map_or(highest, |run| run.number)
}

impl StoredRun {
    pub fn exists_in(state: &Path) -> Result<bool> {
        Ok(Folder::at(state)?.latest()?.is_some())
    }

    /// Opens the numbered run or the latest, with everything committed to it so far.
    pub fn open(state: &Path, number: Option<u32>) -> Result<Self> {
        let folder = Folder::at(state)?;
        let highest = folder
            .latest()?
            .with_context(|| format!("there is no run in {} yet; start one with `engine run`", state.display()))?;
        let latest = latest_opened(&folder, highest);
        let number = number.unwrap_or(latest);
        let is_locked = folder.is_locked();
        let mut checkpoint = folder
            .read_manifest(number)?
            .with_context(|| format!("there is no run {number}; the last is run {highest}"))?;
        let mut frames = Frames::open(&folder.log(number), checkpoint.log_length, None)?;
        while let Some(frame) = frames.next()? {
            for change in frame.values::<TallyChange>(Section::Tally) {
                change?.apply_to(&mut checkpoint);
            }
        }
        checkpoint.log_length = frames.position();
        let is_running = is_locked && number == latest && checkpoint.run.finished.is_none();
        Ok(Self { folder, checkpoint, is_running })
    }

    pub(super) fn of(folder: Folder, checkpoint: Checkpoint) -> Self {
        Self { folder, checkpoint, is_running: true }
    }

    pub fn run(&self) -> &Run {
        &self.checkpoint.run
    }

    /// Its WARC files, each with how much of it is known to be whole.
    pub fn archive(&self) -> Vec<(PathBuf, Option<u64>)> {
        self.checkpoint.archive.files(&self.folder.archive(self.run().number))
    }

    /// This run, or else the nearest before it, that has an archive.
    pub fn or_last_archived(&self) -> Result<Option<Self>> {
        for number in (1..=self.run().number).rev().filter(|&number| self.folder.archive(number).exists()) {
            let run = Self::open(self.folder.path(), Some(number))?;
            if !run.archive().is_empty() {
                return Ok(Some(run));
            }
        }
        Ok(None)
    }

    fn each_frame(&self, mut visit: impl FnMut(Frame) -> Result<()>) -> Result<()> {
        let Checkpoint { run, log_length, .. } = &self.checkpoint;
        let mut frames = Frames::open(&self.folder.log(run.number), 0, Some(*log_length))?;
        while let Some(frame) = frames.next()? {
            visit(frame)?;
        }
        frames.expect_reached(*log_length)
    }

    pub fn each_record(&self, mut visit: impl FnMut(Record) -> Result<()>) -> Result<()> {
        self.each_frame(|frame| frame.values(Section::Records).try_for_each(|record| visit(record?)))
    }

    /// Visits the page log, with what would try each failure again. A failure that was queued again is left out.
    pub fn each_page(&self, mut visit: impl FnMut(PageEntry, Option<Request>) -> Result<()>) -> Result<()> {
        let mut reopened_at = 0;
        self.each_frame(|frame| {
            if frame.values::<TallyChange>(Section::Tally).flatten().any(|change| change.reopens) {
                reopened_at = frame.end;
            }
            Ok(())
        })?;
        self.each_frame(|frame| {
            for page in frame.values(Section::Pages) {
                let LoggedPage { entry, retry } = page?;
                if entry.error.is_none() || frame.start >= reopened_at {
                    visit(entry, retry)?;
                }
            }
            Ok(())
        })
    }
}
