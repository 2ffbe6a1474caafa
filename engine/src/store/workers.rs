//! What workers that share a run know of each other.

use serde::Serialize;

use super::FinishReason;
use crate::model::{Backlog, HostId, Stats};

/// What the others have done since this worker last asked.
#[derive(Default)]
pub struct WorkerUpdate {
    /// Of the whole run.
    pub stats: Stats,
    /// Held hosts that have gained requests.
    pub arrivals: Vec<(HostId, Backlog)>,
    /// How many hosts to let go of.
    pub surplus: usize,
    /// This worker's part of the global rate, from 0 to 1.
    pub rate_share: f64,
    /// Set once no worker has anything left to do.
    pub finish_reason: Option<FinishReason>,
}

#[derive(Serialize)]
pub struct Worker {
    /// Its machine and process.
    pub name: String,
    /// `leading`, `working`, `left` or `lost`
    pub state: String,
    pub hosts: u64,
    pub fetched: u64,
    pub failed: u64,
    pub records: u64,
}
