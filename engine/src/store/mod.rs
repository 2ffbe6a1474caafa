//! Stores runs, their queues and their results, in a folder or in PostgreSQL.
//!
//! A commit is atomic: a page's log entry, records, new requests and "done" mark become durable together or not at all.
//! So after any crash the store holds a crawl that could have happened, and resuming it repeats no record.

mod batch;
mod commit;
pub mod failure_file;
pub mod links;
pub mod local;
#[cfg(test)]
pub mod memory_runs;
mod open_mode;
mod output_checkpoints;
#[cfg(feature = "postgres")]
pub mod postgres;
mod previous_responses;
mod repairs;
mod runs;
pub mod scratch;
mod stored_run;
mod tables;
mod warc;
mod workers;

use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use bincode::{Decode, Encode};
use scrape_core::model::{Backlog, Fingerprint, HostId, Lease, Priority, Queued, SiteStats, Stats, Timestamp};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use batch::{
    Batch, CommitResult, NewRequest, Outcome, PageResults, PluginResult, ReplayedPage, ReusedPage, SeenLink,
};
pub use commit::{Visit, VisitNote, from_bytes, to_bytes};
pub use open_mode::{AlreadyDone, OpenMode};
pub use output_checkpoints::{OutputCheckpoints, open_output_checkpoints, output_checkpoints_of};
#[cfg(feature = "postgres")]
pub use postgres::ReaderConnection;
pub use previous_responses::PreviousResponses;
pub use repairs::{AppliedRepair, AppliedRepairs};
pub use runs::{Chunk, Cursor, LatestRun, Part, Runs};
pub use stored_run::{StoredRun, open_history};
pub use tables::{Table, TableRows, Tables};
pub use workers::{Disconnected, PluginRegistry, Worker, WorkerState, WorkerUpdate};

/// Why a run counts as finished.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FinishReason {
    /// The queue is empty.
    Complete,
    /// The run reached `max_pages`.
    MaxPages,
    /// The run reached `max_duration`.
    MaxDuration,
}

impl FinishReason {
    /// Returns the name that is stored and shown to users.
    pub fn name(self) -> &'static str {
        match self {
            Self::Complete => "complete",
            Self::MaxPages => "max_pages",
            Self::MaxDuration => "max_duration",
        }
    }

    /// Returns the reason that has this [`Self::name`].
    fn from_name(name: &str) -> Option<Self> {
        [Self::Complete, Self::MaxPages, Self::MaxDuration].into_iter().find(|reason| reason.name() == name)
    }
}

/// A run, and its counts up to some commit.
#[derive(Clone, Debug, Encode, Decode, Serialize, Deserialize)]
pub struct Run {
    /// The run's number within its crawl, from 1.
    pub number: u32,
    /// The random key with which the run's fingerprints are hashed.
    pub fingerprint_key: [u8; 16],
    /// The `--seed` flags that the run was started with.
    pub seed_flags: Vec<String>,
    /// Whether the run's pages came from an archive.
    pub is_replay: bool,
    /// When the run began.
    pub started_at: Timestamp,
    /// When the run last began or was resumed.
    pub opened_at: Timestamp,
    /// When and why the run finished, if it has.
    pub finished: Option<(Timestamp, FinishReason)>,
    /// The run's counts.
    #[serde(rename = "tally")]
    pub stats: Stats,
}

impl Run {
    /// Creates a run that starts at this moment, with a new random fingerprint key.
    fn begin(number: u32, seed_flags: &[String]) -> Result<Self> {
        let mut fingerprint_key = [0; 16];
        getrandom::fill(&mut fingerprint_key).map_err(|error| anyhow!("cannot make a key for the run: {error}"))?;
        Ok(Self {
            number,
            fingerprint_key,
            seed_flags: seed_flags.to_vec(),
            is_replay: false,
            started_at: Timestamp::now(),
            opened_at: Timestamp::now(),
            finished: None,
            stats: Stats::default(),
        })
    }

    /// Returns an identifier that no other run of any crawl shares.
    pub fn id(&self) -> String {
        scrape_core::text::hex(&Sha256::digest(self.fingerprint_key)[..16])
    }
}

/// The state that a newly opened run starts from.
pub struct OpenedRun {
    /// The run, with everything committed to it so far.
    pub run: Run,
    /// Whether the run existed before it was opened.
    pub resumed: bool,
    /// The hosts that seeds have redirected to.
    pub adopted: Vec<String>,
    /// The saved cookie jar, if there is one.
    pub cookies: Option<Vec<u8>>,
}

/// How much of a run an output has written.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub struct OutputCheckpoint {
    /// The number of the run.
    pub run: u32,
    /// The position that the output has reached. It is `None` if the store has lost records that the output was given,
    /// so that the output must start again.
    pub cursor: Option<Cursor>,
    /// The output's own description of what it held at the cursor.
    pub state: Vec<u8>,
}

/// One run that is open for writing.
pub trait Store: Send + Sync + 'static {
    /// Leases up to `count` free hosts that have a request of at least `min_priority`.
    fn lease(&self, count: usize, min_priority: Priority) -> impl Future<Output = Result<Vec<Lease>>> + Send;

    /// Gives up the lease on a host. `handover` is passed to the worker that leases it next.
    fn release(&self, host: HostId, handover: Vec<u8>) -> impl Future<Output = Result<()>> + Send;

    /// Returns a leased host's next requests, and what remains after them. Each request is handed out once, and again
    /// after a restart unless it was committed as done.
    fn take(
        &self,
        host: HostId,
        count: usize,
        min_priority: Priority,
    ) -> impl Future<Output = Result<(Vec<Queued>, Backlog)>> + Send;

    /// Reserves a share of what is left of `limit` pages, for one domain or for the whole run. It returns zero when
    /// nothing is left.
    fn reserve_pages(&self, domain: Option<&str>, limit: u64) -> impl Future<Output = Result<u64>> + Send;

    /// Returns whether the run knows the fingerprint of a request to `host` or, with `None`, of a seed file.
    fn has_seen(&self, host: Option<HostId>, fingerprint: Fingerprint) -> impl Future<Output = Result<bool>> + Send;

    /// Commits a batch, and returns once it is durable. One commit runs at a time, and none may follow a failed one.
    fn commit(&self, batch: Batch) -> impl Future<Output = Result<CommitResult>> + Send;

    /// Returns a reader of this crawl's runs, the open one included.
    fn runs(&self) -> Arc<dyn Runs>;

    /// Whether other workers may be crawling the run. If not, the next five methods keep their defaults.
    const IS_SHARED: bool = false;

    /// Returns false while this worker cannot be sure that it still holds its leases.
    fn may_fetch(&self) -> bool {
        true
    }

    /// Returns whether this worker writes the outputs and finishes the run. A leader stays the leader.
    fn is_leader(&self) -> bool {
        true
    }

    /// Reports this worker's status and learns what the others have done. `is_idle` says that this worker has nothing
    /// more to do on the hosts that it has leased.
    fn sync_workers(&self, _is_idle: bool) -> impl Future<Output = Result<WorkerUpdate>> + Send {
        async { Ok(WorkerUpdate::default()) }
    }

    /// Returns the hosts that seeds have redirected to since the last call.
    fn new_adopted_hosts(&self) -> impl Future<Output = Result<Vec<String>>> + Send {
        async { Ok(Vec::new()) }
    }

    /// Ends the crawl for every worker, and returns the reason that was given first. The leader waits until the others
    /// have stopped, and the others wait until the leader has closed the run.
    fn await_other_workers(&self, finish_reason: FinishReason) -> impl Future<Output = Result<FinishReason>> + Send {
        async move { Ok(finish_reason) }
    }

    /// Returns the checkpoint that the named output saved last.
    fn output_checkpoint(&self, output: &str) -> impl Future<Output = Result<Option<OutputCheckpoint>>> + Send;

    /// Saves the named output's checkpoint durably.
    fn save_output_checkpoint(
        &self,
        output: &str,
        checkpoint: &OutputCheckpoint,
    ) -> impl Future<Output = Result<()>> + Send;

    /// Returns the counts of the `count` hosts with the most pages, and how many hosts have any page.
    fn busiest_sites(&self, count: usize) -> impl Future<Output = Result<(Vec<(String, SiteStats)>, usize)>> + Send;

    /// Marks the run as finished or, with `None`, leaves it to be resumed.
    fn close(&self, finish_reason: Option<FinishReason>) -> impl Future<Output = Result<()>> + Send;
}

/// Makes durable both a folder's entries and the folder's own entry in its parent.
fn sync_folder_and_parent(folder: &Path) -> io::Result<()> {
    scrape_core::disk::sync_folder(folder)?;
    if let Some(parent) = folder.parent() {
        scrape_core::disk::sync_folder(parent)?;
    }
    Ok(())
}
