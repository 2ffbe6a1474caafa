//! Reads a run from outside the process that may be writing it. sled admits one process, so this uses the manifest and
//! the log alone.

use std::path::Path;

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

impl StoredRun {
    /// Opens the numbered run or the latest, with everything committed to it so far.
    pub fn open(state: &Path, number: Option<u32>) -> Result<Self> {
        let folder = Folder::at(state)?;
        let latest = folder
            .latest()?
            .with_context(|| format!("there is no run in {} yet; start one with `engine run`", state.display()))?;
        let number = number.unwrap_or(latest);
        let is_locked = folder.is_locked();
        let mut checkpoint = folder
            .read_manifest(number)?
            .with_context(|| format!("there is no run {number}; the latest is run {latest}"))?;
        let mut frames = Frames::open(&folder.log(number), checkpoint.log_length, None)?;
        while let Some(frame) = frames.next()? {
            for change in frame.values::<TallyChange>(Section::Tally) {
                change?.apply_to(&mut checkpoint.run.tally);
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

    fn each_frame(&self, mut visit: impl FnMut(Frame) -> Result<()>) -> Result<()> {
        let Checkpoint { run, log_length } = &self.checkpoint;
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
