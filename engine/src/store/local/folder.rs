//! The state folder's layout, its lock, and the manifests through which other processes read it.
//!
//! ```text
//! format                 the format version, as a number
//! lock                   locked while a run is open
//! failure                room to describe a failure that no run can store
//! catalog.sled/          run checkpoints, output checkpoints and host throttles
//! tables.db              what outlasts the runs: known pages, downloads and the files of folder outputs
//! downloads/             the files that are being downloaded
//! runs/N/log             the run's commits
//! runs/N/manifest.json   a copy of the run's latest checkpoint
//! runs/N/archive/        the responses, as WARC files
//! runs/N/*.jsonl         attachments
//! runs/N/cookies         readable by the owner alone
//! ```

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bincode::{Decode, Encode};
use scrape_core::disk::{self, Readers};
use serde::{Deserialize, Serialize};

use crate::store::Run;
use crate::store::commit::StatsChange;
use crate::store::warc::ArchivePosition;

/// The version of everything that is stored in the folder.
const FORMAT: u32 = 1;
const MAX_LOCK_ATTEMPTS: u32 = 25;
const LOCK_RETRY_DELAY: Duration = Duration::from_millis(10);

/// The state of a run as of some commit.
#[derive(Clone, Encode, Decode, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The run and its counts.
    pub run: Run,
    /// How many bytes of the log the checkpoint covers. They are known to have been synced.
    pub log_length: u64,
    /// The end of the archive's committed part.
    #[serde(rename = "archive")]
    pub archive_end: ArchivePosition,
}

impl Checkpoint {
    /// Updates the counts and the end of the archive with one commit's change.
    pub fn apply(&mut self, change: &StatsChange) {
        if change.reopens {
            self.run.stats.forget_failures();
        }
        self.run.stats.add(&change.added);
        if let Some(archive_end) = change.archive_end {
            self.archive_end = archive_end;
        }
    }
}

/// A state folder whose format this engine can read.
#[derive(Clone)]
pub struct Folder {
    path: PathBuf,
}

impl Folder {
    /// Checks the format of the folder at `path`, which need not exist.
    pub fn new(path: &Path) -> Result<Self> {
        let folder = Self { path: path.to_owned() };
        let format_file = folder.format_file();
        let text = disk::if_present(fs::read_to_string(&format_file))
            .with_context(|| format!("cannot read {}", format_file.display()))?;
        let Some(text) = text else { return Ok(folder) };

        let Ok(format) = text.trim().parse::<u32>() else {
            bail!("{} does not hold a format version; is `state` the right folder?", format_file.display());
        };
        if format != FORMAT {
            bail!(
                "{} holds state in format {format}, and this engine reads format {FORMAT}; upgrade the engine, or set \
                 `state` to another folder",
                path.display()
            );
        }
        Ok(folder)
    }

    /// Returns the folder's own path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    fn format_file(&self) -> PathBuf {
        self.path.join("format")
    }

    fn lock_file(&self) -> PathBuf {
        self.path.join("lock")
    }

    /// Returns the path of sled's database.
    pub fn catalog(&self) -> PathBuf {
        self.path.join("catalog.sled")
    }

    /// Returns the path of the database that holds the crawl's tables.
    pub fn tables(&self) -> PathBuf {
        self.path.join("tables.db")
    }

    /// Returns the path of the folder that holds all runs.
    pub fn runs(&self) -> PathBuf {
        self.path.join("runs")
    }

    /// Returns the path of a run's folder.
    pub fn run(&self, number: u32) -> PathBuf {
        self.runs().join(number.to_string())
    }

    /// Returns the path of a run's log.
    pub fn log(&self, number: u32) -> PathBuf {
        self.run(number).join("log")
    }

    /// Returns the path of the folder that holds a run's WARC files.
    pub fn archive(&self, number: u32) -> PathBuf {
        self.run(number).join("archive")
    }

    /// Returns the path of a run's cookie jar.
    pub fn cookies(&self, number: u32) -> PathBuf {
        self.run(number).join("cookies")
    }

    fn manifest(&self, number: u32) -> PathBuf {
        self.run(number).join("manifest.json")
    }

    /// Creates the folder if necessary, and locks it. The lock lasts as long as the returned file is open.
    pub fn lock(&self) -> Result<File> {
        let context = || format!("cannot keep state in {}", self.path.display());
        fs::create_dir_all(self.runs()).with_context(context)?;
        // Windows cannot lock a file through a handle that only appends.
        let lock = File::options().create(true).write(true).truncate(false).open(self.lock_file());
        let lock = lock.with_context(context)?;
        if !lock_with_retries(&lock).with_context(context)? {
            bail!("this crawl is already running: another process holds {}", self.path.display());
        }

        let format_file = self.format_file();
        if !format_file.exists() {
            disk::replace(&format_file, format!("{FORMAT}\n").as_bytes(), Readers::Anyone).with_context(context)?;
        }
        Ok(lock)
    }

    /// Returns whether some process has a run open in the folder.
    pub fn is_locked(&self) -> bool {
        let Ok(lock) = File::open(self.lock_file()) else { return false };
        matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock))
    }

    /// Returns the highest of [`Self::run_numbers`].
    pub fn highest_run_number(&self) -> Result<Option<u32>> {
        Ok(self.run_numbers()?.pop())
    }

    /// Returns the numbers of the runs that have a manifest, oldest first.
    pub fn run_numbers(&self) -> Result<Vec<u32>> {
        let runs = self.runs();
        let entries =
            disk::if_present(fs::read_dir(&runs)).with_context(|| format!("cannot list {}", runs.display()))?;
        let Some(entries) = entries else { return Ok(Vec::new()) };

        let mut numbers = Vec::new();
        for entry in entries.flatten() {
            if let Some(name) = entry.file_name().to_str()
                && let Ok(number) = name.parse::<u32>()
            {
                numbers.push(number);
            }
        }
        numbers.sort_unstable();
        numbers.retain(|&number| self.manifest(number).exists());
        Ok(numbers)
    }

    /// Returns the manifest of the last run up to `max_number` that is not a replay.
    pub fn last_crawl(&self, max_number: u32) -> Result<Option<Checkpoint>> {
        for number in (1..=max_number).rev() {
            if let Some(checkpoint) = self.read_manifest(number)?
                && !checkpoint.run.is_replay
            {
                return Ok(Some(checkpoint));
            }
        }
        Ok(None)
    }

    /// Reads a run's manifest, if it has one.
    pub fn read_manifest(&self, number: u32) -> Result<Option<Checkpoint>> {
        let path = self.manifest(number);
        let context = || format!("cannot read {}", path.display());
        let Some(json) = disk::if_present(fs::read(&path)).with_context(context)? else { return Ok(None) };
        let checkpoint = serde_json::from_slice(&json).with_context(context)?;
        Ok(Some(checkpoint))
    }

    /// Replaces a run's manifest atomically.
    pub fn write_manifest(&self, checkpoint: &Checkpoint) -> Result<()> {
        let path = self.manifest(checkpoint.run.number);
        let json = serde_json::to_vec(checkpoint)?;
        disk::replace(&path, &json, Readers::Anyone).with_context(|| format!("cannot write {}", path.display()))
    }
}

/// Locks `file`, or returns false if another process keeps it locked. It tries several times, because
/// [`Folder::is_locked`] holds the lock for an instant, and that must not look like a running crawl.
fn lock_with_retries(file: &File) -> io::Result<bool> {
    for _ in 0..MAX_LOCK_ATTEMPTS {
        match file.try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_RETRY_DELAY),
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
    Ok(false)
}
