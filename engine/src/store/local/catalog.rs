//! Keeps in sled the data that changes in place: run checkpoints, output checkpoints and host throttles.
//!
//! Nothing here is the only copy of a run, so a damaged catalog can be replaced by an empty one.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result};
use bincode::{Decode, Encode};
use scrape_core::disk;
use scrape_core::model::{HostThrottle, Timestamp};

use super::folder::{Checkpoint, Folder};
use crate::store::{OutputCheckpoint, commit};

const RUN_PREFIX: &[u8] = b"run/";
const OUTPUT_PREFIX: &[u8] = b"output/";
const HOST_PREFIX: &[u8] = b"host/";

const CACHE_BYTES: u64 = 8 << 20;
const MAX_OPEN_RETRIES: u32 = 200;
const OPEN_RETRY_DELAY: Duration = Duration::from_millis(10);

/// A state folder's sled database. A write is durable only after the next flush.
pub struct Catalog {
    db: sled::Db,
    path: PathBuf,
}

/// Returns a run's key. The number is big-endian, so that keys sort in the order of the runs.
fn run_key(number: u32) -> Vec<u8> {
    [RUN_PREFIX, &number.to_be_bytes()].concat()
}

fn output_key(output: &str) -> Vec<u8> {
    [OUTPUT_PREFIX, output.as_bytes()].concat()
}

fn host_key(host: &str) -> Vec<u8> {
    [HOST_PREFIX, host.as_bytes()].concat()
}

/// Removes the snapshots that sled 0.34 writes under a temporary name while it opens. If it is killed at that moment,
/// it later reads such a file as a complete snapshot, and calls the database corrupt.
fn remove_unfinished_snapshots(catalog: &Path) -> io::Result<()> {
    let Some(entries) = disk::if_present(fs::read_dir(catalog))? else { return Ok(()) };
    for entry in entries {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "generating") {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

fn open_database(path: &Path) -> sled::Result<sled::Db> {
    sled::Config::new().path(path).cache_capacity(CACHE_BYTES).flush_every_ms(None).open()
}

/// Opens the database, and retries while it is locked: sled's threads may still be releasing the file after this
/// process's previous run.
fn open_database_with_retries(path: &Path) -> sled::Result<sled::Db> {
    for _ in 0..MAX_OPEN_RETRIES {
        let error = match open_database(path) {
            Ok(db) => return Ok(db),
            Err(error) => error,
        };
        std::thread::sleep(OPEN_RETRY_DELAY);
        let is_locked = error.to_string().contains("could not acquire lock");
        if !is_locked {
            return Err(error);
        }
    }
    open_database(path)
}

impl Catalog {
    /// Opens the catalog of a folder, which must be locked. A catalog that sled cannot read is renamed and replaced,
    /// since the manifests also say what the runs were.
    pub fn open(folder: &Folder) -> Result<Self> {
        let path = folder.catalog();
        remove_unfinished_snapshots(&path).with_context(|| format!("cannot tidy {}", path.display()))?;

        let mut opened = open_database_with_retries(&path);
        if let Err(error @ (sled::Error::Corruption { .. } | sled::Error::Unsupported(_))) = &opened {
            let moved_to =
                disk::move_aside(&path, "damaged").with_context(|| format!("cannot move {}", path.display()))?;
            tracing::warn!(
                "{} is damaged ({error}); it is now {}, and is being rebuilt",
                path.display(),
                moved_to.display()
            );
            opened = open_database_with_retries(&path);
        }
        let db = opened.with_context(|| format!("cannot open {}", path.display()))?;
        Ok(Self { db, path })
    }

    fn get<T: Decode<()>>(&self, key: &[u8]) -> Result<Option<T>> {
        let Some(bytes) = self.db.get(key).with_context(|| self.cannot_read())? else { return Ok(None) };
        let value = commit::from_bytes(&bytes).with_context(|| self.cannot_read())?;
        Ok(Some(value))
    }

    fn put(&self, key: &[u8], value: &impl Encode) -> Result<()> {
        self.db.insert(key, commit::to_bytes(value)).with_context(|| self.cannot_write())?;
        Ok(())
    }

    fn flush(&self) -> Result<()> {
        self.db.flush().with_context(|| self.cannot_write())?;
        Ok(())
    }

    fn cannot_read(&self) -> String {
        format!("cannot read {}", self.path.display())
    }

    fn cannot_write(&self) -> String {
        format!("cannot write {}", self.path.display())
    }

    /// Returns the checkpoint of the run with the highest number.
    pub fn latest_run(&self) -> Result<Option<Checkpoint>> {
        let Some(last) = self.db.scan_prefix(RUN_PREFIX).values().next_back() else { return Ok(None) };
        let bytes = last.with_context(|| self.cannot_read())?;
        let checkpoint = commit::from_bytes(&bytes).with_context(|| self.cannot_read())?;
        Ok(Some(checkpoint))
    }

    /// Saves a run's checkpoint, and flushes.
    pub fn save_run(&self, checkpoint: &Checkpoint) -> Result<()> {
        self.put(&run_key(checkpoint.run.number), checkpoint)?;
        self.flush()
    }

    /// Returns the checkpoint that the named output saved last.
    pub fn output_checkpoint(&self, output: &str) -> Result<Option<OutputCheckpoint>> {
        self.get(&output_key(output))
    }

    /// Saves the named output's checkpoint, and flushes.
    pub fn save_output_checkpoint(&self, output: &str, checkpoint: &OutputCheckpoint) -> Result<()> {
        self.put(&output_key(output), checkpoint)?;
        self.flush()
    }

    /// Clears the cursor of each output checkpoint that `is_lost` selects, and flushes. Those outputs start again.
    pub fn invalidate_output_checkpoints(&self, is_lost: impl Fn(&OutputCheckpoint) -> bool) -> Result<()> {
        for entry in self.db.scan_prefix(OUTPUT_PREFIX) {
            let (key, value) = entry.with_context(|| self.cannot_read())?;
            let checkpoint: OutputCheckpoint = commit::from_bytes(&value)?;
            if is_lost(&checkpoint) {
                self.put(&key, &OutputCheckpoint { cursor: None, ..checkpoint })?;
            }
        }
        self.flush()
    }

    /// Returns a host's saved throttle, or the default if it has none.
    pub fn throttle(&self, host: &str) -> Result<HostThrottle> {
        Ok(self.get(&host_key(host))?.unwrap_or_default())
    }

    /// Saves a host's throttle, without flushing.
    pub fn save_throttle(&self, host: &str, throttle: &HostThrottle) -> Result<()> {
        self.put(&host_key(host), throttle)
    }

    /// Forgets slowdowns and expired pauses. A new run starts at the configured rates, but a host that has asked for a
    /// pause still gets it.
    pub fn keep_only_pauses(&self, now: Timestamp) -> Result<()> {
        for entry in self.db.scan_prefix(HOST_PREFIX) {
            let (key, value) = entry.with_context(|| self.cannot_read())?;
            let throttle: HostThrottle = commit::from_bytes(&value)?;
            if throttle.paused_until > now {
                self.put(&key, &HostThrottle { slowed_to: None, ..throttle })?;
            } else {
                self.db.remove(key).with_context(|| self.cannot_write())?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::OpenMode;
    use crate::store::local::{CHECKPOINT_INTERVAL, recovery};

    #[test]
    #[ignore = "a benchmark, which bench/run.py runs"]
    fn a_month_of_checkpoints_keeps_the_catalog_small() {
        const SECONDS_PER_MONTH: u64 = 30 * 24 * 3600;
        // A new run begins each hour.
        const CHECKPOINTS_PER_RUN: u32 = 1200;

        let home = tempfile::tempdir().unwrap();
        let folder = Folder::new(home.path()).unwrap();
        let catalog = Catalog::open(&folder).unwrap();
        let mut checkpoint = recovery::choose_run(&folder, &catalog, OpenMode::Fresh, &[]).unwrap().checkpoint;
        for cause in 0..12 {
            checkpoint.run.stats.failures.entry(cause.to_string()).or_default().record(|| "x".repeat(200));
        }

        let mut rng = fastrand::Rng::with_seed(1);
        let mut peak_bytes = 0;
        for step in 0..SECONDS_PER_MONTH / CHECKPOINT_INTERVAL.as_secs() {
            checkpoint.log_length += 5000;
            checkpoint.run.number = 1 + step as u32 / CHECKPOINTS_PER_RUN;
            let host = format!("host{}.example", rng.u32(..5000));
            let output = OutputCheckpoint { state: step.to_le_bytes().into(), ..OutputCheckpoint::default() };

            catalog.save_throttle(&host, &HostThrottle::default()).unwrap();
            catalog.save_run(&checkpoint).unwrap();
            catalog.save_output_checkpoint("out.jsonl", &output).unwrap();
            if step % 1000 == 0 {
                peak_bytes = peak_bytes.max(catalog.db.size_on_disk().unwrap());
            }
        }

        println!("peak bytes: {peak_bytes}");
        assert!(peak_bytes < 50 << 20);
    }
}
