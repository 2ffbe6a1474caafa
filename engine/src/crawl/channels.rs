//! How a crawl is stopped, steered and watched. The crawl knows nothing of who is at the other end.

use std::collections::{BTreeMap, BTreeSet};

use scrape_core::frontier::{Eta, HostState};
use scrape_core::model::{Priority, Request, Source, Stats};
use scrape_core::policy::domain::host_of;
use scrape_sandbox::PluginState;
use tokio::sync::watch;
use url::Url;

use crate::store::NewRequest;

/// The connections between a crawl and whoever runs it.
pub struct CrawlChannels {
    /// Once this holds a reason, the crawl starts nothing more, and ends when what is in flight is committed.
    pub stop: watch::Receiver<Option<StopReason>>,
    /// What the user has set. The crawl holds a sender because it takes the manual requests out.
    pub controls: watch::Sender<Controls>,
    /// Is called a few times a second. It must not block.
    pub on_snapshot: Box<dyn Fn(Snapshot) + Send + Sync>,
    /// Is called when there may be new commits for the outputs to write. It must not block.
    pub on_commit: Box<dyn Fn() + Send + Sync>,
}

/// Why a crawl is asked to stop before its end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StopReason {
    /// The user has asked.
    Requested,
    /// An output has failed, or its reader has gone.
    OutputFailed,
    /// A plugin has been repaired, so the run is given up for another.
    Repaired,
}

/// What a user wants of a crawl that is under way. It is state and not messages, so it holds from one run to the next.
#[derive(Default)]
pub struct Controls {
    /// While this is set, no request starts.
    pub is_paused: bool,
    /// Requests a second, by host, in place of the configured rate. `None` is unlimited.
    pub rates: BTreeMap<String, Option<f64>>,
    /// The hosts whose rates have just been set, which ends any slowdown. The crawl takes these out.
    pub newly_set_rates: BTreeSet<String>,
    /// The crawl takes these out as it queues them.
    pub manual_requests: Vec<ManualRequest>,
}

/// A page that a user has asked for by hand. It is fetched ahead of the queue, whatever the scope and page limits say.
pub struct ManualRequest {
    /// The page.
    pub url: Url,
    /// How many links deep to go on from it.
    pub depth: u8,
}

impl From<ManualRequest> for NewRequest {
    fn from(manual: ManualRequest) -> Self {
        let source = Source::Manual { manual_id: fastrand::u32(..), links_left: manual.depth };
        let mut request = Request::new(manual.url.as_str(), source);
        request.priority = Priority::Continuation;
        // With no fingerprint, it is fetched even if the run has the page already.
        Self { host: host_of(&manual.url).to_owned(), fingerprint: None, request }
    }
}

/// A crawl at one moment.
#[derive(Clone)]
pub struct Snapshot {
    /// The run's committed counts.
    pub stats: Stats,
    /// How many of the queued requests `max_pages` leaves room for.
    pub remaining: u64,
    /// How many requests are in flight.
    pub in_flight: usize,
    /// The most requests that may be in flight.
    pub concurrency: usize,
    /// How long the queue will take, and what limits its speed.
    pub eta: Eta,
    /// The hosts with the longest queues.
    pub hosts: Vec<HostState>,
    /// The version that each plugin is running.
    pub plugins: Vec<PluginState>,
}
