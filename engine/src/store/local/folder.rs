//! The state folder's layout, its lock, and the manifests through which other processes read it.
//!
//! ```text
//! format                 the format version, as a number
//! lock                   locked while a run is open
//! catalog.sled/          runs, checkpoints, output cursors, host memos
//! runs/N/log             the run's commits
//! runs/N/manifest.json   a copy of the run's latest checkpoint
//! runs/N/archive/        the responses, as WARC files
//! runs/N/*.jsonl         attachments
//! runs/N/cookies         readable by the owner alone
//! ```

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};

use crate::store::Run;
use crate::store::commit::{ArchiveEnd, StatsChange};
use scrape_core::disk::{self, Readers};

const FORMAT: u32 = 1;

/// A run as of the first `log_length` bytes of its log, which are known to have been synced.
#[derive(Clone, Encode, Decode, Serialize, Deserialize)]
pub struct Checkpoint {
    pub run: Run,
    pub log_length: u64,
    pub archive: ArchiveEnd,
}

#[derive(Clone)]
pub struct Folder(PathBuf);

impl Folder {
    /// Refuses a folder of a newer format. The folder need not exist.
    pub fn at(path: &Path) -> Result<Self> {
        let file = path.join("format");
        let written =
            disk::if_present(fs::read_to_string(&file)).with_context(|| format!("cannot read {}", file.display()))?;
        match written.as_deref().map(|text| text.trim().parse::<u32>()) {
            None | Some(Ok(FORMAT)) => Ok(Self(path.to_owned())),
            Some(Ok(other)) => bail!(
                "{} holds state in format {other}, and this engine reads format {FORMAT}; upgrade the engine, or set `state` \
                 to another folder",
                path.display()
            ),
            Some(Err(_)) => bail!("{} does not hold a format version; is `state` the right folder?", file.display()),
        }
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn catalog(&self) -> PathBuf {
        self.0.join("catalog.sled")
    }

    pub fn run(&self, number: u32) -> PathBuf {
        self.0.join("runs").join(number.to_string())
    }

    pub fn log(&self, number: u32) -> PathBuf {
        self.run(number).join("log")
    }

    pub fn archive(&self, number: u32) -> PathBuf {
        self.run(number).join("archive")
    }

    pub fn cookies(&self, number: u32) -> PathBuf {
        self.run(number).join("cookies")
    }

    fn manifest(&self, number: u32) -> PathBuf {
        self.run(number).join("manifest.json")
    }

    /// Creates the folder if need be. The lock lasts as long as the file is open.
    pub fn lock(&self) -> Result<File> {
        let context = || format!("cannot keep state in {}", self.0.display());
        fs::create_dir_all(self.0.join("runs")).with_context(context)?;
        let lock = File::options().create(true).append(true).open(self.0.join("lock")).with_context(context)?;
        // `is_locked` holds the lock for an instant, which must not look like a running crawl.
        for _ in 0..25 {
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(error)) => return Err(error).with_context(context),
                Ok(()) => {
                    let file = self.0.join("format");
                    if !file.exists() {
                        disk::replace(&file, format!("{FORMAT}\n").as_bytes(), Readers::Anyone)
                            .with_context(context)?;
                    }
                    return Ok(lock);
                }
            }
        }
        bail!("this crawl is already running: another process holds {}", self.0.display())
    }

    pub fn is_locked(&self) -> bool {
        File::open(self.0.join("lock"))
            .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn latest(&self) -> Result<Option<u32>> {
        Ok(self.numbers()?.pop())
    }

    /// Of the runs that got as far as writing a manifest, oldest first.
    pub fn numbers(&self) -> Result<Vec<u32>> {
        let runs = self.0.join("runs");
        let listing =
            disk::if_present(fs::read_dir(&runs)).with_context(|| format!("cannot list {}", runs.display()))?;
        let mut numbers: Vec<u32> =
            listing.into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect();
        numbers.sort_unstable();
        numbers.retain(|&number| self.manifest(number).exists());
        Ok(numbers)
    }

    /// The last run up to `number` that is no replay.
    pub fn crawl_up_to(&self, number: u32) -> Result<Option<Checkpoint>> {
        let mut manifests = (1..=number).rev().filter_map(|number| self.read_manifest(number).transpose());
        manifests.find(|found| !found.as_ref().is_ok_and(|checkpoint| checkpoint.run.is_replay)).transpose()
    }

    pub fn read_manifest(&self, number: u32) -> Result<Option<Checkpoint>> {
        let path = self.manifest(number);
        let read = || -> Result<_> {
            Ok(disk::if_present(fs::read(&path))?.map(|json| serde_json::from_slice(&json)).transpose()?)
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn write_manifest(&self, checkpoint: &Checkpoint) -> Result<()> {
        let path = self.manifest(checkpoint.run.number);
        disk::replace(&path, &serde_json::to_vec(checkpoint)?, Readers::Anyone)
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

impl StatsChange {
    pub fn apply_to(&self, checkpoint: &mut Checkpoint) {
        if self.reopens {
            checkpoint.run.stats.forget_failures();
        }
        checkpoint.run.stats.add(&self.added);
        checkpoint.archive = self.archive.unwrap_or(checkpoint.archive);
    }
}
