//! The file `schedule` in a state folder, from which a server that has been down finds out whether it has missed a run.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use scrape_core::disk::{self, Readers};
use scrape_core::model::Timestamp;
use serde::{Deserialize, Serialize};

/// How far a schedule has been followed. It is stored as JSON, with these names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Followed {
    /// The schedule, as it is shown to users.
    pub schedule: String,
    /// No run is owed for any time up to this one.
    pub until: Timestamp,
}

fn path(folder: &Path) -> PathBuf {
    folder.join("schedule")
}

/// Reads the file. If it is missing or damaged, the schedule counts from the latest run instead.
pub fn read(folder: &Path) -> Option<Followed> {
    serde_json::from_slice(&fs::read(path(folder)).ok()?).ok()
}

/// Replaces the file.
pub fn write(folder: &Path, followed: &Followed) -> Result<()> {
    let path = path(folder);
    let json = serde_json::to_vec(followed)?;
    let written = disk::create_parent_dir(&path).and_then(|()| disk::replace(&path, &json, Readers::Anyone));
    written.with_context(|| format!("cannot write {}", path.display()))
}
