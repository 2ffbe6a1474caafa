//! One crawl or batch of a caller.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use scrape_core::config::State;
use scrape_core::model::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::results::{self, Index, JobErrors};
use super::stored::{JobStatus, StoredJob};
use crate::JobControls;
use crate::store::{Runs, open_history};

/// A job, whether or not it has ended. Its methods block.
pub struct CallerJob {
    /// The job's id, which is also the name of its folder.
    pub id: String,
    /// Its state folder.
    pub folder: PathBuf,
    /// Stops its run.
    pub controls: JobControls,
    stored: Mutex<StoredJob>,
    index: Mutex<Index>,
}

/// A job at one moment, with some of its documents.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobReport {
    /// How far the job is.
    pub status: JobStatus,
    /// Why it has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The number of documents so far.
    pub completed: usize,
    /// The number of pages that it has read or is known to have ahead of it.
    pub total: u64,
    expires_at: Timestamp,
    /// The documents that were asked for.
    pub data: Vec<Value>,
}

impl CallerJob {
    /// Returns the job that is stored in a folder.
    pub fn new(id: String, folder: PathBuf, stored: StoredJob) -> Self {
        Self { id, folder, controls: JobControls::new(), stored: Mutex::new(stored), index: Mutex::default() }
    }

    /// Returns what is stored about the job.
    pub fn stored(&self) -> StoredJob {
        self.stored.lock().clone()
    }

    /// Returns the name of its crawl in the dashboard.
    pub fn name(&self) -> String {
        format!("api-{}", self.id)
    }

    /// Opens its run for reading.
    pub fn runs(&self) -> Result<Arc<dyn Runs>> {
        open_history(&State { folder: self.folder.clone(), database: None })
    }

    /// Ends the job, unless it has ended already. Returns the status that it then has.
    pub fn end(&self, status: JobStatus, error: Option<String>) -> JobStatus {
        let mut stored = self.stored.lock();
        if stored.status == JobStatus::Scraping {
            *stored = StoredJob { status, error, ended_at: Some(Timestamp::now()), ..stored.clone() };
            if let Err(error) = stored.save(&self.folder) {
                tracing::warn!("job {} will resume if the server is started again: {error:#}", self.id);
            }
        }
        stored.status
    }

    /// Returns the job's state, with the documents after the first `skip`.
    pub fn report(&self, skip: usize) -> Result<JobReport> {
        // The status is read first, so that a job which is called complete has all its documents.
        let stored = self.stored();
        let runs = self.runs()?;
        let mut index = self.index.lock();
        index.update(&*runs, &stored)?;

        let read_count = (index.document_count + index.error_count) as u64;
        let queued_count = if stored.status == JobStatus::Scraping { results::queued_count(&*runs)? } else { 0 };
        Ok(JobReport {
            status: stored.status,
            completed: index.document_count,
            total: (read_count + queued_count).min(stored.max_pages).max(read_count),
            expires_at: stored.expires_at(),
            data: index.documents(&*runs, &stored, skip)?,
            error: stored.error,
        })
    }

    /// Returns the pages that have given no document.
    pub fn errors(&self) -> Result<JobErrors> {
        JobErrors::read(&*self.runs()?, &self.stored())
    }
}
