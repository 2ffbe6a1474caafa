//! What changes in place, kept in sled: runs with their checkpoints, output cursors, and host memos.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result};
use bincode::{Decode, Encode};

use super::folder::{Checkpoint, Folder};

use crate::store::{OutputCheckpoint, commit};
use scrape_core::disk;
use scrape_core::model::{HostThrottle, Timestamp};

const RUN: &[u8] = b"run/";
const OUTPUT: &[u8] = b"output/";
const HOST: &[u8] = b"host/";

pub struct Catalog {
    db: sled::Db,
    path: PathBuf,
}

/// sled 0.34 writes a snapshot under a temporary name while it opens. If it is killed then, it later reads that file as a
/// whole snapshot, and calls the database corrupt.
fn remove_unfinished_snapshots(catalog: &Path) -> io::Result<()> {
    for entry in disk::if_present(fs::read_dir(catalog))?.into_iter().flatten() {
        let path = entry?.path();
        if path.extension().is_some_and(|finish_reason| finish_reason == "generating") {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

impl Catalog {
    /// The folder must be locked. A catalog that sled cannot read is set aside: the manifests say what the runs were.
    pub fn open(folder: &Folder) -> Result<Self> {
        let path = folder.catalog();
        remove_unfinished_snapshots(&path).with_context(|| format!("cannot tidy {}", path.display()))?;
        let try_to_open = || sled::Config::new().path(&path).cache_capacity(8 << 20).flush_every_ms(None).open();
        // sled's threads may still be letting go of the file after this process's last run.
        let is_held = |error: &sled::Error| error.to_string().contains("could not acquire lock");
        let open = || {
            let mut tries = (0..200)
                .map(|_| try_to_open())
                .inspect(|tried| std::thread::sleep(Duration::from_millis(10) * tried.is_err().into()));
            tries.find(|tried| !tried.as_ref().is_err_and(is_held)).unwrap_or_else(try_to_open)
        };
        let db = match open() {
            Err(error @ (sled::Error::Corruption { .. } | sled::Error::Unsupported(_))) => {
                let aside =
                    disk::move_aside(&path, "damaged").with_context(|| format!("cannot move {}", path.display()))?;
                tracing::warn!(
                    "{} is damaged ({error}); it is now {}, and is being rebuilt",
                    path.display(),
                    aside.display()
                );
                open()
            }
            other => other,
        };
        Ok(Self { db: db.with_context(|| format!("cannot open {}", path.display()))?, path })
    }

    fn get<T: Decode<()>>(&self, prefix: &[u8], name: &[u8]) -> Result<Option<T>> {
        let value = self.db.get([prefix, name].concat()).with_context(|| self.failed("read"))?;
        value.map(|bytes| commit::from_bytes(&bytes)).transpose().with_context(|| self.failed("read"))
    }

    fn put(&self, prefix: &[u8], name: &[u8], value: &impl Encode) -> Result<()> {
        self.db.insert([prefix, name].concat(), commit::to_bytes(value)).map(drop).with_context(|| self.failed("write"))
    }

    pub fn flush(&self) -> Result<()> {
        self.db.flush().map(drop).with_context(|| self.failed("write"))
    }

    fn failed(&self, verb: &str) -> String {
        format!("cannot {verb} {}", self.path.display())
    }

    pub fn latest_run(&self) -> Result<Option<Checkpoint>> {
        let last = self.db.scan_prefix(RUN).values().next_back().transpose().with_context(|| self.failed("read"))?;
        last.map(|bytes| commit::from_bytes(&bytes)).transpose().with_context(|| self.failed("read"))
    }

    pub fn save_run(&self, checkpoint: &Checkpoint) -> Result<()> {
        self.put(RUN, &checkpoint.run.number.to_be_bytes(), checkpoint)?;
        self.flush()
    }

    pub fn output_checkpoint(&self, output: &str) -> Result<Option<OutputCheckpoint>> {
        self.get(OUTPUT, output.as_bytes())
    }

    pub fn save_output_checkpoint(&self, output: &str, output_checkpoint: &OutputCheckpoint) -> Result<()> {
        self.put(OUTPUT, output.as_bytes(), output_checkpoint)?;
        self.flush()
    }

    /// Clears the cursor of each output that `is_lost` picks.
    pub fn invalidate_deliveries(&self, is_lost: impl Fn(&OutputCheckpoint) -> bool) -> Result<()> {
        for entry in self.db.scan_prefix(OUTPUT) {
            let (key, value) = entry.with_context(|| self.failed("read"))?;
            let output_checkpoint: OutputCheckpoint = commit::from_bytes(&value)?;
            if is_lost(&output_checkpoint) {
                self.put(&key, &[], &OutputCheckpoint { cursor: None, ..output_checkpoint })?;
            }
        }
        self.flush()
    }

    pub fn throttle(&self, host: &str) -> Result<HostThrottle> {
        Ok(self.get(HOST, host.as_bytes())?.unwrap_or_default())
    }

    pub fn save_throttle(&self, host: &str, throttle: &HostThrottle) -> Result<()> {
        self.put(HOST, host.as_bytes(), throttle)
    }

    /// A new run starts at the configured rates, but a host that has asked for a pause still gets it.
    pub fn keep_only_pauses(&self, now: Timestamp) -> Result<()> {
        for entry in self.db.scan_prefix(HOST) {
            let (key, value) = entry.with_context(|| self.failed("read"))?;
            match commit::from_bytes::<HostThrottle>(&value)? {
                throttle if throttle.paused_until > now => {
                    self.put(&key, &[], &HostThrottle { slowed_to: None, ..throttle })?
                }
                _ => drop(self.db.remove(key).with_context(|| self.failed("write"))?),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::OpenMode;
    use crate::store::local::recovery;

    #[test]
    #[ignore = "a benchmark, which bench/run.py runs"]
    fn a_month_of_checkpoints_keeps_the_catalog_small() {
        let home = tempfile::tempdir().unwrap();
        let folder = Folder::at(home.path()).unwrap();
        let catalog = Catalog::open(&folder).unwrap();
        let (mut checkpoint, _) = recovery::choose(&folder, &catalog, OpenMode::Fresh, &[]).unwrap();
        for cause in 0..12 {
            checkpoint.run.stats.failures.entry(cause.to_string()).or_default().note(|| "x".repeat(200));
        }
        let (mut rng, mut peak) = (fastrand::Rng::with_seed(1), 0);
        for turn in 0..30 * 24 * 3600 / super::super::CHECKPOINT_EVERY.as_secs() {
            checkpoint.log_length += 5000;
            // A new run begins each hour.
            checkpoint.run.number = 1 + turn as u32 / 1200;
            catalog.save_throttle(&format!("host{}.example", rng.u32(..5000)), &HostThrottle::default()).unwrap();
            catalog.save_run(&checkpoint).unwrap();
            catalog
                .save_output_checkpoint(
                    "out.jsonl",
                    &OutputCheckpoint { state: turn.to_le_bytes().into(), ..OutputCheckpoint::default() },
                )
                .unwrap();
            if turn % 1000 == 0 {
                peak = peak.max(catalog.db.size_on_disk().unwrap());
            }
        }
        println!("peak bytes: {peak}");
        assert!(peak < 50 << 20);
    }
}
