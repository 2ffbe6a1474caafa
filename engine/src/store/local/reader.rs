//! Reads a run from outside the process that may be writing it. sled admits one process, so this uses the manifest and
//! the log alone.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::draft::TallyChange;
use super::folder::{Checkpoint, Folder};
use super::log::{Frames, Section};
use super::runs::FolderRuns;

use crate::store::{Run, Runs};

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

/// A run's manifest, with everything committed since it was written.
pub(super) fn up_to_date(folder: &Folder, number: u32) -> Result<Option<Checkpoint>> {
    let Some(mut checkpoint) = folder.read_manifest(number)? else { return Ok(None) };
    let mut frames = Frames::open(&folder.log(number), checkpoint.log_length, None)?;
    while let Some(frame) = frames.next()? {
        for change in frame.values::<TallyChange>(Section::Tally) {
            change?.apply_to(&mut checkpoint);
        }
    }
    Ok(Some(Checkpoint { log_length: frames.position(), ..checkpoint }))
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
        let missing = || match number < highest {
            true => format!("run {number} is no longer kept"),
            false => format!("there is no run {number}; the last is run {highest}"),
        };
        let checkpoint = up_to_date(&folder, number)?.with_context(missing)?;
        let is_running = is_locked && number == latest && checkpoint.run.finished.is_none();
        Ok(Self { folder, checkpoint, is_running })
    }

    pub fn runs(&self) -> Arc<dyn Runs> {
        Arc::new(FolderRuns { folder: self.folder.clone(), open: None })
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
}
