//! The types through which workers that share a run learn about each other. They do not depend on any one store.

use anyhow::Result;
use scrape_core::model::{Backlog, HostId, Stats};
use serde::Serialize;

use super::FinishReason;

/// What the other workers have done since this worker last asked.
#[derive(Default)]
pub struct WorkerUpdate {
    /// The counts of the whole run.
    pub stats: Stats,
    /// This worker's leased hosts that have gained requests.
    pub arrivals: Vec<(HostId, Backlog)>,
    /// How many hosts this worker should release.
    pub hosts_to_release: usize,
    /// This worker's share of the global rate, from 0 to 1.
    pub rate_share: f64,
    /// Why the crawl is over. It is set once no worker has anything left to do.
    pub finish_reason: Option<FinishReason>,
}

/// One worker of a shared run, as it is shown to users.
#[derive(Clone, Serialize)]
pub struct Worker {
    /// The worker's machine name and process id.
    pub name: String,
    /// What it is doing.
    pub state: WorkerState,
    /// How many of its leased hosts have requests queued.
    pub hosts: u64,
    /// How many pages it has fetched.
    pub fetched: u64,
    /// How many of its pages have failed.
    pub failed: u64,
    /// How many records it has committed.
    pub records: u64,
}

/// What a worker is doing in a shared run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(into = "&str")]
pub enum WorkerState {
    /// It crawls, and it is the one that writes the outputs.
    Leading,
    /// It crawls.
    Working,
    /// It has left the run in good order.
    Left,
    /// It has died, or its lease has run out.
    Lost,
}

impl From<WorkerState> for &'static str {
    fn from(state: WorkerState) -> Self {
        match state {
            WorkerState::Leading => "leading",
            WorkerState::Working => "working",
            WorkerState::Left => "left",
            WorkerState::Lost => "lost",
        }
    }
}

/// The database is out of reach, or this worker's lease is gone. Joining the run again may fix it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Disconnected(pub String);

impl Disconnected {
    /// Returns whether `error` is a disconnection, or wraps one in an I/O error.
    pub fn is_cause_of(error: &anyhow::Error) -> bool {
        if error.is::<Self>() {
            return true;
        }
        let io_error = error.downcast_ref::<std::io::Error>();
        io_error.and_then(std::io::Error::get_ref).is_some_and(|inner| inner.is::<Self>())
    }
}

/// Where the workers of a run publish the plugin set that they have swapped to. Every method blocks.
pub trait PluginRegistry: Send {
    /// Returns the description of the plugin set that was published last, if any has been.
    fn latest_plugin_set(&self) -> Result<Option<String>>;

    /// Publishes a plugin set if the last one is still `expected`, and returns whether it did. A worker whose own set
    /// has this `digest` may join the run from then on.
    fn publish(&self, expected: Option<&str>, plugin_set: &str, digest: &str) -> Result<bool>;

    /// Returns the code of the plugin with this hash, if a worker has stored it.
    fn code(&self, hash: &str) -> Result<Option<Vec<u8>>>;

    /// Stores a plugin's code for the other workers.
    fn store_code(&self, hash: &str, code: &[u8]) -> Result<()>;
}
