//! Reads and saves the outputs' checkpoints in a state folder while no run is open.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::catalog::Catalog;
use super::folder::Folder;
use crate::store::{OutputCheckpoint, OutputCheckpoints};

struct LockedCatalog {
    catalog: Catalog,
    /// It is the last field, so the folder stays locked until the catalog has been dropped.
    _folder_lock: File,
}

/// Locks the state folder at `path`, so that no run can start until the result is dropped.
pub fn open_output_checkpoints(path: &Path) -> Result<Arc<dyn OutputCheckpoints>> {
    let folder = Folder::new(path)?;
    let folder_lock = folder.lock()?;
    let catalog = Catalog::open(&folder)?;
    Ok(Arc::new(LockedCatalog { catalog, _folder_lock: folder_lock }))
}

impl OutputCheckpoints for LockedCatalog {
    fn load(&self, name: &str) -> Result<Option<OutputCheckpoint>> {
        self.catalog.output_checkpoint(name)
    }

    fn save(&self, name: &str, checkpoint: &OutputCheckpoint) -> Result<()> {
        self.catalog.save_output_checkpoint(name, checkpoint)
    }
}
