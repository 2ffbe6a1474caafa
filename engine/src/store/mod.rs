//! Runs, their queues and their results.
//!
//! A commit is atomic: a page's log entry, records, new requests and "done" mark become durable together or not at all.
//! So after any crash the store holds a crawl that could have happened, and going on from it repeats no record.

mod batch;
mod commit;
pub mod local;
mod open_mode;
pub mod postgres;
mod previous_responses;
mod runs;
pub mod scratch;
mod stored_run;
mod warc;
mod workers;

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use anyhow::Result;
pub use batch::{Batch, CommitResult, NewRequest, Outcome, PageResults, PluginResult, Replayed};
use bincode::{Decode, Encode};
pub use open_mode::OpenMode;
pub use previous_responses::PreviousResponses;
pub use runs::{Chunk, Cursor, Part, Runs};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
pub use stored_run::{StoredRun, open_history};
pub use workers::{Disconnected, PluginRegistry, Worker, WorkerUpdate};

use scrape_core::model::{Backlog, Fingerprint, HostId, Lease, Priority, Queued, SiteStats, Stats, Timestamp};

/// Why a run counts as finished.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FinishReason {
    Complete,
    MaxPages,
    MaxDuration,
}

impl FinishReason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Complete => "complete",
            Self::MaxPages => "max_pages",
            Self::MaxDuration => "max_duration",
        }
    }
}

/// A run, and its counts up to some commit.
#[derive(Clone, Debug, Encode, Decode, Serialize, Deserialize)]
pub struct Run {
    pub number: u32,
    pub fingerprint_key: [u8; 16],
    /// The `--seed` flags that it was started with.
    pub seed_flags: Vec<String>,
    pub is_replay: bool,
    pub started_at: Timestamp,
    /// When it was last begun or resumed.
    pub opened_at: Timestamp,
    pub finished: Option<(Timestamp, FinishReason)>,
    #[serde(rename = "tally")]
    pub stats: Stats,
}

impl Run {
    fn begin(number: u32, seed_flags: &[String]) -> Self {
        // `RandomState` is keyed from the operating system's random source.
        let random = RandomState::new();
        let fingerprint_key = (u128::from(random.hash_one(0)) << 64 | u128::from(random.hash_one(1))).to_le_bytes();
        Self {
            number,
            fingerprint_key,
            seed_flags: seed_flags.to_vec(),
            is_replay: false,
            started_at: Timestamp::now(),
            opened_at: Timestamp::now(),
            finished: None,
            stats: Stats::default(),
        }
    }

    /// A name that no run of any crawl shares.
    pub fn id(&self) -> String {
        scrape_core::text::hex(&Sha256::digest(self.fingerprint_key)[..16])
    }
}

/// What an opened run starts from.
pub struct Opened {
    pub run: Run,
    pub resumed: bool,
    /// Hosts that seeds have redirected to.
    pub adopted: Vec<String>,
    pub cookies: Option<Vec<u8>>,
}

/// How far an output has got.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub struct OutputCheckpoint {
    pub run: u32,
    /// None if the store has lost records that the output was given, so that it must start again.
    pub cursor: Option<Cursor>,
    /// The output's own note of what it held at the cursor.
    pub state: Vec<u8>,
}

/// One open run.
pub trait Store: Send + Sync + 'static {
    /// Up to `count` hosts that nobody holds and that have a request of at least this priority.
    fn lease(&self, count: usize, min_priority: Priority) -> impl Future<Output = Result<Vec<Lease>>> + Send;

    /// `handover` is for whichever worker holds it next.
    fn release(&self, host: HostId, handover: Vec<u8>) -> impl Future<Output = Result<()>> + Send;

    /// A held host's next requests. Each is handed out once, and again after a restart unless it was committed as done.
    fn take(
        &self,
        host: HostId,
        count: usize,
        min_priority: Priority,
    ) -> impl Future<Output = Result<(Vec<Queued>, Backlog)>> + Send;

    /// A share of what is left of `limit` pages, for one domain or for the whole run. Zero when none is left.
    fn reserve_pages(&self, domain: Option<&str>, limit: u64) -> impl Future<Output = Result<u64>> + Send;

    /// The fingerprint is that of a request to `host`, or with None that of a seed file.
    fn has_seen(&self, host: Option<HostId>, fingerprint: Fingerprint) -> impl Future<Output = Result<bool>> + Send;

    /// Returns once the batch is durable. One commit runs at a time, and none follows a failed one.
    fn commit(&self, batch: Batch) -> impl Future<Output = Result<CommitResult>> + Send;

    fn runs(&self) -> Arc<dyn Runs>;

    /// Whether other workers may be crawling the run. If not, the next five methods have nothing to do.
    const IS_SHARED: bool = false;

    /// False while this worker cannot be sure that its hosts are still its own.
    fn may_fetch(&self) -> bool {
        true
    }

    /// Whether this worker writes the outputs and concludes the run. One that does goes on doing so.
    fn is_leader(&self) -> bool {
        true
    }

    /// `is_idle` says that there is nothing more to do with what this worker holds.
    fn sync_workers(&self, _is_idle: bool) -> impl Future<Output = Result<WorkerUpdate>> + Send {
        async { Ok(WorkerUpdate::default()) }
    }

    /// Hosts that seeds have redirected to since the last call.
    fn adoptions(&self) -> impl Future<Output = Result<Vec<String>>> + Send {
        async { Ok(Vec::new()) }
    }

    /// Ends the crawl for every worker. Returns once the others have stopped, or the lead has concluded the run.
    fn await_others(&self, finish_reason: FinishReason) -> impl Future<Output = Result<FinishReason>> + Send {
        async move { Ok(finish_reason) }
    }

    fn output_checkpoint(&self, output: &str) -> impl Future<Output = Result<Option<OutputCheckpoint>>> + Send;

    fn save_output_checkpoint(
        &self,
        output: &str,
        output_checkpoint: &OutputCheckpoint,
    ) -> impl Future<Output = Result<()>> + Send;

    /// The counts of the `count` busiest hosts, and how many hosts there are.
    fn busiest_sites(&self, count: usize) -> impl Future<Output = Result<(Vec<(String, SiteStats)>, usize)>> + Send;

    /// Marks the run finished, or with None leaves it to be resumed.
    fn close(&self, finish_reason: Option<FinishReason>) -> impl Future<Output = Result<()>> + Send;
}
