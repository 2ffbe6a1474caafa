//! Reads and saves the outputs' checkpoints in the database, for a process that is not one of a run's workers.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use scrape_core::config::DatabaseUrl;

use super::runs::SharedRuns;
use crate::store::commit::{from_bytes, to_bytes};
use crate::store::{OutputCheckpoint, OutputCheckpoints, Runs};

/// Selects the checkpoint of crawl `$1` that is named `$2`.
pub(super) const SELECT_CHECKPOINT: &str = "SELECT delivery FROM deliveries WHERE crawl = $1 AND output = $2";

struct SharedCheckpoints {
    runs: SharedRuns,
    crawl: String,
}

/// Opens the checkpoints of a crawl that has no workers.
pub fn open_output_checkpoints(
    address: &DatabaseUrl,
    crawl: &str,
    folder: &Path,
) -> Result<Arc<dyn OutputCheckpoints>> {
    let runs = SharedRuns::new(address, crawl, folder, None);
    if let Some(latest) = runs.latest()?
        && latest.is_open
    {
        bail!("this crawl is already running: workers have run {} open", latest.number);
    }
    Ok(Arc::new(SharedCheckpoints { runs, crawl: crawl.to_owned() }))
}

impl OutputCheckpoints for SharedCheckpoints {
    fn load(&self, name: &str) -> Result<Option<OutputCheckpoint>> {
        let Some(row) = self.runs.query(SELECT_CHECKPOINT, &[&self.crawl, &name])?.pop() else { return Ok(None) };
        Ok(Some(from_bytes(row.get("delivery"))?))
    }

    fn save(&self, name: &str, checkpoint: &OutputCheckpoint) -> Result<()> {
        let sql = "
            INSERT INTO deliveries VALUES ($1, $2, $3)
            ON CONFLICT (crawl, output) DO UPDATE SET delivery = excluded.delivery";
        self.runs.query(sql, &[&self.crawl, &name, &to_bytes(checkpoint)])?;
        Ok(())
    }
}
