//! What is stored about a job beside its run: `job.json` and `request.json`.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use scrape_core::disk::{self, Readers};
use scrape_core::model::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::JobKind;
use crate::api::Fields;

const JOB_FILE: &str = "job.json";
const REQUEST_FILE: &str = "request.json";
/// How long a job is kept after it has ended.
const LIFETIME: Duration = Duration::from_secs(24 * 3600);

/// How far a job is. These are the words that Firecrawl's clients accept.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum JobStatus {
    /// It is running, or will resume when the server starts again.
    Scraping,
    /// Its run has finished, though some pages may have failed.
    Completed,
    /// Its run cannot go on.
    Failed,
    /// Someone has stopped it.
    Cancelled,
}

/// The content of `job.json`.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredJob {
    pub kind: JobKind,
    pub status: JobStatus,
    /// Why it has failed, if it has.
    pub error: Option<String>,
    pub created_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    /// The most pages that it fetches.
    pub max_pages: u64,
    /// Whether the request had headers. They are not stored, so the job cannot be resumed.
    pub has_headers: bool,
    /// Whether its documents have `records`.
    pub wants_records: bool,
}

impl StoredJob {
    /// Reads the file in a job's folder.
    pub fn load(folder: &Path) -> Result<Self> {
        Ok(serde_json::from_slice(&fs::read(folder.join(JOB_FILE))?)?)
    }

    /// Replaces that file at once.
    pub fn save(&self, folder: &Path) -> Result<()> {
        write(&folder.join(JOB_FILE), &serde_json::to_vec(self)?)
    }

    /// Returns when the job is removed. For one that has not ended, it is the earliest such time.
    pub fn expires_at(&self) -> Timestamp {
        self.ended_at.unwrap_or_else(Timestamp::now).after(LIFETIME)
    }
}

/// Stores a request without its headers.
pub fn save_request(folder: &Path, mut request: Fields) -> Result<()> {
    request.0.shift_remove("headers");
    if let Some(Value::Object(scrape_options)) = request.0.get_mut("scrapeOptions") {
        scrape_options.shift_remove("headers");
    }
    write(&folder.join(REQUEST_FILE), &serde_json::to_vec(&request.0)?)
}

/// Reads the stored request.
pub fn load_request(folder: &Path) -> Result<Fields> {
    let path = folder.join(REQUEST_FILE);
    Ok(Fields::parse(&fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?)?)
}

fn write(path: &Path, content: &[u8]) -> Result<()> {
    let written = disk::create_parent_dir(path).and_then(|()| disk::replace(path, content, Readers::OwnerOnly));
    written.with_context(|| format!("cannot write {}", path.display()))
}
